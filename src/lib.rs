//! respool gets lost files back from Claude Code's transcripts, and shows what a session changed.
//!
//! Data flows one way. [`claude`] finds transcripts and sessions in the config folder, [`transcript`] turns their
//! bytes into steps, [`replay`] turns steps into the history of every file, and [`report`] turns that into folders,
//! diffs and pages. [`transaction`] is the one way in which a user's own files are changed. Only [`cli`] touches the
//! terminal or the environment.
//!
//! The command line and the stored formats are the stable interface. This library is not.
#![allow(missing_docs)]

pub mod archive;
pub mod claude;
pub mod cli;
pub mod mapping;
pub mod migrate;
pub mod openclaw;
pub mod pipeline;
pub mod private;
pub mod reopen;
pub mod replay;
pub mod report;
pub mod transaction;
pub mod transcript;
