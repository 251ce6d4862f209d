//! The kinds that have a pod template, as one table.

use ashore_report::{FieldPath, GroupKind, ObjectKey};
use serde_json::{Value, json};

use crate::model::{Json, PodSpec};

/// A kind that has a pod template. A Pod is its own.
#[derive(Debug)]
pub struct WorkloadKind {
    pub group: &'static str,
    pub version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
    template: &'static [&'static str],
    selector: SelectorForm,
    pub ownership: PodOwnership,
    /// Whether its pods are meant to end. Otherwise they keep running.
    pub runs_to_completion: bool,
    /// Whether it has `spec.replicas`.
    pub has_replicas: bool,
    /// Whether it replaces its pods when its template changes.
    pub rolls_pods: bool,
    pub restart: Option<Restart>,
    /// Whether only its events tell that a pod was refused, since it has no `ReplicaFailure` condition.
    pub(crate) reports_refusals_as_events: bool,
    availability: Availability,
}

/// What stands between a workload and its pods, by their owner references.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodOwnership {
    IsThePod,
    Direct,
    ThroughReplicaSets,
    ThroughJobs,
}

/// How to have a workload replace its pods with nothing else changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Restart {
    /// Annotate its pod template, as `kubectl rollout restart` does.
    TemplateAnnotation,
    /// Set `spec.restartAt` to the time. A change to its template would start a canary.
    RestartAt,
}

/// The form of `spec.selector`.
#[derive(Debug)]
enum SelectorForm {
    None,
    /// A plain map, as in a Service.
    Labels,
    /// `matchLabels` and `matchExpressions`.
    LabelSelector,
}

#[derive(Debug)]
enum Availability {
    /// Every cluster serves it, and it is listed to see what runs in a namespace.
    Listed,
    /// Every cluster serves it, and it is read where it is needed.
    BuiltIn,
    /// A cluster may lack it, so nothing asks for it unprompted. A health rule judges it.
    Custom,
}

const POD: WorkloadKind = WorkloadKind {
    group: "",
    version: "v1",
    kind: "Pod",
    plural: "pods",
    template: &[],
    selector: SelectorForm::None,
    ownership: PodOwnership::IsThePod,
    runs_to_completion: false,
    has_replicas: false,
    rolls_pods: false,
    restart: None,
    reports_refusals_as_events: false,
    availability: Availability::BuiltIn,
};

const REPLICA_SET: WorkloadKind = WorkloadKind {
    group: "apps",
    kind: "ReplicaSet",
    plural: "replicasets",
    template: &["spec", "template"],
    selector: SelectorForm::LabelSelector,
    ownership: PodOwnership::Direct,
    has_replicas: true,
    availability: Availability::Listed,
    ..POD
};

const REPLICATION_CONTROLLER: WorkloadKind = WorkloadKind {
    group: "",
    kind: "ReplicationController",
    plural: "replicationcontrollers",
    selector: SelectorForm::Labels,
    availability: Availability::BuiltIn,
    ..REPLICA_SET
};

const DEPLOYMENT: WorkloadKind = WorkloadKind {
    kind: "Deployment",
    plural: "deployments",
    ownership: PodOwnership::ThroughReplicaSets,
    rolls_pods: true,
    restart: Some(Restart::TemplateAnnotation),
    ..REPLICA_SET
};

const STATEFUL_SET: WorkloadKind = WorkloadKind {
    kind: "StatefulSet",
    plural: "statefulsets",
    ownership: PodOwnership::Direct,
    reports_refusals_as_events: true,
    ..DEPLOYMENT
};

const DAEMON_SET: WorkloadKind =
    WorkloadKind { kind: "DaemonSet", plural: "daemonsets", has_replicas: false, ..STATEFUL_SET };

const JOB: WorkloadKind = WorkloadKind {
    group: "batch",
    kind: "Job",
    plural: "jobs",
    runs_to_completion: true,
    has_replicas: false,
    reports_refusals_as_events: true,
    ..REPLICA_SET
};

const CRON_JOB: WorkloadKind = WorkloadKind {
    kind: "CronJob",
    plural: "cronjobs",
    template: &["spec", "jobTemplate", "spec", "template"],
    selector: SelectorForm::None,
    ownership: PodOwnership::ThroughJobs,
    reports_refusals_as_events: false,
    ..JOB
};

/// One with a `workloadRef` has no template, and may have no selector: they are in the workload that it names.
const ARGO_ROLLOUT: WorkloadKind = WorkloadKind {
    group: "argoproj.io",
    version: "v1alpha1",
    kind: "Rollout",
    plural: "rollouts",
    restart: Some(Restart::RestartAt),
    availability: Availability::Custom,
    ..DEPLOYMENT
};

/// No cluster has it, so it is not in the table.
const COMPOSE_SERVICE: WorkloadKind =
    WorkloadKind { kind: "ComposeService", plural: "services", ..REPLICATION_CONTROLLER };

const TABLE: &[WorkloadKind] =
    &[POD, DEPLOYMENT, REPLICA_SET, STATEFUL_SET, DAEMON_SET, JOB, CRON_JOB, REPLICATION_CONTROLLER, ARGO_ROLLOUT];

/// The group and name of each kind that is listed to see what runs in a namespace.
pub const WORKLOADS: [(&str, &str); 6] = {
    let (mut listed, mut count, mut row) = ([("", ""); 6], 0, 0);
    while row < TABLE.len() {
        if TABLE[row].is_listed() {
            listed[count] = (TABLE[row].group, TABLE[row].kind);
            count += 1;
        }
        row += 1;
    }
    assert!(count == listed.len());
    listed
};

impl WorkloadKind {
    /// With the custom kinds, which a cluster may lack.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        TABLE.iter()
    }

    pub fn of(kind: &GroupKind) -> Option<&'static Self> {
        Self::all().chain([&COMPOSE_SERVICE]).find(|workload| (workload.group, workload.kind) == kind.parts())
    }

    /// Only a built-in kind is judged by its pods. The pods of a custom one are judged under their own owners.
    pub fn built_in(kind: &GroupKind) -> Option<&'static Self> {
        Self::of(kind).filter(|workload| workload.is_built_in())
    }

    pub fn is_built_in(&self) -> bool {
        !matches!(self.availability, Availability::Custom)
    }

    pub(crate) const fn is_listed(&self) -> bool {
        matches!(self.availability, Availability::Listed)
    }

    pub fn group_kind(&self) -> GroupKind {
        GroupKind::new(self.group, self.kind)
    }

    pub fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.into() } else { format!("{}/{}", self.group, self.version) }
    }

    pub fn template_path(&self) -> FieldPath {
        FieldPath::default().keys(self.template)
    }

    /// The label selector for the pods of `object`, in the form that [`crate::model::selects`] takes.
    pub fn selector(&self, object: &Value) -> Option<Value> {
        let written = Some(&object["spec"]["selector"]).filter(|selector| selector.is_object())?;
        match self.selector {
            SelectorForm::None => None,
            SelectorForm::Labels => Some(json!({"matchLabels": written})),
            SelectorForm::LabelSelector => Some(written.clone()),
        }
    }
}

/// Where a kind keeps its pod template.
pub fn template_path(kind: &GroupKind) -> Option<FieldPath> {
    WorkloadKind::of(kind).map(WorkloadKind::template_path)
}

pub fn pod_spec(key: &ObjectKey, object: &Value) -> Option<PodSpec> {
    Some(template_path(&key.kind)?.key("spec").get(object)?.typed())
}

/// How many pods the object would run at once. Where that depends on the cluster or the hour, one.
pub fn pods_wanted(key: &ObjectKey, object: &Value) -> u64 {
    let spec = &object["spec"];
    if WorkloadKind::of(&key.kind).is_none() || spec["suspend"] == true || spec["paused"] == true {
        0
    } else if key.is("batch", "Job") {
        spec["parallelism"].as_u64().unwrap_or(1).min(spec["completions"].as_u64().unwrap_or(u64::MAX))
    } else {
        spec["replicas"].as_u64().unwrap_or(1)
    }
}
