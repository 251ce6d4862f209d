//! What has left the repository, and what its controller does about that.

use std::collections::{HashMap, HashSet, VecDeque};

use ashore_cluster::{CONCURRENCY, Cluster, Selection};
use ashore_deploy::{gitops::preview::Dropped, owner::SyncedApp};
use ashore_engine::DeleteReason;
use ashore_health::{
    Target,
    gitops::{AppKind, inventory, is_automated, keeper, other_cluster},
};
use ashore_manifest::Manifest;
use ashore_report::{Code, Failure, Finding, ObjectKey, text};
use ashore_syntax::Json;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use crate::{
    app::{App, Repository, title_of},
    argo::FINALIZER,
    flux::helm_release::{deployed, unless_forbidden},
    known,
};

/// How things were before the change.
pub(crate) enum Before<'a> {
    Live(&'a Cluster),
    /// The apps of another commit, by the cluster that has each one's definition and by its key, and the one at its path.
    Commit(HashMap<(Option<String>, ObjectKey), &'a App>, Option<&'a App>),
}

/// An app as it was.
struct Earlier {
    definition: Value,
    members: Vec<Target>,
    cluster: Option<String>,
}

impl<'a> Before<'a> {
    pub fn commit(base: &'a Repository) -> Self {
        Self::Commit(
            base.apps.iter().filter_map(|app| Some(((base.home_of(app), app.key()?.clone()), app))).collect(),
            base.apps.first(),
        )
    }

    fn of_commit(app: &App) -> Earlier {
        let is_a_hook = |own: &Manifest| ashore_health::gitops::hook_events(&own.body).is_some();
        let is_in_crds = |own: &Manifest| own.origin.as_ref().is_some_and(|origin| origin.is_in_crds_of_a_chart());
        let is_left = |own: &&Manifest| match app.kind {
            AppKind::HelmRelease => is_a_hook(own) || is_in_crds(own),
            AppKind::Application => is_a_hook(own),
            AppKind::Kustomization | AppKind::ApplicationSet => false,
        };
        let members = app.objects().iter().filter(|own| !is_left(own));
        Earlier {
            definition: app.definition.as_ref().map(|own| own.body.clone()).unwrap_or_default(),
            members: members.map(|own| Target::new(own.key.clone(), own.api_version())).collect(),
            cluster: app.cluster.clone(),
        }
    }

    async fn app(&self, home: &Option<String>, key: &ObjectKey) -> Result<Option<Earlier>, Failure> {
        let cluster = match self {
            Self::Commit(apps, _) => return Ok(apps.get(&(home.clone(), key.clone())).map(|app| Self::of_commit(app))),
            Self::Live(cluster) => cluster,
        };
        let Some(mut definition) = known::live(cluster, key).await? else { return Ok(None) };
        // Argo CD prunes no hook.
        if let Some(Value::Array(resources)) = definition.pointer_mut("/status/resources") {
            resources.retain(|own| own["hook"] != true);
        }
        let mut members = inventory(key, &definition);
        match AppKind::of(key) {
            Some(AppKind::HelmRelease) => {
                let release =
                    deployed(cluster, key, &definition, cluster.reporter()).await.or_else(unless_forbidden)?;
                members = release.map_or(members, |own| {
                    own.objects.iter().map(|own| Target::new(own.key.clone(), own.api_version())).collect()
                });
            }
            Some(AppKind::ApplicationSet) => {
                let all = known::list(
                    cluster,
                    &AppKind::Application.named("", "").kind,
                    &Selection::namespace(&key.namespace),
                )
                .await?;
                let is_its_own = |own: &&Value| {
                    own["metadata"]["ownerReferences"].items().iter().any(|owner| owner["uid"] == definition.uid())
                };
                members = all
                    .iter()
                    .filter(is_its_own)
                    .filter_map(|own| Some(Target::new(ObjectKey::of(own)?, own["apiVersion"].text())))
                    .collect();
            }
            _ => {}
        }
        Ok(Some(Earlier { cluster: other_cluster(&definition), definition, members }))
    }

    /// The path that was given is synced by an app that is in no file, which the live apps at that path name.
    async fn root(&self, root: &App) -> Result<Option<Earlier>, Failure> {
        let cluster = match self {
            Self::Commit(_, root) => return Ok(root.map(Self::of_commit)),
            Self::Live(cluster) => cluster,
        };
        for object in root.objects().iter().filter(|object| AppKind::of(&object.key).is_some()) {
            if let Some(key) = known::live(cluster, &object.key).await?.and_then(|live| keeper(&object.key, &live)) {
                // One file may be only a part of what that app syncs.
                let is_whole = |own: &Earlier| {
                    let spec = &own.definition["spec"];
                    let path = spec["path"].as_str().or(spec["source"]["path"].as_str()).unwrap_or_default();
                    std::path::absolute(&root.title)
                        .is_ok_and(|given| given.ends_with(path.trim_start_matches("./")) && given.is_dir())
                };
                return Ok(self.app(&None, &key).await?.filter(is_whole));
            }
        }
        Ok(None)
    }
}

/// Why an app that stays does not prune. With no definition, it is taken to.
fn why_not_pruned(kind: AppKind, app: &Value) -> Option<&'static str> {
    let (spec, policy) = (&app["spec"], &app["spec"]["syncPolicy"]);
    match kind {
        _ if app.is_null() => None,
        AppKind::Kustomization if spec["prune"] != true => Some("its Kustomization does not prune"),
        AppKind::Application if !is_automated(app) || policy["automated"]["prune"] != true => {
            Some("it stays until someone syncs with pruning")
        }
        AppKind::ApplicationSet if matches!(policy["applicationsSync"].text(), "create-only" | "create-update") => {
            Some("its ApplicationSet deletes nothing")
        }
        _ => None,
    }
}

/// Why an app that is deleted leaves its objects.
fn why_left_behind(kind: AppKind, app: &Value) -> Option<&'static str> {
    let spec = &app["spec"];
    let has_the_finalizer = app["metadata"]["finalizers"].items().iter().any(|name| name.text().starts_with(FINALIZER));
    match (kind, spec["deletionPolicy"].text()) {
        (AppKind::Kustomization | AppKind::HelmRelease, _) if spec["suspend"] == true => {
            Some("its app is suspended, and leaves it behind")
        }
        (AppKind::Kustomization, "Orphan") => Some("its Kustomization has deletionPolicy: Orphan"),
        (AppKind::Kustomization, "" | "MirrorPrune") => why_not_pruned(kind, app),
        (AppKind::Application, _) if !has_the_finalizer => {
            Some("its Application has no finalizer, and leaves it behind")
        }
        _ => None,
    }
}

/// Each object that `repository` no longer declares, with its cluster, and a warning for each app that would go with objects.
pub(crate) async fn find(
    repository: &Repository,
    before: &Before<'_>,
) -> Result<(Vec<(Option<String>, Dropped)>, Vec<Finding>), Failure> {
    let earlier = async |app: &App| match app.key() {
        Some(key) => before.app(&repository.home_of(app), key).await,
        None => before.root(app).await,
    };
    let apps: Vec<_> = repository.chosen().filter(|app| app.content.is_ok()).collect();
    let all: Vec<_> = stream::iter(apps.iter().map(|app| earlier(app))).buffered(CONCURRENCY).try_collect().await?;
    let mut open = VecDeque::new();
    for (app, earlier) in apps.into_iter().zip(all).filter_map(|(app, earlier)| Some((app, earlier?))) {
        let spared = why_not_pruned(app.kind, app.definition.as_ref().map_or(&earlier.definition, |own| &own.body));
        open.push_back((app, app.synced(), DeleteReason::Pruning, spared, earlier));
    }
    let (declared, mut seen) = (repository.declared(), HashSet::new());
    let (mut found, mut warnings) = (Vec::new(), Vec::new());
    while let Some((cause, app, reason, spared, Earlier { members, cluster, .. })) = open.pop_front() {
        for target in members {
            let identity = (cluster.clone(), target.key.clone());
            if declared.contains(&identity) || !seen.insert(identity) {
                continue;
            }
            let dropped = Dropped { target, app: app.clone(), reason, spared: spared.map(str::to_owned) };
            let key = &dropped.target.key;
            if let Some(kind) = AppKind::of(key)
                && let Some(own) =
                    before.app(&cluster, key).await?.filter(|own| dropped.why_it_stays(&own.definition).is_none())
            {
                let (title, spared) = (title_of(key), why_left_behind(kind, &own.definition));
                let going = own.members.iter().filter(|member| {
                    spared.is_none() && !declared.contains(&(own.cluster.clone(), member.key.clone()))
                });
                warnings.extend(
                    removal_warning(kind, &title, going.count(), own.cluster.as_deref())
                        .map(|warning| Finding { object: Some(key.clone()), ..cause.locate(warning) }),
                );
                open.push_back((cause, SyncedApp { kind, title }, DeleteReason::Deleting, spared, own));
            }
            found.push((cluster.clone(), dropped));
        }
    }
    Ok((found, warnings))
}

fn removal_warning(kind: AppKind, title: &str, objects: usize, cluster: Option<&str>) -> Option<Finding> {
    let place = cluster.map(|name| format!(" in cluster {name}")).unwrap_or_default();
    let cause = format!("{} would delete {title}, and with it {}{place}", kind.tool(), text::count(objects, "object"));
    (objects > 0).then(|| Finding::new(Code::ControllerPrunes, cause, "if that is not meant, put the app back"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_controller_deletes_by_its_own_settings() {
        use AppKind::*;
        let automated = |own: Value| json!({"spec": {"syncPolicy": {"automated": own}}});
        // Whether it prunes, and whether it takes its objects along.
        for (kind, app, expected) in [
            (Kustomization, json!({"spec": {"prune": true}}), (true, true)),
            (Kustomization, json!({"spec": {"prune": false}}), (false, false)),
            (Kustomization, json!({"spec": {"prune": false, "deletionPolicy": "Delete"}}), (false, true)),
            (Kustomization, json!({"spec": {"prune": true, "deletionPolicy": "Orphan"}}), (true, false)),
            (HelmRelease, json!({"spec": {"suspend": true}}), (true, false)),
            (Application, automated(json!({"prune": true})), (true, false)),
            (Application, automated(json!({"prune": true, "enabled": false})), (false, false)),
            (Application, json!({"metadata": {"finalizers": [format!("{FINALIZER}/background")]}}), (false, true)),
            (ApplicationSet, json!({"spec": {"syncPolicy": {"applicationsSync": "create-update"}}}), (false, true)),
        ] {
            assert_eq!(
                (why_not_pruned(kind, &app).is_none(), why_left_behind(kind, &app).is_none()),
                expected,
                "{app}"
            );
        }
    }
}
