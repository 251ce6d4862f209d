use ashore_report::{Code, FieldPath, Finding, Health, ObjectKey, text};
use serde_json::Value;

use super::Subject;
use crate::{
    Assessment, Lookup, View,
    model::{Json, kind},
};

pub(super) fn assess(subject: Subject) -> Assessment {
    let broken: Vec<_> = backends(subject.object)
        .into_iter()
        .filter_map(|(path, backend)| Some(check(subject, backend)?.at(path)))
        .collect();
    match broken.len() {
        0 => Assessment::done(Health::Neutral, "no backend is known to be missing"),
        count => Assessment::done(Health::Degraded, text::count(count, "broken backend"))
            .because("BrokenBackend")
            .finding(broken),
    }
}

/// Each Service that an Ingress sends to, and where it says so.
pub fn backends(ingress: &Value) -> Vec<(FieldPath, &Value)> {
    let mut paths = vec![FieldPath::parse("spec.defaultBackend.service")];
    for (index, rule) in ingress["spec"]["rules"].items().iter().enumerate() {
        let count = rule["http"]["paths"].items().len();
        paths.extend(
            (0..count).map(|path| FieldPath::parse(&format!("spec.rules[{index}].http.paths[{path}].backend.service"))),
        );
    }
    paths.into_iter().filter_map(|path| path.get(ingress).map(|backend| (path, backend))).collect()
}

fn check(subject: Subject, backend: &Value) -> Option<Finding> {
    let wanted = match &backend["port"]["name"] {
        // The AWS load balancer controller takes this backend from an annotation.
        port if port == "use-annotation" => return None,
        Value::Null => &backend["port"]["number"],
        port => port,
    };
    let service = kind::core("Service").named(&subject.key().namespace, backend["name"].text());
    check_backend(subject.view, subject.key(), &service, wanted)
}

/// Whether the Service that `sender` names is there, with the port of this number or name.
pub fn check_backend(view: &View, sender: &ObjectKey, service: &ObjectKey, wanted: &Value) -> Option<Finding> {
    let (name, field) = (&service.name, if wanted.is_string() { "name" } else { "port" });
    match view.object(service) {
        Lookup::Unknown => None,
        Lookup::Absent => {
            let names = std::collections::BTreeSet::from_iter(view.names(kind::core("Service"), &service.namespace));
            let guess =
                format!("; the Services are {}{}", text::list(&names), text::did_you_mean(name, names.iter().copied()));
            let cause = format!("{sender} sends to Service {name}, which does not exist");
            Some(Finding::new(Code::MissingService, cause, format!("create it, or correct the name{guess}")))
        }
        Lookup::Found(service) => {
            let ports = service["spec"]["ports"].items();
            let offered = text::list(
                ports.iter().map(|port| format!("{} {}", port["port"], port["name"].text()).trim().to_owned()),
            );
            let cause = format!("{sender} sends to port {wanted} of Service {name}, which has no such port");
            let missing = !ports.is_empty() && !wanted.is_null() && !ports.iter().any(|port| port[field] == *wanted);
            missing.then(|| Finding::new(Code::WrongPort, cause, format!("use one of the Service's ports: {offered}")))
        }
    }
}
