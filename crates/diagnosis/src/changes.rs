//! What changed just before.

use ashore_health::{
    PodOwnership, WorkloadKind,
    model::{Json, Meta, kind},
    references, template_changes,
};
use ashore_report::{Code, FieldPath, Finding, ObjectKey, text};
use jiff::Timestamp;
use serde_json::Value;

use super::{
    calls,
    managed_fields::{self, ago, is_an_edit, is_recent},
    path,
    peers::{Peer, World},
};

/// Evidence for a root cause. A deploy knows of its own rollout, and leaves that out.
pub(super) fn before(world: &World<'_>, root: &Finding, with_rollout: bool) -> Vec<String> {
    let Some(key) = root.object.as_ref().filter(|_| !matches!(root.code, Code::ScaledToZero | Code::StaleConfig))
    else {
        return Vec::new();
    };
    let Some(peer) = world.peer(key) else { return edit_of(world, key).filter(|_| with_rollout).into_iter().collect() };
    let rolled_out = with_rollout.then(|| rollout(world, &peer, root.changed.is_empty())).flatten();
    let rolled_out =
        rolled_out.or_else(|| of_a_callee(world, &peer).filter(|_| with_rollout && root.code == Code::RequestsFail));
    let (spec, status) = (&peer.object["spec"], &peer.object["status"]);
    let is_held_back = spec["paused"] == true && status["updatedReplicas"].count() < status["replicas"].count();
    let paused = is_held_back.then(|| {
        format!(
            "it is paused, with a newer template than these pods have: kubectl rollout resume {}",
            key.as_arguments()
        )
    });
    rolled_out.into_iter().chain(paused).chain(settings(world, &peer)).chain(security_level(world, root)).collect()
}

/// An unchanged workload may fail on what another now answers.
fn of_a_callee<'a>(world: &World<'a>, peer: &Peer<'a>) -> Option<String> {
    let calls = calls::configured(world, peer);
    let mut callees = calls.iter().flat_map(|call| path::callees(world, peer, call));
    callees.find_map(|callee| Some(format!("of {}, which it calls, {}", callee.key, rollout(world, &callee, true)?)))
}

fn security_level(world: &World, root: &Finding) -> Option<String> {
    const LABEL: &str = "pod-security.kubernetes.io/enforce";
    let is_its_doing =
        root.code == Code::AdmissionDenied && root.evidence.iter().any(|line| line.contains("PodSecurity"));
    let key = kind::core("Namespace").named("", &root.object.as_ref().filter(|_| is_its_doing)?.namespace);
    let write = managed_fields::last_to_write(
        world.view.object(&key).found()?,
        &FieldPath::parse("metadata.labels").key(LABEL),
    )?;
    is_recent(write.time, world.view.now)
        .then(|| format!("the label {LABEL} was set {}", write.when_and_who(world.view.now)))
}

fn edit_of(world: &World, key: &ObjectKey) -> Option<String> {
    let object = world.view.snapshot.objects().get(key)?;
    let write = managed_fields::writes(object)
        .into_iter()
        .rfind(|write| write.fields["f:spec"].is_object() || !write.keys().is_empty())?;
    let verb = if is_an_edit(object, &write) { "changed" } else { "made" };
    // A policy changes things by coming into being.
    let is_news =
        is_recent(write.time, world.view.now) && (verb == "changed" || key.is("networking.k8s.io", "NetworkPolicy"));
    is_news.then(|| format!("{key} was {verb} {}", write.when_and_who(world.view.now)))
}

/// The revisions of a workload, oldest first, each with its pod template.
fn revisions<'a>(world: &World<'a>, peer: &Peer) -> Vec<(&'a Value, &'a Value)> {
    let Some(workload) = WorkloadKind::of(&peer.key.kind).filter(|workload| workload.rolls_pods) else {
        return Vec::new();
    };
    let (held, template) = match workload.ownership {
        PodOwnership::ThroughReplicaSets => (world.view.replica_sets_of(&peer.key), "/spec/template"),
        PodOwnership::Direct if peer.object["metadata"]["generation"].count() > 1 => {
            let all = world.view.held(kind::apps("ControllerRevision"), peer.namespace());
            (all.into_iter().map(|(_, revision)| revision).collect(), "/data/spec/template")
        }
        _ => return Vec::new(),
    };
    let is_own = |revision: &Value| {
        revision["metadata"].typed::<Meta>().controller().is_some_and(|owner| owner.uid == peer.object.uid())
    };
    let mut own: Vec<_> = held
        .into_iter()
        .filter(|revision| is_own(revision))
        .filter_map(|revision| Some((revision, revision.pointer(template)?)))
        .collect();
    own.sort_by_key(|(revision, _)| {
        let numbered = revision["metadata"]["annotations"]["deployment.kubernetes.io/revision"].text().parse().ok();
        numbered.unwrap_or(revision["revision"].count())
    });
    own
}

/// A workload's latest rollout.
struct Rollout<'a> {
    began: Timestamp,
    /// The revisions before and after it, each with its pod template.
    before: (&'a Value, &'a Value),
    after: (&'a Value, &'a Value),
    write: Option<managed_fields::Write<'a>>,
}

/// `None` unless it was just before, and is not the workload's first.
fn last_rollout<'a, 'w: 'a>(world: &World<'w>, peer: &'a Peer) -> Option<Rollout<'a>> {
    let [.., before, after] = revisions(world, peer)[..] else { return None };
    let write = managed_fields::last_to_write(peer.object, &FieldPath::parse("spec.template"));
    let [earlier, made] = [before.0, after.0].map(|revision| revision["metadata"]["creationTimestamp"].time());
    // A rollback takes up the old ReplicaSet again.
    let began = if made < earlier { write.as_ref()?.time } else { made }?;
    is_recent(Some(began), world.view.now).then_some(Rollout { began, before, after, write })
}

pub(super) fn rolled_out_at(world: &World, peer: &Peer) -> Option<Timestamp> {
    Some(last_rollout(world, peer)?.began)
}

pub(super) fn last_changes(world: &World, peer: &Peer) -> Option<String> {
    let Rollout { before: (_, before), after: (_, after), .. } = last_rollout(world, peer)?;
    let mut changes = template_changes(before, after);
    // To undo a restart would only restart it again.
    changes.retain(|change| !change.ends_with("/restartedAt"));
    (!changes.is_empty()).then(|| text::list_at_most(3, changes))
}

pub(super) fn rollout(world: &World, peer: &Peer, with_changes: bool) -> Option<String> {
    let Rollout { began, before: (earlier, before), after: (revision, after), write } = last_rollout(world, peer)?;
    let (made, now) = (revision["metadata"]["creationTimestamp"].time(), world.view.now);
    // A change that only removes a field leaves no author behind, and the last write is then that of an earlier
    // revision. The new one may be made long after its write: `Recreate` first waits for the old pods to end.
    let is_behind_it = |write: &managed_fields::Write| {
        write.time > earlier["metadata"]["creationTimestamp"].time()
            || ashore_health::model::since(write.time, made.unwrap_or_default()).as_secs() <= 2
    };
    let write = write.filter(is_behind_it);
    let who = match write {
        // Ashore writes a chart's objects under Helm's name.
        Some(write) if write.manager == "helm" => " by Helm or Ashore".into(),
        Some(write) => format!(" by {}", write.manager),
        None => String::new(),
    };
    let changes = if with_changes {
        format!(", which changed {}", text::list(template_changes(before, after)))
    } else {
        String::new()
    };
    Some(format!("the last rollout was {}{who}{changes}", ago(began, now)))
}

/// The Secrets and ConfigMaps that it reads and that were edited.
pub(super) fn settings(world: &World, peer: &Peer) -> Vec<String> {
    let edited = |source: &ashore_health::Reference| {
        let key = source.key(peer.namespace());
        let object = world.view.object(&key).found()?;
        let write = managed_fields::last_edit(object, &source.keys().collect::<Vec<_>>())?;
        let (keys, now) = (write.keys(), world.view.now);
        let what = if managed_fields::writes(object).len() > 1 {
            format!("{} of ", text::list_at_most(4, keys))
        } else {
            String::new()
        };
        (is_recent(write.time, now) && is_an_edit(object, &write))
            .then(|| format!("{what}{key} was changed {}", write.when_and_who(now)))
    };
    let lines: std::collections::BTreeSet<_> = references(&peer.spec).iter().filter_map(edited).collect();
    lines.into_iter().collect()
}

/// Whether it had pods until a short while ago. An event is kept for an hour.
pub(super) fn was_just_scaled_down(world: &World, peer: &Peer) -> bool {
    let events = world.view.events(peer.namespace(), peer.object.uid());
    events.iter().any(|event| event.reason == "SuccessfulDelete" || event.text().starts_with("Scaled down"))
}

/// Who scaled a workload to zero, and when.
pub(super) fn scaling(world: &World, peer: &Peer) -> Vec<String> {
    let now = world.view.now;
    let events = world.view.events(peer.namespace(), peer.object.uid());
    let event = events.last().and_then(|event| Some(format!("{}, {event}", ago(event.time()?, now))));
    let author = match managed_fields::last_to_write(peer.object, &FieldPath::parse("spec.replicas")) {
        Some(write) => Some(format!("replicas was set to 0 {}", write.when_and_who(now))),
        None => (!managed_fields::writes(peer.object).is_empty())
            .then(|| "replicas was set to 0 as kubectl scale or an autoscaler does it, which leaves no name".into()),
    };
    author.into_iter().chain(event).collect()
}
