//! Pruning so much that the source is more likely the wrong one. That needs a confirmation.

use std::collections::{BTreeMap, HashSet};

use ashore_report::{ObjectKey, text};

use crate::{
    graph::step_of,
    plan::MemberHistory,
    record::{Kind, Record},
    removal::Removal,
};

fn going<'a>(removals: &'a [Removal], unit: Option<&ObjectKey>) -> HashSet<&'a ObjectKey> {
    let own = removals.iter().filter(|removal| removal.unit.as_ref() == unit);
    own.filter(|removal| removal.goes() && !removal.has_successor).map(|removal| &removal.key).collect()
}

fn more_than_half<'a>(
    all: impl Iterator<Item = &'a ObjectKey>,
    going: &HashSet<&ObjectKey>,
) -> Option<(usize, usize, String)> {
    let (mut lost, rest): (Vec<_>, Vec<_>) = all.partition(|key| going.contains(key));
    lost.sort();
    (lost.len() > rest.len()).then(|| (lost.len(), lost.len() + rest.len(), text::list_at_most(6, &lost)))
}

/// More than half of the app's own objects, as they were before the revision `number`.
pub(super) fn of_the_app(record: &Record, number: u64, removals: &[Removal]) -> Option<String> {
    let going = going(removals, None);
    let as_of = |revision: u64| {
        let known = record.objects.iter().filter(|(_, entry)| entry.kind == Kind::Objects && entry.since <= revision);
        more_than_half(known.map(|(key, _)| key), &going)
    };
    // The objects of a wrong source, written by this run or by one that failed, must not make the loss look small.
    let (count, all, names) = as_of(number.saturating_sub(1)).or_else(|| as_of(record.last_healthy()?.revision))?;
    Some(format!("delete {count} of the app's {all} objects ({names})"))
}

/// More than half of the members of a release or a project.
pub(super) fn of_a_unit(unit: &ObjectKey, history: &MemberHistory, removals: &[Removal]) -> Option<String> {
    let (count, all, names) = more_than_half(history.baseline.iter(), &going(removals, Some(unit)))?;
    Some(format!("delete {count} of the {all} objects of {unit} ({names})"))
}

/// All that a step had, which is still in the stack and has come to have no items.
pub(super) fn of_empty_steps(record: &Record, empty_steps: &[&str], removals: &[Removal]) -> Vec<String> {
    let going = going(removals, None);
    let mut by_step = BTreeMap::<_, Vec<_>>::new();
    for (key, entry) in record.objects.iter().filter(|(key, entry)| entry.kind == Kind::Objects && going.contains(key))
    {
        if let Some(step) = entry.step.as_deref().map(step_of).filter(|step| empty_steps.contains(step)) {
            by_step.entry(step).or_default().push(key);
        }
    }
    let describe =
        |(step, keys)| format!("delete all of step {step}, which has no items ({})", text::list_at_most(6, keys));
    by_step.into_iter().map(describe).collect()
}
