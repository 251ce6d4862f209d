//! `status` and `why`.

use std::{collections::BTreeMap, time::Duration};

use ashore_report::{Code, Event, Failure, Finding, Health};
use ashore_syntax::{log::Symptom, since};
use jiff::Timestamp;

use crate::{
    client::ProjectClient,
    docker::container::{Container, ContainerState},
    health::{causes, diagnose, status, symptoms},
    networks::attachment,
    project::{Project, grants, service::Service},
};

pub(crate) struct Inspector<'a> {
    pub client: ProjectClient<'a>,
    /// How long a container that has restarted must stay up.
    pub settle: Duration,
    /// In a bake: a container that has restarted after this is not well, however it is now.
    pub watched_since: Option<Timestamp>,
}

impl Inspector<'_> {
    /// Reports how each service is, and with `explain`, why. True if nothing is degraded or unhealthy.
    /// `was_killed` is about the last deploy.
    pub async fn inspect(&self, explain: bool, was_killed: bool) -> Result<bool, Failure> {
        if explain {
            grants::register_container_secrets(self.client).await?;
        }
        let all = self.client.containers(None).await?;
        let mut is_well = true;
        let mut problems = Vec::new();
        // A bake compares with the revision before, and must not be failed by what that one logged.
        let heard = match self.watched_since {
            None => symptoms::read(self.client, &all).await,
            Some(_) => BTreeMap::new(),
        };
        for service in &self.client.project.services {
            let containers: Vec<_> =
                all.iter().filter(|container| container.label("service") == service.name).cloned().collect();
            let has_just_restarted = |container: &Container| {
                container.restarts() > 0 && since(container.started(), Timestamp::now()) < self.settle
            };
            let verdict = |container: &Container| match (container.state(), service.one_shot.is_some()) {
                (ContainerState::Exited(code), true) => Some(code == 0),
                (ContainerState::Created | ContainerState::Restarting | ContainerState::Exited(_), _)
                | (ContainerState::Unhealthy, false) => Some(false),
                (_, true) => None,
                _ if attachment::detached_finding(self.client.project, service, container, &all).is_some() => {
                    Some(false)
                }
                _ if container.restarts() > 0
                    && self.watched_since.is_some_and(|since| container.started() > Some(since)) =>
                {
                    Some(false)
                }
                (ContainerState::Starting | ContainerState::Running, _) if has_just_restarted(container) => Some(false),
                _ => container.is_serving().then_some(true),
            };
            let ready = containers.iter().filter(|container| verdict(container) == Some(true)).count();
            // A stopped container beside enough that serve is only a leftover.
            let failed: Vec<_> = containers
                .iter()
                .filter(|container| verdict(container) == Some(false) && ready < service.replicas())
                .collect();
            let heard = heard.get(&service.name);
            let symptom = heard.and_then(|heard| heard.finding.as_ref());
            let harm = symptom.filter(|found| found.is_error());
            let mut row = status::row(self.client, service, &containers, ready, failed.first().copied());
            if let Some(harm) = harm.filter(|_| !row.health.is_bad()) {
                (row.health, row.reason) =
                    (Health::Degraded, Some(Symptom::reason(harm.code).unwrap_or("CallsFail").into()));
            }
            self.client.reporter.emit(Event::Observed(row));
            is_well &= harm.is_none();
            if !failed.is_empty() || containers.len() < service.replicas() {
                is_well = false;
                if was_killed && service.is_down(&containers) {
                    problems.push((service, interrupted_finding(self.client.project, service)));
                } else if let Some(detached) =
                    failed.iter().find_map(|own| attachment::detached_finding(self.client.project, service, own, &all))
                {
                    problems.push((service, detached));
                } else if explain {
                    problems.push((service, diagnose::unhealthy(self.client, None, service, &failed).await));
                }
            } else if explain {
                problems.extend(symptom.map(|found| (service, found.clone())));
                if let Some(note) = heard.and_then(|heard| heard.note.as_ref()) {
                    self.client.reporter.note(note);
                }
            }
        }
        let findings = if explain {
            causes::rank(self.client, problems, &all).await
        } else {
            problems.into_iter().map(|(_, found)| found).collect()
        };
        self.client.reporter.found(findings);
        Ok(is_well)
    }
}

fn interrupted_finding(project: &Project, service: &Service) -> Finding {
    let cause = format!("{} is down, and the last deploy was killed before it could finish", service.name);
    let fix = "run apply again, or rollback: either first brings back what ran before";
    project.locate(Finding::new(Code::Interrupted, cause, fix), &service.name, &[])
}
