//! The releases of a helmfile, and their order.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Arc,
};

use ashore_manifest::{SourceFile, read_documents, read_settings};
use ashore_report::{Code, Failure, Reporter, provenance::ChartSource, text};
use ashore_syntax::Json;
use ashore_system::{
    Program, ProgramError,
    sources::{self, Read, without_login},
};
use serde_json::Value;

use crate::{
    Entry, Helmfile, Recipe, Release, Settings, secrets_plugin, settings::HelmfileState, shared_run::SharedRun,
};

/// `helmfile build` starts each file with this, and its path.
const HEADER: &str = "---\n#  Source: ";
const DEFAULT_ENVIRONMENT: &str = "default";
/// That of a helmfile run that matches no release, as for an environment that the file lacks.
const NOTHING_SELECTED: i32 = 3;

impl Helmfile {
    /// The selected releases, each after those that it needs, and the context if the file pins them all to one.
    ///
    /// Where no environment is chosen, it is `of_the_stack` if the file has one of that name.
    pub async fn releases(
        &self,
        of_the_stack: Option<&str>,
        reporter: &Reporter,
    ) -> Result<(Vec<Release>, Option<String>), Failure> {
        ashore_manifest::fence::forbid("a helmfile can run any program")?;
        // Spelt out, so that a saved plan keeps it whatever the variable says by then.
        let environment = self.choose_environment(of_the_stack).await;
        let mut file = Self { environment: Some(environment.clone()), ..self.clone() };
        let (listed, states) = file.read_with_secrets().await?;
        note_sources(&states, &environment, reporter).await;
        let others: BTreeSet<_> =
            states.iter().flat_map(environment_names).filter(|name| *name != environment).collect();
        if let Some(meant) = of_the_stack.filter(|meant| self.environment.is_none() && *meant != environment) {
            if others.contains(meant) {
                return Err(self.selects_nothing());
            } else if !others.is_empty() {
                let path = self.path.display();
                reporter.note(format!("{path} has no environment {meant}, so its environment {environment} is used"));
            }
        }

        let ordered = in_order(enabled_releases(&states, &listed, reporter))?;
        let selectors: Vec<_> = ordered.iter().map(|(release, _)| selector_of(release, &listed)).collect();
        let has_file_hooks = states.iter().any(|state| !state.value["hooks"].items().is_empty());
        let has_release_hooks = ordered.iter().any(|(release, _)| !release["hooks"].items().is_empty());
        let (mut releases, mut contexts) = (Vec::new(), BTreeSet::new());
        for (position, own @ (release, state)) in ordered.iter().enumerate() {
            let settings = Settings::read(state, release)?;
            contexts.insert(settings.context.clone());
            let namespace = settings.namespace.clone().unwrap_or_default();
            let mut entry = Entry::new(&file, selectors[position].clone(), release, settings);
            entry.other_environments = states.iter().flat_map(other_environments).collect();
            entry.has_other_environments = !others.is_empty() || environment != DEFAULT_ENVIRONMENT;
            entry.enclosing_context = states.iter().find_map(enclosing_context);
            entry.is_near_hooks = has_file_hooks || has_release_hooks;
            let is_followed = |(earlier, _): &(&Listed, _)| earlier.1.file != state.file || needs(own, earlier);
            let followed = ordered[..position].iter().zip(&selectors).filter(is_followed);
            if entry.is_installed && !entry.has_hooks && !has_file_hooks {
                entry.follows = Some(followed.map(|(_, selector)| selector.clone()).collect());
            }
            entry.chart_source = chart_source(release, state);
            releases.push(Release::new(release["name"].text().into(), namespace, Recipe::Helmfile(entry.into())));
        }
        share_runs(&mut releases, &ordered);
        let context = contexts.pop_first().ok_or_else(|| self.selects_nothing())?;
        Ok((releases, context.filter(|_| contexts.is_empty())))
    }

    async fn choose_environment(&self, of_the_stack: Option<&str>) -> String {
        if let Some(chosen) = &self.environment {
            return chosen.clone();
        }
        if let Some(name) = of_the_stack {
            let listed = Self { environment: Some(name.into()), ..self.clone() }.list().output().await;
            if !matches!(listed, Err(ProgramError::Failed { code: Some(NOTHING_SELECTED), .. })) {
                return name.into();
            }
        }
        let by_variable = std::env::var("HELMFILE_ENVIRONMENT").ok().filter(|name| !name.is_empty());
        by_variable.unwrap_or_else(|| DEFAULT_ENVIRONMENT.into())
    }

    fn list(&self) -> Program {
        self.program().args(["list", "--output=json", "--skip-charts"])
    }

    /// The secrets of an environment are decrypted as it is read, and those of a release only later.
    async fn read_with_secrets(&mut self) -> Result<(Vec<Value>, Vec<HelmfileState>), Failure> {
        let read = self.read().await;
        let has_secrets = |state: &HelmfileState| {
            state.value["releases"].items().iter().any(|release| !release["secrets"].items().is_empty())
        };
        let lacks_the_plugin = |failure: &Failure| {
            let mut lines = failure.findings.iter().flat_map(|finding| &finding.evidence);
            lines.any(|line| line.contains(secrets_plugin::MISSING))
        };
        if read.as_ref().map_or_else(lacks_the_plugin, |(_, states)| states.iter().any(has_secrets)) {
            self.plugins = secrets_plugin::stand_in().await?;
        }
        if read.is_err() && self.plugins.is_some() { self.read().await } else { read }
    }

    /// A row for every release, and the files with only those that are selected, since `build` runs their hooks.
    async fn read(&self) -> Result<(Vec<Value>, Vec<HelmfileState>), Failure> {
        let list = self.list();
        let build = self.program().each("--selector", &self.selectors).args(["build"]);
        let (listed, built) = tokio::try_join!(list.output(), build.text()).map_err(|error| match error {
            ProgramError::Failed { code: Some(NOTHING_SELECTED), .. } => self.selects_nothing(),
            error => error.failure(&format!("read {}", self.path.display())).into_bad_input(),
        })?;
        let (here, mut states) = (std::env::current_dir().unwrap_or_default(), Vec::new());
        for printed in built.split(HEADER).skip(1) {
            let (path, text) = printed.split_once('\n').unwrap_or_default();
            let file = Path::new(path).strip_prefix(&here).unwrap_or(path.as_ref()).display().to_string();
            let built = SourceFile::new(format!("what helmfile builds from {file}"), text);
            if let Some(document) = read_documents(&built, &mut Vec::new()).into_iter().next() {
                let environment = self.environment.clone().unwrap_or_default();
                states.push(HelmfileState { file, environment, value: document?.value });
            }
        }
        // The files of a folder go by their names, and helmfile prints each when it is done.
        if !states.iter().any(is_enclosing) {
            states.sort_by(|one, other| one.file.cmp(&other.file));
        }
        Ok((serde_json::from_slice(&listed).unwrap_or_default(), states))
    }

    fn selects_nothing(&self) -> Failure {
        let (path, environment) = (self.path.display(), self.environment.as_deref().unwrap_or(DEFAULT_ENVIRONMENT));
        let cause = format!("no release of {path} is selected in environment {environment}");
        let selectors = if self.selectors.is_empty() { "" } else { ", and check the selectors" };
        Failure::new(Code::UnreadableSource, cause, format!("check that the helmfile has that environment{selectors}"))
    }
}

/// Notes the files that helmfile may have read, and has the secrets of the environment masked.
async fn note_sources(states: &[HelmfileState], environment: &str, reporter: &Reporter) {
    for state in states {
        // It may read any file beside it.
        let folder = Path::new(&state.file).parent().unwrap_or(Path::new(""));
        sources::note(folder, Read::Only(&["yaml", "yml", "gotmpl", "json", "hcl"]));
        // A template may copy them into any release. What cannot be read here, helmfile has reported or allows.
        for name in state.value["environments"][environment]["secrets"].items() {
            drop(read_settings(&folder.join(name.text()), reporter).await);
        }
    }
}

fn enabled_releases<'a>(states: &'a [HelmfileState], listed: &[Value], reporter: &Reporter) -> Vec<Listed<'a>> {
    let mut enabled = Vec::new();
    for state in states {
        note_hooks(&state.value, &state.file, reporter);
        for release in state.value["releases"].items().iter().filter(|release| is_enabled(release, listed)) {
            note_hooks(release, &format!("release {}", release["name"].text()), reporter);
            enabled.push((release, state));
        }
    }
    enabled
}

/// Gives one run of helmfile to the releases of each file and context that can share it.
fn share_runs(releases: &mut [Release], listed: &[Listed]) {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (position, (release, (value, state))) in releases.iter().zip(listed).enumerate() {
        if let Some(entry) = release.entry().filter(|entry| may_share_a_run(value, state, entry)) {
            let members = groups.entry((&state.file, entry.settings.context.clone())).or_default();
            members.push((position, (release.name.clone(), entry.clone())));
        }
    }
    for members in groups.into_values().filter(|members| members.len() > 1) {
        let (positions, members): (Vec<usize>, Vec<_>) = members.into_iter().unzip();
        let shared = Arc::new(SharedRun::new(members));
        for position in positions {
            releases[position].shared_run = Some(shared.clone());
        }
    }
}

fn is_patched(release: &Value) -> bool {
    let keys = ["jsonPatches", "strategicMergePatches", "transformers", "dependencies", "forceNamespace"];
    keys.iter().any(|key| !release[key].is_null())
}

/// helmfile makes a chart of a folder of manifests or a kustomization, as it does to patch one.
fn may_share_a_run(release: &Value, state: &HelmfileState, entry: &Entry) -> bool {
    let folder = Path::new(&state.file).with_file_name(release["chart"].text());
    let is_a_chart = !entry.is_remote && (!folder.is_dir() || folder.join("Chart.yaml").is_file());
    let has_hooks = entry.has_hooks || !state.value["hooks"].items().is_empty();
    entry.is_installed && is_a_chart && !is_patched(release) && !has_hooks && release["needs"].items().is_empty()
}

fn chart_source(release: &Value, state: &HelmfileState) -> Option<ChartSource> {
    let (chart, version) = (release["chart"].text(), release["version"].as_str().map(str::to_owned));
    let is_local = chart.starts_with('.') || Path::new(&state.file).with_file_name(chart).exists();
    (!is_patched(release) && !is_local).then(|| ChartSource { location: without_login(chart), version })
}

/// Whether its `condition` holds. Labels tell it from a namesake that is for another context.
fn is_enabled(release: &Value, listed: &[Value]) -> bool {
    let is_namesake =
        |row: &&Value| row["name"] == release["name"] && row["namespace"].text() == release["namespace"].text();
    let has_its_labels = |row: &&Value| {
        let mut labels = release["labels"].as_object().into_iter().flatten();
        labels.all(|(name, value)| row["labels"].text().contains(&format!("{name}:{}", value.text())))
    };
    let mut rows: Vec<_> = listed.iter().filter(is_namesake).collect();
    if rows.iter().any(has_its_labels) {
        rows.retain(has_its_labels);
    }
    rows.iter().any(|row| row["enabled"] == true)
}

/// helmfile has no way to work out a release without these hooks, which may make its chart.
fn note_hooks(owner: &Value, name: &str, reporter: &Reporter) {
    for hook in owner["hooks"].items() {
        // Its arguments may hold secrets.
        let command = if hook["kubectlApply"].is_object() { "kubectl apply" } else { hook["command"].text() };
        for event in hook["events"].items().iter().map(Value::text) {
            if ["prepare", "cleanup"].contains(&event) {
                reporter.note(format!(
                    "helmfile runs the {event} hook of {name} ({command}) even for a plan, and a hook may write"
                ));
            }
        }
    }
}

fn environment_names(state: &HelmfileState) -> impl Iterator<Item = &str> {
    state.value["environments"].as_object().into_iter().flatten().map(|(name, _)| name.as_str())
}

fn other_environments(state: &HelmfileState) -> Vec<(String, String)> {
    let all = state.value["environments"].as_object().into_iter().flatten();
    let others = all.filter(|(name, _)| **name != state.environment);
    others.filter_map(|(name, own)| Some((name.clone(), own["kubeContext"].as_str()?.to_owned()))).collect()
}

/// That of a file which includes others. helmfile does not pass it on to them.
fn enclosing_context(state: &HelmfileState) -> Option<String> {
    state.context().filter(|_| is_enclosing(state)).map(str::to_owned)
}

fn is_enclosing(state: &HelmfileState) -> bool {
    !state.value["helmfiles"].items().is_empty()
}

/// A selector cannot ask for an empty namespace, but it can leave out the others.
fn selector_of(release: &Value, listed: &[Value]) -> String {
    let namesakes = listed.iter().filter(|other| other["name"] == release["name"]);
    let namesakes = namesakes.map(|other| other["namespace"].text()).filter(|namespace| !namespace.is_empty());
    let place: String = match release["namespace"].as_str() {
        Some(own) => format!(",namespace={own}"),
        None => namesakes.map(|other| format!(",namespace!={other}")).collect(),
    };
    format!("name={}{place}", release["name"].text())
}

/// A release, and its file.
type Listed<'a> = (&'a Value, &'a HelmfileState);

fn needs((release, _): &Listed, (other, state): &Listed) -> bool {
    let context = other["kubeContext"].as_str().or(state.context());
    let names_it = |need: &Value| {
        let mut parts = need.text().rsplitn(3, '/');
        parts.next() == other["name"].as_str()
            && parts.next().unwrap_or_default() == other["namespace"].text()
            && parts.next().zip(context).is_none_or(|(named, own)| named == own)
    };
    release["needs"].items().iter().any(names_it)
}

fn in_order(mut waiting: Vec<Listed>) -> Result<Vec<Listed>, Failure> {
    let mut ordered = Vec::new();
    while let Some(free) = waiting.iter().position(|release| !waiting.iter().any(|other| needs(release, other))) {
        ordered.push(waiting.remove(free));
    }
    if waiting.is_empty() {
        return Ok(ordered);
    }
    let names = text::list(waiting.iter().map(|(release, _)| release["name"].text()));
    Err(Failure::new(
        Code::UnreadableSource,
        format!("the releases {names} need one another"),
        "break the cycle in their needs",
    ))
}
