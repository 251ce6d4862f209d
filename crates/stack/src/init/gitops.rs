//! Recognising a repository that Flux or Argo CD deploys, and the paths that they start from.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use ashore_health::model::Json;
use serde_json::Value;

use super::{
    find_sources::Found,
    found_source::{Format, FoundSource},
    paths::{common_prefix, name_of, parent_of, resolve, written},
    repository::Repository,
};

/// With more entry points than this, and no folder for each cluster, the folder above them all is named.
const MOST_ENTRY_POINTS: usize = 8;

pub struct GitOps {
    pub entry_points: Vec<String>,
    /// False for an app's repository that offers a HelmRelease or an Application as one more way to install it.
    pub deploys_the_repository: bool,
}

/// A Kustomization, HelmRelease, Application or ApplicationSet.
struct Deployer<'a> {
    /// Its file, or the chart that renders it.
    place: &'a Path,
    is_helm_release: bool,
    /// What it deploys from this repository.
    targets: Vec<PathBuf>,
}

impl GitOps {
    pub fn find(repository: &Repository, found: &Found) -> Self {
        let deployers = deployers(repository, found);
        let targets: Vec<_> = deployers.iter().flat_map(|deployer| &deployer.targets).collect();
        let is_deployed = |source: &FoundSource| {
            let mut paths = source.variants.values().chain([&source.path]);
            source.contents.has_gitops_objects || paths.any(|path| targets.iter().any(|own| path.starts_with(own)))
        };
        let others = found.sources.iter().filter(|source| source.contents.has_workloads() && !source.is_compose());
        let not_deployed = others.filter(|source| !is_deployed(source)).count();
        Self {
            entry_points: entry_points(repository, found, &deployers).iter().map(|path| written(path)).collect(),
            deploys_the_repository: deployers.len() > not_deployed,
        }
    }
}

fn deployers<'a>(repository: &Repository, found: &'a Found) -> Vec<Deployer<'a>> {
    let mut all = Vec::new();
    for file in &found.files {
        // Most files need no parsing.
        let text = repository.text(file);
        if !text.contains("toolkit.fluxcd.io/") && !text.contains("argoproj.io/") {
            continue;
        }
        for object in repository.manifest(file).objects() {
            let Some(spec) = &object.gitops_spec else { continue };
            let targets = paths_in(spec).into_iter().filter_map(|path| {
                // A path that is all placeholder says nothing of where it leads.
                resolve(Path::new(""), path).filter(|own| !own.as_os_str().is_empty() || !path.contains(['{', '$']))
            });
            let targets = targets.filter(|path| repository.on_disk(path).exists()).collect();
            all.push(Deployer { place: file, is_helm_release: object.key.kind.kind == "HelmRelease", targets });
        }
    }
    let charts = found.sources.iter().filter(|source| matches!(source.format, Format::Chart { .. }));
    let charts = charts.filter(|chart| chart.contents.has_gitops_objects);
    all.extend(charts.map(|chart| Deployer { place: &chart.path, is_helm_release: false, targets: Vec::new() }));
    all
}

fn paths_in(spec: &Value) -> Vec<&str> {
    let application = if spec["template"].is_object() { &spec["template"]["spec"] } else { spec };
    let sources = application["sources"].items().iter().chain([&application["source"]]);
    let generated = spec["generators"].items().iter().flat_map(|own| own["git"]["directories"].items());
    let paths = sources.chain(generated).chain([spec]).map(|own| &own["path"]);
    paths.chain([&spec["chart"]["spec"]["chart"]]).filter_map(Value::as_str).collect()
}

fn entry_points(repository: &Repository, found: &Found, deployers: &[Deployer]) -> BTreeSet<PathBuf> {
    let includes = |folder: &Path, path: &Path| {
        found.kustomizations.iter().any(|(own, kustomization)| own == folder && kustomization.includes.contains(path))
    };
    let is_deployed_by_another = |path: &Path| {
        deployers.iter().any(|deployer| {
            let mut targets = deployer.targets.iter().filter(|target| !deployer.place.starts_with(target));
            targets.any(|target| path.starts_with(target) || includes(target, path))
        })
    };
    // A HelmRelease is an entry point only where nothing else could lead to it.
    let is_only_releases = deployers.iter().all(|deployer| deployer.is_helm_release);
    let mut entries = BTreeSet::new();
    for deployer in deployers.iter().filter(|own| is_only_releases || !own.is_helm_release) {
        let place = deployer.place;
        if is_deployed_by_another(place) {
            continue;
        }
        // After a bootstrap, the folder that Flux or Argo CD starts from has an object that points at that folder.
        if let Some(own_folder) = deployer.targets.iter().find(|target| place.starts_with(target)) {
            entries.insert(own_folder.clone());
            continue;
        }
        let users: Vec<_> = found.kustomizations.iter().filter(|(_, own)| own.includes.contains(place)).collect();
        let outermost = users.iter().filter(|(folder, _)| !users.iter().any(|(_, own)| own.includes.contains(folder)));
        entries.extend(outermost.map(|(folder, _)| folder.clone()).filter(|folder| !is_deployed_by_another(folder)));
        if users.is_empty() {
            let stands_alone = repository.on_disk(place).is_dir() || parent_of(place).as_os_str().is_empty();
            entries.insert(if stands_alone { place } else { parent_of(place) }.to_owned());
        }
    }
    // Objects that only deploy each other leave no first one.
    if entries.is_empty() && !deployers.is_empty() {
        entries.insert(common_prefix(deployers.iter().map(|deployer| parent_of(deployer.place))).to_owned());
    }

    let is_nested = |entry: &&PathBuf| entries.iter().any(|other| other != *entry && entry.starts_with(other));
    let entries: BTreeSet<_> = entries.iter().filter(|entry| !is_nested(entry)).cloned().collect();
    let is_of_a_cluster = |entry: &&PathBuf| entry.ancestors().skip(1).any(|above| name_of(above) == "clusters");
    let of_clusters: BTreeSet<_> = entries.iter().filter(is_of_a_cluster).cloned().collect();
    if !of_clusters.is_empty() {
        of_clusters
    } else if entries.len() > MOST_ENTRY_POINTS {
        [common_prefix(entries.iter().map(PathBuf::as_path)).to_owned()].into()
    } else {
        entries
    }
}
