//! The life of one unit: planned, guarded, locked, written ahead, applied, verified.

mod leaving;
mod recording;

use ashore_report::{Code, Failure, FieldPath, Finding, Severity};

use self::recording::Recording;
use crate::{
    context::Context,
    driver::{Effect, Unit},
    graph::{Shape, Task, TaskId},
    guard::Refusal,
    plan::{Leaving, Plan},
    progress::UnitHistory,
    prune::leftovers::Extent,
    removal::Removal,
    review::Reviewed,
    run::Run,
    variables,
};

pub(crate) struct UnitRun<'a> {
    pub run: &'a Run<'a>,
    pub context: &'a Context<'a>,
    pub id: TaskId,
    /// Among the work of its task.
    pub position: usize,
    pub task: &'a Task,
    /// What a saved plan says must still be so.
    pub reviewed: Option<&'a [Reviewed]>,
}

/// A unit's plan, with the engine's rulings on it.
struct Judged {
    plan: Plan,
    removals: Vec<Removal>,
    leaving: Leaving,
    data_losses: Vec<crate::guard::DataLoss>,
    /// Whether no later step can change the fate of `removals`.
    is_certain: bool,
}

impl UnitRun<'_> {
    pub async fn run(&self, unit: &mut dyn Unit, effect: &mut Effect) -> Result<(), Failure> {
        let (engine, context) = (self.run.engine, self.context);
        if context.is_preview {
            let shown = engine.stop.or(self.show(unit)).await;
            let is_deferred = matches!(shown, Ok(false));
            let mut result = shown.map(drop);
            *effect = Effect { is_deferred, ..unit.finish(context, &mut result).await };
            return result;
        }
        let (mut result, is_reached) = match self.prepare(unit).await {
            Ok(Some((leaving, has_changes))) => (self.carry_out(unit, &leaving, has_changes).await, true),
            Ok(None) => (Ok(()), false),
            Err(failure) => (Err(failure), false),
        };
        let is_unreached = !is_reached && result.is_ok();
        *effect = Effect { is_unreached, ..unit.finish(context, &mut result).await };
        if is_reached {
            self.recording().reach((self.id, self.position), unit, self.run.outcome_of(&result));
        }
        if let Some(key) = unit.key() {
            let mut has_members_to_prune = false;
            if let Some(own) = self.run.progress.borrow_mut().histories.get_mut(&key) {
                own.has_failed = result.is_err() || is_unreached;
                has_members_to_prune = !own.has_failed;
            }
            if !has_members_to_prune {
                engine.locks.free(&key).await;
            }
        }
        result
    }

    fn recording(&self) -> Recording<'_> {
        Recording { engine: self.run.engine, progress: &self.run.progress, task: self.task }
    }

    /// Sets the plan beside the rest of the app.
    async fn judge(&self, unit: &dyn Unit, mut plan: Plan) -> Result<Judged, Failure> {
        let (context, key, leftovers) = (self.context, unit.key(), self.run.pruner().leftovers);
        self.declare(unit, &plan)?;
        let extent = match self.run.graph.shape {
            Shape::Lone => Extent::Whole,
            Shape::Steps(_) if plan.takes_something() => Extent::UpTo(self.id.node),
            Shape::Steps(_) => Extent::MembersOf(key.as_ref()),
        };
        let removals = leftovers.find(context, extent, &unit.entries()).await?;
        let leaving = Leaving::of(&plan, &removals);
        plan.refusals.extend(leaving.still_blocked(&plan));
        let (mut data_losses, is_certain) = (plan.data_losses(), leftovers.are_certain_at(self.id.node, unit.kind()));
        if let Some((key, history)) = key.as_ref().zip(plan.history.as_ref()).filter(|_| !context.is_rollback()) {
            let data_loss = leaving::data_loss_of_members(key, history, &removals).filter(|_| is_certain);
            match leaving::empty_file(history, &removals) {
                Some(error) if error.is_error() => return Err(Failure::bad_input(vec![error])),
                warning => context.reporter.found(warning),
            }
            data_losses.extend(data_loss);
        }
        Ok(Judged { plan, removals, leaving, data_losses, is_certain })
    }

    /// False if it has to be deferred.
    async fn show(&self, unit: &mut dyn Unit) -> Result<bool, Failure> {
        let (run, context) = (self.run, self.context);
        let Some(plan) = unit.plan(context).await? else {
            run.mode.save_unit(self.task, unit, Vec::new);
            return Ok(false);
        };
        if plan.refusals.iter().any(Finding::is_about_the_connection) {
            return Err(plan.refusals.into());
        }
        context.read_record().await?;
        let Judged { mut plan, removals, leaving, data_losses, .. } = self.judge(unit, plan).await?;
        if plan.has_changes() {
            self.warn_of_forgotten_inputs(unit);
        }
        let would_record = plan.has_changes() || !self.recording().is_as_recorded(unit);
        run.progress.borrow_mut().would_record |= would_record;
        let mut warnings: Vec<_> = leaving.downtime().map(|warning| unit.locate(warning)).collect();
        for data_loss in &data_losses {
            let findings = if data_loss.refusal == Refusal::Asks { &mut warnings } else { &mut plan.refusals };
            findings.extend(context.guard.finding(data_loss));
        }
        let pruning = async {
            if run.graph.shape == Shape::Lone { run.pruner().show(context, &removals).await } else { Ok(Vec::new()) }
        };
        // The first two mostly wait for the server, which can answer while the others compute.
        let (pending, access, predicted, pruning) = tokio::join!(
            unit.pending_restarts(context),
            self.check_access(&plan),
            unit.show(context, &leaving),
            pruning
        );
        run.restarts().run_due(context, unit, pending).await?;
        let warnings = [predicted?, warnings, pruning?, access].concat();
        context.reporter.found(warnings.into_iter().map(|finding| finding.with_severity(Severity::Warning)));
        Failure::unless_empty(plan.refusals)?;
        run.mode.save_unit(self.task, unit, || unit.preconditions());
        Ok(true)
    }

    async fn check_access(&self, plan: &Plan) -> Vec<Finding> {
        if !plan.has_changes() || std::mem::replace(&mut self.run.progress.borrow_mut().is_access_checked, true) {
            return Vec::new();
        }
        match self.run.engine.ledger.own_store() {
            Some(store) if !plan.makes_home => store.check_access().await,
            _ => Vec::new(),
        }
    }

    /// Plans until the plan is one that the record has not moved under, and writes it ahead. Also returns whether it has changes.
    /// `None` if it had to wait for the steps before it, and one has failed.
    async fn prepare(&self, unit: &mut dyn Unit) -> Result<Option<(Leaving, bool)>, Failure> {
        let (context, ledger, stop) = (self.context, &self.run.engine.ledger, &self.run.engine.stop);
        loop {
            let epoch = ledger.epoch();
            let unproven = context.earlier_steps.as_ref().filter(|earlier| !earlier.have_succeeded());
            let judged = async {
                let plan = unit.plan(context).await?.unwrap_or_default();
                context.read_record().await?;
                self.judge(unit, plan).await
            };
            let judged = stop.or(judged).await;
            if ledger.epoch() != epoch {
                continue;
            }
            let may_go_ahead = |Judged { plan, removals, is_certain, .. }: &Judged| {
                // What it would lose may only have moved to a unit that has not been planned yet.
                let may_lose_something = *is_certain && removals.iter().any(Removal::goes);
                plan.refusals.is_empty() && !plan.runs_a_program() && !may_lose_something
            };
            if let Some(earlier) = unproven.filter(|_| !judged.as_ref().is_ok_and(may_go_ahead)) {
                if stop.or(async { Ok(earlier.succeed().await) }).await? {
                    continue;
                }
                return Ok(None);
            }
            let Judged { plan, removals, leaving, data_losses, is_certain } = judged?;
            let (has_changes, runs_a_program) = (plan.has_changes(), plan.runs_a_program());
            Failure::both(Failure::unless_empty(plan.refusals), context.guard.admit(&data_losses))?;
            if let Some(then) = self.reviewed.filter(|_| self.run.graph.shape == Shape::Lone) {
                let moved = Reviewed::check(then, &unit.preconditions(), "has changed");
                Failure::both(moved, self.run.mode.check_deletes(&removals))?;
            }
            if has_changes {
                self.warn_of_forgotten_inputs(unit);
            }
            // It asks before the unit's first write, so that the wrong source changes nothing.
            if is_certain {
                self.run.pruner().confirm(&removals).await?;
            }
            if !has_changes
                && !ledger.record().pending_restarts.iter().any(|pending| pending.restart || context.restart)
            {
                return Ok(Some((leaving, has_changes)));
            }
            context.may_write()?;
            unit.make_home(context).await?;
            ledger.lock().await?;
            if ledger.epoch() != epoch {
                continue;
            }
            if let Some(key) = unit.key() {
                context.lock_unit(unit.kind(), &key).await?;
            }
            if runs_a_program {
                context.note_program();
            }
            if has_changes {
                self.recording().write_ahead(context, unit).await?;
            }
            context.reporter.found(leaving.downtime().map(|warning| unit.locate(warning)));
            return Ok(Some((leaving, has_changes)));
        }
    }

    /// No two steps may fight over one object.
    fn declare(&self, unit: &dyn Unit, plan: &Plan) -> Result<(), Failure> {
        let (mut progress, task) = (self.run.progress.borrow_mut(), &self.task.id);
        if let Some(key) = unit.key() {
            progress.declared.insert(key.clone(), task.clone());
            progress.members.extend(plan.declares().filter(|member| **member != key).cloned());
            progress.histories.remove(&key);
            if let Some(history) = plan.history.clone().filter(|history| !history.former.is_empty()) {
                progress.note_former_members(&key, &history);
                let is_reviewed = self.reviewed.is_some();
                progress
                    .histories
                    .insert(key, UnitHistory { kind: unit.kind(), history, is_reviewed, has_failed: false });
            }
            return Ok(());
        }
        for key in plan.declares() {
            if let Some(first) = progress.declared.insert(key.clone(), task.clone()).filter(|first| first != task) {
                let cause = format!("{key} is declared by step {first} and by step {task}");
                let finding = Finding::new(Code::InvalidManifest, cause, "remove or rename one");
                return Err(unit.locate(finding.on(key).at(FieldPath::parse("metadata.name"))).into());
            }
        }
        Ok(())
    }

    async fn carry_out(&self, unit: &mut dyn Unit, leaving: &Leaving, has_changes: bool) -> Result<(), Failure> {
        let (context, written_before) = (self.context, self.context.first_write());
        if has_changes {
            context.note_write();
        }
        unit.apply(context, leaving).await?;
        let pending = context.stop.or(async { Ok(unit.pending_restarts(context).await) }).await?;
        self.run.restarts().run_due(context, unit, pending).await?;
        if !context.wait {
            return Ok(());
        }
        let verified = unit.verify(context).await;
        if has_changes || context.first_write() != written_before {
            self.run.progress.borrow_mut().writes.last = Some(tokio::time::Instant::now());
        }
        verified?;
        // A release stores its verdict as it finishes, so a unit that is the whole app is proved before that.
        let is_the_app = self.run.graph.shape == Shape::Lone;
        if !is_the_app {
            unit.gate(context).await?;
        }
        unit.submit_for_proof(context);
        if is_the_app { self.run.prove(context).await } else { Ok(()) }
    }

    fn warn_of_forgotten_inputs(&self, unit: &dyn Unit) {
        let (context, engine) = (self.context, self.run.engine);
        let record = engine.ledger.record();
        let before_this_run = record.revisions.iter().rfind(|earlier| earlier.revision < engine.ledger.number());
        if let Some(last) = before_this_run.filter(|_| !context.is_rollback() && !context.is_reviewed) {
            context.reporter.found(engine.options.variables.forgotten_files(last.revision, &last.var_files));
            context.reporter.found(engine.options.variables.forgotten_names(last.revision, &last.var_names));
            let images = last.inputs.as_ref().map_or(&[][..], |inputs| &inputs.images);
            if !images.is_empty() && engine.options.inputs.images.is_empty() && self.run.graph.shape == Shape::Lone {
                context.reporter.found(variables::forgotten_images(last.revision, images, &unit.documents()));
            }
        }
    }
}
