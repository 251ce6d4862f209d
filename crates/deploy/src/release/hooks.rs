//! The hooks of one event, run one after another as Helm runs them.

use std::sync::Arc;

use ashore_cluster::{CONCURRENCY, Request};
use ashore_engine::Loss;
use ashore_health::{invalid_images, model::Json};
use ashore_helm::{DeletePolicy, Event, Hook, HookPhase, LastRun, Revision};
use ashore_manifest::ChartSources;
use ashore_report::{Action, Code, Exit, Failure, Finding, ObjectKey};
use futures::{StreamExt, stream};

use super::site::Site;
use crate::{
    Options,
    context::Context,
    hook::TIDYING,
    plan::{Checker, Plan, State, Step, read_live},
    prune::cascade::may_hold_data,
    refusal,
};

pub(super) struct Hooks {
    event: Event,
    /// In order, each with its position in the revision.
    hooks: Vec<(usize, Hook)>,
    sources: Arc<ChartSources>,
    is_lenient: bool,
    /// The objects of those that have begun.
    begun: Vec<Plan>,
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
fn trespasses(context: &Context<'_>, plan: &Plan) -> Vec<Finding> {
    let trespass = |step: &Step| {
        let claim = step.object.owner.is_anothers(step.key(), &step.live()?)?;
        let cause = format!("{}, and a hook would replace it", claim.cause);
        Some(step.object.manifest.locate(Finding { cause, fix: "rename the hook, or pass --no-hooks".into(), ..claim }))
    };
    plan.steps.iter().filter(|_| !context.options.adopt).filter_map(trespass).collect()
}

/// A hook that is a CRD is written over the live one.
async fn stranding(checker: &Checker<'_>) -> Option<Finding> {
    let object = Some(&checker.step.object).filter(|object| object.is_a_crd())?;
    let finding = checker.would_strand(&checker.step.live()?, "; or pass --no-hooks").await?;
    finding.is_error().then(|| object.manifest.locate(finding))
}

/// A CRD would take its objects with it, so Helm never deletes one either.
fn may_be_deleted(context: &Context<'_>, key: &ObjectKey) -> bool {
    !key.is("apiextensions.k8s.io", "CustomResourceDefinition")
        && (!may_hold_data(key) || context.engine.guard.allows(&[Loss::of(key)]))
}

impl Hooks {
    pub fn of(site: &Site, revision: &Revision, event: Event, sources: &Arc<ChartSources>) -> Self {
        let skips = site.destination.options.release.skips_hooks && event != Event::Test;
        let chosen = revision.hooks_of(event).into_iter().filter(|_| !skips);
        let hooks = chosen.map(|index| (index, revision.hooks[index].clone())).collect();
        Self {
            event,
            hooks,
            sources: sources.clone(),
            is_lenient: !revision.is_applied_server_side(),
            begun: Vec::new(),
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

    /// Counts as done what an unfinished install has done, and must not be done twice: a second run could replace a
    /// password that is in use. The hooks that an upgrade has too run again, as they would with Helm.
    pub async fn resume_from(&mut self, site: &Site, earlier: &Revision) -> Result<(), Failure> {
        let of_an_upgrade = if self.event == Event::PreInstall { Event::PreUpgrade } else { Event::PostUpgrade };
        let (session, began) = (&site.destination.session, second(&earlier.info.first_deployed));
        let mut plan = self.preview(site, false).await?;
        read_live(&session.cluster, &mut plan.steps).await?;
        for (_, hook) in self.hooks.iter_mut().filter(|(_, hook)| !hook.events.contains(&of_an_upgrade)) {
            let then = earlier.hooks.iter().find(|other| (&other.kind, &other.name) == (&hook.kind, &hook.name));
            let done = then.filter(|then| then.last_run.phase == HookPhase::Succeeded);
            let is_same = then.is_some_and(|then| then.manifest == hook.manifest);
            let live = plan.steps.iter().find(|step| is_its_object(hook, step.key())).and_then(Step::live);
            let stands = match (hook.kind.as_str(), live) {
                ("Job" | "Pod", _) => done.is_some(),
                // A run that was killed has not stored that it made one.
                ("Secret", Some(live)) => {
                    done.is_some() || second(live["metadata"]["creationTimestamp"].text()) >= began
                }
                (_, live) => done.is_some() && is_same && live.is_some(),
            };
            if !stands {
                continue;
            }
            let last_run = done.map(|done| done.last_run.clone()).unwrap_or_default();
            hook.last_run = LastRun { phase: HookPhase::Succeeded, ..last_run };
            if hook.kind == "Secret" && !is_same {
                session.reporter.note(format!(
                    "the hook Secret/{} stays as the first try made it; delete it to have it made again",
                    hook.name
                ));
            }
        }
        Ok(())
    }

    /// The Jobs and pods that a deploy saw fail, or did not see end, and that are still there. Each has its apiVersion.
    pub async fn wreckage(site: &Site, revision: &Revision) -> Result<Vec<(ObjectKey, String)>, Failure> {
        let is_unfinished = |hook: &&Hook| {
            !matches!(hook.last_run.phase, HookPhase::NotRun | HookPhase::Succeeded) && hook.events != [Event::Test]
        };
        let text = revision.hooks.iter().filter(is_unfinished).map(Hook::document).collect();
        let objects = site.resolve(site.read(text, &Default::default())).await?.objects.into_iter();
        let mut steps: Vec<_> = objects
            .filter(|object| runs_pods(object.key()))
            .map(|object| Step::new(object, Default::default()))
            .collect();
        read_live(&site.destination.session.cluster, &mut steps).await?;
        let present = steps.iter().filter(|step| step.live().is_some());
        Ok(present.map(|step| (step.key().clone(), step.object.resource.api_version.clone())).collect())
    }

    pub fn have_succeeded(&self) -> bool {
        self.iter().all(|hook| hook.last_run.phase == HookPhase::Succeeded)
    }

    /// Notes in `revision` how each went.
    pub fn note_in(&self, revision: &mut Revision) {
        for (index, hook) in self.hooks.iter().filter(|(_, hook)| hook.last_run.phase != HookPhase::NotRun) {
            revision.hooks.get_mut(*index).into_iter().for_each(|own| own.last_run = hook.last_run.clone());
        }
    }

    /// What all of them would make, as far as its kinds are known yet. With `lasting`, only what outlasts the event,
    /// or may make something that does.
    pub async fn preview(&self, site: &Site, lasting: bool) -> Result<Plan, Failure> {
        let lasts = |hook: &&Hook| !lasting || hook.kind == "Job" || !hook.is_deleted(DeletePolicy::Succeeded);
        let mut plan = self.draft(site, self.iter().filter(lasts).map(Hook::document).collect()).await?.0;
        plan.steps.iter_mut().for_each(|step| step.state = State::Due(Action::Created));
        Ok(plan)
    }

    async fn draft(&self, site: &Site, text: String) -> Result<(Plan, Vec<Finding>), Failure> {
        let mut resolved = site.resolve(site.read(text, &self.sources)).await?;
        resolved.mark(|_| site.bystander());
        let unknown = resolved.unknown_kinds(&site.destination.session.cluster).await;
        let mut plan =
            Plan::of(resolved.objects.into_iter().map(|object| Step::new(object, Default::default())).collect());
        for step in &mut plan.steps {
            (step.object.directives.must_end, step.object.is_lenient) = (step.key().is("", "Pod"), self.is_lenient);
        }
        Ok((plan, unknown))
    }

    /// What the server would refuse whatever has run before. It validates an object before it sees that the name is taken.
    pub async fn check(&self, site: &Site, context: &Context<'_>) -> Result<Vec<Finding>, Failure> {
        let mut plan = self.preview(site, false).await?;
        read_live(&context.session.cluster, &mut plan.steps).await?;
        let trespasses = trespasses(context, &plan);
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
        Ok([trespasses, stream::iter(plan.steps.iter_mut().map(check)).buffered(CONCURRENCY).concat().await].concat())
    }

    /// Runs those that have not succeeded yet, and stops at the first that fails.
    pub async fn run(&mut self, site: &Site, context: &Context<'_>) -> Result<(), Failure> {
        let now = || context.session.cluster.now().to_string();
        for position in 0..self.hooks.len() {
            if self.hooks[position].1.last_run.phase == HookPhase::Succeeded {
                continue;
            }
            context.engine.may_write()?;
            let last_run = &mut self.hooks[position].1.last_run;
            (last_run.started_at, last_run.completed_at, last_run.phase) = (now(), String::new(), HookPhase::Running);
            let result = self.run_one(position, site, context).await;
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

    async fn run_one(&mut self, position: usize, site: &Site, context: &Context<'_>) -> Result<(), Failure> {
        let (hook, session) = (&self.hooks[position].1, &context.session);
        session.reporter.stage(format!("running the {} hook {}/{}", self.event, hook.kind, hook.name));
        let read = async {
            let mut drafted = self.draft(site, hook.document()).await?;
            // An earlier hook may have defined its kind.
            if !drafted.1.is_empty() {
                session.cluster.rediscover();
                drafted = self.draft(site, hook.document()).await?;
            }
            Failure::unless_empty(drafted.1)?;
            read_live(&session.cluster, &mut drafted.0.steps).await.map(|()| drafted.0)
        };
        let mut plan = session.stop.or(read).await?;
        Failure::unless_empty(trespasses(context, &plan))?;
        for step in &mut plan.steps {
            let stranded = session.stop.or(async { Ok(stranding(&Checker { context, step }).await) }).await?;
            Failure::unless_empty(stranded.into_iter().collect())?;
            // Only a new Job or pod runs, whatever the policy says of one that an earlier run has left.
            let must_go = runs_pods(step.key()) || hook.is_deleted(DeletePolicy::BeforeCreation);
            step.force = true;
            step.call_as_a_hook(must_go && may_be_deleted(context, step.key()));
        }
        let options = Options { logs: context.options.logs || hook.shows_its_log(), ..context.options.clone() };
        let context = Context { options, ..site.context(context.engine) };
        self.begun.truncate(position);
        self.begun.resize_with(position, Plan::default);
        self.begun.push(plan);
        let plan = &mut self.begun[position];
        context.write_all(plan, |_| true).await?;
        context.await_definitions(plan.steps.iter()).await?;
        let awaited: Vec<_> = (0..plan.steps.len()).filter(|index| runs_pods(plan.steps[*index].key())).collect();
        context.verify(plan, &awaited, Vec::new()).await
    }

    /// Applies the delete policies, now that the evidence has been taken. A hook that is doing work is never cut short,
    /// and one that is stuck before its work goes, since it could start later with nobody watching.
    async fn apply_policies(&mut self, context: &Context<'_>) -> Result<(), Failure> {
        let (begun, reporter) = (std::mem::take(&mut self.begun), &context.session.reporter);
        let written =
            begun.iter().zip(self.iter()).flat_map(|(plan, hook)| plan.steps.iter().map(move |step| (step, hook)));
        for (step, hook) in written.collect::<Vec<_>>().into_iter().rev() {
            let (State::Landed(action, landed), key) = (&step.state, step.key()) else { continue };
            let has_succeeded = hook.last_run.phase == HookPhase::Succeeded;
            let is_at_work = if has_succeeded || !runs_pods(key) {
                None
            } else {
                context.is_at_work(step, &landed.written.uid).await
            };
            let goes = match is_at_work {
                // The hooks before it may be what it runs on.
                Some(true) => {
                    reporter.note(format!("letting the hook {key} finish by itself; the next run waits for it"));
                    break;
                }
                Some(false) => {
                    reporter.note(format!("deleted the hook {key}, which was not running"));
                    true
                }
                None => hook.is_deleted(if has_succeeded { DeletePolicy::Succeeded } else { DeletePolicy::Failed }),
            };
            // A claim that this run made for the hook holds nothing else.
            let is_scratch = *action == Action::Created && key.is("", "PersistentVolumeClaim");
            if goes && (is_scratch || may_be_deleted(context, key)) {
                context.delete_hook(step, &landed.written.uid).await?;
            }
        }
        Ok(())
    }

    /// Both, for hooks that nothing runs beside.
    pub async fn run_and_tidy(&mut self, site: &Site, context: &Context<'_>) -> Result<(), Failure> {
        let _tidying = (!self.is_empty()).then(|| context.session.stop.cleaning_up("tidying the hooks"));
        let result = self.run(site, context).await;
        result.and(self.tidy(context).await)
    }

    pub async fn tidy(&mut self, context: &Context<'_>) -> Result<(), Failure> {
        tokio::time::timeout(TIDYING, self.apply_policies(context)).await.unwrap_or(Ok(()))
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
