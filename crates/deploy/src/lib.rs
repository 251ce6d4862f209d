//! The driver of Kubernetes objects, and the record in Secrets.
//!
//! Internal to Ashore. The engine decides what runs when; this crate knows how a cluster is read and written.
//! Its public modules are what the driver of releases is built on.

mod app;
mod apps;
mod canary;
pub mod context;
pub mod desired;
mod destination;
pub mod diff;
pub mod directives;
mod drift;
pub mod earlier;
mod exclusive;
mod fields;
pub mod gitops;
mod growth;
pub mod hooks;
mod ignored_fields;
pub mod images;
mod labels;
pub mod lock;
pub mod objects;
mod options;
mod order;
pub mod owner;
mod ownership;
pub mod plan;
pub mod plan_warnings;
pub mod preview;
mod proof;
pub mod prune;
mod record;
pub mod refusal;
mod repeats;
mod replace;
mod schema;
mod stale;
mod stopping;
mod unconvertible;
mod verify;
mod write;

pub use app::{AppId, PreviewApp};
pub use apps::{apps, has_a_record, recorded_images};
pub use desired::Resolved;
pub use destination::Destination;
pub use labels::set_labels;
pub use objects::Objects;
pub use options::{ObjectName, Options, Preflight, ReleaseOptions};
pub use record::{SecretStore, register_stored_secrets};
