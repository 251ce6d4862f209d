use ashore_report::{GroupKind, Health};

use super::{Subject, job};
use crate::{
    Assessment, Stage, Target,
    model::{Json, Meta},
};

/// A CronJob is as its latest run is.
pub(super) fn assess(subject: Subject) -> Assessment {
    if subject.object["spec"]["suspend"] == true {
        return Assessment::done(Health::Neutral, "suspended");
    }
    let jobs = subject.view.all(GroupKind::new("batch", "Job"), &subject.key().namespace).unwrap_or_default();
    let runs = jobs.into_iter().map(|job| (job["metadata"].typed::<Meta>(), job));
    let own = runs.filter(|(metadata, _)| metadata.controller().is_some_and(|owner| owner.uid == subject.object.uid()));
    let Some((metadata, object)) = own.max_by_key(|(metadata, _)| metadata.creation_timestamp) else {
        return Assessment::done(Health::Neutral, "no run on record");
    };
    let target = Target::new(GroupKind::new("batch", "Job").named(&metadata.namespace, &metadata.name), "batch/v1");
    let run = job::assess(Subject { target: &target, object, ..subject });
    Assessment { stage: Stage::Done, message: format!("last run: {}", run.message), ..run }
}
