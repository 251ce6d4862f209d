//! Pods that the kubelet itself has ended or refused.

use std::time::Duration;

use ashore_report::{Code, Ends, FieldPath, Finding};

use super::{PodCase, Workload, diagnose_pods, says};
use crate::{
    assessment::Diagnosis,
    model::{Phase, Pod, since},
};

/// Failed pods stay for days, and say nothing about a rollout today.
const RECENT: Duration = Duration::from_secs(600);

pub(super) fn evicted(case: &PodCase) -> Option<Finding> {
    let pod = case.pod;
    if pod.status.reason != "Evicted"
        || pod.statuses().filter_map(|status| status.last_exit()).any(|exit| exit.is_out_of_memory())
    {
        return None;
    }
    let (field, fix) = match () {
        () if says(&pod.status.message, &["emptydir"]) => {
            ("volumes", "raise the emptyDir's sizeLimit, or write less to it")
        }
        () if says(&pod.status.message, &["ephemeral"]) => (
            "containers[0].resources.limits.ephemeral-storage",
            "raise the ephemeral-storage request and limit, or write less to the container's disk",
        ),
        () => (
            "containers[0].resources",
            "set requests to what the pod uses, so that it is not the first to go, or relieve the node",
        ),
    };
    let cause = format!("node {} evicted the pod", pod.spec.node_name);
    Some(case.finding(Code::Evicted, &FieldPath::parse(field), cause, fix).quoting([&pod.status.message]))
}

/// The exit of its containers would otherwise read as a crash.
pub(super) fn disrupted(case: &PodCase) -> Option<Finding> {
    let said = case.pod.disruption().filter(|_| !case.pod.is_active() && case.pod.status.phase != Phase::Succeeded)?;
    let cause = format!("the pod was stopped from outside, on node {}", case.pod.spec.node_name);
    let fix = "run it again; a Job can ignore such stops with a podFailurePolicy for DisruptionTarget";
    Some(case.finding(Code::Evicted, &FieldPath::default(), cause, fix).quoting([said]))
}

pub(super) fn rejected(case: &PodCase) -> Option<Finding> {
    let status = &case.pod.status;
    if status.phase != Phase::Failed || !status.message.starts_with("Pod was rejected") {
        return None;
    }
    let cause = format!("node {} refuses to run the pod ({})", case.pod.spec.node_name, status.reason);
    let field = if status.reason == "SysctlForbidden" { "securityContext.sysctls" } else { "nodeName" };
    let fix = "change what the message above names, in the pod or in that node's kubelet";
    Some(case.finding(Code::PodRejected, &FieldPath::parse(field), cause, fix).quoting([&status.message]))
}

/// The recent ones among a workload's `pods`. Losses are no pattern until a replacement is lost too.
pub(crate) fn diagnose_lost<'a>(workload: &'a Workload<'a>, pods: &[&'a Pod]) -> Option<Diagnosis> {
    let ended = |pod: &Pod| {
        pod.status.conditions.iter().filter_map(|condition| condition.since).max().or(pod.metadata.creation_timestamp)
    };
    let recent = |pod: &&Pod| pod.status.phase == Phase::Failed && since(ended(pod), workload.view.now) < RECENT;
    let lost: Vec<_> = pods.iter().copied().filter(recent).filter(|pod| pod.disruption().is_none()).collect();
    let mut diagnoses = diagnose_pods(workload, &lost).into_iter();
    let diagnosis = diagnoses.find(|found| matches!(found.finding.code, Code::Evicted | Code::PodRejected))?;
    let first_loss = lost.iter().filter_map(|pod| ended(pod)).min();
    let is_repeated = lost.len() > 1 && lost.iter().any(|pod| pod.metadata.creation_timestamp >= first_loss);
    (is_repeated || workload.is_thorough()).then(|| {
        let finding = if is_repeated { diagnosis.finding } else { diagnosis.finding.ending(Ends::Never) };
        Diagnosis { finding, retrying: !is_repeated, pods: Vec::new(), ..diagnosis }
    })
}
