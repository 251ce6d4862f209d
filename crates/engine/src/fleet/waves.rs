//! The way forward: every target checked, and then each wave deployed and baked.

use std::cell::{Cell, RefCell};

use ashore_report::{Code, Event, Exit, Failure, Stage, TargetState, details::Bake, text};
use futures::future::join_all;

use super::{
    Fleet, FleetTarget, Seated,
    member::{Member, TargetPlan, Wave},
};
use crate::{
    apply::PlanOutcome,
    options::WaveDeploy,
    record::{Rollout, rollout::TargetRevision},
    schedule,
};

/// How much of a fleet a run takes.
#[derive(Clone, Copy, Debug, Default)]
pub struct WaveRun {
    /// The position of the last wave.
    pub until: Option<usize>,
    /// How many targets are left out.
    pub skipped: usize,
    /// That of a saved plan.
    pub rollout: Option<Rollout>,
}

/// A target in the course of a run.
struct Passage {
    target_plan: TargetPlan,
    standing: RefCell<Option<TargetRevision>>,
    /// Whether this run has changed it, or has taken up what an earlier one left unproven.
    is_on_trial: Cell<bool>,
}

type Passages<'a, M> = [(&'a FleetTarget<M>, &'a Passage)];

impl Passage {
    fn revision(&self) -> Option<u64> {
        self.standing.borrow().as_ref().map(|standing| standing.revision)
    }

    fn holds(&self, rollout: Rollout) -> bool {
        self.standing.borrow().as_ref().is_some_and(|standing| standing.change == rollout.began)
    }

    fn owes_a_bake(&self, wave: &Wave) -> bool {
        wave.bakes && self.standing.borrow().as_ref().is_none_or(|standing| standing.bake != Some(Bake::Passed))
    }

    /// Whether there is anything to ask the user about.
    fn has_news(&self, wave: &Wave) -> bool {
        let is_proven = self.target_plan.standing.as_ref().is_some_and(|standing| standing.is_proven(wave.bakes));
        self.target_plan.outcome_of_plan == PlanOutcome::Changes || !is_proven
    }
}

impl<M: Member> Fleet<M> {
    /// That of a run with these outlooks, one for each target.
    pub fn rollout(&self, target_plans: &[TargetPlan], skipped: usize) -> Rollout {
        let waves = self.by_wave(target_plans);
        let targets =
            waves.iter().flat_map(|(wave, targets)| targets.iter().map(|(_, target_plan)| (*target_plan, wave.bakes)));
        Rollout::next(&targets.collect::<Vec<_>>(), skipped)
    }

    /// `agree` fails if the targets, each sound by itself, would get in each other's way.
    pub async fn apply(&self, course: WaveRun, agree: impl Fn() -> Result<(), Failure>) -> Result<(), Failure> {
        self.reporter.stage(format!("checking {}", text::count(self.targets.len(), "target")));
        let target_plans = self.check_all(async |member| member.check().await).await?;
        agree()?;
        let rollout = course.rollout.unwrap_or_else(|| self.rollout(&target_plans, course.skipped));
        let passage = |target_plan: TargetPlan| Passage {
            standing: target_plan.standing.clone().into(),
            target_plan,
            is_on_trial: Cell::new(false),
        };
        let passages: Vec<_> = target_plans.into_iter().map(passage).collect();
        let mut waves = self.by_wave(&passages);
        let rest = waves.split_off(course.until.map_or(waves.len(), |last| waves.len().min(last + 1)));
        self.check_someone_can_confirm(&waves).await?;

        let result = self.go_forward(&waves, rollout).await;
        let has_written = passages.iter().any(|passage| passage.is_on_trial.get());
        let Err(failure) = result else {
            let next = rest.iter().find(|(wave, targets)| targets.iter().any(|(_, passage)| passage.has_news(wave)));
            next.iter()
                .for_each(|(wave, _)| self.reporter.note(format!("stopped before wave {}, as asked", wave.name)));
            return Ok(());
        };
        self.offer_to_skip();
        let is_harmed = self.members().any(|(_, state)| state.health().is_bad() && state != TargetState::Unproven);
        if self.options.rollback_on_failure && is_harmed && self.stop.check().is_ok() {
            let mut failed = self
                .targets
                .iter()
                .map(|target| target.member.reporter().findings())
                .filter(|own| own.iter().any(|finding| finding.is_error()))
                .peekable();
            if failed.peek().is_some() && failed.all(|findings| ashore_report::outlasts_a_rollback(&findings)) {
                self.reporter.note(crate::rollback::OLD_CODE_FAILS_TOO);
            } else {
                self.take_back(&waves, rollout).await;
            }
        }
        Err(if has_written { failure.after_writing() } else { failure })
    }

    /// A wave that would wait for an answer in vain is refused before the first is written.
    async fn check_someone_can_confirm(&self, waves: &[Seated<'_, M, Passage>]) -> Result<(), Failure> {
        let first = waves.iter().position(|(wave, targets)| self.asks(wave, targets));
        let Some(position) = first.filter(|_| self.options.prompt.is_none()) else { return Ok(()) };
        let before = position.checked_sub(1).map(|before| &waves[before].0.name);
        let or_stop = before.map(|name| format!("; to stop before it, pass --until-wave {name}")).unwrap_or_default();
        self.confirm(waves[position].0, &waves[position].1, &format!("--yes{or_stop}")).await
    }

    fn asks(&self, wave: &Wave, targets: &Passages<M>) -> bool {
        wave.confirm && !self.options.yes && targets.iter().any(|(_, passage)| passage.has_news(wave))
    }

    async fn confirm(&self, wave: &Wave, targets: &Passages<'_, M>, flag: &str) -> Result<(), Failure> {
        let names = text::list(targets.iter().map(|(target, _)| target.member.name()));
        self.options.confirm(&self.stop, &format!("deploy wave {} ({names})", wave.name), flag).await
    }

    async fn go_forward(&self, waves: &[Seated<'_, M, Passage>], rollout: Rollout) -> Result<(), Failure> {
        for (position, (wave, targets)) in waves.iter().enumerate() {
            if targets.is_empty() && wave.bakes {
                self.reporter
                    .note(format!("every target of wave {} is skipped, so its bake is skipped too", wave.name));
            }
            if self.asks(wave, targets) {
                self.confirm(wave, targets, "--yes").await?;
            }
            if targets.iter().any(|(_, passage)| passage.has_news(wave)) {
                self.look_back(&waves[..position], rollout).await?;
            }
            if targets.iter().any(|(_, passage)| !passage.target_plan.is_at_rest || passage.owes_a_bake(wave)) {
                let names = text::list(targets.iter().map(|(target, _)| target.member.name()));
                self.reporter.emit(Event::Heading(format!("wave {}: {names}", wave.name)));
                self.reporter.stage(Stage::Deploying);
            }
            let deploy = async |(target, passage): &(&FleetTarget<M>, &Passage)| {
                self.deploy(wave, target, passage, rollout).await
            };
            schedule::side_by_side(targets, wave.parallel, deploy).await?;
            let owing: Vec<_> = targets.iter().filter(|(_, passage)| passage.owes_a_bake(wave)).copied().collect();
            self.bake(&owing, rollout).await?;
        }
        Ok(())
    }

    /// Before the change goes further, those that vouch for it must still have it, and be well: the waves that have
    /// baked it, and the last one. Since then a day may have passed, or someone on call may have rolled it back.
    async fn look_back(&self, done: &[Seated<'_, M, Passage>], rollout: Rollout) -> Result<(), Failure> {
        let vouching = done.iter().rev().enumerate().filter(|(back, (wave, _))| *back == 0 || wave.bakes);
        let targets = vouching.flat_map(|(_, (_, targets))| targets).filter(|(_, passage)| passage.holds(rollout));
        let look = async |(target, passage): &&(&FleetTarget<M>, &Passage)| {
            let looked = async {
                let now = target.member.standing().await?;
                TargetRevision::check_unmoved(now.as_ref(), passage.revision())?;
                let Some(since) = now.and_then(|now| now.baked_at) else { return Ok(()) };
                target.member.look_again(since).await.inspect_err(|_| passage.is_on_trial.set(true))
            };
            let Err(failure) = looked.await else { return Ok(()) };
            self.fail_bake(target, passage, failure).await
        };
        schedule::side_by_side(&targets.collect::<Vec<_>>(), super::READERS, look).await
    }

    async fn fail_bake(&self, target: &FleetTarget<M>, passage: &Passage, failure: Failure) -> Result<(), Failure> {
        let code = failure.findings.iter().find(|finding| finding.is_error()).map(|finding| finding.code);
        let is_a_verdict = failure.exit == Exit::Failed && code.is_some_and(|code| code != Code::Superseded);
        let settled = self.finish_target(target, Err(failure), TargetState::Failed);
        if let Some(revision) = passage.revision().filter(|_| is_a_verdict)
            && target.member.end_bake(revision, code).await.is_err()
        {
            target.member.reporter().note("the failed bake could not be recorded");
        }
        settled
    }

    async fn deploy(
        &self,
        wave: &Wave,
        target: &FleetTarget<M>,
        passage: &Passage,
        rollout: Rollout,
    ) -> Result<(), Failure> {
        self.stop.check()?;
        let mut result = Ok(());
        if !passage.target_plan.is_at_rest {
            self.enter(target, TargetState::Deploying);
            let before = passage.target_plan.standing.as_ref();
            let wave_deploy =
                WaveDeploy { rollout, is_baked: wave.bakes, checked_at: before.map(|then| then.revision) };
            let mut standing;
            (standing, result) = target.member.deploy(wave_deploy).await;
            // What it has then is another run's.
            let is_superseded = |failure: &Failure| failure.findings.iter().any(|found| found.code == Code::Superseded);
            standing.take_if(|now| result.as_ref().is_err_and(is_superseded) && now.rollout != Some(rollout));
            let is_new = standing.as_ref().is_some_and(|now| before.is_none_or(|then| then.revision != now.revision));
            passage.is_on_trial.set(is_new || before.is_some_and(|then| !then.is_proven(wave.bakes)));
            if let Some(standing) = standing {
                passage.standing.replace(Some(standing));
            }
        }
        self.finish_target(
            target,
            result,
            if passage.owes_a_bake(wave) { TargetState::Unproven } else { TargetState::Done },
        )
    }

    /// All bake together, and pass together. The first to fail cuts the others short.
    async fn bake(&self, targets: &Passages<'_, M>, rollout: Rollout) -> Result<(), Failure> {
        let halt = self.stop.of_a_part();
        let watch = async |(target, passage): &(&FleetTarget<M>, &Passage)| {
            self.enter(target, TargetState::Baking);
            let is_due = passage.standing.borrow().as_ref().is_some_and(|own| own.bake == Some(Bake::Due));
            passage.is_on_trial.set(passage.is_on_trial.get() || (is_due && passage.holds(rollout)));
            let Err(failure) = target.member.bake(passage.revision(), &halt).await else { return Ok(()) };
            if halt.check().is_err() && self.stop.check().is_ok() {
                return Ok(());
            }
            halt.request(Failure { exit: Exit::Failed, findings: Vec::new() });
            self.fail_bake(target, passage, failure).await
        };
        let watched: Result<(), Failure> = join_all(targets.iter().map(watch)).await.into_iter().collect();
        let record = async |(target, passage): &(&FleetTarget<M>, &Passage)| {
            let recorded = if let Some(revision) = passage.revision() {
                target.member.end_bake(revision, None).await
            } else {
                Ok(())
            };
            self.finish_target(target, recorded, TargetState::Done)
        };
        let result =
            if watched.is_ok() { schedule::side_by_side(targets, super::READERS, record).await } else { watched };
        let cut_short = targets.iter().filter(|(target, _)| target.state.get() == TargetState::Baking);
        cut_short.for_each(|(target, _)| self.enter(target, TargetState::Unproven));
        result
    }

    /// The last wave first. A target that cannot go back does not keep the others from it.
    async fn take_back(&self, waves: &[Seated<'_, M, Passage>], rollout: Rollout) {
        let mut staying = Vec::new();
        for (wave, targets) in waves.iter().rev() {
            let holders = targets.iter().rev().filter(|(_, passage)| passage.holds(rollout));
            let (own, earlier): (Vec<_>, Vec<_>) = holders.partition(|(_, passage)| passage.is_on_trial.get());
            staying.extend(earlier.into_iter().map(|(target, _): &(&FleetTarget<M>, _)| target.member.name()));
            let go_back = async |(target, _): &&(&FleetTarget<M>, &Passage)| {
                self.stop.check()?;
                self.go_back(target, rollout).await;
                Ok(())
            };
            if schedule::side_by_side(&own, wave.parallel, go_back).await.is_err() {
                return;
            }
        }
        if !staying.is_empty() {
            let names = text::list(staying.iter().rev());
            self.reporter.note(format!("an earlier run deployed this change to {names}; `ashore rollback` undoes it"));
        }
    }

    async fn go_back(&self, target: &FleetTarget<M>, rollout: Rollout) {
        let before = target.state.get();
        self.enter(target, TargetState::RollingBack);
        match target.member.undo(rollout.began, false).await {
            // One that has failed is known by that.
            Ok(Some(_)) if matches!(before, TargetState::Done | TargetState::Unproven) => {
                self.enter(target, TargetState::RolledBack)
            }
            Ok(_) => self.enter(target, before),
            Err(failure) => {
                target.member.reporter().note("the rollback failed, so it may still have the change");
                _ = self.finish_target::<()>(target, Err(failure.in_a_rollback()), before);
            }
        }
    }
}
