//! A request that the API server refused, and the rule that would allow it.

use ashore_health::{Lookup, View, model::Json, rules::quote};
use ashore_report::{Code, FieldPath, Finding, GroupKind, ObjectKey, Severity, text};
use ashore_syntax::log::Topic;
use serde_json::{Value, json};

use super::{Case, calls, graph::Link, peers::Peer};

struct Request {
    account: (String, String),
    verb: String,
    resource: String,
    group: String,
    /// Empty for the whole cluster.
    namespace: String,
}

pub(super) fn check<'a>(case: &mut Case<'a>, peer: &Peer<'a>) {
    let own = Some(peer.spec.service_account_name.as_str()).filter(|name| !name.is_empty()).unwrap_or("default");
    let user = format!("system:serviceaccount:{}:{own}", peer.namespace());
    let denials = peer.each_container(case.world.view, |container| {
        let remarks = container.log().remarks();
        let mut denials = remarks.iter().filter(|remark| remark.topic == Topic::Denied && remark.part("user") == user);
        let denial = denials.find(|remark| calls::is_current(&container, remark.line))?;
        let [verb, resource, group, namespace] =
            ["verb", "name", "group", "namespace"].map(|part| denial.part(part).to_owned());
        let request = Request { account: (peer.namespace().into(), own.into()), verb, resource, group, namespace };
        Some((container.spec.name.clone(), quote(denial.line), request))
    });
    for (container, line, request) in denials.into_iter().flatten() {
        let Some(finding) = explain(case.world.view, peer, &request) else { continue };
        let severity = if case.has_symptoms(&peer.key, Some(&container)) { Severity::Error } else { Severity::Warning };
        let finding = Finding { container: Some(container.clone()), ..finding.quoting([line]).with_severity(severity) };
        let link = Link::new(&peer.key, "calls the API server", case.report(finding, &[&peer.key]));
        case.graph.link(Link { container: Some(container), ..link });
    }
}

fn rbac(kind: &str) -> GroupKind {
    GroupKind::new("rbac.authorization.k8s.io", kind)
}

/// None if the permission has been granted since.
fn explain(view: &View, peer: &Peer, request: &Request) -> Option<Finding> {
    let Request { account: (home, account), verb, resource, group, namespace } = request;
    let local = view.held(rbac("RoleBinding"), if namespace.is_empty() { home } else { namespace });
    let mut hints = Vec::new();
    for (key, binding) in local.into_iter().chain(view.held(rbac("ClusterRoleBinding"), "")) {
        let accounts = || binding["subjects"].items().iter().filter(|subject| subject["kind"] == "ServiceAccount");
        let home_of = |subject: &Value| subject["namespace"].as_str().unwrap_or(&key.namespace).to_owned();
        let is_bound = accounts().any(|subject| subject["name"] == *account && home_of(subject) == *home);
        let other = accounts().find(|subject| {
            home_of(subject) == *home
                || (subject["name"] == *account && (!key.namespace.is_empty() || account != "default"))
        });
        let Some(other) = other else { continue };
        let role_key = role_of(key, binding);
        match view.object(&role_key) {
            Lookup::Absent if is_bound => hints.push(format!("{key} binds it to {role_key}, which does not exist")),
            Lookup::Found(role) if role["rules"].items().iter().any(|rule| allows(rule, request)) => {
                hints.push(match is_bound {
                    true if namespace.is_empty() && !key.namespace.is_empty() => {
                        format!("{key} allows that only in namespace {home}")
                    }
                    true => return None,
                    false => format!(
                        "{key} allows that to ServiceAccount {} in namespace {}",
                        other["name"].text(),
                        home_of(other)
                    ),
                })
            }
            Lookup::Found(_) if is_bound => hints.push(format!("{key} binds it to {role_key}, which has no such rule")),
            _ => {}
        }
    }
    let (place, role) = match namespace.is_empty() {
        true => ("across the cluster".into(), "ClusterRole"),
        false => (format!("in namespace {namespace}"), "Role"),
    };
    let cause = format!("ServiceAccount {account}, which {} runs as, may not {verb} {resource} {place}", peer.key);
    let rule = json!({"apiGroups": [group], "resources": [resource], "verbs": [verb]});
    let or_else = if hints.is_empty() { "" } else { "correct what is named above, or " };
    let fix = format!("{or_else}bind it to a {role} with the rule {rule}");
    let more = hints.split_off(hints.len().min(4));
    if !more.is_empty() {
        hints.push(format!("and {}", text::count(more.len(), "more binding")));
    }
    Some(peer.finding(Code::MissingPermission, &FieldPath::parse("serviceAccountName"), cause, fix).quoting(hints))
}

fn role_of(binding_key: &ObjectKey, binding: &Value) -> ObjectKey {
    let (kind, name) = (binding["roleRef"]["kind"].text(), binding["roleRef"]["name"].text());
    rbac(kind).named(if kind == "Role" { &binding_key.namespace } else { "" }, name)
}

/// A rule for some names only is taken not to cover the request, since the log has just said that it does not.
fn allows(rule: &Value, request: &Request) -> bool {
    let lists = |field: &str, wanted: &str| rule[field].items().iter().any(|listed| listed == wanted || listed == "*");
    lists("verbs", &request.verb)
        && lists("resources", &request.resource)
        && lists("apiGroups", &request.group)
        && rule["resourceNames"].items().is_empty()
}
