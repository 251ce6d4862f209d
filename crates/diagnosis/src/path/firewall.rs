//! The NetworkPolicy that stops a call, and the rule that would let it pass.

use std::rc::Rc;

use ashore_health::model::{Json, Labels};
use ashore_report::{Code, FieldPath, Finding, GroupKind, ObjectKey, text};
use ashore_syntax::log::CallFailure;
use serde_json::{Value, json};

pub(crate) use super::policy::may_select;
use super::{
    policy::{Direction, End, NAME_LABEL, Port, refusing},
    target_of,
};
use crate::{
    calls::Call,
    peers::{Peer, World},
};

const LONGEST_RULE: usize = 300;
/// Policies of these kinds allow what no NetworkPolicy does.
const OTHER_POLICIES: [(&str, &str); 4] = [
    ("cilium.io", "CiliumNetworkPolicy"),
    ("cilium.io", "CiliumClusterwideNetworkPolicy"),
    ("crd.projectcalico.org", "GlobalNetworkPolicy"),
    ("policy.networking.k8s.io", "AdminNetworkPolicy"),
];

/// A finding if every one of `ports` of every one of `callees` is closed to the caller.
pub(super) fn between(world: &World, caller: &Peer, callees: &[Rc<Peer>], ports: &[&Value]) -> Option<Finding> {
    let blocked = |callee: &Peer, port: &Value| {
        if callee.key == caller.key || callee.spec.host_network || caller.spec.host_network {
            return None;
        }
        let number = callee.spec.port_number(target_of(port))?;
        let port =
            Port { number: Some(number), protocol: port["protocol"].as_str().unwrap_or("TCP"), of: Some(&callee.spec) };
        let what = format!("{} from calling {} on port {number}", caller.key, callee.key);
        let sides = [(Direction::Egress, caller, callee), (Direction::Ingress, callee, caller)];
        let mut refusals = sides.into_iter().filter_map(|(direction, own, other)| {
            let policies = refusing(world.view, (own.namespace(), &own.labels), direction, end(other), port)?;
            let rule = json!({direction.fields().1: [selector_of(other, own.namespace())], "ports": [port_rule(number, port.protocol)]});
            finding(world, &policies, direction, &what, &rule)
        });
        let first = refusals.next()?;
        Some(match refusals.next() {
            Some(second) => {
                Finding { fix: format!("{}; and {}", first.fix, second.fix), ..first }.quoting([second.cause])
            }
            None => first,
        })
    };
    let all = callees.iter().flat_map(|callee| ports.iter().map(|port| blocked(callee, port)));
    all.collect::<Option<Vec<_>>>()?.into_iter().next()
}

pub(super) fn to_the_resolver(world: &World, caller: &Peer, has_failed: bool) -> Option<Finding> {
    let (namespace, labels) = ("kube-system", Labels::from([("k8s-app".into(), "kube-dns".into())]));
    let own = (caller.namespace(), &caller.labels);
    let port = Port { number: Some(53), protocol: "UDP", of: None };
    // Clusters run their name servers in many ways, so until a look-up fails, any rule for port 53 is taken to reach them.
    let names_the_port = |policy: &Value| {
        let ports = policy["spec"]["egress"].items().iter().flat_map(|rule| rule["ports"].items());
        ports.into_iter().any(|listed| listed["port"] == 53 && listed["protocol"] == "UDP")
    };
    let policies =
        refusing(world.view, own, Direction::Egress, End::Pod { namespace, labels: &labels, ip: None }, port)?;
    if caller.spec.host_network || (!has_failed && policies.iter().any(|(_, policy)| names_the_port(policy))) {
        return None;
    }
    let to = json!({"namespaceSelector": {"matchLabels": {NAME_LABEL: namespace}}});
    let rule = json!({"to": [to], "ports": [port_rule(53, "UDP"), port_rule(53, "TCP")]});
    finding(world, &policies, Direction::Egress, &format!("{} from reaching DNS on port 53", caller.key), &rule)
}

pub(super) fn to_the_outside(world: &World, caller: &Peer, call: &Call) -> Option<Finding> {
    if caller.spec.host_network
        || !(call.is_asked || matches!(call.failure(), Some(CallFailure::Timeout | CallFailure::Other)))
    {
        return None;
    }
    let port = Port { number: call.address.port.map(u64::from), protocol: "TCP", of: None };
    let own = (caller.namespace(), &caller.labels);
    let policies = refusing(world.view, own, Direction::Egress, End::Outside(call.address.ip()), port)?;
    let range = call.address.ip().map_or("0.0.0.0/0".into(), |ip| ipnet::IpNet::from(ip).to_string());
    let rule = json!({"to": [{"ipBlock": {"cidr": range}}], "ports": [port_rule(port.number.unwrap_or(443), "TCP")]});
    let found =
        finding(world, &policies, Direction::Egress, &format!("{} from calling {}", caller.key, call.address), &rule)?;
    // An address may be that of a pod or a Service in another namespace.
    if call.address.ip().is_some() {
        return Some(found.likely());
    }
    let caution = "that opens the port to every address, so narrow the cidr to those of the host if they are fixed";
    Some(Finding { fix: format!("{}; {caution}", found.fix), ..found })
}

/// A finding if nothing from beyond their namespace may call `callees` on `port`.
pub(crate) fn from_the_outside(
    world: &World,
    entry: &ObjectKey,
    callees: &[Rc<Peer>],
    port: &Value,
) -> Option<Finding> {
    let blocked = |callee: &Rc<Peer>| {
        let number = callee.spec.port_number(target_of(port)).filter(|_| !callee.spec.host_network)?;
        let port =
            Port { number: Some(number), protocol: port["protocol"].as_str().unwrap_or("TCP"), of: Some(&callee.spec) };
        let policies = refusing(
            world.view,
            (callee.namespace(), &callee.labels),
            Direction::Ingress,
            End::OutsideTheNamespace,
            port,
        )?;
        let from = json!({"namespaceSelector": {"matchLabels": {NAME_LABEL: "NAMESPACE-OF-THE-PROXY"}}});
        let rule = json!({"from": [from], "ports": [port_rule(number, port.protocol)]});
        let what = format!("the traffic of {entry} from reaching {} on port {number}", callee.key);
        finding(world, &policies, Direction::Ingress, &what, &rule)
    };
    callees.iter().map(blocked).collect::<Option<Vec<_>>>()?.into_iter().next().map(Finding::likely)
}

fn end<'e>(peer: &'e Peer) -> End<'e> {
    let ip = peer.sample.and_then(|pod| pod.status.pod_ip.parse().ok());
    End::Pod { namespace: peer.namespace(), labels: &peer.labels, ip }
}

fn selector_of(peer: &Peer, from_namespace: &str) -> Value {
    let own =
        Some(&peer.object["spec"]["selector"]["matchLabels"]).filter(|labels| labels.is_object() && !peer.is_batch());
    let chosen = peer.labels.iter().filter(|(key, _)| !key.ends_with("-uid") && !key.ends_with("-hash"));
    let labels = own.cloned().unwrap_or_else(|| json!(chosen.collect::<std::collections::BTreeMap<_, _>>()));
    let mut selector = json!({"podSelector": {"matchLabels": labels}});
    if peer.namespace() != from_namespace {
        selector["namespaceSelector"] = json!({"matchLabels": {NAME_LABEL: peer.namespace()}});
    }
    selector
}

fn port_rule(number: u64, protocol: &str) -> Value {
    json!({"port": number, "protocol": protocol})
}

/// It is on the policy that allows the most, which is where one more rule belongs.
fn finding(
    world: &World,
    policies: &[(&ObjectKey, &Value)],
    direction: Direction,
    what: &str,
    rule: &Value,
) -> Option<Finding> {
    let (field, _) = direction.fields();
    let is_narrow =
        |policy: &Value| policy["spec"]["podSelector"].as_object().is_some_and(|selector| !selector.is_empty());
    let (key, _) =
        policies.iter().max_by_key(|(_, policy)| (is_narrow(policy), policy["spec"][field].items().len()))?;
    let has_others = |(group, kind): &(&str, &str)| {
        let namespace = if *kind == "CiliumNetworkPolicy" { key.namespace.as_str() } else { "" };
        !world.view.held(GroupKind::new(group, kind), namespace).is_empty()
    };
    let allowed = policies.iter().map(|(key, policy)| match policy["spec"][field].items() {
        [] => format!("{key} selects the pods, and allows no {field}"),
        rules => format!("{key} allows only: {}", text::shorten(&json!(rules).to_string(), LONGEST_RULE)),
    });
    let found =
        Finding::new(Code::NetworkPolicy, format!("{key} keeps {what}"), format!("add to its spec.{field}: {rule}"));
    let found = Finding { fix: found.fix.replacen("its", &format!("{key}'s"), 1), ..found };
    let found = found.on(key).at(FieldPath::parse("spec").key(field)).quoting(allowed);
    Some(if OTHER_POLICIES.iter().any(has_others) {
        found.quoting(["the cluster has policies of other kinds too, which were not evaluated"]).likely()
    } else {
        found
    })
}
