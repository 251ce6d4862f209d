//! A rollback: the run of an earlier revision's graph.

use std::collections::{BTreeSet, HashMap, HashSet};

use ashore_report::{Code, Failure, ObjectKey, Unknown, details::Outcome};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::Value;

use crate::{
    apply,
    context::Purpose,
    engine::Engine,
    graph::{Graph, Shape, Work, step_of},
    mode::Mode,
    progress::Reached,
    record::{
        Kind, Part, Record, Revision,
        choice::{BEFORE_FIRST_DEPLOY, Choice, RollbackTarget},
    },
    rotation::Rotations,
    run::Run,
    step::Stepper,
};

pub(crate) const OLD_CODE_FAILS_TOO: &str =
    "nothing was rolled back: the old code fails too, so a rollback would not help";

#[derive(Clone, Default)]
pub struct RollbackRequest {
    /// `None` for the last healthy revision before the current.
    pub revision: Option<u64>,
    /// Whether to go back again after a rollback.
    pub goes_further: bool,
    /// It only shows how.
    pub is_preview: bool,
    /// Those that point another command at the same app, each after a space.
    pub flags: String,
}

/// How much of a revision is restored.
#[derive(Default)]
struct Scope {
    /// The steps that a failed run had chosen. `None` for all.
    only: Option<BTreeSet<String>>,
    /// What it has declared, which may have been another step's before.
    touched: HashSet<ObjectKey>,
}

enum WayBack {
    /// The last healthy revision is the one that has failed now.
    InPlace,
    None,
    To(RollbackTarget),
}

impl Engine {
    pub async fn rollback(&self, request: &RollbackRequest) -> Result<(), Failure> {
        let choose = |record: &Record| match record.choose_rollback(request.revision, request.goes_further)? {
            Choice::To(target) => {
                if request.revision.is_none() && record.rollback_target.is_some() {
                    let target = describe(target.revision);
                    self.reporter.note(format!("the rollback to {target} had not finished, so this run repeats it"));
                }
                Ok(Some(target))
            }
            Choice::Done { current, restored, further } => {
                let further = match further {
                    Some(number) => format!("to go further: ashore rollback {number}{}", request.flags),
                    None => "there is no healthy revision before that".into(),
                };
                let restored = describe(restored);
                self.reporter.note(format!("revision {current} is already a rollback to {restored}; {further}"));
                self.announce_revision();
                Ok(None)
            }
        };
        self.go_back(choose, None, request.is_preview).await.map(drop)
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
            if record.standing().is_none_or(|standing| standing.change != change) {
                self.reporter.note("nothing was rolled back: another run has deployed this app meanwhile");
                return Ok(None);
            }
            let found = record.before(change, counts).map(|revision| record.target(revision));
            let found = found.or_else(|| record.before_first_deploy());
            if found.is_none() {
                self.reporter.note("nothing was rolled back: there is no healthy revision from before this change");
            }
            Ok(found)
        };
        let restored = self.go_back(choose, only.clone(), is_preview).await?;
        if !is_preview && restored.is_some() {
            self.reporter.detail(|details| details.rolled_back_to = restored);
        }
        Ok(restored)
    }

    async fn go_back(
        &self,
        choose: impl Fn(&Record) -> Result<Option<RollbackTarget>, Failure>,
        only: Option<BTreeSet<String>>,
        is_preview: bool,
    ) -> Result<Option<u64>, Failure> {
        let result = async {
            self.stop.or(self.ledger.read_existing()).await?;
            if !is_preview {
                self.ledger.lock().await?;
            }
            let Some(target) = choose(&self.ledger.record())? else { return Ok(None) };
            let mode = if is_preview { Mode::Preview } else { Mode::Apply };
            let run = self.restoring(&target, Scope { only, ..Scope::default() }, mode).await?;
            if is_preview {
                self.reporter.note(format!("this is a rollback to {}", describe(target.revision)));
                apply::preview(&run).await?;
            } else {
                apply::conclude(&run, apply::run_steps(&run).await).await?;
            }
            Ok(Some(target.revision))
        };
        let result = result.await;
        self.unlock().await;
        result
    }

    /// Restores the last healthy revision of the steps that `failed` had chosen. Its failure stays the first thing reported.
    pub(crate) async fn roll_back_after(&self, failed: &Run<'_>, failure: &mut Failure) {
        if failed.progress.borrow().reached.is_empty() || self.ledger.check_lock().is_err() {
            return;
        }
        if ashore_report::outlasts_a_rollback(&failure.findings) {
            return self.reporter.note(OLD_CODE_FAILS_TOO);
        }
        let target = match self.way_back(failed) {
            WayBack::InPlace => return,
            WayBack::None => return self.reporter.note("nothing was rolled back: there is no healthy revision yet"),
            WayBack::To(target) => target,
        };
        self.reporter.found(failure.findings.iter().cloned());
        self.ledger.close();
        let touched = failed.progress.borrow().declared.keys().cloned().collect();
        let restore = async {
            let run = self.restoring(&target, Scope { only: failed.graph.only.clone(), touched }, Mode::Apply).await?;
            run.progress.borrow_mut().follows_a_failure = true;
            apply::conclude(&run, apply::run_steps(&run).await).await
        };
        let result = restore.await;
        self.reporter.set_changed(true);
        if let Err(second) = result {
            self.reporter.note(format!("the rollback to {} failed too", describe(target.revision)));
            return failure.findings.extend(second.in_a_rollback().findings);
        }
        let restored: HashMap<_, _> = target.parts.iter().map(|part| (part.id(), part.digest())).collect();
        let is_undone = |Reached { part, .. }: &&Reached| match restored.get(&part.id()) {
            Some(digest) => *digest != part.digest() || part.outcome == Outcome::Failed,
            None => self.ledger.own_store().is_some(),
        };
        let undone: BTreeSet<_> =
            failed.progress.borrow().reached.iter().filter(is_undone).map(|own| own.task).collect();
        Stepper::new(failed).report(|task| undone.contains(&task));
        self.reporter.note(format!("rolled back to {}", describe(target.revision)));
        // With no revision of the app to name, the report has that of the release.
        let of_the_release = target.parts.first().and_then(|part| part.content.as_ref()?.revision);
        let number = Some(target.revision).filter(|number| *number != BEFORE_FIRST_DEPLOY).or(of_the_release);
        self.reporter.detail(|details| details.rolled_back_to = number);
    }

    fn way_back(&self, failed: &Run<'_>) -> WayBack {
        let (record, progress) = (self.ledger.record(), failed.progress.borrow());
        let counts = |part: &Part| {
            failed.graph.has_chosen(&part.step)
                || part.key.as_ref().is_some_and(|key| progress.declared.contains_key(key))
        };
        if let Some(sound) = record.last_sound(counts) {
            let is_current = record.revisions.last().is_some_and(|last| last.revision == sound.revision);
            return if is_current || !self.ledger.is_locked() {
                WayBack::InPlace
            } else {
                WayBack::To(record.target(sound))
            };
        }
        let failed =
            progress.reached.iter().map(|reached| &reached.part).filter(|part| part.outcome == Outcome::Failed);
        let (in_place, moved): (Vec<_>, Vec<_>) = failed
            .filter_map(|part| Some((part, record.as_adopted(part)?)))
            .partition(|(now, before)| now.digest() == before.digest());
        // With no record of the app, each release is on its own, and only those that have failed go back.
        let target = if self.ledger.own_store().is_some() {
            record.before_first_deploy()
        } else {
            let parts: Vec<_> = moved.into_iter().map(|(_, before)| before).collect();
            parts
                .first()
                .and_then(|part| part.content.as_ref()?.revision)
                .map(|revision| RollbackTarget { revision, parts })
        };
        target.map_or(if in_place.is_empty() { WayBack::None } else { WayBack::InPlace }, WayBack::To)
    }

    /// The run that brings back `target`. All of it is read first, so that a part which is lost changes nothing.
    async fn restoring(&self, target: &RollbackTarget, scope: Scope, mode: Mode) -> Result<Run<'_>, Failure> {
        let context = self.context(Purpose::Rollback(target.revision), mode.is_preview());
        self.reporter.stage(format!("rolling back to {}", describe(target.revision)));
        self.mask_unknown_since(target.revision);
        let (documents, rotations) =
            self.stop.or(async { tokio::try_join!(self.documents(&target.parts), self.rotations(target)) }).await?;

        let moves = self.stop.or(self.moves(&documents)).await?;

        let unit_of = async |((part, mut documents), moved): ((&Part, Vec<Value>), HashSet<ObjectKey>)| {
            documents.retain(|document| ObjectKey::of(document).is_none_or(|key| !moved.contains(&key)));
            if !scope.covers(part, &documents) || (part.kind == Kind::Objects && documents.is_empty()) {
                return Ok(None);
            }
            let driver = self.driver(part.kind)?;
            self.stop.or(driver.unit_of_revision(&context, part, documents, &rotations, &moved)).await.map(Some)
        };
        let parts: Vec<_> = documents.iter().map(|(part, _)| *part).collect();
        let units = stream::iter(documents.into_iter().zip(moves)).map(unit_of).buffered(context.units_at_once());
        let units: Vec<Result<_, Failure>> = units.collect().await;

        let mut steps = Vec::<(String, Vec<Work>)>::new();
        for (part, unit) in parts.into_iter().zip(units) {
            let Some(unit) = unit.transpose() else { continue };
            let is_beside_the_revision = part.revision == BEFORE_FIRST_DEPLOY
                && target.revision != BEFORE_FIRST_DEPLOY
                && self.ledger.own_store().is_some();
            let work = match unit {
                Err(failure)
                    if is_beside_the_revision && failure.findings.iter().all(|own| own.code == Code::NotFound) =>
                {
                    self.reporter
                        .note(format!("step {} stays as it is: its state of that time is no longer kept", part.step));
                    continue;
                }
                unit => Work::Deploy(unit?),
            };
            match steps.last_mut().filter(|(step, _)| *step == part.step) {
                Some((_, works)) => works.push(work),
                None => steps.push((part.step.clone(), vec![work])),
            }
        }
        let shape =
            if matches!(steps.as_slice(), [(step, _)] if step.is_empty()) { Shape::Lone } else { Shape::Steps("step") };
        let graph = Graph { only: scope.only, ..Graph::in_order(shape, steps) };
        let has_restarted = |later: &Revision| later.revision > target.revision && later.restarts;
        let restart = self.options.restart || self.ledger.record().revisions.iter().any(has_restarted);
        Ok(Run { restart, ..Run::new(self, graph, context.purpose, mode) })
    }

    /// For each part, its objects that a newer part has too. A run of only some steps leaves such a revision behind.
    async fn moves(&self, parts: &[(&Part, Vec<Value>)]) -> Result<Vec<HashSet<ObjectKey>>, Failure> {
        let context = self.context(Purpose::Deploy, true);
        let are_of_one_run = parts.windows(2).all(|pair| pair[0].0.revision == pair[1].0.revision);
        let keys_of = async |(part, documents): &(&Part, Vec<Value>)| {
            if are_of_one_run || part.kind == Kind::Project {
                return Ok(HashSet::new());
            }
            match self.driver(part.kind)?.objects(&context, part, documents.clone()).await {
                // Whether a lost part matters is decided when its unit is made.
                Err(failure) if failure.findings.iter().all(|own| own.code == Code::NotFound) => Ok(HashSet::new()),
                objects => Ok::<_, Failure>(objects?.iter().filter_map(ObjectKey::of).collect()),
            }
        };
        let keys = futures::future::try_join_all(parts.iter().map(keys_of)).await?;
        let dated: Vec<_> = parts.iter().map(|(part, _)| part.revision).zip(keys).collect();
        let moved = |(revision, own): &(u64, HashSet<ObjectKey>)| {
            let newer = dated.iter().filter(|(other, _)| other > revision);
            newer.flat_map(|(_, keys)| own.intersection(keys)).cloned().collect()
        };
        Ok(dated.iter().map(moved).collect())
    }

    async fn rotations(&self, target: &RollbackTarget) -> Result<Rotations, Failure> {
        let later: Vec<_> = {
            let record = self.ledger.record();
            let healthy = record.revisions.iter().rev().filter(|revision| revision.outcome == Outcome::Healthy);
            healthy
                .filter(|revision| revision.revision > target.revision && !self.options.restore_secrets)
                .take(2)
                .cloned()
                .collect()
        };
        let read = async |revision: &Revision| match self.objects(revision, &target.parts).await {
            // A release keeps fewer revisions than the app may.
            Err(failure) if failure.findings.iter().all(|own| own.code == Code::NotFound) => Ok(HashMap::new()),
            objects => Ok::<_, Failure>(objects?.into_iter().collect()),
        };
        futures::future::try_join_all(later.iter().map(read)).await.map(Rotations)
    }

    /// What an earlier release decrypted is not known to this run.
    pub(crate) fn mask_unknown_since(&self, revision: u64) {
        if self.ledger.record().revisions.iter().any(|later| later.revision >= revision && later.has_unlisted_secrets) {
            self.reporter.mask_unknown(Unknown::InChanges);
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

impl Scope {
    fn covers(&self, part: &Part, documents: &[Value]) -> bool {
        let mut keys = documents.iter().filter_map(ObjectKey::of).chain(part.key.clone());
        self.only
            .as_ref()
            .is_none_or(|only| only.contains(step_of(&part.step)) || keys.any(|key| self.touched.contains(&key)))
    }
}

fn describe(revision: u64) -> String {
    match revision {
        BEFORE_FIRST_DEPLOY => "the state before the app's first deploy".into(),
        number => format!("revision {number}"),
    }
}
