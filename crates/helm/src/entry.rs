//! One release of a helmfile. helmfile works out its chart and values, and runs its own hooks.

use std::path::{Path, PathBuf};

use ashore_cluster::{Cluster, Connection};
use ashore_manifest::SourceFile;
use ashore_report::{Code, Failure, Reporter, provenance::ChartSource};
use ashore_syntax::Json;
use ashore_system::Program;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Assignment, Chart, Paused, Place, SetFlag, Settings, Values,
    fingerprint::Fingerprint,
    flags::Purpose,
    helmfile_files::HelmfileFiles,
    patching, scratch, secret_refs,
    shim::{Answer, Call, HelmfileProcess, Task},
    values::content,
};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Helmfile {
    pub path: PathBuf,
    pub environment: Option<String>,
    pub selectors: Vec<String>,
    /// For `HELM_PLUGINS`, where sops stands in for a secrets plugin that the user lacks.
    #[serde(default)]
    pub(crate) plugins: Option<String>,
}

impl Helmfile {
    pub fn new(path: PathBuf, environment: Option<String>, selectors: Vec<String>) -> Self {
        Self { path, environment, selectors, plugins: None }
    }

    pub(crate) fn program(&self) -> Program {
        let mut helmfile = Program::new("helmfile");
        if let Some(plugins) = &self.plugins {
            helmfile = helmfile.secret_env("HELM_PLUGINS", plugins.clone());
        }
        helmfile.each("--file", [&self.path]).each("--environment", &self.environment).args(["--no-color"])
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub(crate) file: Helmfile,
    /// Selects this release, and any whose own helmfile overrules selectors.
    pub selector: String,
    pub is_installed: bool,
    #[serde(flatten)]
    pub settings: Settings,
    pub(crate) has_hooks: bool,
    /// Whether any selected release, or any file, of its helmfile has hooks.
    #[serde(skip)]
    pub(crate) is_near_hooks: bool,
    /// Absent in a saved plan.
    #[serde(skip)]
    pub(crate) hooks: Option<Fingerprint>,
    /// Whether its chart is a folder that helmfile downloads.
    #[serde(default)]
    pub(crate) is_remote: bool,
    /// Absent where its chart is local, or is patched for each environment.
    #[serde(default)]
    pub(crate) chart_source: Option<ChartSource>,
    /// The names of its values files. An inline map has none.
    values: Vec<Option<String>>,
    /// How many encrypted files follow those.
    secrets: usize,
    /// The keys of its own values that helmfile fetches from a store of secrets.
    #[serde(default)]
    fetched_keys: Vec<String>,
    /// Whether its file has more environments than one.
    #[serde(default)]
    pub(crate) has_other_environments: bool,
    /// The other environments of its file that have a context, each with that context.
    #[serde(skip)]
    pub(crate) other_environments: Vec<(String, String)>,
    /// That of a helmfile which includes others.
    #[serde(skip)]
    pub(crate) enclosing_context: Option<String>,
    /// The selectors of the releases that must be done before it. `None` if nothing may run beside it.
    #[serde(skip)]
    pub follows: Option<Vec<String>>,
    /// Absent where it is only rendered.
    #[serde(skip)]
    pub(crate) cluster: Option<Cluster>,
}

/// What helmfile hands to Helm for one release.
pub(crate) struct HelmfileChart {
    pub chart: Chart,
    /// The flags that stand in for a cluster.
    pub offline_flags: Vec<String>,
    pub files: HelmfileFiles,
    /// Present if the chart was rendered against the cluster to be patched.
    pub patch_inputs: Option<Fingerprint>,
}

impl Entry {
    /// `release` is as `helmfile build` prints it.
    pub(crate) fn new(file: &Helmfile, selector: String, release: &Value, settings: Settings) -> Self {
        Self {
            file: file.clone(),
            selector,
            is_installed: release["installed"] != false,
            settings,
            has_hooks: !release["hooks"].items().is_empty(),
            is_near_hooks: false,
            hooks: Some(Fingerprint::of(release["hooks"].to_string())),
            is_remote: ["://", "::"].iter().any(|mark| release["chart"].text().contains(mark)),
            chart_source: None,
            values: release["values"].items().iter().map(|entry| entry.as_str().map(str::to_owned)).collect(),
            secrets: release["secrets"].items().len(),
            fetched_keys: secret_refs::keys_of_release(release),
            has_other_environments: false,
            other_environments: Vec::new(),
            enclosing_context: None,
            follows: None,
            cluster: None,
        }
    }

    /// Whether the same run of helmfile has listed both.
    pub fn has_the_helmfile_of(&self, other: &Self) -> bool {
        self.file == other.file
    }

    /// That of its helmfile, where it could be taken for another.
    pub fn environment(&self) -> Option<&str> {
        self.file.environment.as_deref().filter(|_| self.has_other_environments)
    }

    /// For a run that was given no context: fails if the helmfile suggests that the `current` one is a mistake.
    pub fn check_current_context(&self, current: &str) -> Result<(), Failure> {
        if self.settings.context.is_some() || self.enclosing_context.as_deref() == Some(current) {
            return Ok(());
        }
        if let Some(meant) = &self.enclosing_context {
            return Err(Failure::usage(
                format!(
                    "the helmfile is for context {meant}, but its nested helmfiles name none and would go to {current}"
                ),
                "set kubeContext in each nested helmfile too, or pass --context",
            ));
        }
        let Some((other, _)) = self.other_environments.iter().find(|(_, context)| context == current) else {
            return Ok(());
        };
        let own = self.file.environment.as_deref().unwrap_or_default();
        Err(Failure::usage(
            format!(
                "environment {own} has no kubeContext, and the current context, {current}, is that of environment {other}"
            ),
            format!("pass --env {other} if that is meant; otherwise give {own} a kubeContext, or pass --context"),
        ))
    }

    /// The user's selectors stay, since they may be all that tells it from a namesake in another context.
    pub(crate) fn selectors(&self) -> Vec<String> {
        match self.file.selectors.as_slice() {
            [] => vec![self.selector.clone()],
            given => given.iter().map(|own| format!("{},{own}", self.selector)).collect(),
        }
    }

    pub(crate) async fn start(
        &self,
        selectors: Vec<String>,
        words: &[&str],
        namespace: &str,
        connection: Option<&Connection>,
    ) -> Result<HelmfileProcess, Failure> {
        let mut program = self.file.program().each("--selector", selectors).args(words);
        // helmfile's own `--namespace` would move every release, so the default goes straight to Helm.
        if !namespace.is_empty() {
            program = program.env("HELM_NAMESPACE", namespace);
        }
        let folder = scratch::folder()?;
        if let Some(connection) = connection {
            program = connected(program, connection, folder.path())?;
        }
        HelmfileProcess::start(program, folder).await
    }

    /// Tells it from every other release of a stack.
    pub(crate) fn key(&self, namespace: &str) -> String {
        let Helmfile { path, environment, selectors, .. } = &self.file;
        serde_json::json!([path.to_string_lossy(), environment, selectors, self.selector, namespace]).to_string()
    }

    /// Only a fleet `compares` the inputs of a patched chart.
    pub(crate) async fn chart(
        &self,
        name: &str,
        namespace: &str,
        compares: bool,
        reporter: &Reporter,
    ) -> Result<HelmfileChart, Failure> {
        let mut patch_inputs = None;
        let mut words = vec!["template", "--skip-needs"];
        // Without this, helmfile leaves `crds/` out of a chart that it patches.
        if !self.settings.skips_definitions {
            words.push("--include-crds");
        }
        let mut helmfile =
            self.start(self.selectors(), &words, namespace, self.cluster.as_ref().map(Cluster::connection)).await?;
        while let Some(waiting) = helmfile.next().await.map_err(Failure::into_bad_input)? {
            let call = &waiting.call;
            let task = call.task().filter(|_| call.is_for(name, &self.settings));
            if task == Some(Task::Release) {
                let (chart, offline_flags) = self.chart_of(call, &helmfile, reporter);
                let files = HelmfileFiles::Own(Paused { waiting, helmfile }.into());
                return Ok(HelmfileChart { chart, offline_flags, files, patch_inputs });
            }
            // Before the render, which writes into the chart's folder.
            let inputs =
                (compares && task == Some(Task::RenderToPatch)).then(|| patching::fingerprint(call, &helmfile));
            if let (Some(Task::RenderToPatch), Some(cluster)) = (task, &self.cluster)
                && let Some(printed) = patching::render(call, namespace, cluster, reporter).await?
            {
                patch_inputs = inputs;
                waiting.answer(Answer::Done(printed)).await;
            } else {
                helmfile.pass(waiting).await;
            }
        }
        let cause = format!("{} did not render release {name}", self.file.path.display());
        Err(Failure::new(Code::UnreadableSource, cause, "try it with: helmfile template"))
    }

    /// With the flags that stand in for a cluster. Its secrets are masked from now on.
    pub(crate) fn chart_of(
        &self,
        call: &Call,
        helmfile: &HelmfileProcess,
        reporter: &Reporter,
    ) -> (Chart, Vec<String>) {
        let (mut chart, offline_flags) = self.read(call);
        let files = self.values.iter().flatten().map(|name| call.path(name));
        secret_refs::register_secrets(&chart, &self.fetched_keys, files, reporter);
        chart.updates_dependencies = helmfile.unbuilt_charts.contains(&chart.location);
        // helmfile puts up with a downloaded chart whose dependencies cannot be fetched again.
        chart.rebuilds_dependencies = chart.updates_dependencies && !self.is_remote;
        (chart, offline_flags)
    }

    fn read(&self, call: &Call) -> (Chart, Vec<String>) {
        let settings = &self.settings;
        let path = |written: &str| call.path(written).display().to_string();
        let mut chart = Chart {
            location: call.chart(),
            reuse: settings.reuse(),
            verifies: settings.verifies,
            keyring: settings.keyring.as_deref().map(|keyring| call.path(keyring)),
            ..Chart::default()
        };
        let (mut offline, mut files) = (Vec::new(), Vec::new());
        for flag in settings.sync_flags.iter().chain(&call.flags()) {
            let text = flag.text();
            match flag.purpose() {
                Purpose::Set(kind) => {
                    let text = match text.split_once('=') {
                        Some((name, file)) if kind == SetFlag::File => format!("{name}={}", path(file)),
                        _ => text.into(),
                    };
                    chart.set.push(Assignment { flag: kind, text, place: Some(self.place()) });
                }
                Purpose::Values => files.push(text.to_owned()),
                Purpose::Version => chart.version = Some(text.into()),
                Purpose::Repository => chart.repository = Some(text.into()),
                Purpose::PlainHttp => chart.plain_http = flag.is_on(),
                Purpose::PostRenderer => chart.post_renderer = Some(path(text)),
                Purpose::Fetch => chart.fetch_flags.push(flag.word()),
                Purpose::FetchPath => chart.fetch_flags.push(format!("{}={}", flag.name, path(text))),
                Purpose::Offline => offline.push(flag.word()),
                Purpose::Render | Purpose::Unknown => chart.render_flags.push(flag.word()),
                // The settings have honoured or refused these.
                Purpose::Setting(_) | Purpose::Connection | Purpose::DryRun | Purpose::Needless => {}
            }
        }
        (Chart { values: self.values(call, &files), ..chart }, offline)
    }

    /// helmfile makes a file for each of the release's `values`, and then for each of its `secrets`.
    fn values(&self, call: &Call, files: &[String]) -> Vec<Values> {
        let is_generated = |file: &String| !self.settings.values_by_flag.contains(file);
        let plain = files.iter().filter(|file| is_generated(file)).count().saturating_sub(self.secrets);
        let (mut all, mut index) = (Vec::new(), 0);
        for file in files {
            if !is_generated(file) {
                all.extend(file.split(',').map(|file| Values::File(call.path(file))));
                continue;
            }
            let (path, is_secret) = (call.path(file), index >= plain);
            let written = self.values.get(index).and_then(Option::as_deref).map(|name| call.path(name));
            all.push(match written {
                Some(written) if !is_secret && has_the_same_values(&written, &path) => Values::File(written),
                _ => Values::Generated { path, place: self.place(), is_secret },
            });
            index += 1;
        }
        all
    }

    fn place(&self) -> Place {
        Place { file: self.file.path.display().to_string(), line: None }
    }

    /// Runs the helmfile's own hooks that come before `verb`, which is `sync` or `destroy`. Resuming runs the rest.
    pub async fn begin(
        &self,
        verb: &str,
        name: &str,
        namespace: &str,
        connection: &Connection,
    ) -> Result<Option<Paused>, Failure> {
        if verb == "destroy" && self.settings.orphans_dependents {
            let cause = format!("release {name} has cascade: orphan, and Ashore would delete what its objects own");
            return Err(Failure::usage(cause, "remove the release with helmfile, or take that setting out"));
        }
        if !self.has_hooks {
            return Ok(None);
        }
        // It is a sync that removes a release with `installed: false`.
        let is_a_sync = verb == "sync" || !self.is_installed;
        let words = if is_a_sync { ["sync", "--skip-needs"] } else { ["destroy", "--skip-charts"] };
        let mut helmfile = self.start(self.selectors(), &words, namespace, Some(connection)).await?;
        while let Some(waiting) = helmfile.next().await? {
            let call = &waiting.call;
            if call.task() == Some(Task::Release) && call.is_for(name, &self.settings) {
                return Ok(Some(Paused { waiting, helmfile }));
            }
            helmfile.pass(waiting).await;
        }
        Ok(None)
    }
}

/// Points Helm at the run's cluster, and so too a hook that calls kubectl with no context.
fn connected(mut helmfile: Program, connection: &Connection, folder: &Path) -> Result<Program, Failure> {
    if let Some(list) = connection.kubeconfig_variable(folder)? {
        helmfile = helmfile.secret_env("KUBECONFIG", list);
    }
    if let Some(context) = &connection.context {
        helmfile = helmfile.env("HELM_KUBECONTEXT", context);
    }
    if let Some(user) = &connection.impersonate {
        helmfile = helmfile.env("HELM_KUBEASUSER", user);
    }
    if !connection.impersonate_groups.is_empty() {
        helmfile = helmfile.env("HELM_KUBEASGROUPS", connection.impersonate_groups.join(","));
    }
    Ok(helmfile)
}

fn has_the_same_values(one: &Path, other: &Path) -> bool {
    matches!((SourceFile::open(one), SourceFile::open(other)), (Ok(one), Ok(other)) if content(&one) == content(&other))
}
