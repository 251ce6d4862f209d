//! The steps before one that runs beside them, though it may need them without saying so.

use tokio::sync::watch;

#[derive(Clone, Copy, Default)]
struct State {
    /// Every step before this one has ended.
    first_unended: usize,
    has_failed: bool,
}

/// Tells the steps of a run how far the others have got.
#[derive(Default)]
pub(crate) struct StepEndings(watch::Sender<State>);

impl StepEndings {
    pub fn update(&self, has_ended: &[bool], has_failed: bool) {
        self.0.send_modify(|state| {
            state.has_failed |= has_failed;
            while has_ended.get(state.first_unended) == Some(&true) {
                state.first_unended += 1;
            }
        });
    }

    pub fn before(&self, node: usize) -> EarlierSteps {
        EarlierSteps { node, state: self.0.subscribe() }
    }
}

#[derive(Clone)]
pub struct EarlierSteps {
    node: usize,
    state: watch::Receiver<State>,
}

impl EarlierSteps {
    pub fn are_running(&self) -> bool {
        let state = *self.state.borrow();
        state.first_unended < self.node && !state.has_failed
    }

    pub(crate) fn have_succeeded(&self) -> bool {
        let state = *self.state.borrow();
        state.first_unended >= self.node && !state.has_failed
    }

    /// False if a step has failed. Each of them has a deadline of its own.
    pub(crate) async fn succeed(&self) -> bool {
        let mut state = self.state.clone();
        let ended = state.wait_for(|state| state.first_unended >= self.node || state.has_failed).await;
        ended.is_ok_and(|state| !state.has_failed)
    }
}
