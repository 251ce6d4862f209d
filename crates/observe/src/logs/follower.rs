//! Follows containers for as long as their pods last.

use std::{collections::HashMap, time::Duration};

use ashore_cluster::{Error, LogPart};
use ashore_health::{
    View,
    model::{ContainerStatus, Pod},
};
use jiff::Timestamp;
use tokio::{
    sync::{mpsc::Sender, watch},
    task::JoinSet,
    time::timeout,
};

use super::reader::{Origin, Reader, Said};
use crate::Session;

/// How long a pod's status may take to tell that a container has ended.
const STATUS_LAG: Duration = Duration::from_secs(3);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// One failure is usual around a restart.
const FAILURES_WORTH_A_NOTE: u32 = 3;

/// The latest run of a container.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Run {
    restarts: u32,
    state: RunState,
    /// A first restart comes at once, and so may have come before the status tells of it.
    may_be_over: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum RunState {
    Running,
    Ended(Option<Timestamp>),
}

impl Run {
    /// `None` until the container has first started.
    pub fn of(pod: &Pod, status: &ContainerStatus) -> Option<Self> {
        let state =
            if status.is_running() { RunState::Running } else { RunState::Ended(status.last_exit()?.finished_at) };
        let may_be_over = match pod.spec.restart_policy.as_str() {
            "Always" => true,
            "OnFailure" => status.last_exit().is_some_and(|exit| !exit.is_success()),
            _ => false,
        };
        Some(Self { restarts: status.restart_count, state, may_be_over })
    }
}

pub(crate) struct Follower {
    session: Session,
    to: Sender<Said>,
    since: Option<Timestamp>,
    /// Those that have read what was there before, and go on from its end.
    ready: HashMap<Origin, Reader>,
    followed: HashMap<Origin, watch::Sender<Run>>,
    tasks: JoinSet<()>,
}

impl Follower {
    pub fn new(session: &Session, since: Option<Timestamp>, to: Sender<Said>) -> Self {
        let (ready, followed, tasks) = Default::default();
        Self { session: session.clone(), to, since, ready, followed, tasks }
    }

    pub(super) fn carry_on(&mut self, readers: Vec<Reader>) {
        self.ready.extend(readers.into_iter().map(|reader| (Origin::clone(&reader.origin), reader)));
    }

    /// Adds `containers`. Each is followed until its pod has gone from `view`, even if its labels change.
    pub fn follow<'a>(&mut self, view: &View, containers: impl Iterator<Item = (&'a Pod, &'a ContainerStatus)>) {
        while self.tasks.try_join_next().is_some() {}
        self.followed.retain(|origin, known| {
            let Some(pod) = view.pod(&origin.pod).found().filter(|pod| origin.is_in(pod)) else { return false };
            if let Some(run) =
                pod.statuses().find(|status| status.name == origin.container).and_then(|status| Run::of(pod, status))
            {
                known.send_if_modified(|old| std::mem::replace(old, run) != run);
            }
            true
        });
        for (pod, status) in containers {
            let origin = Origin::new(pod, &status.name);
            let Some(run) = Run::of(pod, status).filter(|_| !self.followed.contains_key(&origin)) else { continue };
            let reader = self.ready.remove(&origin);
            let reader = reader.unwrap_or_else(|| Reader::new(&self.session, origin.clone(), self.since));
            let (known, runs) = watch::channel(run);
            self.tasks.spawn(follow(reader, runs, self.to.clone()));
            self.followed.insert(origin, known);
        }
    }

    /// No more runs will come. The channel closes when the last has been read, or when the tasks are dropped.
    pub fn wind_down(self) -> JoinSet<()> {
        self.tasks
    }
}

async fn follow(mut reader: Reader, mut runs: watch::Receiver<Run>, to: Sender<Said>) {
    let mut failures = 0;
    loop {
        let run = *runs.borrow_and_update();
        let read_until = match read(&mut reader, &runs, &to).await {
            Ok(()) => Some(reader.session.cluster.now()),
            Err(error) if error.has_code(404) => return,
            Err(error) if error.status().is_some_and(|status| status.is_permission()) => {
                let _ = to.send(Err((reader.origin, error))).await;
                return;
            }
            Err(error) => {
                if failures + 1 == FAILURES_WORTH_A_NOTE {
                    reader
                        .session
                        .reporter
                        .note(format!("the log of {} could not be followed: {error}", reader.origin));
                }
                None
            }
        };
        failures = if read_until.is_some() { 0 } else { failures + 1 };
        let pause = if failures == 0 { STATUS_LAG } else { Duration::from_secs(failures.into()).min(LONGEST_PAUSE) };
        if !has_more(&mut runs, run, read_until, pause).await {
            return;
        }
    }
}

async fn read(reader: &mut Reader, runs: &watch::Receiver<Run>, to: &Sender<Said>) -> Result<(), Error> {
    // Opened first, so that it cannot become the previous one while that is read.
    let current = reader.open(LogPart { follow: true, ..LogPart::default() }).await?;
    let Run { restarts, may_be_over, .. } = *runs.borrow();
    if reader.run.map_or(restarts > 0 || may_be_over, |read| restarts > read) {
        match reader.open(LogPart { previous: true, ..LogPart::default() }).await {
            Ok(previous) => reader.drain(previous, Some(to)).await?,
            // There is none, or the node has removed it.
            Err(error) if error.has_code(400) => {}
            Err(error) => return Err(error),
        }
    }
    reader.run = Some(restarts);
    reader.drain(current, Some(to)).await
}

/// Waits until there may be more to read than `read` gave. A log also ends when a proxy or a kubelet drops it.
async fn has_more(runs: &mut watch::Receiver<Run>, read: Run, until: Option<Timestamp>, pause: Duration) -> bool {
    loop {
        let run = *runs.borrow_and_update();
        let changed = match (run.state, until) {
            _ if run.restarts != read.restarts => return true,
            (RunState::Ended(at), Some(until)) if at.is_none_or(|at| at <= until) => runs.changed().await,
            (RunState::Ended(_), Some(_)) if run != read => return true,
            _ => match timeout(pause, runs.changed()).await {
                Ok(changed) => changed,
                Err(_) => return true,
            },
        };
        if changed.is_err() {
            return false;
        }
    }
}
