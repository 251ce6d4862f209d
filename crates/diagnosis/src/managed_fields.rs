//! Who wrote a field, and when, from an object's managed fields.

use std::time::Duration;

use ashore_health::model::{Json, since};
use ashore_report::{FieldPath, Segment, text};
use jiff::Timestamp;
use serde_json::{Value, json};

/// A change that is older is not what has just gone wrong.
const JUST_BEFORE: Duration = Duration::from_secs(24 * 3600);

/// The latest write of one manager, and all the fields that it owns.
#[derive(Clone, Copy)]
pub(super) struct Write<'a> {
    pub manager: &'a str,
    pub time: Option<Timestamp>,
    pub fields: &'a Value,
}

impl Write<'_> {
    /// Only as deep as the path has names: an item that is given by its position stands for its list.
    pub fn owns(&self, path: &FieldPath) -> bool {
        let mut steps = path.0.iter().map_while(|step| match step {
            Segment::Key(key) => Some(format!("f:{key}")),
            Segment::Match(fields) => fields.first().map(|(key, value)| format!("k:{}", json!({key: value}))),
            Segment::Index(_) => None,
        });
        steps.try_fold(self.fields, |fields, step| fields.get(step)).is_some()
    }

    /// The keys of a Secret or a ConfigMap that it owns.
    pub fn keys(&self) -> Vec<&str> {
        let maps = ["f:data", "f:binaryData", "f:stringData"].map(|map| self.fields[map].as_object());
        maps.into_iter().flatten().flat_map(|map| map.keys()).filter_map(|key| key.strip_prefix("f:")).collect()
    }

    /// `3m ago by kubectl-edit`.
    pub fn when_and_who(&self, now: Timestamp) -> String {
        let when = self.time.map(|time| format!("{} ", ago(time, now))).unwrap_or_default();
        format!("{when}by {}", self.manager)
    }
}

pub(super) fn ago(time: Timestamp, now: Timestamp) -> String {
    format!("{} ago", text::duration(Duration::from_secs(since(Some(time), now).as_secs())))
}

pub(super) fn is_recent(time: Option<Timestamp>, now: Timestamp) -> bool {
    time.is_some() && since(time, now) < JUST_BEFORE
}

/// Oldest first, without the writes to the status.
pub(super) fn writes(object: &Value) -> Vec<Write<'_>> {
    let entries = object["metadata"]["managedFields"].items().iter().filter(|entry| entry["subresource"] != "status");
    let mut writes: Vec<_> = entries
        .map(|entry| Write { manager: entry["manager"].text(), time: entry["time"].time(), fields: &entry["fieldsV1"] })
        .collect();
    // Within one second, the one that owns less has edited what the other made.
    writes.sort_by_cached_key(|write| (write.time, std::cmp::Reverse(write.fields.to_string().len())));
    writes
}

pub(super) fn last_to_write<'a>(object: &'a Value, path: &FieldPath) -> Option<Write<'a>> {
    writes(object).into_iter().rfind(|write| write.owns(path))
}

/// The last write to the values of a Secret or a ConfigMap, to one of `keys` if there are any.
pub(super) fn last_edit<'a>(object: &'a Value, keys: &[&str]) -> Option<Write<'a>> {
    writes(object).into_iter().rfind(|write| write.keys().iter().any(|key| keys.is_empty() || keys.contains(key)))
}

/// Whether `write` changed what was there, and did not make it.
pub(super) fn is_an_edit(object: &Value, write: &Write) -> bool {
    write.time > object["metadata"]["creationTimestamp"].time()
        || writes(object).first().is_some_and(|first| first.manager != write.manager)
}
