//! Health as a function, tested from the tables beside this file.
#![cfg(test)]

use ashore_health::{
    classify,
    model::{Json, Pod},
};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

fn table(text: &str) -> Vec<Value> {
    let mut options = serde_saphyr::Options::default();
    options.budget = None;
    serde_saphyr::from_str_with_options(text, options).unwrap()
}

fn with_times(value: &Value) -> Value {
    match value {
        Value::String(text) => text.parse::<SignedDuration>().map_or(value.clone(), |offset| json!(NOW + offset)),
        Value::Array(items) => items.iter().map(with_times).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), with_times(value))).collect(),
        _ => value.clone(),
    }
}

fn or(value: &Value, default: Value) -> Value {
    if value.is_null() { default } else { value.clone() }
}

fn pod(case: &Value) -> Pod {
    let age = or(&case["age"], json!("-30s"));
    let mut pod = json!({"metadata": {"creationTimestamp": age}, "spec": case["spec"], "status": case["status"]});
    pod["metadata"]["deletionTimestamp"] = case["deleted"].clone();
    if case["owner"].is_string() {
        pod["metadata"]["ownerReferences"] = json!([{"apiVersion": case["owner"], "kind": "Job", "controller": true}]);
    }
    pod["status"]["phase"] = or(&case["phase"], json!("Running"));
    let is_ready = if case["ready"] == true { "True" } else { "False" };
    let ready = json!({"type": "Ready", "status": is_ready, "lastTransitionTime": age, "message": "not ready"});
    pod["status"]["conditions"] = case["conditions"].items().iter().cloned().chain([ready]).collect();
    for (list, specs, statuses) in
        [("init", "initContainers", "initContainerStatuses"), ("containers", "containers", "containerStatuses")]
    {
        let named = |(index, mut item): (usize, Value)| {
            item["name"] = format!("{list}-{index}").into();
            item
        };
        pod["spec"][specs] =
            case[list].items().iter().map(|item| item["spec"].clone()).enumerate().map(named).collect();
        pod["status"][statuses] = case[list].items().iter().cloned().enumerate().map(named).collect();
    }
    serde_json::from_value(with_times(&pod)).unwrap()
}

#[test]
fn pods() {
    for case in table(include_str!("pod-health.yaml")) {
        let health = classify(&pod(&case), NOW);
        let found = json!({
            "level": health.level, "displayed": health.displayed, "reason": health.reason, "message": health.message,
            "restarts": health.restarts,
        });
        assert_eq!(found["displayed"], or(&case["displayed"], case["level"].clone()), "{}", case["about"]);
        for (field, value) in found.as_object().unwrap().iter().filter(|(field, _)| !case[field].is_null()) {
            assert_eq!(*value, case[field], "{field} of {}", case["about"]);
        }
    }
}
