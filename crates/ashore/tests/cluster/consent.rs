//! What a delete would take along that is no claim: a cloud resource, a snapshot, an address.

use serde_json::json;

use crate::support::lab::*;

fn managed(name: &str, spec: &str) -> String {
    let held = widget(name).replace("{name", "{finalizers: [example.com/cloud], name").replace("size: 1", spec);
    held.replace("{finalizers", "{annotations: {ashore.dev/wait: 'false'}, finalizers")
}

/// No controller runs, so one that has been deleted stays, and says so.
fn is_untouched(lab: &Lab, name: &str) -> bool {
    let metadata = &lab.get(&format!("widgets.$NS.example/{name}"))["metadata"];
    metadata.is_object() && metadata["deletionTimestamp"].is_null()
}

fn release_all(lab: &Lab) {
    for name in lab.kubectl("get widgets.$NS.example -o name").lines() {
        lab.kubectl(&format!(r#"patch {name} --type merge -p {{"metadata":{{"finalizers":null}}}}"#));
    }
    lab.kubectl("delete crd widgets.$NS.example --wait=false");
}

#[test]
fn a_custom_resource_with_a_finalizer_goes_only_with_consent() {
    let lab = Lab::new();
    let rest = ["a", "b", "c", "d"].map(|name| config(name, "")).concat();
    lab.kubectl_apply(&definition(), "");
    lab.kubectl("wait --for condition=Established crd/widgets.$NS.example");
    let orphan = managed("orphan", "deletionPolicy: Orphan");
    lab.apply(&(managed("old", "") + &managed("marked", "") + &orphan + &rest), "").ok();

    let renamed = managed("new", "") + &rest;
    for verb in ["plan", "apply"] {
        let run = lab.run(verb, &renamed, "--grace 0").ok().did("Widget/old", "kept").did("Widget/orphan", "deleted");
        assert!(run.codes("warning").contains(&"kept-resource"));
        run.says("--allow-delete Widget/old");
    }
    lab.ashore("rollback 1 --app shop --json --grace 0 --dry-run").did("Widget/new", "kept");
    assert!(is_untouched(&lab, "old") && is_untouched(&lab, "marked"));

    lab.kubectl("annotate widgets.$NS.example/marked ashore.dev/allow-delete=true");
    lab.plan(&renamed, "").did("Widget/marked", "deleted").did("Widget/old", "kept");
    lab.plan(&renamed, "--allow-delete Widget/old --out plan.json").did("Widget/old", "deleted");
    lab.ashore("apply --plan plan.json --grace 0").ok();
    assert!(!is_untouched(&lab, "old") && is_untouched(&lab, "new"));
    lab.ashore("delete --app shop --yes --no-wait --json").ok().did("Widget/new", "kept");
    release_all(&lab);
}

#[test]
fn a_chart_keeps_such_a_resource_through_an_upgrade_and_a_rollback() {
    let lab = Lab::new();
    lab.kubectl_apply(&definition(), "");
    lab.kubectl("wait --for condition=Established crd/widgets.$NS.example");
    lab.chart(&managed("old", "")).release("apply", "").ok();
    lab.chart(&managed("new", "")).release("apply", "").ok().did("Widget/old", "kept").says("kept-resource");
    lab.ashore("rollback --app web --json").ok().did("Widget/new", "kept");
    assert!(is_untouched(&lab, "old") && is_untouched(&lab, "new"));
    lab.chart(&managed("old", "")).release("apply", "--allow-delete Widget/new --grace 0").ok();
    assert!(is_untouched(&lab, "old") && !is_untouched(&lab, "new"));
    release_all(&lab);
}

#[test]
fn such_a_resource_keeps_its_owner_and_its_password() {
    let lab = Lab::new();
    lab.kubectl_apply(&definition(), "");
    lab.kubectl("wait --for condition=Established crd/widgets.$NS.example");
    let rest = ["a", "b", "c", "d", "e"].map(|name| config(name, "")).concat();
    let stateless = |name: &str| annotated(&widget(name), "ashore.dev/wait: 'false'");
    let database = managed("db", "passwordSecretRef: {name: password}") + &secret("password", "");
    lab.apply(&(config("anchor", "") + &stateless("composite") + &stateless("plain") + &database + &rest), "").ok();
    let owned_by = |child: String, owner: &str| {
        let owner = lab.get(owner);
        let (name, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
        let reference = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid});
        lab.kubectl_apply(
            &child.replacen("metadata: {", &format!("metadata: {{ownerReferences: [{reference}], "), 1),
            "",
        );
    };
    owned_by(managed("bucket", ""), "configmap/anchor");
    owned_by(widget("part"), "widgets.$NS.example/composite");
    owned_by(managed("instance", ""), "widgets.$NS.example/part");
    owned_by(managed("orphan", "deletionPolicy: Orphan"), "widgets.$NS.example/plain");

    let run = lab.apply(&rest, "").ok().did("ConfigMap/anchor", "kept").did("Widget/composite", "kept");
    run.did("Widget/plain", "deleted").did("Secret/password", "kept").says("its dependent Widget/instance");
    assert!(is_untouched(&lab, "bucket") && is_untouched(&lab, "instance"));
    lab.apply(&rest, "--allow-delete ConfigMap/anchor").ok().did("ConfigMap/anchor", "deleted");
    release_all(&lab);
}

#[test]
fn the_owner_of_a_snapshot_is_kept() {
    let lab = Lab::new();
    // The kind comes with a storage driver. It stays, since another run of this test may be using it.
    let snapshots = annotated(&definition(), "api-approved.kubernetes.io: 'unapproved, for tests'")
        .replace("$NS.example", "snapshot.storage.k8s.io")
        .replace("widgets", "volumesnapshots")
        .replace("Widget", "VolumeSnapshot");
    lab.kubectl_apply(&snapshots, "");
    lab.kubectl("wait --for condition=Established crd/volumesnapshots.snapshot.storage.k8s.io");
    let rest = config("a", "") + &config("b", "");
    lab.apply(&(config("schedule", "") + &rest), "").ok();
    let uid = &lab.get("configmap/schedule")["metadata"]["uid"];
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "schedule", "uid": uid});
    let metadata = json!({"name": "nightly", "ownerReferences": [owner]});
    lab.kubectl_apply(
        &format!("{{apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshot, metadata: {metadata}}}"),
        "",
    );

    let run = lab.apply(&rest, "").ok().did("ConfigMap/schedule", "kept");
    assert_eq!(run.object("ConfigMap/schedule")["data"], json!(["VolumeSnapshot/nightly"]));
    lab.apply(&rest, "--allow-delete ConfigMap/schedule").ok().did("ConfigMap/schedule", "deleted");
}

#[test]
fn a_plan_warns_when_a_load_balancer_would_give_up_its_address() {
    let lab = Lab::new();
    let app = |name: &str, kind: &str, port: u16| {
        service(name, &format!("type: {kind}, ports: [{{port: {port}}}]")) + &config("a", "") + &config("b", "")
    };
    lab.apply(&app("edge", "LoadBalancer", 80), "--no-wait").ok();
    let status = json!({"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.7"}]}}});
    lab.kubectl(&format!("patch service edge --subresource status --type merge -p {status}"));
    lab.plan(&app("front", "LoadBalancer", 80), "").ok().warns(&["address-lost"]).says("192.0.2.7");
    lab.plan(&app("edge", "ClusterIP", 80), "").ok().warns(&["address-lost"]).points_at("app.yaml:5");
    lab.plan(&app("edge", "LoadBalancer", 81), "").ok().warns(&[]);
}

#[test]
fn a_file_that_has_become_empty_prunes_nothing_and_a_placeholder_does_not_matter() {
    let lab = Lab::new();
    let (apply, rest) = ("apply deploy --app shop --json", config("a", "") + &config("b", ""));
    lab.write("deploy/rest.yaml", &(rest.clone() + &config("leaving", "")));
    lab.write("deploy/placeholder.yaml", "");
    lab.write("deploy/settings.yaml", &config("settings", ""));
    lab.ashore(apply).ok().warns(&[]);
    lab.write("deploy/rest.yaml", &rest);
    lab.ashore(apply).ok().warns(&[]).did("ConfigMap/leaving", "deleted");

    lab.write("deploy/settings.yaml", "");
    lab.write("ashore.yaml", "{name: shop, steps: [{manifest: deploy}]}");
    for line in ["plan deploy --app shop --out plan.json", "apply --plan plan.json", "apply deploy --app shop", "apply"]
    {
        let run = lab.ashore(&format!("{line} --json")).ok().warns(&["empty-file"]);
        run.did("ConfigMap/settings", "kept").points_at("deploy/settings.yaml");
    }
    std::fs::remove_file(lab.path("deploy/settings.yaml")).unwrap();
    lab.ashore(apply).ok().warns(&[]).did("ConfigMap/settings", "deleted");
}
