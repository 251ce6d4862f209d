use std::time::Duration;

use ashore_report::{Failure, ObjectKey, Reporter, details::Outcome};
use ashore_system::Stop;
use serde_json::Value;

use crate::{
    guard::DataGuard,
    ledger::Ledger,
    record::{Entry, Kind, environment::ExpectedEnvironment},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Deploy,
    /// To this revision.
    Rollback(u64),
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
    pub(crate) ledger: &'a Ledger,
}

impl Context<'_> {
    pub fn is_rollback(&self) -> bool {
        self.purpose != Purpose::Deploy
    }

    /// That of a stack that has environments.
    pub fn environment(&self) -> Option<ExpectedEnvironment> {
        self.ledger.environment()
    }

    /// Fails once the run has been told to stop, or may have lost its lock.
    pub fn may_write(&self) -> Result<(), Failure> {
        self.stop.check()?;
        self.ledger.check_lock()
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

    /// The same for every revision in the record.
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
