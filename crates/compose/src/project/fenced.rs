//! What Compose would read for a project, where a run is held to one folder.

use std::path::{Path, PathBuf};

use ashore_manifest::{SourceFile, fence, read_documents};
use ashore_report::Finding;
use serde_json::Value;

/// A path starts from its own file's folder, or in a file that goes over another, from the first one's. Both are tried.
pub(crate) fn check(files: &[PathBuf]) -> Result<(), Box<Finding>> {
    let read = |path: &Path| {
        let documents = SourceFile::open(path).into_iter().flat_map(|file| read_documents(&file, &mut Vec::new()));
        let starts =
            [path].into_iter().chain(files.first().map(PathBuf::as_path).filter(|_| files.contains(&path.into())));
        let from_each = |value: Value| starts.clone().map(move |file| (file.with_file_name(""), value.clone()));
        documents.flatten().flat_map(|document| from_each(document.value)).collect()
    };
    files.iter().try_for_each(|file| fence::check_references(file, read, paths_in))
}

/// The files whose content would become part of the project. An include of several files, or from another folder, is not followed.
fn paths_in(file: &Value) -> Option<Vec<String>> {
    let entries = |list: &str| file[list].as_object().into_iter().flat_map(|all| all.values());
    let of_services =
        entries("services").flat_map(|own| [&own["env_file"], &own["label_file"], &own["extends"]["file"]]);
    let of_grants = entries("secrets").chain(entries("configs")).map(|own| &own["file"]);
    let all = of_services.chain(of_grants).chain([&file["include"]]);
    let named = all.flat_map(|own| fence::texts(own, &["path", "env_file"]));
    let mut includes = file["include"].as_array().into_iter().flatten();
    let is_plain = includes.all(|own| own["project_directory"].is_null() && fence::texts(own, &["path"]).len() < 2);
    is_plain.then(|| named.chain(file["services"].is_object().then(|| ".env".into())).collect())
}
