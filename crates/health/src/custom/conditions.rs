//! Conditions as controllers write them, and what their types mean.

use std::collections::HashSet;

use serde_json::Value;

use super::words;
use crate::model::{Condition, Json};

/// What it means that a condition of some type is true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Meaning {
    GivenUp,
    Trouble,
    Rest,
    Work,
    /// All is well.
    Summary,
    /// It is in step with its spec, or sound. This counts even beside a summary.
    Soundness,
    /// A step is done. This counts only where there is no summary.
    Milestone,
    Other,
}

pub(crate) fn meaning(kind: &str) -> Meaning {
    let is_negated = ["No", "Not"]
        .iter()
        .any(|no| kind.strip_prefix(no).is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_uppercase())));
    let ends_badly = ["Degraded", "Error", "Errors", "Failed", "Failure"].iter().any(|end| kind.ends_with(end));
    match kind {
        "Stalled" | "Failed" | "Terminal" | "ACK.Terminal" => Meaning::GivenUp,
        "NotReady" | "Unhealthy" | "Unavailable" | "Invalid" | "InvalidSpec" | "Irreconcilable" | "Errored"
        | "ErrorOccurred" | "Failing" | "Fallback" | "Conflicted" | "PartiallyInvalid" | "ACK.Recoverable" => {
            Meaning::Trouble
        }
        "Paused" | "Suspended" | "Stopped" | "Hibernated" | "ReconciliationPaused" => Meaning::Rest,
        "Reconciling" | "Progressing" | "Issuing" | "Updating" | "Upgrading" | "RollingUpdate" | "RollingOut" => {
            Meaning::Work
        }
        "Ready" | "Available" => Meaning::Summary,
        "Healthy" | "Synced" | "Reconciled" | "ReconcileSuccess" => Meaning::Soundness,
        "Succeeded" | "Successful" | "Complete" | "Completed" | "Accepted" | "Admitted" | "Programmed"
        | "ResolvedRefs" | "Established" | "Installed" | "Deployed" | "Applied" | "Provisioned" | "Valid" => {
            Meaning::Milestone
        }
        _ if ends_badly && !is_negated => Meaning::Trouble,
        _ => Meaning::Other,
    }
}

/// Whether a condition such as `PodsReady` ought to be true, and is false.
pub(crate) fn is_unmet(condition: &Condition) -> bool {
    let is_goal = words::names_a_goal(&condition.kind) || meaning(&condition.kind) == Meaning::Milestone;
    condition.is_false() && is_goal && !words::suggests_not_wanted(&condition.reason)
}

/// Whether its type or its reason speaks of a failure. A false `Degraded` does not, whatever its reason.
pub(crate) fn reports_failure(condition: &Condition) -> bool {
    let is_bad_if_true = matches!(meaning(&condition.kind), Meaning::GivenUp | Meaning::Trouble);
    if is_bad_if_true || words::names_a_failure(&condition.kind) {
        return condition.is_true();
    }
    words::suggests_trouble(&condition.reason) && words::names_a_failure(&condition.reason)
}

pub(crate) fn is_adverse(condition: &Condition) -> bool {
    match meaning(&condition.kind) {
        Meaning::GivenUp | Meaning::Trouble => condition.is_true(),
        Meaning::Summary | Meaning::Soundness | Meaning::Milestone => condition.is_false(),
        Meaning::Rest | Meaning::Work | Meaning::Other => false,
    }
}

/// The last condition of each type, since some controllers keep a history.
pub(crate) fn latest(holder: &Value) -> Vec<&Value> {
    let mut seen = HashSet::new();
    let newest_first = holder["conditions"].items().iter().rev();
    let mut kept: Vec<_> =
        newest_first.filter(|found| found["type"].as_str().is_some_and(|it| seen.insert(it))).collect();
    kept.reverse();
    kept
}

/// Some controllers write a boolean, or lower case.
pub(crate) fn truth(condition: &Value) -> Option<bool> {
    let status = &condition["status"];
    status.as_bool().or_else(|| status.text().to_ascii_lowercase().parse().ok())
}

pub(crate) fn typed(condition: &Value) -> Condition {
    let read = Condition::from(condition);
    // Some controllers list an error, with no status, for as long as it lasts.
    let is_listed_error = condition["status"].is_null() && meaning(&read.kind) == Meaning::Trouble;
    match truth(condition).or(is_listed_error.then_some(true)) {
        Some(truth) => Condition { status: if truth { "True" } else { "False" }.into(), ..read },
        None => read,
    }
}

/// `observedGeneration` is a string in some resources, and a hash in a few, which says nothing.
fn observed_generation(holder: &Value) -> Option<u64> {
    let seen = &holder["observedGeneration"];
    seen.as_u64().or_else(|| seen.as_str()?.parse().ok()).filter(|seen| *seen > 0)
}

/// Whether a status or a condition says that it is about an earlier spec of `object`.
pub(crate) fn is_outdated(holder: &Value, object: &Value) -> bool {
    observed_generation(holder).is_some_and(|seen| seen < object["metadata"]["generation"].count())
}

/// Whether a status or a condition says that it is about the present spec of `object`.
pub(crate) fn is_current(holder: &Value, object: &Value) -> bool {
    observed_generation(holder).is_some() && !is_outdated(holder, object)
}

/// Whether some of these conditions are about an earlier spec, and none about the present one.
pub(crate) fn are_outdated(listed: &[&Value], object: &Value) -> bool {
    listed.iter().any(|found| is_outdated(found, object)) && !listed.iter().any(|found| is_current(found, object))
}
