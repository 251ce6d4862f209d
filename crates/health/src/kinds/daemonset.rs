use ashore_report::{Finding, Health, text};

use super::{Subject, rollout::Rollout};
use crate::{
    Assessment, Stage,
    model::{Json, Pod, kind},
    rules::{PodCase, Workload, node},
};

const HASH: &str = "controller-revision-hash";

pub(super) fn assess(subject: Subject) -> Assessment {
    let Subject { view, object, .. } = subject;
    let mut pods = view.pods_of(subject.key(), object.uid());
    let lost = pods.as_mut().map(|pods| set_aside_lost(subject, pods)).unwrap_or_default();
    // A pod that does not tolerate the taints of a dead node is counted as misscheduled, and else as desired.
    let unreachable = (lost.len() as u64).saturating_sub(subject.status("numberMisscheduled"));
    let desired = subject.status("desiredNumberScheduled").saturating_sub(unreachable);
    let (updated, available) = (subject.status("updatedNumberScheduled"), subject.status("numberAvailable"));

    // After a return to an earlier template, its pods are current by their hash although their generation is old.
    let generation = object["metadata"]["annotations"]["deprecated.daemonset.template.generation"].text();
    let newest = pods.iter().flatten().find(|pod| pod.metadata.label("pod-template-generation") == generation);
    let hash = newest.map(|pod| pod.metadata.label(HASH));
    let is_current =
        |pod: &&Pod| hash.map_or(updated >= desired && pod.is_active(), |hash| pod.metadata.label(HASH) == hash);

    let on_delete = object["spec"]["updateStrategy"]["type"] == "OnDelete";
    let resting =
        if on_delete { subject.status("currentNumberScheduled").saturating_sub(updated).min(desired) } else { 0 };
    let rest = match resting {
        _ if desired == 0 && lost.is_empty() => Some("it matches no node".into()),
        0 => None,
        _ => Some(format!("{resting} of {desired} pods are updated only when deleted (OnDelete)")),
    };
    let expected = desired - resting;
    let rollout = Rollout {
        desired,
        expected,
        complete: updated >= expected && available >= expected && (desired > 0 || lost.is_empty()),
        available,
        rest,
        departed: view.departed_pods_of(subject.key(), object.uid()).into_iter().filter(is_current).collect(),
        pods: pods.map(|pods| pods.into_iter().partition(is_current)),
        creator: Some(object),
    };
    let assessment = rollout.assess(subject, || {
        let serving = rollout.old().iter().find(|pod| pod.is_ready())?;
        let name = format!("{}-{}", subject.key().name, serving.metadata.label(HASH));
        let revision = view.object(&kind::apps("ControllerRevision").named(&subject.key().namespace, &name)).found()?;
        Some(&revision["data"]["spec"]["template"])
    });
    if lost.is_empty() { assessment } else { tell_of_lost(subject, assessment, lost) }
}

/// Takes the pods on dead nodes out of `pods`, since no rollout can reach them. Returns a finding for each such node.
fn set_aside_lost<'a>(subject: Subject<'a>, pods: &mut Vec<&'a Pod>) -> Vec<Finding> {
    let (workload, mut lost) = (Workload::of(subject), std::collections::BTreeMap::new());
    pods.retain(|pod| {
        let finding = node::lost(&PodCase { workload: &workload, view: subject.view, pod });
        finding.map(|finding| lost.insert(&pod.spec.node_name, finding)).is_none()
    });
    lost.into_values().collect()
}

/// A deploy that has reached every live node has done all that it can. At any other time, a node is going without.
fn tell_of_lost(subject: Subject, mut assessment: Assessment, mut lost: Vec<Finding>) -> Assessment {
    assessment.message += &format!("; {} down", text::count(lost.len(), "node"));
    if subject.target.written.is_none() {
        assessment.health = assessment.health.max(Health::Degraded);
        assessment.reason.get_or_insert_with(|| "NodeLost".into());
    }
    if assessment.stage != Stage::Done {
        let advice = "; its pod also counts against maxUnavailable, so raise that if the rollout stands still";
        for finding in &mut lost {
            finding.fix += advice;
        }
    }
    assessment.finding(lost)
}
