//! A chart and its values, as the user names them.

use std::{path::PathBuf, sync::Arc};

use ashore_manifest::{ImageChoice, Origin, SourceFile};
use ashore_system::Program;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Chart {
    /// A folder, an archive, a URL, `repo/name`, or a name in `repository`.
    pub location: PathBuf,
    pub version: Option<String>,
    pub repository: Option<String>,
    pub plain_http: bool,
    /// Whether dependencies are fetched where `charts/` lacks one, or has another version than the lock.
    pub updates_dependencies: bool,
    /// Whether they are fetched whatever `charts/` has, as helmfile does.
    #[serde(default)]
    pub rebuilds_dependencies: bool,
    /// Whether it must be signed by a key in `keyring`, or in Helm's default one.
    #[serde(default)]
    pub verifies: bool,
    pub keyring: Option<PathBuf>,
    /// Later ones override earlier ones.
    pub values: Vec<Values>,
    pub set: Vec<Assignment>,
    pub images: Vec<ImageChoice>,
    pub reuse: Reuse,
    pub post_renderer: Option<String>,
    /// Further flags, each with its value, for the command that fetches it.
    pub fetch_flags: Vec<String>,
    /// And for those that render it.
    pub render_flags: Vec<String>,
    /// It is never saved.
    #[serde(skip)]
    pub login: Option<Login>,
    /// Archives or folders that a copy of it gets in `charts/`.
    #[serde(skip)]
    pub added_dependencies: Vec<PathBuf>,
    /// Kustomizations that change what Helm has rendered, in turn.
    #[serde(skip)]
    pub kustomizations: Vec<Value>,
    /// Flux adds the digest of an OCI chart to its version, which ends up in labels and checksums.
    /// An archive is rendered under this one, if that is its own but for such a suffix.
    #[serde(skip)]
    pub deployed_version: Option<String>,
    /// As a HelmRelease asks, for this release alone.
    #[serde(skip)]
    pub skips_hooks: bool,
    #[serde(skip)]
    pub skips_definitions: bool,
    /// The HelmRelease or the Application.
    #[serde(skip)]
    pub asked_for_by: Option<Origin>,
}

/// For the repository or the registry of a chart.
#[derive(Clone)]
pub struct Login {
    pub username: String,
    pub password: String,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Values {
    File(PathBuf),
    /// One that another program has made from what is written at `place`.
    Generated {
        path: PathBuf,
        place: Place,
        is_secret: bool,
    },
    Inline(Map<String, Value>, Place),
    /// Values that have been read already.
    Read(Arc<SourceFile>),
}

/// Where a value is given, other than in a values file.
#[derive(Clone, Serialize, Deserialize)]
pub struct Place {
    pub file: String,
    pub line: Option<usize>,
}

/// `a=1,b=2`, as one of Helm's `--set` flags takes it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Assignment {
    pub flag: SetFlag,
    pub text: String,
    /// Absent on the command line.
    pub place: Option<Place>,
}

/// In the order in which Helm applies them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SetFlag {
    Json,
    Typed,
    Text,
    File,
    Literal,
}

/// What becomes of the values of the last revision.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reuse {
    #[default]
    IfNoneAreGiven,
    Never,
    /// With the defaults of that revision's chart.
    Whole,
    OverNewDefaults,
}

impl SetFlag {
    pub(crate) const ALL: [Self; 5] = [Self::Json, Self::Typed, Self::Text, Self::File, Self::Literal];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Json => "--set-json",
            Self::Typed => "--set",
            Self::Text => "--set-string",
            Self::File => "--set-file",
            Self::Literal => "--set-literal",
        }
    }

    pub fn with(self, text: impl Into<String>) -> Assignment {
        Assignment { flag: self, text: text.into(), place: None }
    }
}

impl Reuse {
    pub(crate) fn flag(self) -> Option<&'static str> {
        match self {
            Self::IfNoneAreGiven => None,
            Self::Never => Some("--reset-values"),
            Self::Whole => Some("--reuse-values"),
            Self::OverNewDefaults => Some("--reset-then-reuse-values"),
        }
    }
}

impl Chart {
    /// Their names alone, since the next run may start in another folder.
    pub(crate) fn values_files(&self) -> Vec<String> {
        let name = |values: &Values| match values {
            Values::File(path) => Some(path.file_name()?.to_string_lossy().into_owned()),
            Values::Generated { .. } | Values::Inline(..) | Values::Read(_) => None,
        };
        self.values.iter().filter_map(name).collect()
    }

    /// `repo/name` looks just like a mistyped path, which is what it is unless Helm knows the repository.
    pub async fn is_in_a_repository(written: &str) -> bool {
        let list = Program::new("helm").args(["repo", "list", "--output=json"]).output().await.unwrap_or_default();
        let known: Vec<Value> = serde_json::from_slice(&list).unwrap_or_default();
        known.iter().any(|repository| repository["name"].as_str() == written.split('/').next())
    }
}
