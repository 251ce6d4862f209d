//! The dev cluster itself: what other tests take for granted.

use std::path::Path;

use crate::support::{
    Run,
    lab::{Lab, PROBE, eventually, service, web, workload},
    node::Node,
    run,
    second::Second,
};

fn served(name: &str, tag: &str) -> String {
    let ports = format!("selector: {{app: {name}}}, ports: [{{port: 80, targetPort: 8080}}]");
    workload("Deployment", name, tag, "replicas: 1", PROBE) + &service(name, &ports)
}

fn exec(lab: &Lab, pod: &str, line: &str) -> Run {
    run(&mut lab.program("kubectl", &format!("-n $NS exec {pod} -- {line}")))
}

#[track_caller]
fn reaches(lab: &Lab, from: &str, host: &str, tag: &str) {
    eventually(&format!("{from} reaches {host}"), || {
        exec(lab, &format!("deployment/{from}"), &format!("timeout 5 wget -qO- http://{host}")).stdout.trim() == tag
    });
}

#[test]
#[ignore = "scripts/test --all"]
fn a_pod_reaches_a_service_by_name_and_no_outside_name_exists() {
    let lab = Lab::new();
    let headless = service("each", "clusterIP: None, selector: {app: api}");
    lab.apply(&(web("v1") + &served("api", "v2") + &headless), "").ok();
    for host in ["api", "api.$NS", "api.$NS.svc.cluster.local", "each:8080"] {
        reaches(&lab, "web", host, "v2");
    }
    for host in ["absent.$NS.svc.cluster.local", "nothing.invalid"] {
        exec(&lab, "deployment/web", &format!("nslookup {host}")).exits(1).says("NXDOMAIN");
    }
}

fn database(class: &str) -> String {
    let claim =
        format!("storageClassName: {class}, accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}");
    let spec = format!("replicas: 1, volumeClaimTemplates: [{{metadata: {{name: data}}, spec: {{{claim}}}}}]");
    workload("StatefulSet", class, "v1", &spec, "volumeMounts: [{name: data, mountPath: /data}]")
}

#[test]
#[ignore = "scripts/test --all"]
fn claims_of_each_class_bind_keep_their_data_grow_and_go() {
    let lab = Lab::new();
    let classes = ["lab", "lab-first-use", "lab-fixed"];
    let manifest = classes.map(database).concat();
    lab.apply(&manifest, "").ok();
    for class in classes {
        exec(&lab, &format!("{class}-0"), &format!("touch /data/{class}")).ok();
    }
    lab.apply(&manifest.replace("app:v1", "app:v2"), "").ok();

    let volumes = classes.map(|class| {
        assert_eq!(exec(&lab, &format!("{class}-0"), "ls /data").ok().stdout.trim(), class);
        let claim = format!("pvc/data-{class}-0");
        let volume = format!("pv/{}", lab.get(&claim)["spec"]["volumeName"].as_str().unwrap());
        let patch = r#"{"spec":{"resources":{"requests":{"storage":"2Gi"}}}}"#;
        let grown = run(&mut lab.program("kubectl", &format!("-n $NS patch {claim} -p {patch}")));
        if class == "lab-fixed" {
            grown.exits(1).says("must support resize");
        } else {
            grown.ok();
            eventually("the claim has grown", || lab.get(&claim)["status"]["capacity"]["storage"] == "2Gi");
            assert_eq!(lab.get(&volume)["spec"]["capacity"]["storage"], "2Gi");
        }
        volume
    });

    lab.kubectl("delete statefulsets,pvc --all --wait=false");
    eventually("the volumes are gone", || volumes.iter().all(|volume| lab.get(volume).is_null()));
}

#[test]
#[ignore = "scripts/test --all"]
fn a_node_joins_runs_a_pod_dies_and_is_removed() {
    let lab = Lab::new();
    let node = Node::join(&lab);
    let name = node.name.clone();
    let far = node.place(&served("far", "v2")).replace(PROBE, &format!("{PROBE}, args: [sh, -xc, serve]"));
    lab.apply(&(far + &served("near", "v1") + &workload("DaemonSet", "agent", "v1", "", "")), "").ok();
    let apps = || {
        lab.kubectl(&format!("get pods --field-selector spec.nodeName={name} -o jsonpath={{..metadata.labels.app}}"))
    };
    assert_eq!(apps(), "far");
    assert_eq!(lab.kubectl("logs deployment/far"), "+ serve\n");
    for (from, host, tag) in [("near", "far", "v2"), ("far", "near", "v1"), ("far", "far", "v2")] {
        reaches(&lab, from, host, tag);
    }

    node.die();
    let ready = |node: &str| {
        lab.kubectl(&format!("get node {node} -o jsonpath={{.status.conditions[?(@.type==\"Ready\")].status}}"))
    };
    assert_eq!([ready(&name), ready("lab")], ["Unknown", "True"]);
    eventually("its pod is not ready", || lab.get("deployment/far")["status"]["readyReplicas"].is_null());
    lab.ashore("why deployment/far --json").says("node-lost").says(&format!("node {name} is not ready"));

    drop(node);
    assert!(lab.get(&format!("node/{name}")).is_null());
    assert_eq!(apps(), "");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_second_cluster_runs_beside_the_first_and_stops_alone() {
    let lab = Lab::new();
    let second = Second::start();
    let kubeconfig = &second.kubeconfig;
    let there = |line: &str| run(lab.program("kubectl", line).env("KUBECONFIG", kubeconfig)).ok().stdout;

    assert_eq!(there("config current-context").trim(), format!("lab-{}", second.name));
    assert_eq!(there("get namespace $NS --ignore-not-found"), "");
    there("create namespace $NS");
    lab.write("app.yaml", &web("v1"));
    run(lab.command("apply app.yaml").env("KUBECONFIG", kubeconfig)).ok();
    assert_eq!(there("-n $NS get deployments -o name").trim(), "deployment.apps/web");
    assert!(lab.get("deployment/web").is_null());

    run(&mut second.script("down")).ok();
    run(&mut second.script("status")).exits(1);
    assert!(!Path::new(kubeconfig).exists());
    lab.apply(&web("v1"), "").ok();
}
