//! Tries a liveness probe before the kubelet has, which may be long after the pod is Ready.

use std::time::Duration;

use ashore_cluster::Tunnels;
use ashore_health::{
    View,
    model::{Container, Json, Probe, since},
};
use ashore_report::{Failure, ObjectKey};
use ashore_serving::HttpRequest;
use tokio::time::{Instant, sleep};

use super::{Pods, open_tunnel, send};
use crate::Session;

/// A node that is not overloaded says this soon that nothing listens.
const REFUSAL: Duration = Duration::from_millis(700);
const AGAIN: Duration = Duration::from_secs(1);
/// How long the kubelet may take to show a restart, beyond the time that the pod is given to stop.
const REPORTING: Duration = Duration::from_secs(10);

struct Trial {
    workload: ObjectKey,
    pod: ObjectKey,
    port: u16,
    /// `None` for a probe that only connects.
    request: Option<HttpRequest>,
    /// The port of its readiness probe.
    proven_port: Option<u16>,
    /// By when the kubelet will have restarted it, if it is going to.
    verdict_in: Duration,
}

/// Those of one new pod of each workload, where being Ready has not proved them.
pub struct LivenessProbes(Vec<Trial>);

impl LivenessProbes {
    pub async fn find(pods: &mut Pods, workloads: &[ObjectKey]) -> Result<Self, Failure> {
        pods.evaluate(|view| Self(workloads.iter().flat_map(|workload| trials(view, workload)).collect())).await
    }

    /// Returns once each has passed, or the kubelet has had its time. A slow start or a policy may fail Ashore's request,
    /// so only a restart is a verdict, and that is for the caller to see.
    pub async fn wait_for_those_that_fail(&self, session: &Session, limit: Duration) {
        let tunnels = Tunnels::new(session.cluster.clone());
        futures::future::join_all(self.0.iter().map(|trial| trial.wait(session, &tunnels, limit))).await;
    }
}

fn trials(view: &View, workload: &ObjectKey) -> Vec<Trial> {
    let pods = view.pods_of_workload(workload).unwrap_or_default();
    let serving = pods.into_iter().filter(|pod| pod.is_active() && pod.is_ready());
    let Some(pod) = serving.max_by_key(|pod| pod.metadata.creation_timestamp) else { return Vec::new() };
    let grace = Duration::from_secs(pod.spec.termination_grace_period_seconds.unwrap_or(30));
    let trial = |(container, _, status): (&Container, _, &ashore_health::model::ContainerStatus)| {
        let probe = container.liveness_probe.as_deref().filter(|probe| probe.dials["host"].is_null())?;
        let port_of = |probe: &Probe| u16::try_from(container.port_number(&probe.dials["port"])?).ok();
        let (port, request) = (port_of(probe)?, request_of(probe));
        let passed = [&container.readiness_probe, &container.startup_probe].into_iter().flatten();
        let proves_it =
            |other: &Probe| port_of(other) == Some(port) && (request.is_none() || request == request_of(other));
        if passed.map(Box::as_ref).any(proves_it) {
            return None;
        }
        let left = probe.allowance().saturating_sub(since(status.running_since(), view.now));
        let proven_port = container.readiness_probe.as_deref().and_then(port_of);
        let verdict_in = left.saturating_add(grace).saturating_add(REPORTING);
        Some(Trial { workload: workload.clone(), pod: pod.key(), port, request, proven_port, verdict_in })
    };
    pod.containers().filter_map(trial).collect()
}

fn request_of(probe: &Probe) -> Option<HttpRequest> {
    let headers = probe.dials["httpHeaders"].items().iter();
    let headers = headers.map(|header| (header["name"].text().into(), header["value"].text().into())).collect();
    let path = format!("/{}", probe.path().trim_start_matches('/'));
    (probe.dials["scheme"] == "HTTP").then(|| HttpRequest { headers, ..HttpRequest::get(&path) })
}

impl Trial {
    async fn passes(&self, tunnels: &Tunnels) -> bool {
        match &self.request {
            Some(request) => send(tunnels, &self.pod, self.port, request).await.is_success(),
            None => tunnels.connects(&self.pod, self.port, REFUSAL).await,
        }
    }

    async fn wait(&self, session: &Session, tunnels: &Tunnels, limit: Duration) {
        let deadline = Instant::now() + self.verdict_in.min(limit);
        if let Err(why) = open_tunnel(tunnels, &self.pod, self.port).await {
            return session.reporter.note(format!("liveness probes were not tried: {why}"));
        }
        if self.passes(tunnels).await {
            return;
        }
        // A program that listens on its pod's address alone refuses whatever comes through the tunnel.
        if let Some(port) = self.proven_port
            && !tunnels.connects(&self.pod, port, REFUSAL).await
        {
            return;
        }
        let workload = &self.workload;
        session
            .reporter
            .stage(format!("{workload} is Ready and fails its liveness probe; waiting to see if it is restarted"));
        while Instant::now() < deadline {
            sleep(AGAIN).await;
            if self.passes(tunnels).await {
                return;
            }
        }
        if limit < self.verdict_in {
            session
                .reporter
                .note(format!("{workload} still fails its liveness probe, so the kubelet may yet restart it"));
        }
    }
}
