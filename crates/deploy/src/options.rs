use std::str::FromStr;

use ashore_health::Policy;
use ashore_registry::Registries;
use ashore_report::ObjectKey;
use serde::{Deserialize, Serialize};

/// Which objects get a server-side dry run before the first write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Preflight {
    Skip,
    /// Those that the record does not show to be unchanged.
    #[default]
    Changed,
    Full,
}

/// An object of the deploy, as a user names it: `KIND/NAME`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ObjectName {
    kind: String,
    name: String,
}

impl ObjectName {
    pub(crate) fn names(&self, key: &ObjectKey) -> bool {
        self.name == key.name && ashore_observe::is_called(&key.kind.kind, &self.kind)
    }
}

impl FromStr for ObjectName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.trim().split_once('/').filter(|(kind, name)| !kind.is_empty() && !name.is_empty());
        parts
            .map(|(kind, name)| Self { kind: kind.into(), name: name.into() })
            .ok_or("write it as KIND/NAME, such as Job/migrate")
    }
}

impl std::fmt::Display for ObjectName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

/// The choices that are about a cluster.
#[derive(Clone, Default)]
pub struct Options {
    pub create_namespace: bool,
    pub preview: Option<crate::PreviewApp>,
    /// Whether a plan is made only to tell how the cluster differs from the record.
    pub finds_drift: bool,
    /// Where the source is, for its git commit.
    pub folder: std::path::PathBuf,
    pub policy: Policy,
    pub preflight: Preflight,
    pub adopt: bool,
    pub force_conflicts: bool,
    pub replace: Vec<ObjectName>,
    /// The objects that may be deleted with whatever they would take along.
    pub allow_delete: Vec<ObjectName>,
    pub grow_claims: bool,
    /// Whether Argo CD's hooks and waves are heeded.
    pub argocd: bool,
    pub logs: bool,
    /// When the run began, by this machine's clock, if it is to say where the time went.
    pub timeline_since: Option<jiff::Timestamp>,
    /// Who is asked about new images. Absent where nobody is.
    pub registries: Option<Registries>,
    pub release: ReleaseOptions,
    /// For a release, the app that it is a part of.
    pub stack: Option<crate::AppId>,
}

/// The choices that are about Helm releases.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ReleaseOptions {
    pub skips_hooks: bool,
    pub skips_definitions: bool,
    /// Whether a revision that Helm has left pending is given up for dead.
    pub takes_over: bool,
    /// How many revisions are kept. 0 keeps all.
    pub history_max: Option<usize>,
    pub description: Option<String>,
    /// Whether the releases of a helmfile become its environment's, whoever's they were.
    pub claims_environment: bool,
}
