//! A Ready program that is out of space, memory or connections. Its log alone raises no alarm, so this is told only as the cause of another's failure.

use ashore_health::{
    model::{Container, Role},
    rules::quote,
};
use ashore_report::{Code, Finding};
use ashore_syntax::log::{Remark, ServerError, Topic};

use super::{Case, calls, peers::Peer, server_errors};

pub(super) fn check<'a>(case: &mut Case<'a>, peer: &Peer<'a>) {
    let world = &case.world;
    let found = peer.each_container(world.view, |container| {
        let is_full = |remark: &Remark| {
            matches!(remark.topic, Topic::DiskFull | Topic::NoConnections) && calls::is_current(&container, remark.line)
        };
        let full = container.log().remarks().into_iter().find(is_full).filter(|_| container.bad_exit().is_none())?;
        let is_anothers = ServerError::in_clients_line(full.line).is_some() && !peer.is_a_store(world.view);
        let finding = match ServerError::in_line(full.line) {
            _ if is_anothers => return None,
            Some(error) => server_errors::finding(world, peer, &error)?,
            None => of_its_own(peer, container.spec, &full),
        };
        Some(finding.quoting([quote(full.line)]))
    });
    for finding in found.into_iter().flatten() {
        case.graph.add(finding, false);
    }
}

fn of_its_own(peer: &Peer, container: &Container, full: &Remark) -> Finding {
    let (lack, fix) = match full.topic {
        Topic::DiskFull => {
            (format!("space left in {}", peer.storage_of(container, full.path())), "make it larger, or free some room")
        }
        _ => ("connections left".into(), "raise its limit, or make its callers hold fewer"),
    };
    let finding =
        peer.finding(Code::Exhausted, &container.path(Role::Regular), format!("{} has no {lack}", peer.key), fix);
    Finding { container: Some(container.name.clone()), ..finding }
}
