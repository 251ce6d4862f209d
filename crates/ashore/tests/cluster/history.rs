use serde_json::{Value, json};

use crate::support::{lab::*, run};

fn history(lab: &Lab, field: &str) -> Value {
    lab.ashore("history --app shop --json").ok().json["revisions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|revision| revision[field].clone())
        .collect()
}

#[test]
#[ignore = "scripts/test --all"]
fn ten_revisions_are_kept_and_always_the_last_healthy_one() {
    let lab = Lab::new();
    run(&mut lab.program("git", "init -q")).ok();
    run(&mut lab.program("git", "-c user.name=t -c user.email=t@example.com commit -q --allow-empty -m first")).ok();
    let commit = run(&mut lab.program("git", "rev-parse HEAD")).stdout;
    lab.apply(&config("a", "k: healthy"), "").ok();
    (2..=13).for_each(|n| drop(lab.apply(&config("a", &format!("k: v{n}")), "--no-wait").ok()));
    assert_eq!(history(&lab, "revision"), json!([1, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13]));
    assert_eq!((&history(&lab, "commit")[0], history(&lab, "by")[0].is_string()), (&json!(commit.trim()), true));
    assert_eq!(lab.kubectl("get secrets -o name").lines().count(), 12, "a head, and a chunk for each revision");
    assert_eq!(lab.ashore("apps --json").ok().json["apps"][0]["revision"], 13);

    lab.ashore("rollback 2 --app shop --json").fails(1, "not-found");
    lab.ashore("rollback 5 --app shop").ok();
    assert_eq!(lab.get("configmap/a")["data"]["k"], "v5");
    lab.ashore("history --app shop").ok().says("rollback to 5");
}

#[test]
fn a_failure_is_diagnosed_then_rolled_back_and_still_exits_1() {
    let lab = Lab::new();
    lab.kubectl_apply(&config("adopted", ""), "");
    lab.apply(&(web("v1") + &config("a", "k: old") + &job("j", "echo one", "")), "").ok();
    let broken = web("absent")
        + &config("a", "k: new")
        + &config("added", "")
        + &config("adopted", "")
        + &job("j", "echo two", "");
    let run = lab
        .apply(&broken, "--rollback-on-failure --grace 1s")
        .fails(1, "image-not-found")
        .did("ConfigMap/added", "deleted")
        .did("Job/j", "skipped");
    assert_eq!((&run.json["rolledBackTo"], &run.object("Deployment/web")["health"]), (&json!(1), &json!("healthy")));
    assert_eq!(lab.get("configmap/a")["data"]["k"], "old");
    assert!(lab.get("configmap/adopted").is_object() && lab.kubectl("logs job/j") == "two\n");
    assert_eq!(history(&lab, "outcome"), json!(["healthy", "failed", "healthy"]));
}

#[test]
fn a_first_revision_has_nothing_to_go_back_to() {
    let lab = Lab::new();
    lab.apply(&job("j", "exit 1", ""), "--rollback-on-failure").fails(1, "job-failed").says("nothing was rolled back");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_statefulset_is_rolled_back_past_its_broken_pod() {
    let lab = Lab::new();
    let set = |tag| workload("StatefulSet", "db", tag, "", PROBE);
    lab.apply(&set("v1"), "").ok();
    assert_eq!(
        lab.apply(&set("absent"), "--rollback-on-failure --grace 5s").fails(1, "image-not-found").json["rolledBackTo"],
        1
    );
}

#[test]
fn a_rollback_leaves_a_secret_that_was_rotated_since() {
    let lab = Lab::new();
    lab.apply(&(secret("rotated", "k: one") + &secret("own", "k: one")), "").ok();
    lab.apply(&(secret("rotated", "k: two") + &secret("own", "k: two") + &secret("added", "k: two")), "").ok();
    lab.kubectl(r#"patch secret added -p {"stringData":{"k":"new"}}"#);
    lab.kubectl(r#"patch secret rotated -p {"stringData":{"k":"new"}}"#);
    lab.ashore("rollback --app shop --json")
        .ok()
        .did("Secret/rotated", "skipped")
        .did("Secret/own", "updated")
        .did("Secret/added", "kept");
    assert_eq!(lab.kubectl("get secret rotated own -o jsonpath={..data.k}"), "bmV3 b25l");
}

#[test]
fn a_record_that_cannot_be_read_changes_nothing() {
    let lab = Lab::new();
    lab.apply(&config("a", ""), "").ok();
    lab.kubectl(r#"patch secret ashore.shop -p {"stringData":{"version":"99"}}"#);
    lab.apply(&config("b", ""), "").fails(1, "record-unreadable").says("upgrade Ashore").changed(false);
    lab.kubectl(r#"patch secret ashore.shop -p {"stringData":{"version":"1","data":"junk"}}"#);
    lab.apply(&config("b", ""), "").fails(1, "record-unreadable").says("damaged");
}

#[test]
fn an_app_that_is_elsewhere_is_pointed_at_only_when_there_is_one() {
    let (here, one, other) = (Lab::new(), Lab::new(), Lab::new());
    let deploy = |lab: &Lab| {
        lab.write("app.yaml", &config("a", "k: v"));
        lab.ashore(&format!("apply app.yaml --app {}", here.namespace)).ok();
    };
    let missed = || here.ashore("rollback --app $NS --json").fails(1, "not-found");
    deploy(&one);
    missed().says(&format!("pass -n {},", one.namespace));
    other.chart(&config("a", "k: v")).ashore(&format!("apply c --app {}", here.namespace)).ok();
    missed().says(&one.namespace).says(&other.namespace).never_says("where there is one");
}
