//! A release is Helm's as much as Ashore's: they take turns, and they may run at once.

use serde_json::{Value, json};

use crate::support::{Run, Running, lab::*, run};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Tool {
    Ashore,
    Helm3,
    Helm4,
}
use Tool::*;

/// With `--set n=N`, each object has N fields, items or keys that it will lose, and there are N further objects.
const SHRINKING: &str = r#"
{{- $all := until (int .Values.n) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {n: "{{ .Values.n }}" {{ range $all }}, l{{ . }}: x {{ end }} }
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: app
          image: "app:{{ .Values.n }}"
          env: [{name: KEPT, value: "{{ .Values.kept }}"} {{ range $all }}, {name: E{{ . }}, value: x} {{ end }}]
---
apiVersion: v1
kind: Secret
metadata: {name: keys}
data: {kept: eA== {{ range $all }}, k{{ . }}: eA== {{ end }} }
---
apiVersion: v1
kind: Pod
metadata:
  name: check
  annotations: {helm.sh/hook: test, helm.sh/hook-delete-policy: hook-succeeded}
spec: {restartPolicy: Never, containers: [{name: a, image: "registry.lab:5000/app:v1", command: ["true"]}]}
{{- range $all }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: c{{ . }}, labels: {extra: x}}
{{- end }}
"#;

impl Tool {
    #[track_caller]
    fn run(self, lab: &Lab, ashore: &str, helm: &str) -> Run {
        let program =
            if self == Helm3 { format!("{}/helm", std::env::var("LAB_OLDER").unwrap()) } else { "helm".into() };
        if self == Ashore { lab.ashore(ashore) } else { run(&mut lab.program(&program, &format!("-n $NS {helm}"))) }
            .ok()
    }
}

#[track_caller]
fn is_at(lab: &Lab, n: usize, turn: &str) {
    let (web, keys) = (lab.get("deployment/web"), lab.get("secret/keys"));
    let env = &web["spec"]["template"]["spec"]["containers"][0]["env"];
    let sizes = [
        web["metadata"]["labels"].as_object().unwrap().len() - 2,
        env.as_array().unwrap().len() - 1,
        keys["data"].as_object().unwrap().len() - 1,
    ];
    let objects = lab.kubectl("get configmaps -l extra -o name").lines().count();
    assert_eq!((sizes, objects, &env[0]["value"]), ([n; 3], n, &"first".into()), "{turn}");
    assert_eq!(lab.statuses().iter().filter(|status| *status == "deployed").count(), 1, "{turn}");
}

fn take_turns(order: [Tool; 3]) {
    let lab = &Lab::new();
    lab.chart(SHRINKING).write("c/templates/NOTES.txt", "Read me");
    order[0].run(lab, "apply c --app web --set n=7,kept=first", "install web c --set n=7,kept=first");
    for (tool, n) in order.iter().cycle().skip(1).zip((1..7).rev()) {
        let values = format!("--reuse-values --set n={n}");
        tool.run(lab, &format!("apply c --app web {values}"), &format!("upgrade web c {values}"));
        is_at(lab, n, &format!("{tool:?} upgrades to {n}"));
        for reader in [Helm3, Helm4].iter().filter(|_| *tool == Ashore) {
            reader.run(lab, "", "list").says("c-1.0.0");
            reader.run(lab, "", "status web").says("STATUS: deployed").says("Read me");
            reader.run(lab, "", "history web").says("Upgrade complete");
            reader.run(lab, "", "get all web").says("kept: first").says("kind: Pod").says("kind: Deployment");
        }
    }
    // Each goes back to a revision that Ashore made.
    let revision = order.iter().position(|tool| *tool == Ashore).unwrap() + 4;
    for tool in order {
        tool.run(lab, &format!("rollback {revision} --app web"), &format!("rollback web {revision}"));
        is_at(lab, 8 - revision, &format!("{tool:?} rolls back"));
        tool.run(lab, "test --app web", "test web");
        Ashore.run(lab, "apply c --app web --reuse-values --set n=0 --prune-all", "");
        is_at(lab, 0, &format!("Ashore follows the rollback of {tool:?}"));
    }
    order[2].run(lab, "delete --app web --yes", "uninstall web --wait");
    assert_eq!(lab.kubectl("get deployments,secrets,pods,leases -o name"), "");
}

macro_rules! turns {
    ($($name:ident: $order:expr,)*) => { $(#[test] #[ignore = "scripts/test --all"] fn $name() { take_turns($order) })* };
}

turns! {
    turns_of_ashore_3_4: [Ashore, Helm3, Helm4],
    turns_of_ashore_4_3: [Ashore, Helm4, Helm3],
    turns_of_3_ashore_4: [Helm3, Ashore, Helm4],
    turns_of_3_4_ashore: [Helm3, Helm4, Ashore],
    turns_of_4_ashore_3: [Helm4, Ashore, Helm3],
    turns_of_4_3_ashore: [Helm4, Helm3, Ashore],
}

#[test]
fn a_release_may_be_kept_in_configmaps() {
    let mut lab = Lab::new();
    lab.environment.push(("HELM_DRIVER", "configmap".into()));
    lab.chart(&secret("a", "kept: x, {{ .Values.key }}: x")).helm("install web c --set key=one --labels team=shop");
    lab.release("apply", "--set key=one").ok().changed(false);
    lab.release("apply", "--set key=two").ok().has("/revision", 2);
    assert_eq!(lab.get("secret/a")["data"], json!({"kept": "eA==", "two": "eA=="}));
    assert_eq!(
        (lab.helm("list -q -l team=shop"), lab.kubectl("get secrets -l owner=helm -o name")),
        ("web\n".into(), String::new())
    );
    lab.helm("uninstall web --keep-history");
    lab.release("apply", "--set key=three").ok().has("/revision", 3).did("Secret/a", "created");
}

#[test]
#[ignore = "scripts/test --all"]
fn pruning_waits_for_health_and_helm_can_clear_up_a_failed_revision() {
    for (helm, is_back) in [("rollback web 1", true), ("uninstall web", false)] {
        let lab = Lab::new().with_older_tools();
        lab.chart(&(config("old", "") + &web("v1"))).release("apply", "").ok();
        lab.chart(&(config("new", "") + &web("foreign")))
            .release("apply", "")
            .fails(1, "wrong-platform")
            .has("/status", "failed");
        assert!(
            lab.get("configmap/old").is_object()
                && lab.helm("history web").contains("wrong-platform in Deployment/web")
        );
        lab.helm(helm);
        assert_eq!((lab.get("configmap/old").is_object(), lab.get("configmap/new")), (is_back, Value::Null), "{helm}");
    }
}

#[test]
#[ignore = "scripts/test --all"]
fn a_run_that_finds_the_release_broken_does_not_leave_it_deployed() {
    let lab = Lab::new();
    lab.chart(&web("foreign")).release("apply", "--no-wait").ok().has("/status", "deployed");
    lab.release("apply", "").fails(1, "wrong-platform").has("/status", "failed");
    assert!(lab.helm("status web").contains("STATUS: failed"));
}

/// Its pods are not ready until there is a ConfigMap `gate`.
fn gated(tag: &str) -> String {
    workload("Deployment", "web", tag, "replicas: 1", "envFrom: [{configMapRef: {name: gate}}]")
}

#[test]
#[ignore = "scripts/test --all"]
fn a_killed_install_is_finished_with_its_hooks() {
    let lab = Lab::new();
    let password = annotated(&secret("made", "p: {{ randAlphaNum 20 }} "), "helm.sh/hook: pre-install");
    let last = annotated(&config("last", ""), "helm.sh/hook: post-install");
    lab.chart(&(config("dropped", "") + &password + &workload("Deployment", "web", "v9", "replicas: 1", "")));
    let mut killed = lab.start("apply c --app web --grace 1h");
    killed.until("Deployment/web");
    killed.kill();
    let first = lab.get("secret/made")["data"].clone();
    assert_eq!(lab.statuses(), ["pending-install"]);
    lab.chart(&(password + &last + &web("v1")))
        .release("apply", "")
        .ok()
        .did("ConfigMap/dropped", "deleted")
        .did("ConfigMap/last", "created");
    assert_eq!((lab.statuses(), &lab.get("secret/made")["data"]), (vec!["failed".into(), "deployed".into()], &first));
}

#[test]
#[ignore = "scripts/test --all"]
fn a_kill_after_any_write_is_repaired_by_one_run() {
    let chart = |word: &str| {
        config("a", &format!("word: {word}"))
            + &config(word, "")
            + &annotated(&config("hook", ""), "helm.sh/hook: pre-upgrade")
    };
    let kill_after = |writes: usize| {
        let lab = Lab::new();
        lab.chart(&chart("one")).release("apply", "").ok();
        let mut killed = lab.chart(&chart("two")).start("apply c --app web -v");
        let is_a_write = |line: &String| !line.contains("] GET ") && line.contains(" /api") && !line.contains("dryRun");
        std::iter::from_fn(|| killed.next_line()).filter(is_a_write).nth(writes);
        killed.kill();
        lab.release("apply", "").ok().has("/status", "deployed");
        assert_eq!((&lab.get("configmap/a")["data"]["word"], lab.get("configmap/one")), (&"two".into(), Value::Null));
        assert_eq!(
            lab.statuses().iter().filter(|status| !["superseded", "failed"].contains(&status.as_str())).count(),
            1
        );
    };
    std::thread::scope(|scope| (0..8).for_each(|writes| _ = scope.spawn(move || kill_after(writes))));
}

#[test]
#[ignore = "scripts/test --all"]
fn helm_and_a_second_ashore_are_kept_out_while_a_revision_is_pending() {
    let lab = Lab::new();
    lab.chart(&web("v1")).release("apply", "").ok();
    let mut first = lab.chart(&gated("v2")).start("apply c --app web --grace 1h");
    first.until("missing-configmap");
    run(&mut lab.program("helm", "-n $NS upgrade web c")).exits(1).says("another operation");
    let mut second = lab.start("apply c --app web --json");
    second.until("is locked by");
    lab.kubectl_apply(&config("gate", ""), "");
    first.finish().ok();
    second.finish().ok().changed(false);
    assert_eq!(lab.statuses(), ["superseded", "deployed"]);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_rollback_by_helm_that_overtakes_a_run_stands() {
    let lab = Lab::new();
    let hook = annotated(&job("slow", "sleep 8", ""), "helm.sh/hook: post-upgrade");
    lab.chart(&config("old", "")).release("apply", "").ok();
    let mut overtaken: Running = lab.chart(&hook).start("apply c --app web --json --prune-all");
    overtaken.until("Job/slow");
    lab.helm("rollback web 1");
    overtaken.finish().fails(1, "lock-lost");
    assert_eq!(lab.statuses(), ["superseded", "failed", "deployed"]);
    assert!(lab.get("configmap/old").is_object());
}

#[test]
fn what_helm_needs_is_enough() {
    let lab = Lab::new();
    let account = lab.account(
        "[{apiGroups: [''], resources: [secrets, configmaps], verbs: [get, list, create, update, patch, delete]}]",
    );
    for word in ["one", "two"] {
        lab.chart(&config(word, ""))
            .release("apply", &format!("{account} --prune-all"))
            .ok()
            .did(&format!("ConfigMap/{word}"), "created");
    }
    let reader = lab.account("[{apiGroups: [''], resources: [secrets, configmaps], verbs: [get, list]}]");
    lab.chart(&config("three", ""))
        .release("plan", &format!("{reader} --prune-all"))
        .ok()
        .warns(&["forbidden"])
        .did("ConfigMap/two", "deleted");
}

#[test]
fn what_a_manifest_keeps_stays_and_so_does_what_holds_it() {
    let lab = Lab::new();
    let kept = |document: &str| annotated(document, "helm.sh/resource-policy: keep");
    let elsewhere = namespace().replace("$NS", "$NS-own") + &kept(&secret("inner, namespace: $NS-own", ""));
    lab.chart(&(kept(&config("kept", "")) + &elsewhere)).release("apply", "").ok();
    lab.kubectl("annotate configmap/kept helm.sh/resource-policy-");
    let run = lab.ashore("delete --app web --yes --delete-data --json").ok();
    run.did("ConfigMap/kept", "kept").did(&format!("Namespace/{}-own", lab.namespace), "kept");
    assert!(lab.get("configmap/kept").is_object());
    assert_eq!(lab.get("namespace/$NS-own")["status"]["phase"], "Active");
    lab.kubectl("delete --wait=false namespace/$NS-own");
}

#[test]
fn a_rollback_keeps_the_claim_that_the_failed_revision_added() {
    let lab = Lab::new();
    let claim = "---\napiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: data}\n\
                 spec: {storageClassName: lab, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}\n";
    lab.chart(&web("v1")).release("apply", "").ok();
    lab.chart(&(web("foreign") + claim + &config("new", "")));
    lab.release("apply", "--rollback-on-failure").fails(1, "wrong-platform").has("/rolledBackTo", 1);
    assert!(lab.get("pvc/data").is_object() && lab.get("configmap/new").is_null());
    lab.chart(&web("v1")).release("apply", "").ok().changed(false);
    lab.chart(&web("v2")).release("apply", "").ok().did("PersistentVolumeClaim/data", "kept");
    lab.release("apply", "--delete-data").ok().did("PersistentVolumeClaim/data", "deleted");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_rollback_passes_over_a_revision_that_was_never_healthy() {
    for (tool, is_automatic) in [(Ashore, true), (Ashore, false), (Helm4, true), (Helm4, false)] {
        let lab = &Lab::new();
        lab.chart(&web("v1")).release("apply", "").ok();
        tool.run(lab.chart(&web("foreign")), "apply c --app web --no-wait", "upgrade web c");
        if is_automatic {
            lab.release("apply", "--rollback-on-failure").fails(1, "wrong-platform").has("/rolledBackTo", 1);
        } else {
            lab.release("apply", "").fails(1, "wrong-platform");
            lab.ashore("rollback --app web").ok();
        }
        assert!(lab.helm("history web").contains("Rollback to 1"), "{tool:?}");
    }
}

#[test]
#[ignore = "scripts/test --all"]
fn a_revision_that_is_seen_healthy_later_is_one_to_go_back_to() {
    let lab = Lab::new();
    lab.chart(&web("v1")).release("apply", "").ok();
    lab.chart(&web("v2")).release("apply", "--no-wait").ok();
    lab.release("apply", "").ok().changed(false).has("/revision", 2);
    lab.chart(&web("v3")).release("apply", "--no-wait").ok();
    lab.chart(&web("foreign")).release("apply", "--rollback-on-failure").exits(1).has("/rolledBackTo", 2);
}

#[test]
fn what_only_helm_3_takes_twice_is_explained() {
    let lab = Lab::new().with_older_tools();
    lab.chart(&idle("web", "env: [{name: A, value: a}, {name: A, value: b}]"))
        .release("plan", "")
        .ok()
        .says("Helm may fail");
    lab.chart(&idle("web", "ports: [{name: a, containerPort: 80}, {name: b, containerPort: 80}]"));
    lab.release("plan", "").fails(1, "invalid-manifest").says("list the port once");
}
