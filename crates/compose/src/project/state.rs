//! What the record knows of a project's containers. It is written before they are touched, and a rollback does not rewind it.

use std::collections::BTreeMap;

use ashore_engine::Context;
use ashore_report::ObjectKey;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Those of one container, by where it mounts them.
pub(crate) type AnonymousVolumes = BTreeMap<String, String>;

/// Each by the name of the service.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ProjectState {
    /// Those of each of its containers, by which they are found again once no container has them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub anonymous_volumes: BTreeMap<String, Vec<AnonymousVolumes>>,
    /// For a one-shot that a rollback has not run again, a hash of its settings and its image.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub passed_over: BTreeMap<String, String>,
    /// For a service whose hash only `up` can make, that of its settings beside the label of its containers.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labelled: BTreeMap<String, String>,
}

impl ProjectState {
    pub fn recorded(context: &Context<'_>, project: &ObjectKey) -> Self {
        serde_json::from_value(context.recorded_state(project)).unwrap_or_default()
    }

    pub fn to_record(&self) -> Value {
        if *self == Self::default() { Value::Null } else { json!(self) }
    }
}
