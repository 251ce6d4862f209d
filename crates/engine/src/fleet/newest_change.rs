//! Who has which change, by the records of the targets. A fleet has no record of its own.

use std::collections::HashSet;

use ashore_report::details::{Bake, Outcome};
use jiff::{SignedDuration, Timestamp};

use super::member::TargetPlan;
use crate::{
    apply::PlanOutcome,
    record::{Rollout, rollout::TargetRevision},
};

/// The newest change that any target has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NewestChange {
    pub change: Timestamp,
    /// Absent for a deploy of one target alone.
    pub rollout: Option<Rollout>,
    /// Whether it is through on as many targets as it set out to change.
    pub is_finished: bool,
}

impl TargetRevision {
    /// Whether nothing is left to prove of it, in a wave that `bakes` or not.
    pub(crate) fn is_proven(&self, bakes: bool) -> bool {
        matches!(self.outcome, Outcome::Healthy | Outcome::Unverified) && !(bakes && self.bake == Some(Bake::Due))
    }
}

impl NewestChange {
    /// Each standing comes with whether its wave bakes.
    pub fn among<'a>(targets: impl Iterator<Item = (&'a TargetRevision, bool)> + Clone) -> Option<Self> {
        // A target that had nothing before keeps a change that the others have had taken back.
        let taken_back: HashSet<_> =
            targets.clone().filter(|(own, _)| own.newest_had > own.change).map(|(own, _)| own.newest_had).collect();
        let is_stranded = |own: &TargetRevision| !own.has_a_way_back && taken_back.contains(&own.change);
        let change = targets.clone().filter(|(own, _)| !is_stranded(own)).map(|(own, _)| own.change).max()?;
        let holders = targets.filter(|(standing, _)| standing.change == change);
        let rollouts = holders.clone().filter_map(|(standing, _)| standing.rollout);
        let rollout = rollouts.max_by_key(|rollout| rollout.planned);
        let proven = holders.clone().filter(|(standing, bakes)| standing.is_proven(*bakes)).count();
        let is_finished = proven >= holders.count().max(rollout.map_or(1, |rollout| rollout.targets));
        Some(Self { change, rollout, is_finished })
    }
}

impl Rollout {
    /// That of a run with these outlooks, each with whether its wave bakes. It carries on the last one if that was cut
    /// short, and the targets that it is through on need nothing more.
    pub(crate) fn next(targets: &[(&TargetPlan, bool)], skipped: usize) -> Self {
        let standings =
            targets.iter().filter_map(|(target_plan, bakes)| Some((target_plan.standing.as_ref()?, *bakes)));
        let newest = NewestChange::among(standings.clone());
        // Later than all before it, whatever the clocks say.
        let earlier = standings.map(|(own, _)| own.rollout.map_or(own.change, |rollout| rollout.planned));
        let after = earlier.filter_map(|time| time.checked_add(SignedDuration::from_millis(1)).ok());
        let planned = targets.iter().map(|(target_plan, _)| target_plan.now).chain(after).max().unwrap_or_default();

        let holds = |target_plan: &TargetPlan| {
            target_plan.standing.as_ref().map(|own| own.change) == newest.map(|it| it.change)
        };
        let changes = |target_plan: &TargetPlan| target_plan.outcome_of_plan == PlanOutcome::Changes;
        let is_overtaken = targets.iter().any(|(target_plan, bakes)| {
            holds(target_plan)
                && changes(target_plan)
                && target_plan.standing.as_ref().is_some_and(|own| own.is_proven(*bakes))
        });
        let carried_on = newest.filter(|newest| newest.rollout.is_some() && !newest.is_finished && !is_overtaken);
        let part = targets
            .iter()
            .filter(|(target_plan, _)| changes(target_plan) || (carried_on.is_some() && holds(target_plan)));
        Self { began: carried_on.map_or(planned, |newest| newest.change), planned, targets: part.count(), skipped }
    }
}
