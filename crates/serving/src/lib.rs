//! Whether a workload serves its requests as well as it did before a deploy.
//!
//! Internal to Ashore. It does no I/O: a [`Platform`] shows it pods or containers, reads their logs and sends them requests.

mod activity;
mod check;
mod comparison;
mod findings;
mod options;
mod platform;
mod requests;
mod routes;
mod statistics;
#[cfg(test)]
mod tests;
mod watch;
mod workload;

pub use check::{CHECK_ANNOTATION, Check, Checks};
pub use options::Options;
pub use platform::{
    Answer, Container, HttpRequest, Instance, LogPart, PROBE_IMAGE, Platform, USER_AGENT, WorkloadState, probe_image,
};
pub use watch::{Timing, Watch};
pub use workload::{Change, Subject};

/// For a workload whose pods stop before those who send them requests have heard of it.
pub const PRE_STOP_ADVICE: &str = "add lifecycle: {preStop: {sleep: {seconds: 5}}}, so that a pod keeps serving until it is removed from the Service's endpoints";
