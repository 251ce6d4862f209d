//! What the app has and no unit declares, and the fate of each.

use std::{cell::RefCell, collections::HashMap};

use ashore_report::{Code, Failure, Finding, Location, ObjectKey, text};

use super::guards;
use crate::{
    context::{Context, Purpose},
    driver::{Candidates, DeleteReason},
    engine::Engine,
    graph::{Graph, Shape, step_of},
    options::Pruning,
    progress::{Meant, Progress},
    record::{Entry, Kind, Named},
    removal::{Fate, Removal},
};

#[derive(Clone, Copy)]
pub(crate) struct Leftovers<'a> {
    pub engine: &'a Engine,
    pub graph: &'a Graph<'a>,
    pub progress: &'a RefCell<Progress>,
    pub purpose: Purpose,
}

/// How much of the app is looked at.
#[derive(Clone, Copy)]
pub(crate) enum Extent<'a> {
    /// All, which is known once the last unit has been planned.
    Whole,
    /// The former members of this release or project.
    MembersOf(Option<&'a ObjectKey>),
    /// All that the step at this position, and those that are over, have left behind.
    UpTo(usize),
}

impl Leftovers<'_> {
    /// What `--only` leaves out may have taken over an object.
    fn sees_all(&self) -> bool {
        self.graph.only.is_none() || self.purpose != Purpose::Deploy
    }

    fn prunes_the_record(&self) -> bool {
        let Engine { ledger, options, .. } = self.engine;
        ledger.own_store().is_some() && options.wait && options.pruning != Pruning::Off && self.sees_all()
    }

    /// As with Helm and Compose, they are pruned with `--no-wait` too.
    pub fn prunes_members(&self, kind: Kind) -> bool {
        self.engine.options.pruning != Pruning::Off && (self.sees_all() || !kind.is_on_a_cluster())
    }

    /// Each with its fate. `planned` has the entries of a unit that is not in the record yet.
    pub async fn find(
        &self,
        context: &Context<'_>,
        extent: Extent<'_>,
        planned: &[(ObjectKey, Entry)],
    ) -> Result<Vec<Removal>, Failure> {
        let (items, members) = (self.recorded(extent), self.members(extent));
        if items.is_empty() && members.is_empty() {
            return Ok(Vec::new());
        }
        let staying = self.staying(&items, planned);
        let candidates = |items, unit| Candidates {
            items,
            unit,
            is_by_record: true,
            reason: DeleteReason::Pruning,
            staying: &staying,
        };
        let of_units =
            members.iter().map(|(unit, items)| self.engine.removals(context, candidates(items.clone(), Some(unit))));
        let (mut removals, of_units) = tokio::try_join!(
            self.engine.removals(context, candidates(items, None)),
            futures::future::try_join_all(of_units)
        )?;
        removals.extend(of_units.into_iter().flatten());
        self.keep_for_empty_files(&mut removals);
        guards::decide_members(&mut removals, context.guard);
        if context.is_preview || !matches!(extent, Extent::Whole) {
            self.keep_orphans(&mut removals);
        }
        guards::decide(&mut removals, context.guard);
        Ok(removals)
    }

    fn recorded(&self, extent: Extent) -> Vec<Named> {
        if !self.prunes_the_record() || matches!(extent, Extent::MembersOf(_)) {
            return Vec::new();
        }
        let mut items = self.undeclared(|meant| meant == Meant::No);
        if let Extent::UpTo(own) = extent {
            let progress = self.progress.borrow();
            let is_to_come = |step: &str| {
                let mut nodes = self.graph.nodes.iter().enumerate();
                nodes.any(|(index, node)| node.name == step && index != own && !progress.ended_nodes.contains(&index))
            };
            items.retain(|Named { key, entry }| {
                !progress.announced.contains(key) && !entry.step.as_deref().map(step_of).is_some_and(is_to_come)
            });
        }
        items
    }

    /// The former members of each unit that no other declares.
    fn members(&self, extent: Extent) -> Vec<(ObjectKey, Vec<Named>)> {
        let (progress, mut all) = (self.progress.borrow(), Vec::new());
        let is_whole = matches!(extent, Extent::Whole);
        for (unit, own) in &progress.histories {
            let is_chosen = !matches!(extent, Extent::MembersOf(chosen) if chosen != Some(unit));
            let is_undeclared =
                |item: &&Named| !progress.declares(&item.key) && (is_whole || !progress.announced.contains(&item.key));
            let items: Vec<_> = own.history.former.iter().filter(is_undeclared).cloned().collect();
            if is_chosen && self.prunes_members(own.kind) && !own.has_failed && !items.is_empty() {
                all.push((unit.clone(), items));
            }
        }
        all
    }

    fn staying(&self, going: &[Named], planned: &[(ObjectKey, Entry)]) -> Vec<(ObjectKey, Option<String>)> {
        let (progress, record) = (self.progress.borrow(), self.engine.ledger.record());
        let mut staying: HashMap<_, _> =
            self.engine.rest_of_record(going).into_iter().chain(self.engine.record_key()).collect();
        for key in progress.declared.keys().chain(&progress.members) {
            staying.insert(key.clone(), record.objects.get(key).and_then(|entry| entry.uid.clone()));
        }
        staying.extend(planned.iter().map(|(key, entry)| (key.clone(), entry.uid.clone())));
        let mut staying: Vec<_> = staying.into_iter().collect();
        staying.sort();
        staying
    }

    /// The entries of the record that this run has not declared.
    pub fn undeclared(&self, counts: impl Fn(Meant) -> bool) -> Vec<Named> {
        let progress = self.progress.borrow();
        if self.engine.ledger.record().objects.keys().all(|key| progress.declares(key)) {
            return Vec::new();
        }
        let meant = progress.meant(self.graph);
        let mut items = self.engine.recorded_items();
        items.retain(|Named { key, entry }| {
            let may_go = match self.purpose {
                Purpose::Deploy => true,
                Purpose::Rollback(revision) => {
                    entry.came_after(revision) && self.graph.has_chosen(entry.step.as_deref().unwrap_or_default())
                }
            };
            !progress.declares(key) && may_go && counts(meant(entry.step.as_deref(), entry.kind))
        });
        items
    }

    /// Whether no step that is yet to be planned could turn out to declare what the step at `own` has left.
    pub fn are_certain_at(&self, own: usize, kind: Kind) -> bool {
        let may_declare_anything = |(index, node): (usize, &crate::graph::Node)| {
            let is_to_come = if self.graph.is_side_by_side() { index != own } else { index > own };
            is_to_come && !node.is_announced_whole()
        };
        self.graph.shape == Shape::Lone
            || !kind.is_on_a_cluster()
            || !self.graph.nodes.iter().enumerate().any(may_declare_anything)
    }

    /// A file that has become empty was more likely cut short than emptied, and nothing says which objects it had.
    fn keep_for_empty_files(&self, removals: &mut [Removal]) {
        let (files, record) = (self.graph.empty_files.borrow(), self.engine.ledger.record());
        let Some(file) = files.iter().find(|file| !record.empty_files.contains(file)) else { return };
        let going: Vec<_> = removals.iter_mut().filter(|found| found.goes() && found.kind == Kind::Objects).collect();
        let names = text::list_at_most(6, going.iter().map(|removal| &removal.key));
        let fix = "restore the file; if it is meant to have no objects, delete it or write a comment in it";
        let warning = Finding::new(Code::EmptyFile, format!("{file} is empty, so pruning leaves {names}"), fix)
            .located(Location { file: file.clone(), line: None, text: None });
        for removal in going {
            (removal.fate, removal.warning) = (Fate::Keep(format!("{file} is empty")), Some(warning.clone()));
        }
    }

    /// A whole release or project goes only with the user's consent.
    pub fn needs_consent(&self, removal: &Removal) -> bool {
        let is_leaving = self.engine.ledger.record().objects.get(&removal.key).is_some_and(|entry| entry.leaving);
        let is_given = self.engine.options.pruning == Pruning::All || self.purpose != Purpose::Deploy || is_leaving;
        removal.is_a_whole_unit() && removal.goes() && !is_given
    }

    pub fn keep_orphans(&self, removals: &mut [Removal]) {
        for removal in removals.iter_mut().filter(|removal| self.needs_consent(removal)) {
            removal.fate = Fate::Keep("no step deploys it any more; pass --prune-all to remove it".into());
        }
    }

    /// A warning for each release and project that no step deploys any more, and that is not `going`.
    pub fn orphans(&self, going: &[Removal]) -> Vec<Finding> {
        if self.purpose != Purpose::Deploy || self.engine.ledger.own_store().is_none() {
            return Vec::new();
        }
        let is_wanted = |key: &ObjectKey| self.graph.nodes.iter().any(|node| node.declares.contains(key));
        let goes =
            |key: &ObjectKey| going.iter().any(|removal| removal.key == *key && !matches!(removal.fate, Fate::Keep(_)));
        let warn = |Named { key, entry }: Named| {
            let step = entry.step.map(|step| format!(" by step {step}")).unwrap_or_default();
            let fix = "to remove it, pass --prune-all to a run of every step, or give it a step with state: absent";
            Finding::new(Code::Orphaned, format!("{key} was deployed{step}, and no step deploys it any more"), fix)
                .on(&key)
        };
        let left = self.undeclared(|meant| meant != Meant::Yes).into_iter();
        left.filter(|item| item.entry.kind != Kind::Objects && !is_wanted(&item.key) && !goes(&item.key))
            .map(warn)
            .collect()
    }
}
