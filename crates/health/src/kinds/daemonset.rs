use super::{Subject, rollout::Rollout};
use crate::{
    Assessment,
    model::{Json, Pod, kind},
};

const HASH: &str = "controller-revision-hash";

pub(super) fn assess(subject: Subject) -> Assessment {
    let Subject { view, object, .. } = subject;
    let desired = subject.status("desiredNumberScheduled");
    let (updated, available) = (subject.status("updatedNumberScheduled"), subject.status("numberAvailable"));
    let pods = view.pods_of(subject.key(), object.uid());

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
        _ if desired == 0 => Some("it matches no node".into()),
        0 => None,
        _ => Some(format!("{resting} of {desired} pods are updated only when deleted (OnDelete)")),
    };
    let expected = desired - resting;
    let rollout = Rollout {
        desired,
        expected,
        complete: updated >= expected && available >= expected,
        available,
        rest,
        departed: view.departed_pods_of(subject.key(), object.uid()).into_iter().filter(is_current).collect(),
        pods: pods.map(|pods| pods.into_iter().partition(is_current)),
        creator: Some(object),
    };
    rollout.assess(subject, || {
        let serving = rollout.old().iter().find(|pod| pod.is_ready())?;
        let name = format!("{}-{}", subject.key().name, serving.metadata.label(HASH));
        let revision = view.object(&kind::apps("ControllerRevision").named(&subject.key().namespace, &name)).found()?;
        Some(&revision["data"]["spec"]["template"])
    })
}
