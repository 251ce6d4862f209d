//! Repositories that were written for Argo CD, Flux and kapp.

use crate::support::{Run, lab::*};

fn hook(document: &str, phase: &str, more: &str) -> String {
    annotated(document, &format!("argocd.argoproj.io/hook: '{phase}', {more}"))
}

fn goes(policy: &str) -> String {
    format!("argocd.argoproj.io/hook-delete-policy: '{policy}'")
}

fn wave(document: &str, number: i32) -> String {
    annotated(document, &format!("argocd.argoproj.io/sync-wave: '{number}'"))
}

fn pod(name: &str, script: &str) -> String {
    let container = format!("{{name: app, image: '{IMAGE}:v1', command: [sh, -c, '{script}']}}");
    format!(
        "---\napiVersion: v1\nkind: Pod\nmetadata: {{name: {name}}}\nspec: {{restartPolicy: Never, containers: [{container}]}}\n"
    )
}

#[track_caller]
fn in_order(run: &Run, moments: &[&str]) {
    let places: Vec<_> = moments.iter().map(|moment| run.stderr.find(moment)).collect();
    assert!(places.iter().all(Option::is_some) && places.is_sorted(), "{moments:?} at {places:?} in {run}");
}

#[test]
fn each_phase_and_wave_is_healthy_before_the_next_is_written() {
    let lab = Lab::without_namespace();
    let source = [
        hook(&job("smoke", "true", ""), "PostSync", ""),
        wave(&config("late", "a: b"), 5),
        web("v1"),
        wave(&service("web", "selector: {app: web}, ports: [{port: 8080}]"), -1),
        hook(&job("migrate", "sleep 1", ""), "PreSync", ""),
        hook(&config("never", "a: b"), "Skip", ""),
        namespace(),
    ]
    .concat();
    let unheeded = lab.plan(&source, "").ok().says("pass --argocd").did("ConfigMap/never", "skipped");
    assert_eq!(unheeded.codes("warning"), ["sync-ignored"]);
    let run = lab.apply(&source, "--argocd").ok().warns(&[]);
    let moments = ["✓ Job/migrate", "created Service/web", "created Deployment/web", "✓ Deployment/web"];
    in_order(&run, &[&moments[..], &["created ConfigMap/late", "created Job/smoke"]].concat());
    assert!(!lab.names("configmaps").concat().contains("never"));
    lab.apply(&source, "--argocd").ok().changed(false);
}

#[test]
#[ignore = "scripts/test --all"]
fn hooks_run_once_for_each_change_and_a_failed_one_holds_the_rest_back() {
    let lab = Lab::new();
    let source = |value: &str, script: &str| {
        let before = hook(&job("migrate", script, ""), "PreSync", "") + &hook(&pod("check", "true"), "PostSync", "");
        before + &hook(&job("alert", "true", ""), "SyncFail", "") + &config("settings", &format!("a: {value}"))
    };
    let apply = |source: &str| lab.apply(source, "--argocd");
    apply(&source("one", "true")).ok().did("Job/alert", "skipped");
    apply(&source("one", "true")).ok().changed(false);
    apply(&source("two", "true")).ok().did("Job/migrate", "replaced").did("Pod/check", "replaced");
    apply(&source("three", "exit 3"))
        .fails(1, "job-failed")
        .did("ConfigMap/settings", "skipped")
        .did("Job/alert", "created");
    assert_eq!(
        (&lab.get("configmap/settings")["data"]["a"], &lab.get("job/alert")["status"]["succeeded"]),
        (&"two".into(), &1.into())
    );
    lab.ashore("rollback 1 --app shop --json")
        .ok()
        .did("Job/migrate", "skipped")
        .did("Pod/check", "skipped")
        .warns(&[]);
    assert_eq!(lab.get("configmap/settings")["data"]["a"], "one");
}

#[test]
fn a_deleted_hook_stays_deleted_until_there_is_a_change() {
    let lab = Lab::new();
    let source = |value: &str, script: &str| {
        hook(&job("migrate", script, ""), "PreSync", &goes("HookSucceeded, HookFailed"))
            + &hook(&config("scripts", "a: b"), "PreSync", &goes("HookSucceeded"))
            + &config("settings", &format!("a: {value}"))
    };
    let apply = |source: &str| lab.apply(source, "--argocd");
    let left = || lab.names("jobs,configmaps").concat();
    apply(&source("one", "true")).ok();
    assert!(!left().contains("migrate") && !left().contains("scripts"), "{}", left());
    apply(&source("one", "true")).ok().changed(false);
    lab.ashore("status --app shop").ok();
    apply(&source("two", "echo no table $((6 * 7)); exit 1")).fails(1, "job-failed").says("no table 42");
    assert!(!left().contains("migrate") && left().contains("scripts"), "{}", left());
    apply(&source("two", "true")).ok().did("Job/migrate", "created").did("ConfigMap/settings", "updated");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_hook_that_a_killed_run_still_owed_is_run_by_the_next() {
    let lab = Lab::new();
    let write = |tag| {
        let unproven = workload("Deployment", "web", tag, "replicas: 1", "");
        lab.write("app.yaml", &(unproven + &hook(&job("smoke", "true", ""), "PostSync", "")));
    };
    lab.write("ashore.yaml", "name: shop\nargocd: true\nsteps: [{name: app, manifest: app.yaml}]");
    write("v1");
    lab.ashore("apply --settle 0").ok();
    write("v2");
    lab.start("apply --settle 1h --timeout 2h").until("updated Deployment/web").kill();
    lab.kubectl("delete leases --all");
    lab.ashore("plan --out saved.json --json").ok().did("Deployment/web", "unchanged").did("Job/smoke", "replaced");
    lab.ashore("apply --plan saved.json --settle 0 --json").ok().did("Job/smoke", "replaced");
}

#[test]
fn guards_and_requests_for_a_replacement_hold_with_no_flag() {
    let lab = Lab::new();
    let guarded = [
        ("unpruned", "argocd.argoproj.io/sync-options: 'Validate=false,Prune=false'"),
        ("flux", "kustomize.toolkit.fluxcd.io/prune: disabled"),
        ("kapp", "kapp.k14s.io/delete-strategy: orphan"),
        ("plain", "a: b"),
    ];
    let frozen = |value: &str| {
        annotated(&config("frozen", &format!("a: {value}")), "kustomize.toolkit.fluxcd.io/force: enabled")
            + "immutable: true\n"
            + &annotated(&config("undeleted", "a: b"), "argocd.argoproj.io/sync-options: Delete=false")
    };
    let others: String = guarded.iter().map(|(name, marks)| annotated(&config(name, "a: b"), marks)).collect();
    lab.apply(&(frozen("one") + &others), "").ok();
    let run = lab.apply(&frozen("two"), "--prune-all").ok().did("ConfigMap/frozen", "replaced");
    run.did("ConfigMap/plain", "deleted").did("ConfigMap/unpruned", "kept").says("Prune=false");
    lab.write("one.yaml", &config("undeleted", "a: b"));
    lab.ashore("delete one.yaml --app shop --yes --json").ok().says("Delete=false");
    lab.ashore("delete --app shop --yes --json").ok().did("ConfigMap/unpruned", "deleted");
    let left: Vec<_> = lab.names("configmaps").into_iter().filter(|name| !name.contains("root-ca")).collect();
    assert_eq!(left.len(), 3, "{left:?}");
    assert!(["flux", "kapp", "undeleted"].iter().all(|name| left.concat().contains(name)), "{left:?}");
}

#[test]
fn a_change_that_argo_cd_would_undo_draws_a_warning() {
    let lab = Lab::new();
    let tracked =
        annotated(&config("settings", "a: one"), "argocd.argoproj.io/tracking-id: 'shop:/ConfigMap:$NS/settings'");
    lab.kubectl_apply(&tracked, "--server-side --field-manager argocd-controller");
    lab.plan(&config("settings", "a: one, b: added"), "").ok().warns(&[]);
    let run = lab.apply(&config("settings", "a: two"), "--force-conflicts").ok().says("Application/shop");
    assert!(run.codes("warning").contains(&"gitops-conflict"), "{run}");
}

#[test]
fn a_hook_that_is_at_work_is_neither_tidied_nor_replaced() {
    let lab = Lab::new();
    let unawaited = format!("ashore.dev/wait: 'false', {}", goes("HookSucceeded, HookFailed"));
    let source = |value: &str| {
        let hooks =
            [job("long", "sleep 600", ""), pod("longer", "sleep 600")].map(|own| hook(&own, "Sync", &unawaited));
        hooks.concat() + &config("settings", &format!("a: {value}"))
    };
    lab.apply(&source("one"), "--argocd").ok().never_says("deleted the hook");
    eventually("the pod runs", || lab.get("pod/longer")["status"]["phase"] == "Running");
    let uid = || lab.get("pod/longer")["metadata"]["uid"].clone();
    let before = uid();
    lab.apply(&source("two"), "--argocd --timeout 5s")
        .fails(1, "timeout")
        .says("the earlier Pod/longer is still running");
    assert_eq!(uid(), before);
}

fn helm_hook(document: &str, events: &str, more: &str) -> String {
    annotated(document, &format!("helm.sh/hook: '{events}', {more}"))
}

#[test]
fn a_hook_for_another_time_never_runs_on_a_deploy() {
    let lab = Lab::new();
    let of_helm = ["pre-delete", "post-delete", "pre-rollback", "post-rollback", "test", "test-success"]
        .map(|event| helm_hook(&job(event, "true", ""), event, ""));
    let of_argo =
        ["PreDelete", "PostDelete", "SyncFail"].map(|phase| hook(&job(&phase.to_lowercase(), "true", ""), phase, ""));
    lab.chart(&[of_helm.concat(), of_argo.concat(), config("a", "k: own")].concat());
    lab.write("app.yaml", &lab.helm("template shop c"));
    lab.write("ashore.yaml", "name: shop\nsteps: [{name: app, manifest: app.yaml}]");
    for line in ["apply app.yaml --app shop", "apply app.yaml --app shop --argocd", "rollback 1 --app shop"] {
        lab.ashore(&format!("{line} --json")).ok().warns(&["sync-ignored"]).did("Job/pre-delete", "skipped");
    }
    lab.ashore("plan --out saved.json --json").ok().did("Job/test", "skipped");
    lab.ashore("apply --plan saved.json --json").ok().did("Job/predelete", "skipped");
    assert_eq!(lab.get("configmap/a")["data"]["k"], "own");
    lab.ashore("status --app shop").ok();
    lab.ashore("delete --app shop --yes").ok();
    lab.release("apply", "").ok().did("Job/predelete", "skipped");
    lab.ashore("status --app web").ok();
    assert_eq!(lab.kubectl("get jobs -o name"), "");
}

#[test]
fn helms_hooks_weights_and_policies_are_mapped_as_argo_cd_does() {
    let lab = Lab::new();
    let source = [
        helm_hook(&job("smoke", "true", ""), "post-install,post-upgrade", ""),
        config("settings", "a: b"),
        helm_hook(&job("migrate", "true", ""), "pre-upgrade", "helm.sh/hook-delete-policy: hook-succeeded"),
        helm_hook(&job("backup", "true", ""), "pre-install", "helm.sh/hook-weight: '-5'"),
    ]
    .concat();
    lab.plan(&source, "").ok().warns(&["sync-ignored"]);
    let run = lab.apply(&source, "--argocd").ok().warns(&[]);
    let moments =
        ["✓ Job/backup", "created Job/migrate", "✓ Job/migrate", "created ConfigMap/settings", "created Job/smoke"];
    in_order(&run, &moments);
    assert!(!lab.names("jobs").concat().contains("migrate"));
    lab.apply(&source, "--argocd").ok().changed(false);
}

#[test]
fn an_object_that_is_to_be_skipped_stays_as_it_is() {
    let lab = Lab::new();
    let rest = config("a", "") + &config("b", "");
    lab.apply(&(config("skipped", "k: live") + &rest), "--argocd").ok();
    for flags in ["--argocd", ""] {
        lab.apply(&(hook(&config("skipped", "k: new"), "Skip", "") + &rest), flags).ok().warns(&[]);
        assert_eq!(lab.get("configmap/skipped")["data"]["k"], "live");
    }
    lab.apply(&rest, "--argocd").ok().did("ConfigMap/skipped", "deleted");
}

#[test]
fn a_secret_that_flux_would_leave_alone_keeps_its_value() {
    let lab = Lab::new();
    let marks = [("once", "ssa: IfNotPresent"), ("ignored", "ssa: Ignore"), ("disabled", "reconcile: disabled")];
    let placeholder = |name: &str| secret(name, "token: change-me");
    let marked =
        |(name, mark): (&str, &str)| annotated(&placeholder(name), &format!("kustomize.toolkit.fluxcd.io/{mark}"));
    let source = marks.map(marked).concat() + &placeholder("suspended") + &marked(("absent", "ssa: Ignore"));
    let first = marked(marks[0]) + &["ignored", "disabled", "suspended"].map(placeholder).concat();
    lab.apply(&first, "").ok().did("Secret/once", "created");
    let names = ["once", "ignored", "disabled", "suspended"];
    for name in names {
        lab.kubectl(&format!(r#"patch secret {name} -p {{"stringData":{{"token":"real"}}}}"#));
    }
    lab.kubectl("label secret suspended kustomize.toolkit.fluxcd.io/reconcile=disabled");
    for flags in ["", "--no-preflight --force-conflicts"] {
        lab.apply(&source, flags).ok().warns(&["gitops-conflict"]).did("Secret/absent", "skipped");
        for name in names {
            assert_eq!(lab.get(&format!("secret/{name}"))["data"]["token"], "cmVhbA==", "{name}");
        }
    }
    lab.ashore("delete --app shop --yes").ok();
    assert_eq!(lab.names("secrets"), ["secret/disabled", "secret/ignored", "secret/suspended"]);
}

#[test]
fn a_variable_does_not_overwrite_what_flux_substituted() {
    let lab = Lab::new();
    let settings = |host: &str, script: &str| config("settings", &format!("host: '{host}', script: '{script}'"));
    let flux = "labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: flux}, name:";
    let live = settings("shop.example.com", "echo ${HOME}").replace("name:", flux);
    lab.kubectl_apply(&live, "--server-side --field-manager kustomize-controller");
    let unsubstituted = settings("shop.${cluster_domain}", "echo $${HOME}");
    lab.apply(&unsubstituted, "--force-conflicts").fails(1, "unset-variable").says("${cluster_domain}");
    lab.apply(&settings("shop.example.com", "echo ${HOME} ${USER}"), "").ok().warns(&[]);
    lab.apply(&unsubstituted, "--no-preflight").fails(1, "unset-variable");
    assert_eq!(lab.get("configmap/settings")["data"]["host"], "shop.example.com");
    lab.apply(&annotated(&unsubstituted, "kustomize.toolkit.fluxcd.io/substitute: disabled"), "").ok();
}
