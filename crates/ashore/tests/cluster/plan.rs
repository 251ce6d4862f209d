use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{lab::*, repository};

#[test]
fn a_plan_shows_each_field_and_writes_nothing() {
    let lab = Lab::new();
    let gated = |tag| web(tag).replace("terminationGrace", "schedulingGates: [{name: a}], terminationGrace");
    let file = |middle| format!(r#"app.conf: "1\n2\n3\n{middle}\n5\n6\n7\n""#);
    let before = [
        gated("v1"),
        config("file", &file("4")),
        secret("s", "a: old-value, b: same"),
        config("gone", ""),
        config("drifted", "k: v"),
    ]
    .concat();
    lab.apply(&before, "--no-wait").ok();
    lab.plan(&before, "--exit-code").ok().changed(false).warns(&[]);
    lab.kubectl(r#"patch configmap drifted -p {"data":{"k":"x"}}"#);

    let after = [
        gated("v2"),
        config("file", &file("four")),
        secret("s", "a: new-value, b: same"),
        config("new", "k: v"),
        config("drifted", "k: v"),
    ]
    .concat();
    let versions = || lab.kubectl("get configmaps,secrets,leases -o jsonpath={.items[*].metadata.resourceVersion}");
    let untouched = versions();
    lab.plan(&after, "--exit-code").exits(4).changed(true).did("ConfigMap/gone", "deleted");
    insta::assert_snapshot!(lab.ashore("plan app.yaml --app shop").ok().stdout.replace(&lab.namespace, "NS"));
    insta::assert_snapshot!(
        "markdown",
        lab.ashore("apply app.yaml --app shop --dry-run -o markdown").ok().stdout.replace(&lab.namespace, "NS")
    );
    lab.ashore("plan app.yaml --app shop --color always").says("\x1b[32m");
    assert_eq!(versions(), untouched);
}

#[test]
fn a_plan_works_before_the_namespace_and_the_crd_exist() {
    let lab = Lab::without_namespace();
    let plan = lab
        .plan(&(namespace() + &definition() + &widget("w") + &config("a", "")), "--strict")
        .ok()
        .did("Widget/w", "created");
    assert!(
        plan.object("ConfigMap/a")["unchecked"].is_string() && plan.object("Widget/w")["unchecked"].is_string(),
        "{plan}"
    );
    assert!(lab.get("namespace/$NS").is_null());
}

#[test]
fn a_read_only_account_gets_an_unchecked_plan() {
    let lab = Lab::new();
    let manifest = |env| {
        idle("web", &format!("{PROBE}, resources: {{limits: {{cpu: 0.5}}}}, env: [{env}]"))
            + &service("web", "ports: [{port: 80}]")
    };
    lab.apply(&manifest("{name: A, value: a}, {name: B}"), "").ok();
    let viewer = lab.account("[{apiGroups: ['', apps], resources: [services, deployments], verbs: [get, list]}]");
    lab.plan(&manifest("{name: A, value: a}, {name: B}"), &viewer).ok().changed(false);
    let plan = lab
        .plan(&(manifest("{name: A, value: z}") + &secret("s", "")), &viewer)
        .ok()
        .warns(&["forbidden"])
        .did("Secret/s", "skipped");
    let deployment = plan.object("Deployment/web");
    assert_eq!(
        (deployment["changes"].as_array().unwrap().len(), deployment["unchecked"].is_string()),
        (2, true),
        "{plan}"
    );
}

#[test]
fn a_saved_plan_is_carried_out_exactly_or_refused() {
    let lab = Lab::new();
    let rest = config("b", "") + &config("c", "");
    lab.apply(&(config("a", "k: '1'") + &config("gone", "") + &rest), "").ok();
    lab.plan(&(config("a", "k: '2'") + &rest), "--out saved").ok();
    assert_eq!(lab.path("saved").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    lab.kubectl("annotate configmap a edited=yes");
    lab.ashore("apply --plan saved --json").fails(1, "plan-stale").changed(false);
    lab.kubectl("annotate configmap a edited-");
    lab.kubectl("annotate configmap gone edited=yes");
    lab.ashore("apply --plan saved --json").fails(1, "plan-stale");
    lab.kubectl("annotate configmap gone edited-");

    lab.write("app.yaml", "this is no longer what was reviewed");
    lab.ashore("apply --plan saved --json").ok().did("ConfigMap/a", "updated").did("ConfigMap/gone", "deleted");
    assert_eq!(lab.get("configmap/a")["data"], json!({"k": "2"}));
    lab.ashore("apply --plan saved --json").fails(1, "plan-stale");
    lab.ashore("apply --plan app.yaml --json").fails(2, "unreadable-source");
}

#[test]
#[ignore = "scripts/test --all"]
fn foresight_has_the_codes_and_lines_of_a_failed_deploy() {
    for case in [
        "claim-unbound",
        "configmap-volume-missing",
        "field-misspelt",
        "image-name-invalid",
        "no-matching-node",
        "pod-security",
        "quota-exceeded",
        "secret-key-missing",
        "secret-missing",
        "selector-changed",
        "service-account-missing",
        "too-much-cpu",
    ] {
        let lab = Lab::new();
        let read = |name: &str| std::fs::read_to_string(repository().join("tests/scenarios").join(case).join(name));
        let expect: serde_json::Value = serde_json::from_str(&read("expect.json").unwrap()).unwrap();
        lab.kubectl("label namespace $NS pod-security.kubernetes.io/enforce=baseline");
        read("before.yaml").iter().for_each(|before| lab.kubectl_apply(before, ""));
        let plan = lab.plan(&read("deploy.yaml").unwrap(), "--strict").exits(1);
        let finding = plan
            .findings()
            .iter()
            .find(|finding| finding["code"] == expect["code"])
            .unwrap_or_else(|| panic!("{case}: {plan}"));
        assert!(expect["line"].is_null() || finding["source"]["line"] == expect["line"], "{case}: {plan}");
    }
}

#[test]
fn a_plan_counts_the_deploy_as_present_and_keeps_what_that_uses() {
    let lab = Lab::new();
    let reader = workload("Deployment", "web", "v1", "", "envFrom: [{configMapRef: {name: c}}]");
    let to = |app: &str| service("web", &format!("selector: {{app: {app}}}, ports: [{{port: 80}}]"));
    let whole = reader.clone() + &config("c", "") + &to("web");
    lab.plan(&whole, "--strict").ok();
    lab.apply(&whole, "--no-wait").ok();
    lab.plan(&(reader + &to("wbe")), "").ok().warns(&["selector-matches-nothing", "still-in-use"]);
}

#[test]
fn foresight_does_not_miss_what_a_job_or_an_operator_will_make() {
    let lab = Lab::new();
    let reads = "envFrom: [{secretRef: {name: tls}}]";
    let reader = workload("Deployment", "web", "v1", "", reads);
    for script in ["kubectl create secret generic tls", "certgen --secret-name=tls"] {
        lab.plan(&(reader.clone() + &job("j", script, "")), "--strict").ok();
    }
    let needy = job("j", "check-secret tls", "").replace("name: app,", &format!("name: app, {reads},"));
    for other in [job("j", "migrate tls", ""), job("j", "certgen --secret-name=tls-ca", ""), needy] {
        lab.plan(&(reader.clone() + &other), "").ok().warns(&["missing-secret"]);
    }

    let beside = definition() + &widget("db") + &widget("web") + &web("v1");
    let to = |labels: &str| beside.clone() + &service("s", &format!("selector: {{{labels}}}, ports: [{{port: 80}}]"));
    lab.plan(&to("instance: db, role: primary"), "--strict").ok();
    for labels in ["instance: bd", "app: web, role: primary"] {
        lab.plan(&to(labels), "").ok().warns(&["selector-matches-nothing"]);
    }
}

#[test]
fn foresight_names_missing_permissions_and_a_long_pre_stop() {
    let lab = Lab::new();
    lab.apply(&(config("a", "") + &config("b", "") + &config("gone", "")), "").ok();
    let no_deletes = lab.account("[{apiGroups: ['*'], resources: ['*'], verbs: [get, list, create, patch]}]");
    let slow = workload("Deployment", "web", "v1", "", "lifecycle: {preStop: {exec: {command: [sh, -c, 'sleep 5']}}}");
    let plan = lab.plan(&(config("a", "") + &config("b", "") + &slow), &no_deletes).ok();
    plan.warns(&["forbidden", "prestop-too-long"]).says("could not delete configmaps");
}
