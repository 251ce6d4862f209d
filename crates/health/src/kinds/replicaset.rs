use super::{Subject, rollout::Rollout};
use crate::{Assessment, model::Json};

/// A ReplicaSet has no revisions: a new template applies only to the pods that it makes from then on.
pub(super) fn assess(subject: Subject) -> Assessment {
    let Subject { view, object, .. } = subject;
    let (desired, available) = (subject.replicas(), subject.status("availableReplicas"));
    let rollout = Rollout {
        desired,
        expected: desired,
        complete: subject.status("replicas") == desired && available >= desired,
        available,
        rest: (desired == 0).then(|| "scaled to zero".into()),
        pods: view.pods_of(subject.key(), object.uid()).map(|pods| (pods, Vec::new())),
        departed: view.departed_pods_of(subject.key(), object.uid()),
        creator: Some(object),
    };
    rollout.assess(subject, || None)
}
