//! Objects whose CRD comes into being during the deploy, as Argo CD's `SkipDryRunOnMissingResource` allows.

use std::time::Duration;

use ashore_cluster::Resource;
use ashore_report::{Action, Code, Failure, FieldPath, Finding, text};
use tokio::time::{Instant, sleep};

use super::{Plan, Step, StepState, read_live};
use crate::{context::Context, desired::defined_by};

/// Discovery cannot be watched, and an account need not be allowed to watch CRDs.
const POLL: Duration = Duration::from_millis(500);
const DISCOVERY_LAG: Duration = Duration::from_secs(5);

impl Context<'_> {
    /// Writes each such object of `wave` as soon as the cluster serves its kind.
    pub async fn write_when_served(&self, plan: &mut Plan, wave: usize) -> Result<(), Failure> {
        let is_waiting = |step: &Step| step.place.wave == wave && step.object.awaits_kind && step.is_to_be_written();
        let (cluster, started) = (&self.session.cluster, Instant::now());
        let mut announced = None;
        while let Some(first) = plan.steps.iter().find(|step| is_waiting(step)) {
            if announced.replace(first.key().kind.clone()).as_ref() != Some(&first.key().kind) {
                self.session.reporter.stage(format!("waiting for the cluster to serve {}", first.key().kind.kind));
            }
            let never_served = self.never_served(first);
            cluster.rediscover();
            let mut has_found_any = false;
            for step in plan.steps.iter_mut().filter(|step| is_waiting(step)) {
                if let Some(resource) = self.session.stop.or(self.served(&step.object.resource)).await? {
                    step.object.bind(resource);
                    (step.state, step.unchecked) = (StepState::Open, None);
                    self.session.stop.or(read_live(cluster, std::slice::from_mut(step))).await?;
                    has_found_any = true;
                }
            }
            if has_found_any {
                Failure::unless_empty(self.session.stop.or(async { Ok(plan.check(self).await) }).await?)?;
                self.engine.guard.admit(&plan.data_losses())?;
                self.write_all(plan, |step| step.place.wave == wave).await?;
            } else if started.elapsed() >= self.options.policy.timeout {
                return Err(never_served.into());
            } else {
                sleep(POLL).await;
            }
        }
        Ok(())
    }

    /// The server calls a CRD established a moment before its discovery lists the kind, and what follows may need that.
    pub async fn await_discovery(&self, steps: impl Iterator<Item = &Step>) -> Result<(), Failure> {
        let (cluster, started) = (&self.session.cluster, Instant::now());
        let written = steps.filter(|step| step.is_in_place() && step.action().is_some_and(Action::is_change));
        let defined: Vec<_> = written.flat_map(|step| defined_by(step.object.body())).collect();
        if !defined.is_empty() {
            cluster.rediscover();
        }
        for defined in defined {
            while started.elapsed() < DISCOVERY_LAG {
                let served = self.session.stop.or(async { Ok(self.served(&defined).await) }).await?;
                // An error is left for whatever needs the kind to report.
                if !matches!(served, Ok(None)) {
                    break;
                }
                sleep(POLL).await;
                cluster.rediscover();
            }
        }
        Ok(())
    }

    async fn served(&self, wanted: &Resource) -> Result<Option<Resource>, Failure> {
        let version = &wanted.api_version;
        let served = self.session.cluster.resources(version).await;
        let served = served.map_err(|error| error.failure(&format!("find out what {version} serves")))?;
        Ok(served.into_iter().find(|resource| resource.kind == wanted.kind))
    }

    fn never_served(&self, step: &Step) -> Finding {
        let Resource { kind, api_version, .. } = &step.object.resource;
        let waited = text::duration(self.options.policy.timeout);
        let cause = format!("the cluster still has no kind {} in {api_version} after {waited}", kind.kind);
        let fix =
            "check the spelling, and that whatever installs its CRD is healthy and in the same or an earlier wave";
        step.object.manifest.locate(Finding::new(Code::UnknownKind, cause, fix).at(FieldPath::parse("kind")))
    }
}
