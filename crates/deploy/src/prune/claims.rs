//! The claims around what is to be removed: those that it holds, and those that it would leave with no workload.

use std::collections::{BTreeSet, HashMap};

use ashore_cluster::{Cluster, Resource, Selection};
use ashore_engine::Exclusive;
use ashore_health::model::Json;
use ashore_report::{Failure, ObjectKey};
use futures::future::try_join_all;
use serde_json::Value;

use super::cascade::{claim_of, drops_claims};
use crate::{exclusive, stopping};

#[derive(Default)]
pub(super) struct Claims {
    known: HashMap<ObjectKey, Value>,
    /// The namespaces in which this account may not list them. There, any claim is taken to exist.
    unseen: BTreeSet<String>,
}

impl Claims {
    pub async fn read(cluster: &Cluster, namespaces: BTreeSet<&str>) -> Result<Self, Failure> {
        let list =
            async |namespace: &&str| match cluster.list(&Resource::claims(), &Selection::namespace(namespace)).await {
                Err(error) if error.has_code(403) => Ok(None),
                listed => listed.map(Some).map_err(|error| error.failure("list the claims")),
            };
        let mut claims = Self::default();
        for (namespace, listed) in namespaces.iter().zip(try_join_all(namespaces.iter().map(list)).await?) {
            match listed {
                Some(all) => {
                    claims.known.extend(all.into_iter().map(|own| (Resource::claims().key(namespace, own.name()), own)))
                }
                None => _ = claims.unseen.insert((*namespace).into()),
            }
        }
        Ok(claims)
    }

    pub fn exists(&self, claim: &ObjectKey) -> bool {
        self.known.contains_key(claim) || self.unseen.contains(&claim.namespace)
    }

    /// Those that a StatefulSet has made, and does not take with it.
    pub fn left_by(&self, key: &ObjectKey, live: &Value) -> Vec<ObjectKey> {
        if drops_claims(live, "whenDeleted") {
            return Vec::new();
        }
        let is_its_own = |claim: &&ObjectKey| claim.namespace == key.namespace && claim_of(live, claim).is_some();
        self.known.keys().filter(is_its_own).cloned().collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// All that hold a workload's data.
    pub fn of(&self, key: &ObjectKey, live: &Value) -> BTreeSet<ObjectKey> {
        let mounted = exclusive::claims(key, live).into_iter().filter(|claim| self.exists(claim));
        mounted.chain(self.left_by(key, live)).collect()
    }

    /// What an object has to itself, if it can give that up.
    pub fn held_by(&self, key: &ObjectKey, live: &Value) -> Vec<Exclusive> {
        if !stopping::can_be_stopped(key, live) {
            return Vec::new();
        }
        let mut held = exclusive::of(key, &stopping::as_it_was(live));
        held.retain(|own| !matches!(own, Exclusive::Claim(claim) if self.known.get(claim).is_some_and(exclusive::can_be_shared)));
        held
    }
}
