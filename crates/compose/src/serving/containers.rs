//! The containers of a project's services, as a watch of their requests sees them.

use ashore_report::{Failure, Finding, ObjectKey, text};
use ashore_serving::{Answer, HttpRequest, Instance, LogPart, Platform, WorkloadState};
use ashore_syntax::Json;
use async_trait::async_trait;
use jiff::Timestamp;

use super::curl;
use crate::{
    client::ProjectClient,
    docker::{
        container::{Container, REHEARSAL_LABEL},
        log_stream::LogRange,
    },
    project::{grants, service::Service},
};

const LONGEST_LINE: usize = 8 << 10;

pub(super) struct Containers<'a> {
    client: ProjectClient<'a>,
    /// The IDs of those that are not of the revision being deployed.
    old: &'a [String],
    has_rehearsals: bool,
}

impl<'a> Containers<'a> {
    pub fn new(client: ProjectClient<'a>, old: &'a [String]) -> Self {
        Self { client, old, has_rehearsals: false }
    }

    pub fn with_rehearsals(self) -> Self {
        Self { has_rehearsals: true, ..self }
    }

    fn instance(&self, service: &Service, container: &Container) -> Instance {
        let urls = container.healthcheck_urls();
        let probe_paths = urls.iter().map(|(_, path)| (*path).to_owned()).collect();
        let number = |text: &str| text.strip_suffix("/tcp").unwrap_or(text).parse::<u16>().ok();
        let published = service.config["ports"].items().iter().filter(|port| port["protocol"] != "udp");
        let published = published.filter_map(|port| port["target"].as_u64()?.try_into().ok());
        let probed = urls.iter().filter_map(|(port, _)| *port);
        let exposed = container.0["Config"]["ExposedPorts"].as_object().into_iter().flat_map(|all| all.keys());
        let started = container.started();
        Instance {
            // One that is restarted in place counts as new.
            id: format!("{} {}", container.id(), started.unwrap_or_default()),
            name: container.name().into(),
            is_ready: container.is_serving(),
            is_current: container.is_serving() && !self.old.iter().any(|id| id == container.id()),
            is_leaving: false,
            containers: vec![ashore_serving::Container {
                name: service.name.clone(),
                image: container.image().into(),
                started,
                probe_paths,
            }],
            ports: published.chain(probed).chain(exposed.filter_map(|port| number(port))).collect(),
            // The drain does that work.
            has_pre_stop: true,
        }
    }
}

fn container_id(instance: &Instance) -> &str {
    instance.id.split(' ').next().unwrap_or_default()
}

#[async_trait(?Send)]
impl Platform for Containers<'_> {
    fn noun(&self) -> &'static str {
        "container"
    }

    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    async fn look(&mut self, workloads: &[ObjectKey]) -> Result<Vec<Option<WorkloadState>>, Failure> {
        if workloads.is_empty() {
            return Ok(Vec::new());
        }
        let mut all = self.client.containers(None).await?;
        if self.has_rehearsals {
            all.extend(self.client.labelled(REHEARSAL_LABEL, None).await?);
        }
        let state = |key: &ObjectKey| {
            let service = self.client.project.services.iter().find(|service| service.name == key.name)?;
            let own = all.iter().filter(|container| container.label("service") == key.name && !container.is_stopped());
            Some(WorkloadState { instances: own.map(|own| self.instance(service, own)).collect(), is_rolled_out: true })
        };
        Ok(workloads.iter().map(state).collect())
    }

    async fn read_log(
        &self,
        workload: &ObjectKey,
        instance: &Instance,
        _: &str,
        part: LogPart,
    ) -> Result<Vec<(Timestamp, String)>, String> {
        let started = instance.containers.first().and_then(|container| container.started).unwrap_or_default();
        let (range, most) = match part {
            LogPart::Start { lines } => (LogRange { since: Some(started), ..LogRange::default() }, lines),
            LogPart::Since { time, lines } => {
                (LogRange { since: Some(time.max(started)), tail: Some(lines), follow: false }, lines)
            }
        };
        let lines = self.client.docker.read_log(container_id(instance), range, most).await;
        let lines = lines.map_err(|error| format!("the log of {} could not be read: {error}", workload.name))?;
        Ok(lines.into_iter().map(|(time, line)| (time, text::shorten(&line, LONGEST_LINE))).collect())
    }

    async fn send(
        &self,
        _: &ObjectKey,
        instance: &Instance,
        port: u16,
        requests: &[&HttpRequest],
    ) -> Result<Vec<Answer>, String> {
        curl::send(self.client.docker, container_id(instance), port, requests).await
    }

    async fn register_secrets(&mut self, _: &ObjectKey) {
        // The project's own secrets are masked already. These are those of older containers.
        drop(grants::register_container_secrets(self.client).await);
    }

    fn locate(&self, finding: Finding) -> Finding {
        match finding.object.clone().filter(|_| finding.source.is_none()) {
            Some(key) if finding.code == ashore_report::Code::CheckFailed => {
                self.client.project.locate(finding, &key.name, &["x-ashore"])
            }
            Some(key) => self.client.project.locate(finding, &key.name, &["image", "build"]),
            None => finding,
        }
    }
}
