//! The steps of a run, their tasks, and the work of each.

use ashore_report::{
    Code, Event, Failure, ObjectKey,
    details::{Ending, Outcome, ReleaseReport},
    text,
};
use tokio::time::Instant;

use crate::{
    context::Context,
    driver::{DeleteReason, Effect},
    earlier_steps::StepEndings,
    graph::{Expansion, Node, Shape, Task, TaskId, TaskResult, Work},
    progress::Turn,
    record::{Kind, Named},
    review::Reviewed,
    run::Run,
    schedule,
    unit::UnitRun,
};

/// More would only queue at the server.
const STEPS_AT_ONCE: usize = 32;

pub(crate) struct Stepper<'a> {
    run: &'a Run<'a>,
    endings: StepEndings,
}

impl<'a> Stepper<'a> {
    pub fn new(run: &'a Run<'a>) -> Self {
        Self { run, endings: StepEndings::default() }
    }

    pub async fn run_all(&self) -> Result<(), Failure> {
        // A preview foresees each step with those before it in mind.
        let width =
            if self.run.mode.is_preview() { 1 } else { self.run.context().concurrency().unwrap_or(STEPS_AT_ONCE) };
        let step = async |node| {
            let result = self.step(node).await;
            self.endings.update(&self.run.progress.borrow().ended_nodes, result.is_err());
            result
        };
        let result = schedule::run(&self.run.graph.nodes, width, step).await;
        // A step's `changed_when` overrules its objects, and a release may change with none of them.
        self.run.engine.reporter.set_changed(self.run.progress.borrow().turns.values().any(|turn| turn.changed));
        result?;
        self.run.mode.check_all_was_done()?;
        let is_whole = self.run.progress.borrow().turns.values().all(|turn| turn.ending != Ending::Deferred);
        if is_whole { self.run.graph.steps.conclude() } else { Ok(()) }
    }

    async fn step(&self, node: usize) -> Result<(), Failure> {
        let own = &self.run.graph.nodes[node];
        let mut context = self.run.context();
        context.timeout = own.timeout.unwrap_or(context.timeout);
        context.earlier_steps = own.may_need_earlier.then(|| self.endings.before(node));
        if self.run.graph.is_side_by_side() {
            context.reporter = context.reporter.of_step(&own.name);
        }
        self.run.engine.stop.check()?;
        let (tasks, mut result) = match self.run.engine.stop.or(self.run.graph.steps.expand(node)).await {
            Ok(Expansion::Tasks(tasks)) => (tasks, Ok(())),
            Ok(Expansion::Skipped) => (self.end_whole(node, Ending::Skipped), Ok(())),
            Ok(Expansion::Deferred) => (self.end_whole(node, Ending::Deferred), Ok(())),
            Err(failure) => (self.end_whole(node, Ending::Failed), Err(failure)),
        };
        for (index, task) in tasks.into_iter().enumerate() {
            let (id, mut outcome) =
                (TaskId { node, index }, TaskResult { ending: Ending::Unreached, effect: Effect::default() });
            if result.is_ok() {
                result = self.task(&context, id, &task, &mut outcome).await;
            }
            self.end_task(id, Turn { task, ending: outcome.ending, changed: outcome.effect.changed });
        }
        self.run.graph.steps.end(node);
        self.run.progress.borrow_mut().ended_nodes.insert(node);
        result
    }

    /// For a step that has no tasks to show.
    fn end_whole(&self, node: usize, ending: Ending) -> Vec<Task> {
        let name = &self.run.graph.nodes[node].name;
        let task = Task { name: name.clone(), id: name.clone() };
        self.end_task(TaskId { node, index: 0 }, Turn { task, ending, changed: false });
        Vec::new()
    }

    fn end_task(&self, id: TaskId, turn: Turn) {
        if turn.ending == Ending::Deferred {
            self.run.mode.defer(&turn.task.id);
        }
        self.run.progress.borrow_mut().turns.insert(id, turn);
    }

    async fn task(
        &self,
        context: &Context<'_>,
        id: TaskId,
        task: &Task,
        outcome: &mut TaskResult,
    ) -> Result<(), Failure> {
        let heading = |suffix: &str| {
            if let Shape::Steps(noun) = self.run.graph.shape {
                context.reporter.emit(Event::Heading(format!("{noun} {}{suffix}", task.name)));
            }
        };
        outcome.ending = Ending::Failed;
        let Some(works) = self.run.engine.stop.or(self.run.graph.steps.work(context, id)).await? else {
            heading(": skipped");
            outcome.ending = Ending::Skipped;
            return self.run.graph.steps.judge(context, id, Ok(()), outcome).await;
        };
        heading("");
        let (mut result, mut is_a_units_fault) = (Ok(()), false);
        for (work, reviewed) in self.run.mode.works(self.run.engine, context, task, works).await? {
            if result.is_err() || (outcome.effect.is_deferred && matches!(work, Work::Check(_))) {
                break;
            }
            is_a_units_fault = matches!(work, Work::Deploy(_));
            let mut effect = Effect::default();
            result = match work {
                Work::Deploy(mut unit) => {
                    let life = UnitRun { run: self.run, context, id, task, reviewed: reviewed.as_deref() };
                    life.run(&mut *unit, &mut effect).await
                }
                Work::Remove(items) => self.remove(context, task, items, reviewed.as_deref(), &mut effect).await,
                Work::Check(check) => {
                    let (began, checked) = (Instant::now(), check.run(context).await);
                    let mut progress = self.run.progress.borrow_mut();
                    progress.has_failed_a_check |= checked.is_err();
                    if checked.as_ref().is_ok_and(|own| own.changed) {
                        progress.writes.first = progress.writes.first.or(Some(began));
                        (progress.writes.last, progress.writes.has_run_a_program) = (Some(Instant::now()), true);
                    }
                    checked.map(|own| effect = own)
                }
                Work::Reviewed => Ok(()),
            };
            outcome.effect.add(effect);
        }
        self.run.progress.borrow_mut().has_written |= outcome.effect.changed;
        let had_failed = result.is_err();
        if !had_failed {
            outcome.ending = match outcome.effect {
                Effect { is_unreached: true, .. } => Ending::Unreached,
                Effect { is_deferred: true, .. } => Ending::Deferred,
                _ => Ending::Done,
            };
        }
        let result = self.run.graph.steps.judge(context, id, result, outcome).await;
        if result.is_err() {
            outcome.ending = Ending::Failed;
        }
        let mut progress = self.run.progress.borrow_mut();
        if outcome.ending == Ending::Tolerated {
            progress.overrule(id, Outcome::Failed, Outcome::Unverified);
        } else if result.is_err() && !(had_failed && is_a_units_fault) {
            progress.overrule(id, self.run.outcome_of(&Ok(())), self.run.outcome_of(&result));
        }
        result
    }

    /// Removes what a step says is to be absent, under the protections of `delete`.
    async fn remove(
        &self,
        context: &Context<'_>,
        task: &Task,
        items: Vec<Named>,
        reviewed: Option<&[Reviewed]>,
        effect: &mut Effect,
    ) -> Result<(), Failure> {
        for Named { key, .. } in items.iter().filter(|item| item.entry.kind == Kind::Objects) {
            if let Some(step) = self.run.progress.borrow().declared.get(key) {
                let cause = format!("{key} is to be absent, and step {step} declares it");
                return Err(Failure::new(Code::InvalidManifest, cause, "remove one of the two"));
            }
        }
        effect.objects = items.iter().map(|item| item.key.clone()).collect();
        let removals = self.run.engine.removals_of_named(context, items.clone()).await?;
        let going = Reviewed::of_going(&removals);
        if let Some(then) = reviewed {
            Reviewed::check(then, &going, "has changed")?;
        }
        self.run.mode.save_removal(task, items, &going);
        if !going.is_empty() {
            context.lock().await?;
        }
        if !going.is_empty() && !context.is_preview {
            self.run.engine.write_removals_ahead(&removals).await?;
        }
        effect.changed = removals.iter().any(|removal| removal.goes() && !removal.names().is_empty());
        effect.written = going.into_iter().map(|going| going.key).collect();
        let findings = self.run.engine.remove(context, &removals, DeleteReason::Deleting).await?;
        if !context.is_preview {
            return Failure::unless_empty(findings);
        }
        context.reporter.found(findings);
        Ok(())
    }

    /// Accounts for the steps that never began.
    pub fn leave_the_rest(&self) {
        for node in 0..self.run.graph.nodes.len() {
            if !self.run.progress.borrow().ended_nodes.contains(&node) {
                let is_chosen = self.run.graph.has_chosen(&self.run.graph.nodes[node].name);
                self.end_whole(node, if is_chosen { Ending::Unreached } else { Ending::Skipped });
            }
        }
    }

    pub fn report(&self, rolled_back: impl Fn(TaskId) -> bool) {
        let Shape::Steps(noun) = self.run.graph.shape else { return };
        let (reporter, steps) = (&self.run.engine.reporter, self.run.progress.borrow().steps(rolled_back));
        let named = |ending| {
            steps.iter().filter(move |step| step.outcome == ending).map(|step| format!("{noun} {}", step.name))
        };
        let unreached: Vec<_> = named(Ending::Unreached).collect();
        if named(Ending::Failed).count() > 0 && !unreached.is_empty() {
            reporter.note(format!(
                "the run stopped at {}; not reached: {}",
                text::list(named(Ending::Failed)),
                text::list(unreached)
            ));
        }
        // Releases that run side by side end in any order.
        let position = |release: &ReleaseReport| {
            let is_it =
                |key: &ObjectKey| (&key.namespace, &key.name) == (&release.state.namespace, &release.state.release);
            let has_it = |node: &Node| node.deploys == Some(Kind::Release) && node.declares.iter().any(is_it);
            self.run.graph.nodes.iter().position(has_it)
        };
        reporter.detail(|details| {
            details.steps = Some(steps);
            if details.releases.iter().all(|release| position(release).is_some()) {
                details.releases.sort_by_cached_key(position);
            }
        });
    }
}
