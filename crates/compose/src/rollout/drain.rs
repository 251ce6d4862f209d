//! The time between telling old containers to go, and stopping them.

use std::time::Duration;

use ashore_report::{Failure, text};
use ashore_syntax::Json;
use futures::future::join_all;
use tokio::time::{Instant, sleep};

use crate::{
    client::ProjectClient,
    docker::{
        container::{Container, ContainerState},
        events::Events,
    },
    project::service::Service,
};

/// An old container that has heard nothing for this long gets no more requests.
const QUIET: Duration = Duration::from_secs(1);
/// What it hears may also be its own database, which never falls silent.
const MAX_EXTENSION: Duration = Duration::from_secs(30);

pub(crate) struct Drain<'a> {
    pub client: ProjectClient<'a>,
    pub events: &'a Events,
    pub duration: Duration,
    /// Bounds how far a failing healthcheck or late traffic may prolong it.
    pub timeout: Duration,
}

impl Drain<'_> {
    /// A proxy goes by the engine's verdict, so where the pre-stop command has begun to fail the healthcheck, the time counts from that.
    pub async fn wait(&self, service: &Service, old: &[Container]) -> Result<(), Failure> {
        let mut since = Instant::now();
        let deadline = since + self.timeout;
        let mut now = Vec::new();
        while let Some(left) = self.duration.checked_sub(since.elapsed()).filter(|left| !left.is_zero()) {
            self.events.next(left).await;
            let was_turning = now.iter().any(Container::is_turning_unhealthy);
            now = self.client.containers(Some(&service.name)).await.unwrap_or_default();
            now.retain(|container| old.iter().any(|old| old.id() == container.id()));
            if was_turning || now.iter().any(Container::is_turning_unhealthy) {
                since = Instant::now().min(deadline);
            }
        }
        // To one that is still healthy, a proxy goes on sending for good.
        now.retain(|container| container.state() == ContainerState::Unhealthy);
        self.wait_for_traffic_to_end(service, &now).await;
        Ok(())
    }

    /// A proxy on a busy engine may take longer than the drain to heed it.
    async fn wait_for_traffic_to_end(&self, service: &Service, old: &[Container]) {
        let began = Instant::now();
        let limit = MAX_EXTENSION.min(self.timeout);
        let mut packets = self.received_packets(old).await;
        while packets.is_some_and(|count| count > 0) {
            sleep(QUIET).await;
            let before = packets;
            packets = self.received_packets(old).await;
            if packets == before {
                return;
            }
            if began.elapsed() >= limit {
                let past = text::duration(limit);
                self.client
                    .reporter
                    .note(format!("the old containers of {} still had traffic {past} after the drain", service.name));
                return;
            }
            self.client
                .reporter
                .stage(format!("{}: its old containers still have traffic, so the drain goes on", service.name));
        }
    }

    /// The packets that have reached them from outside. Those of a healthcheck go over loopback, which is not counted.
    async fn received_packets(&self, containers: &[Container]) -> Option<u64> {
        let count = async |container: &Container| {
            let path = format!("/containers/{}/stats?stream=false&one-shot=true", container.id());
            let stats = self.client.docker.get(&path).await.ok()?;
            Some(stats["networks"].as_object()?.values().map(|network| network["rx_packets"].count()).sum::<u64>())
        };
        join_all(containers.iter().map(count)).await.into_iter().sum()
    }
}
