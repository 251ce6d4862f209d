//! Removing things, whatever their kind and whatever the occasion.

use std::collections::{BTreeMap, HashSet};

use ashore_report::{Failure, Finding, ObjectKey};

use crate::{
    context::Context,
    driver::{Manner, Named, Survey},
    engine::Engine,
    fate::{Fate, Removal},
};

impl Engine {
    /// The facts about `items`, kind by kind, and within a kind in their order.
    pub(crate) async fn survey(
        &self,
        context: &Context<'_>,
        Survey { items, is_by_record, manner, staying }: Survey<'_>,
    ) -> Result<Vec<Removal>, Failure> {
        let mut by_kind = BTreeMap::<_, Vec<_>>::new();
        items.into_iter().for_each(|item| by_kind.entry(item.entry.kind).or_default().push(item));
        let mut removals = Vec::new();
        for (kind, items) in by_kind {
            let survey = self.driver(kind)?.survey(context, Survey { items, is_by_record, manner, staying });
            removals.extend(self.stop.or(survey).await?);
        }
        Ok(removals)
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

    /// Carries out each fate, phase by phase, and brings the record into line. Returns what lingers.
    pub(crate) async fn remove(
        &self,
        context: &Context<'_>,
        removals: &[Removal],
        manner: Manner,
    ) -> Result<Vec<Finding>, Failure> {
        let mut phases = BTreeMap::<_, Vec<_>>::new();
        removals.iter().for_each(|removal| phases.entry((removal.phase(), removal.kind)).or_default().push(removal));
        let gone = |key: &ObjectKey| _ = self.ledger.record_mut().objects.remove(key);
        let mut findings = Vec::new();
        for ((_, kind), removals) in phases {
            if !context.is_preview {
                context.may_write()?;
            }
            findings.extend(self.driver(kind)?.remove(context, &removals, manner, &gone).await?);
            if !context.is_preview {
                let settled = removals.iter().filter(|removal| matches!(removal.fate, Fate::Absent | Fate::Disown(_)));
                settled.for_each(|removal| gone(&removal.key));
                // What comes later may be what a finalizer needs.
                if !findings.is_empty() {
                    break;
                }
            }
        }
        Ok(findings)
    }
}
