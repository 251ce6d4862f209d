//! Whom Ashore's own requests go to.

use ashore_report::{Failure, Finding, Reporter, ServingFault, Severity};
use futures::{StreamExt, stream};

use super::Watch;
use crate::{
    Platform, findings,
    requests::{Fault, Recipient, to_replay},
    workload::{Seen, Workload},
};

const INSTANCES_AT_ONCE: usize = 16;

/// What came of the requests to one instance.
struct Sent {
    workload: usize,
    instance: usize,
    paths: Vec<String>,
    result: Result<(), Fault>,
}

impl Watch {
    /// For a pod that gets no user's request yet: its checks, and the replay if one is asked for.
    pub async fn rehearse(&mut self, platform: &mut impl Platform, reporter: &Reporter) -> Result<(), Failure> {
        self.read(platform, reporter, |_, _| true).await?;
        self.run_checks(platform, reporter).await?;
        let mut all = Vec::new();
        for (workload, index) in self.workloads.iter_mut().zip(0..).filter(|_| self.options.replay) {
            all.extend(replay(workload, index, platform, reporter).await);
        }
        self.take_answers(all, platform, reporter).await
    }

    /// Sends its checks to each new instance that has not passed them, and to one of a workload that keeps its pods.
    pub(super) async fn run_checks(
        &mut self,
        platform: &mut impl Platform,
        reporter: &Reporter,
    ) -> Result<(), Failure> {
        let mut due = Vec::new();
        for (workload, index) in self.workloads.iter().zip(0..).filter(|(own, _)| !own.subject.checks.all.is_empty()) {
            for check in &workload.subject.checks.all {
                check.register_secrets(reporter);
            }
            let has_new = workload.side(true).next().is_some();
            let is_due = |seen: &Seen| {
                let is_meant = seen.is_new == has_new && seen.instance.is_current && seen.is_serving();
                is_meant && !(seen.is_new && seen.has_passed_its_checks)
            };
            let instances = workload.instances.iter().zip(0..).filter(|(seen, _)| is_due(seen));
            let most = if has_new { usize::MAX } else { 1 };
            due.extend(instances.take(most).map(|(_, instance)| (index, instance)));
        }
        let (workloads, shared) = (&self.workloads, &*platform);
        let check = async |(workload, instance): (usize, usize)| {
            let own = &workloads[workload];
            let mut recipient = Recipient::new(shared, own.key(), &own.instances[instance].instance);
            let result = recipient.run_checks(&own.subject.checks.all).await;
            Sent { workload, instance, paths: recipient.sent, result }
        };
        let mut answers = stream::iter(due.into_iter().map(check)).buffer_unordered(INSTANCES_AT_ONCE);
        let mut all = Vec::new();
        while let Some(sent) = answers.next().await {
            let is_final = matches!(&sent.result, Err(Fault::Failed(finding)) if self.fails(finding));
            all.push(sent);
            if is_final {
                break;
            }
        }
        drop(answers);
        for Sent { workload, instance, .. } in all.iter().filter(|sent| sent.result.is_ok()) {
            let workload = &mut self.workloads[*workload];
            workload.instances[*instance].has_passed_its_checks = true;
            workload.passed_checks += workload.subject.checks.all.len() as u64;
        }
        self.take_answers(all, platform, reporter).await
    }

    async fn take_answers(
        &mut self,
        all: Vec<Sent>,
        platform: &mut impl Platform,
        reporter: &Reporter,
    ) -> Result<(), Failure> {
        let mut failed = Vec::new();
        for Sent { workload: index, instance, paths, result } in all {
            let workload = &mut self.workloads[index];
            for activity in workload.instances[instance].activities.values_mut() {
                for path in &paths {
                    activity.expect_own_request(path);
                }
            }
            match result {
                Ok(()) => {}
                Err(Fault::Failed(finding)) => failed.push((index, *finding)),
                Err(Fault::NotSent(why)) if self.options.insists() => {
                    workload.obstacle = Some(why);
                    failed.push((index, findings::not_proven(workload)));
                }
                Err(Fault::NotSent(why)) => {
                    reporter.note(format!("the checks of {} were not run: {why}", workload.key()))
                }
            }
        }
        if failed.is_empty() {
            return Ok(());
        }
        // The log now has what the program said of those requests.
        self.read(platform, reporter, |_, _| true).await?;
        failed.dedup_by_key(|(index, _)| *index);
        let explained = failed.into_iter().map(|(index, finding)| {
            let workload = &self.workloads[index];
            let outlasts_a_rollback = !workload.is_changed() && !self.may_be_undone;
            let serving = finding.serving.map(|fault| ServingFault { outlasts_a_rollback, ..fault });
            findings::with_error(Finding { serving, ..finding }, workload)
        });
        let (errors, tolerated): (Vec<_>, Vec<_>) = explained.partition(|finding| self.fails(finding));
        for finding in tolerated {
            if let Some(key) = &finding.object {
                platform.register_secrets(key).await;
            }
            reporter.found([platform.locate(finding.with_severity(Severity::Warning))]);
        }
        if errors.is_empty() { Ok(()) } else { Err(self.fail(platform, reporter, errors).await) }
    }
}

async fn replay(workload: &mut Workload, index: usize, platform: &impl Platform, reporter: &Reporter) -> Vec<Sent> {
    let (requests, key) = (to_replay(workload), workload.key().clone());
    let position = |is_new: bool| {
        let has_served = |seen: &Seen| is_new || seen.activities.values().any(|own| !own.replayable.is_empty());
        workload.instances.iter().position(|seen| seen.is_new == is_new && seen.is_serving() && has_served(seen))
    };
    let Some((new, old)) = position(true).zip(position(false)) else {
        reporter.note(format!("nothing was replayed to {key}: its log has no recent GET request that succeeded"));
        return Vec::new();
    };
    let [mut canary, mut control] =
        [new, old].map(|own| Recipient::new(platform, &key, &workload.instances[own].instance));
    let result = canary.replay(&requests, &mut control).await;
    let (to_new, to_old) = (canary.sent, control.sent);
    if let Ok(answered) = result {
        workload.replayed += answered;
        if answered == 0 {
            reporter.note(format!(
                "the replay proves nothing of {key}: without their headers, the old version fails those requests too"
            ));
        }
    }
    vec![
        Sent { workload: index, instance: old, paths: to_old, result: Ok(()) },
        Sent { workload: index, instance: new, paths: to_new, result: result.map(drop) },
    ]
}
