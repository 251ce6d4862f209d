//! Who has taken the room that a pod lacks.

use ashore_health::model::{Pod, Quantity};
use ashore_report::{Code, FieldPath, Finding, Segment};

use super::{
    Case,
    graph::Link,
    peers::{Peer, World},
};

const UNSCHEDULED: &[Code] = &[Code::InsufficientResources, Code::NoMatchingNode, Code::HostPortConflict];

/// A pod that finds no node, in place of one that a pod of higher priority has put out.
pub(super) fn check<'a>(case: &mut Case<'a>, peer: &Peer<'a>) {
    if !case.graph.findings_of(&peer.key).any(|found| UNSCHEDULED.contains(&found.code)) {
        return;
    }
    let Some(owner) = peer.sample.and_then(|pod| pod.metadata.controller()) else { return };
    // The pod is gone, and an event is named after what it is about.
    let mut events = case.world.view.events_for(peer.namespace(), "Preempted").into_iter();
    let Some(event) = events.rfind(|event| event.metadata.name.starts_with(&format!("{}-", owner.name))) else {
        return;
    };
    let is_named = |pod: &Pod| {
        event.message.contains(&pod.metadata.uid) || event.message.contains(&format!("/{} ", pod.metadata.name))
    };
    let peers = case.world.peers(peer.namespace());
    let fix = format!("add a node, or give {} a priority class as high as that of the preempting pod", peer.key);
    let field = FieldPath::parse("priorityClassName");
    let finding = match peers.iter().find(|other| other.active().any(is_named)) {
        Some(other) => {
            let class =
                Some(other.spec.priority_class_name.as_str()).filter(|name| !name.is_empty()).unwrap_or("a higher one");
            let cause = format!("{}, whose priority class is {class}, has preempted a pod of {}", other.key, peer.key);
            other.finding(Code::Preempted, &field, cause, fix)
        }
        None => {
            let cause = format!(
                "a pod of {} was preempted by one of higher priority, and no node has room for the next",
                peer.key
            );
            peer.finding(Code::Preempted, &field, cause, fix)
        }
    };
    let link = Link::new(&peer.key, "was preempted", case.report(finding.quoting([event.to_string()]), &[&peer.key]));
    case.graph.link(Link { explains: UNSCHEDULED, ..link });
}

/// Evidence for a root cause: the workload beside it that holds the most of what it lacks.
pub(super) fn largest_user(world: &World, root: &Finding) -> Option<String> {
    let key = root.object.as_ref()?;
    let lacking = match (root.code, root.field.0.last()) {
        (Code::InsufficientResources, Some(Segment::Key(resource))) => resource.as_str(),
        (Code::QuotaExceeded, _) => {
            root.evidence.iter().find_map(|line| line.split_once("requested: "))?.1.split('=').next()?
        }
        _ => return None,
    };
    let resource = lacking.trim_start_matches("requests.").trim_start_matches("limits.");
    let of_a_pod = |pod: &Pod| {
        let amounts = if lacking.starts_with("limits.") { pod.spec.limits() } else { pod.spec.requests() };
        if resource.ends_with("pods") { 1.0 } else { amounts.get(resource).copied().unwrap_or_default() }
    };
    let peers = world.peers(&key.namespace);
    let used = peers
        .iter()
        .filter(|peer| peer.key != *key)
        .map(|peer| (&peer.key, peer.active().filter(|pod| !pod.spec.node_name.is_empty()).map(of_a_pod).sum::<f64>()));
    let (user, amount) = used.max_by(|one, other| one.1.total_cmp(&other.1)).filter(|(_, amount)| *amount > 0.0)?;
    Some(format!(
        "of the others in its namespace, {user} holds the most: {} {resource}",
        Quantity::show(resource, amount)
    ))
}
