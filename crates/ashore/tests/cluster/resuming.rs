//! A run that follows one which did not finish.

use serde_json::Value;

use crate::support::{Running, lab::*};

fn image(lab: &Lab) -> String {
    lab.get("deployment/web")["spec"]["template"]["spec"]["containers"][0]["image"].as_str().unwrap().replace(IMAGE, "")
}

/// Its pod is not ready before the ConfigMap `gate` exists, so a run can be caught while it waits.
fn gated(tag: &str) -> String {
    workload("Deployment", "web", tag, "", &format!("{PROBE}, envFrom: [{{configMapRef: {{name: gate}}}}]"))
}

fn cut_short(lab: &Lab, mut running: Running, tag: &str, signal: &str) {
    eventually("the write", || image(lab) == format!(":{tag}"));
    running.signal(signal).finish();
    lab.kubectl("delete lease --all");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_rollback_that_was_cut_short_is_finished_by_the_same_command() {
    for signal in ["INT", "KILL"] {
        let lab = Lab::new();
        lab.kubectl("create configmap gate");
        lab.apply(&gated("v1"), "").ok();
        lab.apply(&(gated("v2") + &config("added", "")), "").ok();
        lab.kubectl("delete configmap gate");
        cut_short(&lab, lab.start("rollback --app shop"), "v1", signal);
        lab.kubectl("create configmap gate");
        lab.ashore("rollback --app shop --json").ok().did("ConfigMap/added", "deleted").says("had not finished");
        assert_eq!(image(&lab), ":v1", "{signal}");
        lab.ashore("rollback --app shop --json").ok().changed(false).says("already a rollback");
        assert_eq!(image(&lab), ":v1", "once it has finished, the next one changes nothing");
    }
}

#[test]
#[ignore = "scripts/test --all"]
fn so_is_the_rollback_of_a_chart() {
    let lab = Lab::new().with_examples();
    lab.edit("chart/templates/deployment.yaml", "envFrom:", "envFrom:\n            - configMapRef: {name: gate}");
    lab.kubectl("create configmap gate");
    ["v1", "v2"].iter().for_each(|tag| drop(lab.ashore(&format!("apply chart --app web --set image.tag={tag}")).ok()));
    lab.kubectl("delete configmap gate");
    cut_short(&lab, lab.start("rollback --app web"), "v1", "INT");
    lab.kubectl("create configmap gate");
    lab.ashore("rollback --app web --json").ok().has("/status", "deployed");
    assert_eq!(image(&lab), ":v1");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_broken_deploy_that_was_cut_short_is_rolled_back_when_it_is_repeated() {
    for signal in ["INT", "KILL"] {
        let lab = Lab::new();
        lab.apply(&web("v1"), "").ok();
        lab.write("app.yaml", &(web("absent") + &config("added", "")));
        cut_short(&lab, lab.start("apply app.yaml --app shop"), "absent", signal);
        let run = lab.ashore("apply app.yaml --app shop --json --rollback-on-failure --grace 1s");
        run.fails(1, "image-not-found").has("/rolledBackTo", 1).did("ConfigMap/added", "deleted");
        assert_eq!(image(&lab), ":v1", "{signal}");
    }
}

fn reader(tag: &str) -> String {
    workload("Deployment", "web", tag, "", &format!("{PROBE}, envFrom: [{{configMapRef: {{name: c}}}}]"))
}

fn generation(lab: &Lab) -> Value {
    lab.get("deployment/web")["metadata"]["generation"].clone()
}

#[test]
#[ignore = "scripts/test --all"]
fn a_restart_that_a_failed_run_owes_is_made_by_the_next() {
    let lab = Lab::new();
    let app = |value: &str, script: &str| {
        let late = annotated(&config("late", &format!("A: {value}")), "ashore.dev/after: Job/check");
        config("c", &format!("A: {value}")) + &reader("v1") + &job("check", script, "") + &late
    };
    lab.apply(&app("old", "true"), "").ok();
    lab.apply(&app("new", "false"), "--restart").fails(1, "job-failed").did("ConfigMap/c", "updated");
    assert_eq!(generation(&lab), 1);
    lab.plan(&app("new", "true"), "").ok().did("Deployment/web", "updated");
    lab.apply(&app("new", "true"), "--restart").ok().did("ConfigMap/c", "unchanged").did("Deployment/web", "updated");
    eventually("the new value", || lab.kubectl("exec deployment/web -- env").contains("\nA=new\n"));
    lab.apply(&app("new", "true"), "--restart").ok().changed(false);
    assert_eq!(generation(&lab), 2);
}

#[test]
#[ignore = "scripts/test --all"]
fn across_steps_a_workload_is_rolled_once_and_never_falsely_called_stale() {
    let lab = Lab::new();
    lab.write("ashore.yaml", "name: shop\nsteps: [{manifest: c.yaml}, {manifest: web.yaml}]");
    let run = |line: &str, value: &str, tag: &str| {
        lab.write("c.yaml", &config("c", &format!("A: {value}")));
        lab.write("web.yaml", &reader(tag));
        lab.ashore(&format!("{line} --json")).ok()
    };
    run("apply", "one", "v1");
    run("plan", "two", "v2").warns(&[]);
    run("apply", "two", "v2").warns(&[]);
    run("apply --restart", "three", "v3").warns(&[]);
    assert_eq!(generation(&lab), 3);
    run("plan --restart", "four", "v3").did("Deployment/web", "updated");
    run("apply --restart", "four", "v3").did("Deployment/web", "updated");
    assert_eq!(generation(&lab), 4);
    run("plan", "five", "v3").warns(&["stale-config"]).points_at("web.yaml:7");
    run("apply", "five", "v3").warns(&["stale-config"]);
    run("apply", "five", "v3").warns(&[]).changed(false);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_chart_restarts_what_reads_its_changed_secret() {
    let lab = Lab::new().with_examples();
    lab.write("chart/templates/secret.yaml", &secret("web", "A: '{{ .Values.a }}' "));
    lab.ashore("apply chart --app web --set a=one").ok();
    lab.ashore("apply chart --app web --set a=two --restart --json").ok().warns(&[]).did("Deployment/web", "updated");
    eventually("the new value", || lab.kubectl("exec deployment/web -- env").contains("\nA=two\n"));
}

#[test]
#[ignore = "scripts/test --all"]
fn a_stack_that_is_killed_in_a_later_step_orphans_nothing_with_or_without_patch() {
    for verbs in ["'*'", "get, list, create, update, delete"] {
        let lab = Lab::new();
        let user = lab.account(&format!(
            "[{{apiGroups: ['', coordination.k8s.io], resources: [configmaps, leases], verbs: ['*']}}, {{apiGroups: [''], resources: [secrets], verbs: [{verbs}]}}]"
        ));
        let step = |name: &str| {
            format!("- {{name: {name}, manifest: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}}}\n")
        };
        lab.write(
            "ashore.yaml",
            &format!(
                "name: shop\nsteps:\n{}- wait_for: {{kind: cm, name: never, for: create}}",
                ["a", "b", "c"].map(step).concat()
            ),
        );
        lab.start(&format!("apply {user}")).until("waiting for cm never").kill();
        assert_eq!(
            lab.get("secret/ashore.shop")["data"].as_object().unwrap().contains_key("then.00002"),
            verbs == "'*'"
        );
        lab.kubectl("delete lease --all");
        lab.write("ashore.yaml", &format!("name: shop\nsteps:\n{}", step("a")));
        lab.ashore(&format!("apply --prune-all --json {user}"))
            .ok()
            .did("ConfigMap/b", "deleted")
            .did("ConfigMap/c", "deleted");
    }
}

#[test]
fn a_stack_that_is_killed_after_its_amendments_were_folded_in_orphans_nothing() {
    const ITEMS: usize = 40;
    let lab = Lab::new();
    let stack = |count: usize, then: &str| {
        let items: Vec<_> = (0..count).map(|number| format!("n{number}")).collect();
        let manifest = "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{item}}'}}";
        format!("name: shop\nsteps:\n- {{name: s, items: {items:?}, manifest: {manifest}}}\n{then}")
    };
    lab.write("ashore.yaml", &stack(ITEMS, "- wait_for: {kind: cm, name: never, for: create}"));
    lab.start("apply").until("waiting for cm never").kill();
    let head = lab.get("secret/ashore.shop");
    let amendments = head["data"].as_object().unwrap().keys().filter(|key| key.starts_with("then.")).count();
    assert!(amendments < ITEMS / 2, "{amendments} amendments have piled up");
    lab.kubectl("delete lease --all");
    lab.write("ashore.yaml", &stack(1, ""));
    (1..ITEMS).fold(lab.ashore("apply --prune-all --json").ok(), |run, number| {
        run.did(&format!("ConfigMap/n{number}"), "deleted")
    });
}
