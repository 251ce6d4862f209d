//! The deletes that are part of a write.

use ashore_cluster::Resource;
use ashore_health::{
    JobOutcome, Lookup, View, classify, job_outcome,
    model::{Json, Pod},
};
use ashore_observe::{Mode, Observer, wait_until_gone};
use ashore_report::{Code, Failure, ObjectKey, text};
use serde_json::Value;
use tokio::time::Instant;

use crate::{
    context::Context,
    hooks::model::is_running_hook,
    plan::{Plan, Step, StepState},
    prune::{Propagation, delete_if_same},
};

impl Context<'_> {
    /// Deletes the object that `step` replaces, and waits until it is gone.
    pub async fn delete_to_replace(&self, step: &Step) -> Result<(), Failure> {
        let Some(live) = step.live() else { return Ok(()) };
        let (key, resource) = (step.key(), &step.object.resource);
        if key.is("batch", "Job") && matches!(job_outcome(&live), JobOutcome::Unfinished) {
            self.let_job_finish(key, &live).await?;
        }
        if is_running_hook(&live) {
            self.let_hook_finish(key).await?;
        }
        self.engine.may_write()?;
        // Two runs of a Job must not overlap, and a StatefulSet's pods hold the names that the new ones need.
        let propagation = if ashore_health::template_path(&key.kind).is_some() {
            Propagation::Foreground
        } else {
            Propagation::Background
        };
        let deleted = delete_if_same(&self.session.cluster, resource, key, live.uid(), propagation).await;
        deleted.map_err(|error| step.object.manifest.locate(error.finding(&format!("delete {key} to replace it"))))?;
        Failure::unless_empty(
            wait_until_gone(&self.session, &[(resource, key, live.uid())], self.options.policy.timeout).await?,
        )
    }

    /// A Job that is doing work is never cut short. One that is stuck before its work is not waited for.
    async fn let_job_finish(&self, key: &ObjectKey, as_read: &Value) -> Result<(), Failure> {
        let is_idle = |view: &View| match view.object(key) {
            Lookup::Absent => true,
            job => !is_at_work(job.found().unwrap_or(as_read), view.pods_of(key, as_read.uid()), view),
        };
        self.wait_until_idle(key, is_idle).await
    }

    /// The same for a pod or a Workflow.
    async fn let_hook_finish(&self, key: &ObjectKey) -> Result<(), Failure> {
        let is_idle = |view: &View| match key.is("", "Pod") {
            true => view.pod(key).found().is_none_or(Pod::is_finished),
            false => !view.object(key).found().is_some_and(is_running_hook),
        };
        self.wait_until_idle(key, is_idle).await
    }

    async fn wait_until_idle(&self, key: &ObjectKey, is_idle: impl Fn(&View) -> bool) -> Result<(), Failure> {
        if self.await_view(&format!("the running {key} to finish"), is_idle).await? {
            return Ok(());
        }
        let cause = format!(
            "the earlier {key} is still running after {}, so it was not replaced",
            text::duration(self.options.policy.timeout)
        );
        Err(Failure::new(
            Code::Timeout,
            cause,
            format!("let it finish, or end it: kubectl delete {}", key.as_arguments()),
        ))
    }

    /// Whether the Job or pod that `step` has written is doing work. `None` once it has ended, or if it cannot be seen.
    pub async fn is_at_work(&self, step: &Step, uid: &str) -> Option<bool> {
        let look = |view: &View| match step.key().is("", "Pod") {
            true => view
                .pod(step.key())
                .found()
                .filter(|pod| pod.is_active())
                .map(|pod| pod.statuses().any(|status| status.is_running())),
            false => {
                let job =
                    view.object(step.key()).found().filter(|job| matches!(job_outcome(job), JobOutcome::Unfinished))?;
                Some(is_at_work(job, view.pods_of(step.key(), uid), view))
            }
        };
        let mut observer = Observer::new(&self.session, Mode::Once);
        observer.know(&step.object.resource);
        observer.evaluate(std::time::Duration::from_secs(5), look).await.ok()?
    }

    /// False if `holds` still does not by the timeout.
    async fn await_view(&self, what: &str, holds: impl Fn(&View) -> bool) -> Result<bool, Failure> {
        let deadline = Instant::now() + self.options.policy.timeout;
        let mut observer = Observer::new(&self.session, Mode::Follow);
        let wait = async {
            while !(observer.evaluate(self.options.policy.timeout, &holds).await? && observer.is_current()) {
                self.session.reporter.stage(format!("waiting for {what}"));
                if !observer.next_update(deadline).await? || Instant::now() >= deadline {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        self.session.stop.or(wait).await
    }

    /// A StatefulSet never replaces a pod that is not ready, so a rollback deletes those that the failed revision made.
    pub async fn unstick_statefulsets(&self, plan: &Plan) -> Result<(), Failure> {
        let is_rolled_back =
            |step: &&Step| self.engine.is_rollback() && step.rolls && step.key().is("apps", "StatefulSet");
        for step in plan.steps.iter().filter(is_rolled_back) {
            let (StepState::Landed(_, landed), Some(failed)) = (&step.state, step.live()) else { continue };
            let broken = std::cell::RefCell::new(Vec::new());
            let is_observed = |view: &View| {
                let pods = view
                    .pods_of(step.key(), &landed.written.uid)
                    .unwrap_or_default()
                    .into_iter()
                    .filter(|pod| !pod.is_ready());
                let pods = pods
                    .filter(|pod| failed["status"]["updateRevision"] == pod.metadata.label("controller-revision-hash"));
                broken.replace(pods.map(|pod| (pod.key(), pod.metadata.uid.clone())).collect());
                view.object(step.key())
                    .found()
                    .is_none_or(|set| set["status"]["observedGeneration"].count() >= landed.written.generation)
            };
            self.await_view(&format!("{} to be observed", step.key()), is_observed).await?;
            for (pod, uid) in broken.into_inner() {
                self.engine.may_write()?;
                let deleted =
                    delete_if_same(&self.session.cluster, &Resource::pods(), &pod, &uid, Propagation::Background).await;
                deleted.map_err(|error| error.failure(&format!("delete {pod}, which blocks the rollback")))?;
                self.session.reporter.note(format!(
                    "deleted {pod} of the failed revision, which was not ready and blocked the rollback"
                ));
            }
        }
        Ok(())
    }
}

/// A Job is also at work between two of its pods, and between two containers of a pod.
fn is_at_work(job: &Value, pods: Option<Vec<&Pod>>, view: &View) -> bool {
    let goes_on = matches!(job_outcome(job), JobOutcome::Unfinished) && job["spec"]["suspend"] != true;
    let has_begun = job["status"]["succeeded"].count() > 0;
    let Some(pods) = pods else { return job["status"]["ready"].count() > 0 || (goes_on && has_begun) };
    let active = || pods.iter().filter(|pod| pod.is_active());
    let has_succeeded =
        |pod: &&Pod| pod.statuses().filter_map(|status| status.last_exit()).any(|exit| exit.is_success());
    let is_stuck = active().any(|pod| classify(pod, view.now).displayed.is_bad());
    active().any(|pod| pod.statuses().any(|status| status.is_running()))
        || (goes_on && !is_stuck && (has_begun || pods.iter().any(has_succeeded)))
}
