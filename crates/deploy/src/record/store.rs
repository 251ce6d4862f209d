use std::{cell::RefCell, collections::BTreeSet, fmt, path::PathBuf, time::Duration};

use ashore_cluster::{Patch, Request, Resource, Selection};
use ashore_engine::{Amendment, Record, Store};
use ashore_health::model::Json;
use ashore_helm::{CURRENT_REVISIONS, storage_resource};
use ashore_observe::{Session, namespace};
use ashore_report::{Code, Failure, Finding, ObjectKey, provenance::Stamp, text};
use ashore_system::actor;
use async_trait::async_trait;
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json, value::RawValue};

use super::{
    legacy,
    secrets::{CHUNK_BYTES, Secrets, VERSION, pack},
};
use crate::{
    AppId, Options, PreviewApp, app,
    lock::{Lock, Locked},
};

/// The head's keys that hold amendments start with this, and sort in their order.
const AMENDMENT: &str = "then.";
/// What a Secret has room for beside a full `data`.
const MOST_AMENDED_BYTES: usize = 192 << 10;
/// Less than this costs the server nothing to speak of.
const LEAST_FOLDED_BYTES: usize = 4 << 10;

/// The record of an app on a cluster, locked by a Lease.
pub struct SecretStore {
    session: Session,
    secrets: Secrets,
    /// Where the source is, for its git commit.
    folder: PathBuf,
    creates_namespace: bool,
    preview: Option<PreviewApp>,
    head: RefCell<Head>,
}

/// The head as it was last seen.
#[derive(Default)]
struct Head {
    /// Absent while there is no record.
    resource_version: Option<String>,
    /// The chunks that hold the rest of it.
    overflow: Vec<String>,
    saved_bytes: usize,
    amendments: usize,
    amended_bytes: usize,
}

impl Head {
    /// The server rewrites the whole head for each amendment, so they may not pile up.
    /// Folding them in once they outweigh the record keeps the uploads in proportion to them.
    fn has_room_for(&self, bytes: usize) -> bool {
        self.amended_bytes + bytes <= self.saved_bytes.clamp(LEAST_FOLDED_BYTES, MOST_AMENDED_BYTES)
    }
}

impl Secrets {
    /// The record in `head`, its format version, and the chunks that continue it.
    pub async fn open(&self, head: &Value) -> Result<(Record, u64, Vec<String>), Failure> {
        let text = |key| String::from_utf8(self.field(head, key)?).map_err(|_| self.damaged("it is not text"));
        let version = match text("version")?.parse::<u64>() {
            Ok(known @ 1..=VERSION) => known,
            Ok(later) if later > VERSION => {
                let cause =
                    format!("the record of {} has format {later}, and this Ashore reads up to {VERSION}", self.app);
                return Err(Failure::new(Code::RecordUnreadable, cause, "upgrade Ashore"));
            }
            _ => return Err(self.damaged("it has no format version")),
        };
        let overflow: Vec<String> = text("chunks")?.split_whitespace().map(str::to_owned).collect();
        let mut record = match version {
            1 => self.unpack::<legacy::Record>(self.field(head, "data")?, &overflow).await?.into(),
            _ => self.unpack::<Record>(self.field(head, "data")?, &overflow).await?,
        };
        for key in
            head["data"].as_object().into_iter().flat_map(|data| data.keys()).filter(|key| key.starts_with(AMENDMENT))
        {
            record.amend(self.unpack(self.field(head, key)?, &[]).await?);
        }
        Ok((record, version, overflow))
    }
}

impl SecretStore {
    pub fn new(session: &Session, app: AppId, options: &Options) -> Self {
        Self {
            session: session.clone(),
            secrets: Secrets { cluster: session.cluster.clone(), app },
            folder: options.folder.clone(),
            creates_namespace: options.create_namespace,
            preview: options.preview.clone(),
            head: RefCell::default(),
        }
    }

    fn app(&self) -> &AppId {
        &self.secrets.app
    }

    /// Sends a write of the head that sets `data`, and returns the new resourceVersion.
    async fn written(&self, answer: Result<Value, ashore_cluster::Error>, data: &Value) -> Result<String, Failure> {
        let saved = match answer {
            Ok(saved) => saved,
            // A write whose answer was lost conflicts with itself when it is sent again.
            Err(error) if error.has_code(409) => {
                let is_own = |live: &Value| {
                    data.as_object().into_iter().flatten().all(|(key, value)| live["data"][key] == *value)
                };
                self.secrets.head().await?.filter(is_own).ok_or_else(|| {
                    let cause = format!("someone else has written the record of {}", self.app());
                    Failure::new(Code::LockLost, cause, "run it again when they are done")
                })?
            }
            Err(error) => return Err(self.secrets.cannot_write(&error)),
        };
        Ok(saved["metadata"]["resourceVersion"].text().into())
    }

    async fn send(&self, request: Request) -> Result<Value, ashore_cluster::Error> {
        self.session.cluster.send(&request.own_metadata_only()).await?.json()
    }

    /// Those of the whole cluster, as far as they can be read, since `--app` may mean either.
    async fn apps_and_releases(&self) -> Vec<crate::AppId> {
        let (cluster, mut releases) = (&self.session.cluster, Vec::<Value>::new());
        let list_releases = async {
            let current = Selection::default().labelled(CURRENT_REVISIONS);
            let request = Request::list(&storage_resource().ok()?, &current).metadata_only();
            cluster.each_page(request, |page| releases.extend(page)).await.ok()
        };
        let (heads, _) = tokio::join!(Secrets::heads(cluster, ""), list_releases);
        let release = |holder: &Value| crate::AppId {
            name: holder["metadata"]["labels"]["name"].text().into(),
            namespace: holder["metadata"]["namespace"].text().into(),
        };
        heads.into_iter().flatten().map(|(secrets, _)| secrets.app).chain(releases.iter().map(release)).collect()
    }
}

impl fmt::Display for SecretStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.app().fmt(f)
    }
}

#[async_trait(?Send)]
impl Store for SecretStore {
    async fn load(&self) -> Result<Option<Record>, Failure> {
        let Some(head) = self.secrets.head().await? else {
            self.head.take();
            return Ok(None);
        };
        let (mut record, version, overflow) = self.secrets.open(&head).await?;
        if version == 1 {
            legacy::split_into_steps(&mut record, async |chunks| self.read(chunks).await).await?;
        }
        let resource_version = Some(head["metadata"]["resourceVersion"].text().into());
        self.head.replace(Head { resource_version, overflow, ..Head::default() });
        Ok(Some(record))
    }

    async fn absence(&self) -> Failure {
        let (own, known) = (self.app(), self.apps_and_releases().await);
        let homes: BTreeSet<_> = known.iter().filter(|app| app.name == own.name).map(|app| &app.namespace).collect();
        let beside = known.iter().filter(|app| app.namespace == own.namespace).map(|app| app.name.as_str());
        let fix = match homes.first() {
            None => {
                let guess = text::did_you_mean(&own.name, beside);
                format!("check the name and -n; `ashore apps -A{}` lists the apps{guess}", self.session.flags(""))
            }
            Some(only) if homes.len() == 1 => format!("pass -n {only}, where there is one"),
            Some(_) => format!("pass -n with the right one of the namespaces that have one: {}", text::list(homes)),
        };
        Failure::new(Code::NotFound, format!("there is no {self}"), fix)
    }

    fn home(&self) -> Option<(ObjectKey, ObjectKey)> {
        Some((self.secrets.key(&self.app().object_name()), Resource::namespaces().key("", &self.app().namespace)))
    }

    async fn has_home(&self) -> Result<bool, Failure> {
        Ok(!namespace::is_absent(&self.session, &self.app().namespace).await?)
    }

    async fn is_locked(&self) -> bool {
        Lock::is_taken(&self.session.cluster, &Locked::app(self.app())).await
    }

    async fn lock(&self, patience: Duration) -> Result<Option<Box<dyn ashore_engine::Lock>>, Failure> {
        if self.creates_namespace && !self.has_home().await? {
            app::create_namespace(&self.session, &self.app().namespace, self.preview.as_ref()).await?;
        }
        Ok(Lock::acquire(&self.session, &Locked::app(self.app()), &actor::who(), patience)
            .await?
            .map(|lock| Box::new(lock) as _))
    }

    async fn has_moved(&self) -> Result<bool, Failure> {
        let head = self.secrets.head().await?;
        Ok(head.as_ref().map(|head| head["metadata"]["resourceVersion"].text())
            != self.head.borrow().resource_version.as_deref())
    }

    async fn stamp(&self) -> Stamp {
        actor::stamp(self.session.cluster.now(), &self.folder).await
    }

    async fn check_access(&self) -> Vec<Finding> {
        match self.secrets.check_access().await {
            Err(error) if !(self.creates_namespace && error.is_not_found()) => {
                self.secrets.cannot_write(&error).findings
            }
            _ => Vec::new(),
        }
    }

    async fn save(&self, record: &Record) -> Result<(), Failure> {
        let (secrets, packed) = (&self.secrets, pack(record));
        let (first, rest) = packed.split_at(packed.len().min(CHUNK_BYTES));
        let overflow = secrets.write_chunks(rest).await?;
        let (mut head, seen) =
            (secrets.body(&self.app().object_name(), "head", first), self.head.borrow().resource_version.clone());
        head["data"]["chunks"] = STANDARD.encode(overflow.join(" ")).into();
        head["metadata"]["resourceVersion"] = seen.clone().into();
        let request =
            if seen.is_some() { Request::put(secrets.path(head.name()), &head) } else { secrets.create(&head) };
        let resource_version = Some(self.written(self.send(request).await, &head["data"]).await?);
        self.head.replace(Head { resource_version, overflow, saved_bytes: packed.len(), ..Head::default() });
        Ok(())
    }

    async fn amend(&self, record: &Record, amendment: &Amendment) -> Result<(), Failure> {
        let packed = pack(amendment);
        if !self.head.borrow().has_room_for(packed.len()) {
            return self.save(record).await;
        }
        let (seen, number, bytes) = {
            let head = self.head.borrow();
            (head.resource_version.clone(), head.amendments + 1, head.amended_bytes + packed.len())
        };
        let data = json!({format!("{AMENDMENT}{number:05}"): STANDARD.encode(&packed)});
        let patch = json!({"metadata": {"resourceVersion": seen}, "data": data});
        match self.send(Request::patch(self.secrets.path(&self.app().object_name()), Patch::Merge, &patch)).await {
            // The record asks for no more than `update`.
            Err(error) if error.has_code(403) => self.save(record).await,
            answer => {
                let resource_version = Some(self.written(answer, &data).await?);
                let mut head = self.head.borrow_mut();
                (head.resource_version, head.amendments, head.amended_bytes) = (resource_version, number, bytes);
                Ok(())
            }
        }
    }

    async fn write(&self, documents: &[Box<RawValue>]) -> Result<Vec<String>, Failure> {
        self.secrets.write_chunks(&pack(&documents)).await
    }

    async fn read(&self, chunks: &[String]) -> Result<Vec<Value>, Failure> {
        self.secrets.unpack(Vec::new(), chunks).await
    }

    async fn sweep(&self, record: &Record) {
        let overflow = self.head.borrow().overflow.clone();
        self.secrets
            .sweep(record.contents().flat_map(|content| &content.chunks).chain(&overflow).map(String::as_str).collect())
            .await;
    }

    /// The head goes last, so that a run that is killed leaves something to find.
    async fn erase(&self) -> Result<(), Failure> {
        self.save(&Record::default()).await?;
        self.sweep(&Record::default()).await;
        self.secrets.delete(&self.app().object_name()).await.map_err(|error| self.secrets.cannot_write(&error))?;
        self.head.take();
        Ok(())
    }
}
