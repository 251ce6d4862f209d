//! Docker's healthcheck, which is a command that runs inside the container.

use ashore_report::{Code, Finding, text};

use super::{PodCase, says};

pub(super) fn not_passing(case: &PodCase) -> Option<Finding> {
    let container = case.containers().find(|own| case.view.is_of_compose() && own.status.is_running())?;
    let probe = container.spec.readiness_probe.as_deref()?;
    let failure = container.events().find(|event| event.reason == "Unhealthy").map(|event| event.text());
    let (said, listeners) = (failure.unwrap_or_default(), container.log().listeners());
    let ports: Vec<_> = listeners.iter().filter_map(|listener| listener.port()).collect();
    let elsewhere = probe.dials["port"]
        .as_u64()
        .filter(|port| !ports.is_empty() && ports.iter().all(|own| u64::from(*own) != *port));
    let fix = match elsewhere {
        _ if says(said, &["exit 127", "executable file not found"]) => {
            format!("image {} lacks the program that the check runs; use one that it has", container.spec.image)
        }
        Some(port) => format!(
            "the check dials port {port}, and its log says that it listens on {}; make them agree",
            text::list(ports)
        ),
        None if says(said, &["404"]) => {
            format!("the program answers, but has nothing at {}; correct the path", probe.path())
        }
        None if says(said, &["exceeded timeout"]) => {
            "the check takes too long; raise its timeout, or make it cheaper".into()
        }
        None => "run the check in the container, and see why it fails; if the program is only slow, raise start_period"
            .into(),
    };
    let cause = format!("{} runs, but does not pass its healthcheck", container.title());
    Some(
        container
            .finding(Code::ReadinessProbe, &["readinessProbe"], cause, fix)
            .quoting(failure)
            .quoting(container.log_evidence()),
    )
}
