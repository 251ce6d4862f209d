//! Gathering a plan to save, and holding a run to one that was saved.

use ashore_report::{Failure, ObjectKey};

use crate::{
    context::Context,
    driver::{Manner, Named, Survey, Unit},
    fate::Removal,
    graph::{Task, Work, step_of},
    review::{Review, Reviewed, ReviewedTask, ReviewedWork, stale},
    run::{Mode, Run},
    schedule,
};

const PRUNED: &str = "would be pruned, and has changed or joined the app";

impl Run<'_> {
    fn save(&self, change: impl FnOnce(&mut Review)) {
        if let Mode::Saving(review) = &self.mode {
            change(&mut review.borrow_mut());
        }
    }

    fn save_work(&self, task: &Task, work: ReviewedWork) {
        self.save(|review| match review.tasks.last_mut().filter(|last| last.id == task.id) {
            Some(last) => last.works.push(work),
            None => review.tasks.push(ReviewedTask { id: task.id.clone(), works: vec![work] }),
        });
    }

    pub async fn save_unit(
        &self,
        context: &Context<'_>,
        task: &Task,
        unit: &dyn Unit,
        changes: Vec<Reviewed>,
    ) -> Result<(), Failure> {
        if matches!(self.mode, Mode::Saving(_)) {
            self.save_work(
                task,
                ReviewedWork::Deploy { kind: unit.kind(), unit: unit.freeze(context).await?, changes },
            );
        }
        Ok(())
    }

    pub fn save_removal(&self, task: &Task, items: Vec<Named>, going: &[Reviewed]) {
        let items = items.into_iter().map(|Named { key, entry }| (key, entry)).collect();
        self.save_work(task, ReviewedWork::Remove { items, changes: going.to_vec() });
    }

    pub fn save_deletes(&self, going: Vec<Reviewed>) {
        let empty_files = self.graph.empty_files.borrow().iter().cloned().collect();
        self.save(|review| (review.deletes, review.empty_files) = (going, empty_files));
    }

    pub fn defer(&self, task: &str) {
        self.save(|review| review.deferred.push(task.into()));
    }

    /// The work of a task, each piece with what must still be so. Only a deferred task may do what the plan does not have.
    pub async fn as_reviewed<'w>(
        &self,
        context: &Context<'_>,
        task: &Task,
        works: Vec<Work<'w>>,
    ) -> Result<Vec<(Work<'w>, Option<Vec<Reviewed>>)>, Failure> {
        let Mode::Reviewed(review) = &self.mode else {
            return Ok(works.into_iter().map(|work| (work, None)).collect());
        };
        let is_deferred = review.borrow().deferred.iter().any(|name| *name == task.id || name == step_of(&task.id));
        let mut saved = review.borrow_mut().tasks.extract_if(.., |saved| saved.id == task.id).next();
        let mut all = Vec::new();
        for work in works {
            let own = saved.take_if(|_| !matches!(work, Work::Check(_)));
            match (work, own) {
                (work @ Work::Check(_), _) => all.push((work, None)),
                (_, Some(ReviewedTask { works, .. })) => {
                    for saved in works {
                        let (work, changes) = self.thaw(context, saved).await?;
                        all.push((work, Some(changes).filter(|_| !is_deferred)));
                    }
                }
                (work @ (Work::Deploy(_) | Work::Remove(_)), None) if is_deferred => all.push((work, None)),
                (_, None) => return Err(stale(format!("step {}", task.name), "has come to be run").into()),
            }
        }
        Ok(all)
    }

    async fn thaw(
        &self,
        context: &Context<'_>,
        saved: ReviewedWork,
    ) -> Result<(Work<'static>, Vec<Reviewed>), Failure> {
        Ok(match saved {
            ReviewedWork::Deploy { kind, unit, changes } => {
                (Work::Deploy(self.engine.stop.or(self.engine.driver(kind)?.thaw(context, unit)).await?), changes)
            }
            ReviewedWork::Remove { items, changes } => {
                (Work::Remove(items.into_iter().map(|(key, entry)| Named { key, entry }).collect()), changes)
            }
        })
    }

    /// Plans every step of a saved plan again, unseen, so that one which has gone stale stops the run before any write.
    pub async fn rehearse(&self) -> Result<(), Failure> {
        let Mode::Reviewed(review) = &self.mode else { return Ok(()) };
        let context = Context { is_preview: true, reporter: self.engine.reporter.muted(), ..self.context() };
        let Review { tasks, deferred, deletes, .. } = review.borrow().clone();
        let rehearsal = async {
            let mut result = Ok(());
            for saved in tasks.into_iter().filter(|task| !deferred.contains(&task.id)).flat_map(|task| task.works) {
                let (work, then) = self.thaw(&context, saved).await?;
                let now = match work {
                    Work::Deploy(mut unit) => {
                        Failure::unless_empty(unit.plan(&context).await?.unwrap_or_default().refusals)?;
                        let now = unit.review();
                        unit.finish(&context, &mut Ok(())).await;
                        now
                    }
                    Work::Remove(items) => Self::going(&self.condemn(&context, items).await?),
                    Work::Check(_) | Work::Reviewed => continue,
                };
                result = schedule::both(result, Reviewed::check(&then, &now, "has changed"));
            }
            let mut items = self.engine.recorded_items();
            items.retain(|item| deletes.iter().any(|reviewed| reviewed.key == item.key));
            let survey = Survey { items, is_by_record: true, manner: Manner::Pruning, staying: &[] };
            let mut removals = self.engine.survey(&context, survey).await?;
            Removal::decide(&mut removals, context.guard);
            schedule::both(result, Reviewed::check(&deletes, &Self::going(&removals), PRUNED))
        };
        self.engine.stop.or(rehearsal).await
    }

    /// For a lone unit, whose pruning is known before its first write.
    pub async fn check_deletes(&self, context: &Context<'_>, unit: &dyn Unit) -> Result<(), Failure> {
        let Mode::Reviewed(review) = &self.mode else { return Ok(()) };
        let going = Self::going(&self.leftovers(context, &unit.entries()).await?);
        Reviewed::check(&review.borrow().deletes, &going, PRUNED)
    }

    pub fn check_all_was_done(&self) -> Result<(), Failure> {
        let Mode::Reviewed(review) = &self.mode else { return Ok(()) };
        Failure::unless_empty(
            review
                .borrow()
                .tasks
                .iter()
                .map(|left| stale(format!("step {}", left.id), "has come to be left out"))
                .collect(),
        )
    }

    pub fn was_reviewed(&self, key: &ObjectKey) -> bool {
        let Mode::Reviewed(review) = &self.mode else { return true };
        review.borrow().deletes.iter().any(|reviewed| reviewed.key == *key)
    }
}
