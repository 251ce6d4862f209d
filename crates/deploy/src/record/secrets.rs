//! The Secrets of one record: a head that is swapped whole or added to, and chunks that never change.

use std::{
    collections::BTreeSet,
    io::{Read, Write},
};

use ashore_cluster::{Cluster, Error, Request, Resource, Selection};
use ashore_health::model::Json;
use ashore_report::{Code, Failure, ObjectKey};
use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use futures::future::{join_all, try_join_all};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{AppId, refusal::missing_namespace};

/// Its value is `head` or `chunk`.
const RECORD_LABEL: &str = "ashore.dev/record";
const OF_LABEL: &str = "ashore.dev/record-of";
pub(super) const VERSION: u64 = 2;
/// A Secret holds 1 MiB.
pub(super) const CHUNK_BYTES: usize = 768 << 10;
const LARGEST_UNPACKED: u64 = 1 << 30;

pub(crate) struct Secrets {
    pub cluster: Cluster,
    pub app: AppId,
}

impl Secrets {
    /// The head of each record in `namespace`, or in all of them.
    pub async fn heads(cluster: &Cluster, namespace: &str) -> Result<Vec<(Self, Value)>, Failure> {
        let selection = Selection::namespace(namespace).labelled(format!("{RECORD_LABEL}=head"));
        let heads = cluster
            .list(&Resource::secrets(), &selection)
            .await
            .map_err(|error| error.failure("list the records of apps"))?;
        let app = |head: &Value| AppId {
            name: head["metadata"]["labels"][OF_LABEL].text().into(),
            namespace: head["metadata"]["namespace"].text().into(),
        };
        Ok(heads.into_iter().map(|head| (Self { cluster: cluster.clone(), app: app(&head) }, head)).collect())
    }

    pub async fn head(&self) -> Result<Option<Value>, Failure> {
        self.secret(&self.app.object_name()).await
    }

    /// Whether the server would take a record.
    pub(super) async fn check_access(&self) -> Result<(), Error> {
        self.cluster.send(&self.create(&self.body(&self.chunk_name(), "chunk", &[])).dry_run()).await.map(drop)
    }

    /// Deletes the chunks that are not `named`: those of forgotten revisions and of killed runs.
    pub(super) async fn sweep(&self, named: BTreeSet<&str>) {
        let selection = Selection::namespace(&self.app.namespace)
            .labelled(format!("{RECORD_LABEL}=chunk,{OF_LABEL}={}", self.app.name));
        let mut chunks = Vec::<Value>::new();
        let _ = self
            .cluster
            .each_page(Request::list(&Resource::secrets(), &selection).metadata_only(), |page| chunks.extend(page))
            .await;
        join_all(chunks.iter().filter(|chunk| !named.contains(chunk.name())).map(|chunk| self.delete(chunk.name())))
            .await;
    }

    pub(super) async fn delete(&self, name: &str) -> Result<(), Error> {
        match self.cluster.send(&Request::delete(self.path(name), &json!({}))).await {
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(()),
        }
    }

    /// Random, so that no name says anything of what the chunk holds.
    fn chunk_name(&self) -> String {
        format!("{}.{:012x}", self.app.object_name(), fastrand::u64(..1 << 48))
    }

    pub(super) async fn write_chunks(&self, packed: &[u8]) -> Result<Vec<String>, Failure> {
        let write = async |bytes: &[u8]| {
            let name = self.chunk_name();
            let mut chunk = self.body(&name, "chunk", bytes);
            chunk["immutable"] = true.into();
            match self.cluster.send(&self.create(&chunk)).await {
                Err(error) if error.status().is_none_or(|status| status.reason != "AlreadyExists") => {
                    Err(self.cannot_write(&error))
                }
                _ => Ok(name),
            }
        };
        try_join_all(packed.chunks(CHUNK_BYTES).map(write)).await
    }

    /// What `packed` and then `chunks` hold.
    pub async fn unpack<T: DeserializeOwned>(&self, mut packed: Vec<u8>, chunks: &[String]) -> Result<T, Failure> {
        for (name, chunk) in chunks.iter().zip(try_join_all(chunks.iter().map(|name| self.secret(name))).await?) {
            packed.extend(
                self.field(&chunk.ok_or_else(|| self.damaged(&format!("its Secret {name} is gone")))?, "data")?,
            );
        }
        let mut json = Vec::new();
        let mut unpacker = GzDecoder::new(packed.as_slice()).take(LARGEST_UNPACKED);
        unpacker.read_to_end(&mut json).map_err(|_| self.damaged("it is not gzip"))?;
        serde_json::from_slice(&json).map_err(|_| self.damaged("it is not what Ashore writes"))
    }

    pub(super) fn field(&self, secret: &Value, key: &str) -> Result<Vec<u8>, Failure> {
        STANDARD.decode(secret["data"][key].text()).map_err(|_| self.damaged("it is not base64"))
    }

    pub(super) fn body(&self, name: &str, part: &str, bytes: &[u8]) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "type": "ashore.dev/record",
            "metadata": {"name": name, "labels": {RECORD_LABEL: part, OF_LABEL: self.app.name}},
            "data": {"version": STANDARD.encode(VERSION.to_string()), "data": STANDARD.encode(bytes)},
        })
    }

    pub(super) fn create(&self, secret: &Value) -> Request {
        Request::post(Resource::secrets().collection_path(&self.app.namespace), secret)
    }

    pub(super) fn key(&self, name: &str) -> ObjectKey {
        Resource::secrets().key(&self.app.namespace, name)
    }

    pub(super) fn path(&self, name: &str) -> String {
        Resource::secrets().path(&self.key(name))
    }

    async fn secret(&self, name: &str) -> Result<Option<Value>, Failure> {
        let found = self.cluster.get(&Resource::secrets(), &self.key(name)).await;
        found.map_err(|error| error.failure(&format!("read the record of {}", self.app)))
    }

    pub(super) fn cannot_write(&self, error: &Error) -> Failure {
        match error.status() {
            Some(status) if status.details.kind == "namespaces" && error.is_not_found() => {
                missing_namespace(&self.app.namespace).into()
            }
            _ => error.failure(&format!("write the record of {}", self.app)),
        }
    }

    pub(super) fn damaged(&self, problem: &str) -> Failure {
        let fix = format!(
            "restore it from a backup, or delete Secret {} to start a new record; that loses the history, but no deployed object",
            self.app.object_name()
        );
        Failure::new(Code::RecordUnreadable, format!("the record of {} is damaged: {problem}", self.app), fix)
    }
}

pub(super) fn pack(value: &impl Serialize) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(3));
    // Neither can fail: the keys are strings, and the output is memory.
    let _ = encoder.write_all(&serde_json::to_vec(value).unwrap_or_default());
    encoder.finish().unwrap_or_default()
}
