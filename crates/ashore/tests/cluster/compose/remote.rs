//! Over a real sshd.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Stdio},
};

use super::{Project, files::reader, free_port, web};
use crate::support::{lab::*, repository};

/// It ends when it is dropped, which closes the script's standard input.
pub struct Sshd {
    _script: Child,
    host: String,
}

impl Sshd {
    fn for_project(project: &mut Project) -> Self {
        Self::start(project, None)
    }

    /// Points the project at an engine of its own, which has neither this machine's files nor its images.
    pub fn with_a_host_apart(project: &mut Project) -> Self {
        let sshd = Self::start(project, Some("apart"));
        project.0.environment.push(("DOCKER_HOST", sshd.host.as_str().into()));
        sshd
    }

    fn start(project: &mut Project, apart: Option<&str>) -> Self {
        let (script, port) = (repository().join("scripts/dev-cluster"), free_port());
        let mut script = project.0.program(script.to_str().unwrap(), &format!("sshd {port}"));
        let mut script =
            script.arg(project.0.folder()).args(apart).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let host = BufReader::new(script.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        project.wrap("ssh", &format!("real -F {} \"$@\"", project.0.path("ssh_config").display()));
        Self { _script: script, host }
    }
}

fn logins(project: &Project) -> usize {
    project.0.read("sshd.log").matches("Accepted publickey").count()
}

#[test]
#[ignore = "scripts/test --all"]
fn a_run_over_ssh_logs_in_once() {
    let mut project = Project::new();
    let sshd = Sshd::for_project(&mut project);
    let services = |tag| web(tag, "scale: 3") + &web(tag, "container_name: $NS").replace("web:", "fixed:");
    project.0.environment.push(("DOCKER_HOST", sshd.host.as_str().into()));
    project.apply(&services("v1"), "").ok();
    project.apply(&services("v2"), "").ok().says("rehearsing").never_says("docker.sock");
    project.ashore("rollback --docker --drain 0").ok();
    assert_eq!(logins(&project), 5, "one each for two applies, the plans before them, and the rollback");
    project.0.environment.push(("DOCKER_HOST", sshd.host.replace("deploy@", "nobody@").into()));
    project.ashore("status compose.yaml").fails(3, "unreachable").says("Permission denied");
    project.0.environment.truncate(project.0.environment.len() - 2);
    assert_eq!(project.states("web"), ["v1:running"; 3]);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_fleet_of_hosts_goes_in_waves_and_back() {
    let (mut project, far) = (Project::new(), Project::new());
    let sshd = Sshd::for_project(&mut project);
    // The dev cluster has one engine, so the two hosts have a project each on it.
    let targets = format!(
        "near: {{docker_host: '{}', vars: {{project: $NS}}}}, far: {{docker_host: '{}', vars: {{project: {}}}}}",
        std::env::var("DOCKER_HOST").unwrap(),
        sshd.host,
        far.0.namespace
    );
    // The far host is left alone for longer than ssh keeps an idle connection.
    let waves = "[{targets: [near], bake: 22s}, {targets: [far]}]";
    let step = format!("{{files: [compose.yaml], project: '{{{{project}}}}', images: ['web={IMAGE}:{{{{tag}}}}']}}");
    let check = "[sh, -c, 'test {{tag}}-$ASHORE_TARGET != v3-far']";
    project.write(&web("v1", ""));
    project.0.write(
        "ashore.yaml",
        &format!("name: $NS\nenvironments:\n  prod: {{targets: {{{targets}}}, waves: {waves}}}\nsteps:\n- compose: {step}\n- run: {check}"),
    );
    project.0.environment.push(("DOCKER_HOST", "unix:///nowhere".into()));
    let apply = |tag| project.ashore(&format!("apply -e prod --drain 0 --var tag={tag} --rollback-on-failure"));
    apply("v2").ok();
    assert_eq!(logins(&project), 2, "one for the plan and one for the apply");
    apply("v3").fails(1, "step-failed");
    project
        .ashore("status . -e prod --var tag=v2")
        .ok()
        .has("/targets/1/health", "healthy")
        .has("/targets/1/images/0", format!("{IMAGE}:v2"));
    project.0.environment.pop();
    assert_eq!([project.states("web"), far.states("web")], [["v2:running"]; 2]);
}

#[test]
fn a_later_wave_is_refused_a_project_whose_files_have_changed_since_the_check() {
    let (project, second) = (Project::new(), Project::new());
    let host = std::env::var("DOCKER_HOST").unwrap();
    let target = |name: &str| format!("{{docker_host: '{host}', vars: {{project: {name}}}}}");
    let targets = format!("first: {}, second: {}", target("$NS"), target(&second.0.namespace));
    let apply = |before: &str, between: &str| {
        let waves = format!("[{{targets: [first], gate: [{{run: [sh, -c, '{between}']}}]}}, {{targets: [second]}}]");
        let steps = format!("{before}- compose: {{files: [compose.yaml], project: '{{{{project}}}}'}}");
        let stack =
            format!("name: $NS\nenvironments:\n  prod: {{targets: {{{targets}}}, waves: {waves}}}\nsteps:\n{steps}");
        project.0.write("ashore.yaml", &stack);
        project.ashore("apply -e prod --drain 0")
    };
    project.write(&web("v1", "env_file: web.env"));
    project.0.write("web.env", "COLOUR=red\n");
    apply("", "echo COLOUR=blue >web.env").fails(1, "plan-stale").says("web.env changed after the fleet was checked");
    assert!(second.states("web").is_empty());

    project.write(&web("v2", "env_file: web.env"));
    apply("- run: [sh, -c, 'echo \"# $ASHORE_TARGET\" >>web.env']\n", "true").ok();
    assert_eq!([project.states("web"), second.states("web")], [["v2:running"]; 2]);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_host_gets_the_files_that_it_lacks_for_each_revision_and_keeps_those_that_it_has() {
    let mut project = Project::new();
    let _sshd = Sshd::with_a_host_apart(&mut project);
    let mounts = "configs: [{source: app, target: /app.conf}], secrets: [token], volumes: ['./conf:/etc/app:ro']";
    let services = reader(&format!("{mounts}, scale: 2"))
        .replace("configs: [", "configs: [{source: own, target: /own}, ")
        + "configs: {app: {file: app.conf}, own: {file: /etc/hosts}}\nsecrets: {token: {file: token}}";
    let write = |text: &str| {
        project.0.write("app.conf", &format!("app {text}"));
        project.0.write("conf/site.conf", &format!("site {text}"));
        project.0.write("token", &format!("Kq7x{}", text.to_uppercase()));
    };
    let on_the_host =
        || ["/app.conf", "/etc/app/site.conf", "/run/secrets/token"].map(|path| project.file_in_web(path));
    write("the-first");
    project.apply(&services, "").ok().says("the host has its own /etc/hosts");
    assert_eq!(on_the_host(), ["app the-first", "site the-first", "Kq7xTHE-FIRST"]);
    assert!(project.file_in_web("/own").contains("registry.lab"));
    project.apply(&services, "").ok().changed(false);

    write("the-second");
    project.apply(&services, "").ok().says("app the-second").never_says("Kq7x");
    write("bad");
    project.apply(&services, "").fails(1, "crash-loop").says("still serving").never_says("Kq7x");
    assert_eq!(on_the_host(), ["app the-second", "site the-second", "Kq7xTHE-SECOND"]);
    std::fs::remove_dir_all(project.0.path("conf")).unwrap();
    project.ashore("rollback 1 --docker --drain 0").ok();
    assert_eq!(on_the_host(), ["app the-first", "site the-first", "Kq7xTHE-SECOND"]);
    project.ashore("delete --docker --yes").ok();
    assert_eq!(project.copies(), 0);
}

#[test]
#[ignore = "scripts/test --all"]
fn an_image_that_was_built_here_is_sent_and_can_be_rolled_back_to() {
    let (mut project, here) = (Project::new(), Project::new());
    let (image, context) = (format!("{}-web:latest", project.0.namespace), &here.0.namespace);
    here.docker(&format!("context create {context} --docker host={}", std::env::var("DOCKER_HOST").unwrap()));
    project.0.environment.push(("DOCKER_CONTEXT", context.into()));
    let _sshd = Sshd::with_a_host_apart(&mut project);
    let build = |version: &str| {
        here.0.write("Dockerfile", &format!("FROM {IMAGE}:v1\nCOPY version /version"));
        here.0.write("version", version);
        here.docker(&format!("build --quiet --tag {image} ."));
    };
    let services = web("v1", "").replace("$APP:v1", &image);
    for version in ["one", "two"] {
        build(version);
        project.apply(&services, "").ok().says("was sent from this machine");
        assert_eq!(project.file_in_web("/version"), version);
    }
    project.apply(&services, "").ok().changed(false).never_says("sent from this machine");
    project.ashore("rollback --docker --drain 0").ok();
    assert_eq!(project.file_in_web("/version"), "one");
    here.docker(&format!("context rm {context}"));
    here.docker(&format!("image rm {image}"));
}
