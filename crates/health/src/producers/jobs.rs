//! The Secrets and ConfigMaps that a Job creates.

use ashore_report::ObjectKey;
use serde_json::Value;

use crate::{
    model::{Json, PodSpec},
    pod_spec,
    producers::{
        evidence::{Evidence, Objects},
        rbac,
    },
    references,
};

pub(super) fn creates(objects: &Objects, key: &ObjectKey, job: &Value, wanted: &ObjectKey) -> Option<Evidence> {
    let spec = pod_spec(key, job).filter(|_| key.namespace == wanted.namespace)?;
    // Its own pod could not start without it.
    if references(&spec).iter().any(|own| !own.optional && own.key(&key.namespace) == *wanted) {
        return None;
    }
    (command_names(&spec, wanted) || is_permitted(objects, key, &spec, wanted)).then_some(Evidence::Likely)
}

/// By its kind and its name, as `kubectl create secret generic tls` and `--secret-name=tls` do.
fn command_names(spec: &PodSpec, wanted: &ObjectKey) -> bool {
    spec.all_containers().any(|(container, _)| {
        let line = container.command_line().to_lowercase();
        let mut words = line.split(|letter: char| !letter.is_alphanumeric() && !"-.".contains(letter));
        line.contains(&wanted.kind.kind.to_lowercase()) && words.any(|word| word == wanted.name)
    })
}

/// A program may have the name built in, and then only its right to create that kind shows what the Job is for.
fn is_permitted(objects: &Objects, key: &ObjectKey, spec: &PodSpec, wanted: &ObjectKey) -> bool {
    let resource = format!("{}s", wanted.kind.kind.to_lowercase());
    // A right to everything says nothing of its purpose, so `*` does not count.
    let mut rules = rbac::rules_of(objects, &key.namespace, spec, &wanted.namespace);
    rules.retain(|rule| rule["resources"].items().iter().any(|listed| *listed == *resource));
    if !rules.iter().any(|rule| rbac::lists(rule, "verbs", "create")) {
        return false;
    }
    // RBAC cannot limit `create` by name, so the names are in the rules for `get` or `update`.
    let names: Vec<_> = rules.iter().flat_map(|rule| rule["resourceNames"].items()).map(Json::text).collect();
    if names.is_empty() { !names_another(objects, spec, wanted) } else { names.contains(&wanted.name.as_str()) }
}

/// Whether its command names something else of that kind that a workload reads. It is then taken to make only that.
fn names_another(objects: &Objects, job: &PodSpec, wanted: &ObjectKey) -> bool {
    let beside = objects.iter().filter(|(key, _)| key.namespace == wanted.namespace);
    beside.filter_map(|(key, object)| pod_spec(key, object)).any(|spec| {
        let mut read = references(&spec).into_iter().map(|reference| reference.key(&wanted.namespace));
        read.any(|other| other.kind == wanted.kind && command_names(job, &other))
    })
}
