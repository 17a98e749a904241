//! Claude Code's config folder: its layout, and the sessions in it.

mod groups;
mod invocation;
mod live;
pub mod object;
pub mod retention;
mod scratchpad;
mod select;
mod session;

use std::path::PathBuf;

pub use groups::{Group, groups};
pub use invocation::{Invocation, is_session_id};
pub use live::{Live, PidFile, ancestors_of, birth_of, live_sessions, pid_files};
pub use scratchpad::{Survivor, surviving_files};
pub use select::{Ambiguous, Selection};
pub use session::{Catalog, Role, Session, Transcript};

/// Where the client keeps things.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The config folder, or a backup of one.
    pub root: PathBuf,
    pub projects: PathBuf,
    /// Folders that may hold `claude-<uid>/<project>/<session>/scratchpad`.
    pub temporary: Vec<PathBuf>,
}

/// The name of the folder under `projects/` for sessions that start in `folder`.
pub fn slug(folder: &str) -> String {
    const MOST: usize = 200;
    let letter = |unit: u16| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from);
    let plain: String = folder.encode_utf16().map(letter).collect();
    if plain.len() <= MOST {
        return plain;
    }
    let hash =
        folder.encode_utf16().fold(0i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into())).unsigned_abs();
    let digits = std::iter::successors(Some(hash), |rest| Some(rest / 36).filter(|rest| *rest > 0));
    let suffix: Vec<char> = digits.filter_map(|rest| char::from_digit(rest % 36, 36)).collect();
    format!("{}-{}", &plain[..MOST], suffix.iter().rev().collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::slug;

    #[test]
    fn slugs_are_the_clients() {
        assert_eq!(slug("/home/ida/my_app.v2/a b@c"), "-home-ida-my-app-v2-a-b-c");
        assert_eq!(slug("/home/dev/项目/café😀"), "-home-dev----caf---");
        assert_eq!(slug(r"\\wsl.localhost\Ubuntu\home\ida"), "--wsl-localhost-Ubuntu-home-ida");
        assert_eq!(slug(&format!("/{}", "a".repeat(199))).len(), 200);
        assert_eq!(slug(&format!("/{}", "a".repeat(200))), format!("-{}-b6ymvl", "a".repeat(199)));
    }
}
