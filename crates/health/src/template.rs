use ashore_report::{Difference, Segment, differences, text};
use serde_json::Value;

/// What differs between two pod templates, in a few words each: `env DB_PASSWORD`, `image :v1 → :v2`.
pub fn template_changes(before: &Value, after: &Value) -> Vec<String> {
    let only_container = after["spec"]["containers"].as_array().is_some_and(|containers| containers.len() == 1);
    let mut changes: Vec<_> =
        differences(before, after).iter().flat_map(|change| describe(change, only_container)).collect();
    changes.dedup();
    changes
}

fn describe(change: &Difference, only_container: bool) -> Vec<String> {
    let steps: Vec<&str> = change.path.0.iter().map(word).collect();
    match steps.as_slice() {
        ["metadata", "labels", "pod-template-hash"] | ["metadata", "creationTimestamp"] | ["$patch"] => Vec::new(),
        ["metadata", map, rest @ ..] => each(map.trim_end_matches('s'), rest, change),
        ["spec", "volumes", rest @ ..] => each("volume", rest, change),
        ["spec", list @ ("containers" | "initContainers"), name, field, rest @ ..] => {
            let whose = if only_container && *list == "containers" { String::new() } else { format!(" of {name}") };
            let what = match (*field, change.before.and_then(Value::as_str), change.after.and_then(Value::as_str)) {
                ("image", Some(old), Some(new)) => vec![image_change(old, new)],
                ("env", ..) => each("env", rest, change),
                ("resources", ..) => vec![steps[3..].join(".")],
                _ => vec![field.to_string()],
            };
            what.into_iter().map(|what| what + &whose).collect()
        }
        ["spec", "containers", rest @ ..] => each("container", rest, change),
        ["spec", "initContainers", rest @ ..] => each("init container", rest, change),
        ["spec", field, ..] | [field, ..] => vec![field.to_string()],
        [] => Vec::new(),
    }
}

fn word(segment: &Segment) -> &str {
    match segment {
        Segment::Key(key) => key,
        Segment::Match(fields) => fields.first().map_or("", |(_, value)| value),
        Segment::Index(_) => "",
    }
}

/// Names the changed item, or each item of a list or map that came or went whole.
fn each(noun: &str, rest: &[&str], change: &Difference) -> Vec<String> {
    let names: Vec<&str> = match (rest.first(), change.after.or(change.before)) {
        (Some(name), _) => vec![name],
        (None, Some(Value::Array(items))) => items.iter().filter_map(|item| item["name"].as_str()).collect(),
        (None, Some(Value::Object(map))) => map.keys().map(String::as_str).collect(),
        _ => Vec::new(),
    };
    names.into_iter().map(|name| format!("{noun} {name}")).collect()
}

/// Only the tags, where the rest is the same.
fn image_change(old: &str, new: &str) -> String {
    match (old.rsplit_once(':'), new.rsplit_once(':')) {
        (Some((repository, old)), Some((same, new))) if repository == same => {
            format!("image :{} → :{}", text::shorten(old, 24), text::shorten(new, 24))
        }
        _ => format!("image {old} → {new}"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn names_what_changed_and_no_values_but_the_image() {
        let before =
            json!({"spec": {"containers": [{"name": "web", "image": "a:1", "env": [{"name": "A", "value": "1"}]}]}});
        let after = json!({"spec": {
            "containers": [{"name": "web", "image": "a:2", "env": [{"name": "A", "value": "2"}], "readinessProbe": {}}],
            "volumes": [{"name": "data"}],
        }});
        assert_eq!(template_changes(&before, &after), ["env A", "image :1 → :2", "readinessProbe", "volume data"]);
    }
}
