//! The bake of one target: its workloads are watched while its gate is run, again and again.

use std::{rc::Rc, time::Duration};

use ashore_engine::{Inventory, Kind};
use ashore_observe::Session;
use ashore_report::{Exit, Failure, Finding, ObjectKey, text};
use futures::FutureExt;
use jiff::Timestamp;
use tokio::time::Instant;

use crate::{Deployment, Setting, Source, Stack, Subject, deployment::Place, layout::Wave, step_action::StepAction};

pub(super) struct BakeRunner<'a> {
    pub wave: &'a Wave,
    pub stack: &'a Stack,
    pub gate: Option<Rc<Stack>>,
    pub session: Option<&'a Session>,
}

impl BakeRunner<'_> {
    /// What has happened to a pod after `since` is the bake's to judge. `still_stands` fails once another run has deployed.
    pub async fn bake(
        &self,
        deployment: Deployment,
        since: Timestamp,
        check_not_superseded: impl AsyncFn() -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let (setting, began, Wave { order, bake, every, .. }) = (deployment.setting.clone(), Instant::now(), self.wave);
        setting.reporter.stage(match bake.is_zero() {
            true => "running the gate".into(),
            false => format!("baking for {}", text::duration(*bake)),
        });
        // At the start, at each interval, and at the end.
        let rounds = async {
            loop {
                let (round, end) = (Instant::now(), began + *bake);
                self.run_gate(&setting, since).await?;
                if round >= end {
                    return Ok(());
                }
                setting.stop.pause(end.min(round + *every).saturating_duration_since(Instant::now())).await?;
                setting.stop.or(check_not_superseded()).await?;
            }
        };
        let watched = self.watch(deployment, since, *bake, rounds).await;
        let when = match Duration::from_secs(began.elapsed().as_secs()) {
            _ if bake.is_zero() => format!("in the gate of wave {}", order.name),
            elapsed if elapsed > *bake => format!("at the end of the bake of wave {}", order.name),
            elapsed => format!("{} into the bake of wave {}", text::duration(elapsed), order.name),
        };
        self.explained(watched, &when).await
    }

    /// For a target that passed its bake at `since`.
    pub async fn look_again(&self, deployment: Deployment, since: Timestamp) -> Result<(), Failure> {
        let watched = self.watch(deployment, since, Duration::ZERO, async { Ok(()) }).await;
        self.explained(watched, &format!("since it passed the bake of wave {}", self.wave.order.name)).await
    }

    /// No part is dropped when another fails: a probe has a pod to remove, and a program has to be ended.
    async fn watch(
        &self,
        mut deployment: Deployment,
        since: Timestamp,
        length: Duration,
        meanwhile: impl Future<Output = Result<(), Failure>>,
    ) -> Result<(), Failure> {
        let Setting { stop, cluster, .. } = &deployment.setting.clone();
        let has_a_record = deployment.engine.read_current_revision().await?.is_some();
        let (inventory, objects) =
            if has_a_record { Some(stop.or(deployment.inventory()).await?) } else { None }.unzip();
        let halt = |result: Result<(), Failure>| {
            if let Err(failure) = result {
                stop.request(failure);
            }
        };
        let over = meanwhile.map(halt).boxed_local().shared();
        let on_cluster = async {
            let Some((session, subjects)) = objects.flatten() else { return Ok(()) };
            subjects.bake(session, &cluster.policy, since, length, over.clone()).await
        };
        let on_docker = async {
            let Some(inventory) = inventory.filter(|own: &Inventory| own.has(Kind::Project)) else { return Ok(()) };
            stop.or(inventory.bake(since, length, over.clone())).await
        };
        tokio::join!(over.clone(), on_cluster.map(halt), on_docker.map(halt));
        stop.check()
    }

    /// A run of its steps with no record, of which only a failure is told.
    async fn run_gate(&self, setting: &Setting, deployed_at: Timestamp) -> Result<(), Failure> {
        let Some(gate) = &self.gate else { return Ok(()) };
        let mut setting = Setting { reporter: setting.reporter.muted(), ..setting.clone() };
        setting.engine.rollback_on_failure = false;
        setting.engine.serving = setting.engine.serving.plain();
        setting.engine.serving.deployed_at = Some(deployed_at);
        let session = self.session.map(|shared| shared.for_another(&setting.reporter, &setting.stop));
        let place =
            session.map_or_else(Place::on_docker, |session| Place::on_cluster(session, gate.namespace.as_deref()));
        let prepared = Some(setting.stop.or(gate.prepare()).await?);
        let mut deployment =
            Deployment { prepared, ..Deployment::at(place, Subject::Stack(gate.clone()), setting, false).await? };
        let (engine, graph) = deployment.graph()?;
        engine.apply(graph).await
    }

    /// Says `when` it happened, and where each object is written.
    async fn explained(&self, watched: Result<(), Failure>, when: &str) -> Result<(), Failure> {
        let Err(mut failure) = watched.map_err(Failure::after_writing) else { return Ok(()) };
        if failure.exit != Exit::Failed {
            return Err(failure);
        }
        let is_unplaced = |finding: &Finding| finding.source.is_none() && finding.object.is_some();
        let prepared = if failure.findings.iter().any(is_unplaced) { self.stack.prepare().await.ok() } else { None };
        let tasks = prepared.iter().flatten().flatten().flatten();
        let sources = tasks.filter_map(|task| match &task.action {
            Some(StepAction::Source(Source::Manifests(manifests))) => Some(&manifests.objects),
            _ => None,
        });
        let manifests: Vec<_> = sources.flatten().collect();
        for finding in &mut failure.findings {
            let declares = |own: &ObjectKey, key: &ObjectKey| {
                (&own.kind, &own.name) == (&key.kind, &key.name)
                    && ["", &key.namespace].contains(&own.namespace.as_str())
            };
            let key = finding.object.as_ref().filter(|_| finding.source.is_none());
            if let Some(manifest) = key.and_then(|key| manifests.iter().find(|manifest| declares(&manifest.key, key))) {
                finding.source = manifest.locate(finding.clone()).source;
            }
            finding.evidence.extend(finding.is_error().then(|| when.into()));
        }
        Err(failure)
    }
}
