//! Whether what a deploy has left Ready can be reached. It needs no traffic.

use ashore_health::{
    Depth, Target, View, assess,
    kinds::{ingress, service},
    model::{Json, kind},
};
use ashore_report::{Certainty, Code, Finding, ObjectKey, Severity};
use serde_json::Value;

use crate::{
    path::{BreakKind, CallSymptom, Reach, backends},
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
}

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
    let has_lost_its_traffic = behind.iter().any(|peer| (deployed.has_lost_its_traffic)(&peer.key));
    let is_alone = behind.iter().all(|peer| peer.spec.servers().count() == 1);
    let fault = |port: &Value| {
        // Asked as if a call had been refused, it goes by what the program says that it listens on.
        let Reach::Broken(BreakKind::Mistake, finding) = backends::reach(world, object, &[port], CallSymptom::Refused)
        else {
            return None;
        };
        let is_sure = match finding.code {
            Code::NotListening => is_alone && finding.object.as_ref() != Some(key),
            Code::WrongPort => {
                finding.certainty != Some(Certainty::Likely) && (is_alone || port["targetPort"].is_string())
            }
            _ => return None,
        };
        (is_sure || has_lost_its_traffic).then_some(*finding)
    };
    let ports = object["spec"]["ports"].items().iter().filter(|port| port["protocol"] != "UDP");
    let faults: Vec<_> = ports.map(|port| (port, fault(port))).collect();
    // Charts offer ports that nothing is meant to listen on, such as that of TLS when it is off.
    let are_all_broken = faults.iter().all(|(_, fault)| fault.is_some());
    let is_entered = |port: &Value| {
        entries.iter().any(|entry| {
            entry.port["number"] == port["port"] || (port["name"].is_string() && entry.port["name"] == port["name"])
        })
    };
    faults.into_iter().filter(|(port, _)| are_all_broken || is_entered(port)).find_map(|(_, fault)| fault)
}
