//! The git checkout that the given path is in.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use ashore_report::{Failure, text};
use ashore_system::private_folder;
use tempfile::TempDir;

use ashore_system::git::{export, git, is_a_commit};

use super::{folder::from_here, git::Revision, mirror::normalised};

const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Default)]
pub(crate) struct Checkout {
    /// Where its files are read: the working tree, or the files of one of its commits.
    pub root: PathBuf,
    /// The working tree, in which git is run.
    pub repository: PathBuf,
    remotes: Vec<String>,
    /// Those that the working tree stands for: its own, and those that it would be merged into.
    branches: Vec<String>,
}

async fn ask(folder: &Path, arguments: &[&str]) -> Option<String> {
    Some(git(folder).within(PATIENCE).args(arguments).text().await.ok()?.trim().to_owned())
        .filter(|said| !said.is_empty())
}

impl Checkout {
    /// Outside any checkout, the current folder stands for one with no remotes.
    pub async fn around(path: &Path) -> Self {
        let folder = path.ancestors().find(|own| own.is_dir()).unwrap_or(Path::new("."));
        let (top, urls, current, defaults) = tokio::join!(
            ask(folder, &["rev-parse", "--show-toplevel"]),
            ask(folder, &["config", "--get-regexp", r"^remote\..*\.url$"]),
            ask(folder, &["branch", "--show-current"]),
            ask(folder, &["for-each-ref", "--format=%(symref:lstrip=3)", "refs/remotes/*/HEAD"]),
        );
        let root =
            top.and_then(|top| Path::new(&top).canonicalize().ok()).map_or_else(|| ".".into(), |top| from_here(&top));
        let remotes =
            urls.iter().flat_map(|urls| urls.lines()).filter_map(|line| Some(normalised(line.split_once(' ')?.1)));
        let of_a_request = ["GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME"].map(std::env::var);
        let target = of_a_request.into_iter().flatten().find(|name| !name.is_empty());
        let merged_into = target.or(defaults).unwrap_or_else(|| "main\nmaster".into());
        let branches = merged_into.lines().map(str::to_owned).chain(current).collect();
        Self { repository: root.clone(), root, remotes: remotes.collect(), branches }
    }

    /// The working tree is to be merged into `base`, and so stands for that branch.
    pub async fn with_base(mut self, base: &str) -> Self {
        let name = ask(&self.repository, &["rev-parse", "--symbolic-full-name", "--verify", "--end-of-options", base])
            .await
            .unwrap_or_default();
        let of_a_remote = name.strip_prefix("refs/remotes/").and_then(|rest| Some(rest.split_once('/')?.1));
        self.branches.extend(name.strip_prefix("refs/heads/").or(of_a_remote).map(str::to_owned));
        self
    }

    /// The same checkout as `base` has it. Its files last as long as the folder.
    pub async fn at(&self, base: &str) -> Result<(Self, TempDir), Failure> {
        let Some(commit) = self.resolve(base).await else {
            let fix = format!(
                "fetch it first, as with: git fetch origin {}",
                text::shell_word(base.trim_start_matches("origin/"))
            );
            return Err(Failure::usage(format!("this checkout has no commit {base}"), fix));
        };
        let scratch = private_folder()?;
        let root = export(&self.repository, &commit, scratch.path()).await?;
        Ok((Self { root, ..self.clone() }, scratch))
    }

    pub fn has_remote(&self, url: &str) -> bool {
        self.remotes.contains(&normalised(url))
    }

    pub fn stands_for(&self, revision: &Revision) -> bool {
        match revision {
            Revision::Head => true,
            Revision::Named(name) => self.branches.contains(name),
            Revision::Range(_) => false,
        }
    }

    pub async fn resolve(&self, name: &str) -> Option<String> {
        ask(&self.repository, &["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{name}^{{commit}}")])
            .await
    }

    /// That of a commit or a tag, if the checkout has it. A branch may have moved on the server.
    pub async fn commit_of(&self, revision: &Revision) -> Option<String> {
        let Revision::Named(name) = revision else { return None };
        self.resolve(&if is_a_commit(name) { name.clone() } else { format!("refs/tags/{name}") }).await
    }

    /// Whether `later` is `commit` or comes after it. `None` where the checkout cannot tell, even after a fetch.
    pub async fn is_at_or_after(&self, later: &str, commit: &str) -> Option<bool> {
        for own in [later, commit] {
            if self.resolve(own).await.is_none() {
                ask(&self.repository, &["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "origin", own]).await;
            }
        }
        let (later, commit) = (self.resolve(later).await?, self.resolve(commit).await?);
        // A shallow checkout may see no history that the two share.
        Some(ask(&self.repository, &["merge-base", &later, &commit]).await? == commit)
    }

    /// A path of the working tree, among the files that are read.
    pub fn counterpart_of(&self, path: &Path) -> PathBuf {
        let within =
            || Some(path.canonicalize().ok()?.strip_prefix(self.repository.canonicalize().ok()?).ok()?.to_owned());
        within().filter(|_| self.root != self.repository).map_or_else(|| path.into(), |within| self.root.join(within))
    }
}
