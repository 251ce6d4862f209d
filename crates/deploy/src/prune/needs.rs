//! What an object that is kept runs on, such as the password to its data.

use ashore_health::{
    is_custom,
    model::{Json, kind},
    pod_spec, references,
};
use ashore_report::ObjectKey;
use serde_json::Value;

pub(super) fn needs(key: &ObjectKey, live: &Value) -> Vec<ObjectKey> {
    let mut needed = of_pods(key, live);
    if is_custom(&key.kind) {
        add_named_configuration(&live["spec"], None, &key.namespace, &mut needed);
    }
    needed
}

fn of_pods(key: &ObjectKey, live: &Value) -> Vec<ObjectKey> {
    let Some(spec) = pod_spec(key, live) else { return Vec::new() };
    let named =
        [("ServiceAccount", spec.service_account_name.as_str()), ("Service", live["spec"]["serviceName"].text())];
    let named = named.into_iter().chain(spec.image_pull_secrets.iter().map(|secret| ("Secret", secret.name.as_str())));
    let named = named.chain(references(&spec).into_iter().map(|reference| (reference.kind, reference.name)));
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
    use ashore_report::GroupKind;
    use serde_json::json;

    use super::*;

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
