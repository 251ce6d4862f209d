//! Rolling one service out, by its strategy.

mod clean_up;
mod drain;
mod group;
mod handover;
mod image_check;
mod placeholder;
pub(crate) mod recover;
mod rehearsal;
mod restore;
mod schedule;

use std::time::Duration;

use ashore_engine::Context;
use ashore_report::{Action, Code, Event, Exit, Failure, ObjectReport, text};
use ashore_system::Stop;
use futures::future::join_all;
use tokio::{sync::Mutex, time::Instant};

pub(crate) use self::schedule::RolloutProgress;
use crate::{
    client::ProjectClient,
    docker::{
        container::{Container, ContainerState},
        error::explain,
        events::Events,
    },
    health::{engine_faults, status, wait::Waiter},
    images::tags,
    networks::attachment,
    options::Options,
    plan::{commands::Commands, step::Step, strategy::Strategy},
    rollout::{
        drain::{Drain, EarlierUsage},
        rehearsal::Rehearsal,
        restore::ContainerBackup,
    },
    serving::ServiceProof,
};

const WORTH_ANOTHER_LOOK: Duration = Duration::from_secs(1);

/// A service whose rollout has begun.
struct Turn<'a> {
    step: &'a Step,
    proof: Option<ServiceProof>,
    /// Absent where it is not known.
    earlier_usage: Option<EarlierUsage>,
    /// Whether one command has started its new containers, with those of other services.
    is_started: bool,
    /// Whether its new containers have stopped or turned unhealthy, rather than answered wrongly or taken too long.
    has_crashed: bool,
}

pub(crate) struct Rollout<'a> {
    client: ProjectClient<'a>,
    commands: Commands<'a>,
    waiter: Waiter<'a>,
    rehearsal: Rehearsal<'a>,
    drain: Drain<'a>,
    /// Two commands of Compose at once would both make a network or a volume that is missing.
    starting: Mutex<()>,
    stop: &'a Stop,
    context: &'a Context<'a>,
}

impl<'a> Rollout<'a> {
    /// The run's timeout is for each service.
    pub fn new(client: ProjectClient<'a>, events: &'a Events, options: Options, context: &'a Context<'a>) -> Self {
        let Context { timeout, stop, .. } = *context;
        let waiter = Waiter { client, events, settle: options.settle, timeout };
        Self {
            client,
            commands: Commands { client, timeout },
            waiter,
            rehearsal: Rehearsal { client, waiter, stop, timeout },
            drain: Drain { client, events, duration: options.drain, timeout },
            starting: Mutex::default(),
            stop,
            context,
        }
    }

    async fn begin<'s>(&self, step: &'s Step, earlier_usage: Option<EarlierUsage>) -> Result<Turn<'s>, Failure> {
        self.stop.check()?;
        self.client.reporter.emit(Event::Acted(ObjectReport {
            action: (step.strategy == Strategy::Unchanged).then_some(Action::Unchanged),
            ..self.commands.describe(step)
        }));
        if step.strategy != Strategy::Unchanged {
            self.client.reporter.stage(format!("{}: {}, as {}", step.service.name, step.strategy.name(), step.reason));
        }
        let proof = self.stop.or(ServiceProof::begin(self.client, self.context, step)).await?;
        Ok(Turn { step, proof, earlier_usage, is_started: false, has_crashed: false })
    }

    async fn roll(&self, turn: &mut Turn<'_>) -> Result<(), Failure> {
        let step = turn.step;
        if step.strategy == Strategy::StopFirst
            && step.replaces()
            && !step.old.is_empty()
            && self.context.serving.canary.is_some()
        {
            let name = &step.service.name;
            let replay = if self.context.serving.replay && !step.is_rehearsed {
                ", and with no rehearsal nothing is replayed"
            } else {
                ""
            };
            self.client.reporter.note(format!(
                "{name} cannot run twice, so it is watched once its old containers have stopped{replay}"
            ));
        }
        let tried = match step.strategy {
            Strategy::StopFirst if !step.is_displaced => self.rehearsal.preflight(step, turn.proof.as_mut()).await,
            // Its new containers would get users' requests at once.
            Strategy::StartFirst
                if self.context.serving.replay
                    && step.service.may_rehearse
                    && step.replaces()
                    && !step.old.is_empty() =>
            {
                self.rehearsal.rehearse(step, turn.proof.as_mut()).await
            }
            _ => Ok(()),
        };
        let command = self.commands.start_command(step).filter(|_| tried.is_ok());
        let mut result = match step.strategy {
            _ if tried.is_err() => tried,
            Strategy::Unchanged if step.is_passed_over => {
                self.client.reporter.emit(Event::Observed(status::passed_over(self.client.project, &step.service)));
                return Ok(());
            }
            Strategy::Unchanged => {
                return self.stop.or(self.waiter.await_healthy(&step.service, &step.current, &step.current)).await;
            }
            Strategy::Start => self.bring_up(turn, |_| true, &step.current).await,
            Strategy::Restart | Strategy::Reconnect => self.bring_up(turn, |_| true, &[]).await,
            Strategy::OneShot => self.run_once(turn).await,
            Strategy::StartFirst => self.start_first(turn).await,
            Strategy::StopFirst => self.stop_first(turn).await,
        };
        let key = self.client.project.key(&step.service.name);
        if let Some(proof) = &mut turn.proof {
            proof.old_ones_have_stopped(&key);
        }
        if let Err(Failure { exit: Exit::Failed, findings }) = &mut result
            && let Some(first) =
                findings.iter_mut().find(|own| own.object.as_ref() == Some(&key) && own.code != Code::ProgramFailed)
        {
            if let Some(command) = command {
                first.fix += &format!("; the command was: {command}");
            }
            let edits = step.edits.iter().map(|edit| match (&edit.before, &edit.after) {
                (None, Some(_)) => format!("{} was added", edit.path),
                (Some(_), None) => format!("{} was removed", edit.path),
                _ => format!("{} has changed", edit.path),
            });
            let inputs = step.inputs.changed.iter().map(|input| format!("{} has changed", input.title));
            first.changed.extend(edits.chain(inputs));
        }
        let action = if result.is_ok() { step.action } else { Action::Failed };
        self.client.reporter.emit(Event::Acted(ObjectReport { action: Some(action), ..self.commands.describe(step) }));
        result
    }

    async fn start_first(&self, turn: &mut Turn<'_>) -> Result<(), Failure> {
        let step = turn.step;
        let Step { service, current, old, leftovers, .. } = step;
        self.client.remove(leftovers).await?;
        let before = [current.as_slice(), old].concat();
        if let Err(mut failure) = self.bring_up(turn, |container| !container.is_among(old), &before).await {
            // What a killed run had started is as new as the rest.
            let has_outdated = old.iter().any(|container| {
                container.is_serving()
                    && !current.iter().any(|own| {
                        !step.inputs.outdates(container)
                            && own.image_id() == container.image_id()
                            && own.label("config-hash") == container.label("config-hash")
                    })
            });
            let kept = if has_outdated { old } else { &before };
            clean_up::remove_new_containers(self.client, service, kept, &mut failure).await;
            let now = self.client.containers(Some(&service.name)).await.unwrap_or_default();
            let is_serving = |container: &Container| {
                container.is_serving()
                    && attachment::detached_finding(self.client.project, service, container, &now).is_none()
            };
            if now.iter().filter(|container| container.is_among(old)).any(is_serving) {
                self.client.reporter.note(format!("the old containers of {} are still serving", service.name));
            }
            return Err(failure);
        }
        if old.is_empty() {
            return Ok(());
        }
        // From here on Ctrl-C only shortens the drain: the new containers are proven, and the old ones on their way out.
        self.prepare_to_stop(step).await;
        self.client.reporter.stage(format!("{}: draining {}", service.name, text::count(old.len(), "old container")));
        drop(self.stop.or(self.drain.wait(service, old, turn.earlier_usage)).await);
        self.client
            .execute(&self.client.stop_command(old, service))
            .await
            .map_err(|error| explain(&error, &format!("stop the old containers of {}", service.name)))?;
        self.client.remove(old).await
    }

    /// Compose itself replaces the containers, since only that hands their anonymous volumes on.
    async fn stop_first(&self, turn: &mut Turn<'_>) -> Result<(), Failure> {
        let step = turn.step;
        if !turn.is_started {
            self.stop.check()?;
        }
        let mut backups =
            ContainerBackup::capture(self.client, &step.service, step.current.iter().chain(&step.old)).await;
        for backup in &mut backups {
            backup.mount_copies(&step.inputs.earlier_copies);
        }
        let joiners = restore::back_up_joiners(self.client, &step.service).await?;
        self.prepare_to_stop(step).await;
        let Err(mut failure) = self.take_over(turn, &step.current).await else { return Ok(()) };
        let before = [step.current.as_slice(), &step.old].concat();
        if clean_up::remove_new_containers(self.client, &step.service, &before, &mut failure).await {
            if let Some(old) = step.old.first().filter(|_| step.image.is_fetched) {
                tags::retag(self.client, old).await;
            }
            handover::restart_displaced(self.client, step, &mut failure).await;
            restore::old_version(self.client, self.waiter, step, backups, &mut failure).await;
            restore::rejoin(self.client, joiners, &mut failure).await;
        }
        Err(failure)
    }

    async fn run_once(&self, turn: &mut Turn<'_>) -> Result<(), Failure> {
        let step = turn.step;
        let service = &step.service;
        self.stop.or(self.waiter.wait_for_running_one_shot(service)).await?;
        let earlier = self.client.containers(Some(&service.name)).await?;
        let has_just_done_it = |container: &Container| {
            container.state() == ContainerState::Exited(0)
                && container.label("config-hash") == service.hash
                && step.image.local["Id"] == container.image_id()
                && !step.inputs.outdates(container)
        };
        if earlier.len() == service.replicas() && earlier.iter().all(has_just_done_it) {
            return self.waiter.await_healthy(service, &earlier, &earlier).await;
        }
        self.client.remove(&earlier).await?;
        self.context.note_program();
        let Err(mut failure) = self.take_over(turn, &[]).await else { return Ok(()) };
        // A migration that is cut in half is worse than one that nobody watches.
        let mut working = self.client.containers(Some(&service.name)).await.unwrap_or_default();
        working.retain(|container| !container.is_stopped());
        for container in &working {
            self.client.reporter.note(format!(
                "{} is left to finish; to end it: docker stop {}",
                container.name(),
                container.id()
            ));
        }
        clean_up::remove_new_containers(self.client, service, &working, &mut failure).await;
        handover::restart_displaced(self.client, step, &mut failure).await;
        Err(failure)
    }

    async fn take_over(&self, turn: &mut Turn<'_>, known: &[Container]) -> Result<(), Failure> {
        let step = turn.step;
        handover::stop_displaced(self.client, step).await?;
        placeholder::create(self.client, &step.service, &step.inherited).await?;
        self.bring_up(turn, |_| true, known).await
    }

    /// Runs the step's command, and waits for the containers that are then `wanted`.
    async fn bring_up(
        &self,
        turn: &mut Turn<'_>,
        wanted: impl Fn(&Container) -> bool,
        known: &[Container],
    ) -> Result<(), Failure> {
        let step = turn.step;
        // A container that is restarted keeps no trace of how it ended.
        self.waiter.events.listen();
        if let Some(command) = self.commands.start_command(step).filter(|_| !turn.is_started) {
            let _alone = self.starting.lock().await;
            self.client
                .execute(&command)
                .await
                .map_err(|error| engine_faults::up_failed(self.client.project, &step.service, &error))?;
        }
        let mut containers = self.client.containers(Some(&step.service.name)).await?;
        containers.retain(wanted);
        if containers.len() < step.service.replicas() {
            return Err(engine_faults::missing_containers(self.client.project, &step.service).into());
        }
        let began = Instant::now();
        let healthy = self.stop.or(self.waiter.await_healthy(&step.service, &containers, known)).await;
        turn.has_crashed = healthy.is_err() && began.elapsed() < self.waiter.timeout;
        healthy?;
        let Some(proof) = &mut turn.proof else { return Ok(()) };
        let began = Instant::now();
        self.stop.or(proof.gate(self.client, &step.service, &containers, self.context)).await?;
        if began.elapsed() < WORTH_ANOTHER_LOOK {
            return Ok(());
        }
        // A request may have crashed one.
        self.stop
            .or(Waiter { settle: Duration::ZERO, ..self.waiter }.await_healthy(&step.service, &containers, known))
            .await
    }

    /// A container that cannot be told to prepare must still make way.
    async fn prepare_to_stop(&self, step: &Step) {
        let commands = self.commands.pre_stop_commands(step);
        let by_container = commands.chunks((commands.len() / step.old.len().max(1)).max(1)).map(async |own| {
            for command in own {
                if let Err(error) = self.client.execute(command).await {
                    self.client.reporter.note(format!(
                        "a pre-stop command of {} did not succeed: {error} {}",
                        step.service.name,
                        error.said().trim()
                    ));
                }
            }
        });
        join_all(by_container).await;
    }
}
