//! Backs off while the server answers 429: first a pause, then fewer requests at once.

use std::time::Duration;

use tokio::{
    sync::{Mutex, watch},
    time::{Instant, sleep_until},
};

use crate::CONCURRENCY;

const FEWEST: usize = 4;
const SUCCESSES_PER_STEP: usize = 16;
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub(crate) struct Throttle {
    state: watch::Sender<State>,
    /// Requests go in the order they came, so that a run's writes cannot starve the renewal of its lock.
    queue: Mutex<()>,
}

struct State {
    in_flight: usize,
    /// Absent while the server keeps up.
    limit: Option<usize>,
    successes: usize,
    paused_until: Instant,
}

/// Counts as a request in flight until it is dropped.
pub(crate) struct Slot<'a>(&'a Throttle);

impl Throttle {
    pub fn new() -> Self {
        let state = State { in_flight: 0, limit: None, successes: 0, paused_until: Instant::now() };
        Self { state: watch::Sender::new(state), queue: Mutex::default() }
    }

    pub async fn admit(&self) -> Slot<'_> {
        let _turn = self.queue.lock().await;
        let has_room = |state: &State| state.limit.is_none_or(|limit| state.in_flight < limit);
        let _ = self.state.subscribe().wait_for(has_room).await;
        while let Some(until) = self.pause() {
            sleep_until(until).await;
        }
        self.state.send_modify(|state| state.in_flight += 1);
        Slot(self)
    }

    fn pause(&self) -> Option<Instant> {
        Some(self.state.borrow().paused_until).filter(|until| *until > Instant::now())
    }

    /// The refusals of one burst halve the limit once.
    pub fn refused(&self, retry_after: Duration) {
        let is_new_burst = self.pause().is_none();
        self.state.send_modify(|state| {
            if is_new_burst {
                state.limit = Some((state.limit.unwrap_or(CONCURRENCY) / 2).max(FEWEST));
            }
            state.successes = 0;
            state.paused_until = state.paused_until.max(Instant::now() + retry_after.min(LONGEST_PAUSE));
        });
    }

    pub fn succeeded(&self) {
        self.state.send_modify(|state| {
            state.successes += 1;
            if state.successes % SUCCESSES_PER_STEP == 0 {
                state.limit = state.limit.map(|limit| limit + 1).filter(|limit| *limit <= CONCURRENCY);
            }
        });
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.0.state.send_modify(|state| state.in_flight -= 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_halves_the_limit_once_and_successes_lift_it_again() {
        let throttle = Throttle::new();
        let limit = || throttle.state.borrow().limit;
        (0..3).for_each(|_| throttle.refused(LONGEST_PAUSE));
        assert_eq!(limit(), Some(CONCURRENCY / 2));
        (0..SUCCESSES_PER_STEP).for_each(|_| throttle.succeeded());
        assert_eq!(limit(), Some(CONCURRENCY / 2 + 1));
        (0..SUCCESSES_PER_STEP * CONCURRENCY).for_each(|_| throttle.succeeded());
        assert_eq!(limit(), None);
    }
}
