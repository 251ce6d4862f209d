//! The pods that targets stand for.

use std::collections::BTreeMap;

use ashore_health::{
    JobOutcome, Lookup, PodOwnership, Target, View, WorkloadKind,
    gitops::{AppKind, descendants},
    is_custom, job_outcome,
    model::{Json, Labels, Meta, Pod, selects},
};
use ashore_report::{GroupKind, ObjectKey};
use serde_json::Value;

use crate::{Selected, Subjects};

/// An operator's resource owns a Deployment, which owns a ReplicaSet, which owns a pod.
const MOST_OWNERS: usize = 4;

/// What was asked for.
pub(super) struct Targets {
    pub selected: Vec<Selected>,
    selector: Value,
    /// By the user, and not by an app's record, so that it is an error if one is not there.
    pub are_named: bool,
}

impl Targets {
    pub fn new(subjects: Subjects) -> Self {
        let are_named = !matches!(subjects, Subjects::Members(_));
        let (selected, selector) = match subjects {
            Subjects::Namespace(name) => {
                (vec![Selected::new(ashore_cluster::Resource::pods(), &name, None)], Value::Null)
            }
            Subjects::Chosen(selected, selector) => (selected, selector),
            // An app's Service may well select the pods of another.
            Subjects::Members(members) => {
                let members = members.into_iter().map(|(member, _)| member);
                (
                    members.filter(|member| member.resource.namespaced && may_own_pods(&member.scope.kind)).collect(),
                    Value::Null,
                )
            }
        };
        Self { selected, selector, are_named }
    }

    /// A named one is among them even while it is absent.
    pub fn keys(&self, view: &View) -> Vec<ObjectKey> {
        let targets = self.selected.iter().flat_map(|selected| match selected.by_name() {
            Some(named) => vec![named],
            None => selected.targets(view, &self.selector),
        });
        targets.map(|Target { key, .. }| key).collect()
    }

    /// By namespace and name, each once.
    pub fn pods<'a>(&self, view: &View<'a>) -> Vec<&'a Pod> {
        let pods = self.keys(view).into_iter().flat_map(|key| pods_of(view, &key));
        let by_name: BTreeMap<_, _> = pods.map(|pod| ((&pod.metadata.namespace, &pod.metadata.name), pod)).collect();
        by_name.into_values().collect()
    }

    /// Whether all are pods or Jobs that were named, and that have ended.
    pub fn have_ended(&self, view: &View) -> bool {
        let has_ended = |key: &ObjectKey| match key.kind.parts() {
            ("", "Pod") => view.pod(key).found().is_none_or(Pod::is_finished),
            ("batch", "Job") => {
                view.object(key).found().is_none_or(|job| !matches!(job_outcome(job), JobOutcome::Unfinished))
                    && pods_of(view, key).iter().all(|pod| pod.is_finished())
            }
            _ => false,
        };
        !self.selected.is_empty()
            && self.selected.iter().all(|selected| selected.scope.name.is_some())
            && self.keys(view).iter().all(has_ended)
    }
}

pub(super) fn may_own_pods(kind: &GroupKind) -> bool {
    WorkloadKind::of(kind).is_some() || is_custom(kind)
}

pub(super) fn is_absent(view: &View, key: &ObjectKey) -> bool {
    if key.is("", "Pod") { matches!(view.pod(key), Lookup::Absent) } else { view.object(key) == Lookup::Absent }
}

fn pods_of<'a>(view: &View<'a>, key: &ObjectKey) -> Vec<&'a Pod> {
    let chosen = |is_chosen: &dyn Fn(&Pod) -> bool| {
        view.pods(&key.namespace).into_iter().flatten().filter(|pod| is_chosen(pod)).collect()
    };
    match key.kind.parts() {
        ("", "Pod") => view.pod(key).found().into_iter().collect(),
        ("", "Service") => {
            let Some(service) = view.object(key).found() else { return Vec::new() };
            let selector = &service["spec"]["selector"];
            let (is_set, selector) =
                (!selector.typed::<Labels>().is_empty(), serde_json::json!({"matchLabels": selector}));
            chosen(&|pod| is_set && selects(&selector, &pod.metadata.labels))
        }
        _ if AppKind::of(key).is_some() => {
            let workloads = descendants(view, key).into_iter().filter(|(_, member)| AppKind::of(&member.key).is_none());
            workloads.flat_map(|(_, workload)| pods_of(view, &workload.key)).collect()
        }
        _ if is_custom(&key.kind) => chosen(&|pod| descends(view, pod, key)),
        _ => match WorkloadKind::of(&key.kind).map(|workload| workload.ownership) {
            // By name, which takes no permission to read ReplicaSets. Selectors may overlap, and owners cannot.
            Some(PodOwnership::ThroughReplicaSets) => {
                chosen(&|pod| deployment_of(pod).is_some_and(|name| name == key.name))
            }
            Some(PodOwnership::ThroughJobs) => chosen(&|pod| pod.belongs_to_a_job() && descends(view, pod, key)),
            _ => view.pods_of(key, "").unwrap_or_default(),
        },
    }
}

fn deployment_of(pod: &Pod) -> Option<&str> {
    let owner = pod.metadata.controller().filter(|owner| owner.kind == "ReplicaSet")?;
    let (start, hash) = owner.name.rsplit_once('-')?;
    (hash == pod.metadata.label("pod-template-hash")).then_some(start)
}

fn descends(view: &View, pod: &Pod, ancestor: &ObjectKey) -> bool {
    let namespace = &pod.metadata.namespace;
    let owner_of = |key: &ObjectKey| {
        if WorkloadKind::built_in(&key.kind)?.ownership == PodOwnership::IsThePod {
            return None;
        }
        // One list for a kind, and not a request for each owner.
        view.all(key.kind.clone(), namespace)?;
        Some(view.object(key).found()?["metadata"].typed::<Meta>().controller()?.key(namespace))
    };
    let first = pod.metadata.controller().map(|owner| owner.key(namespace));
    let next = |key: &ObjectKey| if key == ancestor { None } else { owner_of(key) };
    std::iter::successors(first, next).take(MOST_OWNERS).any(|key| key == *ancestor)
}
