//! Judges each recorded scenario again, and compares what is said with its snapshot. tests/scenarios/README.md has more.

use std::{fs::File, path::Path, time::Duration};

use ashore_health::Verdict;
use ashore_observe::Replay;
use ashore_report::{Event, Printer, Redactor, Reporter};
use flate2::read::GzDecoder;
use serde_json::Value;

use super::{finding, stream::Stream};

struct Silent;

impl Printer for Silent {
    fn print(&mut self, _: &Event, _: Option<&str>) {}
}

#[test]
fn each_scenario_ends_as_expected_and_says_what_its_snapshot_has() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/scenarios");
    let cases = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let recorded: Vec<_> = cases.filter(|case| case.join("states.jsonl.gz").exists()).collect();
    assert!(!recorded.is_empty());
    for case in recorded {
        let said = replay(&case);
        insta::with_settings!(
            {snapshot_path => &case, prepend_module_to_snapshot => false, omit_expression => true},
            { insta::assert_snapshot!("said", said) }
        );
    }
}

fn replay(case: &Path) -> String {
    let expect: Value = std::fs::read_to_string(case.join("expect.json")).unwrap().parse().unwrap();
    let recording = std::io::read_to_string(GzDecoder::new(File::open(case.join("states.jsonl.gz")).unwrap())).unwrap();
    let reporter = Reporter::new("apply", Redactor::new(false), Box::new(Silent));
    let Replay { progress, verdict, took } = Replay::of(&recording, &reporter).unwrap();

    let mut said = String::new();
    for (at, object) in progress {
        let message = object.message.unwrap_or_default();
        said += &format!("{:3}s {}/{} {}: {message}\n", at.as_secs(), object.kind, object.name, object.health);
    }
    let (Verdict::Failed(findings) | Verdict::Passed { warnings: findings, .. } | Verdict::Waiting(findings)) = verdict;
    reporter.found(findings);
    let report = reporter.report(expect["code"].is_null());
    said += &format!("{:3}s the verdict\n{}", took.as_secs(), finding::all(&report, Stream::uncolored()));

    let mut codes: Vec<_> =
        report.findings.iter().filter(|own| own.is_error()).map(|own| own.code.to_string()).collect();
    codes.dedup();
    assert_eq!(codes, Vec::from_iter(expect["code"].as_str()), "{}:\n{said}", case.display());
    let allowed = match expect["ends"].as_str() {
        Some("after-short-grace") => Duration::from_secs(3)..Duration::from_secs(40),
        Some("after-grace") => Duration::from_secs(29)..Duration::from_secs(300),
        Some("at-timeout") => Duration::from_secs(39)..Duration::from_secs(50),
        _ => Duration::ZERO..Duration::from_secs(180),
    };
    assert!(allowed.contains(&took), "{} ends at the wrong time:\n{said}", case.display());
    said
}
