use serde_json::json;

use crate::{fixture::*, support::lab::eventually};

const STOPPED_AT_THE_CANARY: [&str; 3] = ["failed", "unreached", "unreached"];
const LONG: &str = "[{targets: [canary], bake: 3m}, {targets: [eu, us]}]";

/// It holds the bake open until the file `over` is there.
const HELD: &str = "gate: [{run: [sh, -c, 'until [ -e over ]; do sleep 0.2; done']}]";

/// The canary's new pod does `script` once the test tells it to, which is `seconds` into the bake.
fn harm(script: &str, seconds: u64, flags: &str) -> (Fleet, crate::support::Run) {
    let fleet = Fleet::deployed(LONG);
    fleet.pods_then(&format!("until [ -e /tmp/now ]; do sleep 1; done; {script}"));
    let mut running = fleet.start(&format!("apply --var tag=v2 --json {flags}"));
    running.until("canary: baking");
    std::thread::sleep(std::time::Duration::from_secs(seconds));
    fleet.kubectl("canary", "exec deployment/web -- touch /tmp/now");
    let run = running.finish().ends(STOPPED_AT_THE_CANARY).says("into the bake of wave 1");
    (fleet, run)
}

#[test]
#[ignore = "scripts/test --all"]
fn a_crash_20_seconds_into_the_bake_reaches_no_other_target_and_is_rolled_back() {
    let (fleet, run) = harm("echo panic: cache is corrupt; exit 2", 20, "--rollback-on-failure");
    let run = run.fails(1, "crash-loop").says("panic: cache is corrupt").points_at("web.yaml.hb:16");
    run.has("/findings/0/targets", json!(["canary"])).has("/targets/0/report/rolledBackTo", 1);
    assert_eq!(fleet.tags(), ["v1"; 3]);
    let history = fleet.ashore("history").ok().has("/targets/0/report/revisions/1/outcome", "failed");
    let history = history.has("/targets/0/report/revisions/1/error", "crash-loop");
    assert_eq!(history.json["targets"][1]["report"]["revisions"].as_array().unwrap().len(), 1);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_kill_for_memory_fails_the_bake_and_a_rollback_takes_only_the_canary_back() {
    let (fleet, run) = harm("tail /dev/zero", 0, "");
    run.fails(1, "out-of-memory");
    assert_eq!(fleet.tags(), ["v2", "v1", "v1"]);
    fleet.ashore("rollback").ok().says("did not reach there: eu and us").has("/targets/1/report/changed", false);
    assert_eq!(fleet.tags(), ["v1"; 3]);
}

#[test]
#[ignore = "scripts/test --all"]
fn lost_readiness_fails_the_bake() {
    let (_fleet, run) = harm("rm /www/index.html; sleep 9999", 0, "");
    run.fails(1, "readiness-probe").says("404");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_pod_that_is_drained_or_added_in_a_bake_is_no_harm() {
    let fleet = Fleet::new(&format!("[{{targets: [canary], bake: 1s, {HELD}}}, {{targets: [eu, us]}}]"));
    let mut running = fleet.start("apply --json -v");
    running.until("canary: baking").until("pods?watch=true");
    fleet.kubectl("canary", "delete pods --all");
    fleet.kubectl("canary", "scale deployment/web --replicas 2");
    fleet.lab.write("over", "");
    running.finish().ok().ends(["done"; 3]).warns(&[]).has("/targets/0/report/objects/0/pods/ready", 2);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_deploy_by_someone_else_during_the_bake_stops_the_run_and_is_not_undone() {
    let fleet = Fleet::deployed(&format!("[{{targets: [canary], {HELD}}}, {{targets: [eu, us]}}]"));
    let mut running = fleet.start("apply --var tag=v2 --rollback-on-failure --json");
    running.until("canary: running the gate");
    fleet.ashore("apply --var tag=v3 --target canary").ok().has("/revision", 3);
    fleet.lab.write("over", "");
    running.finish().fails(1, "superseded").ends(STOPPED_AT_THE_CANARY);
    assert_eq!(fleet.tags(), ["v3", "v1", "v1"]);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_canary_that_has_crashed_since_its_bake_stops_the_next_run_and_keeps_that_in_its_history() {
    let fleet = Fleet::deployed("[{targets: [canary], bake: 1s}, {targets: [eu, us]}]");
    fleet.pods_then("until [ -e /tmp/now ]; do sleep 1; done; exit 2");
    fleet.ashore("apply --var tag=v2 --until-wave 1").ok();
    std::thread::sleep(std::time::Duration::from_secs(1));
    // A restart from before the bake, which the deploy has let pass, is not the one that is meant.
    let restarts = || fleet.kubectl("canary", "get pods -o jsonpath={..restartCount}").parse::<u32>().ok();
    eventually("the old pod is gone", || restarts().is_some());
    let before = restarts();
    fleet.kubectl("canary", "exec deployment/web -- touch /tmp/now");
    eventually("it is back", || restarts() > before);
    fleet
        .ashore("apply --var tag=v2")
        .fails(1, "crash-loop")
        .ends(STOPPED_AT_THE_CANARY)
        .says("since it passed the bake");
    assert_eq!(fleet.tags(), ["v2", "v1", "v1"]);
    fleet.ashore("status").has("/targets/0/lastRun", "failed").has("/targets/0/unbaked", true);

    fleet.ashore("apply --var tag=v2").ok().says("canary: baking");
    fleet.text("history --target canary").ok().says("a bake failed with crash-loop; baked");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_canary_that_is_scaled_to_zero_proves_nothing() {
    let fleet = Fleet::new(&format!("[{{targets: [canary], {HELD}}}, {{targets: [eu, us]}}]"));
    let mut running = fleet.start("apply --json -v");
    running.until("canary: running the gate").until("pods?watch=true");
    std::thread::sleep(std::time::Duration::from_secs(2));
    fleet.kubectl("canary", "scale deployment/web --replicas 0");
    fleet.lab.write("over", "");
    running.finish().fails(1, "scaled-to-zero").ends(STOPPED_AT_THE_CANARY);
}

#[test]
#[ignore = "scripts/test --all"]
fn what_someone_on_call_does_to_an_earlier_or_a_later_wave_stops_the_run() {
    let fleet =
        Fleet::deployed(&format!("[{{targets: [canary], bake: 1s}}, {{targets: [eu], {HELD}}}, {{targets: [us]}}]"));
    for (tag, meanwhile, outcomes, tags) in [
        ("v2", "rollback --target canary", ["failed", "done", "unreached"], ["v1", "v2", "v1"]),
        ("v3", "apply --var tag=1234567 --target us", ["done", "done", "failed"], ["v3", "v3", "1234567"]),
    ] {
        let mut running = fleet.start(&format!("apply --var tag={tag} --json"));
        running.until("eu: running the gate");
        fleet.ashore(meanwhile).ok();
        fleet.lab.write("over", "");
        running.finish().fails(1, "superseded").ends(outcomes);
        assert_eq!(fleet.tags(), tags);
        std::fs::remove_file(fleet.lab.path("over")).unwrap();
    }
}
