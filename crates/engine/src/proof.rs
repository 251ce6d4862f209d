//! When a run asks its drivers to prove that the app serves, and what they need to know for that.

use ashore_report::{Failure, ObjectKey, ServingEvidence, Tally, details::Outcome, text};
use jiff::Timestamp;
use tokio::time::Instant;

use crate::{context::Context, run::Run};

/// When a run changed things.
pub(crate) struct Writes {
    pub began: Instant,
    pub first: Option<Instant>,
    /// When the last of them had taken effect: a unit was Ready, or a command had ended.
    pub last: Option<Instant>,
    pub has_run_a_program: bool,
    pub is_of_one_unit: bool,
}

impl Default for Writes {
    fn default() -> Self {
        Self { began: Instant::now(), first: None, last: None, has_run_a_program: false, is_of_one_unit: false }
    }
}

/// An earlier run has deployed something, and has not seen it serve. A run with nothing left to write must still do so.
#[derive(Clone, Debug, Default)]
pub struct Unproven {
    /// When the first such run began. What was last written before that has been proved.
    pub since: Option<Timestamp>,
    pub evidence: Option<ServingEvidence>,
}

impl Unproven {
    /// Whether it is about an object that was last written at this time.
    pub fn covers(&self, key: &ObjectKey, written: Option<Timestamp>) -> bool {
        // The server cuts the time of a write to a whole second.
        let is_since =
            written.zip(self.since).is_none_or(|(written, since)| since.duration_since(written).as_secs() < 2);
        is_since || self.has_failed(key)
    }

    pub fn has_failed(&self, key: &ObjectKey) -> bool {
        self.evidence.as_ref().is_some_and(|evidence| evidence.object == *key)
    }

    /// What that run held the workload to, if it found it to fall short.
    pub fn baseline_of(&self, workload: &ObjectKey) -> Option<Tally> {
        self.evidence.as_ref().filter(|evidence| evidence.object == *workload)?.baseline
    }
}

impl Context<'_> {
    /// It tells this run from the one that it rolls back.
    pub fn began(&self) -> Instant {
        self.progress.borrow().writes.began
    }

    /// Whether the app is this unit alone.
    pub fn is_one_unit(&self) -> bool {
        self.progress.borrow().writes.is_of_one_unit
    }

    pub fn first_write(&self) -> Option<Instant> {
        self.progress.borrow().writes.first
    }

    pub fn last_change(&self) -> Option<Instant> {
        self.progress.borrow().writes.last
    }

    /// Whether a Job, a hook or a command has run. A rollback does not undo what that has done.
    pub fn has_run_a_program(&self) -> bool {
        self.progress.borrow().writes.has_run_a_program
    }

    pub fn note_program(&self) {
        self.progress.borrow_mut().writes.has_run_a_program = true;
    }

    /// For a write that the unit's plan did not have, such as a restart.
    pub fn note_write(&self) {
        self.progress.borrow_mut().writes.first.get_or_insert_with(Instant::now);
    }

    /// By the app's revisions before this run's own.
    pub fn unproven(&self) -> Option<Unproven> {
        let (record, is_open) = (self.ledger.record(), self.ledger.is_open());
        let earlier = record.revisions.iter().rev().skip(usize::from(is_open));
        let unproven: Vec<_> = earlier.take_while(|revision| revision.outcome != Outcome::Healthy).collect();
        Some(Unproven { since: unproven.last()?.time, evidence: unproven.first()?.serving.clone() })
    }
}

impl Run<'_> {
    /// After the last unit is Ready.
    pub(crate) async fn prove(&self, context: &Context<'_>) -> Result<(), Failure> {
        if context.is_preview || !context.wait {
            return Ok(());
        }
        if !context.serving.bake.is_zero() {
            context.reporter.stage(format!("baking for {}", text::duration(context.serving.bake)));
        }
        let each = self.engine.drivers.iter().map(|driver| driver.prove(context));
        futures::future::try_join_all(each).await.map(drop)
    }
}
