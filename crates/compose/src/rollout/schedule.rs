//! Rolling a project's services out in their order, and those that are independent side by side.

use std::collections::BTreeSet;

use ashore_report::{Action, Ends, Event, Exit, Failure, ObjectReport, text};
use futures::future::{join_all, try_join_all};
use tokio::time::Instant;

use super::{Rollout, Turn, drain::EarlierUsage, group, handover};
use crate::{
    docker::{container::Container, host::Host},
    plan::{step::Step, strategy::Strategy},
    serving::ServiceProof,
};

const SERVICES_AT_ONCE: usize = 8;
/// New containers run beside the old ones, so a group's old ones may use only this part of the host's memory.
const MEMORY_DIVISOR: u64 = 8;

#[derive(Default)]
pub(crate) struct RolloutProgress {
    /// The services that are through.
    pub done: BTreeSet<String>,
    pub has_changed: bool,
    pub proofs: Vec<ServiceProof>,
}

impl RolloutProgress {
    fn add(&mut self, Turn { step, proof, .. }: Turn, result: &Result<(), Failure>) {
        if step.strategy == Strategy::OneShot {
            self.proofs.iter_mut().for_each(ServiceProof::count_from_now);
        }
        self.proofs.extend(proof);
        if result.is_ok() {
            self.done.insert(step.service.name.clone());
            self.has_changed |= step.action.is_change();
        }
    }
}

type Member<'a> = (&'a Step, Option<EarlierUsage>);

impl Rollout<'_> {
    /// After a failure no further service begins, and those under way go on to their verdict.
    /// It leaves `orphans` to the caller, except that a failure removes those whose volumes have been taken over.
    pub async fn run(
        &self,
        steps: &[Step],
        orphans: &[Container],
        host: &Host,
        progress: &mut RolloutProgress,
    ) -> Result<(), Failure> {
        let limits = self.limits(host).await;
        let mut done = 0;
        while done < steps.len() {
            let members = self.next_group(&steps[done..], limits).await;
            let end = done + members.len();
            if let Err(mut failure) = self.roll_group(members, progress).await {
                steps[end..].iter().for_each(|step| self.report_as_left(step));
                if self.context.check_locks().is_ok() {
                    handover::undo(self.client, self.stop, steps, done, &mut failure).await;
                    handover::remove_superseded(self.client, &steps[..done], orphans).await;
                }
                return Err(failure);
            }
            done = end;
        }
        Ok(())
    }

    async fn limits(&self, host: &Host) -> group::Limits {
        let serving = &self.context.serving;
        // A login has few channels, and a canary is to show one service's effect at a time.
        let goes_alone = host.is_over_ssh().await || serving.canary.is_some() || serving.replay;
        let services = if goes_alone { 1 } else { self.context.concurrency().unwrap_or(SERVICES_AT_ONCE) };
        group::Limits { services, memory_bytes: host.memory_bytes() / MEMORY_DIVISOR }
    }

    async fn next_group<'s>(&self, steps: &'s [Step], limits: group::Limits) -> Vec<Member<'s>> {
        let unmeasured: Vec<_> = steps.iter().take(limits.services).map(|step| (step, 0)).collect();
        let measure = async |step: &'s Step| {
            let time = Instant::now();
            let usage =
                if step.strategy == Strategy::StartFirst { self.client.docker.usage(&step.old).await } else { None };
            (step, usage.map(|usage| EarlierUsage { usage, time }))
        };
        let mut members = join_all(steps.iter().take(group::size(&unmeasured, limits)).map(measure)).await;
        let measured: Vec<_> =
            members.iter().map(|(step, earlier)| (*step, earlier.map_or(0, |own| own.usage.memory_bytes))).collect();
        members.truncate(group::size(&measured, limits));
        members
    }

    /// Those that are unchanged are looked at last, since a change beside them may be what mends them.
    async fn roll_group(&self, members: Vec<Member<'_>>, progress: &mut RolloutProgress) -> Result<(), Failure> {
        let (unchanged, changed): (Vec<_>, Vec<_>) =
            members.into_iter().partition(|(step, _)| step.strategy == Strategy::Unchanged);
        if let Err(failure) = self.roll_together(&changed, progress).await {
            unchanged.iter().for_each(|(step, _)| self.report_as_left(step));
            return Err(failure);
        }
        self.roll_together(&unchanged, progress).await
    }

    async fn roll_together(&self, members: &[Member<'_>], progress: &mut RolloutProgress) -> Result<(), Failure> {
        if members.is_empty() {
            return Ok(());
        }
        self.context.check_locks()?;
        let names = text::list(members.iter().map(|(step, _)| &step.service.name));
        let _cleanup = self.stop.cleaning_up(format!("leaving {names} with one set of containers"));
        let mut turns = try_join_all(members.iter().map(|(step, usage)| self.begin(step, *usage))).await?;
        self.start_together(&mut turns).await;
        let results = join_all(turns.iter_mut().map(|turn| self.roll(turn))).await;
        let mut all = Ok(());
        for (position, (mut turn, mut result)) in turns.into_iter().zip(results).enumerate() {
            if position > 0 && all.is_ok() && turn.has_crashed && result.as_ref().is_err_and(may_be_cured) {
                let name = &turn.step.service.name;
                self.client.reporter.note(format!(
                    "{name} failed while other services were starting, and is tried again; if it needs one, say so with depends_on"
                ));
                (turn.is_started, turn.has_crashed) = (false, false);
                result = if let Err(lost) = self.context.may_write() { Err(lost) } else { self.roll(&mut turn).await };
            }
            progress.add(turn, &result);
            all = Failure::both(all, result);
        }
        all
    }

    /// If the one command fails, each service runs its own, which tells whose fault that is.
    async fn start_together(&self, turns: &mut [Turn<'_>]) {
        let steps: Vec<_> = turns.iter().map(|turn| turn.step).collect();
        if steps.len() < 2 || steps.iter().any(|step| step.strategy == Strategy::Unchanged) {
            return;
        }
        self.waiter.events.listen();
        let is_started = self.client.execute(&self.commands.start_all(&steps)).await.is_ok();
        turns.iter_mut().for_each(|turn| turn.is_started = is_started);
    }

    fn report_as_left(&self, step: &Step) {
        let action = if step.strategy == Strategy::Unchanged { Action::Unchanged } else { Action::Skipped };
        let report = ObjectReport { action: Some(action), ..self.client.project.report(&step.service.name) };
        self.client.reporter.emit(Event::Acted(report));
    }
}

/// By another service that is up by now.
fn may_be_cured(failure: &Failure) -> bool {
    failure.exit == Exit::Failed && failure.findings.iter().all(|finding| finding.code.ends() != Ends::AtOnce)
}
