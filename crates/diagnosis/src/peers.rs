//! The workloads of a namespace, as those who call and are called.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
    rc::Rc,
};

use ashore_health::{
    Depth, Scope, View, WORKLOADS, WorkloadKind, compose_service,
    kinds::service::matches,
    model::{Container, Json, LabelIndex, Labels, Meta, Mount, Phase, Pod, PodSpec, kind},
    rules::{ContainerCase, PodCase, Workload},
    template_path,
};
use ashore_report::{Code, FieldPath, Finding, GroupKind, ObjectKey};
use serde_json::Value;

/// A workload that no other stands for, or a pod of its own.
#[derive(Clone)]
pub(crate) struct Peer<'a> {
    pub key: ObjectKey,
    /// Null for a pod.
    pub object: &'a Value,
    pub pods: Vec<&'a Pod>,
    /// The pod that has the most to tell.
    pub sample: Option<&'a Pod>,
    /// Those of that pod, or else of the template.
    pub labels: Labels,
    pub spec: PodSpec,
    /// Whether the trouble is in the sample's present run, whatever became of those before.
    is_about_this_run: bool,
}

impl<'a> Peer<'a> {
    fn new(key: ObjectKey, object: &'a Value, pods: Vec<&'a Pod>) -> Self {
        let interest = |pod: &&&Pod| match pod.status.phase {
            _ if pod.is_terminating() => 5,
            Phase::Succeeded => 4,
            Phase::Failed if pod.belongs_to_a_job() => 1,
            Phase::Failed => 4,
            _ if !pod.is_ready() => 0,
            _ if pod.restarts() > 0 => 2,
            _ => 3,
        };
        let sample = pods.iter().min_by_key(interest).copied();
        let template = template_of(&key, object);
        let (labels, spec) = match sample {
            Some(pod) => (pod.metadata.labels.clone(), pod.spec.clone()),
            None => (template["metadata"]["labels"].typed(), template["spec"].typed()),
        };
        Self { key, object, pods, sample, labels, spec, is_about_this_run: false }
    }

    /// The same workload, as the present run of `pod` tells of it.
    pub fn with_sample(&self, pod: &'a Pod) -> Self {
        Self {
            sample: Some(pod),
            labels: pod.metadata.labels.clone(),
            spec: pod.spec.clone(),
            is_about_this_run: true,
            ..self.clone()
        }
    }

    pub fn namespace(&self) -> &str {
        &self.key.namespace
    }

    pub fn template(&self) -> &'a Value {
        template_of(&self.key, self.object)
    }

    pub fn active(&self) -> impl Iterator<Item = &'a Pod> {
        self.pods.iter().copied().filter(|pod| pod.is_active())
    }

    pub fn is_batch(&self) -> bool {
        WorkloadKind::of(&self.key.kind).is_some_and(|workload| workload.runs_to_completion)
            || self.template()["spec"]["restartPolicy"] == "Never"
    }

    /// Those that its containers declare, and those of the Services that select it.
    pub fn ports(&self, view: &View) -> Vec<u64> {
        let declared = self.spec.servers().flat_map(|server| &server.ports).map(|port| port.container_port);
        let services = view.held(kind::core("Service"), self.namespace()).into_iter();
        let own = services.filter(|(_, service)| matches(&service["spec"]["selector"].typed(), &self.labels));
        let offered = own.flat_map(|(_, service)| service["spec"]["ports"].items()).map(|port| port["port"].count());
        declared.chain(offered).collect()
    }

    /// The claim or the volume that `path` is in. A server names its files by relative paths, so with none, its only one.
    pub fn storage_of(&self, container: &Container, path: Option<&str>) -> String {
        let volume = |mount: &Mount| self.spec.volumes.iter().find(|volume| volume.name == mount.name);
        let mount = path.map_or_else(|| self.spec.data_mount(container), |path| container.mount_of(path));
        let claim = mount.and_then(volume).and_then(|volume| volume.persistent_volume_claim.as_ref());
        let claim = claim.map(|claim| format!("claim {}", claim.name));
        // The name of a Compose mount says what it is.
        let noun = if self.key.kind == compose_service() { "" } else { "volume " };
        claim.or(mount.map(|mount| format!("{noun}{}", mount.name))).unwrap_or("its disk".into())
    }

    /// Whether it is a database or a broker.
    pub fn is_a_store(&self, view: &View) -> bool {
        self.ports(view).into_iter().any(ashore_syntax::is_a_stores_port)
    }

    /// Whether it is meant to run nothing now.
    pub fn is_parked(&self) -> bool {
        self.object["spec"]["replicas"] == 0 || self.object["spec"]["suspend"] == true
    }

    /// A finding that points at `field` of the pod spec.
    pub fn finding(&self, code: Code, field: &FieldPath, cause: String, fix: impl Into<String>) -> Finding {
        let field = template_path(&self.key.kind).unwrap_or_default().key("spec").join(field);
        Finding::new(code, cause, fix).on(&self.key).at(field)
    }

    /// Looks at each container of the sample that runs, or that failed.
    pub fn each_container<T>(&self, view: &'a View<'a>, look: impl FnMut(ContainerCase) -> T) -> Vec<T> {
        let Some(pod) = self.sample else { return Vec::new() };
        let without_history = (self.is_about_this_run && pod.restarts() > 0).then(|| {
            let mut pod = pod.clone();
            for status in pod.status.container_statuses.iter_mut().chain(&mut pod.status.init_container_statuses) {
                status.last_state = Default::default();
            }
            pod
        });
        let pod = without_history.as_ref().unwrap_or(pod);
        let workload = Workload { view, key: &self.key, object: self.object, depth: Depth::Everything };
        let case = PodCase { workload: &workload, view, pod };
        case.containers()
            .filter(|container| container.status.is_running() || container.bad_exit().is_some())
            .map(look)
            .collect()
    }
}

fn template_of<'a>(key: &ObjectKey, object: &'a Value) -> &'a Value {
    template_path(&key.kind).and_then(|path| path.get(object)).unwrap_or(&Value::Null)
}

/// Whether pods are judged as they run, or as their templates would make them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Basis {
    Live,
    Planned,
}

type Peers<'a> = Rc<Vec<Rc<Peer<'a>>>>;

/// A view, with its pods sorted by workload.
pub(crate) struct World<'a> {
    pub view: &'a View<'a>,
    pub basis: Basis,
    sorted: RefCell<HashMap<String, Peers<'a>>>,
    /// By namespace, the positions of its peers.
    label_indexes: RefCell<HashMap<String, LabelIndex<usize>>>,
}

impl<'a> World<'a> {
    pub fn new(view: &'a View<'a>, basis: Basis) -> Self {
        Self { view, basis, sorted: RefCell::default(), label_indexes: RefCell::default() }
    }

    /// In the order of their keys.
    pub fn peers(&self, namespace: &str) -> Peers<'a> {
        self.sorted.borrow_mut().entry(namespace.into()).or_insert_with(|| Rc::new(self.sort(namespace))).clone()
    }

    pub fn peer(&self, key: &ObjectKey) -> Option<Rc<Peer<'a>>> {
        WorkloadKind::built_in(&key.kind)?;
        let peers = self.peers(&key.namespace);
        peers.binary_search_by(|peer| peer.key.cmp(key)).ok().map(|position| peers[position].clone()).or_else(|| {
            // A pod, or a Job of a CronJob, that was asked about by name.
            let object = self.view.snapshot.objects().get(key).unwrap_or(&Value::Null);
            let own = self.view.snapshot.pods().get(key).map(|pod| vec![&**pod]);
            Some(Rc::new(Peer::new(key.clone(), object, own.or_else(|| self.view.pods_of(key, object.uid()))?)))
        })
    }

    /// Whether it is known what runs in `namespace`.
    pub fn knows(&self, namespace: &str) -> bool {
        let awaited = self.kinds().filter(|kind| self.view.awaits(&Scope::all(kind.clone(), namespace))).count();
        (self.basis == Basis::Planned || self.view.covers(Scope::all(kind::core("Pod"), namespace))) && awaited == 0
    }

    /// A plan goes by templates, and so spares itself the long lists of what is made from them.
    fn kinds(&self) -> impl Iterator<Item = GroupKind> {
        let kinds = WORKLOADS.iter().filter(|(_, name)| self.basis == Basis::Live || *name != "ReplicaSet");
        kinds.map(|(group, name)| GroupKind::new(group, name)).chain(self.view.is_of_compose().then(compose_service))
    }

    /// Those whose pods `service` selects, or would if they had any.
    pub fn behind(&self, service: &Value) -> Vec<Rc<Peer<'a>>> {
        let selector: Labels = service["spec"]["selector"].typed();
        let is_selected = |peer: &&Rc<Peer>| match peer.active().next() {
            Some(_) => peer.active().any(|pod| matches(&selector, &pod.metadata.labels)),
            None => !peer.is_batch() && !peer.object.is_null() && matches(&selector, &peer.labels),
        };
        let namespace = service["metadata"]["namespace"].text();
        let (peers, mut indexes) = (self.peers(namespace), self.label_indexes.borrow_mut());
        let index = indexes.entry(namespace.into()).or_insert_with(|| {
            let mut index = LabelIndex::default();
            for (position, peer) in peers.iter().enumerate() {
                for labels in peer.active().map(|pod| &pod.metadata.labels).chain([&peer.labels]) {
                    index.insert(labels, &position);
                }
            }
            index
        });
        index
            .candidates(&selector)
            .iter()
            .filter_map(|position| peers.get(*position))
            .filter(is_selected)
            .cloned()
            .collect()
    }

    fn sort(&self, namespace: &str) -> Vec<Rc<Peer<'a>>> {
        if !self.knows(namespace) {
            return Vec::new();
        }
        let held = self.kinds().flat_map(|kind| self.view.held(kind, namespace));
        let mut pods: BTreeMap<ObjectKey, Vec<&Pod>> = BTreeMap::new();
        let mut heads = HashMap::new();
        for (key, object) in held {
            let head = self.owner(&object["metadata"].typed()).unwrap_or_else(|| key.clone());
            pods.entry(head.clone()).or_default();
            heads.insert(key, head);
        }
        for pod in (self.basis == Basis::Live).then(|| self.view.pods(namespace)).flatten().unwrap_or_default() {
            match self.owner(&pod.metadata) {
                Some(owner) => pods.entry(heads.get(&owner).cloned().unwrap_or(owner)).or_default().push(pod),
                None => _ = pods.insert(pod.key(), vec![pod]),
            }
        }
        let object = |key: &ObjectKey| self.view.snapshot.objects().get(key).unwrap_or(&Value::Null);
        pods.into_iter().map(|(key, pods)| Rc::new(Peer::new(key.clone(), object(&key), pods))).collect()
    }

    fn owner(&self, metadata: &Meta) -> Option<ObjectKey> {
        let owner = metadata.controller()?.key(&metadata.namespace);
        (WorkloadKind::built_in(&owner.kind).is_some() && self.view.snapshot.objects().contains_key(&owner))
            .then_some(owner)
    }
}
