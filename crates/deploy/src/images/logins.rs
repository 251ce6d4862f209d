//! The logins that a pod would pull with.

use std::{collections::HashMap, sync::Arc};

use ashore_cluster::Resource;
use ashore_health::{Lookup, model::kind};
use ashore_manifest::Manifest;
use ashore_observe::Session;
use ashore_registry::Login;
use ashore_report::ObjectKey;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::wanted::{Puller, Question, pull_secrets};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// Only what the deploy itself brings, which costs no request.
    Deploy,
    Cluster,
}

/// Pull Secrets and service accounts, each read at most once.
pub(super) struct Logins {
    session: Session,
    own: HashMap<ObjectKey, Value>,
    read: Mutex<HashMap<ObjectKey, Arc<OnceCell<Lookup<Value>>>>>,
}

#[derive(Default)]
pub(super) struct Found {
    pub logins: Vec<Login>,
    /// The pod may have one more, which could not be read.
    pub is_partial: bool,
}

impl Logins {
    pub fn new<'a>(
        session: &Session,
        questions: &[Question],
        deployed: impl Iterator<Item = (ObjectKey, &'a Manifest)>,
    ) -> Self {
        let matters = |(key, manifest): &(ObjectKey, &Manifest)| {
            let is_a_login =
                manifest.body["type"].as_str().is_some_and(|kind| kind.starts_with("kubernetes.io/docker"));
            let is_a_source = (key.is("", "Secret") && is_a_login) || key.is("", "ServiceAccount");
            is_a_source && questions.iter().any(|question| question.namespace == key.namespace)
        };
        let own = deployed.filter(matters).map(|(key, manifest)| (key, manifest.body.clone())).collect();
        Self { session: session.clone(), own, read: Mutex::default() }
    }

    pub async fn of(&self, question: &Question, reach: Reach) -> Found {
        let key = |kind: &str, name: &str| kind::core(kind).named(&question.namespace, name);
        let names = match &question.puller {
            Puller::Secrets(names) => names.clone(),
            Puller::Account(name) => match self.get(key("ServiceAccount", name), reach).await {
                Lookup::Found(account) => pull_secrets(&account),
                other => return Found { is_partial: other == Lookup::Unknown, ..Found::default() },
            },
        };
        let mut found = Found::default();
        for name in &names {
            match self.get(key("Secret", name), reach).await {
                Lookup::Found(secret) => found.logins.extend(Login::in_secret(&secret, &question.image)),
                other => found.is_partial |= other == Lookup::Unknown,
            }
        }
        found
    }

    async fn get(&self, key: ObjectKey, reach: Reach) -> Lookup<Value> {
        match (self.own.get(&key), reach) {
            (Some(own), _) => Lookup::Found(own.clone()),
            (None, Reach::Deploy) => Lookup::Unknown,
            (None, Reach::Cluster) => {
                let cell = self.read.lock().entry(key.clone()).or_default().clone();
                cell.get_or_init(|| self.fetch(&key)).await.clone()
            }
        }
    }

    async fn fetch(&self, key: &ObjectKey) -> Lookup<Value> {
        let Some(resource) = Resource::built_in(&key.kind) else { return Lookup::Unknown };
        let Ok(found) = self.session.cluster.get::<Value>(&resource, key).await else { return Lookup::Unknown };
        found.inspect(|object| self.session.reporter.register_secrets_of(object)).map_or(Lookup::Absent, Lookup::Found)
    }
}
