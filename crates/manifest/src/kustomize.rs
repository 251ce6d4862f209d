//! Building a kustomization, and finding which of its files holds a value.

use std::{
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use ashore_health::model::Json;
use ashore_report::{FieldPath, Finding, Location, Segment};
use ashore_system::{Program, ProgramError};
use serde_json::Value;

use crate::{Document, Origin, Provenance, SourceFile, folder::KUSTOMIZATIONS, read_documents};

pub(crate) async fn build(folder: &Path) -> Result<Arc<SourceFile>, Box<Finding>> {
    let run = async |name: &str, verb: &str| Program::new(name).args([verb, "--"]).args([folder]).text().await;
    let built = match run("kustomize", "build").await {
        Err(missing @ ProgramError::Missing(_)) => match run("kubectl", "kustomize").await {
            Err(ProgramError::Missing(_)) => Err(missing),
            built => built,
        },
        built => built,
    };
    let text = built.map_err(|error| error.finding(&format!("build {}", folder.display())))?;
    let mut files = Vec::new();
    gather(folder, &mut files);
    let name = files.first().map_or_else(|| folder.display().to_string(), |own| own.name.clone());
    Ok(SourceFile::generated(name, text, Provenance::Kustomization(files)))
}

/// Kustomize has already followed the same paths, so they hold no cycle. Remote bases are passed over.
fn gather(path: &Path, files: &mut Vec<Arc<SourceFile>>) {
    let own = KUSTOMIZATIONS.iter().map(|name| path.join(name)).find(|own| own.is_file());
    let Ok(file) = SourceFile::open(&tidy(own.as_deref().unwrap_or(path))) else { return };
    if files.iter().any(|known| known.name == file.name) {
        return;
    }
    files.push(file.clone());
    for document in documents(&file).filter(|_| own.is_some()) {
        for list in ["patchesJson6902", "patches", "patchesStrategicMerge", "components", "resources", "bases"] {
            let entries = document.value[list].items().iter().rev();
            let named = entries.filter_map(|entry| entry.as_str().or(entry["path"].as_str()));
            named.for_each(|named| gather(&path.join(named), files));
        }
    }
}

/// `overlays/prod/../../base` as `base`, where that is the same place.
fn tidy(path: &Path) -> PathBuf {
    let mut short = PathBuf::new();
    for part in path.components().filter(|part| *part != Component::CurDir) {
        if part != Component::ParentDir || short.file_name().is_none() || !short.pop() {
            short.push(part);
        }
    }
    if short.canonicalize().ok() == path.canonicalize().ok() { short } else { path.into() }
}

fn documents(file: &Arc<SourceFile>) -> impl Iterator<Item = Document> + use<> {
    read_documents(file, &mut Vec::new()).into_iter().flatten().flat_map(Document::into_objects)
}

/// The base or patch that has the value which was built, or else the one line that sets it.
pub(crate) fn locate(files: &[Arc<SourceFile>], origin: &Origin, field: &FieldPath) -> Option<Location> {
    let built = origin.value()?;
    let (field, value) = by_name(field, &built);
    let is_same_object =
        |document: &Document| document.value["kind"] == built["kind"] && built.name().contains(document.value.name());
    let mut candidates: Vec<_> = files.iter().flat_map(documents).filter(is_same_object).collect();
    // A name may have gained a prefix and a suffix, so the longest that fits is the object's own.
    let longest = candidates.iter().map(|document| document.value.name().len()).max();
    candidates.retain(|document| Some(document.value.name().len()) == longest);
    let holder = match value {
        Value::Object(_) | Value::Array(_) => {
            let holders = || candidates.iter().filter(|document| field.get(&document.value).is_some());
            holders().find(|document| field.get(&document.value) == Some(value)).or_else(|| only(holders()))
        }
        _ => candidates.iter().find(|document| field.get(&document.value) == Some(value)),
    };
    holder.map(|document| document.origin.locate(&field)).or_else(|| setting_line(files, value.as_str()?))
}

/// The part of `field` that exists, with items chosen by name, as a patch chooses them.
fn by_name<'a>(field: &FieldPath, object: &'a Value) -> (FieldPath, &'a Value) {
    let (mut path, mut value) = (FieldPath::default(), object);
    for segment in &field.0 {
        let Some(inner) = FieldPath(vec![segment.clone()]).get(value) else { break };
        path = match (segment, inner["name"].as_str()) {
            (Segment::Index(_), Some(name)) => path.named(name),
            _ => path.with(segment.clone()),
        };
        value = inner;
    }
    (path, value)
}

/// As `newTag`, an inline patch or a JSON patch does.
fn setting_line(files: &[Arc<SourceFile>], value: &str) -> Option<Location> {
    let tag = value.rsplit_once(':').map(|(_, tag)| tag);
    let sets = |line: &str| {
        let mut words = line.split([' ', ',', '{', '}', '"', '\'']);
        !value.is_empty() && words.any(|word| word == value || (line.contains("newTag") && Some(word) == tag))
    };
    let is_patch = |file: &&Arc<SourceFile>| documents(file).all(|document| document.value.name().is_empty());
    files.iter().filter(is_patch).find_map(|file| Some(file.location(file.only_line(sets)?, tag.is_some())))
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}
