//! Who still refers to what is to be pruned: by the run's own manifests, and for all else by the cluster.

use std::collections::{BTreeSet, HashMap};

use ashore_cluster::{Cluster, Error, Resource, Selection};
use ashore_health::{
    WorkloadKind,
    model::{Json, Meta},
};
use ashore_report::{Failure, GroupKind, ObjectKey};
use futures::future::try_join_all;

use super::needs::uses;

/// Each user, with what it refers to.
pub(super) type Uses = HashMap<ObjectKey, Vec<ObjectKey>>;

/// The kinds that are listed for users of `key`.
fn kinds_that_may_use(key: &ObjectKey) -> Vec<GroupKind> {
    let lasting = WorkloadKind::all()
        .filter(|workload| workload.is_built_in() && (workload.rolls_pods || workload.kind == "CronJob"));
    let (workloads, ingress) = (lasting.map(WorkloadKind::group_kind), GroupKind::new("networking.k8s.io", "Ingress"));
    match key.kind.parts() {
        ("", "ConfigMap" | "ServiceAccount" | "PersistentVolumeClaim") => workloads.collect(),
        ("", "Secret") => workloads.chain([ingress]).collect(),
        ("", "Service") => vec![ingress, GroupKind::new("apps", "StatefulSet")],
        _ => Vec::new(),
    }
}

/// What this account may not list is known only as far as the run `declared` it.
pub(super) async fn find<'a>(
    cluster: &Cluster,
    used: impl Iterator<Item = &'a ObjectKey>,
    declared: &Uses,
) -> Result<Uses, Failure> {
    let places: BTreeSet<_> =
        used.flat_map(|key| kinds_that_may_use(key).into_iter().map(|kind| (kind, key.namespace.as_str()))).collect();
    let list = async |(kind, namespace): &(GroupKind, &str)| {
        let Some(resource) = Resource::built_in(kind) else { return Ok(Vec::new()) };
        match cluster.list(&resource, &Selection::namespace(namespace)).await {
            Err(error) if error.has_code(403) => Ok(Vec::new()),
            listed => {
                Ok::<_, Error>(listed?.into_iter().map(|live| (resource.key(namespace, live.name()), live)).collect())
            }
        }
    };
    let lists = try_join_all(places.iter().map(list)).await;
    let mut all = declared.clone();
    for (key, live) in lists.map_err(|error| error.failure("find out what is still in use"))?.into_iter().flatten() {
        if declared.contains_key(&key) || live["metadata"]["deletionTimestamp"].is_string() {
            continue;
        }
        // What an operator has made goes or stays with its resource.
        let metadata: Meta = live["metadata"].typed();
        let user = metadata.controller().map_or_else(|| key.clone(), |owner| owner.key(&key.namespace));
        all.entry(user).or_default().extend(uses(&key, &live));
    }
    Ok(all)
}

/// Each object that is used, with its users.
pub(super) fn by_object(uses: &Uses) -> HashMap<&ObjectKey, BTreeSet<&ObjectKey>> {
    let mut users = HashMap::<_, BTreeSet<_>>::new();
    for (user, used) in uses {
        for key in used {
            users.entry(key).or_default().insert(user);
        }
    }
    users
}
