//! What a field held before it got a secret value. That was a secret too, and one that no source holds any more.

use std::collections::HashSet;

use serde_json::Value;

use super::MASK;

/// Masks whatever `before` has that `after` does not, line by line. The names of a list's items stay.
pub(super) fn withhold(before: &mut Value, after: Option<&Value>) {
    let mut kept = HashSet::new();
    if let Some(after) = after {
        gather(after, &mut kept);
    }
    mask_all_but(before, &kept);
}

/// The lines and numbers of `after` that `before` does not have.
pub(super) fn added(before: &Value, after: &Value) -> Value {
    let (mut old, mut new) = (HashSet::new(), HashSet::new());
    gather(before, &mut old);
    gather(after, &mut new);
    new.difference(&old).cloned().collect()
}

fn gather(value: &Value, lines: &mut HashSet<String>) {
    match value {
        Value::String(text) => lines.extend(text.lines().map(str::to_owned)),
        Value::Array(items) => items.iter().for_each(|item| gather(item, lines)),
        Value::Object(map) => map.values().for_each(|field| gather(field, lines)),
        other => _ = lines.insert(other.to_string()),
    }
}

fn mask_all_but(value: &mut Value, kept: &HashSet<String>) {
    match value {
        Value::String(text) => {
            let is_kept = |line: &str| line.is_empty() || kept.contains(line);
            *text = text.split('\n').map(|line| if is_kept(line) { line } else { MASK }).collect::<Vec<_>>().join("\n");
        }
        Value::Array(items) => items.iter_mut().for_each(|item| mask_all_but(item, kept)),
        Value::Object(map) => {
            map.iter_mut().filter(|(key, _)| *key != "name").for_each(|(_, field)| mask_all_but(field, kept));
        }
        Value::Number(number) if !kept.contains(&number.to_string()) => *value = MASK.into(),
        _ => {}
    }
}
