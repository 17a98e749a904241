//! The client's JSON files, edited without changing the values that are not ours.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use indexmap::IndexMap;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::transaction::Fingerprint;
use crate::transcript::json;

/// Members in their order, each as it was written.
#[derive(Clone, Default)]
pub struct Object(pub IndexMap<String, Box<RawValue>>);

impl Object {
    /// An empty text is an empty object.
    pub fn parse(bytes: &[u8]) -> serde_json::Result<Object> {
        let is_blank = json::text(bytes).is_ok_and(|text| text.trim_ascii().is_empty());
        if is_blank { Ok(Object::default()) } else { json::parse_file(bytes).map(Object) }
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.0.get(key)?.get()).ok()
    }

    pub fn object(&self, key: &str) -> Option<Object> {
        self.get(key).map(Object)
    }

    pub fn set(&mut self, key: &str, value: &impl Serialize) {
        self.0.extend(serde_json::value::to_raw_value(value).map(|value| (key.into(), value)));
    }

    /// Adds what `other` has and this lacks, at any depth. Where both have a plain value, `other` wins if `prefers_other`.
    pub fn merge(&mut self, other: &Object, prefers_other: bool) {
        self.merge_within(other, prefers_other, 32);
    }

    fn merge_within(&mut self, other: &Object, prefers_other: bool, depth: usize) {
        for (key, theirs) in &other.0 {
            let list = |object: &Object| object.get::<Vec<serde_json::Value>>(key).filter(|_| key != "args");
            if self.0.get(key).is_some_and(|ours| ours.get() == theirs.get()) {
            } else if let Some((mut ours, theirs)) = self.object(key).zip(other.object(key)).filter(|_| depth > 0) {
                // A server is one setting: half of each would run neither.
                ours.merge_within(&theirs, prefers_other, if key == "mcpServers" { 0 } else { depth - 1 });
                self.set(key, &ours.0);
            } else if let Some((ours, mut theirs)) = list(self).zip(list(other)) {
                theirs.retain(|item| !ours.contains(item));
                if !theirs.is_empty() {
                    self.set(key, &[ours, theirs].concat());
                }
            } else if prefers_other || !self.0.contains_key(key) {
                self.0.insert(key.clone(), theirs.clone());
            }
        }
    }

    /// Laid out as the client does it. Strings and numbers keep their spelling.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (compact, mut text, mut depth) = (serde_json::to_vec(&self.0).unwrap_or_default(), Vec::new(), 0);
        let tokens = lazy_regex::bytes_regex!(r#"(?s-u)"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[^\s"{}\[\],:]+|\S"#);
        for token in tokens.find_iter(&compact).map(|token| token.as_bytes()) {
            let new_line = |depth: usize| format!("\n{}", "  ".repeat(depth.min(40))).into_bytes();
            depth = depth + usize::from(matches!(token, b"{" | b"[")) - usize::from(matches!(token, b"}" | b"]"));
            match token {
                b"{" | b"[" | b"," => text.extend([token, &new_line(depth)].concat()),
                b"}" | b"]" => text.extend([&new_line(depth), token].concat()),
                b":" => text.extend(b": "),
                _ => text.extend(token),
            }
        }
        text.push(b'\n');
        text
    }
}

/// A file as it was read, so that a change by another program since then is noticed.
pub struct Held {
    /// With links followed, so that a linked file stays linked.
    pub path: PathBuf,
    pub fingerprint: Option<Fingerprint>,
    /// Empty if it does not exist.
    pub bytes: Vec<u8>,
}

impl Held {
    pub fn read(path: &Path) -> Result<Held> {
        let read = || {
            let path = path.canonicalize().unwrap_or(path.into());
            let fingerprint = Fingerprint::of(&path)?;
            let bytes = fingerprint.as_ref().map(|_| std::fs::read(&path)).transpose()?.unwrap_or_default();
            std::io::Result::Ok(Held { path, fingerprint, bytes })
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn object(&self) -> Result<Object> {
        Object::parse(&self.bytes).map_err(|error| {
            anyhow!(
                "{} is no valid JSON object ({error}), and was left as it is; mend it and try again",
                self.path.display()
            )
        })
    }
}
