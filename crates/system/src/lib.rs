//! The machine that Ashore runs on: signals, child programs and private files.
//!
//! Internal to Ashore.

mod file;
mod platform;
mod program;
mod stop;

pub use file::write_private;
pub use program::{Program, ProgramError};
pub use stop::Stop;
