//! What the records of a fleet's targets have in common, by which a later run knows who has which change.

use ashore_report::{
    Code, Failure,
    details::{Bake, Outcome},
};
use jiff::Timestamp;

use super::{Part, Record, Revision, Rollout, choice::BEFORE_FIRST_DEPLOY};

/// A target's current revision, as its fleet sees it.
#[derive(Clone, Debug, PartialEq)]
pub struct TargetRevision {
    pub revision: u64,
    pub outcome: Outcome,
    pub commit: Option<String>,
    /// The code that ended it.
    pub error: Option<String>,
    pub bake: Option<Bake>,
    pub baked_at: Option<Timestamp>,
    pub rollout: Option<Rollout>,
    /// When the change that it holds began. Targets that got it in one rollout have the same.
    pub change: Timestamp,
    /// Whether there is a sound revision from before that.
    pub has_a_way_back: bool,
    /// The newest change that it has had, which a rollback may since have taken back.
    pub newest_had: Timestamp,
    /// The change that its current revision has taken back, if that is a rollback.
    pub taken_back: Option<Timestamp>,
}

impl TargetRevision {
    /// Fails unless the target still has the `revision` that this run knows of.
    pub fn check_unmoved(now: Option<&Self>, revision: Option<u64>) -> Result<(), Failure> {
        if now.map(|now| now.revision) == revision {
            return Ok(());
        }
        let what = now.map_or("deleted the app".into(), |now| format!("made revision {}", now.revision));
        let fix = "check ashore history for who made that change before you run this again";
        Err(Failure::new(Code::Superseded, format!("another run has {what} here, while this one was under way"), fix))
    }
}

impl Record {
    pub(crate) fn standing(&self) -> Option<TargetRevision> {
        let last = self.revisions.last()?;
        // Until a rollback is through, the target still has what it is leaving.
        let is_in_effect = |revision: &&Revision| revision.rollback_to.is_none() || revision.is_good();
        let change = self.change_of(self.revisions.iter().rfind(is_in_effect).unwrap_or(last));
        let left = self.revisions.iter().rev().skip(1).find(is_in_effect);
        Some(TargetRevision {
            taken_back: left.filter(|_| last.is_a_finished_rollback()).map(|left| self.change_of(left)),
            revision: last.revision,
            outcome: last.outcome,
            commit: last.commit.clone(),
            error: last.error.clone(),
            bake: last.bake,
            baked_at: last.baked_at,
            newest_had: self.revisions.iter().map(|revision| self.change_of(revision)).max().unwrap_or(change),
            rollout: last.rollout.filter(|rollout| rollout.began == change),
            change,
            has_a_way_back: self.before(change, |_| true).is_some() || self.before_first_deploy().is_some(),
        })
    }

    /// A deploy of one target alone is a change by itself, and a rollback brings back that of its revision.
    fn change_of(&self, revision: &Revision) -> Timestamp {
        let restored = |later: &&Revision| self.revision(later.rollback_to.filter(|to| *to < later.revision)?);
        let first = std::iter::successors(Some(revision), restored).last().unwrap_or(revision);
        if first.rollback_to == Some(BEFORE_FIRST_DEPLOY) {
            return Timestamp::default();
        }
        first.rollout.map(|rollout| rollout.began).or(first.time).unwrap_or_default()
    }

    /// The last revision from before `change` in which every unit that `counts` was good.
    pub(crate) fn before(&self, change: Timestamp, counts: impl Fn(&Part) -> bool) -> Option<&Revision> {
        self.revisions.iter().rfind(|revision| {
            let mut parts = revision.units.iter().filter(|part| counts(part));
            revision.is_good() && parts.all(Part::is_good) && self.change_of(revision) < change
        })
    }

    /// Notes how the bake of the last revision went. Only one that a wave has put on trial can fail by it.
    pub(crate) fn end_bake(&mut self, error: Option<String>, now: Timestamp) {
        let earlier = self.standing().and_then(|standing| self.before(standing.change, |_| true).cloned());
        let earlier = earlier.as_ref().map(Revision::digests).unwrap_or_default();
        let Some(last) = self.revisions.last_mut() else { return };
        if error.is_none() {
            (last.bake, last.baked_at) = (Some(Bake::Passed), Some(now));
        } else if last.bake.is_some() && last.rollback_to.is_none() {
            (last.bake, last.baked_at, last.bake_error) = (Some(Bake::Due), None, error.clone());
            (last.outcome, last.error) = (Outcome::Failed, error);
            let new = last.units.iter_mut().filter(|part| earlier.get(&part.id()) != Some(&part.digest()));
            new.for_each(|part| part.outcome = Outcome::Failed);
        }
    }
}
