//! The shape of `ashore.yaml`. Its JSON Schema is made from these types, and their comments are what an editor shows.

use std::{collections::BTreeMap, num::NonZeroUsize};

#[cfg(test)]
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

/// An Ashore stack: steps that run in order, each healthy before those that need it start.
#[derive(Deserialize)]
#[cfg_attr(test, derive(JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct StackFile {
    /// The name of the app.
    pub name: String,
    /// Where the app's record goes, and the objects that name no namespace.
    pub namespace: Option<String>,
    /// Heed Argo CD's sync waves and hooks in each step's manifests.
    #[serde(default)]
    pub argocd: bool,
    /// Variables for templates and expressions.
    #[serde(default)]
    pub vars: Map<String, Value>,
    /// One is chosen with --env.
    #[serde(default)]
    pub environments: BTreeMap<String, Environment>,
    /// What `ashore promote` takes from one environment to the next.
    pub promote: Option<Promote>,
    pub steps: Vec<Step>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Promote {
    /// The variables of --var that travel. Without this, all do but for secrets.
    pub vars: Vec<String>,
}

#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Preview {
    /// How long after its last deploy `ashore delete --expired` removes it, such as 3d.
    pub lifetime: Text,
}

#[derive(Clone, Default, Deserialize)]
#[cfg_attr(test, derive(JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Environment {
    /// The only context of the kubeconfig that this environment may be deployed to.
    pub context: Option<String>,
    /// The Docker engine of its Compose steps, in place of DOCKER_HOST: ssh://deploy@web-1.
    pub docker_host: Option<String>,
    /// In place of the stack's own. It may be a template, such as pr-{{pr}}.
    pub namespace: Option<String>,
    /// Marks it as a preview: its namespace is made for it, and a delete takes its data and that namespace.
    pub preview: Option<Preview>,
    /// Merged over the stack's own.
    #[serde(default)]
    pub vars: Map<String, Value>,
    /// Files of variables, which may be encrypted with SOPS. They are merged over `vars`.
    #[serde(default)]
    pub var_files: Vec<String>,
    /// The clusters or tenants that it is deployed to, by name. Each has its own record and lock.
    pub targets: Option<BTreeMap<String, Target>>,
    /// The order of the targets. Without it they go one by one, as they are written.
    pub waves: Option<Vec<Wave>>,
    /// How many targets of a wave are deployed at once. The default is 10.
    pub parallel: Option<NonZeroUsize>,
}

/// What differs from its environment.
#[derive(Clone, Default, Deserialize)]
#[cfg_attr(test, derive(JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Target {
    /// The only context of the kubeconfig that this target may be deployed to.
    pub context: Option<String>,
    /// The Docker engine of its Compose steps, in place of DOCKER_HOST: ssh://deploy@web-1.
    pub docker_host: Option<String>,
    pub namespace: Option<String>,
    /// Merged over the environment's, and over its `var_files`.
    #[serde(default)]
    pub vars: Map<String, Value>,
    /// Files of variables, which may be encrypted with SOPS. They are merged over `vars`.
    #[serde(default)]
    pub var_files: Vec<String>,
}

/// Targets that are deployed side by side, and must all be well before the next wave starts.
#[derive(Clone, Default, Deserialize)]
#[cfg_attr(test, derive(JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Wave {
    /// For --until-wave and the report, in place of its number.
    pub name: Option<String>,
    pub targets: Vec<String>,
    /// In place of the environment's.
    pub parallel: Option<NonZeroUsize>,
    /// How long its targets are watched once they are healthy, such as 10m.
    pub bake: Option<Text>,
    /// Steps that must pass on each target, at the start of the bake, through it and at its end.
    #[serde(default)]
    pub gate: Vec<Step>,
    /// How often the gate is run. The default is 30s, or a quarter of a shorter bake.
    pub every: Option<Text>,
    /// Ask before it starts.
    #[serde(default)]
    pub confirm: bool,
}

/// It has one source. Its strings are templates, except for its name and its expressions.
#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Step {
    /// For --only, and for the report.
    pub name: Option<String>,
    #[serde(default)]
    pub state: State,
    /// The steps that must be done before it. Without this, all those above it.
    pub needs: Option<Vec<String>>,
    /// Such as 10m. In place of --timeout.
    pub timeout: Option<Text>,
    /// In place of the stack's.
    pub namespace: Option<String>,
    /// Inline text, an inline object, or a file, template, folder, kustomization or https URL.
    pub manifest: Option<Value>,
    /// The folder of a kustomization.
    pub kustomize: Option<String>,
    /// Lets that kustomization have Helm render charts.
    #[serde(default)]
    pub enable_helm: bool,
    pub helm: Option<Helm>,
    pub helmfile: Option<Helmfile>,
    pub compose: Option<Compose>,
    /// A smoke test from inside the cluster.
    pub probe: Option<Probe>,
    /// A query to Prometheus, and a condition on its answer.
    pub metric: Option<Metric>,
    /// A program and its arguments, run in the stack file's folder with no shell. A plan skips it.
    pub run: Option<Vec<Text>>,
    /// Objects on the cluster, written as for kubectl: service/db, or pods with a selector.
    pub resource: Option<String>,
    /// A label selector for `resource`.
    pub selector: Option<String>,
    /// Labels to set on `resource`. A null removes one.
    pub labels: Option<BTreeMap<String, Option<Text>>>,
    /// What else to wait for before the next step.
    pub wait_for: Option<WaitFor>,
    /// A name for the result: NAME.object, NAME.objects, NAME.found, NAME.changed, NAME.ok and NAME.skipped; after run, also NAME.stdout and NAME.exitCode.
    pub save: Option<String>,
    /// CEL. The step runs only if it holds.
    pub when: Option<Text>,
    /// A list, or CEL that gives one. The step runs once for each `item`.
    pub items: Option<Value>,
    /// CEL over `result`, which alone decides whether the step has failed.
    pub failed_when: Option<Text>,
    /// CEL over `result`, which alone decides whether the step has changed anything.
    pub changed_when: Option<Text>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(JsonSchema))]
#[serde(rename_all = "lowercase")]
pub(crate) enum State {
    /// Deploy it.
    #[default]
    Present,
    /// Delete it.
    Absent,
    /// Read it, for `save`.
    Fetched,
}

/// A Helm release.
#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Helm {
    /// A folder, an archive, an oci:// URL, repo/name, or a name in `repo`. An absent release needs none.
    pub chart: Option<String>,
    /// The URL of the repository that has the chart.
    pub repo: Option<String>,
    /// Reach an oci:// registry without TLS.
    #[serde(default)]
    pub plain_http: bool,
    /// Fetch the dependencies that the chart lacks, at the versions in its Chart.lock.
    #[serde(default)]
    pub dependency_update: bool,
    pub release: String,
    pub version: Option<Text>,
    /// In place of the step's.
    pub namespace: Option<String>,
    /// Values, or a list of values and of values files, which may be encrypted with SOPS.
    #[serde(default)]
    pub values: ValuesList,
    /// Values over those of the files. A key may be a dotted path.
    #[serde(default)]
    pub set: Map<String, Value>,
    /// Sets image.repository and image.tag.
    pub image: Option<String>,
}

#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(JsonSchema))]
#[serde(untagged, expecting = "write a map of values, or a list of files and such maps")]
pub(crate) enum ValuesList {
    List(Vec<Values>),
    #[cfg_attr(test, schemars(with = "Map<String, Value>"))]
    One(#[serde(deserialize_with = "inline")] Values),
}

#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(JsonSchema))]
#[serde(untagged)]
pub(crate) enum Values {
    File(String),
    Inline(Map<String, Value>),
}

fn inline<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Values, D::Error> {
    Map::deserialize(deserializer).map(Values::Inline)
}

impl Default for ValuesList {
    fn default() -> Self {
        Self::List(Vec::new())
    }
}

impl ValuesList {
    pub fn items(&self) -> &[Values] {
        match self {
            Self::List(items) => items,
            Self::One(only) => std::slice::from_ref(only),
        }
    }
}

impl Values {
    pub fn path(&self) -> Option<&str> {
        if let Self::File(path) = self { Some(path) } else { None }
    }
}

#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(JsonSchema))]
#[serde(untagged, deny_unknown_fields, expecting = "write a path, or a map of file, environment and selectors")]
pub(crate) enum Helmfile {
    Path(String),
    Chosen {
        file: String,
        environment: Option<String>,
        #[serde(default)]
        selectors: Vec<String>,
    },
}

#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(JsonSchema))]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "write a path, or a map of files, project, env_files, profiles and images"
)]
pub(crate) enum Compose {
    Path(String),
    Chosen {
        files: Vec<String>,
        /// In place of the name that Compose would choose.
        project: Option<String>,
        #[serde(default)]
        env_files: Vec<String>,
        #[serde(default)]
        profiles: Vec<String>,
        /// Each is SERVICE=REF, or a bare REF that sets IMAGE.
        #[serde(default)]
        images: Vec<String>,
    },
}

#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(JsonSchema))]
#[serde(untagged, deny_unknown_fields, expecting = "write a URL, or a map of url or command, and image and ca")]
pub(crate) enum Probe {
    Url(String),
    OfUrl { url: String, image: Option<String>, ca: Option<String> },
    OfCommand { command: Vec<Text>, image: Option<String>, ca: Option<String> },
}

/// It has a url or a service.
#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Metric {
    /// The root of Prometheus's API, as this machine reaches it.
    pub url: Option<String>,
    /// Sent to `url`, such as Authorization. Their values are masked.
    #[serde(default)]
    pub headers: BTreeMap<String, Text>,
    /// [NAMESPACE/][https:]NAME:PORT, reached through the API server.
    pub service: Option<String>,
    /// The root of the API on `service`, if that is not /.
    pub path: Option<String>,
    /// PromQL that gives an instant vector or a scalar.
    pub query: String,
    /// CEL over `value` and `labels`, which must hold for every series.
    pub condition: String,
}

#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct WaitFor {
    pub kind: String,
    pub name: Option<String>,
    /// A label selector.
    pub selector: Option<String>,
    /// In place of the step's.
    pub namespace: Option<String>,
    /// condition=Ready, jsonpath={.status.phase}=Running, create or delete. With none, until it is healthy.
    #[serde(rename = "for")]
    pub condition: Option<String>,
    /// Such as 300s. In place of --timeout.
    pub timeout: Option<Text>,
}

#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(JsonSchema))]
#[serde(untagged, expecting = "write a string")]
pub(crate) enum Text {
    Words(String),
    Number(serde_json::Number),
    Flag(bool),
}

impl std::fmt::Display for Text {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Words(words) => words.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Flag(flag) => flag.fmt(f),
        }
    }
}

pub(crate) const SOURCES: [&str; 9] =
    ["manifest", "kustomize", "helm", "helmfile", "compose", "probe", "metric", "resource", "run"];
/// The fields of a step that are CEL.
pub(crate) const EXPRESSIONS: [&str; 4] = ["when", "items", "failed_when", "changed_when"];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_published_schema_is_that_of_the_types() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/stack.schema.json");
        let schema = schemars::schema_for!(StackFile).to_value();
        if std::env::var_os("UPDATE_SCHEMA").is_some() {
            std::fs::write(path, format!("{schema:#}\n")).unwrap();
        }
        let published: Value = serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
        assert_eq!(published, schema, "run: UPDATE_SCHEMA=1 cargo test -p ashore-stack");
    }
}
