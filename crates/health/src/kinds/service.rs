use ashore_report::{Code, FieldPath, Finding, Health, ObjectKey, text};
use ashore_syntax::says;
use serde_json::Value;

use super::Subject;
use crate::{
    Assessment, Depth, Scope, Stage, View, WorkloadKind,
    model::{Json, Labels, Pod, PodSpec, kind, since},
};

/// What the name of a label has in it that tells the pods of one program apart.
const ROLES: &[&str] = &["role", "track", "colo", "slot", "canary", "version", "hash", "leader", "active"];

pub(super) fn assess(subject: Subject) -> Assessment {
    let Subject { view, object, .. } = subject;
    // A deploy judges the pods through their workloads, and a Service may rightly come before them.
    let route = if subject.target.written.is_some() {
        Assessment::done(Health::Healthy, "has an address")
    } else {
        route(subject)
    };
    if object["spec"]["type"] != "LoadBalancer" || !object["status"]["loadBalancer"]["ingress"].items().is_empty() {
        return route;
    }
    let age = since(object["metadata"]["creationTimestamp"].time(), view.now).as_secs();
    let health = route.health.max(if age >= 300 { Health::Degraded } else { Health::Progressing });
    let pending = Assessment { stage: Stage::Underway, health, message: "no external address yet".into(), ..route }
        .because("Pending");
    if subject.depth == Depth::Health {
        return pending;
    }
    let events = view.events(&subject.key().namespace, object.uid());
    let fix = match events.is_empty() {
        true => {
            "no controller is handling the Service: install a load balancer controller, or use type NodePort or ClusterIP"
        }
        false => "see what the load balancer's controller says above",
    };
    let finding = Finding::new(Code::LoadBalancerPending, format!("{} has no external address", subject.key()), fix);
    let quotes = events.iter().rev().take(3).map(|event| event.to_string());
    pending.finding([finding.at(FieldPath::parse("spec.type")).quoting(quotes)])
}

/// Follows the selector to pods, and each port to a container.
fn route(subject: Subject) -> Assessment {
    let Subject { view, object, .. } = subject;
    let selector: Labels = object["spec"]["selector"].typed();
    if selector.is_empty() || object["spec"]["type"] == "ExternalName" {
        return Assessment::done(Health::Neutral, "has no selector");
    }
    let Some(mut selected) = view.pods_with(&subject.key().namespace, &selector) else {
        return Assessment::done(Health::Unknown, "its pods could not be read");
    };
    selected.retain(|pod| pod.is_active());
    if selected.is_empty() {
        return match selects_nothing(view, subject.key(), object) {
            Some(_) if !subject.target.named && is_vacant(view, subject.key(), object) => {
                Assessment::done(Health::Neutral, "no pod has its role now")
            }
            Some(finding) => {
                Assessment::done(Health::Degraded, "selects no pod").because("NoEndpoints").finding([finding])
            }
            None => Assessment::done(Health::Neutral, "its workload has no pods now"),
        };
    }
    let specs: Vec<_> = selected.iter().map(|pod| &pod.spec).collect();
    let wrong = wrong_ports(subject.key(), object, &specs, subject.target.named);
    let ready = selected.iter().filter(|pod| pod.is_ready()).count();
    let message = format!("{ready} of {} ready", text::count(selected.len(), "pod"));
    match (wrong.is_empty(), ready) {
        (false, _) => Assessment::done(Health::Degraded, message).because("WrongPort").finding(wrong),
        (true, 0) => Assessment::done(Health::Progressing, message).because("NoReadyEndpoints"),
        (true, _) => Assessment::done(Health::Healthy, message),
    }
}

pub fn matches(selector: &Labels, labels: &Labels) -> bool {
    !selector.is_empty() && selector.iter().all(|(key, value)| labels.get(key) == Some(value))
}

/// Whether it is one of several Services for the roles of the same pods, such as replicas or the next colour,
/// and another of them has pods. That is a fault only for whoever calls it.
pub fn is_vacant(view: &View, key: &ObjectKey, service: &Value) -> bool {
    let selector: Labels = service["spec"]["selector"].typed();
    // One with the plain name is meant to be called.
    if selector.len() < 2 || !key.name.contains('-') {
        return false;
    }
    let has_pods = |wanted: &Labels| view.pods_with(&key.namespace, wanted).into_iter().flatten().any(Pod::is_active);
    let is_its_sibling = |(other, service): (&ObjectKey, &Value)| {
        let theirs: Labels = service["spec"]["selector"].typed();
        let differing: Vec<_> = selector.iter().filter(|(key, value)| theirs.get(*key) != Some(value)).collect();
        let stem = |key: &ObjectKey| key.name.split('-').next().map(str::to_owned);
        let is_a_role = matches!(differing[..], [(label, _)] if says(label, ROLES));
        is_a_role && stem(other) == stem(key) && has_pods(&theirs)
    };
    !has_pods(&selector) && view.held(kind::core("Service"), &key.namespace).into_iter().any(is_its_sibling)
}

/// A finding, unless a pod or a workload's template has the labels that the Service selects.
pub fn selects_nothing(view: &View, key: &ObjectKey, service: &Value) -> Option<Finding> {
    let selector: Labels = service["spec"]["selector"].typed();
    let kinds = || WorkloadKind::all().filter(|workload| workload.is_built_in() && workload.rolls_pods);
    let templates = kinds()
        .filter_map(|workload| view.with_pod_labels(Scope::all(workload.group_kind(), &key.namespace), &selector));
    let has_a_template = templates.flatten().count() > 0;
    if view.pods_with(&key.namespace, &selector)?.into_iter().any(Pod::is_active)
        || has_a_template
        || selector.is_empty()
    {
        return None;
    }
    let workloads: Vec<_> = kinds().map(|workload| view.all(workload.group_kind(), &key.namespace)).collect();
    let templates = workloads
        .into_iter()
        .flatten()
        .flatten()
        .map(|workload| workload["spec"]["template"]["metadata"]["labels"].typed());
    let pods = view
        .pods(&key.namespace)?
        .into_iter()
        .filter(|pod| pod.is_active())
        .map(|pod: &Pod| pod.metadata.labels.clone());
    let known: Vec<Labels> = templates.chain(pods).collect();
    let pairs = |labels: &Labels| labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>();
    let all_pairs: std::collections::BTreeSet<String> = known.iter().flat_map(pairs).collect();
    let unmet = selector.iter().find(|(key, value)| !all_pairs.contains(&format!("{key}={value}")));
    let fix = match unmet {
        Some((key, value)) => {
            let same_key = all_pairs.iter().filter(|pair| pair.starts_with(&format!("{key}=")));
            let guess = text::did_you_mean(&format!("{key}={value}"), all_pairs.iter().map(String::as_str));
            format!("no pod has the label {key}={value}; those with that key: {}{guess}", text::list(same_key))
        }
        None => "each label is on some pod, but no pod has them all; drop the one that does not belong".into(),
    };
    let cause = format!("{key} selects {}, which matches no pod", pairs(&selector).join(","));
    Some(Finding::new(Code::SelectorMatchesNothing, cause, fix).at(FieldPath::parse("spec.selector")))
}

/// A name that no container declares is certainly wrong. A number is only likely so, as ports need not be declared.
pub fn wrong_ports(key: &ObjectKey, service: &Value, pods: &[&PodSpec], with_doubts: bool) -> Vec<Finding> {
    let containers = || pods.iter().flat_map(|pod| pod.all_containers()).map(|(container, _)| container);
    let declared = || containers().flat_map(|container| &container.ports);
    let probed: Vec<_> = containers()
        .flat_map(|c| [&c.readiness_probe, &c.liveness_probe, &c.startup_probe])
        .flatten()
        .filter_map(|probe| probe.port())
        .collect();
    let numbers = declared().map(|port| port.container_port.to_string()).chain(probed.iter().cloned());
    let described = declared().map(|port| match port.name.as_str() {
        "" => port.container_port.to_string(),
        name => format!("{} (named {name})", port.container_port),
    });
    let is_declared =
        |port: &String| declared().any(|own| own.name == *port || own.container_port.to_string() == *port);
    let offered: std::collections::BTreeSet<_> =
        described.chain(probed.iter().filter(|port| !is_declared(port)).cloned()).collect();
    let known: std::collections::BTreeSet<_> =
        numbers.chain(declared().map(|port| port.name.clone())).filter(|port| !port.is_empty()).collect();
    let wrong = |(index, port): (usize, &Value)| {
        let target = if port["targetPort"].is_null() { &port["port"] } else { &port["targetPort"] };
        let shown = target.as_str().map_or_else(|| target.to_string(), str::to_owned);
        let flagged = !known.contains(&shown) && (target.is_string() || (with_doubts && !known.is_empty()));
        let cause = format!("{key} sends port {} to targetPort {shown}, which its pods do not declare", port["port"]);
        let fix =
            format!("set targetPort to a port that they listen on; they declare or probe {}", text::list(&offered));
        flagged.then(|| {
            Finding::new(Code::WrongPort, cause, fix).at(FieldPath::parse("spec.ports").index(index).key("targetPort"))
        })
    };
    service["spec"]["ports"].items().iter().enumerate().filter_map(wrong).collect()
}
