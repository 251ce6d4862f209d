use serde_json::json;

use crate::{fixture::*, support::lab::config};

const TWO: &str = "[{targets: [canary]}, {targets: [eu, us]}]";

#[test]
fn a_plan_shows_what_targets_share_once_and_then_how_they_differ() {
    let fleet = Fleet::new(AT_ONCE);
    fleet.lab.edit("ashore.yaml", "canary: {}", "canary: {vars: {replicas: 2}}");
    let new = fleet.text("plan --exit-code").exits(4).says("+ Deployment/web  create in all 3 targets");
    let new = new.says("and in canary\n    + spec.replicas: 2").says("and in eu and us\n    + spec.replicas: 1");
    assert_eq!(new.stdout.matches("kind: Deployment").count(), 1, "{new}");

    let fleet = fleet.then(TWO);
    fleet.text("plan --exit-code").ok().says("No changes for 3 targets.");
    for format in ["text", "markdown"] {
        let plan =
            fleet.text(&format!("plan --var tag=v2 --var replicas=2 -o {format}")).ok().says("update in all 3 targets");
        let plan = plan.says("and in eu and us").says("spec.replicas: 1 → 2").says("Plan for 3 targets: 3 to change.");
        assert_eq!(plan.stdout.matches("app:v2").count(), 1, "{plan}");
    }
    fleet.ashore("plan --var tag=v2").ok().changed(true).has("/targets/2/report/objects/0/action", "updated");
    assert_eq!(fleet.tags(), ["v1"; 3]);
}

#[test]
fn a_saved_plan_covers_the_fleet_goes_stale_as_one_and_carries_on() {
    let fleet = Fleet::deployed("[{targets: [canary], bake: 1s}, {targets: [eu, us], confirm: true}]");
    fleet.ashore("plan --var tag=v2 --out stale.plan").ok();
    fleet.kubectl("us", "set env deployment/web A=b");
    fleet.ashore("apply --plan stale.plan --yes").fails(1, "plan-stale").ends(["unreached", "unreached", "failed"]);
    assert_eq!(fleet.tags(), ["v1"; 3]);

    fleet.ashore("plan --var tag=v2 --out fleet.plan").ok();
    ["ashore.yaml", "web.yaml.hb"].into_iter().for_each(|name| std::fs::remove_file(fleet.lab.path(name)).unwrap());
    fleet.ashore("apply --plan fleet.plan --until-wave 1").ok().says("canary: baking");
    assert_eq!(fleet.tags(), ["v2", "v1", "v1"]);
    fleet.start("apply --plan fleet.plan --yes").until("us: updated Deployment/web").signal("TERM").finish().exits(143);
    fleet.ashore("apply --plan fleet.plan --yes").ok().ends(["done"; 3]).never_says("baking");
    assert_eq!(fleet.tags(), ["v2"; 3]);
    fleet.ashore("apply --plan stale.plan --yes").fails(1, "plan-stale");
}

#[test]
fn status_shows_who_is_behind_who_has_drifted_and_who_is_unwell() {
    let fleet = Fleet::new(TWO);
    fleet.text("status").exits(1).says("not deployed");
    fleet.text("history").ok().says("Target us\nnot deployed");
    fleet.ashore("apply").ok();
    fleet.ashore("apply --var tag=v2 --until-wave 1").ok();
    fleet.kubectl("us", "set image deployment/web app=registry.lab:5000/app:none");
    fleet.lab.bare("wait deployment/web --context far -n $NS --grace 1s").output().unwrap();

    let table = fleet.text("status").exits(1).stdout;
    let rows: Vec<_> = table.lines().take(4).map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    let expected = [
        "TARGET REVISION COMMIT IMAGES HEALTH DRIFT NOTE",
        "canary 2 app:v2 healthy none",
        "eu 1 app:v1 healthy none behind",
        "us 1 app:none unhealthy Deployment/web behind",
    ];
    assert_eq!(rows, expected);
    fleet.ashore("why").fails(1, "image-not-found").has("/findings/0/targets", json!(["us"]));
    fleet.ashore("status --target eu").ok().has("/revision", 1).has("/context", "near");
}

#[test]
fn rollback_takes_back_one_rollout_at_a_time_and_delete_asks_once() {
    let fleet = Fleet::deployed(TWO);
    fleet.ashore("rollback").fails(1, "not-found");
    fleet.ashore("apply --var tag=v2").ok();
    fleet.ashore("apply --var tag=v3 --target eu").ok();
    fleet.ashore("rollback 1").fails(2, "usage").says("--target");
    fleet.text("rollback --dry-run").ok().says("update in eu").never_says("update in canary");
    assert_eq!(fleet.tags(), ["v2", "v3", "v2"]);
    fleet.ashore("rollback").ok();
    assert_eq!(fleet.tags(), ["v2"; 3]);
    fleet.ashore("rollback").ok().changed(false).says("to go further: ashore rollback --further --env prod");
    assert_eq!(fleet.tags(), ["v2"; 3]);
    let back = fleet.ashore("rollback --further").ok().ends(["done"; 3]);
    assert!(back.stderr.find("eu: done") < back.stderr.find("canary: rolling back"), "{back}");
    assert_eq!(fleet.tags(), ["v1"; 3]);

    fleet.ashore("delete").fails(2, "not-confirmed").says("on canary, eu and us, 1 object");
    fleet.ashore("delete --yes").ok().has("/targets/2/report/objects/0/action", "deleted");
    assert_eq!(fleet.tags(), [""; 3]);
}

#[test]
#[ignore = "scripts/test --all"]
fn the_example_deploys() {
    let fleet = Fleet::new(AT_ONCE);
    for file in ["ashore.yaml", "web.yaml.hb"] {
        let text = std::fs::read_to_string(crate::support::repository().join("examples/fleet").join(file)).unwrap();
        fleet.lab.write(file, &text.replace("namespace: shop", "namespace: $NS").replace("bake: 20s", "bake: 1s"));
    }
    fleet.ashore("apply --context near --create-namespace --yes").ok().ends(["done"; 3]);
    fleet.ashore("delete --context near --yes").ok();
    fleet.kubectl("canary", "delete namespace $NS-canary $NS-us --wait=false");
}

#[test]
#[ignore = "scripts/test --all"]
fn neither_a_skipped_target_nor_a_new_one_misleads_a_rollback() {
    let fleet = Fleet::new(AT_ONCE);
    fleet.lab.write("web.yaml.hb", &config("a", "k: '{{tag}}' "));
    let values =
        || TARGETS.map(|target| fleet.kubectl(target, "get configmap/a --ignore-not-found -o jsonpath={.data.k}"));
    ["v1", "v2"].into_iter().for_each(|tag| _ = fleet.ashore(&format!("apply --var tag={tag} --skip-target us")).ok());
    fleet.ashore("apply --var tag=v3").ok();
    fleet.text("rollback").ok().says("left as it is").says("no healthy revision from before");
    fleet.ashore("status").ok().has("/targets/0/behind", false);
    fleet.ashore("rollback --further").ok();
    assert_eq!(values(), ["v1", "v1", "v3"]);

    fleet.ashore("apply").ok();
    fleet.lab.edit("ashore.yaml", "canary: {}", "canary: {vars: {tag: first}}");
    fleet.ashore("apply --skip-target us").ok();
    fleet.lab.edit("ashore.yaml", "eu: {", "eu: {vars: {tag: second}, ");
    fleet.ashore("apply").ok();
    fleet.ashore("rollback").ok();
    assert_eq!(values(), ["first", "v1", "v1"]);
}

#[test]
fn a_fleet_that_has_lost_its_last_step_on_a_cluster_is_still_deleted() {
    let fleet = Fleet::new(AT_ONCE);
    fleet.ashore("apply --var replicas=0").ok();
    fleet.lab.edit("ashore.yaml", "manifest: web.yaml.hb", "run: ['true']");
    fleet.ashore("history").ok().has("/targets/2/report/revision", 1);
    fleet.ashore("delete --yes").ok().changed(true);
    assert_eq!(fleet.tags(), [""; 3]);
}
