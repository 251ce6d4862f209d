//! `status` and `why`.

use ashore_report::Failure;
use ashore_syntax::since;
use jiff::Timestamp;

use crate::{
    Run,
    container::{Container, State},
};

impl Run<'_> {
    /// Reports how each service is, and with `explain`, why. True if nothing is degraded or unhealthy.
    /// `was_killed` is about the last deploy.
    pub async fn inspect(&self, explain: bool, was_killed: bool) -> Result<bool, Failure> {
        if explain {
            self.hide_secrets_of_containers().await?;
        }
        let (all, mut is_well, mut troubles) = (self.containers(None).await?, true, Vec::new());
        for service in &self.project.services {
            let containers: Vec<_> =
                all.iter().filter(|container| container.label("service") == service.name).cloned().collect();
            let has_just_restarted = |container: &Container| {
                container.restarts() > 0 && since(container.started(), Timestamp::now()) < self.options.settle
            };
            let verdict = |container: &Container| match (container.state(), service.one_shot.is_some()) {
                (State::Exited(code), true) => Some(code == 0),
                (State::Created | State::Restarting | State::Exited(_), _) | (State::Unhealthy, false) => Some(false),
                (_, true) => None,
                _ if self.detachment(service, container, &all).is_some() => Some(false),
                _ if container.restarts() > 0
                    && self.options.watched_since.is_some_and(|since| container.started() > Some(since)) =>
                {
                    Some(false)
                }
                (State::Starting | State::Running, _) if has_just_restarted(container) => Some(false),
                _ => container.is_serving().then_some(true),
            };
            let ready = containers.iter().filter(|container| verdict(container) == Some(true)).count();
            // A stopped container beside enough that serve is only a leftover.
            let failed: Vec<_> = containers
                .iter()
                .filter(|container| verdict(container) == Some(false) && ready < service.replicas())
                .collect();
            self.observe(service, &containers, ready, failed.first().copied());
            if !failed.is_empty() || containers.len() < service.replicas() {
                is_well = false;
                if was_killed && Self::is_down(service, &containers) {
                    troubles.push((service, self.cut_short(service)));
                } else if let Some(detached) = failed.iter().find_map(|own| self.detachment(service, own, &all)) {
                    troubles.push((service, detached));
                } else if explain {
                    troubles.push((service, self.diagnose(service, &failed).await));
                }
            }
        }
        let findings = if explain {
            self.rank(troubles, &all).await
        } else {
            troubles.into_iter().map(|(_, found)| found).collect()
        };
        self.reporter.found(findings);
        Ok(is_well)
    }
}
