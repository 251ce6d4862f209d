//! A CronJob that starts no runs.

use ashore_health::model::{Json, kind};
use ashore_report::{Code, FieldPath, Finding, Severity};

use crate::{
    Case,
    graph::{Cause, Link},
    managed_fields::ago,
};

pub(super) fn check(case: &mut Case, namespace: &str) {
    let view = case.world.view;
    for (key, cron) in
        view.held(kind::batch("CronJob"), namespace).into_iter().filter(|(_, cron)| cron["spec"]["suspend"] != true)
    {
        let (active, last_run) = (cron["status"]["active"].items().first(), cron["status"]["lastScheduleTime"].time());
        let events = view.events(&key.namespace, cron.uid());
        let Some(event) = events.last().filter(|event| event.time() >= last_run) else { continue };
        let (field, cause, fix, severity) = match (event.reason.as_str(), active) {
            ("JobAlreadyActive", Some(job)) => {
                let began = last_run.map(|time| format!(", which began {},", ago(time, view.now))).unwrap_or_default();
                let cause = format!(
                    "{key} skips its runs, by concurrencyPolicy Forbid, since Job {}{began} has not ended",
                    job["name"].text()
                );
                (
                    "spec.concurrencyPolicy",
                    cause,
                    "end that Job, and give the jobTemplate an activeDeadlineSeconds",
                    Severity::Warning,
                )
            }
            ("FailedCreate", _) => (
                "spec.jobTemplate",
                format!("{key} cannot create its Jobs"),
                "correct what the event reports",
                Severity::Error,
            ),
            ("MissSchedule" | "TooManyMissedTimes", _) => (
                "spec.startingDeadlineSeconds",
                format!("{key} misses its runs"),
                "raise startingDeadlineSeconds",
                Severity::Warning,
            ),
            ("UnknownTimeZone" | "UnparseableSchedule" | "InvalidSchedule", _) => (
                "spec.schedule",
                format!("the schedule of {key} cannot be used"),
                "correct it as the event says",
                Severity::Error,
            ),
            _ => continue,
        };
        let finding = Finding::new(Code::ScheduleBlocked, cause, fix).on(key).at(FieldPath::parse(field));
        // What holds the run up is the cause, if it is known.
        let held_by = case.graph.findings_of(key).find(|_| active.is_some()).cloned();
        case.report(finding.with_severity(severity).quoting([event.to_string()]), &[key]);
        if let Some(held_by) = held_by {
            let link = Link::new(key, "waits for that run", Cause::Finding(case.graph.add(held_by, false)));
            case.graph.link(Link { explains: &[Code::ScheduleBlocked], ..link });
        }
    }
}
