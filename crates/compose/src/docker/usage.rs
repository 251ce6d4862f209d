//! What containers have used so far, as the engine counts it.

use ashore_syntax::Json;
use futures::future::join_all;
use serde_json::Value;

use crate::docker::{client::Docker, container::Container};

/// The size of an ARP packet, which any container may have to answer.
const ARP_BYTES: u64 = 42;

#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    /// From outside. Those of a healthcheck go over loopback, which is not counted.
    pub received_packets: u64,
    /// Rises with every packet that they send, but for ARP. A request makes them send one.
    pub sent: u64,
    pub memory_bytes: u64,
}

impl Docker {
    /// Of `containers` together. `None` if that is not known, as for one on the host's network.
    pub async fn usage(&self, containers: &[Container]) -> Option<Usage> {
        let read = async |container: &Container| {
            self.get(&format!("/containers/{}/stats?stream=false&one-shot=true", container.id())).await.ok()
        };
        let mut usage = Usage::default();
        for stats in join_all(containers.iter().map(read)).await {
            let stats: Value = stats?;
            for network in stats["networks"].as_object()?.values() {
                usage.received_packets += network["rx_packets"].count();
                usage.sent +=
                    network["tx_bytes"].count().saturating_sub(ARP_BYTES.saturating_mul(network["tx_packets"].count()));
            }
            usage.memory_bytes += stats["memory_stats"]["usage"].count();
        }
        Some(usage)
    }
}
