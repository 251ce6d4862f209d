//! Reads a repository as Argo CD or Flux would, and tells what they would do with it.
//!
//! Internal to Ashore. It reads a cluster, and never writes to one.

mod app;
mod argo;
mod compare;
mod dropped;
mod expand;
mod flux;
mod known;
mod order;
mod preview;
mod reader;
mod sources;
mod sync_state;
mod wait;

pub use app::{App, Repository};
pub use compare::compare;
pub use expand::Request;
pub use flux::helm_release::storage_conflict;
pub use order::in_order;
pub use preview::preview;
pub use sources::mirror::Mirror;
pub use wait::wait_for_commit;
