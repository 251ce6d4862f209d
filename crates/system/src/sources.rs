//! The sources that this run has read, so that its revision can say whether they were committed.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use ashore_report::provenance::Checkout;
use parking_lot::{Mutex, MutexGuard};
use ring::digest::{SHA256, digest};

use crate::git::{Change, WorkingTree};

const MOST_NAMED: usize = 10;
/// With more folders than this, git is asked about the whole tree.
const MOST_PATHSPECS: usize = 200;

/// What a path is read for. Where it is read twice, the later kind in this list holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Read {
    /// A folder, of which only the files with these extensions count.
    Only(&'static [&'static str]),
    /// A file, or a whole folder.
    Whole,
    /// It may rightly be ignored by git, or lie elsewhere, as a file of passwords does.
    MayBeLocal,
}

struct Sources {
    paths: BTreeMap<PathBuf, Read>,
    /// Standard input.
    others: BTreeSet<String>,
    /// By URL, the digest of its text: as it was read, and in a promotion as it must be.
    downloads: BTreeMap<String, String>,
    expected_downloads: BTreeMap<String, String>,
    /// Ashore's own temporary folders.
    scratch: Vec<PathBuf>,
    /// By folder: how many sources there were, and how they stood.
    answers: BTreeMap<PathBuf, (usize, Checkout)>,
}

fn sources() -> MutexGuard<'static, Sources> {
    static SOURCES: Mutex<Sources> = Mutex::new(Sources {
        paths: BTreeMap::new(),
        others: BTreeSet::new(),
        downloads: BTreeMap::new(),
        expected_downloads: BTreeMap::new(),
        scratch: Vec::new(),
        answers: BTreeMap::new(),
    });
    SOURCES.lock()
}

pub fn note(path: &Path, read: Read) {
    let Ok(path) = Path::new(".").join(path).canonicalize() else { return };
    let mut sources = sources();
    if !sources.scratch.iter().any(|scratch| path.starts_with(scratch)) {
        let known = sources.paths.entry(path).or_insert(read);
        *known = read.max(*known);
    }
}

/// For a source that is no file, and so is in no commit.
pub fn note_other(name: &str) {
    sources().others.insert(name.into());
}

/// False if a promotion expects another text there.
pub fn note_download(url: &str, text: &str) -> bool {
    let (url, digest) = (without_login(url), format!("sha256:{}", hex::encode(digest(&SHA256, text.as_bytes()))));
    let mut sources = sources();
    let is_as_expected = sources.expected_downloads.get(&url).is_none_or(|expected| *expected == digest);
    sources.downloads.insert(url, digest);
    is_as_expected
}

pub fn downloads() -> BTreeMap<String, String> {
    sources().downloads.clone()
}

pub fn expect_downloads(digests: BTreeMap<String, String>) {
    sources().expected_downloads = digests;
}

/// As a URL is stored. Its query may hold a token too.
pub fn without_login(url: &str) -> String {
    let url = url.split('?').next().unwrap_or(url);
    let Some((scheme, rest)) = url.split_once("://") else { return url.into() };
    let login = rest.split('/').next().and_then(|authority| authority.rfind('@'));
    format!("{scheme}://{}", login.map_or(rest, |end| &rest[end + 1..]))
}

pub(crate) fn note_scratch(folder: &Path) {
    sources().scratch.extend(folder.canonicalize());
}

/// How the sources that have been read so far stand in the repository of `folder`.
pub async fn checkout(folder: &Path) -> Checkout {
    let (paths, others) = {
        let sources = sources();
        match sources.answers.get(folder) {
            Some((count, answer)) if *count == sources.paths.len() + sources.others.len() => return answer.clone(),
            _ => (sources.paths.clone(), sources.others.clone()),
        }
    };
    let (count, mut answer) = (paths.len() + others.len(), Checkout::default());
    if let Some(tree) = WorkingTree::around(folder).await {
        let within = paths.keys().filter_map(|path| path.strip_prefix(&tree.root).ok());
        // A path within a submodule would match nothing, and its top folder does.
        let tops: BTreeSet<_> = within.map(|path| path.iter().next().map_or(Path::new("."), Path::new)).collect();
        let tops = if tops.len() > MOST_PATHSPECS { Vec::new() } else { Vec::from_iter(tops) };
        let files = match tree.changes(&tops).await {
            Ok(changes) => uncommitted(&paths, &tree.root, &changes),
            Err(_) => BTreeSet::from(["unknown files, because git status failed".into()]),
        };
        let uncommitted = others.into_iter().chain(files).take(MOST_NAMED).collect();
        answer = Checkout { commit: Some(tree.commit), uncommitted };
    }
    sources().answers.insert(folder.into(), (count, answer.clone()));
    answer
}

fn uncommitted(paths: &BTreeMap<PathBuf, Read>, root: &Path, changes: &[Change]) -> BTreeSet<String> {
    let changes: BTreeMap<_, _> = changes.iter().map(|change| (change.path.as_path(), change.is_ignored)).collect();
    let mut found = BTreeSet::new();
    for (whole, read) in paths {
        let Ok(path) = whole.strip_prefix(root) else {
            if *read != Read::MayBeLocal {
                found.insert(whole.as_path());
            }
            continue;
        };
        let mut at_or_above = path.ancestors().filter_map(|own| changes.get(own));
        if at_or_above.any(|is_ignored| !is_ignored || *read != Read::MayBeLocal) {
            found.insert(path);
            continue;
        }
        let has_its_extension = |changed: &Path| match read {
            Read::Only(extensions) => extensions.iter().any(|own| changed.extension() == Some(own.as_ref())),
            Read::Whole | Read::MayBeLocal => true,
        };
        let below = changes.range(path..).take_while(|(changed, _)| changed.starts_with(path));
        found.extend(
            below
                .filter(|(changed, is_ignored)| !**is_ignored && has_its_extension(changed))
                .map(|(changed, _)| *changed),
        );
    }
    found.into_iter().map(|path| path.display().to_string()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_stored_without_its_login() {
        assert_eq!(without_login("https://me:p@ss@host/db@1.tgz?token=a"), "https://host/db@1.tgz");
        assert_eq!(without_login("oci://host/db@sha256:a"), "oci://host/db@sha256:a");
    }

    #[test]
    fn a_download_is_held_to_what_a_promotion_expects() {
        assert!(note_download("https://host/a.yaml?token=1", "first"));
        expect_downloads(downloads());
        assert!(note_download("https://host/a.yaml?token=2", "first") && note_download("https://host/b.yaml", ""));
        assert!(!note_download("https://host/a.yaml", "second"));
    }

    #[test]
    fn only_a_change_to_what_was_read_counts() {
        const YAML: Read = Read::Only(&["yaml"]);
        for (path, read, changed, is_ignored, expected) in [
            ("/repo/web.yaml", Read::Whole, "web.yaml", false, Some("web.yaml")),
            ("/repo/web.yaml", Read::Whole, "README.md", false, None),
            ("/repo/web", Read::Whole, "web.yaml", false, None),
            ("/repo/deploy", YAML, "deploy/deleted.yaml", false, Some("deploy/deleted.yaml")),
            ("/repo/deploy", YAML, "deploy/notes.md", false, None),
            ("/repo/chart", Read::Whole, "chart/files/a.conf", false, Some("chart/files/a.conf")),
            ("/repo/chart", Read::Whole, "chart/charts/db.tgz", true, None),
            ("/repo/dist/web.yaml", Read::Whole, "dist/", true, Some("dist/web.yaml")),
            ("/repo/submodule/web.yaml", Read::Whole, "submodule", false, Some("submodule/web.yaml")),
            ("/repo/.env", Read::MayBeLocal, ".env", true, None),
            ("/repo/vars.yaml", Read::MayBeLocal, "vars.yaml", false, Some("vars.yaml")),
            ("/home/values.yaml", Read::Whole, "other", false, Some("/home/values.yaml")),
            ("/home/vars.yaml", Read::MayBeLocal, "other", false, None),
        ] {
            let changes = [Change { path: changed.into(), is_ignored }];
            let found = uncommitted(&[(path.into(), read)].into(), Path::new("/repo"), &changes);
            assert_eq!(found.first().map(String::as_str), expected, "{path} and {changed}");
        }
    }
}
