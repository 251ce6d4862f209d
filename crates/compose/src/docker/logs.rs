//! The logs of a project's containers, across restarts and rollouts.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    time::Duration,
};

use ashore_report::{Failure, GroupKind, ObjectKey, Reporter, text};
use futures::{StreamExt, stream::FuturesUnordered};
use jiff::{SignedDuration, Timestamp};
use tokio::sync::mpsc::{Sender, channel};

use crate::docker::{
    container::{Container, SERVICE_LABEL},
    events::Events,
    host::Host,
    ssh::MOST_STREAMS,
};

const BATCH: usize = 256;
/// Of a log that is not followed, this many lines at a time are put in the order of their times.
const MOST_SORTED: usize = 200_000;
/// Whoever reads may pause for as long as they like.
const STREAM_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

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
            for (flags, container) in unread {
                self.progress.borrow_mut().insert(container.id().into(), Progress::Reading);
                readers.push(self.read(container, flags));
            }
            if !follow {
                return readers.collect::<Vec<_>>().await.into_iter().collect();
            }
            is_first = false;
            tokio::select! {
                () = events.next(STREAM_TIMEOUT) => {}
                Some(ended) = readers.next() => ended?,
            }
        }
    }

    /// The flags for what is left to read of a container, if anything is.
    fn rest(&self, container: &Container, is_first: bool) -> Option<Vec<String>> {
        match self.progress.borrow().get(container.id()) {
            _ if !container.has_run() => None,
            None if is_first => {
                let since = self.part.since.map(|since| format!("--since={}s", since.as_secs()));
                Some(since.into_iter().chain(self.part.tail.map(|lines| format!("--tail={lines}"))).collect())
            }
            None => Some(Vec::new()),
            Some(Progress::Ended { last, started }) if *started != container.started() => {
                let next = last.and_then(|last| last.checked_add(SignedDuration::from_nanos(1)).ok());
                Some(Vec::from_iter(next.or(container.started()).map(|next| format!("--since={next}"))))
            }
            Some(_) => None,
        }
    }

    async fn read(&self, container: Container, flags: Vec<String>) -> Result<(), Failure> {
        let project = &self.part.project;
        let name = container.name().strip_prefix(&format!("{project}-")).unwrap_or(container.name());
        let key = GroupKind::new("", "Container").named(project, name);
        let last = Cell::new(None);
        let error_line = RefCell::new(String::new());
        let take = async |line: &str| {
            let line = line.trim_end_matches(['\r', '\n']);
            let (time, text) = line.split_once(' ').unwrap_or((line, ""));
            let Ok(time) = time.parse() else {
                error_line.replace(line.into());
                return;
            };
            last.set(last.get().max(Some(time)));
            drop(self.lines.send(LogLine { container: key.clone(), time, text: text.into() }).await);
        };
        let logs = self.host.docker.command(["logs", "--timestamps"]).flag_if(self.part.follow, "--follow");
        let ended = logs.args(flags).args([container.id()]).within(STREAM_TIMEOUT).lines(take).await;
        if !ended.map_err(|error| error.failure(&format!("read the log of {name}")))? {
            self.reporter.note(format!("the log of {name} cannot be read: {}", error_line.borrow()));
        }
        let progress = Progress::Ended { last: last.get(), started: container.started() };
        self.progress.borrow_mut().insert(container.id().into(), progress);
        Ok(())
    }
}
