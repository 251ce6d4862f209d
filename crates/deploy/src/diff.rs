//! What a change looks like to the person who reviews it.

use ashore_health::model::{Json, Quantity};
use ashore_report::{FieldChange, FieldPath, differences};
use serde_json::Value;

use crate::{
    app::{NAME_LABEL, NAMESPACE_LABEL},
    fields::{self, Manager},
    ownership,
};

const BOOKKEEPING_ANNOTATIONS: [&str; 3] =
    [ashore_report::LAST_APPLIED, "deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation"];

/// `object` without status and bookkeeping.
pub fn visible(object: &Value) -> Value {
    let fields =
        object.as_object().into_iter().flatten().filter(|(name, _)| !matches!(name.as_str(), "status" | "metadata"));
    let mut visible: Value = fields.map(|(name, value)| (name.clone(), value.clone())).collect();
    let metadata = &object["metadata"];
    for name in
        ["name", "namespace", "finalizers", "ownerReferences"].into_iter().filter(|name| !metadata[name].is_null())
    {
        visible["metadata"][name] = metadata[name].clone();
    }
    for (map, hidden) in [("labels", &[NAME_LABEL, NAMESPACE_LABEL][..]), ("annotations", &BOOKKEEPING_ANNOTATIONS)] {
        for (key, value) in
            metadata[map].as_object().into_iter().flatten().filter(|(key, _)| !hidden.contains(&key.as_str()))
        {
            visible["metadata"][map][key] = value.clone();
        }
    }
    visible
}

/// Tells a saved plan whether `live` is as it was. A hash of a Secret could be guessed at, so its version stands in for one.
pub fn basis(live: &Value, autoscaled: bool) -> String {
    let mut visible = visible(live);
    if autoscaled {
        FieldPath::parse("spec.replicas").remove(&mut visible);
    }
    let content = if live["kind"] == "Secret" {
        live["metadata"]["resourceVersion"].text().into()
    } else {
        ashore_engine::Hasher::of(&visible)
    };
    format!("{}/{content}", live.uid())
}

/// What differs between two manifests. With none `before`, all of it is new.
pub fn between(before: Option<&Value>, after: &Value) -> Vec<FieldChange> {
    let change = |path, before: Option<&Value>, after: Option<&Value>| FieldChange {
        path,
        before: before.cloned(),
        after: after.cloned(),
        drifted_by: None,
    };
    let (before, after) = (before.map(visible), visible(after));
    let Some(before) = before else { return vec![change(String::new(), None, Some(&after))] };
    differences(&before, &after)
        .into_iter()
        .map(|found| change(found.path.to_string(), found.before, found.after))
        .collect()
}

/// The fields that differ between `live` and what it would become. If the manifest is as it was, every one is drift.
pub(crate) fn changes(live: &Value, next: &Value, manager: Manager, manifest_is_unchanged: bool) -> Vec<FieldChange> {
    let (before, after) = (visible(live), visible(next));
    // A controller may have written between the two reads, and what it wrote is no part of this change.
    let raced =
        next["metadata"]["resourceVersion"] != live["metadata"]["resourceVersion"] && !manager.fields(next).is_null();
    let owned = if raced {
        [fields::leaves(manager.fields(live)), fields::leaves(manager.fields(next))].concat()
    } else {
        Vec::new()
    };
    let is_ours = |path: &FieldPath| {
        owned.iter().any(|leaf| fields::overlap(live, leaf, path) || fields::overlap(next, leaf, path))
    };
    let is_theirs = |path: &FieldPath| raced && !is_ours(path) && ownership::drifted_by(next, path, manager).is_some();
    let differences = differences(&before, &after).into_iter().filter(|difference| !is_theirs(&difference.path));
    let change = |difference: ashore_report::Difference| FieldChange {
        path: difference.path.to_string(),
        drifted_by: ownership::drifted_by(live, &difference.path, manager)
            .or(manifest_is_unchanged.then_some("someone else"))
            .map(str::to_owned),
        before: difference.before.cloned(),
        after: difference.after.cloned(),
    };
    differences.map(change).collect()
}

/// Merges `body` into `object` much as the server would, for when the server cannot be asked.
pub(crate) fn overlay(object: &mut Value, body: &Value) {
    merge(object, body, false);
}

fn merge(object: &mut Value, body: &Value, holds_quantities: bool) {
    match (object, body) {
        (Value::Object(live), Value::Object(wanted)) => {
            for (key, value) in wanted.iter().filter(|(_, value)| !value.is_null()) {
                let quantities = holds_quantities
                    || matches!(key.as_str(), "resources" | "hard" | "capacity" | "sizeLimit" | "limits");
                match live.get_mut(key) {
                    Some(own) => merge(own, value, quantities),
                    None if is_omitted(key, value) => {}
                    None => _ = live.insert(key.clone(), value.clone()),
                }
            }
        }
        (Value::Array(live), Value::Array(wanted)) if wanted.iter().all(Value::is_object) => {
            *live = merge_items(live, wanted, holds_quantities)
        }
        (live, wanted) if holds_quantities && is_same_quantity(live, wanted) => {}
        (live, wanted) => *live = wanted.clone(),
    }
}

/// The server leaves out most empty values when it writes an object.
fn is_omitted(key: &str, value: &Value) -> bool {
    let is_empty_list = value.as_array().is_some_and(Vec::is_empty);
    let is_empty_map = value.as_object().is_some_and(serde_json::Map::is_empty)
        && matches!(key, "labels" | "annotations" | "data" | "nodeSelector");
    is_empty_list
        || is_empty_map
        || (*value == "" && key == "value")
        || (*value == false && matches!(key, "readOnly" | "hostNetwork" | "paused"))
}

fn is_same_quantity(one: &Value, other: &Value) -> bool {
    let [one, other] = [one, other].map(|value| Quantity::from(value).amount());
    one > 0.0 && !Quantity::exceeds(one, other) && !Quantity::exceeds(other, one)
}

/// Items with a key are paired by it, and those of others stay. Any other list is replaced, keeping its defaults.
fn merge_items(live: &[Value], wanted: &[Value], holds_quantities: bool) -> Vec<Value> {
    let is_key = |key: &&str| !wanted.is_empty() && wanted.iter().all(|item| !item[key].is_null());
    let key = ["mountPath", "containerPort", "name", "port"].into_iter().find(is_key);
    let counterpart = |index: usize, item: &Value| match key {
        Some(key) => live.iter().find(|own| own[key] == item[key] && own["kind"].text() == item["kind"].text()),
        None => live.get(index).filter(|_| live.len() == wanted.len()),
    };
    let merged = wanted.iter().enumerate().map(|(index, item)| {
        let mut own = counterpart(index, item).unwrap_or(item).clone();
        merge(&mut own, item, holds_quantities);
        own
    });
    let is_anothers =
        |own: &&Value| key.is_some_and(|key| own["kind"].is_null() && !wanted.iter().any(|item| item[key] == own[key]));
    merged.chain(live.iter().filter(is_anothers).cloned()).collect()
}
