//! What a fleet asks of one target's record.

use ashore_report::{Code, Failure};
use jiff::Timestamp;

use crate::{engine::Engine, record::rollout::TargetRevision};

impl Engine {
    /// `None` while nothing is deployed.
    pub async fn read_current_revision(&self) -> Result<Option<TargetRevision>, Failure> {
        self.stop.or(self.ledger.read()).await.map(|()| self.standing())
    }

    /// As this engine last read or wrote it.
    pub fn standing(&self) -> Option<TargetRevision> {
        self.ledger.record().standing()
    }

    /// Records that `revision` has passed its bake, or with which `error` it has failed.
    /// No lock is held through a bake, so that whoever is on call can roll back at once.
    pub async fn end_bake(&self, revision: u64, error: Option<Code>, now: Timestamp) -> Result<(), Failure> {
        let result = async {
            self.ledger.lock().await?;
            TargetRevision::check_unmoved(self.standing().as_ref(), Some(revision))?;
            self.ledger.record_mut().end_bake(error.map(|code| code.to_string()), now);
            if self.ledger.is_saved() { Ok(()) } else { self.stop.or(self.ledger.save()).await }
        };
        let result = result.await;
        self.ledger.unlock().await;
        result
    }
}
