//! Where a Secret keeps its values.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

use super::MASK;

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// A value of a Secret's `data`. The server ignores line breaks in it.
pub fn decode_secret_data(encoded: &str) -> Option<Vec<u8>> {
    STANDARD.decode(encoded.replace(['\r', '\n'], "")).ok()
}

pub(super) fn is_secret(object: &Value) -> bool {
    object["kind"] == "Secret" && object["apiVersion"] == "v1"
}

/// Replaces the values of `object`, if it is a Secret, and keeps its keys.
pub fn mask_secret(object: &mut Value) {
    if !is_secret(object) {
        return;
    }
    let last_applied = format!("/metadata/annotations/{}", LAST_APPLIED.replace('/', "~1"));
    for field in ["/data", "/stringData", &last_applied] {
        object.pointer_mut(field).map(mask_leaves);
    }
}

pub(super) fn mask_leaves(value: &mut Value) {
    match value {
        Value::Object(map) => map.values_mut().for_each(mask_leaves),
        _ => *value = MASK.into(),
    }
}

pub(super) fn values(object: &Value) -> Vec<String> {
    entries(object).into_iter().map(|(_, value)| value).collect()
}

/// The keys of `object` with their decoded values, if it is a Secret.
pub(crate) fn entries(object: &Value) -> Vec<(String, String)> {
    if !is_secret(object) {
        return Vec::new();
    }
    let strings = |field: &str| {
        object[field].as_object().into_iter().flatten().filter_map(|(key, value)| Some((key.clone(), value.as_str()?)))
    };
    let mut found: Vec<_> = strings("stringData").map(|(key, value)| (key, value.to_owned())).collect();
    for (key, encoded) in strings("data") {
        // What is not base64 was meant as plain text; what is not text can only leak as base64.
        let decoded = decode_secret_data(encoded).and_then(|bytes| String::from_utf8(bytes).ok());
        found.push((key, decoded.unwrap_or_else(|| encoded.to_owned())));
    }
    if let Some(Ok(earlier)) = object["metadata"]["annotations"][LAST_APPLIED].as_str().map(serde_json::from_str) {
        found.extend(entries(&earlier));
    }
    found
}
