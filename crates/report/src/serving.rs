//! Counts of requests, and what a deploy has proved with them.

use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

use crate::{Finding, ObjectKey, Reporter};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub failed: u64,
    pub total: u64,
}

impl Tally {
    pub fn one(has_failed: bool) -> Self {
        Self { failed: has_failed.into(), total: 1 }
    }

    /// Of failures, from 0 to 1.
    pub fn share(self) -> f64 {
        self.failed.min(self.total) as f64 / self.total.max(1) as f64
    }
}

impl Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { failed: self.failed.saturating_add(other.failed), total: self.total.saturating_add(other.total) }
    }
}

impl Sub for Tally {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { failed: self.failed.saturating_sub(other.failed), total: self.total.saturating_sub(other.total) }
    }
}

/// What a workload was seen to do, beyond being Ready.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Serving {
    /// Those of its users.
    pub requests: u64,
    pub failed: u64,
    /// Ashore's own requests that it has answered well.
    pub checks: u64,
    pub summary: String,
}

/// What a finding about a workload that is Ready and does not serve means for later runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ServingFault {
    /// The requests before the deploy.
    pub baseline: Option<Tally>,
    /// The old code fails too.
    pub outlasts_a_rollback: bool,
}

/// The same as a history keeps it, since the pods and their logs go.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ServingEvidence {
    pub object: ObjectKey,
    pub cause: String,
    pub evidence: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Tally>,
}

impl ServingEvidence {
    /// Of the first such error among `findings`, with its secrets masked.
    pub fn of(findings: &[Finding], reporter: &Reporter) -> Option<Self> {
        let (finding, fault) =
            findings.iter().filter(|own| own.is_error()).find_map(|own| Some((own, own.serving?)))?;
        let mut texts = serde_json::json!([finding.cause, finding.evidence]);
        reporter.redact(&mut texts);
        let (cause, evidence) = serde_json::from_value(texts).ok()?;
        Some(Self { object: finding.object.clone()?, cause, evidence, baseline: fault.baseline })
    }
}

/// Whether old code would not cure what has ended a run.
pub fn outlasts_a_rollback(findings: &[Finding]) -> bool {
    let mut faults =
        findings.iter().filter(|finding| finding.is_error()).filter_map(|finding| finding.serving).peekable();
    faults.peek().is_some() && faults.all(|fault| fault.outlasts_a_rollback)
}
