use ashore_report::{Code, FieldPath, Finding};

use super::PodCase;

const NO_CAUSE: &str = ", and no cause is known";

/// Rewords a finding of [`raw_evidence`] once another has turned out to be behind it.
pub fn has_a_cause(finding: &mut Finding) {
    if let Some(state) = finding.cause.strip_suffix(NO_CAUSE) {
        (finding.cause, finding.fix) = (state.into(), "correct the root cause that the pod is waiting on".into());
    }
}

/// Where no rule knows the cause, everything that the cluster says of the pod.
pub(super) fn raw_evidence(case: &PodCase) -> Option<Finding> {
    if !case.workload.is_thorough() {
        return None;
    }
    let conditions =
        case.pod.status.conditions.iter().filter(|condition| !condition.is_true()).map(ToString::to_string);
    let events: Vec<_> = case.events().take(5).map(ToString::to_string).collect();
    let unready =
        case.containers().find(|container| !container.status.ready && container.status.state.terminated.is_none());
    let finding = match &unready {
        Some(container) => {
            let running = container.status.is_running();
            let state = if running { "is still running" } else { "has not started" };
            let cause = format!("{} {state}{NO_CAUSE}", container.title());
            let finding = container.finding(
                Code::Timeout,
                &[],
                cause,
                "see the evidence above; if the pod is only slow, wait, or deploy with a longer --timeout",
            );
            finding.quoting(container.status.state.waiting.iter().map(|waiting| &waiting.message))
        }
        None if case.pod.spec.node_name.is_empty() => {
            let fix = "check that the scheduler runs, and the pod's schedulerName";
            case.finding(
                Code::Timeout,
                &FieldPath::parse("schedulerName"),
                "no scheduler has looked at the pod".into(),
                fix,
            )
        }
        None => case.finding(
            Code::Timeout,
            &FieldPath::default(),
            format!("the pod is not ready{NO_CAUSE}"),
            "see the evidence above",
        ),
    };
    let log = unready.filter(|container| container.status.is_running()).map(|container| container.log_evidence());
    Some(finding.quoting(conditions).quoting(events.iter().rev()).quoting(log.unwrap_or_default()))
}
