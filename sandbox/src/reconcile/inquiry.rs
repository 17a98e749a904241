//! Commands that only look. Their replay can teach something, but need not be carried through at any price.

use respool_grammar::shell::{
    Assigned, Command, CommandKind, List, Operation, Operator, Part, RedirectKind, Test, Word,
};

use crate::commands::{self, Kind};
use crate::programs;
use crate::text::UNKNOWN;

/// Whether the text shows that no command in it changes a file, whichever branches run.
pub(super) fn only_looks(list: &List) -> bool {
    let pipelines = list.items.iter().flat_map(|chain| chain.rest.iter().map(|(_, next)| next).chain([&chain.first]));
    pipelines.flat_map(|pipeline| &pipeline.commands).all(command)
}

fn command(command: &Command) -> bool {
    let redirects = command.redirects.iter().all(|redirect| match &redirect.kind {
        RedirectKind::To(Operator::Read | Operator::HereString, source) => word(source),
        RedirectKind::To(_, target) => target.literal().is_some_and(|name| matches!(&*name, "/dev/null" | "1" | "2")),
        RedirectKind::Heredoc(body) => body.get().is_some_and(word),
    });
    redirects
        && match &command.kind {
            CommandKind::Simple { assignments, words } => {
                assignments.iter().all(|assignment| assigned(&assignment.value))
                    && words.iter().all(word)
                    && program(words)
            }
            CommandKind::Group(body) | CommandKind::Subshell(body) => only_looks(body),
            CommandKind::If { branches, otherwise } => {
                branches.iter().flat_map(|(condition, body)| [condition, body]).chain(otherwise).all(only_looks)
            }
            CommandKind::For { words, body, .. } => words.iter().flatten().all(word) && only_looks(body),
            CommandKind::While { condition, body, .. } => only_looks(condition) && only_looks(body),
            CommandKind::Case { subject, arms } => word(subject) && arms.iter().all(|arm| only_looks(&arm.body)),
            CommandKind::Test(Test::Unary(_, operand)) | CommandKind::Arithmetic(operand) => word(operand),
            CommandKind::Test(Test::Binary(left, _, right)) => word(left) && word(right),
            CommandKind::Count { .. } | CommandKind::Function { .. } | CommandKind::Test(_) => false,
        }
}

fn assigned(value: &Assigned) -> bool {
    match value {
        Assigned::Scalar(value) => word(value),
        Assigned::Array(elements) => elements.iter().all(|(_, value)| word(value)),
    }
}

fn word(whole: &Word) -> bool {
    whole.parts.iter().all(|part| match part {
        Part::Bare(_) | Part::Quoted(_) | Part::Escaped(_) => true,
        Part::Double(inner) | Part::Arithmetic(inner) => word(inner),
        Part::Command(list) | Part::ProcessOutput(list) | Part::ProcessInput(list) => only_looks(list),
        Part::Declaration(assignment) => assigned(&assignment.value),
        Part::Parameter(parameter) => match &parameter.operation {
            Operation::Value | Operation::Case { .. } => true,
            Operation::Fallback { word: inner, .. } | Operation::Trim { pattern: inner, .. } => word(inner),
            _ => false,
        },
    })
}

fn program(words: &[Word]) -> bool {
    let Some((name, arguments)) = words.split_first() else { return true };
    let Some(name) = name.literal() else { return false };
    match commands::find(&name).map(|found| found.kind) {
        _ if matches!(
            &*name,
            "eval"
                | "source"
                | "."
                | "trap"
                | "alias"
                | "mkdir"
                | "rmdir"
                | "touch"
                | "chmod"
                | "mktemp"
                | "command"
                | "tee"
        ) =>
        {
            false
        }
        Some(Kind::Builtin | Kind::Filter | Kind::Test) => true,
        _ => {
            let arguments: Vec<String> =
                arguments.iter().map(|word| word.literal().unwrap_or(UNKNOWN.into())).collect();
            programs::only_reads(&name, &arguments)
        }
    }
}
