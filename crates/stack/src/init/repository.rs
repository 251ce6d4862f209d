//! The folders and files of a repository. Each file is parsed once.

use std::{
    cell::RefCell,
    collections::HashMap,
    path::{Path, PathBuf},
    rc::Rc,
};

use ashore_manifest::{SourceFile, glance_at};
use serde_json::Value;
use walkdir::WalkDir;

use super::{
    environments,
    manifest_file::ManifestFile,
    paths::{is_generic, name_of, parent_of},
};

pub const YAML: [&str; 2] = ["yaml", "yml"];
const DEEPEST: usize = 8;
const NOT_DEPLOYED: [&str; 8] =
    ["node_modules", "vendor", "target", "third_party", "venv", "archive", "archived", "deprecated"];
const TESTS: [&str; 9] = ["test", "tests", "testing", "testdata", "e2e", "fixtures", "molecule", "hack", "benchmarks"];
const EXAMPLES: [&str; 6] = ["doc", "docs", "example", "examples", "sample", "samples"];

#[derive(Clone, Copy, PartialEq)]
pub enum Search {
    SkipExamples,
    Everywhere,
}

pub struct Repository {
    root: PathBuf,
    parsed: RefCell<HashMap<PathBuf, Rc<ManifestFile>>>,
}

impl Repository {
    pub fn new(root: PathBuf) -> Self {
        Self { root, parsed: RefCell::default() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn on_disk(&self, path: &Path) -> PathBuf {
        self.root.join(path)
    }

    /// `None` if there is no such path in the repository.
    pub fn relative(&self, path: &Path) -> Option<PathBuf> {
        Some(self.on_disk(path).canonicalize().ok()?.strip_prefix(&self.root).ok()?.to_owned())
    }

    pub fn text(&self, file: &Path) -> String {
        SourceFile::open(&self.on_disk(file)).map(|file| file.text.to_string()).unwrap_or_default()
    }

    pub fn yaml(&self, file: &Path) -> Value {
        glance_at(&self.on_disk(file))
    }

    pub fn manifest(&self, file: &Path) -> Rc<ManifestFile> {
        let read = || Rc::new(ManifestFile::read(&self.on_disk(file)));
        self.parsed.borrow_mut().entry(file.to_owned()).or_insert_with(read).clone()
    }

    /// The files directly in `folder` that have one of the `extensions`.
    pub fn files_in(&self, folder: &Path, extensions: &[&str]) -> Vec<PathBuf> {
        self.files(folder, 1, extensions)
    }

    pub fn files_below(&self, folder: &Path, extensions: &[&str]) -> Vec<PathBuf> {
        self.files(folder, usize::MAX, extensions)
    }

    /// The folders directly in `folder` that may hold something to deploy.
    pub fn folders_in(&self, folder: &Path, search: Search) -> Vec<PathBuf> {
        if folder.iter().count() >= DEEPEST {
            return Vec::new();
        }
        let entries = WalkDir::new(self.on_disk(folder)).min_depth(1).max_depth(1).sort_by_file_name();
        let folders = entries.into_iter().flatten().filter(|entry| entry.file_type().is_dir());
        folders.map(|entry| folder.join(entry.file_name())).filter(|own| self.is_searched(own, search)).collect()
    }

    pub fn is_searched(&self, folder: &Path, search: Search) -> bool {
        let name = name_of(folder).to_lowercase();
        if let Some(hidden) = name.strip_prefix('.') {
            return is_generic(hidden) && hidden != "config";
        }
        if environments::holds_environments(parent_of(folder)) {
            return true;
        }
        let has = |file: &str| self.on_disk(folder).join(file).exists();
        let is_an_ansible_role = has("tasks/main.yml") || has("tasks/main.yaml");
        let is_skipped_example = search == Search::SkipExamples && EXAMPLES.contains(&&*name);
        !(NOT_DEPLOYED.contains(&&*name) || TESTS.contains(&&*name) || is_skipped_example || is_an_ansible_role)
    }

    fn files(&self, folder: &Path, depth: usize, extensions: &[&str]) -> Vec<PathBuf> {
        let walk = WalkDir::new(self.on_disk(folder)).min_depth(1).max_depth(depth).sort_by_file_name().into_iter();
        let visible = walk.filter_entry(|entry| !entry.file_name().to_string_lossy().starts_with('.')).flatten();
        let is_wanted = |path: &Path| path.extension().is_some_and(|own| extensions.iter().any(|one| own == *one));
        let files = visible.filter(|entry| is_wanted(entry.path()) && entry.path().is_file());
        files.filter_map(|entry| Some(entry.path().strip_prefix(&self.root).ok()?.to_owned())).collect()
    }
}
