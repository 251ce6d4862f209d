//! Whether a file holds objects for a cluster, or only looks as if it did.

use std::{path::Path, sync::Arc};

use ashore_health::{WorkloadKind, model::Json};
use ashore_manifest::{SourceFile, SourceKind, read_documents};
use ashore_report::{GroupKind, ObjectKey};
use serde_json::Value;

/// A custom resource's group must have a dot, so any other group without one is a tool's, such as `skaffold`.
const GROUPS_WITHOUT_A_DOT: [&str; 6] = ["", "apps", "autoscaling", "batch", "extensions", "policy"];
/// Settings of tools, which no API server serves. Each stands for its subdomains too.
const TOOL_GROUPS: [&str; 16] = [
    "audit.k8s.io",
    "backstage.io",
    "config.k8s.io",
    "ctlptl.dev",
    "deploy.cloud.google.com",
    "eksctl.io",
    "k0sctl.k0sproject.io",
    "k3d.io",
    "kind.sigs.k8s.io",
    "kind.x-k8s.io",
    "kops.k8s.io",
    "kpt.dev",
    "kubeadm.k8s.io",
    "kuttl.dev",
    "chainsaw.kyverno.io",
    "scorecard.operatorframework.io",
];

pub enum ManifestFile {
    Objects(Vec<Object>),
    /// Objects that another program must fill in first, such as Ansible or envsubst, or that are not valid YAML.
    Template,
    /// Only comments, which do no harm in a folder of manifests.
    Empty,
    Other,
}

#[derive(Clone)]
pub struct Object {
    pub key: ObjectKey,
    /// For an object by which Flux or Argo CD deploys something, its `spec`.
    pub gitops_spec: Option<Value>,
}

impl ManifestFile {
    pub fn read(path: &Path) -> Self {
        let Ok(file) = SourceFile::open(path) else { return Self::Other };
        if file.text.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#') || line == "---") {
            return Self::Empty;
        }
        if !file.text.contains("apiVersion") {
            return Self::Other;
        }
        let Some(values) = parse(&file) else {
            return if SourceKind::looks_like_manifests(path) { Self::Template } else { Self::Other };
        };
        let Some(objects) = values.iter().map(as_object).collect::<Option<Vec<_>>>() else { return Self::Other };
        let is_in_templates = path.parent().is_some_and(|folder| folder.ends_with("templates"));
        let has_directives = file.text.lines().any(|line| line.starts_with("#@") || line.starts_with("{%"));
        if has_directives
            || (is_in_templates && file.text.contains("{{"))
            || values.iter().zip(&objects).any(|(value, object)| has_placeholder(value, &object.key))
        {
            return Self::Template;
        }
        Self::Objects(objects)
    }

    pub fn objects(&self) -> &[Object] {
        match self {
            Self::Objects(objects) => objects,
            _ => &[],
        }
    }
}

pub fn is_workload(kind: &GroupKind) -> bool {
    WorkloadKind::built_in(kind).is_some() || kind.kind == "Pod"
}

pub fn is_custom_resource(kind: &GroupKind) -> bool {
    kind.group.contains('.') && !kind.group.ends_with(".k8s.io")
}

/// The documents, with each List replaced by its items.
fn parse(file: &Arc<SourceFile>) -> Option<Vec<Value>> {
    let mut values = Vec::new();
    for document in read_documents(file, &mut Vec::new()) {
        let value = document.ok()?.value;
        match value["items"].as_array() {
            Some(items) if value["kind"].text().ends_with("List") => values.extend(items.iter().cloned()),
            _ => values.push(value),
        }
    }
    Some(values)
}

fn as_object(value: &Value) -> Option<Object> {
    let metadata = &value["metadata"];
    let (group, version) = value["apiVersion"].as_str().map(|own| own.split_once('/').unwrap_or(("", own)))?;
    let is_of_a_tool = TOOL_GROUPS.iter().any(|tool| group == *tool || group.ends_with(&format!(".{tool}")))
        || !(group.contains('.') || GROUPS_WITHOUT_A_DOT.contains(&group))
        || (group.is_empty() && version != "v1")
        || metadata["annotations"]["config.kubernetes.io/local-config"] == "true";
    if is_of_a_tool {
        return None;
    }
    let kind = GroupKind::new(group, value["kind"].as_str()?);
    let name = [&metadata["name"], &metadata["generateName"]].into_iter().find(|name| !name.is_null())?;
    let is_gitops = matches!(
        (group, kind.kind.as_str()),
        ("kustomize.toolkit.fluxcd.io", "Kustomization")
            | ("helm.toolkit.fluxcd.io", "HelmRelease")
            | ("argoproj.io", "Application" | "ApplicationSet")
    );
    let key = kind.named(metadata["namespace"].text(), name.text());
    Some(Object { key, gitops_spec: is_gitops.then(|| value["spec"].clone()) })
}

/// Looks only where braces and dollars cannot be meant: scripts and alert rules are full of them.
fn has_placeholder(value: &Value, key: &ObjectKey) -> bool {
    let is_unfilled = |text: &str| text.contains(['{', '$', '<']);
    let template = ashore_health::template_path(&key.kind).and_then(|path| path.get(value)).unwrap_or(value);
    let containers = &template["spec"]["containers"];
    let is_in_a_pod = containers.items().iter().any(|own| own["image"].is_object() || is_unfilled(own["image"].text()));
    key.name.is_empty()
        || is_unfilled(&key.name)
        || is_unfilled(&key.namespace)
        || (is_workload(&key.kind) && (is_in_a_pod || is_unfilled(value["spec"]["replicas"].text())))
}
