//! What must come before what. Objects that need nothing of each other are written at the same time.

use std::collections::{BTreeMap, HashMap};

use ashore_health::{is_custom, model::Json, template_path};
use ashore_report::{Failure, GroupKind, ObjectKey, text};

use crate::{
    desired::{Desired, defined_by},
    directives::{AFTER, invalid},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tier {
    /// Namespaces and CRDs, which others cannot exist without.
    Foundation,
    /// Configuration, accounts, Services and storage. A pod learns of Services only when it starts.
    Support,
    /// Bindings, whose role must exist, and tokens, whose account must.
    Grants,
    Workloads,
    /// What would turn the API server to pods that are not running yet.
    Interceptors,
}

pub(crate) fn tier(object: &Desired) -> Tier {
    if object.key().is("", "Secret") && object.body()["type"] == "kubernetes.io/service-account-token" {
        return Tier::Grants;
    }
    tier_of_kind(&object.key().kind)
}

fn tier_of_kind(kind: &GroupKind) -> Tier {
    match kind.parts() {
        ("", "Namespace") | ("apiextensions.k8s.io", _) => Tier::Foundation,
        ("rbac.authorization.k8s.io", "RoleBinding" | "ClusterRoleBinding") => Tier::Grants,
        ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => Tier::Interceptors,
        _ if template_path(kind).is_some() || is_custom(kind) => Tier::Workloads,
        _ => Tier::Support,
    }
}

/// The reverse order, in which custom resources go while the controller that finalizes them still runs.
pub(crate) fn removal_rank(kind: &GroupKind) -> impl Ord + Copy + use<> {
    std::cmp::Reverse((tier_of_kind(kind), is_custom(kind)))
}

/// The place of one object in the order. Objects are given by position.
#[derive(Clone, Debug, Default)]
pub struct Place {
    /// What must be written before the server can check it.
    pub needs: Vec<usize>,
    /// What must be healthy before it is written.
    pub after: Vec<usize>,
    /// How many such waits come before it.
    pub wave: usize,
}

pub(crate) fn places(objects: &[Desired]) -> Result<Vec<Place>, Failure> {
    let positions: HashMap<&ObjectKey, usize> = objects.iter().map(Desired::key).zip(0..).collect();
    let defined = objects
        .iter()
        .enumerate()
        .flat_map(|(index, object)| defined_by(object.body()).into_iter().map(move |found| (found.kind, index)));
    let definitions: HashMap<GroupKind, usize> = defined.collect();
    let limits: Vec<_> = objects.iter().map(Desired::key).zip(0..).filter(|(key, _)| is_limit(key)).collect();
    let mut places = Vec::new();
    for object in objects {
        let named = needed_keys(object).into_iter().filter_map(|key| positions.get(&key).copied());
        let is_limited = matches!(object.key().kind.parts(), ("", "Pod" | "PersistentVolumeClaim" | "Service"));
        let limits = limits
            .iter()
            .filter(|(key, _)| is_limited && key.namespace == object.key().namespace)
            .map(|(_, index)| *index);
        let needs = named.chain(limits).chain(definitions.get(&object.key().kind).copied()).collect();
        places.push(Place { needs, after: awaited(object, objects)?, wave: 0 });
    }
    let mut edges: Vec<Vec<_>> = places
        .iter()
        .map(|place| place.after.iter().map(|&i| (i, 1)).chain(place.needs.iter().map(|&i| (i, 0))).collect())
        .collect();
    let ranks = ranks(objects, &places);
    for pair in ranks.windows(2) {
        // One node stands between two ranks, in place of an edge for every pair of their objects.
        let barrier = edges.len();
        edges.push(pair[0].iter().map(|index| (*index, 0)).collect());
        pair[1].iter().for_each(|index| edges[*index].push((barrier, 1)));
    }
    let waves = longest_paths(&edges).map_err(|mut cycle| {
        cycle.retain(|index| *index < objects.len());
        let names: Vec<_> = cycle.iter().chain(cycle.first()).map(|index| objects[*index].key().to_string()).collect();
        let fix = format!("break the cycle: {}", names.join(" waits for "));
        Failure::bad_input(
            cycle.first().map(|index| *invalid(&objects[*index].manifest, AFTER, fix)).into_iter().collect(),
        )
    })?;
    // Webhooks come after everything, so they belong to the last wave.
    let last = waves.iter().copied().max().unwrap_or_default();
    for (index, place) in places.iter_mut().enumerate() {
        let is_awaited = || edges.iter().flatten().any(|(other, _)| *other == index);
        place.wave = if tier(&objects[index]) == Tier::Interceptors && !is_awaited() { last } else { waves[index] };
    }
    for pair in ranks.windows(2) {
        let first = pair[1].iter().min_by_key(|index| places[**index].wave);
        if let Some(first) = first {
            places[*first].after.extend(&pair[0]);
        }
    }
    Ok(places)
}

/// The objects of each of Argo CD's ranks, in order. What another cannot be written without is moved up to that one's.
fn ranks(objects: &[Desired], places: &[Place]) -> Vec<Vec<usize>> {
    let mut ranks: Vec<_> = objects.iter().map(|object| object.directives.rank).collect();
    let mut moved: Vec<_> = (0..objects.len()).collect();
    while let Some(index) = moved.pop() {
        for &needed in &places[index].needs {
            if ranks[needed] > ranks[index] {
                ranks[needed] = ranks[index];
                moved.push(needed);
            }
        }
    }
    let mut members = BTreeMap::<_, Vec<_>>::new();
    ranks.into_iter().zip(0..).for_each(|(rank, index)| members.entry(rank).or_default().push(index));
    members.into_values().collect()
}

/// In an earlier revision, an object may wait for one that has since moved to another step.
pub(crate) fn forget_absent(objects: &mut [Desired]) {
    for index in 0..objects.len() {
        let mut after = std::mem::take(&mut objects[index].directives.after);
        after.retain(|name| objects.iter().any(|other| other.is_called(name)));
        objects[index].directives.after = after;
    }
}

pub(crate) fn is_limit(key: &ObjectKey) -> bool {
    matches!(key.kind.parts(), ("", "ResourceQuota" | "LimitRange"))
}

fn needed_keys(object: &Desired) -> Vec<ObjectKey> {
    let (key, body) = (object.key(), object.body());
    let mut keys = vec![GroupKind::new("", "Namespace").named("", &key.namespace)];
    if key.is("", "Pod") {
        let spec = &body["spec"];
        keys.push(
            GroupKind::new("", "ServiceAccount")
                .named(&key.namespace, spec["serviceAccountName"].as_str().unwrap_or("default")),
        );
        keys.push(GroupKind::new("scheduling.k8s.io", "PriorityClass").named("", spec["priorityClassName"].text()));
        keys.push(GroupKind::new("node.k8s.io", "RuntimeClass").named("", spec["runtimeClassName"].text()));
    }
    if let Some(role) = body["roleRef"]["kind"].as_str() {
        let namespace = if role == "Role" { key.namespace.as_str() } else { "" };
        keys.push(GroupKind::new("rbac.authorization.k8s.io", role).named(namespace, body["roleRef"]["name"].text()));
    }
    keys
}

/// The objects that `ashore.dev/after` names. One in the same namespace is meant before one elsewhere.
fn awaited(object: &Desired, objects: &[Desired]) -> Result<Vec<usize>, Failure> {
    let find = |name: &crate::ObjectName| {
        let candidates = objects.iter().enumerate().filter(|(_, other)| other.is_called(name));
        candidates
            .min_by_key(|(_, other)| other.key().namespace != object.key().namespace)
            .map(|(index, _)| index)
            .ok_or_else(|| {
                let known: Vec<_> = objects.iter().map(|other| other.key().to_string()).collect();
                let guess = text::did_you_mean(&name.to_string(), known.iter().map(String::as_str));
                Failure::bad_input(vec![*invalid(
                    &object.manifest,
                    AFTER,
                    format!("name an object of this deploy: it has no {name}{guess}"),
                )])
            })
    };
    object.directives.after.iter().map(find).collect()
}

/// For each node the heaviest path from it along its weighted edges, or else the nodes of a cycle.
fn longest_paths(edges: &[Vec<(usize, usize)>]) -> Result<Vec<usize>, Vec<usize>> {
    let mut lengths: Vec<Option<usize>> = vec![None; edges.len()];
    for root in 0..edges.len() {
        let mut path = vec![root];
        while let Some(&node) = path.last() {
            match edges[node].iter().find(|(next, _)| lengths[*next].is_none()) {
                Some((next, _)) => match path.iter().position(|earlier| earlier == next) {
                    Some(start) => return Err(path.split_off(start)),
                    None => path.push(*next),
                },
                None => {
                    lengths[node] = edges[node]
                        .iter()
                        .filter_map(|(next, weight)| Some(lengths[*next]? + weight))
                        .max()
                        .or(Some(0));
                    path.pop();
                }
            }
        }
    }
    Ok(lengths.into_iter().flatten().collect())
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_edge_is_honoured_or_a_real_cycle_is_named(pairs in prop::collection::vec((0..9usize, 0..9usize, 0..2usize), 0..12)) {
            let mut edges = vec![Vec::new(); 9];
            pairs.iter().for_each(|&(from, to, weight)| edges[from].push((to, weight)));
            match longest_paths(&edges) {
                Ok(waves) => prop_assert!(pairs.iter().all(|&(from, to, weight)| from != to && waves[from] >= waves[to] + weight)),
                Err(cycle) => {
                    let mut steps = cycle.iter().zip(cycle.iter().cycle().skip(1));
                    prop_assert!(!cycle.is_empty() && steps.all(|(from, to)| edges[*from].iter().any(|(next, _)| next == to)));
                }
            }
        }
    }
}
