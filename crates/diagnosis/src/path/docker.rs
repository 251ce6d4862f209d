//! The way of a call between Compose services: Docker's DNS, the networks, and the port of the container.

use std::rc::Rc;

use ashore_health::model::{Json, Role};
use ashore_report::{Code, FieldPath, Finding, text};
use ashore_syntax::log::CallFailure;

use super::{BreakKind, Reach, listener, unknown::is_a_slip, wrong_protocol};
use crate::{
    calls::Call,
    peers::{Peer, World},
};

pub(super) fn follow<'a>(world: &World<'a>, caller: &Peer<'a>, call: &Call, is_suspect: bool) -> Reach<'a> {
    let host = &call.address.host;
    // It has the network of the host, or of another container.
    if caller.object["spec"]["networks"].is_null() {
        return Reach::Unknown;
    }
    if call.address.is_loopback() || host == "0.0.0.0" {
        return Reach::Local;
    }
    let peers = world.peers(caller.namespace());
    let has_the_address = |peer: &&Rc<Peer>| {
        names(peer).any(|name| name.eq_ignore_ascii_case(host)) || peer.active().any(|pod| *pod.status.pod_ip == **host)
    };
    let Some(callee) = peers.iter().filter(has_the_address).max_by_key(|peer| share_a_network(caller, peer)) else {
        return unknown_host(&peers, caller, call, is_suspect);
    };
    if !share_a_network(caller, callee) {
        let cause = format!("{} calls {host}, and is on no network that {} is on", caller.key, callee.key.name);
        let finding =
            caller.finding(Code::UnknownHost, &FieldPath::parse("networks"), cause, "put both on one network");
        return if may_be_elsewhere(caller, call) { Reach::Unknown } else { Reach::mistake(finding) };
    }
    if callee.is_parked() {
        let finding = Finding::new(Code::ScaledToZero, format!("{} is scaled to zero", callee.key), "scale it up");
        return Reach::Broken(
            BreakKind::Parked,
            Box::new(finding.on(&callee.key).at(FieldPath::parse("spec.replicas"))),
        );
    }
    if !callee.active().any(|pod| pod.is_ready()) {
        // A rollout may not have come to it yet.
        if callee.is_batch() || (callee.pods.is_empty() && call.heard.is_none()) {
            return Reach::Unknown;
        }
        let fix = format!(
            "see why it does not start; if it only starts later, put it under depends_on of {}",
            caller.key.name
        );
        let finding = Finding::new(Code::NoEndpoints, format!("{} has no container that is up", callee.key), fix);
        return Reach::Down(vec![callee.key.clone()], Box::new(finding.on(&callee.key)));
    }
    let fault = wrong_protocol(caller, call).or_else(|| wrong_port(world, caller, call, callee));
    fault.map_or_else(|| Reach::Open(vec![callee.clone()]), Reach::mistake)
}

fn names<'a>(peer: &Peer<'a>) -> impl Iterator<Item = &'a str> + use<'a> {
    peer.object["spec"]["hostNames"].items().iter().map(Json::text)
}

fn share_a_network(one: &Peer, other: &Peer) -> bool {
    let [own, others] = [one, other].map(|peer| peer.object["spec"]["networks"].as_array());
    own.zip(others).is_none_or(|(own, others)| own.iter().any(|network| others.contains(network)))
}

/// Whether something outside the project may answer to the name, as on an external network.
fn may_be_elsewhere(caller: &Peer, call: &Call) -> bool {
    caller.object["spec"]["seesOtherHosts"] == true && call.failure() != Some(CallFailure::Lookup)
}

fn unknown_host<'a>(peers: &[Rc<Peer<'a>>], caller: &Peer, call: &Call, is_suspect: bool) -> Reach<'a> {
    let host = call.address.host.as_str();
    if host.contains(['.', ':']) || may_be_elsewhere(caller, call) {
        return Reach::Unknown;
    }
    let others = || peers.iter().filter(|peer| peer.key != caller.key && !peer.is_batch());
    let near = text::nearest(host, others().flat_map(|peer| names(peer)));
    let has_the_port = |peer: &&Rc<Peer>| {
        let port = call.address.port.filter(|port| ![80, 443, 8080].contains(port));
        port.is_some_and(|port| peer.spec.servers().any(|server| server.declares(port.into())))
    };
    let (fix, is_a_mistake) = match near.or(others().find(has_the_port).map(|peer| peer.key.name.as_str())) {
        Some(near) => (format!("correct the host; did you mean \"{near}\"?"), is_suspect || is_a_slip(host, near)),
        None if others().next().is_none() => ("add that service, or correct the host".into(), false),
        None => {
            let services = text::list(others().map(|peer| &peer.key.name));
            (format!("add that service, or correct the host; the others are {services}"), false)
        }
    };
    let cause = format!("{} calls {}, which is no service of the project", caller.key, call.address);
    let finding =
        Finding { container: call.container.clone(), ..caller.finding(Code::UnknownHost, &call.field(), cause, fix) };
    Reach::Broken(if is_a_mistake { BreakKind::Mistake } else { BreakKind::Absent }, Box::new(finding))
}

fn wrong_port<'a>(world: &World<'a>, caller: &Peer<'a>, call: &Call, callee: &Peer<'a>) -> Option<Finding> {
    let (port, server) = (u64::from(call.address.port?), callee.spec.containers.first()?);
    let is_refused = matches!(call.failure(), Some(CallFailure::Refused | CallFailure::Other));
    let of_the_caller = |fix: String| {
        let cause =
            format!("{} calls {}, and {} does not listen on that port", caller.key, call.address, callee.key.name);
        Finding { container: call.container.clone(), ..caller.finding(Code::WrongPort, &call.field(), cause, fix) }
    };
    if let Some(published) =
        server.ports.iter().find(|own| own.host_port == Some(port)).filter(|_| !server.declares(port))
    {
        let fix = format!("call port {}: {port} is only what the host publishes it as", published.container_port);
        return Some(if is_refused { of_the_caller(fix) } else { of_the_caller(fix).likely() });
    }
    if !is_refused {
        return None;
    }
    let said = listener::announced(world, callee);
    let (on_the_port, elsewhere): (Vec<_>, Vec<_>) =
        said.iter().partition(|(own, _)| own.port.map(u64::from) == Some(port));
    if on_the_port.iter().any(|(address, _)| !address.is_loopback()) {
        return None;
    }
    if !on_the_port.is_empty() || listener::binds_loopback(server, port) {
        let cause = format!(
            "{} listens on port {port} of localhost only, where {} cannot reach it",
            callee.key, caller.key.name
        );
        let fix = "make it listen on 0.0.0.0, and not on 127.0.0.1";
        let finding = callee.finding(Code::NotListening, &server.path(Role::Regular).key("command"), cause, fix);
        return Some(finding.quoting(on_the_port.iter().map(|(_, line)| line)));
    }
    if !elsewhere.is_empty() {
        let ports = text::list(elsewhere.iter().filter_map(|(address, _)| address.port));
        let lines = elsewhere.iter().take(3).map(|(_, line)| format!("{} {line}", callee.key));
        return Some(of_the_caller(format!("its log says that it listens on {ports}; make them agree")).quoting(lines));
    }
    let declared = text::list(server.ports.iter().map(|own| own.container_port));
    let is_stray = !server.ports.is_empty() && !server.declares(port);
    is_stray.then(|| of_the_caller(format!("call a port that it has; it exposes {declared}")).likely())
}
