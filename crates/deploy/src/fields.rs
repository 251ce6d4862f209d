//! Managed fields: the server's account of who owns which part of an object.

use ashore_engine::Hasher;
use ashore_health::model::Json;
use ashore_report::{FieldPath, Segment};
use serde_json::{Map, Value};

/// The name under which fields are applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manager {
    Ashore,
    Helm,
    /// A plan may ask what these would do. Nothing is ever written in their names.
    ArgoCd,
    KustomizeController,
    HelmController,
}

impl Manager {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ashore => "ashore",
            Self::Helm => "helm",
            Self::ArgoCd => "argocd-controller",
            Self::KustomizeController => "kustomize-controller",
            Self::HelmController => "helm-controller",
        }
    }

    pub fn is_a_controller(self) -> bool {
        !matches!(self, Self::Ashore | Self::Helm)
    }

    pub fn has_applied(self, entry: &Value) -> bool {
        entry["manager"] == self.name() && entry["operation"] == "Apply" && entry["subresource"].is_null()
    }

    /// The set of fields that it owns.
    pub fn fields(self, object: &Value) -> &Value {
        entries(object).iter().find(|entry| self.has_applied(entry)).map_or(&Value::Null, |entry| &entry["fieldsV1"])
    }
}

pub(crate) fn entries(object: &Value) -> &[Value] {
    object["metadata"]["managedFields"].items()
}

/// A hash of what is asked for. It covers the autoscaler, since losing that makes `replicas` count again.
pub(crate) fn sent(body: &Value, autoscaled: bool) -> String {
    let mut hasher = Hasher::default();
    hasher.add(body);
    if autoscaled {
        hasher.add(&true.into());
    }
    hasher.finish()
}

/// One hash for what is sent for all of a unit's objects.
pub(crate) fn digest(sent: std::collections::BTreeMap<&ashore_report::ObjectKey, String>) -> String {
    Hasher::of(&sent.into_values().collect())
}

/// A hash of the fields that `manager` owns, and of their values. An edit by anyone else to one of them changes it;
/// status, bookkeeping and what controllers add do not.
pub(crate) fn fingerprint(object: &Value, manager: Manager) -> String {
    fn add_owned(hasher: &mut Hasher, set: &Value, value: &Value) {
        let mut is_leaf = true;
        for (segment, subset) in members(set) {
            is_leaf = false;
            add_owned(hasher, subset, FieldPath(vec![segment]).get(value).unwrap_or(&Value::Null));
        }
        if is_leaf {
            hasher.add(value);
        }
    }
    let mut hasher = Hasher::default();
    let mut owned = std::borrow::Cow::Borrowed(manager.fields(object));
    // Helm 3 owns its fields by another operation.
    for entry in entries(object).iter().filter(|entry| manager == Manager::Helm && entry["manager"] == "helm") {
        if !manager.has_applied(entry) {
            union(owned.to_mut(), &entry["fieldsV1"]);
        }
    }
    hasher.add(&owned);
    let top = members(&owned).filter(|(segment, _)| *segment != Segment::Key("status".into()));
    top.for_each(|(segment, subset)| {
        add_owned(&mut hasher, subset, FieldPath(vec![segment]).get(object).unwrap_or(&Value::Null))
    });
    hasher.finish()
}

/// The fields and keyed items in a set. The members of a plain set, such as finalizers, are told by the set itself.
fn members(set: &Value) -> impl Iterator<Item = (Segment, &Value)> {
    set.as_object().into_iter().flatten().filter_map(|(key, subset)| Some((segment(key)?, subset)))
}

fn segment(key: &str) -> Option<Segment> {
    match key.split_at_checked(2)? {
        ("f:", name) => Some(Segment::Key(name.into())),
        ("k:", fields) => Some(Segment::matching(&serde_json::from_str::<Map<_, _>>(fields).ok()?)),
        _ => None,
    }
}

/// The path of each field in `set` that has none below it.
pub(crate) fn leaves(set: &Value) -> Vec<FieldPath> {
    let below = |(segment, subset): (Segment, &Value)| match leaves(subset) {
        deeper if deeper.is_empty() => vec![FieldPath(vec![segment])],
        deeper => deeper.iter().map(|path| FieldPath(vec![segment.clone()]).join(path)).collect(),
    };
    members(set).flat_map(below).collect()
}

pub(crate) fn union(set: &mut Value, other: &Value) {
    if !set.is_object() {
        *set = Map::new().into();
    }
    for (key, subset) in other.as_object().into_iter().flatten() {
        union(&mut set[key], subset);
    }
}

pub(crate) fn subtract(set: &mut Value, other: &Value) {
    let Value::Object(members) = set else { return };
    members.retain(|key, subset| {
        let Some(taken) = other.get(key) else { return true };
        subtract(subset, taken);
        subset.as_object().is_some_and(|rest| !rest.is_empty())
    });
}

/// `set` without the fields that `is_dropped` picks, and all that lies below those.
pub(crate) fn without(set: &Value, is_dropped: &dyn Fn(&FieldPath) -> bool) -> Value {
    fn below(path: &FieldPath, set: &Value, is_dropped: &dyn Fn(&FieldPath) -> bool) -> Map<String, Value> {
        let mut kept = Map::new();
        for (key, subset) in set.as_object().into_iter().flatten() {
            let field = segment(key).map(|segment| path.clone().with(segment));
            if field.as_ref().is_some_and(is_dropped) {
                continue;
            }
            let rest = below(field.as_ref().unwrap_or(path), subset, is_dropped);
            if !rest.is_empty() || subset.as_object().is_some_and(Map::is_empty) {
                kept.insert(key.clone(), rest.into());
            }
        }
        kept
    }
    below(&FieldPath::default(), set, is_dropped).into()
}

/// `Cg==` is a line break, which older servers needed in place of nothing.
pub(crate) fn is_placeholder(field: &FieldPath, body: &Value) -> bool {
    match field.get(body) {
        Some(Value::String(text)) => matches!(text.trim(), "" | "Cg==" | "XG4="),
        Some(Value::Array(items)) => items.is_empty(),
        other => other.is_some_and(Value::is_null),
    }
}

/// Whether the manager of `leaf` has a say in `field`. Having made a map is not owning the keys that others put in it.
pub(crate) fn owns(object: &Value, leaf: &FieldPath, field: &FieldPath) -> bool {
    let is_only_a_parent = || {
        leaf.0.len() < field.0.len() && leaf.get(object).is_some_and(Value::is_object) && field.get(object).is_none()
    };
    overlap(object, leaf, field) && !is_only_a_parent()
}

/// Whether `one` and `other` are the same field of `object`, or one lies within the other, however each names a list's item.
pub(crate) fn overlap(object: &Value, one: &FieldPath, other: &FieldPath) -> bool {
    let mut value = object;
    for (a, b) in one.0.iter().zip(&other.0) {
        let same = match value {
            Value::Array(items) => a.position(items) == b.position(items) && a.position(items).is_some(),
            _ => a == b,
        };
        if !same {
            return false;
        }
        value = FieldPath(vec![a.clone()]).get(value).unwrap_or(&Value::Null);
    }
    true
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(image: &str, revision: &str) -> Value {
        let set = json!({"f:spec": {"f:containers": {r#"k:{"name":"web"}"#: {".": {}, "f:name": {}, "f:image": {}}}}});
        json!({
            "metadata": {"annotations": {"revision": revision}, "managedFields": [{"manager": "ashore", "operation": "Apply", "fieldsV1": set}]},
            "spec": {"containers": [{"name": "injected", "image": revision}, {"name": "web", "image": image}]},
        })
    }

    #[test]
    fn a_fingerprint_sees_owned_fields_and_no_others() {
        let fingerprint = |object: &Value| fingerprint(object, Manager::Ashore);
        assert_eq!(fingerprint(&object("a", "1")), fingerprint(&object("a", "2")));
        assert_ne!(fingerprint(&object("a", "1")), fingerprint(&object("b", "1")));
    }

    /// Records hold these hashes, so a change to how they are made would make every object look changed once.
    #[test]
    fn hashes_are_stable() {
        assert_eq!(Hasher::of(&json!({"b": 1, "a": 2})), "81103aa69250ea56e887eaab3cd9bf36");
    }
}
