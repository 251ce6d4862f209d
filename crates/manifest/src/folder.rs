use std::path::{Path, PathBuf};

use ashore_report::Finding;
use ashore_system::sources::{self, Read};
use walkdir::{DirEntry, WalkDir};

use crate::file::unreadable;

const EXTENSIONS: [&str; 4] = ["yaml", "yml", "json", "hb"];
pub(crate) const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// The manifest files in a folder, in name order. Hidden files and files of other types are passed over.
pub(crate) fn manifest_files(folder: &Path, depth: Depth) -> Result<Vec<PathBuf>, Box<Finding>> {
    let name = folder.display().to_string();
    crate::fence::check_tree(folder)?;
    sources::note(folder, Read::Only(&EXTENSIONS));
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name();
    let walk = if depth == Depth::TopLevel { walk.max_depth(1) } else { walk };
    let mut files = Vec::new();
    for entry in walk.into_iter().filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path())) {
        let entry = match entry {
            Ok(entry) => entry,
            // An editor's lock file is a link to nowhere.
            Err(error) if error.path().is_some_and(is_hidden) => continue,
            Err(error) => {
                return Err(
                    unreadable(&name, &format!("cannot be read: {error}"), "repair or remove that entry").into()
                );
            }
        };
        if entry.file_type().is_file() {
            refuse_other_source(&entry)?;
            if has_manifest_extension(entry.path()) {
                files.push(entry.into_path());
            }
        }
    }
    if files.is_empty() {
        return Err(
            unreadable(&name, "holds no .yaml, .yml, .json or .hb file", "name the folder with the manifests").into()
        );
    }
    Ok(files)
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn has_manifest_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

/// The files of a chart or a kustomization are not manifests by themselves.
fn refuse_other_source(entry: &DirEntry) -> Result<(), Box<Finding>> {
    let what = match entry.file_name().to_str() {
        Some("Chart.yaml") => "a Helm chart",
        Some(name) if KUSTOMIZATIONS.contains(&name) => "a kustomization",
        _ => return Ok(()),
    };
    let folder = entry.path().parent().unwrap_or(entry.path()).display().to_string();
    let fix = "give it as a source of its own, and name the plain manifests beside it one by one";
    Err(unreadable(&folder, &format!("is {what}, not a folder of plain manifests"), fix).into())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    TopLevel,
    Recursive,
}
