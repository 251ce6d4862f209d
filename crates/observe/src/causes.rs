//! Looks behind the findings that have ended a deploy.

use std::time::Duration;

use ashore_diagnosis::{Question, investigate, may_be_an_effect};
use ashore_report::Finding;

use crate::{Mode, Observer, Session};

const PATIENCE: Duration = Duration::from_secs(6);

/// `findings` with their root causes first. Whatever goes wrong in looking, they are never lost.
pub async fn with_root_causes(session: &Session, findings: Vec<Finding>) -> Vec<Finding> {
    if !findings.iter().any(|finding| finding.is_error() && may_be_an_effect(finding)) {
        return findings;
    }
    let mut subjects: Vec<_> = findings.iter().filter_map(|finding| finding.object.clone()).collect();
    subjects.dedup();
    let mut observer = Observer::new(session, Mode::Once);
    observer.snapshot.keeps_authors = true;
    let concluded =
        observer.evaluate(PATIENCE, |view| investigate(view, &Question::Findings, &subjects, &findings)).await;
    concluded.map_or(findings, |conclusions| conclusions.findings)
}
