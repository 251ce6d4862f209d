//! Keeping runs of one release apart.
//!
//! Helm has no lock but a pending revision, which cannot tell a run that is at work from one that was killed.
//! So Ashore holds a Lease as well: a revision that it left pending, and whose Lease is free, is dead.

use ashore_engine::Kind;
use ashore_health::model::since;
use ashore_helm::Status;
use ashore_report::{Code, Failure, Finding, text};

use crate::{store::Recent, target::ReleaseTarget};
use ashore_deploy::context::Context;

impl ReleaseTarget {
    /// False if the run had the lock already.
    pub async fn lock(&self, context: &Context<'_>) -> Result<bool, Failure> {
        context.engine.lock_unit(Kind::Release, &self.release.key()).await
    }

    /// The history, once no run that may be alive has a revision pending.
    pub async fn recent_at_rest(&self, context: &Context<'_>) -> Result<Recent, Failure> {
        loop {
            let recent = self.store()?.recent().await?;
            let Some(last) = recent.last().filter(|last| last.status().is_pending()) else { return Ok(recent) };
            let is_ashores = last.marks.is_some();
            if is_ashores && !context.engine.is_preview && self.lock(context).await? {
                continue;
            }
            // Helm's own rollback is the way out of a pending revision too.
            let is_given_up = context.options.release.takes_over || context.engine.is_rollback();
            let is_dead = is_given_up || (is_ashores && !context.engine.is_lock_waived(&self.release.key()));
            return self.pending(&recent).filter(|_| !is_dead).map_or(Ok(recent), |finding| Err(finding.into()));
        }
    }

    pub fn pending(&self, recent: &Recent) -> Option<Finding> {
        let last = recent.last().filter(|last| last.status().is_pending())?;
        let began = last.revision.info.last_deployed.parse().ok();
        let age = text::duration(since(began, self.destination.session.cluster.now()));
        let way_back = match recent.last_good().filter(|_| last.status() != Status::Uninstalling) {
            Some(good) => self.hint("rollback", "rollback", Some(good.number())),
            None => self.hint("delete", "uninstall", None),
        };
        let cause = format!("revision {} of {} has been {} for {age}", last.number(), self.release, last.status());
        let fix = format!(
            "if another deploy is running, wait for it; if it was killed, deploy with --take-over, or run: {way_back}"
        );
        Some(Finding::new(Code::ReleasePending, cause, fix).quoting([&last.revision.info.description]))
    }
}
