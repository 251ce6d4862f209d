//! When a run asks its drivers to prove that the app serves, and what they need to know for that.

use std::time::Duration;

use ashore_report::{Failure, ObjectKey, ServingEvidence, details::Outcome, text};
use ashore_serving::{Change, Timing};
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
    /// What its gates have taken, and when the last of them ended.
    in_gates: (Duration, Instant),
}

impl Default for Writes {
    fn default() -> Self {
        let began = Instant::now();
        let in_gates = (Duration::ZERO, began);
        Self { began, first: None, last: None, has_run_a_program: false, is_of_one_unit: false, in_gates }
    }
}

/// An earlier run has deployed something, and has not seen it serve. A run with nothing left to write must still do so.
#[derive(Clone, Debug, Default)]
pub struct Unproven {
    /// When the first such run began. What was last written before that has been proved.
    pub since: Option<Timestamp>,
    pub evidence: Option<ServingEvidence>,
    /// A rollback must not be held up for want of traffic.
    pub is_being_rolled_back: bool,
}

impl Unproven {
    /// Whether it is about an object that was last written at this time.
    pub fn covers(&self, key: &ObjectKey, written: Option<Timestamp>) -> bool {
        // The server cuts the time of a write to a whole second.
        let is_since =
            written.zip(self.since).is_none_or(|(written, since)| since.duration_since(written).as_secs() < 2);
        is_since || self.evidence_of(key).is_some()
    }

    fn evidence_of(&self, key: &ObjectKey) -> Option<&ServingEvidence> {
        self.evidence.as_ref().filter(|evidence| evidence.object == *key)
    }

    /// Whether it must be seen to serve before this run may pass.
    pub fn has_failed(&self, key: &ObjectKey) -> bool {
        !self.is_being_rolled_back && self.evidence_of(key).is_some()
    }

    /// For a workload that keeps its pods: with what that run held it to, if it found it to fall short.
    pub fn change_of(&self, workload: &ObjectKey) -> Change {
        Change::Unproven(self.evidence_of(workload).and_then(|evidence| evidence.baseline))
    }
}

/// When that was, by a clock that now shows `now`.
fn time_of(instant: Option<Instant>, now: Timestamp) -> Timestamp {
    instant.and_then(|instant| now.checked_sub(instant.elapsed()).ok()).unwrap_or(now)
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

    /// By a clock that now shows `now`. It is `now` if nothing has been written.
    pub fn time_of_first_write(&self, now: Timestamp) -> Timestamp {
        time_of(self.first_write(), now)
    }

    pub fn time_of_last_change(&self, now: Timestamp) -> Timestamp {
        time_of(self.last_change(), now)
    }

    /// For a watch that shares the run's allowance of time.
    pub fn timing(&self, settled: Timestamp, at_least: Duration) -> Timing {
        let (spent, _) = self.progress.borrow().writes.in_gates;
        Timing { settled, at_least, spent }
    }

    /// For a gate that has just ended. What gates take side by side is counted once.
    pub fn note_gate(&self, began: Instant) {
        let (spent, ended) = &mut self.progress.borrow_mut().writes.in_gates;
        *spent += began.max(*ended).elapsed();
        *ended = Instant::now();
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
        Some(Unproven {
            since: unproven.last()?.time,
            evidence: unproven.first()?.serving.clone(),
            is_being_rolled_back: self.is_rollback(),
        })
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
