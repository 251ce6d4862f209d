use std::thread;

use serde_json::Value;

use crate::support::lab::*;

const POINTS: u64 = 30;

/// Each revision drops two objects of the one before, changes the rest and adds two.
fn revision(number: u64) -> (String, Vec<String>) {
    let names = (2 * number..2 * number + 6).map(|n| format!("o{n:02}"));
    let object = |name: String| {
        if name.ends_with(['0', '2', '4', '6', '8']) {
            config(&name, &format!("k: r{number}"))
        } else {
            secret(&name, &format!("k: r{number}"))
        }
    };
    (names.clone().map(object).collect(), names.collect())
}

/// Kills a run after a seeded number of its requests, and then deploys the same revision or the next.
fn converges(seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let lab = Lab::new();
    let killed = seed % 2;
    if killed == 1 {
        lab.apply(&revision(0).0, "").ok();
    }
    lab.write("app.yaml", &revision(killed).0);
    let mut deploy = lab.start("apply app.yaml --app shop -v");
    deploy.until("/leases ");
    for _ in 0..random.u64(..if killed == 1 { 24 } else { 16 }) {
        deploy.next_line();
    }
    deploy.kill();

    let last = killed + random.u64(..2);
    let (manifest, names) = revision(last);
    lab.apply(&manifest, "--prune-all").ok();
    let live: Value = lab.get("configmaps,secrets -l ashore.dev/app");
    let mut found: Vec<_> =
        live["items"].as_array().unwrap().iter().map(|item| item["metadata"]["name"].as_str().unwrap()).collect();
    found.sort_unstable();
    assert_eq!(found, names, "seed {seed}");
    let values =
        [format!("r{last}"), base64::Engine::encode(&base64::engine::general_purpose::STANDARD, format!("r{last}"))];
    assert!(
        live["items"].as_array().unwrap().iter().all(|item| values.iter().any(|value| item["data"]["k"] == *value)),
        "seed {seed}"
    );
    assert_eq!(lab.ashore("apps --json").json["apps"][0]["objects"], names.len(), "seed {seed}");
}

#[test]
fn after_a_kill_at_any_point_one_more_run_gives_the_declared_state() {
    thread::scope(|scope| (0..POINTS).for_each(|seed| drop(scope.spawn(move || converges(seed)))));
}
