//! What a repository has that can be deployed, and for which environments.

use std::{
    collections::BTreeSet,
    fmt,
    path::{Path, PathBuf},
};

use ashore_manifest::SourceKind;

use super::{
    contents::Contents,
    environments::{Variants, environment_folder, variants_among},
    found_source::{Format, FoundSource},
    helm_files::{HELMFILE_EXTENSIONS, is_helmfile, read_chart, read_helmfile},
    kustomization::Kustomization,
    manifest_file::ManifestFile,
    paths::{as_name, name_of, parent_of, written},
    repository::{Repository, Search, YAML},
};

#[derive(Default)]
pub struct Found {
    pub sources: Vec<FoundSource>,
    /// What would be a source if it could be deployed as it is.
    pub left_out: Vec<LeftOut>,
    /// All of them by folder, bases too.
    pub kustomizations: Vec<(PathBuf, Kustomization)>,
    /// Every YAML file in the folders that were searched.
    pub files: Vec<PathBuf>,
}

#[derive(Clone)]
pub struct LeftOut {
    pub path: PathBuf,
    why: String,
}

impl LeftOut {
    pub fn new(path: &Path, why: impl Into<String>) -> Self {
        Self { path: path.into(), why: why.into() }
    }

    /// Whether it is probably a part of the same install as `source`, or what is deployed in place of Compose.
    pub fn casts_doubt_on(&self, source: &FoundSource) -> bool {
        if source.is_compose() {
            return true;
        }
        let folder = parent_of(&source.path);
        let is_in_its_folder = self.path.starts_with(folder) && !folder.as_os_str().is_empty();
        source.is_manifests()
            && (is_in_its_folder || parent_of(&self.path) == folder || self.path.starts_with(&source.path))
    }
}

impl fmt::Display for LeftOut {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}: {}", written(&self.path), self.why)
    }
}

/// The sources at or below `start`, but for those that another one includes.
pub fn find_sources(repository: &Repository, start: &Path, search: Search) -> Found {
    let mut finder = Finder { repository, search, found: Found::default(), included: BTreeSet::new() };
    if repository.on_disk(start).is_file() {
        finder.visit_chosen_file(start);
    } else {
        finder.visit_folder(start, false);
    }
    finder.add_kustomizations(start);
    let Finder { mut found, included, .. } = finder;
    let is_included = |path: &Path| included.iter().any(|own| path.starts_with(own));
    found.sources.retain(|source| source.path == start || !is_included(&source.path));
    found.left_out.retain(|left| left.path == start || !is_included(&left.path));
    found.sources = group_by_environment(repository, found.sources, start);
    found
}

struct Finder<'a> {
    repository: &'a Repository,
    search: Search,
    found: Found,
    /// What charts and helmfiles name.
    included: BTreeSet<PathBuf>,
}

impl Finder<'_> {
    /// `is_covered`: a folder above is a kustomization or a folder of manifests, which decides about plain files.
    fn visit_folder(&mut self, folder: &Path, mut is_covered: bool) {
        let (repository, on_disk) = (self.repository, self.repository.on_disk(folder));
        self.add_compose(folder);
        if on_disk.join("Chart.yaml").exists() {
            return self.add(read_chart(repository, folder));
        }
        let main_helmfile = SourceKind::helmfile_in(&on_disk).and_then(|file| repository.relative(&file));
        self.add(main_helmfile.as_ref().map(|file| read_helmfile(repository, file)));
        for file in repository.files_in(folder, &HELMFILE_EXTENSIONS) {
            if !main_helmfile.as_ref().is_some_and(|main| file.starts_with(main)) && is_helmfile(repository, &file) {
                self.add(Some(read_helmfile(repository, &file)));
            }
        }
        // What lies below a helmfile is its charts, values and hooks.
        if main_helmfile.is_some() {
            return;
        }

        let files = repository.files_in(folder, &YAML);
        if SourceKind::kustomization_file(&on_disk).is_some() {
            self.found.kustomizations.push((folder.into(), Kustomization::read(repository, folder)));
            is_covered = true;
        } else if !is_covered {
            is_covered = self.add_manifest_folder(folder);
        }
        if !is_covered {
            files.iter().for_each(|file| self.add_manifest_file(file));
        }
        self.found.files.extend(files);
        for below in repository.folders_in(folder, self.search) {
            self.visit_folder(&below, is_covered);
        }
    }

    fn visit_chosen_file(&mut self, file: &Path) {
        match SourceKind::of(&self.repository.on_disk(file)) {
            SourceKind::Helmfile(_) => self.add(Some(read_helmfile(self.repository, file))),
            SourceKind::Compose(_) => self.push_compose(file, vec![file.into()], Variants::new()),
            _ => self.add_manifest_file(file),
        }
    }

    fn add(&mut self, source: Option<(FoundSource, Vec<PathBuf>)>) {
        if let Some((source, includes)) = source {
            self.found.sources.push(source);
            self.included.extend(includes);
        }
    }

    fn push(&mut self, path: &Path, format: Format, contents: Contents) {
        self.found.sources.push(FoundSource { path: path.into(), format, variants: Variants::new(), contents });
    }

    fn add_manifest_file(&mut self, file: &Path) {
        match &*self.repository.manifest(file) {
            ManifestFile::Objects(objects) if !objects.is_empty() => {
                self.push(file, Format::ManifestFile, Contents::of(objects));
            }
            ManifestFile::Template => {
                let why = "it has placeholders for another program to fill in, or is not valid YAML";
                self.found.left_out.push(LeftOut::new(file, why));
            }
            _ => {}
        }
    }

    /// A step reads a folder with all that is below it, so all of that must be one install.
    fn add_manifest_folder(&mut self, folder: &Path) -> bool {
        let repository = self.repository;
        if folder.as_os_str().is_empty() || repository.files_in(folder, &YAML).is_empty() {
            return false;
        }
        let mut all = Contents::default();
        for file in repository.files_below(folder, &["yaml", "yml", "json", "hb"]) {
            let manifest = repository.manifest(&file);
            let contents = Contents::of(manifest.objects());
            let mut between = parent_of(&file).ancestors().take_while(|own| *own != folder);
            if matches!(*manifest, ManifestFile::Template | ManifestFile::Other)
                || environment_folder(parent_of(&file)) != environment_folder(folder)
                || between.any(|own| !repository.is_searched(own, self.search))
                || all.overlaps(&contents)
            {
                return false;
            }
            all.append(contents);
        }
        if !all.objects.is_empty() {
            self.push(folder, Format::ManifestFolder, all);
        }
        true
    }

    fn add_compose(&mut self, folder: &Path) {
        let repository = self.repository;
        let files = repository.files_in(folder, &YAML);
        let usual = SourceKind::compose_files(&repository.on_disk(folder));
        let usual: Vec<_> = usual.iter().map(|file| folder.join(name_of(file))).collect();
        let Some(main) = usual.first().cloned() else {
            for file in files.iter().filter(|file| name_of(file).contains("compose") && !name_of(file).contains("test"))
            {
                if matches!(SourceKind::of(&repository.on_disk(file)), SourceKind::Compose(_)) {
                    self.push_compose(file, vec![file.clone()], Variants::new());
                }
            }
            return;
        };
        let stem = main.file_stem().unwrap_or_default().to_string_lossy();
        let files = [files, repository.files_in(&folder.join(&*stem), &YAML)].concat();
        let sets_files = |line: &str| line.trim_start().trim_start_matches("export ").starts_with("COMPOSE_FILE=");
        let is_chosen_by_env_file = repository.text(&folder.join(".env")).lines().any(sets_files);
        let by_default = if is_chosen_by_env_file { vec![folder.into()] } else { usual };
        self.push_compose(&main, by_default, variants_among(files, folder, &stem));
    }

    fn push_compose(&mut self, main: &Path, by_default: Vec<PathBuf>, variants: Variants) {
        // The files of one folder are the same project.
        let contents = Contents { workloads: [format!("{}/", written(parent_of(main)))].into(), ..Contents::default() };
        let format = Format::Compose { by_default };
        self.found.sources.push(FoundSource { path: main.into(), format, variants, contents });
    }

    /// Adds those that no other includes, and drops the sources that any includes.
    fn add_kustomizations(&mut self, start: &Path) {
        let all = std::mem::take(&mut self.found.kustomizations);
        // By kubebuilder's layout `config/default` is the install, and the folders beside it are for development.
        let is_beside_default = |path: &Path| {
            let defaults = all.iter().map(|(folder, _)| folder).filter(|folder| folder.ends_with("config/default"));
            defaults.into_iter().any(|default| path.starts_with(parent_of(default)) && path != default)
        };
        let wanted: Vec<_> = all.iter().filter(|(folder, _)| !is_beside_default(folder)).collect();
        let included: BTreeSet<_> = wanted.iter().flat_map(|(_, own)| &own.includes).collect();
        let is_included = |path: &Path| included.iter().any(|own| own.starts_with(path)) || is_beside_default(path);
        self.found.sources.retain(|source| source.is_compose() || !is_included(&source.path));
        self.found.left_out.retain(|left| !is_included(&left.path));
        for (folder, own) in wanted {
            if own.is_partial || (included.contains(folder) && folder != start) {
                continue;
            }
            match &own.fault {
                Some(fault) => self.found.left_out.push(LeftOut::new(folder, fault)),
                None => self.push(folder, Format::Kustomization { needs_helm: own.needs_helm }, own.contents.clone()),
            }
        }
        self.found.kustomizations = all;
    }
}

/// Makes one source of those whose paths differ only in a folder below `start` that is named for an environment.
fn group_by_environment(repository: &Repository, sources: Vec<FoundSource>, start: &Path) -> Vec<FoundSource> {
    let (mut alone, mut groups) = (Vec::new(), Vec::<(PathBuf, FoundSource)>::new());
    for source in sources {
        let is_a_file = repository.on_disk(&source.path).is_file();
        let folder = environment_folder(if is_a_file { parent_of(&source.path) } else { &source.path });
        let folder = folder.filter(|folder| source.is_manifests() && !start.starts_with(folder));
        let Some((folder, environment)) = folder.and_then(|folder| Some((folder, as_name(&name_of(folder))?))) else {
            alone.push(source);
            continue;
        };
        let (above, below) = (parent_of(folder), source.path.strip_prefix(folder).unwrap_or(folder));
        match groups.iter_mut().find(|(own, group)| own == below && group.path == above) {
            Some((_, group)) => {
                group.variants.insert(environment, source.path);
                group.contents.append(source.contents);
                if source.format == (Format::Kustomization { needs_helm: true }) {
                    group.format = source.format;
                }
            }
            None => {
                let (below, path) = (below.to_owned(), above.to_owned());
                groups.push((below, FoundSource { path, variants: [(environment, source.path)].into(), ..source }));
            }
        }
    }
    alone.into_iter().chain(groups.into_iter().map(|(_, group)| group)).collect()
}
