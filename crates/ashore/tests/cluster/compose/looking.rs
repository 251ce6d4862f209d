//! `why` and `logs`.

use super::Project;
use crate::support::{Running, lab::*};

/// A service that says `line` and exits with `code`.
fn ends(name: &str, line: &str, code: u8, more: &str) -> String {
    format!("  {name}: {{image: '$APP:v1', command: [sh, -c, 'echo \"{line}\"; exit {code}'], {more}}}\n")
}

fn up(project: &Project, services: &str, exited: usize) {
    project.write(services);
    project.docker("compose -p $NS up --detach");
    let list = "compose -p $NS ps --quiet --status exited";
    eventually("they have ended", || project.docker(list).lines().count() == exited);
}

#[test]
fn why_follows_hosts_and_depends_on_to_the_root() {
    let project = Project::new();
    let services = ends("app", "stopping", 1, "depends_on: [backend]")
        + &ends("backend", "dial tcp store:5432: connect: connection refused", 1, "")
        + &ends("store", "FATAL: the data directory has the wrong owner", 2, "")
        + "  calm: {image: '$APP:v1', depends_on: [store]}";
    up(&project, &services, 3);
    project
        .ashore("why compose.yaml")
        .exits(1)
        .has("/findings/0/object", "ComposeService/store")
        .has("/findings/0/effects/0/object", "ComposeService/backend")
        .has("/findings/0/effects/0/certainty", "certain")
        .has("/findings/0/effects/0/effects/0/object", "ComposeService/app")
        .has("/findings/0/effects/0/effects/0/certainty", "likely")
        .has("/findings/2/causedBy/object", "ComposeService/store")
        .says("wrong owner");
}

#[test]
fn why_names_a_host_that_is_misspelt_or_on_another_network() {
    let project = Project::new();
    let lookup = |host| format!("dial tcp: lookup {host} on 127.0.0.11:53: no such host");
    let services = ends("a", &lookup("postgers"), 1, "")
        + &ends("b", &lookup("postgres"), 1, "")
        + "  postgres: {image: '$APP:v1', networks: [back]}\nnetworks: {back: {}}";
    up(&project, &services, 2);
    project
        .ashore("why compose.yaml")
        .fails_of("unknown-host")
        .says("did you mean")
        .says("on no network that postgres");
}

#[test]
fn logs_reads_services_masks_secrets_and_follows_a_rollout() {
    let project = Project::new();
    let services = |word: &str| {
        let talks = format!("command: [sh, -c, 'echo {word} $$TOKEN; exec serve'], env_file: own.env");
        format!(
            "  web: {{image: '$APP:v1', {talks}}}\n  db: {{image: '$APP:v1', command: [sh, -c, 'echo ERROR full; exec serve']}}"
        )
    };
    project.0.write("own.env", "TOKEN=marker-token-1");
    project.apply(&services("first"), "").ok();
    let logs = |line: &str| Running::start(&mut project.0.bare(&format!("logs {line} --app $NS")), b"");
    logs("compose.yaml").finish().ok().says("first ***").says("db-1").never_says("marker-").never_says("-1/");
    logs("compose.yaml web").finish().ok().says("first").never_says("full");
    logs("--docker --errors").finish().ok().says("ERROR full").never_says("first");
    logs("--docker web").finish().ok().says("first ***");
    logs("compose.yaml wbe --json").finish().fails(1, "not-found").says("did you mean");
    let mut following = logs("compose.yaml web --follow");
    assert!(following.first_output().contains("first"));
    project.apply(&services("second"), "").ok();
    project.docker("compose -p $NS restart --timeout 0 web");
    project.apply(&services("third"), "").ok();
    let said = following.signal("INT").finish().says("third ***");
    assert_eq!(said.stdout.matches("second ***").count(), 2, "{said}");
}

#[test]
#[ignore = "scripts/test --all"]
fn logs_reads_the_compose_steps_of_a_stack_beside_its_pods() {
    let project = Project::in_lab(Lab::new());
    let says = |word: &str| format!("image: '{IMAGE}:v1', command: [sh, -c, 'echo {word}; exec serve']");
    project.write(&format!("  web: {{{}}}", says("from-docker")));
    let pod = format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: api}}, spec: {{containers: [{{name: api, {}}}]}}}}",
        says("from-pod")
    );
    project.0.write("pod.yaml", &pod);
    let step = "- {name: shop, compose: {files: [compose.yaml], project: $NS}}";
    project.0.write("ashore.yaml", &format!("name: $NS\nsteps:\n{step}\n- {{name: api, manifest: pod.yaml}}"));
    project.0.ashore("apply --settle 1s").ok();
    let logs = |line: &str| Running::start(&mut project.0.command(&format!("logs {line}")), b"").finish().ok();
    logs("ashore.yaml").says("from-docker").says("from-pod");
    logs("--app $NS").says("from-docker").says("from-pod");
    logs("ashore.yaml --container api").never_says("from-docker");
    project
        .0
        .write("alone/ashore.yaml", &format!("name: $NS\nsteps:\n{}", step.replace("compose.yaml", "../compose.yaml")));
    Running::start(&mut project.0.bare("logs alone/ashore.yaml"), b"").finish().ok().says("from-docker");
}

#[test]
fn a_failed_apply_quotes_the_error_above_a_stack_trace_and_names_a_misspelt_host() {
    let trace = "for i in $$(seq 90); do echo \\\"\\tat com.example.Pool.open(Pool.java:$$i)\\\"; done";
    let api = format!("[sh, -c, \"echo java.net.UnknownHostException: postgers; {trace}; exit 1\"]");
    Project::new()
        .apply(&format!("  api: {{image: '$APP:v1', command: {api}}}\n  postgres: {{image: '$APP:v1'}}"), "--only api")
        .fails_of("unknown-host")
        .says("log: java.net.UnknownHostException: postgers")
        .says("did you mean")
        .never_says("Pool.java");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_project_that_is_not_there_is_named_and_a_renamed_variable_is_told_as_such() {
    let project = Project::new();
    let web = |name: &str| {
        format!(
            "  web: {{image: '$APP:v1', command: [sh, -c, 'test $$OLD && exec serve'], environment: {{{name}: x}}}}"
        )
    };
    project.write(&web("OLD"));
    project.ashore("status compose.yaml").exits(1).says("has no containers on this engine");
    project.apply(&web("OLD"), "").ok();
    project.apply(&web("NEW"), "").exits(1).says("environment.NEW was added").says("environment.OLD was removed");
}
