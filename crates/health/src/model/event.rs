use jiff::Timestamp;
use serde::Deserialize;

use super::Meta;

/// An event of the core API or of `events.k8s.io`, which names some fields differently.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Event {
    pub metadata: Meta,
    #[serde(alias = "regarding")]
    pub involved_object: Involved,
    #[serde(rename = "type")]
    kind: String,
    pub reason: String,
    #[serde(alias = "note")]
    pub message: String,
    #[serde(alias = "deprecatedCount")]
    count: Option<u32>,
    #[serde(alias = "deprecatedLastTimestamp")]
    last_timestamp: Option<Timestamp>,
    event_time: Option<Timestamp>,
    series: Option<Series>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Involved {
    pub uid: String,
    field_path: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Series {
    count: u32,
    last_observed_time: Option<Timestamp>,
}

impl Event {
    pub fn time(&self) -> Option<Timestamp> {
        let in_series = self.series.as_ref().and_then(|series| series.last_observed_time);
        in_series.or(self.last_timestamp).or(self.event_time).or(self.metadata.creation_timestamp)
    }

    pub fn count(&self) -> u32 {
        self.series.as_ref().map(|series| series.count).or(self.count).unwrap_or(1)
    }

    pub fn is_warning(&self) -> bool {
        self.kind == "Warning"
    }

    /// The container that it is about, from a path such as `spec.containers{web}`.
    pub fn container(&self) -> Option<&str> {
        self.involved_object.field_path.split_once('{')?.1.strip_suffix('}')
    }

    pub fn text(&self) -> &str {
        self.message.trim_start_matches("(combined from similar events): ").trim()
    }
}

impl std::fmt::Display for Event {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.count() {
            ..=1 => write!(f, "event {}: {}", self.reason, self.text()),
            times => write!(f, "event {} ({times} times): {}", self.reason, self.text()),
        }
    }
}
