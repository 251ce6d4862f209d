//! Independent services, which roll out at once.

use super::{CHECK, Project};
use crate::support::lab::eventually;

fn service(name: &str, tag: &str, more: &str) -> String {
    format!("  {name}:\n    image: $APP:{tag}\n    {CHECK}\n    {more}\n")
}

#[test]
fn a_failure_leaves_each_service_with_one_version_and_stops_what_depends_on_it() {
    let project = Project::new();
    let services = |first: &str, rest: &str| {
        service("a", first, "") + &service("b", rest, "") + &service("c", rest, "depends_on: [a]")
    };
    project.apply(&services("v1", "v1"), "").ok();
    let failed = project.apply(&services("foreign", "v2"), "").fails(1, "wrong-platform");
    failed.did("ComposeService/b", "updated").did("ComposeService/c", "skipped");
    assert_eq!(["a", "b", "c"].map(|name| project.states(name)), [["v1:running"], ["v2:running"], ["v1:running"]]);
    project.ashore("rollback compose.yaml --yes --drain 0").ok();
    assert_eq!(project.states("b"), ["v1:running"]);
}

#[test]
fn a_service_that_needs_an_earlier_one_without_saying_so_is_tried_again() {
    let project = Project::new();
    let db = "  db: {image: '$APP:v1', volumes: ['data:/d'], command: [sh, -c, 'sleep 3; touch /d/up; exec serve'], \
              healthcheck: {test: 'test -e /d/up', interval: 1s, retries: 30}}\n";
    let web = service("web", "v1", "volumes: ['data:/d:ro']\n    command: [sh, -c, 'test -e /d/up && exec serve']");
    project.apply(&format!("{db}{web}volumes: {{data: {{}}}}"), "").ok().says("web failed while other services");
    assert_eq!(project.states("web"), ["v1:running"]);
}

#[test]
fn containers_that_never_had_traffic_get_no_drain() {
    let project = Project::new();
    project.apply(&service("web", "v1", ""), "").ok();
    project.write(&service("web", "v2", ""));
    project.ashore("apply compose.yaml --drain 1h").ok();
    assert_eq!(project.states("web"), ["v2:running"]);
}

#[test]
#[ignore = "scripts/test --all"]
fn after_a_kill_one_more_run_leaves_each_service_with_its_new_version_alone() {
    let project = Project::new();
    let services = |tag: &str| ["a", "b", "c"].map(|name| service(name, tag, "")).concat();
    project.apply(&services("v1"), "").ok();
    project.write(&services("v2"));
    let mut killed = project.start("apply compose.yaml");
    eventually("new containers run beside the old", || ["a", "c"].iter().all(|name| project.states(name).len() == 2));
    killed.kill();
    project.apply(&services("v2"), "").ok();
    assert_eq!(["a", "b", "c"].map(|name| project.states(name)), [["v2:running"]; 3]);
}
