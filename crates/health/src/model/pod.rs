use ashore_report::ObjectKey;
use jiff::Timestamp;
use serde::Deserialize;

use super::{Condition, Container, Meta, PodSpec, Role, kind};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: Meta,
    pub spec: PodSpec,
    pub status: PodStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodStatus {
    pub phase: Phase,
    pub observed_generation: Option<u64>,
    pub reason: String,
    pub message: String,
    #[serde(rename = "podIP")]
    pub pod_ip: Box<str>,
    pub conditions: Box<[Condition]>,
    pub init_container_statuses: Box<[ContainerStatus]>,
    pub container_statuses: Box<[ContainerStatus]>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum Phase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerStatus {
    /// What its postStart hook said the last time that it was seen to fail.
    #[serde(skip)]
    pub hook_error: Option<String>,
    pub name: String,
    /// One of the names that the node has for the image that it runs.
    pub image: Box<str>,
    /// `REPOSITORY@DIGEST`, or a bare ID for an image that came from no registry.
    #[serde(rename = "imageID")]
    pub image_id: Box<str>,
    pub ready: bool,
    pub started: Option<bool>,
    pub restart_count: u32,
    pub state: ContainerState,
    pub last_state: ContainerState,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ContainerState {
    pub waiting: Option<Waiting>,
    pub running: Option<Running>,
    pub terminated: Option<Exit>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Waiting {
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Running {
    pub started_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Exit {
    #[serde(rename = "exitCode")]
    pub code: i64,
    pub reason: String,
    pub message: String,
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
}

impl Exit {
    pub fn is_out_of_memory(&self) -> bool {
        self.reason == "OOMKilled"
    }

    /// Docker keeps no code for a container that it has restarted, once its events have moved on.
    pub fn is_forgotten(&self) -> bool {
        self.reason == "Forgotten"
    }

    pub fn is_success(&self) -> bool {
        self.code == 0 && !self.is_out_of_memory()
    }

    /// How long the run lasted. A run that never began has the year 1970 as its start.
    pub fn lasted(&self) -> Option<std::time::Duration> {
        Some(super::since(Some(self.started_at.filter(|start| start.as_second() > 0)?), self.finished_at?))
    }
}

impl ContainerStatus {
    pub fn last_exit(&self) -> Option<&Exit> {
        self.state.terminated.as_ref().or(self.last_state.terminated.as_ref())
    }

    pub fn waiting_reason(&self) -> &str {
        self.state.waiting.as_ref().map_or("", |waiting| &waiting.reason)
    }

    pub fn is_running(&self) -> bool {
        self.state.running.is_some()
    }

    pub fn running_since(&self) -> Option<Timestamp> {
        self.state.running.as_ref()?.started_at
    }
}

impl Pod {
    pub fn key(&self) -> ObjectKey {
        kind::core("Pod").named(&self.metadata.namespace, &self.metadata.name)
    }

    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.status.conditions.iter().find(|condition| condition.kind == kind)
    }

    pub fn is_ready(&self) -> bool {
        self.condition("Ready").is_some_and(Condition::is_true)
    }

    /// It may still be unready, for a readiness gate.
    pub fn has_ready_containers(&self) -> bool {
        self.condition("ContainersReady").is_some_and(Condition::is_true)
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.status.phase, Phase::Succeeded | Phase::Failed)
    }

    pub fn is_terminating(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub fn is_active(&self) -> bool {
        !self.is_finished() && !self.is_terminating()
    }

    pub fn belongs_to_a_job(&self) -> bool {
        self.metadata.owner_references.iter().any(|owner| owner.key("").is("batch", "Job"))
    }

    /// Why it was ended from outside, for no fault of its own: preempted, drained, or on a node that shut down.
    pub fn disruption(&self) -> Option<&str> {
        let PodStatus { reason, message, .. } = &self.status;
        // The kubelet also marks the pods that it evicts for using too much.
        let marked = self.condition("DisruptionTarget").filter(|target| target.is_true() && reason != "Evicted");
        let by_kubelet = matches!(reason.as_str(), "NodeShutdown" | "Shutdown" | "Terminated" | "Preempting");
        marked.map(|target| target.message.as_str()).or(by_kubelet.then_some(message))
    }

    /// The scheduler's verdict, if it found no node.
    pub fn unschedulable(&self) -> Option<&Condition> {
        self.condition("PodScheduled").filter(|scheduled| scheduled.is_false() && scheduled.reason == "Unschedulable")
    }

    /// Init containers first.
    pub fn statuses(&self) -> impl Iterator<Item = &ContainerStatus> {
        self.status.init_container_statuses.iter().chain(&self.status.container_statuses)
    }

    /// Each container that has a status, init containers first.
    pub fn containers(&self) -> impl Iterator<Item = (&Container, Role, &ContainerStatus)> {
        self.spec.all_containers().filter_map(|(container, role)| {
            Some((container, role, self.statuses().find(|status| status.name == container.name)?))
        })
    }

    pub fn restarts(&self) -> u64 {
        self.statuses().map(|status| u64::from(status.restart_count)).sum()
    }
}
