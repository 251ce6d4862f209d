use crate::support::{lab::*, run};

/// Enough objects that pruning a few is not more than half.
fn base() -> String {
    (0..6).map(|n| config(&format!("base{n}"), "")).collect()
}

fn claim() -> &'static str {
    "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1}}}}\n"
}

#[test]
fn only_what_is_still_the_apps_own_is_pruned() {
    let lab = Lab::new();
    let marked = annotated(&config("marked", ""), "ashore.dev/keep: 'true'")
        + &annotated(&config("policy", ""), "helm.sh/resource-policy: keep");
    lab.apply(&(base() + &config("old", "") + &config("remade", "") + &config("vanished", "") + &marked), "").ok();
    let remade = lab.kubectl("get configmap remade -o yaml");
    lab.kubectl("delete configmap remade vanished");
    lab.write("remade.yaml", &remade.replace("resourceVersion", "#"));
    lab.kubectl("create -f remade.yaml");
    lab.kubectl("create configmap stranger");
    let run =
        lab.apply(&base(), "").ok().changed(true).did("ConfigMap/old", "deleted").did("ConfigMap/vanished", "absent");
    ["remade", "marked", "policy"].iter().fold(run, |run, name| run.did(&format!("ConfigMap/{name}"), "kept"));
    lab.kubectl("get configmap remade marked policy stranger");
    assert!(lab.get("configmap/old").is_null());
}

#[test]
fn pruning_waits_for_a_healthy_revision() {
    let lab = Lab::new();
    lab.apply(&(base() + &config("old", "")), "").ok();
    lab.apply(&(base() + &job("j", "exit 1", "")), "").exits(1);
    lab.apply(&base(), "--no-wait").ok();
    lab.apply(&base(), "--no-prune").ok();
    assert!(lab.get("configmap/old").is_object());
    lab.apply(&base(), "").ok().did("ConfigMap/old", "deleted").did("Job/j", "deleted");
}

#[test]
fn data_is_kept_until_asked_and_what_holds_declared_objects_always() {
    let lab = Lab::without_namespace();
    let instance = annotated(&widget("w"), "ashore.dev/wait: 'false'");
    lab.apply(&(base() + &namespace() + claim() + &definition() + &instance), "--no-wait").ok();
    let (namespace, definition) =
        (format!("Namespace/{}", lab.namespace), format!("CustomResourceDefinition/widgets.{}.example", lab.namespace));
    lab.apply(&(base() + &instance), "")
        .ok()
        .changed(false)
        .did("PersistentVolumeClaim/data", "kept")
        .did(&namespace, "kept");
    let run = lab.apply(&(base() + &instance), "--delete-data").ok();
    run.did("PersistentVolumeClaim/data", "deleted").did(&namespace, "kept").did(&definition, "kept");
    lab.apply(&base(), "--delete-data").ok().did(&definition, "deleted").did(&namespace, "kept");
}

#[test]
fn an_object_whose_api_version_moved_is_the_same_object() {
    let lab = Lab::new();
    let autoscaler = |version| {
        format!(
            "{{apiVersion: autoscaling/{version}, kind: HorizontalPodAutoscaler, metadata: {{name: h}}, spec: {{maxReplicas: 2, scaleTargetRef: {{apiVersion: apps/v1, kind: Deployment, name: x}}}}}}"
        )
    };
    lab.apply(&autoscaler("v1"), "").ok();
    let uid = lab.get("hpa/h")["metadata"]["uid"].clone();
    assert_eq!(lab.apply(&autoscaler("v2"), "").ok().json["objects"].as_array().unwrap().len(), 1);
    assert_eq!(lab.get("hpa/h")["metadata"]["uid"], uid);
}

#[test]
fn an_empty_source_and_pruning_most_of_an_app_are_refused() {
    let lab = Lab::new();
    lab.apply(&base(), "").ok();
    lab.apply("# nothing\n", "--prune-all").fails(2, "unreadable-source");
    let refused = lab.apply(&config("other", ""), "--yes -v").fails(2, "not-confirmed").says("--prune-all");
    assert_eq!(refused.writes(), [""; 0]);

    // `script` gives it a terminal.
    let at_a_terminal = |answer: &str| {
        let line = format!("{} apply app.yaml --app shop -n {}", env!("CARGO_BIN_EXE_ashore"), lab.namespace);
        crate::support::Running::start(lab.program("script", "/dev/null -qec").arg(line), answer.as_bytes()).finish()
    };
    at_a_terminal("n\n").exits(1).says("delete 6 of the app's 6 objects");
    assert_eq!(lab.names("configmaps").len(), 6);
    at_a_terminal("y\n").ok();
    assert_eq!(lab.names("configmaps"), ["configmap/other"]);
    lab.apply(&config("last", ""), "--prune-all").ok().did("ConfigMap/other", "deleted");
}

#[test]
fn a_failed_look_up_is_not_absence() {
    let lab = Lab::new();
    lab.apply(&(base() + &service("old", "ports: [{port: 1}]")), "").ok();
    let blind =
        lab.account("[{apiGroups: ['', coordination.k8s.io], resources: [configmaps, secrets, leases], verbs: ['*']}]");
    lab.apply(&base(), &blind).fails(1, "forbidden");
    lab.apply(&base(), "").ok().did("Service/old", "deleted");
}

#[test]
fn delete_asks_keeps_data_and_is_idempotent() {
    let lab = Lab::new();
    lab.apply(&(web("v1") + &config("a", "") + claim()), "--no-wait").ok();
    lab.ashore("delete --app shop --json").fails(2, "not-confirmed").says("--yes");
    let run = lab
        .ashore("delete --app shop --json --yes -v")
        .ok()
        .did("Deployment/web", "deleted")
        .did("PersistentVolumeClaim/data", "kept");
    assert!(run.stderr.find("DELETE /apis/apps").unwrap() < run.stderr.find("DELETE /api/v1/namespaces").unwrap());
    assert_eq!(lab.kubectl("get pods,deployments -o name"), "");
    lab.ashore("delete --app shop --json --yes").ok().changed(false);
    lab.ashore("delete --app shop --json --yes --delete-data").ok().did("PersistentVolumeClaim/data", "deleted");
    assert_eq!(lab.kubectl("get secrets,leases -o name"), "");
    lab.ashore("delete --app shop --json").ok().changed(false);
    lab.ashore("delete app.yaml --json").ok().changed(false).did("ConfigMap/a", "absent");
}

#[test]
fn delete_takes_instances_before_their_crd_and_names_a_finalizer() {
    let lab = Lab::without_namespace();
    let held = widget("w").replace("{name", "{finalizers: [example.com/hold], name");
    lab.apply(&(namespace() + &definition() + &held), "--no-wait").ok();
    lab.ashore("delete --app shop --json --yes --delete-data --timeout 2s")
        .fails(1, "stuck-terminating")
        .says("example.com/hold");
    assert!(lab.get("crd/widgets.$NS.example")["metadata"]["deletionTimestamp"].is_null());
    lab.kubectl(r#"patch widgets.$NS.example w --type merge -p {"metadata":{"finalizers":null}}"#);
    run(&mut lab.command("delete --app shop --json --yes --delete-data --no-wait"))
        .ok()
        .did(&format!("Namespace/{}", lab.namespace), "deleted");
    eventually("the CRD is gone", || lab.get("crd/widgets.$NS.example").is_null());
    lab.ashore("delete app.yaml --json --yes").ok().changed(false);
}

#[test]
fn deleting_a_source_leaves_another_apps_objects() {
    let lab = Lab::new();
    lab.apply(&config("theirs", ""), "").ok();
    lab.kubectl_apply(&config("loose", ""), "");
    lab.write("both.yaml", &(config("theirs", "") + &config("loose", "")));
    lab.ashore("delete both.yaml --yes --json").ok().did("ConfigMap/theirs", "kept").did("ConfigMap/loose", "deleted");
}

#[test]
fn a_wrong_source_that_was_never_proven_does_not_make_the_loss_look_small() {
    let lab = Lab::new();
    let wrong = base().replace("base", "wrong") + &config("more", "");
    lab.apply(&base(), "").ok();
    lab.apply(&wrong, "--no-wait").ok();
    lab.apply(&wrong, "").fails(2, "not-confirmed").says("6 of the app's 6 objects");
}

#[test]
fn a_failure_to_prune_leaves_the_revision_healthy_and_in_place() {
    let lab = Lab::new();
    lab.apply(&(base() + &config("a", "k: one") + &service("old", "ports: [{port: 1}]")), "").ok();
    let account = lab.account(
        "[{apiGroups: ['', coordination.k8s.io], resources: [configmaps, secrets, leases], verbs: ['*']},
          {apiGroups: [''], resources: [services], verbs: [get, list, patch]}]",
    );
    lab.apply(&(base() + &config("a", "k: two")), &format!("{account} --rollback-on-failure")).fails(1, "forbidden");
    assert_eq!(lab.get("configmap/a")["data"]["k"], "two");
    lab.ashore("history --app shop --json").ok().has("/revisions/1/outcome", "healthy");
}

#[test]
fn configuration_stays_while_the_old_pods_of_a_held_back_workload_read_it() {
    let lab = Lab::new();
    let set = |name: &str| {
        let container = format!("{PROBE}, envFrom: [{{configMapRef: {{name: {name}}}}}]");
        base()
            + &config(name, "")
            + &workload("StatefulSet", "db", "v1", "updateStrategy: {type: OnDelete}", &container)
    };
    lab.apply(&(set("first") + &config("unread", "")), "").ok();
    lab.apply(&set("second"), "").ok().did("ConfigMap/first", "kept").did("ConfigMap/unread", "deleted");
    lab.kubectl("delete pod db-0");
    lab.apply(&set("second"), "").ok().did("ConfigMap/first", "deleted");
}

#[test]
fn a_replacement_has_the_protections_of_a_delete() {
    let lab = Lab::new();
    let immutable = |value| annotated(&config("kept", value), "ashore.dev/keep: 'true'") + "immutable: true\n";
    lab.apply(&(immutable("k: a") + claim()), "--no-wait").ok();
    lab.apply(&(immutable("k: b") + claim()), "--replace cm/kept")
        .fails(1, "immutable-field")
        .says("remove ashore.dev/keep from it");
    let shared = immutable("k: a") + &claim().replace("ReadWriteOnce", "ReadWriteMany");
    lab.apply(&shared, "--replace pvc/data").fails(1, "immutable-field").says("--delete-data");
    lab.apply(&shared, "--no-wait --replace pvc/data --delete-data").ok().did("PersistentVolumeClaim/data", "replaced");
}
