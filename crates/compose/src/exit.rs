//! How a container last stopped.

use std::{collections::HashMap, fmt};

use ashore_syntax::{Json, since};
use serde_json::Value;

use crate::{
    Run,
    container::{Container, State},
    docker::{Docker, EVIDENCE_PATIENCE},
};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Exit {
    /// The engine may have forgotten it.
    pub code: Option<i64>,
    pub out_of_memory: bool,
}

/// What the engine's events have told, by the container's whole id.
#[derive(Default)]
pub(crate) struct Exits(HashMap<String, Exit>);

impl Exits {
    pub fn note(&mut self, event: &str) {
        let event: Value = event.parse().unwrap_or_default();
        let (id, code) = (event["Actor"]["ID"].text().to_owned(), event["Actor"]["Attributes"]["exitCode"].text());
        match event["Action"].text() {
            "die" => self.0.entry(id).or_default().code = code.parse().ok(),
            "oom" => self.0.entry(id).or_default().out_of_memory = true,
            _ => {}
        }
    }

    pub fn of(&self, container: &Container) -> Option<Exit> {
        self.0.get(container.0["Id"].text()).copied().filter(|exit| exit.code.is_some())
    }
}

impl Run<'_> {
    /// Nothing, if it has never stopped, or has other trouble now and stopped too long ago to matter.
    pub(crate) async fn last_exit(&self, container: &Container) -> Option<Exit> {
        let state = &container.0["State"];
        if container.is_stopped() || container.state() == State::Restarting {
            let code = state["ExitCode"].as_i64()?;
            let out_of_memory =
                state["OOMKilled"] == true || was_killed_at_its_limit(self.docker, container, code).await;
            return Some(Exit { code: Some(code), out_of_memory });
        }
        if container.restarts() == 0 {
            return None;
        }
        let known = match self.events.exit_of(container) {
            None => replay(self.docker, container).await.of(container),
            heard => heard,
        };
        known.or_else(|| (container.state() != State::Unhealthy).then(Exit::default))
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.code {
            Some(code) => write!(f, "code {code}"),
            None => f.write_str("the engine no longer has its code"),
        }
    }
}

/// The engine keeps its last 256 events, which a few healthchecks fill in seconds.
async fn replay(docker: &Docker, container: &Container) -> Exits {
    let (created, started) = (container.0["Created"].text(), container.0["State"]["StartedAt"].text());
    let events = docker
        .command(["events", "--since", created, "--until", started, "--format={{json .}}"])
        .each("--filter", [format!("container={}", container.id())]);
    let mut exits = Exits::default();
    events.within(EVIDENCE_PATIENCE).text().await.unwrap_or_default().lines().for_each(|event| exits.note(event));
    exits
}

/// The engine can miss the kernel's notice where a container dies as it starts. It does know of every kill of its own.
async fn was_killed_at_its_limit(docker: &Docker, container: &Container, code: i64) -> bool {
    let state = &container.0["State"];
    let lived = since(state["StartedAt"].time(), state["FinishedAt"].time().unwrap_or_default());
    if code != 137 || container.0["HostConfig"]["Memory"].count() == 0 || lived.as_secs() >= 2 {
        return false;
    }
    let kills = docker.command([
        "events",
        "--since",
        state["StartedAt"].text(),
        "--until",
        state["FinishedAt"].text(),
        "--filter=event=kill",
    ]);
    let kills = kills.each("--filter", [format!("container={}", container.id())]);
    kills.within(EVIDENCE_PATIENCE).text().await.is_ok_and(|events| events.is_empty())
}
