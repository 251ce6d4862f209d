//! What speaks against a status that reads as ready or at rest.
//!
//! These signs go by wording alone, so they are too weak to hold a deploy. They only keep it from being called well.

use serde_json::Value;

use super::{conditions, parts, words};
use crate::model::{Condition, Json};

/// The fields that [`parts`] reads, without the entries that are left over from an earlier spec.
const PART_FIELDS: [&str; 3] = ["listeners", "parents", "ancestors"];
/// A field with one of these words in its name is about the past, or is a copy of settings.
const NOT_THE_PRESENT: [&str; 9] =
    ["history", "previous", "spec", "template", "config", "policy", "threshold", "limit", "max"];
const STATE_FIELDS: [&str; 5] = ["phase", "state", "status", "health", "result"];
const GOOD_FLAGS: [&str; 8] = ["ready", "healthy", "synced", "valid", "pass", "passed", "success", "succeeded"];

/// A count of what is well, and where to look, in order, for how many there should be.
const COUNTS: [(&str, &[&str]); 4] = [
    ("readyReplicas", &["desiredReplicas", "replicas"]),
    ("availableReplicas", &["desiredReplicas", "replicas"]),
    ("numberReady", &["desiredNumberScheduled"]),
    ("currentHealthy", &["desiredHealthy", "expectedMachines"]),
];

/// What the rest of the status says of the object.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Claim {
    Ready,
    /// Nothing need be ready, so only a failure speaks against it.
    AtRest,
}

/// The first sign against `claim`, such as `condition PodsReady is False`.
pub(crate) fn find(object: &Value, claim: Claim, stale: &[String]) -> Option<String> {
    let mut object = object.clone();
    if let Some(status) = object.get_mut("status").and_then(Value::as_object_mut) {
        // What is stopped on purpose may well sum itself up as red, or missing.
        let is_expected = |name: &str| claim == Claim::AtRest && STATE_FIELDS.contains(&name);
        status.retain(|name, _| !stale.contains(name) && !is_expected(name));
    }
    in_own_conditions(&object, claim).or_else(|| in_fields(&object, claim)).or_else(|| in_labels(&object))
}

fn in_own_conditions(object: &Value, claim: Claim) -> Option<String> {
    let parts = parts::of(object);
    let of_parts = parts.iter().flat_map(|part| part.conditions.iter().copied());
    let listed = conditions::latest(&object["status"]).into_iter().chain(of_parts);
    in_conditions(listed.filter(|found| !conditions::is_outdated(found, object)), claim)
}

fn in_conditions<'a>(listed: impl Iterator<Item = &'a Value>, claim: Claim) -> Option<String> {
    let is_against = |condition: &Condition| {
        conditions::reports_failure(condition) || (claim == Claim::Ready && conditions::is_unmet(condition))
    };
    let Condition { kind, status, reason, .. } = listed.map(conditions::typed).find(is_against)?;
    let reason = if reason.is_empty() { reason } else { format!(" ({reason})") };
    Some(format!("condition {kind} is {status}{reason}"))
}

fn in_fields(object: &Value, claim: Claim) -> Option<String> {
    let status = &object["status"];
    // Work that has succeeded still lists the tries that failed on its way.
    let has_succeeded = words::phases(status).any(|(_, phase)| words::is_success(phase));
    let fields = status.as_object()?.iter().filter(|(name, value)| {
        *name != "conditions" && !PART_FIELDS.contains(&name.as_str()) && (value.is_boolean() || !has_succeeded)
    });
    let mut signs = fields.filter_map(|(name, value)| in_field(&format!("status.{name}"), name, value, claim));
    signs.next().or_else(|| too_few("status", status, claim))
}

/// Looks at one field, and at all that is under it.
fn in_field(path: &str, name: &str, value: &Value, claim: Claim) -> Option<String> {
    let name_words = words::split(name);
    if words::has_any(&name_words, &NOT_THE_PRESENT) && !words::ends_with_any(&name_words, &["error", "errors"]) {
        return None;
    }
    let names_a_failure = words::names_a_failure(name);
    match value {
        Value::Bool(true) if names_a_failure => Some(format!("{path} is true")),
        Value::Bool(false) if claim == Claim::Ready && GOOD_FLAGS.contains(&name) => Some(format!("{path} is false")),
        // `failed` alone counts every run or try since the object was made.
        Value::Number(_) if names_a_failure && name != "failed" && value.count() > 0 => {
            Some(format!("{path} is {value}"))
        }
        Value::String(text) if is_a_failed_state(&name_words, text) => Some(format!("{path} is {text}")),
        Value::String(text) if names_a_failure && is_an_error_text(&name_words, text) => Some(format!("{path} is set")),
        Value::Array(items) if names_a_failure && !items.is_empty() => Some(format!("{path} is not empty")),
        Value::Array(items) => {
            items.iter().enumerate().find_map(|(index, item)| in_field(&format!("{path}[{index}]"), name, item, claim))
        }
        Value::Object(_) if name == "error" && !value["message"].text().is_empty() => Some(format!("{path} is set")),
        Value::Object(_) => in_child(path, value, claim),
        _ => None,
    }
}

fn in_child(path: &str, child: &Value, claim: Claim) -> Option<String> {
    if let Some(sign) = in_conditions(conditions::latest(child).into_iter(), claim) {
        return Some(format!("{sign} in {path}"));
    }
    // A condition in a list of another name, or alone.
    if child["type"].is_string() && conditions::truth(child).is_some() {
        return in_conditions([child].into_iter(), claim).map(|sign| format!("{sign} in {path}"));
    }
    let fields = child.as_object()?.iter().filter(|(name, _)| *name != "conditions");
    let mut signs = fields.filter_map(|(name, value)| in_field(&format!("{path}.{name}"), name, value, claim));
    signs.next().or_else(|| too_few(path, child, claim))
}

fn is_a_failed_state(name_words: &[String], text: &str) -> bool {
    if words::ends_with_any(name_words, &STATE_FIELDS) {
        words::is_a_bad_phase(text)
    } else {
        // As in a map from each child's name to its state.
        ["Failed", "Degraded", "Unhealthy", "NotReady", "CrashLoopBackOff"].contains(&text)
            && !words::ends_with_any(name_words, &["type"])
    }
}

fn is_an_error_text(name_words: &[String], text: &str) -> bool {
    words::ends_with_any(name_words, &["error", "errors", "message", "reason"])
        && !["", "none", "null", "nil", "<nil>", "false", "0"].contains(&text.trim().to_lowercase().as_str())
}

fn too_few(path: &str, holder: &Value, claim: Claim) -> Option<String> {
    if claim == Claim::AtRest {
        return None;
    }
    COUNTS.iter().find_map(|(field, totals)| {
        let (well, wanted) = (holder[field].as_u64()?, totals.iter().find_map(|total| holder[total].as_u64())?);
        (well < wanted).then(|| format!("{path}.{field} is {well} of {wanted}"))
    })
}

/// A controller that judges another's object cannot write its status, and so labels it.
fn in_labels(object: &Value) -> Option<String> {
    let mut labels = object["metadata"]["labels"].as_object()?.iter();
    let (name, value) = labels.find(|(name, value)| {
        words::ends_with_any(&words::split(name), &STATE_FIELDS) && words::is_a_bad_phase(value.text())
    })?;
    Some(format!("its label {name} is {}", value.text()))
}
