//! The data that goes when an object does: what it contains, and what it owns, however indirectly.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
};

use ashore_cluster::{CONCURRENCY, Cluster, Error, Request, Resource, Selection};
use ashore_engine::Loss;
use ashore_health::{
    is_custom,
    model::{Json, Meta, Owner},
};
use ashore_observe::Session;
use ashore_report::{Failure, GroupKind, ObjectKey};
use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use serde_json::Value;

use super::{dependents::Dependents, finalizers};
use crate::{desired::defined_by, directives::keep_annotation};

pub(crate) fn may_hold_data(key: &ObjectKey) -> bool {
    matches!(
        key.kind.parts(),
        ("", "Namespace" | "PersistentVolumeClaim" | "PersistentVolume")
            | ("apiextensions.k8s.io", "CustomResourceDefinition")
            | ("snapshot.storage.k8s.io", "VolumeSnapshot" | "VolumeSnapshotContent")
            | ("groupsnapshot.storage.k8s.io", "VolumeGroupSnapshot" | "VolumeGroupSnapshotContent")
    )
}

pub(crate) struct Holder {
    pub key: ObjectKey,
    kept_by: Option<&'static str>,
    /// Its owners, and theirs.
    ancestors: Vec<Owner>,
}

impl Holder {
    fn loss(&self) -> Loss {
        Loss { what: self.key.to_string(), kept_by: self.kept_by }
    }

    fn goes_with(&self, key: &ObjectKey, live: &Value) -> bool {
        let defined = defined_by(live);
        let is_going =
            |owner: &Owner| owner.uid == live.uid() || defined.iter().any(|kind| kind.kind == owner.key("").kind);
        self.ancestors.iter().any(is_going)
            || (key.is("", "Namespace") && self.key.namespace == key.name)
            // The controller may not have marked it as its own yet.
            || (drops_claims(live, "whenDeleted") && self.key.namespace == key.namespace && claim_of(live, &self.key).is_some())
    }
}

/// Whether a StatefulSet, or anything that follows its example, deletes its claims on this occasion.
pub(crate) fn drops_claims(set: &Value, occasion: &str) -> bool {
    set["spec"]["persistentVolumeClaimRetentionPolicy"][occasion] == "Delete"
        && !set["spec"]["volumeClaimTemplates"].items().is_empty()
}

/// The template of `set` that a claim was made from, and its pod's ordinal.
pub(crate) fn claim_of<'a>(set: &'a Value, claim: &ObjectKey) -> Option<(&'a Value, u64)> {
    let (stem, ordinal) = claim.name.rsplit_once('-').filter(|_| claim.is("", "PersistentVolumeClaim"))?;
    let mut templates = set["spec"]["volumeClaimTemplates"].items().iter();
    templates.find(|template| stem == format!("{}-{}", template.name(), set.name())).zip(ordinal.parse().ok())
}

/// What goes with one object.
pub(super) struct Cascade {
    pub losses: Vec<Loss>,
    /// What may go too, and cannot be seen, in words that follow "may delete".
    pub unseen: Option<String>,
}

/// For each of `doomed`, what would or may go with it, where it is deleted to be made again.
pub(crate) async fn trace(session: &Session, doomed: &[(&ObjectKey, &Value)]) -> Result<Vec<Vec<Loss>>, Failure> {
    let losses = |(Cascade { mut losses, unseen }, (_, live)): (Cascade, &(&ObjectKey, &Value))| {
        losses.extend(unseen.filter(|_| !finalizers::is_allowed(live)).map(Loss::of));
        losses
    };
    Ok(cascades(session, doomed).await?.into_iter().zip(doomed).map(losses).collect())
}

pub(super) async fn cascades(session: &Session, doomed: &[(&ObjectKey, &Value)]) -> Result<Vec<Cascade>, Failure> {
    if doomed.is_empty() {
        return Ok(Vec::new());
    }
    let cannot = |error: Error| error.failure("find out what data a delete would take");
    let snapshots = snapshot_kinds(&session.cluster).await.map_err(cannot)?;
    let places: BTreeSet<_> = doomed.iter().flat_map(|(key, _)| places_within_reach(key, &snapshots)).collect();
    let traced = async {
        let lists =
            try_join_all(places.iter().map(|(resource, namespace)| list(&session.cluster, resource, namespace)))
                .await?;
        let unread: Vec<_> =
            places.iter().zip(&lists).filter(|(_, list)| list.is_none()).map(|(place, _)| place).collect();
        let mut holders: Vec<_> = lists.into_iter().flatten().flatten().collect();
        holders.sort_by(|one, other| one.key.cmp(&other.key));
        holders.dedup_by(|one, other| one.key == other.key);
        find_ancestors(&session.cluster, &mut holders).await.map(|()| (holders, unread))
    };
    let through_dependents = async {
        let dependents = Dependents::find(session, doomed).await?;
        try_join_all(doomed.iter().map(|(_, live)| dependents.unseen_loss(&session.cluster, live))).await
    };
    let ((holders, unread), through_dependents) = tokio::try_join!(traced, through_dependents).map_err(cannot)?;
    let cascade = |((key, live), through_a_dependent): (&(&ObjectKey, &Value), Option<String>)| {
        let mut blind = places_within_reach(key, &snapshots);
        blind.retain(|place| unread.contains(&place));
        let cannot_see_claims = blind.iter().any(|(resource, _)| *resource == Resource::claims());
        let mut unseen = finalizers::unseen_loss(key, live).or(through_a_dependent);
        if cannot_see_claims && drops_claims(live, "whenDeleted") {
            return Cascade { losses: vec![unlisted(key)], unseen };
        } else if cannot_see_claims && is_custom(&key.kind) {
            unseen = unseen.or(Some("claims that it owns, which this account may not list".into()));
        } else if let Some((resource, _)) = blind.first().filter(|_| is_custom(&key.kind)) {
            let needs = &resource.plural;
            session.reporter.note(format!("not all that {key} owns could be seen: forbidden (needs list {needs})"));
        }
        let going = holders.iter().filter(|holder| holder.goes_with(key, live));
        Cascade { losses: going.map(Holder::loss).collect(), unseen }
    };
    Ok(doomed.iter().zip(through_dependents).map(cascade).collect())
}

/// Those that the cluster has. They come with a storage driver, and not with Kubernetes.
async fn snapshot_kinds(cluster: &Cluster) -> Result<Vec<Resource>, Error> {
    let kinds = ["VolumeSnapshot", "VolumeSnapshotContent"].map(|kind| GroupKind::new("snapshot.storage.k8s.io", kind));
    let served = cluster.resources("snapshot.storage.k8s.io/v1").await?;
    Ok(served.into_iter().filter(|resource| kinds.contains(&resource.kind)).collect())
}

/// The claims that a StatefulSet would delete with the pods that `next` no longer has.
pub(crate) async fn scaled_away(
    cluster: &Cluster,
    key: &ObjectKey,
    live: &Value,
    next: &Value,
) -> Result<Vec<Loss>, Failure> {
    let ordinals = |set: &Value| -> Range<u64> {
        let start = set["spec"]["ordinals"]["start"].count();
        start..start.saturating_add(set["spec"]["replicas"].as_u64().unwrap_or(1))
    };
    let (before, after) = (ordinals(live), ordinals(next));
    if !drops_claims(next, "whenScaled")
        || before.is_empty()
        || (after.start <= before.start && after.end >= before.end)
    {
        return Ok(Vec::new());
    }
    let claims = list(cluster, &Resource::claims(), &key.namespace).await;
    let Some(claims) = claims.map_err(|error| error.failure(&format!("list the claims of {key}")))? else {
        return Ok(vec![unlisted(key)]);
    };
    let goes = |claim: &&Holder| {
        claim_of(live, &claim.key).is_some_and(|(_, ordinal)| before.contains(&ordinal) && !after.contains(&ordinal))
    };
    Ok(claims.iter().filter(goes).map(Holder::loss).collect())
}

fn unlisted(set: &ObjectKey) -> Loss {
    Loss { what: format!("the claims of {set}"), kept_by: None }
}

/// An owner in a namespace reaches no further than that.
fn places_within_reach<'a>(key: &'a ObjectKey, snapshots: &[Resource]) -> Vec<(Resource, &'a str)> {
    let definitions =
        Resource::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", false);
    let volumes = Resource::new("v1", "PersistentVolume", "persistentvolumes", false);
    let namespace = if key.is("", "Namespace") { &key.name } else { &key.namespace };
    let kinds =
        [Resource::claims(), Resource::namespaces(), volumes, definitions].into_iter().chain(snapshots.to_vec());
    kinds.filter(|kind| kind.namespaced || namespace.is_empty()).map(|kind| (kind, namespace.as_str())).collect()
}

/// `None` if it is forbidden.
async fn list(cluster: &Cluster, resource: &Resource, namespace: &str) -> Result<Option<Vec<Holder>>, Error> {
    let holder = |object: Value| {
        let Meta { name, namespace, owner_references, .. } = object["metadata"].typed();
        // The claim of an ephemeral volume is scratch space, and is meant to go with its pod.
        let is_scratch =
            owner_references.iter().any(|owner| owner.kind == "Pod" && name.starts_with(&format!("{}-", owner.name)));
        (!is_scratch).then(|| Holder {
            key: resource.key(&namespace, &name),
            kept_by: keep_annotation(&object),
            ancestors: owner_references.into(),
        })
    };
    let mut holders = Vec::new();
    let request = Request::list(resource, &Selection::namespace(namespace)).metadata_only();
    match cluster.each_page(request, |page| holders.extend(page.into_iter().filter_map(holder))).await {
        Err(error) if error.has_code(403) => Ok(None),
        // Its CRD has just gone.
        Err(error) if error.has_code(404) => Ok(Some(Vec::new())),
        listed => listed.map(|_| Some(holders)),
    }
}

/// Follows owner references upwards, which takes a few reads. Downwards would take a list of every kind.
async fn find_ancestors(cluster: &Cluster, holders: &mut [Holder]) -> Result<(), Error> {
    let mut owners_of = HashMap::<String, Vec<Owner>>::new();
    loop {
        let all = holders
            .iter()
            .flat_map(|holder| holder.ancestors.iter().map(|owner| (&owner.uid, (owner, &holder.key.namespace))));
        let unread: HashMap<_, _> = all.filter(|(uid, _)| !owners_of.contains_key(*uid)).collect();
        let read = async |(owner, namespace): (&Owner, &String)| {
            Ok::<_, Error>((owner.uid.clone(), owners(cluster, owner, namespace).await?))
        };
        let found: Vec<_> =
            stream::iter(unread.into_values().map(read)).buffer_unordered(CONCURRENCY).try_collect().await?;
        owners_of.extend(found);
        let mut has_grown = false;
        for Holder { ancestors, .. } in holders.iter_mut() {
            let above: Vec<_> = ancestors.iter().filter_map(|owner| owners_of.get(&owner.uid)).flatten().collect();
            for owner in above {
                if ancestors.iter().all(|known| known.uid != owner.uid) {
                    ancestors.push(owner.clone());
                    has_grown = true;
                }
            }
        }
        if !has_grown {
            return Ok(());
        }
    }
}

/// Someone else's owner may be of a kind that this account cannot read, or that nothing serves any more.
async fn owners(cluster: &Cluster, owner: &Owner, namespace: &str) -> Result<Vec<Owner>, Error> {
    let read = async {
        let Some(resource) = cluster.find_served(&owner.key("").kind, &owner.api_version).await? else {
            return Ok(None);
        };
        cluster.get::<Value>(&resource, &resource.key(namespace, &owner.name)).await
    };
    match read.await {
        Err(error) if error.has_code(403) || error.has_code(404) => Ok(Vec::new()),
        found => {
            Ok(found?.map(|object| object["metadata"].typed::<Meta>().owner_references.into()).unwrap_or_default())
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_claim_goes_with_what_owns_or_contains_it() {
        let owner =
            Owner { api_version: "db.io/v1".into(), kind: "Db".into(), uid: "owner".into(), ..Owner::default() };
        let claim = Holder { key: Resource::claims().key("shop", "data-db-0"), kept_by: None, ancestors: vec![owner] };
        let set = |name: &str, policy: &str| {
            json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": name, "namespace": "shop"}, "spec": {
                "persistentVolumeClaimRetentionPolicy": {"whenDeleted": policy},
                "volumeClaimTemplates": [{"metadata": {"name": "data"}}],
            }})
        };
        let named = |kind: &str, name: &str, uid: &str| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "uid": uid}});
        let mut definition = named("CustomResourceDefinition", "dbs.db.io", "");
        definition["spec"] =
            json!({"group": "db.io", "names": {"kind": "Db"}, "versions": [{"name": "v1", "served": true}]});
        for (doomed, takes_it) in [
            (set("db", "Delete"), true),
            (set("db", "Retain"), false),
            (set("d", "Delete"), false),
            (named("ConfigMap", "anchor", "owner"), true),
            (named("ConfigMap", "anchor", "another"), false),
            (named("Namespace", "shop", ""), true),
            (named("Namespace", "other", ""), false),
            (definition, true),
        ] {
            assert_eq!(claim.goes_with(&ObjectKey::of(&doomed).unwrap(), &doomed), takes_it, "{doomed}");
        }
    }
}
