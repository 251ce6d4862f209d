//! Paths that start at the repository's folder, which is the empty path.

use std::path::{Component, Path, PathBuf};

/// A folder of one of these names says nothing of what is in it.
const GENERIC_NAMES: [&str; 15] = [
    "overlays",
    "envs",
    "environments",
    "stages",
    "base",
    "default",
    "config",
    "k8s",
    "kubernetes",
    "deploy",
    "manifests",
    "kustomize",
    "chart",
    "helm",
    "helmfile",
];

pub fn is_generic(name: &str) -> bool {
    GENERIC_NAMES.contains(&name)
}

pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

pub fn parent_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}

/// As a stack file has it, on every platform.
pub fn written(path: &Path) -> String {
    let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
    if parts.is_empty() { ".".into() } else { parts.join("/") }
}

/// `text` as the name of an app, a step or an environment.
pub fn as_name(text: &str) -> Option<String> {
    let name = text.to_lowercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    ashore_deploy::AppId::check_name(name.trim_matches('-')).ok()
}

/// Where `reference` leads from `folder`, up to its first wildcard or placeholder. `None` if it leaves the repository.
pub fn resolve(folder: &Path, reference: &str) -> Option<PathBuf> {
    let mut path = folder.to_owned();
    for part in Path::new(reference).components() {
        match part {
            Component::Normal(name) if name.to_string_lossy().contains(['*', '{', '$']) => break,
            Component::Normal(name) => path.push(name),
            Component::ParentDir if path.pop() => {}
            Component::CurDir => {}
            _ => return None,
        }
    }
    Some(path)
}

/// The longest path that all of `paths` start with.
pub fn common_prefix<'a>(paths: impl IntoIterator<Item = &'a Path>) -> &'a Path {
    let shared = |prefix: &'a Path, path| prefix.ancestors().find(|own| Path::starts_with(path, own)).unwrap_or(prefix);
    paths.into_iter().reduce(shared).unwrap_or(Path::new(""))
}
