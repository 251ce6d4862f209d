use std::sync::Arc;

use ashore_report::Failure;
use tempfile::TempDir;

use crate::Paused;

/// helmfile's temporary files last as long as this does.
pub(crate) enum HelmfileFiles {
    Own(Box<Paused>),
    Shared { _files: Arc<SharedFiles> },
}

impl HelmfileFiles {
    /// Lets helmfile run its `cleanup` hooks.
    pub async fn close(self) -> Result<(), Failure> {
        match self {
            Self::Own(helmfile) => helmfile.resume(true).await,
            Self::Shared { .. } => Ok(()),
        }
    }
}

/// What the charts of one run need for as long as they are used.
pub(crate) struct SharedFiles {
    /// It waits at its last release, and so keeps the charts that it has pulled. It has no hooks left to run.
    pub _helmfile: Paused,
    /// helmfile removes a release's values once it has its answer.
    pub _values: TempDir,
}
