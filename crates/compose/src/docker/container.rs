use std::path::Path;

use ashore_syntax::Json;
use jiff::Timestamp;
use serde_json::Value;

/// The label of those that are a service's, and not of `docker compose run`.
pub(crate) const SERVICE_LABEL: &str = "com.docker.compose.oneoff=False";

/// The label of the containers that only try a new version out.
pub(crate) const REHEARSAL_LABEL: &str = "ashore.dev/rehearsal";

/// A container, as `docker inspect` gives it.
#[derive(Clone)]
pub(crate) struct Container(pub Value);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ContainerState {
    /// Made, and never started.
    Created,
    /// Its healthcheck has not passed yet.
    Starting,
    Healthy,
    /// It runs, and has no healthcheck.
    Running,
    Unhealthy,
    Restarting,
    Exited(i64),
}

impl Container {
    /// The short form, as `docker ps` shows it.
    pub fn id(&self) -> &str {
        let id = self.0["Id"].text();
        id.get(..12).unwrap_or(id)
    }

    pub fn name(&self) -> &str {
        self.0["Name"].text().trim_start_matches('/')
    }

    pub fn label(&self, name: &str) -> &str {
        self.0["Config"]["Labels"][format!("com.docker.compose.{name}")].text()
    }

    pub fn image_id(&self) -> &str {
        self.0["Image"].text()
    }

    pub fn image(&self) -> &str {
        self.0["Config"]["Image"].text()
    }

    /// The ports and the paths that its healthcheck asks for.
    pub fn healthcheck_urls(&self) -> Vec<(Option<u16>, &str)> {
        ashore_syntax::urls_in_command(&self.0["Config"]["Healthcheck"]["Test"])
    }

    pub fn restarts(&self) -> u64 {
        self.0["RestartCount"].count()
    }

    pub fn started(&self) -> Option<Timestamp> {
        self.0["State"]["StartedAt"].time()
    }

    pub fn state(&self) -> ContainerState {
        let state = &self.0["State"];
        match (state["Status"].text(), state["Health"]["Status"].text()) {
            ("created", _) => ContainerState::Created,
            ("restarting", _) => ContainerState::Restarting,
            ("running", "starting") => ContainerState::Starting,
            ("running", "healthy") => ContainerState::Healthy,
            ("running", "unhealthy") | ("paused", _) => ContainerState::Unhealthy,
            ("running", _) => ContainerState::Running,
            _ => ContainerState::Exited(state["ExitCode"].as_i64().unwrap_or_default()),
        }
    }

    pub fn created(&self) -> Option<Timestamp> {
        self.0["Created"].time()
    }

    pub fn is_among(&self, others: &[Self]) -> bool {
        others.iter().any(|other| other.id() == self.id())
    }

    pub fn has_run(&self) -> bool {
        self.state() != ContainerState::Created
    }

    pub fn is_serving(&self) -> bool {
        matches!(self.state(), ContainerState::Healthy | ContainerState::Running)
    }

    /// Its last check failed, and it has retries left.
    pub fn is_turning_unhealthy(&self) -> bool {
        self.state() == ContainerState::Healthy && self.0["State"]["Health"]["FailingStreak"].count() > 0
    }

    pub fn is_stopped(&self) -> bool {
        matches!(self.state(), ContainerState::Created | ContainerState::Exited(_))
    }

    pub fn networks(&self) -> impl Iterator<Item = &String> {
        self.0["NetworkSettings"]["Networks"].as_object().into_iter().flat_map(|all| all.keys())
    }

    /// The names by which the others on `network` find it.
    pub fn aliases(&self, network: &str) -> impl Iterator<Item = &str> {
        self.0["NetworkSettings"]["Networks"][network]["Aliases"].items().iter().map(Value::text)
    }

    /// Takes the networks of a later look at it. How it was before that stays known.
    pub fn reattach_as(&mut self, later: &Self) {
        if let Some(own) = self.0.get_mut("NetworkSettings") {
            own.clone_from(&later.0["NetworkSettings"]);
        }
    }

    pub fn mount_at(&self, target: &str) -> Option<&Value> {
        self.0["Mounts"].items().iter().find(|mount| Path::new(mount["Destination"].text()) == Path::new(target))
    }

    pub fn volume_at(&self, target: &str) -> Option<&str> {
        self.mount_at(target)?["Name"].as_str()
    }

    /// The engine names them with 64 digits.
    pub fn anonymous_volumes(&self) -> impl Iterator<Item = &Value> {
        let is_made_up = |name: &str| name.len() == 64 && name.bytes().all(|digit| digit.is_ascii_hexdigit());
        self.writable_mounts().filter(move |mount| is_made_up(mount["Name"].text()))
    }

    /// The volumes and binds that it may write to.
    pub fn writable_mounts(&self) -> impl Iterator<Item = &Value> {
        self.0["Mounts"]
            .items()
            .iter()
            .filter(|mount| mount["RW"] == true && matches!(mount["Type"].text(), "volume" | "bind"))
    }
}

impl std::fmt::Display for ContainerState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with code {code}"),
            other => f.write_str(&format!("{other:?}").to_lowercase()),
        }
    }
}

pub(crate) fn ids<'a>(containers: impl IntoIterator<Item = &'a Container>) -> Vec<&'a str> {
    containers.into_iter().map(Container::id).collect()
}
