//! What Compose reads from this machine while it deploys a project. Its paths are part of the project, so none can be copied.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use ashore_syntax::Json;
use ashore_system::sources::{self, Read};
use serde_json::Value;

use crate::{
    Project,
    images::build_context,
    plan::inputs::{hash_files, is_a_setting},
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum LocalInput {
    /// A Compose file, an env file, a config or a secret.
    File(PathBuf),
    Mount {
        path: PathBuf,
        is_read_only: bool,
    },
    /// The `build` of a service.
    Build(Value),
}

impl LocalInput {
    pub fn all_of(project: &Project) -> Vec<Self> {
        project.files_read.iter().cloned().map(Self::File).chain(Self::named_by(&project.config)).collect()
    }

    /// `config` is a resolved project.
    pub fn named_by(config: &Value) -> Vec<Self> {
        let all = |section: &str| config[section].as_object().into_iter().flat_map(|all| all.values());
        let granted = all("configs").chain(all("secrets")).filter_map(|grant| grant["file"].as_str());
        let mut inputs: Vec<_> = granted.map(|path| Self::File(path.into())).collect();
        for service in all("services") {
            for mount in service["volumes"].items().iter().filter(|mount| mount["type"] == "bind") {
                inputs.push(Self::Mount {
                    path: mount["source"].text().into(),
                    is_read_only: mount["read_only"] == true,
                });
            }
            if service["build"].is_object() {
                inputs.push(Self::Build(service["build"].clone()));
            }
        }
        inputs
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::File(path) | Self::Mount { path, .. } => path,
            Self::Build(build) => Path::new(build["context"].text()),
        }
    }

    /// For the revision, which says whether its sources were committed. What a container may write to is data.
    pub(crate) fn note_as_a_source(&self) {
        if !matches!(self, Self::Mount { is_read_only: false, .. }) {
            sources::note(self.path(), Read::MayBeLocal);
        }
    }

    /// `None` if it is absent, too large to read, or holds data and not settings.
    pub fn hash(&self) -> Option<String> {
        match self {
            Self::File(path) => build_context::of_files(path, |_| false, false),
            Self::Mount { path, is_read_only } => {
                hash_files(path, &|file| *is_read_only || is_a_setting(file)).map(|(hash, _)| hash)
            }
            Self::Build(build) => build_context::of_context(build),
        }
    }
}

impl fmt::Display for LocalInput {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) | Self::Mount { path, .. } => write!(out, "{}", path.display()),
            Self::Build(build) => write!(out, "the build context {}", build["context"].text()),
        }
    }
}
