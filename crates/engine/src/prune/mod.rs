//! Pruning, for the whole app: objects, releases, projects and their members. It comes after the last step.

mod excess;
pub(crate) mod guards;
pub(crate) mod leftovers;

use std::{cell::RefCell, collections::HashSet};

use ashore_report::{Code, Failure, Finding, ObjectKey, Severity, Stage};

use self::leftovers::{Extent, Leftovers};
use crate::{
    context::{Context, Purpose},
    driver::DeleteReason,
    engine::Engine,
    mode::Mode,
    options::Pruning,
    record::{Entry, Named},
    removal::{self, Fate, Removal},
    review::Reviewed,
};

#[derive(Clone, Copy)]
pub(crate) struct Pruner<'a> {
    pub leftovers: Leftovers<'a>,
    pub mode: &'a Mode,
}

impl Pruner<'_> {
    pub fn asks(&self) -> bool {
        self.leftovers.engine.options.pruning == Pruning::Guarded && self.leftovers.purpose == Purpose::Deploy
    }

    /// What has to be asked about `removals`, and has not been yet.
    fn questions(&self, removals: &[Removal]) -> Vec<String> {
        if !self.asks() || removals.is_empty() {
            return Vec::new();
        }
        let Leftovers { engine, graph, progress, .. } = self.leftovers;
        let (record, progress) = (engine.ledger.record(), progress.borrow());
        let of_units =
            progress.histories.iter().filter_map(|(unit, own)| excess::of_a_unit(unit, &own.history, removals));
        let of_steps = excess::of_empty_steps(&record, &progress.empty_steps(graph), removals);
        let all =
            excess::of_the_app(&record, engine.ledger.number(), removals).into_iter().chain(of_units).chain(of_steps);
        all.filter(|question| !progress.confirmed.contains(question)).collect()
    }

    /// Fails unless the user agrees to an excess in `removals`.
    pub async fn confirm(&self, removals: &[Removal]) -> Result<(), Failure> {
        let (Engine { options, stop, .. }, questions) = (self.leftovers.engine, self.questions(removals));
        if !questions.is_empty() {
            options.confirm(stop, &questions.join(", and "), "--prune-all").await?;
            self.leftovers.progress.borrow_mut().confirmed.extend(questions);
        }
        Ok(())
    }

    /// Reports what would be pruned, and returns the warnings about that.
    pub async fn show(&self, context: &Context<'_>, removals: &[Removal]) -> Result<Vec<Finding>, Failure> {
        let Leftovers { engine, graph, progress, .. } = self.leftovers;
        self.mode.save_deletes(Reviewed::of_going(removals), graph);
        progress.borrow_mut().would_prune |= removals.iter().any(Removal::goes);
        let obstacles = engine.remove(context, removals, DeleteReason::Pruning).await?;
        let fix = "check the source; apply will ask, or need --prune-all";
        let excess = self.questions(removals).into_iter();
        let excess = excess.map(|what| Finding::new(Code::NotConfirmed, format!("this would {what}"), fix));
        let warnings = obstacles.into_iter().chain(excess).chain(self.leftovers.orphans(removals));
        Ok(warnings.map(|finding| finding.with_severity(Severity::Warning)).collect())
    }

    /// False if another run has deployed meanwhile, whose record then stands.
    pub async fn prune(&self, context: &Context<'_>) -> Result<bool, Failure> {
        let Engine { ledger, options, stop, reporter, .. } = self.leftovers.engine;
        let mut removals = self.leftovers.find(context, Extent::Whole, &[]).await?;
        self.keep_unreviewed(&mut removals);
        if let Some(what) = removal::describe(removals.iter().filter(|removal| self.leftovers.needs_consent(removal)))
            && (options.yes
                || options.ask(stop, &format!("delete {what}, which no step deploys any more")).await? != Some(true))
        {
            self.leftovers.keep_orphans(&mut removals);
        }
        guards::decide(&mut removals, context.guard);
        if removals.iter().any(Removal::goes) {
            if !ledger.lock_late().await? {
                return Ok(false);
            }
            reporter.stage(Stage::Pruning);
            self.leftovers.engine.write_removals_ahead(&removals).await?;
        }
        if removals.iter().any(Removal::goes)
            && removals.iter().any(|own| own.unit.is_some() && !own.unlocks.is_empty())
        {
            self.store_former_members(context, &removals, &HashSet::new()).await?;
        }
        let gone = RefCell::default();
        let lingering = self.leftovers.engine.remove_noting(context, &removals, DeleteReason::Pruning, &gone).await?;
        reporter.found(lingering.into_iter().map(|finding| finding.with_severity(Severity::Warning)));
        self.forget_moved_objects();
        self.store_former_members(context, &removals, &gone.take()).await?;
        Ok(true)
    }

    fn keep_unreviewed(&self, removals: &mut [Removal]) {
        let progress = self.leftovers.progress.borrow();
        for removal in removals.iter_mut().filter(|removal| removal.goes()) {
            // A unit's members were held to the saved plan before it wrote, or it was deferred.
            let unit = removal.unit.as_ref().and_then(|unit| progress.histories.get(unit));
            let is_settled = unit.is_some_and(|own| !own.is_reviewed || !own.kind.is_on_a_cluster());
            if !is_settled && !self.mode.may_delete(&removal.key) {
                removal.fate = Fate::Keep("the plan did not delete it".into());
            }
        }
    }

    /// An object that has moved into a release is in that one's history from now on.
    fn forget_moved_objects(&self) {
        let progress = self.leftovers.progress.borrow();
        let has_moved = |key: &ObjectKey| progress.members.contains(key) && !progress.declared.contains_key(key);
        self.leftovers.engine.ledger.record_mut().objects.retain(|key, _| !has_moved(key));
    }

    async fn store_former_members(
        &self,
        context: &Context<'_>,
        removals: &[Removal],
        gone: &HashSet<ObjectKey>,
    ) -> Result<(), Failure> {
        let units: Vec<_> = {
            let progress = self.leftovers.progress.borrow();
            let pruned =
                progress.histories.iter().filter(|(_, own)| self.leftovers.prunes_members(own.kind) && !own.has_failed);
            pruned.map(|(unit, own)| (unit.clone(), own.kind)).collect()
        };
        for (unit, kind) in units {
            let is_left = |removal: &&Removal| {
                removal.unit.as_ref() == Some(&unit)
                    && matches!(removal.fate, Fate::Delete | Fate::Keep(_))
                    && !gone.contains(&removal.key)
            };
            let named = |Removal { key, api_version, uid, unlocks, .. }: &Removal| Named {
                key: key.clone(),
                entry: Entry {
                    api_version: api_version.clone(),
                    uid: Some(uid.clone()),
                    unlocks: unlocks.clone(),
                    ..Entry::default()
                },
            };
            let left = removals.iter().filter(is_left).map(named).collect();
            self.leftovers.engine.driver(kind)?.store_former_members(context, &unit, left).await?;
        }
        Ok(())
    }
}
