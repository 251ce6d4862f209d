//! The result of `status --drift`.

use ashore_report::{Action, Report, details::AppDrift, text};

use super::{
    columns::cell,
    diff::{self, Line},
    stream::{Stream, Tone},
    summary, table,
};

pub fn is_asked_for(report: &Report) -> bool {
    report.details.drift.is_some() || report.targets.iter().any(|target| target.report.details.drift.is_some())
}

pub fn report(report: &Report, stream: Stream) -> String {
    if report.targets.is_empty() {
        return of_one_place(report, stream);
    }
    let sections = report.targets.iter().map(|target| {
        let own = match target.report.details.drift {
            Some(_) => of_one_place(&target.report, stream),
            None => format!("not compared: {}\n", target.outcome),
        };
        format!("{}\n{own}", stream.paint(Tone::Strong, cell(Some(&target.name))))
    });
    sections.collect::<Vec<_>>().join("\n")
}

fn of_one_place(report: &Report, stream: Stream) -> String {
    let mut text = String::new();
    for object in &report.objects {
        let (sign, state) = if object.action == Some(Action::Deleted) { ('-', "missing") } else { ('~', "changed") };
        let place = cell((!object.namespace.is_empty()).then(|| format!(" in {}", object.namespace)));
        let why = cell(object.message.as_ref().map(|why| format!(": {why}")));
        let (name, remark) = (stream.paint(Tone::Strong, summary::name(object)), format!("{state}{place}{why}"));
        text += &format!("{} {name}  {}\n", stream.paint(diff::tone(sign), sign), stream.paint(Tone::Faint, remark));
        for Line(sign, line) in diff::changes(object) {
            text += &(stream.paint(diff::tone(sign), format!("    {sign} {line}")) + "\n");
        }
    }
    if !text.is_empty() {
        text.push('\n');
    }
    let row = |AppDrift { app, namespace, revision, objects }: &AppDrift| {
        let drift = match objects.len() {
            0 => stream.paint(Tone::Good, "none"),
            _ => stream.paint(Tone::Warning, text::list_at_most(3, objects)),
        };
        vec![cell(Some(namespace)), cell(Some(app)), revision.to_string(), drift]
    };
    match report.details.drift.as_deref().unwrap_or_default() {
        [] => text + "There are no apps here.\n",
        apps => text + &table::table(&["NAMESPACE", "APP", "REVISION", "DRIFT"], apps.iter().map(row), stream),
    }
}
