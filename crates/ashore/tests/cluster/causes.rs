//! The right cause, once, and soon.

use serde_json::json;

use crate::support::lab::*;

#[test]
fn null_is_absent() {
    let lab = Lab::new();
    let container = "args: null, env: null, ports: [{name: http, containerPort: 8080}], envFrom: [{secretRef: {name: login}}], resources: null";
    let app = workload("Deployment", "web", "v1", "", container)
        + &service("web", "selector: {app: web}, ports: [{port: 80, targetPort: http}]");
    lab.plan(&app, "").ok().warns(&["missing-secret"]);
    lab.apply(&(app.clone() + &secret("login", "")), "--settle 0").ok();
    lab.plan(&(app + &secret("login", "")), "--strict --full").ok().changed(false);
}

#[test]
fn a_value_that_the_server_cannot_convert_is_named_at_its_line() {
    let lab = Lab::new();
    for (field, said) in [
        ("resources: {limits: {cpu: 1, memory: 64MB}}", "write 64Mi"),
        ("ports: [{containerPort: 80.5}]", "not a whole number"),
        ("livenessProbe: {httpGet: {port: [80]}}", "not a whole number or a name"),
    ] {
        let run = lab.apply(&idle("web", field), "-v").fails(1, "invalid-manifest").points_at("app.yaml:10").says(said);
        assert_eq!(run.stderr.matches("] PATCH ").count(), 1, "{run}");
    }
    let huge = config("a", &format!("k: {}", "x".repeat(4 << 20)));
    lab.apply(&huge, "").fails(1, "invalid-manifest").says("too large");
}

#[test]
fn long_lines_do_not_push_the_last_one_out() {
    let lab = Lab::new();
    let script =
        "for n in $(seq 35); do head -c 10000 /dev/zero | tr \"\\\\000\" x; echo; done; echo the disk is full; exit 1";
    let run = lab.apply(&job("noisy", script, ""), "").fails(1, "job-failed").says("log: the disk is full");
    assert!(run.findings()[0]["evidence"].to_string().len() < 10_000, "{run}");
}

#[test]
#[ignore = "scripts/test --all"]
fn one_bad_tag_is_told_once_and_two_crashes_twice() {
    let lab = Lab::new();
    let all = |tag: &str, container: &str| {
        ["a", "b", "c", "d"].map(|name| workload("Deployment", name, tag, "", container)).concat()
    };
    let run = lab.apply(&all("v9", ""), "--grace 5s").fails(1, "image-not-found");
    assert_eq!((run.findings().len(), run.stderr.matches("error[image-not-found]").count()), (1, 1), "{run}");
    assert_eq!(
        run.findings()[0]["also"][2],
        json!({"object": "Deployment/d", "source": {"file": "app.yaml", "line": 42}})
    );
    lab.ashore("why").exits(1).says("the same in Deployment/b, Deployment/c and Deployment/d");
    let crashes = job("a", "echo one; exit 1", "") + &job("b", "echo two; exit 1", "");
    lab.run("apply", &crashes, "--no-wait").ok();
    eventually("both fail", || {
        lab.ashore("why job/a job/b --json").findings().iter().filter(|found| found["code"] == "job-failed").count()
            == 2
    });
}

#[test]
fn what_a_pod_asks_for_as_a_whole_is_counted() {
    let lab = Lab::new();
    let app = web("v1").replace("terminationGrace", "resources: {requests: {cpu: 900}},\n    terminationGrace");
    lab.plan(&app, "").warns(&["insufficient-resources"]).says("request of 900 cpu").points_at("app.yaml:7");
}

#[test]
fn a_namespace_that_does_not_exist_is_not_good_news() {
    let lab = Lab::without_namespace();
    for line in ["why", "status", "why pods", "why namespace/$NS", "images"] {
        lab.ashore(&format!("{line} --json")).fails(1, "not-found").says("there is no namespace");
    }
    Lab::new().ashore("why").ok();
}
