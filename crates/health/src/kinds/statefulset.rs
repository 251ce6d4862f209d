use ashore_report::{Code, Ends, Finding, Health};

use super::{Subject, rollout::Rollout};
use crate::{
    Assessment, Depth, classify,
    model::{Json, Pod, kind},
    rules::{self, Workload},
};

pub(super) fn assess(subject: Subject) -> Assessment {
    let Subject { view, object, .. } = subject;
    let desired = subject.replicas();
    let strategy = &object["spec"]["updateStrategy"];
    let partition = strategy["rollingUpdate"]["partition"].count();
    let revision = object["status"]["updateRevision"].text();
    let is_current = |pod: &&Pod| pod.metadata.label("controller-revision-hash") == revision;
    let pods: Option<(Vec<_>, Vec<_>)> =
        view.pods_of(subject.key(), object.uid()).map(|pods| pods.into_iter().partition(is_current));

    let (updated, available) = (subject.status("updatedReplicas"), subject.status("availableReplicas"));
    let left_old = subject.status("replicas").saturating_sub(updated);
    let on_delete = strategy["type"] == "OnDelete";
    let resting = if on_delete { left_old } else { left_old.min(partition) }.min(desired);
    let rest = match resting {
        _ if desired == 0 => Some("scaled to zero".into()),
        0 => None,
        _ if on_delete => Some(format!("{resting} of {desired} pods are updated only when deleted (OnDelete)")),
        _ => Some(format!("{resting} of {desired} pods are below partition {partition}")),
    };
    let expected = desired - resting;
    let rollout = Rollout {
        desired,
        expected,
        complete: subject.status("replicas") == desired && updated >= expected && available >= expected,
        available,
        rest,
        pods,
        departed: view.departed_pods_of(subject.key(), object.uid()).into_iter().filter(is_current).collect(),
        creator: Some(object),
    };
    let previous = || {
        let last_whole = object["status"]["currentRevision"].as_str().filter(|current| *current != revision)?;
        let key = kind::apps("ControllerRevision").named(&subject.key().namespace, last_whole);
        Some(&view.object(&key).found()?["data"]["spec"]["template"])
    };
    let mut assessment = rollout.assess(subject, previous);
    if !rollout.complete && subject.is_observed() && !on_delete && assessment.diagnoses.is_empty() {
        blame_old_pod(subject, &rollout, &mut assessment);
    }
    assessment
}

/// With ordered pod management the controller updates nothing while any pod is unready, even the one that the update would cure.
fn blame_old_pod<'a>(subject: Subject<'a>, rollout: &Rollout<'a>, assessment: &mut Assessment) {
    let blocking = rollout.old().iter().copied().find(|pod| pod.is_active() && !pod.is_ready());
    let Some(pod) = blocking.filter(|_| subject.object["spec"]["podManagementPolicy"] != "Parallel") else { return };
    let health = classify(pod, subject.view.now);
    if health.displayed.is_bad() {
        (assessment.health, assessment.reason) = (health.displayed.max(Health::Degraded), Some(health.reason));
    }
    if subject.depth > Depth::Health {
        assessment.diagnoses.extend(stuck(&Workload::of(subject), pod).map(Into::into));
    }
}

pub(crate) fn stuck<'a>(workload: &Workload<'a>, pod: &'a Pod) -> Option<Finding> {
    let why = rules::diagnose_pods(workload, &[pod]).into_iter().next()?;
    let (name, namespace) = (&pod.metadata.name, &pod.metadata.namespace);
    let cause = format!(
        "the new revision cannot start: the controller waits for the old pod {name} to be ready, and it is not"
    );
    let fix = format!(
        "delete that pod, so that it is recreated from the new revision: kubectl delete pod {name} -n {namespace}"
    );
    // A pod that is only slow to pass its probe will let the rollout go on.
    let slow = why.retrying || matches!(why.finding.code, Code::ReadinessProbe | Code::StartupProbe);
    let ends =
        if slow && !classify(pod, workload.view.now).displayed.is_bad() { Ends::AtTimeout } else { Ends::AfterGrace };
    let finding = Finding::new(Code::StatefulSetStuck, cause, fix).ending(ends);
    Some(finding.quoting([format!("{name}: {}", why.finding.cause)]).quoting(&why.finding.evidence))
}
