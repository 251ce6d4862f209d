//! Telling a source by what it is.

use std::path::{Path, PathBuf};

use crate::{Depth, Source, SourceFile, folder::KUSTOMIZATIONS};

const STACKS: [&str; 2] = ["ashore.yaml", "ashore.yml"];
const HELMFILES: [&str; 3] = ["helmfile.yaml", "helmfile.yaml.gotmpl", "helmfile.d"];
const COMPOSE_FILES: [&str; 4] = ["compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SourceKind {
    Manifests(Source),
    /// A folder, an archive, a URL or `repo/name`.
    Chart(PathBuf),
    Helmfile(PathBuf),
    Compose(PathBuf),
    Stack(PathBuf),
}

impl SourceKind {
    pub fn of(path: &Path) -> Self {
        let written = path.to_string_lossy().to_lowercase();
        match Source::recognise(path.into(), Depth::Recursive) {
            Source::Folder(..) => Self::of_folder(path),
            _ if written.starts_with("oci://") || written.ends_with(".tgz") || written.ends_with(".tar.gz") => {
                Self::Chart(path.into())
            }
            Source::File(_) if is_repository_and_name(path) => Self::Chart(path.into()),
            Source::File(_) => Self::of_file(path),
            source => Self::Manifests(source),
        }
    }

    /// Whether `path` is a folder, or a file with an object of Kubernetes.
    pub fn holds_manifests(path: &Path) -> bool {
        let is_an_object = |value: &serde_json::Value| {
            value["apiVersion"].is_string() && value["kind"].is_string() && value["metadata"].is_object()
        };
        let file = path.is_file().then(|| SourceFile::open(path).ok()).flatten();
        path.is_dir()
            || file.is_some_and(|file| {
                crate::read_documents(&file, &mut Vec::new())
                    .iter()
                    .flatten()
                    .any(|document| is_an_object(&document.value))
            })
    }

    /// By its keys alone, since a template may not be YAML yet.
    pub fn looks_like_manifests(path: &Path) -> bool {
        // A values file may have whole objects further in.
        let is_at_the_top = |line: &str| line.starts_with("apiVersion:") || line.starts_with("{apiVersion:");
        SourceFile::open(path).is_ok_and(|file| is_like_manifests(&file.text) && file.text.lines().any(is_at_the_top))
    }

    pub fn kustomization_file(folder: &Path) -> Option<PathBuf> {
        first_in(folder, &KUSTOMIZATIONS)
    }

    pub fn stack_file(folder: &Path) -> Option<PathBuf> {
        first_in(folder, &STACKS)
    }

    /// What helmfile itself would read in `folder`.
    pub fn helmfile_in(folder: &Path) -> Option<PathBuf> {
        first_in(folder, &HELMFILES).or(folder.ends_with("helmfile.d").then(|| folder.into()))
    }

    /// The stack file of `folder` or of a folder above it, up to the root of its repository.
    pub fn nearest_stack(folder: &Path) -> Option<PathBuf> {
        let top = Self::repository_root(folder).unwrap_or(folder);
        folder.ancestors().take_while(|above| above.starts_with(top)).find_map(Self::stack_file)
    }

    pub fn repository_root(folder: &Path) -> Option<&Path> {
        folder.ancestors().find(|above| above.join(".git").exists())
    }

    fn of_folder(folder: &Path) -> Self {
        let manifests = Source::Folder(folder.into(), Depth::Recursive);
        // A Compose file that strayed among manifests must not send the deploy to Docker.
        let has_manifests = || manifests.files().iter().flatten().any(|file| is_like_manifests(&file.text));
        if folder.join("Chart.yaml").exists() {
            Self::Chart(folder.into())
        } else if Self::kustomization_file(folder).is_some() {
            Self::Manifests(Source::Kustomization(folder.into()))
        } else if let Some(file) = Self::stack_file(folder) {
            Self::Stack(file)
        } else if let Some(file) = Self::helmfile_in(folder) {
            Self::Helmfile(file)
        } else if first_in(folder, &COMPOSE_FILES).is_some() && !has_manifests() {
            Self::Compose(folder.into())
        } else {
            Self::Manifests(manifests)
        }
    }

    fn of_file(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let is_one_of = |names: &[&str]| names.contains(&name.to_lowercase().as_str());
        // A pipe can be read only once.
        let file = path.is_file().then(|| SourceFile::open(path).ok()).flatten();
        match file.as_ref().map(|file| first_telling_key(&file.text)) {
            None => Self::Manifests(Source::File(path.into())),
            _ if name == "Chart.yaml" => Self::Chart(folder.into()),
            _ if KUSTOMIZATIONS.contains(&name.as_ref()) => Self::Manifests(Source::Kustomization(folder.into())),
            _ if is_one_of(&STACKS) => Self::Stack(path.into()),
            _ if is_one_of(&HELMFILES) => Self::Helmfile(path.into()),
            _ if is_one_of(&COMPOSE_FILES) => Self::Compose(path.into()),
            Some(Some("steps")) => Self::Stack(path.into()),
            Some(Some("releases" | "helmfiles")) => Self::Helmfile(path.into()),
            Some(Some("services" | "include")) => Self::Compose(path.into()),
            Some(_) => Self::Manifests(Source::File(path.into())),
        }
    }

    /// The Compose files that Compose itself would read in `folder`.
    pub fn compose_files(folder: &Path) -> Vec<PathBuf> {
        // Compose takes the first of these, however the main file is spelt.
        const OVERRIDES: [&str; 4] = [
            "compose.override.yml",
            "compose.override.yaml",
            "docker-compose.override.yml",
            "docker-compose.override.yaml",
        ];
        let Some(main) = first_in(folder, &COMPOSE_FILES) else { return Vec::new() };
        [main].into_iter().chain(first_in(folder, &OVERRIDES)).collect()
    }
}

fn first_in(folder: &Path, names: &[&str]) -> Option<PathBuf> {
    names.iter().map(|name| folder.join(name)).find(|path| path.exists())
}

/// The settings of other programs may have an `apiVersion` too, as Grafana's do, but no `kind` beside it.
fn is_like_manifests(text: &str) -> bool {
    let has = |key: &str| text.contains(&format!("{key}:")) || text.contains(&format!("\"{key}\""));
    first_telling_key(text) == Some("apiVersion") && ["apiVersion", "kind", "metadata"].into_iter().all(has)
}

/// Goes by lines, since a helmfile or a template need not be YAML yet.
fn first_telling_key(text: &str) -> Option<&str> {
    text.lines().find_map(|line| {
        let in_json = line.trim_start_matches([' ', '\t', '{']).strip_prefix('"');
        let (key, _) = in_json.unwrap_or(line.trim_start_matches('{')).split_once(':')?;
        match key.trim_end_matches('"') {
            "apiVersion" | "kind" | "metadata" => Some("apiVersion"),
            key @ ("steps" | "releases" | "helmfiles" | "services" | "include") => Some(key),
            _ => None,
        }
    })
}

fn is_repository_and_name(path: &Path) -> bool {
    let parts = path.to_str().and_then(|written| written.split_once('/'));
    parts.is_some_and(|(repository, name)| {
        let is_word = |word: &str| word.starts_with(char::is_alphanumeric) && !word.contains(['/', '\\']);
        is_word(repository) && is_word(name) && !name.contains('.') && !Path::new(repository).exists()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_told_by_its_first_telling_key() {
        for (text, key) in [
            ("name: shop\nsteps:\n- manifest: |\n    apiVersion: v1", Some("steps")),
            ("data:\n  services: x\nkind: ConfigMap", Some("apiVersion")),
            ("{\n  \"services\": {}}", Some("services")),
            ("{{ if .Values.db }}\nreleases:", Some("releases")),
            ("# services: none", None),
        ] {
            assert_eq!(first_telling_key(text), key, "{text}");
        }
    }
}
