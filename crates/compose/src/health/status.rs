//! A service's health, as the report shows it.

use ashore_report::{Event, Health, ObjectReport, PodCounts};

use crate::{
    client::ProjectClient,
    docker::container::Container,
    project::{Project, service::Service},
};

pub(crate) fn report(
    client: ProjectClient<'_>,
    service: &Service,
    containers: &[Container],
    ready: usize,
    failed: Option<&Container>,
) {
    client.reporter.emit(Event::Observed(row(client, service, containers, ready, failed)));
}

pub(crate) fn row(
    client: ProjectClient<'_>,
    service: &Service,
    containers: &[Container],
    ready: usize,
    failed: Option<&Container>,
) -> ObjectReport {
    let wanted = service.replicas();
    let word = if service.one_shot.is_some() { "complete" } else { "ready" };
    let health = match failed {
        Some(_) if ready > 0 => Health::Degraded,
        Some(_) => Health::Unhealthy,
        None if wanted == 0 => Health::Neutral,
        None if ready >= wanted => Health::Healthy,
        None if containers.len() < wanted && ready > 0 => Health::Degraded,
        None if containers.len() < wanted => Health::Unhealthy,
        None => Health::Progressing,
    };
    ObjectReport {
        health,
        reason: failed.map(|container| container.state().to_string()),
        message: Some(format!("{ready}/{wanted} {word}")),
        pods: Some(PodCounts {
            ready: ready as u64,
            desired: wanted as u64,
            restarts: containers.iter().map(Container::restarts).sum(),
        }),
        ..client.project.report(&service.name)
    }
}

/// For a one-shot that a rollback has not run again.
pub(crate) fn passed_over(project: &Project, service: &Service) -> ObjectReport {
    ObjectReport {
        health: Health::Healthy,
        message: Some("complete before the rollback".into()),
        ..project.report(&service.name)
    }
}
