//! What the registry is asked before a write. Only mocks on loopback and the dev cluster's own are.

use std::{
    net::TcpListener,
    os::unix::fs::PermissionsExt,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use serde_json::json;

use crate::{
    meddler::{Fate, Meddler},
    mock_registry::{Registry, Reply},
    support::{NO_REGISTRY_CHECK, Run, lab::*, repository, run},
};

const PASSWORD: &str = "hunter2-hunter2";
const BASIC: &str = "Basic bWU6aHVudGVyMi1odW50ZXIy";

fn lab() -> Lab {
    let mut lab = Lab::new();
    lab.environment.extend([(NO_REGISTRY_CHECK, "0".into()), ("DOCKER_CONFIG", lab.path("docker").into())]);
    lab
}

/// It is never due, so no node pulls its image, which is on line 9.
fn cron(image: &str, pod: &str, container: &str) -> String {
    format!(
        "---\napiVersion: batch/v1\nkind: CronJob\nmetadata: {{name: report}}\nspec:\n  schedule: 0 0 29 2 *\n  \
         jobTemplate: {{spec: {{template: {{spec: {{restartPolicy: Never,\n    containers: [{{name: app,\n      \
         image: '{image}',\n      {container}}}],\n    {pod}}}}}}}}}\n"
    )
}

fn of(registry: &Registry, image: &str) -> String {
    cron(&format!("{}/{image}", registry.host), "", "")
}

fn logins(host: &str, user: &str, password: &str) -> String {
    json!({"auths": {host: {"username": user, "password": password}}}).to_string()
}

fn pull_secret(logins: &str) -> String {
    secret("pull", &format!(".dockerconfigjson: '{logins}'")) + "type: kubernetes.io/dockerconfigjson\n"
}

fn private() -> Registry {
    Registry::start(|asked| match asked.login.as_deref() {
        Some(BASIC) => Reply::usual(asked),
        _ => Reply::challenge(r#"Basic realm="test""#),
    })
}

/// The dev cluster's registries listen on its first node's loopback.
fn on_the_node(lab: &Lab, verb: &str, manifest: &str, flags: &str) -> Run {
    lab.write("app.yaml", manifest);
    let line = format!("exec {} {verb} app.yaml --app shop -n $NS --json {flags}", env!("CARGO_BIN_EXE_ashore"));
    run(&mut lab.program(repository().join("scripts/dev-cluster").to_str().unwrap(), &line))
}

#[track_caller]
fn only_notes(run: Run, words: &str) {
    let notes = run.json["notes"].as_array().unwrap();
    assert!(notes.len() == 1 && notes[0].as_str().unwrap().contains(words), "no {words:?} in {run}");
    run.ok().warns(&[]).never_says(PASSWORD);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_plan_names_what_the_registry_lacks() {
    let (lab, registry) = (lab(), Registry::start(Reply::usual));
    let plan = |image: &str| lab.plan(&of(&registry, image), "").ok();
    plan("app:1.4.2").warns(&[]).has("/notes", json!([]));
    plan("app:1.4.3").warns(&["image-not-found"]).points_at("app.yaml:9").says("nearest tags: 1.4.2 and 1.4.1");
    plan("ap:1.4.2").warns(&["image-not-found"]).says("has no repository ap");
    plan(&format!("app:1.4.2@sha256:{}", "a".repeat(64))).warns(&["image-not-found"]).says("no such digest");
    plan("app:foreign")
        .warns(&["wrong-platform"])
        .points_at("app.yaml:9")
        .says("the registry has it for linux/s390x\"");
    lab.plan(&of(&registry, "app:1.4.3"), "--strict").exits(1);
    // There is no node that it could run on, which is another matter.
    let elsewhere = cron(&format!("{}/app:foreign", registry.host), "nodeSelector: {kubernetes.io/arch: s390x}", "");
    lab.plan(&elsewhere, "").ok().warns(&["no-matching-node"]);
}

#[test]
#[ignore = "scripts/test --all"]
fn an_apply_warns_and_stops_only_when_told_to() {
    let (lab, registry) = (lab(), Registry::start(Reply::usual));
    for (image, code) in [("app:1.4.3", "image-not-found"), ("app:foreign", "wrong-platform")] {
        let run = lab.apply(&of(&registry, image), &format!("-v --fail-on {code}")).fails(1, code).warns(&[]);
        assert_eq!(run.points_at("app.yaml:9").writes(), [""; 0]);
    }
    let run = lab.apply(&of(&registry, "app:1.4.3"), "--fail-on wrong-platform").ok().warns(&["image-not-found"]);
    assert_eq!(run.stderr.matches("warning[image-not-found]").count(), 1, "{run}");
    assert!(run.stderr.find("warning[") < run.stderr.find("created"), "{run}");
    eventually("an ordinary apply warns", || {
        let (image, flags) = (format!("app:{}", fastrand::u32(..)), format!("--plain-http-registry {}", registry.host));
        lab.apply(&of(&registry, &image), &flags).ok().codes("warning") == ["image-not-found"]
    });
}

#[test]
#[ignore = "scripts/test --all"]
fn only_new_images_are_asked_about_and_the_cluster_is_asked_no_more() {
    let is_question_due = Arc::new(AtomicBool::new(false));
    let (for_registry, for_cluster) = (is_question_due.clone(), is_question_due.clone());
    let registry = Registry::start(move |asked| {
        for_registry.fetch_and(!asked.path.ends_with("/manifests/1.4.1"), SeqCst);
        Reply::usual(asked)
    });
    let lab = lab();
    // On a busy machine, so short an apply would be over before the question.
    let _meddler = Meddler::before(&lab, move |request| {
        if request.starts_with("PATCH") && request.contains("/cronjobs/") {
            eventually("the registry is asked", || !for_cluster.load(SeqCst));
        }
        Fate::Pass
    });
    let requests = |image, flags| {
        let run = lab.apply(&of(&registry, image), flags).ok().warns(&[]);
        run.stderr.lines().filter(|line| line.contains(" /api") && !line.contains("/leases")).count()
    };
    requests("app:1.4.2", "--no-registry-check");
    requests("app:1.4.1", "--no-wait --no-registry-check");
    assert!(registry.asked().is_empty());
    let without = requests("app:1.4.2", "-v --no-wait --no-registry-check");
    is_question_due.store(true, SeqCst);
    assert!(requests("app:1.4.1", "-v --no-wait") <= without);
    assert!(!registry.asked().is_empty());

    let image = format!("{}/app:1.4.1", registry.host);
    lab.apply(&cron(&image, "", ""), "").ok().changed(false);
    lab.plan(&cron(&image, "", "args: [other]"), "").ok().changed(true);
    lab.plan(&cron(&format!("{image}0"), "", "imagePullPolicy: Never"), "").ok().warns(&[]);
    lab.ashore("rollback --app shop").ok();
    assert!(registry.asked().is_empty());
}

#[test]
#[ignore = "scripts/test --all"]
fn a_registry_that_does_not_say_proves_nothing() {
    let lab = lab();
    for (status, code, words) in [
        (401, "UNAUTHORIZED", "wants a login"),
        (403, "DENIED", "wants a login"),
        (429, "TOOMANYREQUESTS", "limiting requests"),
        (503, "MANIFEST_UNKNOWN", "status 503"),
        (200, "", "cannot be read"),
    ] {
        let registry = Registry::start(move |_| Reply::error(status, code));
        only_notes(lab.plan(&of(&registry, "app:1"), "--strict"), words);
    }
    let no_registry = Registry::start(|_| Reply::new(404, json!("no such page")));
    only_notes(lab.plan(&of(&no_registry, "app:1"), ""), "status 404");
    let secretive = Registry::start(|asked| match asked.path.as_str() {
        "/v2/" => Reply::challenge(r#"Basic realm="test""#),
        _ => Reply::error(404, "NAME_UNKNOWN"),
    });
    only_notes(lab.apply(&of(&secretive, "app:1"), "--fail-on image-not-found"), "wants a login");
}

#[test]
fn a_silent_registry_is_only_a_note_in_a_plan_and_in_an_apply() {
    let (lab, silent) = (lab(), TcpListener::bind("127.0.0.1:0").unwrap());
    let manifest = cron(&format!("{}/app:1", silent.local_addr().unwrap()), "", "");
    let steps: Vec<_> =
        (0..6).map(|step| json!({"name": format!("s{step}"), "manifest": format!("{step}.yaml")})).collect();
    (0..6).for_each(|step| lab.write(&format!("{step}.yaml"), &manifest.replace("report", &format!("r{step}"))));
    lab.write("ashore.yaml", &json!({"name": "all", "steps": steps}).to_string());
    only_notes(lab.ashore("plan --json"), "did not answer in time");
    only_notes(lab.apply(&manifest, ""), "did not answer in time");
}

#[test]
#[ignore = "scripts/test --all"]
fn logins_come_from_the_deploy_the_cluster_the_account_and_docker() {
    let (lab, registry) = (lab(), private());
    let (image, right) = (format!("{}/app:1.4.3", registry.host), logins(&registry.host, "me", PASSWORD));
    let (naming, bare) = (cron(&image, "imagePullSecrets: [{name: pull}]", ""), cron(&image, "", ""));
    let finds = |manifest: &str| drop(lab.plan(manifest, "-v").ok().warns(&["image-not-found"]).never_says(PASSWORD));
    finds(&(pull_secret(&right) + &naming));

    lab.kubectl_apply(&pull_secret(&logins("other.example", "me", PASSWORD)), "");
    registry.asked();
    only_notes(lab.plan(&naming, ""), "wants a login");
    assert!(registry.asked().iter().all(|asked| asked.login.is_none()));
    lab.kubectl_apply(&pull_secret(&logins(&registry.host, "me", "wrong")), "");
    only_notes(lab.plan(&naming, ""), "refused the login");
    lab.write("docker/config.json", &right);
    finds(&naming);

    lab.write("docker/config.json", "{}");
    lab.kubectl_apply(&pull_secret(&right), "");
    finds(&naming);
    only_notes(lab.plan(&bare, ""), "wants a login");
    lab.kubectl_apply(
        "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, imagePullSecrets: [{name: pull}]}",
        "",
    );
    finds(&bare);
}

#[test]
fn a_login_is_exchanged_for_a_token_only_at_the_registrys_own_host() {
    let (lab, realm) = (lab(), Arc::new(OnceLock::<String>::new()));
    let with_realm = |realm: Arc<OnceLock<String>>| {
        Registry::start(move |asked| match (asked.path.starts_with("/token"), asked.login.as_deref()) {
            (true, login) => Reply::new(200, json!({"token": if login == Some(BASIC) { "mine" } else { "anyone" }})),
            (false, Some("Bearer mine")) => Reply::usual(asked),
            (false, _) => Reply::challenge(&format!(r#"Bearer realm="http://{}/token""#, realm.get().unwrap())),
        })
    };
    let own = with_realm(realm.clone());
    realm.set(own.host.clone()).unwrap();
    lab.write("docker/config.json", &logins(&own.host, "me", PASSWORD));
    lab.plan(&of(&own, "app:1.4.3"), "").ok().warns(&["image-not-found"]);

    let other = with_realm(Arc::new(own.host.replace("127.0.0.1", "localhost").into()));
    lab.write("docker/config.json", &logins(&other.host, "me", PASSWORD));
    own.asked();
    only_notes(lab.plan(&of(&other, "app:1.4.3"), ""), "another host");
    assert!(own.asked().iter().all(|asked| asked.login.is_none()));
}

#[test]
fn a_credential_helper_may_work_fail_or_hang_and_no_proxy_sees_a_plain_login() {
    let (mut lab, registry, proxy) = (lab(), private(), Registry::start(Reply::usual));
    let path = format!("{}:{}", lab.folder().display(), std::env::var("PATH").unwrap());
    lab.environment.extend([("PATH", path.into()), ("HTTP_PROXY", format!("http://{}", proxy.host).into())]);
    lab.write("docker/config.json", r#"{"credsStore": "test"}"#);
    let with_helper = |script: &str| {
        lab.write("docker-credential-test", &format!("#!/bin/sh\nread server\n{script}\n"));
        std::fs::set_permissions(lab.path("docker-credential-test"), PermissionsExt::from_mode(0o755)).unwrap();
        lab.plan(&of(&registry, "app:1.4.3"), "")
    };
    with_helper(&format!(r#"echo '{{"Username": "me", "Secret": "{PASSWORD}"}}'"#)).ok().warns(&["image-not-found"]);
    only_notes(with_helper(&format!("echo {PASSWORD}; exit 1")), "credential helper failed");
    only_notes(with_helper("sleep 8"), "credential helper did not answer");
    assert!(proxy.asked().is_empty());
}

#[test]
#[ignore = "scripts/test --all"]
fn a_chart_its_hooks_and_a_saved_plan_are_checked_too() {
    let (lab, registry) = (lab(), Registry::start(Reply::usual));
    let hook = annotated(&job("migrate", "true", ""), "helm.sh/hook: post-install");
    let hook = hook.replace(&format!("{IMAGE}:v1"), &format!("{}/app:foreign", registry.host));
    lab.chart(&(of(&registry, "app:{{ .Values.tag }}") + &hook)).write("c/values.yaml", "other: 1\ntag: 1.4.3\n");
    lab.release("plan", "--out plan.json")
        .ok()
        .warns(&["image-not-found", "wrong-platform"])
        .points_at("c/values.yaml:2");
    lab.release("apply", "--fail-on wrong-platform").fails(1, "wrong-platform").says("Job/migrate");
    lab.ashore("apply --plan plan.json --json --fail-on image-not-found").fails(1, "image-not-found");
    assert!(lab.get("cronjob/report").is_null());
}

#[test]
#[ignore = "scripts/test --all"]
fn the_real_registry_foretells_what_the_node_then_says_once() {
    let lab = lab();
    on_the_node(&lab, "plan", &web("v1"), "").ok().warns(&[]).has("/notes", json!([]));
    on_the_node(&lab, "plan", &web("v9"), "").ok().warns(&["image-not-found"]).says("nearest tags: v3, v2 and v1");
    on_the_node(&lab, "plan", &web("foreign"), "").ok().warns(&["wrong-platform"]).says("linux/s390x");
    let private = pull_secret(&logins("registry.lab:5001", "lab", "lab"))
        + &cron("registry.lab:5001/app:v9", "imagePullSecrets: [{name: pull}]", "");
    on_the_node(&lab, "plan", &private, "").ok().warns(&["image-not-found"]);
    for (tag, code, cause) in
        [("v9", "image-not-found", "does not exist"), ("foreign", "wrong-platform", "node lab is")]
    {
        on_the_node(&lab, "apply", &web(tag), "--grace 2s").fails(1, code).warns(&[]).says(cause);
    }
}

#[test]
fn a_slow_cluster_does_not_use_up_the_registrys_time() {
    let (lab, registry) = (lab(), private());
    lab.kubectl_apply(&pull_secret(&logins(&registry.host, "me", PASSWORD)), "");
    let _meddler = Meddler::before(&lab, |request| {
        if request.contains("/secrets/pull") {
            std::thread::sleep(std::time::Duration::from_secs(6));
        }
        Fate::Pass
    });
    let manifest = cron(&format!("{}/app:1.4.3", registry.host), "imagePullSecrets: [{name: pull}]", "");
    lab.plan(&manifest, "").warns(&["image-not-found"]).never_says("did not answer");
}
