//! What becomes of Argo CD's hooks once a deploy has its verdict.

use std::collections::BTreeMap;

use ashore_report::Failure;

use super::{marks, write_policy::WritePolicy};
use crate::{
    context::Context,
    hooks::model::runs,
    plan::{Live, Plan, Step, StepState},
};

impl Step {
    /// A hook that runs goes by its own outcome, and any other by the deploy's.
    pub fn is_a_spent_hook(&self, is_healthy: bool) -> bool {
        let (Some(hook), StepState::Landed(_, landed)) = (self.object.directives.hook, &self.state) else {
            return false;
        };
        let has_succeeded = if runs(self.key()) { landed.is_complete } else { is_healthy };
        hook.clean_up.applies(has_succeeded) && (has_succeeded || !is_healthy)
    }
}

impl Context<'_> {
    pub async fn run_failure_hooks(&self, plan: &mut Plan) -> Result<(), Failure> {
        let is_due = |step: &&Step| {
            let has_just_run = matches!(step.state, StepState::Landed(action, _) if action.is_change());
            step.object.directives.hook.is_some_and(|hook| hook.runs_on_failure)
                && !has_just_run
                && marks::forbids_writing(step.object.body()).is_none()
        };
        let mut waves = BTreeMap::<_, Vec<_>>::new();
        for step in plan.steps.iter().filter(is_due) {
            waves.entry(step.object.directives.rank.1).or_default().push(step.key().clone());
        }
        for keys in waves.into_values() {
            for step in plan.steps.iter_mut().filter(|step| keys.contains(step.key())) {
                self.session.reporter.stage(format!("running the SyncFail hook {}", step.key()));
                let live = Live::read(&self.session.cluster, &step.object.resource, step.key()).await;
                step.live = live.map_err(|error| error.failure(&format!("read {}", step.key())))?;
                let conflict = step.live().and_then(|live| step.object.owner.is_anothers(step.key(), &live));
                Failure::unless_empty(conflict.into_iter().collect())?;
                step.object.directives.write = WritePolicy::Always;
                step.call_as_a_hook(runs(step.key()));
            }
            self.run_hooks(plan, &keys, |_| true).await?;
        }
        Ok(())
    }

    pub async fn delete_spent_hooks(&self, plan: &Plan, is_healthy: bool) {
        for step in plan.steps.iter().filter(|step| step.is_a_spent_hook(is_healthy)) {
            match self.delete_hook(step).await {
                Ok(true) => self.session.reporter.note(format!("deleted the hook {}, as its policy says", step.key())),
                Ok(false) => {}
                Err(failure) => {
                    let why: String = failure.findings.into_iter().map(|found| found.cause).collect();
                    self.session.reporter.note(format!("the hook {} stays: {why}", step.key()));
                }
            }
        }
    }
}
