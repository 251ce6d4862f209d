//! One deploy of a project or a stack at a time. `docs/formats.md` describes the lease.
//!
//! On one machine a file is locked, which the system frees when a process dies. Between machines there is a lease on
//! the engine: a volume with a number. Only one run can make the next number, so that both renews it and takes it over.

use std::{
    fmt,
    fs::{File, TryLockError},
    io::Write,
    path::PathBuf,
    rc::Rc,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use ashore_engine::Hasher;
use ashore_report::{Code, Failure, Finding, Reporter};
use ashore_syntax::{Json, since};
use ashore_system::actor;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::{
    sync::oneshot,
    task::JoinHandle,
    time::{Instant, sleep, timeout},
};

use crate::docker::cli::{Docker, explain};

const BETWEEN_TRIES: Duration = Duration::from_millis(300);
const RENEWAL: Duration = Duration::from_secs(8);
/// A lease that has not been renewed for this long is that of a run which has died.
const DURATION: Duration = Duration::from_secs(40);
const RELEASE_TIMEOUT: Duration = Duration::from_secs(10);
const OF: &str = "ashore.dev/lock-of";
const HOLDER: &str = "ashore.dev/holder";
const MACHINE: &str = "ashore.dev/machine";
const RUN: &str = "ashore.dev/run";
const RENEWED: &str = "ashore.dev/renewed";

pub(crate) enum LockTarget {
    Project(String),
    Stack(String),
}

impl fmt::Display for LockTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Project(name) => write!(f, "compose-{name}"),
            Self::Stack(name) => write!(f, "stack-{name}"),
        }
    }
}

pub(crate) struct LockGuard {
    name: String,
    is_lost: Arc<AtomicBool>,
    /// Dropping it ends the renewals, and removes the lease.
    release_sender: oneshot::Sender<()>,
    renewals: JoinHandle<()>,
    _file: File,
}

struct Lease {
    docker: Docker,
    of: String,
    /// Random, and kept in the lock's file.
    machine: String,
    run: String,
}

impl LockTarget {
    fn name(&self) -> &str {
        let (Self::Project(name) | Self::Stack(name)) = self;
        name
    }

    /// The targets of a fleet each have their own.
    fn path(&self, docker: &Docker) -> PathBuf {
        let host = docker.host.as_deref().map(|host| format!("-{}", Hasher::of(&host.into()))).unwrap_or_default();
        std::env::temp_dir().join(format!("ashore-{self}{host}.lock"))
    }

    fn lease(&self, docker: &Docker) -> Lease {
        let machine = std::fs::read_to_string(self.path(docker)).unwrap_or_default();
        Lease { docker: docker.clone(), of: self.to_string(), machine, run: format!("{:016x}", fastrand::u64(..)) }
    }

    pub async fn is_taken(&self, docker: &Docker) -> bool {
        if File::open(self.path(docker))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
        {
            return true;
        }
        let lease = self.lease(docker);
        let is_fresh = |labels: &Value| since(labels[RENEWED].time(), Timestamp::now()) < DURATION;
        matches!(lease.last().await, Ok(Some((_, labels))) if !lease.is_of_this_machine(&labels) && is_fresh(&labels))
    }

    pub async fn take(&self, docker: &Docker, max_wait: Duration, reporter: &Reporter) -> Result<LockGuard, Failure> {
        let deadline = Instant::now() + max_wait;
        let wait = async |who: &str| {
            if Instant::now() >= deadline {
                let cause = format!("{who} is deploying {}", self.name());
                return Err(Failure::new(Code::Locked, cause, "wait for that run, or stop it"));
            }
            reporter.stage(format!("waiting for {who}, which is deploying {}", self.name()));
            sleep(BETWEEN_TRIES).await;
            Ok(())
        };
        let path = self.path(docker);
        let cannot = |error: std::io::Error| {
            let cause = format!("{} cannot be locked: {error}", path.display());
            Failure::usage(cause, "set TMPDIR to a folder that you may write to")
        };
        let made =
            File::create_new(&path).and_then(|mut file| write!(file, "{:016x}", fastrand::u64(..)).map(|()| file));
        // A file that another user made can be opened only for reading, which is enough to lock it.
        let file = made.or_else(|_| File::open(&path)).map_err(cannot)?;
        while let Err(refusal) = file.try_lock() {
            match refusal {
                TryLockError::Error(error) => return Err(cannot(error)),
                TryLockError::WouldBlock => wait("another run on this machine").await?,
            }
        }
        let lease = self.lease(docker);
        let mut seen = None;
        let number = loop {
            let (number, labels) = lease.last().await?.unwrap_or_default();
            seen.take_if(|(known, _)| *known != (number, labels[RUN].clone()));
            // By this machine's own clock, since the holder's may differ.
            let (_, first_seen) = seen.get_or_insert_with(|| ((number, labels[RUN].clone()), Instant::now()));
            let is_free = number == 0 || lease.is_of_this_machine(&labels) || first_seen.elapsed() >= DURATION;
            if is_free && lease.claim(number + 1).await? {
                break number + 1;
            }
            wait(&format!("a run of {}", labels[HOLDER].as_str().unwrap_or("another machine"))).await?;
        };
        let (release_sender, release_receiver) = oneshot::channel();
        let is_lost = Arc::<AtomicBool>::default();
        let renewals = tokio::spawn(lease.keep(number, release_receiver, is_lost.clone()));
        Ok(LockGuard { name: self.name().into(), is_lost, release_sender, renewals, _file: file })
    }
}

impl Lease {
    fn volume(&self, number: u64) -> String {
        format!("ashore.{}.lock-{number}", self.of)
    }

    /// Whoever asks holds the file, or has seen it free, so such a run is dead.
    fn is_of_this_machine(&self, labels: &Value) -> bool {
        !self.machine.is_empty() && labels[MACHINE] == self.machine
    }

    async fn numbers(&self) -> Result<Vec<u64>, Failure> {
        let names = self.docker.volumes(&format!("{OF}={}", self.of)).await;
        let names = names.map_err(|error| explain(&error, "look for the lock"))?;
        Ok(names.iter().filter_map(|name| name.rsplit_once(".lock-")?.1.parse().ok()).collect())
    }

    /// Its labels are null if it has been renewed meanwhile.
    async fn last(&self) -> Result<Option<(u64, Value)>, Failure> {
        let Some(number) = self.numbers().await?.into_iter().max() else { return Ok(None) };
        let volume = self.docker.request("GET", &format!("/volumes/{}", self.volume(number)), "").await;
        Ok(Some((number, volume.unwrap_or_default()["Labels"].clone())))
    }

    /// False if another run has this number, or a later one.
    async fn claim(&self, number: u64) -> Result<bool, Failure> {
        let labels =
            json!({OF: self.of, HOLDER: actor::who(), MACHINE: self.machine, RUN: self.run, RENEWED: Timestamp::now()});
        let made = self.docker.create_volume(&self.volume(number), &labels).await.map_err(|said| {
            Finding::new(Code::ProgramFailed, "could not take the lock", "check that you may make volumes")
                .quoting([said])
        })?;
        if made[RUN] != self.run {
            return Ok(false);
        }
        let numbers = self.numbers().await?;
        let is_last = numbers.iter().all(|other| *other <= number);
        let spent = numbers.iter().filter(|other| if is_last { **other < number } else { **other == number });
        drop(self.docker.remove_volumes(&spent.map(|other| self.volume(*other)).collect::<Vec<_>>()).await);
        Ok(is_last)
    }

    async fn keep(self, mut number: u64, mut release_receiver: oneshot::Receiver<()>, is_lost: Arc<AtomicBool>) {
        let mut renewed = Instant::now();
        while timeout(RENEWAL, &mut release_receiver).await.is_err() {
            match self.claim(number + 1).await {
                Ok(true) => {
                    number += 1;
                    renewed = Instant::now();
                }
                Err(_) if renewed.elapsed() + RENEWAL < DURATION => {}
                _ => {
                    is_lost.store(true, SeqCst);
                    return;
                }
            }
        }
        drop(self.docker.remove_volumes(&[self.volume(number)]).await);
    }
}

impl LockGuard {
    pub fn check(&self) -> Result<(), Failure> {
        if !self.is_lost.load(SeqCst) {
            return Ok(());
        }
        let cause = format!("this run has lost the lock of {}, and has stopped writing", self.name);
        Err(Failure::new(Code::LockLost, cause, "see who else deploys it, and run it again when they are done"))
    }

    /// Frees it, unless another part of the run still has it.
    pub async fn release(self: Rc<Self>) {
        if let Some(Self { release_sender, renewals, _file: file, .. }) = Rc::into_inner(self) {
            drop(release_sender);
            drop(timeout(RELEASE_TIMEOUT, renewals).await);
            drop(file);
        }
    }
}
