//! Brings a chart and its dependencies to this machine.

use std::path::{Path, PathBuf};

use ashore_manifest::fence;
use ashore_report::{Code, Failure};
use ashore_system::Program;
use tempfile::TempDir;

use crate::{Chart, contents::Contents, copy, dependencies, fingerprint::Fingerprint, login, scratch};

pub(crate) struct FetchedChart {
    /// What Helm is given.
    pub path: PathBuf,
    pub contents: Contents,
    /// Absent where Helm reads the user's own files.
    pub folder: Option<TempDir>,
    /// That of its manifest, if it is from a registry.
    oci_digest: Option<String>,
}

impl FetchedChart {
    /// The one that its registry or the index of its repository shows. For a folder, one of its files.
    pub fn digest(&self) -> String {
        let of_the_files = || {
            let mut files = Fingerprint::default();
            self.contents.add_to(&mut files);
            Fingerprint::of(files)
        };
        let own = || std::fs::read(&self.path).map_or_else(|_| of_the_files(), Fingerprint::of);
        self.oci_digest.clone().unwrap_or_else(|| format!("sha256:{}", hex::encode(own())))
    }

    /// With `is_pinned` a local chart is copied, so that later edits do not reach it.
    pub async fn new(release: &str, chart: &Chart, is_pinned: bool) -> Result<Self, Failure> {
        let read = |path: &Path, shown: &Path| {
            Contents::read_as(path, shown).map_err(|error| {
                let cause = format!("the chart {} cannot be read: {error}", chart.location.display());
                Failure::new(Code::UnreadableSource, cause, "make the archive again with: helm package")
            })
        };
        if chart.repository.is_some() || !chart.location.exists() {
            fence::forbid("the chart would be downloaded")?;
            let folder = scratch::folder()?;
            let (path, oci_digest) = pull_with_digest(chart, folder.path()).await?;
            return Ok(Self { contents: read(&path, &path)?, path, folder: Some(folder), oci_digest });
        }
        fence::check_tree(&chart.location)?;
        let original = as_argument(&chart.location);
        if chart.verifies {
            verify(chart, &original, release).await?;
        }
        let contents = read(&original, &original)?;
        let cannot_copy = |error: std::io::Error| {
            let cause = format!("the chart {} cannot be copied: {error}", original.display());
            let fix = "make its files readable, or name the folder that is in the way in its .helmignore";
            Failure::new(Code::UnreadableSource, cause, fix)
        };
        let is_a_build = |version: &&String| {
            version.split_once('+').is_some_and(|(own, _)| {
                contents.metadata["version"]
                    .as_str()
                    .is_some_and(|version| version.trim_start_matches('v') == own.trim_start_matches('v'))
            })
        };
        if let Some(version) = chart.deployed_version.as_ref().filter(is_a_build).filter(|_| !contents.is_a_folder) {
            let folder = scratch::folder()?;
            let path =
                copy::with_version(&original, &contents.metadata, version, folder.path()).map_err(cannot_copy)?;
            return Ok(Self { contents, path, folder: Some(folder), oci_digest: None });
        }
        let needs_dependencies = dependencies::are_needed(chart, &contents);
        if !needs_dependencies && !is_pinned && chart.added_dependencies.is_empty() {
            return Ok(Self { path: original, contents, folder: None, oci_digest: None });
        }
        let folder = scratch::folder()?;
        let path = if needs_dependencies {
            dependencies::build(chart, &contents, folder.path()).await?
        } else {
            copy::with_dependencies(&original, &chart.added_dependencies, folder.path()).map_err(cannot_copy)?
        };
        // Findings are to point at the user's own files, and not at their copies.
        Ok(Self { contents: read(&path, &original)?, path, folder: Some(folder), oci_digest: None })
    }
}

fn as_argument(location: &Path) -> PathBuf {
    if location.to_string_lossy().starts_with('-') { Path::new(".").join(location) } else { location.into() }
}

/// Downloads `chart` into `folder`, and returns the path of its archive.
pub async fn pull(chart: &Chart, folder: &Path) -> Result<PathBuf, Failure> {
    Ok(pull_with_digest(chart, folder).await?.0)
}

async fn pull_with_digest(chart: &Chart, folder: &Path) -> Result<(PathBuf, Option<String>), Failure> {
    let logins = scratch::folder()?;
    let helm = match &chart.login {
        Some(own) => login::pull_command(chart, own, logins.path()).await?,
        None => {
            Program::new("helm").args(["pull"]).args([as_argument(&chart.location)]).each("--repo", &chart.repository)
        }
    };
    let helm = helm
        .each("--version", &chart.version)
        .flag_if(chart.plain_http, "--plain-http")
        .flag_if(chart.verifies, "--verify")
        .each("--keyring", &chart.keyring)
        .private_args(&chart.fetch_flags);
    let verb = if chart.verifies { "fetch and verify" } else { "fetch" };
    let what = format!("{verb} the chart {}", chart.location.display());
    let said = helm.each("--destination", [folder]).all_text().await;
    let said = said.map_err(|error| error.failure(&what).into_bad_input())?;
    let digest = said.lines().find_map(|line| line.strip_prefix("Digest: ")).map(|digest| digest.trim().to_owned());
    let mut found = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let archive = found.find(|path| path.extension().is_none_or(|extension| extension != "prov")).ok_or_else(|| {
        Failure::new(Code::ProgramFailed, format!("could not {what}: Helm left no archive"), "try it with: helm pull")
    })?;
    Ok((archive, digest))
}

async fn verify(chart: &Chart, path: &Path, release: &str) -> Result<(), Failure> {
    if path.is_dir() {
        return Err(Failure::usage(
            format!("release {release} is to be verified, and a chart that is a folder or is patched has no signature"),
            "use a signed archive with no patches, or do not ask to verify that release",
        ));
    }
    let helm = Program::new("helm").args(["verify"]).args([path]).each("--keyring", &chart.keyring);
    let what = format!("verify the chart {}", chart.location.display());
    helm.output().await.map(drop).map_err(|error| error.failure(&what).into_bad_input())
}
