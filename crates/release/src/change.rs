//! What a release's next revision would be, and what it would change.

use std::{cell::RefCell, collections::HashSet, rc::Rc, sync::Arc};

use ashore_engine::{MemberHistory, Named, OperationKind, Refusal, Unit};
use ashore_helm::{Event, Hook, Rendered, Status};
use ashore_manifest::ChartSources;
use ashore_observe::namespace;
use ashore_report::{Code, Failure, FieldPath, Finding, ObjectKey, Stage, provenance::Stamp};

use crate::{
    hooks::Hooks,
    leftovers::Leftovers,
    store::{LARGEST_PACKED, Recent, Stored},
    target::ReleaseTarget,
};
use ashore_deploy::{
    Preflight,
    context::Context,
    earlier::Earlier,
    images,
    objects::{Input, ObjectsUnit},
    plan::{Plan, Step, StepState},
    prune::Declared,
    refusal,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Install,
    Upgrade,
    /// To this revision.
    Rollback(u64),
}

impl Operation {
    /// An install that never got to its end is made again, since an upgrade would never run its hooks.
    pub fn after(recent: &Recent) -> Self {
        let is_unfinished = |last: &Stored| {
            last.status() == Status::PendingInstall
                || last.marks.as_ref().is_some_and(|marks| marks.is_unfinished_install)
        };
        if recent.in_effect().last().is_none_or(is_unfinished) { Self::Install } else { Self::Upgrade }
    }

    fn events(self) -> [Event; 2] {
        match self {
            Self::Install => [Event::PreInstall, Event::PostInstall],
            Self::Upgrade => [Event::PreUpgrade, Event::PostUpgrade],
            Self::Rollback(_) => [Event::PreRollback, Event::PostRollback],
        }
    }
}

pub(crate) struct Change {
    pub recent: Recent,
    pub operation: Operation,
    pub next: Stored,
    /// All of it but the revision, which is `next`.
    pub rendered: Rendered,
    pub objects: ObjectsUnit,
    pub before: Hooks,
    pub after: Hooks,
    pub leftovers: Leftovers,
    pub makes_a_revision: bool,
    /// In a rollback, that of the revision which it restores.
    pub restored_stamp: Option<Stamp>,
}

impl ReleaseTarget {
    /// Fails unless the release's namespace is there, or will be.
    async fn check_namespace(&self, context: &Context<'_>, recent: &Recent, plan: &Plan) -> Result<(), Failure> {
        let name = &self.release.namespace;
        let is_declared = plan.steps.iter().any(|step| step.key().is("", "Namespace") && step.key().name == *name);
        let is_sure =
            recent.last().is_some() || context.options.create_namespace || is_declared || plan.promised.contains(name);
        if is_sure || !namespace::is_absent(&context.session, name).await? {
            return Ok(());
        }
        let fix = match self.release.entry() {
            _ if context.engine.is_rollback() => "create it",
            Some(_) => "create it, or set createNamespace: true for the release",
            None => "pass --create-namespace",
        };
        let guess = namespace::did_you_mean(&context.session, name).await;
        Err(Finding { fix: format!("{fix}{guess}"), ..refusal::missing_namespace(name) }.into())
    }
}

impl Change {
    /// Reads what was rendered. Nothing is decided yet.
    pub async fn draft(
        target: &ReleaseTarget,
        context: &Context<'_>,
        (recent, operation, mut rendered): (Recent, Operation, Rendered),
        earlier: &Earlier,
        declared: &Rc<RefCell<Declared>>,
    ) -> Result<Self, Failure> {
        let mut next = Stored::after(recent.last(), std::mem::take(&mut rendered.revision));
        next.revision.hooks.iter_mut().for_each(|hook| hook.last_run = Default::default());
        let [mut before, mut after] =
            operation.events().map(|event| Hooks::of(target, &next.revision, event, &rendered.sources));
        // What a run that was cut off has done for the same chart and values is not done twice.
        let cut_off =
            recent.last().filter(|last| last.was_cut_off() && last.revision.has_the_sources_of(&next.revision));
        let unfinished =
            recent.in_effect().last().filter(|last| operation == Operation::Install && !last.has_written_nothing());
        if let Some(last) = cut_off.or(unfinished) {
            let is_a_retry = cut_off.is_some();
            tokio::try_join!(
                before.resume_from(target, &last.revision, is_a_retry),
                after.resume_from(target, &last.revision, is_a_retry)
            )?;
        }

        let read = |text: String| read_strictly(target, context, operation, text, &rendered.sources);
        read(next.revision.hooks.iter().map(|hook| hook.document()).collect())?;
        let (definitions, own) = (read(rendered.definitions.clone())?, read(next.revision.manifest.clone())?);
        let name = |key: &ObjectKey| key.kind.named("", &key.name);
        let templated: HashSet<_> = own.iter().map(|manifest| name(&manifest.key)).collect();
        let shared: HashSet<_> =
            definitions.iter().map(|manifest| name(&manifest.key)).filter(|key| !templated.contains(key)).collect();
        let mut resolved = target.resolve([definitions, own].into_iter().flatten().collect()).await?;
        resolved.mark(|key| if shared.contains(&name(key)) { target.chart_owner() } else { target.owner() });
        let is_lenient = !next.revision.is_applied_server_side();
        for object in &mut resolved.objects {
            object.is_lenient = is_lenient;
            let merged = object.warnings.iter_mut().filter(|warning| warning.code == Code::DuplicateKey);
            merged
                .for_each(|warning| warning.fix += ": until then, Helm may fail to upgrade or roll back this release");
        }

        let plans = if context.engine.is_preview { earlier.plans() } else { Vec::new() };
        let (mut plan, faults) = context.draft(resolved, &plans).await?;
        target.check_namespace(context, &recent, &plan).await?;
        let made_before = before.preview(target, false).await?;
        let namespaces = made_before.steps.iter().filter(|step| step.key().is("", "Namespace"));
        for step in namespaces {
            if namespace::is_absent(&context.session, &step.key().name).await? {
                plan.promised.push(step.key().name.clone());
            }
        }
        plan.unwritten.extend(made_before.keys());
        let is_same = recent
            .last()
            .is_some_and(|last| last.status() == Status::Deployed && last.revision.is_made_like(&next.revision));
        let entries = recent
            .in_effect()
            .iter()
            .rev()
            .find_map(|stored| stored.marks.as_ref().filter(|marks| !marks.objects.is_empty()));
        // For a new revision, Helm runs a Job again that its TTL has removed.
        let entry = |Named { key, entry }: &Named| {
            (
                key.clone(),
                ashore_engine::Entry { complete: entry.complete && (is_same || cut_off.is_some()), ..entry.clone() },
            )
        };
        plan.recorded = Some(entries.into_iter().flat_map(|marks| &marks.objects).map(entry).collect());

        let leftovers = Leftovers::find(target, &recent, &next.revision.manifest, &plan.keys()).await?;
        let mut objects = ObjectsUnit::new(
            target.destination.clone(),
            earlier.clone(),
            declared.clone(),
            Input::Drafted(plan, faults),
        );
        let now = target.read(before.iter().chain(after.iter()).map(Hook::document).collect(), &rendered.sources);
        let last = recent.last_good().into_iter().flat_map(|last| &last.revision.hooks);
        let known =
            if is_same { now.clone() } else { target.read(last.map(Hook::document).collect(), &Arc::default()) };
        objects.hooks = images::Hooks { namespace: target.release.namespace.clone(), now, before: known };
        Ok(Self {
            recent,
            operation,
            next,
            rendered,
            objects,
            before,
            after,
            leftovers,
            makes_a_revision: !is_same,
            restored_stamp: None,
        })
    }

    /// Has the server check all that would be written.
    pub async fn decide(
        &mut self,
        target: &ReleaseTarget,
        context: &Context<'_>,
    ) -> Result<ashore_engine::Plan, Failure> {
        context.session.reporter.stage(Stage::Checking);
        let mut decided = self.objects.plan(context.engine).await?.unwrap_or_default();
        let plan = &mut self.objects.plan;
        if decided.refusals.iter().all(|refusal| self.before.may_cure(refusal)) {
            decided.refusals.clear();
            let refused = plan.steps.iter_mut().filter(|step| matches!(step.state, StepState::Failed));
            refused.for_each(|step| step.state = StepState::Deferred("a hook".into()));
        }
        decided.refusals.extend(ownership_conflicts(target, context, &self.recent, plan).await?);
        self.makes_a_revision |= plan.has_changes();
        decided.operations = plan.operations();
        decided.operations.push(ashore_engine::Operation::new(target.release.key(), self.makes_a_revision));
        decided.history = Some(self.history(target).await?);
        if !self.makes_a_revision {
            return Ok(decided);
        }
        target.check_environment(context, &self.recent)?;
        if context.options.preflight != Preflight::Skip {
            let (before, after) =
                tokio::try_join!(self.before.check(target, context), self.after.check(target, context))?;
            let again: Vec<_> = after.into_iter().filter(|finding| !before.contains(finding)).collect();
            decided.refusals.extend(before.into_iter().chain(again));
        }
        decided.refusals.extend(self.is_too_large(target));
        let refusal = if context.engine.is_rollback() { Refusal::Fails } else { Refusal::Asks };
        for data_loss in decided.operations.iter_mut().filter_map(|operation| operation.data_loss.as_mut()) {
            data_loss.refusal = refusal;
        }
        for key in self.before.due(target).chain(self.after.due(target)) {
            decided.operations.push(ashore_engine::Operation {
                kind: OperationKind::RunOnce,
                ..ashore_engine::Operation::new(key, true)
            });
        }
        Ok(decided)
    }

    async fn history(&mut self, target: &ReleaseTarget) -> Result<MemberHistory, Failure> {
        let warnings = &mut self.rendered.warnings;
        let position = warnings.iter().position(|warning| warning.code == Code::EmptyFile);
        let (former, empty_file) = (self.leftovers.named(), position.map(|position| warnings.remove(position)));
        let baseline = if former.is_empty() { HashSet::new() } else { target.baseline(&self.recent).await? };
        Ok(MemberHistory { former, baseline, empty_file })
    }

    /// The last revision that is stored.
    pub fn last(&self) -> Option<&Stored> {
        Some(&self.next).filter(|next| next.is_held()).or(self.recent.last())
    }

    fn is_too_large(&mut self, target: &ReleaseTarget) -> Option<Finding> {
        let size = self.next.pack().len();
        let cause = format!(
            "{} takes {} KiB to store, and Kubernetes allows {}",
            target.release,
            size.div_ceil(1024),
            LARGEST_PACKED >> 10
        );
        let fix = "a release holds its chart's files too: list those that it does not need in .helmignore, or split it";
        (size > LARGEST_PACKED).then(|| Finding::new(Code::InvalidManifest, cause, fix))
    }
}

/// As with Helm, a release takes no object that it has not had before and that lacks its annotations.
async fn ownership_conflicts(
    target: &ReleaseTarget,
    context: &Context<'_>,
    recent: &Recent,
    plan: &mut Plan,
) -> Result<Vec<Finding>, Failure> {
    let is_unmarked = |step: &&mut Step| {
        step.is_to_be_written()
            && !step.object.owner.is_a_chart()
            && step
                .live()
                .is_some_and(|live| !step.object.owner.has_marked(&live) && !context.is_moving(step.key(), &live))
    };
    let unmarked: Vec<_> = plan.steps.iter_mut().filter(is_unmarked).collect();
    if unmarked.is_empty() || context.options.adopt {
        return Ok(Vec::new());
    }
    let own = Leftovers::find(target, recent, "", &[]).await?;
    let refuse = |step: &mut Step| {
        step.state = StepState::Failed;
        let cause = format!("{} exists, and is not part of {}", step.key(), target.release);
        let finding = Finding::new(Code::OwnedElsewhere, cause, "rename it, or pass --adopt to take it");
        step.object.manifest.locate(finding.at(FieldPath::parse("metadata.name")))
    };
    Ok(unmarked.into_iter().filter(|step| !own.has(step.key())).map(refuse).collect())
}

fn read_strictly(
    target: &ReleaseTarget,
    context: &Context<'_>,
    operation: Operation,
    text: String,
    sources: &Arc<ChartSources>,
) -> Result<Vec<ashore_manifest::Manifest>, Failure> {
    let (manifests, mut faults) = target.release.read(text, sources, &context.session.reporter);
    // A stored revision cannot be corrected, and of two joined objects it deployed only the second.
    if matches!(operation, Operation::Rollback(_)) {
        faults.retain(|fault| fault.code != Code::DuplicateKey);
    }
    if faults.is_empty() { Ok(manifests.objects) } else { Err(Failure::bad_input(faults)) }
}
