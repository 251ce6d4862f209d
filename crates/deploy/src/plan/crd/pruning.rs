//! The fields that the server would prune from stored objects under a changed CRD.

use ashore_cluster::Resource;
use ashore_health::model::Json;
use ashore_report::FieldPath;
use serde_json::Value;

use crate::desired::defined_by;

const PRESERVES: &str = "x-kubernetes-preserve-unknown-fields";
const EMBEDDED: &str = "x-kubernetes-embedded-resource";
/// No schema has a say in these, in an object or in one that is embedded.
const IMPLICIT: [&str; 3] = ["apiVersion", "kind", "metadata"];

/// The stored objects, as one version serves them today, beside a schema that they are to be stored under.
pub(super) struct Comparison<'a> {
    pub read_as: Resource,
    current: &'a Value,
    /// With its position among the versions. Absent if no version is to be served.
    pub next: Option<(usize, &'a Value)>,
}

fn versions(crd: &Value) -> &[Value] {
    crd["spec"]["versions"].items()
}

fn schema(version: &Value) -> &Value {
    &version["schema"]["openAPIV3Schema"]
}

pub(super) fn dropped_stored_version<'a>(live: &'a Value, next: &Value) -> Option<&'a str> {
    let is_dropped = |name: &&Value| !versions(next).iter().any(|version| version["name"] == **name);
    live["status"]["storedVersions"].items().iter().filter(|_| !versions(next).is_empty()).find(is_dropped)?.as_str()
}

/// One for each version that holds objects or is to, and that may keep less than today. A CRD that only grows has none.
pub(super) fn comparisons<'a>(live: &'a Value, next: &'a Value) -> Vec<Comparison<'a>> {
    let served: Vec<_> =
        versions(live).iter().filter(|version| version["served"] == true).zip(defined_by(live)).collect();
    let Some(storage) = served.iter().find(|(version, _)| version["storage"] == true).or(served.first()) else {
        return Vec::new();
    };
    let compare = |(version, resource): &(&'a Value, Resource), next| Comparison {
        read_as: resource.clone(),
        current: schema(version),
        next,
    };
    if !versions(next).is_empty() && defined_by(next).is_empty() {
        return vec![compare(storage, None)];
    }
    // A webhook carries a field over under another name. Without one, only the apiVersion is changed.
    let is_converted = next["spec"]["conversion"]["strategy"] == "Webhook";
    let mut found = Vec::new();
    for (position, version) in versions(next).iter().enumerate() {
        let is_stored = live["status"]["storedVersions"].items().contains(&version["name"]);
        let same = served.iter().find(|(own, _)| own["name"] == version["name"]);
        let today = match version["storage"] == true {
            true if !is_converted => Some(storage),
            is_storage => same.filter(|_| is_storage || is_stored),
        };
        if let Some(today) = today.filter(|(own, _)| may_drop(schema(own), schema(version))) {
            found.push(compare(today, Some((position, schema(version)))));
        }
    }
    found
}

impl Comparison<'_> {
    /// The first field that `object` would lose. An empty path stands for all of it.
    pub fn lost_field(&self, object: &Value) -> Option<FieldPath> {
        let Some((_, next)) = self.next else { return Some(FieldPath::default()) };
        let mut object = object.clone();
        for name in IMPLICIT {
            FieldPath::parse(name).remove(&mut object);
        }
        undeclared(&object, self.current, next)
    }
}

/// The schema of a field of an object, if the object's own has one for it.
fn field_schema<'a>(schema: &'a Value, name: &str) -> Option<&'a Value> {
    [&schema["properties"][name], &schema["additionalProperties"]].into_iter().find(|own| own.is_object())
}

fn keeps_any(schema: &Value) -> bool {
    schema[PRESERVES] == true || schema["additionalProperties"] == true
}

/// Whether some object could have a field under `current` that it cannot have under `next`.
fn may_drop(current: &Value, next: &Value) -> bool {
    if current == next {
        return false;
    }
    // What it used to take unseen may be anything.
    if keeps_any(current) || current["additionalProperties"].is_object() {
        let mut described = next["properties"].as_object().into_iter().flatten();
        if described.any(|(name, _)| current["properties"][name].is_null()) {
            return true;
        }
    }
    let drops = |own: &Value, other: Option<&Value>| other.map_or(!keeps_any(next), |other| may_drop(own, other));
    let mut fields = current["properties"].as_object().into_iter().flatten();
    (keeps_any(current) && !keeps_any(next))
        || (current[EMBEDDED] == true && next[EMBEDDED] != true)
        || fields.any(|(name, own)| drops(own, field_schema(next, name)))
        || ["items", "additionalProperties"].into_iter().any(|inner| {
            current[inner].is_object() && drops(&current[inner], Some(&next[inner]).filter(|it| it.is_object()))
        })
}

/// The first field of `value` that the server would prune under `next`. One that has only its default holds nothing.
fn undeclared(value: &Value, current: &Value, next: &Value) -> Option<FieldPath> {
    match value {
        Value::Array(items) if next["items"].is_object() => items.iter().enumerate().find_map(|(index, item)| {
            Some(FieldPath::default().index(index).join(&undeclared(item, &current["items"], &next["items"])?))
        }),
        Value::Object(fields) => fields.iter().find_map(|(name, field)| {
            let step = FieldPath::default().key(name);
            let today = field_schema(current, name).unwrap_or(&Value::Null);
            match field_schema(next, name) {
                _ if next[EMBEDDED] == true && IMPLICIT.contains(&name.as_str()) => None,
                Some(own) => Some(step.join(&undeclared(field, today, own)?)),
                None if keeps_any(next) || today["default"] == *field => None,
                None => Some(step),
            }
        }),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_is_lost_only_where_the_server_would_prune_it() {
        let value = json!({"a": [{"b": 1, "c": {"d": 2}}]});
        let of_items = |items: Value| json!({"properties": {"a": {"items": items}}});
        let declared = of_items(json!({"properties": {"b": {"default": 1}, "c": {"properties": {"d": {}}}}}));
        for (next, lost) in [
            (json!({PRESERVES: true}), None),
            (json!({"properties": {}}), Some("a")),
            (of_items(json!({"properties": {"b": {}}})), Some("a[0].c")),
            (of_items(json!({"additionalProperties": {"properties": {"d": {}}}})), None),
            (of_items(json!({PRESERVES: true, "properties": {"c": {}}})), Some("a[0].c.d")),
        ] {
            for current in [&declared, &json!({PRESERVES: true})] {
                assert_eq!(undeclared(&value, current, &next).map(|path| path.to_string()).as_deref(), lost, "{next}");
                assert!(lost.is_none() || may_drop(current, &next), "{current} to {next}");
            }
        }
        let without_the_default = of_items(json!({"properties": {"c": {"properties": {"d": {}}}}}));
        assert_eq!(undeclared(&value, &declared, &without_the_default), None);
    }

    /// Each version is its name and its fields, and the first is the one that is stored.
    fn crd(versions: &[(&str, &[&str])], conversion: &str, stored: &[&str]) -> Value {
        let version = |(index, (name, fields)): (usize, &(&str, &[&str]))| {
            let properties: Value = fields.iter().map(|name| (name.to_owned(), json!({}))).collect();
            let schema = json!({"openAPIV3Schema": {"properties": properties}});
            json!({"name": name, "served": true, "storage": index == 0, "schema": schema})
        };
        let versions: Value = versions.iter().enumerate().map(version).collect();
        let spec = json!({"group": "g", "conversion": {"strategy": conversion}, "versions": versions});
        json!({"kind": "CustomResourceDefinition", "spec": spec, "status": {"storedVersions": stored}})
    }

    #[test]
    fn objects_are_read_only_where_a_version_that_stores_them_keeps_less() {
        let (both, one): (&[&str], &[&str]) = (&["a", "b"], &["a"]);
        let single = crd(&[("v1", both)], "None", &["v1"]);
        let pair = |stored| crd(&[("v2", both), ("v1", both)], "None", stored);
        for (live, next, read) in [
            (&single, crd(&[("v1", &["a", "b", "c"])], "None", &[]), vec![]),
            (&single, crd(&[("v1", one)], "None", &[]), vec!["g/v1"]),
            (&single, crd(&[("v1", both), ("v2", one)], "None", &[]), vec![]),
            (&single, crd(&[("v2", one), ("v1", both)], "None", &[]), vec!["g/v1"]),
            (&single, crd(&[("v2", one), ("v1", both)], "Webhook", &[]), vec![]),
            (&pair(&["v1", "v2"]), crd(&[("v2", both), ("v1", one)], "None", &[]), vec!["g/v1"]),
            (&pair(&["v2"]), crd(&[("v2", both), ("v1", one)], "None", &[]), vec![]),
        ] {
            let found: Vec<_> = comparisons(live, &next).into_iter().map(|found| found.read_as.api_version).collect();
            assert_eq!(found, read, "{next}");
        }
    }
}
