//! How far a controller has come with one commit, by the status of its objects. It does no I/O.

mod argo;
mod flux;

use std::collections::HashSet;

use ashore_health::{
    Target, View,
    gitops::{AppKind, Commits, commit_in, descendants, is_automated, keeper},
};
use ashore_report::{Code, Ends, Finding, ObjectKey};
use ashore_syntax::Json;
use jiff::Timestamp;
use serde_json::Value;

use crate::{
    flux::source::key_of_source,
    sources::{git::Revision, mirror::normalised},
};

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
    if app["kind"] == "Application" {
        argo::has_compared_its_sources(app)
    } else {
        app["status"]["observedGeneration"] == app["metadata"]["generation"]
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
            self.follow_application(key, app, is_attempted, is_applied)
        } else {
            is_applied || self.follow_kustomization(key, app, is_attempted, runs_its_workloads)
        }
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
}

#[cfg(test)]
mod tests;
