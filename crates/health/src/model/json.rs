use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::Condition;

/// Reads JSON leniently: a field that is missing, or of the wrong type, is empty.
pub trait Json {
    fn text(&self) -> &str;
    fn count(&self) -> u64;
    fn items(&self) -> &[Value];
    fn time(&self) -> Option<Timestamp>;
    fn typed<'a, T: Deserialize<'a> + Default>(&'a self) -> T;
    fn name(&self) -> &str;
    fn uid(&self) -> &str;
    fn condition(&self, kind: &str) -> Option<Condition>;
}

impl Json for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn count(&self) -> u64 {
        self.as_u64().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn time(&self) -> Option<Timestamp> {
        self.as_str()?.parse().ok()
    }

    fn typed<'a, T: Deserialize<'a> + Default>(&'a self) -> T {
        T::deserialize(self).unwrap_or_default()
    }

    fn name(&self) -> &str {
        self["metadata"]["name"].text()
    }

    fn uid(&self) -> &str {
        self["metadata"]["uid"].text()
    }

    fn condition(&self, kind: &str) -> Option<Condition> {
        self["status"]["conditions"].items().iter().find(|condition| condition["type"] == kind).map(Condition::from)
    }
}
