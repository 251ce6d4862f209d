//! The objects of one source or step, as the engine runs them.

use std::{cell::RefCell, rc::Rc};

use ashore_cluster::Resource;
use ashore_engine::{Content, Context, Effect, Entry, Kind, Leaving, PendingRestart, Reviewed, Unit, Unproven};
use ashore_health::{Target, is_custom};
use ashore_manifest::{Bundle, Manifest};
use ashore_report::{Action, Event, Exit, Failure, Finding, ObjectKey, ObjectReport, provenance::Artifacts, text};
use async_trait::async_trait;
use futures::future::OptionFuture;
use serde_json::{Value, json, value::RawValue};

use crate::{
    Destination, Resolved, app, drift,
    earlier::Earlier,
    fields,
    gitops::{
        annotations::apply_annotations,
        controller_conflict, marks,
        preview::{self, Synced},
    },
    hooks::CLEAN_UP_TIMEOUT,
    images::{Hooks, ImageCheck},
    owner::Owner,
    plan::{Plan, Step, StepState},
    plan_warnings,
    proof::Proof,
    prune::Declared,
    stale,
};

pub enum Input {
    /// And the namespace of those that name none.
    Manifests(Vec<Manifest>, String),
    Resolved(Resolved),
    Synced(Synced),
    /// With the errors that need no dry run.
    Drafted(Plan, Vec<Finding>),
}

pub struct ObjectsUnit {
    destination: Rc<Destination>,
    earlier: Earlier,
    declared: Rc<RefCell<Declared>>,
    /// Until it is first planned.
    input: Option<Input>,
    pub plan: Plan,
    /// Of kinds that the cluster does not have.
    unknown: Vec<Manifest>,
    /// The errors that need no dry run.
    faults: Vec<Finding>,
    /// The workloads beside the plan that it has restarted.
    pub restarted: Vec<(Target, Resource)>,
    /// What a controller would prune beside it.
    pruned_by_others: Vec<ObjectKey>,
    has_changed_others: bool,
    has_begun: bool,
    /// It has begun, and has not reacted to a failure yet.
    may_react: bool,
    /// Those of its release, whose images are asked about with its own.
    pub hooks: Hooks,
    image_check: Option<ImageCheck>,
    /// Present from its first write, or from its verdict if the rest of the app may bear on it.
    proof: Option<Proof>,
    /// Those of its own workloads that have been restarted.
    restarted_own: Vec<ObjectKey>,
    /// For a release whose own history says so.
    pub unproven: Option<Unproven>,
}

impl ObjectsUnit {
    pub fn new(destination: Rc<Destination>, earlier: Earlier, declared: Rc<RefCell<Declared>>, input: Input) -> Self {
        Self {
            destination,
            earlier,
            declared,
            input: Some(input),
            plan: Plan::default(),
            unknown: Vec::new(),
            faults: Vec::new(),
            restarted: Vec::new(),
            pruned_by_others: Vec::new(),
            has_changed_others: false,
            has_begun: false,
            may_react: false,
            hooks: Hooks::default(),
            image_check: None,
            proof: None,
            restarted_own: Vec::new(),
            unproven: None,
        }
    }

    async fn draft(&mut self, context: &Context<'_>, input: Input) -> Result<(Plan, Vec<Finding>), Failure> {
        let own = self.destination.context(context);
        let mut resolved = match input {
            Input::Drafted(plan, faults) => return Ok((plan, faults)),
            Input::Resolved(resolved) => resolved,
            Input::Synced(mut synced) => {
                self.pruned_by_others = std::mem::take(&mut synced.going);
                return own.draft(synced.resolve(&own).await?, &[]).await;
            }
            Input::Manifests(manifests, namespace) => {
                // An earlier step may have brought CRDs.
                if manifests.iter().any(|manifest| is_custom(&manifest.key.kind)) {
                    own.session.cluster.rediscover();
                }
                Resolved::new(&own.session.cluster, &namespace, manifests).await?
            }
        };
        resolved.admit_missing_kinds(|manifest| marks::allows_a_missing_kind(&manifest.body))?;
        resolved.mark(|_| own.app.clone().into());
        apply_annotations(&mut resolved.objects, own.options.argocd)?;
        self.unknown.clone_from(&resolved.unknown);
        own.draft(resolved, &if context.is_preview { self.earlier.plans() } else { Vec::new() }).await
    }

    /// For one that was planned ahead of its turn, and so has not told the run of its objects.
    pub fn declare_in(&self, declared: &RefCell<Declared>) {
        declared.borrow_mut().add(&self.plan);
    }

    /// As [`Unit::show`], given that `others` will be carried out too.
    pub async fn show_beside(
        &self,
        context: &Context<'_>,
        going: &[ObjectKey],
        others: &[&Plan],
    ) -> Result<Vec<Finding>, Failure> {
        let (own, earlier) = (self.destination.context(context), self.earlier.plans());
        if own.options.finds_drift {
            self.plan.steps.iter().for_each(|step| context.reporter.emit(Event::Acted(drift::report(step))));
            return Ok(Vec::new());
        }
        if let Some(name) = &self.plan.new_namespace {
            let namespace = ObjectReport::new(&Resource::namespaces().key("", name), "v1");
            context.reporter.emit(Event::Acted(ObjectReport { action: Some(Action::Created), ..namespace }));
        }
        self.plan.steps.iter().for_each(|step| step.show(&context.reporter));
        own.describe_canaries(&self.plan).await;
        if let Some(advice) = plan_warnings::pre_stop_advice(&self.plan).filter(|_| context.is_preview) {
            context.reporter.note(advice);
        }
        let replaced = self.plan.steps.iter().filter(|step| step.action() == Some(Action::Replaced));
        let replaced = replaced.filter_map(|step| {
            Some((step.object.resource.clone(), step.key(), step.live()?["metadata"]["uid"].as_str()?.to_owned()))
        });
        let beside: Vec<_> = earlier.iter().map(|plan| &**plan).chain(others.iter().copied()).collect();
        let of_images =
            OptionFuture::from(self.image_check.as_ref().map(|it| it.plan_warnings(&own, &self.plan, &self.hooks)));
        let (predicted, of_images, lacking, undone) = tokio::join!(
            plan_warnings::warnings(&own.session, &self.plan, &beside, going, context.is_preview),
            of_images,
            own.try_deletes(replaced.collect()),
            controller_conflict::warnings(&own.session, &self.plan)
        );
        Ok([of_images.unwrap_or_default(), predicted?, self.plan.warnings(), lacking, undone].concat())
    }

    fn proof(&mut self, context: &Context<'_>) -> Proof {
        self.proof.take().unwrap_or_else(|| {
            let unproven = self.unproven.clone().or_else(|| context.unproven());
            Proof::new(&self.destination.context(context), &self.plan, unproven.as_ref())
        })
    }

    /// Before anything is written that may harm or end an old pod.
    pub async fn read_baseline(&mut self, context: &Context<'_>) -> Result<(), Failure> {
        if !context.wait {
            return Ok(());
        }
        let proof = self.proof(context);
        self.proof.insert(proof).read_baseline(context).await
    }

    /// Runs `wait`, and counts its workloads' requests meanwhile. New pods that fail end it, unless a Job that may cure
    /// them is still to run: one of its own, or with `has_hooks`, one of its release.
    pub async fn while_rolling_out(
        &mut self,
        context: &Context<'_>,
        has_hooks: bool,
        wait: impl AsyncFnOnce(&mut Self) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let is_at_rest = self.proof.is_none() && self.unproven.is_none() && context.unproven().is_none();
        if is_at_rest && context.is_one_unit() && !context.serving.watches_anyway() {
            return wait(self).await;
        }
        let mut proof = self.proof(context);
        proof.take_writes(context, &self.plan, &self.restarted_own);
        let result = proof.during(context, !has_hooks && !self.runs_a_job(), wait(self)).await;
        self.proof = Some(proof);
        result
    }

    fn runs_a_job(&self) -> bool {
        let runs = |step: &Step| step.key().is("batch", "Job") || step.object.directives.must_end;
        self.plan.steps.iter().any(|step| runs(step) && step.action().is_some_and(Action::is_change))
    }

    fn is_home(&self, step: &Step) -> bool {
        step.key().is("", "Namespace") && step.key().name == self.destination.home
    }

    /// Accounts for the objects that a failure kept from being written, and for those that came to need nothing.
    fn report_rest(&mut self, context: &Context<'_>) {
        for step in &mut self.plan.steps {
            match step.state {
                StepState::Open | StepState::Due(_) | StepState::Deferred(_) => {
                    let report = ObjectReport::new(step.key(), &step.object.resource.api_version);
                    context.reporter.emit(Event::Acted(ObjectReport { action: Some(Action::Skipped), ..report }));
                }
                StepState::Landed(..) | StepState::Passed(..) if step.is_told => {}
                StepState::Landed(..) | StepState::Passed(..) | StepState::Failed => step.tell(&context.reporter),
            }
        }
    }

    /// After a failure, gives back what was displaced and runs Argo CD's failure hooks. An interrupted run has no verdict,
    /// and leaves both to the next.
    pub async fn react_to_failure(&mut self, context: &Context<'_>, result: &mut Result<(), Failure>) {
        let Err(Failure { exit: Exit::Failed, findings }) = result else { return };
        if !std::mem::take(&mut self.may_react) || context.may_write().is_err() {
            return;
        }
        let own = self.destination.context(context);
        findings.extend(own.give_back(&self.plan).await.err().into_iter().flat_map(|second| second.findings));
        if !context.is_rollback() {
            findings.extend(own.run_failure_hooks(&mut self.plan).await.err().into_iter().flat_map(|own| own.findings));
        }
    }

    /// Deletes Argo CD's spent hooks and lets Jobs expire, once the record knows that they have run.
    async fn clean_up(&mut self, context: &Context<'_>, result: &Result<(), Failure>) {
        let own = self.destination.context(context);
        let has_a_verdict = result.as_ref().map_or_else(|failure| failure.exit == Exit::Failed, |()| context.wait);
        if !self.has_begun || !has_a_verdict || context.is_rollback() || context.may_write().is_err() {
            return;
        }
        let mut ended = Vec::new();
        for step in
            self.plan.steps.iter_mut().filter(|step| step.is_a_spent_hook(result.is_ok()) || step.is_due_its_own_ttl())
        {
            if let StepState::Landed(_, landed) = &mut step.state {
                landed.is_complete |= result.is_ok();
            }
            ended.extend(step.entry().map(|entry| (step.key().clone(), entry)));
        }
        let clean_up = async {
            if context.record_completed(ended).await.is_ok() {
                own.delete_spent_hooks(&self.plan, result.is_ok()).await;
                own.restore_ttls(&mut self.plan).await;
            }
        };
        drop(tokio::time::timeout(CLEAN_UP_TIMEOUT, clean_up).await);
    }

    pub fn makes_home(&self) -> bool {
        self.plan.new_namespaces().chain(&self.plan.promised).any(|name| *name == self.destination.home)
    }

    fn say_what_was_written(&self, failure: &mut Failure, effect: &Effect) {
        if let (Exit::Signalled(_) | Exit::Unreachable, Some(finding)) = (failure.exit, failure.findings.first_mut()) {
            let left = self.plan.steps.iter().filter(|step| !step.is_in_place()).count();
            finding.evidence.push(format!("written: {}", text::list(&effect.written)));
            finding
                .evidence
                .extend((left > 0).then(|| format!("not known to be written: {}", text::count(left, "object"))));
        }
    }
}

#[async_trait(?Send)]
impl Unit for ObjectsUnit {
    fn kind(&self) -> Kind {
        Kind::Objects
    }

    fn key(&self) -> Option<ObjectKey> {
        None
    }

    async fn plan(&mut self, context: &Context<'_>) -> Result<Option<ashore_engine::Plan>, Failure> {
        let own = self.destination.context(context);
        if let Some(input) = self.input.take() {
            (self.plan, self.faults) = self.draft(context, input).await?;
            self.declared.borrow_mut().add(&self.plan);
        }
        if context.is_preview && !self.unknown.is_empty() && self.earlier.defers(&mut self.faults, Some(&self.plan)) {
            return Ok(None);
        }
        own.read_state(&mut self.plan).await?;
        let image_check = self.image_check.take().or_else(|| ImageCheck::begin(&own, &self.plan, &self.hooks));
        let mut refusals = [self.faults.clone(), self.plan.check(&own).await].concat();
        preview::pass_over_idle_hooks(&mut self.plan);
        self.image_check = image_check.filter(|image_check| image_check.matters(&self.plan));
        if let Some(image_check) = self.image_check.as_ref().filter(|_| !context.is_preview) {
            refusals.extend(image_check.refusals(&own, &self.plan, &self.hooks).await);
        }
        let (operations, makes_home) = (self.plan.operations(), self.makes_home());
        Ok(Some(ashore_engine::Plan { operations, history: None, refusals, makes_home }))
    }

    fn announces(&self) -> Vec<ObjectKey> {
        let Some(Input::Manifests(manifests, _)) = &self.input else { return Vec::new() };
        manifests.iter().map(|manifest| manifest.key.clone()).collect()
    }

    fn entries(&self) -> Vec<(ObjectKey, Entry)> {
        let app = self.destination.app.as_ref();
        self.plan
            .steps
            .iter()
            .filter(|_| app.is_some())
            .filter_map(|step| Some((step.key().clone(), step.entry()?)))
            .collect()
    }

    fn locate(&self, finding: Finding) -> Finding {
        self.plan.locate(finding)
    }

    async fn show(&self, context: &Context<'_>, leaving: &Leaving) -> Result<Vec<Finding>, Failure> {
        self.show_beside(context, &[&*leaving.going, &self.pruned_by_others].concat(), &[]).await
    }

    async fn make_home(&mut self, context: &Context<'_>) -> Result<(), Failure> {
        let own = self.destination.context(context);
        if let Some(name) = self.plan.new_namespace.take() {
            app::create_namespace(&own.session, &name, own.options.preview.as_ref()).await?;
            self.has_changed_others = true;
        }
        let home = self
            .plan
            .steps
            .iter()
            .find(|step| self.is_home(step) && matches!(step.state, StepState::Due(Action::Created)));
        match home.filter(|step| step.object.owner != Owner::Nobody).map(|step| step.key().clone()) {
            Some(home) => own.write_all(&mut self.plan, |step| *step.key() == home).await,
            None => Ok(()),
        }
    }

    async fn apply(&mut self, context: &Context<'_>, leaving: &Leaving) -> Result<(), Failure> {
        for step in self.plan.steps.iter_mut().filter(|_| !leaving.displacements.is_empty()) {
            step.displaces = leaving.displacements.iter().filter(|own| own.taker == *step.key()).cloned().collect();
        }
        let settled = self.plan.steps.iter_mut().filter(|step| step.is_in_place() && !step.is_told);
        settled.for_each(|step| step.tell(&context.reporter));
        let destination = self.destination.clone();
        let own = destination.context(context);
        let undone =
            context.stop.or(async { Ok(controller_conflict::warnings(&own.session, &self.plan).await) }).await?;
        context.reporter.found(undone);
        self.has_begun = self.plan.has_changes();
        self.may_react = self.has_begun;
        if self.runs_a_job() {
            context.note_program();
        }
        if self.has_begun {
            self.read_baseline(context).await?;
        }
        let written = own.write(&mut self.plan).await;
        context.reporter.found(self.plan.warnings());
        written
    }

    async fn pending_restarts(&self, context: &Context<'_>) -> Vec<PendingRestart> {
        stale::pending_restarts(&self.destination.context(context).session, &self.plan).await
    }

    async fn restart(&mut self, context: &Context<'_>, pending: &[PendingRestart]) -> Result<(), Failure> {
        self.restarted_own
            .extend(pending.iter().filter(|own| own.restart && !context.is_preview).map(|own| own.workload.clone()));
        if !self.restarted_own.is_empty() {
            context.note_write();
            self.read_baseline(context).await?;
        }
        self.restarted = self.destination.context(context).restart_stale(pending, &mut self.plan).await?;
        self.has_changed_others |= !self.restarted.is_empty();
        Ok(())
    }

    async fn verify(&mut self, context: &Context<'_>) -> Result<(), Failure> {
        let all: Vec<_> = (0..self.plan.steps.len()).collect();
        let wait = async |unit: &mut Self| {
            unit.destination.context(context).verify(&mut unit.plan, &all, std::mem::take(&mut unit.restarted)).await
        };
        self.while_rolling_out(context, false, wait).await?;
        self.destination.context(context).await_discovery(self.plan.steps.iter()).await
    }

    async fn gate(&mut self, context: &Context<'_>) -> Result<(), Failure> {
        if let Some(proof) = &mut self.proof { proof.gate(context).await } else { Ok(()) }
    }

    fn submit_for_proof(&mut self, _: &Context<'_>) {
        if let Some(proof) = self.proof.take() {
            self.destination.proofs.add(proof);
        }
    }

    async fn finish(&mut self, context: &Context<'_>, result: &mut Result<(), Failure>) -> Effect {
        self.react_to_failure(context, result).await;
        // A release has a record of its own, and cleans up by that.
        if self.plan.recorded.is_none() {
            self.clean_up(context, result).await;
        }
        let mut effect = self.plan.effect(context.is_preview);
        effect.changed |= self.has_changed_others;
        if context.is_preview {
            self.earlier.push(std::mem::take(&mut self.plan));
            return effect;
        }
        self.report_rest(context);
        if let Some(image_check) = self.image_check.take() {
            image_check.conclude(&self.destination.context(context), &self.plan, &self.hooks, result.as_ref().err());
        }
        if let Err(failure) = result {
            self.say_what_was_written(failure, &effect);
        }
        effect
    }

    fn content(&self) -> Option<Content> {
        let hashes = self.plan.steps.iter().map(|step| (step.key(), step.hash()));
        Some(Content { digest: fields::digest(hashes.collect()), ..Content::default() })
    }

    fn artifacts(&self) -> Artifacts {
        let own = self.plan.steps.iter().map(|step| step.object.body());
        self.destination.digests.of(own.chain(self.hooks.now.iter().map(|hook| &hook.body)))
    }

    fn documents(&self) -> Vec<Box<RawValue>> {
        self.plan.steps.iter().filter_map(|step| serde_json::value::to_raw_value(step.object.body()).ok()).collect()
    }

    fn preconditions(&self) -> Vec<Reviewed> {
        self.plan.review()
    }

    fn to_saved_plan(&self) -> Value {
        json!(Bundle::pack(self.plan.steps.iter().map(|step| &step.object.manifest).chain(&self.unknown)))
    }
}
