//! Running the hooks of Helm and of Argo CD, and cleaning them up.
//!
//! Each tool has its own words for when a hook's turn comes. Whatever ran is recorded before anything here deletes it.

pub mod model;
pub(crate) mod ttl;

use std::time::Duration;

use ashore_engine::{DeleteReason, Loss};
use ashore_health::{is_custom, model::Json};
use ashore_report::{Action, Failure, ObjectKey};

use self::model::is_running_hook;
use crate::{
    context::Context,
    directives::keep_annotation,
    gitops::marks,
    plan::{Live, Plan, Step, StepState},
    prune::{
        Propagation,
        cascade::{self, may_hold_data},
        delete_if_same,
    },
};

/// Cleaning up has a deadline of its own, since the cluster may be out of reach by then.
pub const CLEAN_UP_TIMEOUT: Duration = Duration::from_secs(10);

impl Step {
    /// A hook is written whatever is there already.
    pub fn call_as_a_hook(&mut self, replaces: bool) {
        self.state = StepState::Due(match self.live {
            Live::Absent | Live::Unreadable(_) => Action::Created,
            Live::Present(_) if replaces => Action::Replaced,
            Live::Present(_) => Action::Updated,
        });
    }
}

impl Context<'_> {
    /// Writes the `chosen` hooks, and waits for those among them that are `awaited`.
    pub async fn run_hooks(
        &self,
        plan: &mut Plan,
        chosen: &[ObjectKey],
        is_awaited: impl Fn(&ObjectKey) -> bool,
    ) -> Result<(), Failure> {
        self.write_all(plan, |step| chosen.contains(step.key())).await?;
        self.await_definitions(plan.steps.iter().filter(|step| chosen.contains(step.key()))).await?;
        let is_due = |index: &usize| chosen.contains(plan.steps[*index].key()) && is_awaited(plan.steps[*index].key());
        let awaited: Vec<_> = (0..plan.steps.len()).filter(is_due).collect();
        self.verify(plan, &awaited, Vec::new()).await
    }

    /// Whether a hook of this kind may be deleted at all. A CRD would take its objects with it.
    pub fn may_delete_hook(&self, key: &ObjectKey) -> bool {
        !key.is("apiextensions.k8s.io", "CustomResourceDefinition")
            && (!may_hold_data(key) || self.engine.guard.allows(&[Loss::of(key)]))
    }

    /// Deletes a hook that has been written. False where it is at work, is guarded, or would take data with it.
    pub async fn delete_hook(&self, step: &Step) -> Result<bool, Failure> {
        let StepState::Landed(action, landed) = &step.state else { return Ok(false) };
        let (cluster, resource, key, uid) =
            (&self.session.cluster, &step.object.resource, step.key(), &landed.written.uid);
        // A claim that this run made for a chart's hook holds nothing else.
        let is_scratch =
            *action == Action::Created && key.is("", "PersistentVolumeClaim") && step.object.owner.is_a_chart();
        let is_guarded =
            |object| keep_annotation(object).is_some() || marks::guard(object, DeleteReason::Deleting).is_some();
        if !(is_scratch || self.may_delete_hook(key)) || is_guarded(step.object.body()) {
            return Ok(false);
        }
        // Helm's own Jobs, accounts and settings have just been made, and have nothing to look into.
        if !step.object.owner.is_a_chart() || is_custom(&key.kind) {
            let failed = |error: ashore_cluster::Error| error.failure(&format!("read {key}"));
            let live = Live::read(cluster, resource, key).await.map_err(failed)?.parse(resource);
            let Some(live) = live.filter(|live| live.uid() == uid) else { return Ok(false) };
            let is_at_work =
                is_running_hook(&live) || (key.is("batch", "Job") && self.is_at_work(step, uid).await == Some(true));
            let is_guarded = keep_annotation(&live).is_some() || marks::guard(&live, DeleteReason::Deleting).is_some();
            if is_guarded || is_at_work || !cascade::trace(&self.session, &[(key, &live)]).await?.concat().is_empty() {
                return Ok(false);
            }
        }
        let deleted = delete_if_same(cluster, resource, key, uid, Propagation::Background).await;
        deleted.map(|_| true).map_err(|error| error.failure(&format!("delete the hook {key}")))
    }
}
