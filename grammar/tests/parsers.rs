//! The parsers accept what the shells accept, place their errors, and never panic.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use respool_grammar::regex::Syntax;
use respool_grammar::sed::Flavor;
use respool_grammar::{arithmetic, regex, sed, shell};

const TOKENS: &[&str] = &[
    "a",
    "é",
    " ",
    " ",
    "\n",
    ";",
    "&&",
    "|",
    "(",
    ")",
    "{ ",
    "}",
    "'",
    "\"",
    "\\",
    "$",
    "${",
    "$(",
    "$((",
    "`",
    "<<E\n",
    "\nE\n",
    ">",
    "<",
    "if ",
    "then ",
    "fi",
    "for x in ",
    "do ",
    "done",
    "case ",
    " in ",
    ";;",
    "esac",
    "[[ ",
    " ]]",
    "=",
    "x=(",
    "#",
    "*",
    "[",
    "]",
    "/",
    ",",
    "1",
    "s/",
    ":",
];

fn soup() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(TOKENS), 0..14).prop_map(|tokens| tokens.concat())
}

fn script() -> impl Strategy<Value = String> {
    let word = prop::sample::select(
        &["a", "'b c'", "\"$x y\"", "${x:-z}", "$(b)", "`b`", "$((1+2))", "\\;", "*.c", "$'\\''", "${x[1]%%.*}"][..],
    );
    let redirect = prop::sample::select(&["", "", " >f", " 2>&1", " <<<w", " &>>f", " < <(b)"][..]);
    let simple = (prop::collection::vec(word, 1..3), redirect).prop_map(|(words, redirect)| words.join(" ") + redirect);
    simple.prop_recursive(4, 16, 2, |inner| {
        let forms = [
            "@ | %",
            "@ && %",
            "@; %",
            "@\n%",
            "( @ )",
            "{ @; }",
            "if @; then %; fi",
            "while @; do %; done",
            "for i in 1 2; do @; done",
            "case x in a|b) @;; *) % ;; esac",
            "f() { @; }",
            "x=$( @ )",
            "[[ -f a && b == c* ]] || @",
            "{ cat <<'E'\n) ' \"\nE\n@; }",
        ];
        (prop::sample::select(forms.to_vec()), inner.clone(), inner)
            .prop_map(|(form, a, b)| form.replace('%', "\0").replace('@', &a).replace('\0', &b))
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn what_bash_accepts_is_accepted(source in script()) {
        let bash = std::process::Command::new("bash").env_clear().args(["-n", "-c", &source]).output().unwrap();
        prop_assert_eq!(shell::parse(&source).is_ok(), bash.status.success());
    }

    #[test]
    fn an_error_lies_within_the_text(sources in prop::collection::vec(soup(), 40)) {
        for source in &sources {
            let errors = [
                shell::parse(source).err(),
                arithmetic::parse(source).err(),
                sed::parse(source, Flavor::Gnu).err(),
                sed::parse(source, Flavor::Bsd).err(),
                regex::parse(source, Syntax::Basic).err(),
                regex::parse(source, Syntax::Extended).err(),
            ];
            prop_assert!(errors.into_iter().flatten().all(|error| source.is_char_boundary(error.offset)));
        }
    }
}

#[test]
fn errors_name_their_line_and_column() {
    let error = shell::parse("if true; then\n  echo é \"open\nfi").unwrap_err();
    assert_eq!(error.to_string(), "this quote is never closed at line 2, column 10");
    assert_eq!(sed::parse("p;k", Flavor::Gnu).unwrap_err().to_string(), "an unknown command at line 1, column 3");
    assert_eq!(
        regex::parse("a(b", Syntax::Extended).unwrap_err().to_string(),
        "this group is never closed at line 1, column 2"
    );
}

#[test]
fn deep_nesting_is_refused() {
    let check = || {
        for opener in ["(", "$(", "${x:-", "{ ", "\"$(", "$((", "if ", "[[ ( ", "<("] {
            assert!(shell::parse(&opener.repeat(100_000)).is_err(), "{opener}");
        }
        assert_eq!(arithmetic::parse(&"(".repeat(100_000)).unwrap_err().message, "nested too deeply");
        assert_eq!(regex::parse(&"(".repeat(100_000), Syntax::Extended).unwrap_err().message, "nested too deeply");
    };
    std::thread::Builder::new().stack_size(16 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn second_parses_do_not_multiply_through_heredocs() {
    let wrap =
        |inside, level| format!("{}$(cat <<E{level}\n{inside}\nE{level}\n){}", "$(( ".repeat(5), " ) )".repeat(5));
    let (source, (sender, parsed)) = ((0..6).fold(String::new(), wrap), std::sync::mpsc::channel());
    std::thread::Builder::new().stack_size(16 << 20).spawn(move || sender.send(shell::parse(&source).is_ok())).unwrap();
    assert!(parsed.recv_timeout(std::time::Duration::from_secs(30)).is_ok());
}
