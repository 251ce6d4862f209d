use serde_json::json;

use crate::support::{Running, lab::*, run};

#[test]
fn a_second_run_writes_nothing_and_asks_about_no_single_object() {
    let lab = Lab::new();
    let manifest: String = (0..20).map(|n| config(&format!("c{n}"), "k: v") + &idle(&format!("d{n}"), "")).collect();
    lab.apply(&manifest, "").ok().changed(true).did("ConfigMap/c0", "created");
    let second = lab
        .apply(&manifest, "-v")
        .ok()
        .changed(false)
        .did("Deployment/d0", "unchanged")
        .never_says("dryRun")
        .never_says("configmaps/");
    assert_eq!((second.writes(), &second.json["revision"]), (vec![], &json!(1)));
    let full = lab.apply(&manifest, "-v --full").ok().changed(false);
    assert_eq!((full.stderr.matches("dryRun").count(), full.writes()), (40, vec![]));
}

#[test]
fn without_an_app_nothing_is_kept_and_nothing_is_written_twice() {
    let lab = Lab::new();
    let claims = "volumeClaimTemplates: [{metadata: {name: d}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1}}}}]";
    let manifest = config("a", "") + &workload("StatefulSet", "db", "v1", &format!("replicas: 0, {claims}"), "");
    let apply = || Running::start(&mut lab.command("apply - --json -v"), manifest.as_bytes()).finish().ok();
    apply().changed(true);
    assert_eq!(apply().changed(false).writes(), [""; 0]);
    assert_eq!(lab.kubectl("get secrets,leases -o name"), "");
}

#[test]
fn a_change_behind_its_back_is_found() {
    let lab = Lab::new();
    let manifest = config("edited", "k: v")
        + &config("emptied", "k: v")
        + &config("deleted", "k: v")
        + &config("added-to", "k: v");
    lab.apply(&manifest, "").ok();
    lab.kubectl(r#"patch configmap edited -p {"data":{"k":"other"}}"#);
    lab.kubectl(r#"patch configmap emptied -p {"data":{"k":null}}"#);
    lab.kubectl(r#"patch configmap added-to -p {"data":{"theirs":"x"}}"#);
    lab.kubectl("delete configmap deleted");
    let run =
        lab.apply(&manifest, "").ok().warns(&["drift"]).says("took back data.k of ConfigMap/edited from kubectl-patch");
    run.did("ConfigMap/emptied", "updated").did("ConfigMap/deleted", "created").did("ConfigMap/added-to", "unchanged");
    assert_eq!(lab.get("configmap/edited")["data"], json!({"k": "v"}));
    assert_eq!(lab.get("configmap/added-to")["data"], json!({"k": "v", "theirs": "x"}));
}

#[test]
fn a_new_namespace_crd_and_instance_go_in_one_run() {
    let lab = Lab::without_namespace();
    let pod = format!(
        "---\n{{apiVersion: v1, kind: Pod, metadata: {{name: p}}, spec: {{serviceAccountName: own, containers: [{{name: a, image: '{IMAGE}:v1'}}]}}}}\n"
    );
    let account = "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: own}}\n";
    let manifest = (pod + account + &widget("w") + &config("a", ""))
        .replace("metadata: {name", "metadata: {namespace: $NS, name")
        + &definition()
        + &namespace();
    lab.write("app.yaml", &manifest);
    let apply = || run(&mut lab.bare("apply app.yaml --app shop --json --no-wait")).ok();
    apply().did("Widget/w", "created").did("Pod/p", "created");
    apply().changed(false);
    assert!(lab.get("secret/ashore.shop").is_object(), "the record is in the declared namespace");
}

#[test]
fn writes_are_ordered_by_what_needs_what() {
    let lab = Lab::new();
    let webhook = "---\n{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: $NS}}\n";
    let binding = "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: r}, roleRef: {kind: Role, name: r}}\n";
    let role = "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r}}\n";
    let run = lab.apply(&[webhook, &idle("web", ""), binding, role, &config("a", "")].concat(), "-v").ok();
    let position = |path| run.writes().iter().position(|line| line.contains(path)).unwrap();
    let order =
        ["/leases", "/secrets", "/roles/", "/rolebindings/", "/deployments/", "/validatingwebhook"].map(position);
    assert!(order.is_sorted() && position("/configmaps/") < position("/deployments/"), "{run}");
}

#[test]
fn all_errors_come_together_with_their_lines_before_any_write() {
    let lab = Lab::new();
    let manifest = [
        config("fine", ""),
        config("number", "k: 1"),
        idle("typo", "imagePulPolicy: Always"),
        service("port", "ports: [{port: 70000}]"),
        "---\n{apiVersion: apps/v1beta1, kind: Deployment, metadata: {name: old}}\n".into(),
        idle("twice", "ports: [{name: a, containerPort: 80}, {name: b, containerPort: 80}]"),
    ];
    let run = lab
        .apply(&manifest.concat(), "-v")
        .exits(1)
        .changed(false)
        .did("ConfigMap/fine", "skipped")
        .did("Service/port", "failed");
    let run = run
        .says(r#"did you mean \"imagePullPolicy\""#)
        .says("serves Deployment as apps/v1")
        .says("put the value in quotes")
        .says("twice");
    let mut lines: Vec<_> = run.findings().iter().map(|finding| finding["source"]["line"].as_u64().unwrap()).collect();
    lines.sort_unstable();
    assert_eq!((lines, run.writes()), (vec![10, 20, 26, 26, 28, 38], vec![]), "{run}");
}

#[test]
fn no_preflight_sends_no_dry_run_and_still_tells_what_changed() {
    let lab = Lab::new();
    lab.kubectl_apply(&config("edited", "k: theirs"), "");
    lab.write("app.yaml", &(config("a", "k: v") + &config("edited", "k: v")));
    lab.ashore("apply app.yaml --json -v --no-preflight")
        .ok()
        .never_says("dryRun")
        .did("ConfigMap/a", "created")
        .did("ConfigMap/edited", "updated");
    lab.ashore("apply app.yaml --json --no-preflight").ok().changed(false);
}

#[test]
fn a_missing_namespace_is_one_finding_or_is_created() {
    let lab = Lab::without_namespace();
    let manifest = config("a", "") + &config("b", "");
    assert_eq!(lab.apply(&manifest, "").fails(1, "missing-namespace").findings().len(), 1);
    lab.plan(&manifest, "--create-namespace").ok().did("ConfigMap/a", "created");
    lab.apply(&manifest, "--create-namespace").ok().did("ConfigMap/b", "created");
    lab.apply(&manifest, "--create-namespace").ok().changed(false);
}

#[test]
fn the_same_object_by_way_of_the_default_namespace_is_an_error() {
    let lab = Lab::new();
    let twice = config("a", "") + &config("a", "").replace("{name", "{namespace: $NS, name");
    lab.apply(&twice, "").fails(2, "invalid-manifest").says("app.yaml:4 and at app.yaml:9");
}

#[test]
fn an_exported_object_and_awkward_text_arrive_as_written() {
    let lab = Lab::new();
    lab.kubectl_apply(&idle("web", ""), "");
    let exported = lab.kubectl("get deployment web -o yaml");
    lab.kubectl("delete deployment web");
    lab.apply(&(exported + &config("text", r#"k: "a\u0085b\u2028c\x7f😀""#)), "").ok();
    assert_eq!(lab.get("configmap/text")["data"]["k"], "a\u{85}b\u{2028}c\u{7f}😀");
}

#[test]
fn server_warnings_are_shown() {
    let lab = Lab::new();
    lab.kubectl("label namespace $NS pod-security.kubernetes.io/warn=restricted");
    lab.apply(&idle("web", ""), "").ok().warns(&["server-warning"]).says("would violate PodSecurity");
}

#[test]
fn ctrl_c_says_what_was_written_and_frees_the_lock() {
    let lab = Lab::new();
    lab.write("app.yaml", &(config("a", "") + &web("absent")));
    let stopped = lab.start("apply app.yaml --app shop --json").until("image-not-found").signal("INT").finish();
    stopped.fails(130, "interrupted").warns(&["image-not-found"]).says("written: ConfigMap/a and Deployment/web");
    assert_eq!(lab.kubectl("get leases -o name"), "");
    assert_eq!(lab.ashore("history --app shop --json").ok().json["revisions"][0]["outcome"], "interrupted");
}

#[test]
fn a_failure_says_what_changed_and_what_still_serves() {
    let lab = Lab::new();
    lab.apply(&web("v1"), "").ok();
    let run = lab
        .apply(&web("absent"), "--grace 1s")
        .fails(1, "image-not-found")
        .says("the previous revision is still serving");
    assert_eq!(run.findings()[0]["changed"], json!(["image :v1 → :absent"]));
    lab.apply(&web("absent"), "--grace 1s").fails(1, "image-not-found").changed(false);
}

#[test]
#[ignore = "scripts/test --all"]
fn fail_on_and_tolerate_move_a_code() {
    let lab = Lab::new();
    let huge = workload("Deployment", "web", "v1", "", "resources: {requests: {cpu: 500}}");
    lab.apply(&huge, "--fail-on insufficient-resources --grace 1s --timeout 1h")
        .fails(1, "insufficient-resources")
        .says(" free of ");
    lab.write("app.yaml", &workload("Deployment", "web", "v1", "", "command: [absent]"));
    let mut deploy = lab.start("apply app.yaml --app shop --json --tolerate command-not-found --grace 0 --timeout 1h");
    deploy.until("command-not-found").until("CrashLoopBackOff").signal("TERM").finish().exits(143);
}

#[test]
fn another_template_supersedes_a_deploy_and_scaling_does_not() {
    let lab = Lab::new();
    let container = "env: [{name: A, value: '0'}], readinessProbe: {tcpSocket: {port: 1}}";
    lab.write("app.yaml", &workload("Deployment", "web", "v1", "", container));
    let mut deploy = lab.start("apply app.yaml --json");
    deploy.until("0/1 ready");
    lab.kubectl("scale deployment web --replicas 2");
    deploy.until("0/2 ready");
    lab.kubectl("set env deployment/web A=1");
    deploy.finish().fails(1, "superseded");
}

#[test]
fn changed_configuration_warns_or_restarts() {
    let lab = Lab::new();
    let reader = |name| {
        workload(
            "Deployment",
            name,
            "v1",
            "",
            &format!("{PROBE}, env: [{{name: A, valueFrom: {{configMapKeyRef: {{name: c, key: a}}}}}}]"),
        )
    };
    let manifest = |data| config("c", data) + &reader("web");
    lab.apply(&manifest("a: '1', b: '1'"), "").ok();
    lab.kubectl_apply(&reader("neighbour"), "");
    lab.apply(&manifest("a: '1', b: '2'"), "").ok().warns(&[]);
    lab.plan(&manifest("a: '2'"), "").ok().warns(&["stale-config"]);
    lab.apply(&manifest("a: '2'"), "").ok().warns(&["stale-config"]).says("Deployment/neighbour reads ConfigMap/c");
    lab.apply(&manifest("a: '3'"), "--restart")
        .ok()
        .warns(&[])
        .did("Deployment/web", "updated")
        .did("Deployment/neighbour", "updated");
    eventually("the new value", || lab.kubectl("exec deployment/web -- env").contains("\nA=3\n"));
    lab.apply(&manifest("a: '3'"), "--restart --full").ok().changed(false);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_record_may_be_larger_than_one_secret() {
    let lab = Lab::new();
    let noise = |seed| {
        std::iter::repeat_with({
            let mut random = fastrand::Rng::with_seed(seed);
            move || random.alphanumeric()
        })
        .take(700_000)
        .collect::<String>()
    };
    let manifest =
        |seed: u64| (0..3).map(|n| config(&format!("c{n}"), &format!("k: x{}", noise(seed + n)))).collect::<String>();
    lab.apply(&manifest(0), "").ok();
    lab.apply(&manifest(10), "-q").ok();
    lab.ashore("rollback --app shop").ok();
    assert!(lab.get("configmap/c2")["data"]["k"] == format!("x{}", noise(2)));
}

#[test]
fn a_quota_that_the_same_deploy_raises_is_no_obstacle() {
    let lab = Lab::new();
    let quota = |most: u8| {
        format!(
            "---\n{{apiVersion: v1, kind: ResourceQuota, metadata: {{name: q}}, spec: {{hard: {{services: {most}}}}}}}\n"
        )
    };
    let entry = service("web", "ports: [{port: 1}]");
    lab.apply(&quota(0), "").ok();
    lab.apply(&(quota(0) + &entry), "--no-wait").fails(1, "quota-exceeded");
    lab.apply(&(quota(1) + &entry), "--no-wait").ok().did("Service/web", "created");
}

#[test]
fn a_bare_pod_is_judged_by_its_new_image() {
    let lab = Lab::new();
    let pod = |tag: &str| {
        let container = format!("{{name: app, image: '{IMAGE}:{tag}', {PROBE}}}");
        format!(
            "{{apiVersion: v1, kind: Pod, metadata: {{name: web}}, spec: {{terminationGracePeriodSeconds: 2, containers: [{container}]}}}}"
        )
    };
    lab.apply(&pod("v1"), "").ok();
    lab.apply(&pod("v2"), "").ok();
    assert_eq!(lab.get("pod/web")["status"]["containerStatuses"][0]["restartCount"], 1);
    lab.apply(&pod("no-such-tag"), "--grace 3s").fails(1, "image-not-found").never_says("exits-immediately");
    lab.apply(&pod("v3"), "").ok();
}

#[test]
fn a_broken_rollout_that_someone_stops_does_not_pass() {
    let lab = Lab::new();
    for (name, patch, change) in [("a", r#"{"replicas":0}"#, "scaled to zero"), ("b", r#"{"paused":true}"#, "paused")] {
        lab.write("app.yaml", &workload("Deployment", name, "no-such-tag", "replicas: 1", PROBE));
        let mut deploy = lab.start("apply app.yaml --json --grace 5m -v");
        deploy.until("image-not-found");
        lab.kubectl(&format!(r#"patch deployment {name} -p {{"spec":{patch}}}"#));
        deploy.finish().fails(1, "superseded").says(&format!("was {change} by someone else")).says("before that");
    }
}

#[test]
#[ignore = "scripts/test --all"]
fn an_autoscalers_minimum_is_waited_for() {
    let lab = Lab::new();
    let scaler = |least: u8| {
        format!(
            "---\napiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\nmetadata: {{name: web}}\nspec: {{minReplicas: {least}, \
             maxReplicas: 5, scaleTargetRef: {{apiVersion: apps/v1, kind: Deployment, name: web}}}}\n"
        )
    };
    let web = workload("Deployment", "web", "v1", "", PROBE);
    lab.kubectl("create quota cap --hard pods=2");
    lab.apply(&(web.clone() + &scaler(2)), "").ok();
    assert_eq!(lab.get("deployment/web")["status"]["availableReplicas"], 2);
    lab.apply(&(web + &scaler(3)), "--grace 20s").fails(1, "quota-exceeded");
    // The workload need not be a part of the deploy.
    lab.apply(&scaler(4), "--grace 20s --no-prune").fails(1, "quota-exceeded");
}
