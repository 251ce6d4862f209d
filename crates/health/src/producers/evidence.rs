//! How sure it is that one object creates another.

use ashore_report::ObjectKey;
use serde_json::Value;

pub(super) type Objects<'a> = [(&'a ObjectKey, &'a Value)];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    /// Nothing rules it out. That is enough to keep waiting while the producer is not ready.
    Possible,
    /// Its names, its command or its permissions point to it. That is enough to drop a warning, or to defer a step.
    Likely,
    /// A field of a known meaning says so.
    Declared,
}

/// Whether `text` is a whole value anywhere in `value`.
pub(super) fn has_text(value: &Value, text: &str) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(|field| has_text(field, text)),
        Value::Array(items) => items.iter().any(|item| has_text(item, text)),
        _ => value == text,
    }
}
