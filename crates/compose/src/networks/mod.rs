//! A project's networks, where they have changed or a container has lost one.

pub(crate) mod attachment;
pub(crate) mod outdated;
pub(crate) mod recreate;
pub(crate) mod renamed;
