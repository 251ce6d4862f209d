//! The real binary, where it needs no cluster.
#![cfg(test)]

#[cfg(unix)]
mod bounds;
#[cfg(target_os = "linux")]
mod confirm;
mod connection;
mod docs;
mod explain;
mod fleet;
mod init;
mod released;
mod replays;
mod saved_files;
mod stack;
#[path = "../support/mod.rs"]
mod support;
#[cfg(target_os = "linux")]
mod terminal;
mod usage;
