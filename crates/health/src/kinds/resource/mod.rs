//! Objects that report their health by conditions.

mod argo_rollout;
mod flagger;
mod freshness;
mod status_report;

use std::time::Duration;

use ashore_report::{Code, Finding, Health};

use self::status_report::StatusReport;
use super::Subject;
use crate::{
    Assessment, Depth, Stage,
    custom::{
        Reading, Ruling, Trust,
        contradiction::{self, Claim},
    },
    model::{Conditions, Json, since},
};

/// How long a resource may be unready, with no sign of trouble, before it is degraded.
const PATIENCE: Duration = Duration::from_secs(300);
const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";

pub(super) fn assess(subject: Subject, by_rule: Option<Reading>) -> Assessment {
    if let Some(waiting) = flagger::unnoticed_revision(subject) {
        return waiting;
    }
    let object = subject.object;
    let reading = argo_rollout::corrected(subject, by_rule.unwrap_or_else(|| Reading::by_convention(object)));
    let awaits_status = subject.target.has_status || reading.ruling != Ruling::Unknown;
    let is_optional = reading.trust == Trust::StatusOptional;
    let (is_unreported, is_behind) = (freshness::is_unreported(object), freshness::is_behind(object, &reading.ruling));
    match &reading.ruling {
        Ruling::Suspended(_) if is_queued(subject) => {
            Assessment::underway(Health::Progressing, "suspended by its queue").because("Suspended")
        }
        Ruling::Suspended(why) => at_rest(subject, why),
        _ if is_optional && (is_unreported || is_behind) => Assessment::done(Health::Neutral, ""),
        _ if is_behind => unobserved(subject, &reading),
        Ruling::Ready => {
            let ready = Assessment::done(Health::Healthy, "ready");
            unless_in_doubt(subject, &reading, contradicted(subject, &reading, Claim::Ready).unwrap_or(ready))
        }
        Ruling::Resting(why) => {
            let resting = contradicted(subject, &reading, Claim::AtRest).unwrap_or_else(|| at_rest(subject, why));
            unless_in_doubt(subject, &reading, resting)
        }
        _ if is_unreported && awaits_status => {
            let stage = Stage::Unreported(object["metadata"]["creationTimestamp"].time());
            Assessment { stage, ..Assessment::underway(Health::Unknown, "nothing has written its status") }
        }
        _ if is_unreported => Assessment::done(Health::Neutral, ""),
        Ruling::Unknown if is_optional => {
            contradicted(subject, &reading, Claim::Ready).unwrap_or_else(|| Assessment::done(Health::Neutral, ""))
        }
        Ruling::Unknown => Assessment::done(Health::Unknown, "its status has no condition or phase of a known meaning"),
        Ruling::Unobserved => unobserved(subject, &reading),
        Ruling::Failed => stalled(subject, &reading),
        Ruling::Degraded | Ruling::Progressing | Ruling::NotReady => not_ready(subject, &reading),
    }
}

pub(super) fn assess_definition(subject: Subject) -> Assessment {
    let holds = |kind| subject.object.condition(kind).is_some_and(|condition| condition.is_true());
    let refused = subject.object.condition("NamesAccepted").filter(|names| names.is_false());
    match (holds("Established"), refused) {
        (true, None) => Assessment::done(Health::Healthy, "established"),
        (_, Some(names)) => {
            let message = Some(names.message).filter(|message| !message.is_empty());
            stalled(subject, &Reading { message, ..Reading::of(Ruling::Failed) })
        }
        _ => Assessment::underway(Health::Progressing, "not established yet"),
    }
}

fn is_queued(subject: Subject) -> bool {
    let Subject { object, target, .. } = subject;
    target.is_meant_to_run && object["metadata"]["labels"][QUEUE_LABEL].is_string() && object["spec"]["suspend"] == true
}

fn at_rest(subject: Subject, why: &str) -> Assessment {
    Assessment { note: Some(format!("{} is at rest: {why}", subject.key())), ..Assessment::done(Health::Neutral, why) }
}

/// It is done all the same, so that a sign that was misread costs a warning, and never a wait.
fn contradicted(subject: Subject, reading: &Reading, claim: Claim) -> Option<Assessment> {
    if reading.trust == Trust::AsWritten {
        return None;
    }
    let sign = contradiction::find(subject.object, claim, &reading.stale)?;
    Some(Assessment::done(Health::Unknown, format!("it may be in trouble, since {sign}")))
}

/// A controller that finds nothing to change writes nothing, so the wait for it ends with the grace.
fn unless_in_doubt(subject: Subject, reading: &Reading, passed: Assessment) -> Assessment {
    let Subject { object, view, target, .. } = subject;
    // With no status subresource, the controller's own writes look like changes to the spec.
    let is_as_written =
        target.written.as_ref().is_some_and(|it| it.generation == object["metadata"]["generation"].count());
    let can_be_doubted = reading.trust == Trust::IfRecent && (target.has_status || is_as_written);
    match can_be_doubted.then(|| freshness::unanswered_change(object, view.now)).flatten() {
        Some(changed) => Assessment {
            stage: Stage::Unreported(Some(changed)),
            ..Assessment::underway(Health::Unknown, "its status may be from before the latest change")
        },
        None => passed,
    }
}

fn unobserved(subject: Subject, reading: &Reading) -> Assessment {
    let changed = freshness::spec_written(subject.object);
    // A change to a workload that it refers to leaves the object's own spec old.
    let is_overdue = since(changed, subject.view.now) >= PATIENCE && !argo_rollout::has_workload(subject);
    let health = if is_overdue { Health::Degraded } else { Health::Progressing };
    // Not having been seen yet is how every change begins.
    let finding = (subject.depth == Depth::Everything).then(|| {
        let report = StatusReport::of(subject.object, reading);
        let last_said = report.complaint().map(|said| format!("; it last said: {said}")).unwrap_or_default();
        let state = format!("its controller has not seen the latest change{last_said}");
        finding(subject, Code::ResourceNotReady, &state, &report)
    });
    Assessment::underway(health, "not ready").finding(finding)
}

fn stalled(subject: Subject, reading: &Reading) -> Assessment {
    let report = StatusReport::of(subject.object, reading);
    let said = report.summary().unwrap_or_else(|| "its controller has given up".into());
    let finding = finding(subject, Code::ResourceStalled, &said, &report);
    Assessment::underway(Health::Unhealthy, "stalled").because(report.reason()).finding([finding])
}

fn not_ready(subject: Subject, reading: &Reading) -> Assessment {
    let Subject { object, view, target, .. } = subject;
    let report = StatusReport::of(object, reading);
    // A schema's default condition is dated 1970, and a new spec is a new try.
    let (created, changed) = (object["metadata"]["creationTimestamp"].time(), freshness::spec_written(object));
    let began = changed.or(created.filter(|_| object["metadata"]["generation"].count() <= 1));
    let is_long = match report.since() {
        Some(reported) => since(created.max(changed).max(Some(reported)), view.now) >= PATIENCE,
        // With no date, only a phase that speaks of work tells a slow start from a lasting lack.
        None => since(began, view.now) >= PATIENCE && !report.speaks_of_work(),
    };
    let health = match reading.ruling {
        Ruling::Degraded => Health::Degraded,
        Ruling::NotReady if is_long || (report.is_a_complaint() && target.written.is_none()) => Health::Degraded,
        _ => Health::Progressing,
    };
    let finding = (subject.depth > Depth::Health).then(|| {
        let said = report.summary().unwrap_or_else(|| "it is not ready".into());
        finding(subject, Code::ResourceNotReady, &said, &report)
    });
    Assessment::underway(health, "not ready").because(report.reason()).finding(finding)
}

fn finding(subject: Subject, code: Code, said: &str, report: &StatusReport) -> Finding {
    let Subject { view, object, .. } = subject;
    let fix = format!("see its controller's logs, and: kubectl describe {}", subject.key().as_arguments());
    let events =
        if subject.depth > Depth::Health { view.events(&subject.key().namespace, object.uid()) } else { Vec::new() };
    Finding::new(code, format!("{}: {said}", subject.key()), fix)
        .quoting(report.quotes())
        .quoting(events.iter().rev().filter(|event| event.is_warning()).take(3).map(|event| event.to_string()))
        .quoting(report.grounds())
}
