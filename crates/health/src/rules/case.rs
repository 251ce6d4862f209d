use std::time::Duration;

use ashore_report::{Code, FieldPath, Finding, ObjectKey, text};
use ashore_syntax::log::{Log, quote};
use serde_json::Value;

use crate::{
    Depth, View,
    kinds::Subject,
    model::{Container, ContainerStatus, Event, Exit, Pod, Role, since},
    pod_health::{has_outlasted, has_recovered},
    template_path,
};

/// The object whose pods are being diagnosed.
pub struct Workload<'a> {
    pub view: &'a View<'a>,
    pub key: &'a ObjectKey,
    pub object: &'a Value,
    pub depth: Depth,
}

impl<'a> Workload<'a> {
    pub(crate) fn of(subject: Subject<'a>) -> Self {
        Self { view: subject.view, key: subject.key(), object: subject.object, depth: subject.depth }
    }

    /// Where a field of the pod spec is in this object.
    pub(crate) fn field(&self, in_spec: &FieldPath) -> FieldPath {
        template_path(&self.key.kind).unwrap_or_default().key("spec").join(in_spec)
    }

    pub(crate) fn is_thorough(&self) -> bool {
        self.depth == Depth::Everything
    }
}

pub struct PodCase<'a> {
    pub workload: &'a Workload<'a>,
    pub view: &'a View<'a>,
    pub pod: &'a Pod,
}

impl<'a> PodCase<'a> {
    pub(crate) fn namespace(&self) -> &'a str {
        &self.pod.metadata.namespace
    }

    pub(crate) fn age(&self) -> Duration {
        since(self.pod.metadata.creation_timestamp, self.view.now)
    }

    /// Newest first.
    pub(crate) fn events(&self) -> impl Iterator<Item = &'a Event> + use<'a> {
        self.view.events(self.namespace(), &self.pod.metadata.uid).into_iter().rev()
    }

    /// Whether it is on a node that has not started any container yet.
    pub(crate) fn is_being_set_up(&self) -> bool {
        let untouched = |status: &ContainerStatus| {
            matches!(status.waiting_reason(), "ContainerCreating" | "PodInitializing") && status.last_exit().is_none()
        };
        !self.pod.spec.node_name.is_empty() && self.pod.is_active() && self.pod.statuses().all(untouched)
    }

    /// A finding that points at `field` of the pod spec.
    pub(crate) fn finding(&self, code: Code, field: &FieldPath, cause: String, fix: impl Into<String>) -> Finding {
        Finding::new(code, cause, fix).at(self.workload.field(field))
    }

    pub fn containers(&'a self) -> impl Iterator<Item = ContainerCase<'a>> {
        self.pod.containers().map(move |(spec, role, status)| ContainerCase { case: self, spec, role, status })
    }
}

pub struct ContainerCase<'a> {
    pub case: &'a PodCase<'a>,
    pub spec: &'a Container,
    pub role: Role,
    pub status: &'a ContainerStatus,
}

impl<'a> ContainerCase<'a> {
    /// `container web`, `init container migrate` or `sidecar proxy`.
    pub fn title(&self) -> String {
        let role = match self.role {
            Role::Init => "init container",
            Role::Sidecar => "sidecar",
            Role::Regular => "container",
        };
        format!("{role} {}", self.spec.name)
    }

    /// A finding that points at `keys` within this container.
    pub(crate) fn finding(&self, code: Code, keys: &[&str], cause: String, fix: impl Into<String>) -> Finding {
        let finding = self.case.finding(code, &self.spec.path(self.role).keys(keys), cause, fix);
        Finding { container: Some(self.spec.name.clone()), ..finding }
    }

    /// The message that it is waiting with, if that is for one of `reasons`.
    pub(crate) fn waiting(&self, reasons: &[&str]) -> Option<&'a str> {
        let waiting = self.status.state.waiting.as_ref()?;
        reasons.contains(&waiting.reason.as_str()).then_some(&waiting.message)
    }

    /// Newest first.
    pub(crate) fn events(&self) -> impl Iterator<Item = &'a Event> {
        self.case.events().filter(|event| event.container() == Some(&self.spec.name))
    }

    /// The exit that it should not have made, and has not yet put behind it.
    pub fn bad_exit(&self) -> Option<&'a Exit> {
        let (pod, now) = (self.case.pod, self.case.view.now);
        let exit = self.status.last_exit()?;
        let must_stay_up = match self.role {
            Role::Init => false,
            // Sidecars are stopped when the pod's work is over.
            Role::Sidecar if !pod.is_active() || self.main_containers_ended() => return None,
            Role::Sidecar => true,
            Role::Regular => matches!(pod.spec.restart_policy.as_str(), "Always" | ""),
        };
        // A run that has far outlasted the last one is unready for some other reason.
        let outlasted = has_outlasted(self.status, exit, now);
        let past = has_recovered(self.status, now) || (outlasted && (!self.status.ready || exit.is_success()));
        ((must_stay_up || !exit.is_success()) && !past).then_some(exit)
    }

    fn main_containers_ended(&self) -> bool {
        let pod = self.case.pod;
        pod.spec.restart_policy != "Always"
            && pod.status.container_statuses.iter().all(|status| status.state.terminated.is_some())
    }

    /// What the runtime said when it could not create or start the container.
    pub(crate) fn start_error(&self) -> Option<&'a str> {
        let failed_start =
            self.bad_exit().filter(|exit| matches!(exit.reason.as_str(), "StartError" | "ContainerCannotRun"));
        self.waiting(&["CreateContainerError", "RunContainerError"]).or(failed_start.map(|exit| exit.message.as_str()))
    }

    /// The log of the run that failed, or else of the one now running.
    pub fn log(&self) -> &'a Log {
        self.case.view.knows_secrets_of(self.case.pod);
        self.case.view.log_of(self.case.pod, self.status, self.bad_exit().is_some())
    }

    pub(crate) fn log_evidence(&self) -> Vec<String> {
        let lines = if self.bad_exit().is_some() { self.log().up_to_the_error() } else { self.log().excerpt() };
        lines.into_iter().map(quote).collect()
    }

    /// The exit, the termination message and the log.
    pub(crate) fn exit_evidence(&self, exit: &Exit) -> Vec<String> {
        let lasted = exit.lasted().map(|lasted| format!(" after {}", text::duration(lasted))).unwrap_or_default();
        let restarts = text::count(self.status.restart_count, "restart");
        let code = if exit.is_forgotten() {
            "the engine no longer has its code".into()
        } else {
            format!("code {} ({})", exit.code, exit.reason)
        };
        let summary = format!("last exit: {code}{lasted}; {restarts}");
        [vec![summary, exit.message.clone()], self.log_evidence()].concat()
    }
}
