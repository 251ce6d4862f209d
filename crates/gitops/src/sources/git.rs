//! The files of a commit, which are kept in the cache under its name.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use ashore_report::{Code, Failure};
use ashore_system::{
    cache_folder,
    git::{export, git, is_a_commit},
};
use tempfile::TempDir;

use super::version_range::highest;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Revision {
    /// The default branch.
    Head,
    /// A branch, a tag or a commit.
    Named(String),
    /// The highest tag that fits.
    Range(String),
}

impl Revision {
    /// As Argo CD's `targetRevision` has it.
    pub fn parse(text: &str) -> Self {
        match text {
            "" | "HEAD" => Self::Head,
            _ if text.contains(['*', '<', '>', '^', '~']) || text.ends_with(".x") => Self::Range(text.into()),
            _ => Self::Named(text.trim_start_matches("refs/heads/").into()),
        }
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if let Self::Named(text) | Self::Range(text) = self { text } else { "HEAD" })
    }
}

/// A folder of the cache, and a temporary one beside it, from which [`keep`] moves it there whole.
pub(super) fn cache_entry(kind: &str, name: &str) -> Result<(PathBuf, TempDir), Failure> {
    let parent = cache_folder()?.join(kind);
    let staging = std::fs::create_dir_all(&parent).and_then(|()| tempfile::tempdir_in(&parent));
    let staging = staging.map_err(|error| cannot_write(&parent, &error))?;
    Ok((parent.join(name), staging))
}

pub(super) fn keep(staged: &Path, entry: &Path) -> Result<PathBuf, Failure> {
    match std::fs::rename(staged, entry) {
        // Another run may have been quicker.
        Err(error) if !entry.exists() => Err(cannot_write(entry, &error)),
        _ => Ok(entry.into()),
    }
}

fn cannot_write(path: &Path, error: &std::io::Error) -> Failure {
    Failure::usage(format!("{} cannot be written: {error}", path.display()), "set ASHORE_CACHE_DIR")
}

pub(super) async fn cached_files(repository: &Path, commit: &str) -> Result<PathBuf, Failure> {
    let (entry, staging) = cache_entry("git", commit)?;
    if entry.is_dir() { Ok(entry) } else { keep(&export(repository, commit, staging.path()).await?, &entry) }
}

/// The commit of `revision` among the lines of `git ls-remote`.
fn resolve<'a>(listing: &'a str, revision: &Revision) -> Option<&'a str> {
    let refs: Vec<_> = listing.lines().filter_map(|line| line.split_once('\t')).collect();
    let name = match revision {
        Revision::Head => "HEAD",
        Revision::Named(name) => name,
        Revision::Range(range) => highest(refs.iter().filter_map(|(_, name)| name.strip_prefix("refs/tags/")), range)?,
    };
    let wanted = [
        format!("{name}^{{}}"),
        name.into(),
        format!("refs/heads/{name}"),
        format!("refs/tags/{name}^{{}}"),
        format!("refs/tags/{name}"),
    ];
    wanted.iter().find_map(|wanted| refs.iter().find(|(_, own)| own == wanted)).map(|(commit, _)| *commit)
}

/// The files of another repository, with the user's own login.
pub(super) async fn fetch(url: &str, revision: &Revision) -> Result<PathBuf, Failure> {
    let is_remote = ["https://", "http://", "ssh://"].iter().any(|scheme| url.starts_with(scheme))
        || (!url.contains("://")
            && !url.contains("::")
            && url.split_once(':').is_some_and(|(host, _)| host.contains('@')));
    if !is_remote {
        return Err(Failure::new(
            Code::UnreadableSource,
            format!("{url} is not an https or ssh URL"),
            "correct it, or map it with --source",
        ));
    }
    let named_commit = Some(revision.to_string()).filter(|text| is_a_commit(text));
    let (entry, staging) = cache_entry("git", named_commit.as_deref().unwrap_or("none"))?;
    if named_commit.is_some() && entry.is_dir() {
        return Ok(entry);
    }
    let failure = |error: ashore_system::ProgramError| {
        let fix = format!("check the URL and your login; to read it from a folder, pass --source {url}=FOLDER");
        let finding = error.finding(&format!("fetch {url}"));
        Failure::from(if finding.code == Code::MissingProgram {
            finding
        } else {
            ashore_report::Finding { fix, ..finding }
        })
    };
    let clone = staging.path();
    git(clone).args(["init", "--quiet"]).output().await.map_err(failure)?;
    let listing = git(clone).args(["ls-remote", "--", url]).text().await.map_err(failure)?;
    let Some(commit) = resolve(&listing, revision).filter(|own| is_a_commit(own)).map(str::to_owned).or(named_commit)
    else {
        return Err(Failure::new(
            Code::UnreadableSource,
            format!("{url} has no branch or tag {revision}"),
            "correct the revision, or push it",
        ));
    };
    if !entry.with_file_name(&commit).is_dir() {
        // A server gives a commit only by its whole name.
        let wanted = if commit.len() >= 40 {
            ["--depth=1", "--", url, &commit]
        } else {
            ["--tags", "--", url, "refs/heads/*:refs/remotes/all/*"]
        };
        git(clone).args(["fetch", "--quiet"]).args(wanted).output().await.map_err(failure)?;
    }
    cached_files(clone, &commit).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_revision_is_a_branch_a_tag_or_the_highest_tag_in_a_range() {
        let listing = "h\tHEAD\nm\trefs/heads/main\na\trefs/tags/v1.2.0\nb\trefs/tags/v1.10.0\nc\trefs/tags/v1.10.0^{}\nd\trefs/tags/2.0.0\ne\trefs/tags/2.1.0-rc.1";
        for (written, commit) in [
            ("", Some("h")),
            ("refs/heads/main", Some("m")),
            ("v1.10.0", Some("c")),
            ("1.x", Some("c")),
            (">= 1.0.0 <1.5.0", Some("a")),
            ("*", Some("d")),
            ("^3 || ~1.2", Some("a")),
            ("release", None),
        ] {
            assert_eq!(resolve(listing, &Revision::parse(written)), commit, "{written}");
        }
    }
}
