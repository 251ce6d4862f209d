use std::collections::BTreeMap;

use ashore_report::{
    MASK, ObjectReport, Report,
    details::{AppReport, Bake, Outcome, PartReport, RevisionReport},
    provenance::Inputs,
    text,
};

use super::{
    columns::{align, cell},
    stream::{Stream, Tone},
    summary,
};

/// `history N` has the rest of a long variable or image.
const LONGEST_GIVEN: usize = 48;

pub fn table(header: &[&str], rows: impl Iterator<Item = Vec<String>>, stream: Stream) -> String {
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
        // Where all is well, the count of pods has said it.
        let adds_nothing = object.pods.is_some() && object.health == ashore_report::Health::Healthy;
        let why = object.reason.as_ref().or(object.message.as_ref().filter(|_| !adds_nothing));
        let health = stream.paint(Tone::of(object.health), object.health);
        [object.namespace.clone(), summary::name(object), health, ready, restarts, why.cloned().unwrap_or_default()]
            [skipped..]
            .to_vec()
    };
    let mut counts = BTreeMap::<_, usize>::new();
    report.objects.iter().for_each(|object| *counts.entry(object.health).or_default() += 1);
    let why = report.details.explained_by.as_ref().filter(|_| counts.keys().any(|health| health.is_bad()));
    let advice = cell(why.map(|why| format!("; `{why}` explains")));
    let counts: Vec<_> = counts.iter().map(|(health, count)| format!("{count} {health}")).collect();
    let header = ["NAMESPACE", "NAME", "HEALTH", "READY", "RESTARTS", "REASON"];
    let unlisted = match report.objects.len() - objects.len() {
        0 => String::new(),
        count => format!("; the table leaves out {} without pods", text::count(count, "object")),
    };
    let rows = table(&header[skipped..], objects.iter().map(row), stream);
    format!("{rows}\n{}{unlisted}{advice}\n", counts.join(", "))
}

fn outcome(revision: Option<&RevisionReport>, stream: Stream) -> String {
    match revision.map(|revision| revision.outcome) {
        Some(outcome @ Outcome::Healthy) => stream.paint(Tone::Good, outcome),
        Some(outcome @ Outcome::Failed) => stream.paint(Tone::Bad, outcome),
        Some(outcome) => stream.paint(Tone::Warning, outcome),
        None => stream.paint(Tone::Warning, "deleted"),
    }
}

/// Each `--var` as `NAME=VALUE`.
pub fn variables(inputs: &Inputs) -> impl Iterator<Item = String> {
    inputs.vars.iter().map(|(name, value)| format!("{name}={}", value.as_deref().unwrap_or(MASK)))
}

pub fn remarks(
    RevisionReport { rollback_to, rolled_back, error, bake, bake_error, steps, helm, outcome, inputs, .. }: &RevisionReport,
) -> String {
    let named = |label: &str, is_one: &dyn Fn(&PartReport) -> bool| {
        let mut names: Vec<_> = steps.iter().filter(|step| is_one(step)).map(|step| &step.name).collect();
        names.dedup();
        (!names.is_empty()).then(|| format!("{label} {}", text::list(names)))
    };
    let is_unwell = |step: &PartReport| matches!(step.outcome, Outcome::Failed | Outcome::Interrupted);
    let failed_its_bake = error.is_some() && error == bake_error;
    let repeats_the_rollback = |said: &str| rollback_to.is_some_and(|number| said == format!("Rollback to {number}"));
    let remarks = [
        rolled_back.then(|| "rolled back".into()),
        rollback_to.map(|number| match number {
            0 => "rollback to before the first deploy".into(),
            number => format!("rollback to {number}"),
        }),
        inputs
            .as_ref()
            .and_then(|own| own.promoted_from.as_ref())
            .map(|from| format!("promoted from {} revision {}", from.environment, from.revision)),
        named("changed", &|step| step.changed),
        named(if *outcome == Outcome::Healthy { "still unproven:" } else { "stopped at" }, &is_unwell)
            .filter(|_| !failed_its_bake),
        error.clone().filter(|_| !failed_its_bake),
        bake_error.as_ref().map(|code| format!("a bake failed with {code}")),
        bake.filter(|_| !failed_its_bake).map(|bake| if bake == Bake::Passed { "baked" } else { "not baked" }.into()),
        helm.as_ref().and_then(|helm| helm.chart.clone()),
        helm.as_ref().map(|helm| helm.description.clone()).filter(|said| !repeats_the_rollback(said)),
    ];
    text::escape_controls(&remarks.into_iter().flatten().collect::<Vec<_>>().join("; "))
}

pub fn history(report: &Report, stream: Stream) -> String {
    let Some(revisions) = &report.details.revisions else { return String::new() };
    // The revisions of a release or a project have no count.
    let counts_objects = revisions.iter().any(|own| own.objects.is_some());
    let row = |own: &RevisionReport| {
        let (time, by, commit): (_, _, String) =
            (cell(own.time.as_ref()), cell(own.by.as_ref()), cell(own.commit.as_ref()).chars().take(10).collect());
        let commit =
            if own.inputs.as_ref().is_some_and(|own| !own.uncommitted.is_empty()) { commit + "+dirty" } else { commit };
        let given = own.inputs.iter().flat_map(|inputs| variables(inputs).chain(inputs.images.iter().cloned()));
        let given: Vec<_> = given.map(|given| text::shorten(&given, LONGEST_GIVEN)).collect();
        let given = (!given.is_empty()).then(|| cell(Some(format!("with {}", text::list_at_most(3, given)))));
        let note: Vec<_> = Some(remarks(own)).filter(|remarks| !remarks.is_empty()).into_iter().chain(given).collect();
        let objects = counts_objects.then(|| cell(own.objects));
        let cells = [own.revision.to_string(), outcome(Some(own), stream), time, by, commit];
        cells.into_iter().chain(objects).chain([note.join("; ")]).collect()
    };
    let mut header = vec!["REVISION", "OUTCOME", "WHEN", "BY", "COMMIT", "OBJECTS", "NOTE"];
    header.retain(|title| counts_objects || *title != "OBJECTS");
    let mut text = table(&header, revisions.iter().map(row), stream);
    for (revision, serving) in revisions.iter().filter_map(|own| Some((own.revision, own.serving.as_ref()?))) {
        text += &format!("\nRevision {revision}: {}\n", text::escape_controls(&serving.cause));
        text.extend(serving.evidence.iter().map(|line| format!("  | {}\n", text::escape_controls(line))));
    }
    text
}

pub fn apps(report: &Report, stream: Stream) -> String {
    let Some(apps) = &report.details.apps else { return String::new() };
    if apps.is_empty() {
        return "There are no apps here.\n".into();
    }
    // A stack and its release are often called alike.
    let has_records = apps.iter().any(|app| app.objects.is_some());
    let has_previews = apps.iter().any(|app| app.expires.is_some());
    let row = |AppReport { name, namespace, objects, expires, last }: &AppReport| {
        let last = last.as_ref();
        let (time, by) = (cell(last.and_then(|last| last.time.as_ref())), cell(last.and_then(|last| last.by.as_ref())));
        vec![
            cell(Some(namespace)),
            cell(Some(if objects.is_none() && has_records { format!("{name} (Helm release)") } else { name.clone() })),
            cell(last.map(|last| last.revision)),
            outcome(last, stream),
            cell(*objects),
            time,
            by,
        ]
        .into_iter()
        .chain(has_previews.then(|| cell(expires.map(|time| format!("{time:.0}")))))
        .collect()
    };
    let header = ["NAMESPACE", "APP", "REVISION", "OUTCOME", "OBJECTS", "WHEN", "BY", "EXPIRES"];
    table(&header[..header.len() - usize::from(!has_previews)], apps.iter().map(row), stream)
}

pub fn paths(report: &Report, stream: Stream) -> String {
    let Some(paths) = &report.details.paths else { return String::new() };
    table(&["WHAT", "WHERE"], paths.iter().map(|(name, path)| vec![(*name).into(), cell(Some(path))]), stream)
}
