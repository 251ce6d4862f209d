use ashore_cluster::Resource;
use ashore_health::{Target, template_changes, template_path};
use ashore_observe::Wait;
use ashore_report::{Action, Code, Exit, Failure, Finding, ObjectKey};

use crate::{
    context::Context,
    directives::Directives,
    hooks::model::runs,
    plan::{Plan, Step, StepState},
};

impl Context<'_> {
    /// Waits for the chosen steps, changed or not, and for `others`.
    pub async fn verify(
        &self,
        plan: &mut Plan,
        chosen: &[usize],
        others: Vec<(Target, Resource)>,
    ) -> Result<(), Failure> {
        self.verify_hearing(plan, chosen, others, &|_| {}).await
    }

    /// The same, and tells `hear` of each finding when it is first seen.
    pub async fn verify_hearing(
        &self,
        plan: &mut Plan,
        chosen: &[usize],
        others: Vec<(Target, Resource)>,
        hear: &dyn Fn(&Finding),
    ) -> Result<(), Failure> {
        let mut wait = Wait::new(&self.session, &self.options.policy);
        if let Some(earlier) = self.engine.earlier_steps.clone() {
            wait.hold_while(move || earlier.are_running());
        }
        let (mut count, mut jobs) = (others.len(), Vec::new());
        for (target, resource) in others {
            wait.add(target, &resource);
        }
        for step in
            chosen.iter().map(|index| &plan.steps[*index]).filter(|step| !step.object.directives.exempt_from_waiting)
        {
            if let StepState::Landed(_, landed) = &step.state
                && !landed.is_passive
                && !landed.is_complete
            {
                let target = step.target(Some(&landed.written));

                jobs.extend(
                    (self.options.logs && (step.key().is("batch", "Job") || target.must_end)).then(|| target.clone()),
                );
                wait.add(target, &step.object.resource);
                count += 1;
            }
        }
        if count == 0 {
            return Ok(());
        }
        wait.stream_logs_of(jobs);
        self.session.reporter.stage(ashore_report::Stage::Waiting);
        let locate = |finding| {
            hear(&finding);
            plan.locate(finding)
        };
        let mut result = wait.run(&locate).await;
        for step in chosen.iter().map(|index| &plan.steps[*index]).filter(|step| wait.is_healthy(step.key())) {
            self.digests.add(step.object.body(), wait.image_digests(step.key()));
        }
        if let (Ok(()), Some(since)) = (&result, self.options.timeline_since) {
            let ahead = self.session.cluster.now().duration_since(jiff::Timestamp::now());
            wait.tell_timelines(since.checked_add(ahead).unwrap_or(since)).await;
        }
        let ends = |step: &Step| {
            let Directives { must_end, is_stamped, .. } = step.object.directives;
            step.key().is("batch", "Job") || must_end || (is_stamped && runs(step.key()))
        };
        for step in plan.steps.iter_mut().filter(|step| ends(step) && wait.is_healthy(step.key())) {
            if let StepState::Landed(_, landed) = &mut step.state {
                landed.is_complete = true;
            }
        }
        let errors = result.as_ref().err().into_iter().flat_map(|failure| &failure.findings);
        let failed: Vec<_> =
            errors.filter(|found| found.code == Code::JobFailed).filter_map(|found| found.object.as_ref()).collect();
        for step in plan.steps.iter_mut().filter(|step| failed.contains(&step.key())) {
            if let StepState::Landed(_, landed) = &mut step.state {
                landed.has_failed = true;
            }
        }
        if let Err(failure @ Failure { exit: Exit::Failed, .. }) = &mut result {
            self.say_what_changed(plan, failure).await;
        }
        result
    }

    /// The record knows the last healthy template even when none of its pods is left.
    async fn say_what_changed(&self, plan: &Plan, failure: &mut Failure) {
        let read = tokio::time::timeout(
            std::time::Duration::from_secs(5),
            self.engine.last_healthy(ashore_engine::Kind::Objects),
        );
        let Ok(Ok(healthy)) = read.await else { return };
        for finding in &mut failure.findings {
            let step = finding
                .object
                .as_ref()
                .and_then(|key| plan.step(key))
                .filter(|step| step.action() != Some(Action::Skipped));
            let templates = step.and_then(|step| {
                let path = template_path(&step.key().kind)?;
                let before = healthy.iter().find(|object| ObjectKey::of(object).as_ref() == Some(step.key()))?;
                path.get(before).zip(path.get(step.object.body()))
            });
            if let Some((before, after)) = templates {
                finding.changed = template_changes(before, after);
            }
        }
    }
}
