//! A host port, a `container_name` or a writable volume that passes from one service to another, as after a rename.

use ashore_report::text;
use ashore_syntax::Json;

use crate::{
    docker::container::{Container, ids},
    plan::{
        step::Step,
        strategy::{self, Strategy},
        writers::Writers,
    },
    project::service::Service,
};

fn has_its_port(container: &Container, service: &Service) -> bool {
    let bindings = container.0["HostConfig"]["PortBindings"].as_object().into_iter().flatten();
    let mut held = bindings.flat_map(|(inner, outer)| outer.items().iter().map(move |outer| (inner, outer)));
    let overlap =
        |one: &str, other: &str| one == other || [one, other].iter().any(|own| matches!(*own, "" | "0.0.0.0"));
    !container.is_stopped()
        && held.any(|(inner, outer)| {
            service.config["ports"].items().iter().any(|port| {
                !matches!(port["published"].text(), "" | "0")
                    && port["published"] == outer["HostPort"]
                    && inner.ends_with(port["protocol"].text())
                    && overlap(port["host_ip"].text(), outer["HostIp"].text())
            })
        })
}

/// Gives each step the containers that are in its way, and that a later step or the pruning would remove anyway.
pub(crate) fn plan(steps: &mut [Step], orphans: &[Container], services: &[Service], writers: &Writers) {
    let mut volume_takers = Vec::new();
    let mut rest = &mut *steps;
    while let [step, later @ ..] = rest {
        let mut taken = Vec::new();
        let leaving = later.iter().flat_map(|other| other.old.iter().chain(&other.leftovers)).chain(orphans);
        let starts_containers = step.missing() > 0;
        for own in leaving.filter(|_| starts_containers) {
            let has_its_address = step.service.has_the_name_of(own) || has_its_port(own, &step.service);
            if let Some(shared) = writers.conflict(&step.service, &step.inherited, own) {
                volume_takers.push((step.service.name.clone(), own.id().to_owned()));
                taken.push(format!("{}, which is stopped first as it writes to {shared}", own.name()));
            } else if step.strategy == Strategy::StopFirst && has_its_address {
                taken.push(own.name().into());
            } else {
                continue;
            }
            step.displaced.push(own.clone());
        }
        let displaced = ids(&step.displaced);
        for other in later.iter_mut().filter(|other| other.containers().any(|own| displaced.contains(&own.id()))) {
            if other.strategy != Strategy::OneShot {
                other.strategy = Strategy::StopFirst;
                other.is_rehearsed = false;
                other.is_displaced = true;
                other.reason = format!("it makes way for {}", step.service.name);
            }
        }
        if !taken.is_empty() {
            let before = [step.old.as_slice(), &step.displaced].concat();
            step.is_rehearsed = step.strategy == Strategy::StopFirst
                && strategy::why_not_rehearse(&step.service, services, &before, &step.image.local).is_none();
            step.reason += &format!("; it takes over from {}", text::list(taken));
        }
        rest = later;
    }
    for step in steps {
        step.volume_takers.clone_from(&volume_takers);
    }
}
