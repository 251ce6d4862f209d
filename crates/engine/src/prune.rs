//! What the record has and the source no longer does.

use std::collections::{HashMap, HashSet};

use ashore_report::{Code, Failure, Finding, Location, ObjectKey, Severity, Stage, text};

use crate::{
    context::{Context, Purpose},
    driver::{Manner, Named, Survey},
    engine::Engine,
    fate::{self, Fate, Removal},
    options::Pruning,
    progress::Meant,
    record::{Entry, Kind},
    run::Run,
};

impl Run<'_> {
    fn will_prune(&self) -> bool {
        let Engine { ledger, options, .. } = self.engine;
        // What --only leaves out may have taken over an object.
        let sees_all = self.graph.only.is_none() || self.purpose != Purpose::Deploy;
        ledger.own_store().is_some() && options.wait && options.pruning != Pruning::Off && sees_all
    }

    /// Each with its fate. `planned` has the entries of a unit that is not in the record yet.
    pub async fn leftovers(
        &self,
        context: &Context<'_>,
        planned: &[(ObjectKey, Entry)],
    ) -> Result<Vec<Removal>, Failure> {
        let items = if self.will_prune() { self.undeclared(|meant| meant == Meant::No) } else { Vec::new() };
        if items.is_empty() {
            return Ok(Vec::new());
        }
        let mut staying: HashMap<_, _> =
            self.engine.rest_of_record(&items).into_iter().chain(self.engine.record_key()).collect();
        for key in self.progress.borrow().declared.keys() {
            staying.insert(key.clone(), context.recorded(key).and_then(|entry| entry.uid));
        }
        staying.extend(planned.iter().map(|(key, entry)| (key.clone(), entry.uid.clone())));
        let mut staying: Vec<_> = staying.into_iter().collect();
        staying.sort();
        let survey = Survey { items, is_by_record: true, manner: Manner::Pruning, staying: &staying };
        let mut removals = self.engine.survey(context, survey).await?;
        self.keep_for_empty_files(&mut removals);
        Removal::decide(&mut removals, context.guard);
        if context.is_preview {
            self.keep_orphans(&mut removals);
        }
        Ok(removals)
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

    /// A file that is empty while no object is missing is a placeholder, and holds back no later pruning.
    pub fn record_empty_files(&self) {
        let files = self.graph.empty_files.borrow();
        if self.purpose != Purpose::Deploy || self.graph.only.is_some() {
            return;
        }
        let lacks_nothing = files.is_empty() || self.undeclared(|meant| meant == Meant::No).is_empty();
        let known = &mut self.engine.ledger.record_mut().empty_files;
        *known = files.iter().filter(|file| lacks_nothing || known.contains(file)).cloned().collect();
    }

    fn undeclared(&self, counts: impl Fn(Meant) -> bool) -> Vec<Named> {
        let progress = self.progress.borrow();
        if self.engine.ledger.record().objects.keys().all(|key| progress.declared.contains_key(key)) {
            return Vec::new();
        }
        let meant = progress.meant(&self.graph);
        let mut items = self.engine.recorded_items();
        items.retain(|Named { key, entry }| {
            let may_go = |revision| {
                entry.came_after(revision) && self.graph.has_chosen(entry.step.as_deref().unwrap_or_default())
            };
            !progress.declared.contains_key(key)
                && self.restoring().is_none_or(may_go)
                && counts(meant(entry.step.as_deref(), entry.kind))
        });
        items
    }

    /// A release or a project goes only with the user's leave, as earlier versions never removed one.
    fn needs_leave(&self, removal: &Removal) -> bool {
        let is_leaving = self.engine.ledger.record().objects.get(&removal.key).is_some_and(|entry| entry.leaving);
        let is_given = self.engine.options.pruning == Pruning::All || self.purpose != Purpose::Deploy || is_leaving;
        removal.kind != Kind::Objects && removal.goes() && !is_given
    }

    fn keep_orphans(&self, removals: &mut [Removal]) {
        for removal in removals.iter_mut().filter(|removal| self.needs_leave(removal)) {
            removal.fate = Fate::Keep("no step deploys it any more; pass --prune-all to remove it".into());
        }
        Removal::decide(removals, self.engine.options.guard);
    }

    /// A warning for each release and project that no step deploys any more, and that is not `going`.
    pub fn orphans(&self, going: &[Removal]) -> Vec<Finding> {
        let is_wanted = |key: &ObjectKey| self.graph.nodes.iter().any(|node| node.declares.contains(key));
        let goes =
            |key: &ObjectKey| going.iter().any(|removal| removal.key == *key && !matches!(removal.fate, Fate::Keep(_)));
        let warn = |Named { key, entry }: Named| {
            let step = entry.step.map(|step| format!(" by step {step}")).unwrap_or_default();
            let fix = "to remove it, pass --prune-all to a run of every step, or give it a step with state: absent";
            Finding::new(Code::Orphaned, format!("{key} was deployed{step}, and no step deploys it any more"), fix)
                .on(&key)
        };
        let left =
            if self.purpose == Purpose::Deploy { self.undeclared(|meant| meant != Meant::Yes) } else { Vec::new() };
        left.into_iter()
            .filter(|item| item.entry.kind != Kind::Objects && !is_wanted(&item.key) && !goes(&item.key))
            .map(warn)
            .collect()
    }

    /// What to ask about, if `removals` would delete more than half of the app's objects.
    fn is_too_much(&self, removals: &[Removal]) -> Option<String> {
        let Engine { ledger, options, .. } = self.engine;
        let record =
            (options.pruning == Pruning::Guarded && self.purpose == Purpose::Deploy).then(|| ledger.record())?;
        let going: HashSet<_> =
            removals.iter().filter(|found| found.goes() && !found.has_successor).map(|found| &found.key).collect();
        let as_of = |revision: u64| {
            let known =
                record.objects.iter().filter(|(_, entry)| entry.kind == Kind::Objects && entry.since <= revision);
            let (lost, rest): (Vec<_>, Vec<_>) = known.map(|(key, _)| key).partition(|key| going.contains(key));
            let (count, all) = (lost.len(), lost.len() + rest.len());
            (count > rest.len())
                .then(|| format!("delete {count} of the app's {all} objects ({})", text::list_at_most(6, &lost)))
        };
        // The objects of a wrong source, written by this run or by one that failed, must not make the loss look small.
        as_of(ledger.number().saturating_sub(1)).or_else(|| as_of(record.last_healthy()?.revision))
    }

    pub async fn confirm_pruning(&self, planned: &[(ObjectKey, Entry)]) -> Result<(), Failure> {
        let Engine { options, stop, .. } = self.engine;
        if options.pruning != Pruning::Guarded || self.purpose != Purpose::Deploy {
            return Ok(());
        }
        match self.is_too_much(&self.leftovers(&self.context(), planned).await?) {
            Some(what) => options.confirm(stop, &what, "--prune-all").await,
            None => Ok(()),
        }
    }

    /// Reports what would be pruned, and returns the warnings about that.
    pub async fn show_pruning(&self, context: &Context<'_>, leftovers: &[Removal]) -> Result<Vec<Finding>, Failure> {
        self.save_deletes(Self::going(leftovers));
        self.progress.borrow_mut().would_record |= leftovers.iter().any(Removal::goes);
        let obstacles = self.engine.remove(context, leftovers, Manner::Pruning).await?;
        let fix = "check the source; apply will ask, or need --prune-all";
        let too_much =
            self.is_too_much(leftovers).map(|what| Finding::new(Code::NotConfirmed, format!("this would {what}"), fix));
        let warnings = obstacles.into_iter().chain(too_much).chain(self.orphans(leftovers));
        Ok(warnings.map(|finding| finding.with_severity(Severity::Warning)).collect())
    }

    /// False if another run has deployed meanwhile, whose record then stands.
    pub async fn prune(&self) -> Result<bool, Failure> {
        let (context, Engine { ledger, options, stop, reporter, .. }) = (self.context(), self.engine);
        let mut removals = self.leftovers(&context, &[]).await?;
        removals.retain(|removal| !removal.goes() || self.was_reviewed(&removal.key));
        let orphans = fate::describe(removals.iter().filter(|removal| self.needs_leave(removal)));
        if let Some(what) = orphans
            && (options.yes
                || options.ask(stop, &format!("delete {what}, which no step deploys any more")).await? != Some(true))
        {
            self.keep_orphans(&mut removals);
        }
        if removals.iter().any(Removal::goes) {
            if !self.lock_late().await? {
                return Ok(false);
            }
            reporter.stage(Stage::Pruning);
        }
        let leaving: Vec<_> =
            removals.iter().filter(|removal| removal.goes() && removal.kind != Kind::Objects).collect();
        for Removal { key, .. } in &leaving {
            ledger.record_mut().objects.entry(key.clone()).and_modify(|entry| entry.leaving = true);
        }
        if !leaving.is_empty() {
            ledger.save().await?;
        }
        let lingering = self.engine.remove(&context, &removals, Manner::Pruning).await?;
        reporter.found(lingering.into_iter().map(|finding| finding.with_severity(Severity::Warning)));
        Ok(true)
    }
}
