//! A Kustomization: its folder is built with its own edits, and its variables are then filled in.

use std::path::{Path, PathBuf};

use ashore_manifest::{Manifest, SourceFile, controller::Kustomization, kustomization_in, read_documents};
use ashore_report::{Code, Failure, FieldPath, Finding, SecretOrigin, text};
use ashore_syntax::Json;
use serde_json::{Value, json};
use walkdir::WalkDir;

use super::{envsubst::Variables, source};
use crate::{
    app::{Content, not_expanded},
    known::{data_of, key_of_data},
    reader::Reader,
    sources::folder,
};

const SUBSTITUTE: &str = "kustomize.toolkit.fluxcd.io/substitute";

pub(crate) async fn expand(reader: &Reader<'_>, definition: &Manifest) -> Result<Content, Failure> {
    let root = source::files(reader, &source::key_of(definition)).await?;
    build(reader, definition, &folder::existing(&root, &root, definition.body["spec"]["path"].text(), "spec.path")?)
        .await
}

pub(crate) async fn build(reader: &Reader<'_>, definition: &Manifest, folder: &Path) -> Result<Content, Failure> {
    let spec = &definition.body["spec"];
    let (mut variables, mut warnings) = variables(reader, definition).await?;
    let own = own_kustomization(folder)?;
    let generated = || {
        let relative = |path: &PathBuf| json!(path.strip_prefix(folder).unwrap_or(path));
        json!({"resources": scan(folder).iter().map(relative).collect::<Vec<_>>()})
    };
    let edited = with_edits(own.clone().unwrap_or_else(generated), spec, folder);
    if own.is_none() && edited["resources"].items().is_empty() && edited["components"].is_null() {
        return Ok(Content::default());
    }
    let kustomization = Kustomization {
        folder,
        edited: Some(&edited).filter(|edited| Some(*edited) != own.as_ref()),
        enables_helm: false,
    };
    let substitute =
        |text: String| variables.as_mut().map_or(Ok(text.clone()), |variables| substitute(&text, variables));
    let built = kustomization.build(substitute, reader.reporter).await?;
    for value in variables.iter().flat_map(|variables| &variables.derived_secrets) {
        reader.reporter.register_secret(value, SecretOrigin::Found);
    }
    if let Some(Variables { unset, values, .. }) = variables.filter(|variables| !variables.unset.is_empty()) {
        let hint = unset
            .iter()
            .map(|name| text::did_you_mean(name, values.keys().map(String::as_str)))
            .find(|hint| !hint.is_empty());
        let cause = format!(
            "{} has no value for {}, so Flux puts nothing there",
            definition.key,
            text::list_at_most(5, &unset)
        );
        let fix = format!(
            "set it or give it a default; where it is a program's own, write $${{NAME}}{}",
            hint.unwrap_or_default()
        );
        warnings.push(Finding::new(Code::UnsetVariable, cause, fix).at(FieldPath::parse("spec.postBuild")));
    }
    // A variable with no value may be why an object cannot be read.
    let mut content = reader.objects_in(&[built]).map_err(|failure| [failure.findings, warnings.clone()].concat())?;
    add_common_metadata(&mut content.objects, spec);
    content.warnings.extend(warnings);
    Ok(content)
}

fn add_common_metadata(objects: &mut [Manifest], spec: &Value) {
    for map in ["labels", "annotations"] {
        for (name, value) in spec["commonMetadata"][map].as_object().into_iter().flatten() {
            objects.iter_mut().for_each(|object| object.body["metadata"][map][name] = value.clone());
        }
    }
}

pub(crate) fn own_kustomization(folder: &Path) -> Result<Option<Value>, Failure> {
    let Some(path) = kustomization_in(folder) else { return Ok(None) };
    let document = read_documents(&SourceFile::open(&path)?, &mut Vec::new()).into_iter().next().transpose()?;
    Ok(Some(document.map(|own| own.value).filter(Value::is_object).unwrap_or_else(|| json!({}))))
}

/// What Flux takes from a folder with no kustomization: each YAML file, and each folder that has a kustomization.
pub(crate) fn scan(folder: &Path) -> Vec<PathBuf> {
    let (mut found, mut walk) = (Vec::new(), WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter());
    while let Some(Ok(entry)) = walk.next() {
        let (path, is_hidden) = (entry.path(), entry.file_name().as_encoded_bytes().starts_with(b"."));
        let is_a_kustomization = entry.file_type().is_dir() && kustomization_in(path).is_some();
        let is_yaml = path.is_file() && path.extension().is_some_and(|own| own == "yaml" || own == "yml");
        if !is_hidden && (is_a_kustomization || is_yaml) {
            found.push(path.strip_prefix("./").unwrap_or(path).to_owned());
        }
        if is_a_kustomization || (is_hidden && entry.file_type().is_dir()) {
            walk.skip_current_dir();
        }
    }
    found
}

/// Adds `items` to a list of a kustomization. With a `key`, each takes the place of one that has the same.
pub(crate) fn extend_list(kustomization: &mut Value, list: &str, items: Vec<Value>, key: Option<&str>) {
    if items.is_empty() {
        return;
    }
    let stays = |own: &&Value| key.is_none_or(|key| items.iter().all(|item| item[key] != own[key]));
    let kept: Vec<_> = kustomization[list].items().iter().filter(stays).cloned().collect();
    kustomization[list] = [kept, items].concat().into();
}

/// The components that an app adds to the kustomization in `folder`.
pub(crate) fn components(settings: &Value, folder: &Path) -> Vec<Value> {
    let counts = |own: &&Value| settings["ignoreMissingComponents"] != true || folder.join(own.text()).exists();
    settings["components"].items().iter().filter(counts).cloned().collect()
}

fn with_edits(mut kustomization: Value, spec: &Value, folder: &Path) -> Value {
    for (own, theirs) in [("targetNamespace", "namespace"), ("namePrefix", "namePrefix"), ("nameSuffix", "nameSuffix")]
    {
        if !spec[own].text().is_empty() {
            kustomization[theirs] = spec[own].clone();
        }
    }
    extend_list(&mut kustomization, "patches", spec["patches"].items().to_vec(), None);
    extend_list(&mut kustomization, "components", components(spec, folder), None);
    extend_list(&mut kustomization, "images", spec["images"].items().to_vec(), Some("name"));
    kustomization
}

/// `None` where Flux substitutes nothing.
async fn variables(reader: &Reader<'_>, definition: &Manifest) -> Result<(Option<Variables>, Vec<Finding>), Failure> {
    let post_build = &definition.body["spec"]["postBuild"];
    let (mut variables, mut warnings) = (Variables::default(), Vec::new());
    for (reference, index) in post_build["substituteFrom"].items().iter().zip(0..) {
        let key = key_of_data(reference, &definition.key.namespace);
        match reader.known.get(&key).await? {
            Some(object) => {
                let data = data_of(&object);
                variables.secret_names.extend(data.keys().filter(|_| key.is("", "Secret")).cloned());
                variables.values.extend(data);
            }
            None if reference["optional"] == true => {}
            None => {
                let field = format!("spec.postBuild.substituteFrom[{index}]");
                if reader.known.cluster.is_some() {
                    let cause = format!(
                        "{key} is named in substituteFrom, and is neither on the cluster nor readable in the repository"
                    );
                    return Err(not_expanded(cause, "correct the name, or create it first", &field).into());
                }
                let cause = format!(
                    "{key} is not in the repository, so the variables of {} that it may set stay as they are written",
                    definition.key
                );
                warnings.push(not_expanded(cause, "plan against the cluster, where it is read", &field));
                variables.is_partial = true;
            }
        }
    }
    let written = post_build["substitute"].as_object().into_iter().flatten();
    variables.values.extend(
        written.map(|(name, value)| (name.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned))),
    );
    variables.values.values_mut().for_each(|value| *value = value.replace('\n', ""));
    let substitutes =
        !variables.values.is_empty() || variables.is_partial || post_build["substituteStrategy"] == "Always";
    Ok((substitutes.then_some(variables), warnings))
}

/// As text, so that `replicas: ${count}` becomes a number.
fn substitute(built: &str, variables: &mut Variables) -> Result<String, Box<Finding>> {
    let mut documents = Vec::new();
    for text in built.split("\n---\n") {
        let object = || read_documents(&SourceFile::new("", text), &mut Vec::new()).pop()?.ok().map(|own| own.value);
        let is_disabled = |object: Value| {
            ["labels", "annotations"].iter().any(|map| object["metadata"][map][SUBSTITUTE] == "disabled")
        };
        if text.contains(SUBSTITUTE) && object().is_some_and(is_disabled) {
            documents.push(text.to_owned());
            continue;
        }
        documents.push(variables.substitute(text).map_err(|expression| {
            let object = object().unwrap_or_default();
            let what = if object["kind"] == "Secret" { "a variable" } else { &expression };
            let cause = format!("Flux cannot substitute {what} in {}/{}", object["kind"].text(), object.name());
            let fix = format!("write $$ for the $, or annotate the object with {SUBSTITUTE}: disabled");
            Finding::new(Code::InvalidManifest, cause, fix).at(FieldPath::parse("spec.postBuild"))
        })?);
    }
    Ok(documents.join("\n---\n"))
}
