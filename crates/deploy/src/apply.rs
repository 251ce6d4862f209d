use ashore_manifest::Manifest;
use ashore_observe::Session;
use ashore_report::{Action, Event, Exit, Failure, ObjectReport, text};

use crate::{
    Options, app,
    desired::Resolved,
    plan::{Plan, Purpose, State},
    run::Run,
    stale,
};

/// Checks, writes, waits, prunes and records.
pub async fn apply(session: &Session, options: &Options, manifests: Vec<Manifest>) -> Result<(), Failure> {
    let resolved = Run::resolve(session, options, manifests).await?;
    let mut run = Run::new(session, options, Purpose::Deploy, &resolved.namespace);
    let result = run.deploy(resolved, async |_, _| Ok(())).await;
    run.end(result).await
}

impl Run<'_> {
    /// Plans `resolved` and carries it out. `review` may refuse the plan before anything is written.
    pub async fn deploy(
        &mut self,
        resolved: Resolved,
        review: impl AsyncFn(&Self, &Plan) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let stop = &self.session.stop;
        let (mut plan, errors) = stop.or(self.draft(resolved)).await?;
        let result = async {
            let mut errors = errors;
            loop {
                errors.extend(stop.or(self.decide(&mut plan)).await?);
                Failure::unless_empty(std::mem::take(&mut errors))?;
                stop.or(review(self, &plan)).await?;
                self.confirm_pruning(Some(&plan)).await?;
                if !plan.has_changes() || self.begin_writing(&mut plan).await? {
                    break;
                }
            }
            self.carry_out(&mut plan).await
        };
        let result = result.await;
        self.report_rest(&plan);
        self.plans.push(plan);
        result
    }

    /// The app's namespace, then the lock, then the record of what is about to be written. False if the plan must be made again.
    async fn begin_writing(&mut self, plan: &mut Plan) -> Result<bool, Failure> {
        self.may_write()?;
        if let Some(name) = plan.new_namespace.take() {
            app::create_namespace(self.session, &name).await?;
        }
        let is_home = |step: &crate::plan::Step| {
            step.key().is("", "Namespace")
                && step.key().name == self.namespace
                && matches!(step.state, State::Due(Action::Created))
        };
        if self.ledger.is_some() && plan.steps.iter().any(is_home) {
            self.write_all(plan, is_home).await?;
        }
        let Some(ledger) = &mut self.ledger else { return Ok(true) };
        if self.session.stop.or(ledger.lock(self.options)).await? {
            return Ok(false);
        }
        ledger.open_revision(self.options, self.restoring).await;
        plan.steps.iter().for_each(|step| ledger.enter(step));
        ledger.save().await.map(|()| true)
    }

    async fn carry_out(&mut self, plan: &mut Plan) -> Result<(), Failure> {
        let reporter = &self.session.reporter;
        let settled =
            plan.steps.iter().filter(|step| step.is_in_place() && !step.action().is_some_and(Action::is_change));
        settled.for_each(|step| reporter.emit(Event::Acted(step.report())));
        let written = self.write(plan).await;
        reporter.found(plan.warnings());
        written?;
        let restarted = self.session.stop.or(stale::warn_or_restart(self, plan)).await?;
        if self.options.wait {
            let all: Vec<_> = (0..plan.steps.len()).collect();
            self.verify(plan, &all, restarted).await?;
        }
        Ok(())
    }

    /// Accounts for the objects that a failure kept from being written.
    fn report_rest(&self, plan: &Plan) {
        for step in &plan.steps {
            let report = match step.state {
                State::Open | State::Due(_) | State::Deferred(_) => ObjectReport {
                    action: Some(Action::Skipped),
                    ..ObjectReport::new(step.key(), &step.object.resource.api_version)
                },
                State::Failed => step.report(),
                State::Landed(..) | State::Passed(..) if self.session.reporter.action_on(step.key()).is_some() => {
                    continue;
                }
                State::Landed(..) | State::Passed(..) => step.report(),
            };
            self.session.reporter.emit(Event::Acted(report));
        }
    }

    /// Prunes, records the outcome, rolls back if that was asked for, and lets go of the lock.
    pub async fn end(mut self, result: Result<(), Failure>) -> Result<(), Failure> {
        let is_lost = result.as_ref().is_err_and(|failure| failure.exit == Exit::Failed);
        let mut result = self.conclude(result).await;
        if let Err(failure) = &mut result {
            self.say_what_was_written(failure);
            if is_lost && self.options.rollback_on_failure && self.purpose == Purpose::Deploy {
                self.roll_back_failure(failure).await;
            }
        }
        if let Some(ledger) = &mut self.ledger {
            ledger.unlock().await;
        }
        result
    }

    fn say_what_was_written(&self, failure: &mut Failure) {
        let (Exit::Signalled(_) | Exit::Unreachable, Some(finding)) = (failure.exit, failure.findings.first_mut())
        else {
            return;
        };
        let steps = || self.plans.iter().flat_map(|plan| &plan.steps);
        let written = steps().filter(|step| matches!(step.state, State::Landed(action, _) if action.is_change()));
        let left = steps().filter(|step| !step.is_in_place()).count();
        finding.evidence.push(format!("written: {}", text::list(written.map(|step| step.key()))));
        finding
            .evidence
            .extend((left > 0).then(|| format!("not known to be written: {}", text::count(left, "object"))));
    }
}
