//! Deleting objects: the facts that the engine decides by, and the deletes themselves.

pub(crate) mod addresses;
pub(crate) mod cascade;
mod claims;
mod declared;
mod dependents;
mod facts;
mod finalizers;
mod needs;
mod removal;
mod users;

pub use declared::Declared;
pub(crate) use facts::look_up;
pub use facts::removals;
pub(crate) use removal::{Propagation, delete_if_same};
