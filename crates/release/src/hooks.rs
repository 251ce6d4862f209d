//! The hooks of one event, run one after another as Helm runs them.

use std::sync::Arc;

use ashore_cluster::{CONCURRENCY, Request};
use ashore_health::{JobOutcome, invalid_images, job_outcome, model::Json};
use ashore_helm::{DeletePolicy, Event, Hook, HookPhase, LastRun, Revision};
use ashore_manifest::ChartSources;
use ashore_report::{Action, Code, Exit, Failure, Finding, GroupKind, ObjectKey, ObjectReport};
use futures::{StreamExt, stream};
use serde_json::Value;

use crate::target::ReleaseTarget;
use ashore_deploy::{
    Options,
    context::Context,
    diff,
    hooks::{CLEAN_UP_TIMEOUT, model::CleanUp},
    plan::{Checker, Plan, Step, StepState, read_live},
    refusal,
};

/// A Job may make something that outlasts it, and its permissions say what.
const SHOW_WHAT_IS_MADE: [&str; 5] = ["Job", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"];

pub(crate) struct Hooks {
    event: Event,
    /// In order, each with its position in the revision.
    hooks: Vec<(usize, Hook)>,
    sources: Arc<ChartSources>,
    is_lenient: bool,
    /// The objects of those that have begun.
    begun: Vec<Plan>,
    /// The UIDs of the Jobs and pods that a run which was cut off has started. They are waited for, and not started again.
    started: Vec<String>,
}

fn runs_pods(key: &ObjectKey) -> bool {
    key.is("batch", "Job") || key.is("", "Pod")
}

fn is_its_object(hook: &Hook, key: &ObjectKey) -> bool {
    (&key.kind.kind, &key.name) == (&hook.kind, &hook.name)
}

fn second(time: &str) -> Option<i64> {
    time.parse().ok().map(jiff::Timestamp::as_second)
}

/// A hook replaces whatever has its name, and may then be deleted.
fn ownership_conflicts(context: &Context<'_>, plan: &Plan) -> Vec<Finding> {
    let conflict = |step: &Step| {
        let claim = step.object.owner.is_anothers(step.key(), &step.live()?)?;
        let cause = format!("{}, and a hook would replace it", claim.cause);
        Some(step.object.manifest.locate(Finding { cause, fix: "rename the hook, or pass --no-hooks".into(), ..claim }))
    };
    plan.steps.iter().filter(|_| !context.options.adopt).filter_map(conflict).collect()
}

/// A hook that is a CRD is written over the live one.
async fn stranding(checker: &Checker<'_>) -> Option<Finding> {
    let object = Some(&checker.step.object).filter(|object| object.is_a_crd())?;
    let finding = checker.would_strand(&checker.step.live()?, "; or pass --no-hooks").await?;
    finding.is_error().then(|| object.manifest.locate(finding))
}

fn clean_up_of(hook: &Hook) -> CleanUp {
    CleanUp { on_success: hook.is_deleted(DeletePolicy::Succeeded), on_failure: hook.is_deleted(DeletePolicy::Failed) }
}

/// The event that comes before this one in the same operation.
fn first_of(event: Event) -> Option<Event> {
    match event {
        Event::PostInstall => Some(Event::PreInstall),
        Event::PostUpgrade => Some(Event::PreUpgrade),
        Event::PostRollback => Some(Event::PreRollback),
        _ => None,
    }
}

fn has_failed(live: &Value) -> bool {
    matches!(job_outcome(live), JobOutcome::Failed(_)) || live["status"]["phase"] == "Failed"
}

impl Hooks {
    pub fn of(target: &ReleaseTarget, revision: &Revision, event: Event, sources: &Arc<ChartSources>) -> Self {
        let skips = target.destination.options.release.skips_hooks && event != Event::Test;
        let chosen = revision.hooks_of(event).into_iter().filter(|_| !skips);
        let hooks = chosen.map(|index| (index, revision.hooks[index].clone())).collect();
        Self {
            event,
            hooks,
            sources: sources.clone(),
            is_lenient: !revision.is_applied_server_side(),
            begun: Vec::new(),
            started: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.hooks.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Hook> {
        self.hooks.iter().map(|(_, hook)| hook)
    }

    pub fn retain(&mut self, is_wanted: impl Fn(&Hook) -> bool) {
        self.hooks.retain(|(_, hook)| is_wanted(hook));
    }

    /// Counts as done what an `earlier` revision has done, and must not be done twice: a second run could replace a
    /// password that is in use, or migrate again. Unless this `is_a_retry` of the very same, the hooks that an upgrade has
    /// too run again, as they would with Helm.
    pub async fn resume_from(
        &mut self,
        target: &ReleaseTarget,
        earlier: &Revision,
        is_a_retry: bool,
    ) -> Result<(), Failure> {
        let of_an_upgrade = if self.event == Event::PreInstall { Event::PreUpgrade } else { Event::PostUpgrade };
        let is_an_install = matches!(self.event, Event::PreInstall | Event::PostInstall);
        let began = second(if is_an_install { &earlier.info.first_deployed } else { &earlier.info.last_deployed });
        let session = &target.destination.session;
        let mut plan = self.preview(target, false).await?;
        read_live(&session.cluster, &mut plan.steps).await?;
        for (index, hook) in
            self.hooks.iter_mut().filter(|(_, hook)| is_a_retry || !hook.events.contains(&of_an_upgrade))
        {
            let by_name = earlier.hooks.iter().find(|other| (&other.kind, &other.name) == (&hook.kind, &hook.name));
            // A name may have the revision's number in it.
            let then = by_name.or(earlier.hooks.get(*index).filter(|other| is_a_retry && other.path == hook.path));
            // One that has two events has one note of how it went, which is of the first until the last has run.
            let has_had_its_turn = first_of(self.event).is_none_or(|first| !hook.events.contains(&first));
            let done = then.filter(|then| then.last_run.phase == HookPhase::Succeeded && has_had_its_turn);
            let is_same = then.is_some_and(|then| then.manifest == hook.manifest);
            let live = plan.steps.iter().find(|step| is_its_object(hook, step.key())).and_then(Step::live);
            let created = live.as_ref().and_then(|live| second(live["metadata"]["creationTimestamp"].text()));
            let since = then.and_then(|then| second(&then.last_run.started_at)).into_iter().chain(began).min();
            if let Some(live) = live.as_ref().filter(|live| matches!(&*hook.kind, "Job" | "Pod") && !has_failed(live))
                && (is_a_retry || is_same)
                && has_had_its_turn
                && created >= since
            {
                self.started.push(live.uid().into());
                let started_at = live["metadata"]["creationTimestamp"].text().into();
                hook.last_run = LastRun { started_at, phase: HookPhase::Running, ..LastRun::default() };
                continue;
            }
            let stands = match (hook.kind.as_str(), live) {
                ("Job" | "Pod", _) => done.is_some(),
                // A run that was killed has not stored that it made one.
                ("Secret", Some(_)) => done.is_some() || created >= began,
                (_, live) => done.is_some() && is_same && live.is_some(),
            };
            if !stands {
                continue;
            }
            let last_run = done.map(|done| done.last_run.clone()).unwrap_or_default();
            hook.last_run = LastRun { phase: HookPhase::Succeeded, ..last_run };
            if hook.kind == "Secret" && !is_same {
                session.reporter.note(format!(
                    "the hook Secret/{} stays as the first try made it; delete it to have it recreated",
                    hook.name
                ));
            }
        }
        Ok(())
    }

    /// The Jobs and pods that a deploy saw fail, or did not see end, and that are still there. Each has its apiVersion.
    pub async fn failed_objects(
        target: &ReleaseTarget,
        revision: &Revision,
    ) -> Result<Vec<(ObjectKey, String)>, Failure> {
        let is_unfinished = |hook: &&Hook| {
            !matches!(hook.last_run.phase, HookPhase::NotRun | HookPhase::Succeeded) && hook.events != [Event::Test]
        };
        let text = revision.hooks.iter().filter(is_unfinished).map(Hook::document).collect();
        let objects = target.resolve(target.read(text, &Default::default())).await?.objects.into_iter();
        let mut steps: Vec<_> = objects
            .filter(|object| runs_pods(object.key()))
            .map(|object| Step::new(object, Default::default()))
            .collect();
        read_live(&target.destination.session.cluster, &mut steps).await?;
        let present = steps.iter().filter(|step| step.live().is_some());
        Ok(present.map(|step| (step.key().clone(), step.object.resource.api_version.clone())).collect())
    }

    pub fn have_succeeded(&self) -> bool {
        self.iter().all(|hook| hook.last_run.phase == HookPhase::Succeeded)
    }

    /// Whether one of them has started a Job or a pod that is yet to be cleaned up.
    pub fn have_run_pods(&self) -> bool {
        self.begun.iter().flat_map(|plan| &plan.steps).any(|step| runs_pods(step.key()))
    }

    /// Those that are yet to run.
    pub fn due(&self, target: &ReleaseTarget) -> impl Iterator<Item = ObjectKey> {
        let due = self.iter().filter(|hook| hook.last_run.phase != HookPhase::Succeeded);
        due.map(|hook| GroupKind::new("", &hook.kind).named(&target.release.namespace, &hook.name))
    }

    /// Reports those that would run, each with how it differs from the one of the `last` revision. Returns their keys.
    pub async fn show(
        &self,
        target: &ReleaseTarget,
        context: &Context<'_>,
        last: Option<&Revision>,
    ) -> Result<Vec<ObjectKey>, Failure> {
        let due = self.iter().filter(|hook| hook.last_run.phase != HookPhase::Succeeded);
        let mut plan = self.draft(target, due.map(Hook::document).collect()).await?.0;
        let earlier = last.into_iter().flat_map(|last| &last.hooks).filter(|_| !plan.steps.is_empty());
        let earlier = self.draft(target, earlier.map(Hook::document).collect()).await?.0;
        read_live(&context.session.cluster, &mut plan.steps).await?;
        for step in &mut plan.steps {
            let Some(hook) = self.iter().find(|hook| is_its_object(hook, step.key())) else { continue };
            self.call(hook, step, context);
            let changes = diff::between(earlier.step(step.key()).map(|then| then.object.body()), step.object.body());
            let message = Some(format!("it runs as a {} hook", self.event));
            context.session.reporter.emit(ashore_report::Event::Acted(ObjectReport {
                changes,
                message,
                ..step.report()
            }));
        }
        Ok(plan.keys())
    }

    /// Decides how the object of a hook is written.
    fn call(&self, hook: &Hook, step: &mut Step, context: &Context<'_>) {
        step.force = true;
        match step.live().filter(|live| self.started.iter().any(|uid| uid == live.uid())) {
            Some(live) => {
                step.has_long_ttl = context.needs_long_ttl(step);
                step.land(Action::Unchanged, &live, &context.session.rules);
            }
            None => {
                // Only a new Job or pod runs, whatever the policy says of one that an earlier run has left.
                let must_go = runs_pods(step.key()) || hook.is_deleted(DeletePolicy::BeforeCreation);
                step.call_as_a_hook(must_go && context.may_delete_hook(step.key()));
            }
        }
    }

    /// Notes in `revision` how each went.
    pub fn note_in(&self, revision: &mut Revision) {
        for (index, hook) in self.hooks.iter().filter(|(_, hook)| hook.last_run.phase != HookPhase::NotRun) {
            if let Some(own) = revision.hooks.get_mut(*index) {
                own.last_run = hook.last_run.clone();
            }
        }
    }

    /// What all of them would make, as far as its kinds are known yet. With `lasting`, only what outlasts the event,
    /// or may make something that does.
    pub async fn preview(&self, target: &ReleaseTarget, lasting: bool) -> Result<Plan, Failure> {
        let lasts = |hook: &&Hook| {
            !lasting || SHOW_WHAT_IS_MADE.contains(&hook.kind.as_str()) || !hook.is_deleted(DeletePolicy::Succeeded)
        };
        let mut plan = self.draft(target, self.iter().filter(lasts).map(Hook::document).collect()).await?.0;
        plan.steps.iter_mut().for_each(|step| step.state = StepState::Due(Action::Created));
        Ok(plan)
    }

    async fn draft(&self, target: &ReleaseTarget, text: String) -> Result<(Plan, Vec<Finding>), Failure> {
        let mut resolved = target.resolve(target.read(text, &self.sources)).await?;
        resolved.mark(|_| target.chart_owner());
        let unknown = resolved.unknown_kinds(&target.destination.session.cluster).await;
        let mut plan =
            Plan::of(resolved.objects.into_iter().map(|object| Step::new(object, Default::default())).collect());
        for step in &mut plan.steps {
            (step.object.directives.must_end, step.object.is_lenient) = (step.key().is("", "Pod"), self.is_lenient);
            step.hook_event = Some(self.event.to_string());
        }
        Ok((plan, unknown))
    }

    /// What the server would refuse whatever has run before. It validates an object before it sees that the name is taken.
    pub async fn check(&self, target: &ReleaseTarget, context: &Context<'_>) -> Result<Vec<Finding>, Failure> {
        let mut plan = self.preview(target, false).await?;
        read_live(&context.session.cluster, &mut plan.steps).await?;
        let ownership_conflicts = ownership_conflicts(context, &plan);
        let check = async |step: &mut Step| {
            let mut checker = Checker { context, step };
            if let Some(finding) = stranding(&checker).await {
                return vec![finding];
            }
            loop {
                let object = &checker.step.object;
                let create = Request::post(object.resource.collection_path(&object.key().namespace), object.body());
                let sent = context.session.cluster.send(&create.query("fieldValidation", "Strict").dry_run()).await;
                let mut findings = match sent {
                    Err(error) if checker.drop_unknown_fields(&error) => continue,
                    Err(error) if error.has_code(400) || error.has_code(422) => {
                        refusal::explain(&checker.step.object, &error)
                    }
                    _ => Vec::new(),
                };
                let object = &checker.step.object;
                findings.retain(|finding| finding.code == Code::InvalidManifest);
                findings.extend(invalid_images(object.key(), object.body()));
                return findings.into_iter().map(|finding| object.manifest.locate(finding)).collect::<Vec<_>>();
            }
        };
        Ok([ownership_conflicts, stream::iter(plan.steps.iter_mut().map(check)).buffered(CONCURRENCY).concat().await]
            .concat())
    }

    /// Runs those that have not succeeded yet, and stops at the first that fails.
    pub async fn run(&mut self, target: &ReleaseTarget, context: &Context<'_>) -> Result<(), Failure> {
        let now = || context.session.cluster.now().to_string();
        for position in 0..self.hooks.len() {
            if self.hooks[position].1.last_run.phase == HookPhase::Succeeded {
                continue;
            }
            context.engine.may_write()?;
            let last_run = &mut self.hooks[position].1.last_run;
            (last_run.started_at, last_run.completed_at, last_run.phase) = (now(), String::new(), HookPhase::Running);
            let result = self.run_one(position, target, context).await;
            let last_run = &mut self.hooks[position].1.last_run;
            last_run.completed_at = now();
            last_run.phase = match &result {
                Ok(()) => HookPhase::Succeeded,
                Err(Failure { exit: Exit::Failed, .. }) => HookPhase::Failed,
                Err(_) => HookPhase::Unknown,
            };
            result?;
        }
        Ok(())
    }

    async fn run_one(&mut self, position: usize, target: &ReleaseTarget, context: &Context<'_>) -> Result<(), Failure> {
        let (hook, session) = (&self.hooks[position].1, &context.session);
        session.reporter.stage(format!("running the {} hook {}/{}", self.event, hook.kind, hook.name));
        let read = async {
            let mut drafted = self.draft(target, hook.document()).await?;
            // An earlier hook may have defined its kind.
            if !drafted.1.is_empty() {
                session.cluster.rediscover();
                drafted = self.draft(target, hook.document()).await?;
            }
            Failure::unless_empty(drafted.1)?;
            read_live(&session.cluster, &mut drafted.0.steps).await.map(|()| drafted.0)
        };
        let mut plan = session.stop.or(read).await?;
        Failure::unless_empty(ownership_conflicts(context, &plan))?;
        for step in &mut plan.steps {
            let stranded = session.stop.or(async { Ok(stranding(&Checker { context, step }).await) }).await?;
            Failure::unless_empty(stranded.into_iter().collect())?;
            self.call(hook, step, context);
        }
        // If it fails and is run again, that is a new one.
        self.started.retain(|uid| plan.steps.iter().filter_map(Step::live).all(|live| live.uid() != uid));
        let options = Options { logs: context.options.logs || hook.shows_its_log(), ..context.options.clone() };
        let context = Context { options, ..target.context(context.engine) };
        self.begun.truncate(position);
        self.begun.resize_with(position, Plan::default);
        self.begun.push(plan);
        let plan = &mut self.begun[position];
        let keys = plan.keys();
        context.run_hooks(plan, &keys, runs_pods).await
    }

    /// Applies the delete policies, now that the evidence has been taken. A hook that is doing work is never cut short,
    /// and one that is stuck before its work goes, since it could start later with nobody watching.
    pub async fn clean_up(&mut self, context: &Context<'_>) -> Result<(), Failure> {
        let (mut begun, reporter) = (std::mem::take(&mut self.begun), &context.session.reporter);
        for (plan, (_, hook)) in begun.iter_mut().zip(&self.hooks).rev() {
            let has_succeeded = hook.last_run.phase == HookPhase::Succeeded;
            let mut stays = false;
            for step in &plan.steps {
                let (StepState::Landed(_, landed), key) = (&step.state, step.key()) else { continue };
                let may_be_at_work = !has_succeeded && runs_pods(key);
                let goes = match if may_be_at_work { context.is_at_work(step, &landed.written.uid).await } else { None }
                {
                    // The hooks before it may be what it runs on.
                    Some(true) => {
                        reporter.note(format!("letting the hook {key} finish by itself; the next run waits for it"));
                        return Ok(());
                    }
                    Some(false) => {
                        reporter.note(format!("deleted the hook {key}, which was not running"));
                        true
                    }
                    None => clean_up_of(hook).applies(has_succeeded),
                };
                stays |= !goes || !context.delete_hook(step).await?;
            }
            if stays {
                context.restore_ttls(plan).await;
            }
        }
        Ok(())
    }

    /// For the hooks of a test or a delete, which no pending revision keeps track of.
    pub async fn run_and_clean_up(&mut self, target: &ReleaseTarget, context: &Context<'_>) -> Result<(), Failure> {
        let _cleaning = (!self.is_empty()).then(|| context.session.stop.cleaning_up("cleaning up the hooks"));
        let result = self.run(target, context).await;
        result.and(tokio::time::timeout(CLEAN_UP_TIMEOUT, self.clean_up(context)).await.unwrap_or(Ok(())))
    }

    /// Whether one of them may put right what `refusal` is about: it makes what is missing, or deletes what cannot change.
    pub fn may_cure(&self, refusal: &Finding) -> bool {
        let makes_it =
            |hook: &Hook| refusal.evidence.iter().any(|said| said.contains("not found") && said.contains(&hook.name));
        let deletes_it = |hook: &Hook| {
            refusal.code == Code::ImmutableField
                && refusal.object.as_ref().is_some_and(|key| {
                    hook.manifest.lines().any(|line| line.contains("delete") && !line.contains("helm.sh/"))
                        && hook.manifest.to_lowercase().contains(&key.kind.kind.to_lowercase())
                })
        };
        self.iter().any(|hook| makes_it(hook) || deletes_it(hook))
    }
}
