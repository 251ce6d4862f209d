//! One deploy of a project or a stack at a time. `docs/formats.md` describes the lease.
//!
//! On one machine a file is locked, which the system frees when a process dies. Between machines there is a lease on
//! the engine: a volume with a number. Only one run can make the next number, so that both renews it and takes it over.

use std::{
    collections::BTreeMap,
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
use ashore_report::{Code, Failure, Reporter};
use ashore_syntax::since;
use ashore_system::actor;
use jiff::Timestamp;
use tokio::{
    sync::oneshot,
    task::JoinHandle,
    time::{Instant, sleep, timeout},
};

use crate::docker::{client::Docker, objects::Labels};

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
        let is_fresh = |labels: &Labels| {
            since(labels.get(RENEWED).and_then(|time| time.parse().ok()), Timestamp::now()) < DURATION
        };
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
            seen.take_if(|(known, _)| *known != (number, labels.get(RUN).cloned()));
            // By this machine's own clock, since the holder's may differ.
            let (_, first_seen) = seen.get_or_insert_with(|| ((number, labels.get(RUN).cloned()), Instant::now()));
            let is_free = number == 0 || lease.is_of_this_machine(&labels) || first_seen.elapsed() >= DURATION;
            if is_free && lease.claim(number + 1).await? {
                break number + 1;
            }
            wait(&format!("a run of {}", labels.get(HOLDER).map_or("another machine", String::as_str))).await?;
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
    fn is_of_this_machine(&self, labels: &Labels) -> bool {
        !self.machine.is_empty() && labels.get(MACHINE) == Some(&self.machine)
    }

    /// By their numbers.
    async fn all(&self) -> Result<BTreeMap<u64, Labels>, Failure> {
        let volumes = self.docker.volumes(&format!("{OF}={}", self.of)).await;
        let volumes = volumes.map_err(|error| error.failure("look for the lock"))?.into_iter();
        Ok(volumes.filter_map(|own| Some((own.name.rsplit_once(".lock-")?.1.parse().ok()?, own.labels))).collect())
    }

    async fn last(&self) -> Result<Option<(u64, Labels)>, Failure> {
        Ok(self.all().await?.pop_last())
    }

    /// False if another run has this number, or a later one.
    async fn claim(&self, number: u64) -> Result<bool, Failure> {
        let (who, now) = (actor::who(), Timestamp::now().to_string());
        let labels = [(OF, &*self.of), (HOLDER, &who), (MACHINE, &self.machine), (RUN, &self.run), (RENEWED, &now)];
        let made = self.docker.create_volume(&self.volume(number), &labels).await;
        if made.map_err(|error| error.failure("take the lock"))?.get(RUN) != Some(&self.run) {
            return Ok(false);
        }
        let numbers: Vec<_> = self.all().await?.into_keys().collect();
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
