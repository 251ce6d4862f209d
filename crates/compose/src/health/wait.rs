//! Waiting for a service's containers.

use std::{collections::HashMap, time::Duration};

use ashore_report::{Code, Failure, Finding, text};
use ashore_syntax::since;
use jiff::Timestamp;
use tokio::time::Instant;

use crate::{
    client::ProjectClient,
    docker::{
        container::{Container, ContainerState},
        events::Events,
    },
    health::{investigation, status},
    project::service::Service,
};

/// What a container that has only just settled is given beyond the timeout.
const FINAL_POLL: Duration = Duration::from_millis(200);

#[derive(Clone, Copy)]
pub(crate) struct Waiter<'a> {
    pub client: ProjectClient<'a>,
    pub events: &'a Events,
    /// How long a container with no healthcheck must stay up.
    pub settle: Duration,
    /// For each wait.
    pub timeout: Duration,
}

impl Waiter<'_> {
    /// Waits until each of `wanted` is healthy, or for a one-shot, has completed. `known` were there before this run.
    pub async fn await_healthy(
        &self,
        service: &Service,
        wanted: &[Container],
        known: &[Container],
    ) -> Result<(), Failure> {
        let started = Instant::now();
        let restarts_before: HashMap<_, _> =
            known.iter().map(|container| (container.id(), container.restarts())).collect();
        let has_settled = |container: &Container| {
            let was_running = restarts_before.contains_key(container.id())
                && since(container.started(), Timestamp::now()) >= self.settle;
            was_running || started.elapsed() >= self.settle
        };
        let has_crashed = |container: &Container| {
            container.restarts() > restarts_before.get(container.id()).copied().unwrap_or_default()
        };
        // `None` while it may still go either way.
        let verdict = |container: &Container| match (container.state(), service.one_shot.is_some()) {
            (ContainerState::Exited(code), true) => Some(code == 0),
            (ContainerState::Created, _) => Some(false),
            (_, true) => None,
            _ if has_crashed(container) => Some(false),
            (ContainerState::Healthy, _) => Some(true),
            (ContainerState::Running, _) => has_settled(container).then_some(true),
            (ContainerState::Starting, _) => None,
            (ContainerState::Unhealthy | ContainerState::Restarting | ContainerState::Exited(_), _) => Some(false),
        };
        // The engine counts restarts, so nothing is missed between two looks.
        let own =
            format!("com.docker.compose.oneoff={}", wanted.first().map_or("False", |first| first.label("oneoff")));
        loop {
            let mut now = self.client.labelled(&own, Some(&service.name)).await?;
            now.retain(|container| wanted.iter().any(|own| own.id() == container.id()));
            if now.len() < wanted.len() {
                let finding = Finding::new(
                    Code::Superseded,
                    format!("someone has removed a container of {}", service.name),
                    "run it again when they are done",
                );
                return Err(self.client.project.locate(finding, &service.name, &[]).into());
            }
            let ready = now.iter().filter(|container| verdict(container) == Some(true)).count();
            let mut failed: Vec<_> = now.iter().filter(|container| verdict(container) == Some(false)).collect();
            if failed.is_empty() && started.elapsed() >= self.timeout.max(self.settle + FINAL_POLL) {
                failed = now.iter().filter(|container| verdict(container).is_none()).collect();
            }
            status::report(self.client, service, &now, ready, failed.first().copied());
            if !failed.is_empty() {
                return Err(investigation::of_a_rollout(
                    self.client,
                    self.events,
                    service,
                    failed.into_iter().cloned().collect(),
                )
                .await);
            }
            if ready == now.len() {
                return Ok(());
            }
            let limits =
                [self.settle, self.timeout].into_iter().filter_map(|limit| limit.checked_sub(started.elapsed()));
            self.events.next(Some(&service.name), limits.min().unwrap_or(FINAL_POLL)).await;
        }
    }

    /// A one-shot that an earlier run started is never cut short.
    pub async fn wait_for_running_one_shot(&self, service: &Service) -> Result<(), Failure> {
        let deadline = Instant::now() + self.timeout;
        while let Some(running) =
            self.client.containers(Some(&service.name)).await?.iter().find(|container| !container.is_stopped())
        {
            self.client.reporter.stage(format!("waiting for the running {} to finish", running.name()));
            if Instant::now() >= deadline {
                let cause =
                    format!("the earlier {} is still running after {}", running.name(), text::duration(self.timeout));
                return Err(Failure::new(
                    Code::Timeout,
                    cause,
                    format!("let it finish, or end it: docker stop {}", running.id()),
                ));
            }
            self.events.next(Some(&service.name), deadline.saturating_duration_since(Instant::now())).await;
        }
        Ok(())
    }
}
