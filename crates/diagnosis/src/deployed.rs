//! Whether what a deploy has left Ready can be reached. It needs no traffic.

use ashore_health::{
    Depth, Target, View, assess,
    kinds::{ingress, service},
    model::{Json, kind},
};
use ashore_report::{Certainty, Code, FieldPath, Finding, ObjectKey, Severity};
use serde_json::Value;

use crate::{
    path::{BreakKind, CallSymptom, Reach, backends, target_of},
    peers::{Basis, World},
};

/// What a run has done, as far as that bears on the way to its pods.
pub struct Deployed<'a> {
    /// The Services and Ingresses of the app.
    pub routes: &'a [ObjectKey],
    pub is_changed: &'a dyn Fn(&ObjectKey) -> bool,
    /// Whether a Service had pods before the run.
    pub had_endpoints: &'a dyn Fn(&ObjectKey) -> bool,
    /// Whether the old pods of a workload had traffic, and its new ones have none.
    pub has_lost_its_traffic: &'a dyn Fn(&ObjectKey) -> bool,
    /// How a port of a pod answers. The caller may find that out later, and then ask again.
    pub dial: &'a dyn Fn(ObjectKey, u16) -> Dialled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialled {
    Open,
    LocalhostOnly,
    Refused,
    Unknown,
}

/// A port with one of these numbers is dialled even if nothing speaks against it.
const HTTP_PORTS: [u64; 5] = [80, 3000, 5000, 8000, 8080];

/// The errors in what the run has touched. A fault that it did not touch, or that is only a guess, is left to `why`.
pub fn unreachable<'a>(view: &'a View<'a>, deployed: &Deployed) -> Vec<Finding> {
    let world = World::new(view, Basis::Live);
    let objects = || deployed.routes.iter().filter_map(|key| Some((key, view.object(key).found()?)));
    let (mut findings, mut entered) = (Vec::new(), Vec::new());
    for (key, object) in objects().filter(|(key, _)| key.is("networking.k8s.io", "Ingress")) {
        let mut is_touched = (deployed.is_changed)(key);
        for (_, backend) in ingress::backends(object) {
            let service = kind::core("Service").named(&key.namespace, backend["name"].text());
            is_touched |= (deployed.is_changed)(&service);
            entered.push(Entry { service, port: &backend["port"], is_changed: (deployed.is_changed)(key) });
        }
        if is_touched {
            let target = Target::new(key.clone(), "");
            findings.extend(assess(view, &target, Depth::Everything).into_findings(&target, Depth::Everything));
        }
    }
    for (key, object) in objects().filter(|(key, _)| key.is("", "Service")) {
        let entries: Vec<_> = entered.iter().filter(|entry| entry.service == *key).collect();
        findings.extend(of_a_service(&world, key, object, &entries, deployed));
    }
    findings.into_iter().map(|finding| finding.with_severity(Severity::Error)).collect()
}

/// An Ingress sends to this port of a Service.
struct Entry<'a> {
    service: ObjectKey,
    port: &'a Value,
    is_changed: bool,
}

fn of_a_service<'a>(
    world: &World<'a>,
    key: &ObjectKey,
    object: &'a Value,
    entries: &[&Entry],
    deployed: &Deployed,
) -> Option<Finding> {
    let has_a_selector = object["spec"]["selector"].as_object().is_some_and(|labels| !labels.is_empty());
    if !has_a_selector || object["spec"]["type"] == "ExternalName" || !world.knows(&key.namespace) {
        return None;
    }
    let behind = world.behind(object);
    let is_changed = (deployed.is_changed)(key) || entries.iter().any(|entry| entry.is_changed);
    if behind.is_empty() {
        // A Service may rightly come before its pods, unless it has had some or is the way in from outside.
        let matters = (deployed.had_endpoints)(key) || (is_changed && !entries.is_empty());
        let is_a_fault = matters && !service::is_vacant(world.view, key, object);
        return is_a_fault.then(|| service::selects_nothing(world.view, key, object)).flatten().map(|own| own.on(key));
    }
    let is_touched = is_changed || behind.iter().any(|peer| (deployed.is_changed)(&peer.key));
    if !is_touched || object["spec"]["clusterIP"] == "None" {
        return None;
    }
    let is_entered = |port: &Value| {
        let is_it = |wanted: &Value| {
            wanted["number"] == port["port"] || (port["name"].is_string() && wanted["name"] == port["name"])
        };
        entries.iter().any(|entry| is_it(entry.port))
    };
    let ports = object["spec"]["ports"].items().iter().filter(|port| matches!(port["protocol"].text(), "TCP" | ""));
    let faults: Vec<_> =
        ports.map(|port| (port, of_a_port(world, key, object, port, is_entered(port), deployed))).collect();
    // Charts offer ports that nothing is meant to listen on, such as that of TLS when it is off.
    let are_all_broken = faults.iter().all(|(_, fault)| fault.is_some());
    faults.into_iter().filter(|(port, _)| are_all_broken || is_entered(port)).find_map(|(_, fault)| fault)
}

/// Many programs say that they listen on localhost while they listen everywhere, so a log alone is no proof.
fn of_a_port<'a>(
    world: &World<'a>,
    key: &ObjectKey,
    service: &'a Value,
    port: &Value,
    is_entered: bool,
    deployed: &Deployed,
) -> Option<Finding> {
    let fault = |symptom| match backends::reach(world, service, &[port], symptom) {
        Reach::Broken(BreakKind::Mistake, finding) => {
            Some(*finding).filter(|own| matches!(own.code, Code::NotListening | Code::WrongPort))
        }
        _ => None,
    };
    let by_its_settings = fault(CallSymptom::None).filter(|finding| finding.certainty != Some(Certainty::Likely));
    let behind = world.behind(service);
    let numbered = behind.iter().find_map(|peer| Some((peer, peer.spec.port_number(target_of(port))?)));
    let Some((peer, number)) = numbered else { return by_its_settings };
    if peer.spec.servers().any(|server| server.probed_ports().any(|probed| probed == number)) {
        return by_its_settings;
    }
    let (suspicion, has_lost_its_traffic) = (fault(CallSymptom::Refused), (deployed.has_lost_its_traffic)(&peer.key));
    // With no readiness probe at all, it is Ready long before it listens.
    let has_started = peer.spec.servers().any(|server| server.readiness_probe.is_some());
    let speaks_http = is_entered || port["name"].text().starts_with("http") || HTTP_PORTS.contains(&number);
    if suspicion.is_none() && !has_lost_its_traffic && !speaks_http {
        return None;
    }
    let pod = peer.active().filter(|pod| pod.is_ready()).max_by_key(|pod| pod.metadata.creation_timestamp)?;
    let found = |what: &str, fix: &str| {
        let finding =
            peer.finding(Code::NotListening, &FieldPath::parse("containers"), format!("{} {what}", peer.key), fix);
        finding.quoting([format!("{} refuses a connection to its own address on port {number}", pod.key())])
    };
    // Some network plugins enforce a policy by refusing the connection.
    let has_no_policy =
        || world.view.all(kind::networking("NetworkPolicy"), &key.namespace).is_some_and(|all| all.is_empty());
    match (deployed.dial)(pod.key(), number.try_into().ok()?) {
        Dialled::Open => None,
        Dialled::LocalhostOnly => suspicion.filter(|own| own.code == Code::NotListening).or_else(|| {
            let what = format!("listens on port {number} of localhost only, where {key} cannot reach it");
            has_no_policy().then(|| found(&what, "make it listen on 0.0.0.0, and not on 127.0.0.1"))
        }),
        Dialled::Refused => suspicion
            .filter(|own| own.certainty != Some(Certainty::Likely) || (has_lost_its_traffic && has_started))
            .or_else(|| {
                let what = format!("does not listen on port {number}, to which {key} sends");
                (has_lost_its_traffic && has_started)
                    .then(|| found(&what, "make it listen on that port, or correct targetPort"))
            }),
        Dialled::Unknown => by_its_settings.or(suspicion.filter(|_| has_lost_its_traffic)),
    }
}
