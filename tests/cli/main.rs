//! The built program, run as users run it, in throwaway home folders.
#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod audit;
mod damaged;
mod home;
mod lost_files;
mod moments;
mod out_folder;
mod recording;
mod recordings;
mod scripts;
mod session;
mod views;
