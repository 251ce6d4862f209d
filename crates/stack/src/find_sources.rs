//! What a repository has that can be deployed, and for which environments.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
};

use ashore_health::model::Json;
use ashore_manifest::{Source, SourceFile, SourceKind, glance_at};
use serde_json::Value;
use walkdir::WalkDir;

const DEEPEST: usize = 7;
const NOT_SOURCES: [&str; 9] =
    ["node_modules", "vendor", "target", "test", "tests", "testdata", "e2e", "docs", "examples"];
/// Each folder in one of these is an environment, whatever its name.
const OF_ENVIRONMENTS: [&str; 4] = ["overlays", "envs", "environments", "stages"];
const ENVIRONMENTS: [&str; 11] =
    ["dev", "development", "local", "qa", "uat", "stage", "staging", "preprod", "prod", "production", "sandbox"];

/// By environment. Paths start at the repository's folder.
pub(crate) type Variants = BTreeMap<String, PathBuf>;

#[derive(Debug, PartialEq)]
pub(crate) enum FoundSource {
    /// With its values files.
    Chart(PathBuf, Variants),
    Helmfile(PathBuf),
    /// A kustomization, a folder or a file.
    Manifests(PathBuf),
    /// The folder that has one of those for each environment, and each.
    Overlays(PathBuf, Variants),
    Compose {
        main: PathBuf,
        /// What a plain `docker compose up` reads: the main file and its override, or the folder if `.env` chooses.
        by_default: Vec<PathBuf>,
        /// The files that go over the main one.
        variants: Variants,
    },
}

pub(crate) fn find_sources(root: &Path) -> Vec<FoundSource> {
    let (mut found, mut kustomizations, mut manifests) = (Vec::new(), Vec::new(), Vec::<PathBuf>::new());
    let own = |path: &Path| path.strip_prefix(root).unwrap_or(path).to_owned();
    let mut walk = WalkDir::new(root).max_depth(DEEPEST).sort_by_file_name().into_iter();
    while let Some(entry) = walk.next() {
        let Some(entry) = entry.ok().filter(|entry| entry.file_type().is_dir()) else { continue };
        let (folder, name) = (entry.path(), entry.file_name().to_string_lossy());
        if entry.depth() > 0 && (name.starts_with('.') || NOT_SOURCES.contains(&&*name)) {
            walk.skip_current_dir();
            continue;
        }
        let compose_files = SourceKind::compose_files(folder);
        if let Some(main) = compose_files.first() {
            let stem = main.file_stem().unwrap_or_default().to_string_lossy();
            let by_default = if chooses_compose_files(folder) {
                vec![own(folder)]
            } else {
                compose_files.iter().map(|file| own(file)).collect()
            };
            found.push(FoundSource::Compose { main: own(main), by_default, variants: variants(folder, &stem, own) });
        }
        match SourceKind::of(folder) {
            SourceKind::Chart(_) => {
                let is_a_library = glance_at(&folder.join("Chart.yaml"))["type"] == "library";
                found.extend((!is_a_library).then(|| FoundSource::Chart(own(folder), variants(folder, "values", own))));
                walk.skip_current_dir();
            }
            // It names its charts itself.
            SourceKind::Helmfile(file) => {
                found.push(FoundSource::Helmfile(own(&file)));
                walk.skip_current_dir();
            }
            SourceKind::Manifests(Source::Kustomization(_)) => kustomizations.push(folder.to_owned()),
            _ if kustomizations.iter().chain(&manifests).any(|above| folder.starts_with(above)) => {}
            _ => {
                let files = files_in(folder);
                let objects: Vec<_> = files.iter().filter(|file| SourceKind::looks_like_manifests(file)).collect();
                // A folder is read with all that is below it.
                let is_all_objects = objects.len() == files.len() && entry.depth() > 0 && !has_a_source_below(folder);
                manifests.extend(if is_all_objects && !objects.is_empty() {
                    vec![folder.into()]
                } else {
                    objects.into_iter().cloned().collect()
                });
            }
        }
    }
    let used: HashSet<_> = kustomizations.iter().flat_map(|folder| named_by(folder)).collect();
    let is_used = |path: &Path| {
        path.canonicalize().is_ok_and(|path| used.iter().any(|own| path.starts_with(own) || own.starts_with(&path)))
    };
    manifests.retain(|path| !is_used(path));
    kustomizations.retain(|folder| {
        folder.canonicalize().is_ok_and(|own| !used.contains(&own)) && kustomization(folder)["kind"] != "Component"
    });
    found.extend(grouped(manifests.iter().chain(&kustomizations).map(|folder| own(folder))));
    found
}

fn chooses_compose_files(folder: &Path) -> bool {
    let sets_it = |line: &str| line.trim_start().trim_start_matches("export ").starts_with("COMPOSE_FILE=");
    SourceFile::open(&folder.join(".env")).is_ok_and(|file| file.text.lines().any(sets_it))
}

fn grouped(sources: impl Iterator<Item = PathBuf>) -> Vec<FoundSource> {
    let (mut alone, mut overlays) = (Vec::new(), BTreeMap::<_, Variants>::new());
    for folder in sources {
        let (name, parent) = (name_of(&folder), folder.parent().unwrap_or(Path::new("")).to_owned());
        if is_a_name(&name) && (ENVIRONMENTS.contains(&&*name) || OF_ENVIRONMENTS.contains(&&*name_of(&parent))) {
            overlays.entry(parent).or_default().insert(name, folder);
        } else {
            alone.push(FoundSource::Manifests(folder));
        }
    }
    alone.into_iter().chain(overlays.into_iter().map(|(parent, each)| FoundSource::Overlays(parent, each))).collect()
}

/// `values-prod.yaml`, `values.prod.yaml`, `prod.values.yaml` and `values/prod.yaml`, for the `stem` values.
fn variants(folder: &Path, stem: &str, own: impl Fn(&Path) -> PathBuf) -> Variants {
    let files = files_in(folder).into_iter().chain(files_in(&folder.join(stem)));
    let variant = |file: PathBuf| {
        let name = file.file_stem()?.to_string_lossy().into_owned();
        let marked = name.strip_prefix(stem).or(name.strip_suffix(stem)).map(|rest| rest.trim_matches(['.', '-', '_']));
        let environment = marked.or((file.parent() != Some(folder)).then_some(&*name))?;
        let first_word = environment.split(['.', '-', '_']).next()?;
        (ENVIRONMENTS.contains(&first_word) && is_a_name(environment)).then(|| (environment.into(), own(&file)))
    };
    files.filter_map(variant).collect()
}

fn has_a_source_below(folder: &Path) -> bool {
    let below = WalkDir::new(folder).min_depth(1).max_depth(DEEPEST).into_iter().flatten();
    let mut folders = below.filter(|entry| entry.file_type().is_dir());
    folders.any(|entry| {
        !matches!(SourceKind::of(entry.path()), SourceKind::Manifests(Source::Folder(..)))
            || ENVIRONMENTS.contains(&&*name_of(entry.path()))
            || files_in(entry.path()).iter().any(|file| !SourceKind::looks_like_manifests(file))
    })
}

fn named_by(folder: &Path) -> Vec<PathBuf> {
    let own = kustomization(folder);
    let named = ["resources", "bases", "components"].into_iter().flat_map(|list| own[list].items());
    named.filter_map(|name| folder.join(name.as_str()?).canonicalize().ok()).collect()
}

fn kustomization(folder: &Path) -> Value {
    SourceKind::kustomization_file(folder).map(|file| glance_at(&file)).unwrap_or_default()
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let files = WalkDir::new(folder).min_depth(1).max_depth(1).sort_by_file_name().into_iter().flatten();
    let is_yaml = |path: &PathBuf| path.is_file() && path.extension().is_some_and(|own| own == "yaml" || own == "yml");
    files.map(walkdir::DirEntry::into_path).filter(is_yaml).collect()
}

pub(crate) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

fn is_a_name(text: &str) -> bool {
    ashore_deploy::AppId::check_name(text).is_ok()
}
