//! What a repository that was written for Argo CD, Flux or kapp asks for, and a cluster where they are at work.

pub(crate) mod annotations;
pub(crate) mod controller_conflict;
mod hooks;
pub(crate) mod managers;
pub(crate) mod marks;
pub mod preview;
pub(crate) mod substitution;
pub(crate) mod sync;
pub mod write_policy;
