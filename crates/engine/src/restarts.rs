//! When a workload whose configuration has changed is restarted: once, after the last step that could change more.

use std::{cell::RefCell, collections::HashSet};

use ashore_report::Failure;

use crate::{
    context::Context,
    driver::Unit,
    engine::Engine,
    graph::Graph,
    progress::Progress,
    record::{Kind, PendingRestart},
};

pub(crate) struct Restarts<'a> {
    pub engine: &'a Engine,
    pub graph: &'a Graph<'a>,
    pub progress: &'a RefCell<Progress>,
}

impl Restarts<'_> {
    /// Takes on `new` ones, and has the unit run those that no later step can add to or make needless.
    pub async fn run_due(
        &self,
        context: &Context<'_>,
        unit: &mut dyn Unit,
        new: Vec<PendingRestart>,
    ) -> Result<(), Failure> {
        let own: HashSet<_> = unit.entries().into_iter().map(|(key, _)| key).collect();
        self.progress.borrow_mut().written.extend(own.iter().cloned());
        self.add(new.into_iter().map(|pending| PendingRestart { restart: context.restart, ..pending }));
        if !unit.kind().is_on_a_cluster() {
            return Ok(());
        }
        let due = self.take(context, |pending| {
            [&pending.workload].into_iter().chain(&pending.release).any(|key| own.contains(key))
                || !self.progress.borrow().may_still_touch(self.graph, &self.engine.ledger.record(), pending)
        });
        if due.is_empty() {
            return Ok(());
        }
        unit.restart(context, &due).await.inspect_err(|_| self.add(due))
    }

    /// For those whose steps did not run after all.
    pub async fn run_the_rest(&self, context: &Context<'_>) -> Result<(), Failure> {
        let due = self.take(context, |_| true);
        if due.is_empty() {
            return Ok(());
        }
        let effect = self.engine.driver(Kind::Objects)?.restart(context, &due).await.inspect_err(|_| self.add(due))?;
        self.progress.borrow_mut().has_written |= effect.changed;
        Ok(())
    }

    fn take(&self, context: &Context<'_>, is_due: impl Fn(&PendingRestart) -> bool) -> Vec<PendingRestart> {
        let (due, rest): (Vec<_>, _) = self.engine.ledger.record().pending_restarts.iter().cloned().partition(is_due);
        self.engine.ledger.record_mut().pending_restarts = rest;
        due.into_iter()
            .map(|pending| PendingRestart { restart: pending.restart || context.restart, ..pending })
            .collect()
    }

    fn add(&self, all: impl IntoIterator<Item = PendingRestart>) {
        for pending in all {
            self.engine.ledger.record_mut().add_pending_restart(pending);
        }
    }
}
