//! How a project's services are, and why.

mod calls;
mod causes;
pub(crate) mod diagnose;
pub(crate) mod inspect;
mod last_exit;
mod status;
pub(crate) mod wait;
