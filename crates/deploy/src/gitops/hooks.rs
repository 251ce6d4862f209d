//! What becomes of Argo CD's hooks once a deploy has its verdict.

use ashore_engine::Manner;
use ashore_health::model::Json;
use ashore_report::Failure;

use super::{
    marks,
    sync::{is_running_hook, runs},
    write_policy::WritePolicy,
};
use crate::{
    context::Context,
    directives::keep_annotation,
    hook::TIDYING,
    plan::{Live, Plan, State, Step},
    prune::cascade::{self, may_hold_data},
};

impl Context<'_> {
    pub async fn run_failure_hooks(&self, plan: &mut Plan) -> Result<(), Failure> {
        let is_due = |step: &Step| {
            let has_just_run = matches!(step.state, State::Landed(action, _) if action.is_change());
            step.object.directives.hook.is_some_and(|hook| hook.runs_on_failure)
                && !has_just_run
                && marks::forbids_writing(step.object.body()).is_none()
        };
        let due: Vec<_> = (0..plan.steps.len()).filter(|index| is_due(&plan.steps[*index])).collect();
        let mut waves: Vec<_> = due.iter().map(|index| plan.steps[*index].object.directives.rank.1).collect();
        waves.sort_unstable();
        waves.dedup();
        for wave in waves {
            let own: Vec<_> =
                due.iter().copied().filter(|index| plan.steps[*index].object.directives.rank.1 == wave).collect();
            let keys: Vec<_> = own.iter().map(|index| plan.steps[*index].key().clone()).collect();
            for step in plan.steps.iter_mut().filter(|step| keys.contains(step.key())) {
                self.session.reporter.stage(format!("running the SyncFail hook {}", step.key()));
                let live = Live::read(&self.session.cluster, &step.object.resource, step.key()).await;
                step.live = live.map_err(|error| error.failure(&format!("read {}", step.key())))?;
                let claim = step.live().and_then(|live| step.object.owner.is_anothers(step.key(), &live));
                Failure::unless_empty(claim.into_iter().collect())?;
                step.object.directives.write = WritePolicy::Always;
                step.call_as_a_hook(runs(step.key()));
            }
            self.write_all(plan, |step| keys.contains(step.key())).await?;
            self.verify(plan, &own, Vec::new()).await?;
        }
        Ok(())
    }

    /// A hook that runs goes by its own outcome, and any other by the deploy's.
    pub async fn tidy_hooks(&self, plan: &mut Plan, is_healthy: bool) {
        let tidy = async {
            for step in &mut plan.steps {
                let (Some(hook), State::Landed(_, landed)) = (step.object.directives.hook, &step.state) else {
                    continue;
                };
                let has_succeeded = if runs(step.key()) { landed.is_complete } else { is_healthy };
                if !(if has_succeeded { hook.goes_on_success } else { hook.goes_on_failure && !is_healthy }) {
                    continue;
                }
                let (key, deleted) = (step.key().clone(), self.delete_if_spent(step, &landed.written.uid).await);
                match (deleted, &mut step.state) {
                    (Ok(true), State::Landed(_, landed)) => {
                        landed.is_complete = has_succeeded;
                        self.session.reporter.note(format!("deleted the hook {key}, as its policy says"));
                    }
                    (Err(failure), _) => {
                        let why = failure.findings.into_iter().map(|found| found.cause).collect::<String>();
                        self.session.reporter.note(format!("the hook {key} stays: {why}"));
                    }
                    _ => {}
                }
            }
        };
        drop(tokio::time::timeout(TIDYING, tidy).await);
    }

    /// False where it is at work, is guarded, or would take data with it.
    async fn delete_if_spent(&self, step: &Step, uid: &str) -> Result<bool, Failure> {
        let (cluster, resource, key) = (&self.session.cluster, &step.object.resource, step.key());
        let failed = |error: ashore_cluster::Error| error.failure(&format!("read {key}"));
        let live = Live::read(cluster, resource, key).await.map_err(failed)?.parse(resource);
        let Some(live) = live.filter(|live| live.uid() == uid) else { return Ok(false) };
        let is_guarded = keep_annotation(&live).is_some() || marks::guard(&live, Manner::Deleting).is_some();
        let is_at_work =
            is_running_hook(&live) || (key.is("batch", "Job") && self.is_at_work(step, uid).await == Some(true));
        if is_guarded
            || is_at_work
            || may_hold_data(key)
            || !cascade::trace(&self.session, &[(key, &live)]).await?.concat().is_empty()
        {
            return Ok(false);
        }
        self.delete_hook(step, uid).await.map(|()| true)
    }
}
