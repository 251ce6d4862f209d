//! What charts and helmfiles deploy and refer to. They are read by lines, since a template is not YAML yet.

use std::path::{Path, PathBuf};

use ashore_health::{WorkloadKind, model::Json};
use ashore_manifest::SourceKind;

use super::{
    contents::Contents,
    environments::{Variants, variants_among},
    found_source::{Format, FoundSource},
    paths::{as_name, name_of, parent_of, resolve},
    repository::{Repository, YAML},
};

pub const HELMFILE_EXTENSIONS: [&str; 3] = ["yaml", "yml", "gotmpl"];

/// The chart in `folder` and the local charts that it depends on. `None` if it installs nothing.
pub fn read_chart(repository: &Repository, folder: &Path) -> Option<(FoundSource, Vec<PathBuf>)> {
    let chart = repository.yaml(&folder.join("Chart.yaml"));
    let requirements = repository.yaml(&folder.join("requirements.yaml"));
    let dependencies = [chart["dependencies"].items(), requirements["dependencies"].items()].concat();
    let templates = repository.files_below(&folder.join("templates"), &["yaml", "yml", "tpl"]);
    let has = |name: &str| repository.on_disk(folder).join(name).exists();
    if chart["type"] == "library" || (dependencies.is_empty() && !["templates", "crds", "charts"].into_iter().any(has))
    {
        return None;
    }
    let text: String = templates.iter().map(|file| repository.text(file) + "\n").collect();
    let kinds: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("kind:")).map(unquoted).collect();
    let name = as_name(chart["name"].text()).or_else(|| as_name(&name_of(folder))).unwrap_or("app".into());

    let mut contents = Contents::default();
    let is_workload = |kind: &&str| kind.contains('{') || WorkloadKind::all().any(|own| own.group_kind().kind == *kind);
    if !dependencies.is_empty() || has("charts") || kinds.iter().any(is_workload) {
        contents.workloads.insert(name.clone());
    }
    contents.has_gitops_objects =
        text.contains("argoproj.io/") && kinds.iter().any(|kind| ["Application", "ApplicationSet"].contains(kind));

    let values = [repository.files_in(folder, &YAML), repository.files_in(&folder.join("values"), &YAML)].concat();
    let variants = variants_among(values, folder, "values");
    let local =
        dependencies.iter().filter_map(|own| resolve(folder, own["repository"].text().strip_prefix("file://")?));
    Some((FoundSource { path: folder.into(), format: Format::Chart { name }, variants, contents }, local.collect()))
}

/// Whatever its name. A changelog has `releases` too, but no charts.
pub fn is_helmfile(repository: &Repository, file: &Path) -> bool {
    let text = repository.text(file);
    let has_releases = !section(&text, "releases").is_empty()
        && (name_of(file).contains("helmfile") || text.lines().any(|line| value_of(line, "chart").is_some()));
    (has_releases || !section(&text, "helmfiles").is_empty())
        && matches!(SourceKind::of(&repository.on_disk(file)), SourceKind::Helmfile(_))
}

/// The helmfile, or the `helmfile.d`, at `path`, and the charts and other helmfiles that it names.
pub fn read_helmfile(repository: &Repository, path: &Path) -> (FoundSource, Vec<PathBuf>) {
    let mut files = repository.files_in(path, &HELMFILE_EXTENSIONS);
    if files.is_empty() {
        files.push(path.to_owned());
    }
    let (mut variants, mut contents, mut includes) = (Variants::new(), Contents::default(), Vec::new());
    for file in &files {
        let text = repository.text(file);
        let paths = |lines: Vec<&str>| -> Vec<PathBuf> {
            let words = lines.into_iter().filter_map(|line| line.split_whitespace().last()).map(unquoted);
            let paths = words.filter_map(|word| resolve(parent_of(file), word));
            paths.filter(|own| !parent_of(file).starts_with(own) && repository.on_disk(own).exists()).collect()
        };
        let bases = paths(section(&text, "bases"));
        for text in bases.iter().map(|base| repository.text(base)).chain([text.clone()]) {
            let names = outermost(section(&text, "environments")).filter_map(|line| line.trim().split_once(':'));
            variants.extend(names.filter_map(|(name, _)| Some((as_name(name)?, unquoted(name).into()))));
        }
        let releases = outermost(section(&text, "releases")).filter_map(|line| value_of(line, "name"));
        contents.workloads.extend(releases.filter(|name| !name.contains('{')).map(str::to_owned));
        includes.extend(bases);
        includes.extend(paths(section(&text, "helmfiles")));
        includes.extend(paths(text.lines().filter_map(|line| value_of(line, "chart")).collect()));
    }
    if contents.workloads.is_empty() {
        contents.workloads.insert(path.to_string_lossy().into());
    }
    if variants.keys().all(|name| name == "default") {
        variants.clear();
    }
    (FoundSource { path: path.into(), format: Format::Helmfile, variants, contents }, includes)
}

/// The lines from each top-level `key` to the next key, without comments and template actions.
fn section<'a>(text: &'a str, key: &str) -> Vec<&'a str> {
    let (mut lines, mut is_inside) = (Vec::new(), false);
    for line in text.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with(['#', '{'])) {
        if line.starts_with(char::is_alphabetic) || line.starts_with("---") {
            let rest = line.strip_prefix(key).and_then(|rest| rest.strip_prefix(':'));
            is_inside = rest.is_some();
            lines.extend(rest.filter(|rest| rest.trim_start().starts_with('[')));
        } else if is_inside {
            lines.push(line);
        }
    }
    lines
}

fn outermost(lines: Vec<&str>) -> impl Iterator<Item = &str> {
    let indent = |line: &&str| line.len() - line.trim_start().len();
    let least = lines.iter().map(indent).min();
    lines.into_iter().filter(move |line| Some(indent(line)) == least)
}

fn value_of<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    line.trim_start_matches([' ', '-']).strip_prefix(key)?.strip_prefix(':').map(unquoted)
}

fn unquoted(text: &str) -> &str {
    text.trim().trim_matches(['"', '\''])
}
