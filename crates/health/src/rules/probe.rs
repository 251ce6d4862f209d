use std::time::Duration;

use ashore_report::{Code, Ends, Finding, text};

use super::{ContainerCase, PodCase, says};
use crate::model::{Event, Exit, Probe, Role, since};

/// A probe nearly always fails while a program starts. One that looks mistaken gets this long, and any other at most that.
const QUIET_START: Duration = Duration::from_secs(3);
const LONGEST_QUIET_START: Duration = Duration::from_secs(30);

/// With fewer cores than this, a program is slow to start and to answer.
const LITTLE_CPU: f64 = 0.1;

/// Whether a kill recorded in `event` accounts for `exit`. The kubelet drops repeated events, so an
/// earlier one also counts where the exit is one that a kill would cause.
pub(super) fn explains(event: &Event, exit: &Exit) -> bool {
    event.time() >= exit.started_at || matches!(exit.code, 0 | 137 | 143)
}

pub(super) fn killed_by_probe(container: &ContainerCase) -> Option<Finding> {
    let exit = container.bad_exit()?;
    let spec = container.spec;
    let probes =
        [("liveness", Code::LivenessProbe, &spec.liveness_probe), ("startup", Code::StartupProbe, &spec.startup_probe)];
    probes.into_iter().find_map(|(kind, code, probe)| {
        let probe = probe.as_deref()?;
        let killing = format!("failed {kind} probe");
        let kill = container
            .events()
            .find(|event| event.reason == "Killing" && says(&event.message, &[&killing]) && explains(event, exit));
        // Events expire, and may be forbidden. A stop by SIGTERM just when the probe runs out of tries then has to do.
        let is_on_time =
            || matches!(exit.code, 0 | 143) && exit.lasted().is_some_and(|lasted| probe.would_kill_after(lasted));
        if kill.is_none() && !(container.case.events().next().is_none() && is_on_time()) {
            return None;
        }
        let failure = last_failure(container, kind);
        let slow = match code {
            Code::LivenessProbe => "; if it is only slow to start, add a startupProbe",
            _ => "; if it is only slow to start, raise failureThreshold",
        };
        let cause = format!("the {kind} probe of {} fails, so the kubelet keeps killing it", container.title());
        let finding = container
            .finding(code, &[&format!("{kind}Probe")], cause, advice(container, probe, failure) + slow)
            .quoting(throttle(container));
        let finding = match kill {
            Some(kill) => finding.quoting(failure.into_iter().chain([kill]).map(Event::to_string)),
            None => finding
                .quoting(["no events were found; it stopped just when this probe would run out of tries"])
                .likely(),
        };
        Some(finding.quoting(container.exit_evidence(exit)))
    })
}

/// A container that runs and has not passed its startup or readiness probe.
pub(super) fn not_passing(case: &PodCase) -> Option<Finding> {
    let thorough = case.workload.is_thorough();
    let mut running = case.containers().filter(|c| c.role != Role::Init && c.status.is_running() && !c.status.ready);
    running.find_map(|container| {
        let (kind, code, probe) =
            match container.spec.startup_probe.as_deref().filter(|_| container.status.started != Some(true)) {
                // Failing is what a startup probe does until the program is up.
                Some(probe) => ("startup", Code::StartupProbe, Some(probe).filter(|_| thorough)?),
                None => ("readiness", Code::ReadinessProbe, container.spec.readiness_probe.as_deref()?),
            };
        let failure = last_failure(&container, kind);
        let is_mistaken = looks_mistaken(&container, probe, failure.map_or("", Event::text));
        let quiet = if is_mistaken { QUIET_START } else { probe.normal_start().min(LONGEST_QUIET_START) };
        if !thorough && (failure.is_none() || since(container.status.running_since(), case.view.now) < quiet) {
            return None;
        }
        let cause = format!("{} runs, but has not passed its {kind} probe", container.title());
        let finding = container.finding(code, &[&format!("{kind}Probe")], cause, advice(&container, probe, failure));
        let finding = finding.quoting(throttle(&container));
        Some(finding.ending(Ends::AtTimeout).quoting(failure.map(Event::to_string)).quoting(container.log_evidence()))
    })
}

/// Whether the probe's answer, which is `said`, or its port shows that waiting will not help.
pub fn looks_mistaken(container: &ContainerCase, probe: &Probe, said: &str) -> bool {
    let (port, ports) = (&probe.dials["port"], &container.spec.ports);
    let is_declared = ports.iter().any(|known| *port == known.name || *port == known.container_port);
    said.contains("statuscode: 4") || said.contains("HTTPS") || !(is_declared || port.is_null() || ports.is_empty())
}

fn throttle(container: &ContainerCase) -> Option<String> {
    let limit = container.spec.resources.limits.get("cpu").filter(|limit| limit.amount() < LITTLE_CPU)?;
    Some(format!("its cpu limit is only {}, so it may be throttled", limit.0))
}

fn last_failure<'a>(container: &ContainerCase<'a>, kind: &str) -> Option<&'a Event> {
    let prefix = format!("{kind} probe");
    container.events().find(|event| event.reason == "Unhealthy" && event.text().to_lowercase().starts_with(&prefix))
}

fn advice(container: &ContainerCase, probe: &Probe, failure: Option<&Event>) -> String {
    let said = failure.map_or("", Event::text);
    let Some(port) = probe.port() else {
        return "run the probe's command in the container, and see why it does not exit with 0".into();
    };
    let ports = &container.spec.ports;
    let declared =
        text::list(ports.iter().map(|port| format!("{} {}", port.container_port, port.name).trim().to_owned()));
    let is_declared = ports.iter().any(|known| known.name == port || known.container_port.to_string() == port);
    let listeners = container.log().listeners();
    let number = container.spec.port_number(&probe.dials["port"]);
    let own = listeners.iter().find(|listener| listener.port().map(u64::from) == number);
    let is_refused = says(said, &["refused"]);
    match () {
        () if is_refused
            && own.is_some_and(|own| ashore_syntax::Address::new(own.part("host"), None).is_loopback()) =>
        {
            format!("its log says that it listens on port {port} of localhost only; make it listen on 0.0.0.0")
        }
        () if is_refused && own.is_none() && !listeners.is_empty() => {
            let ports = text::list(listeners.iter().filter_map(|listener| listener.port()));
            format!("the probe dials port {port}, and its log says that it listens on {ports}; make them agree")
        }
        () if says(said, &["statuscode"]) => {
            let path = if probe.path().is_empty() { "/" } else { probe.path() };
            format!(
                "the program answers on port {port}, but not with success at {path}; correct the path, or see its log"
            )
        }
        () if says(said, &["timeout", "timed out", "deadline exceeded"]) => {
            format!("port {port} does not answer in time; raise timeoutSeconds, or make the check cheaper")
        }
        // The event may be late, and with no ports declared nothing else speaks against this one.
        () if is_declared || (failure.is_none() && ports.is_empty()) => {
            format!("check that the program listens on port {port}, on all addresses and not only localhost")
        }
        () => format!(
            "the probe dials port {port}, and the container declares {declared}; use the port that the program listens on"
        ),
    }
}
