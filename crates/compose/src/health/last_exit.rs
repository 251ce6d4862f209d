//! Finding out how a container last stopped, of which a restart leaves no trace but in the engine's events.

use ashore_syntax::{Json, since};

use crate::docker::{
    client::Docker,
    container::{Container, ContainerState},
    events::Events,
    exit::{ContainerExit, ContainerExits},
};

/// Nothing, if it has never stopped, or has other trouble now and stopped too long ago to matter.
pub(crate) async fn find(docker: &Docker, events: Option<&Events>, container: &Container) -> Option<ContainerExit> {
    let state = &container.0["State"];
    if container.is_stopped() || container.state() == ContainerState::Restarting {
        let code = state["ExitCode"].as_i64()?;
        let out_of_memory = state["OOMKilled"] == true || was_killed_at_its_limit(docker, container, code).await;
        return Some(ContainerExit { code: Some(code), out_of_memory });
    }
    if container.restarts() == 0 {
        return None;
    }
    let known = match events.and_then(|events| events.exit_of(container)) {
        None => replay(docker, container).await.of(container),
        heard => heard,
    };
    known.or_else(|| (container.state() != ContainerState::Unhealthy).then(ContainerExit::default))
}

async fn replay(docker: &Docker, container: &Container) -> ContainerExits {
    let (created, started) = (container.created().unwrap_or_default(), container.started().unwrap_or_default());
    let mut exits = ContainerExits::default();
    for event in docker.past_events(container, created, started).await.unwrap_or_default() {
        exits.note(event);
    }
    exits
}

/// The engine can miss the kernel's notice where a container dies as it starts. It does know of every kill of its own.
async fn was_killed_at_its_limit(docker: &Docker, container: &Container, code: i64) -> bool {
    let started = container.started().unwrap_or_default();
    let finished = container.0["State"]["FinishedAt"].time().unwrap_or_default();
    if code != 137 || container.0["HostConfig"]["Memory"].count() == 0 || since(Some(started), finished).as_secs() >= 2
    {
        return false;
    }
    let events = docker.past_events(container, started, finished).await;
    events.is_ok_and(|events| events.iter().all(|event| event.action.as_deref() != Some("kill")))
}
