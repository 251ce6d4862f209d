//! What is stuck while every pod looks well. A check is one small file and one line in the list below.

mod api;
pub(super) mod autoscaler;
pub(super) mod budget;
mod job;
mod namespace;
mod node;
mod resize;
mod schedule_blocked_no_runs;
mod schedule_blocked_no_success;
mod webhook;

use super::Case;

/// Each looks at one namespace, or with an empty one, at all of them.
pub(super) const CHECKS: [fn(&mut Case, &str); 10] = [
    autoscaler::check,
    budget::check,
    job::check,
    schedule_blocked_no_runs::check,
    schedule_blocked_no_success::check,
    resize::check,
    webhook::check,
    namespace::check,
    api::check,
    node::check,
];
