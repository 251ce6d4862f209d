//! Holds every target of a fleet to the files that its Compose steps had when the fleet was checked.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
};

use ashore_compose::LocalInput;
use ashore_report::{Code, Failure};

/// One for the whole fleet.
#[derive(Default)]
pub(crate) struct ComposeInputs {
    hashes: RefCell<HashMap<LocalInput, Option<String>>>,
    /// How many targets are running steps that may write these files, as a build does.
    writers: Cell<usize>,
}

impl ComposeInputs {
    pub fn remember(&self, inputs: &[LocalInput]) {
        for input in inputs {
            self.hashes.borrow_mut().entry(input.clone()).or_insert_with(|| input.hash());
        }
    }

    pub fn check_unchanged(&self, inputs: &[LocalInput]) -> Result<(), Failure> {
        let hashes = self.hashes.borrow();
        let has_changed = |input: &&LocalInput| hashes.get(input).is_some_and(|checked| *checked != input.hash());
        match inputs.iter().filter(|_| self.writers.get() == 0).find(has_changed) {
            None => Ok(()),
            Some(input) => Err(Failure::new(
                Code::PlanStale,
                format!("{input} changed after the fleet was checked, so this target would get what no wave has baked"),
                "undo the change, or run the whole fleet again with it",
            )),
        }
    }

    /// What the stack's own programs write during `deploy` is part of the stack, and is no change.
    pub async fn while_programs_run<T>(&self, deploy: impl Future<Output = T>) -> T {
        self.writers.set(self.writers.get() + 1);
        let result = deploy.await;
        self.writers.set(self.writers.get() - 1);
        for (input, hash) in self.hashes.borrow_mut().iter_mut() {
            *hash = input.hash();
        }
        result
    }
}
