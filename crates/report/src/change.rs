use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use crate::FieldPath;

/// One field that a plan adds, changes or removes. An empty path is the whole object.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FieldChange {
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
    /// The field manager whose edit this change undoes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drifted_by: Option<String>,
}

/// A field that differs between two values.
#[derive(Debug, PartialEq)]
pub struct Difference<'a> {
    pub path: FieldPath,
    pub before: Option<&'a Value>,
    pub after: Option<&'a Value>,
}

/// The smallest fields that differ. Named list items are paired by name, so an insertion is one difference.
pub fn differences<'a>(before: &'a Value, after: &'a Value) -> Vec<Difference<'a>> {
    let mut found = Vec::new();
    compare(FieldPath::default(), Some(before), Some(after), &mut found);
    found
}

fn compare<'a>(path: FieldPath, before: Option<&'a Value>, after: Option<&'a Value>, found: &mut Vec<Difference<'a>>) {
    match (before, after) {
        _ if before == after => {}
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                compare(path.clone().key(key), old.get(key), new.get(key), found);
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) => match (names(old), names(new)) {
            (Some(old_names), Some(new_names)) if !reordered(&old_names, &new_names) => {
                let item = |items: &'a [Value], names: &[&str], name| items.get(names.iter().position(|n| *n == name)?);
                for name in old_names.iter().filter(|name| !new_names.contains(name)).chain(&new_names) {
                    compare(
                        path.clone().named(name),
                        item(old, &old_names, *name),
                        item(new, &new_names, *name),
                        found,
                    );
                }
            }
            (None, None) if old.len() == new.len() && old.iter().all(Value::is_object) => {
                for (index, (old, new)) in old.iter().zip(new).enumerate() {
                    compare(path.clone().index(index), Some(old), Some(new), found);
                }
            }
            _ => found.push(Difference { path, before, after }),
        },
        _ => found.push(Difference { path, before, after }),
    }
}

/// The names of the items, if each has its own.
fn names(items: &[Value]) -> Option<Vec<&str>> {
    let names: Vec<&str> = items.iter().map(|item| item["name"].as_str()).collect::<Option<_>>()?;
    (names.iter().collect::<BTreeSet<_>>().len() == names.len()).then_some(names)
}

/// Order matters: init containers run in it, and a variable can only use those before it.
fn reordered(old: &[&str], new: &[&str]) -> bool {
    !old.iter().filter(|name| new.contains(name)).eq(new.iter().filter(|name| old.contains(name)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn paths(before: Value, after: Value) -> Vec<String> {
        differences(&before, &after).iter().map(|difference| difference.path.to_string()).collect()
    }

    #[test]
    fn an_inserted_item_is_one_difference_and_a_new_order_is_seen() {
        let env = |names: &[&str]| json!({"env": names.iter().map(|name| json!({"name": name})).collect::<Value>()});
        assert_eq!(paths(env(&["a", "c"]), env(&["a", "b", "c"])), ["env[name=b]"]);
        assert_eq!(paths(env(&["a", "c"]), env(&["c", "a"])), ["env"]);
    }
}
