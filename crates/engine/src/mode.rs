//! Whether a run writes, and what it has to do with a saved plan.

use std::cell::RefCell;

use ashore_report::{Action, Failure, ObjectKey};
use futures::{StreamExt, stream};

use crate::{
    context::Context,
    driver::{Candidates, DeleteReason, Unit},
    engine::Engine,
    graph::{Graph, Task, Work, step_of},
    prune::guards,
    record::Named,
    removal::Removal,
    review::{Review, Reviewed, ReviewedTask, ReviewedWork, stale},
    schedule::Order,
};

const PRUNED: &str = "would be pruned, and has changed or joined the app";

pub(crate) enum Mode {
    Apply,
    /// Of a saved plan. Each task is taken out of it when its turn comes.
    Reviewed(RefCell<Review>),
    Preview,
    /// A preview that gathers a plan to save.
    Saving(RefCell<Review>),
}

/// A piece of a task's work.
pub(crate) struct DueWork<'w> {
    pub work: Work<'w>,
    /// What a saved plan says must still be so.
    pub reviewed: Option<Vec<Reviewed>>,
    pub order: Option<Order>,
}

impl<'w> From<Work<'w>> for DueWork<'w> {
    fn from(work: Work<'w>) -> Self {
        Self { order: work.order(), reviewed: None, work }
    }
}

impl Mode {
    pub fn reviewed(mut review: Review) -> Self {
        // A plan may list what a release prunes among that release's own changes.
        let of_units = review.tasks.iter().flat_map(|task| &task.works).flat_map(ReviewedWork::deployed);
        let deleted: Vec<_> = of_units.filter(|change| change.action == Some(Action::Deleted)).cloned().collect();
        review.deletes.extend(deleted);
        Self::Reviewed(review.into())
    }

    pub fn is_preview(&self) -> bool {
        matches!(self, Self::Preview | Self::Saving(_))
    }

    fn save(&self, change: impl FnOnce(&mut Review)) {
        if let Self::Saving(review) = self {
            change(&mut review.borrow_mut());
        }
    }

    fn save_work(&self, task: &Task, work: impl FnOnce() -> ReviewedWork) {
        self.save(|review| match review.tasks.last_mut().filter(|last| last.id == task.id) {
            Some(last) => last.works.push(work()),
            None => review.tasks.push(ReviewedTask { id: task.id.clone(), works: vec![work()] }),
        });
    }

    pub fn save_unit(&self, task: &Task, unit: &dyn Unit, changes: impl FnOnce() -> Vec<Reviewed>) {
        self.save_work(task, || ReviewedWork::Deploy {
            kind: unit.kind(),
            unit: unit.to_saved_plan(),
            changes: changes(),
            order: unit.order(),
        });
    }

    pub fn save_removal(&self, task: &Task, items: Vec<Named>, going: &[Reviewed]) {
        let items = items.into_iter().map(|Named { key, entry }| (key, entry)).collect();
        self.save_work(task, || ReviewedWork::Remove { items, changes: going.to_vec() });
    }

    pub fn save_deletes(&self, going: Vec<Reviewed>, graph: &Graph) {
        let empty_files = graph.empty_files.borrow().iter().cloned().collect();
        self.save(|review| (review.deletes, review.empty_files) = (going, empty_files));
    }

    pub fn defer(&self, task: &str) {
        self.save(|review| review.deferred.push(task.into()));
    }

    /// The work of a task. Only a deferred task may do what the plan does not have.
    pub async fn works<'w>(
        &self,
        engine: &Engine,
        context: &Context<'_>,
        task: &Task,
        works: Vec<Work<'w>>,
    ) -> Result<Vec<DueWork<'w>>, Failure> {
        let Self::Reviewed(review) = self else {
            return Ok(works.into_iter().map(DueWork::from).collect());
        };
        let is_deferred = review.borrow().deferred.iter().any(|name| *name == task.id || name == step_of(&task.id));
        let mut saved = review.borrow_mut().tasks.extract_if(.., |saved| saved.id == task.id).next();
        let mut all = Vec::new();
        for work in works {
            let own = saved.take_if(|_| !matches!(work, Work::Check(_)));
            match (work, own) {
                (work @ Work::Check(_), _) => all.push(work.into()),
                (_, Some(ReviewedTask { works, .. })) => {
                    for saved in works {
                        let due = open(engine, context, saved).await?;
                        all.push(DueWork { reviewed: due.reviewed.filter(|_| !is_deferred), ..due });
                    }
                }
                (work @ (Work::Deploy(_) | Work::Remove(_)), None) if is_deferred => all.push(work.into()),
                (_, None) => return Err(stale(format!("step {}", task.name), "has changed from skipped to run").into()),
            }
        }
        Ok(all)
    }

    /// Plans every step of a saved plan again, unseen, so that one which has gone stale stops the run before any write.
    pub async fn rehearse(&self, engine: &Engine, context: Context<'_>) -> Result<(), Failure> {
        let Self::Reviewed(review) = self else { return Ok(()) };
        let context = Context { is_preview: true, reporter: engine.reporter.muted(), ..context };
        let Review { tasks, deferred, deletes, .. } = review.borrow().clone();
        let rehearsal = async {
            let (mut result, mut leftovers) = (Ok(()), vec![(None, engine.recorded_items())]);
            let mut works = Vec::new();
            for saved in tasks.into_iter().filter(|task| !deferred.contains(&task.id)).flat_map(|task| task.works) {
                works.push(open(engine, &context, saved).await?);
            }
            // These are rendered already, so no program waits for any of them.
            let plan_ahead = async |due: &mut DueWork<'_>| due.work.plan_ahead(&context).await;
            stream::iter(&mut works).for_each_concurrent(context.units_at_once(), plan_ahead).await;
            for DueWork { work, reviewed, .. } in works {
                let now = match work {
                    Work::Deploy(mut unit) => {
                        let plan = unit.plan(&context).await?.unwrap_or_default();
                        Failure::unless_empty(plan.refusals)?;
                        if let Some((key, history)) = unit.key().zip(plan.history) {
                            context.progress.borrow_mut().note_former_members(&key, &history);
                            leftovers.push((Some(key), history.former));
                        }
                        let now = unit.preconditions();
                        unit.finish(&context, &mut Ok(())).await;
                        now
                    }
                    Work::Remove(items) => Reviewed::of_going(&engine.removals_of_named(&context, items).await?),
                    Work::Check(_) | Work::Reviewed => continue,
                };
                result = Failure::both(result, Reviewed::check(&reviewed.unwrap_or_default(), &now, "has changed"));
            }
            let mut removals = Vec::new();
            for (unit, mut items) in leftovers {
                items.retain(|item| deletes.iter().any(|reviewed| reviewed.key == item.key));
                let unit = unit.as_ref();
                let candidates =
                    Candidates { items, unit, is_by_record: true, reason: DeleteReason::Pruning, staying: &[] };
                removals.extend(engine.removals(&context, candidates).await?);
            }
            guards::decide(&mut removals, context.guard);
            Failure::both(result, self.check_deletes(&removals))
        };
        engine.stop.or(rehearsal).await
    }

    /// Fails unless the saved plan has each of `removals` that goes, as it is now.
    pub fn check_deletes(&self, removals: &[Removal]) -> Result<(), Failure> {
        let Self::Reviewed(review) = self else { return Ok(()) };
        // A project's own preconditions name the containers that leave it.
        let judged = removals.iter().filter(|removal| removal.unit.is_none() || removal.kind.is_on_a_cluster());
        Reviewed::check(&review.borrow().deletes, &Reviewed::of_going(judged), PRUNED)
    }

    pub fn check_all_was_done(&self) -> Result<(), Failure> {
        let Self::Reviewed(review) = self else { return Ok(()) };
        let left_out = |task: &ReviewedTask| stale(format!("step {}", task.id), "has changed from run to skipped");
        Failure::unless_empty(review.borrow().tasks.iter().map(left_out).collect())
    }

    pub fn may_delete(&self, key: &ObjectKey) -> bool {
        let Self::Reviewed(review) = self else { return true };
        review.borrow().deletes.iter().any(|reviewed| reviewed.key == *key)
    }
}

async fn open(engine: &Engine, context: &Context<'_>, saved: ReviewedWork) -> Result<DueWork<'static>, Failure> {
    Ok(match saved {
        ReviewedWork::Deploy { kind, unit, changes, order } => {
            let unit = engine.stop.or(engine.driver(kind)?.unit_of_saved_plan(context, unit)).await?;
            DueWork { work: Work::Deploy(unit), reviewed: Some(changes), order }
        }
        ReviewedWork::Remove { items, changes } => {
            let items = items.into_iter().map(|(key, entry)| Named { key, entry }).collect();
            DueWork { work: Work::Remove(items), reviewed: Some(changes), order: None }
        }
    })
}
