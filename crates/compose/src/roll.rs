//! The rollout of one service.

use ashore_report::{Action, Code, Event, Exit, Failure, Finding, ObjectReport, text};
use ashore_syntax::Json;
use futures::future::join_all;

use crate::{
    Run,
    container::{Container, State},
    docker::explain,
    plan::Step,
    restore::Blueprint,
    service::Service,
    strategy::Strategy,
};

impl Run<'_> {
    pub(crate) async fn roll(&self, step: &Step) -> Result<(), Failure> {
        self.stop.check()?;
        self.reporter.emit(Event::Acted(ObjectReport {
            action: (step.strategy == Strategy::Unchanged).then_some(Action::Unchanged),
            ..self.describe(step)
        }));
        if step.strategy != Strategy::Unchanged {
            self.reporter.stage(format!("{}: {}, as {}", step.service.name, step.strategy.name(), step.reason));
        }
        let _tidying = self.stop.cleaning_up(format!("leaving {} with one set of containers", step.service.name));
        let tried =
            if step.strategy == Strategy::StopFirst && !step.makes_way { self.try_out(step).await } else { Ok(()) };
        let command = self.start_command(step).filter(|_| tried.is_ok());
        let mut result = match step.strategy {
            _ if tried.is_err() => tried,
            Strategy::Unchanged => {
                return self.stop.or(self.await_healthy(&step.service, &step.current, &step.current)).await;
            }
            Strategy::Start => self.bring_up(step, |_| true, &step.current).await,
            Strategy::Restart | Strategy::Reconnect => self.bring_up(step, |_| true, &[]).await,
            Strategy::OneShot => self.run_once(step).await,
            Strategy::StartFirst => self.start_first(step).await,
            Strategy::StopFirst => self.stop_first(step).await,
        };
        if let Err(Failure { exit: Exit::Failed, findings }) = &mut result
            && let Some(first) = findings.first_mut().filter(|first| first.code != Code::ProgramFailed)
        {
            first.fix.extend(command.map(|command| format!("; the command was: {command}")));
            let edits = step.edits.iter().map(|edit| &edit.path);
            let changed = edits.chain(step.inputs.changed.iter().map(|(title, _)| title));
            first.changed.extend(changed.map(|what| format!("{what} has changed")));
        }
        let action = if result.is_ok() { step.action } else { Action::Failed };
        self.reporter.emit(Event::Acted(ObjectReport { action: Some(action), ..self.describe(step) }));
        result
    }

    async fn start_first(&self, step: &Step) -> Result<(), Failure> {
        let Step { service, current, old, leftovers, .. } = step;
        self.discard(leftovers).await?;
        let before = [current.as_slice(), old].concat();
        if let Err(mut failure) = self.bring_up(step, |container| !is_among(container, old), &before).await {
            // What a killed run had started is as new as the rest.
            let has_outdated = old.iter().any(|container| {
                container.is_serving()
                    && !current.iter().any(|own| {
                        !step.inputs.outdates(container)
                            && own.image_id() == container.image_id()
                            && own.label("config-hash") == container.label("config-hash")
                    })
            });
            self.clean_up(service, if has_outdated { old } else { &before }, &mut failure).await;
            let now = self.containers(Some(&service.name)).await.unwrap_or_default();
            let is_serving =
                |container: &Container| container.is_serving() && self.detachment(service, container, &now).is_none();
            if now.iter().filter(|container| is_among(container, old)).any(is_serving) {
                self.reporter.note(format!("the old containers of {} are still serving", service.name));
            }
            return Err(failure);
        }
        if old.is_empty() {
            return Ok(());
        }
        // From here on Ctrl-C only shortens the drain: the new containers are proven, and the old ones on their way out.
        self.prepare_to_stop(step).await;
        self.reporter.stage(format!("{}: draining {}", service.name, text::count(old.len(), "old container")));
        drop(self.stop.or(self.drain(service, old)).await);
        self.execute(&self.stop_command(old, service))
            .await
            .map_err(|error| explain(&error, &format!("stop the old containers of {}", service.name)))?;
        for volume in old.iter().flat_map(Container::anonymous_volumes) {
            let (name, target) = (volume["Name"].text(), volume["Destination"].text());
            self.reporter.note(format!("what {} had at {target} is left behind in the volume {name}", service.name));
        }
        self.discard(old).await
    }

    /// Compose itself replaces the containers, since only that hands their anonymous volumes on.
    async fn stop_first(&self, step: &Step) -> Result<(), Failure> {
        self.stop.check()?;
        let blueprints = Blueprint::of_all(self, &step.service, step.current.iter().chain(&step.old)).await;
        let joiners = self.blueprints_of_joiners(&step.service).await?;
        self.prepare_to_stop(step).await;
        let Err(mut failure) = self.take_over(step, &step.current).await else { return Ok(()) };
        let before = [step.current.as_slice(), &step.old].concat();
        if self.clean_up(&step.service, &before, &mut failure).await {
            if let Some(old) = step.old.first().filter(|_| step.image.is_fetched) {
                self.tag_as(old).await;
            }
            self.give_back(step, &mut failure).await;
            self.restore(step, blueprints, &mut failure).await;
            self.rejoin(joiners, &mut failure).await;
        }
        Err(failure)
    }

    async fn run_once(&self, step: &Step) -> Result<(), Failure> {
        let service = &step.service;
        self.stop.or(self.outwait(service)).await?;
        let earlier = self.containers(Some(&service.name)).await?;
        let has_just_done_it = |container: &Container| {
            container.state() == State::Exited(0)
                && container.label("config-hash") == service.hash
                && step.image.local["Id"] == container.image_id()
                && !step.inputs.outdates(container)
        };
        if earlier.len() == service.replicas() && earlier.iter().all(has_just_done_it) {
            return self.await_healthy(service, &earlier, &earlier).await;
        }
        self.discard(&earlier).await?;
        let Err(mut failure) = self.take_over(step, &[]).await else { return Ok(()) };
        // A migration that is cut in half is worse than one that nobody watches.
        let mut working = self.containers(Some(&service.name)).await.unwrap_or_default();
        working.retain(|container| !container.is_stopped());
        for container in &working {
            self.reporter.note(format!(
                "{} is left to finish; to end it: docker stop {}",
                container.name(),
                container.id()
            ));
        }
        self.clean_up(service, &working, &mut failure).await;
        self.give_back(step, &mut failure).await;
        Err(failure)
    }

    async fn take_over(&self, step: &Step, known: &[Container]) -> Result<(), Failure> {
        self.make_way(step).await?;
        self.bring_up(step, |_| true, known).await
    }

    /// Runs the step's command, and waits for the containers that are then `wanted`.
    async fn bring_up(
        &self,
        step: &Step,
        wanted: impl Fn(&Container) -> bool,
        known: &[Container],
    ) -> Result<(), Failure> {
        // A container that is restarted keeps no trace of how it ended.
        self.events.listen();
        if let Some(command) = self.start_command(step) {
            self.execute(&command).await.map_err(|error| self.could_not_come_up(&step.service, &error))?;
        }
        let mut containers = self.containers(Some(&step.service.name)).await?;
        containers.retain(wanted);
        if containers.len() < step.service.replicas() {
            return Err(self.absent(&step.service).into());
        }
        self.stop.or(self.await_healthy(&step.service, &containers, known)).await
    }

    /// A container that cannot be told to prepare must still make way.
    async fn prepare_to_stop(&self, step: &Step) {
        let commands = self.pre_stop_commands(step);
        let by_container = commands.chunks((commands.len() / step.old.len().max(1)).max(1)).map(async |own| {
            for command in own {
                if let Err(error) = self.execute(command).await {
                    self.reporter.note(format!(
                        "a pre-stop command of {} did not succeed: {error} {}",
                        step.service.name,
                        error.said().trim()
                    ));
                }
            }
        });
        join_all(by_container).await;
    }

    pub(crate) async fn discard(&self, containers: &[Container]) -> Result<(), Failure> {
        if containers.is_empty() {
            return Ok(());
        }
        self.execute(&self.remove_command(containers)).await.map_err(|error| {
            explain(&error, &format!("remove {}", text::list(containers.iter().map(Container::name)))).into()
        })
    }

    /// Removes the service's containers, but for `kept`. False, with a second finding, if some are left.
    pub(crate) async fn clean_up(&self, service: &Service, kept: &[Container], failure: &mut Failure) -> bool {
        let Ok(mut new) = self.containers(Some(&service.name)).await else {
            self.reporter.note(format!(
                "the new containers of {} could not be looked for; the next run removes them",
                service.name
            ));
            return false;
        };
        new.retain(|container| !is_among(container, kept));
        let Err(Failure { findings, .. }) = self.discard(&new).await else { return true };
        let cause = format!(
            "the new containers of {} could not be removed, and may still be running: {}",
            service.name,
            text::list(new.iter().map(Container::name))
        );
        let finding = Finding::new(Code::CleanUpFailed, cause, format!("remove them: {}", self.remove_command(&new)));
        failure.findings.push(
            finding.on(&self.project.key(&service.name)).quoting(findings.iter().flat_map(|found| &found.evidence)),
        );
        false
    }
}

fn is_among(container: &Container, others: &[Container]) -> bool {
    others.iter().any(|other| other.id() == container.id())
}
