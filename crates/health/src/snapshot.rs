use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::OnceLock,
};

use ashore_report::{GroupKind, ObjectKey};
use ashore_syntax::{Certificate, is_padded_when_decoded, log::Log};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Orchestrator,
    model::{Amounts, Event, Json, Meta, Pod, kind},
};

/// How many deleted pods are remembered for each owner.
const DEPARTED_KEPT: usize = 3;

/// The objects of one kind in a namespace, or one of them. An empty namespace is all of them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Scope {
    #[serde(flatten)]
    pub kind: GroupKind,
    pub namespace: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

impl Scope {
    pub fn all(kind: GroupKind, namespace: &str) -> Self {
        Self { kind, namespace: namespace.into(), name: None }
    }

    pub fn one(key: &ObjectKey) -> Self {
        Self { name: Some(key.name.clone()), ..Self::all(key.kind.clone(), &key.namespace) }
    }

    pub fn holds(&self, key: &ObjectKey) -> bool {
        self.kind == key.kind
            && (self.namespace.is_empty() || self.namespace == key.namespace)
            && self.name.as_ref().is_none_or(|name| *name == key.name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LogRequest {
    pub pod: ObjectKey,
    pub uid: String,
    pub container: String,
    pub restarts: u32,
    /// Whether the run of interest has been replaced by a newer one.
    pub previous: bool,
    pub running: bool,
}

impl LogRequest {
    /// What the log is kept under. A restarted container has two: that of the run that failed, and that of this one.
    pub fn name(&self) -> String {
        let is_a_later_run = self.restarts > 0 && self.running && !self.previous;
        if is_a_later_run { format!("{}/running", self.container) } else { self.container.clone() }
    }
}

/// Something that a rule looked for and the snapshot does not hold yet.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Want {
    Objects(Scope),
    /// Those of a scope that a label selector selects. Of the others it says nothing.
    Labelled(Scope, String),
    /// Only the names, to suggest the nearest.
    Names(Scope),
    /// The namespaces that have an object of this kind and name.
    NamespacesWith(Scope),
    Log(LogRequest),
    /// What the pods on each node have requested.
    NodeUsage,
}

/// The end of a container's log. It is read once, however often the rules run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct LogText {
    text: String,
    #[serde(skip)]
    read: OnceLock<Log>,
}

impl LogText {
    pub fn new(text: String) -> Self {
        Self { text, read: OnceLock::new() }
    }

    pub(crate) fn read(&self) -> &Log {
        self.read.get_or_init(|| Log::read(&self.text))
    }
}

/// Adds to a Secret what outlasts the masking of its values: what its certificate tells everyone,
/// and the keys whose values have stray whitespace.
pub fn annotate_secret(object: &mut Value) {
    let Some(data) = object["data"].as_object().filter(|_| object["kind"] == "Secret") else { return };
    let padded: Vec<_> =
        data.iter().filter(|(_, value)| is_padded_when_decoded(value.text())).map(|(key, _)| key.clone()).collect();
    if let Some(certificate) = data.get("tls.crt").and_then(|encoded| Certificate::decode(encoded.text())) {
        object["certificate"] = serde_json::json!(certificate);
    }
    if !padded.is_empty() {
        object["padded"] = padded.into();
    }
}

/// What is known of a cluster. A live watch and a dump fill it alike.
#[derive(Debug, Default)]
pub struct Snapshot {
    pub(crate) objects: BTreeMap<ObjectKey, Value>,
    pub(crate) pods: BTreeMap<ObjectKey, Box<Pod>>,
    /// Pods and ReplicaSets, by the key of their controller.
    pub(crate) children: HashMap<ObjectKey, BTreeSet<ObjectKey>>,
    /// Deleted pods, failed ones first, by controller: a Job deletes the evidence when it gives up.
    pub(crate) departed_pods: HashMap<ObjectKey, Vec<Pod>>,
    /// The last state of deleted Jobs, which a TTL may remove the moment they finish.
    pub(crate) departed_jobs: HashMap<ObjectKey, Value>,
    /// By the UID that they are about, then by name.
    pub(crate) events: HashMap<String, BTreeMap<String, Event>>,
    /// By pod UID and container.
    pub logs: BTreeMap<String, BTreeMap<String, LogText>>,
    pub names: HashMap<Scope, Vec<String>>,
    pub node_usage: Option<HashMap<String, Amounts>>,
    pub access: BTreeMap<Scope, Access>,
    /// Whether to keep who wrote each field, which takes more room than the fields do.
    pub keeps_authors: bool,
    /// Nothing more can be fetched, as in a dump.
    pub is_final: bool,
    pub orchestrator: Orchestrator,
}

impl Snapshot {
    /// Everything but pods and events.
    pub fn objects(&self) -> &BTreeMap<ObjectKey, Value> {
        &self.objects
    }

    pub fn pods(&self) -> &BTreeMap<ObjectKey, Box<Pod>> {
        &self.pods
    }

    /// Adds an object of any kind.
    pub fn insert(&mut self, mut object: Value) {
        let Some(key) = ObjectKey::of(&object) else { return };
        match key.kind.parts() {
            ("", "Pod") => return self.insert_pod(Pod { metadata: object["metadata"].typed(), ..object.typed() }),
            ("" | "events.k8s.io", "Event") => return self.insert_event(object.typed()),
            ("apps", "ReplicaSet") => self.adopt(&key, &object["metadata"].typed()),
            _ => {}
        }
        annotate_secret(&mut object);
        // Health needs only the times of the writes to the spec and to the status.
        if !self.keeps_authors
            && let Some(Value::Array(entries)) = object.pointer_mut("/metadata/managedFields")
        {
            entries.retain_mut(|entry| {
                let Some(Value::Object(written)) = entry.get_mut("fieldsV1") else { return false };
                written.retain(|part, _| part == "f:spec" || part == "f:status");
                for fields in written.values_mut() {
                    *fields = serde_json::json!({});
                }
                !written.is_empty()
            });
        }
        self.objects.insert(key, object);
    }

    pub fn insert_pod(&mut self, mut pod: Pod) {
        let key = pod.key();
        self.adopt(&key, &pod.metadata);
        match self.pods.get(&key) {
            Some(before) if before.metadata.uid == pod.metadata.uid => keep_passing_errors(before, &mut pod),
            Some(_) => {
                self.remove(&key);
                self.adopt(&key, &pod.metadata);
            }
            None => {}
        }
        self.pods.insert(key, Box::new(pod));
    }

    pub fn insert_event(&mut self, event: Event) {
        self.events.entry(event.involved_object.uid.clone()).or_default().insert(event.metadata.name.clone(), event);
    }

    fn adopt(&mut self, key: &ObjectKey, metadata: &Meta) {
        if let Some(owner) = metadata.controller() {
            self.children.entry(owner.key(&key.namespace)).or_default().insert(key.clone());
        }
    }

    pub fn remove(&mut self, key: &ObjectKey) {
        if let Some(job) = self.objects.remove(key).filter(|_| key.is("batch", "Job")) {
            self.departed_jobs.insert(key.clone(), job);
        }
        let Some(pod) = self.pods.remove(key) else { return };
        let Some(owner) = pod.metadata.controller().map(|owner| owner.key(&key.namespace)) else { return };
        if let Some(children) = self.children.get_mut(&owner) {
            children.remove(key);
        }
        if !pod.status.reason.is_empty() || pod.belongs_to_a_job() {
            let departed = self.departed_pods.entry(owner).or_default();
            departed.insert(0, *pod);
            departed.sort_by_key(|pod| {
                pod.statuses().filter_map(|status| status.last_exit()).all(|exit| exit.is_success())
            });
            departed.truncate(DEPARTED_KEPT);
        }
    }

    /// The objects held in `scope`, pods included.
    pub fn keys<'a>(&'a self, scope: &'a Scope) -> impl Iterator<Item = &'a ObjectKey> {
        let first = scope.kind.named(&scope.namespace, scope.name.as_deref().unwrap_or_default());
        let pods = self.pods.range(first.clone()..).map(|(key, _)| key).filter(|_| scope.kind == kind::core("Pod"));
        let objects = self.objects.range(first..).map(|(key, _)| key);
        objects.take_while(|key| scope.holds(key)).chain(pods.take_while(|key| scope.holds(key)))
    }

    /// Whether `scope`, or a wider one, has been read.
    pub fn access(&self, scope: &Scope) -> Option<Access> {
        let wider = [scope.namespace.as_str(), ""].map(|namespace| Scope::all(scope.kind.clone(), namespace));
        let read_widely = wider.iter().any(|wider| self.access.get(wider) == Some(&Access::Read));
        if read_widely { Some(Access::Read) } else { self.access.get(scope).copied() }
    }
}

/// A hook's error vanishes from the status while the kubelet backs off, and before Kubernetes 1.32 so does a pull's.
fn keep_passing_errors(before: &Pod, pod: &mut Pod) {
    let has_the_same_images = before
        .spec
        .all_containers()
        .zip(pod.spec.all_containers())
        .all(|((then, _), (now, _))| then.image == now.image);
    for status in pod.status.init_container_statuses.iter_mut().chain(&mut pod.status.container_statuses) {
        let Some(before) = before.statuses().find(|earlier| earlier.name == status.name) else { continue };
        let earlier = before.state.waiting.as_ref();
        // Between its pulls, a container that has run before is said to be in a crash loop.
        if status.waiting_reason() == "CrashLoopBackOff"
            && matches!(before.waiting_reason(), "ErrImagePull" | "ImagePullBackOff")
            && status.restart_count == before.restart_count
            && has_the_same_images
        {
            status.state.waiting = earlier.cloned();
        }
        let hook_error = earlier.filter(|earlier| earlier.reason == "PostStartHookError");
        status.hook_error = hook_error.map(|earlier| earlier.message.clone()).or_else(|| before.hook_error.clone());
        if let (Some(waiting), Some(earlier)) = (&mut status.state.waiting, earlier)
            && waiting.reason == "ImagePullBackOff"
            && waiting.message.ends_with('"')
            && matches!(earlier.reason.as_str(), "ErrImagePull" | "ImagePullBackOff")
        {
            waiting.message.clone_from(&earlier.message);
        }
    }
}
