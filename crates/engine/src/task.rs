//! The work of one task: its units, its removals and its checks.

use std::cell::{Cell, RefCell};

use ashore_report::{Code, Failure};
use futures::future::join_all;
use tokio::time::Instant;

use crate::{
    context::Context,
    driver::{Check, DeleteReason, Effect},
    graph::{Task, TaskId, Work},
    mode::DueWork,
    record::{Kind, Named},
    review::Reviewed,
    run::Run,
    schedule::{self, Needs},
    unit::UnitRun,
};

pub(crate) struct TaskRun<'a> {
    run: &'a Run<'a>,
    id: TaskId,
    task: &'a Task,
    effect: RefCell<Effect>,
    has_failed_a_unit: Cell<bool>,
}

impl<'a> TaskRun<'a> {
    pub fn new(run: &'a Run<'a>, id: TaskId, task: &'a Task) -> Self {
        Self { run, id, task, effect: RefCell::default(), has_failed_a_unit: Cell::new(false) }
    }

    /// What all of its work has done so far.
    pub fn take_effect(&self) -> Effect {
        self.effect.take()
    }

    pub fn has_failed_a_unit(&self) -> bool {
        self.has_failed_a_unit.get()
    }

    pub async fn run_all(&self, context: &Context<'_>, works: Vec<DueWork<'_>>) -> Result<(), Failure> {
        if context.is_preview {
            return self.preview_all(context, works).await;
        }
        let needs = Needs::among(&works.iter().map(|due| due.order.clone()).collect::<Vec<_>>());
        let works: Vec<_> = works.into_iter().map(|due| Cell::new(Some(due))).collect();
        let run = async |position: usize, earlier: Option<_>| {
            let Some(due) = works[position].take() else { return Ok(()) };
            let context = Context { earlier_steps: earlier.or(context.earlier_steps.clone()), ..context.clone() };
            self.run_one(&context, position, due).await
        };
        schedule::run(&needs, context.units_at_once(), run).await
    }

    /// A preview foresees each unit with those before it in mind.
    async fn preview_all(&self, context: &Context<'_>, works: Vec<DueWork<'_>>) -> Result<(), Failure> {
        let mut waiting = works.into_iter().enumerate().peekable();
        while waiting.peek().is_some() {
            let mut batch: Vec<_> = waiting.by_ref().take(context.units_at_once()).collect();
            if batch.len() > 1 {
                join_all(batch.iter_mut().map(|(_, due)| due.work.plan_ahead(context))).await;
            }
            for (position, due) in batch {
                if self.effect.borrow().is_deferred && matches!(due.work, Work::Check(_)) {
                    return Ok(());
                }
                self.run_one(context, position, due).await?;
            }
        }
        Ok(())
    }

    async fn run_one(&self, context: &Context<'_>, position: usize, due: DueWork<'_>) -> Result<(), Failure> {
        let (reviewed, mut effect) = (due.reviewed.as_deref(), Effect::default());
        let result = match due.work {
            Work::Deploy(mut unit) => {
                let life = UnitRun { run: self.run, context, id: self.id, position, task: self.task, reviewed };
                life.run(&mut *unit, &mut effect).await.inspect_err(|_| self.has_failed_a_unit.set(true))
            }
            Work::Remove(items) => self.remove(context, items, reviewed, &mut effect).await,
            Work::Check(check) => self.check(context, &*check).await.map(|own| effect = own),
            Work::Reviewed => Ok(()),
        };
        self.effect.borrow_mut().add(effect);
        result
    }

    async fn check(&self, context: &Context<'_>, check: &dyn Check) -> Result<Effect, Failure> {
        let (began, checked) = (Instant::now(), check.run(context).await);
        let mut progress = self.run.progress.borrow_mut();
        progress.has_failed_a_check |= checked.is_err();
        if checked.as_ref().is_ok_and(|own| own.changed) {
            progress.writes.first = progress.writes.first.or(Some(began));
            (progress.writes.last, progress.writes.has_run_a_program) = (Some(Instant::now()), true);
        }
        checked
    }

    /// Removes what a step says is to be absent, under the protections of `delete`.
    async fn remove(
        &self,
        context: &Context<'_>,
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
        self.run.mode.save_removal(self.task, items, &going);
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
}
