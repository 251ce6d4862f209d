use std::{
    io::{BufRead, BufReader, Write},
    os::unix::fs::PermissionsExt,
    sync::mpsc::channel,
};

use serde_json::{Value, json};

use crate::{
    relay::{Relay, server},
    support::{Run, lab::*, run},
};

/// The lab's kubeconfig as JSON, to be changed and saved.
fn kubeconfig_of(lab: &Lab) -> Value {
    serde_json::from_str(&lab.kubectl("config view --raw -o json")).unwrap()
}

fn token(lab: &Lab) -> String {
    kubeconfig_of(lab)["users"][0]["user"]["token"].as_str().unwrap().into()
}

pub fn log_in_as(lab: &Lab, user: Value) {
    let mut kubeconfig = kubeconfig_of(lab);
    kubeconfig["users"][0]["user"] = user;
    lab.write("kubeconfig", &kubeconfig.to_string());
}

fn deploy(lab: &Lab) -> Run {
    lab.apply(&config("a", ""), "")
}

pub fn use_plugin(lab: &Lab, script: &str) {
    lab.write("login", &format!("#!/bin/sh\necho run >>runs\n{script}"));
    std::fs::set_permissions(lab.path("login"), PermissionsExt::from_mode(0o755)).unwrap();
    log_in_as(
        lab,
        json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["login"], "interactiveMode": "Never"}}),
    );
}

fn print_token(token: &str) -> String {
    format!("echo '{}'\n", json!({"kind": "ExecCredential", "status": {"token": token}}))
}

#[test]
fn kubeconfigs_merge_as_in_kubectl() {
    let lab = Lab::new();
    lab.write(
        "first",
        "current-context: ''\ncontexts: [{name: mine, context: {cluster: lab, user: admin, namespace: $NS}}]",
    );
    lab.write("second", "current-context: mine");
    lab.write("app.yaml", &config("a", ""));
    let done = run(lab.bare("apply app.yaml").env("KUBECONFIG", "absent:first::second:kubeconfig")).ok();
    assert_eq!(done.stderr.lines().next(), Some(format!("context mine, namespace {}", lab.namespace).as_str()));
    assert!(lab.get("configmap/a").is_object());
}

#[test]
fn a_login_plugin_runs_once_and_again_when_its_token_is_refused() {
    let lab = Lab::new();
    // Without --json, no plan is made before it, whose login would count too.
    let deploy = |lab: &Lab| lab.ashore("apply app.yaml --app shop");
    lab.write("app.yaml", &config("a", ""));
    use_plugin(&lab, &print_token(&token(&lab)));
    deploy(&lab).ok();
    assert_eq!(lab.read("runs"), "run\n");

    use_plugin(
        &lab,
        &format!("if [ -e stale ]; then {} else touch stale; {} fi", print_token(&token(&lab)), print_token("expired")),
    );
    deploy(&lab).ok();
    assert_eq!(lab.read("runs").lines().count(), 3);
}

#[test]
fn a_failed_login_is_exit_3_and_leaks_no_token() {
    let lab = Lab::new();
    use_plugin(&lab, &(print_token("token-of-the-plugin") + "echo 'please log in' >&2; exit 1"));
    deploy(&lab).fails(3, "unauthorized").says("please log in").never_says("token-of-the-plugin");
    log_in_as(&lab, json!({"token": "wrong-token"}));
    deploy(&lab).fails(3, "unauthorized").says("context lab").never_says("wrong-token");
    log_in_as(
        &lab,
        json!({"exec": {"apiVersion": "v1", "command": "no-such-plugin", "installHint": "get it from your admin"}}),
    );
    deploy(&lab).fails(3, "unauthorized").says("get it from your admin");
}

#[test]
fn empty_strings_and_base64_in_lines_are_read_as_kubectl_reads_them() {
    let lab = Lab::new();
    let state = kubeconfig().parent().unwrap().display().to_string();
    let in_lines = |path: &str| run(&mut lab.program("openssl", &format!("base64 -in {path}"))).ok().stdout;
    let request = "req -new -newkey rsa:2048 -nodes -subj /O=system:masters/CN=me -keyout key.pem -out request.pem";
    run(&mut lab.program("openssl", request)).ok();
    let sign =
        format!("x509 -req -in request.pem -CA {state}/ca.crt -CAkey {state}/ca.key -set_serial 1 -out cert.pem");
    run(&mut lab.program("openssl", &sign)).ok();
    let status = json!({"token": token(&lab), "clientCertificateData": "", "clientKeyData": ""});
    let api_version = "client.authentication.k8s.io/v1";
    lab.write("answer", &json!({"apiVersion": api_version, "kind": "ExecCredential", "status": status}).to_string());
    let plugin = json!({"apiVersion": api_version, "command": "cat", "args": ["answer"], "interactiveMode": "Never"});
    let certificate = json!({"client-certificate-data": in_lines("cert.pem"), "client-key-data": in_lines("key.pem")});
    let authority = json!({"certificate-authority-data": in_lines(&format!("{state}/ca.crt"))});
    for (mut cluster, mut user) in [
        (json!({"certificate-authority": format!("{state}/ca.crt")}), json!({"exec": plugin})),
        (authority, certificate),
    ] {
        let mut kubeconfig = kubeconfig_of(&lab);
        cluster["server"] = kubeconfig["clusters"][0]["cluster"]["server"].clone();
        for field in ["certificate-authority", "certificate-authority-data", "tls-server-name", "proxy-url"] {
            cluster.as_object_mut().unwrap().entry(field).or_insert("".into());
        }
        let of_certificates = ["client-certificate", "client-certificate-data", "client-key", "client-key-data"];
        for field in ["token", "tokenFile", "username", "password", "as", "as-uid"].into_iter().chain(of_certificates) {
            user.as_object_mut().unwrap().entry(field).or_insert("".into());
        }
        (kubeconfig["clusters"][0]["cluster"], kubeconfig["users"][0]["user"]) = (cluster, user);
        lab.write("kubeconfig", &kubeconfig.to_string());
        lab.kubectl("--kubeconfig kubeconfig get configmaps");
        deploy(&lab).ok();
    }
}

#[test]
fn a_token_file_may_end_in_a_newline() {
    let lab = Lab::new();
    lab.write("token", &format!("{}\n", token(&lab)));
    log_in_as(&lab, json!({"tokenFile": "token"}));
    deploy(&lab).ok();
}

#[test]
fn an_oidc_token_is_sent() {
    let lab = Lab::new();
    // A service account's token is a JWT that the dev cluster accepts, so no identity provider is needed.
    lab.kubectl("create serviceaccount oidc");
    lab.kubectl("create rolebinding oidc --clusterrole admin --serviceaccount $NS:oidc");
    log_in_as(
        &lab,
        json!({"auth-provider": {"name": "oidc", "config": {"id-token": lab.kubectl("create token oidc").trim()}}}),
    );
    lab.ashore("get serviceaccount/oidc").ok().says("\"oidc\"");
}

#[test]
fn a_version_1_client_certificate_and_a_pinned_server_certificate_work() {
    let lab = Lab::new();
    let state = kubeconfig().parent().unwrap().display().to_string();
    run(&mut lab.program(
        "openssl",
        "req -new -newkey rsa:2048 -nodes -subj /O=system:masters/CN=old -keyout key.pem -out request.pem",
    ))
    .ok();
    run(&mut lab.program(
        "openssl",
        &format!("x509 -req -in request.pem -CA {state}/ca.crt -CAkey {state}/ca.key -set_serial 1 -out cert.pem"),
    ))
    .ok();
    log_in_as(&lab, json!({"client-certificate": "cert.pem", "client-key": "key.pem"}));
    lab.write("kubeconfig", &lab.read("kubeconfig").replace("ca.crt", "server.crt"));
    deploy(&lab).ok();
    lab.write("kubeconfig", &lab.read("kubeconfig").replace(&format!("{state}/server.crt"), "cert.pem"));
    deploy(&lab).fails(3, "unreachable").says("certificate");
}

#[test]
fn a_proxy_is_used_with_its_login_unless_no_proxy_says_otherwise() {
    let lab = Lab::new();
    let (sender, greetings) = channel();
    let proxy = Relay::start(server(&lab), move |client| {
        let lines = BufReader::new(&*client).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        sender.send(lines.collect::<Vec<_>>().join("\n")).unwrap();
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
    });
    let through = |no_proxy: &str| {
        run(lab
            .command("get namespace/$NS")
            .env("HTTPS_PROXY", format!("http://me:p%40ss@127.0.0.1:{}", proxy.port))
            .env("NO_PROXY", no_proxy))
        .ok()
    };
    through(&server(&lab));
    through(&format!("not a host,,{},", server(&lab)));
    assert_eq!(proxy.links(), 0);
    through("elsewhere.example");
    assert!(greetings.recv().unwrap().contains("Basic bWU6cEBzcw=="));
}

#[test]
fn an_account_with_only_a_role_can_deploy() {
    let lab = Lab::new();
    let full = lab.account("[{apiGroups: ['', apps, batch, coordination.k8s.io], resources: ['*'], verbs: ['*']}]");
    lab.apply(&(web("v1") + &config("a", "") + &config("b", "")), &full).ok();

    let no_lists = lab.account("[{apiGroups: ['', apps], resources: [configmaps, secrets, deployments], verbs: [get, create, update, patch, delete]}]");
    let run = lab.apply(&(web("v2") + &config("a", "k: v") + &config("b", "")), &no_lists).ok();
    run.did("ConfigMap/a", "updated").did("ConfigMap/b", "unchanged").says("needs list pods").says("without a lock");
    lab.apply(&(web("v2") + &config("a", "k: v") + &service("s", "ports: [{port: 1}]")), &no_lists)
        .fails(1, "forbidden")
        .changed(false);
}

#[test]
fn a_dead_api_service_changes_nothing() {
    let lab = Lab::new();
    let dead = "apiVersion: apiregistration.k8s.io/v1\nkind: APIService\nmetadata: {name: v1.$NS.example}\nspec: {group: $NS.example, version: v1, \
                groupPriorityMinimum: 1, versionPriority: 1, insecureSkipTLSVerify: true, service: {name: none, namespace: $NS}}";
    lab.kubectl_apply(dead, "");
    let runs = [deploy(&lab), lab.ashore("get leases"), lab.ashore("status")];
    lab.kubectl("delete apiservice v1.$NS.example");
    runs.into_iter().for_each(|run| drop(run.ok()));
}

#[test]
#[ignore = "scripts/test --all"]
fn a_pod_deploys_with_its_own_account_and_the_example_role() {
    let lab = Lab::new().with_examples();
    lab.kubectl("apply -f deployer-role.yaml");
    lab.write("app.yaml", &(web("v1") + &secret("s", "k: v") + &job("once", "true", "")));
    std::fs::copy(env!("CARGO_BIN_EXE_ashore"), lab.path("ashore")).unwrap();
    let paths =
        [("/work", lab.folder().to_str().unwrap()), ("/lib", "/lib"), ("/lib64", "/lib64"), ("/usr/lib", "/usr/lib")];
    let paths = || paths.iter().filter(|(_, host)| std::path::Path::new(host).exists()).zip(0..);
    let mounts: Value =
        paths().map(|((at, _), n)| json!({"name": format!("v{n}"), "mountPath": at, "readOnly": true})).collect();
    let volumes: Value =
        paths().map(|((_, host), n)| json!({"name": format!("v{n}"), "hostPath": {"path": host}})).collect();
    let command = ["/work/ashore", "apply", "/work/app.yaml", "--app", "shop"];
    let container =
        json!({"name": "ashore", "image": format!("{IMAGE}:v1"), "command": command, "volumeMounts": mounts});
    let spec = json!({"serviceAccountName": "deployer", "restartPolicy": "Never", "containers": [container], "volumes": volumes});
    lab.kubectl_apply(
        &json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "ci"}, "spec": spec}).to_string(),
        "",
    );
    let phase = || lab.get("pod/ci")["status"]["phase"].clone();
    eventually("the pod has ended", || phase() == "Succeeded" || phase() == "Failed");
    let log = lab.kubectl("logs ci");
    assert!(phase() == "Succeeded" && log.contains(&lab.namespace) && !log.contains("forbidden"), "{log}");
    assert_eq!(lab.names("deployments"), ["deployment.apps/web"]);
}
