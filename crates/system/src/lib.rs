//! The machine that Ashore runs on: signals, child programs, downloads and private files.
//!
//! Internal to Ashore.

pub mod actor;
mod cache;
mod child;
mod download;
mod file;
mod follow;
pub mod git;
mod path;
mod platform;
mod program;
mod program_error;
pub mod socket;
pub mod sops;
pub mod sources;
mod stop;

pub use cache::cache_folder;
pub use child::Child;
pub use download::{Download, install_tls};
pub use file::{SecretFile, link, link_program, private_folder, write_executable, write_private, write_within};
pub use follow::Followed;
pub use path::{did_you_mean_file, without_dots};
pub use platform::allow_many_connections;
pub use program::{Pipes, Program};
pub use program_error::ProgramError;
pub use stop::{CleaningUp, Stop};
