//! One release, as the engine runs it.

use std::{cell::RefCell, collections::HashMap, rc::Rc, time::Duration};

use ashore_engine::{Content, Context, Effect, Entry, Kind, Leaving, Order, PendingRestart, Plan, Reviewed, Unit};
use ashore_helm::{Paused, Release, Rendered, Renderer, Status};
use ashore_report::{
    Action, Exit, Failure, Finding, ObjectKey, Reporter, Stage, details::ReleaseReport, provenance::Artifacts, text,
};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::{
    change::{Change, Operation},
    store::Stored,
    target::{API_VERSION, ReleaseTarget},
    waiting,
};
use ashore_deploy::{earlier::Earlier, plan_warnings, prune::Declared};

/// How long a run that has been stopped, or cut off, may still spend on its revision.
const LAST_WRITE: Duration = Duration::from_secs(8);

/// Where the next revision comes from.
pub(crate) enum Source {
    /// The release's recipe.
    Recipe,
    /// The same, once it has been read.
    Chart(Box<Renderer>),
    /// A saved plan.
    Rendered(Box<Rendered>),
    Revision(Box<Stored>),
}

/// A release in a saved plan. One that was deferred has not been rendered.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedRelease {
    pub release: Release,
    pub rendered: Option<Box<Rendered>>,
}

/// What the units of one run share with each other, and with their driver.
#[derive(Clone)]
pub(crate) struct Shared {
    pub earlier: Earlier,
    pub declared: Rc<RefCell<Declared>>,
    /// The revision that each release was left at.
    pub deployed: Rc<RefCell<HashMap<ObjectKey, u64>>>,
}

/// What a preview has worked out before the release's turn.
struct PlannedAhead {
    /// Absent if anything stood in its way, which an earlier unit may cure.
    planned: Option<(Change, Plan)>,
    /// How many earlier plans it knew of.
    earlier_plans: usize,
    held: Reporter,
}

pub(crate) struct ReleaseUnit {
    target: ReleaseTarget,
    shared: Shared,
    source: Source,
    order: Option<Order>,
    ahead: Option<PlannedAhead>,
    change: Option<Change>,
    /// A helmfile that has run its own hooks up to the deploy.
    helmfile: Option<Paused>,
    /// Whether the engine has let it be carried out.
    has_begun: bool,
    has_stored: bool,
    /// The revision to go back to.
    fallback: Option<Content>,
}

impl ReleaseUnit {
    pub fn new(target: ReleaseTarget, shared: Shared, source: Source, order: Option<Order>) -> Self {
        Self {
            target,
            shared,
            source,
            order,
            ahead: None,
            change: None,
            helmfile: None,
            has_begun: false,
            has_stored: false,
            fallback: None,
        }
    }

    async fn draft(
        &mut self,
        context: &ashore_deploy::context::Context<'_>,
        declared: &Rc<RefCell<Declared>>,
    ) -> Result<Change, Failure> {
        let Self { target, shared: Shared { earlier, .. }, source, .. } = self;
        let reporter = &context.session.reporter;
        reporter.stage(Stage::Connecting);
        if let Source::Recipe = source {
            *source = Source::Chart(Renderer::new(&target.release, reporter).await?.into());
        }
        let recent = target.recent_at_rest(context).await?;
        reporter.stage(Stage::Checking);
        // An earlier step may have brought CRDs.
        if !target.is_whole_run && !context.engine.is_preview && context.engine.first_write().is_some() {
            context.session.cluster.rediscover();
        }
        let (operation, rendered) = match &*source {
            Source::Chart(renderer) => {
                let plans = if context.engine.is_preview { earlier.plans() } else { Vec::new() };
                (Operation::after(&recent), target.render(context, renderer, &recent, &plans).await?)
            }
            Source::Recipe => {
                return Err(Failure::usage(format!("{} has no chart", target.release), "give its chart as the source"));
            }
            Source::Rendered(rendered) => (Operation::after(&recent), Rendered::clone(rendered)),
            Source::Revision(stored) => (
                Operation::Rollback(stored.number()),
                Rendered {
                    revision: stored.revision.clone(),
                    values_files: stored.values_files().to_vec(),
                    chart: stored.marks.as_ref().and_then(|marks| marks.artifacts.charts.first().cloned()),
                    ..Rendered::default()
                },
            ),
        };
        let mut change = Change::draft(target, context, (recent, operation, rendered), earlier, declared).await?;
        if let Source::Revision(stored) = source {
            change.restored_stamp = stored.marks.as_ref().and_then(|marks| marks.stamp.clone());
        }
        Ok(change)
    }

    /// `None` defers a preview.
    async fn draft_and_decide(&mut self, context: &Context<'_>) -> Result<Option<(Change, Plan)>, Failure> {
        if let Some(PlannedAhead { planned, earlier_plans, held }) = self.ahead.take() {
            context.reporter.pass_on(&held);
            let earlier = &self.shared.earlier;
            if let Some((change, plan)) =
                planned.filter(|(change, _)| !earlier.bear_on(&change.objects.plan, earlier_plans))
            {
                change.objects.declare_in(&self.shared.declared);
                return Ok(Some((change, plan)));
            }
        }
        let own = self.target.context(context);
        let mut change = match self.draft(&own, &self.shared.declared.clone()).await {
            Ok(change) => change,
            Err(mut failure) => {
                let is_deferred = context.is_preview && self.shared.earlier.defers(&mut failure.findings, None);
                return if is_deferred { Ok(None) } else { Err(failure) };
            }
        };
        let mut decided = change.decide(&self.target, &own).await?;
        if context.is_preview && self.shared.earlier.defers(&mut decided.refusals, Some(&change.objects.plan)) {
            return Ok(None);
        }
        Ok(Some((change, decided)))
    }

    async fn conclude(&mut self, context: &Context<'_>, result: &mut Result<(), Failure>) {
        let Some(change) = self.change.as_mut().filter(|_| self.has_begun) else { return };
        let (target, own) = (&self.target, self.target.context(context));
        let _storing = context.stop.cleaning_up(format!("storing the status of {}", target.release));
        let is_underway = change.next.is_held();
        change.objects.react_to_failure(context, result).await;
        let cleaned = if is_underway { change.clean_up(target, &own).await } else { Ok(()) };
        if result.is_ok() && is_underway {
            let is_still_its_own = async {
                cleaned.and(context.check_locks())?;
                target.store()?.check_is_last(change.next.number()).await
            };
            *result = context.stop.or(is_still_its_own).await;
        }
        let is_lost = result.as_ref().is_err_and(|failure| failure.exit == Exit::Failed) && !change.makes_a_revision;
        if !is_underway && !is_lost && result.is_err() {
            return;
        }
        let is_calm = result.as_ref().err().is_none_or(|failure| failure.exit == Exit::Failed);
        let patience = if is_calm { context.timeout.max(LAST_WRITE) } else { LAST_WRITE };
        let concluded = timeout(patience, change.conclude(target, &own, result.as_ref().err())).await;
        let concluded = concluded.unwrap_or_else(|_| Err(own.session.cluster.silent(patience).failure("")));
        match (concluded, result.is_ok()) {
            (Err(failure), true) => *result = Err(failure),
            (Err(_), false) => context
                .reporter
                .note(format!("the status of {} could not be stored; the next run repairs that", target.release)),
            (Ok(()), _) => {}
        }
    }

    /// For a release that was found unchanged and healthy. A revision that nobody waited for becomes one to go back to,
    /// and it takes on the run's app and environment.
    async fn mark_verified(&mut self, context: &Context<'_>) -> Result<(), Failure> {
        let Self { target, change: Some(change), has_begun: true, .. } = self else { return Ok(()) };
        let own = target.context(context);
        let is_now_verified = context.wait && change.recent.last().is_some_and(Stored::is_unverified);
        let claimed = target.environment_to_claim(&own, &change.recent).filter(|_| own.options.preview.is_none());
        let last_app = change.recent.last().and_then(Stored::app);
        let is_anothers = target.other_environment(&own, &change.recent).is_some()
            || (own.options.preview.is_some() && last_app.is_some());
        let new_app = own.options.stack.as_ref().filter(|app| !is_anothers && last_app.as_ref() != Some(app));
        if !is_now_verified && claimed.is_none() && new_app.is_none() {
            return Ok(());
        }
        target.lock(&own).await?;
        if target.store()?.has_moved(&change.recent).await? {
            return Ok(());
        }
        let Some(last) = change.recent.revisions.last_mut().filter(|last| last.status() == Status::Deployed) else {
            return Ok(());
        };
        let was_unverified = last.is_unverified() || last.marks.is_none();
        let marks = last.marks_mut();
        marks.is_unverified = was_unverified && !context.wait;
        marks.environment = claimed.or(marks.environment.take());
        if let Some(app) = new_app {
            last.set_app(app);
        }
        target.store()?.save(last).await
    }
}

#[async_trait(?Send)]
impl Unit for ReleaseUnit {
    fn kind(&self) -> Kind {
        Kind::Release
    }

    fn key(&self) -> Option<ObjectKey> {
        Some(self.target.release.key())
    }

    fn order(&self) -> Option<Order> {
        self.order.clone()
    }

    async fn plan_ahead(&mut self, context: &Context<'_>) {
        if self.target.release.may_depend_on_a_hook() {
            return;
        }
        let (context, earlier_plans) = (context.with_held_events(), self.shared.earlier.plans().len());
        let own = self.target.context(&context);
        let planned = async {
            let mut change = self.draft(&own, &Rc::default()).await.ok()?;
            let decided = change.decide(&self.target, &own).await.ok()?;
            decided.refusals.is_empty().then_some((change, decided))
        };
        self.ahead = Some(PlannedAhead { planned: planned.await, earlier_plans, held: context.reporter.clone() });
    }

    async fn plan(&mut self, context: &Context<'_>) -> Result<Option<Plan>, Failure> {
        let own = self.target.context(context);
        loop {
            self.change = None;
            let Some((mut change, decided)) = self.draft_and_decide(context).await? else { return Ok(None) };
            if let Source::Chart(renderer) = &self.source {
                let hooks = self
                    .target
                    .read(change.next.revision.hooks.iter().map(|hook| hook.document()).collect(), &Default::default());
                renderer
                    .check_image(change.objects.plan.steps.iter().map(|step| &step.object.manifest).chain(&hooks))?;
            }
            let will_write = decided.has_changes() && decided.refusals.is_empty() && !context.is_preview;
            // The plan must be of the history as it is under the lock.
            if will_write
                && !decided.makes_home
                && self.target.lock(&own).await?
                && self.target.store()?.has_moved(&change.recent).await?
            {
                continue;
            }
            self.fallback = change.recent.last_good().map(Stored::content);
            context.reporter.found(std::mem::take(&mut change.rendered.warnings));
            self.change = Some(change);
            return Ok(Some(decided));
        }
    }

    fn entries(&self) -> Vec<(ObjectKey, Entry)> {
        // With `--adopt`, even the install of a preview may take older data.
        let options = &self.target.destination.options;
        let may_take_data = options.adopt && options.preview.is_some();
        let adopted =
            may_take_data || self.change.as_ref().is_some_and(|change| change.operation != Operation::Install);
        vec![(
            self.target.release.key(),
            Entry { api_version: API_VERSION.into(), adopted, before: self.fallback.clone(), ..Entry::default() },
        )]
    }

    async fn show(&self, context: &Context<'_>, leaving: &Leaving) -> Result<Vec<Finding>, Failure> {
        let Some(change) = &self.change else { return Ok(Vec::new()) };
        let (target, own, reporter) = (&self.target, self.target.context(context), &context.reporter);
        let [before, after, made_before, made_after] = [
            change.before.preview(target, false).await?,
            change.after.preview(target, false).await?,
            change.before.preview(target, true).await?,
            change.after.preview(target, true).await?,
        ];
        let mut warnings = change.objects.show_beside(context, &leaving.going, &[&made_before, &made_after]).await?;
        let command = change.rendered.command.clone().filter(|_| change.makes_a_revision);
        if change.makes_a_revision {
            self.shared.earlier.push_objects(&made_before);
            self.shared.earlier.push_objects(&made_after);
            let earlier = self.shared.earlier.plans();
            let mut beside: Vec<_> = earlier.iter().map(|plan| &**plan).collect();
            warnings.extend(plan_warnings::warnings(&own.session, &before, &beside, &[], false).await?);
            beside.extend([&made_before, &change.objects.plan]);
            warnings.extend(plan_warnings::warnings(&own.session, &after, &beside, &[], false).await?);
            warnings.extend(target.store()?.check_access().await.into_iter().flat_map(|failure| failure.findings));
            let like = command.as_ref().map(|command| format!(", as from: {command}")).unwrap_or_default();
            reporter.note(format!("{} would get revision {}{like}", target.release, change.next.number()));
            let last = change.recent.last().map(|last| &last.revision);
            let hooks =
                [change.before.show(target, &own, last).await?, change.after.show(target, &own, last).await?].concat();
            if !hooks.is_empty() {
                reporter.note(format!("its hooks would run: {}", text::list(hooks)));
            }
        }
        target.report_with(reporter, change.recent.last(), |report| ReleaseReport { command, ..report });
        Ok(warnings)
    }

    async fn make_home(&mut self, context: &Context<'_>) -> Result<(), Failure> {
        if let Some(change) = &mut self.change { change.objects.make_home(context).await } else { Ok(()) }
    }

    async fn apply(&mut self, context: &Context<'_>, leaving: &Leaving) -> Result<(), Failure> {
        let Self { target, change: Some(change), .. } = self else { return Ok(()) };
        let own = target.context(context);
        self.has_begun = true;
        let revisions = change.recent.revisions.iter().rev();
        let unproven: Vec<_> = revisions.take_while(|own| !own.status().is_good() || own.is_unverified()).collect();
        change.objects.unproven = unproven.first().zip(unproven.last()).map(|(last, first)| ashore_engine::Unproven {
            since: first.revision.info.last_deployed.parse().ok(),
            evidence: last.marks.as_ref().and_then(|marks| marks.serving.clone()),
            is_being_rolled_back: context.is_rollback(),
        });
        if !change.makes_a_revision {
            return change.objects.apply(context, leaving).await;
        }
        if let Some(entry) = target.release.entry() {
            let Release { name, namespace, .. } = &target.release;
            self.helmfile =
                context.stop.or(entry.begin("sync", name, namespace, own.session.cluster.connection())).await?;
        }
        change.objects.read_baseline(context).await?;
        context.may_write()?;
        change.begin(target, &own, leaving).await?;
        self.has_stored = true;
        let _storing = context.stop.cleaning_up(format!("storing the status of {}", target.release));
        change.write(target, &own, leaving).await?;
        if context.wait { Ok(()) } else { change.after.run(target, &own).await }
    }

    async fn pending_restarts(&self, context: &Context<'_>) -> Vec<PendingRestart> {
        if let Some(change) = &self.change { change.objects.pending_restarts(context).await } else { Vec::new() }
    }

    async fn restart(&mut self, context: &Context<'_>, pending: &[PendingRestart]) -> Result<(), Failure> {
        if let Some(change) = &mut self.change { change.objects.restart(context, pending).await } else { Ok(()) }
    }

    async fn verify(&mut self, context: &Context<'_>) -> Result<(), Failure> {
        let Some(Change { objects, after, makes_a_revision, .. }) = &mut self.change else { return Ok(()) };
        if after.is_empty() || !*makes_a_revision {
            return objects.verify(context).await;
        }
        let (target, own) = (&self.target, self.target.context(context));
        objects
            .while_rolling_out(context, true, async |objects| waiting::verify(target, &own, objects, after).await)
            .await
    }

    async fn gate(&mut self, context: &Context<'_>) -> Result<(), Failure> {
        if let Some(change) = &mut self.change { change.objects.gate(context).await } else { Ok(()) }
    }

    fn submit_for_proof(&mut self, context: &Context<'_>) {
        if let Some(change) = &mut self.change {
            change.objects.submit_for_proof(context);
        }
    }

    async fn finish(&mut self, context: &Context<'_>, result: &mut Result<(), Failure>) -> Effect {
        self.conclude(context, result).await;
        if result.is_ok() {
            // An account that may only read has still seen a healthy release.
            drop(context.stop.or(self.mark_verified(context)).await);
        } else if let Some(change) = self.change.as_ref().filter(|_| self.has_begun) {
            let found = timeout(LAST_WRITE, context.stop.or(self.target.way_back(&change.recent))).await;
            self.fallback = found.ok().and_then(Result::ok).flatten();
        }
        let renderer = if let Source::Chart(renderer) = std::mem::replace(&mut self.source, Source::Recipe) {
            Some(renderer)
        } else {
            None
        };
        let (has_succeeded, helmfile) = (result.is_ok(), self.helmfile.take());
        let ended = context.stop.or(async {
            let resumed = if let Some(helmfile) = helmfile { helmfile.resume(has_succeeded).await } else { Ok(()) };
            resumed.and(if let Some(renderer) = renderer { renderer.close().await } else { Ok(()) })
        });
        *result = result.clone().and(ended.await);
        let Some(change) = &mut self.change else { return Effect::default() };
        let effect = change.objects.finish(context, result).await;
        let (last, has_made_one) = (change.last(), change.makes_a_revision && (context.is_preview || self.has_stored));
        if !context.is_preview {
            self.shared.deployed.borrow_mut().extend(last.map(|last| (self.target.release.key(), last.number())));
            let notes = last
                .map(|last| last.revision.info.notes.trim().to_owned())
                .filter(|notes| has_made_one && result.is_ok() && !notes.is_empty());
            self.target.report_with(&context.reporter, last, |report| ReleaseReport { notes, ..report });
        }
        Effect { objects: Vec::new(), changed: effect.changed || has_made_one, ..effect }
    }

    fn content(&self) -> Option<Content> {
        self.change.as_ref().filter(|_| self.has_begun)?.last().map(Stored::content)
    }

    fn artifacts(&self) -> Artifacts {
        self.change.as_ref().map(Change::artifacts).unwrap_or_default()
    }

    fn preconditions(&self) -> Vec<Reviewed> {
        let Some(Change { recent, objects, makes_a_revision, .. }) = &self.change else { return Vec::new() };
        let action = Some(if *makes_a_revision { Action::Updated } else { Action::Unchanged });
        let basis = recent.last().map(|last| last.number().to_string());
        [Reviewed { key: self.target.release.key(), action, basis }]
            .into_iter()
            .chain(objects.preconditions())
            .collect()
    }

    fn to_saved_plan(&self) -> Value {
        let rendered =
            |change: &Change| Rendered { revision: change.next.revision.clone(), ..change.rendered.clone() }.into();
        json!(SavedRelease { release: self.target.release.clone(), rendered: self.change.as_ref().map(rendered) })
    }
}
