//! After a run that was killed between stopping a service and starting its new version.

use ashore_report::{Code, Failure, Finding};
use serde_json::Value;

use crate::{Run, container::Container, service::Service, writers::Writers};

impl Run<'_> {
    /// Whether `service` should be serving, and has nothing that runs.
    pub(crate) fn is_down(service: &Service, containers: &[Container]) -> bool {
        let mut own = containers.iter().filter(|container| container.label("service") == service.name);
        service.one_shot.is_none() && service.replicas() > 0 && own.all(Container::is_stopped)
    }

    pub(crate) fn cut_short(&self, service: &Service) -> Finding {
        let cause = format!("{} is down, and the last deploy was killed before it could finish", service.name);
        let fix = "run apply again, or rollback: either first brings back what ran before";
        self.project.locate(Finding::new(Code::Interrupted, cause, fix), &service.name, &[])
    }

    /// Starts what is down as this project has it, before any pull or build can hold that up.
    /// It is the project of the last healthy revision, or where there is none, that of the files.
    pub(crate) async fn bring_back(&self) -> Result<(), Failure> {
        self.end_rehearsals().await?;
        let (containers, outdated) = tokio::join!(self.containers(None), self.outdated());
        // An `up` would take back a network that the killed run had made anew, from under the other services.
        let (containers, may_make_anew) = (containers?, self.project.is_pinned() && outdated.networks.is_empty());
        let writers = Writers { config: &self.project.config, earlier_config: &Value::Null, containers: &containers };
        for service in self.project.services.iter().filter(|service| Self::is_down(service, &containers)) {
            // The killed run may have got as far as starting its successor.
            if containers.iter().any(|other| writers.conflict(service, other).is_some()) {
                continue;
            }
            let own = containers.iter().filter(|container| container.label("service") == service.name);
            let ran: Vec<_> = own.filter(|container| container.has_run()).map(Container::id).collect();
            let start = match (ran.is_empty(), may_make_anew) {
                (false, false) => self.docker.command(["start"]).args(ran),
                (_, true) => self.up(service, None),
                (true, false) => continue,
            };
            self.reporter.stage(format!("{}: bringing back what a killed run had stopped", service.name));
            match self.execute(&start).await {
                Ok(()) => self
                    .reporter
                    .note(format!("{} was down since a run was killed, and was brought back first", service.name)),
                // The deploy that follows may well cure it.
                Err(error) => {
                    self.reporter.note(format!("{} could not be brought back: {}", service.name, error.reason()))
                }
            }
        }
        Ok(())
    }
}
