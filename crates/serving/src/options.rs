use std::time::Duration;

use ashore_report::Code;

/// How much a deploy has to prove.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// A workload that is only Ready fails the deploy.
    pub requires_serving: bool,
    /// How long the app is watched at least, once it is Ready.
    pub bake: Duration,
    /// How long one new pod is tried before its workload is written.
    pub canary: Option<Duration>,
    /// Whether that pod first gets the requests that the old ones have lately answered.
    pub replay: bool,
    /// The findings that are only warnings.
    pub tolerate: Vec<Code>,
    /// The warnings that fail the deploy.
    pub fail_on: Vec<Code>,
    /// For the gate of a wave: when its target was deployed.
    pub deployed_at: Option<jiff::Timestamp>,
}

impl Options {
    /// What every deploy proves, and no more.
    pub fn plain(&self) -> Self {
        Self { tolerate: self.tolerate.clone(), ..Self::default() }
    }

    /// Whether an app is to be watched even if the run changes nothing.
    pub fn watches_anyway(&self) -> bool {
        self.requires_serving || !self.bake.is_zero()
    }

    /// Whether it is a failure not to be able to look.
    pub fn insists(&self) -> bool {
        self.requires_serving || self.canary.is_some()
    }
}
