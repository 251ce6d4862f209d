use ashore_report::{Code, FieldPath, Finding, ObjectKey, text};
use jiff::Timestamp;

use super::Workload;
use crate::model::{Meta, Pod, since};

/// How far past its grace period a pod must be to count as stuck.
const LATE_SECONDS: u64 = 5;

/// An old pod that must be gone before its replacement can be made.
pub(crate) fn diagnose_blocking(workload: &Workload, terminating: &[&Pod]) -> Option<Finding> {
    let now = workload.view.now;
    let stuck =
        |pod: &&&Pod| workload.is_thorough() || since(pod.metadata.deletion_timestamp, now).as_secs() >= LATE_SECONDS;
    let pod = terminating.iter().find(stuck)?;
    let events = workload.view.events(&pod.metadata.namespace, &pod.metadata.uid);
    let failures = events.iter().filter(|event| matches!(event.reason.as_str(), "FailedPreStopHook" | "FailedKillPod"));
    let finding = finding(&pod.key(), &pod.metadata, now).quoting(failures.map(ToString::to_string));
    let finding = Finding { cause: format!("the rollout waits for an old pod: {}", finding.cause), ..finding };
    Some(finding.at(workload.field(&FieldPath::parse("terminationGracePeriodSeconds"))))
}

pub fn finding(key: &ObjectKey, metadata: &Meta, now: Timestamp) -> Finding {
    // That one only says that the object waits for what it owns.
    let finalizers: Vec<_> = metadata.finalizers.iter().filter(|name| *name != "foregroundDeletion").collect();
    let (cause, fix) = match metadata.deletion_timestamp {
        _ if !finalizers.is_empty() => (
            format!("{key} is being deleted, and is held by the finalizer {}", text::list(finalizers)),
            format!(
                "repair the controller that should remove it; as a last resort, remove it with kubectl edit {}",
                key.as_arguments()
            ),
        ),
        Some(deadline) if deadline > now => (
            format!(
                "{key} has not stopped, and has {} of its grace period left",
                text::duration(since(Some(now), deadline))
            ),
            "make the program exit on SIGTERM, or shorten terminationGracePeriodSeconds".into(),
        ),
        _ => (
            format!("{key} is still there after its deletion was due"),
            format!("see what holds it (a lost node, or what it contains): kubectl describe {}", key.as_arguments()),
        ),
    };
    Finding::new(Code::StuckTerminating, cause, fix)
}
