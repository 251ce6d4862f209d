//! What the status of an Application says.

use ashore_health::{
    Target, WorkloadKind,
    gitops::{commit_in, is_automated},
};
use ashore_report::{Ends, GroupKind, ObjectKey};
use ashore_syntax::Json;
use serde_json::Value;

use super::{SyncJudge, condition};
use crate::argo::application::is_blank;

/// In Argo CD's `ComparisonError`, what says that no commit would do better.
const FETCH_FAULTS: [&str; 6] = [
    "failed to list refs",
    "authentication required",
    "repository not found",
    "unable to resolve",
    "dial tcp",
    "git fetch",
];

pub(super) fn has_compared_its_sources(app: &Value) -> bool {
    let compared = &app["status"]["sync"]["comparedTo"];
    let sources =
        |own: &Value| without_blanks(if own["sources"].items().is_empty() { &own["source"] } else { &own["sources"] });
    compared.is_null() || sources(compared) == sources(&app["spec"])
}

/// Argo CD leaves out an empty field when it copies a source.
fn without_blanks(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(without_blanks).collect(),
        Value::Object(fields) => fields
            .iter()
            .filter(|(_, own)| !is_blank(own))
            .map(|(key, own)| (key.clone(), without_blanks(own)))
            .collect(),
        _ => value.clone(),
    }
}

impl SyncJudge<'_> {
    pub(super) fn follow_application(
        &mut self,
        key: &ObjectKey,
        app: &Value,
        is_attempted: bool,
        is_applied: bool,
    ) -> bool {
        let (operation, error) = (&app["status"]["operationState"], condition(app, "ComparisonError"));
        let is_running = is_attempted && operation["phase"] == "Running";
        let is_seen = self.any_counts(&Vec::from_iter(commit_in(app["status"]["sync"]["revision"].text())));
        let is_unfetched = FETCH_FAULTS.iter().any(|words| error["message"].text().to_lowercase().contains(words));
        // The commit may be the very one that mends an earlier one.
        let is_about_the_commit = is_seen || error["lastTransitionTime"].time() > Some(self.began);
        if is_attempted && matches!(operation["phase"].text(), "Failed" | "Error") {
            // A hook that runs after the sync leaves it Synced when it fails.
            self.wait_for(format!("the sync of {key} has failed"));
            self.fail(key, "has failed to sync", &operation["message"], Ends::AfterGrace);
        } else if is_running && operation["retryCount"].count() > 0 {
            self.fail(key, "has failed to sync, and is trying again", &operation["message"], Ends::AfterGrace);
        } else if error.is_object() && !is_applied && (is_unfetched || is_about_the_commit) {
            self.fail(
                key,
                if is_unfetched { "cannot fetch its source" } else { "cannot be rendered" },
                &error["message"],
                Ends::AtOnce,
            );
        } else if !is_applied && !is_attempted && !is_automated(app) && app["operation"].is_null() {
            self.stop(
                key,
                format!("{key} has no automated sync, and nobody has started one"),
                "start it, as with argocd app sync",
                Ends::AfterGrace,
            );
        }
        let health = &app["status"]["health"];
        if is_applied && matches!(health["status"].text(), "Degraded" | "Missing" | "Progressing") {
            self.wait_for(format!("Argo CD calls {key} {}", health["status"].text()));
        }
        if is_applied && health["status"] == "Degraded" {
            self.fail(key, "is degraded", &health["message"], Ends::AfterGrace);
        }
        if is_running {
            self.wait_for(format!("{key} is syncing the commit"));
        }
        for own in operation["syncResult"]["resources"].items().iter().filter(|_| is_attempted) {
            let target = GroupKind::new(own["group"].text(), own["kind"].text())
                .named(own["namespace"].text(), own["name"].text());
            let is_there =
                if own["hookType"].is_string() { own["hookPhase"] != "Succeeded" } else { own["status"] == "Synced" };
            if is_there
                && WorkloadKind::of(&target.kind).is_some()
                && ashore_health::gitops::other_cluster(app).is_none()
            {
                let api_version = format!("{}/{}", own["group"].text(), own["version"].text());
                self.state.workloads.push(Target::new(target, api_version.trim_start_matches('/')));
            }
        }
        is_applied
    }
}
