//! Which services roll out side by side.

use crate::plan::{step::Step, strategy::Strategy};

#[derive(Clone, Copy)]
pub struct Limits {
    pub services: usize,
    /// What their new containers may take beside the old ones.
    pub memory_bytes: u64,
}

impl Step {
    /// Whether it only adds containers, which one command can do for several services, and stops none before those are proven.
    fn only_adds_containers(&self) -> bool {
        let adds = match self.strategy {
            Strategy::StartFirst => self.missing() > 0,
            Strategy::StopFirst => self.containers().next().is_none(),
            _ => false,
        };
        adds && self.leftovers.is_empty()
            && self.displaced.is_empty()
            && self.inherited.is_empty()
            && !self.is_displaced
    }

    fn needs(&self, other: &Self) -> bool {
        let name = &other.service.name;
        self.service.depends_on().any(|own| own == name) || self.service.joins().contains(&name.as_str())
    }
}

/// How many of the first `steps` go together. Each comes with the memory that its old containers use.
pub(super) fn size(steps: &[(&Step, u64)], limits: Limits) -> usize {
    let is_unchanged = |step: &Step| step.strategy == Strategy::Unchanged;
    let Some((first, _)) = steps.first() else { return 0 };
    if is_unchanged(first) {
        return steps.iter().take(limits.services).take_while(|(step, _)| is_unchanged(step)).count();
    }
    let mut memory = 0;
    let joins = |(position, (step, own_memory)): &(usize, &(&Step, u64))| {
        memory += own_memory;
        let is_independent = !steps[..*position].iter().any(|(earlier, _)| step.needs(earlier));
        (is_unchanged(step) || step.only_adds_containers()) && is_independent && memory <= limits.memory_bytes
    };
    steps.iter().enumerate().take(limits.services).take_while(joins).count().max(1)
}
