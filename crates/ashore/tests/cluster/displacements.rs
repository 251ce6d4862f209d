//! A new object that needs what a leaving one has to itself.

use crate::support::lab::*;

fn padding() -> String {
    config("a", "") + &config("b", "")
}

fn on_the_claim(kind: &str, tag: &str) -> String {
    let own = workload(kind, "db", tag, "", PROBE);
    own.replace("terminationGrace", "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}], terminationGrace")
        + &claim("data", "ReadWriteOncePod", "1Mi")
        + &padding()
}

fn on_a_host_port(name: &str, tag: &str, port: u16) -> String {
    let ports = format!("ports: [{{containerPort: 8080, hostPort: {port}}}]");
    workload("DaemonSet", name, tag, "", &ports) + &padding()
}

#[test]
fn a_deployment_becomes_a_statefulset_on_an_exclusive_claim_and_gets_it_back_after_a_failure() {
    for is_a_chart in [false, true] {
        let lab = Lab::new();
        let run =
            |verb, text: String| if is_a_chart { lab.chart(&text).release(verb, "") } else { lab.run(verb, &text, "") };
        run("apply", on_the_claim("Deployment", "v1")).ok();
        let uid = lab.get("deployment/db")["metadata"]["uid"].clone();
        run("plan", on_the_claim("StatefulSet", "v2")).ok().says("downtime").says("PersistentVolumeClaim/data");
        run("apply", on_the_claim("StatefulSet", "foreign"))
            .fails(1, "wrong-platform")
            .says("has PersistentVolumeClaim/data back");
        eventually("the old one serves again", || lab.get("deployment/db")["status"]["readyReplicas"] == 1);
        assert_eq!(lab.get("deployment/db")["metadata"]["uid"], uid);
        run("apply", on_the_claim("StatefulSet", "v2")).ok().did("Deployment/db", "deleted");
        assert_eq!(lab.get("statefulset/db")["status"]["readyReplicas"], 1);
    }
}

#[test]
fn a_renamed_daemonset_takes_over_its_host_port_and_a_kill_leaves_neither_stopped() {
    let (lab, port) = (Lab::new(), fastrand::u16(10000..20000));
    lab.apply(&on_a_host_port("old", "v1", port), "").ok();
    lab.write("app.yaml", &on_a_host_port("new", "v9", port));
    let mut killed = lab.start("apply app.yaml --app shop --grace 1h");
    killed.until("image-not-found");
    killed.kill();
    lab.kubectl("delete lease/ashore.shop");
    lab.apply(&on_a_host_port("old", "v1", port), "")
        .ok()
        .did("DaemonSet/old", "updated")
        .did("DaemonSet/new", "deleted");
    assert_eq!(lab.get("daemonset/old")["status"]["numberReady"], 1);
    lab.apply(&on_a_host_port("old", "v1", port), "").ok().changed(false);
    lab.apply(&on_a_host_port("new", "v2", port), "").ok().warns(&["downtime"]).did("DaemonSet/old", "deleted");
}

#[test]
fn a_renamed_service_keeps_its_node_port_and_no_other_gives_one_up() {
    let lab = Lab::new();
    let named =
        |name: &str, port: &str| service(name, &format!("type: NodePort, ports: [{{port: 80{port}}}]")) + &padding();
    lab.apply(&named("old", ""), "").ok();
    let port = lab.get("service/old")["spec"]["ports"][0]["nodePort"].clone();
    let renamed = named("new", &format!(", nodePort: {port}"));
    lab.apply(&renamed, "--no-prune").exits(1).says("already allocated");
    lab.apply(&(renamed.clone() + &web("foreign")), "").fails(1, "wrong-platform");
    assert_eq!(lab.get("service/old")["spec"]["ports"][0]["nodePort"], port);
    lab.apply(&renamed, "").ok().did("Service/old", "deleted");
    assert_eq!(lab.get("service/new")["spec"]["ports"][0]["nodePort"], port);
}
