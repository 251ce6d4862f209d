//! The results of a fleet: a row for each target, and what they have in common told once.

pub mod changes;

use std::collections::BTreeSet;

use ashore_report::{Code, Health, Report, TargetReport, TargetState, TargetStatus, text};

use super::{
    columns::{align, cell},
    stream::{Stream, Tone},
    summary, table,
};

/// Beyond this many targets, those for which there was nothing to do are counted and not listed.
const MOST_ROWS: usize = 20;
const MOST_IMAGES: usize = 3;

/// What has become of each target of `apply`, `rollback`, `delete`, `why` or `plan`.
pub fn outcomes(report: &Report, stream: Stream) -> String {
    let is_idle = |target: &&TargetReport| target.outcome == TargetState::Done && !target.report.changed;
    let idle = if report.targets.len() > MOST_ROWS { report.targets.iter().filter(is_idle).count() } else { 0 };
    let row = |target: &TargetReport| {
        let own = &target.report;
        let revision =
            own.revision.map(|number| stream.paint(Tone::Faint, format!("revision {number}"))).unwrap_or_default();
        let head = format!("  {} {}", stream.mark(target.outcome.health()), target.name);
        let wave = (!target.wave.is_empty()).then(|| stream.paint(Tone::Faint, format!("wave {}", target.wave)));
        [head].into_iter().chain(wave).chain([outcome(target), revision]).collect()
    };
    let mut lines = align(report.targets.iter().filter(|target| idle == 0 || !is_idle(target)).map(row).collect());
    let what = if report.command == "why" { "well" } else { "unchanged" };
    lines.extend(
        (idle > 0)
            .then(|| format!("  {} {} {what}", stream.mark(TargetState::Done.health()), text::count(idle, "target"))),
    );
    lines.into_iter().map(|line| line + "\n").collect()
}

fn outcome(TargetReport { outcome, report, .. }: &TargetReport) -> String {
    let back = report.details.rolled_back_to.map(|revision| format!("rolled back to revision {revision}"));
    let counts = Some(summary::counted_actions(report)).filter(|counts| !counts.is_empty());
    match (outcome, report.command.as_str(), back) {
        (TargetState::Done | TargetState::RolledBack, _, Some(back)) => back,
        (_, _, Some(back)) => format!("{outcome}, and {back}"),
        (TargetState::Done, "rollback", _) => "left as it is".into(),
        (TargetState::Done, "why", _) => "well".into(),
        (TargetState::Failed, "why", _) => "not well".into(),
        (TargetState::Failed, "plan", _) => "refused".into(),
        (TargetState::Done, ..) => counts.unwrap_or_else(|| "nothing to do".into()),
        _ => outcome.to_string(),
    }
}

/// A row for each context of `status --all-contexts`.
fn status_of_contexts(report: &Report, stream: Stream) -> String {
    let row = |TargetReport { name, outcome, report, .. }: &TargetReport| {
        let worst = report.objects.iter().map(|object| object.health).filter(|health| *health != Health::Neutral).max();
        let health = match (outcome, worst) {
            (TargetState::Unreachable, _) => stream.paint(Tone::Bad, outcome),
            (TargetState::Failed, None) => stream.paint(Tone::Bad, "not read"),
            (TargetState::Failed, Some(health)) => stream.paint(Tone::Bad, health.max(Health::Degraded)),
            (_, Some(health)) => stream.paint(Tone::of(health), health),
            (_, None) => "nothing runs".into(),
        };
        let unwell: Vec<_> =
            report.objects.iter().filter(|object| object.health > Health::Neutral).map(summary::name).collect();
        let unwell = (!unwell.is_empty()).then(|| text::list_at_most(2, &unwell));
        vec![name.clone(), health, report.objects.len().to_string(), cell(unwell)]
    };
    table::table(&["CONTEXT", "HEALTH", "OBJECTS", "NOT WELL"], report.targets.iter().map(row), stream)
}

pub fn status(report: &Report, stream: Stream) -> String {
    if report.targets.iter().all(|target| target.wave.is_empty()) {
        return status_of_contexts(report, stream);
    }
    let images = |target: &TargetReport| -> BTreeSet<String> {
        target.status.iter().flat_map(|own| own.images.clone()).collect()
    };
    let each: Vec<_> = report.targets.iter().map(images).filter(|images| !images.is_empty()).collect();
    let row = |target: &TargetReport| {
        let TargetStatus { health, commit, images, drift, behind, unbaked, last_run } =
            target.status.clone().unwrap_or_default();
        // Those that tell targets apart come first, so that they are never the ones cut.
        let mut images: Vec<_> = images.iter().collect();
        images.sort_by_key(|image| each.iter().all(|others| others.contains(*image)));
        let images = Some(text::list_at_most(MOST_IMAGES, images.iter().map(|image| short(image))))
            .filter(|_| !images.is_empty());
        let is_seen = matches!(target.outcome, TargetState::Done | TargetState::Failed);
        let health = match target.outcome {
            TargetState::Failed if target.report.objects.is_empty() => stream.paint(Tone::Bad, "not read"),
            _ if is_seen => stream.paint(Tone::of(health), health),
            other => stream.paint(Tone::of(other.health()), other),
        };
        let is_absent =
            target.report.revision.is_none() && target.report.findings.iter().any(|found| found.code == Code::NotFound);
        let drift = drift.map(|names| match names.len() {
            0 => "none".into(),
            _ => stream.paint(Tone::Warning, cell(Some(text::list_at_most(1, names)))),
        });
        let remarks = [
            last_run.map(|outcome| format!("last run {outcome}")),
            behind.then(|| "behind".into()),
            unbaked.then(|| "not baked".into()),
        ];
        vec![
            target.name.clone(),
            cell(target.report.revision),
            cell(commit).chars().take(10).collect(),
            cell(images),
            if is_absent { stream.paint(Tone::Bad, "not deployed") } else { health },
            drift.unwrap_or_else(|| "?".into()),
            remarks
                .into_iter()
                .flatten()
                .map(|remark| stream.paint(Tone::Warning, remark))
                .collect::<Vec<_>>()
                .join(", "),
        ]
    };
    let header = ["TARGET", "REVISION", "COMMIT", "IMAGES", "HEALTH", "DRIFT", "NOTE"];
    let is_unwell = report.targets.iter().any(|target| target.status.as_ref().is_some_and(|own| own.health.is_bad()));
    let why = report
        .details
        .explained_by
        .as_ref()
        .filter(|_| is_unwell)
        .map(|why| format!("\n`{}` explains\n", cell(Some(why))));
    table::table(&header, report.targets.iter().map(row), stream) + &why.unwrap_or_default()
}

/// Without its registry and path, and with no more of a digest than tells it apart.
fn short(image: &str) -> String {
    let last = image.rsplit('/').next().unwrap_or(image);
    last.split_once("@sha256:")
        .map_or(last.into(), |(name, digest)| format!("{name}@{}", digest.get(..12).unwrap_or(digest)))
}

pub fn history(report: &Report, stream: Stream) -> String {
    let section = |target: &TargetReport| {
        let own = match (target.outcome, &target.report.details.revisions) {
            (_, Some(_)) => table::history(&target.report, stream),
            (TargetState::Done, None) => "not deployed\n".into(),
            (other, None) => format!("{other}\n"),
        };
        format!("{}\n{own}", stream.paint(Tone::Strong, format!("Target {}", target.name)))
    };
    report.targets.iter().map(section).collect::<Vec<_>>().join("\n")
}
