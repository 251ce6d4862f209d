//! Targets as they are written for kubectl.

use std::fmt;

use ashore_cluster::{Cluster, Request, Resource, Selection};
use ashore_health::{Access, Scope, Snapshot, Target, View, model::parse_selector};
use ashore_report::{Code, Failure};
use serde_json::Value;

const SHORT_NAMES: [(&str, &str); 13] = [
    ("po", "Pod"),
    ("deploy", "Deployment"),
    ("sts", "StatefulSet"),
    ("ds", "DaemonSet"),
    ("rs", "ReplicaSet"),
    ("cj", "CronJob"),
    ("svc", "Service"),
    ("ing", "Ingress"),
    ("pvc", "PersistentVolumeClaim"),
    ("no", "Node"),
    ("cm", "ConfigMap"),
    ("ns", "Namespace"),
    ("crd", "CustomResourceDefinition"),
];

/// With no server to ask, a kind is known by its name, its plural or a common short name.
pub fn is_called(kind: &str, written: &str) -> bool {
    let word = written.split('.').next().unwrap_or(written).to_lowercase();
    let lower = kind.to_lowercase();
    let plurals = [format!("{lower}s"), format!("{lower}es"), format!("{}ies", lower.trim_end_matches('y'))];
    word == lower || plurals.contains(&word) || SHORT_NAMES.contains(&(&word, kind))
}

/// Whether `word` is the name of a kind that people commonly ask for.
pub fn is_a_common_kind(word: &str) -> bool {
    SHORT_NAMES
        .iter()
        .map(|(_, kind)| *kind)
        .chain(["Job", "Secret"])
        .any(|kind| !word.contains('.') && is_called(kind, word))
}

/// `deploy/web`, `deploy web api`, `pods,svc` or `pods -l app=web`.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub words: Vec<String>,
    pub labels: String,
    /// Empty for all of them.
    pub namespace: String,
}

/// One kind, and perhaps one name.
#[derive(Clone, Debug)]
pub struct Selected {
    pub resource: Resource,
    pub scope: Scope,
}

impl Query {
    /// Each kind as it was written, with a name if one was given.
    pub fn parts(&self) -> Result<Vec<(&str, Option<&str>)>, Failure> {
        let usage = |cause: String| {
            Failure::usage(cause, "write targets as deploy/web, as deploy web api, or as pods -l app=web")
        };
        let Some((first, names)) = self.words.split_first() else { return Err(usage("no target is given".into())) };
        let parts: Vec<_> = match (first.contains('/'), names) {
            (true, _) => self
                .words
                .iter()
                .map(|word| word.split_once('/').map_or(("", Some(word.as_str())), |(kind, name)| (kind, Some(name))))
                .collect(),
            (false, []) => first.split(',').map(|kind| (kind, None)).collect(),
            (false, _) => {
                first.split(',').flat_map(|kind| names.iter().map(move |name| (kind, Some(name.as_str())))).collect()
            }
        };
        let is_bad = |name: &str| matches!(name, "" | "." | "..") || name.contains('/');
        if parts.iter().any(|(kind, name)| kind.is_empty() || name.is_some_and(is_bad)) {
            return Err(usage(format!("\"{}\" is not a target", self.words.join(" "))));
        }
        if !self.labels.is_empty() && parts.iter().any(|(_, name)| name.is_some()) {
            return Err(usage("a target has both a name and -l".into()));
        }
        Ok(parts)
    }

    pub fn selector(&self) -> Result<Value, Failure> {
        parse_selector(&self.labels).map_err(|problem| Failure::usage(problem, "correct the value of -l"))
    }

    pub async fn resolve(&self, cluster: &Cluster) -> Result<Vec<Selected>, Failure> {
        let mut selected = Vec::new();
        for (kind, name) in self.parts()? {
            let found = cluster
                .find_named(kind)
                .await
                .map_err(|error| error.failure(&format!("find out what \"{kind}\" is")))?;
            let resource = found.ok_or_else(|| {
                Failure::new(
                    Code::UnknownKind,
                    format!("the cluster has no kind called \"{kind}\""),
                    if kind.ends_with(".yaml") || kind.ends_with(".yml") {
                        "this command takes no manifest file; pass --app, or name objects as in deploy/web"
                    } else {
                        "check its spelling, or install its CRD"
                    },
                )
            })?;
            if resource.namespaced && name.is_some() && self.namespace.is_empty() {
                return Err(Failure::usage("a name cannot be looked up in all namespaces", "give -n in place of -A"));
            }
            selected.push(Selected::new(resource, &self.namespace, name));
        }
        Ok(selected)
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.words.join(" "))?;
        if self.labels.is_empty() { Ok(()) } else { write!(f, " -l {}", self.labels) }
    }
}

impl Selected {
    pub fn new(resource: Resource, namespace: &str, name: Option<&str>) -> Self {
        let namespace = if resource.namespaced { namespace } else { "" };
        Self {
            scope: Scope { name: name.map(str::to_owned), ..Scope::all(resource.kind.clone(), namespace) },
            resource,
        }
    }

    /// A named object is a target even while it is absent.
    pub(crate) fn targets(&self, view: &View, selector: &Value) -> Vec<Target> {
        let mut keys = view.selected(&self.scope, selector);
        if let Some(name) = self.scope.name.as_ref().filter(|_| keys.is_empty()) {
            keys.push(self.resource.key(&self.scope.namespace, name));
        }
        let (has_status, named) = (self.resource.has_status, self.scope.name.is_some());
        keys.into_iter()
            .map(|key| Target { has_status, named, ..Target::new(key, &self.resource.api_version) })
            .collect()
    }

    /// The one object that it names, as a part of something larger that the user asked about.
    pub(crate) fn by_name(&self) -> Option<Target> {
        let key = self.resource.key(&self.scope.namespace, self.scope.name.as_ref()?);
        Some(Target { has_status: self.resource.has_status, ..Target::new(key, &self.resource.api_version) })
    }

    pub(crate) fn is_unreadable(&self, snapshot: &Snapshot) -> bool {
        snapshot.access(&self.scope) == Some(Access::Failed)
    }

    /// Being unable to read the very thing that was asked about is an error, in the server's own words.
    pub(crate) async fn explain_unreadable(&self, cluster: &Cluster) -> Failure {
        let request = match &self.scope.name {
            Some(name) => Request::get(self.resource.path(&self.resource.key(&self.scope.namespace, name))),
            None => Request::list(&self.resource, &Selection::namespace(&self.scope.namespace)).query("limit", "1"),
        };
        let what = format!("read {}", self.resource.plural);
        match cluster.send(&request).await {
            Err(error) => error.failure(&what),
            Ok(_) => Failure::new(Code::ServerError, format!("could not {what}"), "try again"),
        }
    }
}
