//! Releases of a real program that become healthy, and serve or do not.

use serde_json::json;

use super::{Project, free_port};
use crate::{
    serving::{BROKEN, GOOD, server, under_traffic},
    support::lab::eventually,
    traffic::Site,
};

fn node(name: &str, handler: &str, more: serde_json::Value) -> String {
    let healthcheck = json!({"test": "wget -qO- http://127.0.0.1:8000/healthz", "interval": "2s", "start_period": "30s", "start_interval": "500ms"});
    let mut service = json!({"image": "registry.lab:5000/node:18", "command": ["node", "-e", server(handler)], "healthcheck": healthcheck});
    service.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    format!("  {name}: {service}\n")
}

fn published(handler: &str, port: u16) -> String {
    node("web", handler, json!({"ports": [format!("{port}:8000")]}))
}

#[test]
fn a_service_that_fails_its_requests_is_put_back_and_a_replay_spares_its_users() {
    let (project, port) = (Project::new(), free_port());
    let site = Site::at(&format!("10.213.0.2:{port}"));
    project.apply(&published(GOOD, port), "").ok().says("no traffic was seen");
    let failed = under_traffic(&site, || {
        project
            .apply(&published(BROKEN, port), "--canary 1m --replay")
            .fails(1, "requests-fail")
            .says("replayed request");
    });
    assert_eq!(failed, 0);
    under_traffic(&site, || {
        let run = project.apply(&published(BROKEN, port), "").fails(1, "requests-fail").points_at("compose.yaml:2");
        run.says("the new containers of ComposeService/web fail").says("TypeError");
    });
    assert!(site.get("/").is_ok());
}

#[test]
fn a_server_on_localhost_fails_it_only_if_its_port_is_meant_to_be_reached() {
    let project = Project::new();
    let local =
        |expose: &[u16]| node("web", GOOD, json!({"environment": {"INTERFACE": "127.0.0.1"}, "expose": expose}));
    project.apply(&local(&[]), "").ok();
    project.apply(&local(&[8000]), "").fails(1, "not-listening").says("port 8000 of localhost only");
    project.apply(&local(&[8000]), "--tolerate not-listening").ok().warns(&["not-listening"]);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_check_is_sent_to_each_new_container() {
    let project = Project::new();
    let with =
        |handler, check: serde_json::Value| node("web", handler, json!({"scale": 2, "x-ashore": {"check": check}}));
    let check =
        json!(["/", {"path": "/a", "method": "POST", "body": "$$1", "headers": {"X-Tenant": "a"}, "text": "rope"}]);
    let reads_it = "for await (const part of request) if (part.length != 2 || request.headers['x-tenant'] != 'a') reply.statusCode = 400";
    project.apply(&with(reads_it, check.clone()), "--require serving").ok().says("passed 4 checks");
    project
        .apply(&with(BROKEN, check), "")
        .fails(1, "check-failed")
        .says("answers 500: TypeError")
        .says("still serving");
    project.apply(&with(GOOD, json!({"url": "/"})), "").fails(2, "invalid-manifest");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_service_that_breaks_its_unchanged_caller_is_rolled_back() {
    let (project, port) = (Project::new(), free_port());
    let calls = "const answer = await fetch('http://api:8000/'); if (!answer.ok) throw new Error('the API answers ' + answer.status)";
    let services = |api: &str| {
        published(calls, port) + &node("api", api, json!({})).replace("console.log(request", "void(request")
    };
    project.apply(&services(GOOD), "").ok();
    let site = Site::at(&format!("10.213.0.2:{port}"));
    under_traffic(&site, || {
        let run = project.apply(&services("reply.statusCode = 404"), "--rollback-on-failure").fails(1, "requests-fail");
        run.says("the unchanged containers of ComposeService/web").says("the API answers 404").has("/rolledBackTo", 1);
    });
    eventually("it serves again", || site.get("/").is_ok());
}

/// Works until it has been asked for `/break`.
const FRAGILE: &str = "if (request.url == '/break') prices.broken = true; if (prices.broken) prices.anchor.cents";

#[test]
fn status_and_why_see_a_healthy_container_that_fails_its_requests() {
    let (project, port) = (Project::new(), free_port());
    let site = Site::at(&format!("10.213.0.2:{port}"));
    project.apply(&published(FRAGILE, port), "").ok();
    assert!(site.get("/").is_ok());
    project.ashore("why compose.yaml").ok();
    for path in ["/break"].into_iter().chain(["/"; 20]) {
        assert!(site.get(path).is_err());
    }
    assert_eq!(project.ashore("status compose.yaml").object("ComposeService/web")["health"], "degraded");
    project.ashore("why compose.yaml").fails(1, "requests-fail").says("TypeError").points_at("compose.yaml:2");
}

#[test]
#[ignore = "scripts/test --all"]
fn requests_that_begin_to_fail_in_the_bake_of_a_wave_stop_the_fleet() {
    let (project, second, port) = (Project::new(), Project::new(), free_port());
    let host = std::env::var("DOCKER_HOST").unwrap();
    let target = |name: &str| format!("{{docker_host: '{host}', vars: {{project: {name}}}}}");
    let targets = format!("first: {}, second: {}", target("$NS"), target(&second.0.namespace));
    let fleet = format!("{{targets: {{{targets}}}, waves: [{{targets: [first], bake: 2m}}, {{targets: [second]}}]}}");
    let step = "compose: {files: [compose.yaml], project: '{{project}}'}";
    project.0.write("ashore.yaml", &format!("name: $NS\nenvironments: {{prod: {fleet}}}\nsteps:\n- {step}"));
    project.write(&published(FRAGILE, port));
    let (site, mut running) = (Site::at(&format!("10.213.0.2:{port}")), project.start("apply -e prod"));
    under_traffic(&site, || {
        running.until("baking");
        drop(site.get("/break"));
        running.finish().fails(1, "requests-fail").says("before the bake").says("TypeError");
    });
    assert!(second.states("web").is_empty());
}
