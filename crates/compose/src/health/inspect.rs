//! `status` and `why`.

use ashore_report::{Effect, Event, Failure, Finding, Health, ObjectReport};
use ashore_syntax::log::Symptom;

use crate::{
    client::ProjectClient,
    health::{
        engine_faults,
        investigation::{Investigation, take_engine_faults},
        state::{ServiceState, Standard},
        status,
    },
    project::grants,
};

pub(crate) struct Inspector<'a> {
    pub client: ProjectClient<'a>,
    pub standard: Standard,
}

impl Inspector<'_> {
    /// Reports how each service is, and with `explain`, why. True if nothing is degraded or unhealthy.
    /// `was_killed` is about the last deploy.
    pub async fn inspect(&self, explain: bool, was_killed: bool) -> Result<bool, Failure> {
        let ProjectClient { project, reporter, .. } = self.client;
        let all = self.client.containers(None).await?;
        if all.is_empty() {
            let name = &project.name;
            reporter
                .note(format!("project {name} has no containers on this engine; if it is deployed, check its name"));
        }
        let mut states = self.standard.judge(project, &all);
        let mut rows: Vec<_> = states.iter().take(project.services.len()).map(|state| self.row(state)).collect();
        let mut is_well = states.iter().all(ServiceState::is_well);
        // A bake compares with the revision before, and must not be failed by what that one logged.
        let is_baking = self.standard.watched_since.is_some();
        let mut findings = Vec::new();
        for state in
            states.iter_mut().filter(|state| was_killed && state.is_judged && state.service.is_down(&state.containers))
        {
            findings.push(engine_faults::interrupted(project, &state.service));
            (state.failed, state.is_judged) = (Vec::new(), false);
        }
        findings.extend(take_engine_faults(project, &mut states, &all));
        if !explain {
            findings.retain(|finding| {
                matches!(finding.code, ashore_report::Code::Interrupted | ashore_report::Code::NetworkDetached)
            });
            let glance = Investigation::new(self.client, states, None).await.glance().await;
            for (key, reason, _) in &glance.failing {
                degrade(&mut rows, &key.name, reason);
            }
            is_well &= glance.failing.is_empty();
        } else if !is_baking || !is_well {
            grants::register_container_secrets(self.client).await?;
            let conclusions = Investigation::new(self.client, states, None).await.explain_all(&findings).await;
            findings = conclusions.findings;
            for note in conclusions.notes {
                reporter.note(note);
            }
            is_well &= !findings.iter().any(Finding::is_error);
            for error in findings.iter().filter(|finding| finding.is_error()) {
                let effects = error.effects.iter().flat_map(Effect::walk).filter(|effect| effect.symptom.is_some());
                for (key, code) in error
                    .object
                    .iter()
                    .map(|key| (key, Some(error.code)))
                    .chain(effects.map(|own| (&own.object, own.code)))
                {
                    degrade(&mut rows, &key.name, code.and_then(Symptom::reason).unwrap_or("CallsFail"));
                }
            }
        }
        for row in rows {
            reporter.emit(Event::Observed(row));
        }
        reporter.found(findings);
        Ok(is_well)
    }

    fn row(&self, state: &ServiceState) -> ObjectReport {
        if !state.is_judged {
            return status::passed_over(self.client.project, &state.service);
        }
        status::row(self.client, &state.service, &state.containers, state.ready, state.failed.first())
    }
}

/// For a service whose containers look well.
fn degrade(rows: &mut [ObjectReport], service: &str, reason: &str) {
    for row in rows.iter_mut().filter(|row| row.name == service && !row.health.is_bad()) {
        (row.health, row.reason) = (Health::Degraded, Some(reason.into()));
    }
}
