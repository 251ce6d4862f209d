use super::{Subject, rollout::Rollout};
use crate::{
    Assessment,
    model::{Container, Json, Pod, PodSpec},
};

/// A ReplicaSet has no revisions: a new template applies only to the pods that it makes from then on.
pub(super) fn assess(subject: Subject) -> Assessment {
    let Subject { view, object, .. } = subject;
    let (desired, available) = (subject.replicas(), subject.status("availableReplicas"));
    let pods = view.pods_of(subject.key(), object.uid());
    let template: PodSpec = object["spec"]["template"]["spec"].typed();
    let has_another_image = |pod: &&&Pod| {
        let differs = |wanted: &Container| {
            pod.spec.containers.iter().any(|own| own.name == wanted.name && own.image != wanted.image)
        };
        pod.is_active() && template.containers.iter().any(differs)
    };
    let rest = match pods.iter().flatten().filter(has_another_image).count() {
        _ if desired == 0 => Some("scaled to zero".into()),
        outdated @ 1.. if subject.target.written.is_some() => {
            Some(format!("{outdated} of {desired} pods have another image, and are updated only when deleted"))
        }
        _ => None,
    };
    let rollout = Rollout {
        desired,
        expected: desired,
        complete: subject.status("replicas") == desired && available >= desired,
        available,
        rest,
        pods: pods.map(|pods| (pods, Vec::new())),
        departed: view.departed_pods_of(subject.key(), object.uid()),
        creator: Some(object),
    };
    rollout.assess(subject, || None)
}
