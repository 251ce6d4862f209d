//! A Job's TTL could remove it while no run is watching, and the next run would then start it again.
//! So it is created with a long one, and gets its own once its outcome has been recorded.

use ashore_cluster::{Patch, Request};
use ashore_health::model::Json;
use serde_json::Value;

use crate::{
    context::Context,
    owner::Owner,
    plan::{Plan, Step, StepState},
};

pub(crate) const FIELD: &str = "spec.ttlSecondsAfterFinished";
/// A week. A Job whose run is killed and never repeated still goes in the end.
const LONG_TTL: u64 = 7 * 24 * 60 * 60;

pub(crate) fn extend(job: &mut Value) {
    job["spec"]["ttlSecondsAfterFinished"] = LONG_TTL.into();
}

impl Step {
    /// Whether it has been written with the long TTL, and has ended.
    pub fn is_due_its_own_ttl(&self) -> bool {
        self.has_long_ttl
            && matches!(&self.state, StepState::Landed(_, landed) if landed.is_complete || landed.has_failed)
    }
}

impl Context<'_> {
    /// Only where this run will see how the Job ends, and has somewhere to record that.
    pub fn needs_long_ttl(&self, step: &Step) -> bool {
        let (object, spec) = (&step.object, &step.object.body()["spec"]);
        step.key().is("batch", "Job")
            && spec["ttlSecondsAfterFinished"].is_number()
            && spec["ttlSecondsAfterFinished"].count() < LONG_TTL
            && (self.engine.wait || object.owner.is_a_chart())
            && !object.directives.exempt_from_waiting
            && object.owner != Owner::Nobody
    }

    /// If that fails, the Job only stays longer.
    pub async fn restore_ttls(&self, plan: &mut Plan) {
        for step in plan.steps.iter_mut().filter(|step| step.is_due_its_own_ttl()) {
            let StepState::Landed(action, landed) = &step.state else { continue };
            let (action, mut body) = (*action, step.object.body().clone());
            // With its UID, a Job that has gone meanwhile is not made again.
            body["metadata"]["uid"] = landed.written.uid.as_str().into();
            let request = Request::patch(step.object.path(), Patch::Apply, &body)
                .query("fieldManager", step.object.manager().name());
            if let Ok(answer) = self.session.cluster.send(&request).await.and_then(|reply| reply.json()) {
                step.has_long_ttl = false;
                step.land(action, &answer, &self.session.rules);
            }
        }
    }
}
