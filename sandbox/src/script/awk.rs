//! awk, run from stdin to stdout. Its several inputs and outputs travel in those two, between marks.

use bstr::ByteSlice;
use lazy_regex::{bytes_regex, regex};

use super::Program;
use super::filters::{apply, transform};
use crate::commands::{Options, lines, unlines};
use crate::doubt::DoubtKind;
use crate::shell::{Chunk, Flow, Shell, Stop, Stream, unsupported};
use crate::text::Text;

/// Takes a line that names the next input.
const NEXT_FILE: &str = r#"substr($0, 1, 2) == "\001\002" { FILENAME = substr($0, 3); FNR = 0; NR--; next }"#;
/// Says where the output that follows goes.
const SEND_TO: &str = r#"function respool_to(how, name) { printf "\001%s\001%s\002", how, name; return 0 }"#;

/// The source with the inside of its strings, patterns and comments blanked out.
fn code_of(source: &str) -> String {
    let literals = regex!(r#""(?:\\.|[^"\\])*"|#[^\n]*|(?:^|[(,~!&|{};\n] *)(/(?:\\.|[^/\\\n])+/)"#);
    let mut code = source.to_owned();
    for found in literals.captures_iter(source).filter_map(|found| found.get(1).or(found.get(0))) {
        code.replace_range(found.range(), &if found.as_str().starts_with('#') { " " } else { "_" }.repeat(found.len()));
    }
    code
}

/// The source with each `print … > name`, `print … | command` and `close` made to mark its output. `None` if it has none.
fn with_marked_outputs(source: &str, code: &str) -> Option<String> {
    let (mut marked, mut done) = (String::new(), 0);
    for found in regex!(r"\b(?:printf?\b|close *\()").find_iter(code) {
        if found.start() < done {
            continue;
        } else if found.as_str().starts_with("close") {
            marked.extend([&source[done..found.start()], "respool_to(\"close\", "]);
            done = found.end();
            continue;
        }
        let (mut depth, mut sign, mut end) = (0, None, code.len());
        for (at, byte) in code.bytes().enumerate().skip(found.end()) {
            match byte {
                b'(' | b'[' => depth += 1,
                b')' | b']' => depth -= 1,
                b'|' if code[at..].starts_with("||") || code[..at].ends_with('|') => {}
                b'>' | b'|' if depth == 0 && sign.is_none() => {
                    sign = Some(at..at + 1 + usize::from(code[at..].starts_with(">>")))
                }
                b'\n' if code[..at].trim_end().ends_with([',', '\\']) => {}
                b';' | b'}' | b'\n' if depth == 0 => {
                    end = at;
                    break;
                }
                _ => {}
            }
        }
        let Some(sign) = sign else { continue };
        let (statement, how) = (&source[found.start()..sign.start], &source[sign.clone()]);
        let target = &source[sign.end..sign.end + code[sign.end..end].trim_end().len()];
        marked += &source[done..found.start()];
        marked += &format!("{{ respool_to(\"{how}\", {target}); {statement}; respool_to(\"\", \"\") }}");
        done = end + usize::from(code[end..].starts_with(';'));
    }
    (done > 0).then(|| format!("{SEND_TO}\n{marked}{}", &source[done..]))
}

/// A file or a command that is being written to.
struct Outlet<'a> {
    how: &'a str,
    name: &'a str,
    text: Vec<u8>,
}

fn close(shell: &mut Shell, Outlet { how, name, text }: Outlet) -> Flow {
    let chunk = Chunk::new(Text::known(text).tainted(&shell.frame.taint));
    if how == "|" {
        return shell
            .with_stream(0, Stream::source(chunk), |shell| shell.call(&["sh", "-c", name].map(String::from)))
            .map(drop);
    }
    let stream = shell.open_for_writing("awk", name, how == ">>")?;
    shell.send(&stream, chunk)
}

fn deliver(shell: &mut Shell, output: &[u8]) -> Flow {
    let mut open: Vec<Outlet> = Vec::new();
    let parts = bytes_regex!(r"(?s-u)\x01([^\x01]*)\x01([^\x02]*)\x02([^\x01]*)");
    let output = [b"\x01\x01\x02", output].concat();
    for part in parts.captures_iter(&output) {
        let [how, name, text] = part.extract().1;
        let ((how, name), mut text) = (how.to_str().ok().zip(name.to_str().ok()).ok_or(Stop::Unknown)?, text.to_vec());
        shell.spend(open.len() / 64)?;
        match (how, open.iter().position(|outlet| outlet.name == name)) {
            ("close", Some(at)) => close(shell, open.remove(at))?,
            ("close" | "", _) => {}
            _ if name == "/dev/stdout" => {}
            (_, Some(at)) => open[at].text.append(&mut text),
            (_, None) => open.push(Outlet { how, name, text: std::mem::take(&mut text) }),
        }
        if !text.is_empty() && open.iter().any(|outlet| outlet.how == "|") {
            shell.taint(DoubtKind::Unordered, "whether awk or its command printed first depends on which awk it was");
        }
        if !text.is_empty() {
            shell.print(text)?;
        }
    }
    open.into_iter().try_for_each(|outlet| close(shell, outlet))
}

pub(crate) fn awk(shell: &mut Shell, arguments: &[String]) -> Flow {
    let options = Options::leading(arguments, "F= v= f= i=")?;
    let mut names = options.operands.clone();
    let source = match options.value("f") {
        Some(name) => shell.open_bytes(name)?.to_str_lossy().into_owned(),
        None if names.is_empty() => return Err(Stop::Unknown),
        None => names.remove(0),
    };
    let (code, in_place) = (code_of(&source), options.value("i") == Some("inplace"));
    let marked = with_marked_outputs(&source, &code);
    if !in_place && marked.is_none() && !shell.state.streams[1].is_wanted() {
        return unsupported("an awk program whose output no file needs");
    }
    let reaches_out = regex!(
        r"\b(?:system|ENVIRON|ARG[VC]|PROCINFO|s?rand|systime|strftime)\b|@(?:load|include)|\bgetline\b[^;}\n]*<|\| *getline\b"
    );
    let tells_files_apart = code.contains("FILENAME") || names.len() > 1 && code.contains("FNR");
    let splits_otherwise =
        || code.contains("getline") || arguments.iter().chain([&code]).any(|word| regex!(r"\bRS\b").is_match(word));
    if reaches_out.is_match(&code)
        || names.len() > 1 && (in_place || code.contains("nextfile"))
        || tells_files_apart && (names.is_empty() || splits_otherwise())
        || options.has("i") && (!in_place || tells_files_apart || marked.is_some())
        || names.iter().any(|name| name.contains('='))
    {
        return unsupported("an awk program that is no plain filter");
    }
    doubt_differences(shell, &source, &code, &names);
    let passed = options
        .all()
        .filter(|(name, _)| matches!(*name, "F" | "v"))
        .flat_map(|(name, value)| [format!("-{name}"), value.into()]);
    let program = [if tells_files_apart { NEXT_FILE } else { "" }, marked.as_deref().unwrap_or(&source)].join("\n");
    let passed: Vec<String> = passed.chain(["--".into(), program]).collect();
    if !tells_files_apart && marked.is_none() {
        return apply(shell, Program::Awk, &passed, &names, in_place.then_some(""));
    }
    let mut all = Vec::new();
    for input in shell.inputs(&names) {
        let bytes = Some(input.bytes()?).filter(|bytes| !bytes.contains(&1)).ok_or(Stop::Unknown)?;
        all.extend(format!("\x01\x02{}\n", input.name).bytes().filter(|_| tells_files_apart && !bytes.is_empty()));
        all.extend(if tells_files_apart || names.len() > 1 { unlines(lines(&bytes)) } else { bytes.into() });
    }
    let output = transform(shell, Program::Awk, &passed, &Text::known(all))?;
    deliver(shell, &output.bytes().ok_or(Stop::Unknown)?)
}

/// Doubts a program whose result depends on the make of awk.
fn doubt_differences(shell: &mut Shell, source: &str, code: &str, names: &[String]) {
    // Piping to `sort` is how such a loop is put in order.
    if regex!(r"\bfor *\( *\w+ +in ").is_match(code) && !regex!(r#"\| *"sort\b"#).is_match(source) {
        shell.taint(DoubtKind::Unordered, "the order of an awk array depends on which awk it was");
    }
    let is_ascii = |name: &String| {
        let file = shell.path(name).and_then(|path| shell.sandbox.vfs.file(&path));
        file.is_none_or(|file| file.text.known_parts().all(|part| part.is_ascii()))
    };
    if regex!(r"\b(?:length|substr|index|match|toupper|tolower)\b").is_match(code) && !names.iter().all(is_ascii)
        || regex!(r"\w\{\d+,?\d*\}|\]\{\d").is_match(source)
    {
        shell.taint(DoubtKind::Unsure, "this awk program gives different results in different makes of awk");
    }
}
