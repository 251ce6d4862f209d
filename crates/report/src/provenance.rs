//! Where a revision came from. A record keeps this, and `history` shows it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Code, Finding, Reporter};

const MOST_FINDINGS: usize = 5;
const MOST_LINES_OF_EVIDENCE: usize = 20;
const LONGEST_LINE: usize = 400;

/// When, by whom and from what a run deployed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub time: Timestamp,
    pub by: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    pub inputs: Inputs,
}

/// How the sources of a run stand in git.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checkout {
    pub commit: Option<String>,
    pub uncommitted: Vec<String>,
}

/// What a run was given beside its commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Inputs {
    /// The first few of its sources that the commit lacks, or has otherwise.
    pub uncommitted: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ci_run: Option<String>,
    /// For each source that is a URL, the SHA-256 of its text.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub downloads: BTreeMap<String, String>,
    /// Those of `--var`. The value is left out where it is secret, or may be.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub vars: BTreeMap<String, Option<String>>,
    /// Those of `--image`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
    /// The steps or the services of `--only`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub only: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub promoted_from: Option<PromotedFrom>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PromotedFrom {
    pub environment: String,
    pub revision: u64,
}

impl Inputs {
    /// A run learns of secrets as it reads its sources, so this is worth doing again at its end.
    pub fn forget_secrets(&mut self, reporter: &Reporter) {
        for (name, value) in &mut self.vars {
            value.take_if(|value| {
                crate::is_secret_setting(name, value) || !reporter.secrets_in(|| vec![value.as_str().into()]).is_empty()
            });
        }
    }
}

/// The charts and the images that a unit, or a whole revision, has run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Artifacts {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub charts: Vec<ChartVersion>,
    /// For each image, the digests that its containers ran. It has none if none ran, or if no registry has it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub image_digests: BTreeMap<String, BTreeSet<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChartVersion {
    pub name: String,
    pub version: String,
    /// That of its OCI manifest, of its archive, or of the files in its folder.
    pub digest: String,
    /// The name and the version of each subchart.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dependencies: Vec<String>,
    /// Absent for a chart among the user's own files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<ChartSource>,
}

/// A chart that is downloaded, as it is asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChartSource {
    pub location: String,
    /// It may be a range.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

impl Artifacts {
    /// `app:v2@sha256:…` is listed as `app:v2`, so that an image has one name before and after a promotion.
    pub fn add_image(&mut self, reference: &str, digests: impl IntoIterator<Item = String>) {
        let (name, own) = reference.split_once('@').map_or((reference, None), |(name, own)| (name, Some(own)));
        let has_a_tag = name.rsplit('/').next().is_some_and(|last| last.contains(':'));
        let known = self.image_digests.entry(if has_a_tag { name } else { reference }.into()).or_default();
        match own {
            Some(own) => _ = known.insert(own.into()),
            None => known.extend(digests),
        }
    }

    pub fn add(&mut self, other: &Self) {
        for chart in &other.charts {
            if !self.charts.contains(chart) {
                self.charts.push(chart.clone());
            }
        }
        for (image, digests) in &other.image_digests {
            self.image_digests.entry(image.clone()).or_default().extend(digests.iter().cloned());
        }
    }

    /// A Job that has completed may have no pod left to tell what it ran.
    pub fn fill_in_from(&mut self, earlier: &Self) {
        for (image, digests) in self.image_digests.iter_mut().filter(|(_, digests)| digests.is_empty()) {
            digests.extend(earlier.image_digests.get(image).into_iter().flatten().cloned());
        }
    }

    /// `reference` with the digest that ran under it. The error is a warning that it goes by its tag.
    pub fn pin(&self, reference: &str) -> Result<String, Box<Finding>> {
        if reference.contains('@') {
            return Ok(reference.into());
        }
        let (problem, fix) = match self.image_digests.get(reference).map(Vec::from_iter).as_deref() {
            Some([digest]) => return Ok(format!("{reference}@{digest}")),
            Some([]) => ("has no recorded digest", "if its tag can move, write its digest in the source"),
            Some(_) => (
                "ran as several builds",
                "give each build its own tag, deploy that to the --from environment, and promote again",
            ),
            None => (
                "did not run",
                "if it should be the same image, check which variables promote carries over (docs/promotion.md)",
            ),
        };
        let cause = format!("{reference} {problem} in the revision that is promoted, so it is deployed by its tag");
        Err(Finding::new(Code::NotPinned, cause, fix).into())
    }
}

/// An error that ended a revision, with its secrets masked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordedFinding {
    pub code: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object: Option<String>,
    pub cause: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    pub fix: String,
}

impl RecordedFinding {
    /// The first few errors. A record has little room, so their evidence is cut.
    pub fn all_of(findings: &[Finding], reporter: &Reporter) -> Vec<Self> {
        let record = |finding: &Finding| {
            let Finding { code, object, cause, evidence, source, fix, .. } = reporter.redacted(finding.clone());
            let evidence = evidence.iter().skip(evidence.len().saturating_sub(MOST_LINES_OF_EVIDENCE));
            Self {
                code: code.to_string(),
                object: object.map(|object| object.to_string()),
                cause,
                evidence: evidence.map(|line| line.chars().take(LONGEST_LINE).collect()).collect(),
                source: source.map(|source| source.to_string()),
                fix,
            }
        };
        findings.iter().filter(|finding| finding.is_error()).take(MOST_FINDINGS).map(record).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_is_pinned_only_to_the_one_digest_that_ran_under_its_tag() {
        let mut ran = Artifacts::default();
        for (reference, digests) in [
            ("app:v2", &["sha256:a"][..]),
            ("registry:5000/plain", &["sha256:b"]),
            ("promoted:v1@sha256:c", &["sha256:of-its-platform"]),
            ("registry:5000/exact@sha256:d", &[]),
            ("nightly:v1", &[]),
            ("moved:v1", &["sha256:e", "sha256:f"]),
        ] {
            ran.add_image(reference, digests.iter().map(ToString::to_string));
        }
        for (reference, pinned) in [
            ("app:v2", Some("app:v2@sha256:a")),
            ("app:v3", None),
            ("app:v2@sha256:own", Some("app:v2@sha256:own")),
            ("registry:5000/plain", Some("registry:5000/plain@sha256:b")),
            ("promoted:v1", Some("promoted:v1@sha256:c")),
            ("registry:5000/exact", None),
            ("nightly:v1", None),
            ("moved:v1", None),
        ] {
            assert_eq!(ran.pin(reference).ok().as_deref(), pinned, "{reference}");
        }
    }
}
