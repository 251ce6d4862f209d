//! Deploys each case in tests/scenarios, whose README gives the format.
#![cfg(test)]

mod support;

use std::{
    collections::BTreeMap,
    io::Write,
    path::Path,
    thread,
    time::{Duration, Instant},
};

use flate2::{Compression, write::GzEncoder};
use libtest_mimic::{Arguments, Trial};
use serde::Deserialize;
use serde_json::json;
use support::lab::{Lab, eventually};

const GRACE: Duration = Duration::from_secs(30);
const RECORDING: &str = "states.jsonl.gz";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Expect {
    #[serde(rename = "about")]
    _about: String,
    code: Option<String>,
    mentions: Vec<String>,
    line: Option<u64>,
    ends: String,
    hidden: Vec<String>,
    before_fails: Option<String>,
    later_s: Option<u64>,
    namespace_labels: BTreeMap<String, String>,
}

fn main() {
    let cases =
        std::fs::read_dir(support::repository().join("tests/scenarios")).unwrap().map(|entry| entry.unwrap().path());
    let trial = |case: std::path::PathBuf| {
        // `cargo test` replays it.
        let is_recorded = case.join(RECORDING).exists();
        let trial = Trial::test(case.file_name().unwrap().to_str().unwrap().to_owned(), move || {
            let mut lab = Lab::new();
            deploy(&case, &mut lab);
            if std::env::var_os("ASHORE_TEST_RECORD").is_some() {
                keep_recording(&case, &lab);
            }
            Ok(())
        });
        trial.with_ignored_flag(is_recorded)
    };
    libtest_mimic::run(&Arguments::from_args(), cases.filter(|case| case.is_dir()).map(trial).collect()).exit();
}

/// A deploy that is refused before it waits has none.
fn keep_recording(case: &Path, lab: &Lab) {
    let mut waits: Vec<_> = std::fs::read_dir(lab.path("waits")).unwrap().map(|wait| wait.unwrap().path()).collect();
    waits.sort();
    let states: String = waits.iter().map(|wait| std::fs::read_to_string(wait).unwrap()).collect();
    if states.contains("\"judged\"") {
        let mut file = GzEncoder::new(std::fs::File::create(case.join(RECORDING)).unwrap(), Compression::best());
        file.write_all(states.replace(&lab.namespace, "scenario").as_bytes()).unwrap();
        file.finish().unwrap();
    }
}

fn deploy(case: &Path, lab: &mut Lab) {
    let read = |name: &str| std::fs::read_to_string(case.join(name)).ok();
    let expect: Expect = serde_json::from_str(&read("expect.json").unwrap()).unwrap();
    for (key, value) in &expect.namespace_labels {
        lab.kubectl(&format!("label namespace $NS {key}={value}"));
    }
    match read("before.yaml") {
        Some(before) if before.matches("kind: ").count() == before.matches("kind: ResourceQuota").count() => {
            lab.kubectl_apply(&before, "");
            eventually("the quota counts", || lab.get("resourcequota")["items"][0]["status"]["hard"].is_object());
        }
        Some(before) => match &expect.before_fails {
            Some(code) => drop(lab.apply(&before, "--grace 5s").fails(1, code)),
            None => drop(lab.apply(&before, "--settle 1s").ok()),
        },
        None => {}
    }
    std::fs::create_dir(lab.path("waits")).unwrap();
    lab.environment.push(("ASHORE_TEST_RECORDING", lab.path("waits").into()));
    let lab = &*lab;

    // The timing is told by limits that cannot be reached, and by lower bounds: a slow machine changes neither.
    let (limits, at_least) = match expect.ends.as_str() {
        "at-once" => ("--grace 1h --timeout 1h", Duration::ZERO),
        "after-short-grace" => ("--timeout 1h", Duration::from_secs(3)),
        "after-grace" => ("--timeout 1h", GRACE),
        "at-timeout" => ("--grace 10s --timeout 40s", Duration::from_secs(40)),
        _ => ("--timeout 180s", Duration::ZERO),
    };
    let started = Instant::now();
    let run = thread::scope(|scope| {
        if let Some(seconds) = expect.later_s {
            let later = read("later.yaml").unwrap();
            scope.spawn(move || {
                eventually("the deploy waits", || std::fs::read_dir(lab.path("waits")).unwrap().next().is_some());
                // How late it comes is what these cases are about.
                thread::sleep(Duration::from_secs(seconds).saturating_sub(started.elapsed()));
                lab.kubectl_apply(&later, "");
            });
        }
        lab.apply(&read("deploy.yaml").unwrap(), limits)
    });
    let run = expect.hidden.iter().fold(run, |run, value| run.never_says(value));
    let Some(code) = &expect.code else { return drop(run.ok()) };
    assert!(started.elapsed() >= at_least, "too hasty for {}: {run}", expect.ends);
    let run = run.fails(1, code);
    assert!(run.stderr.contains(code), "{run}");
    let errors: Vec<_> = run.findings().iter().filter(|finding| finding["severity"] == "error").collect();
    let said = errors.iter().map(|error| {
        json!([error["cause"], error["container"], error["evidence"], error["fix"]]).to_string().to_lowercase()
    });
    let said: String = said.collect();
    for word in &expect.mentions {
        assert!(said.contains(&word.to_lowercase()), "the finding lacks {word:?}: {run}");
    }
    assert_ne!(errors[0]["fix"], "");
    assert!(expect.line.is_none_or(|line| errors[0]["source"]["line"] == line), "not at line {:?}: {run}", expect.line);
}
