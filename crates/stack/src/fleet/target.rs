//! One target of a fleet. Each thing that is asked of it is a run of its own, as if it stood alone.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use ashore_compose::LocalInput;
use ashore_engine::{Deletion, Member, PlanOutcome, Review, TargetPlan, TargetRevision, WaveDeploy};
use ashore_observe::Session;
use ashore_report::{Action, Code, Event, Failure, Finding, ObjectKey, Reporter, Severity, details::Outcome};
use ashore_system::Stop;
use async_trait::async_trait;
use jiff::Timestamp;

use super::{
    bake::BakeRunner,
    compose_inputs::ComposeInputs,
    pinning::{Unpinned, compose_inputs},
};
use crate::{
    Deployment, Setting, Stack, Subject,
    layout::{Wave, WaveTarget},
    validate::Prepared,
};

pub(super) struct Target {
    name: String,
    position: usize,
    pub wave: Rc<Wave>,
    pub stack: Rc<Stack>,
    gate: Option<Rc<Stack>>,
    pub setting: Setting,
    /// Absent where nothing needs a cluster. A context that cannot be used fails this target alone.
    pub session: Result<Option<Session>, Failure>,
    pub saved: Option<Saved>,
    /// Its sources as they were when it was checked, since a checkout may move on during a bake.
    prepared: RefCell<Option<Prepared>>,
    unpinned: RefCell<Unpinned>,
    compose_inputs: RefCell<Vec<LocalInput>>,
    /// The objects that its plan makes.
    pub to_create: RefCell<Vec<ObjectKey>>,
    deployed_at: Cell<Option<Timestamp>>,
}

/// Its part of a saved plan.
pub(super) struct Saved {
    pub review: Review,
    pub outcome_of_plan: PlanOutcome,
    pub planned: Timestamp,
    /// Whether an earlier run of this very plan has written to the target.
    pub is_begun: Cell<bool>,
}

pub(super) fn no_cluster() -> Failure {
    Failure::usage("the target has no cluster", "give it a context")
}

impl Target {
    pub fn new(
        WaveTarget { name, wave: position, .. }: &WaveTarget,
        wave: Rc<Wave>,
        stack: Rc<Stack>,
        gate: Option<Rc<Stack>>,
        setting: Setting,
        session: Result<Option<Session>, Failure>,
    ) -> Self {
        let (name, position) = (name.clone(), *position);
        let (saved, prepared, unpinned, compose_inputs, to_create, deployed_at) = Default::default();
        Self {
            name,
            position,
            wave,
            stack,
            gate,
            setting,
            session,
            saved,
            prepared,
            unpinned,
            compose_inputs,
            to_create,
            deployed_at,
        }
    }

    pub fn connected(&self) -> Option<&Session> {
        self.session.as_ref().ok()?.as_ref()
    }

    pub fn server(&self) -> Option<&str> {
        self.connected().map(|session| session.cluster.server())
    }

    pub fn namespace(&self) -> Option<String> {
        self.stack.namespace.clone().or_else(|| Some(self.connected()?.cluster.default_namespace().into()))
    }

    fn now(&self) -> Timestamp {
        self.connected().map_or_else(Timestamp::now, |session| session.cluster.now())
    }

    pub async fn open(&self) -> Result<Deployment, Failure> {
        self.open_with(self.setting.clone()).await
    }

    /// With a stop of its own, so that a lock which is lost here does not end the runs on other targets.
    pub async fn open_with(&self, setting: Setting) -> Result<Deployment, Failure> {
        let setting = Setting { stop: setting.stop.of_a_part(), ..setting };
        let session = self.session.clone()?.map(|shared| shared.for_another(&setting.reporter, &setting.stop));
        let connect = async |_| session.clone().ok_or_else(no_cluster);
        Deployment::open(Subject::Stack(self.stack.clone()), setting, connect).await
    }

    async fn open_to_watch(&self, stop: &Stop) -> Result<Deployment, Failure> {
        self.open_with(Setting { stop: stop.clone(), ..self.setting.clone() }).await
    }

    fn bake_runner(&self) -> BakeRunner<'_> {
        BakeRunner { wave: &self.wave, stack: &self.stack, gate: self.gate.clone(), session: self.connected() }
    }

    fn fleets_compose_inputs(&self) -> Rc<ComposeInputs> {
        self.stack.pinned.as_ref().map(|pinned| pinned.compose.clone()).unwrap_or_default()
    }

    async fn check_reach(&self) -> Result<(), Failure> {
        let Some(Session { cluster, .. }) = self.connected() else { return Ok(()) };
        self.setting.stop.or(async { cluster.check_reach().await.map_err(|error| error.failure("")) }).await
    }

    async fn prepare(&self) -> Result<Prepared, Failure> {
        self.setting.stop.or(self.stack.prepare()).await
    }

    /// A fault in its gate is known before any write, like one in its steps.
    pub async fn open_to_plan(&self) -> Result<Deployment, Failure> {
        let prepared = Some(self.prepare().await?);
        if let Some(gate) = &self.gate {
            self.setting.stop.or(gate.prepare()).await?;
        }
        Ok(Deployment { prepared, ..self.open().await? })
    }

    pub async fn plan(&self) -> Result<TargetPlan, Failure> {
        let mut deployment = self.open_to_plan().await?;
        let (engine, graph) = deployment.graph()?;
        let outcome_of_plan = engine.plan(graph).await?;
        Ok(self.target_plan(&deployment, outcome_of_plan))
    }

    /// After a plan.
    pub fn target_plan(&self, deployment: &Deployment, outcome_of_plan: PlanOutcome) -> TargetPlan {
        let objects =
            if outcome_of_plan == PlanOutcome::Changes { self.reporter().report(true).objects } else { Vec::new() };
        // Charts share their CRDs, and whoever comes first makes them.
        let is_its_own = |key: &ObjectKey| key.kind.kind != "CustomResourceDefinition";
        let created = objects.iter().filter(|object| object.action == Some(Action::Created));
        self.to_create.replace(created.map(|object| object.key()).filter(is_its_own).collect());
        TargetPlan { standing: deployment.engine.standing(), outcome_of_plan, is_at_rest: false, now: self.now() }
    }

    async fn plan_and_prepare(&self) -> Result<TargetPlan, Failure> {
        let mut deployment = self.open_to_plan().await?;
        let outcome_of_plan = match &self.saved {
            Some(saved) => self.check_saved(&mut deployment, saved).await?,
            None => {
                let (engine, graph) = deployment.graph()?;
                engine.plan(graph).await?
            }
        };
        let mut target_plan = self.target_plan(&deployment, outcome_of_plan);
        self.fail_on_fatal_warnings()?;
        let is_healthy = |standing: &TargetRevision| standing.outcome == Outcome::Healthy;
        if outcome_of_plan == PlanOutcome::NoChange
            && self.stack.is_fully_plannable()
            && target_plan.standing.iter().any(is_healthy)
        {
            let stop = &self.setting.stop;
            if let (_, Some((session, subjects))) = stop.or(deployment.inventory()).await? {
                target_plan.is_at_rest = stop.or(subjects.are_at_rest(session, &self.setting.cluster.policy)).await?;
            }
        }
        if !target_plan.is_at_rest {
            let prepared = self.prepare().await?;
            let review = self.saved.as_ref().map(|saved| &saved.review);
            self.compose_inputs.replace(compose_inputs(&prepared, review));
            self.fleets_compose_inputs().remember(&self.compose_inputs.borrow());
            if let Some(to) = deployment.drivers.destination() {
                let pinning = Unpinned::after_pinning(&self.stack, &prepared, review, &to.session, &to.home);
                self.unpinned.replace(self.setting.stop.or(pinning).await?);
            }
            self.prepared.replace(Some(prepared));
        }
        Ok(target_plan)
    }

    async fn check_saved(&self, deployment: &mut Deployment, saved: &Saved) -> Result<PlanOutcome, Failure> {
        let standing = deployment.engine.read_current_revision().await?;
        let own = standing.filter(|standing| standing.rollout.is_some_and(|rollout| rollout.planned == saved.planned));
        saved.is_begun.set(own.is_some());
        match own {
            Some(standing) if standing.outcome == Outcome::Healthy => Ok(PlanOutcome::NoChange),
            Some(_) => Ok(PlanOutcome::Changes),
            None => {
                let (engine, graph) = deployment.graph()?;
                engine.check_reviewed(graph, saved.review.clone()).await.map(|()| saved.outcome_of_plan)
            }
        }
    }

    /// To a plan these are warnings, since someone else may carry it out. Here they would end the run half-way.
    fn fail_on_fatal_warnings(&self) -> Result<(), Failure> {
        let Setting { engine, cluster, reporter, .. } = &self.setting;
        let would_end_it = |finding: &Finding| match finding.code {
            Code::Forbidden => true,
            Code::NotConfirmed => engine.prompt.is_none(),
            code => cluster.policy.fail_on.contains(&code),
        };
        let findings = reporter.findings().into_iter().filter(would_end_it);
        Failure::unless_empty(findings.map(|finding| finding.with_severity(Severity::Error)).collect())
    }
}

#[async_trait(?Send)]
impl Member for Target {
    fn name(&self) -> &str {
        &self.name
    }

    fn wave(&self) -> usize {
        self.position
    }

    fn reporter(&self) -> &Reporter {
        &self.setting.reporter
    }

    /// Only for a target at rest is the plan what has happened. Of any other, just the warnings are kept.
    async fn check(&self) -> Result<TargetPlan, Failure> {
        let reporter = self.reporter();
        reporter.set_quiet(true);
        let target_plan = self.plan_and_prepare().await;
        let warnings = if target_plan.is_ok() { reporter.findings() } else { Vec::new() };
        reporter.set_quiet(false);
        if !target_plan.as_ref().is_ok_and(|target_plan| target_plan.is_at_rest) {
            reporter.forget_plan();
            reporter.found(warnings);
        }
        if let Ok(TargetPlan { standing: Some(standing), .. }) = &target_plan {
            reporter.emit(Event::Revision(standing.revision));
        }
        target_plan
    }

    async fn deploy(&self, wave_deploy: WaveDeploy) -> (Option<TargetRevision>, Result<(), Failure>) {
        self.reporter().forget_plan();
        let unpinned = self.unpinned.take();
        if let Err(failure) = self.setting.stop.or(unpinned.check_unchanged(self.reporter())).await {
            return (None, Err(failure));
        }
        let fleets_inputs = self.fleets_compose_inputs();
        if let Err(failure) = fleets_inputs.check_unchanged(&self.compose_inputs.borrow()) {
            return (None, Err(failure));
        }
        let mut setting = self.setting.clone();
        setting.engine.wave_deploy = Some(wave_deploy);
        let mut deployment = match self.open_with(setting).await {
            Ok(deployment) => Deployment { prepared: self.prepared.take(), ..deployment },
            Err(failure) => return (None, Err(failure)),
        };
        let result = async {
            let (engine, graph) = deployment.graph()?;
            match &self.saved {
                Some(saved) if saved.is_begun.get() => {
                    engine.apply_reviewed(graph, saved.review.clone().resumed()).await
                }
                Some(saved) => engine.apply_reviewed(graph, saved.review.clone()).await,
                None => engine.apply(graph).await,
            }
        };
        let runs_programs = self.stack.entries.iter().any(|entry| entry.step.run.is_some());
        let mut result = if runs_programs { fleets_inputs.while_programs_run(result).await } else { result.await };
        // A cluster that goes away is first missed by the renewal of its lock.
        if result.as_ref().is_err_and(|failure| failure.findings.iter().any(|found| found.code == Code::LockLost)) {
            result = self.check_reach().await.and(result);
        }
        self.deployed_at.set(Some(self.now()));
        (deployment.engine.standing(), result)
    }

    async fn bake(&self, revision: Option<u64>, stop: &Stop) -> Result<(), Failure> {
        let since = self.deployed_at.get().unwrap_or(self.now());
        let check_not_superseded = async || TargetRevision::check_unmoved(self.standing().await?.as_ref(), revision);
        self.bake_runner().bake(self.open_to_watch(stop).await?, since, check_not_superseded).await
    }

    async fn look_again(&self, since: Timestamp) -> Result<(), Failure> {
        self.bake_runner().look_again(self.open_to_watch(&self.setting.stop).await?, since).await
    }

    async fn end_bake(&self, revision: u64, error: Option<Code>) -> Result<(), Failure> {
        self.open().await?.engine.end_bake(revision, error, self.now()).await
    }

    async fn standing(&self) -> Result<Option<TargetRevision>, Failure> {
        self.open().await?.engine.read_current_revision().await
    }

    async fn undo(&self, change: Timestamp, is_preview: bool) -> Result<Option<u64>, Failure> {
        // Others wait for their turn to go back, so one that has gone is not given the time to restart.
        self.check_reach().await?;
        let only = (!self.stack.only.is_empty()).then(|| self.stack.only.iter().cloned().collect());
        self.open().await?.engine.undo(change, only, is_preview).await
    }

    async fn would_delete(&self, deletion: Deletion) -> Result<Option<String>, Failure> {
        let deployment = self.open().await?;
        let named = self.setting.stop.or(self.stack.releases_and_projects(&deployment.drivers, false)).await?;
        deployment.engine.would_delete(named, deletion).await
    }

    async fn delete(&self, deletion: Deletion) -> Result<(), Failure> {
        let mut setting = self.setting.clone();
        setting.engine.yes = true;
        self.open_with(setting).await?.delete(deletion).await
    }
}
