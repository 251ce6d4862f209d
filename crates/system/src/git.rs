//! What git says of a working tree, and the files of a commit.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use ashore_report::Failure;

use crate::{Program, ProgramError};

const PATIENCE: Duration = Duration::from_secs(300);
/// For a question that a deploy can do without.
const SHORT_PATIENCE: Duration = Duration::from_secs(10);

pub fn git(folder: &Path) -> Program {
    Program::new("git").args([Path::new("-C"), folder]).env("GIT_TERMINAL_PROMPT", "0").within(PATIENCE)
}

pub fn is_a_commit(text: &str) -> bool {
    (7..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub struct WorkingTree {
    /// Canonical.
    pub root: PathBuf,
    pub commit: String,
}

/// A file that is not as the commit has it, or a whole folder that git ignores.
#[derive(Debug, PartialEq)]
pub struct Change {
    /// From the root.
    pub path: PathBuf,
    pub is_ignored: bool,
}

impl WorkingTree {
    /// The one that `folder` is in. `None` if there is none, or it has no commit yet.
    pub async fn around(folder: &Path) -> Option<Self> {
        let ask = git(folder).args(["rev-parse", "--show-toplevel", "--verify", "HEAD"]).within(SHORT_PATIENCE);
        let answer = ask.text().await.ok()?;
        let (root, commit) = answer.trim_end().rsplit_once('\n')?;
        Some(Self { root: Path::new(root).canonicalize().ok()?, commit: commit.into() })
    }

    /// Those at or below `paths`, which start at the root. With no paths, all.
    pub async fn changes(&self, paths: &[&Path]) -> Result<Vec<Change>, ProgramError> {
        let status =
            git(&self.root).args(["--literal-pathspecs", "--no-optional-locks", "status", "--porcelain", "-z"]);
        let status = status.args(["--no-renames", "--untracked-files=all", "--ignored=matching", "--"]).args(paths);
        let listed = status.within(SHORT_PATIENCE).text().await?;
        let entries = listed.split('\0').filter_map(|entry| entry.split_at_checked(3));
        Ok(entries.map(|(state, path)| Change { path: path.into(), is_ignored: state == "!! " }).collect())
    }

    pub async fn has_commit(&self, commit: &str) -> bool {
        let object = format!("{commit}^{{commit}}");
        is_a_commit(commit) && git(&self.root).args(["cat-file", "-e", &object]).output().await.is_ok()
    }
}

/// Writes the files of `commit` into `scratch`, and returns their folder. Neither the index nor the working tree changes.
pub async fn export(repository: &Path, commit: &str, scratch: &Path) -> Result<PathBuf, Failure> {
    let files = scratch.join("files");
    let with_an_index =
        || git(repository).env("GIT_INDEX_FILE", scratch.join("index")).args(["-c", "core.sparseCheckout=false"]);
    let export = async {
        with_an_index().args(["read-tree", commit]).output().await?;
        with_an_index().args(["checkout-index", "--all", &format!("--prefix={}/", files.display())]).output().await
    };
    export.await.map_err(|error| error.failure(&format!("read the files of commit {commit}")))?;
    Ok(files)
}
