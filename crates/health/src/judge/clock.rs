//! How long a failure has lasted, less the time for which it is excused.

use std::time::Duration;

use jiff::Timestamp;

use crate::{assessment::Diagnosis, model::since};

/// How many grace periods a clock may be held for.
const LONGEST_HOLD: u32 = 4;

/// The grace clock of one code on one object.
pub(super) struct Clock {
    elapsed: Duration,
    held: Duration,
    pub last_seen: Timestamp,
    /// The container's starts when it was last held. It gets one more.
    starts_when_held: Option<u32>,
}

/// What bears on one object's clocks at one time.
pub(super) struct Moment {
    pub now: Timestamp,
    pub tick: Duration,
    /// More of its pods have settled than ever before.
    pub risen: bool,
    /// Something that it may be waiting for is still on its way.
    pub held: bool,
}

impl Clock {
    pub fn new(now: Timestamp, starts_when_held: Option<u32>) -> Self {
        Self { elapsed: Duration::ZERO, held: Duration::ZERO, last_seen: now, starts_when_held }
    }

    pub fn advance(&mut self, diagnosis: &Diagnosis, moment: &Moment, grace: Duration) {
        let tick = moment.tick.min(since(Some(self.last_seen), moment.now));
        self.last_seen = moment.now;
        self.elapsed += tick;
        let wanted = match moment {
            Moment { risen: true, .. } => self.elapsed,
            Moment { held: true, .. } => tick,
            _ => Duration::ZERO,
        };
        let granted = wanted.min((grace * LONGEST_HOLD).saturating_sub(self.held));
        if !granted.is_zero() {
            self.elapsed -= granted;
            self.held += granted;
            self.starts_when_held = diagnosis.starts;
        }
    }

    pub fn has_run_out(&self, diagnosis: &Diagnosis, grace: Duration) -> bool {
        let owed_a_start = self.starts_when_held.zip(diagnosis.starts).is_some_and(|(then, now)| now == then);
        self.elapsed >= grace && !diagnosis.retrying && !owed_a_start
    }
}
