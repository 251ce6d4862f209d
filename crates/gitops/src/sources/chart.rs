//! Charts from repositories and registries. One with an exact version is fetched once, and then kept in the cache.

use std::path::{Path, PathBuf};

use ashore_engine::Hasher;
use ashore_helm::{Chart, pull};
use ashore_report::{Code, Failure};
use ashore_syntax::Json;
use serde_json::{Value, json};

use super::{
    git::{cache_entry, keep},
    version_range::highest,
};
use crate::app::not_expanded;

pub(crate) struct RemoteChart {
    pub repository: String,
    pub name: String,
    /// A version, a range or a digest.
    pub version: String,
    pub plain_http: bool,
}

impl RemoteChart {
    pub fn new(repository: &str, name: &str, version: &Value) -> Self {
        let version = if version.is_number() { version.to_string() } else { version.text().into() };
        let version = if version.is_empty() { "*".into() } else { version };
        Self { repository: repository.trim_end_matches('/').into(), name: name.into(), version, plain_http: false }
    }

    /// For a URL that ends in the chart's name.
    pub fn of_url(url: &str, version: &Value) -> Self {
        let (repository, name) = url.trim_end_matches('/').rsplit_once('/').unwrap_or_default();
        Self::new(repository, name, version)
    }

    pub fn url(&self) -> String {
        format!("{}/{}", self.repository, self.name)
    }

    pub fn at(self, url: &str) -> Self {
        Self { plain_http: self.plain_http, ..Self::of_url(url, &self.version.into()) }
    }

    /// `place` is its folder or its archive, or else the archives `place-VERSION.tgz` lie beside that.
    pub fn in_folder(&self, place: &Path) -> Result<PathBuf, Failure> {
        if place.is_file() || place.join("Chart.yaml").is_file() {
            return Ok(place.into());
        }
        let folder = Path::new(".").join(if place.is_dir() { place } else { place.parent().unwrap_or(place) });
        let files: Vec<_> = folder
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|own| own.file_name().to_string_lossy().into_owned())
            .collect();
        let prefix = format!("{}-", self.name);
        let versions = files.iter().filter_map(|name| name.strip_prefix(&prefix)?.strip_suffix(".tgz"));
        let found = highest(versions, &self.version).map(|version| folder.join(format!("{prefix}{version}.tgz")));
        found.ok_or_else(|| {
            let cause = format!("{} has no chart {} of version {}", folder.display(), self.name, self.version);
            Failure::new(Code::UnreadableSource, cause, "correct the version, or put its archive there")
        })
    }

    /// `written` is its URL as the app has it, which differs where there is a mirror.
    pub async fn fetch(&self, written: &str) -> Result<PathBuf, Failure> {
        if self.repository.is_empty() || self.repository.starts_with('@') || self.repository.starts_with("alias:") {
            let cause = format!("the chart {} is in a repository that has no URL here", self.name);
            return Err(not_expanded(cause, format!("pass --source {}=URL", self.repository), "").into());
        }
        let is_exact =
            self.version.starts_with("sha256:") || semver::Version::parse(self.version.trim_start_matches('v')).is_ok();
        let (entry, staging) =
            cache_entry("charts", &format!("{}.tgz", Hasher::of(&json!([self.url(), self.version]))))?;
        if is_exact && entry.is_file() {
            return Ok(entry);
        }
        let archive = pull(&self.for_helm(), staging.path()).await.map_err(|mut failure| {
            for finding in failure.findings.iter_mut().filter(|finding| finding.code != Code::MissingProgram) {
                let repository = written.rsplit_once('/').map_or(written, |(repository, _)| repository);
                finding.cause = format!("the chart {written} cannot be fetched at version {}", self.version);
                finding.fix =
                    format!("correct its name or its version, log in with Helm, or pass --source {repository}=MIRROR");
            }
            failure
        })?;
        keep(&archive, &entry)
    }

    fn for_helm(&self) -> Chart {
        let version = Some(self.version.clone());
        if self.repository.starts_with("http") && self.repository.contains("://") {
            return Chart {
                location: self.name.clone().into(),
                repository: Some(self.repository.clone()),
                version,
                ..Chart::default()
            };
        }
        // Argo CD writes a registry with no scheme.
        let url = format!("oci://{}", self.url().trim_start_matches("oci://"));
        let plain_http =
            self.plain_http || ["oci://localhost:", "oci://127.0.0.1:"].iter().any(|own| url.starts_with(own));
        match self.version.starts_with("sha256:") {
            true => Chart { location: format!("{url}@{}", self.version).into(), plain_http, ..Chart::default() },
            false => Chart { location: url.into(), version, plain_http, ..Chart::default() },
        }
    }
}
