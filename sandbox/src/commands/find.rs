//! `find`.

use std::cmp::Ordering;
use std::iter::Peekable;
use std::rc::Rc;
use std::slice::Iter;

use crate::doubt::DoubtKind;
use crate::event::Loss;
use crate::path;
use crate::record::Exit;
use crate::regex::{self, Regex};
use crate::shell::{Chunk, Flow, Found, Pattern, Shape, Shell, Stop, View, unsupported};
use crate::text::{Text, UNLISTED};
use crate::vfs::Listing;
use crate::vfs::Node;
use respool_grammar::regex::Syntax;

const MAX_WORDS: usize = 200;
const MAX_LEVELS: usize = 200;

enum Expression {
    True,
    /// A pattern, whether it is for the whole path, and whether case is ignored.
    Name(Pattern, bool, bool),
    Regex(Rc<Regex>),
    /// Any of these letters.
    Type(String),
    /// More, fewer or just so many units of this many bytes.
    Size(Ordering, usize, usize),
    Empty,
    Not(Box<Expression>),
    All(Vec<Expression>),
    Any(Vec<Expression>),
    /// A format, as for `-printf`.
    Print(String),
    Prune,
    Delete,
    /// A command, and whether it runs in the file's own folder.
    Run(Vec<String>, bool),
    /// `-exec … {} +`, by its index among the batches.
    Collect(usize),
}

#[derive(Default)]
struct Search {
    least_depth: usize,
    most_depth: Option<usize>,
    depth_first: bool,
    has_action: bool,
    /// Each command with the names gathered for it, and the length that it had without any.
    batches: Vec<(Vec<String>, usize)>,
    is_pruned: bool,
    is_extended: bool,
    /// The operand that is being searched.
    start: String,
}

type Words<'a> = Peekable<Iter<'a, String>>;

impl Search {
    fn alternatives(&mut self, words: &mut Words) -> Flow<Expression> {
        let mut branches = vec![Vec::new()];
        while let (Some(word), Some(branch)) = (words.next_if(|word| *word != ")"), branches.last_mut()) {
            match word.as_str() {
                "-o" | "-or" => branches.push(Vec::new()),
                "-a" | "-and" => {}
                word => branch.push(self.primary(word, words)?),
            }
        }
        Ok(Expression::Any(branches.into_iter().map(Expression::All).collect()))
    }

    fn primary(&mut self, word: &str, words: &mut Words) -> Flow<Expression> {
        let mut value = || words.next().ok_or(Stop::Unknown);
        self.has_action |= matches!(word, "-print" | "-print0" | "-printf" | "-delete" | "-exec" | "-execdir");
        Ok(match word {
            "!" | "-not" => Expression::Not(Box::new(self.primary(value()?, words)?)),
            "(" => self.alternatives(words).inspect(|_| _ = words.next())?,
            "-name" | "-iname" | "-path" | "-ipath" | "-wholename" => {
                let (source, ignores_case) = (value()?.replace('(', "\\("), word.starts_with("-i"));
                let pattern =
                    Pattern::new(&if ignores_case { source.to_lowercase() } else { source }).ok_or(Stop::Unknown)?;
                Expression::Name(pattern, word.ends_with("path") || word == "-wholename", ignores_case)
            }
            "-type" => Expression::Type(value()?.clone()),
            "-regextype" if matches!(&**value()?, "posix-extended" | "egrep" | "posix-egrep") => {
                self.is_extended = true;
                Expression::True
            }
            "-regex" => {
                let source = value()?;
                // The usual syntax is that of Emacs, which is the basic one but for these.
                let (source, syntax) = if self.is_extended {
                    (source.clone(), Syntax::Extended)
                } else {
                    (source.replace('+', "\\+").replace('?', "\\?"), Syntax::Basic)
                };
                if !self.is_extended
                    && (source.contains("\\\\") || source.contains(['[', '{']) && source.contains(['+', '?', '{']))
                {
                    return unsupported("this pattern");
                }
                Expression::Regex(Regex::new(
                    &source,
                    regex::Options { around: ("\\A", "\\z"), ..regex::Options::new(syntax, false) },
                )?)
            }
            "-size" => {
                let (_, sign, count, unit) =
                    lazy_regex::regex_captures!("^([-+]?)([0-9]+)([ckM]?)$", value()?).ok_or(Stop::Unknown)?;
                let order = match sign {
                    "+" => Ordering::Greater,
                    "-" => Ordering::Less,
                    _ => Ordering::Equal,
                };
                let unit = match unit {
                    "c" => 1,
                    "k" => 1 << 10,
                    "M" => 1 << 20,
                    _ => 512,
                };
                Expression::Size(order, count.parse().or(Err(Stop::Unknown))?, unit)
            }
            "-printf" => Expression::Print(
                Some(value()?)
                    .filter(|form| lazy_regex::regex_is_match!(r"^(?:[^%\\]|%[pfhP]|\\[nt0])*$", form))
                    .ok_or(Stop::Unknown)?
                    .clone(),
            ),
            "-maxdepth" | "-mindepth" => {
                let depth = value()?.parse().map_err(|_| Stop::Unknown)?;
                if word == "-maxdepth" {
                    self.most_depth = Some(depth)
                } else {
                    self.least_depth = depth
                }
                Expression::True
            }
            "-depth" | "-delete" => {
                self.depth_first = true;
                if word == "-delete" { Expression::Delete } else { Expression::True }
            }
            "-empty" => Expression::Empty,
            "-prune" => Expression::Prune,
            "-print" => Expression::Print(r"%p\n".into()),
            "-print0" => Expression::Print(r"%p\0".into()),
            "-exec" | "-execdir" => {
                let mut command: Vec<String> = Vec::new();
                loop {
                    match value()?.as_str() {
                        ";" => break Expression::Run(command, word == "-execdir"),
                        "+" if word == "-exec" && command.pop_if(|last| last == "{}").is_some() => {
                            self.batches.push((command.clone(), command.len()));
                            break Expression::Collect(self.batches.len() - 1);
                        }
                        word => command.push(word.into()),
                    }
                }
            }
            _ => return unsupported(format!("`{word}`")),
        })
    }

    fn visit(&mut self, shell: &mut Shell, expression: &Expression, name: &str, depth: usize) -> Flow {
        shell.spend(1)?;
        let path = shell.own_path(name).filter(|_| depth < MAX_LEVELS).ok_or(Stop::Unknown)?;
        if shell.sandbox.vfs.is_listed(&path) {
            // It may be a file or a folder.
            shell.list_folder(&path, true);
            return Ok(());
        }
        self.is_pruned = false;
        if !self.depth_first && depth >= self.least_depth {
            self.test(shell, expression, name, &path)?;
        }
        if !self.is_pruned && self.most_depth != Some(depth) && shell.sandbox.vfs.is_folder(&path) {
            for inner in shell.list_folder(&path, true) {
                self.visit(shell, expression, &path::child(name, &inner), depth + 1)?;
            }
        }
        if self.depth_first && depth >= self.least_depth {
            self.test(shell, expression, name, &path)?;
        }
        Ok(())
    }

    fn test(&mut self, shell: &mut Shell, expression: &Expression, name: &str, path: &str) -> Flow<bool> {
        let is_empty = |shell: &mut Shell| match shell.sandbox.vfs.file(path) {
            Some(file) => Ok(file.text.known_len() == 0 && file.text.sure_bytes().ok_or(Stop::Unknown)?.is_empty()),
            None => Ok(shell.sandbox.vfs.is_folder(path) && shell.list_folder(path, true).is_empty()),
        };
        match expression {
            Expression::True => {}
            Expression::Name(pattern, whole, ignores_case) => {
                let subject = if *whole { name } else { path::name(name) };
                return Ok(pattern.matches(&if *ignores_case { subject.to_lowercase() } else { subject.into() }));
            }
            Expression::Regex(regex) => return regex.is_match(name.as_bytes()),
            Expression::Type(letters) => {
                let node = shell.sandbox.vfs.node(path);
                return Ok(letters.chars().any(|letter| {
                    matches!((letter, node), ('f', Node::File(_)) | ('d', Node::Folder(_)) | ('l', Node::Link(_)))
                }));
            }
            Expression::Size(order, count, unit) => {
                let bytes =
                    shell.sandbox.vfs.file(path).and_then(|file| file.text.sure_bytes()).ok_or(Stop::Unknown)?;
                return Ok(bytes.len().div_ceil(*unit).cmp(count) == *order);
            }
            Expression::Empty => return is_empty(shell),
            Expression::Not(inner) => return Ok(!self.test(shell, inner, name, path)?),
            Expression::All(items) | Expression::Any(items) => {
                let deciding = matches!(expression, Expression::Any(_));
                for item in items {
                    if self.test(shell, item, name, path)? == deciding {
                        return Ok(deciding);
                    }
                }
                return Ok(!deciding);
            }
            Expression::Print(form) => {
                let field = |found: &::regex::Captures| match &found[0] {
                    "%p" => name,
                    "%f" => path::name(name),
                    "%h" => path::parent(name).unwrap_or("."),
                    "%P" => path::relative(name, &self.start).unwrap_or(name),
                    r"\n" => "\n",
                    r"\t" => "\t",
                    _ => "\0",
                };
                shell.print(lazy_regex::regex!(r"[%\\].").replace_all(form, field).into_owned())?
            }
            Expression::Prune => self.is_pruned = true,
            Expression::Delete if name == "." => {}
            Expression::Delete if shell.sandbox.vfs.is_folder(path) && !is_empty(shell)? => drop(shell.fail(1)),
            Expression::Delete => {
                let mut taint = shell.frame.taint.clone();
                taint.for_each_name();
                shell.sandbox.vfs.remove(path, Some(Loss::Deleted), &taint);
            }
            Expression::Run(command, is_inside) => {
                let given = if *is_inside { format!("./{}", path::name(name)) } else { name.into() };
                let folder = ["env", "-C", path::parent(name).unwrap_or(".")]
                    .map(String::from)
                    .into_iter()
                    .filter(|_| *is_inside);
                let command: Vec<String> =
                    folder.chain(command.iter().map(|word| word.replace("{}", &given))).collect();
                return Ok(shell
                    .in_turn(name.into(), |shell| shell.call_program(&command))?
                    .is_success()
                    .unwrap_or(true));
            }
            Expression::Collect(index) => self.batches[*index].0.push(name.into()),
        }
        Ok(true)
    }
}

/// What a plain search for files printed shows that they exist, and perhaps that no others do.
fn print_as_evidence(shell: &mut Shell, starts: &[String], tests: &[String]) -> Flow {
    let tests = tests.join(" ");
    let [start] = starts else { return Err(Stop::Unknown) };
    let folder = shell.own_path(start).filter(|_| shell.complaints().by("find").next().is_none());
    let folder = folder.filter(|_| tests.contains("-type f") && !tests.contains(" -o") && !tests.contains("! -type"));
    let folder = folder.filter(|folder| shell.sandbox.vfs.file(folder).is_none()).ok_or(Stop::Unknown)?;
    let listing = match lazy_regex::regex_replace_all!(r" ?(?:-not|!) -path [.*]/\.\S+ ?", &tests, "") {
        _ if !shell.errors_are_recorded() => Listing::Open,
        rest if rest != "-type f" => Listing::Open,
        rest if rest == tests => Listing::Complete,
        _ => Listing::Visible,
    };
    let is_pristine = shell.is_pristine_within(&folder);
    let view = View::Found(Found { start: start.clone(), folder, listing, most: usize::MAX, is_pristine });
    let shape = (start == ".").then_some(Shape::Each(lazy_regex::bytes_regex!(r"^\./\S")));
    shell.frame.exit = Exit::Unknown;
    shell.emit_chunk(Chunk { shape, ..Chunk::viewing(Text::unknown(), Some(view)) })
}

pub(super) fn find(shell: &mut Shell, arguments: &[String]) -> Flow {
    let count = arguments.iter().take_while(|word| !word.starts_with(['-', '(', '!'])).count();
    let (starts, rest) = arguments.split_at(count);
    if rest.len() > MAX_WORDS {
        return unsupported("so long an expression");
    }
    let mut search = Search::default();
    let mut expression = search.alternatives(&mut rest.iter().peekable())?;
    if !search.has_action && shell.is_output_spared() {
        return print_as_evidence(shell, starts, rest);
    }
    if !search.has_action {
        expression = Expression::All(vec![expression, Expression::Print(r"%p\n".into())]);
    }
    if rest.iter().any(|word| word == "-delete") {
        shell.report_destructive();
    }
    shell.taint(DoubtKind::Unordered, "the order in which `find` meets files depends on the filesystem");
    for start in if starts.is_empty() { vec![".".into()] } else { shell.listed(starts) } {
        let path = shell.own_path(&start).ok_or(Stop::Unknown)?;
        search.start.clone_from(&start);
        match (shell.exists(&start, &path), shell.sandbox.vfs.exists(&path)) {
            (Some(false), _) => drop(shell.fail_in_one_line(1)),
            (_, Some(true)) => search.visit(shell, &expression, &start, 0)?,
            _ => drop(shell.list_folder(&path, true)),
        }
    }
    let is_unlisted = shell.frame.taint.has(DoubtKind::Unlisted);
    for (command, _) in search.batches.iter().filter(|(command, bare)| command.len() > *bare) {
        if shell.call_program(command)? != Exit::OK {
            shell.frame.exit = Exit::Unknown;
        }
    }
    if is_unlisted {
        // What the commands did for the files that are not on record, such as adding to a list.
        let commands = rest
            .split(|word| word.starts_with("-exec"))
            .skip(1)
            .map(|words| words.iter().take_while(|word| *word != ";" && *word != "+"));
        for command in commands {
            let command: Vec<String> = command.map(|word| word.replace("{}", &UNLISTED.to_string())).collect();
            shell.tentatively(
                DoubtKind::Unlisted,
                "`find` may have met files that the record does not name",
                |shell| shell.call_program(&command),
            )?;
        }
        shell.emit(Text::default())?;
    }
    Ok(())
}
