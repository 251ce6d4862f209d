//! `status`, `why`, `wait` and `get`, on what kubectl deployed.

use serde_json::{Value, json};

use crate::support::{ashore, lab::*, run};

fn crasher() -> String {
    workload("Deployment", "crash", "v1", "replicas: 5", "command: [sh, -c, 'echo out of $((6 * 7)) shards; exit 3']")
}

#[test]
fn why_explains_live_from_its_own_dump_and_from_kubectls() {
    let lab = Lab::new();
    lab.kubectl_apply(&(crasher() + &web("v1")), "");
    lab.ashore("wait deploy/web").ok();
    eventually("all five have restarted", || {
        lab.kubectl("get pods -l app=crash -o jsonpath={..restartCount}").split(' ').filter(|n| *n > "0").count() == 5
    });

    let status = lab.ashore("status --json").exits(1);
    assert_eq!(
        (&status.object("Deployment/web")["health"], status.json["objects"].as_array().unwrap().len()),
        (&json!("healthy"), 2)
    );
    lab.ashore("status").says("RESTARTS").says("CrashLoopBackOff");
    lab.ashore("status deploy web").ok();
    lab.ashore("status deploy/absent --json").fails(1, "not-found");
    for command in ["status", "why"] {
        lab.ashore(&format!("{command} deploy/wbe")).exits(1).says("did you mean \"web\"?");
    }
    run(&mut lab.bare("status -A")).says(&lab.namespace);
    let why =
        lab.ashore("why --json --save dump.yaml").fails(1, "crash-loop").says("out of 42 shards").says("and 2 more");
    assert_eq!(why.findings().len(), 1);

    lab.write("workloads.json", &lab.kubectl("get deployments,replicasets -o json"));
    lab.write("pods.yaml", &lab.kubectl("get pods,events -o yaml"));
    std::fs::remove_file(lab.path("kubeconfig")).unwrap();
    let offline = |line: &str| run(&mut ashore(lab.folder(), line));
    assert_eq!(offline("why --json --dump dump.yaml").fails(1, "crash-loop").findings(), why.findings());
    offline("why deploy/crash --json --dump workloads.json pods.yaml").fails(1, "crash-loop").says("code 3");
    offline("status deploy/web --dump workloads.json --dump pods.yaml").ok();
    assert_eq!(offline("why --json --dump pods.yaml").fails(1, "crash-loop").findings().len(), 1);
}

#[test]
fn withheld_permissions_give_a_poorer_answer_and_a_note() {
    let lab = Lab::new();
    lab.kubectl_apply(
        &(workload("Deployment", "crash", "v1", "", "command: ['false']")
            + &workload("Deployment", "big", "v1", "", "resources: {requests: {cpu: 500}}")),
        "",
    );
    let viewer =
        lab.account("[{apiGroups: ['', apps], resources: [pods, deployments, replicasets], verbs: [get, list]}]");
    eventually("it has restarted", || lab.kubectl("get pods -l app=crash -o jsonpath={..restartCount}").as_str() > "0");
    let why = lab.ashore(&format!("why --json {viewer}")).exits(1).says("needs get pods/log").says("needs list nodes");
    assert_eq!(why.codes("error"), ["crash-loop", "insufficient-resources"]);
    lab.ashore(&format!("why service/web --json {viewer}")).fails(1, "forbidden");
}

#[test]
fn why_follows_a_route_from_the_ingress_to_the_pods() {
    let lab = Lab::new();
    let backend = |name: &str, port| {
        format!("{{path: /{name}, pathType: Prefix, backend: {{service: {{name: {name}, port: {{number: {port}}}}}}}}}")
    };
    let paths = [backend("good", 80), backend("port", 81), backend("god", 80)].join(",");
    let ingress = format!(
        "---\n{{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {{name: front}}, spec: {{rules: [{{http: {{paths: [{paths}]}}}}]}}}}\n"
    );
    let to = |name: &str, app: &str, port| {
        service(name, &format!("selector: {{app: {app}}}, ports: [{{port: 80, targetPort: {port}}}]"))
    };
    let broken = workload("Deployment", "broken", "absent", "", "");
    lab.kubectl_apply(
        &[
            web("v1"),
            broken,
            to("good", "web", 8080),
            to("typo", "wbe", 8080),
            to("port", "web", 3000),
            to("down", "broken", 1),
        ]
        .concat(),
        "",
    );
    lab.ashore("wait deploy/web").ok();
    lab.ashore("wait deploy/broken --grace 0").exits(1);
    lab.ashore("why service/good --json").ok();
    lab.ashore("why service/typo --json").fails(1, "selector-matches-nothing").says("app=web");
    lab.ashore("why service/port --json").fails(1, "wrong-port").says("8080");
    lab.ashore("why service/down --json").fails(1, "image-not-found");
    lab.kubectl_apply(&ingress, "");
    let why = lab.ashore("why ingress/front --json").exits(1).says("no such port").says(r#"did you mean \"good\""#);
    assert_eq!(why.codes("error"), ["missing-service", "wrong-port"]);
}

#[test]
fn status_watch_prints_a_document_for_each_change() {
    let lab = Lab::new();
    let mut watch = lab.start("status --watch --json -v");
    watch.until("watch=true");
    lab.kubectl_apply(&web("v1"), "");
    lab.ashore("wait deploy/web").ok();
    watch.until("watch=true").until("watch=true");
    std::thread::sleep(std::time::Duration::from_secs(2));
    let stdout = watch.signal("INT").finish().exits(130).stdout;
    let healths: Vec<Value> = stdout
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["objects"][0]["health"].clone())
        .collect();
    assert!(healths.len() > 1 && healths.last().unwrap() == "healthy", "{stdout}");
}

#[test]
fn wait_keeps_waiting_for_a_selector_that_matches_nothing_yet() {
    let lab = Lab::new();
    lab.ashore("wait pods -l app=web --for condition=Ready --timeout 1s --json")
        .fails(1, "timeout")
        .says("nothing matched");
    let mut waits = ["--for condition=Ready", "--for jsonpath={.status.phase}=Running", ""]
        .map(|how| lab.start(&format!("wait pods -l app=web -v {how}")));
    waits.iter_mut().for_each(|wait| _ = wait.until("watch=true"));
    lab.kubectl_apply(&web("v1"), "");
    waits.iter_mut().for_each(|wait| drop(wait.finish().ok()));

    let mut gone = lab.start("wait pods -l app=web --for delete -v");
    gone.until("watch=true");
    lab.kubectl("delete deployment web");
    gone.finish().ok();
    assert_eq!(lab.kubectl("get pods -o name"), "");
}

#[test]
fn a_condition_that_is_never_met_is_explained() {
    let lab = Lab::new();
    lab.kubectl_apply(&web("absent"), "");
    lab.ashore("wait deploy/web --grace 0").exits(1);
    lab.ashore("wait deploy/web --for condition=Available --timeout 1s --json").fails(1, "image-not-found");
}

#[test]
fn get_tells_absent_from_unable_to_look() {
    let lab = Lab::new();
    lab.kubectl_apply(&config("a", "k: v"), "");
    assert_eq!(lab.ashore("get cm/a").ok().json["data"]["k"], "v");
    assert_eq!(lab.ashore("get cm/absent").ok().stdout, "null\n");
    let both = lab.ashore("get configmaps a absent --json").ok().did("ConfigMap/absent", "absent");
    assert_eq!((&both.json["found"], &both.json["items"][0]["data"]["k"]), (&json!(false), &json!("v")));
    lab.ashore(&format!("get cm/a --json {}", lab.account("[]"))).fails(1, "forbidden");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_lost_node_and_a_taint_are_named() {
    let lab = Lab::new();
    // A Node that no kubelet answers for is what a lost one looks like. Its taint keeps other tests' DaemonSets off it.
    let node = "{apiVersion: v1, kind: Node, metadata: {name: $NS, labels: {only: $NS}}, spec: {taints: [{key: dedicated, value: db, effect: NoSchedule}]}}";
    lab.kubectl_apply(node, "");
    let placed = |name, field: &str| {
        workload("Deployment", name, "v1", "", "").replace("terminationGrace", &format!("{field}, terminationGrace"))
    };
    let tainted = lab.apply(&placed("picky", "nodeSelector: {only: $NS}"), "--fail-on no-matching-node --grace 1s");
    let lost = lab.apply(&placed("pinned", "nodeName: $NS"), "--fail-on node-lost --grace 1s --prune-all");
    lab.kubectl("delete node $NS");
    tainted.fails(1, "no-matching-node").says("dedicated=db:NoSchedule");
    lost.fails(1, "node-lost");
}
