//! The built program, run as users run it, in throwaway home folders.
#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod home;
mod recording;
mod recordings;
mod session;
