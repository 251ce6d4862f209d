//! What brings a kind to the cluster.

use ashore_report::{GroupKind, ObjectKey};
use serde_json::Value;

use crate::{
    is_custom, pod_spec,
    producers::{
        evidence::{Evidence, Objects, has_text},
        rbac,
    },
};

const CRD_GROUP: &str = "apiextensions.k8s.io";

/// The kinds whose controllers install packages or definitions, which may hold any CRD.
const INSTALLERS: [(&str, &[&str]); 9] = [
    ("argoproj.io", &["Application", "ApplicationSet"]),
    ("helm.cattle.io", &["HelmChart"]),
    ("helm.toolkit.fluxcd.io", &["HelmRelease"]),
    ("kro.run", &["ResourceGraphDefinition"]),
    ("kustomize.toolkit.fluxcd.io", &["Kustomization"]),
    ("olm.operatorframework.io", &["ClusterExtension"]),
    ("operators.coreos.com", &["Subscription", "ClusterServiceVersion"]),
    ("pkg.crossplane.io", &["Provider", "Configuration", "Function"]),
    ("operator.knative.dev", &["KnativeServing", "KnativeEventing"]),
];

pub(super) fn creates(objects: &Objects, key: &ObjectKey, object: &Value, kind: &GroupKind) -> Option<Evidence> {
    let spec = &object["spec"];
    if key.is(CRD_GROUP, "CustomResourceDefinition") {
        return (spec["group"] == *kind.group && spec["names"]["kind"] == *kind.kind).then_some(Evidence::Declared);
    }
    if key.is("apiregistration.k8s.io", "APIService") {
        return (spec["group"] == *kind.group).then_some(Evidence::Likely);
    }
    // An unknown kind in a built-in group is a misspelling, or has been removed.
    if !is_custom(kind) {
        return None;
    }
    let installs = match pod_spec(key, object) {
        Some(pod) => {
            rbac::is_cluster_admin(objects, &key.namespace, &pod)
                || rbac::rules_of(objects, &key.namespace, &pod, "").into_iter().any(allows_creating_crds)
        }
        None => is_an_installer(key) || (is_custom(&key.kind) && defines(spec, kind)),
    };
    installs.then_some(Evidence::Likely)
}

fn allows_creating_crds(rule: &Value) -> bool {
    rbac::lists(rule, "apiGroups", CRD_GROUP)
        && rbac::lists(rule, "resources", "customresourcedefinitions")
        && rbac::lists(rule, "verbs", "create")
}

fn is_an_installer(key: &ObjectKey) -> bool {
    INSTALLERS.iter().any(|(group, kinds)| kinds.iter().any(|kind| key.is(group, kind)))
}

/// As Crossplane's composite definitions and Gatekeeper's templates do.
fn defines(spec: &Value, kind: &GroupKind) -> bool {
    [&spec["names"], &spec["claimNames"], &spec["crd"]].into_iter().any(|names| has_text(names, &kind.kind))
}
