//! `plan --gitops`: what merging would do to a cluster.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use ashore_deploy::gitops::preview::{Dropped, Synced};
use ashore_health::gitops::is_for_a_controller;
use ashore_manifest::Manifest;
use ashore_observe::{Session, namespace};
use ashore_report::{Failure, text};
use futures::future::try_join_all;

use crate::{
    app::{App, Repository},
    dropped::{self, Before},
};

/// The objects to plan, and those that have left the repository.
pub async fn preview(repository: &Repository, session: &Session) -> Result<(Synced, Vec<Dropped>), Failure> {
    let reporter = &session.reporter;
    let (dropped, warnings) = dropped::find(repository, &Before::Live(&session.cluster)).await?;
    reporter.found(warnings);
    let here: HashSet<_> = repository.chosen().map(|app| &app.cluster).collect();
    let dropped: Vec<_> =
        dropped.into_iter().filter(|(cluster, _)| here.contains(cluster)).map(|(_, own)| own).collect();

    let all = repository.objects(reporter).into_iter().filter(|(_, object)| !object.is_still_encrypted());
    let mut objects: Vec<_> = all.map(|(app, object)| (object.clone(), app.synced())).collect();
    let lacking = lacking_kinds(session, objects.iter().map(|(object, _)| object)).await?;
    if !lacking.is_empty() {
        objects.retain(|(object, _)| !lacking.contains(&object.key.kind.kind) || !is_for_a_controller(&object.key));
        reporter.note(format!(
            "the cluster does not have the kind {}, so the plan covers only the objects that such apps would deploy, and shows no pruning",
            text::list(&lacking)
        ));
    }
    let declared: HashSet<_> = objects.iter().map(|(object, _)| object.key.clone()).collect();
    let made = repository
        .chosen()
        .filter_map(|app| Some((app.new_namespace()?, app)))
        .filter(|(own, _)| !declared.contains(&own.key));
    let is_used = |name: &String| declared.iter().any(|key| key.namespace == *name);
    let made = made.filter(|(own, app)| app.parent.is_some() || is_used(&own.key.name));
    let made: BTreeMap<_, _> = made.map(|(own, app)| (own.key.name.clone(), (own, app.synced()))).collect();
    let absent = try_join_all(made.keys().map(|name| namespace::is_absent(session, name))).await?;
    objects.extend(made.into_values().zip(absent).filter_map(|(own, is_absent)| is_absent.then_some(own)));

    let is_suspended = |app: &&App| app.definition.as_ref().is_some_and(|own| own.body["spec"]["suspend"] == true);
    for app in repository.chosen().filter(is_suspended) {
        reporter.note(format!("{} is suspended, so its changes wait until it is resumed", app.title));
    }
    if repository.chosen().any(|app| app.cluster.is_some()) {
        reporter.note("what would be pruned is known only where the controller runs; a plan with --base shows it");
    }
    let going = dropped.iter().filter(|own| own.spared.is_none()).map(|own| own.target.key.clone()).collect();
    Ok((Synced { objects, going }, dropped))
}

/// Those of the controllers that the cluster does not serve at any version.
async fn lacking_kinds(
    session: &Session,
    objects: impl Iterator<Item = &Manifest>,
) -> Result<BTreeSet<String>, Failure> {
    let kinds: BTreeSet<_> =
        objects.filter(|object| is_for_a_controller(&object.key)).map(|object| &object.key.kind).collect();
    let found = try_join_all(kinds.iter().map(|kind| session.cluster.find_kind(kind))).await;
    let found = found.map_err(|error| error.failure("find out whether Argo CD or Flux is installed"))?;
    Ok(kinds.into_iter().zip(found).filter(|(_, found)| found.is_none()).map(|(kind, _)| kind.kind.clone()).collect())
}
