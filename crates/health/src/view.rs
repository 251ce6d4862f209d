use std::{
    borrow::Cow,
    cell::RefCell,
    collections::{BTreeSet, HashMap},
    rc::Rc,
};

use ashore_report::{GroupKind, ObjectKey};
use ashore_syntax::log::Log;
use jiff::Timestamp;
use serde_json::Value;

use crate::{
    Access, HealthRules, LogRequest, Orchestrator, Scope, Snapshot, Terms, Want,
    model::{Amounts, ContainerStatus, Event, Json, LabelIndex, Labels, Pod, kind, selects},
    references,
};

/// "Absent" and "could not look" are different answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lookup<T> {
    Found(T),
    Absent,
    Unknown,
}

impl<T> Lookup<T> {
    pub fn found(self) -> Option<T> {
        match self {
            Self::Found(found) => Some(found),
            _ => None,
        }
    }
}

/// A snapshot at one time. It notes what the rules asked for in vain, so that the caller can fetch it and ask again.
pub struct View<'a> {
    pub snapshot: &'a Snapshot,
    pub(crate) rules: &'a HealthRules,
    pub now: Timestamp,
    wants: RefCell<BTreeSet<Want>>,
    /// By kind and namespace: pods by their labels, and workloads by those of their templates.
    label_indexes: RefCell<HashMap<Scope, LabelIndex<Rc<ObjectKey>>>>,
}

impl<'a> View<'a> {
    pub fn new(snapshot: &'a Snapshot, rules: &'a HealthRules, now: Timestamp) -> Self {
        Self { snapshot, rules, now, wants: RefCell::default(), label_indexes: RefCell::default() }
    }

    pub fn orchestrator(&self) -> Orchestrator {
        self.snapshot.orchestrator
    }

    pub fn terms(&self) -> &'static Terms {
        self.orchestrator().terms()
    }

    pub fn is_of_compose(&self) -> bool {
        self.orchestrator() == Orchestrator::Compose
    }

    pub fn into_wants(self) -> BTreeSet<Want> {
        self.wants.into_inner()
    }

    fn want(&self, want: Want) {
        self.wants.borrow_mut().insert(want);
    }

    /// Whether everything in `scope` is known.
    pub fn covers(&self, scope: Scope) -> bool {
        let access = self.snapshot.access(&scope);
        if access.is_none() {
            self.want(Want::Objects(scope));
        }
        access == Some(Access::Read)
    }

    fn lookup<T>(&self, key: &ObjectKey, held: Option<T>) -> Lookup<T> {
        match held {
            Some(found) => Lookup::Found(found),
            None if self.covers(Scope::one(key)) => Lookup::Absent,
            None => Lookup::Unknown,
        }
    }

    pub fn object(&self, key: &ObjectKey) -> Lookup<&'a Value> {
        self.lookup(key, self.snapshot.objects.get(key))
    }

    pub fn pod(&self, key: &ObjectKey) -> Lookup<&'a Pod> {
        self.lookup(key, self.snapshot.pods.get(key).map(Box::as_ref))
    }

    /// Every object of a kind, or `None` if they are not known.
    pub fn all(&self, kind: GroupKind, namespace: &str) -> Option<Vec<&'a Value>> {
        let scope = Scope::all(kind, namespace);
        self.covers(scope.clone())
            .then(|| self.snapshot.keys(&scope).filter_map(|key| self.snapshot.objects.get(key)).collect())
    }

    /// The objects of a kind as far as they are known, for a rule that draws nothing from an absence.
    pub fn held(&self, kind: GroupKind, namespace: &str) -> Vec<(&'a ObjectKey, &'a Value)> {
        let scope = Scope::all(kind, namespace);
        self.covers(scope.clone());
        self.snapshot.keys(&scope).filter_map(|key| self.snapshot.objects.get_key_value(key)).collect()
    }

    /// Whether `scope` has been asked for, and may yet be answered.
    pub fn awaits(&self, scope: &Scope) -> bool {
        !self.covers(scope.clone()) && self.snapshot.access(scope).is_none() && !self.snapshot.is_final
    }

    /// The namespaces that have an object of this kind and name.
    pub fn namespaces_with(&self, kind: GroupKind, name: &str) -> &'a [String] {
        let scope = Scope::one(&kind.named("", name));
        let known = self.snapshot.names.get(&scope).map_or(&[][..], Vec::as_slice);
        self.want(Want::NamespacesWith(scope));
        known
    }

    /// The objects in `scope` that a label selector selects, as far as they are known.
    pub fn selected(&self, scope: &Scope, selector: &Value) -> Vec<ObjectKey> {
        self.covers(scope.clone());
        let selected = |key: &&ObjectKey| match self.snapshot.pods.get(key) {
            Some(pod) => selects(selector, &pod.metadata.labels),
            None => self
                .snapshot
                .objects
                .get(key)
                .is_some_and(|object| selects(selector, &object["metadata"]["labels"].typed())),
        };
        self.snapshot.keys(scope).filter(selected).cloned().collect()
    }

    pub fn pods(&self, namespace: &str) -> Option<Vec<&'a Pod>> {
        let scope = Scope::all(kind::core("Pod"), namespace);
        self.covers(scope.clone()).then(|| {
            let from_the_first = self.snapshot.pods.range(scope.kind.named(namespace, "")..);
            from_the_first.take_while(|(key, _)| scope.holds(key)).map(|(_, pod)| pod.as_ref()).collect()
        })
    }

    /// The pods that have every one of these labels, as a Service selects them.
    pub fn pods_with(&self, namespace: &str, selector: &Labels) -> Option<Vec<&'a Pod>> {
        let keys = self.with_pod_labels(Scope::all(kind::core("Pod"), namespace), selector)?;
        Some(keys.iter().filter_map(|key| self.snapshot.pods.get(key)).map(Box::as_ref).collect())
    }

    /// The pods in `scope` that have every one of these labels, or the workloads whose templates have them.
    pub(crate) fn with_pod_labels(&self, scope: Scope, selector: &Labels) -> Option<Vec<Rc<ObjectKey>>> {
        if !self.covers(scope.clone()) {
            return None;
        }
        let labels_of = |key: &ObjectKey| match self.snapshot.pods.get(key) {
            Some(pod) => Cow::Borrowed(&pod.metadata.labels),
            None => Cow::Owned(
                self.snapshot
                    .objects
                    .get(key)
                    .map(|own| own["spec"]["template"]["metadata"]["labels"].typed())
                    .unwrap_or_default(),
            ),
        };
        let mut indexes = self.label_indexes.borrow_mut();
        let index = indexes.entry(scope).or_insert_with_key(|scope| {
            let mut index = LabelIndex::default();
            self.snapshot.keys(scope).for_each(|key| index.insert(&labels_of(key), &Rc::new(key.clone())));
            index
        });
        let is_selected = |key: &&Rc<ObjectKey>| crate::kinds::service::matches(selector, &labels_of(key));
        Some(index.candidates(selector).iter().filter(is_selected).cloned().collect())
    }

    /// The pods that `owner` controls. An empty `uid` accepts any object of that name.
    pub fn pods_of(&self, owner: &ObjectKey, uid: &str) -> Option<Vec<&'a Pod>> {
        let pods = self.children(owner).filter_map(|key| self.snapshot.pods.get(key)).map(Box::as_ref);
        self.covers(Scope::all(kind::core("Pod"), &owner.namespace))
            .then(|| pods.filter(|pod| is_owned(pod, uid)).collect())
    }

    /// The pods of a workload, by way of its ReplicaSets if it has any.
    pub fn pods_of_workload(&self, workload: &ObjectKey) -> Option<Vec<&'a Pod>> {
        let mut pods = self.pods_of(workload, "")?;
        pods.extend(self.snapshot.pods.get(workload).map(Box::as_ref));
        for set in self.children(workload).filter(|child| child.is("apps", "ReplicaSet")) {
            pods.extend(self.pods_of(set, "")?);
        }
        Some(pods)
    }

    /// Those of a Deployment or a Rollout, as far as they are known.
    pub fn replica_sets_of(&self, owner: &ObjectKey) -> Vec<&'a Value> {
        self.covers(Scope::all(kind::apps("ReplicaSet"), &owner.namespace));
        self.children(owner).filter_map(|key| self.snapshot.objects.get(key)).collect()
    }

    pub(crate) fn departed_pods_of(&self, owner: &ObjectKey, uid: &str) -> Vec<&'a Pod> {
        self.snapshot.departed_pods.get(owner).into_iter().flatten().filter(|pod| is_owned(pod, uid)).collect()
    }

    pub(crate) fn children(&self, owner: &ObjectKey) -> impl Iterator<Item = &'a ObjectKey> + use<'a> {
        self.snapshot.children.get(owner).into_iter().flatten()
    }

    /// The events about one object, oldest first. Going by UID leaves out those of an earlier object of that name.
    pub fn events(&self, namespace: &str, uid: &str) -> Vec<&'a Event> {
        if !namespace.is_empty() {
            self.covers(Scope::all(kind::core("Event"), namespace));
        }
        let held = self.snapshot.events.get(uid).filter(|_| !uid.is_empty());
        let mut events: Vec<_> = held.into_iter().flat_map(|events| events.values()).collect();
        events.sort_by_key(|event| event.time());
        events
    }

    /// The events of a namespace that have this reason, oldest first, also those about objects that are gone.
    pub fn events_for(&self, namespace: &str, reason: &str) -> Vec<&'a Event> {
        self.covers(Scope::all(kind::core("Event"), namespace));
        let all = self.snapshot.events.values().flat_map(|events| events.values());
        let mut events: Vec<_> =
            all.filter(|event| event.reason == reason && event.metadata.namespace == namespace).collect();
        events.sort_by_key(|event| (event.time(), &event.metadata.name));
        events
    }

    pub fn names(&self, kind: GroupKind, namespace: &str) -> Vec<&'a str> {
        let scope = Scope::all(kind, namespace);
        let listed = self.snapshot.names.get(&scope).into_iter().flatten().map(String::as_str);
        let held = self.snapshot.keys(&scope).filter_map(|key| self.snapshot.objects.get_key_value(key));
        let names = listed.chain(held.map(|(key, _)| key.name.as_str())).collect();
        if self.snapshot.access(&scope) != Some(Access::Read) {
            self.want(Want::Names(scope));
        }
        names
    }

    /// Asks for the Secrets that `pod` reads, which teaches the redactor the values that its log may hold.
    /// True once none is still to be fetched.
    pub fn knows_secrets_of(&self, pod: &Pod) -> bool {
        let references = references(&pod.spec);
        let secrets = references.iter().filter(|reference| reference.kind == "Secret");
        let is_awaited =
            |key: &ObjectKey| self.object(key) == Lookup::Unknown && self.snapshot.access(&Scope::one(key)).is_none();
        secrets.map(|reference| reference.key(&pod.metadata.namespace)).filter(is_awaited).count() == 0
    }

    /// The latest log that was fetched for this container, which may be that of an earlier run.
    /// Whoever quotes it must call [`Self::knows_secrets_of`] too.
    pub fn log_of(&self, pod: &Pod, status: &ContainerStatus, of_the_failed_run: bool) -> &'a Log {
        let request = LogRequest {
            pod: pod.key(),
            uid: pod.metadata.uid.clone(),
            container: status.name.clone(),
            restarts: status.restart_count,
            previous: of_the_failed_run && status.state.terminated.is_none(),
            running: status.is_running(),
        };
        static EMPTY: std::sync::LazyLock<Log> = std::sync::LazyLock::new(Log::default);
        let held = |name: &str| Some(self.snapshot.logs.get(&request.uid)?.get(name)?.read());
        // An older dump has one log for each container, which may be of either run.
        let is_of_this_run = |log: &&Log| log.began().is_none_or(|began| Some(began) >= status.running_since());
        let log = held(&request.name()).or_else(|| held(&request.container).filter(is_of_this_run));
        self.want(Want::Log(request));
        log.unwrap_or(&EMPTY)
    }

    pub(crate) fn node_usage(&self) -> Option<&'a HashMap<String, Amounts>> {
        self.want(Want::NodeUsage);
        self.snapshot.node_usage.as_ref()
    }
}

fn is_owned(pod: &Pod, uid: &str) -> bool {
    pod.metadata.controller().is_some_and(|owner| uid.is_empty() || owner.uid == uid)
}
