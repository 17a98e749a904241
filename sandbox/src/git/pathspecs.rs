//! The paths that a git command is limited to.

use lazy_regex::regex_captures;

use crate::path;
use crate::shell::{Flow, Pattern, Shell, Stop, unsupported};
use crate::text::UNLISTED;

/// A path with all that is inside it, or a pattern.
struct Spec {
    path: String,
    pattern: Option<Pattern>,
}

#[derive(Default)]
pub(super) struct Pathspecs {
    included: Vec<Spec>,
    excluded: Vec<Spec>,
}

impl Spec {
    fn covers(&self, file: &str) -> bool {
        path::is_within(file, &self.path) || self.pattern.as_ref().is_some_and(|pattern| pattern.matches(file))
    }
}

impl Pathspecs {
    pub fn exactly(paths: impl IntoIterator<Item = String>) -> Pathspecs {
        let included = paths.into_iter().map(|path| Spec { path, pattern: None }).collect();
        Pathspecs { included, excluded: Vec::new() }
    }

    pub fn of(shell: &Shell, root: &str, names: &[String]) -> Flow<Pathspecs> {
        let spec = |name: &str| match name {
            ":/" => Ok(Spec { path: root.to_owned(), pattern: None }),
            _ if name.starts_with(':') => unsupported("this pathspec"),
            _ => {
                let path = shell.own_path(name).ok_or(Stop::Unknown)?;
                Ok(Spec { pattern: name.contains(['*', '?']).then(|| Pattern::new(&path)).flatten(), path })
            }
        };
        let mut specs = Pathspecs::default();
        for name in names.iter().filter(|name| !name.contains(UNLISTED)) {
            match regex_captures!(r"^:(?:[!^]|\(exclude\))([^/:].*)", name) {
                Some((_, name)) => specs.excluded.push(spec(name)?),
                None => specs.included.push(spec(name)?),
            }
        }
        if specs.included.is_empty() && !specs.excluded.is_empty() {
            specs.included.push(spec(".")?);
        }
        Ok(specs)
    }

    pub fn covers(&self, file: &str) -> bool {
        self.included.iter().any(|spec| spec.covers(file)) && !self.excluded.iter().any(|spec| spec.covers(file))
    }

    /// What was named, patterns included.
    pub fn named(&self) -> impl Iterator<Item = &str> {
        self.included.iter().map(|spec| &*spec.path)
    }

    /// What was named without a pattern.
    pub fn plain(&self) -> impl Iterator<Item = &str> {
        self.included.iter().filter(|spec| spec.pattern.is_none()).map(|spec| &*spec.path)
    }
}
