//! A release that another program deploys, as Flux does.

use ashore_cluster::Cluster;
use ashore_helm::{Release, Surroundings, set_default_namespace};
use ashore_manifest::Manifest;
use ashore_report::{Failure, ObjectKey, Reporter};

use crate::store::Store;

pub struct DeployedRelease {
    pub objects: Vec<Manifest>,
    pub chart_version: String,
    /// Those in which its next revision is rendered.
    pub surroundings: Surroundings,
}

impl DeployedRelease {
    /// `stored` says where its revisions are, and `namespace` is that of its objects.
    pub async fn read(
        cluster: &Cluster,
        stored: &ObjectKey,
        namespace: &str,
        reporter: &Reporter,
    ) -> Result<Option<Self>, Failure> {
        let release = Release::stored(stored);
        let store = Store::new(cluster, &release)?;
        let Some(mut last) = store.recent().await?.last_good().cloned() else { return Ok(None) };
        let mut objects = release.read(last.revision.manifest.clone(), &Default::default(), reporter).0.objects;
        set_default_namespace(&mut objects, 0, namespace);
        let surroundings = Surroundings {
            is_server_side: last.revision.is_applied_server_side(),
            revisions: vec![store.holder(&mut last)],
            adopts: true,
            ..Surroundings::default()
        };
        let chart: serde_json::Value = last.revision.field("chart").unwrap_or_default();
        let chart_version = chart["metadata"]["version"].as_str().unwrap_or_default().into();
        Ok(Some(Self { objects, chart_version, surroundings }))
    }
}
