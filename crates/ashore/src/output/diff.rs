//! A plan as text.

use std::borrow::Cow;

use ashore_manifest::to_yaml;
use ashore_report::{Action, FieldChange, MASK, ObjectReport, Report, TargetState, text};
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::{
    columns::cell,
    fleet,
    stream::{Stream, Tone},
    summary,
};

/// A new CRD runs to thousands of lines. `--json` has them all.
const MOST_LINES_OF_A_VALUE: usize = 80;
const CONTEXT_LINES: usize = 2;

/// One line of a diff: `+`, `-`, `~` or a space, and its text.
pub struct Line(pub char, pub String);

pub fn tone(sign: char) -> Tone {
    match sign {
        '+' => Tone::Good,
        '-' => Tone::Bad,
        '~' | '±' => Tone::Warning,
        _ => Tone::Faint,
    }
}

pub fn plan(report: &Report, stream: Stream) -> String {
    let mut lines = Vec::new();
    let mut app = None;
    for object in shown(report) {
        let object = &*object;
        if std::mem::replace(&mut app, object.synced_by.clone()) != app {
            lines.extend((!lines.is_empty()).then(String::new));
            lines.extend(app.iter().map(|app| stream.paint(Tone::Strong, format!("{app}:"))));
        }
        let (sign, remarks) = heading(object);
        lines.push(format!(
            "{} {}  {}",
            stream.paint(tone(sign), sign),
            stream.paint(Tone::Strong, summary::name(object)),
            stream.paint(Tone::Faint, remarks)
        ));
        lines.extend(changes(object).map(|Line(sign, text)| stream.paint(tone(sign), format!("    {sign} {text}"))));
    }
    if !lines.is_empty() {
        lines.push(String::new());
    }
    lines.extend(fleet::outcomes(report, stream).lines().map(str::to_owned));
    lines.push(totals(report));
    lines.into_iter().map(|line| line + "\n").collect()
}

pub fn shown(report: &Report) -> impl Iterator<Item = Cow<'_, ObjectReport>> {
    let is_news = |object: &ObjectReport| {
        object.rollout.is_some() || !matches!(object.action, None | Some(Action::Unchanged | Action::Absent))
    };
    let mut own: Vec<_> = report.objects.iter().filter(move |object| is_news(object)).collect();
    own.sort_by_key(|object| &object.synced_by);
    own.into_iter().map(Cow::Borrowed).chain(fleet::changes::merged(report, is_news).into_iter().map(Cow::Owned))
}

fn sign(action: Action) -> char {
    match action {
        Action::Created => '+',
        Action::Updated => '~',
        Action::Replaced => '±',
        Action::Deleted => '-',
        Action::Kept => '=',
        Action::Failed => '✗',
        Action::Skipped => '?',
        Action::Unchanged | Action::Absent => ' ',
    }
}

/// The sign for an object, and what there is to say of it.
pub fn heading(object: &ObjectReport) -> (char, String) {
    // With no action, it is how some targets of a fleet differ from the entry before.
    let (sign, verb) = object.action.map_or((' ', "and"), |action| (sign(action), summary::verb(action)));
    let remarks = [
        Some(if object.namespace.is_empty() { verb.into() } else { format!("{verb} in {}", object.namespace) }),
        object.rollout.as_ref().map(|rollout| format!("{}: {}", rollout.strategy, rollout.strategy_reason)),
        object.message.clone(),
        object.restarts.then(|| "restarts its pods".into()),
        (object.action == Some(Action::Updated)
            && object.changes.is_empty()
            && !object.restarts
            && object.rollout.is_none()
            && object.message.is_none())
        .then(|| "only its ownership changes".into()),
        object.unchecked.as_ref().map(|why| format!("not checked by the server: {why}")),
    ];
    (sign, remarks.into_iter().flatten().collect::<Vec<_>>().join("; "))
}

/// `Plan for context prod: 1 to create, 2 to update, 14 unchanged.`
pub fn totals(report: &Report) -> String {
    if let Some(ashore_report::details::Compared { from, to }) = report.details.compared {
        let pair = match &report.details.versions {
            Some(names) => format!("{} (revision {from}) to {} (revision {to})", names.from, names.to),
            None => format!("revision {from} to {to}"),
        };
        return format!(
            "From {pair}: {}.",
            if report.changed { summary::counted_actions(report) } else { "no changes".into() }
        );
    }
    let title = if report.changed || !report.ok { "Plan" } else { "No changes" };
    if !report.targets.is_empty() {
        let all = report.targets.iter().filter(|target| target.outcome != TargetState::Skipped).count();
        let changed = report.targets.iter().filter(|target| target.report.changed).count();
        return format!(
            "{title} for {}{}.",
            text::count(all, "target"),
            cell((changed > 0).then(|| format!(": {changed} to change")))
        );
    }
    let place = report.context.as_ref().map(|context| format!(" in context {context}"));
    let place = place.or(report.details.base.as_ref().map(|base| format!(" against {base}"))).unwrap_or_default();
    let counts = Some(summary::counted_actions(report)).filter(|counts| !counts.is_empty());
    format!("{title}{place}: {}.", counts.unwrap_or("nothing".into()))
}

/// What would go with the object, or stays because it does.
pub fn data(object: &ObjectReport) -> impl Iterator<Item = Line> {
    let fate = if object.action.is_some_and(Action::is_change) { '-' } else { '=' };
    object.data.iter().map(move |holder| Line(fate, format!("data: {holder}")))
}

pub fn changes(object: &ObjectReport) -> impl Iterator<Item = Line> {
    let commands =
        object.rollout.iter().flat_map(|rollout| &rollout.commands).map(|command| Line('$', command.clone()));
    data(object)
        .chain(object.changes.iter().flat_map(change))
        .chain(commands)
        .map(|Line(sign, line)| Line(sign, text::escape_controls(&line)))
}

fn change(FieldChange { path, before, after, drifted_by }: &FieldChange) -> Vec<Line> {
    let drift = drifted_by.as_ref().map(|manager| format!("  (drift: changed by {manager})")).unwrap_or_default();
    let (sign, body) = match (before, after) {
        (Some(old), Some(new)) if old == MASK && new == MASK => {
            return vec![Line('~', format!("{path}: {MASK} (changed){drift}"))];
        }
        (Some(old), Some(new)) => match inline(old).zip(inline(new)) {
            Some((old, new)) => return vec![Line('~', format!("{path}: {old} → {new}{drift}"))],
            None => ('~', compared(&block(old), &block(new))),
        },
        (Some(value), None) | (None, Some(value)) => {
            let sign = if after.is_some() { '+' } else { '-' };
            match inline(value) {
                Some(value) => return vec![Line(sign, format!("{path}: {value}{drift}"))],
                None => (sign, abridged(block(value).lines().map(|line| Line(sign, line.into())).collect())),
            }
        }
        (None, None) => return Vec::new(),
    };
    if path.is_empty() {
        return body;
    }
    [Line(sign, format!("{path}:{drift}"))]
        .into_iter()
        .chain(body.into_iter().map(|Line(sign, line)| Line(sign, format!("  {line}"))))
        .collect()
}

/// A value that fits on the line of its path.
fn inline(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if text == MASK => Some(MASK.into()),
        Value::String(text) => (!text.contains('\n')).then(|| value.to_string()),
        _ => Some(value.to_string()).filter(|json| json.len() <= 60),
    }
}

fn block(value: &Value) -> String {
    value.as_str().map_or_else(|| to_yaml(value), str::to_owned)
}

fn compared(old: &str, new: &str) -> Vec<Line> {
    let diff = TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(old, new);
    let mut lines = Vec::new();
    for group in diff.grouped_ops(CONTEXT_LINES) {
        if !lines.is_empty() {
            lines.push(Line(' ', "…".into()));
        }
        lines.extend(group.iter().flat_map(|operation| diff.iter_changes(operation)).map(|change| {
            let sign = match change.tag() {
                ChangeTag::Insert => '+',
                ChangeTag::Delete => '-',
                ChangeTag::Equal => ' ',
            };
            Line(sign, change.value().trim_end_matches('\n').into())
        }));
    }
    lines
}

fn abridged(mut lines: Vec<Line>) -> Vec<Line> {
    let more = lines.len().saturating_sub(MOST_LINES_OF_A_VALUE);
    lines.truncate(MOST_LINES_OF_A_VALUE);
    lines.extend((more > 0).then(|| Line(' ', format!("… {}; --json has them all", text::count(more, "more line")))));
    lines
}
