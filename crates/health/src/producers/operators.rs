//! What an operator creates for a resource.

use ashore_report::ObjectKey;
use serde_json::Value;

use crate::{
    WorkloadKind, is_custom,
    model::{Json, Labels, kind},
    producers::evidence::{Evidence, Objects, has_text},
    template_path,
};

/// The kinds that make a Secret, and the field that names it. Without that field it has their own name.
pub(super) const SECRET_FIELDS: [(&str, &str, &str); 4] = [
    ("external-secrets.io", "ExternalSecret", "/spec/target/name"),
    ("cert-manager.io", "Certificate", "/spec/secretName"),
    ("bitnami.com", "SealedSecret", "/spec/template/metadata/name"),
    ("secrets.hashicorp.com", "VaultStaticSecret", "/spec/destination/name"),
];

/// A Rollout or a Gateway names what it reads, and makes none of it.
pub(super) fn may_create_configuration(key: &ObjectKey) -> bool {
    is_custom(&key.kind) && template_path(&key.kind).is_none() && !is_of_gateway_api(key)
}

pub(super) fn creates_configuration(key: &ObjectKey, object: &Value, wanted: &ObjectKey) -> Option<Evidence> {
    let is_a_secret_beside_it = wanted.is("", "Secret") && key.namespace == wanted.namespace;
    if let Some((.., field)) = SECRET_FIELDS.iter().find(|(group, kind, _)| key.is(group, kind)) {
        let name = object.pointer(field).map_or(key.name.as_str(), Json::text);
        let declares_it = is_a_secret_beside_it && name == wanted.name;
        return Some(if declares_it { Evidence::Declared } else { Evidence::Possible });
    }
    let names_it = || has_text(&object["spec"], &wanted.name);
    if is_a_secret_beside_it && asks_for_certificates(key, object) && names_it() {
        return Some(Evidence::Likely);
    }
    if !may_create_configuration(key) {
        return None;
    }
    let is_named_after_it = wanted.name == key.name || wanted.name.starts_with(&format!("{}-", key.name));
    Some(if is_named_after_it || names_it() { Evidence::Likely } else { Evidence::Possible })
}

/// cert-manager issues the certificates of an Ingress or a Gateway that has its annotations.
fn asks_for_certificates(key: &ObjectKey, object: &Value) -> bool {
    let mut annotations = object["metadata"]["annotations"].as_object().into_iter().flat_map(|all| all.keys());
    (key.is("networking.k8s.io", "Ingress") || is_of_gateway_api(key))
        && annotations.any(|name| name.contains("cert-manager") || name.contains("tls-acme"))
}

/// An operator names the Services that it makes after the resource that asks for them.
pub(super) fn creates_service(key: &ObjectKey, wanted: &ObjectKey) -> Option<Evidence> {
    let is_beside_it = is_custom(&key.kind) && !is_of_gateway_api(key) && key.namespace == wanted.namespace;
    let is_named_after_it = wanted.name.contains(&key.name) || wanted.name.ends_with("-operated");
    (is_beside_it && is_named_after_it).then_some(Evidence::Likely)
}

/// Operators label their pods with the name of the custom resource. A label that a workload has is explained by that.
/// A Rollout counts as an operator's resource, since its controller adds labels to those of its template.
pub(super) fn creates_pods(objects: &Objects, key: &ObjectKey, namespace: &str, selector: &Labels) -> Option<Evidence> {
    if !is_custom(&key.kind) || key.namespace != namespace {
        return None;
    }
    let is_on_a_workload = |label: &str, value: &str| {
        let beside = objects.iter().filter(|(other, _)| other.namespace == namespace);
        let mut templates =
            beside.filter_map(|(other, object)| WorkloadKind::built_in(&other.kind)?.template_path().get(object));
        templates.any(|template| template["metadata"]["labels"][label] == value)
    };
    let names_it = selector.iter().any(|(label, value)| key.name == *value && !is_on_a_workload(label, value));
    names_it.then_some(Evidence::Likely)
}

fn is_of_gateway_api(key: &ObjectKey) -> bool {
    key.kind.group == kind::gateway("").group
}
