//! A stack on many targets. The engine owns their order; here each is opened as a deployment of its own.

mod bake;
pub(crate) mod compose_inputs;
mod opening;
mod pinning;
pub(crate) mod saved;
mod status;
mod target;

use std::collections::HashMap;

use ashore_engine::{Deletion, Member, RollbackRequest, Rollout, WaveRun};
use ashore_report::{Code, Failure, Finding, Reporter, TargetReport, TargetState, TargetStatus};

use self::target::Target;
use crate::{Stack, layout::Layout};

pub struct Fleet {
    engine: ashore_engine::Fleet<Target>,
    reporter: Reporter,
    base: Stack,
    layout: Layout,
    /// That of a saved plan.
    rollout: Option<Rollout>,
}

impl Fleet {
    pub async fn plan(&self) -> Result<(), Failure> {
        let (_, result) = self.engine.read(async |target| target.plan().await).await;
        self.report_targets(result.and_then(|()| self.check_for_clashes()), Vec::new())
    }

    /// `until` is the name or the number of the last wave.
    pub async fn apply(&self, until: Option<&str>) -> Result<(), Failure> {
        self.report_targets(self.engine.apply(self.course(until)?, || self.check_for_clashes()).await, Vec::new())
    }

    /// Fails where [`Self::apply`] would refuse its flags.
    pub fn check_flags(&self, until: Option<&str>) -> Result<(), Failure> {
        self.course(until).map(drop)
    }

    fn course(&self, until: Option<&str>) -> Result<WaveRun, Failure> {
        let until = until.map(|word| self.layout.wave_called(word)).transpose()?;
        if self.engine.members().any(|(target, _)| target.wave.order.bakes && !target.setting.engine.wait) {
            return Err(Failure::usage("--no-wait would skip a bake or a gate", "leave it out, or pass --target"));
        }
        Ok(WaveRun { until, skipped: self.skipped(), rollout: self.rollout })
    }

    pub async fn rollback(&self, request: &RollbackRequest) -> Result<(), Failure> {
        self.report_targets(self.engine.rollback(request).await, Vec::new())
    }

    pub async fn delete(&self, deletion: Deletion) -> Result<(), Failure> {
        self.report_targets(self.engine.delete(deletion).await, Vec::new())
    }

    pub async fn history(&self) -> Result<(), Failure> {
        let history = async |target: &Target| {
            let engine = target.open().await?.engine;
            match engine.history(None).await {
                Err(failure) if failure.findings.iter().all(|found| found.code == Code::NotFound) => Ok(()),
                told => told,
            }
        };
        self.report_targets(self.engine.read(history).await.1, Vec::new())
    }

    fn skipped(&self) -> usize {
        self.layout.targets.len() - self.engine.members().count()
    }

    /// An object that exists has an owner, and the plan of any other target refuses it. One that is to be made has none yet.
    fn check_for_clashes(&self) -> Result<(), Failure> {
        let (mut makers, mut findings) = (HashMap::new(), Vec::new());
        for (target, _) in self.engine.members() {
            let Some(server) = target.server() else { continue };
            for key in target.to_create.take() {
                let Some(first) = makers.insert((server, key.clone()), target.name()) else { continue };
                let cause = format!("targets {first} and {} would both make {key}, on one cluster", target.name());
                let fix = "put {{stack.target}} in its name, or give it a step with when: stack.target == \"NAME\"";
                findings.push(Finding::new(Code::OwnedElsewhere, cause, fix).on(&key));
            }
        }
        Failure::unless_empty(findings)
    }

    /// Puts each target's report into the fleet's. `statuses` are in the order of the targets that take part.
    fn report_targets<T>(&self, result: Result<T, Failure>, statuses: Vec<TargetStatus>) -> Result<T, Failure> {
        let (mut members, mut statuses) = (self.engine.members().peekable(), statuses.into_iter());
        for placed in &self.layout.targets {
            let member = members.next_if(|(target, _)| target.name() == placed.name);
            let outcome = member.map_or(TargetState::Skipped, |(_, state)| state);
            let reporter =
                member.map_or_else(|| self.reporter.of_target(&placed.name), |(own, _)| own.reporter().clone());
            self.reporter.add_target(TargetReport {
                name: placed.name.clone(),
                wave: self.layout.waves.get(placed.wave).map(|wave| wave.order.name.clone()).unwrap_or_default(),
                namespace: member.and_then(|(target, _)| target.namespace()),
                outcome,
                status: member.and_then(|_| statuses.next()),
                report: reporter.report(outcome == TargetState::Done).into(),
            });
            reporter.forget_results();
        }
        result.map_err(|mut failure| {
            // A signal is heard by the fleet, and by each target that is under way.
            let known = self.reporter.findings();
            failure
                .findings
                .retain(|own| !known.iter().any(|known| (known.code, &known.cause) == (own.code, &own.cause)));
            failure
        })
    }
}
