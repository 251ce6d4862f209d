//! `secret`, `probe` and `images`.

use serde_json::json;

use crate::support::{lab::*, run};

#[test]
fn a_secret_has_three_different_ways_of_not_being_there() {
    let lab = Lab::new();
    lab.kubectl_apply("{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {tls.key: /wAK, user: YWRtaW4=}}", "");
    assert_eq!(lab.command("secret s tls.key").output().unwrap().stdout, [0xff, 0, b'\n']);
    lab.ashore("secret s user --json").ok().has("/value", "admin");
    lab.ashore("secret s tls --json").fails(1, "missing-key").says("tls.key and user");
    assert_eq!(lab.ashore("secret t user").exits(1).says("missing-secret").stdout, "");
    lab.ashore(&format!("secret s user --json {}", lab.account("[]"))).fails(1, "forbidden");
    crate::relay::Relay::before(&lab).silence_everything();
    lab.ashore("secret s user --json").fails(3, "unreachable");
}

fn restricted() -> Lab {
    let lab = Lab::new();
    lab.kubectl("label namespace $NS pod-security.kubernetes.io/enforce=restricted");
    eventually("the default account", || lab.get("serviceaccount/default").is_object());
    lab
}

#[test]
fn a_probe_says_which_stage_failed() {
    let (server, lab) = (Lab::new(), restricted());
    server
        .apply(&(web("v1") + &service("web", "selector: {app: web}, ports: [{port: 80, targetPort: 8080}]")), "")
        .ok();
    let address = |lab: &Lab, service| lab.kubectl(&format!("get {service} -o jsonpath={{.spec.clusterIP}}"));
    let (web, api) = (address(&server, "service/web"), address(&lab, "-n default service/kubernetes"));
    let pod = server.kubectl("get pods -o jsonpath={.items[0].status.podIP}");
    let probe = |line: String| lab.ashore(&format!("probe {line} --json"));
    std::thread::scope(|scope| {
        for (url, stage) in [
            ("http://nothing.invalid/".into(), "dns"),
            (format!("http://{pod}:81/"), "tcp"),
            (format!("https://{api}/version"), "tls"),
            (format!("http://me:marker-0a1b@{web}/no"), "http"),
        ] {
            scope.spawn(move || {
                probe(url)
                    .fails(1, "probe-failed")
                    .has(&format!("/probes/0/{stage}"), "failed")
                    .says("curl: (")
                    .never_says("marker")
            });
        }
    });
    probe(format!("https://{api}/version --ca {}", kubeconfig().with_file_name("ca.crt").display()))
        .ok()
        .has("/probes/0/tls", "ok");
    lab.ashore(&format!("probe http://{web}/")).ok().says("HTTP  200");
    lab.write(
        "ashore.yaml",
        &format!("name: shop\nsteps:\n- probe: http://{web}/\n- probe: {{command: [sh, -c, exit 3]}}"),
    );
    lab.ashore("apply --json").fails(1, "probe-failed").has("/steps/0/outcome", "done").has("/probes/1/exitCode", 3);
    assert_eq!(lab.kubectl("get pods -o name"), "");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_command_gets_its_words_as_they_are_and_its_pod_is_always_removed() {
    let lab = restricted();
    let text = "$(HOME) $$ `id`; '$x'";
    assert_eq!(run(lab.command("probe -q -- echo").arg(text)).ok().stdout, format!("{text}\n"));
    let failed = run(lab.command("probe -q -- sh -c").arg("echo own words; exit 5")).exits(1);
    assert!(failed.stdout.starts_with("own words\n") && failed.stdout.contains("code 5"), "{failed}");
    lab.ashore("probe --json -- nothing").fails(1, "command-not-found");
    lab.ashore(&format!("probe --json --image {IMAGE}:v9 --grace 1s -- true")).fails(1, "image-not-found");
    lab.ashore(&format!("probe --json --image {IMAGE}:foreign -- true")).fails(1, "wrong-platform");
    let is_running = || lab.kubectl("get pods -o jsonpath={.items[*].status.phase}") == "Running";
    let mut running = lab.start("probe -- sleep 999");
    eventually("a running probe", is_running);
    running.signal("INT").finish().exits(130);
    assert_eq!(lab.kubectl("get pods -o name"), "");

    let mut running = lab.start("probe --timeout 15s -- sleep 999");
    eventually("a probe", || !lab.kubectl("get pods -o name").is_empty());
    running.kill();
    eventually("its own deadline", || {
        lab.kubectl("get pods -o jsonpath={.items[*].status.reason}") == "DeadlineExceeded"
    });
    std::thread::sleep(std::time::Duration::from_secs(2));
    lab.ashore("probe -- true").ok();
    assert_eq!(lab.kubectl("get pods -o name"), "");
}

#[test]
fn the_keep_list_has_everything_or_is_not_printed() {
    let lab = Lab::new().with_examples();
    let set = |tag| workload("Deployment", "web", tag, "replicas: 0", "");
    lab.apply(&(set("in-history") + &config("stays", "image: not-one")), "").ok();
    lab.apply(&config("stays", ""), "").ok();
    for tag in ["old-set", "template"] {
        lab.kubectl_apply(&set(tag), "");
        lab.kubectl("rollout status deployment/web");
    }
    for tag in ["old-release", "release"] {
        lab.helm(&format!("upgrade --install helm chart --set replicas=0,image.tag={tag}"));
    }
    lab.kubectl("delete deployment/helm --cascade=foreground");
    lab.kubectl(&format!("run pod --image {IMAGE}:v1"));
    lab.kubectl("wait pod/pod --for condition=Ready --timeout 90s");
    lab.kubectl_apply(&definition(), "");
    lab.kubectl("wait crd/widgets.$NS.example --for condition=Established");
    lab.kubectl_apply(&widget("one").replace("size: 1", &format!("image: '{IMAGE}:custom'")), "");
    lab.kubectl("label namespace $NS keep=$NS");
    let tags = ["in-history", "old-release", "old-set", "release", "template", "v1"];
    let expected: String = tags.iter().map(|tag| format!("{IMAGE}:{tag}\n")).collect();
    assert_eq!(lab.ashore("images --kind nothings.none.example").ok().stdout, expected);
    run(&mut lab.bare("images -l keep=$NS --kind widgets.$NS.example --digests --json"))
        .ok()
        .has("/images/0", format!("{IMAGE}:custom"))
        .says("app@sha256:");
    assert_eq!(run(&mut lab.bare("images -n $NS-none")).exits(1).stdout, "");
    let almost = lab.account("[{apiGroups: ['', apps], resources: ['*'], verbs: [get, list]}]");
    assert_eq!(lab.ashore(&format!("images {almost}")).exits(1).says("forbidden").stdout, "");
    assert_eq!(lab.ashore(&format!("images --json {almost}")).exits(1).json["images"], json!(null));
    lab.kubectl("delete crd/widgets.$NS.example --wait=false");
}
