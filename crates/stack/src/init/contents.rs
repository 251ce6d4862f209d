//! What a source deploys, as far as its files tell without helm or kustomize.

use std::collections::BTreeSet;

use ashore_report::ObjectKey;

use super::manifest_file::{Object, is_custom_resource, is_workload};

#[derive(Clone, Default)]
pub struct Contents {
    pub objects: Vec<ObjectKey>,
    /// The names of its workloads. For a chart or a helmfile, the names of the chart or the releases.
    pub workloads: BTreeSet<String>,
    /// Whether it has objects by which Flux or Argo CD deploys something.
    pub has_gitops_objects: bool,
}

impl Contents {
    pub fn of(objects: &[Object]) -> Self {
        let keys = objects.iter().map(|object| &object.key);
        Self {
            workloads: keys.clone().filter(|key| is_workload(&key.kind)).map(|key| key.name.clone()).collect(),
            objects: keys.cloned().collect(),
            has_gitops_objects: objects.iter().any(|object| object.gitops_spec.is_some()),
        }
    }

    pub fn append(&mut self, other: Self) {
        self.objects.extend(other.objects);
        self.workloads.extend(other.workloads);
        self.has_gitops_objects |= other.has_gitops_objects;
    }

    pub fn has_workloads(&self) -> bool {
        !self.workloads.is_empty()
    }

    pub fn is_only_custom_resources(&self) -> bool {
        !self.objects.is_empty() && self.objects.iter().all(|key| is_custom_resource(&key.kind))
    }

    /// Whether it has what other objects cannot be created without.
    pub fn has_prerequisites(&self) -> bool {
        self.objects.iter().any(|key| ["Namespace", "CustomResourceDefinition"].contains(&&*key.kind.kind))
    }

    /// Whether both deploy the same thing. Two installs of one app often differ only in their namespace.
    pub fn overlaps(&self, other: &Self) -> bool {
        let is_the_same = |one: &ObjectKey, two: &ObjectKey| {
            let may_share_namespace =
                one.namespace == two.namespace || one.namespace.is_empty() || two.namespace.is_empty();
            one.name == two.name && one.kind == two.kind && may_share_namespace
        };
        !self.workloads.is_disjoint(&other.workloads)
            || self.objects.iter().any(|one| other.objects.iter().any(|two| is_the_same(one, two)))
    }
}
