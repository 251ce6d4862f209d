//! The steps of a run, and their tasks.

use ashore_report::{
    Event, Failure,
    details::{Ending, Outcome},
    text,
};

use crate::{
    context::Context,
    driver::Effect,
    earlier_steps::EarlierSteps,
    graph::{Expansion, Shape, Task, TaskId, TaskResult},
    progress::Turn,
    run::Run,
    schedule,
    task::TaskRun,
};

pub(crate) struct Stepper<'a> {
    run: &'a Run<'a>,
}

impl<'a> Stepper<'a> {
    pub fn new(run: &'a Run<'a>) -> Self {
        Self { run }
    }

    pub async fn run_all(&self) -> Result<(), Failure> {
        let (context, graph) = (self.run.context(), &self.run.graph);
        let (needs, width): (Vec<_>, _) =
            (graph.nodes.iter().map(|node| node.needs.clone()).collect(), context.units_at_once());
        // A preview foresees each step with those before it in mind.
        let preview = async |node: usize, _| {
            if node.is_multiple_of(width) && node + 1 < needs.len() {
                graph.steps.plan_ahead(&context, node..node + width).await;
            }
            self.step(node, None).await
        };
        let result = if context.is_preview {
            schedule::run(&needs, 1, preview).await
        } else {
            schedule::run(&needs, width, async |node, earlier| self.step(node, earlier).await).await
        };
        // A step's `changed_when` overrules its objects, and a release may change with none of them.
        self.run.engine.reporter.set_changed(self.run.progress.borrow().turns.values().any(|turn| turn.changed));
        result?;
        self.run.mode.check_all_was_done()?;
        let is_whole = self.run.progress.borrow().turns.values().all(|turn| turn.ending != Ending::Deferred);
        if is_whole { self.run.graph.steps.conclude() } else { Ok(()) }
    }

    async fn step(&self, node: usize, earlier: Option<EarlierSteps>) -> Result<(), Failure> {
        let own = &self.run.graph.nodes[node];
        let mut context = self.run.context();
        context.timeout = own.timeout.unwrap_or(context.timeout);
        context.earlier_steps = earlier;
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
        let works = self.run.mode.works(self.run.engine, context, task, works).await?;
        let own = TaskRun::new(self.run, id, task);
        let result = own.run_all(context, works).await;
        outcome.effect = own.take_effect();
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
        } else if result.is_err() && !own.has_failed_a_unit() {
            progress.overrule(id, self.run.outcome_of(&Ok(())), self.run.outcome_of(&result));
        }
        result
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
        reporter.detail(|details| details.steps = Some(steps));
    }
}
