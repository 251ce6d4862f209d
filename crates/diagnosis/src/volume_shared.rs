//! A claim that several pods mount, and that only one can use.

use ashore_health::{
    model::{Json, kind},
    rules::{claim::claims, quote},
};
use ashore_report::{Code, Finding, text};
use ashore_syntax::{log::Topic, says};

use super::{Case, calls, graph::Link, peers::Peer};

/// What the scheduler and the controller of volumes say of a pod that is kept from one.
const KEPT_OUT: &[&str] = &["multi-attach", "readwriteoncepod"];
const EXPLAINS: &[Code] = &[Code::VolumeMount, Code::CrashLoop, Code::ReadinessProbe, Code::JobFailed, Code::Timeout];

pub(super) fn check<'a>(case: &mut Case<'a>, peer: &Peer<'a>) {
    let Some(pod) = peer.sample.filter(|_| case.graph.findings_of(&peer.key).next().is_some()) else { return };
    let mut evidence = case.graph.findings_of(&peer.key).flat_map(|finding| &finding.evidence);
    let refusal = evidence.find(|line| says(line, KEPT_OUT)).cloned();
    drop(evidence);
    let locks = peer
        .each_container(case.world.view, |container| Some(quote(calls::complaint(&container, Topic::Locked)?.line)));
    let Some(sign) = refusal.or(locks.into_iter().flatten().next()) else { return };
    let peers = case.world.peers(peer.namespace());
    let shared = claims(&peer.spec).find_map(|(name, field)| {
        let holds_it = |other: &Peer| {
            let mut others =
                other.active().filter(|own| own.metadata.uid != pod.metadata.uid && !own.spec.node_name.is_empty());
            others.any(|own| claims(&own.spec).any(|(claim, _)| claim == name))
        };
        Some((name, field, peers.iter().find(|other| holds_it(other))?))
    });
    let Some((name, field, holder)) = shared else { return };
    let claim = case.world.view.object(&kind::core("PersistentVolumeClaim").named(peer.namespace(), name)).found();
    let modes =
        claim.map(|claim| format!(" ({})", text::list(claim["spec"]["accessModes"].items().iter().map(Json::text))));
    let (who, fix) = match (holder.key == peer.key, peer.object["spec"]["replicas"].count()) {
        (true, 2..) => (
            format!("the replicas of {}", peer.key),
            "run one replica, or give each a claim of its own with a StatefulSet",
        ),
        (true, _) => (
            format!("the old and the new pod of {}", peer.key),
            "use strategy: Recreate, so that the old pod goes first",
        ),
        (false, _) => (format!("{} and {}", peer.key, holder.key), "give each a claim of its own, or stop one of them"),
    };
    let cause = format!("{who} share claim {name}{}, and only one can use it", modes.unwrap_or_default());
    let finding: Finding = peer.finding(Code::VolumeShared, &field, cause, fix).quoting([sign]);
    let link = Link::new(&peer.key, "mounts it", case.report(finding, &[&peer.key]));
    case.graph.link(Link { explains: EXPLAINS, ..link });
}
