use std::collections::BTreeMap;

use ashore_report::{ObjectReport, Report, text};
use console::measure_text_width;
use serde_json::Value;

use super::{
    stream::{Stream, Tone},
    summary,
};

/// Pads each column but the last to its widest cell.
pub fn align(rows: Vec<Vec<String>>) -> Vec<String> {
    let mut widths = Vec::new();
    for row in &rows {
        widths.resize(widths.len().max(row.len()), 0);
        row.iter().zip(&mut widths).for_each(|(cell, width)| *width = measure_text_width(cell).max(*width));
    }
    let pad = |(cell, width): (&String, &usize)| format!("{cell}{}", " ".repeat(width - measure_text_width(cell)));
    rows.iter().map(|row| row.iter().zip(&widths).map(pad).collect::<Vec<_>>().join("  ").trim_end().into()).collect()
}

fn table(header: &[&str], rows: impl Iterator<Item = Vec<String>>, stream: Stream) -> String {
    let header = header.iter().map(|title| stream.paint(Tone::Strong, title)).collect();
    align([header].into_iter().chain(rows).collect()).into_iter().map(|line| line + "\n").collect()
}

pub fn status(report: &Report, stream: Stream) -> String {
    if report.objects.is_empty() {
        return if report.ok { "There are no workloads here.\n".into() } else { String::new() };
    }
    let is_worth_a_row = |object: &&ObjectReport| {
        report.app.is_none() || object.pods.is_some() || object.health > ashore_report::Health::Neutral
    };
    let mut objects: Vec<_> = report.objects.iter().filter(is_worth_a_row).collect();
    objects.sort_by_key(|object| (&object.namespace, &object.kind, &object.name));
    let skipped = usize::from(objects.windows(2).all(|pair| pair[0].namespace == pair[1].namespace));
    let row = |object: &&ObjectReport| {
        let (ready, restarts) = object
            .pods
            .map(|pods| (format!("{}/{}", pods.ready, pods.desired), pods.restarts.to_string()))
            .unwrap_or_default();
        let why = object.reason.as_ref().or(object.message.as_ref().filter(|message| !message.ends_with(" ready")));
        let health = stream.paint(Tone::of(object.health), object.health);
        [object.namespace.clone(), summary::name(object), health, ready, restarts, why.cloned().unwrap_or_default()]
            [skipped..]
            .to_vec()
    };
    let mut counts = BTreeMap::<_, usize>::new();
    report.objects.iter().for_each(|object| *counts.entry(object.health).or_default() += 1);
    let advice = if counts.keys().any(|health| health.is_bad()) { "; `ashore why` explains" } else { "" };
    let counts: Vec<_> = counts.iter().map(|(health, count)| format!("{count} {health}")).collect();
    let header = ["NAMESPACE", "NAME", "HEALTH", "READY", "RESTARTS", "REASON"];
    format!("{}\n{}{advice}\n", table(&header[skipped..], objects.iter().map(row), stream), counts.join(", "))
}

/// The text of a field of a record, which anyone who can write a Secret could have set.
pub fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text::escape_controls(text),
        other => other.to_string(),
    }
}

fn outcome(revision: &Value, stream: Stream) -> String {
    let tone = match revision["outcome"].as_str() {
        Some("healthy") => Tone::Good,
        Some("failed") => Tone::Bad,
        _ => Tone::Warning,
    };
    stream.paint(tone, revision["outcome"].as_str().unwrap_or("deleted"))
}

pub fn history(report: &Report, stream: Stream) -> String {
    let Some(Value::Array(revisions)) = report.extra.get("revisions") else { return String::new() };
    let row = |revision: &Value| {
        let back = revision["rollbackTo"].as_u64().map(|number| format!("rollback to {number}"));
        let note: Vec<_> = back
            .into_iter()
            .chain(["error", "chart", "description"].iter().filter_map(|key| revision.get(key)).map(cell))
            .collect();
        let commit = cell(&revision["commit"]).chars().take(10).collect();
        vec![
            cell(&revision["revision"]),
            outcome(revision, stream),
            cell(&revision["time"]),
            cell(&revision["by"]),
            commit,
            cell(&revision["objects"]),
            note.join("; "),
        ]
    };
    table(&["REVISION", "OUTCOME", "WHEN", "BY", "COMMIT", "OBJECTS", "NOTE"], revisions.iter().map(row), stream)
}

pub fn apps(report: &Report, stream: Stream) -> String {
    let Some(Value::Array(apps)) = report.extra.get("apps") else { return String::new() };
    if apps.is_empty() {
        return "There are no apps here.\n".into();
    }
    let row = |app: &Value| {
        vec![
            cell(&app["namespace"]),
            cell(&app["name"]),
            cell(&app["revision"]),
            outcome(app, stream),
            cell(&app["objects"]),
            cell(&app["time"]),
            cell(&app["by"]),
        ]
    };
    table(&["NAMESPACE", "APP", "REVISION", "OUTCOME", "OBJECTS", "WHEN", "BY"], apps.iter().map(row), stream)
}

pub fn paths(report: &Report, stream: Stream) -> String {
    let Some(Value::Object(paths)) = report.extra.get("paths") else { return String::new() };
    table(&["WHAT", "WHERE"], paths.iter().map(|(name, path)| vec![name.clone(), cell(path)]), stream)
}
