//! Writes that a Service sends to a read-only replica.

use ashore_health::{
    kinds::service::matches,
    model::{Json, Labels, Pod},
    rules::quote,
};
use ashore_report::{Code, FieldPath, Finding, ObjectKey, Severity, text};
use ashore_syntax::{log::Topic, says};

use super::{
    Case,
    calls::{self, Call},
    graph::Link,
    path::{self, name},
    peers::{Peer, World},
};

const REPLICAS: &[&str] = &["replica", "slave", "standby", "secondary", "follower", "reader", "readonly", "read-only"];

pub(super) fn check<'a>(case: &mut Case<'a>, peer: &Peer<'a>) {
    let refusals = peer.each_container(case.world.view, |container| {
        // One refusal is what a failover brings.
        let lasts = container.bad_exit().is_some() || container.log().dwells_on(Topic::Replica);
        let refusal = calls::complaint(&container, Topic::Replica).filter(|_| lasts)?;
        Some((container.spec.name.clone(), quote(refusal.line)))
    });
    for (container, line) in refusals.into_iter().flatten() {
        let own =
            calls::configured(&case.world, peer).into_iter().filter(|call| call.container.as_ref() == Some(&container));
        let found = own.filter_map(|call| Some((explain(&case.world, peer, &call)?, call)));
        // A Service that is meant for reads is the less likely slip.
        let Some((finding, call)) = found.min_by_key(|(_, call)| says(&call.address.host, REPLICAS)) else { continue };
        let cause = case.report(finding.quoting([format!("{} {line}", peer.key)]), &[&peer.key]);
        let link = Link::new(&peer.key, format!("writes to {}", call.address), cause);
        case.graph.link(Link { container: Some(container), line: Some(line), ..link });
    }
}

fn explain<'a>(world: &World<'a>, caller: &Peer<'a>, call: &Call) -> Option<Finding> {
    // A Compose service has no selector to be wrong.
    let service = name::service_at(world, caller.namespace(), &call.address).filter(|_| !world.view.is_of_compose())?;
    let (key, selector): (_, Labels) = (ObjectKey::of(service)?, service["spec"]["selector"].typed());
    let is_a_replica = |pod: &&Pod| {
        says(&pod.metadata.name, REPLICAS) || pod.metadata.labels.values().any(|value| says(value, REPLICAS))
    };
    let behind = path::callees(world, caller, call);
    let selected = behind.iter().flat_map(|peer| peer.active()).filter(|pod| matches(&selector, &pod.metadata.labels));
    let replicas: Vec<_> = selected.filter(is_a_replica).map(|pod| &pod.metadata.name).collect();
    let cause = format!("{} writes to {key}, which selects read-only replicas", caller.key);
    let fix =
        "narrow the Service's selector to the primary, or send the writes to a Service that selects only the primary";
    let finding = Finding::new(Code::WrongPods, cause, fix).on(&key).at(FieldPath::parse("spec.selector"));
    let evidence = [
        Some(format!("by their names or labels, these are replicas: {}", text::list_at_most(3, &replicas))),
        call.setting.as_ref().map(|setting| format!("{} has {} from {}", caller.key, call.address, setting.place)),
    ];
    (!replicas.is_empty())
        .then(|| finding.quoting(evidence.into_iter().flatten()).with_severity(Severity::Error).likely())
}
