//! Carries out a plan: wave by wave, tier by tier, and everything within a tier at once.

use std::{collections::BTreeSet, time::Duration};

use ashore_cluster::{CONCURRENCY, Error, Patch, Request};
use ashore_observe::Wait;
use ashore_report::{Action, Code, Event, Exit, Failure, FieldPath, Finding, text};
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{
    Preflight,
    context::Context,
    gitops::write_policy::WritePolicy,
    order,
    plan::{Checker, Live, Plan, Step, StepState},
    refusal,
};

/// After Ctrl-C, how long the writes in flight get to be answered, so that the report knows of them.
const LAST_ANSWERS: Duration = Duration::from_secs(3);
/// A busy controller may write between a read and the patch that depends on it.
const HANDOVER_TRIES: usize = 8;

impl Context<'_> {
    pub async fn write(&self, plan: &mut Plan) -> Result<(), Failure> {
        let waves: BTreeSet<_> =
            plan.steps.iter().filter(|step| step.is_to_be_written()).map(|step| step.place.wave).collect();
        for wave in waves {
            let held = plan.steps.iter().filter(|step| step.place.wave <= wave).flat_map(|step| &step.place.after);
            let awaited: Vec<_> = held.copied().collect::<BTreeSet<_>>().into_iter().collect();
            self.verify(plan, &awaited, Vec::new()).await?;
            self.session.reporter.stage(ashore_report::Stage::Writing);
            self.unblock(plan, wave).await?;
            let tiers: BTreeSet<_> = plan.steps.iter().map(|step| order::tier(&step.object)).collect();
            for tier in tiers {
                if tier == order::Tier::Workloads {
                    self.try_canaries(plan, wave).await?;
                }
                self.write_all(plan, |step| step.place.wave == wave && order::tier(&step.object) == tier).await?;
            }
            self.write_when_served(plan, wave).await?;
        }
        self.unstick_statefulsets(plan).await
    }

    /// Writes only what the deferred objects need, and checks them before anything else is written.
    async fn unblock(&self, plan: &mut Plan, wave: usize) -> Result<(), Failure> {
        loop {
            let deferred: Vec<_> =
                plan.steps.iter().filter(|step| matches!(step.state, StepState::Deferred(_))).collect();
            if !deferred.iter().any(|step| step.place.wave <= wave) {
                return Ok(());
            }
            let needed = deferred.iter().flat_map(|step| &step.place.needs).map(|index| &plan.steps[*index]);
            let needed: BTreeSet<_> = needed
                .filter(|step| step.place.wave <= wave && !step.is_in_place())
                .map(|step| step.key().clone())
                .collect();
            self.write_all(plan, |step| needed.contains(step.key())).await?;
            self.await_definitions(plan.steps.iter().filter(|step| needed.contains(step.key()))).await?;
            Failure::unless_empty(self.session.stop.or(async { Ok(plan.check(self).await) }).await?)?;
            self.engine.guard.admit(&plan.data_losses())?;
        }
    }

    pub async fn await_definitions(&self, steps: impl Iterator<Item = &Step>) -> Result<(), Failure> {
        let definitions: Vec<_> =
            steps.filter(|step| step.key().kind.group == "apiextensions.k8s.io" && step.is_in_place()).collect();
        if definitions.is_empty() {
            return Ok(());
        }
        let mut wait = Wait::new(&self.session, &self.options.policy);
        definitions.iter().for_each(|step| wait.add(step.target(None), &step.object.resource));
        wait.run(&|finding| finding).await?;
        self.session.cluster.rediscover();
        self.await_discovery(definitions.into_iter()).await
    }

    /// Writes the chosen steps that are due. The first error keeps any more from being started.
    pub async fn write_all(&self, plan: &mut Plan, chosen: impl Fn(&Step) -> bool) -> Result<(), Failure> {
        for step in plan.steps.iter_mut().filter(|step| matches!(step.state, StepState::Due(_)) && chosen(step)) {
            step.has_long_ttl = self.needs_long_ttl(step);
            if step.is_stopped || !step.displaces.is_empty() {
                self.make_way_for(step).await?;
            }
        }
        let total = plan.steps.iter().filter(|step| step.action().is_some_and(Action::is_change)).count();
        let mut done = total - plan.steps.iter().filter(|step| step.is_to_be_written()).count();
        let has_failed = std::cell::Cell::new(false);
        let due = plan.steps.iter_mut().filter(|step| matches!(step.state, StepState::Due(_)) && chosen(step));
        let due = due.filter(|step| !step.object.awaits_kind);
        let allowed = due.take_while(|_| !has_failed.get() && self.engine.may_write().is_ok());
        let growing = std::cell::Cell::new(0);
        let write = async |step: &mut Step| {
            let grows = usize::from(step.growth.is_some());
            growing.set(growing.get() + grows);
            let result = self.write_one(step).await;
            growing.set(growing.get() - grows);
            result
        };
        let mut writes = stream::iter(allowed.map(write)).buffer_unordered(CONCURRENCY);
        let mut errors = Vec::new();
        let _answering = self.session.stop.cleaning_up("waiting for the writes that are under way");
        let finish = async {
            while let Some(result) = writes.next().await {
                done += 1;
                self.session.reporter.emit(Event::Progress { done, total });
                has_failed.set(has_failed.get() || result.is_err());
                errors.extend(result.err().into_iter().flat_map(|failure: Failure| failure.findings));
            }
        };
        let abandon = async {
            if matches!(self.session.stop.requested().await.exit, Exit::Signalled(_)) {
                sleep(LAST_ANSWERS).await;
                // Nothing that has been deleted to be made again is left unmade.
                while growing.get() > 0 {
                    sleep(LAST_ANSWERS).await;
                }
            }
        };
        tokio::select! {
            () = finish => {}
            () = abandon => {}
        }
        self.engine.may_write()?;
        refusal::collapse(&mut errors);
        Failure::unless_empty(errors)
    }

    async fn write_one(&self, step: &mut Step) -> Result<(), Failure> {
        let mut checker = Checker { context: self, step };
        // A hook or a controller may have made it since the plan, and an apply would overwrite that.
        if matches!(checker.step.object.directives.write, WritePolicy::IfAbsent(_))
            && let Err(error) = checker.decide_again().await
        {
            return Err(checker.refused(&error).await.into());
        }
        let mut result = self.attempt(&mut checker).await?;
        // The object has moved since its dry run, or never had one.
        let needs_a_dry_run = |error: &Error| {
            error.has_code(409)
                || error.has_code(422)
                || checker.has_outdated_version(checker.step.live().as_ref(), error)
        };
        if !self.engine.is_reviewed && result.as_ref().is_err_and(needs_a_dry_run) {
            result = match checker.decide_again().await {
                Ok(()) => self.attempt(&mut checker).await?,
                Err(error) => Err(error),
            };
        }
        if let Err(error) = result {
            return Err(checker.refused(&error).await.into());
        }
        if step.is_stopped {
            self.start_again(step).await?;
        }
        step.tell(&self.session.reporter);
        self.session.reporter.found(drift(step));
        Ok(())
    }

    /// The inner error is the server's refusal; the outer one is anything else that stops the run.
    async fn attempt(&self, checker: &mut Checker<'_>) -> Result<Result<(), Error>, Failure> {
        let StepState::Due(action) = checker.step.state else { return Ok(Ok(())) };
        if action == Action::Replaced {
            // The plan may not have foreseen it, and a claim may have been made since.
            checker.find_losses(checker.step.live().as_ref()).await?;
            self.engine.guard.admit(checker.step.data_loss().as_slice())?;
            self.delete_to_replace(checker.step).await?;
        } else if let Some(growth) = checker.step.growth.take() {
            self.engine.may_write()?;
            growth.carry_out(&self.session, &checker.step.object).await?;
            let live = Live::read(&self.session.cluster, &checker.step.object.resource, checker.step.key()).await;
            checker.step.live = live.map_err(|error| error.failure(&format!("read {}", checker.step.key())))?;
            checker.step.was_made_again = true;
        }
        self.engine.may_write()?;
        Ok(self.send(checker, action).await)
    }

    async fn send(&self, checker: &mut Checker<'_>, planned: Action) -> Result<(), Error> {
        let before = checker.step.live().filter(|_| planned == Action::Updated);
        let current = match &before {
            Some(live) => {
                // Others may have moved their fields since the plan, and the apply repeats those.
                // One whose version is new has been read at another.
                let is_stale = checker.step.autoscaled
                    || checker.step.is_stopped
                    || !checker.step.object.is_served
                    || !checker.ignored_fields(live).is_empty();
                self.hand_over(checker.step, Some(live.clone()).filter(|_| !is_stale)).await?
            }
            None => None,
        };
        let answer: Value = checker.send(current.as_ref(), false).await?.json()?;
        let mut action = planned;
        if let Some(before) =
            before.filter(|_| self.options.preflight == Preflight::Skip && !checker.step.was_made_again)
        {
            checker.describe(&before, &answer);
            if checker.changes_nothing(&before, &answer) {
                action = Action::Unchanged;
            }
        }
        checker.step.land(action, &answer, &self.session.rules);
        Ok(())
    }

    /// Moves to Ashore the fields that it must own for the apply to remove them. Returns the object as it then is.
    async fn hand_over(&self, step: &Step, known: Option<Value>) -> Result<Option<Value>, Error> {
        let (cluster, resource) = (&self.session.cluster, &step.object.resource);
        let read = async || Ok::<_, Error>(Live::read(cluster, resource, step.key()).await?.parse(resource));
        let mut current = if known.is_some() { known } else { read().await? };
        for tries_left in (0..HANDOVER_TRIES).rev() {
            let Some((live, managed)) = current.as_ref().and_then(|live| Some((live, step.handover(live)?))) else {
                break;
            };
            let patch = json!([
                {"op": "replace", "path": "/metadata/managedFields", "value": managed},
                {"op": "replace", "path": "/metadata/resourceVersion", "value": live["metadata"]["resourceVersion"]},
            ]);
            match cluster
                .send(
                    &Request::patch(step.object.path(), Patch::Json, &patch)
                        .query("fieldManager", step.object.manager().name()),
                )
                .await
            {
                Err(error) if error.has_code(409) && tries_left > 0 => current = read().await?,
                patched => return patched?.json().map(Some),
            }
        }
        Ok(current)
    }
}

/// A warning for the fields that were taken back from whoever had edited them.
pub(crate) fn drift(step: &Step) -> Option<Finding> {
    let drifted = || step.changes.iter().filter_map(|change| Some((&change.path, change.drifted_by.as_ref()?)));
    let (first, _) = drifted().next()?;
    let managers: BTreeSet<_> = drifted().map(|(_, manager)| manager).collect();
    let cause = format!(
        "took back {} of {} from {}",
        text::list(drifted().map(|(path, _)| path)),
        step.key(),
        text::list(managers)
    );
    let finding = Finding::new(Code::Drift, cause, "if that edit should stay, put it in the manifest")
        .at(FieldPath::parse(first));
    Some(step.object.manifest.locate(finding))
}
