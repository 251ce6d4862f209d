//! Pods that a Service selects and was not meant to.

use std::rc::Rc;

use ashore_health::model::{Json, kind};
use ashore_report::{Code, FieldPath, Finding, ObjectKey, text};
use serde_json::Value;

use super::{CallSymptom, target_of};
use crate::peers::{Peer, World};

pub(super) fn check(
    world: &World,
    key: &ObjectKey,
    ports: &[&Value],
    behind: &[Rc<Peer>],
    symptom: CallSymptom,
) -> Option<Finding> {
    let serving: Vec<_> = behind.iter().filter(|peer| peer.active().any(|pod| pod.is_ready())).collect();
    // A pod that lacks a port of the given name is left out of the endpoints.
    let numbers: Vec<_> = ports.iter().filter_map(|port| target_of(port).as_u64()).collect();
    let declares = |peer: &Peer| numbers.iter().any(|port| peer.spec.servers().any(|server| server.declares(*port)));
    let has_ports = |peer: &Peer| peer.spec.servers().any(|server| !server.ports.is_empty());
    let is_its_namesake = |peer: &Peer| peer.key.name == key.name;
    let meant = serving.iter().find(|peer| declares(peer) && is_its_namesake(peer));
    let meant =
        meant.or(serving.iter().find(|peer| declares(peer))).or(serving.iter().find(|peer| is_its_namesake(peer)));
    let Some(meant) = meant.filter(|_| serving.len() > 1 && !numbers.is_empty()) else {
        return instead_of_its_namesake(world, key, behind);
    };
    let is_unintended = |peer: &Peer| {
        let is_a_variant = peer.key.name.starts_with(&meant.key.name)
            && peer.spec.containers.first().map(|main| main.command_line())
                == meant.spec.containers.first().map(|main| main.command_line());
        let differs = (declares(meant) && (has_ports(peer) || !is_a_variant))
            || peer.is_batch()
            || (symptom == CallSymptom::Refused && !is_a_variant);
        peer.key != meant.key && !declares(peer) && differs
    };
    let unintended: Vec<_> = serving.iter().filter(|peer| is_unintended(peer)).collect();
    let other_workload = unintended.first()?;
    let names = text::list(unintended.iter().map(|peer| &peer.key));
    let cause = format!(
        "{key} also selects the pods of {names}, which do not declare port {}, so some calls fail",
        text::list(&numbers)
    );
    let finding = Finding::new(Code::WrongPods, cause, tell_apart(meant, other_workload))
        .on(key)
        .at(FieldPath::parse("spec.selector"));
    Some(if symptom == CallSymptom::None { finding.likely() } else { finding })
}

/// It selects a workload that has a Service of its own, while the one that it is named after has none.
fn instead_of_its_namesake(world: &World, key: &ObjectKey, behind: &[Rc<Peer>]) -> Option<Finding> {
    let peers = world.peers(&key.namespace);
    let namesake =
        peers.iter().find(|peer| peer.key.name == key.name && !peer.is_batch() && peer.active().next().is_some())?;
    let other_workload = behind.first().filter(|_| behind.iter().all(|peer| !peer.key.name.starts_with(&key.name)))?;
    let services = world.view.held(kind::core("Service"), &key.namespace);
    let has_a_service = |wanted: &Peer| {
        let mut others = services.iter().filter(|(other, _)| *other != key);
        others.any(|(_, service)| world.behind(service).iter().any(|peer| peer.key == wanted.key))
    };
    let cause = format!("{key} selects the pods of {}, and none of {}", other_workload.key, namesake.key);
    let finding = Finding::new(Code::WrongPods, cause, tell_apart(namesake, other_workload));
    (!has_a_service(namesake)).then(|| finding.on(key).at(FieldPath::parse("spec.selector")).likely())
}

fn tell_apart(meant: &Peer, other_workload: &Peer) -> String {
    let own: ashore_health::model::Labels = meant.template()["metadata"]["labels"].typed();
    match own.iter().find(|(key, value)| other_workload.labels.get(*key) != Some(value)) {
        Some((key, value)) => {
            format!("select {key}={value}, which the pods of {} have and the other selected pods do not", meant.key)
        }
        None => format!("give the pods of {} labels that the Service does not select", other_workload.key),
    }
}
