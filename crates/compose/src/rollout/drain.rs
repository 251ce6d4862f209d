//! The time between telling old containers to go, and stopping them.

use std::time::Duration;

use ashore_report::{Failure, text};
use tokio::time::{Instant, sleep};

use crate::{
    client::ProjectClient,
    docker::{
        container::{Container, ContainerState},
        events::Events,
        usage::Usage,
    },
    project::service::Service,
};

/// An old container that has heard nothing for this long gets no more requests.
const QUIET: Duration = Duration::from_secs(1);
/// What it hears may also be its own database, which never falls silent.
const MAX_EXTENSION: Duration = Duration::from_secs(30);

/// What a service's old containers had used before its new ones started.
#[derive(Clone, Copy)]
pub(crate) struct EarlierUsage {
    pub usage: Usage,
    pub time: Instant,
}

pub(crate) struct Drain<'a> {
    pub client: ProjectClient<'a>,
    pub events: &'a Events,
    pub duration: Duration,
    /// Bounds how far a failing healthcheck or late traffic may prolong it.
    pub timeout: Duration,
}

impl Drain<'_> {
    /// A proxy goes by the engine's verdict, so where the pre-stop command has begun to fail the healthcheck, the time counts from that.
    pub async fn wait(
        &self,
        service: &Service,
        old: &[Container],
        earlier: Option<EarlierUsage>,
    ) -> Result<(), Failure> {
        let mut since = Instant::now();
        let deadline = since + self.timeout;
        let mut now = Vec::new();
        if let Some(earlier) = earlier
            && self.have_no_traffic(service, old, earlier).await
        {
            return Ok(());
        }
        while let Some(left) = self.duration.checked_sub(since.elapsed()).filter(|left| !left.is_zero()) {
            self.events.next(Some(&service.name), left).await;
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

    /// Whether they have never had any, or none for the length of a drain. To know that, it may wait for part of the drain.
    async fn have_no_traffic(&self, service: &Service, old: &[Container], earlier: EarlierUsage) -> bool {
        // Requests may also come through a socket in a shared volume.
        let may_share_a_socket = old.iter().any(|container| container.writable_mounts().next().is_some());
        // A pre-stop command may have begun something that takes the whole drain.
        if may_share_a_socket || !service.pre_stop().is_empty() {
            return false;
        }
        if earlier.usage.sent > 0 {
            sleep(self.duration.saturating_sub(earlier.time.elapsed())).await;
        }
        self.client.docker.usage(old).await.is_some_and(|now| now.sent == earlier.usage.sent)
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

    async fn received_packets(&self, containers: &[Container]) -> Option<u64> {
        self.client.docker.usage(containers).await.map(|usage| usage.received_packets)
    }
}
