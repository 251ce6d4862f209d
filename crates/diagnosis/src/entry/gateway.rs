//! The Gateway API, by what its objects ask for. What a controller says of them is judged as for any resource.

use ashore_health::{
    Lookup, View,
    kinds::ingress::check_backend,
    model::{Json, kind},
};
use ashore_report::{Code, FieldPath, Finding, ObjectKey, Severity, text};
use serde_json::Value;

use super::certificate;
use crate::path::firewall::may_select;

pub(crate) const ROUTES: [&str; 2] = ["HTTPRoute", "GRPCRoute"];

pub(crate) fn check_gateway(view: &View, key: &ObjectKey, gateway: &Value) -> Vec<Finding> {
    let mut findings = Vec::new();
    let class = gateway["spec"]["gatewayClassName"].text();
    if view.object(&kind::gateway("GatewayClass").named("", class)) == Lookup::Absent {
        let known = view.names(kind::gateway("GatewayClass"), "");
        let fix = format!("the classes are {}{}", text::list(&known), text::did_you_mean(class, known.iter().copied()));
        let finding =
            Finding::new(Code::IngressClass, format!("{key} asks for GatewayClass {class}, which does not exist"), fix);
        findings.push(finding.on(key).at(FieldPath::parse("spec.gatewayClassName")).with_severity(Severity::Error));
    }
    for (index, listener) in gateway["spec"]["listeners"].items().iter().enumerate() {
        let field = FieldPath::parse("spec.listeners").index(index).keys(&["tls", "certificateRefs"]);
        let references = listener["tls"]["certificateRefs"].items();
        // Several certificates share the listener's hosts between them.
        let hosts = Vec::from_iter(
            listener["hostname"].as_str().filter(|host| references.len() == 1 && !host.starts_with('*')),
        );
        for secret in references.iter().filter_map(|reference| referent(key, reference, "Secret")) {
            let found = ungranted(view, key, &secret).or_else(|| certificate::check(view, key, &secret, &hosts));
            findings.extend(found.map(|finding| finding.at(field.clone())));
        }
    }
    findings
}

/// The object that a reference means, if it is of the kind that it has by default.
fn referent(from: &ObjectKey, reference: &Value, usual: &str) -> Option<ObjectKey> {
    let kind = if usual == "Gateway" { kind::gateway(usual) } else { kind::core(usual) };
    let is_usual = reference["kind"].as_str().unwrap_or(usual) == usual
        && reference["group"].as_str().unwrap_or(&kind.group) == kind.group;
    is_usual.then(|| kind.named(reference["namespace"].as_str().unwrap_or(&from.namespace), reference["name"].text()))
}

/// Each Service that a route sends to, where it says so, and the port.
pub(crate) fn backends<'r>(key: &ObjectKey, route: &'r Value) -> Vec<(FieldPath, ObjectKey, &'r Value)> {
    let mut found = Vec::new();
    for (rule_index, rule) in route["spec"]["rules"].items().iter().enumerate() {
        for (index, backend) in
            rule["backendRefs"].items().iter().enumerate().filter(|(_, backend)| backend["weight"] != 0)
        {
            let field = FieldPath::parse("spec.rules").index(rule_index).key("backendRefs").index(index);
            found.extend(referent(key, backend, "Service").map(|service| (field, service, &backend["port"])));
        }
    }
    found
}

pub(crate) fn check_route(view: &View, key: &ObjectKey, route: &Value) -> Vec<Finding> {
    let of_parents = route["spec"]["parentRefs"].items().iter().enumerate().filter_map(|(index, reference)| {
        let (cause, fix) = refusal(view, key, route, reference)?;
        Some(Finding::new(Code::RouteNotAccepted, cause, fix).at(FieldPath::parse("spec.parentRefs").index(index)))
    });
    let of_backends = backends(key, route).into_iter().filter_map(|(field, service, port)| {
        Some(ungranted(view, key, &service).or_else(|| check_backend(view, key, &service, port))?.at(field))
    });
    of_parents.chain(of_backends).map(|finding| finding.on(key).with_severity(Severity::Error)).collect()
}

/// Why no listener of the parent takes the route, and the fix.
fn refusal(view: &View, key: &ObjectKey, route: &Value, reference: &Value) -> Option<(String, String)> {
    let parent = referent(key, reference, "Gateway")?;
    let gateway = match view.object(&parent) {
        Lookup::Found(gateway) => gateway,
        Lookup::Unknown => return None,
        Lookup::Absent => {
            let guess = match view.namespaces_with(parent.kind.clone(), &parent.name).first() {
                Some(home) => format!("; one of that name is in namespace {home}"),
                None => text::did_you_mean(&parent.name, view.names(parent.kind.clone(), &parent.namespace)),
            };
            let cause = format!("{key} names {parent}, which does not exist in namespace {}", parent.namespace);
            return Some((cause, format!("create it, or correct parentRefs{guess}")));
        }
    };
    let all = gateway["spec"]["listeners"].items();
    let agrees = |own: &Value, wanted: &Value| wanted.is_null() || own == wanted;
    let mut listeners: Vec<_> = all.iter().collect();
    listeners.retain(|own| agrees(&own["name"], &reference["sectionName"]) && agrees(&own["port"], &reference["port"]));
    if listeners.is_empty() {
        let names = text::list(all.iter().map(|own| format!("{} on port {}", own["name"].text(), own["port"])));
        let wanted = reference["sectionName"].as_str().map_or(format!("on port {}", reference["port"]), str::to_owned);
        return Some((
            format!("{key} names the listener {wanted}, which {parent} does not have"),
            format!("its listeners are {names}"),
        ));
    }
    listeners.retain(|own| match own["allowedRoutes"]["namespaces"]["from"].text() {
        "All" => true,
        "Selector" => may_select(view, &own["allowedRoutes"]["namespaces"]["selector"], &key.namespace),
        _ => key.namespace == parent.namespace,
    });
    if listeners.is_empty() {
        let cause = format!("{parent} takes no routes from namespace {}, where {key} is", key.namespace);
        return Some((cause, "allow that namespace in the listener's allowedRoutes".into()));
    }
    let wanted = route["spec"]["hostnames"].items();
    let covers = |pattern: &str, host: &str| {
        pattern == host || pattern.strip_prefix('*').is_some_and(|domain| host.ends_with(domain))
    };
    let takes =
        |own: &str| own.is_empty() || wanted.iter().any(|host| covers(own, host.text()) || covers(host.text(), own));
    let own = || listeners.iter().map(|own| own["hostname"].text());
    (!wanted.is_empty() && !own().any(takes)).then(|| {
        let cause = format!(
            "{key} is for {}, and {parent} listens only for {}",
            text::list(wanted.iter().map(Json::text)),
            text::list(own())
        );
        (cause, "make the route's hostnames and the listener's hostname agree".into())
    })
}

/// A reference into another namespace needs that namespace's consent.
fn ungranted(view: &View, from: &ObjectKey, to: &ObjectKey) -> Option<Finding> {
    let grants =
        (from.namespace != to.namespace).then(|| view.all(kind::gateway("ReferenceGrant"), &to.namespace))??;
    let consents = |grant: &&Value| {
        let (froms, tos) = (grant["spec"]["from"].items(), grant["spec"]["to"].items());
        froms.iter().any(|own| own["kind"] == from.kind.kind && own["namespace"] == from.namespace)
            && tos.iter().any(|own| own["kind"] == to.kind.kind && (own["name"].is_null() || own["name"] == to.name))
    };
    let cause = format!("{from} refers to {to} in namespace {}, and no ReferenceGrant there allows it", to.namespace);
    let fix = format!("add one there, from {} in namespace {} to {}", from.kind.kind, from.namespace, to.kind.kind);
    (!grants.iter().any(consents))
        .then(|| Finding::new(Code::RouteNotAccepted, cause, fix).on(from).with_severity(Severity::Error))
}
