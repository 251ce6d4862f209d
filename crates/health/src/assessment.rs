use ashore_report::{Code, Finding, Health, ObjectKey, ObjectReport, PodCounts, Severity};
use jiff::Timestamp;

use crate::Target;

/// How much explaining to do. Each level may ask the cluster for more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// Levels and counts only.
    Health,
    /// Also every cause that there is evidence for.
    Causes,
    /// Also what would be normal in a young rollout, such as a probe that has not passed yet.
    Everything,
}

/// How far an object is from what was asked of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    /// It is there, or at rest by design.
    Done,
    #[default]
    Underway,
    /// It declares a status, and nothing has written one since it was created at this time.
    Unreported(Option<Timestamp>),
}

/// A finding, and what the judge needs to time it.
#[derive(Clone, Debug)]
pub struct Diagnosis {
    pub finding: Finding,
    /// The names of the pods that it is about.
    pub pods: Vec<String>,
    /// Another try is running now, and may yet succeed.
    pub retrying: bool,
    /// When its pod was made, if only a change to the manifest or the image can cure it.
    pub permanent_since: Option<Timestamp>,
    /// How often the container has been started, if it is one that keeps stopping.
    pub starts: Option<u32>,
    /// When a controller set the condition that it rests on.
    pub reported: Option<Timestamp>,
    /// The objects that may yet create what it says is missing.
    pub producers: Vec<ObjectKey>,
}

impl From<Finding> for Diagnosis {
    fn from(finding: Finding) -> Self {
        Self {
            finding,
            pods: Vec::new(),
            retrying: false,
            permanent_since: None,
            starts: None,
            reported: None,
            producers: Vec::new(),
        }
    }
}

/// A pod of the current revision that is Ready.
#[derive(Clone, Debug)]
pub struct ReadyPod {
    pub name: String,
    /// Changes whenever one of its containers restarts.
    pub run: String,
    /// The latest start of a container that nothing has proven: it has no readiness probe, or has restarted.
    pub unproven_since: Option<Timestamp>,
}

/// How one object is, and why.
#[derive(Clone, Debug, Default)]
pub struct Assessment {
    pub health: Health,
    pub stage: Stage,
    pub reason: Option<String>,
    pub message: String,
    pub pods: Option<PodCounts>,
    /// Why it passes without running anything, where that is so.
    pub note: Option<String>,
    pub diagnoses: Vec<Diagnosis>,
    pub ready: Vec<ReadyPod>,
    /// Whether one of its pods is starting with no known trouble, or is terminating.
    pub in_motion: bool,
    pub halt: Option<Halt>,
    /// The workload that all of this is about, where the object only waits for that.
    pub awaits: Option<ObjectKey>,
}

/// It is at rest because someone has stopped its rollout since the deploy wrote it.
#[derive(Clone, Copy, Debug)]
pub struct Halt {
    /// Such as "scaled to zero".
    pub change: &'static str,
    pub may_be_autoscaled: bool,
}

impl Assessment {
    pub(crate) fn done(health: Health, message: impl Into<String>) -> Self {
        Self { health, stage: Stage::Done, message: message.into(), ..Self::default() }
    }

    pub(crate) fn underway(health: Health, message: impl Into<String>) -> Self {
        Self { health, message: message.into(), ..Self::default() }
    }

    pub(crate) fn because(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()).filter(|reason: &String| !reason.is_empty()), ..self }
    }

    pub(crate) fn finding(mut self, findings: impl IntoIterator<Item = Finding>) -> Self {
        self.diagnoses.extend(findings.into_iter().map(Diagnosis::from));
        self
    }

    /// What there is to say of it outside a deploy: errors if it is degraded or worse, and else warnings.
    pub fn into_findings(self, target: &Target, depth: Depth) -> Vec<Finding> {
        let (key, is_bad) = (&target.key, self.health.is_bad());
        if depth > Depth::Health && is_bad && self.diagnoses.is_empty() {
            let cause = format!("{key} is {}: {}", self.health, self.reason.as_deref().unwrap_or(&self.message));
            let fix = format!("see: kubectl describe {}", key.as_arguments());
            return vec![Finding::new(Code::ResourceNotReady, cause, fix).on(key)];
        }
        let is_news = |finding: &Finding| depth > Depth::Health || finding.code == Code::NotFound;
        let severity = if is_bad { Severity::Error } else { Severity::Warning };
        self.diagnoses.into_iter().map(|found| found.finding.with_severity(severity)).filter(is_news).collect()
    }

    pub fn report(&self, target: &Target) -> ObjectReport {
        ObjectReport {
            health: self.health,
            reason: self.reason.clone(),
            message: Some(self.message.clone()).filter(|message| !message.is_empty()),
            pods: self.pods,
            ..ObjectReport::new(&target.key, &target.api_version)
        }
    }
}
