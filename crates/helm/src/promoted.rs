//! Holds a release to the chart and the images that another environment has run.

use ashore_manifest::{SourceFile, pin_images, read_documents, to_yaml};
use ashore_report::{
    Code, Failure, Finding,
    provenance::{Artifacts, ChartSource, ChartVersion},
};

use crate::{Chart, Release, Revision};

impl Release {
    /// Where `chart` is downloaded from, without a login.
    pub(crate) fn source_of(&self, chart: &Chart) -> Option<ChartSource> {
        if let Some(entry) = self.entry() {
            return entry.chart_source.clone();
        }
        let location = match &chart.repository {
            Some(repository) => format!("{}/{}", repository.trim_end_matches('/'), chart.location.display()),
            None if chart.location.exists() => return None,
            None => chart.location.display().to_string(),
        };
        Some(ChartSource { location: without_login(&location), version: chart.version.clone() })
    }

    /// What the promoted revision got when it asked for the same.
    pub(crate) fn promoted_chart(&self, source: Option<&ChartSource>) -> Option<&ChartVersion> {
        self.promoted.as_ref()?.charts.iter().find(|chart| source.is_some() && chart.source.as_ref() == source)
    }
}

pub(crate) fn without_login(url: &str) -> String {
    let url = url.split('?').next().unwrap_or(url);
    let Some((scheme, rest)) = url.split_once("://") else { return url.into() };
    let login = rest.split('/').next().and_then(|authority| authority.rfind('@'));
    format!("{scheme}://{}", login.map_or(rest, |end| &rest[end + 1..]))
}

impl Chart {
    /// A registry can be asked for a digest, and a repository only for a version.
    pub(crate) fn pin_to(&mut self, promoted: &ChartVersion) {
        let written = self.location.to_string_lossy();
        match written.strip_prefix("oci://").and_then(|rest| rest.rsplit_once('/')) {
            Some((path, name)) => {
                let name = name.split([':', '@']).next().unwrap_or(name);
                (self.location, self.version) = (format!("oci://{path}/{name}@{}", promoted.digest).into(), None);
            }
            None if self.repository.is_some() || !self.location.exists() => {
                self.version = Some(promoted.version.clone())
            }
            None => {}
        }
    }
}

pub(crate) fn check_is_the_same(promoted: &ChartVersion, fetched: &ChartVersion) -> Result<(), Failure> {
    if promoted.digest == fetched.digest {
        return Ok(());
    }
    let cause = format!("chart {} is no longer what the promoted revision ran", promoted.name);
    let finding =
        Finding::new(Code::NotPromotable, cause, "deploy this chart in the first environment, and promote that");
    let line = |when: &str, chart: &ChartVersion| format!("{when}: version {}, {}", chart.version, chart.digest);
    Err(Failure::bad_input(vec![finding.quoting([line("then", promoted), line("now", fetched)])]))
}

impl Revision {
    /// The digests go into what Helm stores, so that a rollback has them too. Returns warnings.
    pub(crate) fn pin_images(&mut self, ran: &Artifacts) -> Vec<Finding> {
        let (mut warnings, mut unheeded) = (Vec::new(), Vec::new());
        let documents = self.manifest.split("\n---\n").map(|document| pinned(document, ran, &mut warnings));
        self.manifest = documents.collect::<Vec<_>>().join("\n---\n");
        for hook in &mut self.hooks {
            // A test's image seldom runs in a deploy.
            let is_a_test = hook.events == [crate::Event::Test];
            hook.manifest = pinned(&hook.manifest, ran, if is_a_test { &mut unheeded } else { &mut warnings });
        }
        warnings
    }
}

/// It keeps the comments at its head, which name its template.
fn pinned(text: &str, ran: &Artifacts, warnings: &mut Vec<Finding>) -> String {
    let documents: Result<Vec<_>, _> =
        read_documents(&SourceFile::new("", text), &mut Vec::new()).into_iter().collect();
    // What cannot be read is reported when the release is planned.
    let written: Vec<_> = documents.unwrap_or_default().into_iter().map(|document| document.value).collect();
    let mut objects = written.clone();
    warnings.extend(objects.iter_mut().flat_map(|object| pin_images(object, ran)));
    if objects == written {
        return text.into();
    }
    let head =
        text.split_inclusive('\n').take_while(|line| line.starts_with('#') || ["", "---"].contains(&line.trim()));
    head.collect::<String>() + &objects.iter().map(to_yaml).collect::<Vec<_>>().join("---\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_registry_is_asked_for_the_digest_and_a_repository_for_the_version() {
        let promoted =
            ChartVersion { name: "db".into(), version: "1.4.0".into(), digest: "sha256:a".into(), source: None };
        for (written, location, version) in [
            ("oci://host:5000/charts/db", "oci://host:5000/charts/db@sha256:a", None),
            ("oci://host/db:1.4.0", "oci://host/db@sha256:a", None),
            ("oci://host/db@sha256:a", "oci://host/db@sha256:a", None),
            ("repo/db", "repo/db", Some("1.4.0")),
        ] {
            let mut chart = Chart { location: written.into(), version: Some("^1".into()), ..Chart::default() };
            chart.pin_to(&promoted);
            assert_eq!((chart.location.to_str(), chart.version.as_deref()), (Some(location), version));
        }
    }

    #[test]
    fn a_source_is_stored_without_its_login() {
        assert_eq!(without_login("https://me:p@ss@host/db@1.tgz?token=a"), "https://host/db@1.tgz");
        assert_eq!(without_login("oci://host/db@sha256:a"), "oci://host/db@sha256:a");
    }
}
