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

/// What decides whether a service may join those before it.
#[derive(Clone, Copy)]
struct Candidate {
    is_unchanged: bool,
    only_adds_containers: bool,
    needs_an_earlier_one: bool,
    memory_bytes: u64,
}

/// How many of the first `steps` go together. Each comes with the memory that its old containers use.
pub(super) fn size(steps: &[(&Step, u64)], limits: Limits) -> usize {
    let candidate = |(position, (step, memory_bytes)): (usize, &(&Step, u64))| Candidate {
        is_unchanged: step.strategy == Strategy::Unchanged,
        only_adds_containers: step.only_adds_containers(),
        needs_an_earlier_one: steps[..position].iter().any(|(earlier, _)| step.needs(earlier)),
        memory_bytes: *memory_bytes,
    };
    let candidates: Vec<_> = steps.iter().enumerate().take(limits.services).map(candidate).collect();
    count_together(&candidates, limits.memory_bytes)
}

fn count_together(candidates: &[Candidate], free_bytes: u64) -> usize {
    let Some(first) = candidates.first() else { return 0 };
    if first.is_unchanged {
        return candidates.iter().take_while(|own| own.is_unchanged).count();
    }
    let mut memory = 0;
    let joins = |own: &&Candidate| {
        memory += own.memory_bytes;
        (own.is_unchanged || own.only_adds_containers) && !own.needs_an_earlier_one && memory <= free_bytes
    };
    candidates.iter().take_while(joins).count().max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_ends_at_a_service_that_stops_something_needs_another_or_does_not_fit() {
        let adds = Candidate {
            is_unchanged: false,
            only_adds_containers: true,
            needs_an_earlier_one: false,
            memory_bytes: 30,
        };
        let stops = Candidate { only_adds_containers: false, ..adds };
        let unchanged = Candidate { is_unchanged: true, memory_bytes: 0, ..stops };
        let (dependent, huge) =
            (Candidate { needs_an_earlier_one: true, ..adds }, Candidate { memory_bytes: 101, ..adds });
        for (name, candidates, expected) in [
            ("none", vec![], 0),
            ("independent", vec![adds, unchanged, adds, adds], 4),
            ("out of memory", vec![adds; 4], 3),
            ("too large even alone", vec![huge, adds], 1),
            ("one that stops first", vec![adds, stops, adds], 1),
            ("after one that stops first", vec![stops, adds], 1),
            ("a dependency", vec![adds, adds, dependent, adds], 2),
            ("unchanged ones", vec![unchanged, Candidate { needs_an_earlier_one: true, ..unchanged }, adds], 2),
        ] {
            assert_eq!(count_together(&candidates, 100), expected, "{name}");
        }
    }
}
