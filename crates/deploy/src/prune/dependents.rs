//! The custom resources that the garbage collector would delete with their owner.

use std::collections::{BTreeSet, HashMap, HashSet};

use ashore_cluster::{CONCURRENCY, Cluster, Error, Request, Resource, Selection};
use ashore_health::{
    is_custom,
    model::{Json, Meta},
};
use ashore_observe::Session;
use ashore_report::{GroupKind, ObjectKey};
use futures::{StreamExt, future::join_all, stream};
use serde_json::Value;

use super::finalizers;
use crate::desired::is_configuration;

struct Dependent {
    resource: Resource,
    key: ObjectKey,
    uid: String,
    has_finalizers: bool,
}

/// By the UID of each of their owners.
#[derive(Default)]
pub(super) struct Dependents(HashMap<String, Vec<Dependent>>);

/// Looking takes a list of every custom kind. What a workload or a Service owns, its controller makes again.
fn is_worth_a_look(key: &ObjectKey, live: &Value) -> bool {
    let may_own = is_custom(&key.kind) || (is_configuration(key) && !has_kustomize_hash(&key.name));
    may_own && finalizers::unseen_loss(key, live).is_none()
}

/// Such an object is pruned by every change of configuration, and nothing can refer to a name that keeps changing.
fn has_kustomize_hash(name: &str) -> bool {
    let is_a_hash = |hash: &str| hash.len() == 10 && hash.chars().all(|letter| "2456789bcdfghkmt".contains(letter));
    name.rsplit_once('-').is_some_and(|(_, hash)| is_a_hash(hash))
}

impl Dependents {
    /// Those that any of `owners` could have. A kind that cannot be listed is passed over.
    pub async fn find(session: &Session, owners: &[(&ObjectKey, &Value)]) -> Result<Self, Error> {
        let owners: Vec<_> = owners.iter().filter(|(key, live)| is_worth_a_look(key, live)).collect();
        let mut namespaces: BTreeSet<_> = owners.iter().map(|(key, _)| key.namespace.as_str()).collect();
        if namespaces.is_empty() {
            return Ok(Self::default());
        }
        // An owner outside a namespace reaches into all of them.
        if namespaces.contains("") {
            namespaces = [""].into();
        }
        let kinds = custom_kinds(&session.cluster).await?;
        let places = namespaces.iter().flat_map(|namespace| kinds.iter().map(move |kind| (kind, *namespace)));
        let lists = places
            .filter(|(kind, namespace)| kind.namespaced || namespace.is_empty())
            .map(async |(kind, namespace)| (kind, list_owned(&session.cluster, kind, namespace).await));
        let lists: Vec<_> = stream::iter(lists).buffered(CONCURRENCY).collect().await;

        let (mut found, mut unread) = (Self::default(), None);
        for (resource, list) in lists {
            match list {
                Ok(owned) => owned.iter().for_each(|metadata| found.add(resource, metadata)),
                // Its CRD has just gone, or it is a kind that is never stored.
                Err(error) if error.has_code(404) || error.has_code(405) => {}
                Err(_) => unread = unread.or(Some(&resource.plural)),
            }
        }
        if let Some((kind, (owner, _))) = unread.zip(owners.iter().find(|(key, _)| is_custom(&key.kind))) {
            session.reporter.note(format!("not all that {owner} owns could be seen: {kind} could not be listed"));
        }
        Ok(found)
    }

    fn add(&mut self, resource: &Resource, metadata: &Meta) {
        for owner in &metadata.owner_references {
            self.0.entry(owner.uid.clone()).or_default().push(Dependent {
                resource: resource.clone(),
                key: resource.key(&metadata.namespace, &metadata.name),
                uid: metadata.uid.clone(),
                has_finalizers: !metadata.finalizers.is_empty(),
            });
        }
    }

    /// All below the object with this UID, however indirectly.
    fn below(&self, uid: &str) -> Vec<&Dependent> {
        let (mut all, mut seen, mut owners) = (Vec::new(), HashSet::from([uid]), vec![uid]);
        while let Some(owner) = owners.pop() {
            for dependent in self.0.get(owner).into_iter().flatten() {
                if seen.insert(&dependent.uid) {
                    owners.push(&dependent.uid);
                    all.push(dependent);
                }
            }
        }
        all
    }

    /// What a dependent of `owner` may take along, in words that follow "may delete".
    pub async fn unseen_loss(&self, cluster: &Cluster, owner: &Value) -> Result<Option<String>, Error> {
        for Dependent { resource, key, has_finalizers, .. } in self.below(owner.uid()) {
            if !has_finalizers && !key.is("argoproj.io", "ApplicationSet") {
                continue;
            }
            let live = match cluster.get::<Value>(resource, key).await {
                Err(error) if error.has_code(403) => return Ok(Some(format!("its dependent {key}"))),
                live => live?.filter(|live| !finalizers::is_allowed(live)),
            };
            if let Some(loss) = live.and_then(|live| finalizers::unseen_loss(key, &live)) {
                return Ok(Some(format!("its dependent {key}, and {loss}")));
            }
        }
        Ok(None)
    }
}

/// Each at one version. A group whose server is down has none.
async fn custom_kinds(cluster: &Cluster) -> Result<Vec<Resource>, Error> {
    let versions = cluster.versions(|group| is_custom(&GroupKind::new(group, ""))).await?;
    let served = join_all(versions.iter().map(|version| cluster.resources_if_prompt(version))).await;
    let mut seen = HashSet::new();
    Ok(served.into_iter().flatten().flatten().filter(|resource| seen.insert(resource.kind.clone())).collect())
}

async fn list_owned(cluster: &Cluster, resource: &Resource, namespace: &str) -> Result<Vec<Meta>, Error> {
    let mut owned = Vec::new();
    let request = Request::list(resource, &Selection::namespace(namespace)).metadata_only();
    let take = |page: Vec<Value>| {
        let all = page.iter().map(|object| object["metadata"].typed::<Meta>());
        owned.extend(all.filter(|metadata| !metadata.owner_references.is_empty()));
    };
    cluster.each_page(request, take).await?;
    Ok(owned)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_walk_goes_down_any_depth_and_ends_in_a_cycle() {
        let (resource, mut dependents) = (Resource::new("db.io/v1", "Db", "dbs", true), Dependents::default());
        for (uid, owner) in [("child", "top"), ("grandchild", "child"), ("top", "grandchild"), ("other", "else")] {
            dependents.add(&resource, &json!({"name": uid, "uid": uid, "ownerReferences": [{"uid": owner}]}).typed());
        }
        let names: Vec<_> = dependents.below("top").iter().map(|found| found.key.name.as_str()).collect();
        assert_eq!(names, ["child", "grandchild"]);
    }
}
