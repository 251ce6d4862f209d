//! What "done" means for each kind.

pub mod autoscaler;
mod claim;
mod compose_service;
mod concurrent_change;
mod cronjob;
mod daemonset;
mod deployment;
pub mod ingress;
mod job;
mod pod;
mod replicaset;
mod resource;
mod rollout;
mod route;
pub mod service;
pub(crate) mod statefulset;

use ashore_report::{Code, FieldPath, Finding, GroupKind, Health, ObjectKey, text};
use concurrent_change::{ConcurrentChange, concurrent_change, halt};
pub use job::{JobOutcome, job_outcome};
pub use route::along_route;
use serde_json::Value;

use crate::{
    Assessment, Depth, HealthRules, Lookup, READY_ANNOTATION, Snapshot, Stage, Target, View, WorkloadKind,
    custom::is_custom,
    model::{Json, Meta},
};

/// One object under assessment.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub view: &'a View<'a>,
    pub target: &'a Target,
    pub object: &'a Value,
    pub depth: Depth,
}

impl<'a> Subject<'a> {
    pub fn key(&self) -> &'a ObjectKey {
        &self.target.key
    }

    /// Whether its controller has seen the spec as it is now.
    pub fn is_observed(&self) -> bool {
        self.object["status"]["observedGeneration"].count() >= self.object["metadata"]["generation"].count()
    }

    pub fn replicas(&self) -> u64 {
        self.object["spec"]["replicas"].as_u64().unwrap_or(1)
    }

    pub fn status(&self, field: &str) -> u64 {
        self.object["status"][field].count()
    }
}

/// How `target` is, and to the given depth, why.
pub fn assess<'a>(view: &'a View<'a>, target: &'a Target, depth: Depth) -> Assessment {
    let mut assessment =
        if target.key.is("", "Pod") { pod::assess(view, target, depth) } else { assess_object(view, target, depth) };
    for diagnosis in &mut assessment.diagnoses {
        diagnosis.finding.object.get_or_insert_with(|| target.key.clone());
    }
    assessment
}

fn assess_object<'a>(view: &'a View<'a>, target: &'a Target, depth: Depth) -> Assessment {
    let object = match view.object(&target.key) {
        Lookup::Found(object) => object,
        Lookup::Absent => return job::assess_departed(view, target, depth).unwrap_or_else(|| absent(target)),
        Lookup::Unknown => return unread(view, target),
    };
    let mut assessment = match concurrent_change(target, object) {
        ConcurrentChange::AsWritten => assess_present(view, target, object, depth),
        ConcurrentChange::Superseded(change) => return superseded(target, change),
        ConcurrentChange::Extended => {
            let assessment = assess_present(view, target, object, depth);
            let note =
                format!("someone added to the pod template of {} meanwhile, so that revision was followed", target.key);
            Assessment { note: assessment.note.or(Some(note)), ..assessment }
        }
    };
    let has_all_its_pods =
        assessment.pods.is_some_and(|pods| (1..=assessment.ready.len() as u64).contains(&pods.desired));
    if assessment.stage == Stage::Done && !has_all_its_pods {
        assessment.halt = halt(view, target, object);
    }
    autoscaler::await_minimum(Subject { view, target, object, depth }, assessment)
}

fn assess_present<'a>(view: &'a View<'a>, target: &'a Target, object: &'a Value, depth: Depth) -> Assessment {
    if object["metadata"]["deletionTimestamp"].is_string() {
        return terminating(view, &target.key, &object["metadata"].typed());
    }
    let subject = Subject { view, target, object, depth };
    if let Some(ruling) = view.rules.ruling(&target.key.kind, object) {
        return resource::assess(subject, Some(ruling));
    }
    match target.key.kind.parts() {
        ("apps", "Deployment") => deployment::assess(subject),
        ("apps", "StatefulSet") => statefulset::assess(subject),
        ("apps", "DaemonSet") => daemonset::assess(subject),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => replicaset::assess(subject),
        ("", "ComposeService") => compose_service::assess(subject),
        ("batch", "Job") => job::assess(subject),
        ("batch", "CronJob") => cronjob::assess(subject),
        ("", "PersistentVolumeClaim") => claim::assess(subject),
        ("", "Service") => service::assess(subject),
        ("networking.k8s.io", "Ingress") => ingress::assess(subject),
        ("", "Node") => resource::assess(subject, None),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => resource::assess_definition(subject),
        _ if is_custom(&target.key.kind) => resource::assess(subject, None),
        _ => Assessment::done(Health::Neutral, ""),
    }
}

/// Whether an object is complete once it is written, so that a deploy has nothing to wait for.
pub fn is_passive(target: &Target, object: &Value, rules: &HealthRules) -> bool {
    let kind = &target.key.kind;
    let active = match kind.parts() {
        ("batch", "CronJob") => false,
        ("autoscaling", "HorizontalPodAutoscaler") => autoscaler::is_below_its_minimum(&target.key, object),
        ("", "Service") => object["spec"]["type"] == "LoadBalancer",
        ("", "PersistentVolumeClaim") | ("apiextensions.k8s.io", "CustomResourceDefinition") => true,
        _ => {
            WorkloadKind::built_in(kind).is_some()
                || (is_custom(kind) && (target.has_status || object["status"].is_object()))
        }
    };
    !active && rules.for_kind(kind).is_none() && object["metadata"]["annotations"][READY_ANNOTATION].is_null()
}

/// The objects in `snapshot` that no other in it stands for: workloads, but not their ReplicaSets and pods.
pub fn top_level(snapshot: &Snapshot) -> Vec<Target> {
    let stands_alone = |metadata: &Meta| {
        let owner = metadata.controller().map(|owner| owner.key(&metadata.namespace));
        !owner
            .is_some_and(|owner| WorkloadKind::built_in(&owner.kind).is_some() && snapshot.objects.contains_key(&owner))
    };
    let retired = |kind: &GroupKind, object: &Value| {
        kind.parts() == ("apps", "ReplicaSet")
            && object["spec"]["replicas"] == 0
            && object["metadata"]["ownerReferences"].is_array()
    };
    let objects = snapshot
        .objects
        .iter()
        .filter(|(key, object)| !retired(&key.kind, object) && stands_alone(&object["metadata"].typed()));
    let pods = snapshot.pods.iter().filter(|(_, pod)| stands_alone(&pod.metadata));
    let objects = objects.map(|(key, object)| Target::new(key.clone(), object["apiVersion"].text()));
    objects.chain(pods.map(|(key, _)| Target::new(key.clone(), "v1"))).collect()
}

fn superseded(target: &Target, change: &str) -> Assessment {
    let cause = format!("{} was {change} by someone else during this deploy", target.key);
    let fix =
        "find out who else deploys it (kubectl get -o yaml --show-managed-fields names the writer), then deploy again";
    Assessment::underway(Health::Unknown, change).because("Superseded").finding([Finding::new(
        Code::Superseded,
        cause,
        fix,
    )])
}

fn absent(target: &Target) -> Assessment {
    if target.written.is_some() {
        return superseded(target, "deleted");
    }
    let place =
        if target.key.namespace.is_empty() { String::new() } else { format!(" in namespace {}", target.key.namespace) };
    let finding =
        Finding::new(Code::NotFound, format!("there is no {}{place}", target.key), "check the name, -n and --context");
    Assessment::underway(Health::Unhealthy, "does not exist")
        .because("NotFound")
        .finding([finding.ending(ashore_report::Ends::AfterGrace)])
}

fn unread(view: &View, target: &Target) -> Assessment {
    match view.snapshot.access(&crate::Scope::one(&target.key)) {
        Some(_) => Assessment::done(Health::Unknown, "it could not be read"),
        None => Assessment::underway(Health::Unknown, "it has not been read"),
    }
}

fn terminating(view: &View, key: &ObjectKey, metadata: &Meta) -> Assessment {
    let finding = crate::rules::terminating::finding(key, metadata, view.now).at(FieldPath::default());
    let overdue = crate::model::since(metadata.deletion_timestamp, view.now).as_secs() > 600;
    let health = if overdue { Health::Degraded } else { Health::Progressing };
    let message = format!("being deleted; finalizers: {}", text::list(&metadata.finalizers));
    Assessment::underway(health, message).because("Terminating").finding([finding])
}
