use serde_json::{Value, json};

use crate::support::{Run, lab::*};

fn outcomes(run: &Run) -> Vec<&str> {
    run.json["steps"].as_array().unwrap().iter().map(|step| step["outcome"].as_str().unwrap()).collect()
}

fn inline(name: &str, more: &str) -> String {
    format!("- {{name: {name}, manifest: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}, {more}}}\n")
}

fn apply(lab: &Lab, steps: &str, flags: &str) -> Run {
    lab.write("ashore.yaml", &format!("name: shop\nvars: {{flag: true, regions: [eu, us, no]}}\nsteps:\n{steps}"));
    lab.ashore(&format!("apply --json {flags}"))
}

#[test]
fn the_example_deploys_once_and_a_failing_migration_stops_it() {
    let lab = Lab::without_namespace().with_examples();
    let run = |line: &str| lab.ashore(&format!("{line} stack --env dev --json --create-namespace"));
    let plan = run("plan").ok().did("Deployment/db", "created").did("Deployment/web", "created").warns(&[]);
    assert_eq!(outcomes(&plan), ["done", "done", "deferred", "done", "done"]);
    assert_eq!(lab.get("namespace/$NS"), Value::Null);
    run("apply").ok().changed(true).has("/releases/0/status", "deployed");
    let host = &lab.get("job/migrate")["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"];
    assert_eq!(*host, lab.get("service/db")["spec"]["clusterIP"]);
    run("apply").ok().changed(false).has("/revision", 1);
    assert_eq!(outcomes(&run("plan --exit-code").ok()), ["done"; 5]);

    lab.kubectl_apply(&idle("worker", ""), "");
    let failed = run(&format!("apply --var migration=false --image {IMAGE}:v3")).fails(1, "job-failed");
    assert_eq!(outcomes(&failed), ["done", "done", "failed", "unreached", "unreached"]);
    failed.points_at("stack/migrate.yaml.hb:13");
    assert_eq!(lab.get("deployment/web")["metadata"]["generation"], 1);
    run("apply").ok().did("Job/migrate", "replaced").did("Deployment/worker", "deleted");

    lab.ashore("delete stack --env dev --json --yes")
        .ok()
        .did("Deployment/db", "deleted")
        .did("Deployment/web", "deleted");
    assert_eq!(lab.kubectl("get deployments,jobs,secrets -o name"), "");
}

#[test]
fn pruning_comes_last_and_spares_the_steps_that_did_not_run() {
    let lab = Lab::new();
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|name| inline(name, if name == "b" { "when: vars.flag" } else { "" }));
    apply(&lab, &format!("{a}{b}{c}{d}"), "").ok();
    apply(&lab, &format!("{a}{b}{c}{d}"), "--var flag=false").ok().changed(false);
    apply(&lab, &format!("{a}{b}{c}"), "--only a").ok().changed(false);
    let renamed = b.replacen("name: b", "name: renamed", 1);
    apply(&lab, &format!("{a}{renamed}{c}{d}"), "--var flag=false").ok().changed(false);
    apply(&lab, &format!("{a}- {{resource: cm/a, failed_when: result.found}}\n{b}{c}"), "").fails(1, "step-failed");
    assert_eq!(lab.names("configmaps").len(), 4);
    let moved = d.replacen("name: d", "name: elsewhere", 1);
    apply(&lab, &format!("{moved}{a}{b}"), "").ok().did("ConfigMap/c", "deleted").did("ConfigMap/d", "unchanged");
    apply(&lab, &a, "").fails(1, "not-confirmed");
    apply(&lab, &format!("{a}{}", b.replace("when: vars.flag", "state: absent")), "")
        .ok()
        .did("ConfigMap/b", "deleted");
}

#[test]
fn items_conditions_labels_and_results() {
    let lab = Lab::new();
    lab.kubectl_apply(&secret("theirs", "token: marker-81c2-value"), "");
    let steps = r#"
- {state: fetched, resource: secret/theirs, save: theirs}
- {state: fetched, resource: secret/none, save: none}
- name: edge
  items: vars.regions
  when: item != "us" && !none.found
  manifest: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: "edge-{{item}}"}
    data: {token: {{quote (base64decode theirs.object.data.token)}} }
  save: edge
- {name: mark, resource: secret/theirs, labels: {team: "{{stack.name}}", count: 2}, changed_when: false}
- {name: may-fail, wait_for: {kind: cm, name: none, for: create, timeout: 1s}, failed_when: false, save: waited}
- {name: last, resource: cm/edge-eu, labels: {seen: "{{edge.objects.[1].metadata.name}}"}, when: "!waited.ok"}
"#;
    let run =
        apply(&lab, steps, "-v").ok().warns(&["timeout"]).never_says("marker-81c2").has("/steps/5/changed", false);
    assert_eq!(outcomes(&run), ["done", "done", "done", "skipped", "done", "done", "tolerated", "done"]);
    assert_eq!(lab.get("cm/edge-no")["data"]["token"], "marker-81c2-value");
    assert_eq!(lab.get("secret/theirs")["metadata"]["labels"], json!({"team": "shop", "count": "2"}));
    assert_eq!(lab.get("cm/edge-eu")["metadata"]["labels"]["seen"], "edge-no");
    apply(&lab, steps, "").ok().changed(false);
    apply(&lab, &steps.replace("data: {token", "date: {token"), "")
        .fails(1, "invalid-manifest")
        .points_at("ashore.yaml:14");
}

#[test]
fn a_stack_has_one_lock_and_may_declare_its_namespace() {
    let lab = Lab::without_namespace();
    let home = "- manifest: {apiVersion: v1, kind: Namespace, metadata: {name: $NS}}\n";
    let steps = format!("{home}{}- wait_for: {{kind: cm, name: signal, for: create}}\n", inline("a", ""));
    apply(&lab, &steps, "--dry-run").ok().did("ConfigMap/a", "created");
    let mut first = lab.start("apply --json");
    first.until("waiting for cm signal");
    lab.ashore("apply --json --timeout 1s").fails(1, "locked");
    lab.kubectl("create configmap signal");
    first.finish().ok();
}

#[test]
fn a_number_stays_a_number_in_helm_values() {
    let lab = Lab::new().with_examples();
    let steps = "- helm: {chart: chart, release: web, set: {image.tag: '{{tag}}', replicas: '{{count}}'}}";
    lab.write("vars.yaml", "{tag: 1234567, count: 0}");
    apply(&lab, steps, "--var-file vars.yaml").ok();
    assert_eq!(
        lab.helm("get values web -o json").parse::<Value>().unwrap(),
        json!({"image": {"tag": 1234567}, "replicas": 0})
    );
    assert_eq!(
        lab.get("deployment/web")["spec"]["template"]["spec"]["containers"][0]["image"],
        format!("{IMAGE}:1234567")
    );
    apply(&lab, "- {helm: {release: web}, state: absent}", "").ok().did("Deployment/web", "deleted");
}

#[test]
fn only_is_refused_where_a_step_reads_what_a_step_left_out_saves() {
    let lab = Lab::new();
    let steps = inline("a", "save: a") + "- {name: clear, resource: cm/b, state: absent, when: '!a.found'}\n";
    apply(&lab, &steps, "--only clear").fails(2, "invalid-manifest").says("--only leaves out");
    apply(&lab, &steps, "--only clear --only a").ok();
}

#[test]
fn an_unknown_kind_hides_no_other_target_and_a_blank_selector_is_none() {
    let lab = Lab::new();
    lab.kubectl_apply(&(config("a", "") + &config("b", "")), "");
    apply(&lab, "- {resource: nothings.example.com/a cm/a, state: absent}", "").ok().did("ConfigMap/a", "deleted");
    apply(&lab, "- {resource: cm, selector: ' ', state: absent}", "")
        .fails(2, "invalid-manifest")
        .says("would delete all");
}

#[test]
fn an_image_that_matches_nothing_fails_a_stack_whose_steps_depend_on_results() {
    let lab = Lab::new();
    lab.write("web.yaml", &idle("web", ""));
    let steps = "- {state: fetched, resource: cm/none, save: none}\n- {manifest: web.yaml, when: '!none.found'}\n";
    apply(&lab, steps, &format!("--image app={IMAGE}:v2")).ok();
    apply(&lab, steps, &format!("--image ap={IMAGE}:v2")).fails(1, "usage").says("no container or image is called ap");
}

#[test]
fn delete_leaves_a_release_that_the_stack_may_never_have_installed() {
    let lab = Lab::new().with_examples();
    lab.helm("install web chart --set replicas=0");
    let steps = "- {state: fetched, resource: deploy/web, save: web}\n- {helm: {chart: chart, release: web}, when: '!web.found'}\n";
    apply(&lab, steps, "").ok();
    lab.ashore("delete ashore.yaml --yes --json").ok().says("left alone");
    assert_eq!(lab.helm("list -q"), "web\n");
}

#[test]
fn a_stack_that_has_lost_its_last_step_on_the_cluster_goes_on_with_its_record() {
    let lab = Lab::new();
    let (both, local) = (inline("a", "") + "- run: ['true']\n", "- run: ['true']\n");
    apply(&lab, &both, "").ok();
    apply(&lab, local, "--dry-run").ok().did("ConfigMap/a", "deleted").says("the record of app shop is in namespace");
    lab.ashore("status ashore.yaml --json").ok().says("ConfigMap");
    lab.ashore("history --json").ok().has("/revision", 1);
    apply(&lab, local, "--prune-all").ok().did("ConfigMap/a", "deleted");
    lab.ashore("rollback 1 --json").ok().did("ConfigMap/a", "created");
    lab.ashore("delete --yes --json").ok().did("ConfigMap/a", "deleted");
    assert_eq!(lab.kubectl("get secrets -o name"), "");
}

#[test]
fn a_stack_with_no_step_on_the_cluster_leaves_another_app_of_its_name() {
    let lab = Lab::new();
    lab.apply(&config("a", ""), "").ok();
    apply(&lab, "- run: ['true']\n", "--prune-all").ok();
    lab.ashore("delete --yes --json").ok().changed(false);
    assert_eq!(lab.names("configmaps"), ["configmap/a"]);

    let stack = |steps: &str| {
        lab.write("ashore.yaml", &format!("name: other\nenvironments: {{dev: {{}}, prod: {{}}}}\nsteps:\n{steps}"))
    };
    stack(&inline("b", ""));
    lab.ashore("apply --env prod --json").ok();
    stack("- run: ['true']\n");
    lab.ashore("delete --env dev --yes --json").ok().changed(false);
    lab.ashore("delete --env prod --yes --json").ok().did("ConfigMap/b", "deleted");
}

#[test]
fn a_stack_whose_record_is_on_the_docker_engine_asks_no_cluster() {
    let project = crate::compose::Project::in_lab(Lab::new());
    let lab = &project.0;
    project.write("  web: {image: '$APP:v1', stop_grace_period: 1s}");
    lab.write("ashore.yaml", "name: $NS\nsteps: [{compose: {files: [compose.yaml], project: $NS}}]");
    lab.ashore("apply --json -v --settle 1s").ok().says("/api/v1/namespaces/");
    for line in ["status ashore.yaml", "delete --yes"] {
        lab.ashore(&format!("{line} --json -v")).ok().never_says("/api/v1/namespaces/");
    }
}
