//! What an object runs on, and what it refers to.

use ashore_health::{
    is_custom,
    model::{Json, kind},
    pod_spec, references,
};
use ashore_report::{GroupKind, ObjectKey};
use serde_json::Value;

use crate::exclusive;

/// All that stays with an object that is kept, such as the password to its data.
pub(super) fn needs(key: &ObjectKey, live: &Value) -> Vec<ObjectKey> {
    let mut needed = of_pods(key, live, true);
    if is_custom(&key.kind) {
        add_named_configuration(&live["spec"], None, &key.namespace, &mut needed);
    }
    needed
}

/// What an object would break without.
pub(super) fn uses(key: &ObjectKey, object: &Value) -> Vec<ObjectKey> {
    let (spec, mut used) = (&object["spec"], Vec::new());
    let core = |kind, reference: &Value, field: &str| {
        Some(
            kind::core(kind)
                .named(reference["namespace"].as_str().unwrap_or(&key.namespace), reference[field].as_str()?),
        )
    };
    match key.kind.parts() {
        // A Job is run again from its manifest, and the others name the Secret that they make.
        ("batch", "Job") | ("cert-manager.io", "Certificate") | ("external-secrets.io", "ExternalSecret") => {}
        ("networking.k8s.io", "Ingress") => {
            let paths = spec["rules"].items().iter().flat_map(|rule| rule["http"]["paths"].items());
            let backends = paths.map(|path| &path["backend"]).chain([&spec["defaultBackend"]]);
            used.extend(backends.filter_map(|backend| core("Service", &backend["service"], "name")));
            used.extend(spec["tls"].items().iter().filter_map(|tls| core("Secret", tls, "secretName")));
        }
        ("gateway.networking.k8s.io", _) => {
            let backends = spec["rules"].items().iter().flat_map(|rule| rule["backendRefs"].items());
            let services = backends.filter(|backend| matches!(backend["kind"].text(), "" | "Service"));
            used.extend(services.filter_map(|backend| core("Service", backend, "name")));
            let certificates = spec["listeners"].items().iter().flat_map(|own| own["tls"]["certificateRefs"].items());
            used.extend(certificates.filter_map(|certificate| core("Secret", certificate, "name")));
        }
        ("admissionregistration.k8s.io", _) => {
            let services = object["webhooks"].items().iter().map(|webhook| &webhook["clientConfig"]["service"]);
            used.extend(services.filter_map(|service| core("Service", service, "name")));
        }
        ("apiregistration.k8s.io", "APIService") => used.extend(core("Service", &spec["service"], "name")),
        (group @ "rbac.authorization.k8s.io", "RoleBinding" | "ClusterRoleBinding") => {
            let (kind, name) = (object["roleRef"]["kind"].text(), object["roleRef"]["name"].text());
            used.push(GroupKind::new(group, kind).named(if kind == "Role" { &key.namespace } else { "" }, name));
        }
        _ if pod_spec(key, object).is_some() => {
            used.extend(of_pods(key, object, false).into_iter().chain(exclusive::claims(key, object)))
        }
        _ if is_custom(&key.kind) => add_named_configuration(spec, None, &key.namespace, &mut used),
        _ => {}
    }
    used
}

fn of_pods(key: &ObjectKey, live: &Value, with_optional: bool) -> Vec<ObjectKey> {
    let Some(spec) = pod_spec(key, live) else { return Vec::new() };
    let named =
        [("ServiceAccount", spec.service_account_name.as_str()), ("Service", live["spec"]["serviceName"].text())];
    let named = named.into_iter().chain(spec.image_pull_secrets.iter().map(|secret| ("Secret", secret.name.as_str())));
    let read = references(&spec).into_iter().filter(|reference| with_optional || !reference.optional);
    let named =
        named.chain(read.map(|reference| (reference.kind, reference.name))).filter(|(_, name)| !name.is_empty());
    named.map(|(kind, name)| kind::core(kind).named(&key.namespace, name)).collect()
}

/// Custom kinds share no schema, so this goes by how their fields are called. `called` is the kind that the field says.
fn add_named_configuration(value: &Value, called: Option<&'static str>, namespace: &str, needed: &mut Vec<ObjectKey>) {
    match value {
        Value::String(name) => needed.extend(called.map(|called| kind::core(called).named(namespace, name))),
        Value::Array(items) => items.iter().for_each(|item| add_named_configuration(item, called, namespace, needed)),
        Value::Object(fields) => {
            let namespace = value["namespace"].as_str().unwrap_or(namespace);
            let called = kind_in(value["kind"].text()).or(called);
            for (field, inner) in fields {
                let called = if field == "name" { called } else { kind_in(field) };
                add_named_configuration(inner, called, namespace, needed);
            }
        }
        _ => {}
    }
}

fn kind_in(word: &str) -> Option<&'static str> {
    let word = word.to_ascii_lowercase();
    ["Secret", "ConfigMap"].into_iter().find(|kind| word.contains(&kind.to_ascii_lowercase()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_object_uses_what_it_would_break_without() {
        let backend = json!({"backend": {"service": {"name": "web"}}});
        let pod = |source: Value| json!({"spec": {"template": {"spec": {"containers": [{"envFrom": [{"secretRef": source}]}]}}}});
        for (group, kind, object, expected) in [
            (
                "networking.k8s.io",
                "Ingress",
                json!({"spec": {"rules": [{"http": {"paths": [backend]}}], "tls": [{"secretName": "tls"}]}}),
                "Service/web Secret/tls",
            ),
            (
                "gateway.networking.k8s.io",
                "HTTPRoute",
                json!({"spec": {"rules": [{"backendRefs": [{"name": "web"}, {"kind": "Bucket", "name": "b"}]}]}}),
                "Service/web",
            ),
            (
                "rbac.authorization.k8s.io",
                "RoleBinding",
                json!({"roleRef": {"kind": "Role", "name": "reader"}}),
                "Role/reader",
            ),
            ("apps", "Deployment", pod(json!({"name": "db"})), "Secret/db"),
            ("argoproj.io", "Rollout", pod(json!({"name": "db"})), "Secret/db"),
            ("apps", "Deployment", pod(json!({"name": "db", "optional": true})), ""),
            ("batch", "Job", pod(json!({"name": "db"})), ""),
            ("cert-manager.io", "Certificate", json!({"spec": {"secretName": "tls"}}), ""),
        ] {
            let used: Vec<_> = uses(&GroupKind::new(group, kind).named("shop", "a"), &object)
                .iter()
                .map(ToString::to_string)
                .collect();
            assert_eq!(used.join(" "), expected, "{kind}");
        }
    }

    #[test]
    fn a_custom_resource_needs_what_its_fields_name() {
        let key = GroupKind::new("db.example", "Database").named("shop", "orders");
        for (spec, expected) in [
            (json!({"forProvider": {"passwordSecretRef": {"name": "a", "key": "b"}}}), "Secret shop a"),
            (json!({"passwordSecretRef": {"name": "a", "namespace": "keys"}}), "Secret keys a"),
            (json!({"tls": {"secretName": "a"}}), "Secret shop a"),
            (json!({"imagePullSecrets": [{"name": "a"}]}), "Secret shop a"),
            (json!({"valuesFrom": [{"kind": "ConfigMap", "name": "a"}]}), "ConfigMap shop a"),
            (json!({"providerConfigRef": {"name": "a"}, "name": "b"}), ""),
        ] {
            let needed = needs(&key, &json!({"spec": spec}));
            let said = needed.iter().map(|key| format!("{} {} {}", key.kind.kind, key.namespace, key.name));
            assert_eq!(said.collect::<String>(), expected, "{spec}");
        }
    }
}
