//! A rollback: the run of an earlier revision's graph.

use std::collections::{BTreeSet, HashMap, HashSet};

use ashore_report::{Failure, ObjectKey, Unknown, details::Outcome};
use jiff::Timestamp;
use serde_json::Value;

use crate::{
    context::Purpose,
    engine::Engine,
    graph::{Graph, Shape, Work, step_of},
    progress::Reached,
    record::{Kind, Part, Record, Revision},
    run::{Mode, Run},
};

impl Engine {
    /// Restores `wanted`, or the last healthy revision before the current. With `is_preview` it only shows how.
    pub async fn rollback(&self, wanted: Option<u64>, is_preview: bool) -> Result<(), Failure> {
        let choose = |record: &Record| {
            let target = record.rollback_target(wanted)?;
            if wanted.is_none() && record.aim.is_some() {
                let number = target.revision;
                self.reporter
                    .note(format!("the rollback to revision {number} had not finished, so this is that one again"));
            }
            Ok(Some(target.clone()))
        };
        self.go_back(choose, None, is_preview).await.map(drop)
    }

    /// Takes a fleet's `change` off this target, or off `only` these steps of it. Returns the revision that is restored.
    /// There is none if the target has another change by now, or had nothing before.
    pub async fn undo(
        &self,
        change: Timestamp,
        only: Option<BTreeSet<String>>,
        is_preview: bool,
    ) -> Result<Option<u64>, Failure> {
        let counts = |part: &Part| only.as_ref().is_none_or(|only| only.contains(step_of(&part.step)));
        let choose = |record: &Record| {
            let (found, why_not) = match record.standing() {
                Some(standing) if standing.change == change => {
                    (record.before(change, counts), "there is no healthy revision from before this change")
                }
                _ => (None, "another run has deployed this app meanwhile"),
            };
            found.is_none().then(|| self.reporter.note(format!("nothing was rolled back: {why_not}")));
            Ok(found.cloned())
        };
        let restored = self.go_back(choose, only.clone(), is_preview).await?;
        if !is_preview && restored.is_some() {
            self.reporter.detail(|details| details.rolled_back_to = restored);
        }
        Ok(restored)
    }

    async fn go_back(
        &self,
        choose: impl Fn(&Record) -> Result<Option<Revision>, Failure>,
        only: Option<BTreeSet<String>>,
        is_preview: bool,
    ) -> Result<Option<u64>, Failure> {
        let result = async {
            self.stop.or(self.ledger.read_existing()).await?;
            if !is_preview {
                self.ledger.lock().await?;
            }
            let Some(Revision { revision, units, .. }) = choose(&self.ledger.record())? else { return Ok(None) };
            let mode = if is_preview { Mode::Preview } else { Mode::Apply };
            let run = self.restoring(revision, &units, Scope { only, ..Scope::default() }, mode).await?;
            if is_preview {
                self.reporter.note(format!("this is a rollback to revision {revision}"));
                return run.preview().await.map(|_| Some(revision));
            }
            let result = run.go().await;
            run.report_steps(|_| false);
            run.conclude(result).await.map(|()| Some(revision))
        };
        let result = result.await;
        self.ledger.unlock().await;
        result
    }

    /// The run that brings back `parts`. All are read first, so that one which is lost changes nothing.
    async fn restoring(&self, revision: u64, parts: &[Part], scope: Scope, mode: Mode) -> Result<Run<'_>, Failure> {
        let context = self.context(Purpose::Rollback(revision), matches!(mode, Mode::Preview));
        self.reporter.stage(format!("rolling back to revision {revision}"));
        self.beware_since(revision);

        let mut steps = Vec::<(String, Vec<Work>)>::new();
        for (part, documents) in self.stop.or(self.documents(parts)).await? {
            if !scope.covers(part, &documents) || (part.kind == Kind::Objects && documents.is_empty()) {
                continue;
            }
            let work = Work::Deploy(self.stop.or(self.driver(part.kind)?.revive(&context, part, documents)).await?);
            match steps.last_mut().filter(|(step, _)| *step == part.step) {
                Some((_, works)) => works.push(work),
                None => steps.push((part.step.clone(), vec![work])),
            }
        }
        let shape =
            if matches!(steps.as_slice(), [(step, _)] if step.is_empty()) { Shape::Lone } else { Shape::Steps("step") };
        Ok(Run::new(self, Graph { only: scope.only, ..Graph::in_order(shape, steps) }, context.purpose, mode))
    }

    /// What an earlier release decrypted is not known to this run.
    pub(crate) fn beware_since(&self, revision: u64) {
        if self.ledger.record().revisions.iter().any(|later| later.revision >= revision && later.has_unlisted_secrets) {
            self.reporter.beware(Unknown::InChanges);
        }
    }

    /// Each part with its documents. An object that has moved is in the part that had it last, and in no other.
    pub(crate) async fn documents<'p>(&self, parts: &'p [Part]) -> Result<Vec<(&'p Part, Vec<Value>)>, Failure> {
        let mut all = Vec::new();
        for (part, content) in parts.iter().filter_map(|part| Some((part, part.content.as_ref()?))) {
            all.push((part, self.ledger.documents(content).await?));
        }
        let mut latest_first: Vec<_> = all.iter_mut().filter(|(part, _)| part.kind == Kind::Objects).collect();
        latest_first.sort_by_key(|(part, _)| std::cmp::Reverse(part.revision));
        let mut seen = HashSet::new();
        for (_, documents) in latest_first {
            documents.retain(|document| ObjectKey::of(document).is_some_and(|key| seen.insert(key)));
        }
        Ok(all)
    }
}

impl Run<'_> {
    /// Restores the last healthy revision of the chosen steps after `failure`, which stays the first thing reported.
    pub async fn roll_back(&self, failure: &mut Failure) {
        let Engine { ledger, reporter, stop, options, drivers } = self.engine;
        let (target, parts) = match self.way_back() {
            _ if self.progress.borrow().reached.is_empty() || ledger.check_lock().is_err() => return,
            WayBack::InPlace => return,
            WayBack::None => return reporter.note("nothing was rolled back: there is no healthy revision yet"),
            WayBack::To(target, parts) => (target, parts),
        };
        reporter.found(failure.findings.iter().cloned());
        ledger.close();
        // A revision of a unit's own history means nothing to the app's record.
        let unrecorded = Engine::new(reporter, stop, options.clone(), drivers.clone(), None);
        let (engine, revision) = match target {
            Target::OfTheApp(revision) => (self.engine, revision),
            Target::OfTheUnit(revision) => (&unrecorded, revision),
        };
        let scope =
            Scope { only: self.graph.only.clone(), touched: self.progress.borrow().declared.keys().cloned().collect() };
        let restore = async {
            let run = engine.restoring(revision, &parts, scope, Mode::Apply).await?;
            run.conclude(run.go().await).await
        };
        let result = restore.await;
        reporter.set_changed(true);
        match result {
            Ok(()) => {
                let restored: HashMap<_, _> = parts.iter().map(|part| (part.id(), part.digest())).collect();
                let is_undone = |Reached { part, .. }: &&Reached| match restored.get(&part.id()) {
                    Some(digest) => *digest != part.digest() || part.outcome == Outcome::Failed,
                    None => matches!(target, Target::OfTheApp(_)),
                };
                let undone: BTreeSet<_> =
                    self.progress.borrow().reached.iter().filter(is_undone).map(|reached| reached.task).collect();
                self.report_steps(|task| undone.contains(&task));
                reporter.note(format!("rolled back to revision {revision}"));
                reporter.detail(|details| details.rolled_back_to = Some(revision));
            }
            Err(second) => {
                reporter.note(format!("the rollback to revision {revision} failed too"));
                failure.findings.extend(second.in_a_rollback().findings);
            }
        }
    }

    fn way_back(&self) -> WayBack {
        let (ledger, progress) = (&self.engine.ledger, self.progress.borrow());
        let record = ledger.record();
        let own_way =
            |Reached { part, fallback, .. }: &Reached| Some(Part { content: Some(fallback.clone()?), ..part.clone() });
        let Some(sound) = record.last_sound(|part| {
            self.graph.has_chosen(&part.step)
                || part.key.as_ref().is_some_and(|key| progress.declared.contains_key(key))
        }) else {
            let failed = progress.reached.iter().filter(|reached| reached.part.outcome == Outcome::Failed);
            let is_in_place =
                |reached: &&Reached| own_way(reached).is_some_and(|way| way.digest() == reached.part.digest());
            let (in_place, moved): (Vec<_>, Vec<_>) = failed.partition(is_in_place);
            let parts: Vec<_> = moved.into_iter().filter_map(own_way).collect();
            if parts.is_empty() && !in_place.is_empty() {
                return WayBack::InPlace;
            }
            let revision = parts.first().and_then(|part| part.content.as_ref()?.revision);
            return revision.map_or(WayBack::None, |revision| WayBack::To(Target::OfTheUnit(revision), parts));
        };
        if !ledger.is_locked() || record.revisions.last().is_some_and(|last| last.revision == sound.revision) {
            return WayBack::InPlace;
        }
        // The app has taken over a release since, which a rollback does not remove.
        let is_older = |part: &Part| {
            let entry = part.key.as_ref().and_then(|key| record.objects.get(key));
            entry.is_some_and(|entry| entry.adopted) && !sound.units.iter().any(|known| known.id() == part.id())
        };
        let older = progress.reached.iter().filter_map(own_way).filter(is_older);
        WayBack::To(Target::OfTheApp(sound.revision), older.chain(sound.units.iter().cloned()).collect())
    }
}

/// How much of a revision is restored.
#[derive(Default)]
struct Scope {
    /// The steps that a failed run had chosen. `None` for all.
    only: Option<BTreeSet<String>>,
    /// What it has declared, which may have been another step's before.
    touched: HashSet<ObjectKey>,
}

impl Scope {
    fn covers(&self, part: &Part, documents: &[Value]) -> bool {
        let mut keys = documents.iter().filter_map(ObjectKey::of).chain(part.key.clone());
        self.only
            .as_ref()
            .is_none_or(|only| only.contains(step_of(&part.step)) || keys.any(|key| self.touched.contains(&key)))
    }
}

enum WayBack {
    /// The last healthy revision is the one that has failed now.
    InPlace,
    None,
    To(Target, Vec<Part>),
}

#[derive(Clone, Copy)]
enum Target {
    OfTheApp(u64),
    OfTheUnit(u64),
}
