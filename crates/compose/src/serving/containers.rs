//! The containers of a project's services, as a watch of their requests sees them.

use std::{cell::RefCell, time::Duration};

use ashore_report::{Failure, Finding, ObjectKey, text};
use ashore_serving::{Answer, HttpRequest, Instance, LogPart, Platform, WorkloadState};
use ashore_syntax::Json;
use async_trait::async_trait;
use jiff::Timestamp;
use tokio::sync::Notify;

use super::curl;
use crate::{
    client::ProjectClient,
    docker::container::{Container, REHEARSAL_LABEL},
    project::{grants, service::Service},
};

const PATIENCE: Duration = Duration::from_secs(10);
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
        let (flags, most) = match part {
            LogPart::Start { lines } => (vec![format!("--since={started}")], lines),
            LogPart::Since { time, lines } => {
                (vec![format!("--since={}", time.max(started)), format!("--tail={lines}")], lines)
            }
        };
        let (lines, said, enough) = (RefCell::new(Vec::new()), RefCell::new(String::new()), Notify::new());
        let take = async |line: &str| {
            let line = line.trim_end_matches(['\r', '\n']);
            let (time, text) = line.split_once(' ').unwrap_or((line, ""));
            match time.parse::<Timestamp>() {
                Ok(_) if lines.borrow().len() >= most => enough.notify_one(),
                Ok(time) => lines.borrow_mut().push((time, text::shorten(text, LONGEST_LINE))),
                Err(_) => drop(said.replace(line.into())),
            }
        };
        let logs = self
            .client
            .docker
            .command(["logs", "--timestamps"])
            .args(flags)
            .args([container_id(instance)])
            .within(PATIENCE);
        let has_ended_well = tokio::select! {
            ended = logs.lines(take) => ended.unwrap_or(false),
            () = enough.notified() => true,
        };
        let (mut lines, said) = (lines.take(), said.take());
        // Its two streams come by two pipes.
        lines.sort_by_key(|(time, _)| *time);
        let has_gone = ashore_syntax::says(&said, &["no such container", "marked for removal"]);
        if has_ended_well || has_gone {
            Ok(lines)
        } else {
            Err(format!("the log of {} could not be read: {said}", workload.name))
        }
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
