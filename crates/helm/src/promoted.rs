//! Holds a release to the chart and the images that another environment has run.

use ashore_manifest::{SourceFile, pin_images, read_documents, to_yaml};
use ashore_report::{
    Code, Failure, Finding,
    provenance::{Artifacts, ChartSource, ChartVersion},
};

use ashore_system::sources::without_login;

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

    /// What the promoted revision got when it asked for the same, there or at a mirror.
    pub(crate) fn promoted_chart(&self, source: &ChartSource) -> Option<&ChartVersion> {
        let downloaded = || {
            self.promoted.iter().flat_map(|ran| &ran.charts).filter_map(|chart| Some((chart, chart.source.as_ref()?)))
        };
        let is_a_copy = |own: &ChartSource| {
            own.version == source.version && own.location.rsplit('/').next() == source.location.rsplit('/').next()
        };
        let found =
            downloaded().find(|(_, own)| *own == source).or_else(|| downloaded().find(|(_, own)| is_a_copy(own)));
        found.map(|(chart, _)| chart)
    }

    /// In a promotion: fails if the chart is not what the first environment ran. Returns a warning if that had none like it.
    pub(crate) fn check_promoted_chart(&self, fetched: &ChartVersion) -> Result<Option<Finding>, Failure> {
        let Some(ran) = &self.promoted else { return Ok(None) };
        let promoted = match &fetched.source {
            Some(source) => self.promoted_chart(source),
            // The commit has its files, and may not have its dependencies.
            None => {
                let mut namesakes = ran.charts.iter().filter(|own| own.source.is_none() && own.name == fetched.name);
                if namesakes.clone().any(|own| own.dependencies == fetched.dependencies) {
                    return Ok(None);
                }
                namesakes.next()
            }
        };
        match promoted {
            Some(promoted) if promoted.digest == fetched.digest => Ok(None),
            Some(promoted) => Err(has_changed(promoted, fetched)),
            None if fetched.source.is_none() => Ok(None),
            None => {
                let ChartVersion { name, version, .. } = fetched;
                let cause = format!(
                    "the revision that is promoted did not ask for chart {name} in this way, so {version} is deployed untried"
                );
                Ok(Some(Finding::new(
                    Code::NotPinned,
                    cause,
                    "if it should be the same chart, ask for the same version",
                )))
            }
        }
    }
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

fn has_changed(promoted: &ChartVersion, fetched: &ChartVersion) -> Failure {
    let cause = format!("chart {} is no longer what the promoted revision ran", promoted.name);
    let finding = Finding::new(
        Code::NotPromotable,
        cause,
        "deploy this chart in the --from environment, and promote that revision",
    );
    let line = |when: &str, ChartVersion { version, digest, dependencies, .. }: &ChartVersion| {
        let with: String = dependencies.iter().map(|own| format!(", with {own}")).collect();
        format!("{when}: version {version}, {digest}{with}")
    };
    Failure::bad_input(vec![finding.quoting([line("then", promoted), line("now", fetched)])])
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
        let promoted = ChartVersion {
            name: "db".into(),
            version: "1.4.0".into(),
            digest: "sha256:a".into(),
            dependencies: Vec::new(),
            source: None,
        };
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
}
