//! Where a record is kept: in Secrets, on a Docker engine, or as a Helm release's own history.

use std::{fmt::Display, time::Duration};

use ashore_report::{Code, Failure, Finding, ObjectKey, provenance::Stamp};
use async_trait::async_trait;
use serde_json::{Value, value::RawValue};

use crate::record::{Amendment, Record};

#[async_trait(?Send)]
pub trait Lock {
    /// Fails once the lock may be someone else's.
    fn check(&self) -> Result<(), Failure>;

    async fn release(self: Box<Self>);
}

/// It is displayed as the app that it is for. The engine makes one writing call at a time.
#[async_trait(?Send)]
pub trait Store: Display {
    /// `None` if there is none.
    async fn load(&self) -> Result<Option<Record>, Failure>;

    /// Why a command that needs a record cannot go on.
    async fn absence(&self) -> Failure {
        Failure::new(Code::NotFound, format!("there is no {self}"), "check the name")
    }

    /// Whether the unit writes this history itself, so that the engine only reads it.
    fn is_kept_by_its_unit(&self) -> bool {
        false
    }

    /// Whether it is the record of one project, and not of an app that may have several.
    fn is_of_one_unit(&self) -> bool {
        false
    }

    /// The object that holds the record, and the one that holds that.
    fn home(&self) -> Option<(ObjectKey, ObjectKey)> {
        None
    }

    /// False while there is nowhere to keep a record or a lock.
    async fn has_home(&self) -> Result<bool, Failure> {
        Ok(true)
    }

    /// Whether another run holds the lock now.
    async fn is_locked(&self) -> bool;

    /// Waits for the lock. `None` where there is none to be had.
    async fn lock(&self, patience: Duration) -> Result<Option<Box<dyn Lock>>, Failure>;

    /// Whether someone has written the record since it was loaded.
    async fn has_moved(&self) -> Result<bool, Failure>;

    async fn stamp(&self) -> Stamp;

    /// Why a record could not be written, without writing one.
    async fn check_access(&self) -> Vec<Finding> {
        Vec::new()
    }

    /// Replaces the record, whole or not at all, unless someone else has written it meanwhile.
    async fn save(&self, record: &Record) -> Result<(), Failure>;

    /// The same for a `record` that differs from the stored one by `amendment`, and by nothing that a kill may not lose.
    async fn amend(&self, record: &Record, _amendment: &Amendment) -> Result<(), Failure> {
        self.save(record).await
    }

    /// Keeps a list of documents for good, and returns the names of its chunks.
    async fn write(&self, documents: &[Box<RawValue>]) -> Result<Vec<String>, Failure>;

    async fn read(&self, chunks: &[String]) -> Result<Vec<Value>, Failure>;

    /// Deletes the chunks that `record` does not name. If it fails, the next run tries again.
    async fn sweep(&self, record: &Record);

    /// Deletes the whole record, and nothing that it lists.
    async fn erase(&self) -> Result<(), Failure>;
}
