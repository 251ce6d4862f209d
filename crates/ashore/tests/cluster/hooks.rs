//! A chart's hooks, its tests and its notes.

use serde_json::{Value, json};

use crate::support::lab::*;

fn hook(document: &str, events: &str, more: &str) -> String {
    annotated(document, &format!("helm.sh/hook: '{events}', {more}"))
}

fn pod(name: &str, script: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: Pod\nmetadata: {{name: {name}}}\nspec: {{restartPolicy: Never, terminationGracePeriodSeconds: 1, \
         containers: [{{name: app, image: '{IMAGE}:v1', command: [sh, -c, '{script}']}}]}}\n"
    )
}

/// The hooks of a run, in the order in which they began.
fn ran(run: &crate::support::Run) -> Vec<&str> {
    run.stderr.lines().filter(|line| line.contains("running the ")).filter_map(|line| line.rsplit('/').next()).collect()
}

#[test]
#[ignore = "scripts/test --all"]
fn each_event_runs_its_own_hooks_by_weight_and_deletes_them_by_policy() {
    let lab = Lab::new();
    let verbs = ["install", "upgrade", "rollback", "delete"];
    let events = verbs.iter().flat_map(|verb| ["pre", "post"].map(|when| format!("{when}-{verb}")));
    let each: String =
        events.map(|event| hook(&config(&event, ""), &event, "helm.sh/hook-delete-policy: hook-succeeded")).collect();
    let weighed = [("a", 5), ("b", -5), ("c", -5)].map(|(name, weight)| {
        hook(&config(name, ""), "pre-install,pre-upgrade", &format!("helm.sh/hook-weight: '{weight}'"))
    });
    lab.chart(&(each + &weighed.concat() + &config("own", "n: '{{ .Values.n }}' ")));
    assert_eq!(ran(&lab.release("apply", "--set n=1").ok()), ["b", "c", "pre-install", "a", "post-install"]);
    let first = lab.get("configmap/a")["metadata"]["uid"].clone();
    assert_eq!(ran(&lab.release("apply", "--set n=1").ok()), [""; 0]);
    assert_eq!(ran(&lab.release("apply", "--set n=2").ok()), ["b", "c", "pre-upgrade", "a", "post-upgrade"]);
    assert_ne!(lab.get("configmap/a")["metadata"]["uid"], first);
    assert_eq!(ran(&lab.release("apply", "--set n=3 --no-hooks").ok()), [""; 0]);
    assert_eq!(ran(&lab.ashore("rollback --app web").ok()), ["pre-rollback", "post-rollback"]);
    assert_eq!(ran(&lab.ashore("delete --app web --yes").ok()), ["pre-delete", "post-delete"]);
    let left = lab.kubectl("get configmaps -o name");
    assert_eq!(left, "configmap/a\nconfigmap/b\nconfigmap/c\nconfigmap/kube-root-ca.crt\n");
}

#[test]
#[ignore = "scripts/test --all"]
fn pods_get_what_any_hook_makes_and_a_plan_knows_it() {
    for event in ["pre-install", "post-install"] {
        let lab = Lab::new();
        let needy = workload("Deployment", "web", "v1", "replicas: 1", "envFrom: [{secretRef: {name: login}}]");
        lab.chart(&needy).release("plan", "").ok().warns(&["missing-secret"]);
        lab.chart(&(needy + &hook(&secret("login", "a: b"), event, ""))).release("plan", "--strict").ok();
        lab.release("apply", "--grace 1s").ok().has("/status", "deployed").warns(&[]);
    }
}

#[test]
fn a_plan_knows_that_a_first_hook_cannot_read_the_charts_own_secret() {
    let lab = Lab::new();
    let needy = job("first", "true", "").replace("command:", "envFrom: [{secretRef: {name: login}}], command:");
    lab.chart(&(secret("login", "a: b") + &hook(&needy, "pre-install", "")))
        .release("plan", "")
        .ok()
        .warns(&["missing-secret"]);
    lab.chart(&(secret("login", "a: b") + &hook(&needy, "post-install", ""))).release("plan", "--strict").ok();
}

#[test]
#[ignore = "scripts/test --all"]
fn a_hook_gets_the_pods_that_it_needs_however_slow_they_are() {
    let server = |probe: &str| {
        workload("Deployment", "web", "v1", "replicas: 1", probe)
            + &service("web", "selector: {app: web}, ports: [{port: 8080}]")
    };
    let smoke =
        hook(&job("smoke", "sleep 2; nc -w 2 $WEB_SERVICE_HOST 8080 </dev/null || exit 1", ""), "post-install", "");
    let lab = Lab::new();
    assert_eq!(ran(&lab.chart(&(server(PROBE) + &smoke)).release("apply", "").ok()).last(), Some(&"smoke"));

    // These pods are ready only once the hook has been tried without them.
    let lab = Lab::new();
    lab.chart(&(server("readinessProbe: {exec: {command: [test, -e, /tmp/go]}, periodSeconds: 1}") + &smoke));
    let mut deploy = lab.start("apply c --app web --json");
    deploy.until("BackoffLimitExceeded");
    lab.kubectl("exec deploy/web -- touch /tmp/go");
    deploy.finish().ok().says("so it runs again");
    assert_eq!(lab.get("job/smoke")["status"]["succeeded"], 1);
}

#[test]
#[ignore = "scripts/test --all"]
fn no_last_hook_runs_after_a_lost_install_and_the_correction_is_an_install() {
    let lab = Lab::new();
    let last = hook(&config("last", ""), "post-install", "");
    lab.chart(&(web("foreign") + &last)).release("apply", "").fails(1, "wrong-platform");
    assert_eq!(lab.get("configmap/last"), Value::Null);
    lab.chart(&(web("v1") + &last)).release("apply", "").ok().did("ConfigMap/last", "created");
}

#[test]
fn a_claim_waits_for_its_hook_and_a_hooks_claim_keeps_its_data() {
    let lab = Lab::new();
    let claim = |name: &str| {
        let spec =
            "storageClassName: lab-first-use, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}";
        format!("---\napiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {{name: {name}}}\nspec: {{{spec}}}\n")
    };
    let volume = "volumes: [{name: d, persistentVolumeClaim: {claimName: own}}], restartPolicy";
    let user = hook(&job("fill", "true", "").replace("restartPolicy", volume), "post-install", "");
    lab.chart(&(claim("own") + &user + &hook(&claim("early"), "pre-install,pre-upgrade", "")));
    lab.release("apply", "").ok().did("Job/fill", "created");
    let first = lab.get("pvc/early")["metadata"]["uid"].clone();
    lab.write("c/values.yaml", "a: b");
    lab.release("apply", "").ok().has("/revision", 2);
    assert_eq!(lab.get("pvc/early")["metadata"]["uid"], first);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_hook_may_clear_the_way_for_a_field_that_cannot_change() {
    let lab = Lab::new();
    let headless = service("web", "clusterIP: None, ports: [{port: 80}]");
    lab.chart(&service("web", "ports: [{port: 80}]")).release("apply", "").ok();
    let idle = hook(&job("first", "true", ""), "pre-upgrade", "");
    assert_eq!(lab.chart(&(idle + &headless)).release("apply", "-v").fails(1, "immutable-field").writes(), [""; 0]);
    let clearing = hook(&job("first", "echo kubectl delete service web; sleep 6", ""), "pre-upgrade", "");
    let mut running = lab.chart(&(clearing + &headless)).start("apply c --app web --json");
    running.until("Job/first");
    lab.kubectl("delete service web");
    running.finish().ok().did("Service/web", "created");
}

#[test]
fn tests_run_on_demand_and_are_diagnosed() {
    let lab = Lab::new();
    let test = |name: &str, script: &str| {
        hook(&pod(name, script), "test", "helm.sh/hook-delete-policy: 'hook-succeeded,hook-failed'")
    };
    lab.chart(&config("a", "")).release("apply", "").ok();
    lab.ashore("test --app web").ok().says("there is no test to run");
    lab.chart(
        &(test("good", "echo all $((6 * 7)) pass")
            + &test("slow-and-bad", "sleep 7; echo expected $((6 * 9)); exit 1")),
    );
    assert_eq!(ran(&lab.release("apply", "--prune-all").ok()), [""; 0]);
    lab.ashore("test --app web --only good --logs").ok().says("all 42 pass").says("1 test passed");
    lab.ashore("test --app web --only god --json").fails(1, "not-found");
    lab.ashore("test --app web --json").fails(1, "pod-failed").says("expected 54");
    assert!(lab.helm("status web").contains("Failed") && lab.statuses() == ["superseded", "deployed"]);
    eventually("no pod", || lab.kubectl("get pods -o name").is_empty());
}

#[test]
fn notes_are_printed_for_a_new_revision_without_its_secrets() {
    let lab = Lab::new();
    lab.chart(&secret("login", "p: long-enough-to-hide"))
        .write("c/templates/NOTES.txt", "Visit {{ .Release.Name }}\n::error::with long-enough-to-hide");
    lab.ashore("apply c --app web").ok().says("| Visit web").says("| ::error::with ***").never_says("long-enough");
    lab.ashore("apply c --app web").ok().never_says("Visit");
    lab.write("c/templates/NOTES.txt", "Visit again");
    lab.release("apply", "").ok().has("/releases/0/notes", "Visit again");
}

/// Made by an install, and looked up by an upgrade, which cannot be rendered without it.
const PASSWORD: &str = r#"---
apiVersion: v1
kind: Secret
metadata: {name: login}
data:
  p: {{ if .Release.IsInstall }}{{ randAlphaNum 20 | b64enc }}{{ else }}{{ (lookup "v1" "Secret" .Release.Namespace "login").data.p }}{{ end }}
"#;
const FACTS: &str = "size: '{{ .Values.size }}', revision: '{{ .Release.Revision }}' ";

fn gate(events: &str) -> String {
    hook(&job("gate", "exit {{ .Values.code }}", ""), events, "")
}

fn in_an_install(documents: &str) -> String {
    format!("{{{{ if .Release.IsInstall }}}}\n{documents}{{{{ end }}}}\n")
}

crate::on_both_helms! {
    an_unfinished_install_keeps_its_values_and_its_passwords,
    an_install_that_wrote_nothing_keeps_its_values,
}

fn an_unfinished_install_keeps_its_values_and_its_passwords(lab: &Lab) {
    let random = |name: &str| secret(name, "p: {{ randAlphaNum 20 }} ");
    let hooks = [
        hook(&config("migrate", "code: '{{ .Values.code }}' "), "pre-install,pre-upgrade", ""),
        hook(&random("early"), "pre-install", ""),
        hook(&random("late"), "post-install", "helm.sh/hook-weight: '-1'"),
        gate("post-install"),
        in_an_install(&hook(&config("seed", ""), "post-install", "helm.sh/hook-weight: '1'")),
    ];
    lab.chart(&(PASSWORD.to_owned() + &config("facts", FACTS) + &in_an_install(&random("once")) + &hooks.concat()));
    lab.release("apply", "--set size=big,code=1").fails(1, "job-failed");
    let passwords = || lab.kubectl("get secrets login early late once -o jsonpath={.items[*].data.p}");
    let first = passwords();
    assert_eq!(ran(&lab.release("apply", "").fails(1, "job-failed")), ["migrate", "gate"]);
    assert_eq!(ran(&lab.release("apply", "--reuse-values --set code=0").ok()), ["migrate", "gate", "seed"]);
    assert_eq!((passwords(), &lab.get("configmap/migrate")["data"]["code"]), (first, &"0".into()));
    assert_eq!(lab.get("configmap/facts")["data"], json!({"size": "big", "revision": "3"}));
}

fn an_install_that_wrote_nothing_keeps_its_values(lab: &Lab) {
    lab.chart(&(PASSWORD.to_owned() + &config("facts", FACTS) + &gate("pre-install")));
    lab.release("apply", "--set size=big,code=1").fails(1, "job-failed");
    assert_eq!(ran(&lab.release("apply", "--reuse-values --set code=0").ok()), ["gate"]);
    assert_eq!(lab.get("configmap/facts")["data"]["size"], "big");
    assert!(lab.helm("get values web").contains("size: big"));
}

#[test]
#[ignore = "scripts/test --all"]
fn an_install_that_was_cut_off_is_finished_with_what_it_had_not_written() {
    let refusal = "{{ if .Release.IsUpgrade }}{{ fail \"not yet\" }}{{ end }}\n";
    for (signal, more) in [("TERM", ""), ("KILL", ""), ("KILL", refusal)] {
        let lab = Lab::new();
        let waiting = workload("Deployment", "web", "v1", "replicas: 1", "envFrom: [{configMapRef: {name: open}}]");
        lab.chart(&(PASSWORD.to_owned() + &config("facts", FACTS) + &waiting + more));
        lab.start("apply c --app web --set size=big --grace 1h").until("missing-configmap").signal(signal).finish();
        let first = lab.get("secret/login")["data"].clone();
        // As if it had not got so far.
        lab.kubectl("delete secret/login configmap/facts");
        lab.kubectl_apply(&config("open", ""), "");
        lab.release("apply", "").ok().has("/status", "deployed");
        assert_eq!(
            (&lab.get("secret/login")["data"], &lab.get("configmap/facts")["data"]["size"]),
            (&first, &"big".into())
        );
    }
}

#[test]
fn a_pre_delete_hook_that_failed_for_helm_is_not_skipped() {
    let lab = Lab::new();
    lab.chart(&(config("own", "") + &gate("pre-delete"))).helm("install web c --set code=1");
    crate::support::run(&mut lab.program("helm", "-n $NS uninstall web")).exits(1);
    lab.ashore("delete --app web --yes --json").fails(1, "job-failed");
    assert!(lab.get("configmap/own").is_object());
    lab.ashore("delete --app web --yes --json --no-hooks").ok().did("ConfigMap/own", "deleted");
}

#[test]
#[ignore = "scripts/test --all"]
fn after_a_failed_post_delete_hook_a_delete_tries_it_again_and_a_deploy_is_an_install() {
    let lab = Lab::new();
    let hooks = hook(&config("first", ""), "pre-install,pre-delete", "") + &gate("post-delete");
    lab.chart(&(config("own", "install: '{{ .Release.IsInstall }}' ") + &hooks)).release("apply", "--set code=1").ok();
    let delete = || lab.ashore("delete --app web --yes --json");
    assert_eq!(ran(&delete().fails(1, "job-failed")), ["first", "gate"]);
    assert_eq!(ran(&delete().fails(1, "job-failed")), ["gate"]);
    assert_eq!(ran(&lab.release("apply", "--set code=0").ok()), ["first"]);
    assert_eq!(lab.get("configmap/own")["data"]["install"], "true");
    delete().ok();
    assert_eq!(lab.kubectl("get secrets -o name"), "");
}

#[test]
fn a_hook_does_not_replace_an_object_of_another_release() {
    let lab = Lab::new();
    lab.chart(&config("shared", "a: theirs")).helm("install other c");
    let clash = |event| config("own", "") + &hook(&config("shared", "a: ours"), event, "");
    assert_eq!(lab.chart(&clash("post-install")).release("apply", "-v").fails(1, "owned-elsewhere").writes(), [""; 0]);
    lab.chart(&clash("pre-delete")).release("apply", "").ok();
    lab.ashore("delete --app web --yes --json").fails(1, "owned-elsewhere").says("release other");
    assert_eq!(lab.get("configmap/shared")["data"]["a"], "theirs");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_failed_release_is_not_well_and_its_hook_is_explained() {
    let lab = Lab::new();
    let failing = hook(&job("gate", "echo column $((6 * 7)) exists; exit 1", ""), "post-install", "");
    lab.chart(&(config("own", "") + &failing)).release("apply", "").fails(1, "job-failed");
    lab.ashore("status --app web").exits(1).says("Job/gate");
    lab.ashore("why --app web --json").exits(1).says("job-failed").says("column 42 exists");
    lab.kubectl("delete job/gate");
    lab.ashore("status --app web").exits(1);
    lab.ashore("why --app web --json").fails(1, "release-failed").says("job-failed in Job/gate");
}
