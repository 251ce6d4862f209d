//! The real binary, where it needs no cluster.
#![cfg(test)]

#[cfg(unix)]
mod bounds;
mod connection;
mod docs;
mod explain;
mod fleet;
mod released;
mod replays;
mod saved_files;
mod stack;
#[path = "../support/mod.rs"]
mod support;
mod usage;
