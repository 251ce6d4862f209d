//! What the objects that a run declares say about those that it no longer does.

use std::collections::HashSet;

use ashore_cluster::{Cluster, Resource, Selection};
use ashore_engine::{Fate, Removal};
use ashore_health::{
    model::{Json, Pod, selects},
    references,
};
use ashore_report::ObjectKey;
use serde_json::Value;

use super::{needs::uses, users::Uses};
use crate::{desired::is_configuration, plan::Plan};

#[derive(Clone, Default)]
pub struct Declared {
    /// The names of generated objects, without their hashes.
    stems: HashSet<ObjectKey>,
    /// The workloads that are done while pods of an earlier template still run, each with its selector.
    held_back: Vec<(ObjectKey, Value)>,
    /// What each workload, route and the like refers to from now on.
    pub(super) uses: Uses,
}

impl Declared {
    pub fn add(&mut self, plan: &Plan) {
        for (key, body) in plan.steps.iter().map(|step| (step.key(), step.object.body())) {
            self.stems.extend(generated_stem(key, body));
            if !is_configuration(key) && !key.is("", "Service") {
                self.uses.insert(key.clone(), uses(key, body));
            }
            if key.kind.group == "apps" && keeps_old_pods(body) {
                self.held_back.push((key.clone(), body["spec"]["selector"].clone()));
            }
        }
    }

    pub(super) fn succeeds(&self, key: &ObjectKey, live: &Value) -> bool {
        generated_stem(key, live).is_some_and(|stem| self.stems.contains(&stem))
    }

    /// An old pod could not start again without its configuration. Pods that cannot be seen may read any.
    pub(super) async fn keep_what_old_pods_read(&self, cluster: &Cluster, removals: &mut [Removal]) {
        for (workload, selector) in &self.held_back {
            let namespace = &workload.namespace;
            let is_going = |found: &&mut Removal| {
                found.goes() && found.key.namespace == *namespace && is_configuration(&found.key)
            };
            let going: Vec<_> = removals.iter_mut().filter(is_going).collect();
            if going.is_empty() {
                continue;
            }
            let read_by = |pods: Vec<Value>| -> HashSet<ObjectKey> {
                let own = pods
                    .iter()
                    .map(Json::typed::<Pod>)
                    .filter(|pod| pod.is_active() && selects(selector, &pod.metadata.labels));
                own.flat_map(|pod| references(&pod.spec).iter().map(|found| found.key(namespace)).collect::<Vec<_>>())
                    .collect()
            };
            let read = cluster.list(&Resource::pods(), &Selection::namespace(namespace)).await.map(read_by).ok();
            for removal in going.into_iter().filter(|found| read.as_ref().is_none_or(|read| read.contains(&found.key)))
            {
                removal.fate = Fate::Keep(format!("old pods of {workload} may still read it"));
            }
        }
    }
}

/// `settings-5g4k7mc8tb` without the hash that kustomize gave it, or an object's `generateName`.
fn generated_stem(key: &ObjectKey, object: &Value) -> Option<ObjectKey> {
    if let Some(prefix) = object["metadata"]["generateName"].as_str() {
        return Some(key.kind.named(&key.namespace, prefix));
    }
    let (stem, _) = key.name.rsplit_once('-').filter(|(_, hash)| hash.len() == 10)?;
    is_configuration(key).then(|| key.kind.named(&key.namespace, stem))
}

fn keeps_old_pods(workload: &Value) -> bool {
    let strategy = &workload["spec"]["updateStrategy"];
    workload["spec"]["paused"] == true
        || strategy["type"] == "OnDelete"
        || strategy["rollingUpdate"]["partition"].count() > 0
}
