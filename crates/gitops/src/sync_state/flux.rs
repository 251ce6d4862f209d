//! What the status of a Kustomization, a HelmRelease and their sources says.

use std::collections::HashSet;

use ashore_health::gitops::commit_in;
use ashore_report::{Code, Ends, Finding, ObjectKey};
use ashore_syntax::Json;
use jiff::Timestamp;
use serde_json::Value;

use super::{SyncJudge, SyncState, condition, is_current, is_observed, source_of};
use crate::flux::{dependencies, source::key_of_source};

impl SyncJudge<'_> {
    /// For one that does not report the commit as applied. True if it has written its objects all the same.
    pub(super) fn follow_kustomization(
        &mut self,
        key: &ObjectKey,
        app: &Value,
        is_attempted: bool,
        runs_its_workloads: bool,
    ) -> bool {
        let (ready, reconciling) = (condition(app, "Ready"), condition(app, "Reconciling"));
        match (ready["status"] == "False" && is_attempted, ready["reason"].text()) {
            _ if app["spec"]["suspend"] == true => {
                self.stop(key, format!("{key} is suspended"), "resume it, as with flux resume", Ends::AtOnce)
            }
            (true, "BuildFailed" | "ArtifactFailed") => {
                self.fail(key, "cannot be built", &ready["message"], Ends::AtOnce)
            }
            (true, "HealthCheckFailed") if runs_its_workloads => {
                self.fail(key, "has failed its health checks", &ready["message"], Ends::AfterGrace)
            }
            (true, "ReconciliationFailed" | "PruneFailed" | "AccessDenied") => {
                self.fail(key, "cannot be applied", &ready["message"], Ends::AfterGrace)
            }
            // Flux looks for the path before it notes the revision.
            (_, "ArtifactFailed") if self.has_the_commit(&key_of_source(key, app)) => {
                self.fail(key, "cannot be built", &ready["message"], Ends::AfterGrace);
            }
            _ if !is_attempted => self.follow_source(&key_of_source(key, app)),
            _ => {}
        }
        is_attempted
            && (ready["reason"] == "HealthCheckFailed" || reconciling["message"].text().contains("health checks"))
    }

    fn has_the_commit(&mut self, source: &ObjectKey) -> bool {
        let revision =
            self.view.object(source).found().and_then(|own| commit_in(own["status"]["artifact"]["revision"].text()));
        self.any_counts(&Vec::from_iter(revision))
    }

    fn follow_source(&mut self, key: &ObjectKey) {
        let Some(source) = self.view.object(key).found().filter(|_| !self.has_the_commit(key)) else { return };
        let ready = condition(source, "Ready");
        if source["spec"]["suspend"] == true {
            self.stop(
                key,
                format!("{key} is suspended, so no commit is fetched"),
                "resume it, as with flux resume source",
                Ends::AtOnce,
            );
        } else if ready["status"] == "False" && is_observed(source) {
            let finding = Finding::new(
                Code::SyncStopped,
                format!("{key} cannot be fetched"),
                "correct its URL, its branch or its Secret",
            );
            self.state.faults.push(finding.on(key).quoting([ready["message"].text()]));
        }
    }

    /// A Kustomization does not begin before those that it depends on are ready.
    pub(super) fn follow_dependencies(&mut self, key: &ObjectKey, app: &Value, seen: &mut HashSet<ObjectKey>) {
        if condition(app, "Ready")["reason"] != "DependencyNotReady" {
            return;
        }
        for other in dependencies(key, app).into_iter().filter(|other| seen.insert(other.clone())).collect::<Vec<_>>() {
            let Some(own) =
                self.view.object(&other).found().filter(|own| source_of(&other, own) == source_of(key, app))
            else {
                continue;
            };
            if self.follow(&other, own, true) {
                self.follow_descendants(&other, &source_of(key, app));
            }
            self.follow_dependencies(&other, own, seen);
        }
    }

    /// Returns when its current install or upgrade began, if one is under way or due.
    pub(super) fn follow_release(&mut self, key: &ObjectKey, release: &Value) -> Option<Timestamp> {
        let ready = condition(release, "Ready");
        let is_current = is_current(release);
        if is_observed(release) && ready["status"] == "False" && ready["reason"] != "DependencyNotReady" {
            self.fail(key, "has failed", &ready["message"], Ends::AfterGrace);
            self.follow_source(&key_of_source(key, release));
        } else if !is_current && release["spec"]["suspend"] == true {
            self.stop(key, format!("{key} is suspended"), "resume it, as with flux resume", Ends::AtOnce);
        } else if is_current && ready["status"] == "True" {
            return None;
        }
        self.wait_for(format!("{key} is not ready yet"));
        let began = condition(release, "Reconciling")["lastTransitionTime"].time().filter(|_| is_observed(release));
        Some(began.unwrap_or(Timestamp::MAX))
    }

    pub(super) fn is_written_by(&self, parent: &ObjectKey, workload: &Value) -> bool {
        let Some(release) = self.view.object(parent).found().filter(|own| own["kind"] == "HelmRelease") else {
            return true;
        };
        let mut aside = SyncJudge { state: SyncState::default(), ..*self };
        let Some(began) = aside.follow_release(parent, release) else { return true };
        let writes =
            workload["metadata"]["managedFields"].items().iter().filter(|own| own["manager"] == "helm-controller");
        !aside.state.faults.is_empty() || writes.filter_map(|own| own["time"].time()).any(|time| time >= began)
    }
}
