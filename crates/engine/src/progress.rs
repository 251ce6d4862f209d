//! How far a run has come, and what follows from that for the record.

use std::collections::{BTreeMap, HashMap, HashSet};

use ashore_report::{
    ObjectKey,
    details::{Ending, Outcome, StepReport},
};
use serde_json::value::RawValue;

use crate::{
    graph::{Graph, Node, Task, TaskId, step_of},
    plan::MemberHistory,
    record::{Kind, Part, PendingRestart, Record},
};

pub(crate) struct Turn {
    pub task: Task,
    pub ending: Ending,
    pub changed: bool,
}

/// A unit that the run has written or waited for.
pub(crate) struct Reached {
    pub task: TaskId,
    /// Among the work of that task.
    pub position: usize,
    pub part: Part,
    /// Empty where the record has them already.
    pub documents: Vec<Box<RawValue>>,
}

/// A release or a project that has former members.
pub(crate) struct UnitHistory {
    pub kind: Kind,
    pub history: MemberHistory,
    /// Whether it is held to a saved plan.
    pub is_reviewed: bool,
    /// Its step may tolerate that, but it is not pruned.
    pub has_failed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Meant {
    /// Its step did not run.
    Yes,
    /// Its step is gone, and may have been renamed to one that did not run.
    Perhaps,
    No,
}

#[derive(Default)]
pub(crate) struct Progress {
    pub turns: BTreeMap<TaskId, Turn>,
    pub reached: Vec<Reached>,
    /// What the run has declared so far, and in which task.
    pub declared: HashMap<ObjectKey, String>,
    /// The objects and services that its releases and projects declare.
    pub members: HashSet<ObjectKey>,
    /// What its steps are known to declare before they run.
    pub announced: HashSet<ObjectKey>,
    pub histories: BTreeMap<ObjectKey, UnitHistory>,
    /// Each release, with an object that has left it.
    pub released: HashSet<(ObjectKey, ObjectKey)>,
    /// The questions about pruning that the user has answered with yes.
    pub confirmed: HashSet<String>,
    /// What is declared and that no step will change any more.
    pub written: HashSet<ObjectKey>,
    pub ended_nodes: HashSet<usize>,
    /// Whatever a step's `changed_when` says.
    pub has_written: bool,
    pub writes: crate::proof::Writes,
    /// Whether a probe, a wait, a metric or a program has failed.
    pub has_failed_a_check: bool,
    /// In a preview: an earlier unit makes the record's home, or it has been seen that a record can be written.
    pub is_access_checked: bool,
    /// In a preview: the run would change the record, if nothing else.
    pub would_record: bool,
    pub would_prune: bool,
    /// It is the rollback of a run that has just failed.
    pub follows_a_failure: bool,
}

impl Progress {
    pub fn declares(&self, key: &ObjectKey) -> bool {
        self.declared.contains_key(key) || self.members.contains(key)
    }

    pub fn note_former_members(&mut self, unit: &ObjectKey, history: &MemberHistory) {
        self.released.extend(history.former.iter().map(|member| (unit.clone(), member.key.clone())));
    }

    /// The steps that have run, and had no items.
    pub fn empty_steps<'a>(&self, graph: &'a Graph) -> Vec<&'a str> {
        let is_empty =
            |index: &usize| self.ended_nodes.contains(index) && self.turns.keys().all(|id| id.node != *index);
        graph
            .nodes
            .iter()
            .enumerate()
            .filter(|(index, _)| is_empty(index))
            .map(|(_, node)| node.name.as_str())
            .collect()
    }

    pub fn steps(&self, rolled_back: impl Fn(TaskId) -> bool) -> Vec<StepReport> {
        let report = |(id, turn): (&TaskId, &Turn)| StepReport {
            name: turn.task.name.clone(),
            outcome: turn.ending,
            changed: turn.changed,
            rolled_back: rolled_back(*id),
        };
        self.turns.iter().map(report).collect()
    }

    /// Tells whether what the task `owner` once deployed is still meant, though this run has not declared it.
    pub fn meant<'a>(&'a self, graph: &'a Graph) -> impl Fn(Option<&str>, Kind) -> Meant + 'a {
        let idle: Vec<_> = self.turns.iter().filter(|(_, turn)| turn.ending != Ending::Done).collect();
        let idle_ids: HashSet<_> = idle.iter().map(|(_, turn)| turn.task.id.as_str()).collect();
        let known: HashSet<_> =
            graph.nodes.iter().filter(|node| !node.is_nameless).map(|node| node.name.as_str()).collect();
        let left_out = idle.iter().filter(|(_, turn)| turn.ending != Ending::Deferred);
        let left_out: HashSet<_> = left_out.filter_map(|(id, _)| graph.nodes.get(id.node)?.deploys).collect();
        move |owner, kind| match owner {
            Some(owner)
                if idle_ids.contains(owner)
                    || (known.contains(step_of(owner)) && idle_ids.contains(step_of(owner))) =>
            {
                Meant::Yes
            }
            Some(owner) if known.contains(step_of(owner)) => Meant::No,
            _ if left_out.contains(&kind) => Meant::Perhaps,
            _ => Meant::No,
        }
    }

    /// The whole app after this run: what it has reached, and what it has left as `earlier` had it.
    pub fn parts(&self, graph: &Graph, record: &Record, earlier: &[Part]) -> Vec<Part> {
        let mut reached: Vec<_> = self.reached.iter().collect();
        reached.sort_by_key(|reached| (reached.task, reached.position));
        let last: HashMap<_, _> = reached.iter().map(|reached| (reached.part.id(), reached.task)).collect();
        let own = reached.iter().filter(|reached| last.get(&reached.part.id()) == Some(&reached.task));
        let own = own.filter(|reached| reached.part.key.as_ref().is_none_or(|key| record.objects.contains_key(key)));
        let mut parts: Vec<_> = own.map(|reached| reached.part.clone()).collect();

        let owners = record.objects.values().filter(|entry| entry.kind == Kind::Objects);
        let owners: HashSet<_> = owners.map(|entry| entry.step.as_deref().unwrap_or_default()).collect();
        let is_there = |part: &Part| match &part.key {
            Some(key) => record.objects.get(key).is_some_and(|entry| !entry.leaving),
            None => owners.contains(part.step.as_str()),
        };
        let meant = self.meant(graph);
        let is_left = |part: &Part| graph.only.is_some() || meant(Some(&part.step), part.kind) != Meant::No;
        // Each keeps its place after the one that it followed.
        let mut position = 0;
        for part in earlier {
            if last.contains_key(&part.id()) {
                position = position.max(parts.iter().position(|own| own.id() == part.id()).map_or(0, |own| own + 1));
            } else if is_there(part) && is_left(part) {
                parts.insert(position, part.clone());
                position += 1;
            }
        }
        let places: HashMap<_, _> = graph.nodes.iter().map(|node| node.name.as_str()).zip(0..).collect();
        if parts.iter().all(|part| places.contains_key(step_of(&part.step))) {
            parts.sort_by_key(|part| places.get(step_of(&part.step)).copied().unwrap_or(0));
        }
        parts
    }

    /// Whether a step that is yet to end may still roll the workload, or change more of what it reads.
    pub fn may_still_touch(&self, graph: &Graph, record: &Record, restart: &PendingRestart) -> bool {
        let pending = graph.nodes.iter().enumerate().filter(|(index, _)| !self.ended_nodes.contains(index));
        let pending: Vec<&Node> = pending.map(|(_, node)| node).filter(|node| graph.has_chosen(&node.name)).collect();
        let mut keys = [&restart.workload].into_iter().chain(&restart.release).chain(&restart.reads);
        keys.any(|key| {
            let owner = record.objects.get(key).and_then(|entry| entry.step.as_deref()).map(step_of);
            !self.written.contains(key)
                && pending.iter().any(|node| node.declares.contains(key) || owner == Some(&node.name))
        })
    }

    /// For a step that has overruled how its units went.
    pub fn overrule(&mut self, task: TaskId, from: Outcome, to: Outcome) {
        let own = self.reached.iter_mut().filter(|reached| reached.task == task && reached.part.outcome == from);
        own.for_each(|reached| reached.part.outcome = to);
    }
}
