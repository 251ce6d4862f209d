//! The patterns, on the logs of real programs in `tests/logs`.
#![cfg(test)]

use std::{collections::BTreeMap, fs, path::Path};

use ashore_syntax::log::{Log, Observation, advice};
use jiff::{SignedDuration, Timestamp};

type Reading = BTreeMap<String, String>;

fn read(text: &str, has_stopped: bool, later: SignedDuration) -> Reading {
    let log = Log::read(text);
    let end: Timestamp = text.lines().last().unwrap().split(' ').next().unwrap().parse().unwrap();
    let observation = Observation { logs: vec![&log], probed: vec!["/healthz"], is_a_store: false, now: end + later };
    let server =
        log.remarks().into_iter().find_map(|remark| ashore_syntax::log::ServerError::in_clients_line(remark.line));
    let call = log.failed_calls().first().and_then(|call| call.addresses.first().map(ToString::to_string));
    let mut reading =
        vec![("server", server.map(|own| format!("{:?} {}", own.topic, own.usual_port.unwrap_or(0)))), ("call", call)];
    if has_stopped {
        reading.extend([("exit", log.exit_reason()), ("fix", Some(advice(&log, log.last_words(), "app:1")))]);
    } else if let Some(symptom) = observation.symptoms(|_| false).first() {
        let found = symptom.finding("app", "app:1");
        reading.extend([
            ("code", Some(found.code.to_string())),
            ("cause", Some(found.cause)),
            ("fix", Some(found.fix)),
        ]);
    } else {
        reading.push(("note", observation.note("app")));
    }
    reading.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect()
}

#[test]
fn each_log_is_read_as_expected_and_shows_nothing_an_hour_later() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/logs");
    let all: BTreeMap<String, Reading> =
        serde_saphyr::from_str(&fs::read_to_string(folder.join("expected.yaml")).unwrap()).unwrap();
    assert_eq!(all.len() + 1, fs::read_dir(&folder).unwrap().count(), "a log has no entry");
    let mut wrong = Vec::new();
    for (name, expected) in all {
        let text = fs::read_to_string(folder.join(format!("{name}.log"))).unwrap();
        let found = read(&text, expected.contains_key("exit"), SignedDuration::from_secs(10));
        let is_right = expected.iter().all(|(key, part)| found.get(key).is_some_and(|whole| whole.contains(part)));
        let later = read(&text, false, SignedDuration::from_hours(1));
        if !is_right || later.contains_key("code") || later.contains_key("note") {
            wrong.push((name, found));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
