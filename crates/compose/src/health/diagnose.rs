//! Why a container is not healthy, in the codes of a Kubernetes deploy.

use ashore_report::{Code, Finding, text};
use ashore_syntax::{
    Json,
    log::{LONG_TAIL, Log, TAIL, advice, needs_a_longer_tail, quote},
};
use ashore_system::ProgramError;

use crate::{
    client::ProjectClient,
    docker::{
        cli::{EVIDENCE_TIMEOUT, explain},
        container::{Container, ContainerState},
        events::Events,
        exit::ContainerExit,
    },
    health::{calls, last_exit},
    project::{Project, service::Service},
};

const COMMAND: &[&str] = &["command", "entrypoint", "image", "build"];

/// One finding for `failed`, with the evidence of the first. A read that fails becomes a note.
/// `events` are those that a rollout has listened to.
pub(crate) async fn unhealthy(
    client: ProjectClient<'_>,
    events: Option<&Events>,
    service: &Service,
    failed: &[&Container],
) -> Finding {
    let Some(container) = failed.first() else { return missing_containers(client.project, service) };
    let name = &service.name;
    let (log, exit) = tokio::join!(read_log(client, container), last_exit::find(client.docker, events, container));
    let lines = if exit.is_some() { log.up_to_the_error() } else { log.excerpt() };
    let state = &container.0["State"];
    let runtime = state["Error"].text();
    let finding = |code, cause: String, fix: &str, keys: &[&str]| {
        client.project.locate(Finding::new(code, cause, fix), name, keys)
    };
    let mut found = match (container.state(), &exit) {
        _ if !runtime.is_empty() => cannot_start(client.project, service, runtime),
        _ if state["Paused"] == true => {
            finding(Code::ReadinessProbe, format!("{name} is paused"), "run docker compose unpause", &[])
        }
        (ContainerState::Unhealthy | ContainerState::Starting, None) | (ContainerState::Unhealthy, _)
            if service.one_shot.is_none() =>
        {
            let cause = format!("{name} runs, but does not pass its healthcheck");
            finding(
                Code::ReadinessProbe,
                cause,
                "correct what the check reports; if the program is only slow, raise start_period",
                &["healthcheck.test", "image"],
            )
        }
        (_, None) => finding(
            Code::Timeout,
            format!("{name} is still {}", container.state()),
            "if it is only slow, raise --timeout",
            &[],
        ),
        (_, Some(_)) if lines.len() == 1 && lines[0].contains("exec format error") => {
            let image = client.docker.image(container.image_id()).await.ok().flatten().unwrap_or_default();
            let platform = client.docker.platform().await.unwrap_or_default();
            let cause = format!(
                "image {} is built for {}/{}, and the engine is {platform}",
                container.image(),
                image["Os"].text(),
                image["Architecture"].text()
            );
            finding(
                Code::WrongPlatform,
                cause,
                &format!("rebuild it with --platform {platform}; a script with no #! line fails the same way"),
                &["image", "build"],
            )
        }
        (_, Some(_))
            if lines.len() == 1 && lines[0].starts_with("exec ") && lines[0].ends_with("no such file or directory") =>
        {
            let fix = "if the file is there, its #! interpreter or its C library is not";
            finding(Code::CommandNotFound, format!("the command of {name} is not in its image"), fix, COMMAND)
        }
        (_, Some(ContainerExit { out_of_memory: true, .. })) => {
            let limit = Some(container.0["HostConfig"]["Memory"].count() >> 20).filter(|limit| *limit > 0);
            let cause = format!(
                "{name} ran out of memory{}",
                limit.map(|limit| format!(" at its limit of {limit} MiB")).unwrap_or_default()
            );
            finding(
                Code::OutOfMemory,
                cause,
                "raise the limit, or make the program use less",
                &["mem_limit", "deploy.resources.limits.memory"],
            )
        }
        (_, Some(ContainerExit { code: Some(0), .. })) => {
            let fix = "keep the program in the foreground; if it is meant to finish, give it x-ashore: {run: before}";
            finding(Code::ExitsImmediately, format!("{name} exits with code 0"), fix, COMMAND)
        }
        (_, Some(ContainerExit { code: Some(127), .. })) => finding(
            Code::CommandNotFound,
            format!("a command that {name} runs is not in its image"),
            "correct the command, or add it to the image",
            COMMAND,
        ),
        (_, Some(ContainerExit { code: Some(126), .. })) => finding(
            Code::CommandNotExecutable,
            format!("a command that {name} runs cannot be executed"),
            "make it an executable file",
            COMMAND,
        ),
        (_, Some(ContainerExit { code, .. })) => {
            let fix = if log.is_empty() {
                "it logged nothing; run the image by hand to see why it stops".into()
            } else {
                advice(&log, log.last_words(), container.image())
            };
            // What a program said before it was killed is not why it stopped.
            let said = log.exit_reason().filter(|_| !matches!(code, Some(137 | 143))).unwrap_or_default();
            let how = code.map_or_else(|| "and was restarted".into(), |code| format!("with code {code}"));
            finding(Code::CrashLoop, format!("{name} exited {how}{said}"), &fix, COMMAND)
        }
    };
    if service.one_shot.is_some() && matches!(found.code, Code::CrashLoop | Code::OutOfMemory) {
        found.code = Code::JobFailed;
    }
    let head = format!(
        "container {}: {}",
        text::list_at_most(3, failed.iter().map(|container| container.name())),
        container.state()
    );
    let exit = exit.map(|exit| format!("last exit: {exit}; {}", text::count(container.restarts(), "restart")));
    let check = state["Health"]["Log"]
        .items()
        .iter()
        .rfind(|check| check["ExitCode"] != 0)
        .filter(|_| found.code == Code::ReadinessProbe);
    let check = check.map(|check| {
        format!("healthcheck, exit {}: {}", check["ExitCode"], text::shorten(check["Output"].text(), 400))
    });
    found.evidence.insert(0, head);
    let quoted = lines.iter().map(|line| quote(line));
    let found = found.quoting(exit).quoting(check).quoting(quoted);
    calls::unknown_host(client.project, service, &log, &found).unwrap_or(found)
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

/// The two streams arrive apart, so their timestamps put them back in order.
pub(crate) async fn read_log(client: ProjectClient<'_>, container: &Container) -> Log {
    let tail = async |lines: usize| {
        let command = client.docker.command(["logs", "--timestamps", &format!("--tail={lines}"), container.id()]);
        command.within(EVIDENCE_TIMEOUT).all_text().await.unwrap_or_else(|error| {
            client.reporter.note(format!("the log of {} could not be read: {}", container.name(), error.reason()));
            String::new()
        })
    };
    let mut log = tail(TAIL).await;
    if needs_a_longer_tail(&log) {
        log = tail(LONG_TAIL).await;
    }
    let mut lines: Vec<_> = log.lines().filter_map(|line| line.split_once(' ')).collect();
    lines.sort_by_key(|(time, _)| *time);
    Log::of_lines(lines.into_iter().map(|(time, line)| (time.parse().ok(), line.trim_end())))
}
