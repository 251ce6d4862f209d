//! A record for the report. It leaves out the hashes, which are for the record alone.

use ashore_report::{
    details::{Outcome, PartReport, RevisionReport},
    provenance::Artifacts,
};

use super::{Content, Kind, Part, Record, Revision};

impl Record {
    /// Oldest first. Unless a run `is_running`, what is pending was interrupted.
    pub fn describe(&self, is_running: bool) -> Vec<RevisionReport> {
        let before = [None].into_iter().chain(self.revisions.iter().map(Some));
        let describe = |(revision, before): (&Revision, _)| RevisionReport {
            rolled_back: self.is_rolled_back(revision.revision),
            ..revision.describe(before, is_running)
        };
        self.revisions.iter().zip(before).map(describe).collect()
    }

    pub fn count_objects(&self) -> usize {
        self.objects.values().filter(|entry| entry.kind == Kind::Objects).count()
    }
}

impl Revision {
    fn describe(&self, before: Option<&Self>, is_running: bool) -> RevisionReport {
        let seen = |outcome| if outcome == Outcome::Pending && !is_running { Outcome::Interrupted } else { outcome };
        let earlier = before.map(Self::digests).unwrap_or_default();
        let step = |part: &Part| PartReport {
            name: part.step.clone(),
            outcome: seen(part.outcome),
            changed: earlier.get(&part.id()) != Some(&part.digest()),
            deploys: part.key.as_ref().map(ToString::to_string),
        };
        let counts = self.units.iter().filter(|part| part.kind == Kind::Objects);
        // The record has only a digest of a release or a project.
        let is_countable = self.units.is_empty() || counts.clone().next().is_some();
        let objects: Option<usize> = counts.map(|part| part.content.as_ref().map(Content::count)).sum();
        let mut artifacts = Artifacts::default();
        for part in &self.units {
            artifacts.add(&part.artifacts);
        }
        RevisionReport {
            revision: self.revision,
            outcome: seen(self.outcome),
            time: self.time.map(|time| format!("{time:.0}")),
            by: self.by.clone(),
            commit: self.commit.clone(),
            inputs: self.inputs.clone(),
            confirmed: self.confirmed.clone(),
            artifacts,
            findings: self.findings.clone(),
            rollback_to: self.rollback_to,
            rolled_back: false,
            error: self.error.clone(),
            serving: self.serving.clone(),
            bake: self.bake,
            bake_error: self.bake_error.clone(),
            objects: objects.filter(|_| is_countable && self.helm.is_none()),
            steps: self.units.iter().filter(|part| !part.step.is_empty()).map(step).collect(),
            helm: self.helm.clone(),
        }
    }
}
