//! A stop-first service is tried before its old version stops.

use super::{CHECK, Project, free_port, web};
use crate::{support::lab::*, traffic};

#[test]
#[ignore = "scripts/test --all"]
fn a_broken_version_on_a_fixed_port_costs_no_request() {
    let (project, port) = (Project::new(), free_port());
    let service = |tag, more: &str| web(tag, &format!("container_name: $NS; ports: ['{port}:8080']{more}"));
    let address = format!("10.213.0.2:{port}");
    project.apply(&service("v1", ""), "").ok();
    let answers = traffic::Site::at(&address).during(|| {
        for (tag, more, code) in [
            ("foreign", "", "wrong-platform"),
            ("v2", "; command: [sh, -c, 'exit 3']", "crash-loop"),
            ("v2", "; command: [sleep, '99']", "readiness-probe"),
        ] {
            project.apply(&service(tag, more), "").fails(1, code).says("are still serving");
            assert_eq!(project.states("web"), ["v1:running"]);
        }
    });
    assert_eq!(answers.keys().collect::<Vec<_>>(), [&Ok("v1".into())]);
    project.apply(&service("v2", ""), "").ok().has("/objects/0/rehearsed", true);
    assert_eq!(
        (traffic::Site::at(&address).get("/"), project.states("web")),
        (Ok("v2".into()), vec!["v2:running".into()])
    );
}

#[test]
#[ignore = "scripts/test --all"]
fn a_broken_service_that_is_to_take_over_a_port_leaves_it_with_the_old_one() {
    let (project, port) = (Project::new(), free_port());
    let (ports, address) = (format!("ports: ['{port}:8080']"), format!("10.213.0.2:{port}"));
    let proxy = |more: &str| web("v1", "") + &format!("  proxy: {{image: '$APP:v2', {ports}, {more}}}");
    project.apply(&web("v1", &ports), "").ok();
    project
        .apply(&proxy("command: ['false']"), "")
        .fails(1, "crash-loop")
        .says("of web are still serving")
        .never_says("command was");
    project.apply(&proxy("command: ['false'], volumes: [/data]"), "").fails(1, "crash-loop").says("started again");
    eventually("the old one answers", || traffic::Site::at(&address).get("/") == Ok("v1".into()));
    let then_fails = proxy("").replace("healthcheck:", "command: ['false']\n    healthcheck:");
    project.apply(&then_fails, "").fails(1, "crash-loop").says("proxy has been removed again").never_says("clean-up");
    eventually("the old one answers again", || traffic::Site::at(&address).get("/") == Ok("v1".into()));
}

#[test]
#[ignore = "scripts/test --all"]
fn a_service_that_is_renamed_keeps_its_container_name() {
    let project = Project::new();
    let renamed =
        |more: &str| web("v2", &format!("container_name: $NS; volumes: [/data]; {more}")).replace("web:", "shop:");
    project.apply(&web("v1", "container_name: $NS"), "").ok();
    project.apply(&renamed("command: ['false']"), "").fails(1, "crash-loop");
    assert_eq!(project.docker("exec $NS cat /www/index.html"), "v1\n");
    project.apply(&renamed(""), "").ok().did("ComposeService/web", "deleted");
    assert_eq!((project.docker("exec $NS cat /www/index.html").as_str(), project.states("web").len()), ("v2\n", 0));
}

#[test]
#[ignore = "scripts/test --all"]
fn peers_do_not_find_a_rehearsal_and_a_killed_one_is_cleared_away() {
    let (project, port) = (Project::new(), free_port());
    let services = |tag| {
        let web = format!("ports: ['{port}:8080'], labels: {{route: shop}}, networks: {{default: {{aliases: [www]}}}}");
        format!("  web: {{image: '$APP:{tag}', {web}}}\n  peer: {{image: '$APP:v1', {CHECK}}}")
    };
    project.apply(&services("v1"), "").ok();
    project.write(&services("v2"));
    let mut run = project.start("apply compose.yaml --settle 1h");
    run.until("rehearsing");
    eventually("the rehearsal runs", || project.states("web") == ["v1:running", "v2:running"]);
    for name in ["web", "www"] {
        let found = project.docker(&format!("exec $NS-peer-1 nslookup -type=a {name}. 127.0.0.11"));
        assert_eq!(found.matches("Name:").count(), 1, "{found}");
    }
    let routed = "ps --quiet --filter label=com.docker.compose.project=$NS --filter label=route";
    assert_eq!(project.docker(routed).lines().count(), 1);
    run.kill();
    project.apply(&services("v1"), "").ok();
    assert_eq!(project.states("web"), ["v1:running"]);
}

#[test]
#[ignore = "scripts/test --all"]
fn the_plan_says_which_services_are_rehearsed() {
    let project = Project::new();
    let cases = [
        ("named", "", true, "is rehearsed first"),
        ("reader", "volumes: ['data:/d:ro']", true, "is rehearsed first"),
        ("writer", "volumes: ['data:/d']", false, "not rehearsed, as it has a writable volume at /d"),
        ("asked", "deploy: {update_config: {order: stop-first}}", false, "not rehearsed, as stop-first is asked for"),
        ("shy", "x-ashore: {rehearse: false}", false, "not rehearsed, as its x-ashore says so"),
    ];
    let services =
        cases.map(|(name, more, ..)| format!("  {name}: {{image: $IMAGE, container_name: $NS-{name}, {more}}}"));
    project.write(&(services.join("\n") + "\nvolumes: {data: {}}"));
    project.ashore(&format!("apply compose.yaml --settle 0 --image {IMAGE}:v1")).ok();
    let plan = project.ashore(&format!("plan compose.yaml --image {IMAGE}:v2")).ok();
    for (name, _, is_rehearsed, reason) in cases {
        let object = plan.object(&format!("ComposeService/{name}"));
        let is_as_said = (object["rehearsed"] == true) == is_rehearsed;
        assert!(is_as_said && object["strategyReason"].as_str().unwrap().contains(reason), "{object}");
    }
}
