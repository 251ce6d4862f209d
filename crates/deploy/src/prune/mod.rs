//! Deleting objects: the facts that the engine decides by, and the deletes themselves.

pub(crate) mod addresses;
pub(crate) mod cascade;
mod declared;
mod dependents;
mod facts;
mod finalizers;
mod needs;
mod removal;

pub(crate) use declared::Declared;
pub(crate) use facts::survey;
pub(crate) use removal::{Propagation, delete_if_same};
