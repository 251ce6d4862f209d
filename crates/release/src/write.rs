//! Carrying a change out. Its revision is stored as pending before the first write, and then with the verdict.

use ashore_engine::{Leaving, Named, Unit};
use ashore_helm::Status;
use ashore_report::provenance::{Artifacts, Inputs, RecordedFinding, Stamp};
use ashore_report::{Action, Exit, Failure};
use ashore_system::actor;
use tokio::time::timeout;

use crate::{
    change::{Change, Operation},
    store::{Marks, Stored},
    target::ReleaseTarget,
};
use ashore_deploy::{
    context::Context,
    hooks::CLEAN_UP_TIMEOUT,
    plan::{Step, StepState, read_live},
};

const HISTORY_MAX: usize = 10;

impl Operation {
    fn pending(self) -> (Status, String) {
        match self {
            Self::Install => (Status::PendingInstall, "Initial install underway".into()),
            Self::Upgrade => (Status::PendingUpgrade, "Preparing upgrade".into()),
            Self::Rollback(number) => (Status::PendingRollback, format!("Rollback to {number}")),
        }
    }

    /// Helm's own words, since tools look for them.
    fn description(self, failure: Option<&Failure>) -> String {
        let name = match self {
            Self::Install => "Install".into(),
            Self::Upgrade => "Upgrade".into(),
            Self::Rollback(_) => self.pending().1,
        };
        // A cause may quote a value, and anyone who lists releases sees this.
        match failure.map(|failure| failure.findings.iter().find(|finding| finding.is_error())) {
            None if matches!(self, Self::Rollback(_)) => name,
            None => format!("{name} complete"),
            Some(None) => format!("{name} failed"),
            Some(Some(error)) => {
                format!(
                    "{name} failed: {}{}",
                    error.code,
                    error.object.as_ref().map(|key| format!(" in {key}")).unwrap_or_default()
                )
            }
        }
    }
}

impl Change {
    /// Stores the revision as pending, which keeps Helm out.
    pub async fn begin(
        &mut self,
        target: &ReleaseTarget,
        context: &Context<'_>,
        leaving: &Leaving,
    ) -> Result<(), Failure> {
        let (store, is_install) = (target.store()?, self.operation == Operation::Install);
        let _storing = context.session.stop.cleaning_up(format!("storing {}", target.release));
        if let Some(dead) = self.recent.revisions.last_mut().filter(|last| last.status().is_pending()) {
            context.session.reporter.note(format!(
                "revision {} of {} was left {}, and is now failed",
                dead.number(),
                target.release,
                dead.status()
            ));
            let marks = dead.marks_mut();
            (marks.is_unfinished_install, marks.was_interrupted) = (is_install, true);
            dead.revision.info.description += ": abandoned";
            dead.revision.info.status = Status::Failed;
            store.save(dead).await?;
        }
        self.open(target, context).await;
        self.next.unpruned = self.leftovers.documents(&leaving.going);
        store.save(&mut self.next).await
    }

    /// A rollback is made from what its revision was made from.
    async fn stamp(&self, context: &Context<'_>) -> Stamp {
        let own = actor::stamp(context.session.cluster.now(), &context.options.folder).await;
        let mut stamp = context.engine.complete_stamp(own);
        if context.engine.is_rollback() {
            let Stamp { commit, inputs, .. } = self.restored_stamp.clone().unwrap_or_default();
            (stamp.commit, stamp.inputs) = (commit, Inputs { ci_run: stamp.inputs.ci_run, ..inputs });
        }
        // They are the stack's, and a later step may yet show that one is secret.
        stamp.inputs.vars.clear();
        stamp
    }

    /// Its chart, and the images of its objects and hooks.
    pub fn artifacts(&self) -> Artifacts {
        Artifacts { charts: Vec::from_iter(self.rendered.chart.clone()), ..self.objects.artifacts() }
    }

    async fn open(&mut self, target: &ReleaseTarget, context: &Context<'_>) {
        self.next.marks_mut().stamp = Some(self.stamp(context).await);
        let (now, earlier) = (context.session.cluster.now().to_string(), self.recent.in_effect().last());
        let revision = &mut self.next.revision;
        revision.set_field("namespace", &target.release.namespace);
        let info = &mut revision.info;
        (info.status, info.description) = self.operation.pending();
        info.first_deployed =
            earlier.map_or_else(|| now.clone(), |earlier| earlier.revision.info.first_deployed.clone());
        info.last_deployed = now;
        info.rest.remove("deleted");
        [&self.before, &self.after].iter().for_each(|hooks| hooks.note_in(revision));
        let rollback_to = if let Operation::Rollback(number) = self.operation { Some(number) } else { None };
        let marks = self.next.marks_mut();
        marks.environment = target.next_environment(context, &self.recent);
        marks.values_files = self.rendered.values_files.clone();
        (marks.rollback_to, marks.is_unfinished_install) = (rollback_to, self.operation == Operation::Install);
        marks.has_written_nothing = marks.is_unfinished_install
            && !self.before.have_succeeded()
            && earlier.is_none_or(Stored::has_written_nothing);
        (marks.kept, marks.restarts) = (self.leftovers.named(), context.engine.restart);
        if let Some(app) = &context.options.stack {
            self.next.set_app(app);
        }
    }

    /// The CRDs, the hooks that come first, and then the objects.
    pub async fn write(
        &mut self,
        target: &ReleaseTarget,
        context: &Context<'_>,
        leaving: &Leaving,
    ) -> Result<(), Failure> {
        let plan = &mut self.objects.plan;
        let changed: Vec<_> = plan
            .steps
            .iter()
            .filter(|step| step.object.owner.is_a_chart() && step.is_to_be_written())
            .map(|step| step.key().clone())
            .collect();
        context.write_all(plan, |step| changed.contains(step.key())).await?;
        context.await_definitions(plan.steps.iter().filter(|step| changed.contains(step.key()))).await?;
        if !self.before.have_succeeded() {
            let ran = self.before.run(target, context).await;
            // A second run of an install's hooks could replace a password that its pods have already used.
            let is_past_an_install = ran.is_ok() && self.operation == Operation::Install;
            if is_past_an_install {
                self.next.marks_mut().has_written_nothing = false;
            }
            let cleaned = async {
                if is_past_an_install || self.before.have_run_pods() {
                    self.save_progress(target).await?;
                }
                self.before.clean_up(context).await
            };
            let cleaned = timeout(CLEAN_UP_TIMEOUT, cleaned).await.unwrap_or(Ok(()));
            ran.and(cleaned)?;
            context.session.stop.or(self.check_again(context)).await?;
        }
        self.objects.plan.promised.clear();
        self.objects.apply(context.engine, leaving).await
    }

    /// Notes in the revision how its hooks and its objects stand.
    fn note_progress(&mut self) {
        for hooks in [&self.before, &self.after] {
            hooks.note_in(&mut self.next.revision);
        }
        let steps = self.objects.plan.steps.iter();
        let entries = steps.filter_map(|step| Some(Named { key: step.key().clone(), entry: step.entry()? }));
        (self.next.marks_mut().objects, self.next.marks_mut().artifacts) = (entries.collect(), self.artifacts());
    }

    async fn save_progress(&mut self, target: &ReleaseTarget) -> Result<(), Failure> {
        self.note_progress();
        target.store()?.save(&mut self.next).await
    }

    /// Deletes the last hooks and lets Jobs expire, once the pending revision says that they have run.
    pub async fn clean_up(&mut self, target: &ReleaseTarget, context: &Context<'_>) -> Result<(), Failure> {
        let has_ended_jobs = self.objects.plan.steps.iter().any(Step::is_due_its_own_ttl);
        let clean_up = async {
            if has_ended_jobs || self.after.have_run_pods() {
                self.save_progress(target).await?;
            }
            context.restore_ttls(&mut self.objects.plan).await;
            self.after.clean_up(context).await
        };
        timeout(CLEAN_UP_TIMEOUT, clean_up).await.unwrap_or(Ok(()))
    }

    /// A hook may have made, changed or deleted any object.
    async fn check_again(&mut self, context: &Context<'_>) -> Result<(), Failure> {
        let plan = &mut self.objects.plan;
        let basis = |step: &Step| step.live().map(|live| ashore_deploy::diff::basis(&live, true));
        let before: Vec<_> = plan.steps.iter().map(basis).collect();
        read_live(&context.session.cluster, &mut plan.steps).await?;
        for (step, before) in plan.steps.iter_mut().zip(before) {
            let is_written = matches!(step.state, StepState::Landed(action, _) if action != Action::Unchanged);
            if !is_written && basis(step) != before {
                step.reopen();
            }
        }
        (plan.promised, plan.unwritten) = Default::default();
        Failure::unless_empty(plan.check(context).await)?;
        context.engine.guard.admit(&plan.data_losses())
    }

    /// Stores the verdict. A run that had nothing to write makes a revision only to say that it has failed.
    pub async fn conclude(
        &mut self,
        target: &ReleaseTarget,
        context: &Context<'_>,
        failure: Option<&Failure>,
    ) -> Result<(), Failure> {
        let (store, options) = (target.store()?, &context.options.release);
        if !self.next.is_held() {
            if failure.is_none() {
                return self.supersede(target).await;
            }
            self.open(target, context).await;
        }
        self.note_progress();
        let revision = &mut self.next.revision;
        revision.info.status = if failure.is_some() { Status::Failed } else { Status::Deployed };
        let asked = options.description.clone().filter(|_| failure.is_none() && !context.engine.is_rollback());
        revision.info.description = asked.unwrap_or_else(|| self.operation.description(failure));
        let is_unfinished = |failure: &Failure| {
            failure.exit != Exit::Failed || !self.before.have_succeeded() || !self.after.have_succeeded()
        };
        let Marks { is_unfinished_install, is_unverified, was_interrupted, serving, findings, .. } =
            self.next.marks_mut();
        *findings =
            RecordedFinding::all_of(failure.map_or(&[], |failure| &failure.findings), &context.session.reporter);
        *serving = failure
            .and_then(|failure| ashore_report::ServingEvidence::of(&failure.findings, &context.session.reporter));
        *is_unverified = !context.engine.wait;
        *was_interrupted =
            failure.is_some_and(|failure| matches!(failure.exit, Exit::Signalled(_) | Exit::Unreachable));
        *is_unfinished_install &= failure.is_some_and(is_unfinished);
        store.save(&mut self.next).await?;

        let next = std::mem::take(&mut self.next);
        self.recent.numbers.push(next.number());
        self.recent.revisions.push(next);
        self.supersede(target).await?;
        if !self.makes_a_revision {
            target.mark_unverified(&mut self.recent).await?;
        }
        let (good, mut old) = (self.recent.last_good().map(Stored::number), self.recent.numbers.clone());
        let excess = Some(options.history_max.unwrap_or(HISTORY_MAX))
            .filter(|most| *most > 0)
            .map_or(0, |most| old.len().saturating_sub(most));
        old.pop();
        store.delete(&old.into_iter().filter(|number| Some(*number) != good).take(excess).collect::<Vec<_>>()).await
    }

    /// It follows the new revision's verdict, so that a kill between the two leaves no release without a deployed one.
    async fn supersede(&mut self, target: &ReleaseTarget) -> Result<(), Failure> {
        let Some((_, earlier)) =
            self.recent.revisions.split_last_mut().filter(|(last, _)| last.status() == Status::Deployed)
        else {
            return Ok(());
        };
        for stored in earlier.iter_mut().filter(|stored| stored.status() == Status::Deployed) {
            stored.revision.info.status = Status::Superseded;
            stored.marks_mut().objects.clear();
            target.store()?.save(stored).await?;
        }
        Ok(())
    }
}
