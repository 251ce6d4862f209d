use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::Duration,
};

use ashore_cluster::{Change, Error, RawObject, Resource};
use ashore_health::{
    Access, LogText, PodOwnership, Scope, Snapshot, View, Want, WorkloadKind, annotate_secret,
    model::{Event, Pod, kind},
};
use ashore_report::{Failure, GroupKind, ObjectKey, mask_secret, text};
use serde_json::Value;
use tokio::{
    sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel},
    task::JoinSet,
    time::{Instant, timeout_at},
};

use crate::{
    Session,
    feed::{Feed, Update, typed},
};

/// How many logs one look at a cluster reads.
const MOST_LOGS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Read each thing once.
    Once,
    /// Keep each thing current with a watch.
    Follow,
}

/// Fills a snapshot with whatever the rules ask for.
pub struct Observer {
    session: Session,
    mode: Mode,
    pub snapshot: Snapshot,
    /// Every object as it was read, for a dump.
    pub(crate) kept: Option<BTreeMap<ObjectKey, Value>>,
    resources: HashMap<GroupKind, Resource>,
    /// Objects that a plan has put in place or taken away, whatever the cluster says of them.
    assumed: HashSet<ObjectKey>,
    /// Why a kind could not be read, where that was no matter of permission.
    pub(crate) faults: HashMap<GroupKind, Error>,
    /// What was forbidden and has not been said yet, with the permission that it needs.
    refused: BTreeMap<String, String>,
    asked: HashSet<Want>,
    logs_read: usize,
    pending: HashSet<Want>,
    feeds: JoinSet<()>,
    sender: UnboundedSender<(Want, Update)>,
    updates: UnboundedReceiver<(Want, Update)>,
}

impl Observer {
    pub fn new(session: &Session, mode: Mode) -> Self {
        let (sender, updates) = unbounded_channel();
        Self {
            session: session.clone(),
            mode,
            snapshot: Snapshot::default(),
            kept: None,
            resources: HashMap::new(),
            assumed: HashSet::new(),
            faults: HashMap::new(),
            refused: BTreeMap::new(),
            asked: HashSet::new(),
            logs_read: 0,
            pending: HashSet::new(),
            feeds: JoinSet::new(),
            sender,
            updates,
        }
    }

    /// Reads this kind at this version, with no discovery.
    pub fn know(&mut self, resource: &Resource) {
        self.resources.insert(resource.kind.clone(), resource.clone());
    }

    /// Starts the watches that `key` will need.
    pub(crate) fn expect(&mut self, key: &ObjectKey, resource: &Resource) {
        self.know(resource);
        // Outside a namespace, a kind's other objects are someone else's, and CRDs are large.
        let own = if key.namespace.is_empty() { Scope::one(key) } else { Scope::all(key.kind.clone(), &key.namespace) };
        let owned = match WorkloadKind::built_in(&key.kind).map(|workload| workload.ownership) {
            Some(PodOwnership::ThroughReplicaSets) => vec![kind::apps("ReplicaSet"), kind::core("Pod")],
            Some(_) => vec![kind::core("Pod")],
            None => Vec::new(),
        };
        for scope in owned.into_iter().map(|kind| Scope::all(kind, &key.namespace)).chain([own]) {
            self.ask(Want::Objects(scope));
        }
    }

    /// Takes `key` to be `object`, or to be absent.
    pub fn assume(&mut self, key: &ObjectKey, object: Option<Value>) {
        self.assumed.insert(key.clone());
        self.snapshot.access.insert(Scope::one(key), Access::Read);
        if let Some(object) = object {
            self.snapshot.insert(object);
        }
    }

    pub fn ask(&mut self, want: Want) {
        if let Want::Objects(scope) = &want {
            let wider = [scope.namespace.as_str(), ""]
                .map(|namespace| Want::Objects(Scope::all(scope.kind.clone(), namespace)));
            if wider.iter().any(|wider| self.pending.contains(wider)) {
                return;
            }
        }
        if matches!(want, Want::Log(_)) && self.mode == Mode::Once && !self.asked.contains(&want) {
            if self.logs_read == MOST_LOGS {
                return self
                    .session
                    .reporter
                    .note(format!("only {MOST_LOGS} logs were read; name a workload to have its log read"));
            }
            self.logs_read += 1;
        }
        if self.asked.insert(want.clone()) {
            self.start(want);
        }
    }

    fn start(&mut self, want: Want) {
        let scope = match &want {
            Want::Objects(scope) | Want::Labelled(scope, _) | Want::Names(scope) | Want::NamespacesWith(scope) => {
                Some(scope)
            }
            _ => None,
        };
        // Nodes change all the time, and a list of them serves only to word a fix.
        let is_reference = |scope: &Scope| scope.name.is_none() && scope.kind.parts() == ("", "Node");
        let follow = self.mode == Mode::Follow && !scope.is_some_and(is_reference);
        let resource = scope.and_then(|scope| self.resources.get(&scope.kind)).cloned();
        self.pending.insert(want.clone());
        self.feeds.spawn(
            Feed { cluster: self.session.cluster.clone(), want, resource, follow, updates: self.sender.clone() }.run(),
        );
    }

    /// Reads everything afresh, so that a verdict does not rest on a watch that has silently died.
    pub fn refresh(&mut self) {
        self.feeds = JoinSet::new();
        (self.sender, self.updates) = unbounded_channel();
        self.pending.clear();
        self.asked.retain(|want| matches!(want, Want::Objects(_)));
        for want in self.asked.clone() {
            self.start(want);
        }
    }

    /// Each log is fetched anew when the rules next want it.
    pub(crate) fn read_logs_again(&mut self) {
        self.asked.retain(|want| !matches!(want, Want::Log(_)));
    }

    /// Whether every object that was asked for has been answered.
    pub fn is_current(&self) -> bool {
        !self.pending.iter().any(|want| matches!(want, Want::Objects(_)))
    }

    /// Runs `rules`, fetches what they wanted, and runs them again, until they want nothing new or `patience` is over.
    pub async fn evaluate<T>(&mut self, patience: Duration, mut rules: impl FnMut(&View) -> T) -> Result<T, Failure> {
        let deadline = Instant::now() + patience;
        loop {
            while !self.pending.is_empty() && self.next_update(deadline).await? {}
            self.take_queued()?;
            let view = View::new(&self.snapshot, &self.session.rules, self.session.cluster.now());
            let result = rules(&view);
            for want in view.into_wants() {
                self.ask(want);
            }
            if self.pending.is_empty() || Instant::now() >= deadline {
                self.note_refusals();
                return Ok(result);
            }
        }
    }

    /// Takes in the next update. False if none came by `deadline`.
    pub async fn next_update(&mut self, deadline: Instant) -> Result<bool, Failure> {
        match timeout_at(deadline, self.updates.recv()).await {
            Ok(Some((want, update))) => self.take(want, update).map(|()| true),
            _ => Ok(false),
        }
    }

    fn take_queued(&mut self) -> Result<(), Failure> {
        while let Ok((want, update)) = self.updates.try_recv() {
            self.take(want, update)?;
        }
        Ok(())
    }

    fn take(&mut self, want: Want, update: Update) -> Result<(), Failure> {
        self.pending.remove(&want);
        match (want, update) {
            (Want::Objects(scope), Update::Objects(resource, change)) => self.change(scope, &resource, change),
            (Want::Labelled(scope, _), Update::Objects(resource, change)) => {
                self.change_some(&scope, &resource, change)
            }
            (Want::Objects(scope), Update::NoSuchKind) => _ = self.snapshot.access.insert(scope, Access::Read),
            (Want::Names(scope) | Want::NamespacesWith(scope), Update::Names(names)) => {
                _ = self.snapshot.names.insert(scope, names)
            }
            (Want::Log(request), Update::Log(text)) if !text.trim().is_empty() => {
                self.snapshot.logs.entry(request.uid.clone()).or_default().insert(request.name(), LogText::new(text));
            }
            (_, Update::NodeUsage(usage)) => self.snapshot.node_usage = Some(usage),
            (Want::Objects(_) | Want::Labelled(..), Update::Failed(error)) if error.is_connection() => {
                return Err(error.failure(""));
            }
            (want, Update::Failed(error)) => self.note_failure(want, &error),
            _ => {}
        }
        Ok(())
    }

    fn note_failure(&mut self, want: Want, error: &Error) {
        let plural = |scope: &Scope| {
            let known = self.resources.get(&scope.kind).cloned().or_else(|| Resource::built_in(&scope.kind));
            known.map_or_else(|| format!("{}s", scope.kind.kind.to_lowercase()), |resource| resource.plural)
        };
        let (what, permission) = match &want {
            Want::Objects(scope @ Scope { name: Some(_), .. }) => (plural(scope), format!("get {}", plural(scope))),
            Want::Objects(scope) | Want::Names(scope) => (plural(scope), format!("list {}", plural(scope))),
            // Each is then asked for by name.
            Want::Labelled(..) => return,
            // It would only have added a hint.
            Want::NamespacesWith(_) => return,
            // The container has not run yet, or its pod is gone.
            Want::Log(_) if error.has_code(400) || error.has_code(404) => return,
            Want::Log(_) => ("logs".into(), "get pods/log".into()),
            Want::NodeUsage => ("the nodes' resource usage".into(), "list pods, in all namespaces".into()),
        };
        let is_far_from_the_pods = matches!(&want, Want::Objects(scope) | Want::Names(scope) if !matches!(scope.kind.group.as_str(), "" | "apps"));
        if error.has_code(403) && is_far_from_the_pods {
            self.refused.entry(what).or_insert(permission);
        } else {
            let why = if error.has_code(403) { format!("forbidden (needs {permission})") } else { error.to_string() };
            self.session.reporter.note(format!("{what} could not be read: {why}"));
        }
        if let Want::Objects(scope) = want {
            if !error.has_code(403) {
                self.faults.insert(scope.kind.clone(), error.clone());
            }
            // What was read before is no longer kept current.
            self.retain(&scope, &HashSet::new());
            self.snapshot.access.insert(scope, Access::Failed);
        }
    }

    /// In one note, since an account of one namespace is refused many things.
    fn note_refusals(&mut self) {
        let refused = std::mem::take(&mut self.refused);
        if !refused.is_empty() {
            let needs = text::list_at_most(usize::MAX, refused.values());
            let what = text::list_at_most(3, refused.keys());
            self.session.reporter.note(format!("{what} could not be read: forbidden (needs {needs})"));
        }
    }

    fn change(&mut self, scope: Scope, resource: &Resource, change: Change) {
        match change {
            Change::Listed(objects) => {
                let present = objects.into_iter().filter_map(|raw| self.insert(resource, &raw)).collect();
                self.retain(&scope, &present);
                self.snapshot.access.insert(scope, Access::Read);
            }
            Change::Written(raw) => _ = self.insert(resource, &raw),
            Change::Deleted(raw) => {
                if let Some(key) = self.insert(resource, &raw) {
                    self.snapshot.remove(&key);
                }
            }
        }
    }

    /// What leaves a selection may only have lost its label, so it is forgotten, and looked up by name if it is wanted.
    fn change_some(&mut self, scope: &Scope, resource: &Resource, change: Change) {
        let Change::Listed(objects) = change else { return self.change(scope.clone(), resource, change) };
        let mut present: HashSet<_> = objects.into_iter().filter_map(|raw| self.insert(resource, &raw)).collect();
        present
            .extend(self.snapshot.keys(scope).filter(|key| self.snapshot.access(&Scope::one(key)).is_some()).cloned());
        self.retain(scope, &present);
    }

    fn retain(&mut self, scope: &Scope, present: &HashSet<ObjectKey>) {
        let gone = self.snapshot.keys(scope).filter(|key| !present.contains(key) && !self.assumed.contains(key));
        for key in gone.cloned().collect::<Vec<_>>() {
            self.snapshot.remove(&key);
        }
    }

    /// Pods and events are many, so they go straight from text to their few fields.
    fn insert(&mut self, resource: &Resource, raw: &RawObject) -> Option<ObjectKey> {
        match resource.kind.parts() {
            ("", "Pod") if self.kept.is_none() && self.assumed.is_empty() => {
                let pod: Pod = typed(raw);
                let key = pod.key();
                for variable in pod.spec.all_containers().flat_map(|(container, _)| &container.env) {
                    self.session.reporter.register_variable(&variable.name, &variable.value);
                }
                self.snapshot.insert_pod(pod);
                return Some(key);
            }
            ("", "Event") if self.kept.is_none() => {
                self.snapshot.insert_event(typed::<Event>(raw));
                return None;
            }
            _ => {}
        }
        let mut object = resource.parse(raw).ok()?;
        let key = ObjectKey::of(&object).filter(|key| !self.assumed.contains(key))?;
        self.session.reporter.register_secrets_of(&object);
        annotate_secret(&mut object);
        mask_secret(&mut object);
        if let Some(kept) = &mut self.kept {
            kept.insert(key.clone(), object.clone());
        }
        self.snapshot.insert(object);
        Some(key)
    }
}
