//! What it takes to expand any app: its sources, the objects that it refers to, and the cluster if there is one.

use std::{path::PathBuf, sync::Arc};

use ashore_helm::{Chart, Recipe, Release, Reuse, Surroundings, Values};
use ashore_manifest::{Manifest, Manifests, Provenance, SourceFile, controller, duplicates};
use ashore_report::{Failure, Reporter};
use futures::future::join_all;
use serde_json::Value;

use crate::{app::Content, known::Known, sources::Sources};

#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    pub sources: &'a Sources<'a>,
    pub known: &'a Known<'a>,
    pub reporter: &'a Reporter,
    /// Whether a kustomization may have Helm render charts.
    pub enables_helm: bool,
    /// The flags that tell Helm the cluster's version and kinds.
    pub capabilities: &'a [String],
}

impl Reader<'_> {
    pub fn objects_in(&self, files: &[Arc<SourceFile>]) -> Result<Content, Failure> {
        let mut manifests = Manifests::default();
        let mut faults: Vec<_> = files.iter().flat_map(|file| manifests.read(file)).collect();
        manifests.objects.iter().for_each(|object| self.reporter.register_secrets_of(&object.body));
        faults.extend(duplicates(manifests.objects.iter().map(|object| (object.key.clone(), object))));
        Failure::unless_empty(faults)?;
        Ok(Content { objects: manifests.objects, warnings: manifests.warnings, ..Content::default() })
    }

    pub async fn open_all(&self, paths: &[PathBuf]) -> Result<Vec<Arc<SourceFile>>, Failure> {
        let mut files = Vec::new();
        for path in paths {
            files.push(controller::read_file(path, self.reporter).await?);
        }
        Ok(files)
    }

    /// `surroundings` are given where the controller is Helm itself, whose charts can look objects up.
    pub async fn render(
        &self,
        (name, namespace): (&str, &str),
        mut chart: Chart,
        surroundings: Surroundings,
        may_look_up: bool,
    ) -> Result<Content, Failure> {
        chart.reuse = Reuse::Never;
        chart.added_dependencies = self.sources.dependencies_of(&chart.location).await?;
        let release = |chart: &Chart| Release::new(name.into(), namespace.into(), Recipe::Chart(chart.clone().into()));
        let skips_definitions = surroundings.skips_definitions;
        let cluster = self.known.cluster.filter(|_| may_look_up && !surroundings.revisions.is_empty());
        let manifests = release(&chart).render_for(cluster, surroundings, self.capabilities, self.reporter).await;
        // Helm's dry run needs every kind, and another app may be about to bring one.
        let manifests = match manifests {
            Err(_) if cluster.is_some() => {
                let surroundings = Surroundings { skips_definitions, ..Surroundings::default() };
                release(&chart).render_for(None, surroundings, self.capabilities, self.reporter).await?
            }
            rendered => rendered?,
        };
        let mut objects = manifests.objects;
        objects.retain(|object| !runs_only_on_demand(object));
        Ok(Content { objects, releases: vec![release(&chart)], warnings: manifests.warnings, new_namespace: None })
    }
}

/// A test, or a hook for a rollback or a deletion, which no sync runs.
fn runs_only_on_demand(object: &Manifest) -> bool {
    object.annotation("helm.sh/hook").is_some_and(|events| !events.contains("install") && !events.contains("upgrade"))
}

/// Values that are the field `path` of `definition`, or are made from it.
pub(crate) fn values_at(definition: &Manifest, path: &str, values: &Value) -> Values {
    let (name, provenance) = match &definition.origin {
        Some(origin) => (origin.locate(&Default::default()).file, Provenance::Field(origin.into(), path.into())),
        None => (definition.key.to_string(), Provenance::Given(None)),
    };
    Values::Read(SourceFile::generated(name, values.to_string(), provenance))
}

/// What `helm template` must be told to render as it would on `cluster`.
pub(crate) async fn capabilities(cluster: &ashore_cluster::Cluster) -> Result<Vec<String>, Failure> {
    let version = async { cluster.send(&ashore_cluster::Request::get("/version")).await?.json::<Value>() };
    let (version, mut names) = tokio::try_join!(version, cluster.versions(|_| true))
        .map_err(|error| error.failure("ask the cluster for its version and its kinds"))?;
    // An API that is down is left out, as in Helm's own discovery.
    let served = join_all(names.iter().map(|name| cluster.resources_if_prompt(name))).await;
    names.extend(served.into_iter().flatten().flatten().map(|own| format!("{}/{}", own.api_version, own.kind.kind)));
    let flags = names.chunks(200).map(|names| format!("--api-versions={}", names.join(",")));
    Ok(flags.chain(version["gitVersion"].as_str().map(|version| format!("--kube-version={version}"))).collect())
}
