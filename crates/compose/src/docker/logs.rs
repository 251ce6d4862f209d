//! The logs of a project's containers, across restarts and rollouts.

use std::{cell::RefCell, collections::HashMap, time::Duration};

use ashore_report::{Failure, GroupKind, ObjectKey, Reporter, text};
use futures::{StreamExt, TryStreamExt, stream::FuturesUnordered};
use jiff::{SignedDuration, Timestamp};
use tokio::sync::mpsc::{Sender, channel};

use crate::docker::{
    container::{Container, SERVICE_LABEL},
    error::EngineError,
    events::Events,
    host::Host,
    log_stream::LogRange,
    ssh::MOST_STREAMS,
};

const BATCH: usize = 256;
/// Of a log that is not followed, this many lines at a time are put in the order of their times.
const MOST_SORTED: usize = 200_000;

pub struct LogPart {
    pub project: String,
    pub services: Vec<String>,
    pub follow: bool,
    pub since: Option<Duration>,
    pub tail: Option<u32>,
}

pub struct LogLine {
    /// In the place of a pod, its container, in the place of a namespace the project.
    pub container: ObjectKey,
    pub time: Timestamp,
    pub text: String,
}

/// How far a container's log has been read.
#[derive(Clone, Copy)]
enum Progress {
    Reading,
    /// Up to this line, in the run that `started`.
    Ended {
        last: Option<Timestamp>,
        started: Option<Timestamp>,
    },
}

struct Reader<'a> {
    host: &'a Host,
    part: &'a LogPart,
    reporter: &'a Reporter,
    lines: Sender<LogLine>,
    progress: RefCell<HashMap<String, Progress>>,
}

impl Host {
    /// `print` is given some lines at a time, and returns false once nobody is reading.
    pub async fn logs(
        &self,
        part: &LogPart,
        reporter: &Reporter,
        mut print: impl AsyncFnMut(Vec<LogLine>) -> Result<bool, Failure>,
    ) -> Result<(), Failure> {
        let (sender, mut receiver) = channel(BATCH);
        let read = async move {
            Reader { host: self, part, reporter, lines: sender, progress: RefCell::default() }.read_all().await?;
            std::future::pending().await
        };
        let write = async {
            let mut lines = Vec::new();
            loop {
                let is_over = receiver.recv_many(&mut lines, BATCH).await == 0;
                if is_over || part.follow || lines.len() >= MOST_SORTED {
                    lines.sort_by_key(|line: &LogLine| line.time);
                    if !print(std::mem::take(&mut lines)).await? || is_over {
                        return Ok(());
                    }
                }
            }
        };
        tokio::select! {
            failed = read => failed,
            ended = write => ended,
        }
    }
}

impl Reader<'_> {
    async fn read_all(self) -> Result<(), Failure> {
        let LogPart { project, services, follow, .. } = self.part;
        let docker = &self.host.docker;
        let most = if *follow && self.host.is_over_ssh().await { MOST_STREAMS } else { usize::MAX };
        let events = Events::of(docker, project);
        let mut readers = FuturesUnordered::new();
        let mut is_first = true;
        loop {
            let mut all = docker.containers(project, SERVICE_LABEL, None).await?;
            all.retain(|container| services.iter().any(|name| name == container.label("service")));
            self.progress.borrow_mut().retain(|id, _| all.iter().any(|container| container.id() == id));
            let mut unread: Vec<_> =
                all.into_iter().filter_map(|own| Some((self.rest(&own, is_first)?, own))).collect();
            let waiting = unread.split_off(unread.len().min(most - readers.len()));
            if is_first && !waiting.is_empty() {
                let names = text::list_at_most(3, waiting.iter().map(|(_, container)| container.name()));
                self.reporter
                    .note(format!("over SSH, {most} logs are followed at a time, so not yet those of {names}"));
            }
            for (range, container) in unread {
                self.progress.borrow_mut().insert(container.id().into(), Progress::Reading);
                readers.push(self.read(container, range));
            }
            if !follow {
                return readers.collect::<Vec<_>>().await.into_iter().collect();
            }
            is_first = false;
            tokio::select! {
                () = events.next(None, Duration::MAX) => {}
                Some(ended) = readers.next() => ended?,
            }
        }
    }

    /// What is left to read of a container, if anything is.
    fn rest(&self, container: &Container, is_first: bool) -> Option<LogRange> {
        let all = LogRange { follow: self.part.follow, ..LogRange::default() };
        match self.progress.borrow().get(container.id()) {
            _ if !container.has_run() => None,
            None if is_first => {
                let since = self.part.since.and_then(|since| Timestamp::now().checked_sub(since).ok());
                Some(LogRange { since, tail: self.part.tail.map(|lines| lines as usize), ..all })
            }
            None => Some(all),
            Some(Progress::Ended { last, started }) if *started != container.started() => {
                let next = last.and_then(|last| last.checked_add(SignedDuration::from_nanos(1)).ok());
                Some(LogRange { since: next.or(container.started()), ..all })
            }
            Some(_) => None,
        }
    }

    async fn read(&self, container: Container, range: LogRange) -> Result<(), Failure> {
        let project = &self.part.project;
        let name = container.name().strip_prefix(&format!("{project}-")).unwrap_or(container.name());
        let key = GroupKind::new("", "Container").named(project, name);
        let mut last = None;
        let read = async {
            let mut lines = std::pin::pin!(self.host.docker.log_stream(container.id(), range).await?);
            while let Some((time, text)) = lines.try_next().await? {
                last = last.max(Some(time));
                drop(self.lines.send(LogLine { container: key.clone(), time, text }).await);
            }
            Ok(())
        };
        match read.await {
            Err(error @ EngineError::Unreachable(_)) => return Err(error.failure("read a log")),
            Err(error) => self.reporter.note(format!("the log of {name} cannot be read: {error}")),
            Ok(()) => {}
        }
        self.progress
            .borrow_mut()
            .insert(container.id().into(), Progress::Ended { last, started: container.started() });
        Ok(())
    }
}
