//! What people have added to an object. A deploy leaves such fields alone, so no plan shows them.

use std::collections::BTreeMap;

use ashore_health::model::Json;
use ashore_report::{Action, FieldChange, FieldPath, LAST_APPLIED, ObjectReport, Segment};
use serde_json::Value;

use crate::{
    fields::{self, Manager},
    ownership::is_a_person,
    plan::Step,
};

/// kubectl writes these by itself, and they change no setting.
const BOOKKEEPING: [&str; 3] = [LAST_APPLIED, "kubectl.kubernetes.io/restartedAt", "kubernetes.io/change-cause"];

/// The plan of `step`, as if it took the additions away too.
pub(crate) fn report(step: &Step) -> ObjectReport {
    let mut report = step.preview();
    let Some(live) = step.live().filter(|_| !step.is_left_alone) else { return report };
    let body = step.object.body();
    let mut ignored: Vec<_> = step.object.directives.ignored.iter().flat_map(|own| own.fields(body, &live)).collect();
    ignored.extend(report.changes.iter().map(|change| FieldPath::parse(&change.path)));
    // With no replicas in its manifest, a workload has one.
    if step.autoscaled || live["spec"]["replicas"] == 1 {
        ignored.push(FieldPath::parse("spec.replicas"));
    }
    let mut added = additions(body, &live, step.object.manager(), &ignored);
    added.extend(scaled_to_zero(body, &live, &ignored));
    if !added.is_empty() && !report.action.is_some_and(Action::is_change) {
        (report.action, report.message) = (Some(Action::Updated), None);
    }
    report.changes.extend(added);
    report
}

fn additions(body: &Value, live: &Value, manager: Manager, ignored: &[FieldPath]) -> Vec<FieldChange> {
    let own = fields::leaves(manager.fields(live));
    let is_declared =
        |field: &FieldPath| field.get(body).is_some() || own.iter().any(|leaf| leaf.0.starts_with(&field.0));
    let mut added = BTreeMap::new();
    for entry in fields::entries(live).iter().filter(|entry| is_an_edit_by_hand(entry, live)) {
        for leaf in fields::leaves(&entry["fieldsV1"]) {
            let is_ignored = ignored.iter().any(|field| fields::overlap(live, field, &leaf));
            if is_declared(&leaf) || is_ignored || is_bookkeeping(&leaf) {
                continue;
            }
            // A new item of a list is told once, and not field by field.
            let mut parents = (1..leaf.0.len()).map(|length| FieldPath(leaf.0[..length].to_vec()));
            let is_an_item = |field: &FieldPath| !matches!(field.0.last(), Some(Segment::Key(_)));
            let field = parents.find(|parent| is_an_item(parent) && !is_declared(parent)).unwrap_or(leaf);
            let is_empty = |value: &Value| {
                value.as_object().is_some_and(serde_json::Map::is_empty) || *value == serde_json::json!([])
            };
            if let Some(value) = field.get(live).filter(|value| !is_empty(value)) {
                added.insert(field.to_string(), (value.clone(), entry["manager"].text().to_owned()));
            }
        }
    }
    let change = |(path, (value, by))| FieldChange { path, before: Some(value), after: None, drifted_by: Some(by) };
    added.into_iter().map(change).collect()
}

/// `kubectl scale --replicas=0` leaves the field with no manager. A controller that writes it would own it.
fn scaled_to_zero(body: &Value, live: &Value, ignored: &[FieldPath]) -> Option<FieldChange> {
    let field = FieldPath::parse("spec.replicas");
    let is_owned = fields::entries(live).iter().any(|entry| !entry["fieldsV1"]["f:spec"]["f:replicas"].is_null());
    let is_exempt = is_owned || field.get(body).is_some() || ignored.contains(&field);
    let replicas = field.get(live).filter(|replicas| **replicas == 0 && !is_exempt)?;
    Some(FieldChange { path: field.to_string(), before: Some(replicas.clone()), after: None, drifted_by: None })
}

/// Whoever made an object that was adopted later owns its defaults, and has added nothing.
fn is_an_edit_by_hand(entry: &Value, live: &Value) -> bool {
    let name = entry["manager"].text();
    let may_make_objects =
        ["kubectl-create", "kubectl-client-side-apply", "kubectl-expose", "kubectl-run"].contains(&name);
    let has_made_it = may_make_objects && entry["time"].text() <= live["metadata"]["creationTimestamp"].text();
    let is_a_deploy = name.starts_with(Manager::Ashore.name()) || ["helm", "before-first-apply"].contains(&name);
    is_a_person(name) && !is_a_deploy && !has_made_it && entry["subresource"] != "status"
}

/// Whoever adds the first key of a map owns the map, even once that key has gone.
fn is_bookkeeping(leaf: &FieldPath) -> bool {
    let Some(Segment::Key(last)) = leaf.0.last() else { return false };
    BOOKKEEPING.contains(&last.as_str()) || ["annotations", "labels", "data"].contains(&last.as_str())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_a_person_has_added_since_the_object_was_made_is_drift() {
        let body = json!({"spec": {"containers": [{"name": "web", "image": "app"}]}});
        let in_web = |set: Value| json!({"f:spec": {"f:containers": {r#"k:{"name":"web"}"#: set}}});
        let variable =
            in_web(json!({"f:env": {".": {}, r#"k:{"name":"DEBUG"}"#: {".": {}, "f:name": {}, "f:value": {}}}}));
        let annotation = |name: &str| json!({"f:metadata": {"f:annotations": {".": {}, format!("f:{name}"): {}}}});
        for (manager, time, set, expected) in [
            ("kubectl-set", "2", variable.clone(), Some("spec.containers[name=web].env[name=DEBUG]")),
            ("kubectl-client-side-apply", "2", variable.clone(), Some("spec.containers[name=web].env[name=DEBUG]")),
            ("kubectl-create", "1", variable.clone(), None),
            ("Reloader", "2", variable, None),
            ("kubectl-set", "2", in_web(json!({"f:image": {}})), None),
            ("kubectl-annotate", "2", annotation("note"), Some("metadata.annotations.note")),
            ("kubectl-annotate", "2", annotation("gone"), None),
            ("kubectl-rollout", "2", annotation(BOOKKEEPING[1]), None),
            ("kubectl-annotate", "2", json!({"f:metadata": {"f:annotations": {".": {}}}}), None),
        ] {
            let live = json!({
                "metadata": {
                    "creationTimestamp": "1",
                    "annotations": {"note": "a", BOOKKEEPING[1]: "now"},
                    "managedFields": [{"manager": manager, "time": time, "fieldsV1": set}],
                },
                "spec": {"containers": [{"name": "web", "image": "app", "env": [{"name": "DEBUG", "value": "1"}]}]},
            });
            let found: Vec<_> = additions(&body, &live, Manager::Ashore, &[]).into_iter().map(|own| own.path).collect();
            assert_eq!(found, Vec::from_iter(expected), "{manager}: {set}");
        }
    }
}
