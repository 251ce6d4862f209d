use std::fmt;

use crate::{Finding, ObjectReport, TargetState};

/// What a run is busy with. The routine ones are for the live view alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stage {
    /// A login plugin may need the terminal.
    Connecting,
    Checking,
    Writing,
    Waiting,
    /// It is Ready, and its requests are being counted.
    Watching,
    /// A fleet's targets are, each in a stage of its own.
    Deploying,
    Pruning,
    Deleting,
    /// Something that is worth a line in a log.
    Notable(String),
}

impl<T: Into<String>> From<T> for Stage {
    fn from(text: T) -> Self {
        Self::Notable(text.into())
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Notable(text) => f.write_str(text),
            routine => f.write_str(&format!("{routine:?}").to_lowercase()),
        }
    }
}

/// Something that happened during a run. The report is the sum of these.
#[derive(Clone, Debug)]
pub enum Event {
    /// Where the run is pointed. No namespace is all of them, and an empty one is a Docker engine, which has none.
    Target { context: String, namespace: Option<String>, app: Option<String> },
    /// The app's revision that the run made, or found in place.
    Revision(u64),
    /// A part of the run begins, such as a step of a stack.
    Heading(String),
    /// What the run is busy with.
    Stage(Stage),
    /// How far the stage has come.
    Progress { done: usize, total: usize },
    /// What was done to an object, or would be.
    Acted(ObjectReport),
    /// How an object is now.
    Observed(ObjectReport),
    /// What a workload was seen to serve. Its health is `Unknown` unless that has made it unhealthy.
    Proved(ObjectReport),
    /// A finding that belongs in the report.
    Found(Finding),
    /// A finding that was just seen and may yet clear.
    Suspected(Finding),
    /// A suspected finding is gone.
    Cleared(Finding),
    /// Something to know that is not a fault, such as a read that was refused.
    Note(String),
    /// A line that a container or a child program printed.
    Output { origin: String, line: String },
    /// Detail for `-v`.
    Trace(String),
    /// A target of a fleet has come to this.
    Turn { target: String, state: TargetState },
    /// An event of one target's own run, which that run's redactor has seen.
    OfTarget { target: String, step: Option<String>, event: Box<Event> },
}
