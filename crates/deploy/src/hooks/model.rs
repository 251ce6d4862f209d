//! What a hook is, whichever tool it was written for.

use ashore_report::ObjectKey;
use serde_json::Value;

/// On a hook among manifests: a digest of the objects that it ran for. So it runs again when they change, and not otherwise.
pub(crate) const STAMP: &str = "ashore.dev/sync";

/// When a hook's object is deleted again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CleanUp {
    pub on_success: bool,
    pub on_failure: bool,
}

impl CleanUp {
    pub fn applies(self, has_succeeded: bool) -> bool {
        if has_succeeded { self.on_success } else { self.on_failure }
    }
}

/// Whether it does its work by being created.
pub(crate) fn runs(key: &ObjectKey) -> bool {
    matches!(key.kind.parts(), ("batch", "Job") | ("", "Pod") | ("argoproj.io", "Workflow"))
}

pub(crate) fn stamp_of(object: &Value) -> Option<&str> {
    object["metadata"]["annotations"][STAMP].as_str()
}

/// For a pod or a Workflow. A Job has no phase.
pub(crate) fn is_failed_hook(live: &Value) -> bool {
    stamp_of(live).is_some() && matches!(live["status"]["phase"].as_str(), Some("Failed" | "Error"))
}

pub(crate) fn is_running_hook(live: &Value) -> bool {
    stamp_of(live).is_some() && live["status"]["phase"] == "Running"
}
