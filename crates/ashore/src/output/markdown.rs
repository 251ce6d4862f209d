//! A report for a pull request or a step summary. Text from users and the cluster goes only inside code blocks and spans.

use std::collections::HashSet;

use ashore_report::{Action, Finding, ObjectReport, Report, text};

use super::{
    chain,
    diff::{self, Line},
    finding, fleet,
    stream::Stream,
    summary,
};

/// GitHub refuses a comment of over 65,536 characters. Bytes are never fewer, and the rest is room to say what was cut.
const LARGEST: usize = 65_000;
/// The most that the tags around one app take.
const FOLD: usize = 90;

pub fn report(report: &Report) -> String {
    let app = report.app.as_deref().map(|app| format!(" of {}", span(app))).unwrap_or_default();
    let mut head = vec![format!("### {} Ashore {}{app}\n", if report.ok { "✅" } else { "❌" }, report.command)];
    let is_plan = report.command == "plan";
    head.extend(is_plan.then(|| block("text", &diff::totals(report))));
    let notes: Vec<_> = finding::notes(report).iter().map(|note| format!("Note: {}\n", span(note))).collect();
    let all_notes = notes.len();
    let mut room = Room(LARGEST.saturating_sub(size(&head)));
    let mut cuts = Vec::new();
    // In order of their claim to the room.
    let findings = findings(&report.findings, &mut room, &mut cuts);
    let notes: Vec<_> = notes.into_iter().filter(|note| room.take(note.len() + 1)).collect();
    cuts.extend(counted(all_notes - notes.len(), "note"));
    let rows = if is_plan && report.targets.is_empty() { Vec::new() } else { outcome(report, &mut room, &mut cuts) };
    let objects = [rows, if is_plan { diffs(report, &mut room, &mut cuts) } else { Vec::new() }].concat();
    let cut = (!cuts.is_empty()).then(|| {
        format!("**Cut to fit a comment:** {}. The text and JSON outputs have everything.\n", text::list(cuts))
    });
    [head, objects, cut.into_iter().collect(), findings, notes].concat().join("\n")
}

/// The bytes that are left.
struct Room(usize);

impl Room {
    fn take(&mut self, bytes: usize) -> bool {
        self.0.checked_sub(bytes).map(|left| self.0 = left).is_some()
    }

    /// Each part in its long form while there is room, the cheapest first, and else in its short one, which is paid for.
    fn lengthen(&mut self, forms: Vec<(String, String)>) -> (Vec<String>, usize) {
        let extra = |(short, long): &(String, String)| long.len().saturating_sub(short.len());
        let mut order: Vec<_> = (0..forms.len()).collect();
        order.sort_by_key(|index| extra(&forms[*index]));
        let mut fits = vec![false; forms.len()];
        for index in order {
            fits[index] = self.take(extra(&forms[index]));
        }
        let cut = fits.iter().filter(|fits| !**fits).count();
        (forms.into_iter().zip(fits).map(|((short, long), fits)| if fits { long } else { short }).collect(), cut)
    }
}

fn size<'a>(parts: impl IntoIterator<Item = &'a String>) -> usize {
    parts.into_iter().map(|part| part.len() + 1).sum()
}

fn counted(number: usize, noun: &str) -> Option<String> {
    (number > 0).then(|| text::count(number, noun))
}

/// None is ever left out. Where they alone are too many, some lose all but their cause and place.
fn findings(findings: &[Finding], room: &mut Room, cuts: &mut Vec<String>) -> Vec<String> {
    let forms = |found: &Finding| {
        let title = format!("**{} `{}`**", if found.is_error() { "Error" } else { "Warning" }, found.code);
        let place = found.source.as_ref().map(|source| format!("{source}: ")).unwrap_or_default();
        let lines = finding::lines(found, Stream::uncolored());
        let graph = if found.effects.is_empty() {
            String::new()
        } else {
            format!("\n{}", block("mermaid", &chain::mermaid(found)))
        };
        (
            format!("{title} {}\n", span(&format!("{place}{}", found.cause))),
            format!("{title}\n\n{}{graph}", block("text", &lines.join("\n"))),
        )
    };
    let forms: Vec<_> = finding::roots(findings).map(forms).collect();
    room.0 = room.0.saturating_sub(size(forms.iter().map(|(short, _)| short)));
    let (parts, shortened) = room.lengthen(forms);
    cuts.extend(counted(shortened, "finding").map(|count| format!("the evidence of {count}")));
    parts
}

/// Objects keep their heading before any gets its diff, and those that destroy something keep it first.
fn diffs(report: &Report, room: &mut Room, cuts: &mut Vec<String>) -> Vec<String> {
    let mut objects: Vec<_> = diff::shown(report).enumerate().collect();
    let all = objects.len();
    objects.sort_by_key(|(_, object)| {
        object.data.is_empty() && !matches!(object.action, Some(Action::Deleted | Action::Replaced | Action::Failed))
    });
    let heading = |object: &ObjectReport| diff_block(object, diff::data(object));
    let mut apps = HashSet::new();
    objects.retain(|(_, object)| {
        let fold = object.synced_by.as_ref().filter(|app| !apps.contains(*app)).map_or(0, |app| FOLD + html(app).len());
        let fits = room.take(heading(object).len() + 1 + fold);
        apps.extend(object.synced_by.clone().filter(|_| fits));
        fits
    });
    objects.sort_by_key(|(position, _)| *position);
    let (parts, bare) = room.lengthen(
        objects.iter().map(|(_, object)| (heading(object), diff_block(object, diff::changes(object)))).collect(),
    );
    cuts.extend(counted(bare, "object").map(|count| format!("the diff of {count}")));
    cuts.extend(counted(all - parts.len(), "whole object"));
    let shown: Vec<_> = objects.iter().map(|(_, object)| &**object).zip(parts).collect();
    shown.chunk_by(|(one, _), (other, _)| one.synced_by == other.synced_by).flat_map(folded).collect()
}

/// The diffs of one app, behind its name. One that destroys something is open.
fn folded(diffs: &[(&ObjectReport, String)]) -> Vec<String> {
    let parts = diffs.iter().map(|(_, part)| part.clone());
    let Some(app) = diffs.first().and_then(|(object, _)| object.synced_by.as_ref()) else { return parts.collect() };
    let destroys = diffs.iter().any(|(object, _)| matches!(object.action, Some(Action::Deleted | Action::Replaced)));
    let (open, count) = (if destroys { " open" } else { "" }, text::count(diffs.len(), "object"));
    let summary = format!("<details{open}><summary><code>{}</code>: {count}</summary>\n", html(app));
    [summary].into_iter().chain(parts).chain(["</details>\n".into()]).collect()
}

fn html(text: &str) -> String {
    quick_xml::escape::escape(text::escape_controls(text).replace('\n', " ")).into_owned()
}

fn diff_block(object: &ObjectReport, changes: impl Iterator<Item = Line>) -> String {
    let (sign, remarks) = diff::heading(object);
    let lines = [Line(sign, format!("{}  {remarks}", summary::name(object)))].into_iter();
    let lines = lines.chain(changes.map(|Line(sign, text)| Line(sign, format!("    {text}"))));
    // A diff block colours a line by its first character.
    let lines = lines.map(|Line(sign, text)| format!("{} {text}", if matches!(sign, '~' | '±') { '!' } else { sign }));
    block("diff", &lines.collect::<Vec<_>>().join("\n"))
}

/// The worst objects come last in a summary, so a cut spares its first line and its end.
fn outcome(report: &Report, room: &mut Room, cuts: &mut Vec<String>) -> Vec<String> {
    let whole = match report.command.as_str() {
        _ if !report.targets.is_empty() => fleet::outcomes(report, Stream::uncolored()),
        "why" => summary::why(report, Stream::uncolored()),
        _ => summary::deploy(report, Stream::uncolored()) + &summary::steps(report, Stream::uncolored()),
    };
    let lines: Vec<_> = whole.lines().collect();
    let Some((totals, rows)) = lines.split_first() else { return Vec::new() };
    room.0 = room.0.saturating_sub(block("text", totals).len() + 2 * fence(&whole, 3).len());
    let kept = rows.iter().rev().take_while(|row| room.take(row.len() + 1)).count();
    cuts.extend(counted(rows.len() - kept, "row"));
    vec![block("text", &[&[*totals], &rows[rows.len() - kept..]].concat().join("\n"))]
}

/// More backticks than `text` has in a row, so that it cannot end its own quotation.
fn fence(text: &str, least: usize) -> String {
    "`".repeat(text.split(|character| character != '`').map(|run| run.len() + 1).fold(least, usize::max))
}

fn block(language: &str, text: &str) -> String {
    let fence = fence(text, 3);
    format!("{fence}{language}\n{}\n{fence}\n", text.trim_end())
}

fn span(text: &str) -> String {
    match fence(text, 1) {
        fence if fence.len() == 1 => format!("`{text}`"),
        fence => format!("{fence} {text} {fence}"),
    }
}
