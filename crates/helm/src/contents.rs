//! The files of a chart and of its subcharts. They are only looked at: Helm reads them for itself.

use std::{
    collections::BTreeMap,
    io::{self, Read},
    path::{Component, Path},
    sync::Arc,
};

use ashore_manifest::SourceFile;
use ashore_syntax::Json;
use flate2::read::GzDecoder;
use serde_json::Value;

use crate::{fingerprint::Fingerprint, values::content};

/// Helm's own limits.
const LARGEST_CHART: u64 = 100 << 20;
const LARGEST_FILE: u64 = 5 << 20;
const DEEPEST_SUBCHART: usize = 16;

#[derive(Default)]
pub(crate) struct Contents {
    /// Its Chart.yaml.
    pub metadata: Value,
    /// By their paths within the chart. Each is named as the user knows it.
    pub files: BTreeMap<String, Arc<SourceFile>>,
    pub subcharts: Vec<Contents>,
    /// Whether its files are there to be edited.
    pub is_a_folder: bool,
}

/// The bytes of files, by their paths.
type Tree = BTreeMap<String, Vec<u8>>;

/// A file of a chart's folder or archive, by its path within the chart.
pub fn file_of_chart(chart: &Path, name: &str) -> Option<Arc<SourceFile>> {
    Contents::read(chart).ok()?.files.remove(name.trim_start_matches("./"))
}

/// The dependencies that a chart's folder declares and does not hold, each at the version in its lock.
pub fn lacking_dependencies(chart: &Path) -> Vec<Value> {
    let Ok(contents) = Contents::read(chart) else { return Vec::new() };
    let lock = Value::from(contents.files.get("Chart.lock").map(content).unwrap_or_default());
    let is_lacking = |declared: &&Value| contents.subcharts.iter().all(|subchart| declared["name"] != subchart.name());
    let locked = |declared: &Value| {
        lock["dependencies"].items().iter().find(|own| own["name"] == declared["name"]).unwrap_or(declared).clone()
    };
    contents.metadata["dependencies"].items().iter().filter(is_lacking).map(locked).collect()
}

impl Contents {
    pub fn read(location: &Path) -> io::Result<Self> {
        Self::read_as(location, location)
    }

    /// For a copy, whose files are named as if they were in `original`.
    pub fn read_as(location: &Path, original: &Path) -> io::Result<Self> {
        let mut budget = LARGEST_CHART;
        if !location.is_dir() {
            return Self::of(unpack(std::fs::File::open(location)?, &mut budget)?, None, &mut budget, 0);
        }
        // A chart at the root of a repository has much beside it that Helm is told to ignore.
        let is_its_own = |entry: &walkdir::DirEntry| {
            entry.depth() != 1 || !entry.file_type().is_dir() || !entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        let mut found: Vec<_> =
            walkdir::WalkDir::new(location).follow_links(true).into_iter().filter_entry(is_its_own).flatten().collect();
        found.sort_by_key(|entry| {
            !["templates", "crds", "charts"].iter().any(|part| entry.path().starts_with(location.join(part)))
                && entry.depth() > 1
        });
        let mut tree = Tree::new();
        for entry in found.iter().filter(|entry| entry.file_type().is_file()) {
            let size = entry.metadata().map_or(0, |metadata| metadata.len());
            let is_an_archive = entry.path().extension().is_some_and(|extension| extension == "tgz");
            if (size <= LARGEST_FILE || is_an_archive)
                && size <= budget / 2
                && let Ok(bytes) = std::fs::read(entry.path())
            {
                budget -= size;
                tree.insert(slashed(entry.path().strip_prefix(location).unwrap_or(entry.path())), bytes);
            }
        }
        Self::of(tree, Some(original), &mut budget, 0)
    }

    fn of(tree: Tree, folder: Option<&Path>, budget: &mut u64, depth: usize) -> io::Result<Self> {
        if depth > DEEPEST_SUBCHART {
            return Err(io::Error::other(format!("its subcharts are nested more than {DEEPEST_SUBCHART} deep")));
        }
        let (mut contents, mut inner) =
            (Self { is_a_folder: folder.is_some(), ..Self::default() }, BTreeMap::<_, Tree>::new());
        for (path, bytes) in tree {
            match path.strip_prefix("charts/").map(|within| (within, within.split_once('/'))) {
                Some((within, _)) if within.starts_with(['.', '_']) => {}
                Some((_, Some((name, rest)))) => {
                    _ = inner.entry(name.to_owned()).or_default().insert(rest.into(), bytes)
                }
                Some((within, None)) if within.ends_with(".tgz") => {
                    contents.subcharts.push(Self::of(unpack(bytes.as_slice(), budget)?, None, budget, depth + 1)?);
                }
                _ => {
                    let name = folder.map_or_else(|| path.clone(), |folder| folder.join(&path).display().to_string());
                    let lossy = |_| SourceFile::new(&name, String::from_utf8_lossy(&bytes));
                    contents.files.insert(path, SourceFile::read(&name, bytes.as_slice()).unwrap_or_else(lossy));
                }
            }
        }
        for (name, tree) in inner.into_iter().filter(|(_, tree)| tree.contains_key("Chart.yaml")) {
            let folder = folder.map(|folder| folder.join("charts").join(name));
            contents.subcharts.push(Self::of(tree, folder.as_deref(), budget, depth + 1)?);
        }
        let mut metadata = contents.files.get("Chart.yaml").map(content).unwrap_or_default();
        metadata.extend(contents.files.get("requirements.yaml").map(content).unwrap_or_default());
        Ok(Self { metadata: metadata.into(), ..contents })
    }

    pub fn name(&self) -> &str {
        self.metadata["name"].text()
    }

    /// YAML may have read it as a number.
    pub fn version(&self) -> String {
        let version = &self.metadata["version"];
        version.as_str().map_or_else(|| version.to_string(), str::to_owned)
    }

    pub fn defaults(&self) -> Value {
        self.files.get("values.yaml").map(content).unwrap_or_default().into()
    }

    /// Each subchart under each name that it goes by.
    pub fn named_subcharts(&self) -> Vec<(&str, &Self)> {
        let mut named = Vec::new();
        for subchart in &self.subcharts {
            let declared =
                self.metadata["dependencies"].items().iter().filter(|declared| declared["name"] == subchart.name());
            let names: Vec<_> =
                declared.map(|declared| declared["alias"].as_str().unwrap_or(subchart.name())).collect();
            named.extend(
                names.iter().copied().chain(names.is_empty().then(|| subchart.name())).map(|name| (name, subchart)),
            );
        }
        named
    }

    pub fn lacks_a_dependency(&self) -> bool {
        let is_there = |declared: &Value| self.subcharts.iter().any(|subchart| declared["name"] == subchart.name());
        !self.metadata["dependencies"].items().iter().all(is_there)
    }

    pub fn has_definitions(&self) -> bool {
        self.files.keys().any(|path| path.starts_with("crds/")) || self.subcharts.iter().any(Self::has_definitions)
    }

    pub fn mentions(&self, word: &str) -> bool {
        self.files.values().any(|file| file.text.contains(word)) || self.subcharts.iter().any(|own| own.mentions(word))
    }

    /// Leaves out a lock file, which has the time at which Helm made it.
    pub fn add_to(&self, fingerprint: &mut Fingerprint) {
        for (path, file) in self.files.iter().filter(|(path, _)| !path.ends_with(".lock")) {
            fingerprint.add(path);
            fingerprint.add(&file.text);
        }
        for subchart in &self.subcharts {
            subchart.add_to(fingerprint);
        }
    }

    /// Its templates and CRDs, by the paths that Helm heads their objects with.
    pub fn templates(&self, prefix: &str, all: &mut BTreeMap<String, Arc<SourceFile>>) {
        for (path, file) in
            self.files.iter().filter(|(path, _)| path.starts_with("templates/") || path.starts_with("crds/"))
        {
            let source = format!("{prefix}/{path}");
            all.insert(
                source.clone(),
                if self.is_a_folder { file.clone() } else { SourceFile::new(source, &file.text) },
            );
        }
        for (name, subchart) in self.named_subcharts() {
            subchart.templates(&format!("{prefix}/charts/{name}"), all);
        }
    }
}

/// Leaves out what could lead elsewhere.
fn slashed(path: &Path) -> String {
    let names =
        path.components().filter_map(|part| if let Component::Normal(name) = part { name.to_str() } else { None });
    names.collect::<Vec<_>>().join("/")
}

fn unpack(archive: impl Read, budget: &mut u64) -> io::Result<Tree> {
    let mut tree = Tree::new();
    for entry in tar::Archive::new(GzDecoder::new(archive)).entries()? {
        let (mut entry, mut bytes) = (entry?, Vec::new());
        let too_large =
            || io::Error::other(format!("it unpacks to more than the limit of {} MiB", LARGEST_CHART >> 20));
        *budget = budget.checked_sub(entry.size().max(512)).ok_or_else(too_large)?;
        entry.read_to_end(&mut bytes)?;
        let path = slashed(&entry.path()?);
        tree.extend(
            path.split_once('/')
                .filter(|_| entry.header().entry_type().is_file())
                .map(|(_, within)| (within.into(), bytes)),
        );
    }
    Ok(tree)
}
