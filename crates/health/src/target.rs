use std::time::Duration;

use ashore_report::ObjectKey;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{WorkloadKind, model::Json};

/// With `"false"`, the object's health is no part of a verdict.
pub const WAIT_ANNOTATION: &str = "ashore.dev/wait";

/// An object to assess.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Target {
    pub key: ObjectKey,
    pub api_version: String,
    /// Whether its kind declares a status.
    pub has_status: bool,
    /// Whether the user asked for this very object, which makes a doubt about it worth a mention.
    pub named: bool,
    pub written: Option<Written>,
    pub intent: Option<Intent>,
    /// Its own limit, in place of `--timeout`.
    pub timeout: Option<Duration>,
    /// Its manifest does not suspend it, so a suspension is someone else's, and is waited out.
    pub is_meant_to_run: bool,
    /// The deploy changed configuration that its pods read only when they next start.
    pub has_new_config: bool,
    /// It is a pod that passes by succeeding, and not by being ready.
    pub must_end: bool,
}

impl Target {
    pub fn new(key: ObjectKey, api_version: &str) -> Self {
        Self {
            key,
            api_version: api_version.into(),
            has_status: false,
            named: false,
            written: None,
            intent: None,
            timeout: None,
            is_meant_to_run: false,
            has_new_config: false,
            must_end: false,
        }
    }
}

/// What a deploy meant by its pod template, to tell whether a later one still has that. Both are JSON text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Intent {
    /// The template as it was sent, with no defaults and none of the fields that are left to others.
    pub sent: String,
    /// The one that it replaced, if it replaced one.
    pub replaced: Option<String>,
}

/// The object as a deploy left it, to tell that revision from a later one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Written {
    pub uid: String,
    pub generation: u64,
    /// The pod template of a built-in kind, as JSON text.
    pub template: String,
    pub(crate) limits: RolloutLimits,
}

/// The settings of a workload that let its rollout rest with pods left to update.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RolloutLimits {
    pub is_at_zero: bool,
    pub is_paused: bool,
    pub is_on_delete: bool,
    pub partition: u64,
}

impl RolloutLimits {
    pub fn of(object: &Value) -> Self {
        let spec = &object["spec"];
        Self {
            is_at_zero: spec["replicas"] == 0,
            is_paused: spec["paused"] == true,
            is_on_delete: spec["updateStrategy"]["type"] == "OnDelete",
            partition: spec["updateStrategy"]["rollingUpdate"]["partition"].count(),
        }
    }
}

impl Written {
    pub fn of(key: &ObjectKey, object: &Value) -> Self {
        let path = WorkloadKind::built_in(&key.kind).map(WorkloadKind::template_path);
        let template = path.and_then(|path| path.get(object)).map(Value::to_string).unwrap_or_default();
        let (uid, generation) = (object.uid().into(), object["metadata"]["generation"].count());
        Self { uid, generation, template, limits: RolloutLimits::of(object) }
    }
}
