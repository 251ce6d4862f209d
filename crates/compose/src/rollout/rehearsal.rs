//! Trying the new version of a stop-first service while the old one still serves.

use std::{collections::BTreeSet, time::Duration};

use ashore_report::{Exit, Failure, text};
use ashore_system::Stop;
use serde_json::{Value, json};

use crate::{
    client::ProjectClient,
    docker::container::{Container, REHEARSAL_LABEL},
    health::{engine_faults, wait::Waiter},
    plan::step::Step,
    rollout::image_check,
    serving::ServiceProof,
};

/// By these a peer or a proxy would find it, or it would collide with the old one.
const PUBLIC: [&str; 8] =
    ["ports", "container_name", "hostname", "domainname", "labels", "label_file", "build", "pull_policy"];

pub(crate) struct Rehearsal<'a> {
    pub client: ProjectClient<'a>,
    pub waiter: Waiter<'a>,
    pub stop: &'a Stop,
    /// For starting its container.
    pub timeout: Duration,
}

impl Rehearsal<'_> {
    /// Fails, with nothing stopped, if the new version is seen not to work.
    pub async fn preflight(&self, step: &Step, proof: Option<&mut ServiceProof>) -> Result<(), Failure> {
        if !step.replaces() || !step.old.iter().chain(&step.displaced).any(Container::is_serving) {
            return Ok(());
        }
        let tried = if step.is_rehearsed {
            self.rehearse(step, proof).await
        } else {
            image_check::check(self.client, step).await
        };
        if tried.as_ref().is_err_and(|failure| failure.exit == Exit::Failed) {
            let serving = step.old.iter().chain(&step.displaced).map(|container| container.label("service"));
            let serving = text::list(serving.collect::<BTreeSet<_>>());
            self.client.reporter.note(format!("the old containers of {serving} are still serving"));
        }
        tried
    }

    /// As a one-off container, it is on the service's networks under no name of the service.
    pub async fn rehearse(&self, Step { service, .. }: &Step, proof: Option<&mut ServiceProof>) -> Result<(), Failure> {
        self.client.reporter.stage(format!("{}: rehearsing the new version", service.name));
        let mut config = self.client.project.config_with_copies();
        let mut own = config["services"][&service.name].as_object().cloned().unwrap_or_default();
        own.retain(|key, _| !PUBLIC.contains(&key.as_str()));
        own.insert("image".into(), service.image.as_str().into());
        // Traefik routes to every container unless it is told not to, and nginx-proxy to each with this variable.
        own.insert("labels".into(), json!({REHEARSAL_LABEL: "true", "traefik.enable": "false"}));
        if let Some(Value::Object(variables)) = own.get_mut("environment") {
            variables.retain(|name, _| !name.starts_with("VIRTUAL_HOST"));
        }
        config["services"][&service.name] = own.into();
        let start = self.client.docker.point(self.client.project.compose_with(&config));
        let start = start
            .args(["run", "--detach", "--no-deps", "-T", "--interactive=false", &service.name])
            .within(self.timeout);

        self.client.remove_rehearsals().await?;
        let rehearsal = async {
            self.client
                .execute(&start)
                .await
                .map_err(|error| engine_faults::up_failed(self.client.project, service, &error))?;
            let started = self.client.labelled(REHEARSAL_LABEL, Some(&service.name)).await?;
            if started.is_empty() {
                return Err(engine_faults::missing_containers(self.client.project, service).into());
            }
            self.stop.or(self.waiter.await_healthy(service, &started, &[])).await?;
            if let Some(proof) = proof { self.stop.or(proof.rehearse(self.client)).await } else { Ok(()) }
        };
        let mut result = rehearsal.await;
        if let Err(Failure { exit: Exit::Failed, findings }) = &mut result {
            let advice = "; if it only fails beside its old version, set x-ashore: {rehearse: false}";
            for finding in findings.iter_mut().filter(|finding| finding.serving.is_none()) {
                finding.fix += advice;
            }
        }
        let ended = self.client.remove_rehearsals().await;
        result.and(ended)
    }
}
