//! What a broken call means, given what the caller shows. This is where an alarm is told from a false one.

use std::collections::BTreeMap;

use ashore_health::{
    Orchestrator,
    model::{Json, kind},
    references,
    rules::quote,
};
use ashore_report::{Certainty, Code, Finding, Severity, text};
use ashore_syntax::log::CallFailure;

use super::{
    Case, answers_with_errors,
    calls::{self, Call, Heard},
    graph::{Cause, Link},
    guesses,
    path::{self, BreakKind, Reach},
    peers::{Peer, World},
    proxy,
};

/// How well it is known that a call fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum CallEvidence {
    /// The container fails, and its log names the call.
    FailsOfIt,
    /// The container is Ready, and its log names the call.
    Complains,
    /// The container fails, and its log blames the network without a name.
    FailsOfSomeCall,
    /// The container is Ready, and its log blames the network without a name.
    ComplainsOfSomeCall,
    /// The container fails, and its log gives no reason.
    FailsSilently,
    /// The container fails with an error that is not known to be its own.
    FailsUnexplained,
    /// The address is only in its settings.
    None,
}

/// The severity of a break before its effects are counted, or None if it is no finding.
fn weigh(break_kind: BreakKind, sign: CallEvidence, is_needed: bool, is_the_only_call: bool) -> Option<Severity> {
    let is_there = break_kind != BreakKind::Absent;
    match sign {
        CallEvidence::FailsOfIt if is_there => Some(Severity::Error),
        CallEvidence::Complains if is_there && is_needed => Some(Severity::Error),
        CallEvidence::Complains if !is_there && !is_needed => None,
        CallEvidence::ComplainsOfSomeCall if break_kind == BreakKind::Mistake && is_the_only_call => {
            Some(Severity::Error)
        }
        CallEvidence::FailsOfIt | CallEvidence::Complains | CallEvidence::FailsOfSomeCall => Some(Severity::Warning),
        _ if matches!(break_kind, BreakKind::Mistake | BreakKind::JustParked) => Some(Severity::Warning),
        CallEvidence::FailsSilently if is_the_only_call => Some(Severity::Warning),
        CallEvidence::FailsUnexplained | CallEvidence::ComplainsOfSomeCall if is_there && is_the_only_call => {
            Some(Severity::Warning)
        }
        _ => None,
    }
}

/// What a container's log says, beyond the calls that it names.
#[derive(Default)]
struct LogSummary {
    unnamed: Option<Heard>,
    states_an_error: bool,
    blames_itself: bool,
}

pub(super) fn check<'a>(case: &mut Case<'a>, peer: &Peer<'a>, reads_logs: bool) {
    let world = &case.world;
    let mut calls = calls::configured(world, peer);
    let is_stopped =
        |call: &Call| matches!(path::follow(world, peer, call, false), Reach::Broken(..) | Reach::Down(..));
    if !reads_logs && !calls.iter().any(is_stopped) {
        return;
    }
    let summaries: BTreeMap<_, _> = BTreeMap::from_iter(peer.each_container(world.view, |container| {
        let unnamed = calls::listen(world, peer, &container, &mut calls);
        // Where requests fail with no error to go with them, whatever else it logs is beside the point.
        let is_silent =
            container.bad_exit().is_none() && case.heard.get(&peer.key).is_some_and(|heard| heard.errors.is_empty());
        let log = container.log();
        let (states_an_error, blames_itself) = (log.error().is_some() && !is_silent, log.blames_itself() && !is_silent);
        (container.spec.name.clone(), LogSummary { unnamed, states_an_error, blames_itself })
    }));
    proxy::check(case, peer, &calls);
    for call in &calls {
        let said = call.container.as_ref().and_then(|name| summaries.get(name));
        let fails = said.is_some() && case.has_symptoms(&peer.key, call.container.as_deref());
        let siblings = || calls.iter().filter(|other| other.container == call.container);
        // A log that names one call says nothing against the others.
        let in_general = said.filter(|_| siblings().all(|other| other.heard.is_none()));
        let unnamed = in_general.and_then(|said| said.unnamed.clone());
        let unexplained = in_general.filter(|said| fails && !said.blames_itself);
        let sign = match (&call.heard, &unnamed, unexplained) {
            (Some(_), ..) if fails => CallEvidence::FailsOfIt,
            (Some(_), ..) => CallEvidence::Complains,
            (None, Some(_), _) if fails => CallEvidence::FailsOfSomeCall,
            (None, Some(_), _) => CallEvidence::ComplainsOfSomeCall,
            (None, None, Some(said)) if said.states_an_error => CallEvidence::FailsUnexplained,
            (None, None, Some(_)) => CallEvidence::FailsSilently,
            (None, None, None) => CallEvidence::None,
        };
        let is_the_only_call = siblings().filter(|other| !other.address.is_loopback()).count() == 1;
        // With one call to choose from, a complaint needs no name.
        let heard = call.heard.clone().or(unnamed.filter(|_| is_the_only_call));
        judge(case, peer, &Call { heard, ..call.clone() }, sign, is_the_only_call);
    }
    for (container, said) in &summaries {
        let has_a_call = calls.iter().any(|call| call.container.as_ref() == Some(container));
        let Some(heard) = said.unnamed.as_ref().filter(|_| !has_a_call) else { continue };
        let fails = case.has_symptoms(&peer.key, Some(container));
        let sign = if fails { CallEvidence::FailsOfSomeCall } else { CallEvidence::ComplainsOfSomeCall };
        for call in guesses::of(&case.world, peer, container) {
            judge(case, peer, &Call { heard: Some(heard.clone()), ..call }, sign, false);
        }
    }
}

fn judge<'a>(case: &mut Case<'a>, peer: &Peer<'a>, call: &Call, sign: CallEvidence, is_the_only_call: bool) {
    let certainty = if matches!(sign, CallEvidence::FailsOfIt | CallEvidence::Complains) {
        Certainty::Certain
    } else {
        Certainty::Likely
    };
    let link = |cause| Link {
        container: call.container.clone(),
        explains: if sign == CallEvidence::None { &[] } else { super::SYMPTOMS },
        certainty,
        line: call.heard.as_ref().map(|heard| quote(&heard.line)),
        ..Link::new(&peer.key, format!("calls {}", call.address), cause)
    };
    if sign == CallEvidence::None && !is_its_own(&case.world, peer, call) {
        return;
    }
    let is_a_callee = |key: &ashore_report::ObjectKey| *key != peer.key;
    let causes = match path::follow(
        &case.world,
        peer,
        call,
        !matches!(sign, CallEvidence::None | CallEvidence::FailsUnexplained),
    ) {
        Reach::Broken(break_kind, finding) => {
            // A policy is meant to stop a program that calls home, and not one that calls inside the cluster.
            let is_blocked_inside = finding.code == Code::NetworkPolicy && path::stays_inside(&case.world, peer, call);
            let is_needed = call.setting.is_some() || is_blocked_inside;
            let Some(severity) = weigh(break_kind, sign, is_needed, is_the_only_call) else { return };
            let is_sure = certainty == Certainty::Certain && finding.certainty != Some(Certainty::Likely);

            let finding = with_grounds(*finding, peer, call).with_severity(severity);
            vec![case.report(if is_sure { finding } else { finding.likely() }, &[&peer.key])]
        }
        Reach::Down(workloads, otherwise) if workloads.iter().all(is_a_callee) => {
            case.consult_all(&workloads, *otherwise)
        }
        // What is Ready may still pass on the failure of what it calls.
        Reach::Open(callees) if call.heard.is_some() && sign != CallEvidence::ComplainsOfSomeCall => {
            let certainty = if call.failure() == Some(CallFailure::Answer) { certainty } else { Certainty::Likely };
            for callee in callees.iter().filter(|callee| is_a_callee(&callee.key)) {
                let otherwise =
                    answers_with_errors::blame(&case.world, peer, call, callee, sign != CallEvidence::Complains)
                        .map(Box::new);
                let cause = case.consult(&callee.key);
                case.graph.link(Link { certainty, otherwise, ..link(cause) });
            }
            return;
        }
        Reach::Open(callees)
            if matches!(sign, CallEvidence::FailsSilently | CallEvidence::FailsOfSomeCall)
                || (is_the_only_call && sign == CallEvidence::FailsUnexplained) =>
        {
            let fails_requests = case.graph.findings_of(&peer.key).any(|found| found.code == Code::RequestsFail);
            for callee in callees.iter().filter(|callee| is_a_callee(&callee.key)) {
                case.consult(&callee.key);
                // A proxy passes on a server error without a word.
                let is_passed_on = fails_requests && sign == CallEvidence::FailsSilently;
                let otherwise =
                    is_passed_on.then(|| answers_with_errors::of_an_upstream(&case.world, callee)).flatten();
                case.graph
                    .link(Link { otherwise: otherwise.map(Box::new), ..link(Cause::Failing(callee.key.clone())) });
            }
            return;
        }
        Reach::Local if sign == CallEvidence::FailsOfIt => within_the_pod(case, peer, call).into_iter().collect(),
        Reach::Open(_) | Reach::Down(..) | Reach::Local | Reach::Unknown => Vec::new(),
    };
    for cause in causes {
        case.graph.link(link(cause));
    }
}

/// A ConfigMap that several workloads read lists hosts that only some of them call.
pub(super) fn is_its_own(world: &World, peer: &Peer, call: &Call) -> bool {
    let Some(key) = call.setting.as_ref().and_then(|setting| setting.config_map.as_ref()) else { return true };
    let reads_all = |other: &Peer| {
        references(&other.spec).iter().any(|source| source.keys.is_empty() && source.key(other.namespace()) == *key)
    };
    !reads_all(peer) || !world.peers(peer.namespace()).iter().any(|other| other.key != peer.key && reads_all(other))
}

/// Adds how the call is known.
pub(super) fn with_grounds(finding: Finding, peer: &Peer, call: &Call) -> Finding {
    let written =
        call.setting.as_ref().map(|setting| format!("{} has {} from {}", peer.key, call.address, setting.place));
    let whose = if finding.object.as_ref() == Some(&peer.key) { String::new() } else { format!("{} ", peer.key) };
    finding.quoting(written).quoting(call.heard.as_ref().map(|heard| format!("{whose}{}", quote(&heard.line))))
}

/// A call to localhost is for another container, or is what a program falls back on when it is given no host.
fn within_the_pod(case: &mut Case, peer: &Peer, call: &Call) -> Option<Cause> {
    let port = u64::from(call.address.port?);
    let others = || peer.spec.servers().filter(|server| Some(&server.name) != call.container.as_ref());
    let failing = |name: &str| case.graph.findings_of(&peer.key).any(|found| found.container.as_deref() == Some(name));
    let sibling =
        others().find(|server| server.declares(port)).or_else(|| others().find(|server| failing(&server.name)));
    if let Some(sibling) = sibling {
        let is_init = peer.spec.init_containers.iter().any(|init| Some(&init.name) == call.container.as_ref());
        if !is_init || peer.spec.containers.iter().all(|regular| regular.name != sibling.name) {
            return Some(Cause::Container(peer.key.clone(), sibling.name.clone()));
        }
        let cause = format!(
            "an init container of {} waits for container {}, which starts only after it",
            peer.key, sibling.name
        );
        let fix =
            format!("make {} a sidecar: put it first in initContainers, with restartPolicy: Always", sibling.name);
        let finding = with_grounds(peer.finding(Code::NotListening, &call.field(), cause, fix), peer, call);
        return Some(case.report(finding.with_severity(Severity::Error), &[]));
    }
    let services = case.world.view.held(kind::core("Service"), peer.namespace());
    let offers = |service: &serde_json::Value| service["spec"]["ports"].items().iter().any(|own| own["port"] == port);
    let is_anothers = |service| case.world.behind(service).iter().all(|behind| behind.key != peer.key);
    let (service, _) = services.into_iter().find(|(_, service)| offers(service) && is_anothers(service))?;
    if peer.spec.servers().any(|server| server.declares(port)) {
        return None;
    }
    let (key, address, host) = (&peer.key, &call.address, &service.name);
    let (cause, fix) = match case.world.view.orchestrator() {
        Orchestrator::Kubernetes => (
            format!("{key} calls {address}, and no container of its pod declares that port"),
            format!("localhost is the pod itself; give it the host {host}, whose Service has that port"),
        ),
        Orchestrator::Compose => (
            format!("{key} calls {address}, where nothing listens"),
            format!("localhost is the container itself; give it the host {host}, which has that port"),
        ),
    };
    let finding =
        Finding { container: call.container.clone(), ..peer.finding(Code::NotListening, &call.field(), cause, fix) };
    Some(case.report(with_grounds(finding, peer, call).likely(), &[&peer.key]))
}

/// The one call that the user has named.
pub(super) fn asked<'a>(case: &mut Case<'a>, peer: &Peer<'a>, call: &Call) {
    let (key, address) = (&peer.key, &call.address);
    let causes = match path::follow(&case.world, peer, call, true) {
        Reach::Broken(_, finding) => vec![case.report(finding.with_severity(Severity::Error), &[key])],
        Reach::Down(workloads, otherwise) => {
            let (service, finding) = (otherwise.object.clone(), otherwise.with_severity(Severity::Error));
            case.report(finding, &[key]);
            let service = service.unwrap_or_else(|| key.clone());
            for workload in &workloads {
                let link = Link::new(&service, "selects its pods", case.consult(workload));
                case.graph.link(Link { explains: &[Code::NoEndpoints], ..link });
            }
            vec![Cause::Object(service)]
        }
        reach => {
            case.notes.push(match reach {
                Reach::Open(callees) => {
                    let ready = callees.iter().flat_map(|callee| callee.active()).filter(|pod| pod.is_ready()).count();
                    let (pods, callees) =
                        (text::count(ready, "ready pod"), text::list(callees.iter().map(|callee| &callee.key)));
                    format!(
                        "nothing that was read stops {key} on its way to {address}, which leads to {pods} of {callees}"
                    )
                }
                Reach::Local => format!("{address} is the pod of {key} itself"),
                _ => format!(
                    "{address} leads beyond what could be read; nothing that was read stops {key} on its way there"
                ),
            });
            Vec::new()
        }
    };
    for cause in causes {
        case.graph.link(Link { explains: &[], ..Link::new(key, format!("calls {address}"), cause) });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_an_error_until_a_log_confirms_it() {
        for break_kind in [BreakKind::Mistake, BreakKind::Parked, BreakKind::Absent] {
            for sign in [
                CallEvidence::FailsOfSomeCall,
                CallEvidence::FailsUnexplained,
                CallEvidence::FailsSilently,
                CallEvidence::None,
            ] {
                assert_ne!(weigh(break_kind, sign, true, true), Some(Severity::Error));
            }
        }
        assert_eq!(weigh(BreakKind::Parked, CallEvidence::None, true, true), None);
        assert_eq!(weigh(BreakKind::Absent, CallEvidence::Complains, false, true), None);
        assert_eq!(weigh(BreakKind::Absent, CallEvidence::Complains, true, true), Some(Severity::Warning));
        assert_eq!(weigh(BreakKind::Parked, CallEvidence::Complains, true, false), Some(Severity::Error));
    }
}
