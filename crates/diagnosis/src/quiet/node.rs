//! One node behind the trouble of many pods.

use std::{collections::BTreeMap, rc::Rc};

use ashore_health::{
    model::{Condition, Json, Pod, kind},
    suitable_nodes,
};
use ashore_report::{Certainty, Code, Finding, ObjectKey, text};
use serde_json::{Value, json};

use crate::{Case, graph::Link, peers::Peer};

/// With more nodes than this under the pods, one list costs less than a read of each.
const READ_ONE_BY_ONE: usize = 20;
/// The conditions of the kubelet and of the node problem detector that mean trouble when they hold.
const TROUBLES: [&str; 5] = ["Pressure", "Unavailable", "Deadlock", "Readonly", "Unhealthy"];
/// What a node that says it is in trouble does to pods.
const HARMS: &[Code] = &[
    Code::Evicted,
    Code::PodRejected,
    Code::SandboxFailed,
    Code::RuntimeSlow,
    Code::VolumeMount,
    Code::NoMatchingNode,
];
/// What may be the node's doing, where the same pods are well elsewhere.
const LOCAL_HARMS: &[Code] = &[
    Code::CrashLoop,
    Code::ReadinessProbe,
    Code::LivenessProbe,
    Code::StartupProbe,
    Code::SandboxFailed,
    Code::VolumeMount,
    Code::RegistryUnreachable,
    Code::Timeout,
];

pub(super) fn check(case: &mut Case, _: &str) {
    let view = case.world.view;
    let mut keys: Vec<_> = case.subjects.iter().cloned().collect();
    keys.sort();
    let peers: Vec<_> = keys.iter().filter_map(|key| case.world.peer(key)).collect();
    for peer in &peers {
        closed_to(case, peer);
    }
    let mut tenants: BTreeMap<&str, Vec<(&Rc<Peer>, &Pod)>> = BTreeMap::new();
    for (peer, pod) in peers.iter().flat_map(|peer| peer.pods.iter().map(move |pod| (peer, *pod))) {
        if !pod.spec.node_name.is_empty() && (pod.is_active() || pod.status.reason == "Evicted") {
            tenants.entry(&pod.spec.node_name).or_default().push((peer, pod));
        }
    }
    if tenants.len() > READ_ONE_BY_ONE && view.awaits(&ashore_health::Scope::all(kind::core("Node"), "")) {
        return;
    }
    for (name, pods) in tenants {
        let key = kind::core("Node").named("", name);
        let mut workloads: Vec<_> = pods.iter().map(|(peer, _)| &peer.key).collect();
        workloads.dedup();
        let (finding, explains, certainty, harmed) =
            match view.object(&key).found().and_then(|node| says_so(&key, node, pods.len())) {
                Some(finding) => (finding, HARMS, Certainty::Certain, workloads),
                None => {
                    let Some((finding, harmed)) = fails_only_here(&key, &pods) else { continue };
                    (finding, LOCAL_HARMS, Certainty::Likely, harmed)
                }
            };
        let cause = case.report(finding, &harmed);
        for workload in harmed {
            if case.graph.findings_of(workload).any(|found| explains.contains(&found.code)) {
                case.graph.link(Link { explains, certainty, ..Link::new(workload, "runs on it", cause.clone()) });
            }
        }
    }
}

/// Pods that find no node, while one that suits them is cordoned or has been marked as unfit.
fn closed_to(case: &mut Case, peer: &Peer) {
    if !case.graph.findings_of(&peer.key).any(|found| found.code == Code::NoMatchingNode) {
        return;
    }
    let is_a_state = |taint: &Value| taint["key"].text().starts_with("node.kubernetes.io/");
    for (key, node) in case.world.view.held(kind::core("Node"), "") {
        let (states, lasting): (Vec<_>, Vec<_>) =
            node["spec"]["taints"].items().iter().partition(|taint| is_a_state(taint));
        let when_well = json!({"metadata": node["metadata"], "spec": {"taints": lasting}});
        if states.is_empty()
            || suitable_nodes(&peer.spec, &[&when_well]).is_empty()
            || !suitable_nodes(&peer.spec, &[node]).is_empty()
        {
            continue;
        }
        let (state, fix) = match node["spec"]["unschedulable"] == true {
            true => ("is cordoned".into(), format!("if the node's maintenance is over: kubectl uncordon {}", key.name)),
            false => (
                format!("is tainted {}", text::list(states.iter().map(|taint| taint["key"].text()))),
                "repair the node, or add another".into(),
            ),
        };
        let finding =
            Finding::new(Code::NodeTrouble, format!("{key} {state}, and no other node suits the pods that wait"), fix);
        let conditions = node["status"]["conditions"].items().iter().map(Condition::from);
        let adverse = conditions.filter(|own| own.is_true() != (own.kind == "Ready")).map(|own| own.to_string());
        let link = Link::new(&peer.key, "needs it", case.report(finding.on(key).quoting(adverse), &[&peer.key]));
        return case.graph.link(Link { explains: &[Code::NoMatchingNode], ..link });
    }
}

fn says_so(key: &ObjectKey, node: &Value, pods: usize) -> Option<Finding> {
    let conditions = node["status"]["conditions"].items().iter().map(Condition::from);
    let troubles: Vec<_> =
        conditions.filter(|own| own.is_true() && TROUBLES.iter().any(|word| own.kind.contains(word))).collect();
    let cause = format!(
        "{key} reports {}, under {}",
        text::list(troubles.iter().map(|own| &own.kind)),
        text::count(pods, "pod")
    );
    let fix = format!(
        "free the resource that the node is short of, or move its pods: kubectl drain {} --ignore-daemonsets",
        key.name
    );
    (!troubles.is_empty())
        .then(|| Finding::new(Code::NodeTrouble, cause, fix).on(key).quoting(troubles.iter().map(Condition::to_string)))
}

/// Two workloads or more have only failing pods on this node, and only Ready ones on others.
fn fails_only_here<'p>(key: &ObjectKey, pods: &[(&'p Rc<Peer>, &Pod)]) -> Option<(Finding, Vec<&'p ObjectKey>)> {
    let is_split = |peer: &Peer| {
        let (here, elsewhere): (Vec<_>, Vec<_>) = peer.active().partition(|pod| pod.spec.node_name == key.name);
        let revision = |pod: &Pod| pod.metadata.controller().map(|owner| owner.uid.clone());
        let has_failed = |pod: &&Pod| !pod.is_ready() && elsewhere.iter().any(|other| revision(other) == revision(pod));
        !here.is_empty() && here.iter().all(has_failed) && elsewhere.iter().all(|pod| pod.is_ready())
    };
    let mut workloads: Vec<_> = pods.iter().map(|(peer, _)| *peer).collect();
    workloads.dedup_by_key(|peer| &peer.key);
    let harmed: Vec<_> = workloads.into_iter().filter(|peer| is_split(peer)).map(|peer| &peer.key).collect();
    let cause =
        format!("the pods of {} fail on {key}, and are ready on every other node", text::list_at_most(4, &harmed));
    let fix = format!("look at that node, and meanwhile move its pods: kubectl drain {} --ignore-daemonsets", key.name);
    (harmed.len() >= 2).then(|| (Finding::new(Code::NodeTrouble, cause, fix).on(key).likely(), harmed))
}
