//! How a project's services are, and why.

mod calls;
mod causes;
pub(crate) mod diagnose;
pub(crate) mod inspect;
mod last_exit;
mod server_errors;
mod status;
mod symptoms;
pub(crate) mod wait;
