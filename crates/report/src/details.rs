//! The fields of the report that only some commands or sources have.

use std::{collections::BTreeMap, fmt};

use serde::Serialize;
use serde_json::Value;

use crate::{
    Code, Ends,
    provenance::{Artifacts, Inputs, RecordedFinding, Stamp},
};

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Details {
    /// The commit that a plan compares with, in place of a cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rolled_back_to: Option<u64>,
    /// The release that is the whole of the run.
    #[serde(flatten)]
    pub lone_release: Option<ReleaseState>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub releases: Vec<ReleaseReport>,
    /// The namespace and name of each release, in the order for `releases`. Those that run side by side end in any.
    #[serde(skip)]
    pub release_order: Vec<(String, String)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub timeline: Vec<Timeline>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<Vec<StepReport>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revisions: Option<Vec<RevisionReport>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub apps: Option<Vec<AppReport>>,
    /// The two revisions that `diff` compared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compared: Option<Compared>,
    /// Whether `history` was asked for one revision, whole.
    #[serde(skip)]
    pub is_one_revision: bool,
    /// What `diff` found of two environments, beside their objects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub versions: Option<Versions>,
    /// The apps that `status --drift` compared with their records.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drift: Option<Vec<AppDrift>>,
    #[serde(flatten)]
    pub fetched: Option<Fetched>,
    #[serde(flatten)]
    pub forwarded: Option<Forwarded>,
    #[serde(flatten)]
    pub secret: Option<SecretValue>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub probes: Vec<ProbeReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub images: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paths: Option<BTreeMap<&'static str, String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explanations: Option<Vec<Explanation>>,
    /// The `why` command that explains what `status` found.
    #[serde(skip)]
    pub explained_by: Option<String>,
}

/// A code's entry in the manual.
#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    pub code: Code,
    pub ends: Ends,
    /// The same in words.
    #[serde(skip)]
    pub timing: String,
    pub meaning: String,
    pub fix: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct ReleaseState {
    pub release: String,
    pub namespace: String,
    /// Helm's own word, or `absent`.
    pub status: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct ReleaseReport {
    #[serde(flatten)]
    pub state: ReleaseState,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// The chart's NOTES, after a deploy that made a revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notes: Option<String>,
    /// Whether it is deployed, or rightly gone.
    #[serde(skip)]
    pub is_settled: bool,
}

/// How a step ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Ending {
    Done,
    Skipped,
    /// In a plan: it depends on what an earlier step has yet to do.
    Deferred,
    Failed,
    /// It failed, and its `failed_when` let the run go on.
    Tolerated,
    Unreached,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StepReport {
    pub name: String,
    pub outcome: Ending,
    pub changed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub rolled_back: bool,
}

/// How a revision, or one of its units, came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// Being deployed, unless the run was killed.
    Pending,
    /// Written, and not proven.
    Unverified,
    Healthy,
    Failed,
    Interrupted,
    /// Only a Helm release has such a revision.
    Uninstalled,
}

/// How a revision stands with the bake and the gate of its wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Bake {
    Due,
    Passed,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RevisionReport {
    pub revision: u64,
    pub outcome: Outcome,
    pub time: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// Absent where Helm or an earlier release made it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inputs: Option<Inputs>,
    /// The last run that found it in place and healthy, from another commit or with other inputs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confirmed: Option<Stamp>,
    #[serde(flatten)]
    pub artifacts: Artifacts,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<RecordedFinding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollback_to: Option<u64>,
    /// Whether a later revision has gone back past it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub rolled_back: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub serving: Option<crate::ServingEvidence>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bake: Option<Bake>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bake_error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub objects: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<PartReport>,
    #[serde(flatten)]
    pub helm: Option<HelmRevision>,
}

impl RevisionReport {
    /// For a list of apps.
    pub fn in_brief(self) -> Self {
        Self { objects: None, steps: Vec::new(), artifacts: Artifacts::default(), findings: Vec::new(), ..self }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Versions {
    /// The names of the environments.
    pub from: String,
    pub to: String,
    pub rows: Vec<VersionRow>,
}

/// The commit, a variable, a chart or an image, in each of two environments.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct VersionRow {
    pub what: String,
    pub from: Option<String>,
    pub to: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct AppDrift {
    pub app: String,
    /// Empty on Docker.
    pub namespace: String,
    pub revision: u64,
    /// Those that differ from the revision.
    pub objects: Vec<String>,
}

/// What a step had deployed at one revision.
#[derive(Clone, Debug, Serialize)]
pub struct PartReport {
    pub name: String,
    pub outcome: Outcome,
    /// Whether it differs from the revision before.
    pub changed: bool,
    /// The Helm release or the Compose project, as `Kind/name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deploys: Option<String>,
}

/// A revision in Helm's own words.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct HelmRevision {
    pub status: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart: Option<String>,
    pub description: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct AppReport {
    pub name: String,
    pub namespace: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub objects: Option<usize>,
    /// Present for a preview.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires: Option<jiff::Timestamp>,
    /// Absent for an app that is deleted but for its data.
    #[serde(flatten)]
    pub last: Option<RevisionReport>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Compared {
    pub from: u64,
    pub to: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Fetched {
    pub found: bool,
    pub items: Vec<Value>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Forwarded {
    pub url: String,
    pub urls: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<u8>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SecretValue {
    pub base64: String,
    /// Absent if it is not text.
    pub value: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ProbeReport {
    pub output: String,
    pub exit_code: Option<i64>,
    #[serde(flatten)]
    pub request: Option<RequestReport>,
}

/// How far a probe's request got.
#[derive(Clone, Debug, Serialize)]
pub struct RequestReport {
    pub url: String,
    pub dns: Passage,
    pub tcp: Passage,
    pub tls: Passage,
    pub http: Passage,
    pub status: Option<u64>,
    pub seconds: f64,
    pub address: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Passage {
    Ok,
    Failed,
    Skipped,
}

impl Details {
    /// Replaces what was said of the same release earlier in the run.
    pub fn set_release(&mut self, report: ReleaseReport) {
        let place = |known: &ReleaseReport| (known.state.release.clone(), known.state.namespace.clone());
        match self.releases.iter_mut().find(|known| place(known) == place(&report)) {
            Some(known) => *known = report,
            None => {
                let rank = self.rank_of(&report.state);
                let position = self.releases.partition_point(|known| self.rank_of(&known.state) <= rank);
                self.releases.insert(position, report);
            }
        }
    }

    fn rank_of(&self, state: &ReleaseState) -> usize {
        let is_it = |(namespace, name): &(String, String)| *namespace == state.namespace && *name == state.release;
        self.release_order.iter().position(is_it).unwrap_or(usize::MAX)
    }

    /// Each text that may repeat a secret.
    pub(crate) fn texts(&mut self) -> Vec<&mut String> {
        let mut texts = Vec::new();
        for ReleaseReport { chart, command, notes, .. } in &mut self.releases {
            texts.extend(chart.iter_mut().chain(command).chain(notes));
        }
        texts.extend(self.steps.iter_mut().flatten().map(|step| &mut step.name));
        let last = self.apps.iter_mut().flatten().flat_map(|app| &mut app.last);
        for RevisionReport { steps, helm, inputs, confirmed, .. } in self.revisions.iter_mut().flatten().chain(last) {
            for inputs in inputs.iter_mut().chain(confirmed.iter_mut().map(|stamp| &mut stamp.inputs)) {
                texts.extend(inputs.vars.values_mut().flatten());
            }
            texts.extend(steps.iter_mut().map(|step| &mut step.name));
            texts.extend(helm.iter_mut().map(|helm| &mut helm.description));
        }
        for ProbeReport { output, request, .. } in &mut self.probes {
            texts.extend(request.iter_mut().map(|request| &mut request.url).chain([output]));
        }
        texts.extend(self.images.iter_mut().flatten());
        for VersionRow { from, to, .. } in self.versions.iter_mut().flat_map(|versions| &mut versions.rows) {
            texts.extend(from.iter_mut().chain(to));
        }
        texts
    }
}

/// The seconds that a workload's slowest new pod spent on each stage.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Timeline {
    pub object: String,
    pub namespace: String,
    pub pod: String,
    pub scheduling: u64,
    pub pulling: u64,
    /// Its volumes, its sandbox and its init containers.
    pub starting: u64,
    /// For a pod that ends, running.
    pub becoming_ready: u64,
}

impl Timeline {
    pub fn total(&self) -> u64 {
        self.scheduling + self.pulling + self.starting + self.becoming_ready
    }
}
