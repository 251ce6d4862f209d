//! Writes a namespace into rendered objects, where their source has one for each of its parts and they would lose it.

use std::collections::HashSet;

use ashore_cluster::Resource;
use ashore_manifest::Manifest;
use ashore_report::GroupKind;
use ashore_syntax::Json;

/// Kubernetes' own kinds that have no namespace, beside those that [`Resource::built_in`] knows.
const CLUSTER_SCOPED: &[(&str, &str)] = &[
    ("", "PersistentVolume"),
    ("admissionregistration.k8s.io", "MutatingAdmissionPolicy"),
    ("admissionregistration.k8s.io", "MutatingAdmissionPolicyBinding"),
    ("admissionregistration.k8s.io", "ValidatingAdmissionPolicy"),
    ("admissionregistration.k8s.io", "ValidatingAdmissionPolicyBinding"),
    ("apiextensions.k8s.io", "CustomResourceDefinition"),
    ("certificates.k8s.io", "CertificateSigningRequest"),
    ("flowcontrol.apiserver.k8s.io", "FlowSchema"),
    ("flowcontrol.apiserver.k8s.io", "PriorityLevelConfiguration"),
    ("networking.k8s.io", "ServiceCIDR"),
    ("node.k8s.io", "RuntimeClass"),
    ("resource.k8s.io", "DeviceClass"),
    ("scheduling.k8s.io", "PriorityClass"),
    ("storage.k8s.io", "CSIDriver"),
    ("storage.k8s.io", "VolumeAttributesClass"),
];

/// Gives `namespace` to the objects from `first` on that have none.
///
/// A custom kind whose CRD is not among `objects` gets it too. The server drops a namespace that a kind cannot have.
pub fn set_default_namespace(objects: &mut [Manifest], first: usize, namespace: &str) {
    if namespace.is_empty() {
        return;
    }
    let mut cluster_scoped: HashSet<_> =
        CLUSTER_SCOPED.iter().map(|(group, kind)| GroupKind::new(group, kind)).collect();
    for definition in objects.iter().filter(|object| object.key.is("apiextensions.k8s.io", "CustomResourceDefinition"))
    {
        let spec = &definition.body["spec"];
        if spec["scope"] == "Cluster" {
            cluster_scoped.insert(GroupKind::new(spec["group"].text(), spec["names"]["kind"].text()));
        }
    }
    for object in objects.iter_mut().skip(first).filter(|object| object.key.namespace.is_empty()) {
        let kind = &object.key.kind;
        if !cluster_scoped.contains(kind) && Resource::built_in(kind).is_none_or(|resource| resource.namespaced) {
            object.key.namespace = namespace.into();
            object.body["metadata"]["namespace"] = namespace.into();
        }
    }
}
