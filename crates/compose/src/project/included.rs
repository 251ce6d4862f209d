//! Every Compose file that Compose will read for a project, by way of `include` and `extends` too.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use ashore_manifest::{SourceFile, fence, read_documents};
use ashore_report::{Failure, Finding};
use ashore_syntax::Json;
use serde_json::Value;

use crate::project::env_file::{EnvFile, lookup};

#[derive(Default)]
pub(crate) struct Included {
    pub files: Vec<Arc<SourceFile>>,
    pub paths: Vec<PathBuf>,
    /// What the services name under `env_file`. They need not exist.
    pub env_files: Vec<PathBuf>,
}

impl Included {
    /// Fails on a file whose aliases would take all of Compose's memory. Any other fault is Compose's to report.
    pub fn find(files: &[PathBuf], variables: &[EnvFile]) -> Result<Self, Failure> {
        let project_folder = files.first().map(|first| folder_of(first)).unwrap_or_default();
        // Each file, with the folder that its paths start from.
        let mut open: Vec<_> = files.iter().rev().map(|file| (file.clone(), project_folder.clone())).collect();
        let mut found = Self::default();
        let mut seen = HashSet::new();
        while let Some((path, folder)) = open.pop() {
            if !path.is_file() || !seen.insert((path.canonicalize().ok(), folder.canonicalize().ok())) {
                continue;
            }
            let Ok(file) = SourceFile::open(&path) else { continue };
            let resolve = |written: &str| folder.join(interpolate(written, variables));
            for document in read_documents(&file, &mut Vec::new()) {
                let document = match document {
                    Ok(document) => document.value,
                    Err(finding) if is_past_a_limit(&finding) => return Err(Failure::bad_input(vec![*finding])),
                    Err(_) => continue,
                };
                for include in document["include"].items() {
                    let paths: Vec<_> = fence::texts(include, &["path"]).iter().map(|own| resolve(own)).collect();
                    let own_folder = include["project_directory"].as_str().map(resolve);
                    let own_folder = own_folder.or(paths.first().map(|first| folder_of(first))).unwrap_or_default();
                    open.extend(paths.into_iter().map(|path| (path, own_folder.clone())));
                }
                for service in document["services"].as_object().into_iter().flat_map(|all| all.values()) {
                    if let Value::String(extended) = &service["extends"]["file"] {
                        open.push((resolve(extended), folder_of(&resolve(extended))));
                    }
                    found
                        .env_files
                        .extend(fence::texts(&service["env_file"], &["path"]).iter().map(|own| resolve(own)));
                }
            }
            found.files.push(file);
            found.paths.push(path);
        }
        found.env_files.sort();
        found.env_files.dedup();
        Ok(found)
    }
}

fn folder_of(file: &Path) -> PathBuf {
    file.with_file_name("")
}

fn is_past_a_limit(finding: &Finding) -> bool {
    finding.cause.contains("the limit of")
}

/// Enough of Compose's interpolation for a path: `$NAME`, `${NAME}`, and those with a default or an error.
fn interpolate(text: &str, variables: &[EnvFile]) -> String {
    let mut parts = text.split('$');
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let name_length =
            |text: &str| text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len());
        let braced = part.strip_prefix('{').and_then(|rest| rest.split_once('}'));
        let (reference, rest) = braced.unwrap_or_else(|| part.split_at(name_length(part)));
        let (name, modifier) = reference.split_at(name_length(reference));
        let default = modifier.trim_start_matches(':').strip_prefix('-').unwrap_or_default();
        let value = lookup(name, variables).filter(|value| !value.is_empty());
        filled += value.as_deref().unwrap_or(default);
        filled += rest;
    }
    filled
}
