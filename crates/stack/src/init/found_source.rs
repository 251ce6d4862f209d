//! One thing in a repository that can be deployed.

use std::path::PathBuf;

use super::{
    contents::Contents,
    environments::{Variants, identity},
};

#[derive(Clone)]
pub struct FoundSource {
    /// For manifests or kustomizations that have variants, the folder above the environments' folders.
    pub path: PathBuf,
    pub format: Format,
    pub variants: Variants,
    pub contents: Contents,
}

#[derive(Clone, PartialEq)]
pub enum Format {
    ManifestFile,
    ManifestFolder,
    Kustomization {
        needs_helm: bool,
    },
    /// Its variants are values files.
    Chart {
        name: String,
    },
    Helmfile,
    /// Its variants go over the main file.
    Compose {
        /// What a plain `docker compose up` reads: the main file and its override, or the folder if `.env` chooses.
        by_default: Vec<PathBuf>,
    },
}

impl FoundSource {
    pub fn is_compose(&self) -> bool {
        matches!(self.format, Format::Compose { .. })
    }

    /// Whether its objects are known, as those of a chart are not.
    pub fn is_manifests(&self) -> bool {
        matches!(self.format, Format::ManifestFile | Format::ManifestFolder | Format::Kustomization { .. })
    }

    /// Whether some environment would get the same thing from both.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        let is_limited = |source: &Self| source.is_manifests() && !source.variants.is_empty();
        let shares_an_environment =
            || self.variants.keys().any(|one| other.variants.keys().any(|two| identity(one) == identity(two)));
        self.contents.overlaps(&other.contents) && (!is_limited(self) || !is_limited(other) || shares_an_environment())
    }
}

impl Format {
    pub fn noun(&self) -> &'static str {
        match self {
            Self::ManifestFile => "manifest file",
            Self::ManifestFolder => "manifest folder",
            Self::Kustomization { .. } => "kustomization",
            Self::Chart { .. } => "chart",
            Self::Helmfile => "helmfile",
            Self::Compose { .. } => "Compose project",
        }
    }
}
