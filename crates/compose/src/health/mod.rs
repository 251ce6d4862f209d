//! How a project's services are, and why.

pub(crate) mod engine_faults;
mod evidence;
pub(crate) mod inspect;
pub(crate) mod investigation;
mod last_exit;
mod model;
#[cfg(test)]
mod replays;
pub(crate) mod state;
pub(crate) mod status;
pub(crate) mod wait;
