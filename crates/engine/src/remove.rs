//! Removing things, whatever their kind and whatever the occasion.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashSet},
};

use ashore_report::{Failure, Finding, ObjectKey};
use futures::future::join_all;

use crate::{
    context::Context,
    driver::{Candidates, DeleteReason},
    engine::Engine,
    prune::guards,
    record::{Kind, Named},
    removal::{self, Fate, Removal},
};

impl Engine {
    /// The facts about `items`, kind by kind, and within a kind in their order.
    pub(crate) async fn removals(
        &self,
        context: &Context<'_>,
        Candidates { items, unit, is_by_record, reason, staying }: Candidates<'_>,
    ) -> Result<Vec<Removal>, Failure> {
        let mut by_kind = BTreeMap::<_, Vec<_>>::new();
        for item in items {
            by_kind.entry(item.entry.kind).or_default().push(item);
        }
        let mut removals = Vec::new();
        for (kind, items) in by_kind {
            let candidates = Candidates { items, unit, is_by_record, reason, staying };
            let found = self.stop.or(self.driver(kind)?.removals(context, candidates)).await?;
            removals.extend(found.into_iter().map(|removal| Removal { kind, unit: unit.cloned(), ..removal }));
        }
        Ok(removals)
    }

    /// The fates of what the user has asked to delete. It fails where one of them cannot go without its data.
    pub(crate) async fn removals_asked_for(
        &self,
        context: &Context<'_>,
        candidates: Candidates<'_>,
    ) -> Result<Vec<Removal>, Failure> {
        let mut removals = self.removals(context, candidates).await?;
        guards::decide_members(&mut removals, context.guard);
        removal::insist(&removals, context.guard)?;
        guards::decide(&mut removals, context.guard);
        removal::forget_what_goes_with_its_namespace(&mut removals);
        Ok(removals)
    }

    /// The same for what a step says is to be absent.
    pub(crate) async fn removals_of_named(
        &self,
        context: &Context<'_>,
        items: Vec<Named>,
    ) -> Result<Vec<Removal>, Failure> {
        self.stop.or(context.read_record()).await?;
        let mut staying: Vec<_> = self.rest_of_record(&items).into_iter().chain(self.record_key()).collect();
        staying.extend(context.progress.borrow().members.iter().map(|key| (key.clone(), None)));
        let candidates =
            Candidates { items, unit: None, is_by_record: false, reason: DeleteReason::Deleting, staying: &staying };
        self.removals_asked_for(context, candidates).await
    }

    /// What the record has beside `going`.
    pub(crate) fn rest_of_record(&self, going: &[Named]) -> Vec<(ObjectKey, Option<String>)> {
        let going: HashSet<_> = going.iter().map(|item| &item.key).collect();
        self.ledger.record().objects.keys().filter(|key| !going.contains(key)).map(|key| (key.clone(), None)).collect()
    }

    /// The record's own place, which stays as long as the app does.
    pub(crate) fn record_key(&self) -> Option<(ObjectKey, Option<String>)> {
        self.ledger.own_store()?.home().map(|(record, _)| (record, None))
    }

    /// The record's entries, those of releases and projects in the order of their deploy.
    pub(crate) fn recorded_items(&self) -> Vec<Named> {
        let record = self.ledger.record();
        let deployed = record.revisions.iter().rev().flat_map(|revision| revision.units.iter().rev());
        let latest_first: Vec<_> = deployed.filter_map(|part| part.key.as_ref()).collect();
        let mut items: Vec<_> =
            record.objects.iter().map(|(key, entry)| Named { key: key.clone(), entry: entry.clone() }).collect();
        items.sort_by_cached_key(|item| std::cmp::Reverse(latest_first.iter().position(|key| **key == item.key)));
        items
    }

    /// Stores what a rerun could not find out again: that a release or a project is leaving, and whose password a Secret holds.
    pub(crate) async fn write_removals_ahead(&self, removals: &[Removal]) -> Result<(), Failure> {
        let mut has_news = false;
        for removal in removals.iter().filter(|removal| removal.unit.is_none()) {
            if let Some(entry) = self.ledger.record_mut().objects.get_mut(&removal.key) {
                let leaving = entry.leaving || (removal.goes() && removal.is_a_whole_unit());
                has_news |= leaving != entry.leaving || removal.unlocks != entry.unlocks;
                (entry.leaving, entry.unlocks) = (leaving, removal.unlocks.clone());
            }
        }
        if has_news && self.ledger.exists() { self.ledger.save().await } else { Ok(()) }
    }

    /// Carries out each fate, phase by phase, and brings the record into line. Returns what lingers.
    pub(crate) async fn remove(
        &self,
        context: &Context<'_>,
        removals: &[Removal],
        reason: DeleteReason,
    ) -> Result<Vec<Finding>, Failure> {
        self.remove_noting(context, removals, reason, &RefCell::default()).await
    }

    /// The same, and adds to `gone_members` those of releases and projects, which the record does not list.
    pub(crate) async fn remove_noting(
        &self,
        context: &Context<'_>,
        removals: &[Removal],
        reason: DeleteReason,
        gone_members: &RefCell<HashSet<ObjectKey>>,
    ) -> Result<Vec<Finding>, Failure> {
        let mut phases = BTreeMap::<_, Vec<_>>::new();
        for removal in removals {
            phases.entry((removal.phase(), removal.kind, removal.unit.as_ref())).or_default().push(removal);
        }
        let mut findings = Vec::new();
        for ((_, kind, unit), removals) in phases {
            let gone = |key: &ObjectKey| match unit {
                Some(_) => _ = gone_members.borrow_mut().insert(key.clone()),
                None => _ = self.ledger.record_mut().objects.remove(key),
            };
            if context.is_preview {
                findings.extend(self.driver(kind)?.remove(context, &removals, reason, &gone).await?);
                continue;
            }
            let going = removals.iter().filter(|removal| removal.goes() && kind != Kind::Objects);
            let locked: Vec<_> = going.map(|removal| unit.unwrap_or(&removal.key)).collect();
            self.locks.take_all(kind, &locked, context.timeout, &context.reporter).await?;
            context.may_write()?;
            findings.extend(self.driver(kind)?.remove(context, &removals, reason, &gone).await?);
            for removal in removals.iter().filter(|removal| matches!(removal.fate, Fate::Absent | Fate::Disown(_))) {
                gone(&removal.key);
            }
            // A later phase may delete the namespace that such a lock is in.
            if unit.is_none() {
                join_all(locked.into_iter().map(|key| self.locks.free(key))).await;
            }
            // What comes later may be what a finalizer needs.
            if !findings.is_empty() {
                break;
            }
        }
        Ok(findings)
    }
}
