//! The stack file and its steps.
//!
//! Internal to Ashore.

mod cluster;
mod delete;
mod expand;
mod file;
mod outcome;
mod paths;
mod run;
mod stack;
mod validate;
mod work;

pub use run::{Mode, Setting};
pub use stack::{Choices, Stack};
