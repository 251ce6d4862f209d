//! Building a kustomization, and finding which of its files holds a value.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use ashore_report::{FieldPath, Finding, Location, Reporter, SecretOrigin, Segment, text};
use ashore_syntax::Json;
use ashore_system::{
    Program, ProgramError,
    sources::{self, Read},
};
use serde_json::Value;

use crate::{
    Document, Provenance, SourceFile, decrypted_tree::DecryptedTree, fence, folder::KUSTOMIZATIONS, read_documents,
    sops,
};

/// The keys of a kustomization under which it names files and folders.
const LISTS_OF_PATHS: [&str; 12] = [
    "resources",
    "bases",
    "components",
    "crds",
    "configurations",
    "patches",
    "patchesJson6902",
    "patchesStrategicMerge",
    "replacements",
    "configMapGenerator",
    "secretGenerator",
    "openapi",
];

/// How a kustomization is built.
#[derive(Default)]
pub(crate) struct Build<'a> {
    pub enables_helm: bool,
    /// As Argo CD and Flux build it: it may read files outside its folder. A Secret with no key gets stand-ins.
    pub is_for_a_controller: bool,
    /// What takes the place of the folder's own kustomization, which need not exist.
    pub edited: Option<&'a Value>,
}

/// The file that makes `folder` a kustomization.
pub fn kustomization_in(folder: &Path) -> Option<PathBuf> {
    KUSTOMIZATIONS.iter().map(|name| folder.join(name)).find(|own| own.is_file())
}

/// Returns the objects as text, and the files that they are made from.
pub(crate) async fn build(
    folder: &Path,
    Build { enables_helm, is_for_a_controller, edited }: Build<'_>,
    reporter: &Reporter,
) -> Result<(String, Vec<Arc<SourceFile>>), Box<Finding>> {
    stays_within_the_fence(folder, enables_helm)?;
    let (mut files, mut seen) = (Vec::new(), HashSet::new());
    gather(folder, &mut seen, &mut files);
    for list in edited.iter().flat_map(|edited| [&edited["components"], &edited["resources"]]) {
        list.items().iter().for_each(|name| gather(&folder.join(name.text()), &mut seen, &mut files));
    }
    refuse_joined_objects(&files)?;
    files.iter().for_each(note_named_files);
    let mut replaced = decrypt(&mut files, is_for_a_controller, reporter).await?;
    if let Some(edited) = edited {
        let own = kustomization_in(&canonical(folder)).unwrap_or_else(|| canonical(folder).join(KUSTOMIZATIONS[0]));
        replaced.insert(own, edited.to_string().into_bytes());
    }
    let tree = tree_with(&replaced, &files)?;
    files.iter().for_each(|file| hide_secrets(file, reporter));
    let place = tree.as_ref().map_or_else(|| folder.into(), |tree| tree.place_of(&canonical(folder)));
    let is_unrestricted = tree.is_some() || is_for_a_controller;
    let run = async |name: &str, verb: &str| {
        let program = Program::new(name).args([verb]).flag_if(enables_helm, "--enable-helm");
        let program = program.flag_if(is_unrestricted, "--load-restrictor=LoadRestrictionsNone").args(["--"]);
        program.private_arg(&place, text::shell_word(&folder.to_string_lossy())).text().await
    };
    let built = match run("kustomize", "build").await {
        Err(missing @ ProgramError::Missing(_)) => match run("kubectl", "kustomize").await {
            Err(ProgramError::Missing(_)) => Err(missing),
            built => built,
        },
        built => built,
    };
    let text = built.map_err(|error| match error.finding(&format!("build {}", folder.display())) {
        finding if error.said().contains("must specify --enable-helm") => {
            Finding { fix: "pass --enable-helm, or in a stack's step set enable_helm: true".into(), ..finding }
        }
        finding => finding,
    })?;
    Ok((text, files))
}

/// What [`build`] has given, as a file whose lines lead back to `files`.
pub(crate) fn built_file(folder: &Path, text: String, files: Vec<Arc<SourceFile>>) -> Arc<SourceFile> {
    let name = files
        .first()
        .filter(|_| kustomization_in(folder).is_some())
        .map_or_else(|| folder.display().to_string(), |own| own.name.clone());
    SourceFile::generated(name, text, Provenance::Kustomization(files))
}

/// Kustomize refuses them too, and does not say in which file.
fn refuse_joined_objects(files: &[Arc<SourceFile>]) -> Result<(), Box<Finding>> {
    let mut repeated = Vec::new();
    for file in files {
        read_documents(file, &mut repeated);
    }
    repeated.into_iter().find(Finding::is_error).map_or(Ok(()), |finding| Err(finding.into()))
}

fn stays_within_the_fence(folder: &Path, enables_helm: bool) -> Result<(), Box<Finding>> {
    if enables_helm {
        fence::forbid("the kustomization would fetch charts")?;
    }
    let read = |folder: &Path| {
        let files = KUSTOMIZATIONS.iter().filter_map(|name| SourceFile::open(&folder.join(name)).ok());
        files.flat_map(|file| documents(&file)).map(|document| (folder.to_owned(), document.value)).collect()
    };
    let named = |kustomization: &Value| {
        let has_plugins =
            ["generators", "transformers", "validators"].iter().any(|list| !kustomization[list].items().is_empty());
        (!has_plugins).then(|| named_paths(kustomization))
    };
    fence::check_references(folder, read, named)
}

fn named_paths(kustomization: &Value) -> Vec<String> {
    let lists = LISTS_OF_PATHS.iter().map(|list| &kustomization[list]);
    let names = lists.flat_map(|list| fence::texts(list, &["path", "files", "envs", "env"]));
    // A patch may stand in the place of its path.
    let names = names.filter(|name| !name.contains('\n'));
    names.flat_map(|name| [name.split_once('=').map(|(_, path)| path.to_owned()), Some(name)]).flatten().collect()
}

/// Only kustomize opens the files of a generator. Those of a Secret are often kept out of git.
fn note_named_files(file: &Arc<SourceFile>) {
    let path = Path::new(&file.name);
    if !KUSTOMIZATIONS.iter().any(|name| path.ends_with(name)) {
        return;
    }
    for Document { value, .. } in documents(file) {
        let of_secrets = named_paths(&serde_json::json!({"secretGenerator": value["secretGenerator"]}));
        for name in named_paths(&value).iter().filter(|name| path.with_file_name(name).is_file()) {
            let read = if of_secrets.contains(name) { Read::MayBeLocal } else { Read::Whole };
            sources::note(&path.with_file_name(name), read);
        }
    }
}

fn canonical(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

/// By the canonical path of a file, what kustomize is to find there.
type Replaced = BTreeMap<PathBuf, Vec<u8>>;

/// Decrypts those of `files` that are encrypted, and what their generators of Secrets read.
async fn decrypt(
    files: &mut [Arc<SourceFile>],
    may_lack_a_key: bool,
    reporter: &Reporter,
) -> Result<Replaced, Box<Finding>> {
    let mut plain = BTreeMap::new();
    for file in files.iter_mut() {
        *file = match sops::decrypt(file.clone(), reporter).await {
            Err(fault) if may_lack_a_key => sops::with_stand_ins(file).ok_or(fault)?,
            decrypted => decrypted?,
        };
        plain
            .extend(file.provenance.is_some().then(|| (canonical(file.name.as_ref()), file.text.clone().into_bytes())));
        for Document { value, .. } in documents(file) {
            let generators = value["secretGenerator"].items().iter();
            let inputs =
                generators.flat_map(|own| own["envs"].items().iter().chain([&own["env"]]).chain(own["files"].items()));
            for name in inputs.filter_map(|input| input.as_str()?.rsplit('=').next()) {
                let path = Path::new(&file.name).with_file_name(name);
                plain.extend(sops::decrypt_input(&path, reporter).await?.map(|text| (canonical(&path), text)));
            }
        }
    }
    Ok(plain)
}

/// `None` if nothing is replaced.
fn tree_with(replaced: &Replaced, files: &[Arc<SourceFile>]) -> Result<Option<DecryptedTree>, Box<Finding>> {
    let paths: Vec<_> = files.iter().map(|file| canonical(file.name.as_ref())).collect();
    let tree = (!replaced.is_empty()).then(|| DecryptedTree::new(replaced, &paths)).transpose();
    tree.or_else(|mut failure| failure.findings.pop().map_or(Ok(None), |finding| Err(finding.into())))
}

/// Kustomize's errors quote what it was reading.
fn hide_secrets(file: &Arc<SourceFile>, reporter: &Reporter) {
    let beside = |name: &str| Path::new(&file.name).with_file_name(name);
    // What has no name and `=` is most likely a value that has lost them.
    let hide_pair = |pair: &str| {
        reporter.register_secret(pair.split_once('=').map_or(pair, |(_, value)| value), SecretOrigin::ProgramInput)
    };
    for Document { value, .. } in documents(file) {
        reporter.register_secrets_of(&value);
        for generator in value["secretGenerator"].items() {
            for literal in generator["literals"].items() {
                hide_pair(&literal.as_str().map_or_else(|| literal.to_string(), str::to_owned));
                literal
                    .as_object()
                    .into_iter()
                    .flatten()
                    .for_each(|(_, value)| reporter.register_secret(value.text(), SecretOrigin::ProgramInput));
            }
            for name in generator["envs"].items().iter().chain([&generator["env"]]).filter_map(Value::as_str) {
                String::from_utf8_lossy(&std::fs::read(beside(name)).unwrap_or_default()).lines().for_each(hide_pair);
            }
        }
    }
}

/// Remote bases are passed over.
fn gather(path: &Path, seen: &mut HashSet<PathBuf>, files: &mut Vec<Arc<SourceFile>>) {
    let own = kustomization_in(path);
    let whole = own.as_deref().unwrap_or(path);
    if !whole.is_file() || !whole.canonicalize().is_ok_and(|place| seen.insert(place)) {
        return;
    }
    let Ok(file) = SourceFile::open(&tidy(whole)) else { return };
    files.push(file.clone());
    for document in documents(&file).filter(|_| own.is_some()) {
        for list in ["patchesJson6902", "patches", "patchesStrategicMerge", "components", "resources", "bases"] {
            let entries = document.value[list].items().iter().rev();
            let named = entries.filter_map(|entry| entry.as_str().or(entry["path"].as_str()));
            named.for_each(|named| gather(&path.join(named), seen, files));
        }
    }
}

/// `overlays/prod/../../base` as `base`, where that is the same place.
fn tidy(path: &Path) -> PathBuf {
    let short = ashore_system::without_dots(path);
    if short.canonicalize().ok() == path.canonicalize().ok() { short } else { path.into() }
}

fn documents(file: &Arc<SourceFile>) -> impl Iterator<Item = Document> + use<> {
    read_documents(file, &mut Vec::new()).into_iter().flatten().flat_map(Document::into_objects)
}

/// The base or patch that has the value which was built, or else the one line that sets it.
pub(crate) fn locate(files: &[Arc<SourceFile>], built: &Value, field: &FieldPath) -> Option<Location> {
    let (field, value) = by_name(field, built);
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
    // Flux fills in its variables after the build.
    let has_a_variable = |document: &&Document| field.get(&document.value).is_some_and(|own| own.text().contains("${"));
    holder
        .or_else(|| candidates.iter().find(has_a_variable))
        .map(|document| document.origin.locate(&field))
        .or_else(|| setting_line(files, value.as_str()?))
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
    let may_quote = |file: &SourceFile| tag.is_some() && !file.text.contains("secretGenerator");
    files.iter().filter(is_patch).find_map(|file| Some(file.location(file.only_line(sets)?, may_quote(file))))
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}
