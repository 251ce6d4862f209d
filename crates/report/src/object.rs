use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::FieldChange;

/// A kind, whatever version it is served at. The core group is empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct GroupKind {
    pub group: String,
    pub kind: String,
}

impl GroupKind {
    pub fn new(group: &str, kind: &str) -> Self {
        Self { group: group.into(), kind: kind.into() }
    }

    pub fn from_api_version(api_version: &str, kind: &str) -> Self {
        Self::new(api_version.split_once('/').map_or("", |(group, _)| group), kind)
    }

    /// For matching on both parts at once.
    pub fn parts(&self) -> (&str, &str) {
        (&self.group, &self.kind)
    }

    pub fn named(&self, namespace: &str, name: &str) -> ObjectKey {
        ObjectKey { kind: self.clone(), namespace: namespace.into(), name: name.into() }
    }
}

/// The identity of an object. It has no version, so an object whose apiVersion moved is the same object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectKey {
    #[serde(flatten)]
    pub kind: GroupKind,
    /// Empty for an object that is not in a namespace.
    pub namespace: String,
    pub name: String,
}

impl ObjectKey {
    pub fn of(object: &Value) -> Option<Self> {
        let kind = GroupKind::from_api_version(object["apiVersion"].as_str()?, object["kind"].as_str()?);
        let metadata = &object["metadata"];
        Some(kind.named(metadata["namespace"].as_str().unwrap_or_default(), metadata["name"].as_str()?))
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind.parts() == (group, kind)
    }

    /// As kubectl takes it on a command line: `deployment/web -n shop`.
    pub fn as_arguments(&self) -> String {
        let target = format!("{}/{}", self.kind.kind.to_lowercase(), self.name);
        if self.namespace.is_empty() { target } else { format!("{target} -n {}", self.namespace) }
    }
}

impl fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.kind, self.name)
    }
}

/// What a run did to an object, or what a plan would do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Unchanged,
    Created,
    Updated,
    Replaced,
    Deleted,
    Absent,
    Kept,
    Skipped,
    Failed,
}

impl Action {
    pub fn is_change(self) -> bool {
        matches!(self, Self::Created | Self::Updated | Self::Replaced | Self::Deleted)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Healthy,
    Neutral,
    Progressing,
    #[default]
    Unknown,
    Degraded,
    Unhealthy,
}

impl Health {
    pub fn is_bad(self) -> bool {
        self >= Self::Degraded
    }
}

impl fmt::Display for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct PodCounts {
    pub ready: u64,
    pub desired: u64,
    pub restarts: u64,
}

/// One entry of the report's `objects`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectReport {
    pub api_version: String,
    pub kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
    pub health: Health,
    /// One word, as the cluster would put it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The same in a few words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pods: Option<PodCounts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub serving: Option<crate::Serving>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<FieldChange>,
    /// Whether the change gives the workload new pods.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub restarts: bool,
    /// The occasion on which it runs, if it is a hook of a release.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hook: Option<String>,
    /// Why the server could not check the change, where it could not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unchecked: Option<String>,
    /// The claims and other holders of data that go with it, or would.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub data: Vec<String>,
    /// In a plan with `--gitops`, the Application, Kustomization or HelmRelease that has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub synced_by: Option<String>,
    #[serde(flatten)]
    pub rollout: Option<Rollout>,
}

/// How a Compose service is brought up to date.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rollout {
    pub strategy: &'static str,
    pub strategy_reason: String,
    /// Whether the new version is tried before the old one is stopped.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub rehearsed: bool,
    /// As one could type them.
    pub commands: Vec<String>,
}

impl ObjectReport {
    pub fn new(key: &ObjectKey, api_version: &str) -> Self {
        Self {
            api_version: api_version.into(),
            kind: key.kind.kind.clone(),
            namespace: key.namespace.clone(),
            name: key.name.clone(),
            ..Self::default()
        }
    }

    pub fn key(&self) -> ObjectKey {
        GroupKind::from_api_version(&self.api_version, &self.kind).named(&self.namespace, &self.name)
    }
}
