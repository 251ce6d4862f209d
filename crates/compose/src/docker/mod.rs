//! A Docker engine: reaching it, its containers, events and logs, and the lock and the record that are kept on it.

pub(crate) mod cli;
pub(crate) mod container;
pub(crate) mod events;
pub(crate) mod exit;
pub(crate) mod host;
pub(crate) mod lock;
pub(crate) mod logs;
mod ssh;
pub(crate) mod volume_store;
