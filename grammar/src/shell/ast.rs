//! The syntax tree of a shell script.

use std::sync::{Arc, OnceLock};

/// Commands separated by `;`, `&` or newlines.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct List {
    /// In order.
    pub items: Vec<Chain>,
}

/// Pipelines joined by `&&` and `||`.
#[derive(Clone, Debug, PartialEq)]
pub struct Chain {
    /// Always runs.
    pub first: Pipeline,
    /// Each runs or not by the status so far.
    pub rest: Vec<(Connector, Pipeline)>,
    /// Ends in `&`.
    pub background: bool,
}

/// What joins two pipelines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Connector {
    /// `&&`
    And,
    /// `||`
    Or,
}

/// Commands joined by `|`. A `|&` is parsed as `2>&1 |`.
#[derive(Clone, Debug, PartialEq)]
pub struct Pipeline {
    /// Starts with `!`.
    pub negated: bool,
    /// At least one.
    pub commands: Vec<Command>,
}

/// One command with its redirections.
#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    /// What runs.
    pub kind: CommandKind,
    /// In order.
    pub redirects: Vec<Redirect>,
}

/// The forms of command. Fields are named after the shell's own grammar.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum CommandKind {
    /// `A=1 name args`
    Simple { assignments: Vec<Assignment>, words: Vec<Word> },
    /// `{ …; }`
    Group(List),
    /// `( … )`
    Subshell(List),
    /// `if`, with a condition and a body for it and for each `elif`.
    If { branches: Vec<(List, List)>, otherwise: Option<List> },
    /// `for name in words`; without `in`, over the arguments.
    For { name: String, words: Option<Vec<Word>>, body: List },
    /// `for ((start; condition; step))`
    Count { start: Word, condition: Word, step: Word, body: List },
    /// `while` or `until`
    While { until: bool, condition: List, body: List },
    /// `case subject in`
    Case { subject: Word, arms: Vec<Arm> },
    /// `name() body`
    Function { name: String, body: Arc<Command> },
    /// `(( … ))`
    Arithmetic(Word),
    /// `[[ … ]]`
    Test(Test),
}

/// One arm of a `case`.
#[derive(Clone, Debug, PartialEq)]
pub struct Arm {
    /// Any may match.
    pub patterns: Vec<Word>,
    /// What runs.
    pub body: List,
    /// What happens next.
    pub end: ArmEnd,
}

/// How an arm of a `case` ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArmEnd {
    /// `;;`
    Stop,
    /// `;&`
    FallThrough,
    /// `;;&`
    KeepMatching,
}

/// The inside of `[[ ]]`.
#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    /// `-f word`. A bare word is parsed as `-n word`.
    Unary(String, Word),
    /// `left operator right`
    Binary(Word, String, Word),
    /// `! test`
    Not(Box<Test>),
    /// Tests joined by `&&`.
    All(Vec<Test>),
    /// Tests joined by `||`.
    Any(Vec<Test>),
}

/// `name=value`, `name+=value` or `name[index]=value`.
#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    /// The variable.
    pub name: String,
    /// The subscript.
    pub index: Option<Word>,
    /// `+=`
    pub append: bool,
    /// The right side.
    pub value: Assigned,
}

/// The right side of an assignment.
#[derive(Clone, Debug, PartialEq)]
pub enum Assigned {
    /// One word.
    Scalar(Word),
    /// `(a b [key]=c)`
    Array(Vec<(Option<Word>, Word)>),
}

/// A redirection.
#[derive(Clone, Debug, PartialEq)]
pub struct Redirect {
    /// The number before the operator.
    pub descriptor: Option<u32>,
    /// The operator and its operand.
    pub kind: RedirectKind,
}

/// The forms of redirection.
#[derive(Clone, Debug, PartialEq)]
pub enum RedirectKind {
    /// An operator followed by a word.
    To(Operator, Word),
    /// `<<` or `<<-`. The body follows the line, so the parser fills it in later; it is set in every finished tree.
    Heredoc(Arc<OnceLock<Word>>),
}

/// A redirection's operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// `<`
    Read,
    /// `>` or `>|`
    Write,
    /// `>>`
    Append,
    /// `<>`
    ReadWrite,
    /// `&>`
    WriteBoth,
    /// `&>>`
    AppendBoth,
    /// `<&`
    CopyInput,
    /// `>&`
    CopyOutput,
    /// `<<<`
    HereString,
}

/// Text that expands to fields.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Word {
    /// In order.
    pub parts: Vec<Part>,
}

impl Word {
    /// The word without its quotes, if it holds no `$` expansion.
    pub fn literal(&self) -> Option<String> {
        let text = |part: &Part| match part {
            Part::Bare(text) | Part::Quoted(text) => Some(text.clone()),
            Part::Double(word) => word.literal(),
            _ => None,
        };
        self.parts.iter().map(text).collect()
    }
}

/// A piece of a word.
#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    /// Unquoted text: braces, tildes and globs in it are live.
    Bare(String),
    /// Text that stands for itself.
    Quoted(String),
    /// `$'…'`, with its escapes not yet decoded.
    Escaped(String),
    /// `"…"`, or a heredoc's body.
    Double(Word),
    /// `$name` or `${…}`
    Parameter(Box<Parameter>),
    /// `$(…)` or backticks
    Command(Arc<List>),
    /// `$((…))`
    Arithmetic(Word),
    /// `<(…)`
    ProcessOutput(Arc<List>),
    /// `>(…)`
    ProcessInput(Arc<List>),
    /// An assignment given to `export`, `local` or their like.
    Declaration(Box<Assignment>),
}

/// A parameter expansion.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    /// A name, a number or one of `@*#?$!-`.
    pub name: String,
    /// The subscript.
    pub index: Option<Word>,
    /// What stands before the name: `#`, `!`, or zsh's `=` and `(flags)`.
    pub prefix: String,
    /// What follows the name.
    pub operation: Operation,
    /// Written with braces. Without them, zsh still reads a subscript and modifiers from the text that follows.
    pub braced: bool,
}

/// What an expansion does to the value.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Operation {
    /// Nothing.
    Value,
    /// One of `-=?+`; with a colon, an empty value counts as unset.
    Fallback { operator: char, colon: bool, word: Word },
    /// `#`, `##`, `%` or `%%`
    Trim { end: bool, longest: bool, pattern: Word },
    /// `/pattern/with`. `mode` is the `/`, `#` or `%` before the pattern.
    Replace { mode: Option<char>, pattern: Word, with: Word },
    /// `:offset:length`, which zsh may read as modifiers: one word for each colon.
    Colons(Vec<Word>),
    /// `^`, `^^`, `,` or `,,`
    Case { upper: bool, all: bool },
    /// A form that this parser only finds the end of.
    Other,
}
