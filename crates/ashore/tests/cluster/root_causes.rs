//! Root causes with the other features: in a deploy, a plan, a dump from kubectl, and with few permissions.
//! The incidents in tests/incidents cover the causes themselves.

use crate::support::lab::*;

/// It needs a Secret that does not exist.
fn database() -> String {
    workload("Deployment", "db", "v1", "", "envFrom: [{secretRef: {name: login}}]")
        + &service("db", "selector: {app: db}, ports: [{port: 8080}]")
}

fn caller(name: &str, host: &str) -> String {
    let script =
        "nc -w 1 $DB_HOST 8080 </dev/null && exec serve; echo \"FATAL cannot connect to $DB_HOST:8080\"; exit 1";
    workload(
        "Deployment",
        name,
        "v1",
        "",
        &format!("command: [sh, -c, '{script}'],\n    env: [{{name: DB_HOST, value: {host}}}]"),
    )
}

fn policy(spec: &str) -> String {
    format!("---\napiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {{name: wall}}\nspec: {{{spec}}}\n")
}

fn client() -> String {
    workload("Deployment", "client", "v1", "", "env: [{name: WEB_URL, value: 'http://web:80'}]")
}

fn server() -> String {
    web("v1") + &service("web", "selector: {app: web}, ports: [{port: 80, targetPort: 8080}]")
}

#[test]
#[ignore = "scripts/test --all"]
fn a_failed_deploy_names_a_cause_that_is_not_in_it() {
    let lab = Lab::new();
    lab.kubectl_apply(&database(), "");
    let run = lab.apply(&caller("api", "db"), "--grace 5s").exits(1);
    let run = run.has("/findings/0/code", "missing-secret").has("/findings/0/object", "Deployment/db");
    let run = run.has("/findings/0/effects/0/object", "Deployment/api").has("/findings/1/code", "crash-loop");
    run.has("/findings/1/causedBy/object", "Deployment/db").has("/findings/1/source/file", "app.yaml");

    lab.ashore("why --app shop").exits(1).says("└─ Deployment/api calls db:8080").says("ashore explain missing-secret");
    lab.ashore("why deploy/api -o markdown").exits(1).says("```mermaid").says("|\"calls db:8080\"|");
    lab.write("dump.yaml", &lab.kubectl("get all,events -o yaml"));
    let run = lab.ashore("why --dump dump.yaml --json").exits(1);
    run.has("/findings/0/code", "missing-secret").has("/findings/0/effects/0/certainty", "likely");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_misspelt_host_is_named_at_its_line_in_manifests_and_in_a_chart() {
    let lab = Lab::new();
    let app = caller("api", "wep") + &web("v1") + &service("web", "selector: {app: web}, ports: [{port: 8080}]");
    lab.plan(&app, "").ok().warns(&["unknown-host"]).points_at("app.yaml:11");
    let run = lab.apply(&app, "--grace 5s").exits(1).has("/findings/0/code", "unknown-host");
    run.points_at("app.yaml:11").has("/findings/0/certainty", "certain").says("did you mean \\\"web\\\"");

    let lab = Lab::new();
    lab.chart(&app.replace("value: wep", "value: {{ .Values.host }} ")).write("values.yaml", "other: 1\nhost: wep\n");
    let run = lab.release("apply", "--values values.yaml --grace 5s").exits(1);
    run.has("/findings/0/code", "unknown-host").points_at("values.yaml:2");
}

#[test]
fn a_plan_foresees_what_its_own_changes_break_and_a_deploy_reads_no_more() {
    let lab = Lab::new();
    let app = client() + &server();
    let run = lab.apply(&app, "-v --settle 0").ok().warns(&[]);
    ["networkpolicies", "webhookconfigurations"].into_iter().fold(run, |run, read| run.never_says(read));

    let wall = policy("podSelector: {matchLabels: {app: web}}, ingress: [{ports: [{port: 80}]}]");
    lab.plan(&(app.clone() + &wall), "").ok().warns(&["network-policy"]).says("Deployment/client");
    lab.plan(&(app.clone() + &wall.replace("port: 80", "port: 8080")), "--strict").ok();
    lab.plan(&(client() + &web("v1")), "").ok().warns(&["unknown-host"]);
    let budget = "---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, \
                  spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}\n";
    let scaler = "---\n{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: client}, \
                  spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: client}}}\n";
    let stuck = [app.as_str(), budget, scaler].concat();
    lab.plan(&stuck, "").ok().warns(&["autoscaler-stuck", "eviction-blocked"]);

    // A risk changes no verdict, and one that the deploy does not touch is not its news.
    lab.apply(&(stuck.clone() + &wall), "--settle 0").ok();
    lab.plan(&(stuck + &wall + &idle("other", "")), "--strict").ok();
    lab.ashore("why --app shop --json").ok().warns(&["autoscaler-stuck", "eviction-blocked", "network-policy"]);
}

#[test]
fn one_path_is_only_read_unless_a_probe_is_asked_for() {
    let mut lab = Lab::new();
    lab.environment.push(("ASHORE_PROBE_IMAGE", "registry.lab:5000/curl:1".into()));
    lab.apply(&(client() + &server() + &service("dead", "selector: {app: web}, ports: [{port: 81}]")), "--settle 0")
        .ok();
    assert_eq!(
        lab.ashore("why deploy/client --to web:80 -v").ok().says("1 ready pod of Deployment/web").writes(),
        [""; 0]
    );
    let probed = lab.ashore("why deploy/client --to web:80 --probe --json").ok().has("/probes/0/tcp", "ok");
    assert!(!probed.stdout.contains("progressing"), "{probed}");
    lab.ashore("why deploy/client --to dead:81 --probe --json").exits(1).has("/probes/0/tcp", "failed");
    assert_eq!(lab.kubectl("get pods -l app=client -o name").lines().count(), 1);
    lab.ashore("why deploy/nobody --to web:80 --json").fails(2, "usage");
    lab.ashore("why deploy/client --to web:http --json").fails(2, "usage");
}

#[test]
fn what_cannot_be_read_is_said_and_never_taken_to_be_absent() {
    let lab = Lab::new();
    lab.kubectl_apply(&caller("api", "db"), "");
    eventually("a crash", || lab.kubectl("get pods").contains("CrashLoopBackOff"));
    let user = lab.account(
        "[{apiGroups: ['', apps], resources: [pods, pods/log, deployments, replicasets], verbs: [get, list]}]",
    );
    let run = lab.ashore(&format!("why --json {user}")).fails(1, "crash-loop").says("list services");
    let notes = run.json["notes"].as_array().unwrap().iter().map(|note| note.as_str().unwrap());
    let of_policies: Vec<_> = notes.filter(|note| note.contains("list networkpolicies")).collect();
    assert!(matches!(of_policies[..], [one] if one.contains("list apiservices")), "{run}");
    lab.ashore("why --json").exits(1).has("/findings/0/code", "unknown-host");
}
