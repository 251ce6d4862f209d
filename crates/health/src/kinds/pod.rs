use ashore_report::{Code, Ends, Finding, Health, PodCounts};
use ashore_syntax::Image;

use super::rollout::ready_pod;
use crate::{
    Assessment, Depth, Lookup, Stage, Target, View, classify,
    model::{Container, ContainerStatus, Json, Phase, Pod},
    rules::{self, Workload},
};

/// A pod by itself passes when it has succeeded, or is Ready.
pub(super) fn assess<'a>(view: &'a View<'a>, target: &'a Target, depth: Depth) -> Assessment {
    let pod = match view.pod(&target.key) {
        Lookup::Found(pod) if target.written.as_ref().is_none_or(|written| written.uid == pod.metadata.uid) => pod,
        Lookup::Found(_) | Lookup::Absent => return super::absent(target),
        Lookup::Unknown => return super::unread(view, target),
    };
    if let Some(container) = runs_its_old_image(view, target, pod) {
        let message = format!("container {} has yet to restart with {}", container.name, container.image);
        let pods = Some(PodCounts { ready: 0, desired: 1, restarts: pod.restarts() });
        return Assessment { pods, in_motion: true, ..Assessment::underway(Health::Progressing, message) };
    }
    let health = classify(pod, view.now);
    let ready = pod.is_ready() && pod.is_active() && !target.must_end;
    let mut assessment = Assessment {
        stage: if ready || pod.status.phase == Phase::Succeeded { Stage::Done } else { Stage::Underway },
        pods: Some(PodCounts { ready: ready.into(), desired: 1, restarts: health.restarts }),
        ready: ready.then(|| ready_pod(pod)).into_iter().collect(),
        ..Assessment::underway(health.displayed, health.message).because(health.reason)
    };
    if depth == Depth::Health || (pod.status.phase == Phase::Succeeded && assessment.health == Health::Neutral) {
        return assessment;
    }
    let workload = Workload { view, key: &target.key, object: &serde_json::Value::Null, depth };
    assessment.diagnoses = rules::diagnose_pods(&workload, &[pod]);
    if pod.is_terminating() && assessment.diagnoses.is_empty() {
        return assessment.finding([rules::terminating::finding(&target.key, &pod.metadata, view.now)]);
    }
    if pod.status.phase == Phase::Failed {
        if assessment.diagnoses.is_empty() {
            let finding =
                Finding::new(Code::PodFailed, format!("{} failed", target.key), "delete and recreate the pod");
            assessment = assessment.finding([finding.quoting([&pod.status.reason, &pod.status.message])]);
        }
        // Nothing restarts it, so there is no loop.
        for found in assessment.diagnoses.iter_mut().filter(|found| found.finding.code == Code::CrashLoop) {
            (found.finding.code, found.finding.ends) = (Code::PodFailed, Ends::AtOnce);
        }
    }
    assessment
}

/// A pod's image is changed in place, and the pod stays Ready until the kubelet has stopped the old container.
fn runs_its_old_image<'a>(view: &View, target: &Target, pod: &'a Pod) -> Option<&'a Container> {
    let resolved = |image: &str| Image::parse(image).ok().map(|image| image.resolved());
    // The kubelet backs off after stopping it, as if it had crashed.
    let is_backing_off =
        |status: &ContainerStatus| target.written.is_some() && status.waiting_reason() == "CrashLoopBackOff";
    let mut running =
        pod.containers().filter(|(_, _, status)| pod.is_active() && (status.is_running() || is_backing_off(status)));
    // The node may know the same image by another name, so a difference alone proves nothing.
    let (container, ..) = running.find(|(container, _, status)| {
        resolved(&container.image) != resolved(&status.image)
            && (was_changed_by_the_deploy(target, container, status) || is_being_replaced(view, pod, status))
    })?;
    Some(container)
}

fn was_changed_by_the_deploy(target: &Target, container: &Container, status: &ContainerStatus) -> bool {
    let replaced = target.intent.as_ref().and_then(|intent| intent.replaced.as_ref());
    let Some(before) = replaced.and_then(|text| text.parse::<serde_json::Value>().ok()) else { return false };
    let before: Pod = before.typed();
    before.containers().any(|(old, _, then)| {
        old.name == container.name && old.image != container.image && then.restart_count == status.restart_count
    })
}

/// For a change from before this run, which the kubelet has not seen yet, or whose old container is slow to stop.
fn is_being_replaced(view: &View, pod: &Pod, status: &ContainerStatus) -> bool {
    if pod.status.observed_generation.is_some_and(|observed| observed < pod.metadata.generation) {
        return true;
    }
    let started = status.running_since().or_else(|| status.last_exit()?.started_at);
    // A pod that was never changed has generation 1, or before Kubernetes 1.33 none.
    pod.metadata.generation > 1
        && view.events(&pod.metadata.namespace, &pod.metadata.uid).iter().any(|event| {
            event.container() == Some(&status.name)
                && event.text().contains("definition changed")
                && event.time() > started
        })
}
