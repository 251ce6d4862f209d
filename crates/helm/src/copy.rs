//! Copies a local chart into a private folder.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde_json::Value;
use walkdir::{DirEntry, WalkDir};

/// Copies a chart's folder or archive into `scratch`, and returns the path of the copy.
pub(crate) fn chart(from: &Path, scratch: &Path) -> io::Result<PathBuf> {
    if from.is_dir() {
        let copy = scratch.join("chart");
        folder(&std::path::absolute(from)?, &copy).map(|()| copy)
    } else {
        let copy = scratch.join("chart.tgz");
        std::fs::copy(from, &copy).map(|_| copy)
    }
}

/// The same, and puts each of `dependencies` into its `charts/`.
pub(crate) fn with_dependencies(from: &Path, dependencies: &[PathBuf], scratch: &Path) -> io::Result<PathBuf> {
    let copy = chart(from, scratch)?;
    for (index, dependency) in dependencies.iter().enumerate() {
        let place = copy.join("charts").join(format!("dependency-{index}"));
        std::fs::create_dir_all(copy.join("charts"))?;
        if dependency.is_dir() {
            folder(&std::path::absolute(dependency)?, &place)?;
        } else {
            std::fs::copy(dependency, place.with_extension("tgz"))?;
        }
    }
    Ok(copy)
}

/// A copy of an archive with another `version`. `metadata` is its Chart.yaml.
pub(crate) fn with_version(archive: &Path, metadata: &Value, version: &str, scratch: &Path) -> io::Result<PathBuf> {
    let (path, mut metadata) = (scratch.join("chart.tgz"), metadata.clone());
    metadata["version"] = version.into();
    let mut copy = tar::Builder::new(GzEncoder::new(File::create(&path)?, Compression::none()));
    for entry in tar::Archive::new(GzDecoder::new(File::open(archive)?)).entries()? {
        let entry = entry?;
        let (mut header, name) = (entry.header().clone(), entry.path()?.into_owned());
        if name.ends_with("Chart.yaml") && name.components().count() == 2 {
            let text = metadata.to_string();
            header.set_size(text.len() as u64);
            copy.append_data(&mut header, name, text.as_bytes())?;
        } else {
            copy.append_data(&mut header, name, entry)?;
        }
    }
    copy.into_inner()?.finish().map(|_| path)
}

/// Links are followed, as Helm follows them.
pub(crate) fn folder(from: &Path, to: &Path) -> io::Result<()> {
    let helmignore = std::fs::read_to_string(from.join(".helmignore")).unwrap_or_default();
    let is_left_out = |entry: &DirEntry| {
        let within = entry.path().strip_prefix(from).unwrap_or(entry.path());
        // The copy itself is within a chart that lies at the top of the temporary folder.
        entry.file_name() == ".git"
            || entry.path().starts_with(to)
            || (entry.depth() > 0 && entry.file_type().is_dir() && names_folder(&helmignore, within))
    };
    for entry in WalkDir::new(from).follow_links(true).into_iter().filter_entry(|entry| !is_left_out(entry)) {
        let entry = match entry {
            Ok(entry) => entry,
            // A link to nowhere, such as an editor's lock file.
            Err(error) if error.io_error().is_some_and(|own| own.kind() == io::ErrorKind::NotFound) => continue,
            Err(error) => return Err(error.into()),
        };
        let target = to.join(entry.path().strip_prefix(from).unwrap_or(entry.path()));
        if entry.file_type().is_dir() {
            std::fs::create_dir_all(target)?;
        } else if entry.file_type().is_file() && !target.exists() {
            std::fs::copy(entry.path(), target)?;
        }
    }
    Ok(())
}

/// Whether a line spells out this folder, such as `node_modules/`. Helm applies patterns itself, to the copy.
fn names_folder(helmignore: &str, folder: &Path) -> bool {
    let rules =
        || helmignore.lines().map(|line| line.trim().trim_end_matches('/')).filter(|rule| !rule.starts_with('#'));
    let names_it = |rule: &str| match rule.contains('/') {
        true => folder == Path::new(rule.trim_start_matches('/')),
        false => folder.file_name().is_some_and(|name| name == rule),
    };
    !rules().any(|rule| rule.starts_with('!')) && rules().any(names_it)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_folder_that_helmignore_spells_out_is_left_out() {
        for (helmignore, folder, expected) in [
            ("node_modules/", "web/node_modules", true),
            ("/target", "target", true),
            ("/target", "files/target", false),
            ("web/dist/", "web/dist", true),
            ("node_*", "node_modules", false),
            ("docs\n!docs/keep", "docs", false),
            ("\n# files\n", "files", false),
        ] {
            assert_eq!(names_folder(helmignore, folder.as_ref()), expected, "{helmignore} and {folder}");
        }
    }
}
