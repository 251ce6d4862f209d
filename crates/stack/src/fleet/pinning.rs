//! Reads every chart and its values while a target is checked, even those of the steps that its plan has deferred.

use ashore_compose::LocalInput;
use ashore_engine::{Kind, Review, ReviewedWork};
use ashore_helm::{Release, UnpinnedInput};
use ashore_observe::Session;
use ashore_report::{Failure, Reporter};
use serde_json::{Value, json};

use crate::{
    Source, Stack, expand::Task, file::State, known::Known, stack::Entry, step_action::StepAction, validate::Prepared,
};

/// What the check of a target could not pin.
#[derive(Default)]
pub(super) struct Unpinned {
    inputs: Vec<UnpinnedInput>,
    /// The releases that could not be read yet. A step that waits for a result may never run, so that is no failure.
    unread: Vec<String>,
}

impl Unpinned {
    /// Pins all that can be, and returns the rest.
    pub async fn after_pinning(
        stack: &Stack,
        prepared: &Prepared,
        review: Option<&Review>,
        session: &Session,
        home: &str,
    ) -> Result<Self, Failure> {
        let (mut unpinned, reporter) = (Self::default(), stack.reporter.muted());
        let bound = |release: Release| release.placed(home).bound_for(&session.cluster);
        for (entry, tasks) in stack.entries.iter().zip(prepared) {
            if let Ok(tasks) = tasks {
                for release in releases_of(tasks) {
                    unpinned.inputs.extend(bound(release).pin(&reporter).await?);
                }
                continue;
            }
            for release in releases_of_deferred(stack, entry).await {
                match bound(release).pin(&reporter).await {
                    Ok(inputs) => unpinned.inputs.extend(inputs),
                    Err(_) => unpinned.unread.push(entry.name.clone()),
                }
            }
        }
        for (release, is_rendered) in review.into_iter().flat_map(saved_releases) {
            if is_rendered {
                unpinned.inputs.extend(release.unpinned_hooks(&reporter).await?);
            } else {
                unpinned.inputs.extend(bound(release).pin(&reporter).await?);
            }
        }
        unpinned.unread.dedup();
        Ok(unpinned)
    }

    /// Before the target's first write.
    pub async fn check_unchanged(&self, reporter: &Reporter) -> Result<(), Failure> {
        for step in &self.unread {
            reporter.note(format!(
                "step {step} could not be read when the fleet was checked, so it is read when its turn comes"
            ));
        }
        for input in &self.inputs {
            input.check_unchanged(reporter).await?;
        }
        Ok(())
    }
}

/// What the Compose steps of a target read from this machine, by its files or by its saved plan.
pub(super) fn compose_inputs(prepared: &Prepared, review: Option<&Review>) -> Vec<LocalInput> {
    let mut inputs = Vec::new();
    for task in prepared.iter().flatten().flatten().filter(|task| task.step.state == State::Present) {
        if let Some(StepAction::Source(Source::Compose(project))) = &task.action {
            inputs.extend(LocalInput::all_of(project));
        }
    }
    for work in review.into_iter().flat_map(|review| &review.tasks).flat_map(|task| &task.works) {
        if let ReviewedWork::Deploy { kind: Kind::Project, unit, .. } = work {
            inputs.extend(LocalInput::named_by(&unit["config"]));
        }
    }
    inputs
}

fn releases_of(tasks: &[Task]) -> Vec<Release> {
    let releases = |task: &Task| match &task.action {
        Some(StepAction::Source(Source::Chart(release))) => vec![release.clone()],
        Some(StepAction::Source(Source::Helmfile(releases, _))) => releases.clone(),
        _ => Vec::new(),
    };
    tasks.iter().filter(|task| task.step.state == State::Present).flat_map(releases).collect()
}

/// Releases with the chart, the values files or the helmfile of a step that reads a result, as far as their names do not.
async fn releases_of_deferred(stack: &Stack, entry: &Entry) -> Vec<Release> {
    let saved: Vec<_> = stack.entries.iter().filter_map(|entry| entry.step.save.clone()).collect();
    let known = Known { variables: &stack.variables, unknown: &saved };
    let mut releases = Vec::new();
    for source in sources_of(&entry.raw).into_iter().filter(|_| entry.step.state == State::Present) {
        let mut with_items = source.clone();
        if let Some(items) = entry.raw.get("items") {
            with_items["items"] = items.clone();
        }
        // The list of items may be what needs the result.
        for raw in [with_items, source] {
            if let Ok(tasks) = stack.expand(&Entry { raw, ..entry.clone() }, known).await {
                releases.extend(releases_of(&tasks));
                break;
            }
        }
    }
    releases
}

/// Steps that name only files: the helmfile; or the chart alone, and the chart with each values file.
fn sources_of(step: &Value) -> Vec<Value> {
    if let Some(helmfile) = step.get("helmfile") {
        return vec![json!({"helmfile": helmfile, "namespace": step["namespace"]})];
    }
    let Some(mut helm) = step["helm"].as_object().cloned() else { return Vec::new() };
    helm.retain(|key, _| ["chart", "repo", "version", "plain_http", "dependency_update"].contains(&key.as_str()));
    helm.insert("release".into(), "deferred".into());
    let files = step["helm"]["values"].as_array().into_iter().flatten().filter(|values| values.is_string());
    let with_values = |values: Value| {
        let mut step = json!({"helm": helm});
        step["helm"]["values"] = values;
        step
    };
    [json!([])].into_iter().chain(files.map(|file| json!([file]))).map(with_values).collect()
}

/// Each with whether the plan has rendered it. `docs/formats.md` describes a saved release.
fn saved_releases(review: &Review) -> Vec<(Release, bool)> {
    let release = |work: &ReviewedWork| {
        let ReviewedWork::Deploy { kind: Kind::Release, unit, .. } = work else { return None };
        Some((serde_json::from_value(unit["release"].clone()).ok()?, !unit["rendered"].is_null()))
    };
    review.tasks.iter().flat_map(|task| &task.works).filter_map(release).collect()
}
