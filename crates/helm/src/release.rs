use std::{fmt, sync::Arc};

use ashore_cluster::Cluster;
use ashore_report::{GroupKind, ObjectKey, provenance::Artifacts};
use serde::{Deserialize, Serialize};

use crate::{Chart, Entry, Pins, shared_run::SharedRun};

/// One release, and what it is made from.
#[derive(Clone, Serialize, Deserialize)]
pub struct Release {
    pub name: String,
    /// Empty for the one that the run defaults to.
    pub namespace: String,
    pub recipe: Recipe,
    /// Present in a fleet. Its chart and its values are then those that were read first.
    #[serde(skip)]
    pub pins: Option<Pins>,
    /// Present in a promotion: what the first environment has run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub promoted: Option<Artifacts>,
    /// Present where helmfile can work it out together with others.
    #[serde(skip)]
    pub shared_run: Option<Arc<SharedRun>>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Recipe {
    Chart(Box<Chart>),
    Helmfile(Box<Entry>),
    /// Known only from the cluster, so it can be read, rolled back and deleted.
    Stored,
}

/// How the record and the report know a release.
pub fn release_key(namespace: &str, name: &str) -> ObjectKey {
    GroupKind::new("", "HelmRelease").named(namespace, name)
}

impl Release {
    pub fn new(name: String, namespace: String, recipe: Recipe) -> Self {
        Self { name, namespace, recipe, pins: None, promoted: None, shared_run: None }
    }

    /// Whether `apply` removes it: a helmfile says so with `installed: false`.
    pub fn is_unwanted(&self) -> bool {
        self.entry().is_some_and(|entry| !entry.is_installed)
    }

    /// Whether a hook of its helmfile may write what it is rendered from.
    pub fn may_depend_on_a_hook(&self) -> bool {
        self.entry().is_some_and(|entry| entry.is_near_hooks)
    }

    /// Its chart, where it is no helmfile's.
    pub fn chart(&self) -> Option<&Chart> {
        if let Recipe::Chart(chart) = &self.recipe { Some(chart) } else { None }
    }

    pub fn entry(&self) -> Option<&Entry> {
        if let Recipe::Helmfile(entry) = &self.recipe { Some(entry) } else { None }
    }

    /// On its way to `cluster`, which its helmfile's hooks and patches then see.
    pub fn bound_for(mut self, cluster: &Cluster) -> Self {
        if let Recipe::Helmfile(entry) = &mut self.recipe {
            entry.cluster = Some(cluster.clone());
        }
        self
    }

    /// In `home`, unless it has a namespace of its own.
    pub fn placed(self, home: &str) -> Self {
        if self.namespace.is_empty() { Self { namespace: home.into(), ..self } } else { self }
    }

    pub fn key(&self) -> ObjectKey {
        release_key(&self.namespace, &self.name)
    }

    pub fn stored(key: &ObjectKey) -> Self {
        Self::new(key.name.clone(), key.namespace.clone(), Recipe::Stored)
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "release {}", self.name)
    }
}
