//! Reads that are remembered for one render, and turned into a list once many are of one kind.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use ashore_cluster::{Cluster, Error, RawObject, Request, Status};
use ashore_syntax::Json;
use bytes::Bytes;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::OnceCell;

/// Up to this many objects of one kind and namespace are read one by one.
const FEW: usize = 3;
/// Helm passes over a group whose backend is down, so that is not waited for.
const DISCOVERY_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(super) struct Answer {
    pub content_type: String,
    pub body: Bytes,
}

impl Answer {
    pub fn json(body: &Value) -> Self {
        Self { content_type: "application/json".into(), body: body.to_string().into() }
    }

    pub fn parse(&self) -> Result<Value, Error> {
        Ok(serde_json::from_slice(&self.body)?)
    }
}

pub(super) fn refusal(code: u16, reason: &str, message: &str) -> Error {
    Error::Refused(Box::new(Status { code, reason: reason.into(), message: message.into(), ..Status::default() }))
}

type Remembered<T> = Mutex<HashMap<String, Arc<T>>>;

pub(super) struct Reads {
    cluster: Cluster,
    answers: Remembered<OnceCell<Result<Answer, Error>>>,
    collections: Remembered<Collection>,
}

/// Each list is `None` where it could not be read.
#[derive(Default)]
struct Collection {
    asked: Mutex<HashSet<String>>,
    names: OnceCell<Option<HashSet<String>>>,
    /// Only those of Helm releases are read whole, since a namespace's other Secrets are not for this run to see.
    of_releases: OnceCell<Option<HashMap<String, Answer>>>,
}

fn entry<T: Default>(all: &Remembered<T>, key: String) -> Arc<T> {
    all.lock().entry(key).or_default().clone()
}

impl Reads {
    pub fn new(cluster: &Cluster) -> Self {
        Self { cluster: cluster.clone(), answers: Mutex::default(), collections: Mutex::default() }
    }

    /// As JSON, unless another form is `accepted`.
    pub async fn get(&self, target: &str, accepted: &str) -> Result<Answer, Error> {
        let read = async || {
            let mut request = Request::get(target);
            request = if accepted.is_empty() { request } else { request.accepting(accepted) };
            request = if target.starts_with("/apis/") && target.matches('/').count() == 3 {
                request.within(DISCOVERY_PATIENCE)
            } else {
                request
            };
            self.cluster.send(&request).await.map(|reply| Answer { content_type: reply.content_type, body: reply.body })
        };
        entry(&self.answers, format!("{target} {accepted}")).get_or_init(read).await.clone()
    }

    pub async fn object(&self, path: &str) -> Result<Answer, Error> {
        let (within, name) = path.rsplit_once('/').unwrap_or_default();
        let collection = entry(&self.collections, within.into());
        let is_one_of_many = {
            let mut asked = collection.asked.lock();
            asked.insert(name.into());
            asked.len() > FEW && !name.contains('%')
        };
        if is_one_of_many && let Some(names) = collection.names.get_or_init(|| self.names(within)).await {
            if !names.contains(name) {
                return Err(refusal(404, "NotFound", &format!("\"{name}\" not found")));
            }
            let listed = collection.of_releases.get_or_init(|| self.of_releases(within)).await;
            if let Some(found) = listed.as_ref().and_then(|all| all.get(name)) {
                return Ok(found.clone());
            }
        }
        self.get(path, "").await
    }

    async fn names(&self, collection: &str) -> Option<HashSet<String>> {
        let mut names = HashSet::new();
        let take =
            |page: Vec<RawObject>| names.extend(page.iter().filter_map(|raw| Some(parse(raw)?.name().to_owned())));
        self.cluster.each_page(Request::get(collection).metadata_only(), take).await.ok().map(|_| names)
    }

    async fn of_releases(&self, collection: &str) -> Option<HashMap<String, Answer>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct List {
            api_version: String,
            kind: String,
            items: Vec<RawObject>,
        }
        let request = Request::get(collection).query("labelSelector", "app.kubernetes.io/managed-by=Helm");
        let List { api_version, kind, items } = self.cluster.send(&request).await.ok()?.json().ok()?;
        let answer = |raw: &RawObject| {
            let mut object = parse(raw)?;
            let fields = object.as_object_mut()?;
            fields.entry("apiVersion").or_insert(api_version.as_str().into());
            fields.entry("kind").or_insert(kind.strip_suffix("List")?.into());
            Some((object.name().to_owned(), Answer::json(&object)))
        };
        items.iter().map(answer).collect()
    }
}

fn parse(raw: &RawObject) -> Option<Value> {
    serde_json::from_str(raw.get()).ok()
}
