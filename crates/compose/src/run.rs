use std::time::Duration;

use ashore_engine::Context;
use ashore_report::{Event, Failure, Reporter};
use ashore_system::{Program, ProgramError, Stop};

use crate::{
    Host,
    container::{Container, SERVICES},
    docker::Docker,
    events::Events,
    project::Project,
};

/// The choices that are about Compose.
#[derive(Clone, Copy, Default)]
pub struct Options {
    /// How long a container with no healthcheck must stay up.
    pub settle: Duration,
    /// Between the old containers' pre-stop command and their stop.
    pub drain: Duration,
    /// Whether the services that have left the file are removed.
    pub prune: bool,
    /// Whether a service is restarted when a file that it mounts has changed.
    pub restart: bool,
    /// Whether a plan leaves the registries alone.
    pub skips_registry_check: bool,
    /// In a bake: a container that has restarted after this is not well, however it is now.
    pub watched_since: Option<jiff::Timestamp>,
}

/// One step's work on one project.
pub(crate) struct Run<'a> {
    pub project: &'a Project,
    pub host: &'a Host,
    pub docker: &'a Docker,
    pub events: Events,
    pub options: Options,
    /// For each service.
    pub timeout: Duration,
    pub reporter: &'a Reporter,
    pub stop: &'a Stop,
}

impl<'a> Run<'a> {
    pub fn new(project: &'a Project, host: &'a Host, options: Options, context: &'a Context<'a>) -> Self {
        let (docker, events) = (&host.docker, Events::of(&host.docker, &project.name));
        let (timeout, reporter, stop) = (context.timeout, &context.reporter, context.stop);
        Self { project, host, docker, events, options, timeout, reporter, stop }
    }

    pub fn compose(&self) -> Program {
        self.docker.point(self.project.compose())
    }

    /// The containers of the project, or of one service, running or not. Oldest first.
    pub async fn containers(&self, service: Option<&str>) -> Result<Vec<Container>, Failure> {
        self.labelled(SERVICES, service).await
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
}
