//! Findings as annotations and a step summary, in GitHub Actions.

use std::{env, io::Write};

use ashore_report::{Finding, Report};

use super::{
    finding, markdown,
    stream::{Stream, is_in_actions},
};

pub fn has_a_step_summary() -> bool {
    is_in_actions() && env::var_os("GITHUB_STEP_SUMMARY").is_some()
}

pub fn annotate(report: &Report, stream: Stream) {
    if !is_in_actions() {
        return;
    }
    // A full disk or a closed pipe must not change the outcome of the deploy.
    let _ = stream.write_bytes(report.findings.iter().map(annotation).collect::<String>().as_bytes());
    let has_news = !report.findings.is_empty()
        || matches!(report.command.as_str(), "apply" | "promote" | "plan" | "rollback" | "delete");
    if let Some(path) = env::var_os("GITHUB_STEP_SUMMARY").filter(|_| has_news) {
        let file = std::fs::OpenOptions::new().append(true).create(true).open(path);
        let _ = file.and_then(|mut file| writeln!(file, "{}", markdown::report(report)));
    }
}

fn annotation(finding: &Finding) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A").replace("##[", "## [");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let mut properties = Vec::new();
    if let Some(source) = &finding.source {
        properties.push(format!("file={}", property(&finding::in_checkout(&source.file, "GITHUB_WORKSPACE"))));
        properties.extend(source.line.map(|line| format!("line={line}")));
    }
    properties.push(format!("title={}", finding.code));
    let fix = format!("fix: {}", finding.fix);
    let targets = (!finding.targets.is_empty()).then(|| format!("on {}", ashore_report::text::list(&finding.targets)));
    let message: Vec<_> = [&finding.cause]
        .into_iter()
        .chain(&targets)
        .chain(&finding.evidence)
        .chain([&fix])
        .map(String::as_str)
        .collect();
    format!(
        "::{} {}::{}\n",
        if finding.is_error() { "error" } else { "warning" },
        properties.join(","),
        data(&message.join("\n"))
    )
}
