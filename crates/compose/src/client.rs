//! Listing a project's containers, and running its commands.

use std::time::Duration;

use ashore_report::{Event, Failure, Reporter, text};
use ashore_syntax::Json;
use ashore_system::{Program, ProgramError};
use serde_json::json;

use crate::{
    docker::{
        client::{COMMAND_TIMEOUT, Docker},
        container::{Container, REHEARSAL_LABEL, SERVICE_LABEL, ids},
        error::explain,
    },
    project::{Project, service::Service},
};

/// One project on one Docker engine.
#[derive(Clone, Copy)]
pub(crate) struct ProjectClient<'a> {
    pub project: &'a Project,
    pub docker: &'a Docker,
    pub reporter: &'a Reporter,
}

impl<'a> ProjectClient<'a> {
    pub fn new(project: &'a Project, docker: &'a Docker, reporter: &'a Reporter) -> Self {
        Self { project, docker, reporter }
    }

    pub fn compose(&self) -> Program {
        self.docker.point(self.project.compose())
    }

    /// The containers of the project, or of one service, running or not. Oldest first.
    pub async fn containers(&self, service: Option<&str>) -> Result<Vec<Container>, Failure> {
        self.labelled(SERVICE_LABEL, service).await
    }

    /// The same for those that have `label`.
    pub async fn labelled(&self, label: &str, service: Option<&str>) -> Result<Vec<Container>, Failure> {
        self.docker.containers(&self.project.name, label, service).await
    }

    /// Runs a command that changes something. Ctrl-C does not cut it short, so what it did is always known.
    pub async fn execute(&self, program: &Program) -> Result<(), ProgramError> {
        self.reporter.emit(Event::Trace(program.to_string()));
        program.spawn()?.finish().await.map(drop)
    }

    /// Each container has its own grace period, which the engine keeps to.
    pub fn stop_command(&self, containers: &[Container], service: &Service) -> Program {
        let longest =
            containers.iter().map(|container| container.0["Config"]["StopTimeout"].count()).max().unwrap_or_default();
        self.docker
            .command(["stop"])
            .args(ids(containers))
            .within(COMMAND_TIMEOUT + service.grace().max(Duration::from_secs(longest.min(86400))))
    }

    /// Their volumes stay.
    pub fn remove_command(&self, containers: &[Container]) -> Program {
        self.docker.command(["rm", "--force"]).args(ids(containers))
    }

    pub async fn remove(&self, containers: &[Container]) -> Result<(), Failure> {
        if containers.is_empty() {
            return Ok(());
        }
        self.execute(&self.remove_command(containers)).await.map_err(|error| {
            explain(&error, &format!("remove {}", text::list(containers.iter().map(Container::name)))).into()
        })
    }

    /// For a container that only this run needs, so that the next removes it after a kill.
    pub fn rehearsal_labels(&self) -> serde_json::Value {
        let project = &self.project.name;
        json!({REHEARSAL_LABEL: "true", "com.docker.compose.project": project, "com.docker.compose.oneoff": "True"})
    }

    /// With their anonymous volumes, which are their own.
    pub async fn remove_rehearsals(&self) -> Result<(), Failure> {
        let left = self.labelled(REHEARSAL_LABEL, None).await?;
        if left.is_empty() {
            return Ok(());
        }
        let removed = self.execute(&self.remove_command(&left).args(["--volumes"])).await;
        removed.map_err(|error| explain(&error, "remove the container of a rehearsal").into())
    }
}
