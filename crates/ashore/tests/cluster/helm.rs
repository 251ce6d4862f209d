//! Each test runs on Helm 4 and on Helm 3.

use serde_json::Value;

use crate::support::{Run, lab::*};

crate::on_both_helms! {
    a_generated_password_is_kept_and_a_second_run_makes_no_revision,
    #[ignore = "scripts/test --all"]
    a_missing_tag_ends_as_failed_and_the_correction_succeeds,
    #[ignore = "scripts/test --all"]
    a_failing_hook_is_explained_from_its_log,
    #[ignore = "scripts/test --all"]
    a_stuck_hook_is_abandoned_and_a_working_one_is_not_interrupted,
    a_plan_shows_the_diff_and_drift_is_repaired,
    a_release_made_by_helm_has_history_rollback_status_and_delete,
    a_failure_is_rolled_back,
    #[ignore = "scripts/test --all"]
    a_release_left_pending_is_explained,
    data_is_not_deleted_unasked,
    a_chart_may_bring_its_own_crd_and_namespace,
}

fn apply(lab: &Lab, flags: &str) -> Run {
    lab.ashore(&format!("apply chart --app web --json {flags}"))
}

fn image(lab: &Lab) -> Value {
    lab.get("deployment/web")["spec"]["template"]["spec"]["containers"][0]["image"].clone()
}

fn a_generated_password_is_kept_and_a_second_run_makes_no_revision(lab: &Lab) {
    let flags = format!("--image {IMAGE}:1234567 -v");
    let first = apply(lab, &flags).ok().changed(true).did("Deployment/web", "created").has("/release", "web");
    let first = first.has("/namespace", lab.namespace.as_str()).has("/revision", 1).has("/status", "deployed");
    assert_eq!(
        (&first.object("Deployment/web")["health"], image(lab)),
        (&"healthy".into(), format!("{IMAGE}:1234567").into())
    );
    let password = lab.get("secret/web")["data"]["PASSWORD"].clone();
    apply(lab, &flags).ok().changed(false).has("/revision", 1).never_says(password.as_str().unwrap());
    assert_eq!((lab.statuses().len(), &lab.get("secret/web")["data"]["PASSWORD"]), (1, &password));
    assert!(lab.helm("list").contains("server-1.0.0"));
}

fn a_missing_tag_ends_as_failed_and_the_correction_succeeds(lab: &Lab) {
    let run = apply(lab, "--set image.tag=v9 --grace 3s --timeout 1h").fails(1, "image-not-found");
    run.has("/status", "failed").points_at("--set image.tag");
    assert_eq!(lab.statuses(), ["failed"]);
    // The old pod cannot pull its image for all of this run, and that is no fault of the new revision.
    lab.write("slow.yaml", "{migration: sleep 6, image: {tag: v2}}");
    apply(lab, "--values slow.yaml --grace 1s").ok().has("/status", "deployed").did("Job/web-migration", "created");
}

fn a_failing_hook_is_explained_from_its_log(lab: &Lab) {
    apply(lab, "").ok();
    lab.write("broken.yaml", "{migration: 'echo column $((6 * 7)) exists; exit 3', image: {tag: v2}}");
    let run = apply(lab, "--values broken.yaml --timeout 1h").fails(1, "job-failed").says("column 42 exists");
    run.has("/status", "failed").did("Deployment/web", "skipped");
    assert_eq!((lab.statuses(), lab.get("job/web-migration")), (vec!["deployed".into(), "failed".into()], Value::Null));
    apply(lab, "--set migration=true,image.tag=v2").ok().did("Deployment/web", "updated").has("/revision", 3);
}

fn a_stuck_hook_is_abandoned_and_a_working_one_is_not_interrupted(lab: &Lab) {
    apply(lab, "").ok();
    apply(lab, "--set migration=date,image.tag=v9 --grace 2s").fails(1, "image-not-found").has("/status", "failed");
    lab.write("slow.yaml", "{migration: sleep 12, image: {tag: v2}}");
    lab.edit("chart/templates/migration.yaml", "hook-succeeded,hook-failed", "before-hook-creation");
    let mut running = lab.start("apply chart --app web --json --values slow.yaml");
    eventually("a working hook", || lab.get("job/web-migration")["status"]["ready"] == 1);
    running
        .signal("INT")
        .finish()
        .exits(130)
        .says("letting the hook Job/web-migration finish")
        .has("/status", "failed");
    eventually("a complete hook", || lab.get("job/web-migration")["status"]["succeeded"] == 1);
    assert_eq!(lab.statuses(), ["deployed", "failed", "failed"]);
}

fn a_plan_shows_the_diff_and_drift_is_repaired(lab: &Lab) {
    let plan = |flags: &str| lab.ashore(&format!("plan chart --app web --exit-code {flags}"));
    lab.write("chart/templates/extra.yaml", &(config("extra", "a: b") + &config("stays", "a: b, c: d")));
    plan("").exits(4).says("+ Deployment/web").says("upgrade --install web chart");
    assert_eq!(lab.helm("list -q"), "");
    apply(lab, "").ok();
    plan("--strict").ok().says("No changes");
    lab.write("chart/templates/extra.yaml", &config("stays", "a: b"));
    let run = plan("--set image.tag=v2,rootPassword=abc").exits(4).says("app:v1\" → \"").says("restarts its pods");
    run.says("- ConfigMap/extra").says("- data.c").never_says("abc");
    apply(lab, "").ok().did("ConfigMap/extra", "deleted");
    lab.kubectl(&format!("set image deployment/web app={IMAGE}:v3"));
    plan("").exits(4).says("drift: changed by kubectl-set");
    apply(lab, "").ok().did("Deployment/web", "updated");
    assert_eq!(image(lab), format!("{IMAGE}:v1"));
    lab.edit(
        "chart/templates/deployment.yaml",
        "envFrom:",
        "lifecycle: {preStop: {sleep: {seconds: 30}}}\n          envFrom:",
    );
    lab.ashore("plan chart --app web --json").ok().warns(&["prestop-too-long"]);
}

fn a_release_made_by_helm_has_history_rollback_status_and_delete(lab: &Lab) {
    lab.helm("install web chart --wait");
    apply(lab, "").ok().changed(false);
    apply(lab, "--set image.tag=v2").ok().has("/revision", 2);
    lab.ashore("history --app web --json")
        .ok()
        .has("/revisions/1/status", "deployed")
        .has("/revisions/0/chart", "server-1.0.0");
    lab.ashore("apps").ok().says("web");
    lab.ashore("rollback --app web --json").ok().has("/revision", 3).did("Deployment/web", "updated");
    assert_eq!(image(lab), format!("{IMAGE}:v1"));
    lab.ashore("status --app web").ok().says("Deployment/web");
    lab.helm("rollback web 2");
    lab.ashore("delete --app web --json").fails(2, "not-confirmed");
    lab.ashore("delete --app web --json --yes").ok().did("Deployment/web", "deleted").has("/status", "uninstalled");
    lab.ashore("delete chart --app web --json --yes").ok().changed(false);
    assert_eq!((lab.helm("list -q"), lab.get("deployment/web")), (String::new(), Value::Null));
}

fn a_failure_is_rolled_back(lab: &Lab) {
    apply(lab, "").ok();
    let run = apply(lab, "--set image.tag=foreign --rollback-on-failure").fails(1, "wrong-platform");
    run.has("/rolledBackTo", 1).has("/status", "deployed").has("/revision", 3);
    assert_eq!(image(lab), format!("{IMAGE}:v1"));
    lab.edit("chart/templates/service.yaml", "port: 80,", "port: 80000,");
    apply(lab, "").fails(1, "invalid-manifest").changed(false).points_at("chart/templates/service.yaml:8");
}

fn a_release_left_pending_is_explained(lab: &Lab) {
    apply(lab, "").ok();
    let mut helm = crate::support::Running::start(
        &mut lab.program("helm", "-n $NS upgrade web chart --set image.tag=v9 --wait"),
        b"",
    );
    eventually("a written upgrade", || image(lab) == format!("{IMAGE}:v9"));
    helm.kill();
    apply(lab, "").fails(1, "release-pending").says("pending-upgrade").says("ashore rollback 1 --app web");
    lab.ashore("rollback 1 --app web --json").ok();
    apply(lab, "").ok();
    let mut helm = crate::support::Running::start(
        &mut lab.program("helm", "-n $NS upgrade web chart --set image.tag=v8 --wait"),
        b"",
    );
    eventually("a written upgrade", || image(lab) == format!("{IMAGE}:v8"));
    helm.kill();
    apply(lab, "").fails(1, "release-pending").says("--take-over");
    apply(lab, "--take-over --set image.tag=v2").ok().has("/revision", 5);
    assert_eq!(lab.statuses(), ["superseded", "failed", "superseded", "failed", "deployed"]);
}

fn data_is_not_deleted_unasked(lab: &Lab) {
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
    lab.write("chart/templates/claim.yaml", claim);
    apply(lab, "--no-wait").ok();
    lab.ashore("delete --app web --yes --json").fails(2, "not-confirmed");
    lab.write("chart/templates/claim.yaml", "");
    apply(lab, "--no-wait").fails(2, "not-confirmed").says("claim.yaml is empty");
    assert!(lab.get("pvc/data").is_object());
    apply(lab, "--no-wait --delete-data").ok().did("PersistentVolumeClaim/data", "deleted");
    lab.write("chart/templates/claim.yaml", &claim.replace("name: data", "name: marked"));
    apply(lab, "--no-wait").ok();
    lab.kubectl("annotate pvc marked helm.sh/resource-policy=keep");
    lab.ashore("delete --app web --yes --delete-data --json").ok().did("PersistentVolumeClaim/marked", "kept");
}

fn a_chart_may_bring_its_own_crd_and_namespace(lab: &Lab) {
    lab.write("own/Chart.yaml", "{apiVersion: v2, name: own, version: 1.0.0}");
    lab.write("own/crds/widgets.yaml", &definition().replace("subresources: {status: {}}, ", ""));
    lab.write("own/templates/widget.yaml", &widget("one"));
    let run = |line: &str| crate::support::run(&mut lab.bare(&format!("{line} --app own -n $NS-new --json")));
    run("apply own").fails(1, "missing-namespace");
    run("plan own --create-namespace").ok().did("Widget/one", "created");
    run("apply own --create-namespace").ok().did("Widget/one", "created");
    run("apply own").ok().changed(false);
    lab.kubectl("delete --wait=false namespace/$NS-new crd/widgets.$NS.example");
}

#[test]
fn a_digest_of_the_charts_own_is_not_let_overrule_the_tag() {
    let lab = Lab::offline().with_examples();
    let render = |image: &str| lab.ashore(&format!("render chart --app web --image {IMAGE}{image}"));
    render(":v2").ok().says("app:v2");
    let (own, given) = (format!("sha256:{}", "a".repeat(64)), format!("sha256:{}", "b".repeat(64)));
    render(&format!("@{given}")).exits(2).says("the chart has no value image.digest");
    lab.edit(
        "chart/templates/deployment.yaml",
        "{{ .Values.image.tag }}",
        "{{ .Values.image.tag }}@{{ .Values.image.digest }}",
    );
    lab.edit("chart/values.yaml", "image:", &format!("image:\n  digest: {own}"));
    render(":v2").exits(2).says("the chart renders").says(&own);
    render(&format!(":v2@{given}")).ok().says(&format!("app:v2@{given}"));
}
