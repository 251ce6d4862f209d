use std::collections::BTreeMap;

use ashore_report::{
    Action, Health, ObjectReport, Report,
    details::{Ending, Passage, ReleaseReport, StepReport},
    text,
};

use super::{
    columns::{align, cell},
    stream::{Stream, Tone},
};

/// Beyond this many, healthy objects are counted and not listed.
const MOST_HEALTHY_ROWS: usize = 20;

pub fn name(object: &ObjectReport) -> String {
    format!("{}/{}", object.kind, object.name)
}

/// `context prod, namespace shop, app shop`
pub fn target(context: &str, namespace: Option<&str>, app: Option<&str>) -> String {
    let namespace = match namespace {
        Some("") => String::new(),
        Some(namespace) => format!(", namespace {namespace}"),
        None => ", all namespaces".into(),
    };
    format!("context {context}{namespace}{}", app.map(|app| format!(", app {app}")).unwrap_or_default())
}

/// How an object is, in a few words.
pub fn state(object: &ObjectReport) -> String {
    let reason = object.reason.as_ref().filter(|_| object.health > Health::Neutral);
    let state = match (&object.message, reason) {
        (Some(message), Some(reason)) if object.kind != "Pod" => format!("{message} ({reason})"),
        (Some(message), None) => message.clone(),
        _ => object.reason.clone().unwrap_or_else(|| object.health.to_string()),
    };
    match &object.serving {
        Some(serving) => format!("{state}; {}", serving.summary),
        None => state,
    }
}

/// A row for each object: its mark, its name and its state.
pub fn rows<'a>(objects: impl Iterator<Item = &'a ObjectReport>, stream: Stream) -> Vec<String> {
    let row = |object: &ObjectReport| match object.action {
        Some(action @ (Action::Deleted | Action::Kept | Action::Skipped)) => {
            let why = object.message.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
            let why = if object.data.is_empty() {
                why
            } else {
                format!("{why} (data: {})", text::list_at_most(3, &object.data))
            };
            vec![format!("  {} {}", stream.paint(Tone::Faint, "-"), name(object)), format!("{action}{why}")]
        }
        _ => vec![format!("  {} {}", stream.mark(object.health), name(object)), state(object)],
    };
    align(objects.map(row).collect())
}

pub fn verb(action: Action) -> &'static str {
    match action {
        Action::Created => "create",
        Action::Updated => "update",
        Action::Replaced => "replace",
        Action::Deleted => "delete",
        Action::Kept => "keep",
        Action::Failed => "refused",
        Action::Skipped => "skip",
        Action::Unchanged | Action::Absent => "leave",
    }
}

/// `2 unchanged, 1 updated`, and in a plan `2 unchanged, 1 to update`.
pub fn counted_actions(report: &Report) -> String {
    let part = |(action, count): (Action, usize)| match action {
        _ if report.command != "plan" => format!("{count} {action}"),
        _ if action.is_change() => format!("{count} to {}", verb(action)),
        Action::Failed => format!("{count} refused"),
        _ => format!("{count} {action}"),
    };
    count_actions(report).into_iter().map(part).collect::<Vec<_>>().join(", ")
}

fn count_actions(report: &Report) -> BTreeMap<Action, usize> {
    let mut counts = BTreeMap::new();
    report.objects.iter().filter_map(|object| object.action).for_each(|action| *counts.entry(action).or_default() += 1);
    counts
}

/// The result of `apply`, `delete`, `rollback` and `wait`.
pub fn deploy(report: &Report, stream: Stream) -> String {
    let counts = count_actions(report);
    let mut lines = Vec::new();
    // What follows is about the revision that has been restored, and would look like success.
    if let Some(revision) = report.details.rolled_back_to.filter(|_| !report.ok) {
        let verdict =
            stream.paint(Tone::Bad, format!("The deploy failed, and was rolled back to revision {revision}."));
        let error = report.findings.iter().find(|finding| finding.is_error());
        lines.push(verdict);
        lines.extend(error.map(|error| format!("The cause: {}", error.cause)));
        lines.push("\nThe app is now as follows.".into());
    }
    if !counts.is_empty() {
        let is_restored = report.details.rolled_back_to.is_some();
        let is_whole = !counts.contains_key(&Action::Failed) && (report.ok || is_restored);
        let revision = report
            .revision
            .map(|revision| stream.paint(Tone::Faint, format!("  (revision {revision})")))
            .unwrap_or_default();
        lines.push(format!(
            "  {} {}{revision}",
            stream.mark(if is_whole { Health::Healthy } else { Health::Unhealthy }),
            counted_actions(report)
        ));
    }
    for ReleaseReport { state, revision, is_settled, .. } in &report.details.releases {
        let mark = stream.mark(if *is_settled { Health::Healthy } else { Health::Unhealthy });
        let revision = cell(revision.map(|revision| format!(", revision {revision}")));
        let said = format!("release {} in {}: {}{revision}", state.release, state.namespace, state.status);
        lines.push(format!("  {mark} {}", text::escape_controls(&said)));
    }
    let is_routine = |object: &&ObjectReport| object.health <= Health::Neutral;
    let told = || {
        let has_news = |object: &&ObjectReport| {
            object.message.is_some() || object.reason.is_some() || object.action == Some(Action::Deleted)
        };
        report.objects.iter().filter(has_news).filter(|object| {
            object.kind != "CustomResourceDefinition" || object.action == Some(Action::Deleted) || !is_routine(object)
        })
    };
    let routine = told().filter(is_routine).count();
    let is_long = routine > MOST_HEALTHY_ROWS;
    lines.extend(
        is_long.then(|| {
            format!("  {} {} as they should be", stream.mark(Health::Healthy), text::count(routine, "object"))
        }),
    );
    let mut shown: Vec<_> = told().filter(|object| !(is_long && is_routine(object))).collect();
    shown.sort_by_key(|object| (object.health, name(object)));
    lines.extend(rows(shown.into_iter(), stream));
    lines.extend(super::timeline::lines(report));
    for ReleaseReport { state, notes, .. } in report.details.releases.iter().filter(|release| release.notes.is_some()) {
        lines.push(format!(
            "\n{}",
            stream.paint(Tone::Strong, format!("Notes of release {}", text::escape_controls(&state.release)))
        ));
        lines.extend(
            notes
                .iter()
                .flat_map(|notes| notes.lines())
                .map(|line| format!("  | {}", text::escape_controls(line)).trim_end().into()),
        );
    }
    lines.into_iter().map(|line| line + "\n").collect()
}

/// How each step of a failed run has been left.
pub fn steps(report: &Report, stream: Stream) -> String {
    let Some(steps) = report.details.steps.as_ref().filter(|_| !report.ok && report.command != "plan") else {
        return String::new();
    };
    let row = |StepReport { name, outcome, rolled_back, .. }: &StepReport| {
        let (mark, state) = match outcome {
            Ending::Done => (stream.mark(Health::Healthy), "done"),
            Ending::Failed => (stream.mark(Health::Unhealthy), "failed"),
            Ending::Tolerated => (stream.mark(Health::Degraded), "failed, as its failed_when allows"),
            Ending::Skipped | Ending::Deferred => (stream.paint(Tone::Faint, "-"), "skipped"),
            Ending::Unreached => (stream.paint(Tone::Faint, "-"), "not reached"),
        };
        let state = match (rolled_back, outcome) {
            (true, Ending::Done) => "rolled back".into(),
            (true, _) => format!("{state}, and rolled back"),
            (false, _) => state.into(),
        };
        vec![format!("  {mark} {}", text::escape_controls(name)), state]
    };
    format!("\n{}\n{}\n", stream.paint(Tone::Strong, "Steps"), align(steps.iter().map(row).collect()).join("\n"))
}

/// The objects that are not well. Where a few were asked about, all of them.
pub fn why(report: &Report, stream: Stream) -> String {
    let is_troubled = |object: &&ObjectReport| object.health > Health::Neutral;
    let troubled = report.objects.iter().filter(is_troubled).count();
    let mut lines = match report.objects.len() {
        ..=6 => rows(report.objects.iter(), stream),
        _ => rows(report.objects.iter().filter(is_troubled).take(MOST_HEALTHY_ROWS), stream),
    };
    lines.extend((troubled > MOST_HEALTHY_ROWS).then(|| format!("    and {} more", troubled - MOST_HEALTHY_ROWS)));
    if troubled == 0 && report.ok && report.findings.is_empty() {
        lines.push(match report.objects.len() {
            0 => "There is nothing here to look at. Check the context and the namespace, or pass -A.".into(),
            count if report.notes.is_empty() => {
                format!("Nothing is wrong with the {} looked at.", text::count(count, "object"))
            }
            count => {
                format!("No failure was found in the {} looked at.", text::count(count, "object"))
            }
        });
    }
    lines.into_iter().map(|line| line + "\n").collect()
}

/// A command's output, or how far a URL got.
pub fn probes(report: &Report, stream: Stream) -> String {
    let mut lines = Vec::new();
    for probe in &report.details.probes {
        lines.extend(probe.output.lines().map(text::escape_controls));
        let Some(request) = &probe.request else { continue };
        let stages = [
            ("DNS", request.dns, cell(request.address.as_ref())),
            ("TCP", request.tcp, String::new()),
            ("TLS", request.tls, String::new()),
            ("HTTP", request.http, cell(request.status)),
        ];
        for (stage, passage, detail) in stages.into_iter().filter(|(_, passage, _)| *passage != Passage::Skipped) {
            let mark = stream.mark(if passage == Passage::Ok { Health::Healthy } else { Health::Unhealthy });
            lines.push(format!("  {mark} {stage:4}  {detail}").trim_end().into());
        }
    }
    lines.into_iter().map(|line| line + "\n").collect()
}
