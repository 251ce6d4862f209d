//! A Job whose work is done, while a helper beside it keeps the pod running.

use std::time::Duration;

use ashore_health::model::{Container, Pod, Role, since};
use ashore_report::{Code, Finding, Severity};
use ashore_syntax::says;

use crate::{Case, graph::Link, managed_fields::ago, peers::Peer};

const HELPERS: &[&str] = &[
    "sidecar",
    "proxy",
    "envoy",
    "istio",
    "linkerd",
    "mesh",
    "agent",
    "fluent",
    "shipper",
    "logger",
    "log-",
    "exporter",
    "collector",
    "otel",
    "vault",
    "tunnel",
    "pgbouncer",
    "beat",
    "promtail",
    "daprd",
];
/// How long a helper may take to notice that the work is over, and how long a second worker may lag.
const TO_STOP: Duration = Duration::from_secs(30);
const TO_FINISH: Duration = Duration::from_secs(600);

pub(super) fn check(case: &mut Case, namespace: &str) {
    let jobs = case.world.view.held(ashore_health::model::kind::batch("Job"), namespace);
    let namespaces: std::collections::BTreeSet<_> = jobs.iter().map(|(key, _)| &key.namespace).collect();
    let peers: Vec<_> = namespaces.into_iter().flat_map(|namespace| case.world.peers(namespace).to_vec()).collect();
    for peer in peers.iter().filter(|peer| peer.is_batch()) {
        if let Some(finding) = peer.active().find_map(|pod| held_open(peer, pod, case.world.view.now)) {
            let link = Link::new(&peer.key, "waits for its pod", case.report(finding, &[&peer.key]));
            case.graph.link(Link { explains: &[Code::Timeout, Code::ScheduleBlocked], ..link });
        }
    }
}

fn is_a_helper(container: &Container) -> bool {
    let program = container.image.rsplit('/').next().unwrap_or_default();
    says(&container.name, HELPERS) || says(program, HELPERS) || !container.ports.is_empty()
}

fn held_open(peer: &Peer, pod: &Pod, now: jiff::Timestamp) -> Option<Finding> {
    let regular = || pod.containers().filter(|(_, role, _)| *role == Role::Regular);
    let done = regular()
        .filter_map(|(own, _, status)| Some((own, status.state.terminated.as_ref().filter(|exit| exit.is_success())?)));
    let (worker, exit) = done.max_by_key(|(_, exit)| exit.finished_at)?;
    let running: Vec<_> = regular().filter(|(.., status)| status.is_running()).map(|(own, ..)| own).collect();
    let (holder, waited) = (running.first()?, since(exit.finished_at, now));
    let are_helpers = running.iter().all(|own| is_a_helper(own));
    let is_the_main_one =
        pod.spec.containers.first().is_some_and(|first| first.name == worker.name) && !is_a_helper(worker);
    let never_ends = |own: &&Container| {
        says(&own.command_line(), &["while true", "while :", "sleep infinity", "tail -f", "tail -n+1 -f"])
    };
    if !are_helpers && !(is_the_main_one && (waited >= TO_FINISH || running.iter().all(never_ends))) {
        return None;
    }
    let cause = format!(
        "container {} of {} has finished, and container {} keeps the pod running",
        worker.name, peer.key, holder.name
    );
    let fix = format!(
        "move {} to initContainers, with restartPolicy: Always; it is then stopped when the work is done",
        holder.name
    );
    let evidence = exit
        .finished_at
        .map(|at| format!("pod {}: {} exited with code 0 {}", pod.metadata.name, worker.name, ago(at, now)));
    let finding = Finding {
        container: Some(holder.name.clone()),
        ..peer.finding(Code::JobHeldOpen, &holder.path(Role::Regular), cause, fix)
    };
    Some(
        if are_helpers && waited >= TO_STOP { finding.with_severity(Severity::Error) } else { finding.likely() }
            .quoting(evidence),
    )
}
