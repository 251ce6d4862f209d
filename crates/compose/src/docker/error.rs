//! What goes wrong between Ashore and a Docker engine.

use std::error::Error;

use ashore_report::{Code, Failure, Finding};
use ashore_system::ProgramError;

use crate::project::warnings::NOT_SET;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum EngineError {
    /// No answer came, or only a part of one.
    #[error("{0}")]
    Unreachable(String),
    #[error("{message}")]
    Refused { status: u16, message: String },
    #[error("its answer cannot be read: {0}")]
    Unreadable(String),
}

impl EngineError {
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused { status: 404, .. })
    }

    /// With the innermost of its causes, which is the one that says something.
    pub fn lost(error: &(dyn Error + 'static)) -> Self {
        let innermost = std::iter::successors(Some(error), |own| (*own).source()).last();
        Self::Unreachable(innermost.unwrap_or(error).to_string())
    }

    /// For a request that was meant to do `what`, such as "list the project's volumes".
    pub fn finding(&self, what: &str) -> Finding {
        if let Self::Unreachable(reason) = self {
            return unreachable(vec![reason.clone()]);
        }
        let fix = "correct what the engine says above; a proxy in front of its socket must allow that request";
        Finding::new(Code::ProgramFailed, format!("could not {what}"), fix).quoting([self.to_string()])
    }

    pub fn failure(&self, what: &str) -> Failure {
        self.finding(what).into()
    }
}

impl From<bollard::errors::Error> for EngineError {
    fn from(error: bollard::errors::Error) -> Self {
        use bollard::errors::Error::*;
        match error {
            DockerResponseServerError { status_code, message } => Self::Refused { status: status_code, message },
            DockerStreamError { error } => Self::Refused { status: 500, message: error },
            IOError { err } => Self::lost(&err),
            HyperResponseError { .. } | RequestTimeoutError => Self::lost(&error),
            other => Self::Unreadable(other.to_string()),
        }
    }
}

/// `None` for what the engine does not have.
pub(crate) fn if_found<T>(answer: Result<T, EngineError>) -> Result<Option<T>, EngineError> {
    match answer {
        Err(error) if error.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}

/// The finding for a docker command that failed. A lost engine is the cause, whatever was being done.
pub(crate) fn explain(error: &ProgramError, what: &str) -> Finding {
    // Compose says so too of the requests that it drops once another has been refused.
    let is_cut_off = !error.said().contains("Error response from daemon")
        && ["connect to the Docker daemon", "connect to the docker API", "error during connect"]
            .iter()
            .any(|words| error.said().contains(words));
    let mut finding = error.finding(what);
    finding.evidence.retain(|line| !line.contains(NOT_SET));
    if is_cut_off { unreachable(finding.evidence) } else { finding }
}

pub(crate) fn unreachable(evidence: Vec<String>) -> Finding {
    let fix = "check DOCKER_HOST or the docker context, that the engine runs, and that you may use its socket";
    Finding::new(Code::Unreachable, "cannot reach the Docker engine", fix).quoting(evidence)
}
