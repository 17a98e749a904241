//! Text in, syntax trees out. This crate runs nothing and reads nothing.
//!
//! - [`shell::parse`] reads the bash and zsh that people and agents type, into a [`shell::List`].
//! - [`arithmetic::parse`] reads the inside of `$(( ))`, once the shell has expanded it.
//! - [`sed::parse`] reads a GNU or BSD sed script into a flat list of instructions.
//! - [`regex::parse`] reads a POSIX basic or extended regular expression.
//!
//! Every parser bounds its nesting at [`MAX_DEPTH`], and every [`Error`] carries a position.
//!
//! ```
//! use respool_grammar::shell::{self, CommandKind};
//!
//! let list = shell::parse("cat > notes.txt <<'EOF'\nhello\nEOF\n")?;
//! let command = &list.items[0].first.commands[0];
//! let CommandKind::Simple { words, .. } = &command.kind else { unreachable!() };
//! assert_eq!(words[0].literal().as_deref(), Some("cat"));
//! assert_eq!(command.redirects.len(), 2);
//!
//! let error = shell::parse("echo ok\necho 'open").unwrap_err();
//! assert_eq!((error.line, error.column), (2, 6));
//! # Ok::<(), respool_grammar::Error>(())
//! ```

pub mod arithmetic;
mod error;
pub mod regex;
pub mod sed;
pub mod shell;

pub use error::Error;

/// The deepest nesting that any parser here accepts.
pub const MAX_DEPTH: usize = 64;
