use crate::{Code, Finding};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    Interrupt,
    Terminate,
    /// The terminal has gone.
    Hangup,
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done,
    /// The cluster refused the change, or the deploy failed.
    Failed,
    /// Bad usage, or a source that cannot be read. Nothing was written.
    BadInput,
    /// The cluster could not be reached, or refused the login.
    Unreachable,
    /// `plan --exit-code` found changes.
    Changes,
    Signalled(Signal),
    /// The exit code of a program that ran in Ashore's place.
    Child(u8),
}

impl Exit {
    pub fn code(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::Failed => 1,
            Self::BadInput => 2,
            Self::Unreachable => 3,
            Self::Changes => 4,
            Self::Signalled(Signal::Interrupt) => 130,
            Self::Signalled(Signal::Terminate) => 143,
            Self::Signalled(Signal::Hangup) => 129,
            Self::Child(code) => code,
        }
    }
}

/// What stops a run. Every error is a finding, so every error has a code, a cause and a fix.
#[derive(Clone, Debug)]
pub struct Failure {
    pub exit: Exit,
    pub findings: Vec<Finding>,
}

impl Failure {
    /// The first failure decides the exit. A later one adds what it alone has found.
    pub fn both(first: Result<(), Self>, second: Result<(), Self>) -> Result<(), Self> {
        let (Err(mut failure), Err(later)) = (first.clone(), &second) else { return first.and(second) };
        let is_new = |found: &&Finding| {
            !failure.findings.iter().any(|known| (known.code, &known.cause) == (found.code, &found.cause))
        };
        let new: Vec<_> = later.findings.iter().filter(is_new).cloned().collect();
        failure.findings.extend(new);
        Err(failure)
    }

    pub fn new(code: Code, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Finding::new(code, cause, fix).into()
    }

    pub fn usage(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(Code::Usage, cause, fix)
    }

    /// Faults in the user's own files, found before any cluster was asked.
    pub fn bad_input(findings: Vec<Finding>) -> Self {
        Self { exit: Exit::BadInput, findings }
    }

    pub fn signalled(signal: Signal, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { exit: Exit::Signalled(signal), findings: vec![Finding::new(Code::Interrupted, cause, fix)] }
    }

    /// For a failure that came before anything was written, and lies with what the user gave.
    pub fn into_bad_input(self) -> Self {
        Self { exit: if self.exit == Exit::Failed { Exit::BadInput } else { self.exit }, ..self }
    }

    /// For a failure that came after a write, since exit 2 says that there was none.
    pub fn after_writing(self) -> Self {
        Self { exit: if self.exit == Exit::BadInput { Exit::Failed } else { self.exit }, ..self }
    }

    /// For a second failure, which must not be taken for the first.
    pub fn in_a_rollback(mut self) -> Self {
        self.findings.iter_mut().for_each(|finding| finding.cause.insert_str(0, "in the rollback, "));
        self
    }

    /// Fails if there is any finding.
    pub fn unless_empty(findings: Vec<Finding>) -> Result<(), Self> {
        if findings.is_empty() { Ok(()) } else { Err(findings.into()) }
    }
}

impl From<Vec<Finding>> for Failure {
    fn from(mut findings: Vec<Finding>) -> Self {
        // A lost connection fails every request in flight, and is still one cause.
        let lost = Finding::is_about_the_connection;
        if let Some(first) = findings.iter().find(|finding| lost(finding)).cloned() {
            findings.retain(|finding| !lost(finding));
            findings.insert(0, Finding { object: None, source: None, ..first });
            return Self { exit: Exit::Unreachable, findings };
        }
        let bad_input = findings
            .iter()
            .any(|finding| matches!(finding.code, Code::Usage | Code::UnreadableSource | Code::MissingProgram));
        Self { exit: if bad_input { Exit::BadInput } else { Exit::Failed }, findings }
    }
}

impl From<Finding> for Failure {
    fn from(finding: Finding) -> Self {
        vec![finding].into()
    }
}

impl From<Box<Finding>> for Failure {
    /// Only the readers of the user's files box a finding.
    fn from(finding: Box<Finding>) -> Self {
        Self::bad_input(vec![*finding])
    }
}
