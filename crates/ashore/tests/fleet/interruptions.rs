use crate::{
    fixture::*,
    support::{run, second::Second},
};

/// It holds each wave's bake open while the file `hold-TARGET` is there.
const GATE: &str =
    "gate: [{run: [sh, -c, 'echo $ASHORE_TARGET >>gates; while [ -e hold-$ASHORE_TARGET ]; do sleep 0.2; done']}]";

fn gated() -> Fleet {
    Fleet::deployed(&format!("[{{targets: [canary], {GATE}}}, {{targets: [eu, us], {GATE}}}]"))
}

#[test]
#[ignore = "scripts/test --all"]
fn a_kill_in_each_wave_and_each_bake_converges_on_the_rerun() {
    let fleet = gated();
    let release = |target: &str| std::fs::remove_file(fleet.lab.path(&format!("hold-{target}"))).unwrap();
    let kill_at = |text: &str| {
        let mut running = fleet.start("apply --var tag=v2");
        running.until(text).kill();
        running
    };
    ["hold-canary", "hold-us"].into_iter().for_each(|name| fleet.lab.write(name, ""));
    kill_at("canary: updated Deployment/web");
    kill_at("canary: running the gate");
    assert_eq!(fleet.tags(), ["v2", "v1", "v1"]);
    fleet
        .ashore("status")
        .has("/targets/0/unbaked", true)
        .has("/targets/1/behind", true)
        .has("/targets/0/behind", false);
    release("canary");
    kill_at("us: updated Deployment/web").finish().says("canary: running the gate");
    kill_at("us: running the gate");
    release("us");

    let last = fleet.ashore("apply --var tag=v2").ok().ends(["done"; 3]).changed(false);
    last.says("eu: running the gate")
        .says("us: running the gate")
        .never_says("canary: running")
        .never_says("canary: step");
    assert_eq!(fleet.tags(), ["v2"; 3]);
    fleet.ashore("apply --var tag=v2").ok().never_says("gate");
    // All five runs were one rollout.
    fleet.ashore("rollback").ok();
    assert_eq!(fleet.tags(), ["v1"; 3]);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_bake_that_was_cut_short_and_then_fails_goes_back_to_before_the_change() {
    let fleet = gated();
    fleet.lab.write("hold-canary", "");
    let mut running = fleet.start("apply --var tag=v2 --rollback-on-failure --json");
    let stopped = running.until("canary: running the gate").signal("INT").finish();
    stopped.fails(130, "interrupted").ends(["unproven", "unreached", "unreached"]);
    assert_eq!(fleet.tags(), ["v2", "v1", "v1"]);

    fleet.lab.edit("ashore.yaml", "echo $ASHORE_TARGET", "exit 1");
    fleet.ashore("apply --var tag=v2 --rollback-on-failure").fails(1, "step-failed");
    assert_eq!(fleet.tags(), ["v1"; 3]);
    // A gate that fails on what has long been running is no reason to go further back.
    fleet.ashore("apply --rollback-on-failure").fails(1, "step-failed").changed(false);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_cluster_that_goes_away_in_mid_wave_stops_the_run_until_it_is_skipped() {
    let fleet =
        Fleet::beside(Second::start().into(), AT_ONCE).then("[{targets: [canary]}, {targets: [us]}, {targets: [eu]}]");
    fleet.lab.edit(
        "ashore.yaml",
        "us: {context: far}",
        "us: {context: far, vars: {then: 'rm /www/index.html; sleep 9999'}}",
    );
    let mut running = fleet.start("apply --var tag=v2 --rollback-on-failure --json");
    running.until("us: updated Deployment/web");
    run(&mut fleet.second.script("down")).ok();
    let lost = running.finish().fails(3, "unreachable").ends(["rolled-back", "unreached", "unreachable"]);
    lost.says("--skip-target us").says("it may still have the change");
    assert_eq!([fleet.tag("canary"), fleet.tag("eu")], ["v1"; 2]);

    let refused = fleet.ashore("apply --var tag=v2").exits(3).ends(["unreached", "unreached", "unreachable"]);
    refused.changed(false);
    fleet.ashore("status").exits(3).ends(["done", "done", "unreachable"]).has("/targets/1/health", "unknown");
    fleet.ashore("delete --yes").exits(3).changed(false);
    fleet.ashore("apply --var tag=v2 --skip-target us").ok().ends(["done", "done", "skipped"]);
    assert_eq!([fleet.tag("canary"), fleet.tag("eu")], ["v2"; 2]);
}
