//! From a Service to the pods behind it.

use std::rc::Rc;

use ashore_health::{
    Depth,
    kinds::service,
    model::{Json, Labels, kind},
    rules::{Workload, scheduling},
};
use ashore_report::{Code, FieldPath, Finding, GroupKind, ObjectKey, text};
use serde_json::Value;

use super::{BreakKind, CallSymptom, Reach, listener, wrong_pods};
use crate::{
    changes,
    peers::{Basis, Peer, World},
};

/// Whether `ports` of a Service lead to pods that serve them.
pub(crate) fn reach<'a>(world: &World<'a>, service: &'a Value, ports: &[&Value], symptom: CallSymptom) -> Reach<'a> {
    let Some(key) = ObjectKey::of(service).filter(|key| world.knows(&key.namespace)) else { return Reach::Unknown };
    let selector: Labels = service["spec"]["selector"].typed();
    if selector.is_empty() || service["spec"]["type"] == "ExternalName" {
        return without_a_selector(world, &key, service);
    }
    let behind = world.behind(service);
    // A plan checks each Service by itself, and no pod runs yet.
    if world.basis == Basis::Planned {
        return Reach::Open(behind);
    }
    if behind.is_empty() {
        let finding = service::selects_nothing(world.view, &key, service);
        return finding.map_or(Reach::Unknown, |finding| Reach::mistake(finding.on(&key)));
    }
    if let Some(parked) = behind.first().filter(|_| behind.iter().all(|peer| peer.is_parked())) {
        let break_kind =
            if changes::was_just_scaled_down(world, parked) { BreakKind::JustParked } else { BreakKind::Parked };
        return Reach::Broken(break_kind, Box::new(scaled_to_zero(world, &key, parked)));
    }
    if let Some(finding) = on_no_node(world, &behind) {
        return Reach::Broken(BreakKind::Parked, Box::new(finding));
    }
    let selected =
        || behind.iter().flat_map(|peer| peer.active()).filter(|pod| service::matches(&selector, &pod.metadata.labels));
    if !selected().any(|pod| pod.is_ready()) {
        let workloads = text::list(behind.iter().map(|peer| &peer.key));
        let cause = format!("{key} has no endpoints: no pod of {workloads} is ready");
        let finding = Finding::new(Code::NoEndpoints, cause, "wait for them, or see why they do not start").on(&key);
        return Reach::Down(behind.iter().map(|peer| peer.key.clone()).collect(), Box::new(finding));
    }
    let of_the_ports = ports.iter().map(|port| listener::check(world, &key, service, port, &behind, symptom));
    let fault = of_the_ports.collect::<Option<Vec<_>>>().and_then(|faults| faults.into_iter().next());
    fault
        .or_else(|| wrong_pods::check(world, &key, ports, &behind, symptom))
        .map_or(Reach::Open(behind), Reach::mistake)
}

fn without_a_selector<'a>(world: &World<'a>, key: &ObjectKey, service: &Value) -> Reach<'a> {
    if service["spec"]["type"] == "ExternalName" || world.basis == Basis::Planned {
        return Reach::Unknown;
    }
    let Some(slices) = world.view.all(GroupKind::new("discovery.k8s.io", "EndpointSlice"), &key.namespace) else {
        return Reach::Unknown;
    };
    let own = slices.iter().filter(|slice| slice["metadata"]["labels"]["kubernetes.io/service-name"] == key.name);
    if own.flat_map(|slice| slice["endpoints"].items()).any(|endpoint| endpoint["conditions"]["ready"] != false) {
        return Reach::Unknown;
    }
    let cause = format!("{key} has no selector, and no EndpointSlice gives it a ready address");
    let finding = Finding::new(
        Code::NoEndpoints,
        cause,
        "give it a selector, or an EndpointSlice with the label kubernetes.io/service-name",
    );
    Reach::Broken(BreakKind::Parked, Box::new(finding.on(key).at(FieldPath::parse("spec.selector"))))
}

/// A DaemonSet that suits no node makes no pod that could say so.
fn on_no_node(world: &World, behind: &[Rc<Peer>]) -> Option<Finding> {
    let [set] = behind else { return None };
    let is_idle = set.key.is("apps", "DaemonSet") && set.pods.is_empty();
    let nodes = is_idle.then(|| world.view.all(kind::core("Node"), "")).flatten()?;
    let workload = Workload { view: world.view, key: &set.key, object: set.object, depth: Depth::Everything };
    Some(scheduling::no_node_suits(&workload, &set.spec, &nodes)?.on(&set.key))
}

fn scaled_to_zero(world: &World, service: &ObjectKey, peer: &Peer) -> Finding {
    let cause = format!("{} is scaled to zero, so {service} has no endpoints", peer.key);
    let fix = format!("scale it up: kubectl scale {} --replicas=1", peer.key.as_arguments());
    let finding = Finding::new(Code::ScaledToZero, cause, fix).on(&peer.key).at(FieldPath::parse("spec.replicas"));
    finding.quoting(changes::scaling(world, peer))
}

/// With a local traffic policy, a call goes only to pods on the caller's node.
pub(super) fn none_nearby(caller: &Peer, service: &Value, behind: &[Rc<Peer>]) -> Option<Finding> {
    let key = ObjectKey::of(service).filter(|_| service["spec"]["internalTrafficPolicy"] == "Local")?;
    let node = &caller.sample?.spec.node_name;
    let mut ready = behind.iter().flat_map(|peer| peer.active()).filter(|pod| pod.is_ready());
    let cause =
        format!("{key} has internalTrafficPolicy Local, and no ready pod on node {node}, where {} runs", caller.key);
    let finding =
        Finding::new(Code::NoEndpoints, cause, "set internalTrafficPolicy: Cluster, or run its pods on every node");
    (!node.is_empty() && !ready.any(|pod| pod.spec.node_name == *node))
        .then(|| finding.on(&key).at(FieldPath::parse("spec.internalTrafficPolicy")))
}
