use std::rc::Rc;

use ashore_health::model::{Json, kind, selects};
use ashore_report::{Code, FieldPath, Finding, GroupKind, ObjectKey, text};
use serde_json::Value;

use crate::{
    Case,
    peers::{Peer, World},
};

pub(crate) fn kind() -> GroupKind {
    GroupKind::new("policy", "PodDisruptionBudget")
}

pub(super) fn check(case: &mut Case, namespace: &str) {
    for (key, budget) in case.world.view.held(kind(), namespace) {
        let Some(finding) = blocks(&case.world, key, budget) else { continue };
        let covered = covered(&case.world, key, budget);
        let cordoned = covered.iter().flat_map(|peer| peer.active()).find(|pod| {
            let node = case.world.view.object(&kind::core("Node").named("", &pod.spec.node_name)).found();
            node.is_some_and(|node| node["spec"]["unschedulable"] == true)
        });
        let held = cordoned.map(|pod| {
            format!("node {} is cordoned, and pod {} is still on it", pod.spec.node_name, pod.metadata.name)
        });
        let concerned: Vec<_> = covered.iter().map(|peer| &peer.key).chain([key]).collect();
        case.report(finding.quoting(held), &concerned);
    }
}

fn covered<'a>(world: &World<'a>, key: &ObjectKey, budget: &Value) -> Vec<Rc<Peer<'a>>> {
    let selector = &budget["spec"]["selector"];
    let is_covered = |peer: &&Rc<Peer>| {
        selector.is_object() && selects(selector, &peer.labels) && !peer.is_parked() && !peer.is_batch()
    };
    world.peers(&key.namespace).iter().filter(is_covered).cloned().collect()
}

/// A finding if no pod could be evicted even when all are ready.
pub(crate) fn blocks(world: &World, key: &ObjectKey, budget: &Value) -> Option<Finding> {
    // An operator that makes such a budget moves the pod itself.
    if budget["metadata"]["ownerReferences"].is_array() {
        return None;
    }
    let peers = covered(world, key, budget);
    let workloads = text::list(peers.iter().map(|peer| &peer.key));
    let finding = |field: &str, why: String, fix: &str| {
        let cause =
            format!("{key} allows no eviction of the pods of {workloads}, so no node of theirs can be drained: {why}");
        Finding::new(Code::EvictionBlocked, cause, fix).on(key).at(FieldPath::parse("spec").key(field))
    };
    let first = peers.first()?;
    let others = world.view.held(kind(), &key.namespace);
    if let Some((other, _)) = others
        .iter()
        .find(|(other, own)| *other < key && covered(world, other, own).iter().any(|peer| peer.key == first.key))
    {
        return Some(finding("selector", format!("{other} covers them too"), "let one budget cover each pod"));
    }
    let replicas = |peer: &Rc<Peer>| {
        peer.object["spec"]["replicas"].as_u64().or(peer.sample.map(|_| peer.active().count() as u64))
    };
    let pods = peers.iter().map(replicas).sum::<Option<u64>>().filter(|pods| *pods > 0)?;
    let amount = |field: &str| {
        let value = &budget["spec"][field];
        let share = value.text().strip_suffix('%').and_then(|share| share.parse::<u32>().ok());
        value.as_u64().or(share.map(|share| pods.saturating_mul(share.into()).div_ceil(100)))
    };
    let shown = |field: &str| budget["spec"][field].to_string().replace('"', "");
    match (amount("minAvailable"), amount("maxUnavailable")) {
        (Some(least), _) if least >= pods => {
            let why = format!("minAvailable is {} of {}", shown("minAvailable"), text::count(pods, "pod"));
            Some(finding("minAvailable", why, "use maxUnavailable: 1, or run more replicas"))
        }
        (_, Some(0)) => Some(finding(
            "maxUnavailable",
            format!("maxUnavailable is {}", shown("maxUnavailable")),
            "allow at least 1",
        )),
        _ => None,
    }
}
