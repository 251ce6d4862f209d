//! Which sources are one install, and which are alternatives that the user must choose among.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    path::Path,
};

use ashore_report::text;

use super::{
    environments::is_shared,
    find_sources::Found,
    found_source::{Format, FoundSource},
    paths::{common_prefix, parent_of, written},
};

pub struct Choice {
    /// The paths that `--from` takes to select it.
    pub from: Vec<String>,
    /// Such as "2 charts, for prod, staging".
    pub summary: String,
}

impl Choice {
    /// `all` is what `--from` will select among.
    pub(super) fn of(sources: &[&FoundSource], all: &[FoundSource]) -> Self {
        let is_chosen = |source: &&FoundSource| sources.iter().any(|own| std::ptr::eq(*own, *source));
        let prefix = common_prefix(sources.iter().map(|source| &*source.path));
        // For each source, the highest folder that selects it and nothing unwanted.
        let shortest = |source: &&FoundSource| {
            let folders = source.path.ancestors().take_while(|folder| folder.starts_with(prefix));
            let fitting = folders.filter(|folder| {
                let selected = select(all, folder);
                selected.iter().all(is_chosen) && selected.iter().any(|own| std::ptr::eq(*own, *source))
            });
            written(fitting.last().unwrap_or(&source.path))
        };
        let from: BTreeSet<_> = sources.iter().map(shortest).collect();

        let mut counts = BTreeMap::<_, usize>::new();
        for source in sources {
            *counts.entry(source.format.noun()).or_default() += 1;
        }
        let mut summary = counts.iter().map(|(noun, number)| text::count(number, noun)).collect::<Vec<_>>().join(", ");
        let environments: BTreeSet<_> = sources.iter().flat_map(|source| source.variants.keys()).collect();
        if !environments.is_empty() {
            summary += &format!(", for {}", text::list_at_most(4, environments));
        }
        Self { from: from.into_iter().collect(), summary }
    }
}

/// What `--from path` means: the source at that path, or else those below it. Compose yields to the others there.
pub fn select<'a>(all: &'a [FoundSource], path: &Path) -> Vec<&'a FoundSource> {
    let mut below: Vec<_> = all.iter().filter(|source| source.path.starts_with(path)).collect();
    if below.iter().any(|source| source.path == path) {
        below.retain(|source| source.path == path);
    }
    if !below.iter().all(|source| source.is_compose()) {
        below.retain(|source| !source.is_compose());
    }
    below
}

/// Separates the main sources from those that a stack is better without, each with the reason.
pub fn set_aside_optional(all: &[FoundSource]) -> (Vec<&FoundSource>, Vec<(&FoundSource, &'static str)>) {
    let with_workloads = with_workloads(&all.iter().filter(|source| !source.is_compose()).collect::<Vec<_>>());
    let is_an_add_on = |source: &FoundSource| {
        let is_apart = with_workloads.iter().all(|other| top_folder(other) != top_folder(source));
        source.contents.is_only_custom_resources() && !with_workloads.is_empty() && is_apart
    };
    let is_for_a_cluster = all.iter().any(|source| !source.is_compose());
    let (mut main, mut optional) = (Vec::new(), Vec::new());
    for source in all {
        if source.is_compose() && is_for_a_cluster {
            optional.push((source, "beside what goes to a cluster, Compose is probably for local work"));
        } else if is_an_add_on(source) {
            optional.push((source, "it has only custom resources, so it is probably a sample or an add-on"));
        } else {
            main.push(source);
        }
    }
    (main, optional)
}

pub fn has_conflict(sources: &[&FoundSource]) -> bool {
    sources.iter().enumerate().any(|(index, one)| sources.iter().take(index).any(|two| one.conflicts_with(two)))
}

/// Whether the sources can be joined with no question.
pub fn is_one_install(sources: &[&FoundSource]) -> bool {
    let with_workloads = with_workloads(sources);
    // As `k8s/web` and `k8s/db` are, or `web/k8s` and `db/k8s`. `k8s` and `loadtest` are not.
    let are_laid_out_alike = |pair: &[&FoundSource]| match pair {
        [one, two] => top_folder(one) == top_folder(two) || folder_of(one).file_name() == folder_of(two).file_name(),
        _ => true,
    };
    // What a chart or a helmfile installs is not known, so it may be an alternative to any other workloads.
    let are_known = with_workloads.len() <= 1 || with_workloads.iter().all(|source| source.is_manifests());
    are_known && with_workloads.windows(2).all(are_laid_out_alike) && !has_conflict(sources)
}

/// Whether joining them all is worth offering. A chart beside manifests is usually the same app again.
fn may_be_one_install(sources: &[&FoundSource]) -> bool {
    let tool = |source: &&FoundSource| if source.is_manifests() { "manifests" } else { source.format.noun() };
    with_workloads(sources).iter().map(tool).collect::<BTreeSet<_>>().len() <= 1 && !has_conflict(sources)
}

fn with_workloads<'a>(sources: &[&'a FoundSource]) -> Vec<&'a FoundSource> {
    sources.iter().copied().filter(|source| source.contents.has_workloads()).collect()
}

fn folder_of(source: &FoundSource) -> &Path {
    if source.format == Format::ManifestFile && source.variants.is_empty() {
        parent_of(&source.path)
    } else {
        &source.path
    }
}

fn top_folder(source: &FoundSource) -> Option<&OsStr> {
    folder_of(source).iter().next()
}

/// The ways to deploy `sources`, following the repository's folders. `all` is what `--from` will select among.
pub fn list(sources: &[&FoundSource], all: &[FoundSource]) -> Vec<Choice> {
    let mut installs = installs(sources);
    // Those with no workloads are add-ons, and deep ones are seldom the main install.
    installs.sort_by_key(|install| {
        let depth = common_prefix(install.iter().map(|source| &*source.path)).iter().count();
        (!install.iter().any(|source| source.contents.has_workloads()), depth)
    });
    let mut choices = Vec::new();
    for choice in installs.iter().map(|install| Choice::of(install, all)) {
        if !choices.iter().any(|other: &Choice| other.from == choice.from) {
            choices.push(choice);
        }
    }
    choices
}

/// A kustomization that its neighbours vary is an install too, as `standard` is beside `ha`, unless it is named a base.
pub fn plain_variants(found: &Found) -> Vec<Choice> {
    let is_varied = |folder: &Path| {
        let mut neighbours = found.kustomizations.iter().filter(|(own, _)| parent_of(own) == parent_of(folder));
        neighbours.any(|(own, neighbour)| {
            neighbour.includes.contains(folder) && found.sources.iter().any(|source| source.path == *own)
        })
    };
    let whole = found.kustomizations.iter().filter(|(_, own)| own.is_deployable() && own.contents.has_workloads());
    let folders = whole.map(|(folder, _)| folder).filter(|folder| !is_shared(folder) && is_varied(folder));
    let selectable = folders.filter(|folder| select(&found.sources, folder).is_empty());
    selectable.map(|folder| Choice { from: vec![written(folder)], summary: "1 kustomization".into() }).collect()
}

fn installs<'a>(sources: &[&'a FoundSource]) -> Vec<Vec<&'a FoundSource>> {
    if is_one_install(sources) {
        return vec![sources.to_vec()];
    }
    let folder = common_prefix(sources.iter().map(|source| &*source.path));
    let (mut files, mut here, mut by_entry) = (Vec::new(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for source in sources.iter().copied() {
        match source.path.iter().nth(folder.iter().count()) {
            None => here.push(source),
            Some(_) if source.format == Format::ManifestFile && parent_of(&source.path) == folder => files.push(source),
            Some(entry) => by_entry.entry(entry).or_default().push(source),
        }
    }
    let everything = may_be_one_install(sources).then(|| sources.to_vec());
    let mut all: Vec<_> = everything.into_iter().chain((!here.is_empty()).then_some(here)).collect();
    all.extend(compatible_sets(&files));
    all.extend(by_entry.values().flat_map(|below| installs(below)));
    all
}

/// The files of one folder: for each, itself and as many of the others as do not conflict.
fn compatible_sets<'a>(files: &[&'a FoundSource]) -> Vec<Vec<&'a FoundSource>> {
    let mut sets = Vec::<Vec<&FoundSource>>::new();
    for first in files {
        if sets.iter().flatten().any(|file| std::ptr::eq(*file, *first)) {
            continue;
        }
        let mut set = vec![*first];
        for file in files {
            if !set.iter().any(|other| other.conflicts_with(file)) {
                set.push(file);
            }
        }
        sets.push(set);
    }
    sets
}
