use std::{cell::RefCell, time::Duration};

use ashore_report::{Failure, ObjectKey, Reporter, details::Outcome, provenance::Stamp};
use ashore_system::Stop;
use serde_json::Value;

use crate::{
    earlier_steps::EarlierSteps,
    guard::DataGuard,
    ledger::Ledger,
    locks::UnitLocks,
    options::{Options, PreviewScope},
    progress::Progress,
    record::{Amendment, Entry, Kind, environment::ExpectedEnvironment},
};

/// More would only queue at the server.
const UNITS_AT_ONCE: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Deploy,
    /// To this revision.
    Rollback(u64),
}

impl Purpose {
    pub(crate) fn restored(self) -> Option<u64> {
        if let Self::Rollback(revision) = self { Some(revision) } else { None }
    }
}

/// What the engine tells a unit or a driver of the run that it is part of.
#[derive(Clone)]
pub struct Context<'a> {
    pub reporter: Reporter,
    pub stop: &'a Stop,
    pub purpose: Purpose,
    /// Nothing may be written.
    pub is_preview: bool,
    /// It carries out a saved plan, so nothing may be decided anew.
    pub is_reviewed: bool,
    pub timeout: Duration,
    pub wait: bool,
    pub guard: DataGuard,
    /// Whether what reads changed configuration is restarted.
    pub restart: bool,
    /// Whether the run may remove what has left a source.
    pub prunes: bool,
    pub serving: ashore_serving::Options,
    /// Present for a step that may need those before it without saying so.
    pub earlier_steps: Option<EarlierSteps>,
    pub(crate) options: &'a Options,
    pub(crate) ledger: &'a Ledger,
    pub(crate) locks: &'a UnitLocks,
    pub(crate) progress: &'a RefCell<Progress>,
}

impl Context<'_> {
    /// See [`Reporter::held`].
    pub fn with_held_events(&self) -> Self {
        Self { reporter: self.reporter.held(), ..self.clone() }
    }

    pub fn is_rollback(&self) -> bool {
        self.purpose != Purpose::Deploy
    }

    /// For a unit with a history of its own: adds what the run was given to what the machine knows of it.
    pub fn complete_stamp(&self, stamp: Stamp) -> Stamp {
        self.options.complete(stamp, &self.reporter)
    }

    /// How many things may be rolled out at once, if the user has said.
    pub fn concurrency(&self) -> Option<usize> {
        self.options.concurrency.map(usize::from)
    }

    /// The same, or else the most that the engine runs at once.
    pub fn units_at_once(&self) -> usize {
        self.concurrency().unwrap_or(UNITS_AT_ONCE)
    }

    /// Present while a preview is being deleted.
    pub fn preview_scope(&self) -> Option<&PreviewScope> {
        self.options.preview_scope.as_ref()
    }

    /// That of a stack that has environments.
    pub fn environment(&self) -> Option<ExpectedEnvironment> {
        self.ledger.environment()
    }

    /// Fails once the run has been told to stop, or may have lost its lock.
    pub fn may_write(&self) -> Result<(), Failure> {
        self.stop.check()?;
        self.check_locks()
    }

    /// The same for what must be finished even after a signal.
    pub fn check_locks(&self) -> Result<(), Failure> {
        self.ledger.check_lock().and(self.locks.check())
    }

    /// The engine takes the lock of a release or a project before any write, and frees it. This is for a driver that
    /// needs it sooner. False if the run had it already.
    pub async fn lock_unit(&self, kind: Kind, unit: &ObjectKey) -> Result<bool, Failure> {
        self.locks.take(kind, unit, self.timeout, &self.reporter).await
    }

    /// Whether it has turned out that this account cannot have that lock.
    pub fn is_lock_waived(&self, unit: &ObjectKey) -> bool {
        self.locks.is_waived(unit)
    }

    /// The app whose record lists the releases and projects of this run, in words. A lone one has none.
    pub fn stack(&self) -> Option<String> {
        self.ledger.own_store().filter(|store| !store.is_of_one_unit()).map(ToString::to_string)
    }

    /// Whether an object only moves within the app, from the release that has it now or else from the app's own objects.
    pub fn is_moving(&self, key: &ObjectKey, release: Option<&ObjectKey>) -> bool {
        // The units of an earlier revision are known not to clash.
        let was_ours = self.is_rollback() && self.ledger.record().objects.contains_key(release.unwrap_or(key));
        was_ours || release.is_some_and(|own| self.progress.borrow().released.contains(&(own.clone(), key.clone())))
    }

    /// Stores that these Jobs and hooks have completed. Only then may the evidence of that be deleted.
    pub async fn record_completed(&self, entries: Vec<(ObjectKey, Entry)>) -> Result<(), Failure> {
        if entries.is_empty() || !self.ledger.is_open() {
            return Ok(());
        }
        let completed = |(key, Entry { uid, sent, answered, complete, .. })| {
            let known = self.recorded(&key)?;
            Some((key, Entry { uid, sent, answered, complete, ..known }))
        };
        let objects = entries.into_iter().filter_map(completed).collect();
        self.ledger.enter(Amendment { objects, ..Amendment::default() });
        self.ledger.write_ahead().await
    }

    /// For a check that writes. A unit is handed the lock unasked.
    pub async fn lock(&self) -> Result<(), Failure> {
        if !self.is_preview {
            self.ledger.lock().await?;
        }
        self.may_write()
    }

    /// Has the record at hand. A unit may read the world meanwhile.
    pub async fn read_record(&self) -> Result<(), Failure> {
        if self.is_preview { self.ledger.read_if_allowed().await } else { self.ledger.read_at_rest().await }
    }

    /// After [`Self::read_record`].
    pub fn recorded(&self, key: &ObjectKey) -> Option<Entry> {
        self.ledger.record().objects.get(key).cloned()
    }

    /// The documents that the record last had for a release or a project.
    pub async fn last_known(&self, key: &ObjectKey) -> Result<Vec<Value>, Failure> {
        let content = {
            let record = self.ledger.record();
            let parts = record.revisions.iter().rev().flat_map(|revision| &revision.units);
            parts.filter(|part| part.key.as_ref() == Some(key)).find_map(|part| part.content.clone())
        };
        self.ledger.documents(&content.unwrap_or_default()).await
    }

    /// The state that the record has for a project, or null.
    pub fn recorded_state(&self, key: &ObjectKey) -> Value {
        self.ledger.record().objects.get(key).map(|entry| entry.state.clone()).unwrap_or_default()
    }

    /// The documents of every revision in the record.
    pub async fn all_known(&self, key: &ObjectKey) -> Result<Vec<Value>, Failure> {
        let contents: Vec<_> = {
            let record = self.ledger.record();
            let parts = record.revisions.iter().flat_map(|revision| &revision.units);
            parts.filter(|part| part.key.as_ref() == Some(key)).filter_map(|part| part.content.clone()).collect()
        };
        Ok(futures::future::try_join_all(contents.iter().map(|content| self.ledger.documents(content))).await?.concat())
    }

    /// Whether the last run that began on a release or a project never came to say how it went. It may be under way.
    pub fn is_unaccounted_for(&self, key: &ObjectKey) -> bool {
        let record = self.ledger.record();
        let mut parts = record.revisions.last().into_iter().flat_map(|last| &last.units);
        parts.any(|part| part.key.as_ref() == Some(key) && part.outcome == Outcome::Pending)
    }

    /// The documents of this kind in the last healthy revision.
    pub async fn last_healthy(&self, kind: Kind) -> Result<Vec<Value>, Failure> {
        let parts = self.ledger.record().last_healthy().map(|revision| revision.units.clone()).unwrap_or_default();
        let mut documents = Vec::new();
        for content in parts.into_iter().filter(|part| part.kind == kind).filter_map(|part| part.content) {
            documents.extend(self.ledger.documents(&content).await?);
        }
        Ok(documents)
    }
}
