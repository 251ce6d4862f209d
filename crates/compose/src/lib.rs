//! The driver of Compose projects, which goes through the real `docker compose`, and a record on a Docker engine.
//!
//! Internal to Ashore.

mod apply;
mod build_context;
mod calls;
mod causes;
mod commands;
mod container;
mod diagnose;
mod docker;
mod drain;
mod driver;
mod encrypted;
mod env_file;
mod events;
mod exit;
mod fenced;
mod grants;
mod handover;
mod host;
mod images;
mod included;
mod inputs;
mod inspect;
mod load;
mod lock;
mod logs;
mod networks;
mod order;
mod outdated;
mod plan;
mod project;
mod recover;
mod rehearse;
mod restore;
mod roll;
mod run;
mod secrets;
mod service;
mod snapshot;
mod ssh;
mod storage;
mod strategy;
mod unit;
mod volumes;
mod warnings;
mod watch;
mod writers;

pub use driver::Projects;
pub use host::Host;
pub use logs::{LogLine, LogPart};
pub use project::{Project, Settings};
pub use run::Options;
use run::Run;
pub use volumes::VolumeStore;
