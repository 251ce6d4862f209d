//! A container that crashed, and has been Ready for longer than it ever lasted.

use std::time::Duration;

use ashore_health::model::{Container, ContainerStatus, Role, since};
use ashore_report::{Code, Finding, Severity};
use ashore_syntax::{Address, log::CallFailure};

use super::{
    Case,
    calls::{self, Call},
    path,
    peers::{Peer, World},
};

/// On top of twice the time that its last run lasted: where it found nobody to answer or a probe passes, and where not.
const PROOF: Duration = Duration::from_secs(3);
const LONG_PROOF: Duration = Duration::from_secs(30);
/// With more restarts and no explanation, one longer run proves little.
const FEW_RESTARTS: u32 = 3;

/// How a crash loop has ended.
pub(super) enum Recovery {
    /// It only waited for what it calls at this address.
    Explained(Address),
    Unexplained,
}

/// Makes its crash loop a note if it only waited for what it calls, or else a warning. True for a note.
pub(super) fn check<'a>(case: &mut Case<'a>, peer: &Peer<'a>) -> bool {
    let Some(recovery) = of(&case.world, peer, case.graph.findings_of(&peer.key)) else { return false };
    case.recovered.push(peer.key.clone());
    match recovery {
        Recovery::Explained(address) => {
            case.graph.withdraw(&peer.key, Code::CrashLoop);
            case.notes.push(format!("{} crashed until {address} was up, and has run since", peer.key));
            true
        }
        Recovery::Unexplained => {
            case.graph.reweigh(&peer.key, Severity::Warning);
            false
        }
    }
}

/// Nothing, unless `findings` are only of crashes, and those are over.
pub(super) fn of<'a, 'f>(
    world: &World<'a>,
    peer: &Peer<'a>,
    findings: impl Iterator<Item = &'f Finding>,
) -> Option<Recovery> {
    let mut findings = findings.peekable();
    let has_only_crashed = findings.peek().is_some() && findings.all(|found| found.code == Code::CrashLoop);
    let is_whole = peer.active().count() as u64 >= peer.object["spec"]["replicas"].as_u64().unwrap_or(1);
    let serves = is_whole && !peer.is_batch() && peer.active().all(|pod| pod.is_ready());
    if !has_only_crashed || !serves {
        return None;
    }
    let is_over = |was_shut_out: bool| {
        restarted(peer).all(|(container, status)| {
            let proof = if was_shut_out || container.readiness_probe.is_some() { PROOF } else { LONG_PROOF };
            let lasted = status.last_exit().and_then(|exit| exit.lasted()).unwrap_or_default();
            since(status.running_since(), world.view.now) >= lasted * 2 + proof
        })
    };
    let was_shut_out = |call: &Call| matches!(call.failure(), Some(CallFailure::Refused | CallFailure::Lookup));
    if let Some(call) = awaited(world, peer).filter(|call| is_over(was_shut_out(call))) {
        return Some(Recovery::Explained(call.address));
    }
    (is_over(false) && restarted(peer).all(|(_, status)| status.restart_count <= FEW_RESTARTS))
        .then_some(Recovery::Unexplained)
}

fn restarted<'a>(peer: &Peer<'a>) -> impl Iterator<Item = (&'a Container, &'a ContainerStatus)> {
    let all = peer.active().flat_map(|pod| pod.containers());
    all.filter(|(_, role, status)| *role != Role::Init && status.last_exit().is_some())
        .map(|(own, _, status)| (own, status))
}

/// The call whose other end came up only after each crashed run had begun.
fn awaited<'a>(world: &World<'a>, peer: &Peer<'a>) -> Option<Call> {
    let mut calls = calls::configured(world, peer);
    let mut unnamed = None;
    let is_its_own = peer.each_container(world.view, |container| {
        unnamed = calls::listen(world, peer, &container, &mut calls).or(unnamed.take());
        container.bad_exit().is_some() && container.log().blames_itself()
    });
    let names_one = calls.iter().any(|call| call.heard.is_some());
    if !names_one && is_its_own.contains(&true) {
        return None;
    }
    let came_late = |call: &Call| {
        let callees = path::callees(world, peer, call);
        let pods = callees.iter().filter(|callee| callee.key != peer.key).flat_map(|callee| callee.active());
        let up = pods.filter_map(|pod| pod.condition("Ready").filter(|ready| ready.is_true())?.since).min();
        // A Service takes a moment to send to a pod that is Ready.
        let was_early = |status: &ContainerStatus| {
            status.last_exit().and_then(|exit| exit.started_at).is_some_and(|began| since(up, began) <= PROOF)
        };
        up.is_some() && restarted(peer).all(|(_, status)| was_early(status))
    };
    let is_meant = |call: &Call| call.heard.is_some() == names_one && call.failure() != Some(CallFailure::Resolver);
    let call = calls.into_iter().find(|call| is_meant(call) && came_late(call))?;
    Some(Call { heard: call.heard.clone().or(unnamed), ..call })
}
