mod definitions;

use serde_json::json;

use crate::support::lab::*;

fn set_status(lab: &Lab, status: serde_json::Value) {
    lab.write("status.json", &json!({"status": status}).to_string());
    lab.kubectl("patch widgets.$NS.example w --subresource status --type merge --patch-file status.json");
}

fn condition(kind: &str, status: &str) -> serde_json::Value {
    json!([{"type": kind, "status": status, "reason": "Because", "message": "said the operator"}])
}

#[test]
fn a_resource_is_waited_for_by_its_conditions_and_generation() {
    let lab = Lab::new();
    lab.apply(&(definition() + &widget("w")), "--grace 1s").ok().warns(&["health-unknown"]);
    set_status(&lab, json!({"observedGeneration": "1", "conditions": condition("Ready", "True")}));
    lab.write("app.yaml", &(definition() + &widget("w").replace("size: 1", "size: 2")));
    let mut deploy = lab.start("apply app.yaml --app shop --json");
    deploy.until("Widget/w  not ready");
    set_status(&lab, json!({"observedGeneration": "2", "conditions": condition("Ready", "False")}));
    deploy.until("said the operator");
    set_status(&lab, json!({"conditions": condition("Ready", "True")}));
    assert_eq!(deploy.finish().ok().warns(&[]).object("Widget/w")["health"], "healthy");

    set_status(&lab, json!({"conditions": condition("Stalled", "True")}));
    lab.ashore("wait widgets.$NS.example/w --json --grace 1s --timeout 1h").fails(1, "resource-stalled");
}

#[test]
fn users_give_rules_exemptions_and_timeouts() {
    let lab = Lab::new();
    lab.apply(&(definition() + &widget("w")), "--no-wait").ok();
    set_status(&lab, json!({"have": 1, "conditions": condition("Ready", "False")}));
    let with = |annotations| definition() + &annotated(&widget("w"), annotations);
    lab.apply(&with("ashore.dev/timeout: 1s"), "--timeout 1h").fails(1, "resource-not-ready");
    lab.apply(&with("ashore.dev/wait: 'false'"), "").ok();
    lab.apply(&with("ashore.dev/ready: object.status.have == object.spec.size"), "").ok();
    lab.apply(&with("ashore.dev/ready: 'object.status.have =='"), "").fails(2, "invalid-manifest");
    lab.write(
        "rules.yaml",
        "- {group: $NS.example, kinds: [Widget], ready: 'false', failed: object.status.have - 1 == 0}",
    );
    lab.apply(&with(""), "--health-rules rules.yaml --grace 1s").fails(1, "resource-stalled");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_missing_secret_is_not_judged_while_its_producer_is_unready() {
    let lab = Lab::new();
    lab.apply(&(definition() + &widget("w")), "--no-wait").ok();
    set_status(&lab, json!({"conditions": condition("Ready", "False")}));
    let reader = workload("Deployment", "web", "v1", "", "envFrom: [{secretRef: {name: made}}]");
    lab.apply(&(definition() + &widget("w") + &reader), "--grace 1s --timeout 25s")
        .fails(1, "resource-not-ready")
        .warns(&["missing-secret"]);
    set_status(&lab, json!({"conditions": condition("Ready", "True")}));
    lab.ashore("apply app.yaml --app shop --json --grace 1s").fails(1, "missing-secret");
}

#[test]
fn a_ready_from_before_the_change_proves_nothing() {
    let lab = Lab::new();
    let ready_since =
        |time: &str| json!({"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": time}]});
    let sized = |size: &str| definition() + &widget("w").replace("size: 1", size);
    lab.apply(&sized("size: 1"), "--no-wait").ok();
    set_status(&lab, ready_since("2020-01-01T00:00:00Z"));
    lab.apply(&sized("size: 1"), "--grace 1s").ok().warns(&[]);
    // Times are in whole seconds, and a status from the second of the change counts as its answer.
    std::thread::sleep(std::time::Duration::from_secs(1));
    lab.apply(&sized("size: 2"), "--grace 2s").ok().warns(&["health-unknown"]);

    lab.write("app.yaml", &sized("size: 3"));
    let mut deploy = lab.start("apply app.yaml --app shop --json --grace 1h");
    deploy.until("may be from before the latest change");
    set_status(&lab, ready_since(&jiff::Timestamp::now().to_string()));
    assert_eq!(deploy.finish().ok().warns(&[]).object("Widget/w")["health"], "healthy");
}

#[test]
fn trouble_is_waited_out_and_a_rest_passes() {
    let lab = Lab::new();
    lab.apply(&(definition() + &widget("w")), "--no-wait").ok();
    set_status(&lab, json!({"observedGeneration": 1, "conditions": condition("Degraded", "True")}));
    lab.ashore("why widgets.$NS.example/w --json").fails(1, "resource-not-ready");
    lab.apply(&(definition() + &widget("w")), "--grace 1s --timeout 4s").fails(1, "resource-not-ready");
    let suspended = definition() + &widget("w").replace("size: 1", "size: 1, suspend: true");
    assert_eq!(lab.apply(&suspended, "").ok().warns(&[]).object("Widget/w")["health"], "neutral");
}
