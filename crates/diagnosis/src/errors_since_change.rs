//! A program that picked up an edited file, and has logged errors ever since.

use ashore_health::{User, references, rules::quote};
use ashore_report::{Code, Finding};

use super::{Case, calls, managed_fields, peers::Peer};

pub(super) fn check<'a>(case: &mut Case<'a>, peer: &Peer<'a>) {
    let (view, sources) = (case.world.view, references(&peer.spec));
    let found = peer.each_container(view, |container| {
        let is_mounted = |user: User| {
            container
                .spec
                .volume_mounts
                .iter()
                .any(|mount| user == User::Volume(&mount.name) && mount.sub_path.is_empty())
        };
        sources.iter().filter(|source| container.status.ready && is_mounted(source.user)).find_map(|source| {
            let key = source.key(peer.namespace());
            let write = managed_fields::last_edit(view.object(&key).found()?, &source.keys().collect::<Vec<_>>())?;
            let edited = write.time.filter(|time| Some(*time) > container.status.running_since())?;
            let line = container.log().errs_since(edited).filter(|line| calls::is_current(&container, line))?;
            let cause = format!("{} has logged errors since {key} was changed, and none before", peer.key);
            let finding = peer.finding(
                Code::ErrorsSinceChange,
                &source.name_field,
                cause,
                format!("check that edit to {key}, and undo it if it was wrong"),
            );
            Some(Finding { container: Some(container.spec.name.clone()), ..finding.quoting([quote(line)]).likely() })
        })
    });
    for finding in found.into_iter().flatten() {
        case.report(finding, &[&peer.key]);
    }
}
