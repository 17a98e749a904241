//! Telling keys and tokens from the settings around them.

use lazy_regex::{regex_is_match, regex_replace_all};
use serde_json::Value;

const REMOVED: &str = "REMOVED";

#[derive(Clone, Copy, PartialEq)]
pub enum Credentials {
    Keep,
    Remove,
}

/// Whether a file or folder of this name, in an agent's folder, is nothing but credentials or a copy of some.
pub fn is_credential_file(name: &str) -> bool {
    regex_is_match!(r"^(auth(-profiles|-state)?\.json|oauth\.json|\.env|models\.json.|codex-home$)", name)
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace(['-', '_'], "");
    regex_is_match!(
        r"(?x) (token|secret|password|passphrase|authtag|authorization|cookie|serviceaccount|credentials?|webhookurl
               |(api|private|encrypt|encryption|access|secret|signing|recovery|auth)keys?(pem)?)$",
        &name
    )
}

/// A reference to a secret that is kept elsewhere, which has to survive for the config to work.
fn is_reference(value: &Value) -> bool {
    let is_variable = |text| regex_is_match!(r"^(Bearer )?\$\{[A-Z_][A-Z0-9_]*\}$", text);
    value.as_str().is_some_and(is_variable) || value["source"].is_string() && value["id"].is_string()
}

/// Removes the keys and tokens from settings, and says whether there were any.
pub fn strip(value: &mut Value) -> bool {
    let before = value.clone();
    strip_below(value, "");
    *value != before
}

fn strip_below(value: &mut Value, parent: &str) {
    match value {
        Value::Object(object) => {
            let is_profile = object.get("type").is_some_and(|kind| kind == "api_key" || kind == "oauth");
            object.retain(|name, value| {
                let is_secret = match (parent, name.as_str()) {
                    // Any header or variable may be a key, whatever it is called.
                    ("headers" | "env" | "vars", _) | ("tls", "key") | ("auth", "value") => value.is_string(),
                    (_, "key" | "access" | "refresh") => is_profile,
                    (_, "serviceAccount") => true,
                    _ => is_secret_name(name) && (value.is_string() || value[0].is_string()),
                };
                !is_secret || is_reference(value)
            });
            object.iter_mut().for_each(|(name, value)| strip_below(value, name));
        }
        Value::Array(items) => {
            let mut follows_secret_flag = false;
            for item in items {
                let is_secret_flag = item.as_str().is_some_and(|it| it.starts_with("--") && is_secret_name(it));
                if follows_secret_flag && item.is_string() && !is_reference(item) {
                    *item = REMOVED.into();
                }
                follows_secret_flag = is_secret_flag;
                strip_below(item, parent);
            }
        }
        Value::String(text) => *text = strip_text(text),
        _ => {}
    }
}

/// Blanks the secrets inside a URL or an argument.
fn strip_text(text: &str) -> String {
    let text = regex_replace_all!(r"(://[^/:@\s]*:)[^/@\s$][^/@\s]*@", text, |_, before| format!("{before}{REMOVED}@"));
    let text = regex_replace_all!(r"\bBearer [^\s$]\S*", &text, |_| format!("Bearer {REMOVED}"));
    regex_replace_all!(r"([\w-]+)=[^&\s$?][^&\s?]*", &text, |whole: &str, name: &str| {
        if name == "key" || is_secret_name(name) { format!("{name}={REMOVED}") } else { whole.into() }
    })
    .into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn secrets_go_and_settings_stay() {
        let kept = json!({
            "maxTokens": 8000, "tokenFile": "/a", "sessionKey": "agent:a:main", "apiKey": "${KEY}",
            "token": {"source": "env", "provider": "default", "id": "TOKEN"}, "url": "http://localhost:80",
        });
        let mut settings = json!({
            "kept": kept, "botToken": "x", "env": {"A": "x", "vars": {"B": "x"}}, "headers": {"X-Id": "x"},
            "serviceAccount": {"private_key": "x"}, "tls": {"key": "x"},
            "args": ["--api-key", "x", "--token=x", "db://me:x@host/?a=1&api_key=x", "Authorization: Bearer x"],
        });
        assert!(super::strip(&mut settings));
        let args = [
            "--api-key",
            "REMOVED",
            "--token=REMOVED",
            "db://me:REMOVED@host/?a=1&api_key=REMOVED",
            "Authorization: Bearer REMOVED",
        ];
        assert_eq!(settings, json!({"kept": kept, "env": {"vars": {}}, "headers": {}, "tls": {}, "args": args}));
    }
}
