use std::time::Duration;

use ashore_report::{Code, Ends, Finding};
use serde::{Deserialize, Serialize};

/// How patient a deploy is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Policy {
    pub timeout: Duration,
    pub grace: Duration,
    /// For a cause that only a change to the manifest or the image can cure.
    #[serde(default = "default_short_grace")]
    pub short_grace: Duration,
    pub settle: Duration,
    pub fail_on: Vec<Code>,
    pub tolerate: Vec<Code>,
}

/// Enough for the other causes of the same deploy to show.
fn default_short_grace() -> Duration {
    Duration::from_secs(3)
}

impl Default for Policy {
    fn default() -> Self {
        let [timeout, grace, settle] = [300, 30, 5].map(Duration::from_secs);
        Self { timeout, grace, short_grace: default_short_grace(), settle, fail_on: Vec::new(), tolerate: Vec::new() }
    }
}

impl Policy {
    pub fn ends(&self, finding: &Finding) -> Ends {
        match finding.code {
            code if self.tolerate.contains(&code) => finding.ends.max(Ends::AtTimeout),
            code if self.fail_on.contains(&code) => finding.ends.min(Ends::AfterGrace),
            _ => finding.ends,
        }
    }
}
