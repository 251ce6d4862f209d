//! LoadBalancer Services that would give up their external address, which DNS and allow-lists elsewhere may name.

use ashore_health::model::Json;
use ashore_report::{Code, FieldPath, Finding, ObjectKey, text};
use serde_json::Value;

/// A warning if `live` has an address, given what is `doing` away with it, such as "deleting".
pub(crate) fn lost(key: &ObjectKey, live: &Value, doing: &str) -> Option<Finding> {
    let entries = live["status"]["loadBalancer"]["ingress"].items().iter();
    let addresses: Vec<_> = entries.filter_map(|entry| entry["ip"].as_str().or(entry["hostname"].as_str())).collect();
    if !key.is("", "Service") || live["spec"]["type"] != "LoadBalancer" || addresses.is_empty() {
        return None;
    }
    let cause = format!("{doing} {key} would give up its address {}", text::list(addresses));
    let fix = "keep the Service as it is, or first reserve the address and move what points at it";
    Some(Finding::new(Code::AddressLost, cause, fix).on(key))
}

/// The same for an update to `body`.
pub(crate) fn lost_by_update(key: &ObjectKey, live: &Value, body: &Value) -> Option<Finding> {
    let wanted = &body["spec"]["loadBalancerIP"];
    let has_it = live["status"]["loadBalancer"]["ingress"].items().iter().any(|entry| entry["ip"] == *wanted);
    let field = match body["spec"]["type"].as_str() {
        Some("LoadBalancer") if wanted.text().is_empty() || has_it => return None,
        Some("LoadBalancer") => "loadBalancerIP",
        _ => "type",
    };
    Some(lost(key, live, &format!("changing the {field} of"))?.at(FieldPath::parse("spec").key(field)))
}
