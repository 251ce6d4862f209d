//! A report for a pull request or a step summary. Text from users and the cluster goes only inside code blocks and spans.

use ashore_report::Report;

use super::{
    diff::{self, Line},
    finding,
    stream::Stream,
    summary,
};

pub fn report(report: &Report) -> String {
    let plain = Stream::uncolored();
    let app = report.app.as_deref().map(|app| format!(" of {}", span(app))).unwrap_or_default();
    let mut parts = vec![format!("### {} Ashore {}{app}\n", if report.ok { "✅" } else { "❌" }, report.command)];
    if report.command == "plan" {
        parts.push(block("text", &diff::totals(report)));
        for object in diff::shown(report) {
            let (sign, remarks) = diff::heading(object);
            // A diff block colours a line by its first character.
            let lines = [Line(sign, format!("{}  {remarks}", summary::name(object)))].into_iter();
            let lines = lines.chain(diff::changes(object).map(|Line(sign, text)| Line(sign, format!("    {text}"))));
            let lines: Vec<_> = lines
                .map(|Line(sign, text)| format!("{} {text}", if matches!(sign, '~' | '±') { '!' } else { sign }))
                .collect();
            parts.push(block("diff", &lines.join("\n")));
        }
    } else {
        parts.extend(
            Some(summary::deploy(report, plain)).filter(|text| !text.is_empty()).map(|text| block("text", &text)),
        );
    }
    for found in &report.findings {
        parts.push(format!("**{} `{}`**\n", if found.is_error() { "Error" } else { "Warning" }, found.code));
        parts.push(block("text", &finding::lines(found, plain).join("\n")));
    }
    parts.extend(report.notes.iter().map(|note| format!("Note: {}\n", span(note))));
    parts.join("\n")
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
