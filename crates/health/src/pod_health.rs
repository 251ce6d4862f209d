//! How one pod is now. `docs/health.md` has the same rules as a table.

use std::time::Duration;

use ashore_report::{Health, text};
use jiff::Timestamp;

use crate::model::{Condition, Container, ContainerStatus, Exit, Json, Phase, Pod, Role, Waiting, since};

const FIVE_MINUTES: Duration = Duration::from_secs(300);
const TEN_MINUTES: Duration = Duration::from_secs(600);

const FATAL_WAITING: [&str; 9] = [
    "CrashLoopBackOff",
    "ImagePullBackOff",
    "ErrImagePull",
    "ErrImageNeverPull",
    "InvalidImageName",
    "ImageInspectError",
    "CreateContainerConfigError",
    "CreateContainerError",
    "RunContainerError",
];

/// How containerd, CRI-O and the kubelet say that a try ran out of time, or met the remains of one that did.
const SLOWNESS: [&str; 8] = [
    "context deadline exceeded",
    "context canceled",
    "failed to reserve container name",
    "name is reserved",
    "is already in use by",
    "due to system load",
    "stream terminated by RST_STREAM",
    "timed out waiting for the condition",
];

/// Reasons that say nothing about a cause.
const VAGUE: [&str; 3] = ["PodInitializing", "ContainerCreating", "Error"];

#[derive(Clone, Debug, PartialEq)]
pub struct PodHealth {
    pub level: Health,
    /// The level as shown: raised for a pod that is stuck, and `progressing` for one that is only young.
    pub displayed: Health,
    pub reason: String,
    pub message: String,
    pub restarts: u64,
}

pub fn classify(pod: &Pod, now: Timestamp) -> PodHealth {
    let facts = Facts { pod, now };
    let level = facts.level();
    let overdue = since(pod.metadata.deletion_timestamp, now) > TEN_MINUTES;
    let displayed = match level {
        _ if overdue || pod.unschedulable().is_some() => level.max(Health::Degraded),
        Health::Healthy | Health::Neutral if !pod.is_ready() && !pod.is_finished() && !facts.is_gated() => {
            Health::Progressing
        }
        _ => level,
    };
    let (reason, message) = facts.reason();
    PodHealth { level, displayed, reason, message, restarts: pod.restarts() }
}

/// Whether a running container has left its last exit behind: by running for five minutes, or by a reboot.
pub(crate) fn has_recovered(status: &ContainerStatus, now: Timestamp) -> bool {
    let exited = status.last_exit().and_then(|exit| exit.finished_at);
    status
        .running_since()
        .is_some_and(|start| since(Some(start), now) >= FIVE_MINUTES || since(exited, start) > TEN_MINUTES)
}

/// Whether a container has run far longer than it did before `exit`.
pub(crate) fn has_outlasted(status: &ContainerStatus, exit: &Exit, now: Timestamp) -> bool {
    since(status.running_since(), now) > exit.lasted().unwrap_or_default() * 2 + Duration::from_secs(30)
}

pub(crate) fn is_only_slow(message: &str) -> bool {
    SLOWNESS.iter().any(|words| message.contains(words))
}

fn cannot_start(status: &ContainerStatus) -> bool {
    status.state.waiting.as_ref().is_some_and(|Waiting { reason, message }| {
        FATAL_WAITING.contains(&reason.as_str()) && !(reason.starts_with("CreateContainer") && is_only_slow(message))
    })
}

/// The readiness gates that are false or missing.
pub(crate) fn closed_gates(pod: &Pod) -> Vec<&str> {
    let gates = pod.spec.readiness_gates.iter().map(|gate| gate["conditionType"].text());
    gates.filter(|gate| !pod.condition(gate).is_some_and(Condition::is_true)).collect()
}

struct Facts<'a> {
    pod: &'a Pod,
    now: Timestamp,
}

impl Facts<'_> {
    fn level(&self) -> Health {
        let pod = self.pod;
        match pod.status.phase {
            Phase::Succeeded => Health::Neutral,
            Phase::Failed => Health::Unhealthy,
            Phase::Unknown => Health::Unknown,
            _ if self.any(|_, role, status| self.is_crash_looping(status) && !is_serving(role, status)) => {
                Health::Unhealthy
            }
            _ if self.any(|_, _, status| cannot_start(status)) => Health::Unhealthy,
            _ if self.is_out_of_memory() => Health::Unhealthy,
            _ if self.has_crash_loop() => Health::Degraded,
            _ if self.is_gated() => Health::Neutral,
            Phase::Pending if since(pod.metadata.creation_timestamp, self.now) >= FIVE_MINUTES => Health::Degraded,
            Phase::Pending => Health::Healthy,
            _ if self.fails_readiness_probe() || self.fails_readiness_gate() || self.is_thrashing() => Health::Degraded,
            _ if pod.belongs_to_a_job() => Health::Neutral,
            Phase::Running => Health::Healthy,
        }
    }

    fn any(&self, test: impl Fn(&Container, Role, &ContainerStatus) -> bool) -> bool {
        self.pod.containers().any(|(container, role, status)| test(container, role, status))
    }

    fn is_crash_looping(&self, status: &ContainerStatus) -> bool {
        let failed = status.last_exit().is_some_and(|exit| exit.code != 0 && !exit.is_out_of_memory());
        status.restart_count > 0 && failed && !has_recovered(status, self.now)
    }

    fn has_crash_loop(&self) -> bool {
        self.any(|container, role, status| {
            self.is_crash_looping(status) || self.exits_cleanly_in_a_loop(container, role, status)
        })
    }

    /// A program that handles SIGTERM exits with 0 each time that its liveness probe has it killed.
    fn exits_cleanly_in_a_loop(&self, container: &Container, role: Role, status: &ContainerStatus) -> bool {
        let Some(exit) = status.last_exit().filter(|exit| exit.is_success()) else { return false };
        let must_stay_up = role != Role::Init && matches!(self.pod.spec.restart_policy.as_str(), "Always" | "");
        let is_by_its_probe = container
            .liveness_probe
            .as_ref()
            .zip(exit.lasted())
            .is_some_and(|(probe, lasted)| probe.would_kill_after(lasted));
        let is_again = status.restart_count > 1 && exit.lasted().is_some_and(|lasted| lasted < FIVE_MINUTES);
        let is_past = has_recovered(status, self.now) || has_outlasted(status, exit, self.now);
        must_stay_up
            && status.restart_count > 0
            && (is_again || is_by_its_probe)
            && !is_past
            && !self.pod.is_terminating()
    }

    fn is_out_of_memory(&self) -> bool {
        self.any(|container, role, status| {
            let killed = |exit: &Option<Exit>| exit.as_ref().is_some_and(|exit| exit.is_out_of_memory());
            let finished =
                role != Role::Regular && status.state.terminated.as_ref().is_some_and(|exit| exit.is_success());
            let proven = status.ready && container.readiness_probe.is_some();
            let past = finished || proven || since(status.running_since(), self.now) >= FIVE_MINUTES;
            killed(&status.state.terminated) || (killed(&status.last_state.terminated) && !past)
        })
    }

    fn is_gated(&self) -> bool {
        let held = self.pod.condition("PodScheduled").is_some_and(|scheduled| scheduled.reason == "SchedulingGated");
        self.pod.status.phase == Phase::Pending && (held || !self.pod.spec.scheduling_gates.is_empty())
    }

    fn long_unready(&self) -> bool {
        let unready_since =
            self.pod.condition("Ready").and_then(|ready| ready.since).or(self.pod.metadata.creation_timestamp);
        self.pod.status.phase == Phase::Running
            && !self.pod.is_ready()
            && since(unready_since, self.now) >= FIVE_MINUTES
    }

    fn fails_readiness_probe(&self) -> bool {
        self.long_unready()
            && self
                .any(|container, _, status| status.is_running() && !status.ready && container.readiness_probe.is_some())
    }

    fn fails_readiness_gate(&self) -> bool {
        let Some(containers_ready) = self.pod.condition("ContainersReady").filter(|ready| ready.is_true()) else {
            return false;
        };
        let closed_since = |gate: &str| self.pod.condition(gate).and_then(|gate| gate.since).or(containers_ready.since);
        closed_gates(self.pod).into_iter().any(|gate| since(closed_since(gate), self.now) >= FIVE_MINUTES)
    }

    fn is_thrashing(&self) -> bool {
        self.any(|_, role, status| {
            let exited = status.last_exit().and_then(|exit| exit.finished_at);
            let recent = status.state.waiting.is_some() || (exited.is_some() && since(exited, self.now) < FIVE_MINUTES);
            role == Role::Regular && status.restart_count > 3 && !status.ready && recent
        })
    }

    fn reason(&self) -> (String, String) {
        let pod = self.pod;
        let (reason, message) = match pod.status.phase {
            Phase::Succeeded => ("Completed", ""),
            Phase::Unknown => ("Unknown", pod.status.message.as_str()),
            _ if self.is_gated() => {
                let gates = text::list(pod.spec.scheduling_gates.iter().map(|gate| &gate.name));
                return ("SchedulingGated".into(), format!("held by {gates}"));
            }
            _ if pod.status.reason == "Evicted" => {
                let killed = pod.statuses().filter_map(ContainerStatus::last_exit).find(|exit| exit.is_out_of_memory());
                killed.map_or(("Evicted", pod.status.message.as_str()), |exit| ("OOMKilled", &exit.message))
            }
            _ => match self.failing_container() {
                Some((reason, message)) if !VAGUE.contains(&reason) => (reason, message),
                Some((reason, message)) => (self.history().unwrap_or(reason), message),
                None => self.reason_of_the_pod(),
            },
        };
        (reason.into(), message.into())
    }

    /// The first container's reason and message, unless it is only waiting for a later one that has a cause.
    fn failing_container(&self) -> Option<(&str, &str)> {
        let stopped = || {
            let states =
                self.pod.statuses().filter_map(|status| match (&status.state.waiting, &status.state.terminated) {
                    (Some(waiting), _) => Some((waiting.reason.as_str(), waiting.message.as_str())),
                    (_, Some(exit)) if !exit.is_success() => Some((exit.reason.as_str(), exit.message.as_str())),
                    _ => None,
                });
            states.filter(|(reason, _)| !reason.is_empty())
        };
        stopped()
            .find(|(reason, _)| !matches!(*reason, "PodInitializing" | "ContainerCreating"))
            .or_else(|| stopped().next())
    }

    fn reason_of_the_pod(&self) -> (&str, &str) {
        let pod = self.pod;
        if self.fails_readiness_probe() {
            ("ReadinessProbeFailed", "")
        } else if self.fails_readiness_gate() && !self.has_crash_loop() && !self.is_out_of_memory() {
            ("ReadinessGateFailed", pod.condition("Ready").map_or("", |ready| &ready.message))
        } else if pod.status.phase == Phase::Failed {
            (if pod.status.reason.is_empty() { "Failed" } else { &pod.status.reason }, &pod.status.message)
        } else if let Some(reason) = self.history() {
            (reason, "")
        } else if let Some(verdict) = pod.unschedulable() {
            ("Unschedulable", &verdict.message)
        } else if pod.is_terminating() {
            ("Terminating", "")
        } else {
            (if pod.status.phase == Phase::Pending { "Pending" } else { "Running" }, "")
        }
    }

    /// Keeps the reason steady while a container cycles through waiting, running and terminated.
    fn history(&self) -> Option<&'static str> {
        let found = [
            (self.has_crash_loop(), "CrashLoopBackOff"),
            (self.is_out_of_memory(), "OOMKilled"),
            (self.is_thrashing(), "HighRestartCount"),
        ];
        found.into_iter().find_map(|(holds, reason)| holds.then_some(reason))
    }
}

fn is_serving(role: Role, status: &ContainerStatus) -> bool {
    role != Role::Init && status.is_running() && status.ready
}
