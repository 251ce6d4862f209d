//! Snapshots from a cluster or a dump, and waiting on them.
//!
//! Internal to Ashore. It only reads.

mod bake;
mod causes;
mod condition;
mod dump;
mod feed;
mod get;
mod inspect;
mod job_logs;
mod logs;
pub mod namespace;
mod observer;
mod query;
mod recording;
mod serving;
mod until;
mod wait;

use std::sync::Arc;

use ashore_cluster::Cluster;
use ashore_health::HealthRules;
use ashore_report::Reporter;
use ashore_system::Stop;
pub use bake::Bake;
pub use causes::with_root_causes;
pub use condition::Condition;
pub use dump::Dump;
pub use feed::follow;
pub use get::{fetch, get};
pub use inspect::{Inquiry, Inspection, Subjects};
pub use logs::{Extent, Line, LogChoice, Logs, Origin};
pub use observer::{Mode, Observer};
pub use query::{Query, Selected, is_a_common_kind, is_called};
pub use recording::Replay;
pub use serving::{LivenessProbes, Pods, dial, serves};
pub use until::{Lingering, lingering, wait_for, wait_until_gone};
pub use wait::{Wait, wait_until_healthy};

/// What every part of a run against one cluster shares.
#[derive(Clone)]
pub struct Session {
    pub cluster: Cluster,
    pub reporter: Reporter,
    pub stop: Stop,
    pub rules: Arc<HealthRules>,
}

impl Session {
    /// The same cluster, for a run of its own.
    pub fn for_another(&self, reporter: &Reporter, stop: &Stop) -> Self {
        let cluster = self.cluster.reporting_to(reporter);
        Self { cluster, reporter: reporter.clone(), stop: stop.clone(), rules: self.rules.clone() }
    }

    /// The flags that point a suggested command where this run is pointed.
    pub fn flags(&self, namespace: &str) -> String {
        let connection = self.cluster.connection();
        let kubeconfig = connection.kubeconfig.as_ref().map(|path| ("--kubeconfig", path.display().to_string()));
        let namespace = (!namespace.is_empty()).then(|| ("-n", namespace.to_owned()));
        let flags =
            namespace.into_iter().chain(connection.context.clone().map(|name| ("--context", name))).chain(kubeconfig);
        flags.map(|(flag, value)| format!(" {flag} {}", ashore_report::text::shell_word(&value))).collect()
    }
}
