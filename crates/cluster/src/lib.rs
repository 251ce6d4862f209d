//! The connection to a Kubernetes API server: discovery, requests, lists, watches, logs and tunnels.
//!
//! Internal to Ashore. Every call has a deadline, and tells an absent object from one that could not be read.

mod client;
mod connect;
mod discovery;
mod error;
mod lines;
mod log;
mod objects;
mod request;
mod resource;
mod served;
mod throttle;
mod tunnel;
mod watch;

pub use client::{Cluster, Reply};
pub use connect::{Connection, Keyring, kubeconfig_paths};
pub use error::{Cause, Details, Error, Status};
pub use log::{Log, LogEntry, LogPart};
pub use objects::RawObject;
pub use request::{Patch, Request};
pub use resource::{Resource, Selection};
pub use tunnel::{Broken, NoAnswer, Tunnels};
pub use watch::Change;

/// How many requests a run keeps in flight. API servers allow 100 streams on a connection by default.
pub const CONCURRENCY: usize = 64;
