//! The screening of a script's text that stands in for a sandbox when the user allows that. It is no guarantee.

use lazy_regex::regex;

use crate::path;
use crate::script::{Program, Script};

const MODULES: &str = "base64 collections csv difflib functools glob hashlib io itertools json math os pathlib re shutil string sys textwrap";

pub(super) fn screen(script: &Script) -> Result<(), String> {
    let source = String::from_utf8_lossy(&script.source);
    let refuse = |what: &str| Err(format!("without a sandbox, a script is not run if it {what}"));
    if script.program != Program::Python {
        return refuse("is not Python");
    }
    for found in regex!(r"\bfrom\s+([\w.]+)\s+import\b[^;\n]*|\bimport\s+([\w., \t]+)").captures_iter(&source) {
        let mut names = found
            .iter()
            .skip(1)
            .flatten()
            .flat_map(|list| list.as_str().split(','))
            .filter_map(|name| name.trim().split([' ', '.']).next());
        if let Some(name) = names.find(|name| !MODULES.split(' ').any(|allowed| allowed == *name)) {
            return refuse(&format!("imports `{name}`"));
        }
    }
    let powers = regex!(
        r"\b(?:system|popen|spawn\w*|posix\w*|exec\w*|eval|compile\(.*exec|fork\w*|kill\w*|(?:sym|hard)?link(?:_to)?|getattr|setattr|globals|locals|vars|builtins|modules|breakpoint|_\w+)\b"
    );
    if let Some(name) =
        powers.find_iter(&source).find(|name| name.as_str() != "__name__" && name.as_str() != "__main__")
    {
        return refuse(&format!("uses `{}`", name.as_str()));
    }
    if regex!(r#"path\.join|expanduser|\.home\(|environ|getenv|["'/]\.\.["'/]|["']~"#).is_match(&source) {
        return refuse("builds paths");
    }
    let is_outside = |name: &str| !name.contains("/scratchpad") && !path::is_within(name, &script.folder);
    if regex!(r#"["'](/\w[^"'\n]*)"#).captures_iter(&source).any(|found| is_outside(&found[1])) {
        return refuse("names a path outside its folder and the scratchpad");
    }
    Ok(())
}
