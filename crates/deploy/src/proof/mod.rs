//! Proves that the workloads of one unit serve, and that they can be reached.

mod routes;

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    rc::Rc,
    time::Duration,
};

use ashore_engine::{Context as Run, Unproven};
use ashore_health::{
    Policy, Target, View,
    model::{Json, Labels},
    template_changes, template_path,
};
use ashore_observe::{Bake, LivenessProbes, Pods, Session, serves, with_root_causes};
use ashore_report::{Action, Code, Exit, Failure, ObjectKey, text};
use ashore_serving::{Change, Platform, Subject, Watch};
use futures::future::try_join_all;
use jiff::Timestamp;
use tokio::time::{Instant, sleep};

use self::routes::Routes;
use crate::{
    context::Context,
    plan::{Plan, Step, StepState},
    stale::gets_new_pods,
};

/// A watch that is over by then has no need to look out for restarts as well.
const BRIEF: Duration = Duration::from_millis(700);
const CHANGES_NAMED: usize = 5;

/// Those of the units that a run has been through, for the look at the whole app.
#[derive(Clone, Default)]
pub struct Proofs(Rc<RefCell<Vec<Proof>>>);

pub struct Proof {
    /// The run that it belongs to, by its start.
    run: Instant,
    watch: Watch,
    pods: Pods,
    policy: Policy,
    /// The workloads that get new pods, with what changes in their templates.
    rolled: HashMap<ObjectKey, Vec<String>>,
    /// What the run has written, and that with all that an earlier run may have.
    written: Vec<ObjectKey>,
    changed: Vec<ObjectKey>,
    routes: Vec<ObjectKey>,
    /// The selector that each Service had before the run, and of those the ones that had pods.
    selectors: Vec<(ObjectKey, Labels)>,
    had_endpoints: HashSet<ObjectKey>,
    has_a_baseline_to_read: bool,
    /// How long the new pods of a workload that can have no canary are watched instead.
    at_least: Duration,
}

fn is_watched(step: &Step) -> bool {
    let directives = &step.object.directives;
    serves(step.key())
        && !directives.exempt_from_waiting
        && !directives.must_end
        && !directives.is_stamped
        && !step.is_left_alone
}

fn is_a_route(step: &Step) -> bool {
    let is_one = step.key().is("", "Service") || step.key().is("networking.k8s.io", "Ingress");
    is_one && !step.object.directives.exempt_from_waiting
}

pub(crate) fn subject(step: &Step, change: Change) -> Subject {
    let (key, api_version) = (step.key().clone(), step.object.resource.api_version.clone());
    Subject { checks: step.object.directives.checks.clone(), ..Subject::new(key, api_version, change) }
}

/// When anyone but a controller last wrote it.
fn last_written(step: &Step) -> Option<Timestamp> {
    let live = step.live()?;
    let writes = live["metadata"]["managedFields"].items().iter().filter(|entry| entry["subresource"].is_null());
    writes.filter_map(|entry| entry["time"].time()).max()
}

/// What differs between its live pod template and `written`, which the server has answered with.
pub(crate) fn changes_of(step: &Step, written: &serde_json::Value) -> Vec<String> {
    let live = step.live();
    let before = live.as_ref().and_then(|live| template_path(&step.key().kind)?.get(live));
    before.map(|before| template_changes(before, written)).unwrap_or_default()
}

impl Proof {
    /// Before the first write of `plan`. It reads nothing yet.
    pub fn new(context: &Context, plan: &Plan, unproven: Option<&Unproven>) -> Self {
        let (mut pods, mut subjects) = (Pods::new(&context.session), Vec::new());
        let unproven_of = |step: &Step| unproven.filter(|unproven| unproven.covers(step.key(), last_written(step)));
        let has_failed = |step: &Step| unproven.is_some_and(|own| own.has_failed(step.key()));
        for step in plan.steps.iter().filter(|step| is_watched(step)) {
            let change = match unproven_of(step) {
                _ if step.live.is_absent() => Change::Unproven(None),
                _ if gets_new_pods(step) => Change::NewPods,
                Some(unproven) => unproven.change_of(step.key()),
                None => Change::None,
            };
            subjects.push(Subject { has_failed: has_failed(step), ..subject(step, change) });
            pods.add(step.target(None), &step.object.resource);
        }
        let services = plan.steps.iter().filter(|step| is_a_route(step) && step.key().is("", "Service"));
        let selectors =
            services.filter_map(|step| Some((step.key().clone(), step.live()?["spec"]["selector"].typed())));
        let is_rolled = |subject: &&Subject| subject.change != Change::None;
        Self {
            run: context.engine.began(),
            rolled: subjects.iter().filter(is_rolled).map(|subject| (subject.key.clone(), Vec::new())).collect(),
            watch: Watch::new(subjects, &context.engine.serving),
            pods,
            policy: context.options.policy.clone(),
            written: Vec::new(),
            changed: plan
                .steps
                .iter()
                .filter(|step| unproven_of(step).is_some())
                .map(|step| step.key().clone())
                .collect(),
            routes: plan.steps.iter().filter(|step| is_a_route(step)).map(|step| step.key().clone()).collect(),
            selectors: selectors.collect(),
            had_endpoints: plan.steps.iter().filter(|step| has_failed(step)).map(|step| step.key().clone()).collect(),
            has_a_baseline_to_read: plan.steps.iter().any(|step| is_watched(step) && !step.live.is_absent()),
            at_least: Duration::ZERO,
        }
    }

    fn begin(&mut self, run: &Run) {
        self.watch.begin_at(run.time_of_first_write(self.pods.now()));
        self.watch.set_may_be_undone(!run.has_run_a_program());
    }

    /// Before a write that may end an old pod.
    pub async fn read_baseline(&mut self, run: &Run<'_>) -> Result<(), Failure> {
        self.begin(run);
        if !self.has_a_baseline_to_read {
            return Ok(());
        }
        run.stop.or(self.watch.read_baseline(&mut self.pods, &run.reporter)).await?;
        let selectors = std::mem::take(&mut self.selectors);
        let have_pods = |view: &View| {
            let has_pods = |(key, selector): &&(ObjectKey, Labels)| {
                view.pods_with(&key.namespace, selector)
                    .into_iter()
                    .flatten()
                    .any(|pod| pod.is_ready() && pod.is_active())
            };
            selectors.iter().filter(has_pods).map(|(key, _)| key.clone()).collect::<Vec<_>>()
        };
        self.had_endpoints.extend(run.stop.or(self.pods.evaluate(have_pods)).await?);
        Ok(())
    }

    /// Once `plan` has been written, and its stale workloads restarted.
    pub fn take_writes(&mut self, run: &Run, plan: &Plan, restarted: &[ObjectKey]) {
        self.at_least = run.serving.canary.filter(|_| plan.has_gone_without_a_canary).unwrap_or_default();
        for step in &plan.steps {
            if step.action().is_some_and(Action::is_change) {
                self.written.push(step.key().clone());
                self.changed.push(step.key().clone());
            }
            if is_watched(step) || is_a_route(step) {
                self.pods.add_manifest(step.key(), &step.object.manifest);
            }
            let StepState::Landed(_, landed) = &step.state else { continue };
            if !is_watched(step) {
                continue;
            }
            self.pods.add(step.target(Some(&landed.written)), &step.object.resource);
            // With no dry run, only the server's answer shows that the template has changed.
            let changes = match step.action() {
                Some(Action::Unchanged) => Vec::new(),
                _ => changes_of(step, &landed.written.template.parse().unwrap_or_default()),
            };
            if !step.live.is_absent() && (gets_new_pods(step) || restarted.contains(step.key()) || !changes.is_empty())
            {
                self.watch.expect_new_pods(step.key());
                self.rolled.insert(step.key().clone(), changes);
            }
        }
    }

    /// Keeps reading while `rollout` runs. If it `may_stop` that, it does so once new pods are sure to be worse.
    pub async fn during(
        &mut self,
        run: &Run<'_>,
        may_stop: bool,
        rollout: impl Future<Output = Result<(), Failure>>,
    ) -> Result<(), Failure> {
        if !self.has_a_baseline_to_read || self.changed.is_empty() {
            return rollout.await;
        }
        self.begin(run);
        let stopped = async {
            let failure = self.watch.follow(&mut self.pods, &run.reporter, may_stop).await;
            // A lost connection is for the rollout's own wait to report.
            if failure.exit == Exit::Failed { failure } else { std::future::pending().await }
        };
        let failure = tokio::select! {
            rolled_out = rollout => return rolled_out,
            failure = stopped => failure,
        };
        Err(self.explained(failure).await)
    }

    /// For a step that later steps wait for. It takes no time unless there is traffic.
    pub async fn gate(&mut self, run: &Run<'_>) -> Result<(), Failure> {
        if self.rolled.is_empty() {
            return Ok(());
        }
        let began = Instant::now();
        let result = run.stop.or(self.prove(run, false)).await;
        run.note_gate(began);
        self.at_least = Duration::ZERO;
        self.explain(result).await
    }

    async fn prove(&mut self, run: &Run<'_>, is_last: bool) -> Result<(), Failure> {
        if self.watch.keys().is_empty() {
            return Ok(());
        }
        self.begin(run);
        self.pods.catch_up().await?;
        let session = Session { reporter: run.reporter.clone(), ..self.pods.session.clone() };
        let now = self.pods.now();
        let settled = run.time_of_last_change(now);
        let (rolled, bake) = (Vec::from_iter(self.rolled.keys().cloned()), run.serving.bake);
        let is_baked = is_last && !bake.is_zero();
        let watched = if is_baked { self.watch.keys() } else { rolled.clone() };
        let targets: Vec<(Target, _)> = watched.iter().filter_map(|key| self.pods.target(key).cloned()).collect();
        let probes = LivenessProbes::find(&mut self.pods, &rolled).await?;
        let Self { watch, pods, policy, at_least, .. } = self;
        let requests = async {
            match is_last {
                true => watch.prove(pods, &run.reporter, run.timing(settled, bake.max(*at_least))).await,
                false => watch.gate(pods, &run.reporter, run.timing(settled, *at_least)).await,
            }
        };
        let liveness = async {
            probes.wait_for_those_that_fail(&session, policy.timeout).await;
            Ok(())
        };
        let work = async { tokio::try_join!(requests, liveness).map(drop) };
        tokio::pin!(work);
        if is_baked {
            let mut bake = Bake::new(&session, policy, now, &targets);
            bake.during(work).await?;
            return bake.close(&session).await;
        }
        tokio::select! {
            done = &mut work => return done,
            () = sleep(BRIEF) => {}
        }
        // Only a bake that was asked for minds a pod that is unready for a moment.
        let policy =
            Policy { tolerate: [policy.tolerate.as_slice(), &[Code::ReadinessProbe]].concat(), ..policy.clone() };
        Bake::new(&session, &policy, now, &targets).during(work).await
    }

    async fn explain(&self, result: Result<(), Failure>) -> Result<(), Failure> {
        match result {
            Ok(()) => Ok(()),
            Err(failure) => Err(self.explained(failure).await),
        }
    }

    /// With the root causes, what has changed, and the lines.
    async fn explained(&self, failure: Failure) -> Failure {
        if failure.exit != Exit::Failed {
            return failure;
        }
        let mut findings = failure.findings;
        for finding in findings.iter_mut().filter(|finding| finding.changed.is_empty()) {
            let own = finding.object.as_ref().and_then(|key| self.rolled.get(key));
            finding.changed = own.cloned().unwrap_or_default();
            let others = self.written.iter().filter(|key| Some(*key) != finding.object.as_ref());
            if finding.serving.is_some() && self.has_a_baseline_to_read && others.clone().next().is_some() {
                finding
                    .evidence
                    .push(format!("this deploy also changed {}", text::list_at_most(CHANGES_NAMED, others)));
            }
        }
        if findings.iter().any(|finding| finding.serving.is_some()) {
            findings = with_root_causes(&self.pods.session, findings).await;
            for root in findings.iter_mut().filter(|root| root.changed.is_empty() && !root.effects.is_empty()) {
                root.changed = root.object.as_ref().and_then(|key| self.rolled.get(key)).cloned().unwrap_or_default();
            }
        }
        findings.into_iter().map(|finding| self.pods.locate(finding)).collect::<Vec<_>>().into()
    }
}

impl Proofs {
    pub fn add(&self, proof: Proof) {
        self.0.borrow_mut().push(proof);
    }

    /// After the last unit: every workload of the app, changed or not, and the way to each.
    pub async fn prove(&self, context: &Context<'_>) -> Result<(), Failure> {
        let (run, mut proofs) = (context.engine, self.0.take());
        proofs.retain(|proof| proof.run == run.began());
        let is_due = run.last_change().is_some() || run.serving.watches_anyway();
        if !is_due && proofs.iter().all(|proof| proof.changed.is_empty()) {
            return Ok(());
        }
        let routes = routes_of(&proofs);
        let written: Vec<_> = proofs.iter().flat_map(|proof| proof.written.clone()).collect();
        let has_new_pods = proofs.iter().any(|proof| !proof.rolled.is_empty());
        for proof in &mut proofs {
            if has_new_pods {
                proof.watch.others_are_changed();
            }
            proof.written.clone_from(&written);
        }
        let requests = try_join_all(proofs.iter_mut().map(async |proof| {
            let result = proof.prove(run, true).await;
            proof.explain(result).await
        }));
        let broken = async { Failure::unless_empty(routes.check(context, &[]).await?) };
        let mut result = run.stop.or(async { tokio::try_join!(requests, broken).map(drop) }).await;
        let workloads = proofs.iter().flat_map(|proof| proof.rolled.keys().map(move |key| (proof, key)));
        let idle: Vec<_> =
            workloads.filter(|(proof, key)| proof.watch.has_lost_its_traffic(key)).map(|(_, key)| key).collect();
        if result.is_ok() && !idle.is_empty() {
            result = run.stop.or(routes.check(context, &idle)).await.and_then(Failure::unless_empty);
        }
        let locate = |finding| proofs.iter().fold(finding, |finding, proof: &Proof| proof.pods.locate(finding));
        result.map_err(|failure| Failure { findings: failure.findings.into_iter().map(locate).collect(), ..failure })
    }
}

fn routes_of(proofs: &[Proof]) -> Routes {
    let is_on_the_way = |proof: &Proof, key: &ObjectKey| proof.routes.contains(key) || proof.rolled.contains_key(key);
    let changed = proofs.iter().flat_map(|proof| proof.changed.iter().filter(move |key| is_on_the_way(proof, key)));
    Routes {
        keys: proofs.iter().flat_map(|proof| &proof.routes).cloned().collect(),
        changed: changed.cloned().collect(),
        had_endpoints: proofs.iter().flat_map(|proof| &proof.had_endpoints).cloned().collect(),
    }
}
