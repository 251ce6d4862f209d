//! Asks `why` about the dump of each incident, and compares what it says with its snapshot. tests/incidents/README.md has more.

use std::{fs::File, path::Path};

use flate2::read::GzDecoder;
use serde_json::Value;

use crate::support::{lab::Lab, repository, run};

#[test]
fn each_incident_has_its_root_cause_first_and_says_what_its_snapshot_has() {
    let cases = std::fs::read_dir(repository().join("tests/incidents")).unwrap().map(|entry| entry.unwrap().path());
    let cases: Vec<_> = cases.filter(|case| case.is_dir()).collect();
    assert!(!cases.is_empty());
    for case in cases {
        let said = replay(&case);
        insta::with_settings!(
            {snapshot_path => &case, prepend_module_to_snapshot => false, omit_expression => true},
            { insta::assert_snapshot!("said", said) }
        );
    }
}

fn replay(case: &Path) -> String {
    let name = case.file_name().unwrap().display();
    let expect = std::fs::read_to_string(case.join("expect.json")).unwrap().replace("$NS", "incident");
    let expect: Value = expect.parse().unwrap();
    let strings = |key: &str| expect[key].as_array().into_iter().flatten().map(|word| word.as_str().unwrap());
    let dump = File::open(case.join("dump.json.gz")).unwrap_or_else(|_| panic!("run scripts/record {name}"));
    let lab = Lab::offline();
    std::io::copy(&mut GzDecoder::new(dump), &mut File::create(lab.path("dump.json")).unwrap()).unwrap();

    let why = run(lab.bare("why -n incident --dump dump.json --report json=report.json").args(strings("words")));
    let report: Value = lab.read("report.json").parse().unwrap();
    let first = &report["findings"][0];
    assert_eq!(first["code"], expect["code"], "{name}: {why}");
    for word in strings("mentions") {
        let is_mentioned = first.to_string().replace("\\\"", "\"").to_lowercase().contains(&word.to_lowercase());
        assert!(is_mentioned, "{name} never says {word:?}: {why}");
    }
    if expect["words"].is_null() {
        let status: Value = run(&mut lab.bare("status -n incident --dump dump.json --json")).stdout.parse().unwrap();
        assert!(status["ok"] == true || report["ok"] == false, "{name}: status fails, and why does not: {why}");
        let fails_requests = report["findings"].as_array().unwrap().iter().any(|own| own["code"] == "requests-fail");
        assert!(status["ok"] == false || !fails_requests, "{name}: status misses it: {why}");
    }
    strings("hidden").fold(why, |why, value| why.never_says(value)).to_string()
}
