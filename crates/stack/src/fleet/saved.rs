//! A reviewed plan for a whole fleet.

use std::{
    cell::Cell,
    collections::{BTreeMap, BTreeSet},
};

use ashore_engine::{Member, PlanOutcome, Review, Rollout};
use ashore_observe::Session;
use ashore_report::Failure;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    Fleet,
    target::{Saved, Target},
};
use crate::{
    FleetStacks, Setting, Stack,
    layout::{Layout, WaveTarget},
    saved::PlanHeader,
    stack::SavedStack,
};

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedFleet {
    stack: SavedStack,
    rollout: Rollout,
    /// Those that were skipped are absent.
    targets: BTreeMap<String, SavedTarget>,
}

#[derive(Serialize, Deserialize)]
struct SavedTarget {
    #[serde(flatten)]
    head: PlanHeader,
    vars: Map<String, Value>,
    changes: bool,
    #[serde(flatten)]
    review: Review,
    #[serde(skip)]
    has_unplanned_writes: bool,
}

impl Fleet {
    pub(crate) async fn saved_plan(&self) -> Result<SavedFleet, Failure> {
        let plan = async |target: &Target| {
            let mut deployment = target.open_to_plan().await?;
            let (outcome_of_plan, review, has_unplanned_writes) = deployment.review().await?;
            let (vars, changes) = (target.stack.variables.own().clone(), outcome_of_plan == PlanOutcome::Changes);
            let saved = SavedTarget { head: deployment.head().await, vars, changes, review, has_unplanned_writes };
            Ok((target.target_plan(&deployment, outcome_of_plan), (target.name().to_owned(), saved)))
        };
        let (plans, result) = self.engine.read(plan).await;
        self.report_targets(result.and_then(|()| self.check_for_clashes()), Vec::new())?;
        let (target_plans, targets): (Vec<_>, _) = plans.into_iter().flatten().unzip();
        Ok(SavedFleet {
            stack: self.base.to_saved_fleet_plan(),
            rollout: self.engine.rollout(&target_plans, self.skipped()),
            targets,
        })
    }
}

impl SavedFleet {
    pub fn deferred(&self) -> Vec<&String> {
        let all: BTreeSet<_> = self.targets.values().flat_map(|target| &target.review.deferred).collect();
        all.into_iter().collect()
    }

    pub fn has_unplanned_writes(&self) -> bool {
        self.targets.values().any(|target| target.has_unplanned_writes)
    }

    pub async fn open(
        self,
        given: Setting,
        skipped: &[String],
        connect: impl AsyncFn(Option<String>) -> Result<Session, Failure>,
    ) -> Result<Fleet, Failure> {
        let Self { stack, rollout, mut targets } = self;
        let read = Stack::from_saved_plan(stack, given.context.clone(), &given.reporter)?;
        let damaged =
            || Failure::usage("the plan is damaged: its stack has no targets", "make it again with ashore plan --out");
        let layout = Layout::of(&read)?.ok_or_else(damaged)?;
        let unplanned = layout.targets.iter().map(|target| &target.name).filter(|name| !targets.contains_key(*name));
        let skipped: Vec<_> = unplanned.chain(skipped).cloned().collect();
        let as_planned = async |placed: &WaveTarget, mut stack: Stack| {
            let Some(SavedTarget { head, vars, review, .. }) = targets.get(&placed.name) else { return Ok(stack) };
            stack.variables.add(vars.clone());
            Ok(stack.with_reviewed_steps(review, &head.namespace))
        };
        let stacks = FleetStacks::load(read.stack, layout, &skipped, as_planned).await?;
        let hold = |target: &mut Target| {
            let Some(SavedTarget { head, changes, review, .. }) = targets.remove(target.name()) else { return Ok(()) };
            target.setting = head.setting(target.setting.clone())?;
            target.session =
                target.session.clone().and_then(|own| own.map(|session| head.check_server(session)).transpose());
            // What has no changes may still be new to the record, or have a step that was deferred.
            let outcome_of_plan = if changes { PlanOutcome::Changes } else { PlanOutcome::NoKnownChange };
            target.saved =
                Some(Saved { review, outcome_of_plan, planned: rollout.planned, is_begun: Cell::new(false) });
            Ok(())
        };
        Ok(Fleet { rollout: Some(rollout), ..Fleet::open_with(stacks, given, connect, hold).await? })
    }
}
