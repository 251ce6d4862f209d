//! Good deploys, on a cluster where others write too.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};

use crate::{
    meddler::{Fate, Meddler},
    support::lab::*,
};

fn patch_as(lab: &Lab, manager: &str, object: &str, patch: Value) {
    let kind = if patch.is_array() { "json" } else { "strategic" };
    lab.kubectl(&format!("patch {object} --field-manager {manager} --type {kind} -p {patch}"));
}

#[track_caller]
fn is_left_alone(lab: &Lab, manifest: &str) {
    lab.plan(manifest, "").ok().changed(false);
    lab.apply(manifest, "").ok().warns(&[]).changed(false);
    lab.apply(manifest, "--no-preflight --force-conflicts").ok().warns(&[]).changed(false);
}

#[test]
fn the_rules_of_an_aggregated_role_are_the_controllers() {
    let lab = Lab::new();
    let role = |name: &str, rest: &str| {
        format!(
            "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {{name: $NS-{name}, labels: {{$NS: {name}}}}}\n{rest}\n"
        )
    };
    let whole = role("whole", "aggregationRule: {clusterRoleSelectors: [{matchLabels: {$NS: part}}]}\nrules: []");
    let manifest = whole + &role("part", "rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]");
    lab.apply(&manifest, "").ok();
    let has_rules = || lab.get("clusterrole/$NS-whole")["rules"][0]["verbs"] == json!(["get"]);
    eventually("the rules are aggregated", has_rules);
    is_left_alone(&lab, &manifest);
    lab.apply(&annotated(&manifest, "a: b"), "").ok().warns(&[]).changed(true);
    assert!(has_rules());
    lab.ashore("delete --app shop --yes").ok();
}

#[test]
fn a_selector_keeps_the_hash_of_a_rollout_and_takes_other_changes() {
    let lab = Lab::new();
    let selecting = |app: &str| service("web", &format!("selector: {{app: {app}}}, ports: [{{port: 80}}]"));
    lab.apply(&selecting("web"), "").ok();
    patch_as(
        &lab,
        "rollouts-controller",
        "service/web",
        json!({"spec": {"selector": {"rollouts-pod-template-hash": "abc"}}}),
    );
    is_left_alone(&lab, &selecting("web"));
    lab.apply(&selecting("other"), "").ok().warns(&[]).changed(true);
    is_left_alone(&lab, &selecting("other"));
    assert_eq!(
        lab.get("service/web")["spec"]["selector"],
        json!({"app": "other", "rollouts-pod-template-hash": "abc"})
    );

    patch_as(&lab, "kubectl-edit", "service/web", json!({"spec": {"selector": {"app": "edited"}}}));
    lab.apply(&selecting("other"), "").ok().warns(&["drift"]);
    assert_eq!(
        lab.get("service/web")["spec"]["selector"],
        json!({"app": "other", "rollouts-pod-template-hash": "abc"})
    );
}

#[test]
fn a_webhook_keeps_its_injected_ca_and_the_exemptions_of_aks() {
    let lab = Lab::new();
    let hook = |value: &str| {
        format!(
            "apiVersion: admissionregistration.k8s.io/v1\nkind: ValidatingWebhookConfiguration\nmetadata: {{name: $NS}}\nwebhooks: [{{\
             name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {{url: 'https://a.invalid', caBundle: Cg==}}, \
             namespaceSelector: {{matchLabels: {{$NS: {value}}}}}}}]"
        )
    };
    let (object, exempt) = (
        "validatingwebhookconfiguration/$NS",
        |key, value| json!({"key": key, "operator": "NotIn", "values": [value]}),
    );
    let added = json!([exempt("control-plane", "true"), exempt("kubernetes.azure.com/managedby", "aks")]);
    lab.apply(&hook("one"), "").ok();
    patch_as(
        &lab,
        "admissionsenforcer",
        object,
        json!([{"op": "add", "path": "/webhooks/0/namespaceSelector/matchExpressions", "value": added}]),
    );
    patch_as(
        &lab,
        "cainjector",
        object,
        json!([{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": "Y2E="}]),
    );
    is_left_alone(&lab, &hook("one"));
    lab.apply(&hook("two"), "").ok().warns(&[]).changed(true);
    is_left_alone(&lab, &hook("two"));
    let live = &lab.get(object)["webhooks"][0];
    assert_eq!(live["namespaceSelector"], json!({"matchLabels": {&lab.namespace: "two"}, "matchExpressions": added}));
    assert_eq!(live["clientConfig"]["caBundle"], "Y2E=");
    lab.ashore("delete --app shop --yes").ok();
}

#[test]
fn an_ignored_field_is_set_at_creation_and_then_left() {
    let lab = Lab::new();
    let ignore = "ashore.dev/ignore: 'spec.template.spec.containers[*].image, spec.minReadySeconds'";
    let app = |tag: &str, seconds: u8, value: &str| {
        annotated(
            &workload(
                "Deployment",
                "web",
                tag,
                &format!("replicas: 0, minReadySeconds: {seconds}"),
                &format!("env: [{{name: A, value: {value}}}]"),
            ),
            ignore,
        )
    };
    let state = || lab.kubectl("get deploy/web -o jsonpath={..image},{.spec.minReadySeconds},{..env[0].value}");
    lab.apply(&app("v1", 1, "a"), "").ok();
    patch_as(
        &lab,
        "image-updater",
        "deploy/web",
        json!([{"op": "add", "path": "/spec/template/spec/containers/0/image", "value": "theirs"}]),
    );
    is_left_alone(&lab, &app("v1", 1, "a"));
    lab.apply(&app("v2", 2, "b"), "").ok().warns(&[]).changed(true);
    assert_eq!(state(), "theirs,1,b");
    lab.apply(&app("v2", 2, "b").replace(ignore, ""), "").fails(1, "field-conflict").says("ashore.dev/ignore");
    lab.apply(&annotated(&config("a", ""), "ashore.dev/ignore: 'data[a'"), "")
        .fails(2, "invalid-manifest")
        .points_at("app.yaml:4");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_restart_during_the_wait_is_followed_and_an_undo_is_not() {
    let lab = Lab::new();
    let held = |more: &str| {
        workload(
            "Deployment",
            "web",
            "v1",
            "",
            &format!("{PROBE}, envFrom: [{{configMapRef: {{name: late}}}}], {more}"),
        )
    };
    let start = |manifest: &str| {
        lab.write("app.yaml", manifest);
        let mut deploy = lab.start("apply app.yaml --app shop --json --tolerate missing-configmap");
        deploy.until("missing-configmap");
        deploy
    };
    let mut deploy = start(&held("env: [{name: OLD, value: a}]"));
    lab.kubectl("rollout restart deploy/web");
    lab.kubectl("set env deploy/web STAKATER_LATE_CONFIGMAP=1");
    lab.kubectl_apply(&config("late", ""), "");
    deploy.finish().ok().says("that revision was followed");

    lab.kubectl("delete configmap late");
    let mut deploy = start(&held(""));
    lab.kubectl("rollout undo deploy/web");
    deploy.finish().fails(1, "superseded");
}

#[test]
fn a_variable_that_is_there_twice_is_a_warning() {
    let lab = Lab::new();
    let manifest = idle("web", "env: [{name: A, value: first},\n    {name: A, value: last}]");
    lab.kubectl_apply(&manifest.replace("name: web}\nspec", "name: adopted}\nspec"), "");
    let both = manifest.clone() + &manifest.replace("name: web}\nspec", "name: adopted}\nspec");
    lab.plan(&both, "").ok().warns(&["duplicate-key"]).points_at("app.yaml:11");
    lab.apply(&both, "").ok().warns(&["duplicate-key"]);
    lab.apply(&both, "--full").ok().changed(false);
    assert_eq!(lab.kubectl("get deploy -o jsonpath={..env[*].value}"), "last last");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_job_with_a_generated_name_runs_once_for_each_change() {
    let lab = Lab::new();
    let app = |script: &str| {
        job("x", script, "").replace("name: x}", "generateName: migrate-}")
            + &annotated(&config("next", ""), "ashore.dev/after: Job/migrate-")
    };
    lab.apply(&app("true"), "").ok();
    let first = lab.names("jobs");
    assert!(first[0].starts_with("job.batch/migrate-"));
    lab.apply(&app("true"), "").ok().changed(false);
    lab.apply(&app("exit 0"), "").ok();
    assert!(lab.names("jobs").len() == 1 && lab.names("jobs") != first);
    lab.apply(&app("exit 3"), "").fails(1, "job-failed");
}

#[test]
fn a_binding_of_the_same_deploy_may_admit_its_pods() {
    let lab = Lab::new();
    let may_use = "authorizer.serviceAccount(request.namespace, 'default').group('security.openshift.io')\
                   .resource('securitycontextconstraints').namespace(request.namespace).check('use').allowed()";
    let policy = format!(
        "apiVersion: admissionregistration.k8s.io/v1\nkind: ValidatingAdmissionPolicy\nmetadata: {{name: $NS}}\nspec:\n  matchConstraints:\n    \
         namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: $NS}}}}\n    \
         resourceRules: [{{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}}]\n  \
         validations: [{{expression: \"{may_use}\", message: unable to validate against any security context constraint}}]\n---\n\
         apiVersion: admissionregistration.k8s.io/v1\nkind: ValidatingAdmissionPolicyBinding\nmetadata: {{name: $NS}}\n\
         spec: {{policyName: $NS, validationActions: [Deny]}}"
    );
    lab.kubectl_apply(&policy, "");
    eventually("the policy is in force", || lab.plan(&web("v1"), "").codes("error") == ["admission-denied"]);
    let head = |kind| format!("---\napiVersion: rbac.authorization.k8s.io/v1\nkind: {kind}\nmetadata: {{name: scc}}\n");
    let grant = head("Role")
        + "rules: [{apiGroups: [security.openshift.io], resources: [securitycontextconstraints], verbs: [use]}]\n"
        + &head("RoleBinding")
        + "subjects: [{kind: ServiceAccount, name: default}]\nroleRef: {kind: Role, name: scc, apiGroup: rbac.authorization.k8s.io}\n";
    lab.write("grant.yaml", &grant);
    lab.write(
        "ashore.yaml",
        "name: shop\nsteps:\n- {name: grant, manifest: grant.yaml}\n- {name: web, manifest: app.yaml}",
    );
    lab.ashore("plan --strict").ok();
    lab.apply(&(web("v1") + &grant), "").ok();
    lab.kubectl("delete validatingadmissionpolicy,validatingadmissionpolicybinding $NS");
}

#[test]
fn a_lost_race_for_a_quota_is_run_again() {
    let lab = Lab::new();
    let writes = AtomicUsize::new(0);
    let lost = json!({
        "kind": "Status", "reason": "Conflict", "details": {"name": "q", "kind": "resourcequotas"},
        "message": "Operation cannot be fulfilled on resourcequotas \"q\": the object has been modified",
    });
    let _meddler = Meddler::before(&lab, move |request| {
        let counts = request.starts_with("PATCH") || request.starts_with("POST");
        if counts && !writes.fetch_add(1, SeqCst).is_multiple_of(3) {
            Fate::Answer(409, lost.clone())
        } else {
            Fate::Pass
        }
    });
    lab.apply(&(config("a", "k: old") + &secret("b", "")), "").ok();
    lab.apply(&(config("a", "k: new") + &secret("b", "")), "").ok();
    lab.ashore("rollback --app shop").ok();
    assert_eq!(lab.get("configmap/a")["data"]["k"], "old");
}

#[test]
#[ignore = "scripts/test --all"]
fn what_a_killed_run_wrote_is_not_drift() {
    let lab = Lab::new();
    let app = |value: &str| {
        config("a", &format!("k: {value}")) + &job("hold", if value == "old" { "true" } else { "exit 0" }, "")
    };
    lab.apply(&app("old"), "").ok();
    lab.write("app.yaml", &app("new"));
    lab.start("apply app.yaml --app shop").until("updated ConfigMap/a").kill();
    lab.plan(&app("old"), "").ok().changed(true).never_says("drifted");
    lab.apply(&app("old"), "").ok().warns(&[]).did("ConfigMap/a", "updated");
}

#[test]
fn a_delete_is_run_again_in_a_namespace_that_is_on_its_way_out() {
    let lab = Lab::without_namespace();
    lab.apply(&(namespace() + &config("a", "")), "").ok();
    // Finalizers keep the record and the namespace there, as slow pods would.
    let finalizers = |list: &str| {
        lab.kubectl(&format!("patch secret ashore.shop --type merge -p {{\"metadata\":{{\"finalizers\":[{list}]}}}}"))
    };
    finalizers("\"example.com/hold\"");
    lab.start("delete --app shop --yes --delete-data").until("deleted Namespace/").signal("INT").finish().exits(130);
    lab.run("apply", &config("b", ""), "").fails(1, "stuck-terminating");
    let mut again = lab.start("delete --app shop --yes --delete-data --json");
    again.until("deleted Namespace/");
    finalizers("");
    again.finish().ok();
}
