//! Paths and files within a source.

use std::path::{Component, Path, PathBuf};

use ashore_report::{Code, Failure, FieldPath, Finding};
use globset::{GlobBuilder, GlobMatcher};
use walkdir::WalkDir;

/// `relative` from `folder`, which is within `root`. One that starts with a slash is from the root.
/// A pull request must not be able to put other files of the machine into a comment, so it fails outside `root`.
pub(crate) fn within(root: &Path, folder: &Path, relative: &str) -> Result<PathBuf, Failure> {
    let joined = relative.strip_prefix('/').map_or_else(|| folder.join(relative), |path| root.join(path));
    let path: PathBuf = joined.components().filter(|part| *part != Component::CurDir).collect();
    let path = if path.as_os_str().is_empty() { ".".into() } else { path };
    match (path.canonicalize(), root.canonicalize()) {
        (Ok(real), Ok(root)) if !real.starts_with(&root) => Err(Failure::new(
            Code::UnreadableSource,
            format!("{relative} lies outside its repository"),
            "correct the path",
        )),
        _ => Ok(path),
    }
}

/// The same for what must exist. `field` is where the app names it.
pub(crate) fn existing(root: &Path, folder: &Path, relative: &str, field: &str) -> Result<PathBuf, Failure> {
    let at_the_field = |finding: Finding| finding.at(FieldPath::parse(field));
    let path =
        within(root, folder, relative).map_err(|own| own.findings.into_iter().map(at_the_field).collect::<Vec<_>>())?;
    if path.exists() {
        return Ok(path);
    }
    let hint = ashore_system::did_you_mean_file(&path);
    Err(at_the_field(Finding::new(
        Code::UnreadableSource,
        format!("its source has no {relative}"),
        format!("correct the path{hint}"),
    ))
    .into())
}

/// All that is at most `depth` below `root`, in name order and with no hidden folder. Each has whether it is a folder.
pub(crate) fn entries(root: &Path, depth: usize) -> Vec<(String, bool)> {
    let walk = WalkDir::new(root).min_depth(1).max_depth(depth).sort_by_file_name().into_iter();
    let is_hidden = |entry: &walkdir::DirEntry| {
        entry.file_type().is_dir() && entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let relative = |entry: walkdir::DirEntry| {
        let path = entry.path().strip_prefix(root).ok()?.to_string_lossy().replace('\\', "/");
        Some((path, entry.path().is_dir()))
    };
    walk.filter_entry(|entry| !is_hidden(entry)).flatten().filter_map(relative).collect()
}

/// With `crosses_slashes`, a `*` also matches a `/`.
pub(crate) fn glob(pattern: &str, crosses_slashes: bool) -> Result<GlobMatcher, Failure> {
    let built = GlobBuilder::new(pattern.trim_start_matches("./")).literal_separator(!crosses_slashes).build();
    built
        .map(|glob| glob.compile_matcher())
        .map_err(|error| Failure::new(Code::InvalidManifest, error.to_string(), "correct the pattern"))
}

/// The path of `place` from the current folder, which is how findings name files.
pub(crate) fn from_here(place: &Path) -> PathBuf {
    let here = std::env::current_dir().and_then(|here| here.canonicalize()).unwrap_or_default();
    match (place.strip_prefix(&here), here.strip_prefix(place)) {
        (Ok(below), _) => Path::new(".").join(below),
        (_, Ok(above)) => above.components().map(|_| Component::ParentDir).collect(),
        _ => place.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_path_leads_out_of_its_repository() {
        let outer = tempfile::tempdir().unwrap();
        let (root, chart) = (outer.path().join("repository"), outer.path().join("repository/chart"));
        std::fs::create_dir_all(&chart).unwrap();
        std::fs::write(outer.path().join("token"), "").unwrap();
        assert!(within(&root, &chart, "../../token").is_err());
        assert_eq!(within(&root, &chart, "/token").unwrap(), root.join("token"));
        assert_eq!(within(&root, &chart, "./values.yaml").unwrap(), chart.join("values.yaml"));
    }
}
