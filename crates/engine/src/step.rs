//! The steps of a run, their tasks, and the work of each.

use ashore_report::{
    Code, Event, Failure,
    details::{Ending, Outcome},
    text,
};

use crate::{
    context::Context,
    driver::{Effect, Manner, Named, Survey},
    fate::{self, Removal},
    graph::{Expansion, Shape, Task, TaskId, TaskResult, Work},
    progress::Turn,
    record::Kind,
    review::Reviewed,
    run::Run,
    schedule,
};

/// More would only queue at the server.
const STEPS_AT_ONCE: usize = 16;

impl Run<'_> {
    pub async fn run_steps(&self) -> Result<(), Failure> {
        // A preview foresees each step with those before it in mind.
        let width = if self.is_preview() { 1 } else { STEPS_AT_ONCE };
        let result = schedule::run(&self.graph.nodes, width, async |node| self.step(node).await).await;
        // A step's `changed_when` overrules its objects, and a release may change with none of them.
        self.engine.reporter.set_changed(self.progress.borrow().turns.values().any(|turn| turn.changed));
        result?;
        self.check_all_was_done()?;
        let is_whole = self.progress.borrow().turns.values().all(|turn| turn.ending != Ending::Deferred);
        if is_whole { self.graph.steps.conclude() } else { Ok(()) }
    }

    async fn step(&self, node: usize) -> Result<(), Failure> {
        let own = &self.graph.nodes[node];
        let mut context = self.context();
        context.timeout = own.timeout.unwrap_or(context.timeout);
        if self.graph.is_side_by_side() {
            context.reporter = context.reporter.of_step(&own.name);
        }
        self.engine.stop.check()?;
        let (tasks, mut result) = match self.engine.stop.or(self.graph.steps.expand(node)).await {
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
        self.graph.steps.end(node);
        self.progress.borrow_mut().ended_nodes.insert(node);
        result
    }

    /// For a step that has no tasks to show.
    fn end_whole(&self, node: usize, ending: Ending) -> Vec<Task> {
        let name = &self.graph.nodes[node].name;
        let task = Task { name: name.clone(), id: name.clone() };
        self.end_task(TaskId { node, index: 0 }, Turn { task, ending, changed: false });
        Vec::new()
    }

    fn end_task(&self, id: TaskId, turn: Turn) {
        if turn.ending == Ending::Deferred {
            self.defer(&turn.task.id);
        }
        self.progress.borrow_mut().turns.insert(id, turn);
    }

    async fn task(
        &self,
        context: &Context<'_>,
        id: TaskId,
        task: &Task,
        outcome: &mut TaskResult,
    ) -> Result<(), Failure> {
        let heading = |suffix: &str| {
            if let Shape::Steps(noun) = self.graph.shape {
                context.reporter.emit(Event::Heading(format!("{noun} {}{suffix}", task.name)));
            }
        };
        outcome.ending = Ending::Failed;
        let Some(works) = self.engine.stop.or(self.graph.steps.work(context, id)).await? else {
            heading(": skipped");
            outcome.ending = Ending::Skipped;
            return self.graph.steps.judge(context, id, Ok(()), outcome).await;
        };
        heading("");
        let (mut result, mut is_a_units_fault) = (Ok(()), false);
        for (work, reviewed) in self.as_reviewed(context, task, works).await? {
            if result.is_err() || (outcome.effect.is_deferred && matches!(work, Work::Check(_))) {
                break;
            }
            is_a_units_fault = matches!(work, Work::Deploy(_));
            let mut effect = Effect::default();
            result = match work {
                Work::Deploy(unit) => self.deploy(context, (id, task), unit, reviewed.as_deref(), &mut effect).await,
                Work::Remove(items) => self.remove(context, task, items, reviewed.as_deref(), &mut effect).await,
                Work::Check(check) => {
                    let checked = check.run(context).await;
                    self.progress.borrow_mut().has_failed_a_check |= checked.is_err();
                    checked.map(|own| effect = own)
                }
                Work::Reviewed => Ok(()),
            };
            outcome.effect.add(effect);
        }
        self.progress.borrow_mut().has_written |= outcome.effect.changed;
        let had_failed = result.is_err();
        if !had_failed {
            outcome.ending = if outcome.effect.is_deferred { Ending::Deferred } else { Ending::Done };
        }
        let result = self.graph.steps.judge(context, id, result, outcome).await;
        if result.is_err() {
            outcome.ending = Ending::Failed;
        }
        let mut progress = self.progress.borrow_mut();
        if outcome.ending == Ending::Tolerated {
            progress.overrule(id, Outcome::Failed, Outcome::Unverified);
        } else if result.is_err() && !(had_failed && is_a_units_fault) {
            progress.overrule(id, self.outcome_of(&Ok(())), self.outcome_of(&result));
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
            if let Some(step) = self.progress.borrow().declared.get(key) {
                let cause = format!("{key} is to be absent, and step {step} declares it");
                return Err(Failure::new(Code::InvalidManifest, cause, "remove one of the two"));
            }
        }
        effect.objects = items.iter().map(|item| item.key.clone()).collect();
        let removals = self.condemn(context, items.clone()).await?;
        let going = Self::going(&removals);
        reviewed.iter().try_for_each(|then| Reviewed::check(then, &going, "has changed"))?;
        self.save_removal(task, items, &going);
        if !going.is_empty() {
            context.lock().await?;
        }
        effect.changed = removals.iter().any(|removal| removal.goes() && !removal.contents.is_empty());
        effect.written = going.into_iter().map(|going| going.key).collect();
        let findings = self.engine.remove(context, &removals, Manner::Deleting).await?;
        if !context.is_preview {
            return Failure::unless_empty(findings);
        }
        context.reporter.found(findings);
        Ok(())
    }

    pub async fn condemn(&self, context: &Context<'_>, items: Vec<Named>) -> Result<Vec<Removal>, Failure> {
        self.engine.stop.or(context.read_record()).await?;
        let staying: Vec<_> = self.engine.rest_of_record(&items).into_iter().chain(self.engine.record_key()).collect();
        let survey = Survey { items, is_by_record: false, manner: Manner::Deleting, staying: &staying };
        let mut removals = self.engine.survey(context, survey).await?;
        fate::insist(&removals, context.guard)?;
        Removal::decide(&mut removals, context.guard);
        Ok(removals)
    }

    pub fn going(removals: &[Removal]) -> Vec<Reviewed> {
        removals
            .iter()
            .filter(|removal| removal.goes())
            .map(|removal| Reviewed::deleted(&removal.key, &removal.basis))
            .collect()
    }

    /// Accounts for the steps that never began.
    pub fn leave_the_rest(&self) {
        for node in 0..self.graph.nodes.len() {
            if !self.progress.borrow().ended_nodes.contains(&node) {
                let is_chosen = self.graph.has_chosen(&self.graph.nodes[node].name);
                self.end_whole(node, if is_chosen { Ending::Unreached } else { Ending::Skipped });
            }
        }
    }

    pub fn report_steps(&self, rolled_back: impl Fn(TaskId) -> bool) {
        let Shape::Steps(noun) = self.graph.shape else { return };
        let (reporter, steps) = (&self.engine.reporter, self.progress.borrow().steps(rolled_back));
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
        reporter.detail(|details| details.steps = Some(steps));
    }
}
