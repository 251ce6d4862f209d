//! The faults that only a Docker engine has. What a program does wrong is for the rules that Kubernetes shares.

use ashore_report::{Code, Finding};
use ashore_syntax::Json;
use ashore_system::ProgramError;

use crate::{
    docker::{container::Container, error::explain},
    health::state::ServiceState,
    networks::attachment,
    project::{Project, service::Service},
};

const COMMAND: &[&str] = &["command", "entrypoint", "image", "build"];

/// For a service that is not well. `all` are the containers of the project.
pub(crate) fn of(project: &Project, state: &ServiceState, all: &[Container]) -> Option<Finding> {
    let service = &*state.service;
    let Some(first) = state.failed.first() else {
        return state.is_short().then(|| missing_containers(project, service));
    };
    let (said, name) = (first.0["State"]["Error"].text(), &service.name);
    let finding = if !said.is_empty() {
        cannot_start(project, service, said)
    } else if first.0["State"]["Paused"] == true {
        project.locate(
            Finding::new(Code::ReadinessProbe, format!("{name} is paused"), "run docker compose unpause"),
            name,
            &[],
        )
    } else if !first.has_run() {
        project.locate(
            Finding::new(Code::Timeout, format!("{name} was created, but never started"), "deploy it again"),
            name,
            &[],
        )
    } else {
        let mut serving = state.failed.iter().filter(|container| container.is_serving());
        return serving.find_map(|container| attachment::detached_finding(project, service, container, all));
    };
    Some(finding.quoting([format!("container {}: {}", first.name(), first.state())]))
}

pub(crate) fn interrupted(project: &Project, service: &Service) -> Finding {
    let cause = format!("{} is down, and the last deploy was killed before it could finish", service.name);
    let fix = "run ashore apply again, or ashore rollback; both first start the containers that ran before";
    project.locate(Finding::new(Code::Interrupted, cause, fix), &service.name, &[])
}

pub(crate) fn missing_containers(project: &Project, service: &Service) -> Finding {
    let cause = format!("{} has fewer containers than the {} declared", service.name, service.replicas());
    project.locate(Finding::new(Code::NotFound, cause, "deploy it again"), &service.name, &[])
}

/// For a `docker compose up` that failed.
pub(crate) fn up_failed(project: &Project, service: &Service, error: &ProgramError) -> Finding {
    let plain = explain(error, &format!("start {}", service.name));
    let said = error.said().lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
    if plain.is_about_the_connection() || said.is_empty() {
        project.locate(plain, &service.name, &[])
    } else {
        cannot_start(project, service, said)
    }
}

fn cannot_start(project: &Project, service: &Service, said: &str) -> Finding {
    let name = &service.name;
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
    let (code, problem, fix, keys): (_, _, _, &[&str]) =
        if says(&["port is already allocated", "address already in use"]) {
            (Code::HostPortConflict, "its host port is taken", "free the port, or publish another", &["ports"])
        } else if says(&["exec: \"docker-init\""]) {
            (
                Code::ContainerConfig,
                "the Docker host lacks docker-init, which `init` needs",
                "install it there (Debian has it in tini), or remove `init`",
                &["init"],
            )
        } else if says(&["exec: "]) && says(&["permission denied", "is a directory"]) {
            (Code::CommandNotExecutable, "its command cannot be executed", "make it an executable file", COMMAND)
        } else if says(&["exec: "]) {
            (
                Code::CommandNotFound,
                "its command is not in the image",
                "correct the command, or add it to the image",
                COMMAND,
            )
        } else if says(&["mount", "volume"]) {
            (Code::VolumeMount, "a volume cannot be mounted", "correct what the message above names", &["volumes"])
        } else {
            (Code::ContainerConfig, "the engine refuses it", "correct what the message above names", &[])
        };
    project.locate(Finding::new(code, format!("{name} cannot start: {problem}"), fix).quoting([said]), name, keys)
}
