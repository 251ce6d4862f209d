//! Where a bad value came from, if not from the workload's own manifest.

use ashore_health::model::{Container, Json, PodSpec, Quantity, kind, selects};
use ashore_report::{Code, FieldPath, Finding, GroupKind, text};
use serde_json::Value;

use super::{
    managed_fields,
    path::firewall::may_select,
    peers::{Peer, World},
};

/// Evidence for a root cause.
pub(super) fn of(world: &World, root: &Finding) -> Vec<String> {
    let Some(peer) = root.object.as_ref().and_then(|key| world.peer(key)).filter(|peer| peer.template().is_object())
    else {
        return Vec::new();
    };
    // Nothing stands between a Compose file and its containers.
    if world.view.is_of_compose() {
        return Vec::new();
    }
    let written: PodSpec = peer.template()["spec"].typed();
    // The pods of an earlier revision differ from the template for a plainer reason.
    let is_current = peer.object["status"]["updatedReplicas"].count() >= peer.object["status"]["replicas"].count()
        || peer.sample.is_some_and(|pod| !pod.is_ready());
    let added = if is_current && peer.sample.is_some() { additions(&written, &peer.spec, root) } else { Vec::new() };
    let by_the_cluster = added.into_iter().map(|(what, resource)| {
        let by = resource
            .and_then(|resource| limit_range(world, &peer, &resource))
            .unwrap_or_else(|| webhooks(world, &peer));
        format!("{what} is not in the template of {}; {by}", peer.key)
    });
    by_the_cluster.chain(other_manager(world, &peer, root)).collect()
}

/// What the pod has and its template lacks, of what could be behind `root`. A quantity comes with its resource.
fn additions(written: &PodSpec, running: &PodSpec, root: &Finding) -> Vec<(String, Option<(String, String)>)> {
    let mut found = Vec::new();
    let is_about_room = matches!(root.code, Code::OutOfMemory | Code::InsufficientResources | Code::Evicted);
    let concerned =
        running.all_containers().filter(|(own, _)| root.container.as_ref().is_none_or(|name| *name == own.name));
    for (own, _) in concerned {
        let Some((meant, _)) = written.all_containers().find(|(meant, _)| meant.name == own.name) else {
            found.extend(root.container.as_ref().map(|name| (format!("container {name}"), None)));
            continue;
        };
        if root.container.is_some() && own.image != meant.image {
            found.push((format!("the image {}", own.image), None));
        }
        let blamed = |variable: &&ashore_health::model::Variable| {
            let is_added = !meant.env.iter().any(|other| other.name == variable.name && other.value == variable.value);
            is_added && root.field.0.contains(&FieldPath::default().named(&variable.name).0[0])
        };
        found.extend(own.env.iter().filter(blamed).map(|variable| (format!("env {}", variable.name), None)));
        found.extend(quantities(own, meant, root.code).into_iter().filter(|_| is_about_room));
    }
    let selectors = running.node_selector.iter().filter(|(key, _)| !written.node_selector.contains_key(*key));
    let selectors = selectors.filter(|_| root.code == Code::NoMatchingNode);
    found.extend(selectors.map(|(key, value)| (format!("the nodeSelector {key}={value}"), None)));
    found
}

fn quantities(own: &Container, meant: &Container, code: Code) -> Vec<(String, Option<(String, String)>)> {
    let (noun, has, was_given) = match code {
        Code::InsufficientResources => ("request", &own.resources.requests, meant.requests()),
        _ => ("limit", &own.resources.limits, meant.limits()),
    };
    let is_added = |(resource, amount): &(&String, &Quantity)| {
        (code != Code::OutOfMemory || *resource == "memory") && was_given.get(*resource) != Some(&amount.amount())
    };
    let described = |(resource, amount): (&String, &Quantity)| {
        (format!("the {resource} {noun} of {}", amount.0), Some((resource.clone(), amount.0.clone())))
    };
    has.iter().filter(is_added).map(described).collect()
}

fn limit_range(world: &World, peer: &Peer, (resource, amount): &(String, String)) -> Option<String> {
    let gives_it = |limit: &Value| ["default", "defaultRequest"].iter().any(|map| limit[map][resource] == *amount);
    let mut ranges = world.view.held(kind::core("LimitRange"), peer.namespace()).into_iter();
    let (key, _) = ranges.find(|(_, range)| range["spec"]["limits"].items().iter().any(gives_it))?;
    Some(format!("it is the default of {key}"))
}

fn webhooks(world: &World, peer: &Peer) -> String {
    let sees_the_pods = |hook: &Value| {
        let mut resources = hook["rules"].items().iter().flat_map(|rule| rule["resources"].items());
        resources.any(|resource| matches!(resource.text(), "pods" | "*" | "*/*"))
            && selects(&hook["objectSelector"], &peer.labels)
            && may_select(world.view, &hook["namespaceSelector"], peer.namespace())
    };
    let all = world.view.held(GroupKind::new("admissionregistration.k8s.io", "MutatingWebhookConfiguration"), "");
    let mutating: Vec<_> =
        all.iter().filter(|(_, own)| own["webhooks"].items().iter().any(sees_the_pods)).map(|(key, _)| key).collect();
    match (mutating.is_empty(), peer.template()["spec"]["runtimeClassName"].as_str()) {
        (false, _) => {
            format!("it was put there as the pod was made, where {} can change it", text::list_at_most(3, mutating))
        }
        (true, Some(class)) => format!("it may come from RuntimeClass {class}"),
        (true, None) => "the cluster put it there as the pod was made, or someone changed the pod since".into(),
    }
}

/// The offending field belongs to another than the manager that wrote the workload.
fn other_manager(world: &World, peer: &Peer, root: &Finding) -> Option<String> {
    let (writes, selector) = (managed_fields::writes(peer.object), FieldPath::parse("spec.selector"));
    let is_of_the_template = root.field.0.len() > 4;
    let is_the_makers = writes.iter().any(|write| write.owns(&selector) && write.owns(&root.field));
    let write =
        managed_fields::last_to_write(peer.object, &root.field).filter(|_| is_of_the_template && !is_the_makers)?;
    let maker = writes.iter().find(|write| write.owns(&selector))?;
    Some(format!("{} was set {}, and not by {}", root.field, write.when_and_who(world.view.now), maker.manager))
}
