use serde_json::json;

use crate::{fixture::*, support::lab::*};

const DONE: [&str; 3] = ["done"; 3];
const UNREACHED: [&str; 3] = ["unreached"; 3];

#[test]
#[ignore = "scripts/test --all"]
fn a_good_change_reaches_every_target_wave_by_wave_and_then_costs_a_no_op() {
    let fleet = Fleet::new("[{targets: [canary], bake: 3s}, {targets: [eu, us]}]");
    fleet.lab.edit("ashore.yaml", "canary: {}", "canary: {vars: {replicas: 2}}");
    let first = fleet.ashore("apply").ok().ends(DONE).changed(true).warns(&[]);
    let first = first.has("/targets/2/report/context", "far").has("/targets/0/report/objects/0/pods/ready", 2);
    let at = |text: &str| first.stderr.find(text).unwrap_or_else(|| panic!("{text} in {first}"));
    assert!(at("canary: baking for 3s") < at("canary: done") && at("canary: done") < at("eu: deploying"));
    assert!(at("us: deploying") < at("eu: done"), "a wave's targets run side by side");
    assert_eq!(fleet.tags(), ["v1"; 3]);

    let again = fleet.ashore("apply -v").ok().ends(DONE).changed(false).never_says("baking");
    assert!(
        again.stderr.contains("GET ") && !["PATCH ", "POST ", "PUT "].iter().any(|verb| again.stderr.contains(verb))
    );
    fleet.text("apply --var tag=v2").ok().says("✓ us").says("1 updated");
    assert_eq!(fleet.tags(), ["v2"; 3]);
}

#[test]
#[ignore = "scripts/test --all"]
fn without_waves_targets_go_one_by_one_as_they_are_written() {
    let fleet = Fleet::new("null");
    fleet.lab.edit("ashore.yaml", "      canary: {}\n", "");
    fleet.lab.edit("ashore.yaml", "us: {context: far}", "us: {context: far, vars: {tag: none}}\n      canary: {}");
    let run = fleet.ashore("apply --grace 1s").fails(1, "image-not-found").ends(["unreached", "done", "failed"]);
    run.has("/findings/0/targets", json!(["us"])).points_at("web.yaml.hb:15");
    assert_eq!(fleet.tags(), ["", "v1", "none"]);
}

#[test]
fn a_fault_on_the_last_target_keeps_the_first_from_being_written() {
    let fleet = Fleet::new("[{targets: [canary]}, {targets: [eu, us]}]");
    fleet.lab.edit("ashore.yaml", "us: {context: far}", "us: {context: far, vars: {replicas: -1}}");
    let run = fleet.ashore("apply").fails(1, "invalid-manifest").ends(["unreached", "unreached", "failed"]);
    run.changed(false).says("nothing was written to any target");
    fleet.lab.edit("ashore.yaml", "context: far, vars: {replicas: -1}", "context: afr");
    fleet.ashore("apply").fails(2, "usage").says("no context afr");

    fleet.lab.edit("ashore.yaml", "context: afr", "context: near");
    fleet.ashore("apply").fails(2, "usage").says("targets canary and us are both namespace");
    fleet.lab.edit("ashore.yaml", "us: {context: near}", "us: {context: far}");

    let role = "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS} }";
    fleet.lab.write("web.yaml.hb", &(fleet.lab.read("web.yaml.hb") + role));
    fleet.ashore("apply").fails(1, "owned-elsewhere").says("targets canary and eu would both make ClusterRole");
    assert_eq!(fleet.tags(), [""; 3]);
}

#[test]
#[ignore = "scripts/test --all"]
fn an_account_that_may_only_read_one_target_writes_to_none() {
    let fleet = Fleet::new("[{targets: [canary]}, {targets: [eu, us]}]");
    for (target, role) in [("canary", "admin"), ("eu", "admin"), ("us", "view")] {
        fleet.kubectl(target, &format!("create rolebinding ci --user ci --clusterrole {role}"));
    }
    fleet.ashore("apply --as ci").fails(1, "forbidden").ends(["unreached", "unreached", "failed"]);
    assert_eq!(fleet.tags(), [""; 3]);
}

#[test]
#[ignore = "scripts/test --all"]
fn one_cause_on_many_targets_is_one_finding_and_all_that_changed_goes_back_last_first() {
    let fleet = Fleet::deployed("[{targets: [canary]}, {targets: [eu, us]}]");
    fleet.kubectl("canary", "create secret generic login");
    fleet.lab.edit(
        "web.yaml.hb",
        "          resources:",
        "          envFrom: [{secretRef: {name: login} }]\n          resources:",
    );
    let run = fleet.ashore("apply --var tag=v2 --grace 2s --rollback-on-failure").fails(1, "missing-secret");
    let run = run.ends(["rolled-back", "failed", "failed"]).has("/findings/0/targets", json!(["eu", "us"]));
    assert_eq!(run.findings().len(), 1, "{run}");
    assert!(run.stderr.rfind("us: rolling back") < run.stderr.find("canary: rolling back"));
    (0..3).fold(run, |run, target| run.has(&format!("/targets/{target}/report/rolledBackTo"), 1));
    assert_eq!(fleet.tags(), ["v1"; 3]);
    fleet.ashore("apply --var tag=v2 --fail-on missing-secret").fails(1, "missing-secret").changed(false);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_wave_that_asks_needs_an_answer_and_a_run_can_stop_before_it() {
    let fleet = Fleet::new("[{name: first, targets: [canary]}, {targets: [eu, us], confirm: true}]");
    fleet.ashore("apply").fails(2, "not-confirmed").says("--until-wave first").ends(UNREACHED);
    fleet.ashore("apply --until-wave frist").fails(2, "usage").says("did you mean");
    fleet.ashore("apply --until-wave 1").ok().ends(["done", "unreached", "unreached"]).says("stopped before wave 2");
    assert_eq!(fleet.tags(), ["v1", "", ""]);
    fleet.ashore("apply --yes").ok().ends(DONE).has("/targets/0/report/changed", false);
    fleet.ashore("apply").ok().changed(false);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_later_wave_gets_the_files_that_the_first_was_checked_with() {
    let fleet = Fleet::new("[{targets: [canary], bake: 2s}, {targets: [eu, us]}]");
    let mut running = fleet.start("apply");
    running.until("canary: deploying");
    fleet.lab.edit("web.yaml.hb", "{{tag}}", "v3");
    running.finish().ok();
    assert_eq!(fleet.tags(), ["v1"; 3]);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_chart_is_baked_and_rolled_back_like_any_step() {
    let fleet = Fleet::new(AT_ONCE);
    let template = fleet.lab.read("web.yaml.hb").replace("{{tag}}", "{{.Values.tag}}").replace("{{replicas}}", "1");
    fleet.lab.chart(&template.replace("{{then}}", "sleep 9999"));
    fleet.lab.edit("ashore.yaml", "manifest: web.yaml.hb", "helm: {chart: c, release: web, set: {tag: '{{tag}}'}}");
    let fleet = fleet.then("[{targets: [canary], gate: [{run: [test, '{{tag}}', '!=', v2]}]}, {targets: [eu, us]}]");
    fleet.ashore("apply --var tag=v2 --rollback-on-failure").fails(1, "step-failed").ends([
        "failed",
        "unreached",
        "unreached",
    ]);
    assert_eq!(
        (fleet.tags(), fleet.lab.statuses().last().unwrap().as_str()),
        (["v1"; 3].map(String::from), "deployed")
    );
    fleet.ashore("apply --var tag=v3").ok().ends(DONE);
    fleet.ashore("apply --var tag=v3").ok().changed(false).never_says("deploying");
    fleet.kubectl("us", "scale deployment/web --replicas 0");
    let status =
        fleet.ashore("status").has("/targets/0/drift", json!([])).has("/targets/2/drift", json!(["Deployment/web"]));
    status.has("/targets/1/images", json!([format!("{IMAGE}:v3")]));
    fleet.ashore("rollback").ok();
    assert_eq!(fleet.tags(), ["v1"; 3]);
}
