//! Whether what has been deployed stays well. Unlike a deploy, it has no patience with a pod that has been Ready.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use ashore_report::{Code, Ends, Finding, GroupKind, Health, ObjectKey, Severity};
use jiff::Timestamp;

use super::{DeployJudge, Judge, Verdict};
use crate::{
    Assessment, Depth, Policy, Stage, Target, View, WorkloadKind, assess,
    custom::is_custom,
    model::{ContainerStatus, Exit, Phase, Pod, kind, since},
    target::WAIT_ANNOTATION,
};

/// It gives a verdict on harm at any time, and passes nothing until it is closed.
pub struct BakeJudge {
    policy: Policy,
    /// A container that ended before this was the deploy's to judge.
    since: Timestamp,
    closed: Option<Timestamp>,
    watches: HashMap<ObjectKey, Watch>,
    /// The first object that has been seen with a pod.
    has_run: Option<ObjectKey>,
}

#[derive(Default)]
struct Watch {
    /// By name, each pod that has been seen Ready.
    proven: HashMap<String, Proven>,
    /// By name, what has happened to a pod. It is kept, since the pod may recover while its evidence is read.
    harmed: BTreeMap<String, Harm>,
    /// When a restart was last let pass, since the user tolerates its cause.
    excused: Option<Timestamp>,
    /// Present while the object is not at rest, as when it scales. That has a deploy's patience, afresh each time.
    judge: Option<DeployJudge>,
    /// Whether it has been seen well since the bake was closed.
    has_passed: bool,
}

struct Proven {
    uid: String,
    restarts: u64,
    /// Its loss of readiness has been let pass, until it is Ready again. A restart still counts.
    may_be_unready: bool,
}

enum Harm {
    /// With its last exit, of which no rule speaks once the pod has recovered.
    Restarted(Option<Exit>),
    Unready,
}

impl BakeJudge {
    pub fn new(policy: Policy, since: Timestamp) -> Self {
        Self { policy, since, closed: None, watches: HashMap::new(), has_run: None }
    }

    /// Whether objects of this kind keep running, and so can come to harm.
    pub fn covers(kind: &GroupKind) -> bool {
        WorkloadKind::of(kind).is_some_and(|workload| !workload.runs_to_completion) || is_custom(kind)
    }

    pub fn close(&mut self, now: Timestamp) {
        self.closed = Some(now);
    }
}

impl Watch {
    fn note_harm(&mut self, view: &View, namespace: &str, assessment: &Assessment, from: Timestamp) {
        let pod = |name: &str| view.snapshot.pods.get(&kind::core("Pod").named(namespace, name)).map(Box::as_ref);
        for pod in assessment.ready.iter().filter_map(|ready| pod(&ready.name)) {
            let new = Proven { uid: pod.metadata.uid.clone(), restarts: pod.restarts(), may_be_unready: false };
            self.proven.entry(pod.metadata.name.clone()).or_insert(new).may_be_unready = false;
        }
        // One that is drained, preempted or scaled away says nothing about the revision.
        let stays = |pod: &&Pod| !pod.is_terminating() && pod.disruption().is_none();
        self.proven.retain(|name, Proven { uid, restarts, may_be_unready }| {
            let Some(pod) = pod(name).filter(|pod| pod.metadata.uid == *uid).filter(stays) else { return false };
            let has_ended = |status: &ContainerStatus| {
                status
                    .last_state
                    .terminated
                    .as_ref()
                    .is_some_and(|exit| exit.finished_at > self.excused.max(Some(from)))
            };
            let mut serving = pod.status.container_statuses.iter();
            if pod.restarts() > *restarts || serving.any(has_ended) {
                let exits = pod.statuses().filter_map(|status| status.last_state.terminated.as_ref());
                self.harmed.insert(name.clone(), Harm::Restarted(exits.max_by_key(|exit| exit.finished_at).cloned()));
            } else if !pod.is_ready() && !*may_be_unready && pod.status.phase != Phase::Succeeded {
                self.harmed.entry(name.clone()).or_insert(Harm::Unready);
            }
            true
        });
    }

    fn excuse_harm(&mut self, now: Timestamp) {
        for (name, harm) in std::mem::take(&mut self.harmed) {
            match (harm, self.proven.get_mut(&name)) {
                (Harm::Restarted(_), _) => {
                    self.excused = Some(now);
                    self.proven.remove(&name);
                }
                (Harm::Unready, Some(proven)) => proven.may_be_unready = true,
                (Harm::Unready, None) => {}
            }
        }
    }

    /// The diagnoses of the harmed pods as errors, but for those that the user tolerates.
    fn harm(&self, target: &Target, assessment: &Assessment, policy: &Policy) -> Vec<Finding> {
        let Some((name, harm)) = self.harmed.first_key_value() else { return Vec::new() };
        let is_of_the_harmed = |pods: &[String]| pods.iter().any(|pod| self.harmed.contains_key(pod));
        let own = assessment.diagnoses.iter().filter(|diagnosis| is_of_the_harmed(&diagnosis.pods));
        let had_been_ready = matches!(harm, Harm::Unready).then_some("it had been Ready, and no longer is");
        let mut findings: Vec<_> = own.map(|diagnosis| diagnosis.finding.clone().quoting(had_been_ready)).collect();
        if findings.is_empty() {
            let (code, what, exit) = match harm {
                Harm::Restarted(Some(exit)) if exit.is_out_of_memory() => {
                    (Code::OutOfMemory, "ran out of memory", Some(exit))
                }
                Harm::Restarted(exit) => (Code::CrashLoop, "has restarted", exit.as_ref()),
                Harm::Unready => (Code::ReadinessProbe, "lost its readiness", None),
            };
            let exit = exit.map(|exit| format!("last exit: code {} ({})", exit.code, exit.reason));
            let fix = format!("see: kubectl describe pod {name} -n {}", target.key.namespace);
            let cause = format!("a pod of {} {what}", target.key);
            findings
                .push(Finding::new(code, cause, fix).on(&target.key).quoting([format!("pod {name}")]).quoting(exit));
        }
        findings.retain(|finding| !policy.tolerate.contains(&finding.code));
        findings.into_iter().map(|finding| finding.ending(Ends::AtOnce).with_severity(Severity::Error)).collect()
    }
}

impl Judge for BakeJudge {
    /// A change is judged when it comes. This is only for the clocks.
    const TICK: Duration = Duration::from_secs(1);

    fn assess<'a>(&mut self, view: &'a View<'a>, target: &'a Target) -> Assessment {
        let object = view.snapshot.objects.get(&target.key);
        if object.is_some_and(|object| object["metadata"]["annotations"][WAIT_ANNOTATION] == "false") {
            return Assessment::done(Health::Neutral, "not waited for");
        }
        let watch = self.watches.entry(target.key.clone()).or_default();
        let depth = watch.judge.as_ref().map_or(Depth::Causes, |judge| judge.depth(target, view.now));
        let assessment = assess(view, target, depth);
        watch.note_harm(view, &target.key.namespace, &assessment, self.since);
        if watch.harmed.is_empty() { assessment } else { assess(view, target, Depth::Everything) }
    }

    fn is_overdue(&self, _: &Target, now: Timestamp) -> bool {
        self.closed.is_some() && since(self.closed, now) >= self.policy.timeout
    }

    fn judge(&mut self, objects: &mut [(&Target, Assessment)], now: Timestamp) -> Verdict {
        let (mut errors, mut warnings, mut has_passed) = (Vec::new(), Vec::new(), self.closed.is_some());
        let with_pods = objects.iter().find(|(_, own)| own.pods.is_some_and(|pods| pods.desired > 0));
        match (with_pods, &self.has_run) {
            (Some((target, _)), None) => self.has_run = Some(target.key.clone()),
            (None, Some(key)) if self.closed.is_some() && !self.policy.tolerate.contains(&Code::ScaledToZero) => {
                let cause = "all of the app was scaled to zero during the bake, so the bake has proven nothing";
                let finding = Finding::new(Code::ScaledToZero, cause, "find out who did that, and why").on(key);
                errors.push(finding.with_severity(Severity::Error));
            }
            _ => {}
        }
        for object in objects {
            let watch = self.watches.entry(object.0.key.clone()).or_default();
            let harm = watch.harm(object.0, &object.1, &self.policy);
            if !harm.is_empty() {
                (object.1.health, object.1.stage) = (Health::Unhealthy, Stage::Underway);
                errors.extend(harm);
                continue;
            }
            watch.excuse_harm(now);
            let judge = watch.judge.get_or_insert_with(|| DeployJudge::new(self.policy.clone(), now));
            match judge.judge(std::slice::from_mut(object), now) {
                Verdict::Failed(findings) => errors.extend(findings),
                Verdict::Waiting(findings) => warnings.extend(findings),
                Verdict::Passed { .. } => (watch.judge, watch.has_passed) = (None, self.closed.is_some()),
            }
            has_passed &= watch.has_passed;
        }
        match () {
            () if !errors.is_empty() => Verdict::Failed(errors),
            () if has_passed => Verdict::Passed { warnings: Vec::new(), by_silence: true },
            () => Verdict::Waiting(warnings),
        }
    }
}
