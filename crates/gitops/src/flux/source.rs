//! The source that a Kustomization or a HelmRelease names.

use std::path::PathBuf;

use ashore_health::gitops::FLUX_HOME;
use ashore_manifest::Manifest;
use ashore_report::{Failure, GroupKind, ObjectKey, Severity, text};
use ashore_syntax::Json;
use serde_json::Value;

use crate::{
    app::not_expanded,
    reader::Reader,
    sources::{RemoteChart, folder, git::Revision},
};

const GROUP: &str = "source.toolkit.fluxcd.io";

fn key_in(reference: &Value, namespace: &str) -> ObjectKey {
    GroupKind::new(GROUP, reference["kind"].text())
        .named(reference["namespace"].as_str().unwrap_or(namespace), reference["name"].text())
}

pub(crate) fn key_of(definition: &Manifest) -> ObjectKey {
    key_of_source(&definition.key, &definition.body)
}

pub(crate) fn key_of_source(key: &ObjectKey, app: &Value) -> ObjectKey {
    let spec = &app["spec"];
    let references = [&spec["sourceRef"], &spec["chartRef"], &spec["chart"]["spec"]["sourceRef"]];
    key_in(references.into_iter().find(|own| own.is_object()).unwrap_or(&Value::Null), &key.namespace)
}

fn unknown(key: &ObjectKey, why: &str) -> Failure {
    not_expanded(format!("its source {key} {why}"), format!("pass --source {key}=FOLDER"), "").into()
}

async fn spec_of(reader: &Reader<'_>, key: &ObjectKey) -> Result<Value, Failure> {
    let found = reader.known.get(key).await?.map(|mut source| source["spec"].take());
    let place =
        if reader.known.cluster.is_some() { "in the repository or on the cluster" } else { "in the repository" };
    found.ok_or_else(|| {
        let hint = text::did_you_mean(&key.name, reader.known.names(&key.kind));
        let cause = format!("its source {key} of namespace {} is not {place}", key.namespace);
        let finding = not_expanded(cause, format!("correct its name, or pass --source {key}=FOLDER{hint}"), "");
        let is_a_slip =
            reader.known.names(&key.kind).any(|name| name != key.name && text::is_a_typo_of(&key.name, name));
        if is_a_slip { finding.with_severity(Severity::Error) } else { finding }.into()
    })
}

/// In the order in which Flux heeds them.
fn revision(reference: &Value) -> Revision {
    let field = |name: &str| reference[name].as_str().filter(|text| !text.is_empty());
    match (field("commit").or(field("name")), field("semver"), field("tag").or(field("branch"))) {
        (None, Some(range), _) => Revision::Range(range.into()),
        (first, _, last) => {
            Revision::Named(first.or(last).unwrap_or("master").trim_start_matches("refs/heads/").into())
        }
    }
}

/// The folder that has the files of a source.
pub(super) async fn files(reader: &Reader<'_>, key: &ObjectKey) -> Result<PathBuf, Failure> {
    if let Some(folder) = reader.sources.mapped(&key.to_string()) {
        return Ok(folder);
    }
    if key.kind.kind == "ExternalArtifact" {
        return Box::pin(generated_artifact(reader, key)).await;
    }
    // Flux's own installation makes this one, for the repository that the cluster starts from.
    if key.name == FLUX_HOME && !reader.known.declares(key) {
        return Ok(reader.sources.checkout.root.clone());
    }
    let spec = spec_of(reader, key).await?;
    match (key.kind.kind.as_str(), reader.sources.mapped(spec["url"].text())) {
        (_, Some(folder)) => Ok(folder),
        ("GitRepository", None) if spec["include"].items().is_empty() => {
            reader.sources.git(spec["url"].text(), &revision(&spec["ref"])).await
        }
        ("GitRepository", None) => Err(unknown(key, "includes other repositories")),
        _ => Err(unknown(key, "is of a kind that Ashore does not fetch")),
    }
}

/// Only one that copies folders as they lie, and so is a part of one folder of its source.
async fn generated_artifact(reader: &Reader<'_>, key: &ObjectKey) -> Result<PathBuf, Failure> {
    let kind = GroupKind::new("source.extensions.fluxcd.io", "ArtifactGenerator");
    for generator in reader.known.all(&kind, &key.namespace, None).await? {
        let spec = &generator["spec"];
        let Some(artifact) = spec["artifacts"].items().iter().find(|own| own["name"] == key.name) else { continue };
        let mut origins: Vec<_> = artifact["copy"].items().iter().map(origin_of_copy).collect();
        origins.dedup();
        let [Some((alias, path))] = origins.as_slice() else {
            return Err(unknown(key, "moves files to other places, or has a mistake in from or to"));
        };
        let source =
            spec["sources"].items().iter().find(|own| own["alias"] == *alias && own["kind"] != "ExternalArtifact");
        let source = source.ok_or_else(|| unknown(key, &format!("is made from @{alias}, which cannot be read")))?;
        let root = files(reader, &key_in(source, &key.namespace)).await?;
        return folder::existing(&root, &root, path, "");
    }
    Err(unknown(key, "comes from no ArtifactGenerator"))
}

/// The alias of the source, and its folder that becomes the root of the artifact.
fn origin_of_copy(copy: &Value) -> Option<(&str, &str)> {
    let from = copy["from"].text().strip_prefix('@')?.strip_suffix("/**").filter(|_| copy["strategy"].is_null())?;
    let (alias, path) = from.split_once('/').unwrap_or((from, ""));
    let to = copy["to"].text().strip_prefix("@artifact")?.trim_matches('/');
    let root = path.strip_suffix(to).filter(|root| to.is_empty() || root.is_empty() || root.ends_with('/'))?;
    Some((alias, root.trim_end_matches('/')))
}

pub(super) struct FoundChart {
    pub path: PathBuf,
    /// Present for one that is in a repository of files, from which its `valuesFiles` are named.
    pub root: Option<PathBuf>,
    pub values_files: Vec<String>,
    pub may_lack_values_files: bool,
}

pub(super) async fn chart(reader: &Reader<'_>, definition: &Manifest) -> Result<FoundChart, Failure> {
    let (mut key, mut template) = (key_of(definition), definition.body["spec"]["chart"]["spec"].clone());
    if key.kind.kind == "HelmChart" {
        template = spec_of(reader, &key).await?;
        key = key_in(&template["sourceRef"], &key.namespace);
    }
    let (path, root) = match key.kind.kind.as_str() {
        "HelmRepository" | "OCIRepository" => {
            let spec = spec_of(reader, &key).await?;
            let (url, reference) = (spec["url"].text(), &spec["ref"]);
            let version = ["digest", "semver", "tag"]
                .into_iter()
                .map(|name| &reference[name])
                .find(|own| !own.is_null() && *own != "latest");
            let remote = match key.kind.kind == "OCIRepository" {
                true => RemoteChart::of_url(url, version.unwrap_or(&Value::Null)),
                false => RemoteChart::new(url, template["chart"].text(), &template["version"]),
            };
            (reader.sources.chart(RemoteChart { plain_http: spec["insecure"] == true, ..remote }).await?, None)
        }
        _ => {
            let root = files(reader, &key).await?;
            (folder::existing(&root, &root, template["chart"].text(), "spec.chart.spec.chart")?, Some(root))
        }
    };
    let values_files = template["valuesFiles"].items().iter().map(|name| name.text().to_owned()).collect();
    Ok(FoundChart { path, root, values_files, may_lack_values_files: template["ignoreMissingValuesFiles"] == true })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_artifact_is_a_folder_only_where_its_copies_keep_their_places() {
        for (from, to, origin) in [
            ("@repo/apps/base/**", "@artifact/base/", Some(("repo", "apps"))),
            ("@repo/apps/**", "@artifact/", Some(("repo", "apps"))),
            ("@repo/**", "@artifact/", Some(("repo", ""))),
            ("@repo/apps/database/**", "@artifact/base/", None),
            ("@repo/values.yaml", "@artifact/values.yaml", None),
        ] {
            assert_eq!(origin_of_copy(&json!({"from": from, "to": to})), origin, "{from}");
        }
    }
}
