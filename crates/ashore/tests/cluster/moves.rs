//! What passes between steps, releases and apps is never removed, and what is still in use stays.

use serde_json::Value;

use crate::{
    compose::{Project, web as compose_web},
    support::lab::*,
};

const CHART: &str = "{name: chart, helm: {chart: c, release: web}}";
const MANIFESTS: &str = "{name: own, manifest: own.yaml}";

fn stack(lab: &Lab, steps: &[&str]) {
    lab.write("ashore.yaml", &format!("name: shop\nsteps: [{}]", steps.join(", ")));
}

fn uids(lab: &Lab, objects: &str) -> String {
    lab.kubectl(&format!("get {objects} -o jsonpath={{..metadata.uid}}"))
}

fn padding(prefix: &str) -> String {
    (1..4).map(|number| config(&format!("{prefix}{number}"), "")).collect()
}

#[test]
fn a_workload_and_its_claim_move_from_a_chart_to_a_later_step_and_back_by_a_rollback() {
    let lab = Lab::new();
    let moving = idle("web", "") + &claim("data", "ReadWriteOnce", "1Mi");
    stack(&lab, &[CHART, MANIFESTS]);
    lab.chart(&(config("stays", "") + &moving)).write("own.yaml", &config("own", ""));
    lab.ashore("apply --json").ok();
    let before = uids(&lab, "deployment/web pvc/data");
    lab.chart(&config("stays", "")).write("own.yaml", &(config("own", "") + &moving));
    lab.ashore("plan --json --out plan.json").ok().did("Deployment/web", "updated").never_says("delete-data");
    lab.ashore("apply --json --plan plan.json").ok().never_says("deleted");
    assert!(!lab.helm("get manifest web").contains("Deployment"));
    lab.ashore("apply --json").ok().changed(false);
    lab.ashore("rollback --json").ok().never_says("deleted");
    assert_eq!(uids(&lab, "deployment/web pvc/data"), before);
    assert!(lab.helm("get manifest web").contains("Deployment"));
    lab.ashore("status").ok();
}

#[test]
fn a_rollback_takes_back_an_object_that_has_moved_into_a_chart() {
    let lab = Lab::new();
    stack(&lab, &[MANIFESTS, CHART]);
    lab.chart(&config("stays", "")).write("own.yaml", &(config("own", "") + &config("moved", "k: old")));
    lab.ashore("apply --json").ok();
    let before = uids(&lab, "configmap/moved");
    lab.chart(&(config("stays", "") + &config("moved", "k: new"))).write("own.yaml", &config("own", ""));
    lab.ashore("apply --json --adopt").ok().did("ConfigMap/moved", "updated");
    lab.ashore("rollback --json").ok();
    assert_eq!((uids(&lab, "configmap/moved"), &lab.get("configmap/moved")["data"]["k"]), (before, &"old".into()));
    assert!(lab.names("configmaps").contains(&"configmap/moved".into()));
}

#[test]
fn a_rollback_leaves_an_object_with_the_step_that_took_it_from_a_chart_which_was_not_run() {
    let lab = Lab::new();
    stack(&lab, &[MANIFESTS, CHART]);
    lab.chart(&(config("stays", "") + &config("moved", "k: first"))).write("own.yaml", &config("own", ""));
    lab.ashore("apply --json").ok();
    lab.chart(&config("stays", "")).write("own.yaml", &(config("own", "") + &config("moved", "k: second")));
    lab.ashore("apply --json --only own --adopt").ok();
    lab.edit("own.yaml", "second", "third");
    lab.ashore("apply --json").ok();
    lab.ashore("rollback --json").ok();
    assert_eq!(lab.get("configmap/moved")["data"]["k"], "second");
    assert!(!lab.helm("get manifest web").contains("moved"));
}

#[test]
fn a_renamed_release_keeps_its_objects_and_the_plan_says_so() {
    let lab = Lab::new();
    stack(&lab, &[CHART]);
    lab.chart(&(padding("a") + &config("'of-{{ .Release.Name }}'", "")));
    lab.ashore("apply --json").ok();
    let before = uids(&lab, "configmap/a1");
    stack(&lab, &[&CHART.replace("release: web", "release: site")]);
    lab.ashore("apply --json --adopt --prune-all")
        .ok()
        .did("ConfigMap/a1", "updated")
        .did("ConfigMap/of-web", "deleted");
    assert_eq!((lab.helm("list -q"), uids(&lab, "configmap/a1")), ("site\n".into(), before));
}

#[test]
fn a_chart_is_pruned_only_once_the_later_steps_have_passed() {
    let lab = Lab::new().with_older_tools();
    stack(&lab, &[CHART, "{name: gate, run: [test, -e, open]}"]);
    lab.chart(&(padding("a") + &config("old", ""))).write("open", "");
    lab.ashore("apply --json").ok();
    std::fs::remove_file(lab.path("open")).unwrap();
    lab.chart(&padding("a")).ashore("apply --json").fails(1, "step-failed");
    assert!(lab.get("configmap/old").is_object() && lab.helm("get manifest web").contains("old"));
    lab.write("open", "");
    lab.ashore("apply --json").ok().did("ConfigMap/old", "deleted").has("/releases/0/revision", 2);
    assert!(!lab.helm("get manifest web").contains("old"));
}

#[test]
fn a_chart_that_renders_nothing_and_a_step_with_no_items_prune_only_with_consent() {
    let lab = Lab::new();
    lab.chart(&format!("{{{{ if .Values.on }}}}\n{}{{{{ end }}}}", padding("a")))
        .release("apply", "--set on=true")
        .ok();
    lab.release("apply", "--set on=false").fails(2, "not-confirmed").says("3 of the 3");

    lab.write("own.yaml", &padding("b"));
    lab.write("item.yaml.hb", &config("'of-{{item}}'", ""));
    let with =
        |items: &str| stack(&lab, &[MANIFESTS, &format!("{{name: each, manifest: item.yaml.hb, items: {items}}}")]);
    with("[x]");
    lab.ashore("apply --json").ok();
    with("[]");
    lab.ashore("plan --json").ok().warns(&["not-confirmed"]).says("step each, which has no items");
    assert_ne!(lab.ashore("apply --json").code, Some(0));
    lab.ashore("apply --json --prune-all").ok().did("ConfigMap/of-x", "deleted");
}

#[test]
fn what_is_still_in_use_stays_until_it_is_not() {
    let ingress = "---\napiVersion: networking.k8s.io/v1\nkind: Ingress\nmetadata: {name: web, annotations: {ashore.dev/wait: 'false'}}\n\
                   spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}\n";
    let users = idle("web", "envFrom: [{secretRef: {name: db}}]") + ingress;
    let used = secret("db", "k: v") + &service("web", "ports: [{port: 80}]");
    for is_a_chart in [false, true] {
        let lab = Lab::new();
        let deploy = |text: &str| if is_a_chart { lab.chart(text).release("apply", "") } else { lab.apply(text, "") };
        deploy(&(padding("a") + &users + &used + &config("theirs", ""))).ok();
        lab.kubectl_apply(&idle("other", "envFrom: [{configMapRef: {name: theirs}}]"), "");
        let run = deploy(&(padding("a") + &users)).ok().warns(&["still-in-use"]);
        run.did("Secret/db", "kept")
            .did("Service/web", "kept")
            .did("ConfigMap/theirs", "kept")
            .says("Deployment/other");
        deploy(&(padding("a") + &idle("web", ""))).ok().did("Secret/db", "deleted").did("Service/web", "deleted");
    }
}

#[test]
fn the_password_of_data_that_stays_stays_with_it_and_a_delete_names_both() {
    let templates = "volumeClaimTemplates: [{metadata: {name: v}, spec: {storageClassName: lab, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}]";
    let database = secret("db", "password: x")
        + &workload("StatefulSet", "db", "v1", templates, "envFrom: [{secretRef: {name: db}}]");
    for is_a_chart in [false, true] {
        let lab = Lab::new();
        let deploy = |text: &str| if is_a_chart { lab.chart(text).release("apply", "") } else { lab.apply(text, "") };
        deploy(&(padding("a") + &database)).ok();
        let app = if is_a_chart { "web" } else { "shop" };
        let shown = lab.ashore(&format!("delete --app {app} --dry-run --json")).ok();
        shown.did("Secret/db", "kept").did("PersistentVolumeClaim/v-db-0", "kept").says("leaves it behind");
        deploy(&padding("a")).ok().did("StatefulSet/db", "deleted").did("Secret/db", "kept");
        deploy(&padding("a")).ok().did("Secret/db", "kept").says("PersistentVolumeClaim/v-db-0");
        lab.kubectl("delete pvc/v-db-0");
        deploy(&padding("a")).ok().did("Secret/db", "deleted");
    }
}

#[test]
fn deleting_the_old_name_of_a_stack_leaves_what_the_new_one_has_adopted() {
    let project = Project::in_lab(Lab::new());
    let lab = &project.0;
    project.write(&compose_web("v1", "stop_grace_period: 0s"));
    lab.chart(&config("a", "")).write("own.yaml", &config("own", ""));
    stack(lab, &[MANIFESTS, CHART, "{name: c, compose: {files: [compose.yaml], project: $NS}}"]);
    lab.ashore("apply --json").ok();
    lab.edit("ashore.yaml", "name: shop", "name: store");
    lab.ashore("apply --json --adopt").ok();
    lab.helm("upgrade web c");
    lab.ashore("delete --app shop --yes --json")
        .ok()
        .did("HelmRelease/web", "kept")
        .says("app store")
        .never_says(r#""deleted""#);
    assert_eq!((lab.helm("list -q"), project.states("web")), ("web\n".into(), vec!["v1:running".into()]));
    lab.ashore("delete --yes --json").ok();
    assert_eq!((lab.get("configmap/a"), project.states("web").len()), (Value::Null, 0));
}
