//! What the logs of a workload's Ready pods show: failing requests, dying workers, a rejected configuration.

use std::{cmp::Reverse, rc::Rc};

use ashore_health::{
    Orchestrator, User, View,
    model::{Container, Pod, Role},
    references,
};
use ashore_report::{Code, Finding, text};
use ashore_syntax::{
    is_a_stores_port,
    log::{CallFailure, Log, Observation, Symptom},
};
use jiff::{SignedDuration, Timestamp};

use super::{
    Case,
    calls::Call,
    graph::Link,
    managed_fields, path,
    peers::{Peer, World},
    quoted,
};

/// Of the first workloads, this many pods are read, and of the others one.
const PODS_READ: usize = 3;
const WORKLOADS_READ_WIDELY: usize = 10;

/// A Service takes a moment to send to a pod that is Ready.
const ENDPOINT_LAG: SignedDuration = SignedDuration::from_secs(2);

/// The errors behind a workload's symptoms, and the pod that logged them.
pub(super) struct Heard<'a> {
    pub pod: &'a Pod,
    pub errors: Vec<(Code, &'a str)>,
}

/// One container, in each of the pods that are read.
pub(super) struct Replicas<'a> {
    pub container: &'a Container,
    pub pods: Vec<&'a Pod>,
    pub observation: Observation<'a>,
}

impl Replicas<'_> {
    /// Whether their logs alone show anything, which makes other reads worth their cost.
    pub fn are_suspect(&self) -> bool {
        !self.observation.symptoms(|_| true).is_empty()
    }
}

pub(super) fn unread_note(view: &View, workloads: usize) -> String {
    if view.is_of_compose() {
        return format!("the logs of {} that are up were not read", text::count(workloads, "more service"));
    }
    format!(
        "the logs of {} with Ready pods were not read; to read a workload's logs, name it, as in: ashore why deploy/NAME",
        text::count(workloads, "more workload")
    )
}

/// The first pod and the newest, since a rollout's fault is in those. `position` is the workload's among those that are read.
/// Whoever quotes these logs must read the pods' Secrets too.
pub(super) fn read<'a>(view: &'a View<'a>, mut pods: Vec<&'a Pod>, position: usize) -> Vec<Replicas<'a>> {
    pods.retain(|pod| pod.is_active() && pod.is_ready() && !pod.belongs_to_a_job());
    pods.sort_by_key(|pod| &pod.metadata.name);
    let Some((first, others)) = pods.split_first_mut() else { return Vec::new() };
    let first = *first;
    others.sort_by_key(|pod| Reverse(pod.metadata.creation_timestamp));
    pods.truncate(if position <= WORKLOADS_READ_WIDELY { PODS_READ } else { 1 });
    let replicas = |container: &'a Container| {
        let logs = pods.iter().filter_map(|pod| Some((*pod, running_log(view, pod, &container.name)?)));
        let (pods, logs) = logs.unzip();
        let probed = container.probed_paths();
        let mut ports = container.ports.iter().map(|port| port.container_port).chain(container.probed_ports());
        let observation = Observation { logs, probed, is_a_store: ports.any(is_a_stores_port), now: view.now };
        Replicas { container, pods, observation }
    };
    first.spec.servers().map(replicas).collect()
}

fn running_log<'a>(view: &'a View<'a>, pod: &Pod, name: &str) -> Option<&'a Log> {
    let status = pod.statuses().find(|status| status.name == name && status.is_running())?;
    Some(view.log_of(pod, status, false))
}

/// Adds the findings. Returns the workload as the pod that shows them tells of it, for the checks that look for a cause.
pub(super) fn check<'a>(case: &mut Case<'a>, peer: Rc<Peer<'a>>) -> Rc<Peer<'a>> {
    let errors: Vec<_> = case.graph.findings_of(&peer.key).filter(|found| found.is_error()).cloned().collect();
    // A pod that is down has more to tell than one that is Ready.
    if errors.iter().any(|found| found.code != Code::RequestsFail) {
        return peer;
    }
    let mut heard: Option<Heard> = None;
    for replicas in read(case.world.view, peer.pods.clone(), if errors.is_empty() { case.well } else { 0 }) {
        let is_reported =
            errors.iter().any(|found| found.container.as_ref().is_none_or(|own| *own == replicas.container.name));
        if let Some(Heard { pod, errors }) = check_container(case, &peer, replicas, is_reported) {
            heard.get_or_insert(Heard { pod, errors: Vec::new() }).errors.extend(errors);
        }
    }
    let Some(heard) = heard else { return peer };
    let peer = Rc::new(peer.with_sample(heard.pod));
    case.heard.insert(peer.key.clone(), heard);
    peer
}

/// `is_reported` says that a deploy has already found its requests to fail.
fn check_container<'a>(
    case: &mut Case<'a>,
    peer: &Peer<'a>,
    mut replicas: Replicas<'a>,
    is_reported: bool,
) -> Option<Heard<'a>> {
    for pod in &replicas.pods {
        case.world.view.knows_secrets_of(pod);
    }
    let symptoms = of(&case.world, peer, &mut replicas);
    let (name, observation) = (&replicas.container.name, &replicas.observation);
    let fails_requests = is_reported || symptoms.iter().any(|symptom| symptom.code == Code::RequestsFail);
    for symptom in symptoms.iter().filter(|symptom| !is_reported || symptom.code != Code::RequestsFail) {
        let cause = case.report(finding(case.world.view, peer, &replicas, symptom), &[&peer.key]);
        if fails_requests && symptom.code != Code::RequestsFail {
            let link = Link::new(&peer.key, "serves with it", cause);
            case.graph.link(Link { container: Some(name.clone()), explains: &[Code::RequestsFail], ..link });
        }
    }
    let (replica, errors) = match symptoms.first() {
        Some(first) => (first.replica, symptoms.iter().filter_map(|own| Some((own.code, own.error?))).collect()),
        // A deploy calls a failure sooner than these rules do.
        None if is_reported => {
            let replica = observation.worst_replica();
            (replica, Vec::from_iter(observation.logs.get(replica)?.error().map(|line| (Code::RequestsFail, line))))
        }
        None => {
            let note = observation.note(&format!("container {name} of {}", peer.key))?;
            case.repeated_errors.extend(case.subjects.contains(&peer.key).then(|| (peer.key.clone(), note)));
            return None;
        }
    };
    Some(Heard { pod: replicas.pods.get(replica)?, errors })
}

/// Those that stand in the light of its settings, and of what it calls.
pub(super) fn of<'a>(world: &World<'a>, peer: &Peer<'a>, replicas: &mut Replicas<'a>) -> Vec<Symptom<'a>> {
    if !replicas.are_suspect() {
        return Vec::new();
    }
    replicas.observation.is_a_store |= peer.is_a_store(world.view);
    let is_in_its_settings = |line: &str| !quoted::files(world, peer, replicas.container, line).is_empty();
    let mut symptoms = replicas.observation.symptoms(is_in_its_settings);
    symptoms.retain(|symptom| {
        let Some((line, log)) = symptom.error.zip(replicas.observation.logs.get(symptom.replica)) else { return true };
        let cured = match symptom.code {
            Code::InvalidConfiguration => last_edit_of_its_files(world, peer, replicas.container),
            _ => when_its_callee_came_up(world, peer, log, line),
        };
        cured.is_none_or(|cured| log.still_says(line, cured))
    });
    symptoms
}

/// A program that reloads its files may not say that it now accepts them.
fn last_edit_of_its_files(world: &World, peer: &Peer, container: &Container) -> Option<Timestamp> {
    let is_mounted = |user: User| container.volume_mounts.iter().any(|mount| user == User::Volume(&mount.name));
    let sources = references(&peer.spec).into_iter().filter(|source| is_mounted(source.user));
    let objects = sources.filter_map(|source| world.view.object(&source.key(peer.namespace())).found());
    objects.filter_map(|object| managed_fields::last_edit(object, &[])?.time).max()
}

/// Requests that failed while a callee was starting are over, even if none has come since to show it.
fn when_its_callee_came_up<'a>(world: &World<'a>, peer: &Peer<'a>, log: &Log, line: &str) -> Option<Timestamp> {
    let is_shut_out = |failure| matches!(failure, CallFailure::Refused | CallFailure::Lookup);
    let failed = log.failed_calls().into_iter().find(|call| call.line == line && is_shut_out(call.failure))?;
    let callees = failed.addresses.into_iter().flat_map(|address| path::callees(world, peer, &Call::to(address)));
    let pods = callees.filter(|callee| callee.key != peer.key).flat_map(|callee| callee.active().collect::<Vec<_>>());
    let up = pods.filter_map(|pod| pod.condition("Ready").filter(|ready| ready.is_true())?.since).min()?;
    up.checked_add(ENDPOINT_LAG).ok()
}

fn finding(view: &View, peer: &Peer, replicas: &Replicas, symptom: &Symptom) -> Finding {
    let container = replicas.container;
    let is_regular = peer.spec.containers.iter().any(|own| own.name == container.name);
    let mut field = container.path(if is_regular { Role::Regular } else { Role::Sidecar });
    let mut found = symptom.finding(&format!("container {}", container.name), &container.image);
    if let Some(limit) = container.resources.limits.get("memory").filter(|_| symptom.code == Code::OutOfMemory) {
        found.fix =
            format!("raise {} above {}, run fewer workers, or make them use less", view.terms().memory_limit, limit.0);
        field = field.keys(&["resources", "limits", "memory"]);
    }
    let pod = replicas.pods.get(symptom.replica).map(|pod| match view.orchestrator() {
        Orchestrator::Kubernetes => format!("pod {}, container {}: Ready", pod.metadata.name, container.name),
        Orchestrator::Compose => format!("container {}: {}", pod.metadata.name, pod.status.message),
    });
    found.evidence.splice(..0, pod);
    let place = peer.finding(found.code, &field, String::new(), "");
    Finding { object: place.object, field: place.field, container: Some(container.name.clone()), ..found }
}
