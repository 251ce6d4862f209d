//! What is stuck while every pod looks well. A check is one small file and one line in the list below.

mod api;
pub(super) mod autoscaler;
pub(super) mod budget;
mod fruitless;
mod job;
mod namespace;
mod node;
mod resize;
mod schedule;
mod webhook;

use super::Case;

/// Each looks at one namespace, or with an empty one, at all of them.
pub(super) const CHECKS: [fn(&mut Case, &str); 10] = [
    autoscaler::check,
    budget::check,
    job::check,
    schedule::check,
    fruitless::check,
    resize::check,
    webhook::check,
    namespace::check,
    api::check,
    node::check,
];
