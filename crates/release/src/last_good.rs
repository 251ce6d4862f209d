//! Which revisions are worth going back to. To Helm, `deployed` may mean no more than written.

use ashore_engine::Content;
use ashore_helm::Status;
use ashore_report::Failure;

use crate::{
    store::{Recent, Stored},
    target::ReleaseTarget,
};

impl ReleaseTarget {
    /// The last revision that was healthy, or else the last that was deployed and is not like the one that has failed.
    pub async fn way_back(&self, recent: &Recent) -> Result<Option<Content>, Failure> {
        let Some(good) = recent.last_good() else { return Ok(None) };
        if !good.is_unverified() {
            return Ok(Some(good.content()));
        }
        let (all, failed) = (self.store()?.all().await?, recent.last().map(Stored::digest));
        let installed = all.iter().rev().take_while(|stored| stored.status().is_installed());
        let mut deployed = installed.filter(|stored| stored.status().is_good());
        let healthy = deployed.clone().find(|stored| !stored.is_unverified());
        Ok(healthy.or_else(|| deployed.find(|stored| Some(stored.digest()) != failed)).map(Stored::content))
    }

    /// For a run that found the deployed revision in place, and broken. One that Ashore has seen healthy stays so.
    pub async fn mark_unverified(&self, recent: &mut Recent) -> Result<(), Failure> {
        let deployed = recent.revisions.iter_mut().rfind(|stored| stored.status() == Status::Deployed);
        let Some(stored) = deployed.filter(|stored| stored.marks.is_none()) else { return Ok(()) };
        stored.marks_mut().is_unverified = true;
        self.store()?.save(stored).await
    }
}
