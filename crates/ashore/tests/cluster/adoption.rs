//! Living with kubectl, Helm, other apps and controllers.

mod kinds;

use serde_json::json;

use crate::support::{lab::*, run};

#[test]
fn fields_of_an_adopted_object_can_be_removed_and_the_plan_says_so() {
    for how in ["apply", "apply --server-side", "create"] {
        let lab = Lab::new();
        lab.write(
            "old.yaml",
            &idle(
                "web",
                &format!("{PROBE}, ports: [{{containerPort: 1}}], env: [{{name: A, value: a}}, {{name: B, value: b}}]"),
            ),
        );
        lab.kubectl(&format!("{how} -f old.yaml"));
        let same = lab.plan(&lab.read("old.yaml"), "").ok();
        assert!(same.object("Deployment/web")["changes"].is_null(), "{how}: {same}");

        let next = idle(
            "web",
            "ports: [{containerPort: 1}], env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]",
        );
        let plan = lab.plan(&next, "").ok();
        let changes = plan.object("Deployment/web")["changes"].as_array().unwrap();
        let paths: Vec<_> = changes
            .iter()
            .map(|change| change["path"].as_str().unwrap().split("[name=app].").last().unwrap())
            .collect();
        assert_eq!(paths, ["env[name=B]", "env[name=A].value", "env[name=A].valueFrom", "readinessProbe"], "{how}");
        lab.apply(&next, "").ok().warns(&[]);
        let container = &lab.get("deployment/web")["spec"]["template"]["spec"]["containers"][0];
        assert_eq!(
            (container["env"].as_array().unwrap().len(), &container["readinessProbe"]),
            (1, &json!(null)),
            "{how}"
        );
        lab.plan(&next, "--exit-code --full").ok();
    }
}

#[test]
fn a_chart_takes_over_the_fields_of_what_it_adopts_and_leaves_what_kubectl_adds_later() {
    let lab = Lab::new();
    let budget = |limit: &str| {
        let spec = format!("{{{limit}: 1, selector: {{matchLabels: {{app: web}} }} }}");
        format!("{{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {{name: web}}, spec: {spec} }}\n---\n")
    };
    lab.kubectl_apply(&(budget("maxUnavailable") + &config("settings", "old: a")), "");
    lab.chart(&(budget("minAvailable") + &config("settings", "new: a"))).release("apply", "--adopt").ok();
    assert_eq!(lab.get("pdb/web")["spec"]["minAvailable"], 1);
    assert_eq!(lab.get("configmap/settings")["data"], json!({"new": "a"}));
    lab.kubectl_apply(&config("settings", "added: a"), "");
    lab.chart(&(budget("minAvailable") + &config("settings", "new: b"))).release("apply", "").ok();
    assert_eq!(lab.get("configmap/settings")["data"], json!({"new": "b", "added": "a"}));
}

#[test]
fn adoption_restarts_nothing() {
    let lab = Lab::new();
    lab.kubectl_apply(
        &(web("v1") + &job("j", "true", "") + &service("web", "type: NodePort, ports: [{port: 80}]")),
        "",
    );
    lab.kubectl("wait job/j --for condition=Complete --timeout 3m");
    let before = lab.kubectl("get replicasets,pods,services -o jsonpath={..uid}{..nodePort}{..clusterIP}");
    let manifest = web("v1") + &job("j", "true", "") + &service("web", "type: NodePort, ports: [{port: 80}]");
    lab.apply(&manifest, "").ok().did("Job/j", "updated");
    assert_eq!(lab.kubectl("get replicasets,pods,services -o jsonpath={..uid}{..nodePort}{..clusterIP}"), before);
}

#[test]
fn a_key_that_leaves_string_data_goes_and_one_added_by_hand_stays() {
    let lab = Lab::new();
    lab.kubectl("create secret generic s --from-literal a=1 --from-literal b=1 --from-literal theirs=1");
    lab.apply(&secret("s", "a: '1', b: '1'"), "").ok();
    lab.apply(&secret("s", "a: '1'"), "").ok().changed(true);
    assert_eq!(lab.get("secret/s")["data"], json!({"a": "MQ==", "theirs": "MQ=="}));
}

#[test]
fn a_switch_to_recreate_or_on_delete_works() {
    let lab = Lab::new();
    let with = |deployment: &str, set: &str| {
        workload("Deployment", "web", "v1", &format!("replicas: 0, {deployment}"), "")
            + &workload("StatefulSet", "db", "v1", &format!("replicas: 0, {set}"), "")
    };
    lab.apply(&with("", ""), "").ok();
    lab.apply(&with("strategy: {type: Recreate}", "updateStrategy: {type: OnDelete}"), "")
        .ok()
        .did("StatefulSet/db", "updated");
    assert_eq!(lab.get("deployment/web")["spec"]["strategy"], json!({"type": "Recreate"}));
    lab.apply(&with("", ""), "").ok();
    assert_eq!(lab.get("deployment/web")["spec"]["strategy"]["type"], "RollingUpdate");
}

#[test]
fn a_controllers_field_is_a_conflict() {
    let lab = Lab::new();
    lab.apply(&config("a", "k: mine"), "").ok();
    lab.kubectl(r#"patch configmap a --field-manager some-operator -p {"data":{"k":"theirs"}}"#);
    lab.apply(&config("a", "k: mine"), "")
        .fails(1, "field-conflict")
        .says("data.k of ConfigMap/a is managed by some-operator");
    lab.apply(&config("a", "k: mine"), "--force-conflicts").ok();
    assert_eq!(lab.get("configmap/a")["data"]["k"], "mine");
}

#[test]
#[ignore = "scripts/test --all"]
fn an_autoscalers_replicas_are_left_alone() {
    let lab = Lab::new();
    let gated = |spec: &str| {
        workload("Deployment", "web", "v1", spec, "")
            .replace("terminationGrace", "schedulingGates: [{name: a}], terminationGrace")
    };
    let autoscaler = |least| {
        format!(
            "---\n{{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {{name: web}}, spec: {{minReplicas: {least}, maxReplicas: 9, \
                 scaleTargetRef: {{apiVersion: apps/v1, kind: Deployment, name: web}}}}}}\n"
        )
    };
    lab.apply(&gated("replicas: 3"), "--no-wait").ok();
    lab.apply(&(gated("minReadySeconds: 1") + &autoscaler(1)), "--no-wait").ok();
    let live = lab.get("deployment/web");
    assert_eq!(
        (&live["spec"]["replicas"], &live["metadata"]["generation"].as_u64().map(|n| n <= 3)),
        (&json!(3), &Some(true))
    );
    lab.apply(&(gated("minReadySeconds: 1") + &autoscaler(5)), "--no-wait").ok();
    eventually("it is scaled up", || lab.get("deployment/web")["spec"]["replicas"] == 5);
    lab.apply(&(gated("replicas: 2") + &autoscaler(5)), "--no-wait").ok().warns(&[]);
    assert_eq!(lab.get("deployment/web")["spec"]["replicas"], 5);

    lab.kubectl("delete hpa web");
    lab.apply(&gated("replicas: 2"), "--no-wait").ok();
    assert_eq!(lab.get("deployment/web")["spec"]["replicas"], 2);
}

#[test]
fn another_apps_object_needs_adopt_and_is_then_not_pruned_by_the_first() {
    let lab = Lab::new();
    let rest = config("a", "") + &config("b", "");
    lab.apply(&(rest.clone() + &config("shared", "")), "").ok();
    lab.write("other.yaml", &config("shared", ""));
    lab.ashore("apply other.yaml --app other --json").fails(1, "owned-elsewhere").says("app shop");
    lab.ashore("apply other.yaml --json").fails(1, "owned-elsewhere");
    lab.ashore("apply other.yaml --app other --adopt").ok();
    lab.apply(&rest, "").ok().did("ConfigMap/shared", "kept");
    assert!(lab.get("configmap/shared").is_object());
}

#[test]
fn a_second_record_for_the_same_objects_is_refused() {
    let (lab, elsewhere) = (Lab::new(), Lab::new());
    lab.apply(&config("a", "").replace("{name", "{namespace: $NS, name"), "").ok();
    let second = run(&mut lab.bare(&format!("apply app.yaml --app shop --json -n {}", elsewhere.namespace)));
    second.fails(1, "owned-elsewhere").says(&format!("pass -n {}", lab.namespace));
    assert_eq!(elsewhere.kubectl("get secrets -o name"), "");
}

#[test]
fn a_helm_releases_object_needs_adopt() {
    let lab = Lab::new();
    lab.write("chart/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}");
    lab.write("chart/templates/a.yaml", &config("a", "k: old, gone: x"));
    run(&mut lab.program("helm", "install legacy chart -n $NS")).ok();
    lab.apply(&config("a", "k: new"), "").fails(1, "owned-elsewhere").says("Helm release legacy");
    lab.apply(&config("a", "k: new"), "--adopt").ok();
    assert_eq!(lab.get("configmap/a")["data"], json!({"k": "new"}));
    lab.apply(&config("a", "k: newer"), "").ok();
}

#[test]
fn a_variable_that_another_deploy_tool_wrote_leaves_with_the_source() {
    let lab = Lab::new();
    let tools = [
        ("argocd-controller", ""),
        ("argocd-controller", "--server-side"),
        ("kustomize-controller", "--server-side"),
        ("helm-controller", ""),
        ("Terraform", "--server-side"),
        ("HashiCorp", ""),
        ("pulumi-kubernetes-0a1b2c3d", "--server-side"),
        ("kapp", ""),
    ];
    let mut source = String::new();
    for (index, (manager, how)) in tools.iter().enumerate() {
        let old = idle(&format!("w{index}"), "env: [{name: A, value: old}, {name: GONE, value: x}]");
        lab.kubectl_apply(&old, &format!("--field-manager {manager} {how}"));
        source += &idle(&format!("w{index}"), "env: [{name: A, value: new}]");
    }
    lab.plan(&source, "").ok().says("env[name=GONE]");
    lab.apply(&source, "").ok().warns(&[]);
    for (index, tool) in tools.iter().enumerate() {
        let container = &lab.get(&format!("deployment/w{index}"))["spec"]["template"]["spec"]["containers"][0];
        assert_eq!(container["env"], json!([{"name": "A", "value": "new"}]), "{tool:?}");
    }
    lab.apply(&source, "--full").ok().changed(false);
}

#[test]
fn what_a_tool_has_only_added_to_an_object_stays() {
    let lab = Lab::new();
    let merged = |data| annotated(&config("merged", data), "kustomize.toolkit.fluxcd.io/ssa: Merge");
    lab.kubectl_apply(&merged("a: one, gone: x"), "--server-side --field-manager kustomize-controller");
    lab.kubectl_apply(&config("merged", "added: x"), "--server-side");
    lab.kubectl_apply(&config("filled", "a: one, added: x"), "--server-side --field-manager Terraform");
    let source = |value: &str| {
        config("patched", &format!("a: {value}"))
            + &config("filled", &format!("a: {value}, added: ''"))
            + &merged("a: two")
    };
    lab.apply(&source("one"), "").ok();
    lab.kubectl_apply(&config("patched", "added: x"), "--server-side --field-manager Terraform");
    lab.apply(&source("two"), "").ok();
    for name in ["patched", "filled", "merged"] {
        assert_eq!(lab.get(&format!("configmap/{name}"))["data"], json!({"a": "two", "added": "x"}), "{name}");
    }
}
