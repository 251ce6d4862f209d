//! What the workloads that keep pods running have in common.

use ashore_report::{Ends, Health, PodCounts};
use serde_json::Value;

use super::Subject;
use crate::{
    Assessment, Depth, Stage,
    assessment::{Diagnosis, ReadyPod},
    classify,
    model::{Conditions, Pod, Role},
    rules::{self, Workload},
    template_changes,
};

#[derive(Default)]
pub(super) struct Rollout<'a> {
    pub desired: u64,
    /// How many pods of the current revision it is meant to have. Fewer than `desired` under a partition.
    pub expected: u64,
    /// Whether the controller counts it as complete.
    pub complete: bool,
    /// The controller's count of available pods, for when the pods cannot be seen.
    pub available: u64,
    /// Why it is at rest by design, if it is.
    pub rest: Option<String>,
    /// The pods of the current revision and the older ones, if pods can be seen.
    pub pods: Option<(Vec<&'a Pod>, Vec<&'a Pod>)>,
    pub departed: Vec<&'a Pod>,
    /// The object that creates the current pods, which is where a refusal is recorded.
    pub creator: Option<&'a Value>,
}

impl<'a> Rollout<'a> {
    pub fn current(&self) -> &[&'a Pod] {
        self.pods.as_ref().map_or(&[], |(current, _)| current)
    }

    pub fn old(&self) -> &[&'a Pod] {
        self.pods.as_ref().map_or(&[], |(_, old)| old)
    }

    /// `previous` finds the template of the last revision that was rolled out whole, and is called only on a failure.
    pub fn assess(&self, subject: Subject<'a>, previous: impl FnOnce() -> Option<&'a Value>) -> Assessment {
        let live = |pods: &[&'a Pod]| pods.iter().copied().filter(|pod| pod.is_active()).collect::<Vec<_>>();
        let (current, old) = (live(self.current()), live(self.old()));
        let ready: Vec<_> = current.iter().copied().filter(|pod| pod.is_ready()).collect();
        let complete = self.complete && subject.is_observed();
        // The controller's count and the pods come by different watches, and the pods must be seen to settle.
        let done = complete && (self.pods.is_none() || ready.len() as u64 >= self.expected);

        let judged: Vec<_> = if complete { [current.as_slice(), &old].concat() } else { current.clone() };
        let mut assessment = self.summary(subject, &judged, ready.len() as u64, complete);
        assessment.stage = if done { Stage::Done } else { Stage::Underway };
        assessment.ready = ready.into_iter().map(ready_pod).collect();
        if subject.is_observed() {
            self.explain(subject, &judged, complete, &mut assessment);
        }
        if !complete && !assessment.diagnoses.is_empty() {
            let template = &subject.object["spec"]["template"];
            let changed = previous().map(|previous| template_changes(previous, template)).unwrap_or_default();
            for diagnosis in &mut assessment.diagnoses {
                diagnosis.finding.changed.clone_from(&changed);
            }
        }
        assessment
    }

    fn summary(&self, subject: Subject, judged: &[&Pod], ready: u64, complete: bool) -> Assessment {
        let serving = self.old().iter().filter(|pod| pod.is_active() && pod.is_ready()).count() as u64;
        let desired = self.desired;
        let all_ready = if self.pods.is_some() && !complete { ready + serving } else { self.available };
        let message = match &self.rest {
            Some(rest) if complete => rest.clone(),
            _ if complete || self.old().is_empty() => format!("{all_ready}/{desired} ready"),
            _ if serving > 0 && ready < desired => {
                format!("{ready}/{desired} of the new revision ready; the previous revision is still serving")
            }
            _ => format!("{ready}/{desired} of the new revision ready"),
        };
        let base = match self.rest {
            _ if !complete => Health::Progressing,
            Some(_) => Health::Neutral,
            None => Health::Healthy,
        };
        let classified = judged.iter().filter(|_| subject.is_observed()).map(|pod| classify(pod, subject.view.now));
        let worst = classified.filter(|pod| pod.displayed > Health::Healthy).max_by_key(|pod| pod.displayed);
        let restarts = self.current().iter().chain(self.old()).map(|pod| pod.restarts()).sum();
        Assessment {
            health: worst.as_ref().map_or(base, |worst| worst.displayed.max(base)),
            reason: worst.map(|worst| worst.reason).filter(|reason| reason != "Running"),
            pods: Some(PodCounts { ready: all_ready, desired, restarts }),
            note: self.rest.as_ref().filter(|_| complete).map(|rest| format!("{} is at rest: {rest}", subject.key())),
            message,
            ..Assessment::default()
        }
    }

    fn explain(&self, subject: Subject<'a>, judged: &[&'a Pod], complete: bool, assessment: &mut Assessment) {
        let workload = Workload::of(subject);
        let made = self.current().iter().filter(|pod| pod.is_active()).count() as u64;
        let short = !complete && (self.pods.is_none() || made < self.expected);
        if let Some(refused) =
            self.creator.filter(|_| short).and_then(|creator| rules::creation::diagnose(&workload, creator))
        {
            assessment.health = assessment.health.max(if made == 0 { Health::Unhealthy } else { Health::Degraded });
            assessment.reason.get_or_insert_with(|| "FailedCreate".into());
            let reported = self.creator.and_then(|creator| creator.condition("ReplicaFailure")?.since);
            assessment.diagnoses.push(Diagnosis { reported, ..refused.into() });
        }
        if subject.depth == Depth::Health {
            return;
        }
        assessment.diagnoses.extend(rules::diagnose_pods(&workload, judged));
        let failed: Vec<_> = self.current().iter().chain(&self.departed).copied().collect();
        let lost = if complete { None } else { rules::eviction::diagnose_lost(&workload, &failed) };
        let replacements_fail = lost.as_ref().is_some_and(|lost| !lost.retrying);
        assessment.diagnoses.extend(lost);

        let terminating: Vec<_> =
            self.current().iter().chain(self.old()).copied().filter(|pod| pod.is_terminating()).collect();
        if short && assessment.diagnoses.is_empty() {
            assessment.diagnoses.extend(rules::terminating::diagnose_blocking(&workload, &terminating).map(Into::into));
        }
        let troubled = |pod: &Pod| {
            let mut serious = assessment.diagnoses.iter().filter(|found| found.finding.ends <= Ends::AfterGrace);
            serious.any(|found| found.pods.contains(&pod.metadata.name))
        };
        let starting = judged.iter().any(|pod| !pod.is_ready() && !troubled(pod));
        assessment.in_motion = !replacements_fail && (starting || !terminating.is_empty());
    }
}

pub(super) fn ready_pod(pod: &Pod) -> ReadyPod {
    let unproven = pod.containers().filter(|(container, role, status)| {
        *role != Role::Init && (container.readiness_probe.is_none() || status.restart_count > 0)
    });
    ReadyPod {
        name: pod.metadata.name.clone(),
        run: format!("{}/{}", pod.metadata.uid, pod.restarts()),
        unproven_since: unproven.filter_map(|(_, _, status)| status.running_since()).max(),
    }
}
