//! `plan` and `apply`: the same run of a graph, which a plan stops short of the writes.

use std::cell::RefCell;

use ashore_report::{
    Exit, Failure,
    details::{Ending, Outcome},
};

use crate::{
    context::Purpose,
    engine::Engine,
    graph::{Graph, Shape},
    mode::Mode,
    prune::leftovers::Extent,
    record::rollout::TargetRevision,
    recorder::Recorder,
    review::Review,
    run::Run,
    step::Stepper,
};

/// What a plan comes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlanOutcome {
    NoChange,
    /// As far as it can tell; a step was deferred.
    NoKnownChange,
    Changes,
}

impl Engine {
    /// Reports what `apply` would do, and what would probably go wrong. It writes nothing.
    pub async fn plan(&self, graph: Graph<'_>) -> Result<PlanOutcome, Failure> {
        preview(&Run::new(self, graph, Purpose::Deploy, Mode::Preview)).await
    }

    /// The same, and returns what [`Self::apply_reviewed`] needs.
    pub async fn plan_to_save(&self, graph: Graph<'_>) -> Result<(PlanOutcome, Review), Failure> {
        let run = Run::new(self, graph, Purpose::Deploy, Mode::Saving(RefCell::default()));
        let outcome_of_plan = preview(&run).await?;
        Ok((outcome_of_plan, if let Mode::Saving(review) = &run.mode { review.take() } else { Review::default() }))
    }

    /// Fails where [`Self::apply_reviewed`] would refuse. It writes nothing.
    pub async fn check_reviewed(&self, graph: Graph<'_>, review: Review) -> Result<(), Failure> {
        let run = Run::new(self, graph, Purpose::Deploy, Mode::reviewed(review));
        run.mode.rehearse(self, run.context()).await
    }

    /// Checks, writes, waits, prunes and records.
    pub async fn apply(&self, graph: Graph<'_>) -> Result<(), Failure> {
        self.deploy(Run::new(self, graph, Purpose::Deploy, Mode::Apply)).await
    }

    /// Carries out exactly what was reviewed, or refuses because what it touches has moved.
    pub async fn apply_reviewed(&self, graph: Graph<'_>, review: Review) -> Result<(), Failure> {
        self.deploy(Run::new(self, graph, Purpose::Deploy, Mode::reviewed(review))).await
    }

    async fn deploy(&self, run: Run<'_>) -> Result<(), Failure> {
        let result = run_steps(&run).await;
        let is_lost = result.as_ref().is_err_and(|failure| failure.exit == Exit::Failed);
        let mut result = conclude(&run, result).await;
        if let Some(failure) = result.as_mut().err().filter(|_| is_lost && self.options.rollback_on_failure) {
            self.roll_back_after(&run, failure).await;
        }
        self.unlock().await;
        result
    }
}

pub(crate) async fn preview(run: &Run<'_>) -> Result<PlanOutcome, Failure> {
    run_steps(run).await?;
    let (progress, record) = (run.progress.borrow(), run.engine.ledger.record());
    if progress.would_prune {
        run.engine.reporter.set_changed(true);
    }
    let is_unfinished =
        record.rollback_target.is_some() || record.failed_step.is_some() || !record.pending_restarts.is_empty();
    Ok(if progress.has_written || progress.would_record || progress.would_prune || is_unfinished {
        PlanOutcome::Changes
    } else if progress.turns.values().any(|turn| turn.ending == Ending::Deferred) {
        PlanOutcome::NoKnownChange
    } else {
        PlanOutcome::NoChange
    })
}

/// All up to the pruning.
pub(crate) async fn run_steps(run: &Run<'_>) -> Result<(), Failure> {
    let stepper = Stepper::new(run);
    let result = async {
        begin(run).await?;
        stepper.run_all().await?;
        after_steps(run).await
    };
    let result = result.await;
    stepper.leave_the_rest();
    // The steps that the report lists are those of the run that failed, and not those of its rollback.
    if !run.progress.borrow().follows_a_failure {
        stepper.report(|_| false);
    }
    if run.progress.borrow().has_written && !run.mode.is_preview() {
        result.map_err(Failure::after_writing)
    } else {
        result
    }
}

async fn begin(run: &Run<'_>) -> Result<(), Failure> {
    let Engine { ledger, stop, options, .. } = run.engine;
    if run.graph.shape == Shape::Lone || run.mode.is_preview() {
        return Ok(());
    }
    // Steps hold the lock throughout, since each relies on what those before it found.
    if let Some(store) = ledger.own_store()
        && stop.or(store.has_home()).await?
    {
        ledger.lock().await?;
        // The rollback of a failed run follows that run's own revision.
        if let Some(wave_deploy) = options.wave_deploy.filter(|_| run.purpose == Purpose::Deploy) {
            TargetRevision::check_unmoved(ledger.record().standing().as_ref(), wave_deploy.checked_at)?;
        }
    }
    run.mode.rehearse(run.engine, run.context()).await
}

async fn after_steps(run: &Run<'_>) -> Result<(), Failure> {
    let (context, pruner) = (run.context(), run.pruner());
    run.restarts().run_the_rest(&context).await?;
    // What steps leave over is known only after the last.
    if run.graph.shape == Shape::Lone {
        return Ok(());
    }
    let proved = run.prove(&context).await;
    run.progress.borrow_mut().has_failed_a_check |= proved.is_err();
    proved?;
    if context.is_preview {
        context.stop.or(context.read_record()).await?;
        let removals = pruner.leftovers.find(&context, Extent::Whole, &[]).await?;
        context.reporter.found(pruner.show(&context, &removals).await?);
    } else if pruner.asks() {
        let confirmed = async { pruner.confirm(&pruner.leftovers.find(&context, Extent::Whole, &[]).await?).await };
        confirmed.await.map_err(Failure::after_writing)?;
    }
    Ok(())
}

/// Prunes after a success, and records the outcome, which a failure to prune does not change.
pub(crate) async fn conclude(run: &Run<'_>, result: Result<(), Failure>) -> Result<(), Failure> {
    let Engine { ledger, reporter, .. } = run.engine;
    let (outcome, pruner) = (run.outcome_of(&result), run.pruner());
    // Steps that have no lock had no home for one, and wrote nothing.
    if ledger.own_store().is_some() && run.graph.shape != Shape::Lone && !ledger.is_locked() {
        return result;
    }
    let result = match result {
        Ok(()) => pruner.prune(&run.context()).await,
        Err(failure) => Err(failure),
    };
    if ledger.own_store().is_none() {
        return result.map(drop);
    }
    if outcome != Outcome::Interrupted {
        reporter.found(pruner.leftovers.orphans(&[]));
    }
    let recorder = Recorder { leftovers: pruner.leftovers, restart: run.restart };
    match result {
        Ok(true) => recorder.record_success(outcome).await,
        Ok(false) => Ok(()),
        Err(failure) => {
            recorder.record_failure(outcome, &failure).await;
            Err(failure)
        }
    }
}
