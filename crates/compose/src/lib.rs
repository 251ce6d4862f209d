//! The driver of Compose projects, which goes through the real `docker compose`, and a record on a Docker engine.
//!
//! Internal to Ashore.

mod client;
mod docker;
mod driver;
mod files;
mod health;
mod images;
mod networks;
mod options;
mod orphans;
mod owner;
mod plan;
mod project;
mod rollout;
mod serving;
mod teardown;
mod unit;

pub use docker::{
    host::Host,
    logs::{LogLine, LogPart},
    volume_store::VolumeStore,
};
pub use driver::Projects;
pub use options::Options;
pub use project::{Project, Settings, local_input::LocalInput};
