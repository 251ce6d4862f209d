//! One run of a graph. The files beside this one each add a part of it.

use std::cell::RefCell;

use ashore_report::{Exit, Failure, details::Outcome};

use crate::{
    context::{Context, Purpose},
    engine::Engine,
    graph::Graph,
    progress::Progress,
    review::Review,
};

pub(crate) enum Mode {
    Apply,
    /// Of a saved plan. Each task is taken out of it when its turn comes.
    Reviewed(RefCell<Review>),
    Preview,
    /// A preview that gathers a plan to save.
    Saving(RefCell<Review>),
}

pub(crate) struct Run<'a> {
    pub engine: &'a Engine,
    pub graph: Graph<'a>,
    pub purpose: Purpose,
    pub mode: Mode,
    pub progress: RefCell<Progress>,
}

impl<'a> Run<'a> {
    pub fn new(engine: &'a Engine, graph: Graph<'a>, purpose: Purpose, mode: Mode) -> Self {
        if let Mode::Reviewed(review) = &mode {
            graph.empty_files.borrow_mut().extend(review.borrow().empty_files.iter().cloned());
        }
        Self { engine, graph, purpose, mode, progress: RefCell::default() }
    }

    pub fn is_preview(&self) -> bool {
        matches!(self.mode, Mode::Preview | Mode::Saving(_))
    }

    pub fn context(&self) -> Context<'a> {
        Context {
            is_reviewed: matches!(self.mode, Mode::Reviewed(_)),
            ..self.engine.context(self.purpose, self.is_preview())
        }
    }

    pub fn restoring(&self) -> Option<u64> {
        if let Purpose::Rollback(revision) = self.purpose { Some(revision) } else { None }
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
