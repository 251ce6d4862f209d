//! Why a pod is not ready. A rule is one small file and one line in a list below.

pub(crate) mod autoscaler;
mod case;
pub mod claim;
mod command;
pub mod complaint;
mod config;
mod crash;
pub(crate) mod creation;
pub(crate) mod eviction;
mod gate;
mod group;
mod healthcheck;
mod hook;
mod memory;
pub(crate) mod node;
mod permanent;
mod platform;
pub mod port;
pub mod probe;
pub(crate) mod pull;
pub(crate) mod reference;
mod runtime;
pub mod scheduling;
mod setup;
pub mod stalled;
pub(crate) mod terminating;

use ashore_report::Finding;
pub use ashore_syntax::log::quote;
use ashore_syntax::{pattern, says};
pub use case::{ContainerCase, PodCase, Workload};
pub(crate) use group::diagnose_pods;

/// Causes that are about the pod as a whole. The first that matches wins.
const POD_RULES: &[fn(&PodCase) -> Option<Finding>] = &[
    eviction::evicted,
    eviction::disrupted,
    eviction::rejected,
    gate::scheduling_gated,
    claim::pod_waits_for_claim,
    scheduling::unschedulable,
    node::lost,
    reference::volume_source_missing,
    setup::mount_failed,
    setup::sandbox_failed,
];

/// Causes that are about one container, the most specific first.
const CONTAINER_RULES: &[fn(&ContainerCase) -> Option<Finding>] = &[
    pull::name_invalid,
    pull::never_pull,
    platform::wrong_platform,
    pull::failed,
    runtime::slow,
    reference::variable_source_missing,
    config::runs_as_root,
    command::cannot_run,
    config::cannot_create,
    memory::out_of_memory,
    hook::post_start_failed,
    port::taken_by_a_sibling,
    probe::killed_by_probe,
    crash::exits_immediately,
    crash::crashed,
];

/// What remains to say of a pod whose containers have no fault.
const LAST_RULES: &[fn(&PodCase) -> Option<Finding>] =
    &[healthcheck::not_passing, probe::not_passing, gate::readiness_gate, stalled::raw_evidence];
