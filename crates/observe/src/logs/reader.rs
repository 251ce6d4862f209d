//! Reads the log of one container, over any number of runs and connections.

use std::sync::Arc;

use ashore_cluster::{Error, Log, LogEntry, LogPart};
use ashore_health::model::Pod;
use ashore_report::ObjectKey;
use jiff::Timestamp;
use tokio::sync::mpsc::Sender;

use super::cursor::Cursor;
use crate::Session;

/// One container of one pod.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    pub pod: ObjectKey,
    /// A StatefulSet gives the same name to one pod after another.
    uid: String,
    pub container: String,
}

/// As the container printed it, and so not yet masked.
pub struct Line {
    pub origin: Arc<Origin>,
    pub time: Timestamp,
    pub text: String,
}

/// The lines of some containers, and the faults that end the reading of one.
pub(crate) type Said = Result<Line, (Arc<Origin>, Error)>;

pub(super) struct Reader {
    pub session: Session,
    pub origin: Arc<Origin>,
    /// The run that it has last opened, by the count of restarts.
    pub run: Option<u32>,
    since: Option<Timestamp>,
    cursor: Cursor,
}

impl Origin {
    /// One that is in no pod.
    pub fn alone(container: ObjectKey) -> Self {
        Self { pod: container, uid: String::new(), container: String::new() }
    }

    pub(crate) fn new(pod: &Pod, container: &str) -> Self {
        Self { pod: pod.key(), uid: pod.metadata.uid.clone(), container: container.into() }
    }

    pub(super) fn is_in(&self, pod: &Pod) -> bool {
        self.uid == pod.metadata.uid
    }
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let slash = if self.container.is_empty() { "" } else { "/" };
        write!(f, "{}{slash}{}", self.pod.name, self.container)
    }
}

impl Reader {
    pub fn new(session: &Session, origin: Origin, since: Option<Timestamp>) -> Self {
        Self { session: session.clone(), origin: origin.into(), run: None, since, cursor: Cursor::default() }
    }

    /// From where it left off, if it has read any line.
    pub async fn open(&self, part: LogPart) -> Result<Log, Error> {
        let part = match self.cursor.time() {
            Some(time) => LogPart { since: Some(time), tail: None, ..part },
            None => LogPart { since: self.since, ..part },
        };
        self.session.cluster.open_log(&self.origin.pod, &self.origin.container, part).await
    }

    /// Sends on the new lines of `log`, or with nobody to send them to, only moves past them.
    pub async fn drain(&mut self, mut log: Log, to: Option<&Sender<Said>>) -> Result<(), Error> {
        self.cursor.rewind();
        while let Some(entry) = log.next().await? {
            match entry {
                LogEntry::Printed(time, text) if self.cursor.admits(time) => {
                    let Some(to) = to.filter(|_| self.since.is_none_or(|since| time >= since)) else { continue };
                    if to.send(Ok(Line { origin: self.origin.clone(), time, text })).await.is_err() {
                        break;
                    }
                }
                LogEntry::Printed(..) => {}
                // A node removes a log soon after its container ends, which is no loss to one who was reading it.
                LogEntry::Remark(said) if said.starts_with("unable to retrieve container logs") => {
                    if self.cursor.time().is_none() {
                        self.session.reporter.note(format!("the node has removed a log of {}", self.origin));
                    }
                }
                LogEntry::Remark(said) => {
                    let said = ashore_report::text::shorten(&said, 200);
                    self.session.reporter.note(format!("the node of {} says: {said}", self.origin));
                }
            }
        }
        Ok(())
    }
}
