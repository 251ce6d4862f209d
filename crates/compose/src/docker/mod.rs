//! A Docker engine: reaching it, its containers, events and logs, and the lock and the record that are kept on it.

pub(crate) mod archives;
pub(crate) mod client;
pub(crate) mod container;
pub(crate) mod error;
pub(crate) mod events;
pub(crate) mod exit;
pub(crate) mod host;
pub(crate) mod lock;
pub(crate) mod log_stream;
pub(crate) mod logs;
pub(crate) mod objects;
mod ssh;
mod transport;
pub(crate) mod usage;
pub(crate) mod volume_store;
