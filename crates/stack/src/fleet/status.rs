//! `status` and `why` for a fleet.

use std::{cell::RefCell, collections::HashMap};

use ashore_engine::{Member, NewestChange, TargetRevision};
use ashore_observe::{Inquiry, Inspection, Mode};
use ashore_report::{
    Code, Exit, Failure, Health, TargetStatus,
    details::{Bake, Outcome},
};

use super::{
    Fleet,
    target::{Target, no_cluster},
};
use crate::{Subject, drift::Drift, examine};

/// What has been seen of a target, however far the look at it got.
#[derive(Default)]
struct Seen {
    standing: Option<TargetRevision>,
    status: TargetStatus,
}

impl Fleet {
    /// Reports how each target is, and with `explain`, why. It fails unless all are well.
    pub async fn inspect(&self, explain: bool) -> Result<(), Failure> {
        let all = RefCell::new(HashMap::new());
        let look = async |target: &Target| {
            let mut seen = Seen::default();
            let result = target.setting.stop.or(target.inspect(explain, &mut seen)).await;
            all.borrow_mut().insert(target.name().to_owned(), seen);
            result
        };
        let (_, result) = self.engine.read(look).await;
        let seen = |(target, _): (&Target, _)| {
            (all.borrow_mut().remove(target.name()).unwrap_or_default(), target.wave.order.bakes)
        };
        let seen: Vec<_> = self.engine.members().map(seen).collect();
        self.report_targets(result, if explain { Vec::new() } else { compared(seen) })
    }

    pub async fn report_drift(&self) -> Result<(), Failure> {
        let report = async |target: &Target| target.drift().await.map(|drift| drift.report(target.reporter()));
        self.report_targets(self.engine.read(report).await.1, Vec::new())
    }
}

/// Each comes with whether its wave bakes.
fn compared(seen: Vec<(Seen, bool)>) -> Vec<TargetStatus> {
    let newest = NewestChange::among(seen.iter().filter_map(|(own, bakes)| Some((own.standing.as_ref()?, *bakes))));
    let holds = |own: &Seen| own.standing.as_ref().map(|standing| standing.change) == newest.map(|it| it.change);
    let ahead: Vec<_> = seen.iter().filter(|(own, _)| holds(own)).map(|(own, _)| own.status.images.clone()).collect();
    let status = |(own, bakes): (Seen, bool)| {
        // A rollout that has finished has passed over only the targets that needed nothing.
        let lacks = |newest: NewestChange| match newest.rollout {
            Some(_) if !newest.is_finished => true,
            Some(rollout) if rollout.skipped == 0 => false,
            _ => !ahead.contains(&own.status.images),
        };
        let is_older =
            |newest: &NewestChange| own.standing.as_ref().is_some_and(|standing| standing.change < newest.change);
        let behind = newest.filter(is_older).is_some_and(lacks);
        let unbaked = bakes && own.standing.is_some_and(|standing| standing.bake != Some(Bake::Passed));
        TargetStatus { behind, unbaked, ..own.status }
    };
    seen.into_iter().map(status).collect()
}

impl Target {
    async fn inspect(&self, explain: bool, seen: &mut Seen) -> Result<(), Failure> {
        let mut deployment = self.open().await?;
        seen.standing = deployment.engine.read_current_revision().await?;
        seen.status.commit = seen.standing.as_ref().and_then(|standing| standing.commit.clone());
        seen.status.last_run = seen.standing.as_ref().map(|own| own.outcome).filter(|own| *own != Outcome::Healthy);
        let (inventory, objects) = match deployment.inventory().await {
            // The usual advice would point at another target's namespace.
            Err(failure)
                if seen.standing.is_none() && failure.findings.iter().all(|found| found.code == Code::NotFound) =>
            {
                return Err(Failure::new(
                    Code::NotFound,
                    "the app is not deployed there",
                    "deploy it with ashore apply",
                ));
            }
            inventory => inventory?,
        };
        if let Some((session, subjects)) = objects.as_ref().filter(|_| explain) {
            crate::register_stored_secrets(session, subjects.namespaces()).await?;
        }
        let inquiry = if explain { Inquiry::Why } else { Inquiry::Status };
        let mut inspection = objects.map(|(session, subjects)| Inspection::new(session, subjects, inquiry, Mode::Once));
        let drift = async { if explain { None } else { self.drift().await.ok().map(Drift::into_names) } };
        let (is_well, drift) = tokio::join!(examine(inspection.as_mut(), Some(&inventory), explain), drift);
        let is_well = is_well?;
        // An engine that cannot be reached has been reported above.
        let elsewhere = inventory.images().await.unwrap_or_default();
        let images = inspection.iter().flat_map(Inspection::images).chain(elsewhere);
        let images = images.map(|image| self.reporter().masked(&image));
        let healths = self.reporter().report(is_well).objects.into_iter().map(|object| object.health);
        let health = healths.filter(|health| *health != Health::Neutral).max().unwrap_or(Health::Healthy);
        let health = if is_well { health } else { health.max(Health::Degraded) };
        seen.status = TargetStatus { health, images: images.collect(), drift, ..seen.status.clone() };
        if is_well { Ok(()) } else { Err(Failure { exit: Exit::Failed, findings: Vec::new() }) }
    }

    async fn drift(&self) -> Result<Drift, Failure> {
        let session = self.session.clone()?;
        let connect = async |_| session.clone().ok_or_else(no_cluster);
        Drift::find(Subject::Stack(self.stack.clone()), &self.setting, connect).await
    }
}
