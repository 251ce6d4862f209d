//! The revisions of a release, in Secrets or ConfigMaps. `docs/formats.md` describes what Ashore adds.

use std::io::{BufWriter, Read};

use ashore_cluster::{Cluster, Error, Request, Resource, Selection};
use ashore_engine::{Content, Environment, Hasher, Named};
use ashore_health::model::Json;
use ashore_helm::{Release, Revision, Status, storage_resource};
use ashore_report::{
    Code, Failure,
    provenance::{Artifacts, RecordedFinding, Stamp},
};
use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use futures::future::try_join_all;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use ashore_deploy::AppId;

const LARGEST_UNPACKED: u64 = 1 << 28;
/// That of a Secret's or ConfigMap's data.
pub(crate) const LARGEST_PACKED: usize = 1 << 20;
const MARKS: &str = "ashore";
const MARKS_VERSION: u64 = 1;
/// The label of the revisions that list secrets, so that a command which names no release need not read the others.
pub(crate) const HAS_SECRETS: &str = "ashore.dev/has-secrets";
/// The labels that name the app of which the release is a part. Helm carries labels over to its own revisions.
const APP: [&str; 2] = ["ashore.dev/release-of", "ashore.dev/release-of-namespace"];
/// What comes before each document at the end of a manifest that has left the chart, and is yet to be pruned.
pub(crate) const UNPRUNED: &str = "\n---\n# Not yet pruned\n";

/// What Ashore notes in a revision. Helm passes over it, and drops it whenever it writes that revision itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Marks {
    version: u64,
    /// What was sent for each object, and what the server answered.
    pub objects: Vec<Named>,
    /// What has left the chart, and could not go yet.
    pub kept: Vec<Named>,
    /// It is an install that was cut off, or has hooks left to run, so the next deploy is an install too.
    pub is_unfinished_install: bool,
    /// It is an install that has not got past its first hooks, so none of its objects is on the cluster.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_written_nothing: bool,
    /// It was deployed, and has not been seen healthy.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_unverified: bool,
    /// It was stopped by a signal or a lost connection, and so has no verdict.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_interrupted: bool,
    /// It restarted the workloads whose configuration it changed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub restarts: bool,
    pub rollback_to: Option<u64>,
    /// That of the stack or the helmfile that deployed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub environment: Option<Environment>,
    /// The names of its values files.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub values_files: Vec<String>,
    /// What was seen, if it was Ready and did not serve.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub serving: Option<ashore_report::ServingEvidence>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stamp: Option<Stamp>,
    #[serde(flatten)]
    pub artifacts: Artifacts,
    /// The errors that ended it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<RecordedFinding>,
}

/// A revision, and the object that holds it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stored {
    pub revision: Revision,
    /// Present if Ashore was the last to write it.
    pub marks: Option<Marks>,
    /// The documents of what is yet to be pruned. Helm's rollback and uninstall go by the manifest, so they are stored in that.
    pub unpruned: String,
    /// That of its holder. Null until it has one.
    metadata: Value,
}

/// What a run needs of a release's history.
#[derive(Clone, Default)]
pub(crate) struct Recent {
    /// Oldest first: the last good revision, any other that is deployed, and all after those.
    pub revisions: Vec<Stored>,
    /// The numbers of all that are kept.
    pub numbers: Vec<u64>,
    versions: Vec<String>,
}

impl Stored {
    /// The revision that follows `last`, with the labels that users have given that one.
    pub fn after(last: Option<&Self>, mut revision: Revision) -> Self {
        revision.version = last.map_or(1, |last| last.number().saturating_add(1));
        let labels = last.map_or(Value::Null, |last| last.metadata["labels"].clone());
        Self { revision, marks: None, unpruned: String::new(), metadata: json!({"labels": labels}) }
    }

    pub fn number(&self) -> u64 {
        self.revision.version
    }

    pub fn status(&self) -> Status {
        self.revision.info.status
    }

    pub fn is_held(&self) -> bool {
        self.metadata["resourceVersion"].is_string()
    }

    pub fn has_written_nothing(&self) -> bool {
        self.marks.as_ref().is_some_and(|marks| marks.has_written_nothing)
    }

    pub fn is_unverified(&self) -> bool {
        self.marks.as_ref().is_some_and(|marks| marks.is_unverified)
    }

    /// Whether Ashore began it, and never came to a verdict.
    pub fn was_cut_off(&self) -> bool {
        self.marks.as_ref().is_some_and(|marks| marks.was_interrupted || self.status().is_pending())
    }

    pub fn app(&self) -> Option<AppId> {
        let [name, namespace] = APP.map(|label| self.metadata["labels"][label].as_str().map(str::to_owned));
        Some(AppId { name: name?, namespace: namespace? })
    }

    pub fn set_app(&mut self, app: &AppId) {
        for (label, value) in APP.into_iter().zip([&app.name, &app.namespace]) {
            self.metadata["labels"][label] = value.as_str().into();
        }
    }

    /// Whether a record's `digest` is of this revision. That of a failed one may count what it had yet to prune.
    pub fn has_digest(&self, digest: &str) -> bool {
        let whole = || {
            let mut whole = self.revision.clone();
            whole.manifest += &self.unpruned;
            whole
        };
        digest.starts_with(&self.digest())
            || (!self.unpruned.is_empty() && digest.starts_with(&Hasher::of(&whole().identity())))
    }

    /// With what is yet to be pruned.
    pub fn whole_manifest(&self) -> String {
        format!("{}{}", self.revision.manifest, self.unpruned)
    }

    pub fn values_files(&self) -> &[String] {
        self.marks.as_ref().map_or(&[], |marks| &marks.values_files)
    }

    pub fn marks_mut(&mut self) -> &mut Marks {
        self.marks.get_or_insert_default()
    }

    pub fn digest(&self) -> String {
        Hasher::of(&self.revision.identity())
    }

    pub fn content(&self) -> Content {
        Content { digest: self.digest(), revision: Some(self.number()), ..Content::default() }
    }

    /// The hashes only save time, so they give way where there is no room for them.
    pub fn pack(&mut self) -> String {
        let length = self.revision.manifest.len();
        self.revision.manifest += &self.unpruned;
        let mut pack = |marks: Marks, level| {
            self.revision.set_field(MARKS, &Marks { version: MARKS_VERSION, ..marks });
            let mut packer = BufWriter::new(GzEncoder::new(Vec::new(), level));
            // It cannot fail: the output is memory.
            let _ = serde_json::to_writer(&mut packer, &self.revision);
            STANDARD.encode(packer.into_inner().ok().and_then(|packer| packer.finish().ok()).unwrap_or_default())
        };
        let marks = self.marks.clone().unwrap_or_default();
        let mut packed = pack(marks.clone(), Compression::default());
        if packed.len() > LARGEST_PACKED {
            packed = pack(Marks { objects: Vec::new(), ..marks }, Compression::best());
        }
        self.revision.manifest.truncate(length);
        packed
    }

    pub fn open(holder: &Value) -> Result<Self, Failure> {
        let unpack = || {
            let mut packed = STANDARD.decode(holder["data"]["release"].text()).ok()?;
            if holder["kind"] == "Secret" {
                packed = STANDARD.decode(packed).ok()?;
            }
            let mut json = Vec::new();
            GzDecoder::new(packed.as_slice()).take(LARGEST_UNPACKED).read_to_end(&mut json).ok()?;
            serde_json::from_slice::<Revision>(&json).ok()
        };
        let mut revision = unpack().ok_or_else(|| {
            let cause = format!("{} is not what Helm writes for a release", holder.name());
            Failure::new(Code::RecordUnreadable, cause, "restore it from a backup, or delete it")
        })?;
        let marks = revision.field::<Marks>(MARKS).filter(|marks| marks.version == MARKS_VERSION);
        let unpruned =
            revision.manifest.find(UNPRUNED).map(|start| revision.manifest.split_off(start)).unwrap_or_default();
        Ok(Self { revision, marks, unpruned, metadata: holder["metadata"].clone() })
    }
}

impl Recent {
    pub fn last(&self) -> Option<&Stored> {
        self.revisions.last()
    }

    /// The revisions whose objects may be on the cluster.
    pub fn in_effect(&self) -> &[Stored] {
        let gone =
            self.revisions.iter().rposition(|stored| !stored.status().is_installed()).map(|position| position + 1);
        let good = self.revisions.iter().rposition(|stored| stored.status().is_good());
        &self.revisions[gone.max(good).unwrap_or_default()..]
    }

    pub fn last_good(&self) -> Option<&Stored> {
        self.in_effect().first().filter(|stored| stored.status().is_good())
    }
}

pub(crate) struct Store<'a> {
    cluster: &'a Cluster,
    release: &'a Release,
    resource: Resource,
}

/// Helm would reach another server by these, or act as someone else.
fn check_connection_variables(cluster: &Cluster) -> Result<(), Failure> {
    let connection = cluster.connection();
    for (name, in_use, flag) in [
        ("HELM_KUBEAPISERVER", String::new(), "choose the cluster with --context"),
        ("HELM_KUBETOKEN", String::new(), "put the token in a kubeconfig"),
        ("HELM_KUBEASUSER", connection.impersonate.clone().unwrap_or_default(), "pass --as"),
        ("HELM_KUBEASGROUPS", connection.impersonate_groups.join(","), "pass --as-group"),
    ] {
        if std::env::var(name).is_ok_and(|value| !value.is_empty() && value != in_use) {
            let cause = format!("{name} would make Helm connect differently from context {}", cluster.context());
            return Err(Failure::usage(cause, format!("unset it, and {flag}")));
        }
    }
    Ok(())
}

fn number_of(holder: &Value) -> u64 {
    holder["metadata"]["labels"]["version"].text().parse().unwrap_or_default()
}

fn versions_of(heads: &[Value]) -> Vec<String> {
    heads.iter().map(|head| head["metadata"]["resourceVersion"].text().into()).collect()
}

impl<'a> Store<'a> {
    pub fn new(cluster: &'a Cluster, release: &'a Release) -> Result<Self, Failure> {
        check_connection_variables(cluster)?;
        Ok(Self { cluster, release, resource: storage_resource()? })
    }

    fn selection(&self, more: &str) -> Selection {
        Selection::namespace(&self.release.namespace).labelled(format!("owner=helm,name={}{more}", self.release.name))
    }

    async fn list(&self, more: &str) -> Result<Vec<Value>, Failure> {
        self.cluster.list(&self.resource, &self.selection(more)).await.map_err(|error| self.cannot("read", &error))
    }

    /// The metadata of every holder, oldest first.
    async fn heads(&self) -> Result<Vec<Value>, Failure> {
        let (request, mut heads) =
            (Request::list(&self.resource, &self.selection("")).metadata_only(), Vec::<Value>::new());
        self.cluster
            .each_page(request, |page| heads.extend(page))
            .await
            .map_err(|error| self.cannot("read", &error))?;
        heads.sort_by_key(number_of);
        Ok(heads)
    }

    pub async fn numbers(&self) -> Result<Vec<u64>, Failure> {
        Ok(self.heads().await?.iter().map(number_of).collect())
    }

    /// Oldest first.
    pub async fn all(&self) -> Result<Vec<Stored>, Failure> {
        let mut revisions = self.list("").await?.iter().map(Stored::open).collect::<Result<Vec<_>, _>>()?;
        revisions.sort_by_key(Stored::number);
        self.register_secrets(&revisions);
        Ok(revisions)
    }

    fn register_secrets(&self, revisions: &[Stored]) {
        for stored in revisions {
            stored.revision.register_secrets(self.cluster.reporter());
        }
        // A revision with a stamp was stored by a version of Ashore that lists its secrets, if it has any.
        let has_a_stamp = |last: &Stored| last.marks.as_ref().is_some_and(|marks| marks.stamp.is_some());
        if revisions.last().is_some_and(|last| !has_a_stamp(last) && last.revision.listed_secrets().is_none()) {
            self.cluster.reporter().register_unlisted_revision();
        }
    }

    pub async fn recent(&self) -> Result<Recent, Failure> {
        let (heads, listed) = tokio::try_join!(self.heads(), self.list(",status!=superseded"))?;
        let is = |head: &Value, status: Status| head["metadata"]["labels"]["status"] == status.to_string();
        let good = heads.iter().rposition(|head| is(head, Status::Deployed) || is(head, Status::Superseded));
        let needed =
            heads.iter().enumerate().filter(|(position, head)| Some(*position) >= good || is(head, Status::Deployed));
        let read = async |(_, head): (usize, &Value)| {
            if let Some(holder) = listed
                .iter()
                .find(|holder| holder["metadata"]["resourceVersion"] == head["metadata"]["resourceVersion"])
            {
                return Stored::open(holder).map(Some);
            }
            let holder =
                self.cluster.get(&self.resource, &self.resource.key(&self.release.namespace, head.name())).await;
            holder.map_err(|error| self.cannot("read", &error))?.as_ref().map(Stored::open).transpose()
        };
        let revisions: Vec<_> = try_join_all(needed.map(read)).await?.into_iter().flatten().collect();
        self.register_secrets(&revisions);
        Ok(Recent { revisions, numbers: heads.iter().map(number_of).collect(), versions: versions_of(&heads) })
    }

    /// Fails if `number` is the last revision no longer. Helm's rollback takes no notice of a pending revision or of a Lease.
    pub async fn check_is_last(&self, number: u64) -> Result<(), Failure> {
        match self.numbers().await?.pop() {
            Some(last) if last == number => Ok(()),
            last => Err(self.overtaken(last.unwrap_or(number).max(number))),
        }
    }

    pub async fn has_moved(&self, since: &Recent) -> Result<bool, Failure> {
        Ok(versions_of(&self.heads().await?) != since.versions)
    }

    pub fn holder(&self, stored: &mut Stored) -> Value {
        let (packed, mut metadata) = (stored.pack(), stored.metadata.clone());
        let now = self.cluster.now().as_second().to_string();
        let (name, status, number) =
            (self.release.name.clone(), stored.status().to_string(), stored.number().to_string());
        for (label, value) in
            [("name", name), ("owner", "helm".into()), ("status", status), ("version", number), ("modifiedAt", now)]
        {
            metadata["labels"][label] = value.into();
        }
        metadata["name"] = self.key(stored.number()).name.into();
        let mut holder = json!({"apiVersion": "v1", "kind": self.resource.kind.kind, "metadata": metadata});
        if self.resource == Resource::secrets() {
            (holder["type"], holder["data"]["release"]) = ("helm.sh/release.v1".into(), STANDARD.encode(packed).into());
        } else {
            holder["data"]["release"] = packed.into();
        }
        holder
    }

    /// Makes its holder, or replaces it. It fails if someone else has done either since it was read.
    pub async fn save(&self, stored: &mut Stored) -> Result<(), Failure> {
        if !stored.is_held() && stored.revision.list_secrets(self.cluster.reporter()) {
            stored.metadata["labels"][HAS_SECRETS] = "true".into();
        }
        let (holder, key) = (self.holder(stored), self.key(stored.number()));
        let request = match stored.is_held() {
            true => Request::put(self.resource.path(&key), &holder),
            false => Request::post(self.resource.collection_path(&key.namespace), &holder),
        };
        let sent = self.cluster.send(&request.query("fieldManager", "helm").own_metadata_only()).await;
        let saved: Value = match sent.and_then(|reply| reply.json()) {
            Ok(saved) => saved,
            Err(error) if error.has_code(409) || (error.has_code(404) && stored.is_held()) => {
                // A write whose answer was lost conflicts with itself when it is sent again.
                let live = self
                    .cluster
                    .get::<Value>(&self.resource, &key)
                    .await
                    .map_err(|error| self.cannot("read", &error))?;
                live.filter(|live| live["data"] == holder["data"]).ok_or_else(|| self.overtaken(stored.number()))?
            }
            Err(error) => return Err(self.cannot("write", &error)),
        };
        stored.metadata = saved["metadata"].clone();
        Ok(())
    }

    /// Why a revision could not be stored, without storing one.
    pub async fn check_access(&self) -> Option<Failure> {
        let holder = self.holder(&mut Stored::default());
        let request = Request::post(self.resource.collection_path(&self.release.namespace), &holder).dry_run();
        let error = self.cluster.send(&request).await.err().filter(|error| error.has_code(403))?;
        Some(self.cannot("write", &error))
    }

    pub async fn delete(&self, numbers: &[u64]) -> Result<(), Failure> {
        let delete = async |number: &u64| match self
            .cluster
            .send(&Request::delete(self.resource.path(&self.key(*number)), &json!({})))
            .await
        {
            Err(error) if !error.is_not_found() => Err(self.cannot("delete", &error)),
            _ => Ok(()),
        };
        try_join_all(numbers.iter().map(delete)).await.map(drop)
    }

    pub fn overtaken(&self, number: u64) -> Failure {
        let cause = format!("someone else has written revision {number} of {} meanwhile", self.release);
        Failure::new(Code::LockLost, cause, "run it again when they are done")
    }

    fn key(&self, number: u64) -> ashore_report::ObjectKey {
        self.resource.key(&self.release.namespace, &format!("sh.helm.release.v1.{}.v{number}", self.release.name))
    }

    fn cannot(&self, verb: &str, error: &Error) -> Failure {
        error.failure(&format!("{verb} the revisions of {}", self.release))
    }
}

#[cfg(test)]
mod tests {
    use Status::*;

    use super::*;

    #[test]
    fn what_is_in_effect_starts_at_the_last_good_revision_since_any_uninstall() {
        for (statuses, count, has_a_good_one) in [
            (&[][..], 0, false),
            (&[Deployed], 1, true),
            (&[Deployed, Failed, PendingUpgrade], 3, true),
            (&[Deployed, Deployed], 1, true),
            (&[Failed, Failed], 2, false),
            (&[Superseded, Uninstalled], 0, false),
            (&[Superseded, Uninstalled, Failed], 1, false),
        ] {
            let stored = |status: &Status| {
                let mut stored = Stored::default();
                stored.revision.info.status = *status;
                stored
            };
            let recent = Recent { revisions: statuses.iter().map(stored).collect(), ..Recent::default() };
            assert_eq!(
                (recent.in_effect().len(), recent.last_good().is_some()),
                (count, has_a_good_one),
                "{statuses:?}"
            );
        }
    }
}
