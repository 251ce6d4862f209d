//! A Ready program that is out of space or of connections. Its log alone raises no alarm, so this is told only as the cause of another's failure.

use ashore_health::{model::Role, rules::quote};
use ashore_report::{Code, Finding};
use ashore_syntax::log::Topic;

use super::{Case, calls, peers::Peer};

pub(super) fn check<'a>(case: &mut Case<'a>, peer: &Peer<'a>) {
    let found = peer.each_container(case.world.view, |container| {
        let remarks = container.log().remarks();
        let is_full = |remark: &&ashore_syntax::log::Remark| {
            matches!(remark.topic, Topic::DiskFull | Topic::NoConnections) && calls::is_current(&container, remark.line)
        };
        let full = remarks.iter().find(is_full).filter(|_| container.bad_exit().is_none())?;
        let mount = full.path().and_then(|path| container.spec.mount_of(path));
        let volume = mount.and_then(|mount| peer.spec.volumes.iter().find(|volume| volume.name == mount.name));
        let claim = volume
            .and_then(|volume| volume.persistent_volume_claim.as_ref())
            .map(|claim| format!("claim {}", claim.name));
        let place = claim.or(mount.map(|mount| format!("volume {}", mount.name))).unwrap_or("its disk".into());
        let (lack, fix) = match full.topic {
            Topic::DiskFull => (format!("space left in {place}"), "make it larger, or free some room"),
            _ => ("connections left".into(), "raise its limit, or make its callers hold fewer"),
        };
        let cause = format!("{} has no {lack}", peer.key);
        let finding =
            peer.finding(Code::Exhausted, &container.spec.path(Role::Regular), cause, fix).quoting([quote(full.line)]);
        Some(Finding { container: Some(container.spec.name.clone()), ..finding })
    });
    for finding in found.into_iter().flatten() {
        case.graph.add(finding, false);
    }
}
