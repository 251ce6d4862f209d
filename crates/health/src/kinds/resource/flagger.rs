//! Flagger looks for a new revision at intervals. Until it does, a Canary's phase is that of the revision before.

use ashore_report::{GroupKind, Health};

use crate::{
    Assessment, Scope,
    kinds::Subject,
    model::{Json, Meta, kind},
};

/// In a deploy, what a Canary is while its Deployment has a revision that is newer than its status.
pub(super) fn unnoticed_revision(Subject { view, target, object, .. }: Subject) -> Option<Assessment> {
    let reference = &object["spec"]["targetRef"];
    let has_concluded = matches!(object["status"]["phase"].text(), "Initialized" | "Succeeded" | "Failed");
    let is_awaited = target.written.is_some() && object["spec"]["suspend"] != true;
    if target.key.kind != GroupKind::new("flagger.app", "Canary") || !has_concluded || !is_awaited {
        return None;
    }
    let concluded = object["status"]["lastTransitionTime"].time().filter(|_| reference["kind"] == "Deployment")?;
    let key = kind::apps("Deployment").named(&target.key.namespace, reference["name"].text());
    let deployment = view.object(&key).found()?;
    if !view.covers(Scope::all(kind::apps("ReplicaSet"), &key.namespace)) {
        return None;
    }
    let is_unobserved =
        deployment["status"]["observedGeneration"].count() < deployment["metadata"]["generation"].count();
    let mut sets = view.children(&key).filter_map(|set| view.snapshot.objects.get(set));
    if is_unobserved || sets.any(|set| set["metadata"].typed::<Meta>().creation_timestamp > Some(concluded)) {
        return Some(Assessment::underway(Health::Progressing, format!("has yet to notice the new revision of {key}")));
    }
    None
}
