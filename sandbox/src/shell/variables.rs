//! Variables, and what is assumed of an environment that is not on record.

use std::collections::BTreeMap;

use respool_grammar::shell::{Assigned, Assignment};

use super::{Flow, Shell, Stop, check_value_size};
use crate::doubt::{DoubtKind, Taint};
use crate::path;
use crate::text::UNKNOWN;

/// Set by most shells or systems, to values that cannot be known.
const USUALLY_SET: &str = "PATH SHELL TERM LANG LC_ALL LC_CTYPE TMPDIR TMP TEMP RANDOM SRANDOM SECONDS LINENO PPID UID EUID \
    HOSTNAME HOST OSTYPE MACHTYPE EDITOR VISUAL PAGER SHLVL DISPLAY EPOCHSECONDS EPOCHREALTIME BASHPID BASH BASH_VERSION \
    ZSH_VERSION FUNCNAME OLDPWD APPDATA LOCALAPPDATA USERPROFILE USERNAME GOPATH JAVA_HOME VIRTUAL_ENV CI COLUMNS LINES \
    PIPESTATUS pipestatus status path _ HOME USER LOGNAME";

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Value {
    #[default]
    Unset,
    Scalar(String),
    /// From 0, whatever the shell counts from.
    Indexed(BTreeMap<i64, String>),
    Keyed(BTreeMap<String, String>),
}

impl Value {
    pub fn elements(&self) -> Vec<String> {
        match self {
            Value::Unset => Vec::new(),
            Value::Scalar(text) => vec![text.clone()],
            Value::Indexed(elements) => elements.values().cloned().collect(),
            Value::Keyed(elements) => elements.values().cloned().collect(),
        }
    }

    fn into_indexed(self) -> BTreeMap<i64, String> {
        if let Value::Indexed(elements) = self { elements } else { (0..).zip(self.elements()).collect() }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Variable {
    pub value: Value,
    pub taint: Taint,
    pub exported: bool,
    pub integer: bool,
}

impl Variable {
    pub fn unknown() -> Variable {
        Variable { value: Value::Scalar(UNKNOWN.into()), ..Variable::default() }
    }
}

/// A subscript that has been worked out.
pub(crate) enum Subscript {
    Index(i64),
    Key(String),
    Unknown,
}

impl Shell<'_> {
    /// The value of a variable. `has_fallback` if the script itself expects that it may be unset.
    pub fn lookup(&mut self, name: &str, has_fallback: bool) -> Value {
        if let Some(variable) = self.state.variables.get(name) {
            self.frame.taint.merge(&variable.taint);
            return variable.value.clone();
        }
        let home = self.command.machine.home.as_deref();
        Value::Scalar(match (name, home) {
            ("PWD", _) => self.state.folder.clone(),
            ("IFS", _) => " \t\n".into(),
            ("BASH_SOURCE", _) => self.state.source_name.clone(),
            ("HOME", Some(home)) => home.into(),
            ("USER" | "LOGNAME", Some(home)) => path::name(home).into(),
            _ if USUALLY_SET.split(' ').any(|usual| usual == name) || name.starts_with("CLAUDE") => UNKNOWN.into(),
            _ if self.state.has_unknown_variables => UNKNOWN.into(),
            _ if name.contains(char::is_lowercase) || self.sandbox.own_variables.contains(name) => return Value::Unset,
            _ if has_fallback => {
                self.taint(DoubtKind::Presumed, format!("${name} was not set in the environment"));
                return Value::Unset;
            }
            _ => UNKNOWN.into(),
        })
    }

    /// The value of a variable as one string.
    pub fn scalar(&mut self, name: &str) -> String {
        self.lookup(name, false).elements().into_iter().next().unwrap_or_default()
    }

    pub fn variable_mut(&mut self, name: &str) -> &mut Variable {
        self.state.variables.entry(name.into()).or_default()
    }

    fn store(&mut self, name: &str, value: Value) {
        let mut taint = self.frame.taint.clone();
        if let Some(doubt) = &self.sandbox.vfs.tentative {
            taint.add(doubt.clone());
        }
        let exports = self.state.settings.allexport;
        let variable = self.variable_mut(name);
        (variable.value, variable.taint) = (value, taint);
        variable.exported |= exports;
    }

    /// Counts the memory that a variable takes as steps, so that their limit bounds it too.
    fn keep(&mut self, bytes: usize) {
        self.steps += bytes >> 10;
    }

    pub fn set_variable(&mut self, name: &str, mut text: String) -> Flow {
        check_value_size(text.len())?;
        let held = match self.state.variables.get(name) {
            Some(Variable { value: Value::Scalar(old), .. }) => old.len(),
            _ => 0,
        };
        self.keep(text.len().saturating_sub(held));
        if self.is_zsh() && matches!(name, "path" | "status") {
            self.suspect(&format!("assigning to zsh's own ${name}"));
        }
        if self.state.variables.get(name).is_some_and(|variable| variable.integer) {
            text = self.calculate(&text)?;
        }
        self.store(name, Value::Scalar(text));
        Ok(())
    }

    pub fn set_array(&mut self, name: &str, elements: Vec<String>) {
        self.keep(elements.iter().map(String::len).sum());
        self.store(name, Value::Indexed((0..).zip(elements).collect()));
    }

    /// Takes a variable's value to change it, without copying it.
    fn take(&mut self, name: &str) -> Value {
        let Some(variable) = self.state.variables.get_mut(name) else { return self.lookup(name, true) };
        self.frame.taint.merge(&variable.taint);
        std::mem::take(&mut variable.value)
    }

    pub fn subscript(&mut self, name: &str, text: String) -> Flow<Subscript> {
        let indexed = match self.state.variables.get(name).map(|variable| &variable.value) {
            _ if !crate::text::is_known(&text) => return Ok(Subscript::Unknown),
            Some(Value::Keyed(_)) => return Ok(Subscript::Key(text)),
            Some(Value::Indexed(elements)) => elements.last_key_value().map(|(last, _)| *last),
            _ => None,
        };
        Ok(match self.calculate(&text)?.parse::<i64>() {
            Ok(index) if index < 0 => Subscript::Index(indexed.unwrap_or(0).saturating_add(index + 1)),
            Ok(index) => Subscript::Index(index - i64::from(self.is_zsh())),
            Err(_) => Subscript::Unknown,
        })
    }

    /// One element, or `None` if it is unset.
    pub fn element(&mut self, name: &str, subscript: &Subscript) -> Option<String> {
        let Some(variable) = self.state.variables.get(name) else { return self.lookup(name, false).elements().pop() };
        self.frame.taint.merge(&variable.taint);
        match (&variable.value, subscript) {
            (Value::Keyed(elements), Subscript::Key(key)) => elements.get(key).cloned(),
            // An unknown element may stand for any number of them.
            (Value::Indexed(elements), Subscript::Index(index)) => {
                let is_shifted = elements.range(..*index).take(64).any(|(_, element)| !crate::text::is_known(element));
                if is_shifted { Some(UNKNOWN.into()) } else { elements.get(index).cloned() }
            }
            (Value::Scalar(text), Subscript::Index(index)) if !self.is_zsh() && crate::text::is_known(text) => {
                (*index == 0).then(|| text.clone())
            }
            (Value::Unset, _) => None,
            _ => Some(UNKNOWN.into()),
        }
    }

    /// Sets or, with `None`, removes one element.
    pub fn set_element(&mut self, name: &str, subscript: Subscript, text: Option<String>) {
        fn put<K: Ord>(mut elements: BTreeMap<K, String>, key: K, text: Option<String>) -> BTreeMap<K, String> {
            match text {
                Some(text) => elements.insert(key, text),
                None => elements.remove(&key),
            };
            elements
        }
        self.keep(text.as_ref().map_or(0, String::len));
        let value = match (self.take(name), subscript) {
            (Value::Keyed(elements), Subscript::Key(key)) => Value::Keyed(put(elements, key, text)),
            (value, Subscript::Index(index)) => Value::Indexed(put(value.into_indexed(), index, text)),
            _ => Value::Scalar(UNKNOWN.into()),
        };
        self.store(name, value);
    }

    pub fn assign(&mut self, assignment: &Assignment) -> Flow {
        let name = assignment.name.as_str();
        let reads_itself = |shell: &Self| shell.command.source.contains(&format!("{name}:-"));
        match (&assignment.value, &assignment.index) {
            (Assigned::Scalar(word), Some(index)) => {
                let (mut text, index) = (self.assigned(word)?, self.string(index)?);
                let subscript = self.subscript(name, index)?;
                if assignment.append {
                    text = self.element(name, &subscript).unwrap_or_default() + &text;
                }
                self.set_element(name, subscript, Some(text));
            }
            (Assigned::Scalar(word), None) => {
                let mut text = self.assigned(word)?;
                let variable = self.state.variables.get(name);
                if variable.is_some_and(|variable| matches!(variable.value, Value::Indexed(_) | Value::Keyed(_))) {
                    self.suspect("assigning a string to an array");
                } else if assignment.append {
                    let joiner = if variable.is_some_and(|variable| variable.integer) { "+" } else { "" };
                    text = self.take(name).elements().concat() + joiner + &text;
                }
                self.set_variable(name, text)?;
            }
            (Assigned::Array(entries), _) => {
                let mut expanded = Vec::new();
                for (key, word) in entries {
                    match key {
                        Some(key) => expanded.push((Some(self.string(key)?), self.assigned(word)?)),
                        None => expanded.extend(
                            self.fields(std::slice::from_ref(word), true)?.into_iter().map(|field| (None, field)),
                        ),
                    }
                }
                self.assign_array(name, expanded, assignment.append)?;
            }
        }
        if !self.sandbox.own_variables.contains(name) && !reads_itself(self) {
            self.sandbox.own_variables.insert(name.into());
        }
        Ok(())
    }

    fn assign_array(&mut self, name: &str, entries: Vec<(Option<String>, String)>, append: bool) -> Flow {
        self.keep(entries.iter().map(|(_, text)| text.len()).sum());
        self.spend(entries.len() / 8)?;
        let is_keyed = self.state.variables.get(name).is_some_and(|variable| matches!(variable.value, Value::Keyed(_)));
        let old = if append { self.take(name) } else { Value::Unset };
        let value = if is_keyed {
            let mut elements = if let Value::Keyed(elements) = old { elements } else { BTreeMap::new() };
            let mut entries = entries.into_iter();
            while let Some((key, text)) = entries.next() {
                match key {
                    Some(key) => elements.insert(key, text),
                    None => elements.insert(text, entries.next().unwrap_or_default().1),
                };
            }
            Value::Keyed(elements)
        } else {
            let mut elements = old.into_indexed();
            let mut next = elements.last_key_value().map_or(0, |(last, _)| last.saturating_add(1));
            for (key, text) in entries {
                if let Some(key) = key {
                    let Subscript::Index(index) = self.subscript(name, key)? else { return Err(Stop::Unknown) };
                    next = index;
                }
                elements.insert(next, text);
                next = next.saturating_add(1);
            }
            Value::Indexed(elements)
        };
        self.store(name, value);
        Ok(())
    }

    /// Brings back variables that locals or a command's own assignments had hidden.
    pub(super) fn reveal(&mut self, hidden: Vec<(String, Option<Variable>)>) {
        for (name, variable) in hidden.into_iter().rev() {
            match variable {
                Some(variable) => self.state.variables.insert(name, variable),
                None => self.state.variables.remove(&name),
            };
        }
    }

    /// What a program would find in its environment, as far as that is known.
    pub fn environment(&mut self) -> BTreeMap<String, String> {
        let exported =
            self.state.variables.iter().filter(|(_, variable)| variable.exported && variable.value != Value::Unset);
        let names: Vec<String> =
            exported.map(|(name, _)| name.clone()).chain(["HOME", "USER", "PWD"].map(String::from)).collect();
        let pairs = names.into_iter().map(|name| (self.scalar(&name), name));
        pairs.filter(|(value, _)| crate::text::is_known(value)).map(|(value, name)| (name, value)).collect()
    }
}
