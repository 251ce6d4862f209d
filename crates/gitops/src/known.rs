//! The objects that an app refers to: its source, and the ConfigMaps and Secrets of its variables and values.

use std::collections::{BTreeMap, HashMap};

use ashore_cluster::{Cluster, Selection};
use ashore_manifest::Manifest;
use ashore_report::{Failure, GroupKind, ObjectKey, decode_secret_data};
use ashore_syntax::Json;
use serde_json::Value;

/// Those of the repository, so far as it has been expanded, and else those of the cluster.
pub(crate) struct Known<'a> {
    declared: HashMap<ObjectKey, Manifest>,
    pub cluster: Option<&'a Cluster>,
}

impl<'a> Known<'a> {
    pub fn new(cluster: Option<&'a Cluster>) -> Self {
        Self { declared: HashMap::new(), cluster }
    }

    pub fn add(&mut self, objects: &[Manifest]) {
        let is_referred_to = |object: &&Manifest| {
            object.key.is("", "ConfigMap")
                || object.key.is("", "Secret")
                || object.key.kind.group.starts_with("source.")
        };
        for object in objects.iter().filter(is_referred_to) {
            self.declared.entry(object.key.clone()).or_insert_with(|| object.clone());
        }
    }

    pub fn declares(&self, key: &ObjectKey) -> bool {
        self.declared.contains_key(key)
    }

    /// Those that the repository declares.
    pub fn names(&self, kind: &GroupKind) -> impl Iterator<Item = &str> {
        self.declared.keys().filter(move |key| key.kind == *kind).map(|key| key.name.as_str())
    }

    /// Stand-ins for encrypted values will do to compare two commits, and not to compare with a cluster.
    pub async fn get(&self, key: &ObjectKey) -> Result<Option<Value>, Failure> {
        let declared = self.declared.get(key).filter(|own| self.cluster.is_none() || !own.is_still_encrypted());
        match (declared, self.cluster) {
            (None, Some(cluster)) => live(cluster, key).await,
            _ => Ok(declared.map(|object| object.body.clone())),
        }
    }

    /// Those of a kind that have these labels, such as `a=b`.
    pub async fn all(
        &self,
        kind: &GroupKind,
        namespace: &str,
        label: Option<(&str, &str)>,
    ) -> Result<Vec<Value>, Failure> {
        let labels = label.map(|(name, value)| format!("{name}={value}")).unwrap_or_default();
        let live = match self.cluster {
            Some(cluster) => list(cluster, kind, &Selection { labels, ..Selection::namespace(namespace) }).await?,
            None => Vec::new(),
        };
        let is_meant = |own: &&Manifest| {
            (&own.key.kind, &*own.key.namespace) == (kind, namespace)
                && label.is_none_or(|(name, value)| own.body["metadata"]["labels"][name] == value)
                && !own.is_still_encrypted()
        };
        let declared = self.declared.values().filter(is_meant).map(|own| own.body.clone());
        let by_name: BTreeMap<_, _> =
            live.into_iter().chain(declared).map(|own| (own.name().to_owned(), own)).collect();
        Ok(by_name.into_values().collect())
    }
}

/// `None` also where the cluster lacks the kind.
pub(crate) async fn live(cluster: &Cluster, key: &ObjectKey) -> Result<Option<Value>, Failure> {
    let read = async {
        let Some(resource) = cluster.find_kind(&key.kind).await? else { return Ok(None) };
        cluster.get::<Value>(&resource, key).await
    };
    let found = read.await.map_err(|error| error.failure(&format!("read {key}")))?;
    found.iter().for_each(|object| cluster.reporter().register_secrets_of(object));
    Ok(found)
}

pub(crate) async fn list(cluster: &Cluster, kind: &GroupKind, selection: &Selection) -> Result<Vec<Value>, Failure> {
    let read = async {
        let Some(resource) = cluster.find_kind(kind).await? else { return Ok(Vec::new()) };
        cluster.list(&resource, selection).await
    };
    let found = read.await.map_err(|error| error.failure(&format!("list each {}", kind.kind)))?;
    found.iter().for_each(|object| cluster.reporter().register_secrets_of(object));
    Ok(found)
}

/// The keys of a ConfigMap or a Secret, with their plain values.
pub(crate) fn data_of(object: &Value) -> BTreeMap<String, String> {
    let entries = |map: &str| object[map].as_object().into_iter().flatten();
    let plain = |value: &Value| match object["kind"] == "Secret" {
        true => String::from_utf8_lossy(&decode_secret_data(value.text()).unwrap_or_default()).into_owned(),
        false => value.text().to_owned(),
    };
    let data = entries("data").map(|(key, value)| (key.clone(), plain(value)));
    data.chain(entries("stringData").map(|(key, value)| (key.clone(), value.text().to_owned()))).collect()
}

/// The ConfigMap or the Secret that an item of `substituteFrom` or `valuesFrom` names.
pub(crate) fn key_of_data(reference: &Value, namespace: &str) -> ObjectKey {
    GroupKind::new("", reference["kind"].text()).named(namespace, reference["name"].text())
}
