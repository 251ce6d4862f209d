//! The sources of a promoted commit.

use std::path::{Path, PathBuf};

use ashore_report::{Code, Failure};
use ashore_system::{
    git::{WorkingTree, export},
    link, private_folder,
};
use tempfile::TempDir;

pub(super) struct Sources {
    pub stack_file: PathBuf,
    /// The root of the commit's copy, and the folder that holds it.
    copy: Option<(PathBuf, TempDir)>,
}

impl Sources {
    /// The user's own checkout if it is just that commit, and else a copy. The checkout is never changed.
    pub async fn at(commit: Option<&str>, stack_file: PathBuf) -> Result<Self, Failure> {
        let Some(commit) = commit else { return Ok(Self { stack_file, copy: None }) };
        let lacks = |cause: String, fix: String| Failure::new(Code::NotPromotable, cause, fix).into_bad_input();
        let whole = stack_file.canonicalize().unwrap_or_default();
        let tree = WorkingTree::around(whole.parent().unwrap_or(&whole)).await.ok_or_else(|| {
            let cause =
                format!("{} is in no git repository, so commit {commit:.10} cannot be read", stack_file.display());
            lacks(cause, "promote from a clone of the repository, with git installed".into())
        })?;
        let changes = tree.changes(&[]).await.map_err(|error| error.failure("look at the checkout"))?;
        if tree.commit == commit && changes.iter().all(|change| change.is_ignored) {
            return Ok(Self { stack_file, copy: None });
        }
        if !tree.has_commit(commit).await {
            return Err(lacks(
                format!("this clone lacks commit {commit:.10}"),
                format!("run: git fetch origin {commit}"),
            ));
        }
        let folder = private_folder()?;
        let scratch = folder.path().canonicalize().unwrap_or_else(|_| folder.path().into());
        let files = export(&tree.root, commit, &scratch).await?;
        // Compose names a project after its folder, and `//` is where `.git` is.
        let root = scratch.join("checkout").join(tree.root.file_name().unwrap_or("root".as_ref()));
        let arrange = || {
            std::fs::create_dir(scratch.join("checkout"))?;
            std::fs::rename(&files, &root)?;
            std::fs::create_dir(root.join(".git"))
        };
        arrange().map_err(|error| Failure::usage(format!("the commit cannot be copied: {error}"), "check TMPDIR"))?;
        // What git ignores is this machine's own, such as a file of passwords.
        for change in changes.iter().filter(|change| change.is_ignored) {
            let path = root.join(change.path.components().collect::<PathBuf>());
            if !path.exists() && path.parent().is_some_and(Path::is_dir) {
                link(&tree.root.join(&change.path), &path)?;
            }
        }
        let copied = root.join(whole.strip_prefix(&tree.root).unwrap_or(&whole));
        if !copied.is_file() {
            let cause = format!("commit {commit:.10} has no {}", stack_file.display());
            return Err(lacks(
                cause,
                "deploy the --from environment from this stack file, and promote that revision".into(),
            ));
        }
        Ok(Self { stack_file: copied, copy: Some((root, folder)) })
    }

    pub fn temporary_root(&self) -> Option<PathBuf> {
        self.copy.as_ref().map(|(root, _)| root.clone())
    }
}
