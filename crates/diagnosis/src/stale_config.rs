//! Pods that run on settings which have been changed since they read them.

use ashore_health::{Reference, User, model::Role, references, rules::quote};
use ashore_report::{Certainty, Code, Finding, Severity};
use ashore_syntax::{
    Address,
    log::{Topic, states_an_error},
};

use super::{
    Case, calls,
    graph::Link,
    managed_fields,
    path::name::{self, Name},
    peers::Peer,
};

pub(super) fn check<'a>(case: &mut Case<'a>, peer: &Peer<'a>) {
    if peer.is_batch() || peer.object["status"]["updatedReplicas"].as_u64() < peer.object["status"]["replicas"].as_u64()
    {
        return;
    }
    let view = case.world.view;
    let stale = |source: &Reference, even_if_renewed: bool| {
        // The kubelet renews a mounted file, unless it is mounted by itself.
        let reads_once = |container: &ashore_health::model::Container| match source.user {
            User::Container(name) => container.name == name,
            User::Volume(name) => container
                .volume_mounts
                .iter()
                .any(|mount| mount.name == name && (even_if_renewed || !mount.sub_path.is_empty())),
        };
        let readers = peer
            .active()
            .flat_map(|pod| pod.containers())
            .filter(|(own, role, _)| *role != Role::Init && reads_once(own));
        let (container, started) =
            readers.filter_map(|(own, _, status)| Some((own, status.running_since()?))).min_by_key(|(_, at)| *at)?;
        let key = source.key(peer.namespace());
        let write = managed_fields::last_edit(view.object(&key).found()?, &source.keys().collect::<Vec<_>>())?;
        let cause = format!(
            "{key} was changed after {} started, and container {} still has the old values",
            peer.key, container.name
        );
        let fix = match peer.object.is_null() {
            true => "delete and recreate the pod".into(),
            false => format!("restart it: kubectl rollout restart {}", peer.key.as_arguments()),
        };
        let evidence = format!(
            "changed {}; the container started {}",
            write.when_and_who(view.now),
            managed_fields::ago(started, view.now)
        );
        let finding = Finding {
            container: Some(container.name.clone()),
            ..peer.finding(Code::StaleConfig, &source.name_field, cause, fix)
        };
        // A manager's time is that of its last write, whichever field that was to.
        (write.time > Some(started)).then(|| finding.quoting([evidence]).likely())
    };
    let sources = references(&peer.spec);
    let find = |even_if_renewed| sources.iter().find_map(|source| Some((source, stale(source, even_if_renewed)?)));
    let never_renewed = find(false);
    // Whether a program reads a renewed file again, only its log can tell.
    let needs_proof = never_renewed.is_none();
    let Some((source, finding)) = never_renewed.or_else(|| find(true)) else { return };
    let is_of_a_secret = source.kind == "Secret";
    // The old values do harm once they are refused, or name a Service that the new ones do not and that is gone.
    let configured = calls::configured(&case.world, peer);
    let is_left_behind = |address: &Address| {
        configured.iter().all(|call| call.address.host != address.host)
            && matches!(name::resolve(&case.world, peer.namespace(), address), Name::Missing(_))
    };
    let complaints = peer.each_container(view, |container| {
        let log = Some(container.log()).filter(|_| finding.container.as_ref() == Some(&container.spec.name))?;
        let logins = log
            .remarks()
            .into_iter()
            .filter(|remark| {
                // A store's log tells of the logins that it refuses, and not of its own.
                remark.topic == Topic::Login
                    && !peer.is_a_store(view)
                    && (!needs_proof || (is_of_a_secret && states_an_error(remark.line)))
            })
            .map(|remark| remark.line);
        let failed = log.failed_calls().into_iter().filter(|failed| failed.addresses.iter().any(is_left_behind));
        logins.chain(failed.map(|failed| failed.line)).find(|line| calls::is_current(&container, line)).map(quote)
    });
    let (finding, explains) = match complaints.into_iter().flatten().next() {
        Some(line) => (
            finding.quoting([line]).with_severity(Severity::Error),
            &[Code::UnknownHost, Code::LoginRefused, Code::ReadinessProbe][..],
        ),
        None if needs_proof => return,
        None => (finding, &[Code::ReadinessProbe][..]),
    };
    let container = finding.container.clone();
    let link = Link::new(&peer.key, "runs on the old values", case.report(finding, &[&peer.key]));
    case.graph.link(Link { container, explains, certainty: Certainty::Likely, ..link });
}
