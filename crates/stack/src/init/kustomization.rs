//! What a kustomization includes, read from its files: a build could download bases and run helm.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use ashore_health::model::Json;
use ashore_manifest::SourceKind;
use serde_json::Value;

use super::{
    contents::Contents,
    manifest_file::Object,
    paths::{resolve, written},
    repository::Repository,
};

#[derive(Default)]
pub struct Kustomization {
    /// Every file and folder that it or one of its bases names.
    pub includes: BTreeSet<PathBuf>,
    pub needs_helm: bool,
    /// Why kustomize would refuse it.
    pub fault: Option<String>,
    /// A component, or only patches: nothing to deploy by itself.
    pub is_partial: bool,
    pub contents: Contents,
}

impl Kustomization {
    pub fn read(repository: &Repository, folder: &Path) -> Self {
        let file = file_of(repository, folder);
        let adds =
            ["resources", "bases", "components", "helmCharts", "configMapGenerator", "secretGenerator", "generators"];
        let is_partial = file["kind"] == "Component" || adds.iter().all(|list| file[list].items().is_empty());
        let mut own = Self { is_partial, ..Self::default() };
        let objects = own.follow(repository, folder, &mut Vec::new());
        let releases = std::mem::replace(&mut own.contents, Contents::of(&objects));
        own.contents.append(releases);
        own
    }

    pub fn is_deployable(&self) -> bool {
        self.fault.is_none() && !self.is_partial
    }

    /// The objects of the kustomization in `folder`. `parents` are those that led to it.
    fn follow(&mut self, repository: &Repository, folder: &Path, parents: &mut Vec<PathBuf>) -> Vec<Object> {
        if parents.iter().any(|parent| parent == folder) {
            self.fault = Some(format!("{} includes itself", written(folder)));
            return Vec::new();
        }
        parents.push(folder.to_owned());
        let file = file_of(repository, folder);
        let mut objects = Vec::new();
        for name in ["resources", "bases", "components"].into_iter().flat_map(|list| file[list].items()) {
            match self.include(repository, folder, name.text()) {
                Some(path) if repository.on_disk(&path).is_dir() => {
                    objects.extend(self.follow(repository, &path, parents));
                }
                Some(path) => objects.extend_from_slice(repository.manifest(&path).objects()),
                None => {}
            }
        }
        if file["patches"].items().iter().any(Value::is_string) {
            self.fault = Some("kustomize 5 needs `path:` before each file in its patches".into());
        }
        for name in other_files(&file) {
            self.include(repository, folder, name);
        }
        for chart in file["helmCharts"].items() {
            self.needs_helm = true;
            self.contents.workloads.insert(chart["name"].text().into());
            let home = file["helmGlobals"]["chartHome"].as_str().unwrap_or("charts");
            self.includes.extend(resolve(folder, home).map(|home| home.join(chart["name"].text())));
        }
        for Object { key, .. } in &mut objects {
            if !["Namespace", "CustomResourceDefinition"].contains(&&*key.kind.kind) {
                key.name = format!("{}{}{}", file["namePrefix"].text(), key.name, file["nameSuffix"].text());
                key.namespace = file["namespace"].as_str().unwrap_or(&key.namespace).to_owned();
            }
        }
        parents.pop();
        objects
    }

    /// Notes that it names `name`, and gives the path if the repository has it.
    fn include(&mut self, repository: &Repository, folder: &Path, name: &str) -> Option<PathBuf> {
        let path = resolve(folder, name).filter(|_| !name.is_empty() && !name.contains('\n'))?;
        if !repository.on_disk(&path).exists() {
            let starts_with_a_host =
                name.split_once('/').is_some_and(|(first, _)| first.trim_matches('.').contains('.'));
            if !name.contains(':') && !starts_with_a_host {
                self.fault = Some(format!("it needs {}, which is missing", written(&path)));
            }
            return None;
        }
        if repository.on_disk(&path).is_file() && !path.starts_with(folder) {
            self.fault = Some(format!("kustomize does not read {} from another folder", written(&path)));
        }
        self.includes.insert(path.clone());
        Some(path)
    }
}

fn file_of(repository: &Repository, folder: &Path) -> Value {
    SourceKind::kustomization_file(&repository.on_disk(folder)).map(|file| repository.yaml(&file)).unwrap_or_default()
}

/// Its patches, and the inputs of its generators.
fn other_files(file: &Value) -> Vec<&str> {
    let patches = ["patches", "patchesStrategicMerge", "patchesJson6902"].into_iter().flat_map(|own| file[own].items());
    let generators = ["configMapGenerator", "secretGenerator"].into_iter().flat_map(|own| file[own].items());
    let inputs = generators.flat_map(|own| own["files"].items().iter().chain(own["envs"].items()));
    let patches = patches.filter_map(|patch| patch.as_str().or(patch["path"].as_str()));
    patches.chain(inputs.filter_map(|input| input.text().rsplit('=').next())).collect()
}
