//! The record of a lone project, or of a stack that has no cluster, in the labels of empty volumes. `docs/formats.md` describes the format.
//!
//! Labels never change, so each save makes a head with the next number, and then removes the one before.

use std::{cell::Cell, collections::BTreeSet, fmt, path::PathBuf, rc::Rc, time::Duration};

use ashore_engine::{Lock, Record, Store};
use ashore_report::{Code, Failure, Reporter, provenance::Stamp};
use ashore_system::actor;
use async_trait::async_trait;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

use crate::docker::{
    host::Host,
    lock::{LockGuard, LockTarget},
};

const VERSION: u64 = 2;
const OF_LABEL: &str = "ashore.dev/record-of";
const VERSION_LABEL: &str = "ashore.dev/version";
const DATA_LABEL: &str = "ashore.dev/data";

pub struct VolumeStore {
    /// The stack's, with its environment's; or `compose.` and the project's.
    name: String,
    host: Rc<Host>,
    lock_target: LockTarget,
    folder: PathBuf,
    reporter: Reporter,
    /// The number of the head that was last seen, or 0.
    head: Cell<u64>,
}

pub(crate) struct HostLock(pub Rc<LockGuard>);

#[async_trait(?Send)]
impl Lock for HostLock {
    fn check(&self) -> Result<(), Failure> {
        self.0.check()
    }

    async fn release(self: Box<Self>) {
        self.0.release().await;
    }
}

impl VolumeStore {
    pub fn of_stack(
        app: &str,
        environment: Option<&str>,
        host: Rc<Host>,
        folder: PathBuf,
        reporter: &Reporter,
    ) -> Self {
        let plain = |name: &str| name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
        let name = environment.map_or_else(|| app.to_owned(), |environment| format!("{app}_{}", plain(environment)));
        let lock_target = LockTarget::Stack(name.clone());
        Self { name, host, lock_target, folder, reporter: reporter.clone(), head: Cell::new(0) }
    }

    pub fn of_project(project: &str, host: Rc<Host>, folder: PathBuf, reporter: &Reporter) -> Self {
        let name = format!("compose.{project}");
        let lock_target = LockTarget::Project(project.into());
        Self { name, host, lock_target, folder, reporter: reporter.clone(), head: Cell::new(0) }
    }

    /// For [`Self::of_stack`]: the environments of `app` that have a record on this engine.
    pub async fn environments_of(app: &str, host: &Host) -> Result<BTreeSet<String>, Failure> {
        let names = host.docker.volume_names(OF_LABEL).await.map_err(|error| error.failure("look for records"))?;
        let prefix = format!("ashore.{app}_");
        Ok(names
            .iter()
            .filter_map(|name| Some(name.strip_prefix(&prefix)?.rsplit_once(".head-")?.0.to_owned()))
            .collect())
    }

    pub async fn exists(&self) -> bool {
        self.last_head().await.is_ok_and(|number| number > 0)
    }

    fn head_name(&self, number: u64) -> String {
        format!("ashore.{}.head-{number}", self.name)
    }

    async fn volumes(&self) -> Result<Vec<String>, Failure> {
        let names = self.host.docker.volume_names(&format!("{OF_LABEL}={}", self.name)).await;
        names.map_err(|error| error.failure(&format!("look for the record of {self}")))
    }

    async fn last_head(&self) -> Result<u64, Failure> {
        let number = |name: &String| name.rsplit_once(".head-")?.1.parse().ok();
        Ok(self.volumes().await?.iter().filter_map(number).max().unwrap_or_default())
    }

    async fn get<T: DeserializeOwned>(&self, volume: &str) -> Result<T, Failure> {
        let unreadable = |cause: String, fix: &str| {
            Failure::new(Code::RecordUnreadable, format!("the record of {self} {cause}"), fix)
        };
        let afresh =
            format!("remove the volumes labelled {OF_LABEL}={} to start a new record; no container is lost", self.name);
        let found = self.host.docker.ask(|api| api.inspect_volume(volume)).await;
        let labels = found.map_err(|error| error.failure(&format!("read the record of {self}")))?.labels;
        let label = |name| labels.get(name).map_or("", String::as_str);
        match label(VERSION_LABEL).parse::<u64>() {
            Ok(later) if later > VERSION => {
                Err(unreadable(format!("has format {later}, and this Ashore reads up to {VERSION}"), "upgrade Ashore"))
            }
            _ => serde_json::from_str(label(DATA_LABEL)).map_err(|_| unreadable("is damaged".into(), &afresh)),
        }
    }

    async fn put(&self, volume: &str, data: &(impl Serialize + ?Sized)) -> Result<(), Failure> {
        let data = serde_json::to_string(data).unwrap_or_default();
        let labels = [(OF_LABEL, &*self.name), (VERSION_LABEL, &VERSION.to_string()), (DATA_LABEL, &data)];
        let made = self.host.docker.create_volume(volume, &labels).await;
        if made.map_err(|error| error.failure(&format!("write the record of {self}")))?.get(DATA_LABEL) == Some(&data) {
            return Ok(());
        }
        Err(Failure::new(
            Code::LockLost,
            format!("someone else has written the record of {self}"),
            "run it again when they are done",
        ))
    }

    async fn remove(&self, volumes: &[String]) -> Result<(), Failure> {
        let removed = self.host.docker.remove_volumes(volumes).await;
        removed.map_err(|error| error.failure(&format!("delete the record of {self}")))
    }
}

impl fmt::Display for VolumeStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.lock_target {
            LockTarget::Project(name) => write!(f, "project {name} on this Docker engine"),
            LockTarget::Stack(name) => write!(f, "app {name} on this Docker engine"),
        }
    }
}

#[async_trait(?Send)]
impl Store for VolumeStore {
    fn is_of_one_unit(&self) -> bool {
        matches!(self.lock_target, LockTarget::Project(_))
    }

    async fn load(&self) -> Result<Option<Record>, Failure> {
        self.head.set(self.last_head().await?);
        if self.head.get() == 0 { Ok(None) } else { self.get(&self.head_name(self.head.get())).await.map(Some) }
    }

    async fn absence(&self) -> Failure {
        let fix = "check the name and DOCKER_HOST; a record begins with the first ashore apply";
        Failure::new(Code::NotFound, format!("there is no record of {self}"), fix)
    }

    async fn is_locked(&self) -> bool {
        self.host.is_locked(&self.lock_target).await
    }

    async fn lock(&self, max_wait: Duration) -> Result<Option<Box<dyn Lock>>, Failure> {
        Ok(Some(Box::new(HostLock(self.host.lock(&self.lock_target, max_wait, &self.reporter).await?))))
    }

    async fn has_moved(&self) -> Result<bool, Failure> {
        Ok(self.last_head().await? != self.head.get())
    }

    async fn stamp(&self) -> Stamp {
        actor::stamp(jiff::Timestamp::now(), &self.folder).await
    }

    async fn save(&self, record: &Record) -> Result<(), Failure> {
        if self.has_moved().await? {
            return Err(Failure::new(
                Code::LockLost,
                format!("someone else has written the record of {self}"),
                "run it again when they are done",
            ));
        }
        self.put(&self.head_name(self.head.get() + 1), record).await?;
        self.head.set(self.head.get() + 1);
        Ok(())
    }

    async fn write(&self, documents: &[Box<RawValue>]) -> Result<Vec<String>, Failure> {
        let name = format!("ashore.{}.{:012x}", self.name, fastrand::u64(..1 << 48));
        self.put(&name, documents).await.map(|()| vec![name])
    }

    async fn read(&self, chunks: &[String]) -> Result<Vec<Value>, Failure> {
        Ok(futures::future::try_join_all(chunks.iter().map(|name| self.get::<Vec<Value>>(name))).await?.concat())
    }

    async fn sweep(&self, record: &Record) {
        let head = self.head_name(self.head.get());
        let mut volumes = self.volumes().await.unwrap_or_default();
        volumes.retain(|name| *name != head && !record.contents().any(|content| content.chunks.contains(name)));
        drop(self.remove(&volumes).await);
    }

    async fn erase(&self) -> Result<(), Failure> {
        self.save(&Record::default()).await?;
        self.sweep(&Record::default()).await;
        self.remove(&[self.head_name(self.head.take())]).await
    }
}
