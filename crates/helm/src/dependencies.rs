//! The dependencies of a chart's folder. They are fetched into a copy, so that no file of the user's changes.

use std::{
    io,
    path::{Path, PathBuf},
};

use ashore_manifest::{fence, glance_at};
use ashore_report::{Code, Failure, text};
use ashore_syntax::Json;
use ashore_system::{Program, write_private};
use serde_json::{Value, json};

use crate::{Chart, contents::Contents, copy, values::content};

const LOCKS: [&str; 2] = ["Chart.lock", "requirements.lock"];

/// Whether `chart` asks for its dependencies, and cannot do with those in `charts/`.
pub(crate) fn are_needed(chart: &Chart, contents: &Contents) -> bool {
    let declared = contents.metadata["dependencies"].items();
    if !contents.is_a_folder || declared.is_empty() {
        return false;
    }
    let has_another_version = |locked: &Value| {
        let is_it = |subchart: &Contents| {
            locked["name"] == subchart.name() && locked["version"] == subchart.metadata["version"]
        };
        // With no repository it is kept in `charts/`, and the lock has a range.
        !locked["repository"].text().is_empty() && !contents.subcharts.iter().any(is_it)
    };
    let is_outdated = contents.lacks_a_dependency() || locked(contents).iter().any(has_another_version);
    chart.rebuilds_dependencies || (chart.updates_dependencies && is_outdated)
}

fn locked(contents: &Contents) -> Vec<Value> {
    let lock = LOCKS.iter().find_map(|name| contents.files.get(*name)).map(content).unwrap_or_default();
    Value::from(lock)["dependencies"].items().to_vec()
}

/// Returns a copy of the chart, within `scratch`, that has the versions in its lock. With no lock it has the newest that fit.
pub(crate) async fn build(chart: &Chart, contents: &Contents, scratch: &Path) -> Result<PathBuf, Failure> {
    fence::forbid("the chart's dependencies would be downloaded")?;
    let shown = text::shell_word(&chart.location.to_string_lossy());
    let copy = copy_with_local_dependencies(&chart.location, contents, &scratch.join("tree")).map_err(|error| {
        let cause = format!("the chart {shown} cannot be copied to fetch its dependencies: {error}");
        Failure::new(Code::UnreadableSource, cause, format!("fetch them first: helm dependency build {shown}"))
    })?;
    let locked = locked(contents);
    let mut helm = Program::new("helm").args(["dependency", "build"]).private_arg(&copy, shown.clone());
    if !locked.is_empty() {
        let (config, cache) = (scratch.join("repositories.yaml"), scratch.join("indexes"));
        write_private(&config, repositories(&locked).await?.to_string().as_bytes())?;
        helm = helm.secret_env("HELM_REPOSITORY_CONFIG", config.display().to_string());
        helm = helm.secret_env("HELM_REPOSITORY_CACHE", cache.display().to_string());
    }
    if let Err(error) = helm.flag_if(chart.plain_http, "--plain-http").output().await {
        let mut finding = error.finding("fetch the chart's dependencies");
        if error.said().contains("out of sync") {
            finding.fix = format!("run helm dependency update {shown}, and commit the lock file");
        }
        return Err(Failure::bad_input(vec![finding]));
    }
    // A lock that Helm has just made has the time in it, which a template can read.
    for name in LOCKS.iter().filter(|name| !contents.files.contains_key(**name)) {
        let _ = std::fs::remove_file(copy.join(name));
    }
    Ok(copy)
}

/// Helm builds from a lock only with repositories that have been added. These are the user's own, with their logins, or else new.
async fn repositories(locked: &[Value]) -> Result<Value, Failure> {
    let path = Program::new("helm").args(["env", "HELM_REPOSITORY_CONFIG"]).text().await;
    let added = glance_at(path.map_err(|error| error.failure("run Helm"))?.trim().as_ref());
    let mut urls: Vec<_> = locked.iter().map(|own| own["repository"].text().trim_end_matches('/')).collect();
    urls.retain(|url| url.contains("://") && !url.starts_with("file://") && !url.starts_with("oci://"));
    urls.sort_unstable();
    urls.dedup();
    let mut needed = Vec::new();
    for (index, url) in urls.into_iter().enumerate() {
        let own = added["repositories"].items().iter().filter(|own| own["url"].text().trim_end_matches('/') == url);
        let own: Vec<_> = own.cloned().collect();
        if own.is_empty() {
            needed.push(json!({"name": format!("dependency-{index}"), "url": url}));
        }
        needed.extend(own);
    }
    Ok(json!({"repositories": needed}))
}

/// Each folder keeps its whole path below `root`, so that `file://../common` still leads to the same chart.
fn copy_with_local_dependencies(chart: &Path, contents: &Contents, root: &Path) -> io::Result<PathBuf> {
    let chart = std::path::absolute(chart)?;
    let declared = contents.metadata["dependencies"].items().iter();
    for relative in declared.filter_map(|own| own["repository"].text().strip_prefix("file://")).map(Path::new) {
        let folder = ashore_system::without_dots(&chart.join(relative));
        // Helm says best that one is missing.
        if relative.is_relative() && folder.is_dir() {
            copy::folder(&folder, &below(root, &folder))?;
        }
    }
    let copy = below(root, &ashore_system::without_dots(&chart));
    copy::folder(&chart, &copy)?;
    Ok(copy)
}

fn below(root: &Path, path: &Path) -> PathBuf {
    root.join(path.components().filter(|part| matches!(part, std::path::Component::Normal(_))).collect::<PathBuf>())
}
