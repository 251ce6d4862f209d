//! `plan` and `apply`: the same run of a graph, which a plan stops short of the writes.

use std::cell::RefCell;

use ashore_report::{Exit, Failure, details::Ending};

use crate::{
    context::Purpose,
    engine::Engine,
    graph::{Graph, Shape},
    record::rollout::Standing,
    review::Review,
    run::{Mode, Run},
};

/// What a plan comes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prospect {
    NoChange,
    /// As far as it can tell; a step was deferred.
    NoKnownChange,
    Changes,
}

impl Engine {
    /// Reports what `apply` would do, and what would probably go wrong. It writes nothing.
    pub async fn plan(&self, graph: Graph<'_>) -> Result<Prospect, Failure> {
        Run::new(self, graph, Purpose::Deploy, Mode::Preview).preview().await
    }

    /// The same, and returns what [`Self::apply_reviewed`] needs.
    pub async fn plan_to_save(&self, graph: Graph<'_>) -> Result<(Prospect, Review), Failure> {
        let run = Run::new(self, graph, Purpose::Deploy, Mode::Saving(RefCell::default()));
        let prospect = run.preview().await?;
        Ok((prospect, if let Mode::Saving(review) = &run.mode { review.take() } else { Review::default() }))
    }

    /// Fails where [`Self::apply_reviewed`] would refuse. It writes nothing.
    pub async fn check_reviewed(&self, graph: Graph<'_>, review: Review) -> Result<(), Failure> {
        Run::new(self, graph, Purpose::Deploy, Mode::Reviewed(RefCell::new(review))).rehearse().await
    }

    /// Checks, writes, waits, prunes and records.
    pub async fn apply(&self, graph: Graph<'_>) -> Result<(), Failure> {
        self.deploy(Run::new(self, graph, Purpose::Deploy, Mode::Apply)).await
    }

    /// Carries out exactly what was reviewed, or refuses because what it touches has moved.
    pub async fn apply_reviewed(&self, graph: Graph<'_>, review: Review) -> Result<(), Failure> {
        self.deploy(Run::new(self, graph, Purpose::Deploy, Mode::Reviewed(RefCell::new(review)))).await
    }

    async fn deploy(&self, run: Run<'_>) -> Result<(), Failure> {
        let result = run.go().await;
        run.report_steps(|_| false);
        let is_lost = result.as_ref().is_err_and(|failure| failure.exit == Exit::Failed);
        let mut result = run.conclude(result).await;
        if let Some(failure) = result.as_mut().err().filter(|_| is_lost && self.options.rollback_on_failure) {
            run.roll_back(failure).await;
        }
        self.ledger.unlock().await;
        result
    }
}

impl Run<'_> {
    pub async fn preview(&self) -> Result<Prospect, Failure> {
        let result = self.go().await;
        self.report_steps(|_| false);
        let (progress, record) = (self.progress.borrow(), self.engine.ledger.record());
        let is_owed = record.aim.is_some() || record.failed_step.is_some() || !record.owed.is_empty();
        result.map(|()| match () {
            () if progress.has_written || progress.would_record || is_owed => Prospect::Changes,
            () if progress.turns.values().any(|turn| turn.ending == Ending::Deferred) => Prospect::NoKnownChange,
            () => Prospect::NoChange,
        })
    }

    /// All up to the pruning.
    pub async fn go(&self) -> Result<(), Failure> {
        let result = async {
            self.begin().await?;
            self.run_steps().await?;
            self.after_steps().await
        };
        let result = result.await;
        self.leave_the_rest();
        if self.progress.borrow().has_written && !self.is_preview() {
            result.map_err(Failure::after_writing)
        } else {
            result
        }
    }

    async fn begin(&self) -> Result<(), Failure> {
        let Engine { ledger, stop, .. } = self.engine;
        if self.graph.shape == Shape::Lone || self.is_preview() {
            return Ok(());
        }
        // Steps hold the lock throughout, since each relies on what those before it found.
        if let Some(store) = ledger.own_store()
            && stop.or(store.has_home()).await?
        {
            ledger.lock().await?;
            // The rollback of a failed run follows that run's own revision.
            if let Some(trial) = self.engine.options.trial.filter(|_| self.restoring().is_none()) {
                Standing::check_unmoved(ledger.record().standing().as_ref(), trial.checked_at)?;
            }
        }
        self.rehearse().await
    }

    async fn after_steps(&self) -> Result<(), Failure> {
        self.settle_the_rest().await?;
        if self.graph.shape == Shape::Lone {
            return Ok(());
        }
        // What is left over is known only after the last step.
        if self.is_preview() {
            let context = self.context();
            self.engine.stop.or(context.read_record()).await?;
            let warnings = self.show_pruning(&context, &self.leftovers(&context, &[]).await?).await?;
            context.reporter.found(warnings);
            return Ok(());
        }
        self.confirm_pruning(&[]).await.map_err(Failure::after_writing)
    }
}
