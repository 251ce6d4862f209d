//! The way in from outside: an Ingress or a route, its class and certificate, and the Services behind it.

pub(super) mod certificate;
pub(super) mod gateway;
pub(super) mod ingress;
mod route_conflict;

use ashore_health::model::{Json, kind};
use ashore_report::{Certainty, Code, ObjectKey, Severity};
use serde_json::Value;

use super::{
    Case, Question,
    graph::{Cause, Link},
    path::{BreakKind, CallSymptom, Reach, backends, firewall},
    producers,
};

/// A Service whose pods are Ready, and may still not be the right ones, or not listen where it sends.
pub(super) fn service(case: &mut Case, key: &ObjectKey) {
    let Some(service) = case.world.view.object(key).found().filter(|_| !matches!(case.question, Question::Path(_)))
    else {
        return;
    };
    if ashore_health::kinds::service::is_vacant(case.world.view, key, service) {
        return;
    }
    let ports = service["spec"]["ports"].items().iter().filter(|_| service["spec"]["clusterIP"] != "None");
    for port in ports.filter(|_| service["spec"]["selector"].is_object()) {
        if let Reach::Broken(BreakKind::Mistake, finding) =
            backends::reach(&case.world, service, &[port], CallSymptom::None)
        {
            case.report(*finding, &[key]);
        }
    }
}

pub(super) fn ingress(case: &mut Case, key: &ObjectKey) {
    let Some(object) = case.world.view.object(key).found() else { return };
    for finding in ingress::check(case.world.view, key, object).into_iter().chain(route_conflict::check(
        case.world.view,
        key,
        object,
    )) {
        case.report(finding, &[key]);
    }
    for tls in object["spec"]["tls"].items() {
        if case.world.view.object(&kind::core("Secret").named(&key.namespace, tls["secretName"].text()))
            == ashore_health::Lookup::Absent
        {
            producers::of_a_secret(case, key, tls["secretName"].text(), &[Code::BadCertificate]);
        }
    }
    for (_, backend) in ashore_health::kinds::ingress::backends(object) {
        let port =
            if backend["port"]["name"].is_string() { &backend["port"]["name"] } else { &backend["port"]["number"] };
        send(case, key, &kind::core("Service").named(&key.namespace, backend["name"].text()), port);
    }
}

pub(super) fn routes(case: &mut Case, namespace: &str) {
    let view = case.world.view;
    for (key, object) in view.held(kind::gateway("Gateway"), namespace) {
        for finding in gateway::check_gateway(view, key, object) {
            let link = Link::new(key, "is not programmed", case.report(finding, &[key]));
            case.graph.link(link);
        }
    }
    for (key, route) in gateway::ROUTES.iter().flat_map(|name| view.held(kind::gateway(name), namespace)) {
        let backends = gateway::backends(key, route);
        let concerned: Vec<_> = [key].into_iter().chain(backends.iter().map(|(_, service, _)| service)).collect();
        for finding in gateway::check_route(view, key, route) {
            let link = Link::new(key, "is refused", case.report(finding, &concerned));
            case.graph.link(link);
        }
        for (_, service, port) in &backends {
            send(case, key, service, port);
        }
    }
}

/// Follows what `entry` sends to a port of a Service, given by its number or its name.
fn send(case: &mut Case, entry: &ObjectKey, key: &ObjectKey, wanted: &Value) {
    let Some(service) = case.world.view.object(key).found() else { return };
    let Some(port) =
        service["spec"]["ports"].items().iter().find(|port| port["port"] == *wanted || port["name"] == *wanted)
    else {
        return;
    };
    let link = |cause| Link { explains: &[], ..Link::new(entry, format!("sends to {key}"), cause) };
    match backends::reach(&case.world, service, &[port], CallSymptom::None) {
        Reach::Open(callees) => {
            if let Some(blocked) = firewall::from_the_outside(&case.world, entry, &callees, port) {
                let cause = case.report(blocked, &[entry]);
                case.graph.link(Link { certainty: Certainty::Likely, ..link(cause) });
            }
            for callee in callees {
                case.consult(&callee.key);
                case.graph.link(Link { certainty: Certainty::Likely, ..link(Cause::Failing(callee.key.clone())) });
            }
        }
        Reach::Broken(BreakKind::Parked, _) => {}
        Reach::Broken(BreakKind::JustParked, finding) => {
            let cause = case.report(finding.likely(), &[entry]);
            case.graph.link(link(cause));
        }
        reach => case.trace(reach, Severity::Warning, link),
    }
}
