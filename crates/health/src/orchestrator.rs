//! What runs the containers. The rules are the same for both, and name each one's own settings.
//!
//! A Compose service is held as a workload of the kind `ComposeService`, and each of its containers as a pod.

use ashore_report::{GroupKind, ObjectKey};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Orchestrator {
    #[default]
    Kubernetes,
    Compose,
}

pub struct Terms {
    /// One copy of a workload.
    pub instance: &'static str,
    pub ready: &'static str,
    pub variable: &'static str,
    pub variables: &'static str,
    pub where_variables_go: &'static str,
    pub scratch_volume: &'static str,
    pub read_only_mount: &'static str,
    pub read_only_root: &'static str,
    pub user: &'static str,
    pub volume_owner_advice: &'static str,
    pub memory_limit: &'static str,
    pub run_once_advice: &'static str,
    pub killed_advice: &'static str,
    pub stopped_advice: &'static str,
    pub host: &'static str,
}

const KUBERNETES: Terms = Terms {
    instance: "pod",
    ready: "Ready",
    variable: "env",
    variables: "its env",
    where_variables_go: "the container's env",
    scratch_volume: "an emptyDir",
    read_only_mount: "readOnly",
    read_only_root: "readOnlyRootFilesystem",
    user: "runAsUser",
    volume_owner_advice: "set the pod's fsGroup, or the volume's mode",
    memory_limit: "resources.limits.memory",
    run_once_advice: "make it a Job or an init container",
    killed_advice: "it was not out of memory; look for a failing probe, or pressure on the node",
    stopped_advice: "look for what stops it: a probe, a hook, or the program itself",
    host: "node",
};

const COMPOSE: Terms = Terms {
    instance: "container",
    ready: "up",
    variable: "variable",
    variables: "its environment",
    where_variables_go: "the service's environment",
    scratch_volume: "a tmpfs",
    read_only_mount: "read-only",
    read_only_root: "read_only",
    user: "the service's user",
    volume_owner_advice: "set the service's user, or change the owner of the files",
    memory_limit: "its memory limit",
    run_once_advice: "give it x-ashore: {run: before}",
    killed_advice: "it was not out of memory; look for a docker kill, or a stop that took too long",
    stopped_advice: "if nobody meant to stop it, deploy it again",
    host: "host",
};

pub fn compose_service() -> GroupKind {
    GroupKind::new("", "ComposeService")
}

impl Orchestrator {
    pub fn terms(self) -> &'static Terms {
        match self {
            Self::Kubernetes => &KUBERNETES,
            Self::Compose => &COMPOSE,
        }
    }

    /// A Compose config or a mounted folder is held as a ConfigMap, whose name says what it is.
    pub fn source(self, kind: &str, name: &str) -> String {
        match self {
            Self::Kubernetes => format!("{kind} {name}"),
            Self::Compose => name.into(),
        }
    }

    /// One file of such a source.
    pub fn key_of(self, kind: &str, name: &str, key: &str) -> String {
        let is_a_folder = name.starts_with("./") && std::path::Path::new(name).extension().is_none();
        match self {
            Self::Kubernetes => format!("key {key} of {kind} {name}"),
            Self::Compose if is_a_folder && !name.ends_with(key) => format!("{}/{key}", name.trim_end_matches('/')),
            Self::Compose => name.into(),
        }
    }

    pub fn logs_command(self, workload: &ObjectKey) -> String {
        match self {
            Self::Kubernetes => format!("ashore logs {}", workload.as_arguments()),
            Self::Compose => format!("docker compose -p {} logs {}", workload.namespace, workload.name),
        }
    }
}
