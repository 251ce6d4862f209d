//! How far a controller has come with one commit, by the status of its objects. It does no I/O.

use std::collections::HashSet;

use ashore_health::{
    Target, View, WorkloadKind,
    gitops::{AppKind, Commits, commit_in, descendants, is_automated, keeper},
};
use ashore_report::{Code, Ends, Finding, GroupKind, ObjectKey};
use ashore_syntax::Json;
use jiff::Timestamp;
use serde_json::Value;

use crate::{
    argo::application::is_blank,
    flux::{dependencies, source::key_of_source},
    sources::{git::Revision, mirror::normalised},
};

/// In Argo CD's `ComparisonError`, what says that no commit would do better.
const FETCH_FAULTS: [&str; 6] = [
    "failed to list refs",
    "authentication required",
    "repository not found",
    "unable to resolve",
    "dial tcp",
    "git fetch",
];

#[derive(Default)]
pub(crate) struct SyncState {
    /// The commits that the statuses name, of which the caller knows whether they count.
    pub commits: HashSet<String>,
    /// Whether the cluster has the commit.
    pub is_applied: bool,
    /// What is still to happen, if anything is.
    pub awaited: Option<String>,
    /// Why the controller has stopped. One that does not end at once may yet clear.
    pub faults: Vec<Finding>,
    /// Those that are known to be as the commit has them.
    pub workloads: Vec<Target>,
}

pub(crate) struct SyncJudge<'a> {
    pub view: &'a View<'a>,
    /// The wanted commit, and those that are known to come after it.
    pub counts: &'a dyn Fn(&str) -> bool,
    pub began: Timestamp,
    pub state: SyncState,
}

fn condition<'a>(app: &'a Value, kind: &str) -> &'a Value {
    app["status"]["conditions"].items().iter().find(|own| own["type"] == kind).unwrap_or(&Value::Null)
}

fn is_observed(app: &Value) -> bool {
    app["status"]["observedGeneration"] == app["metadata"]["generation"]
        || condition(app, "Ready")["observedGeneration"] == app["metadata"]["generation"]
}

/// Whether its status is about its spec as that is now.
fn is_current(app: &Value) -> bool {
    if app["kind"] != "Application" {
        return app["status"]["observedGeneration"] == app["metadata"]["generation"];
    }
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

/// Two apps with the same get the same commits.
fn source_of(key: &ObjectKey, app: &Value) -> String {
    let of_argo = [&app["spec"]["source"]]
        .into_iter()
        .chain(app["spec"]["sources"].items())
        .find(|own| own.is_object() && own["chart"].is_null());
    of_argo.map_or_else(
        || format!("{:?}", key_of_source(key, app)),
        |own| format!("{} {}", normalised(own["repoURL"].text()), Revision::parse(own["targetRevision"].text())),
    )
}

impl SyncJudge<'_> {
    pub fn judge(mut self, asked: &ObjectKey) -> SyncState {
        let Some(object) = self.view.object(asked).found() else {
            return SyncState { awaited: Some(format!("{asked} does not exist yet")), ..self.state };
        };
        let is_a_release = AppKind::of(asked) == Some(AppKind::HelmRelease);
        let key = if is_a_release { keeper(asked, object) } else { Some(asked.clone()) };
        let Some((key, app)) = key.and_then(|key| self.view.object(&key).found().map(|app| (key, app))) else {
            self.stop(
                asked,
                format!("no Kustomization manages {asked}, so its commit is unknown"),
                "leave out --revision",
                Ends::AtOnce,
            );
            return SyncState { awaited: Some("its Kustomization is unknown".into()), ..self.state };
        };
        let is_written = self.has_its_spec(&key, app) && self.follow(&key, app, !is_a_release);
        self.state.is_applied = is_written;
        if !is_written {
            self.follow_dependencies(&key, app, &mut HashSet::new());
        }
        if is_a_release && is_written {
            // The other objects of its Kustomization are none of its business.
            (self.state.awaited, self.state.faults) = (None, Vec::new());
            self.follow_release(asked, object);
        }
        if is_written {
            self.follow_descendants(asked, &source_of(&key, app));
        }
        self.state
    }

    /// The commit may change the app itself, and then the app that keeps it has to write that first.
    fn has_its_spec(&mut self, key: &ObjectKey, app: &Value) -> bool {
        let Some(above) = keeper(key, app).filter(|above| above != key) else { return true };
        let parent = self.view.object(&above).found().filter(|own| source_of(&above, own) == source_of(key, app));
        let Some(parent) =
            parent.filter(|own| own["spec"]["suspend"] != true && (own["kind"] != "Application" || is_automated(own)))
        else {
            return true;
        };
        let mut aside = SyncJudge { state: SyncState::default(), ..*self };
        // An app of apps may stay out of sync for the sake of another child.
        let is_this_one = |own: &&Value| own["kind"] == app["kind"] && own["name"] == key.name;
        let is_in_sync =
            parent["status"]["resources"].items().iter().find(is_this_one).is_some_and(|own| own["status"] == "Synced");
        let is_seen = aside.any_counts(&Vec::from_iter(commit_in(parent["status"]["sync"]["revision"].text())));
        let is_written = (is_in_sync && is_seen) || aside.follow(&above, parent, false);
        self.state.commits.extend(aside.state.commits);
        if !is_written {
            self.state.faults.extend(aside.state.faults);
            self.wait_for(format!("{above}, which manages {key}, has yet to sync the commit"));
        }
        is_written
    }

    /// For an app with a source of its own, whose spec the commit may have changed. True once it has caught up.
    fn follow_spec(&mut self, key: &ObjectKey, app: &Value) -> bool {
        let (ready, operation) = (condition(app, "Ready"), &app["status"]["operationState"]);
        let (is_done, fault) = if app["kind"] == "Application" {
            let is_synced = app["status"]["sync"]["status"] == "Synced" || !is_automated(app);
            let has_failed = is_current(app) && !is_synced && matches!(operation["phase"].text(), "Failed" | "Error");
            let error = Some(&condition(app, "ComparisonError")["message"]).filter(|message| message.is_string());
            (
                is_current(app) && is_synced && operation["phase"] != "Running",
                error.or(has_failed.then_some(&operation["message"])),
            )
        } else {
            let has_failed = is_observed(app) && ready["status"] == "False" && ready["reason"] != "DependencyNotReady";
            (
                app["spec"]["suspend"] == true || (is_current(app) && ready["status"] == "True"),
                has_failed.then_some(&ready["message"]),
            )
        };
        if !is_done {
            self.wait_for(format!("{key} has yet to sync"));
            fault.into_iter().for_each(|message| self.fail(key, "has failed to sync", message, Ends::AfterGrace));
        }
        is_done
    }

    fn any_counts(&mut self, commits: &[&str]) -> bool {
        self.state.commits.extend(commits.iter().map(|commit| (*commit).to_owned()));
        commits.iter().any(|commit| (self.counts)(commit))
    }

    fn stop(&mut self, key: &ObjectKey, cause: String, fix: &str, ends: Ends) {
        self.state.faults.push(Finding::new(Code::SyncStopped, cause, fix).on(key).ending(ends));
    }

    fn fail(&mut self, key: &ObjectKey, cause: &str, message: &Value, ends: Ends) {
        let finding = Finding::new(
            Code::SyncStopped,
            format!("{key} {cause}"),
            "correct what the controller says above, and push that",
        );
        self.state.faults.push(finding.on(key).ending(ends).quoting(message.text().lines().take(8)));
    }

    fn wait_for(&mut self, what: String) {
        self.state.awaited.get_or_insert(what);
    }

    /// True once the app's objects have been written as the commit has them.
    fn follow(&mut self, key: &ObjectKey, app: &Value, runs_its_workloads: bool) -> bool {
        let Commits { attempted, applied, .. } = Commits::of(app);
        let (is_attempted, is_applied) = (
            self.any_counts(&attempted),
            self.any_counts(&applied) && (is_current(app) || app["spec"]["suspend"] == true),
        );
        if !is_applied {
            let at = applied.first().map(|commit| format!(", and has {commit:.7}")).unwrap_or_default();
            self.wait_for(if is_attempted {
                format!("{key} is syncing the commit")
            } else {
                format!("{key} has yet to see the commit{at}")
            });
        }
        if app["kind"] == "Application" {
            return self.follow_application(key, app, is_attempted, is_applied);
        }
        let (ready, reconciling) = (condition(app, "Ready"), condition(app, "Reconciling"));
        match (ready["status"] == "False" && is_attempted && !is_applied, ready["reason"].text()) {
            _ if is_applied => return true,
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

    fn follow_application(&mut self, key: &ObjectKey, app: &Value, is_attempted: bool, is_applied: bool) -> bool {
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

    /// A Kustomization does not begin before those that it depends on are ready.
    fn follow_dependencies(&mut self, key: &ObjectKey, app: &Value, seen: &mut HashSet<ObjectKey>) {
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
    fn follow_release(&mut self, key: &ObjectKey, release: &Value) -> Option<Timestamp> {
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

    /// A workload counts only once its own app has written it, since the commit may be the one that mends it.
    fn follow_descendants(&mut self, top: &ObjectKey, source: &str) {
        let mut written = HashSet::from([top.clone()]);
        for (parent, member) in descendants(self.view, top) {
            let Some(object) = self.view.object(&member.key).found().filter(|_| written.contains(&parent)) else {
                continue;
            };
            match AppKind::of(&member.key) {
                Some(AppKind::Kustomization | AppKind::Application) if source_of(&member.key, object) == source => {
                    written.extend(self.follow(&member.key, object, true).then_some(member.key));
                }
                Some(AppKind::Kustomization | AppKind::Application) => {
                    written.extend(self.follow_spec(&member.key, object).then_some(member.key));
                }
                Some(kind) => {
                    if kind == AppKind::HelmRelease {
                        self.follow_release(&member.key, object);
                    }
                    written.insert(member.key);
                }
                None if self.is_written_by(&parent, object) => self.state.workloads.push(member),
                None => {}
            }
        }
    }

    fn is_written_by(&self, parent: &ObjectKey, workload: &Value) -> bool {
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

#[cfg(test)]
mod tests {
    use ashore_health::{HealthRules, Snapshot};
    use serde_json::json;

    use super::*;

    fn outcome(objects: Vec<Value>) -> String {
        let mut snapshot = Snapshot::default();
        let (key, rules) = (ObjectKey::of(&objects[0]).unwrap(), HealthRules::default());
        objects.into_iter().for_each(|object| snapshot.insert(object));
        let view = View::new(&snapshot, &rules, Timestamp::now());
        let counts = |commit: &str| commit.starts_with('b');
        let state = SyncJudge { view: &view, counts: &counts, began: Timestamp::now(), state: SyncState::default() }
            .judge(&key);
        state.faults.first().map(|fault| fault.cause.clone()).or(state.awaited).unwrap_or("done".into())
    }

    fn object(api_version: &str, kind: &str, spec: Value, status: Value) -> Value {
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "shop", "namespace": "n"}, "spec": spec, "status": status})
    }

    #[test]
    fn a_kustomization_is_judged_only_by_what_it_says_of_the_wanted_commit() {
        let [old, new] = ["a", "b"].map(|letter| format!("main@sha1:{}", letter.repeat(40)));
        let failed = |reason: &str| json!([{"type": "Ready", "status": "False", "reason": reason}]);
        let state = |attempted: &str, applied: &str, conditions: Value| json!({"lastAttemptedRevision": attempted, "lastAppliedRevision": applied, "conditions": conditions});
        let unfetched = json!({"conditions": failed("GitOperationFailed")});
        for (is_suspended, status, of_source, expected) in [
            (false, state(&new, &new, json!([])), json!({}), "done"),
            (true, state(&new, &new, json!([])), unfetched.clone(), "done"),
            (
                false,
                state(&old, &old, failed("BuildFailed")),
                json!({}),
                "Kustomization/shop has yet to see the commit, and has aaaaaaa",
            ),
            (false, state(&new, &old, failed("BuildFailed")), json!({}), "Kustomization/shop cannot be built"),
            (
                false,
                state(&old, &old, failed("ArtifactFailed")),
                json!({"artifact": {"revision": new}}),
                "Kustomization/shop cannot be built",
            ),
            (true, state(&old, &old, json!([])), json!({}), "Kustomization/shop is suspended"),
            (false, state(&old, &old, json!([])), unfetched, "GitRepository/shop cannot be fetched"),
        ] {
            let spec = json!({"suspend": is_suspended, "sourceRef": {"kind": "GitRepository", "name": "shop"}});
            let app = object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", spec, status);
            assert_eq!(
                outcome(vec![app, object("source.toolkit.fluxcd.io/v1", "GitRepository", json!({}), of_source)]),
                expected
            );
        }
    }

    #[test]
    fn an_app_of_apps_waits_for_a_child_whose_chart_the_commit_has_changed() {
        let resources = json!([{"group": "argoproj.io", "version": "v1alpha1", "kind": "Application", "namespace": "n", "name": "db"}]);
        let status = json!({"sync": {"status": "Synced", "revision": "b".repeat(40)}, "resources": resources});
        let parent = object(
            "argoproj.io/v1alpha1",
            "Application",
            json!({"source": {"repoURL": "https://git.example/a"}}),
            status,
        );
        for (compared, expected) in [("1.0.0", "Application/db has yet to sync"), ("2.0.0", "done")] {
            let spec = json!({"source": {"chart": "db", "targetRevision": "2.0.0", "helm": {}}, "syncPolicy": {"automated": {}}});
            let sync =
                json!({"status": "Synced", "comparedTo": {"source": {"chart": "db", "targetRevision": compared}}});
            let mut child = object("argoproj.io/v1alpha1", "Application", spec, json!({"sync": sync}));
            child["metadata"]["name"] = "db".into();
            assert_eq!(outcome(vec![parent.clone(), child]), expected);
        }
    }

    #[test]
    fn so_is_an_application() {
        let [old, new] = ["a", "b"].map(|letter| letter.repeat(40));
        let operation = |phase: &str, commit: &str| json!({"phase": phase, "syncResult": {"revision": commit}});
        let error = |message: &str| json!([{"type": "ComparisonError", "message": message}]);
        for (status, expected) in [
            (
                json!({"sync": {"status": "Synced", "revision": new}, "operationState": operation("Succeeded", &old)}),
                "done",
            ),
            (
                json!({"sync": {"status": "Synced", "revision": new}, "operationState": operation("Running", &new)}),
                "is syncing the commit",
            ),
            (
                json!({"sync": {"status": "OutOfSync", "revision": new}, "operationState": operation("Failed", &old)}),
                "has yet to see the commit",
            ),
            (json!({"operationState": operation("Failed", &new)}), "has failed to sync"),
            (
                json!({"sync": {"status": "Synced", "revision": new}, "operationState": operation("Failed", &new)}),
                "has failed to sync",
            ),
            (
                json!({"sync": {"status": "Synced", "revision": new, "comparedTo": {"source": {"path": "earlier"}}}}),
                "has yet to see the commit, and has bbbbbbb",
            ),
            (json!({"sync": {"status": "Synced", "revision": new}, "health": {"status": "Degraded"}}), "is degraded"),
            (json!({"conditions": error("kustomize build failed")}), "has yet to see the commit"),
            (json!({"conditions": error("kustomize build failed"), "sync": {"revision": new}}), "cannot be rendered"),
            (json!({"conditions": error("rpc error: Authentication required")}), "cannot fetch its source"),
        ] {
            let app = object("argoproj.io/v1alpha1", "Application", json!({"syncPolicy": {"automated": {}}}), status);
            assert_eq!(outcome(vec![app]).trim_start_matches("Application/shop "), expected);
        }
    }
}
