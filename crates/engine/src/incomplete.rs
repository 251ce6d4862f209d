//! Whether the last run stopped half way, so that what runs is not all that was meant, however healthy it is.

use ashore_report::{Code, Failure, Finding, details::Outcome};

use crate::{
    engine::Engine,
    record::{Entry, FailedStep, Kind, Record},
};

impl Engine {
    pub async fn incomplete_deploy(&self) -> Result<Option<Finding>, Failure> {
        let Some(store) = self.ledger.own_store() else { return Ok(None) };
        self.stop.or(self.ledger.read()).await?;
        let Some(how) = how_it_stopped(&self.ledger.record()) else { return Ok(None) };
        if store.is_locked().await {
            // A run is under way, and it is too early to say.
            return Ok(None);
        }
        let cause = format!("the last deploy of {store} did not finish: {how}");
        Ok(Some(Finding::new(Code::DeployIncomplete, cause, "deploy it again, or go back with ashore rollback")))
    }
}

/// A source with no steps that was written whole is judged by its objects alone.
fn how_it_stopped(record: &Record) -> Option<String> {
    if let Some(FailedStep { name, error }) = &record.failed_step {
        return Some(format!("step {name} failed with {error}"));
    }
    let last = record.revisions.last()?;
    let has_steps = last.units.iter().any(|part| !part.step.is_empty());
    let is_unwritten = |entry: &Entry| entry.kind == Kind::Objects && entry.answered.is_none() && !entry.complete;
    if !has_steps && !record.objects.values().any(is_unwritten) {
        return None;
    }
    let error = last.error.as_ref().map(|code| format!(" with {code}")).unwrap_or_default();
    match last.outcome {
        Outcome::Pending | Outcome::Interrupted => Some(format!("revision {} was interrupted", last.revision)),
        Outcome::Failed => Some(format!("revision {} failed{error}", last.revision)),
        _ => {
            let left_out = last.units.iter().find(|part| !part.is_good() && !part.step.is_empty())?;
            Some(format!(
                "step {} did not succeed in revision {}, and has not been run since",
                left_out.step, left_out.revision
            ))
        }
    }
}
