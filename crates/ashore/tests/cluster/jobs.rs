use crate::support::lab::*;

#[test]
#[ignore = "scripts/test --all"]
fn a_job_runs_again_only_when_it_has_changed_or_failed() {
    let lab = Lab::new();
    lab.apply(&job("j", "echo one", ""), "--logs").ok().says("j/app | one");
    lab.apply(&job("j", "echo one", ""), "--full").ok().changed(false);
    lab.apply(&job("j", "exit 1", ""), "").fails(1, "job-failed").did("Job/j", "replaced");
    lab.apply(&job("j", "exit 1", ""), "").fails(1, "job-failed").did("Job/j", "replaced");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_complete_job_is_unchanged_after_its_ttl() {
    let lab = Lab::new();
    let manifest = job("j", "true", "ttlSecondsAfterFinished: 0");
    lab.apply(&manifest, "").ok();
    eventually("the Job is removed", || lab.get("job/j").is_null());
    lab.apply(&manifest, "").ok().changed(false).did("Job/j", "unchanged");
    lab.ashore("status --app shop").ok();
}

#[test]
#[ignore = "scripts/test --all"]
fn a_job_that_is_doing_work_is_waited_for_and_a_stuck_one_is_not() {
    let lab = Lab::new();
    lab.apply(&job("j", "until [ -e /tmp/go ]; do sleep 1; done", ""), "--no-wait").ok();
    eventually("it runs", || lab.get("job/j")["status"]["ready"] == 1);
    let first = lab.get("job/j")["metadata"]["uid"].clone();
    lab.write("app.yaml", &job("j", "true", "").replace(":v1'", ":absent'"));
    let mut deploy = lab.start("apply app.yaml --app shop --json --grace 1s");
    deploy.until("waiting for the running Job/j");
    assert_eq!(lab.get("job/j")["metadata"]["uid"], first);
    lab.kubectl("exec job/j -- touch /tmp/go");
    deploy.finish().fails(1, "image-not-found").did("Job/j", "replaced");
    lab.apply(&job("j", "true", ""), "").ok().did("Job/j", "replaced");
}

#[test]
#[ignore = "scripts/test --all"]
fn an_object_is_held_until_another_is_healthy() {
    let lab = Lab::new();
    let server = annotated(&idle("web", ""), "ashore.dev/after: Job/migrate");
    lab.apply(&(server.clone() + &job("migrate", "exit 1", "")), "")
        .fails(1, "job-failed")
        .did("Deployment/web", "skipped");
    assert!(lab.get("deployment/web").is_null());
    let run = lab.apply(&(server + &job("migrate", "true", "")), "--no-wait").ok();
    assert!(
        run.stderr.find("Job/migrate  complete").unwrap() < run.stderr.find("created Deployment/web").unwrap(),
        "{run}"
    );
}

#[test]
fn a_cycle_and_an_unknown_name_are_errors() {
    let lab = Lab::new();
    let after = |name, other| annotated(&config(name, ""), &format!("ashore.dev/after: ConfigMap/{other}"));
    let cycle = after("a", "b") + &after("b", "a");
    lab.apply(&cycle, "").fails(2, "invalid-manifest").says("ConfigMap/a waits for ConfigMap/b waits for ConfigMap/a");
    lab.apply(&(after("a", "bb") + &config("b", "")), "").fails(2, "invalid-manifest").says("did you mean");
}

#[test]
fn an_immutable_field_needs_leave_and_a_valid_replacement() {
    let lab = Lab::new();
    let moved = |container| idle("web", container).replace("app: web", "app: other");
    lab.apply(&idle("web", ""), "").ok();
    let uid = lab.get("deployment/web")["metadata"]["uid"].clone();
    lab.apply(&moved(""), "").fails(1, "immutable-field").says("--replace Deployment/web");
    lab.apply(&moved("imagePullPolicy: immutable"), "--replace Deployment/web").fails(1, "invalid-manifest");
    lab.apply(&idle("web", "env: [{name: A}]"), "--replace deploy/web").ok().did("Deployment/web", "updated");
    assert_eq!(lab.get("deployment/web")["metadata"]["uid"], uid);
    lab.plan(&moved(""), "--replace deploy/web").ok().did("Deployment/web", "replaced");
    lab.apply(&annotated(&moved(""), "ashore.dev/replace: 'true'"), "").ok().did("Deployment/web", "replaced");
    assert_ne!(lab.get("deployment/web")["metadata"]["uid"], uid);
}

#[test]
fn a_statefulsets_fixed_field_is_named() {
    let lab = Lab::new();
    let set = |name| workload("StatefulSet", "db", "v1", &format!("replicas: 0, serviceName: {name}"), "");
    lab.apply(&set("a"), "").ok();
    lab.apply(&set("b"), "").fails(1, "immutable-field").says("spec.serviceName of StatefulSet/db cannot change");
}

#[test]
fn a_job_is_not_cut_short_between_two_of_its_pods() {
    let lab = Lab::new();
    lab.apply(&job("j", "sleep 1", "completions: 3"), "--no-wait").ok();
    eventually("one pod has succeeded", || lab.get("job/j")["status"]["succeeded"].is_number());
    lab.apply(&job("j", "true", ""), "").ok().did("Job/j", "replaced");
    eventually("the first Job has completed too", || {
        lab.kubectl("get events --field-selector reason=Completed -o name").lines().count() == 2
    });
}

#[test]
#[ignore = "scripts/test --all"]
fn a_job_that_someone_else_suspends_is_waited_for() {
    let lab = Lab::new();
    lab.apply(&job("resting", "true", "suspend: true"), "").ok().says("at rest");
    lab.kubectl_apply(&job("j", "true", "suspend: true"), "--server-side --field-manager queue");
    lab.write("app.yaml", &job("j", "true", ""));
    let mut deploy = lab.start("apply app.yaml --json");
    deploy.until("suspended by someone else");
    lab.kubectl(r#"patch job j -p {"spec":{"suspend":false}}"#);
    assert_eq!(deploy.finish().ok().object("Job/j")["message"], "complete");
}
