//! The charts and values of a fleet's run. Each is read once, so that every wave deploys what was checked.

use std::{collections::HashMap, path::Path, sync::Arc};

use ashore_report::{Code, Failure};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::OnceCell;

use crate::{Chart, fetch::FetchedChart, fingerprint::Fingerprint, pinned_files::PinnedFiles};

/// Targets that are checked side by side wait for one fetch.
type SharedFetch = Arc<OnceCell<Arc<FetchedChart>>>;

/// Those of one target. The copies are deleted with the last clone of any target's.
#[derive(Clone, Default)]
pub struct Pins {
    charts: Arc<Mutex<HashMap<String, SharedFetch>>>,
    pub(crate) files: PinnedFiles,
    /// The target's own, since a helmfile's templates can read its namespace and its cluster.
    helmfile_releases: Arc<Mutex<HashMap<String, HelmfilePin>>>,
}

/// What helmfile made of one release.
#[derive(Clone)]
pub(crate) enum HelmfilePin {
    /// With the flags that stand in for a cluster.
    Chart(Box<Chart>, Vec<String>),
    /// helmfile renders it against the cluster to patch it, so it is made again, and must be made from the same.
    Patched(Fingerprint),
}

impl Pins {
    /// Shares the charts and the values files.
    pub fn for_another_target(&self) -> Self {
        Self { charts: self.charts.clone(), files: self.files.for_another_target(), ..Self::default() }
    }

    /// `helmfile` is the one that names the chart, as two may give one name to different repositories.
    pub(crate) async fn chart(
        &self,
        release: &str,
        chart: &Chart,
        helmfile: Option<&Path>,
    ) -> Result<Arc<FetchedChart>, Failure> {
        let Chart { location, version, repository, plain_http, verifies, keyring, fetch_flags, .. } = chart;
        let paths =
            [Some(location.as_path()), keyring.as_deref(), helmfile].map(|path| path.map(Path::to_string_lossy));
        let switches = [*plain_http, *verifies, chart.updates_dependencies, chart.rebuilds_dependencies];
        let key = json!([paths, version, repository, fetch_flags, switches]).to_string();
        let shared = self.charts.lock().entry(key).or_default().clone();
        shared.get_or_try_init(|| async { FetchedChart::new(release, chart, true).await.map(Arc::new) }).await.cloned()
    }

    pub(crate) fn helmfile_release(&self, key: &str) -> Option<HelmfilePin> {
        self.helmfile_releases.lock().get(key).cloned()
    }

    pub(crate) fn add_helmfile_release(&self, key: String, pin: HelmfilePin) {
        self.helmfile_releases.lock().entry(key).or_insert(pin);
    }
}

/// The refusal of a target, once `what` has changed and there is no copy of it.
pub(crate) fn changed(what: &str, release: &str) -> Failure {
    Failure::new(
        Code::PlanStale,
        format!("{what} of release {release} changed after the fleet was checked"),
        "undo the edit and run the same command again to go on; or keep it, and the next run starts at the first wave",
    )
}

pub(crate) const SOURCES: &str = "the chart, the values or the patches";
