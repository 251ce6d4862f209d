//! Reads what other programs write: JSON, logs, addresses, certificates, image references, and the errors of registries.
//!
//! Internal to Ashore. It does no I/O, and knows nothing of Kubernetes' kinds.

mod address;
mod certificate;
mod command;
mod image;
mod json;
pub mod log;
mod padding;
mod pull;
pub mod settings;
mod text;

pub use address::{Address, is_a_stores_port};
pub use certificate::Certificate;
pub use command::urls_in_command;
pub use image::{DOCKER_HUB, Image, canonical_host};
pub use json::{Json, read, since};
pub use padding::{is_padded, is_padded_when_decoded};
pub use pull::pull_failure;
pub use text::{pattern, says};
