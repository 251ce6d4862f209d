//! Which revision a rollback goes to.

use ashore_report::{Code, Failure, ObjectKey, details::Outcome, text};

use super::{Entry, Part, Record, Revision};

/// The number of the state in which the app found the releases that it has adopted.
pub(crate) const BEFORE_FIRST_DEPLOY: u64 = 0;

/// What a rollback restores.
#[derive(Clone)]
pub(crate) struct RollbackTarget {
    pub revision: u64,
    pub parts: Vec<Part>,
}

pub(crate) enum Choice {
    To(RollbackTarget),
    /// The current revision is a rollback, so this is the same command again.
    Done {
        current: u64,
        restored: u64,
        further: Option<u64>,
    },
}

/// An order names only the units of its own run. So a step whose parts come from several runs goes back one by one.
fn forget_order_across_runs(parts: &mut [Part]) {
    for step in parts.chunk_by_mut(|one, next| one.step == next.step) {
        if step.windows(2).any(|pair| pair[0].revision != pair[1].revision) {
            step.iter_mut().for_each(|part| part.order = None);
        }
    }
}

impl Entry {
    /// A rollback removes what came after its revision, and never what was there before the app took it.
    pub(crate) fn came_after(&self, revision: u64) -> bool {
        self.since > revision && !self.adopted
    }
}

impl Revision {
    fn is_restorable(&self) -> bool {
        self.units.iter().all(|part| part.content.is_some())
    }
}

impl Record {
    pub(crate) fn last_healthy(&self) -> Option<&Revision> {
        self.revisions.iter().rfind(|revision| revision.outcome == Outcome::Healthy)
    }

    /// The last healthy revision in which no unit that `counts` was carried over from a failed run.
    pub(crate) fn last_sound(&self, counts: impl Fn(&Part) -> bool) -> Option<&Revision> {
        let is_sound = |revision: &&Revision| revision.units.iter().filter(|part| counts(part)).all(Part::is_good);
        self.revisions.iter().filter(|revision| revision.outcome == Outcome::Healthy).rfind(is_sound)
    }

    /// Whether a later revision has gone back past this one.
    pub(crate) fn is_rolled_back(&self, number: u64) -> bool {
        let Some(own) = self.revision(number) else { return false };
        let mut later = self.revisions.iter().filter(|later| later.revision > number && later.is_a_finished_rollback());
        later.any(|later| later.rollback_to < Some(number) && later.rollback_to != own.rollback_to)
    }

    /// `wanted`; else the one that an unfinished rollback aims at; else the last good one that differs from the current.
    pub(crate) fn choose_rollback(&self, wanted: Option<u64>, goes_further: bool) -> Result<Choice, Failure> {
        let none = || self.lacks("there is no earlier healthy revision that differs".into());
        let last = self.revisions.last().filter(|last| last.is_a_finished_rollback() && !goes_further);
        match (wanted.or(self.rollback_target), last) {
            (Some(BEFORE_FIRST_DEPLOY), _) if self.has_its_first_revision() && !self.adopted_parts(&[]).is_empty() => {
                Ok(Choice::To(RollbackTarget { revision: BEFORE_FIRST_DEPLOY, parts: self.adopted_parts(&[]) }))
            }
            (Some(number), _) => Ok(Choice::To(self.target(self.restorable(number)?))),
            (None, Some(last)) => Ok(Choice::Done {
                current: last.revision,
                restored: last.rollback_to.unwrap_or_default(),
                further: self.previous().map(|target| target.revision),
            }),
            (None, None) => self.previous().map(Choice::To).ok_or_else(none),
        }
    }

    fn previous(&self) -> Option<RollbackTarget> {
        let restored =
            self.revisions.last().filter(|last| last.is_a_finished_rollback()).and_then(|last| last.rollback_to);
        let is_a_candidate = |revision: &&Revision| {
            revision.units.iter().all(Part::is_good)
                && restored.is_none_or(|restored| revision.revision < restored)
                && !self.is_rolled_back(revision.revision)
                && self.would_change_to(revision)
        };
        let latest = |outcome| self.revisions.iter().filter(is_a_candidate).rfind(|own| own.outcome == outcome);
        let found = latest(Outcome::Healthy).or_else(|| latest(Outcome::Unverified));
        found.map(|revision| self.target(revision)).or_else(|| self.before_first_deploy())
    }

    /// The revision's own units, and the releases that the app has adopted since, as it found them.
    pub(crate) fn target(&self, revision: &Revision) -> RollbackTarget {
        let parts = self.adopted_parts(&revision.units).into_iter().chain(revision.units.iter().cloned());
        let mut parts: Vec<_> = parts.collect();
        forget_order_across_runs(&mut parts);
        RollbackTarget { revision: revision.revision, parts }
    }

    /// The adopted releases as the app found them, if it has changed one since.
    pub(crate) fn before_first_deploy(&self) -> Option<RollbackTarget> {
        let (parts, now) = (self.adopted_parts(&[]), self.revisions.last()?.digests());
        let differs = parts.iter().any(|part| now.get(&part.id()).is_some_and(|digest| *digest != part.digest()));
        (differs && self.has_its_first_revision()).then_some(RollbackTarget { revision: BEFORE_FIRST_DEPLOY, parts })
    }

    fn has_its_first_revision(&self) -> bool {
        self.revisions.first().is_some_and(|first| first.revision == 1)
    }

    /// In the order of the last revision.
    fn adopted_parts(&self, except: &[Part]) -> Vec<Part> {
        let current = self.revisions.last().into_iter().flat_map(|last| &last.units);
        let others = current.filter(|part| except.iter().all(|known| known.id() != part.id()));
        others.filter_map(|part| self.as_adopted(part)).collect()
    }

    /// The same unit as it was before the app adopted it.
    pub(crate) fn as_adopted(&self, part: &Part) -> Option<Part> {
        let content = Some(self.objects.get(part.key.as_ref()?)?.before.clone()?);
        let (outcome, revision, artifacts) = (Outcome::Healthy, BEFORE_FIRST_DEPLOY, Default::default());
        Some(Part { content, outcome, revision, artifacts, order: None, ..part.clone() })
    }

    pub(crate) fn restorable(&self, number: u64) -> Result<&Revision, Failure> {
        match self.revision(number) {
            Some(revision) if revision.is_restorable() => Ok(revision),
            Some(_) => Err(self.lacks(format!("revision {number} was not fully recorded, because a run was killed"))),
            None => Err(self.lacks(format!("there is no revision {number}"))),
        }
    }

    pub(crate) fn lacks(&self, cause: String) -> Failure {
        let kept = self.revisions.iter().filter(|kept| kept.is_restorable()).map(|kept| kept.revision);
        let fix = match self.revisions.as_slice() {
            [only] => format!("revision {} is the only one; to change the app, deploy its source again", only.revision),
            _ => format!("name one of those that are kept: {}", text::list(kept)),
        };
        Failure::new(Code::NotFound, cause, fix)
    }

    fn would_change_to(&self, target: &Revision) -> bool {
        let Some(current) = self.revisions.last() else { return false };
        let (now, then) = (current.digests(), target.digests());
        let would_go = |(key, _): &(Option<&ObjectKey>, &str)| {
            key.is_none_or(|key| self.objects.get(key).is_some_and(|entry| entry.came_after(target.revision)))
        };
        let was_found_otherwise = |part: &Part| now.get(&part.id()) != Some(&part.digest());
        then.iter().any(|(id, digest)| now.get(id) != Some(digest))
            || now.keys().filter(|id| !then.contains_key(id)).any(would_go)
            || self.adopted_parts(&target.units).iter().any(was_found_otherwise)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_step_keeps_its_order_only_if_one_run_deployed_all_of_it() {
        let part = |(step, revision): (&str, u64)| {
            let order = json!({"id": "name=web", "follows": []});
            let part =
                json!({"step": step, "kind": "release", "outcome": "healthy", "revision": revision, "order": order});
            serde_json::from_value::<Part>(part).unwrap()
        };
        let mut parts = [("base", 1), ("base", 1), ("apps", 2), ("apps", 2), ("apps", 3)].map(part);
        forget_order_across_runs(&mut parts);
        assert_eq!(parts.map(|part| part.order.is_some()), [true, true, false, false, false]);
    }
}
