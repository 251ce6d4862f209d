//! What a watch needs from Kubernetes or from Docker.

use std::time::Duration;

use ashore_report::{Failure, Finding, ObjectKey};
use async_trait::async_trait;
use jiff::Timestamp;

/// By this a program's log tells Ashore's own requests from its users'.
pub const USER_AGENT: &str = "ashore-check/1";

pub const PROBE_IMAGE: &str =
    "curlimages/curl:8.11.1@sha256:c1fe1679c34d9784c1b0d1e5f62ac0a79fca01fb6377cdd33e90473c6f9f9a69";

/// An image with curl, for requests that cannot be sent from this machine.
pub fn probe_image() -> String {
    std::env::var("ASHORE_PROBE_IMAGE").ok().filter(|image| !image.is_empty()).unwrap_or_else(|| PROBE_IMAGE.into())
}

#[derive(Clone, Debug, Default)]
pub struct WorkloadState {
    pub instances: Vec<Instance>,
    pub is_rolled_out: bool,
}

/// A pod, or the container of a Compose service.
#[derive(Clone, Debug, Default)]
pub struct Instance {
    pub id: String,
    pub name: String,
    pub is_ready: bool,
    /// It is Ready, and of the revision that its workload is meant to have.
    pub is_current: bool,
    /// It has been told to stop.
    pub is_leaving: bool,
    /// Those that run.
    pub containers: Vec<Container>,
    /// The TCP ports that it is known to have, the likeliest for a check first.
    pub ports: Vec<u16>,
    pub has_pre_stop: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Container {
    pub name: String,
    pub image: String,
    pub started: Option<Timestamp>,
    /// What its probes or its healthcheck ask for.
    pub probe_paths: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
pub enum LogPart {
    /// The first `lines`.
    Start { lines: usize },
    /// The last `lines` of those since a time. A few earlier ones may come too.
    Since { time: Timestamp, lines: usize },
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HttpRequest {
    pub method: String,
    pub path: String,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl HttpRequest {
    pub const PATIENCE: Duration = Duration::from_secs(5);
    /// How many go to one pod side by side.
    pub const AT_ONCE: usize = 4;
    /// How much of an answer is read.
    pub const LARGEST_BODY: usize = 1 << 20;

    pub fn get(path: &str) -> Self {
        Self { method: "GET".into(), path: path.into(), ..Self::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Given {
        status: u16,
        body: String,
    },
    /// Nothing listens on the port, so the program has not seen the request.
    Refused,
    /// Why none came.
    Missing(String),
}

impl Answer {
    pub fn status(&self) -> Option<u16> {
        if let Self::Given { status, .. } = self { Some(*status) } else { None }
    }

    /// As the kubelet judges a probe.
    pub fn is_success(&self) -> bool {
        self.status().is_some_and(|status| (200..400).contains(&status))
    }
}

#[async_trait(?Send)]
pub trait Platform {
    /// `pod` or `container`.
    fn noun(&self) -> &'static str;

    /// By the clock that its logs go by.
    fn now(&self) -> Timestamp;

    /// For each workload, `None` if its instances cannot be seen.
    async fn look(&mut self, workloads: &[ObjectKey]) -> Result<Vec<Option<WorkloadState>>, Failure>;

    /// An instance that is gone has an empty log. An error says why the log may not be read.
    async fn read_log(
        &self,
        workload: &ObjectKey,
        instance: &Instance,
        container: &str,
        part: LogPart,
    ) -> Result<Vec<(Timestamp, String)>, String>;

    /// An error says why Ashore cannot send requests at all, which is no fault of the instance.
    async fn send(
        &self,
        workload: &ObjectKey,
        instance: &Instance,
        port: u16,
        requests: &[&HttpRequest],
    ) -> Result<Vec<Answer>, String>;

    /// Has the workload's secrets masked, before its log or its answers are quoted.
    async fn register_secrets(&mut self, workload: &ObjectKey);

    /// Points a finding at its line.
    fn locate(&self, finding: Finding) -> Finding;
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_default_image_is_pinned_by_digest() {
        assert!(ashore_syntax::Image::parse(super::PROBE_IMAGE).unwrap().digest.is_some());
    }
}
