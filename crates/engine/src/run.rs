//! One run of a graph, from its lock to its outcome in the record.

use std::cell::RefCell;

use ashore_report::{Action, Exit, Failure, details::Outcome};

use crate::{
    context::{Context, Purpose},
    engine::Engine,
    graph::Graph,
    mode::Mode,
    progress::Progress,
    prune::{Pruner, leftovers::Leftovers},
    restarts::Restarts,
    review::ReviewedWork,
};

pub(crate) struct Run<'a> {
    pub engine: &'a Engine,
    pub graph: Graph<'a>,
    pub purpose: Purpose,
    pub mode: Mode,
    pub progress: RefCell<Progress>,
    /// Whether the workloads whose configuration changes are restarted.
    pub restart: bool,
}

impl<'a> Run<'a> {
    pub fn new(engine: &'a Engine, graph: Graph<'a>, purpose: Purpose, mode: Mode) -> Self {
        let mut progress = Progress::default();
        progress.writes.is_of_one_unit = graph.shape == crate::Shape::Lone;
        progress.announced.extend(graph.nodes.iter().flat_map(|node| &node.declares).cloned());
        if let Mode::Reviewed(review) = &mode {
            let review = review.borrow();
            graph.empty_files.borrow_mut().extend(review.empty_files.iter().cloned());
            let changes = review.tasks.iter().flat_map(|task| &task.works).flat_map(ReviewedWork::deployed);
            let declared = changes.filter(|change| change.action != Some(Action::Deleted));
            progress.announced.extend(declared.map(|change| change.key.clone()));
        }
        Self { engine, graph, purpose, mode, progress: progress.into(), restart: engine.options.restart }
    }

    pub fn context(&self) -> Context<'_> {
        Context {
            is_reviewed: matches!(self.mode, Mode::Reviewed(_)),
            restart: self.restart,
            progress: &self.progress,
            ..self.engine.context(self.purpose, self.mode.is_preview())
        }
    }

    pub fn pruner(&self) -> Pruner<'_> {
        let Self { engine, graph, progress, purpose, mode, .. } = self;
        Pruner { leftovers: Leftovers { engine, graph, progress, purpose: *purpose }, mode }
    }

    pub fn restarts(&self) -> Restarts<'_> {
        Restarts { engine: self.engine, graph: &self.graph, progress: &self.progress }
    }

    pub fn outcome_of(&self, result: &Result<(), Failure>) -> Outcome {
        match result {
            Ok(()) if self.engine.options.wait => Outcome::Healthy,
            Ok(()) => Outcome::Unverified,
            Err(Failure { exit: Exit::Failed | Exit::BadInput, .. }) => Outcome::Failed,
            Err(_) => Outcome::Interrupted,
        }
    }
}
