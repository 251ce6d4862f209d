//! An Application: each of its sources, as a chart, a kustomization or a folder of manifests.

use std::{collections::HashSet, path::Path};

use ashore_helm::set_default_namespace;
use ashore_manifest::{Manifest, controller::Kustomization, glance_at, merge};
use ashore_report::{Code, Failure, FieldPath, Finding};
use ashore_syntax::Json;
use serde_json::{Value, json};

use super::helm::HelmSource;
use crate::{
    app::{Content, not_expanded},
    flux::kustomization::{components, extend_list, own_kustomization},
    reader::Reader,
    sources::{RemoteChart, folder, git::Revision},
};

const RENDER_IT: &str = "review what it makes by other means, or commit its output as manifests";

pub(crate) async fn expand(reader: &Reader<'_>, definition: &Manifest) -> Result<Content, Failure> {
    let spec = &definition.body["spec"];
    let several =
        spec["sources"].items().iter().zip(0..).map(|(source, index)| (source, format!("spec.sources[{index}]")));
    let mut sources: Vec<_> = several.collect();
    if sources.is_empty() && !spec["source"].is_object() {
        return Err(not_expanded(
            "it has neither source nor sources",
            "give it one; a sourceHydrator is not read",
            "spec",
        )
        .into());
    } else if sources.is_empty() {
        sources.push((&spec["source"], "spec.source".into()));
    }
    let (mut all, namespace) = (Content::default(), spec["destination"]["namespace"].text());
    for (source, field) in sources {
        let at_the_source = |finding: Finding| {
            if finding.field.0.is_empty() {
                finding.at(FieldPath::parse(&field).key("targetRevision"))
            } else {
                finding
            }
        };
        let content = of_source(reader, definition, source, &field).await;
        let mut content =
            content.map_err(|failure| failure.findings.into_iter().map(at_the_source).collect::<Vec<_>>())?;
        set_default_namespace(&mut content.objects, 0, namespace);
        // Of two sources with one object, the later has it.
        let replaced: HashSet<_> = content.objects.iter().map(|object| object.key.clone()).collect();
        all.objects.retain(|object| !replaced.contains(&object.key));
        all.objects.extend(content.objects);
        all.releases.extend(content.releases);
        all.warnings.extend(content.warnings);
    }
    let creates_namespace = spec["syncPolicy"]["syncOptions"].items().contains(&"CreateNamespace=true".into());
    Ok(Content { new_namespace: (creates_namespace && !namespace.is_empty()).then(|| namespace.into()), ..all })
}

async fn of_source(
    reader: &Reader<'_>,
    definition: &Manifest,
    source: &Value,
    field: &str,
) -> Result<Content, Failure> {
    let (url, revision) = (&source["repoURL"], &source["targetRevision"]);
    if source["plugin"].is_object() {
        return Err(not_expanded(
            "a plugin makes its objects, and runs only within Argo CD",
            RENDER_IT,
            &format!("{field}.plugin"),
        )
        .into());
    }
    let remote = match source["chart"].as_str() {
        Some(name) => Some(RemoteChart::new(url.text(), name, revision)),
        None => url.text().starts_with("oci://").then(|| RemoteChart::of_url(url.text(), revision)),
    };
    if let Some(remote) = remote {
        let chart = reader.sources.chart(remote).await?;
        return HelmSource { definition, source, field, chart: &chart, root: None }.render(reader).await;
    }
    if source["ref"].is_string() && source["path"].text().is_empty() {
        return Ok(Content::default());
    }
    let root = reader.sources.git(url.text(), &Revision::parse(revision.text())).await?;
    let folder = folder::existing(&root, &root, source["path"].text(), &format!("{field}.path"))?;
    let source = &with_overrides(source, &folder, &definition.key.name);
    let is_chosen = |tool: &str| !is_blank(&source[tool]);
    if is_chosen("helm") || (!is_chosen("kustomize") && !is_chosen("directory") && folder.join("Chart.yaml").is_file())
    {
        return HelmSource { definition, source, field, chart: &folder, root: Some(&root) }.render(reader).await;
    }
    match own_kustomization(&folder)?.filter(|_| !is_chosen("directory")) {
        Some(own) => {
            let edited = with_edits(own.clone(), &source["kustomize"], &folder);
            let kustomization = Kustomization {
                folder: &folder,
                edited: Some(&edited).filter(|edited| **edited != own),
                enables_helm: reader.enables_helm,
            };
            reader.objects_in(&[kustomization.build(Ok, reader.reporter).await?])
        }
        None if is_chosen("kustomize") => {
            let finding = Finding::new(
                Code::UnreadableSource,
                format!("{} has no kustomization", folder.display()),
                "add one, or correct the path",
            );
            Err(finding.at(FieldPath::parse(field).key("path")).into())
        }
        None => of_directory(reader, &root, &folder, &source["directory"], field).await,
    }
}

/// Argo CD drops a tool's settings if they set nothing, and so does not take them for a choice of that tool.
pub(crate) fn is_blank(settings: &Value) -> bool {
    match settings {
        Value::Object(fields) => fields.values().all(is_blank),
        Value::Array(items) => items.is_empty(),
        _ => settings.is_null() || *settings == false || *settings == "",
    }
}

/// Those that a tool such as an image updater has committed beside the manifests.
fn with_overrides(source: &Value, folder: &Path, app: &str) -> Value {
    let mut merged = source.as_object().cloned().unwrap_or_default();
    for name in [".argocd-source.yaml".into(), format!(".argocd-source-{app}.yaml")] {
        merge(&mut merged, glance_at(&folder.join(name)).as_object().cloned().unwrap_or_default());
    }
    merged.into()
}

/// `name=other:tag`, `name:tag` or `name@digest`, as `kustomize edit set image` takes it.
fn image(written: &str) -> Value {
    let (name, new) = written.split_once('=').map_or((None, written), |(name, new)| (Some(name), new));
    let ashore_syntax::Image { repository: new, tag, digest } = ashore_syntax::Image::split(new);
    let fields = [("name", name.or(Some(new))), ("newName", name.and(Some(new))), ("newTag", tag), ("digest", digest)];
    fields.into_iter().filter_map(|(field, value)| Some((field, value?))).collect()
}

fn with_edits(mut kustomization: Value, settings: &Value, folder: &Path) -> Value {
    for name in ["namePrefix", "nameSuffix", "namespace"].into_iter().filter(|name| !settings[name].text().is_empty()) {
        kustomization[name] = settings[name].clone();
    }
    if settings["commonAnnotations"].is_object() {
        let mut all = kustomization["commonAnnotations"].as_object().cloned().unwrap_or_default();
        merge(&mut all, settings["commonAnnotations"].as_object().cloned().unwrap_or_default());
        kustomization["commonAnnotations"] = all.into();
    }
    let labels = settings["commonLabels"].as_object().map(|pairs| {
        json!({"pairs": pairs, "includeSelectors": settings["labelWithoutSelector"] != true, "includeTemplates": settings["labelIncludeTemplates"] == true})
    });
    let replicas = settings["replicas"]
        .items()
        .iter()
        .map(|own| json!({"name": own["name"], "count": own["count"].as_u64().or(own["count"].text().parse().ok())}));
    extend_list(&mut kustomization, "labels", labels.into_iter().collect(), None);
    extend_list(
        &mut kustomization,
        "images",
        settings["images"].items().iter().map(|own| image(own.text())).collect(),
        Some("name"),
    );
    extend_list(&mut kustomization, "replicas", replicas.collect(), Some("name"));
    extend_list(&mut kustomization, "patches", settings["patches"].items().to_vec(), None);
    extend_list(&mut kustomization, "components", components(settings, folder), None);
    kustomization
}

async fn of_directory(
    reader: &Reader<'_>,
    root: &Path,
    folder: &Path,
    settings: &Value,
    field: &str,
) -> Result<Content, Failure> {
    let pattern = |name: &str| {
        settings[name].as_str().filter(|own| !own.is_empty()).map(|own| folder::glob(own, true)).transpose()
    };
    let (included, excluded) = (pattern("include")?, pattern("exclude")?);
    let mut paths = Vec::new();
    for (name, is_a_folder) in folder::entries(folder, if settings["recurse"] == true { usize::MAX } else { 1 }) {
        let is_chosen = included.as_ref().is_none_or(|own| own.is_match(&name))
            && !excluded.as_ref().is_some_and(|own| own.is_match(&name));
        match name.rsplit('.').next().filter(|_| is_chosen && !is_a_folder) {
            Some("jsonnet") => {
                return Err(not_expanded(
                    format!("{name} is jsonnet, which Ashore does not evaluate"),
                    RENDER_IT,
                    &format!("{field}.path"),
                )
                .into());
            }
            Some("yaml" | "yml" | "json") => paths.push(folder::within(root, folder, &name)?),
            _ => {}
        }
    }
    let mut files = reader.open_all(&paths).await?;
    // Argo CD passes over a file that does not look like a manifest.
    files.retain(|file| {
        ["apiVersion", "kind", "metadata"].iter().all(|word| file.text.contains(word))
            && !file.text.contains("+argocd:skip-file-rendering")
    });
    reader.objects_in(&files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_that_set_nothing_choose_no_tool() {
        assert!([json!(null), json!({}), json!({"recurse": false, "jsonnet": {}, "include": ""})].iter().all(is_blank));
        assert!(!is_blank(&json!({"recurse": true})));
    }

    #[test]
    fn an_image_is_read_as_kustomize_reads_it() {
        assert_eq!(image("web:2"), json!({"name": "web", "newTag": "2"}));
        assert_eq!(image("web=r.example:5000/web"), json!({"name": "web", "newName": "r.example:5000/web"}));
        assert_eq!(
            image("web=other:2@sha256:ab"),
            json!({"name": "web", "newName": "other", "newTag": "2", "digest": "sha256:ab"})
        );
    }
}
