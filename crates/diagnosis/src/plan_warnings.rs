//! The broken calls and the stuck things that a plan can see coming.

use std::collections::BTreeSet;

use ashore_health::{
    Missing, Producers, Target, View, assess,
    model::{Json, kind},
    rules::{Workload, port},
};
use ashore_report::{Code, Finding, ObjectKey};
use ashore_syntax::settings::addresses_in;
use serde_json::Value;

use super::{
    callers, calls,
    entry::{gateway, ingress},
    path::{self, BreakKind, Reach, name},
    peers::{Basis, World},
    quiet::{autoscaler, budget},
};

/// What `changed` would break, or run into. The view holds the deploy's objects as they will be.
pub fn plan_warnings<'a>(view: &'a View<'a>, changed: &BTreeSet<ObjectKey>) -> Vec<Finding> {
    let world = World::new(view, Basis::Planned);
    let takes_part =
        |key: &&ObjectKey| ashore_health::pods_wanted(key, object_of(view, key)) > 0 || affects_calls(view, key);
    let namespaces: BTreeSet<_> = changed.iter().filter(takes_part).map(|key| key.namespace.as_str()).collect();
    let mut findings: Vec<_> =
        namespaces.into_iter().flat_map(|namespace| of_calls(&world, namespace, changed)).collect();
    findings.extend(changed.iter().flat_map(|key| of_object(&world, key)));
    let mut causes = BTreeSet::new();
    findings.retain(|finding| causes.insert(finding.cause.clone()));
    findings
}

/// Null for one that the deploy removes.
fn object_of<'a>(view: &View<'a>, key: &ObjectKey) -> &'a Value {
    view.snapshot.objects().get(key).unwrap_or(&Value::Null)
}

/// Whether a change to it can break the calls of workloads that stay as they are.
fn affects_calls(view: &View, key: &ObjectKey) -> bool {
    let data = object_of(view, key)["data"].as_object().into_iter().flatten();
    let mut settings = data.map(|(name, value)| format!("{name}={}", value.text()));
    match key.kind.kind.as_str() {
        "ConfigMap" => settings.any(|setting| !addresses_in(&setting).is_empty()),
        kind => matches!(kind, "Service" | "NetworkPolicy"),
    }
}

fn of_calls(world: &World, namespace: &str, changed: &BTreeSet<ObjectKey>) -> Vec<Finding> {
    let affects_calls = changed.iter().any(|key| affects_calls(world.view, key));
    let mut findings = Vec::new();
    let peers = world.peers(namespace);
    for peer in peers.iter().filter(|peer| !peer.is_parked() && (affects_calls || changed.contains(&peer.key))) {
        for call in calls::configured(world, peer).iter().filter(|call| callers::is_its_own(world, peer, call)) {
            let (break_kind, finding) = match path::follow(world, peer, call, false) {
                Reach::Broken(break_kind, finding) => (break_kind, *finding),
                _ => continue,
            };
            let service = match name::resolve(world, namespace, &call.address) {
                name::Name::Service { service, .. } => ObjectKey::of(service),
                name::Name::Missing(key) if Producers::in_view(world.view).will_create(Missing::Object(&key)) => {
                    continue;
                }
                name::Name::Missing(key) => Some(key),
                _ => None,
            };
            let is_removed =
                finding.code == Code::UnknownHost && service.as_ref().is_some_and(|key| changed.contains(key));
            let config_map = call.setting.as_ref().and_then(|setting| setting.config_map.as_ref());
            let parts = [Some(&peer.key), finding.object.as_ref(), service.as_ref(), config_map];
            let is_touched = parts.into_iter().flatten().any(|key| changed.contains(key));
            if (break_kind == BreakKind::Mistake || is_removed) && is_touched {
                findings.push(callers::with_grounds(finding, peer, call).likely());
            }
        }
    }
    findings
}

fn of_object(world: &World, key: &ObjectKey) -> Vec<Finding> {
    let view = world.view;
    let Some(object) = view.snapshot.objects().get(key) else { return Vec::new() };
    let mut findings = match key.kind.parts() {
        ("networking.k8s.io", "Ingress") => {
            let backends = assess(view, &Target::new(key.clone(), ""), ashore_health::Depth::Causes).diagnoses;
            backends.into_iter().map(|found| found.finding).chain(ingress::check(view, key, object)).collect()
        }
        _ if key.kind == kind::gateway("Gateway") => gateway::check_gateway(view, key, object),
        _ if gateway::ROUTES.iter().any(|name| key.kind == kind::gateway(name)) => {
            gateway::check_route(view, key, object)
        }
        _ if key.kind == ashore_health::kinds::autoscaler::kind() => {
            autoscaler::cannot_work(view, key, object).into_iter().collect()
        }
        _ if key.kind == budget::kind() => budget::blocks(world, key, object).into_iter().collect(),
        _ => {
            let workload = Workload { view, key, object, depth: ashore_health::Depth::Causes };
            ashore_health::pod_spec(key, object)
                .and_then(|spec| port::declared_twice(&workload, &spec))
                .map(|found| found.on(key))
                .into_iter()
                .collect()
        }
    };
    findings.retain(|finding| !is_produced(view, key, object, finding));
    findings
}

/// Whether something will create the certificate or the backend that `finding` is about.
fn is_produced(view: &View, key: &ObjectKey, object: &Value, finding: &Finding) -> bool {
    let wanted = match finding.code {
        Code::BadCertificate => "Secret",
        Code::MissingService => "Service",
        _ => return false,
    };
    let Some(field) = finding.field.get(object) else { return false };
    // The field is a name, a reference, or a list of references.
    field.items().iter().chain([field]).any(|reference| {
        let Some(name) = reference.as_str().or(reference["name"].as_str()) else { return false };
        let namespace = reference["namespace"].as_str().unwrap_or(&key.namespace);
        Producers::in_view(view).will_create(Missing::Object(&kind::core(wanted).named(namespace, name)))
    })
}
