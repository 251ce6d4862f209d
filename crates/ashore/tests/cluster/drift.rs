//! `status --drift`, with nothing but the record.

use crate::support::{lab::*, run};

#[test]
fn edits_additions_and_losses_are_drift_and_what_controllers_write_is_not() {
    let lab = Lab::new();
    let objects = idle("web", "")
        + &config("settings", "a: b")
        + &secret("login", "password: Zq9-first")
        + &job("once", "true", "");
    lab.apply(&objects, "").ok();
    lab.chart(&idle("side", "")).release("apply", "").ok();
    std::fs::remove_dir_all(lab.path("c")).unwrap();
    let drift = |flags: &str| lab.ashore(&format!("status --drift --json {flags}"));

    lab.kubectl("rollout restart deployment/web");
    lab.kubectl("annotate deployment/web deployment/side --field-manager=an-operator seen=yes");
    lab.kubectl("delete job/once");
    drift("").ok().has("/drift/0/app", "shop").has("/drift/1/app", "web").changed(false);

    lab.kubectl("set env deployment/web deployment/side DEBUG=1");
    lab.kubectl("delete configmap/settings");
    lab.kubectl(r#"patch secret/login -p {"stringData":{"password":"Zq9-second","token":"Zq9-added"}}"#);
    let found = drift("--app shop").exits(4).did("ConfigMap/settings", "deleted").never_says("Zq9").never_says("WnE5");
    let added = &found.object("Deployment/web")["changes"][0];
    assert_eq!((&added["after"]["value"], &added["driftedBy"]), (&"1".into(), &"kubectl-set".into()), "{found}");
    assert_eq!(found.object("Secret/login")["changes"].as_array().unwrap().len(), 2, "{found}");
    lab.ashore("status --drift --app web").exits(4).says("env[name=DEBUG]").says("kubectl-set");
    run(&mut lab.bare("status --drift -A")).says(&lab.namespace).says("Deployment/side");
    drift("deployments").fails(2, "usage");

    lab.kubectl("set env deployment/web deployment/side DEBUG-");
    lab.kubectl(r#"patch secret/login -p {"data":{"token":null}}"#);
    lab.apply(&objects, "").ok();
    drift("").ok();
}

#[test]
fn a_workload_with_no_replicas_in_its_manifest_has_drifted_once_it_is_scaled_to_zero() {
    let lab = Lab::new();
    lab.apply(&idle("web", "").replace("replicas: 0", "minReadySeconds: 0"), "--no-wait").ok();
    lab.kubectl("scale deployment/web --replicas=0");
    lab.ashore("status --drift --app shop --json").exits(4).has("/objects/0/changes/0/path", "spec.replicas");
}

#[test]
fn an_account_that_may_only_read_sees_it_too() {
    let lab = Lab::new();
    lab.kubectl("create configmap adopted --from-literal=older=key");
    lab.apply(&(idle("web", "") + &config("adopted", "a: b")), "").ok();
    let reader = lab.account("[{apiGroups: ['*'], resources: ['*'], verbs: [get, list, watch]}]");
    lab.ashore(&format!("status --drift --app shop --json {reader}")).ok();
    lab.kubectl("set image deployment/web app=other");
    lab.ashore(&format!("status --drift --app shop --json {reader}"))
        .exits(4)
        .has("/drift/0/objects/0", "Deployment/web");
}
