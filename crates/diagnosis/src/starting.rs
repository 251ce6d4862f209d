//! A young pod that has no known trouble, and harms nothing, needs no explanation.

use ashore_health::{
    model::{Probe, since},
    rules::{ContainerCase, probe::looks_mistaken},
};
use ashore_report::{Code, Finding};
use ashore_syntax::{Address, log::Remark};

use super::peers::World;

/// Takes those findings out. Returns a note for each probe that is still within its allowance.
pub(super) fn set_aside(world: &World, findings: &mut Vec<Finding>) -> Vec<String> {
    let mut notes = Vec::new();
    findings.retain(|found| {
        let is_harmless = !found.is_error()
            && found.caused_by.is_none()
            && found.effects.iter().all(|effect| effect.symptom.is_none());
        let note = is_harmless.then(|| within_allowance(world, found)).flatten();
        let is_young = note.is_some() || (is_harmless && found.code == Code::Timeout);
        notes.extend(note);
        !is_young
    });
    notes
}

fn within_allowance(world: &World, finding: &Finding) -> Option<String> {
    let peer = world.peer(finding.object.as_ref()?)?;
    let notes = peer.each_container(world.view, |container| {
        let (kind, probe) = match finding.code {
            Code::StartupProbe => ("startup", container.spec.startup_probe.as_deref()?),
            Code::ReadinessProbe => ("readiness", container.spec.readiness_probe.as_deref()?),
            _ => return None,
        };
        let is_early = since(container.status.running_since(), world.view.now) < probe.normal_start();
        let is_the_one = finding.container.as_ref() == Some(&container.spec.name);
        (is_the_one && is_early && !looks_wrong(&container, finding, probe)).then(|| {
            format!("{} of {} is starting, within the time that its {kind} probe allows", container.title(), peer.key)
        })
    });
    notes.into_iter().flatten().next()
}

/// Whether anything says that waiting will not help.
fn looks_wrong(container: &ContainerCase, finding: &Finding, probe: &Probe) -> bool {
    let (log, port) = (container.log(), container.spec.port_number(&probe.dials["port"]));
    // A server such as gunicorn listens first, and loads the program afterwards.
    let is_where_it_is_probed = |listener: &Remark| {
        listener.port().map(u64::from) == port && !Address::new(listener.part("host"), None).is_loopback()
    };
    let listeners = log.listeners();
    container.status.restart_count > 0
        || looks_mistaken(container, probe, &finding.evidence.join("\n"))
        || log.error().is_some()
        || !(listeners.is_empty() || listeners.iter().any(is_where_it_is_probed))
}
