//! Follows a call from a pod to where it breaks: the name, the Service, the policies, and the pods behind it.

pub(crate) mod backends;
mod dns;
mod docker;
pub(crate) mod firewall;
mod listener;
pub(crate) mod name;
mod policy;
mod unknown;
mod wrong_pods;

use std::rc::Rc;

use ashore_health::model::Json;
use ashore_report::{Code, Finding, ObjectKey, text};
use ashore_syntax::log::CallFailure;
use serde_json::Value;

use self::name::Name;
use super::{
    calls::Call,
    peers::{Peer, World},
};

/// How far a call gets.
pub(crate) enum Reach<'a> {
    /// It leaves the cluster, or what it needs could not be read.
    Unknown,
    /// It stays in the pod.
    Local,
    /// Nothing that the API shows stands between the caller and these.
    Open(Vec<Rc<Peer<'a>>>),
    Broken(BreakKind, Box<Finding>),
    /// The path is right, and these are not ready. The finding is for when they show no fault of their own.
    Down(Vec<ObjectKey>, Box<Finding>),
}

/// What a break means before any log confirms that the call is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BreakKind {
    /// Nobody would want it so.
    Mistake,
    /// The other end is at rest on purpose.
    Parked,
    /// The same, or by a slip: it ran until a short while ago.
    JustParked,
    /// The other end is not there, and the caller may not need it.
    Absent,
}

/// What is known of the calls to a Service.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum CallSymptom {
    None,
    Failed,
    /// They fail as they would if nothing listened.
    Refused,
}

impl Reach<'_> {
    fn mistake(finding: Finding) -> Self {
        Self::Broken(BreakKind::Mistake, Box::new(finding))
    }
}

/// `is_suspect` says that something has gone wrong for the caller, which makes a doubt worth reads and words.
pub(crate) fn follow<'a>(world: &World<'a>, caller: &Peer<'a>, call: &Call, is_suspect: bool) -> Reach<'a> {
    if world.view.is_of_compose() {
        return docker::follow(world, caller, call, is_suspect);
    }
    let name = name::resolve(world, caller.namespace(), &call.address);
    // An answer, even an error, shows that the way there is open.
    let was_answered =
        matches!(call.failure(), Some(CallFailure::Answer | CallFailure::Plaintext | CallFailure::TlsOnly));
    if !was_answered && let Some(broken) = dns::check(world, caller, call, &name) {
        return broken;
    }
    let (service, pod) = match name {
        Name::Local => return Reach::Local,
        Name::Unknown => return Reach::Unknown,
        Name::Outside => {
            let found = unknown::address(world, caller, call).filter(|_| is_suspect);
            return found
                .or_else(|| firewall::to_the_outside(world, caller, call))
                .map_or(Reach::Unknown, Reach::mistake);
        }
        Name::Missing(key) => return unknown::service(world, caller, call, &key, is_suspect),
        Name::Dangling { alias, missing } => return unknown::alias(world, alias, &missing),
        Name::Pod(peer) => {
            let target = call.address.port.map(|port| serde_json::json!({"port": port}));
            let blocked = firewall::between(world, caller, std::slice::from_ref(&peer), &Vec::from_iter(&target));
            return blocked.map_or(Reach::Open(vec![peer]), Reach::mistake);
        }
        Name::Service { service, pod } => (service, pod),
    };
    if let Some(broken) = pod.and_then(|pod| unknown::pod(world, caller, call, service, &pod)) {
        return broken;
    }
    let all = service["spec"]["ports"].items();
    // A headless Service gives the addresses of pods, whose every port can be called.
    let is_headless = service["spec"]["clusterIP"] == "None";
    let direct = call.address.port.filter(|_| is_headless).map(|port| serde_json::json!({"port": port}));
    let offered = all.iter().filter(|port| call.address.port.is_none_or(|wanted| port["port"] == wanted));
    let ports: Vec<_> = if direct.is_some() { direct.iter().collect() } else { offered.collect() };
    let is_doubted = call.is_asked || matches!(call.failure(), Some(CallFailure::Refused | CallFailure::Other));
    let is_listed = all.iter().any(|port| call.address.port.is_some_and(|wanted| target_of(port) == wanted));
    let behind = world.behind(service);
    let is_declared = |port| behind.iter().flat_map(|peer| peer.spec.servers()).any(|server| server.declares(port));
    let is_stray =
        is_headless && is_doubted && !is_listed && call.address.port.is_some_and(|port| !is_declared(port.into()));
    if !all.is_empty() && (ports.is_empty() || is_stray) {
        let finding = port_not_offered(caller, call, service);
        return Reach::mistake(if is_stray { finding.likely() } else { finding });
    }
    if let Some(finding) = wrong_protocol(caller, call) {
        return Reach::mistake(finding);
    }
    let blocked = if was_answered { None } else { firewall::between(world, caller, &behind, &ports) };
    let symptom = match call.failure() {
        _ if is_doubted => CallSymptom::Refused,
        None | Some(CallFailure::Named) => CallSymptom::None,
        Some(_) => CallSymptom::Failed,
    };
    let listed: Vec<_> = ports.into_iter().filter(|_| !is_headless).collect();
    match (backends::reach(world, service, &listed, symptom), blocked) {
        (Reach::Open(_) | Reach::Unknown, Some(blocked)) => Reach::mistake(blocked),
        (Reach::Open(peers), None) => {
            backends::none_nearby(caller, service, &peers).map_or(Reach::Open(peers), Reach::mistake)
        }
        (reach, _) => reach,
    }
}

/// Those whom the call reaches, if nothing stands in its way.
pub(crate) fn callees<'a>(world: &World<'a>, caller: &Peer<'a>, call: &Call) -> Vec<Rc<Peer<'a>>> {
    if let Reach::Open(callees) = follow(world, caller, call, false) { callees } else { Vec::new() }
}

/// Whether the call is for something in the cluster. A private address may be that of a pod in another namespace.
pub(crate) fn stays_inside(world: &World, caller: &Peer, call: &Call) -> bool {
    matches!(call.address.ip(), Some(std::net::IpAddr::V4(ip)) if ip.is_private())
        || matches!(name::resolve(world, caller.namespace(), &call.address), Name::Service { .. } | Name::Pod(_))
}

/// The port of a pod that a Service's port leads to: a number or a name.
pub(crate) fn target_of(port: &Value) -> &Value {
    if port["targetPort"].is_null() { &port["port"] } else { &port["targetPort"] }
}

fn port_not_offered(caller: &Peer, call: &Call, service: &Value) -> Finding {
    let (ports, wanted) = (service["spec"]["ports"].items(), call.address.port.unwrap_or_default());
    let cause = format!("{} calls {}, and Service {} has no port {wanted}", caller.key, call.address, service.name());
    let fix = match ports.iter().find(|port| *target_of(port) == wanted) {
        Some(port) => {
            format!("call port {}: {wanted} is the port of its pods, which the Service does not offer", port["port"])
        }
        None => format!(
            "call one of the Service's ports, or add this port to the Service; it has {}",
            text::list(ports.iter().map(|port| &port["port"]))
        ),
    };
    Finding { container: call.container.clone(), ..caller.finding(Code::WrongPort, &call.field(), cause, fix) }
}

fn wrong_protocol(caller: &Peer, call: &Call) -> Option<Finding> {
    let (spoken, other, fix) = match call.failure()? {
        CallFailure::Plaintext => {
            ("TLS", "answers in the clear", "call it without TLS, as with http://, or use its TLS port")
        }
        CallFailure::TlsOnly => ("in the clear", "takes only TLS", "call it with TLS, as with https://"),
        _ => return None,
    };
    let cause = format!("{} speaks {spoken} to {}, which {other}", caller.key, call.address);
    Some(Finding { container: call.container.clone(), ..caller.finding(Code::WrongPort, &call.field(), cause, fix) })
}
