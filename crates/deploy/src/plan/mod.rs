//! What a deploy would do to each object.

mod admission;
mod check;
mod crd;
mod handover;
mod left_alone;
mod live;
mod missing_kind;
mod read;
mod replacement;
mod send;
mod step;

use std::collections::{HashMap, HashSet};

use ashore_cluster::{CONCURRENCY, Resource};
use ashore_engine::{DataLoss, Effect, Entry, Operation, OperationKind, Reviewed};
use ashore_report::{Action, Code, Event, Finding, ObjectKey};
pub use check::Checker;
use futures::{StreamExt, stream};
pub use live::Live;
pub use read::read_live;
pub use step::{Step, StepState};

pub(crate) use self::admission::has_pods_that_need;
use crate::{context::Context, order::is_limit, refusal};

#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// A namespace that `--create-namespace` has yet to make.
    pub new_namespace: Option<String>,
    /// In the preview of a stack, the namespaces that earlier steps have yet to make.
    pub promised: Vec<String>,
    /// And all that they have yet to write.
    pub unwritten: Vec<ObjectKey>,
    /// The entries of its objects, where a release keeps those and not the app's record.
    pub recorded: Option<HashMap<ObjectKey, Entry>>,
    /// A workload could not have the canary that was asked for, so its new pods are watched for as long.
    pub has_gone_without_a_canary: bool,
}

impl Plan {
    pub fn of(steps: Vec<Step>) -> Self {
        Self { steps, ..Self::default() }
    }

    /// The namespaces that it is to make.
    pub fn new_namespaces(&self) -> impl Iterator<Item = &String> {
        let declared = self.steps.iter().filter(|step| step.key().is("", "Namespace") && step.live.is_absent());
        let declared = declared.filter(|step| !step.object.directives.write.is_never());
        declared.map(|step| &step.key().name).chain(&self.new_namespace)
    }

    /// Decides every open step that the server can check now, and returns all the errors together.
    pub async fn check(&mut self, context: &Context<'_>) -> Vec<Finding> {
        let mut errors = self.check_open(context).await;
        // What a step waited for may have turned out to need no change.
        while errors.is_empty()
            && self
                .steps
                .iter()
                .any(|step| matches!(step.state, StepState::Deferred(_)) && self.unmet_need(step).is_none())
        {
            errors = self.check_open(context).await;
        }
        errors.extend(admission::refused_pods(context, &mut self.steps, &self.unwritten).await);
        errors.sort_by_key(|finding| finding.source.as_ref().map(|source| (source.file.clone(), source.line)));
        refusal::collapse(&mut errors);
        errors
    }

    async fn check_open(&mut self, context: &Context<'_>) -> Vec<Finding> {
        let unmet: Vec<_> = self.steps.iter().map(|step| self.unmet_need(step)).collect();
        let open: Vec<_> = self
            .steps
            .iter_mut()
            .zip(unmet)
            .filter(|(step, _)| matches!(step.state, StepState::Open | StepState::Deferred(_)))
            .collect();
        let total = open.len();
        let checks = open.into_iter().map(async |(step, unmet)| Checker { context, step }.decide(unmet).await);
        let mut checks = stream::iter(checks).buffer_unordered(CONCURRENCY).enumerate();
        let mut errors = Vec::new();
        while let Some((index, found)) = checks.next().await {
            context.session.reporter.emit(Event::Progress { done: index + 1, total });
            let is_cut_off = found.iter().any(Finding::is_about_the_connection);
            errors.extend(found);
            if is_cut_off {
                break;
            }
        }
        errors
    }

    /// Something of this deploy that `step` needs, and that is not on the cluster as it will be.
    fn unmet_need(&self, step: &Step) -> Option<Need> {
        if self.new_namespace.iter().chain(&self.promised).any(|name| *name == step.key().namespace) {
            return Some(Need::Absent(format!("Namespace/{}", step.key().namespace)));
        }
        let needed = step.place.needs.iter().map(|index| &self.steps[*index]).filter(|needed| !needed.is_in_place());
        let needed = needed
            .filter(|needed| needed.live.is_absent() || !needed.key().is("", "Namespace") || step.key().is("", "Pod"));
        // A new limit can only make the check stricter.
        let needed = needed.filter(|needed| !(needed.live.is_absent() && is_limit(needed.key())));
        let needed = needed.max_by_key(|needed| needed.live.is_absent())?;
        let name = needed.key().to_string();
        Some(if needed.live.is_absent() || !step.object.is_served { Need::Absent(name) } else { Need::MayChange(name) })
    }

    pub fn step(&self, key: &ObjectKey) -> Option<&Step> {
        self.steps.iter().find(|step| step.key() == key)
    }

    /// Points a finding at its line, if it is about an object of this plan.
    pub fn locate(&self, finding: Finding) -> Finding {
        match finding.object.as_ref().and_then(|key| self.step(key)) {
            Some(step) => step.object.manifest.locate(finding),
            None => finding,
        }
    }

    /// Those about the manifests, and the server's, each once, at the first object that drew it.
    pub fn warnings(&self) -> Vec<Finding> {
        let mut seen = HashSet::new();
        let each = self.steps.iter().flat_map(|step| step.warnings.iter().map(move |warning| (step, warning)));
        let finding = |(step, warning): (&Step, &String)| {
            step.object.manifest.locate(Finding::new(
                Code::ServerWarning,
                warning,
                "the server accepted this with a warning; update the manifest as the warning says",
            ))
        };
        let own = self
            .steps
            .iter()
            .flat_map(|step| step.object.warnings.iter().map(|warning| step.object.manifest.locate(warning.clone())));
        own.chain(each.filter(|(_, warning)| seen.insert(*warning)).map(finding)).collect()
    }

    pub fn keys(&self) -> Vec<ObjectKey> {
        self.steps.iter().map(|step| step.key().clone()).collect()
    }

    pub fn operations(&self) -> Vec<Operation> {
        // A kind that is yet to come may turn out to have no namespaces.
        let awaited = self.steps.iter().filter(|step| step.object.awaits_kind).map(Step::key);
        let awaited = awaited.map(|key| Operation::new(key.kind.named("", &key.name), false));
        let prepared = |name: &String| Operation {
            kind: OperationKind::Prepare,
            ..Operation::new(Resource::namespaces().key("", name), true)
        };
        self.steps.iter().map(Step::operation).chain(awaited).chain(self.new_namespace.iter().map(prepared)).collect()
    }

    pub fn data_losses(&self) -> Vec<DataLoss> {
        self.steps.iter().filter_map(Step::data_loss).collect()
    }

    pub fn review(&self) -> Vec<Reviewed> {
        self.steps.iter().map(Step::review).collect()
    }

    /// What has been written, or in a preview would be.
    pub fn effect(&self, is_preview: bool) -> Effect {
        let is_written = |step: &&Step| {
            (is_preview || step.is_in_place() || step.was_made_again) && step.action().is_some_and(Action::is_change)
        };
        let written: Vec<_> = self.steps.iter().filter(is_written).map(|step| step.key().clone()).collect();
        let changed = !written.is_empty() || (is_preview && self.new_namespace.is_some());
        Effect { changed, objects: self.keys(), written, ..Default::default() }
    }

    pub fn has_changes(&self) -> bool {
        self.new_namespace.is_some() || self.steps.iter().any(|step| step.action().is_some_and(Action::is_change))
    }
}

/// An object of the same deploy that a dry run depends on.
pub enum Need {
    Absent(String),
    /// It exists, so the dry run is tried, but a refusal may be due to the old version.
    MayChange(String),
}
