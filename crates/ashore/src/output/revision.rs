//! Where a revision came from: one of them whole, and the versions of two environments side by side.

use ashore_report::{
    Report,
    details::{RevisionReport, VersionRow},
    provenance::{Inputs, RecordedFinding},
    text,
};

use super::{
    columns::{align, cell},
    stream::{Stream, Tone},
    table,
};

pub fn whole(report: &Report, stream: Stream) -> String {
    let Some(revision) = report.details.revisions.iter().flatten().next() else { return String::new() };
    let RevisionReport { time, by, commit, inputs, confirmed, artifacts, findings, steps, .. } = revision;
    let mut rows = vec![("Revision", revision.revision.to_string()), ("Outcome", revision.outcome.to_string())];
    rows.extend(time.clone().map(|time| ("When", time)));
    rows.extend(by.clone().map(|by| ("By", by)));
    rows.extend(source(commit.as_deref(), inputs.as_ref()));
    rows.extend(steps.iter().map(|step| ("Step", format!("{}: {}", step.name, step.outcome))));
    rows.extend(artifacts.charts.iter().map(|own| ("Chart", format!("{} {} {}", own.name, own.version, own.digest))));
    for (image, digests) in &artifacts.image_digests {
        let ran = if digests.is_empty() { "(no digest was seen)".into() } else { text::list(digests) };
        rows.push(("Image", format!("{image} {ran}")));
    }
    rows.extend(Some(table::remarks(revision)).filter(|remarks| !remarks.is_empty()).map(|remarks| ("Note", remarks)));
    let mut text = labelled(rows, stream);
    if let Some(stamp) = confirmed {
        text += &format!("\nLast found unchanged and healthy at {:.0}, by {}:\n", stamp.time, cell(Some(&stamp.by)));
        text += &labelled(source(stamp.commit.as_deref(), Some(&stamp.inputs)), stream);
    }
    text.extend(findings.iter().map(|own| finding(own, stream)));
    text
}

fn labelled(rows: Vec<(&str, String)>, stream: Stream) -> String {
    let row = |(label, value): (&str, String)| vec![stream.paint(Tone::Strong, label), cell(Some(value))];
    align(rows.into_iter().map(row).collect()).into_iter().map(|line| line + "\n").collect()
}

fn source(commit: Option<&str>, inputs: Option<&Inputs>) -> Vec<(&'static str, String)> {
    let mut rows = Vec::from_iter(commit.map(|commit| ("Commit", commit.to_owned())));
    let Some(Inputs { uncommitted, ci_run, images, only, .. }) = inputs else { return rows };
    rows.push(match (commit, uncommitted.is_empty()) {
        (None, _) => ("Sources", "in no git repository".into()),
        (_, true) => ("Sources", "committed".into()),
        (_, false) => ("Sources", format!("not committed: {}", text::list(uncommitted))),
    });
    rows.extend(ci_run.clone().map(|url| ("CI run", url)));
    rows.extend(inputs.into_iter().flat_map(table::variables).map(|pair| ("Given", format!("--var {pair}"))));
    rows.extend(images.iter().map(|image| ("Given", format!("--image {image}"))));
    rows.extend(only.iter().map(|name| ("Given", format!("--only {name}"))));
    rows
}

fn finding(RecordedFinding { code, object, cause, evidence, source, fix }: &RecordedFinding, stream: Stream) -> String {
    let head = stream.paint(Tone::Bad, cell(Some(format!("error[{code}]"))));
    let place = [object, source].into_iter().flatten().map(|place| format!("  --> {place}"));
    let lines = place.chain(evidence.iter().map(|line| format!("  | {line}"))).chain([format!("  fix: {fix}")]);
    format!("\n{head}: {}\n{}", cell(Some(cause)), lines.map(|line| cell(Some(line)) + "\n").collect::<String>())
}

pub fn versions(report: &Report, stream: Stream) -> String {
    let Some(versions) = &report.details.versions else { return String::new() };
    let row = |VersionRow { what, from, to }: &VersionRow| {
        let shown = |version: &Option<String>| cell(Some(version.as_deref().map_or("-".into(), with_short_hashes)));
        let mark = if from == to { " ".into() } else { stream.paint(Tone::Warning, "~") };
        vec![format!("{mark} {}", cell(Some(what))), shown(from), shown(to)]
    };
    let [from, to] = [&versions.from, &versions.to].map(|name| cell(Some(name.to_uppercase())));
    table::table(&["  VERSION OF", &from, &to], versions.rows.iter().map(row), stream) + "\n"
}

/// No more of a commit or a digest than tells it apart.
fn with_short_hashes(version: &str) -> String {
    let shorten = |word: &str| {
        let hash = word.trim_end_matches(|letter: char| !letter.is_ascii_alphanumeric());
        let is_a_hash = hash.len() >= 40 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_a_hash { format!("{hash:.12}{}", &word[hash.len()..]) } else { word.to_owned() }
    };
    version
        .replace("@sha256:", "@")
        .split_inclusive(|letter: char| !letter.is_ascii_alphanumeric())
        .map(shorten)
        .collect()
}
