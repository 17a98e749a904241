//! The client's command line: which session it names, and which of its flags a resume needs again.

/// How many values a flag takes.
#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Nothing,
    One,
    Optional,
    Many,
}

const SWITCHES: &str = "--allow-account-switch --allow-dangerously-skip-permissions --ax-screen-reader --bg \
    --background --bare --brief --chrome -c --continue --dangerously-skip-permissions --desktop \
    --disable-slash-commands --exclude-dynamic-system-prompt-sections --fork-session --forward-subagent-text -h --help \
    --ide --include-hook-events --include-partial-messages --mcp-debug --no-chrome --no-session-persistence -p --print \
    --replay-user-messages --restricted --safe-mode --strict-mcp-config --tmux --verbose -v --version";
/// Their one value may start with a dash.
const WITH_TEXT: &str = "--append-system-prompt --system-prompt -n --name";
const WITH_LISTS: &str = "--add-dir --allowedTools --allowed-tools --betas --disallowedTools --disallowed-tools --file \
    --mcp-config --tools";
/// These choose or create the conversation or its folder, which must not happen a second time.
const FIRST_START_ONLY: &str = "-r --resume -c --continue --session-id --fork-session --from-pr --teleport --cloud -w \
    --worktree --tmux --file -n --name --desktop";
const UNATTENDED: &str = "-p --print --bg --background --output-format --input-format -h --help -v --version";
const SUBCOMMANDS: &str = "accept-program agents attach auth auto-mode config daemon doctor gateway import install kill \
    logs mcp plugin plugins purge respawn rm setup-token stop ultrareview update upgrade";

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn takes(flag: &str) -> Takes {
    // A flag that is not listed keeps a word that follows it, since most flags take one.
    [(SWITCHES, Takes::Nothing), (WITH_TEXT, Takes::One), (WITH_LISTS, Takes::Many)]
        .into_iter()
        .find_map(|(list, takes)| is_among(list, flag).then_some(takes))
        .unwrap_or(Takes::Optional)
}

#[derive(Debug, Default, PartialEq)]
pub struct Invocation {
    pub session: Option<String>,
    /// Without the prompt, and without what only a first start takes.
    pub flags: Vec<String>,
    pub is_unattended: bool,
    /// Such as `claude mcp serve`, which is no session.
    pub is_subcommand: bool,
}

impl Invocation {
    pub fn parse(arguments: &[String]) -> Invocation {
        let mut invocation = Invocation::default();
        let (mut resumed, mut is_fork, mut has_operand) = (None, false, false);
        let mut words = arguments.iter().peekable();
        while let Some(word) = words.next().filter(|word| *word != "--") {
            if !word.starts_with('-') {
                invocation.is_subcommand |= !has_operand && is_among(SUBCOMMANDS, word);
                has_operand = true;
                continue;
            }
            let (flag, attached) = word.split_once('=').map_or((&**word, None), |(flag, value)| (flag, Some(value)));
            let takes = if attached.is_some() { Takes::Nothing } else { takes(flag) };
            let most = match takes {
                Takes::Nothing => 0,
                Takes::One | Takes::Optional => 1,
                Takes::Many => usize::MAX,
            };
            let next_value = || words.next_if(|next| takes == Takes::One || !next.starts_with('-'));
            let values: Vec<&String> = std::iter::from_fn(next_value).take(most).collect();
            let value = attached.or(values.first().map(|value| value.as_str()));
            let id = value.filter(|value| is_session_id(value)).map(String::from);
            match flag {
                "--session-id" => invocation.session = id,
                "-r" | "--resume" => resumed = id,
                "--fork-session" => is_fork = true,
                _ => invocation.is_unattended |= is_among(UNATTENDED, flag),
            }
            if !is_among(FIRST_START_ONLY, flag) {
                invocation.flags.extend([word].into_iter().chain(values).cloned());
            }
        }
        invocation.session = invocation.session.or(resumed.filter(|_| !is_fork));
        invocation
    }
}

/// Whether text can stand as an id in a command or a file name, with no shell or parser taking it for more.
pub fn is_session_id(text: &str) -> bool {
    text.len() <= 128
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Invocation {
        Invocation::parse(&line.split(' ').map(String::from).collect::<Vec<_>>())
    }

    #[test]
    fn flags_are_kept_but_not_the_prompt_or_the_old_session() {
        for (line, flags, session) in [
            ("--model m[1m] hello", "--model m[1m]", None),
            ("--dangerously-skip-permissions hello", "--dangerously-skip-permissions", None),
            ("--resume a1 --add-dir x y --verbose", "--add-dir x y --verbose", Some("a1")),
            ("hello --resume=a1 --model=m -- --ide", "--model=m", Some("a1")),
            ("-r a1 --fork-session -w tree", "", None),
            ("-r a1 --fork-session --session-id b2", "", Some("b2")),
            ("-c --append-system-prompt -p", "--append-system-prompt -p", None),
            ("-r $(x)", "", None),
        ] {
            let invocation = parse(line);
            assert_eq!((&*invocation.flags.join(" "), invocation.session.as_deref()), (flags, session), "{line}");
            assert!(!invocation.is_unattended && !invocation.is_subcommand, "{line}");
        }
        assert!(parse("-p hello").is_unattended && parse("mcp serve").is_subcommand);
    }
}
