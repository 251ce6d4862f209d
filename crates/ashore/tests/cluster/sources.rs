//! The sources that need another program.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use crate::support::{Running, lab::*, run};

const MARKER: &str = "marker-3f9a1c-value";

#[test]
fn a_finding_points_at_the_template() {
    let lab = Lab::new().with_examples();
    let apply = |flags| lab.ashore(&format!("apply template/web.yaml.hb --var-file template/prod.yaml --json {flags}"));
    apply("").ok();
    assert_eq!(lab.get("deployment/web")["status"]["readyReplicas"], 2);
    apply("--var tag=foreign").fails(1, "wrong-platform").points_at("template/web.yaml.hb:15");
    lab.edit("template/web.yaml.hb", "{{/each}}\n", "{{/each}}\n          comand: [a]\n");
    apply("").fails(1, "invalid-manifest").points_at("template/web.yaml.hb:24");
}

#[test]
fn a_finding_points_at_the_base_the_patch_or_the_kustomization() {
    let lab = Lab::new().with_examples();
    let plan = || lab.ashore("plan kustomize/prod --json");
    lab.edit("kustomize/prod/kustomization.yaml", "resources:", "namePrefix: eu-\nresources:");
    lab.edit("kustomize/prod/more-replicas.yaml", "replicas: 2", "replicas: -2");
    plan().fails(1, "invalid-manifest").points_at("kustomize/prod/more-replicas.yaml:6");
    lab.edit("kustomize/prod/more-replicas.yaml", "replicas: -2", "replicas: 1");
    lab.edit("kustomize/base/web.yaml", "periodSeconds", "periodSecond");
    plan().fails(1, "invalid-manifest").points_at("kustomize/base/web.yaml:18");
    lab.edit("kustomize/base/web.yaml", "periodSecond", "periodSeconds");
    lab.edit("kustomize/prod/kustomization.yaml", "newTag: v2", "newTag: foreign");
    lab.ashore("apply -k kustomize/prod --json")
        .fails(1, "wrong-platform")
        .points_at("kustomize/prod/kustomization.yaml:7");
    lab.edit("kustomize/prod/kustomization.yaml", "../base", "../bass");
    plan().fails(2, "program-failed").says("bass");
}

#[test]
#[ignore = "scripts/test --all"]
fn generated_configuration_outlives_a_failed_rollout_and_goes_after_a_good_one() {
    let lab = Lab::new().with_examples();
    lab.edit(
        "kustomize/base/kustomization.yaml",
        "[CURRENCY=EUR]",
        "[CURRENCY=EUR]\nsecretGenerator: [{name: s, literals: [CURRENCY=EUR]}]",
    );
    let apply = |flags: &str| lab.ashore(&format!("apply kustomize/prod --app shop --json {flags}"));
    apply("").ok();
    lab.edit("kustomize/base/kustomization.yaml", "EUR", "USD");
    apply(&format!("--image app={IMAGE}:foreign")).fails(1, "wrong-platform").says("--image has set this");
    assert_eq!(lab.names("configmaps,secrets").len(), 4);
    apply("").ok();
    assert_eq!(lab.names("configmaps,secrets").len(), 2);
}

#[test]
fn kubectl_serves_where_kustomize_is_missing() {
    let mut lab = Lab::offline().with_examples();
    std::fs::create_dir(lab.path("bin")).unwrap();
    lab.environment.push(("PATH", lab.path("bin").into()));
    lab.ashore("render kustomize/prod --json").fails(2, "missing-program").says("install it from");
    lab.ashore("render chart --app web --json").fails(2, "missing-program").says("helm.sh");
    std::os::unix::fs::symlink(format!("{}/kubectl", std::env::var("LAB_OLDER").unwrap()), lab.path("bin/kubectl"))
        .unwrap();
    lab.ashore("render kustomize/prod").ok().says("app:v2");
}

pub fn encrypt(lab: &mut Lab, files: &[(&str, &str)]) {
    let recipient = run(&mut lab.program("age-keygen", "-o key.txt")).ok().stderr.replace("Public key: ", "");
    for (name, flags) in files {
        run(&mut lab.program("sops", &format!("--encrypt --in-place --age {recipient} {flags} {name}"))).ok();
    }
    lab.environment.push(("SOPS_AGE_KEY_FILE", lab.path("key.txt").into()));
}

#[test]
fn encrypted_manifests_variables_and_values_are_decrypted_and_masked() {
    let mut lab = Lab::new().with_examples();
    lab.write("deploy/a.yaml", &(secret("login", &format!("password: {MARKER}-1")) + &config("whole", "a: b")));
    lab.write("deploy/b.yaml.hb", &config("filled", "token: {{quote token}} "));
    lab.write("vars.json", &json!({"token": format!("{MARKER}-2")}).to_string());
    lab.write("values.yaml", &format!("token: {MARKER}-3\nreplicas: 0"));
    lab.write("chart/templates/token.yaml", &config("valued", "token: {{ .Values.token }} "));
    encrypt(&mut lab, &[("deploy/a.yaml", ""), ("vars.json", ""), ("values.yaml", "")]);
    for verb in ["plan", "apply -v"] {
        lab.ashore(&format!("{verb} deploy --var-file vars.json")).ok().never_says(MARKER);
        lab.ashore(&format!("{verb} chart --app web --values values.yaml")).ok().never_says(MARKER);
    }
    let token = |name| lab.get(&format!("configmap/{name}"))["data"]["token"].clone();
    assert_eq!([token("filled"), token("valued")], [2, 3].map(|number| Value::from(format!("{MARKER}-{number}"))));
    assert_eq!(lab.kubectl("get secret/login -o go-template={{.data.password|base64decode}}"), format!("{MARKER}-1"));
}

#[test]
fn encrypted_files_within_a_kustomization_are_decrypted_and_masked() {
    let mut lab = Lab::new();
    lab.write("base/login.yaml", &secret("login", &format!("password: {MARKER}-1")));
    lab.write("base/kustomization.yaml", "resources: [login.yaml]");
    lab.write("prod/a.env", &format!("password={MARKER}-2\n"));
    lab.write("prod/keys/b.key", &format!("{MARKER}-3"));
    let generators = "[{name: env, envs: [a.env]}, {name: file, files: [password=keys/b.key]}]";
    lab.write("prod/kustomization.yaml", &format!("resources: [../base]\nnamePrefix: eu-\nsecretGenerator: {generators}\ngeneratorOptions: {{disableNameSuffixHash: true}}"));
    encrypt(&mut lab, &[("base/login.yaml", ""), ("prod/a.env", ""), ("prod/keys/b.key", "")]);
    lab.ashore("plan prod").ok().says("Secret/eu-login").never_says(MARKER);
    lab.ashore("apply prod -v").ok().never_says(MARKER);
    for (name, number) in [("login", 1), ("env", 2), ("file", 3)] {
        let value = lab.kubectl(&format!("get secret/eu-{name} -o go-template={{{{.data.password|base64decode}}}}"));
        assert_eq!(value, format!("{MARKER}-{number}"));
    }
}

#[test]
fn a_kustomization_may_have_helm_render_a_chart() {
    let lab = Lab::offline().with_examples();
    lab.write("kustomization.yaml", "helmGlobals: {chartHome: .}\nhelmCharts: [{name: chart, releaseName: web}]");
    lab.ashore("render . --json").fails(2, "program-failed").says("pass --enable-helm");
    lab.ashore("render . --enable-helm").ok().says("kind: Deployment");
    lab.write("stack/ashore.yaml", "name: a\nsteps: [{kustomize: .., enable_helm: true}]");
    lab.ashore("render stack").ok().says("kind: Deployment");
}

#[test]
fn ciphertext_is_never_applied() {
    let mut lab = Lab::new();
    lab.write("k/a.yaml", &secret("login", &format!("password: {MARKER}")));
    lab.write("k/a.env", &format!("password={MARKER}\n"));
    encrypt(&mut lab, &[("k/a.yaml", "--encrypted-regex ^stringData$"), ("k/a.env", "")]);
    lab.write("k/kustomization.yaml", "configMapGenerator: [{name: login, envs: [a.env]}]");
    lab.ashore("apply k --json").fails(2, "invalid-manifest").says("still encrypted");
    lab.environment.pop();
    lab.write("k/kustomization.yaml", "resources: [a.yaml]");
    lab.ashore("apply k --json").fails(2, "program-failed").says("could not decrypt k/a.yaml");
    lab.ashore("apply k/a.yaml --json").fails(2, "program-failed").says("could not decrypt k/a.yaml");
    assert_eq!(lab.get("secret/login"), Value::Null);
}

#[test]
fn an_image_for_a_chart_is_checked() {
    let lab = Lab::offline().with_examples();
    let render = |image: &str| lab.ashore(&format!("render chart --app web --json --image {image}"));
    let digest = format!("sha256:{}", "a".repeat(64));
    render("other.example:5000/web").ok().says("other.example:5000/web:v1");
    render("app,x=true:1").fails(2, "usage");
    render(&format!("app@{digest}")).fails(2, "usage").says("no value image.digest");
    lab.edit("chart/values.yaml", "tag: v1", "tag: v1\n  digest: ''");
    render(&format!("app@{digest}")).fails(2, "usage").says("the chart renders app:v1");
    lab.edit("chart/templates/deployment.yaml", ":{{ .Values.image.tag }}", "@{{ .Values.image.digest }}");
    render(&format!("app@{digest}")).ok().says(&format!("app@{digest}"));
    lab.ashore("render chart --json").fails(2, "usage").says("--app");
    lab.edit("chart/templates/service.yaml", "port: 80,", "port: {{ .Values.nothing.port }},");
    lab.ashore("render chart --app web --json").fails(2, "program-failed").points_at("chart/templates/service.yaml:8");
}

#[test]
fn a_url_an_archive_and_a_repository_are_sources() {
    let mut lab = Lab::new().with_examples();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let certificate = "req -x509 -newkey rsa:2048 -nodes -days 1";
    run(&mut lab.program("openssl", &format!("{certificate} -subj /CN=ca -keyout ca.key -out ca.crt"))).ok();
    let leaf =
        "-subj /CN=web -CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    run(&mut lab.program("openssl", &format!("{certificate} {leaf} -keyout web.key -out web.crt"))).ok();
    let _server = Running::start(
        &mut lab
            .program("openssl", &format!("s_server -WWW -quiet -accept 127.0.0.1:{port} -cert web.crt -key web.key")),
        b"",
    );
    eventually("the server", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    lab.write("app.yaml", &config("fetched", ""));
    let url = format!("https://127.0.0.1:{port}");
    lab.ashore(&format!("apply {url}/app.yaml --json")).fails(2, "unreadable-source").says("UnknownIssuer");
    lab.environment.push(("SSL_CERT_FILE", lab.path("ca.crt").into()));
    lab.ashore(&format!("apply -f {url}/app.yaml --json")).ok().did("ConfigMap/fetched", "created");

    lab.helm("package chart");
    lab.helm("repo index .");
    lab.ashore("apply ours/server --app web --json").fails(2, "unreadable-source").says("helm repo add");
    lab.helm(&format!("repo add ours {url}"));
    lab.ashore("apply server-1.0.0.tgz --app web --json").ok().changed(true);
    lab.ashore("apply ours/server --version 1.0.0 --app web --json").ok().changed(false);
    lab.ashore(&format!("apply server --repo {url} --app web --json")).ok().changed(false);
    lab.ashore(&format!("apply server --repo {url} --version 2.0.0 --app web --json")).fails(2, "program-failed");
    lab.write("far.yaml", "replicas: 0");
    lab.ashore(&format!("plan chart --app web -f {url}/far.yaml --json")).ok().did("Deployment/web", "updated");
    lab.ashore("plan chart --app web --values http://127.0.0.1:1/far.yaml --json").says("use an https URL");
    let trusted = lab.environment.pop();
    lab.ashore(&format!("render server --repo {url} --app web")).exits(2).says("certificate");
    lab.ashore(&format!("render server --repo {url} --app web --ca-file ca.crt")).ok();
    lab.environment.extend(trusted);
    let step = format!("{{chart: server, repo: '{url}', release: web, values: {{replicas: '{{{{count}}}}'}}}}");
    lab.write("ashore.yaml", &format!("name: shop\nvars: {{count: 0}}\nsteps: [{{helm: {step}}}]"));
    lab.ashore("apply --json").ok().did("Deployment/web", "updated");
    assert_eq!(lab.helm("get values web -o json").trim(), r#"{"replicas":0}"#);

    let dependency = format!("[{{name: server, version: 1.0.0, repository: '{url}'}}]");
    lab.write(
        "outer/Chart.yaml",
        &format!("{{apiVersion: v2, name: outer, version: 1.0.0, dependencies: {dependency}}}"),
    );
    lab.ashore("plan outer --app outer --json").fails(2, "program-failed").says("pass --dependency-update");
    lab.ashore("plan outer --app outer --json --dependency-update --set server.replicas=-1")
        .fails(1, "invalid-manifest")
        .points_at("--set server.replicas");
}

#[test]
fn a_chart_loses_no_object_to_a_missing_separator() {
    let lab = Lab::new();
    let (first, second) = (config("first", ""), config("second", ""));
    let joined = format!("{first}{}", second.replace("---\n", ""));
    lab.chart(&joined).helm("install web c");
    lab.chart(&format!("{first}{second}")).release("apply", "").ok();
    lab.chart(&joined).release("apply", "").fails(2, "duplicate-key").points_at("c/templates/all.yaml");
    assert!(!lab.get("configmap/first").is_null());
    // What Helm once deployed that way can still be gone back to.
    lab.ashore("rollback 1 --app web --json").ok().did("ConfigMap/first", "deleted");
}

#[test]
fn a_chart_loses_no_object_to_an_empty_file() {
    let lab = Lab::new();
    lab.chart(&format!("{}{{{{ if .Values.more }}}}\n{}{{{{ end }}}}", config("always", ""), config("more", "")));
    lab.write("c/templates/own.yaml", &config("own", ""));
    lab.write("c/templates/placeholder.yaml", "");
    lab.write("prod.yaml", "more: true");
    let apply = || lab.release("apply", "-f prod.yaml --reset-values");
    apply().ok().warns(&[]);
    for (file, object) in [("c/templates/own.yaml", "ConfigMap/own"), ("prod.yaml", "ConfigMap/more")] {
        lab.write(file, "");
        apply().fails(2, "empty-file").points_at(file).says(object);
        assert!(!lab.get(object).is_null());
        lab.write(file, "# no longer needed\n");
        apply().ok().warns(&[]).did(object, "deleted");
    }
}

/// Serves the archives in the lab's folder `repository` on loopback, and returns the URL.
pub fn repository(lab: &Lab) -> String {
    lab.helm("repo index repository");
    let (listener, folder) = (TcpListener::bind("127.0.0.1:0").unwrap(), lab.path("repository"));
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let name = head.first().and_then(|line| line.split([' ', '/']).nth(2)).unwrap_or_default();
            let (status, body) = std::fs::read(folder.join(name)).map_or((404, Vec::new()), |body| (200, body));
            let head = format!("HTTP/1.1 {status} -\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
            let _ = stream.write_all(&[head.as_bytes(), &body].concat());
        }
    });
    url
}

fn files_in(folder: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let paths = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    paths.map(|path| (path.clone(), std::fs::read(path).unwrap_or_default())).collect()
}

#[test]
#[ignore = "scripts/test --all"]
fn dependencies_come_from_the_lock_and_no_file_of_the_chart_changes() {
    for lab in [Lab::new(), Lab::new().with_older_tools()] {
        for name in ["db", "common"] {
            lab.write(&format!("{name}/Chart.yaml"), &format!("{{apiVersion: v2, name: {name}, version: 2.0.0}}"));
            lab.write(
                &format!("{name}/templates/all.yaml"),
                &config(&format!("'{name}-{{{{ .Chart.Version }}}}'"), ""),
            );
        }
        lab.helm("package db -d repository");
        let url = repository(&lab);
        let remote = format!("{{name: db, version: ^2.0.0, repository: '{url}'}}");
        let local = "{name: common, version: 2.0.0, repository: 'file://../common'}";
        lab.write(
            "c/Chart.yaml",
            &format!("{{apiVersion: v2, name: c, version: 1.0.0, dependencies: [{remote}, {local}]}}"),
        );
        lab.helm("dependency update c");
        lab.helm("package db -d repository --version 2.9.0");
        lab.helm("repo index repository");
        std::fs::remove_dir_all(lab.path("c/charts")).unwrap();
        lab.write("ashore.yaml", "name: shop\nsteps: [{helm: {chart: c, release: web, dependency_update: true}}]");
        lab.write("helmfile.yaml", "releases: [{name: web, chart: ./c}]");

        let plan = |source: &str, version: &str| {
            let before = files_in(&lab.path("c"));
            let run = lab.ashore(&format!("plan {source} --json")).ok();
            run.did(&format!("ConfigMap/db-{version}"), "created").did("ConfigMap/common-2.0.0", "created");
            assert!(files_in(&lab.path("c")) == before, "plan {source} has changed the chart");
        };
        let by_flag = "c --app web --dependency-update";
        for source in ["ashore.yaml", by_flag, "helmfile.yaml"] {
            plan(source, "2.0.0");
        }
        // As after a checkout that changes the lock, and leaves what an earlier build has fetched.
        lab.helm("package db -d c/charts --version 2.9.0");
        lab.helm("package common -d c/charts");
        plan(by_flag, "2.0.0");

        lab.edit("c/Chart.yaml", "^2.0.0", "^2.5.0");
        lab.release("plan", "--dependency-update").fails(2, "program-failed").says("helm dependency update c");
        std::fs::remove_file(lab.path("c/Chart.lock")).unwrap();
        plan("helmfile.yaml", "2.9.0");
    }
}

#[test]
fn a_secret_that_a_chart_looks_up_is_masked_where_it_is_copied() {
    let lab = Lab::new();
    lab.kubectl_apply(&secret("theirs", &format!("word: {MARKER}")), "");
    let copied = r#"{{ (lookup "v1" "Secret" .Release.Namespace "theirs").data.word | b64dec }}"#;
    lab.chart(&config("copy", "word: none")).release("apply", "").ok();
    lab.chart(&config("copy", &format!("word: '{copied}'")));
    lab.ashore("plan c --app web").ok().says("word").never_says(MARKER);
}
