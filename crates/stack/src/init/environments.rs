//! The environments that the names of files and folders suggest.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use super::paths::{as_name, name_of, parent_of};

/// Each folder in one of these is an environment, whatever its name.
const OF_ENVIRONMENTS: [&str; 4] = ["overlays", "envs", "environments", "stages"];
/// The spellings of each usual environment.
const SPELLINGS: [&[&str]; 9] = [
    &["dev", "development", "develop"],
    &["local"],
    &["test", "testing"],
    &["qa"],
    &["uat"],
    &["staging", "stage", "stg"],
    &["preprod", "preproduction"],
    &["prod", "production", "prd"],
    &["sandbox"],
];

/// What a source has for each environment: a path, or for a helmfile its own name for that environment.
pub type Variants = BTreeMap<String, PathBuf>;

pub fn holds_environments(folder: &Path) -> bool {
    OF_ENVIRONMENTS.contains(&&*name_of(folder))
}

/// Whether `folder` is named for what several environments or variants have in common.
pub fn is_shared(folder: &Path) -> bool {
    ["base", "common", "shared"].contains(&&*name_of(folder))
}

/// The folder at or above `folder` that is named for an environment, as `k8s/prod` is for `k8s/prod/web`.
pub fn environment_folder(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|own| {
        let name = name_of(own);
        usual_spelling(&name).is_some() || (holds_environments(parent_of(own)) && !is_shared(own))
    })
}

/// `values-prod.yaml`, `values.prod.yaml`, `prod.values.yaml` and `values/prod.yaml`, for the `stem` values.
pub fn variants_among(files: Vec<PathBuf>, folder: &Path, stem: &str) -> Variants {
    let variant = |file: PathBuf| {
        let name = file.file_stem()?.to_string_lossy().into_owned();
        let marked = name.strip_prefix(stem).or(name.strip_suffix(stem)).map(|rest| rest.trim_matches(['.', '-', '_']));
        let environment = as_name(marked.or((parent_of(&file) != folder).then_some(&*name))?)?;
        // Such a file is nearly always for the project's own tests.
        usual_spelling(environment.split('-').next()?).filter(|usual| *usual != "test")?;
        Some((environment, file))
    };
    files.into_iter().filter_map(variant).collect()
}

/// The same for every spelling of one environment: `prod-eu` for `production-eu`.
pub fn identity(name: &str) -> String {
    name.split('-').map(|word| usual_spelling(word).unwrap_or(word)).collect::<Vec<_>>().join("-")
}

/// Gives each environment its most used spelling. Where one source has two spellings, they are two environments.
pub fn merge_spellings(all: &[&Variants]) -> Vec<Variants> {
    let names: BTreeSet<_> = all.iter().flat_map(|variants| variants.keys()).collect();
    let spelling = |name: &String| {
        let is_the_same = |other: &&String| identity(other) == identity(name);
        if all.iter().any(|variants| variants.keys().filter(is_the_same).count() > 1) {
            return name.clone();
        }
        let uses = |other: &&String| all.iter().filter(|variants| variants.contains_key(*other)).count();
        names.iter().copied().filter(is_the_same).max_by_key(uses).unwrap_or(name).clone()
    };
    all.iter().map(|variants| variants.iter().map(|(name, path)| (spelling(name), path.clone())).collect()).collect()
}

fn usual_spelling(word: &str) -> Option<&'static str> {
    SPELLINGS.iter().find(|spellings| spellings.contains(&word))?.first().copied()
}
