//! The drivers of objects and of Helm releases, and the record in Secrets.
//!
//! Internal to Ashore. The engine decides what runs when; this crate knows how a cluster is read and written.

mod app;
mod apps;
mod ceded;
mod context;
mod desired;
mod diff;
mod directives;
mod fields;
mod foresight;
mod gitops;
mod growth;
mod hook;
mod images;
mod labels;
mod lock;
mod objects;
mod options;
mod order;
mod owner;
mod ownership;
mod plan;
mod prune;
mod record;
mod refusal;
mod release;
mod repeats;
mod replace;
mod schema;
mod stale;
mod unconvertible;
mod verify;
mod write;

pub use app::AppId;
pub use apps::{apps, recorded_images};
pub use context::Destination;
pub use desired::Resolved;
pub use labels::set_labels;
pub use objects::Objects;
pub use options::{ObjectName, Options, Preflight, ReleaseOptions};
pub use record::{SecretStore, register_stored_secrets};
pub use release::{HelmHistory, Releases};
