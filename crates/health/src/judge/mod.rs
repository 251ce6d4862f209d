//! Whether a deploy should stop.

pub(crate) mod bake;
mod clock;

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use ashore_report::{Code, Ends, Finding, Health, ObjectKey, Severity, text};
use jiff::Timestamp;
use serde_json::Value;

use self::clock::{Clock, Moment};
use crate::{Assessment, Depth, Policy, Producers, Stage, Target, View, assess, model::since};

/// A condition that is this much older than the wait is not about the writes just made.
const EARLIER_RUN: Duration = Duration::from_secs(10);
/// A pod that is no older than this when the wait begins is of the writes just made.
const THIS_RUN: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub enum Verdict {
    /// The findings so far, as warnings.
    Waiting(Vec<Finding>),
    Passed {
        warnings: Vec<Finding>,
        /// Whether it rests on nothing having happened for a while, which a dead link would also look like.
        by_silence: bool,
    },
    Failed(Vec<Finding>),
}

/// Says when a wait is over: a [`DeployJudge`] for a deploy, and a [`bake::BakeJudge`] for a bake.
pub trait Judge {
    /// How long it may go without a verdict while nothing changes.
    const TICK: Duration;

    /// It may be called again, with more evidence, before a verdict is asked for.
    fn assess<'a>(&mut self, view: &'a View<'a>, target: &'a Target) -> Assessment;

    fn is_overdue(&self, target: &Target, now: Timestamp) -> bool;

    /// Hears whether something outside its objects, which they may need, is still on its way.
    fn set_held(&mut self, _is_held: bool) {}

    /// Judges the objects together, and corrects each one's health to what it makes of it.
    fn judge(&mut self, objects: &mut [(&Target, Assessment)], now: Timestamp) -> Verdict;
}

/// Keeps the clocks of one wait. It is told the time, and reads none.
pub struct DeployJudge {
    policy: Policy,
    started: Timestamp,
    /// When it last judged.
    last: Option<Timestamp>,
    /// No wait outlasts the longest timeout of its objects.
    longest: Duration,
    tracks: HashMap<ObjectKey, Track>,
    is_held: bool,
}

#[derive(Default)]
struct Track {
    /// Since when each run of a pod has been Ready.
    ready_since: HashMap<String, Timestamp>,
    most_settled: usize,
    clocks: HashMap<Code, Clock>,
    waited_to_settle: bool,
    last_done: Option<Timestamp>,
    /// What was last seen to be wrong with it. The evidence goes with its pods.
    causes: Vec<String>,
    /// Whether it has been done without being halted.
    is_proven: bool,
}

impl Judge for DeployJudge {
    const TICK: Duration = Duration::from_millis(200);

    fn assess<'a>(&mut self, view: &'a View<'a>, target: &'a Target) -> Assessment {
        let mut assessment = assess(view, target, self.depth(target, view.now));
        let object = view.snapshot.objects.get(&target.key).unwrap_or(&Value::Null);
        for diagnosis in assessment.diagnoses.iter_mut().filter(|found| Producers::may_cure(&found.finding)) {
            let producers = Producers::in_view(view).for_finding(&diagnosis.finding, &target.key, object);
            diagnosis.producers = producers.iter().map(|producer| producer.key.clone()).collect();
        }
        assessment
    }

    /// An object that was done, and has slipped while others are awaited, gets its time again.
    fn is_overdue(&self, target: &Target, now: Timestamp) -> bool {
        let last_done = self.tracks.get(&target.key).and_then(|track| track.last_done);
        since(last_done.or(Some(self.started)), now) >= self.timeout(target)
            || since(Some(self.started), now) >= self.longest.max(self.timeout(target))
    }

    fn set_held(&mut self, is_held: bool) {
        self.is_held = is_held;
    }

    fn judge(&mut self, objects: &mut [(&Target, Assessment)], now: Timestamp) -> Verdict {
        let tick = since(self.last, now);
        self.longest = objects.iter().filter_map(|(target, _)| target.timeout).fold(self.longest, Duration::max);
        let keys: HashSet<_> = objects.iter().map(|(target, _)| &target.key).collect();
        for (target, object) in objects.iter_mut() {
            // A workload that is itself awaited is judged once, and by its own timeout.
            if object.awaits.as_ref().is_some_and(|workload| keys.contains(workload)) {
                *object = Assessment::done(Health::Neutral, "");
            }
            self.refuse_halted(target, object);
        }
        let risen: Vec<bool> = objects.iter_mut().map(|(target, object)| self.settle(target, object, now)).collect();
        self.last = Some(now);

        let unfinished = || objects.iter().filter(|(_, object)| object.stage != Stage::Done);
        let starting: Vec<_> =
            unfinished().filter(|(_, object)| !self.is_failing(object)).map(|(t, _)| t.key.clone()).collect();
        let unready: HashSet<_> = unfinished().map(|(target, _)| &target.key).collect();
        let mut findings = Vec::new();
        for ((target, object), risen) in objects.iter().zip(risen) {
            let another = |keys: &[ObjectKey]| keys.iter().any(|key| *key != target.key);
            let moment = Moment { now, tick, risen, held: self.is_held || object.in_motion || another(&starting) };
            findings.extend(self.findings(target, object, &moment, &unready));
        }
        let findings = conclude(findings);

        let failed: HashSet<_> =
            findings.iter().filter(|found| found.is_error()).flat_map(|found| &found.object).collect();
        for (_, object) in objects.iter_mut().filter(|(target, _)| failed.contains(&target.key)) {
            object.health = Health::Unhealthy;
        }
        if findings.iter().any(Finding::is_error) {
            Verdict::Failed(findings)
        } else if objects.iter().all(|(_, object)| object.stage == Stage::Done) {
            Verdict::Passed { warnings: findings, by_silence: self.tracks.values().any(|track| track.waited_to_settle) }
        } else {
            Verdict::Waiting(findings)
        }
    }
}

impl DeployJudge {
    pub fn new(policy: Policy, started: Timestamp) -> Self {
        Self { longest: policy.timeout, policy, started, last: None, tracks: HashMap::new(), is_held: false }
    }

    fn timeout(&self, target: &Target) -> Duration {
        target.timeout.unwrap_or(self.policy.timeout)
    }

    /// How deep to assess `target` for the next verdict.
    pub fn depth(&self, target: &Target, now: Timestamp) -> Depth {
        if self.is_overdue(target, now) { Depth::Everything } else { Depth::Causes }
    }

    fn is_failing(&self, object: &Assessment) -> bool {
        object.diagnoses.iter().any(|diagnosis| self.policy.ends(&diagnosis.finding) <= Ends::AfterGrace)
    }

    /// A rollout that someone stops before it has been seen to work has proven nothing.
    fn refuse_halted(&mut self, target: &Target, object: &mut Assessment) {
        let track = self.tracks.entry(target.key.clone()).or_default();
        let Some(halt) = object.halt else {
            if !object.diagnoses.is_empty() || !object.ready.is_empty() {
                track.causes = object.diagnoses.iter().map(|found| found.finding.cause.clone()).collect();
            }
            return;
        };
        if track.is_proven {
            return;
        }
        let message = format!("{} before its new revision was healthy", halt.change);
        if halt.may_be_autoscaled && track.causes.is_empty() {
            *object = Assessment::done(Health::Unknown, message);
            return;
        }
        let cause = format!("{} was {} by someone else before its new revision was healthy", target.key, halt.change);
        let fix = "find out who did that, and why; undo it, and deploy again";
        let finding = Finding::new(Code::Superseded, cause, fix).on(&target.key);
        let finding = finding.quoting(track.causes.iter().map(|cause| format!("before that: {cause}")));
        *object = Assessment::underway(Health::Unknown, message).because("Superseded").finding([finding]);
    }

    /// Holds back an object whose pods have not stayed up long enough. True at a new high of settled pods.
    fn settle(&mut self, target: &Target, object: &mut Assessment, now: Timestamp) -> bool {
        if let Stage::Unreported(created) = object.stage
            && (since(created.or(Some(self.started)), now) >= self.policy.grace || self.is_overdue(target, now))
        {
            object.stage = Stage::Done;
        }
        let first_look = self.last.is_none();
        let track = self.tracks.entry(target.key.clone()).or_default();
        let mut ready_since = HashMap::new();
        let mut settled = Vec::new();
        for pod in &object.ready {
            // A start time is cut to a whole second and reaches us late, so it serves only for pods found running.
            let found_running =
                pod.unproven_since.filter(|_| first_look).and_then(|at| at.checked_add(Duration::from_secs(1)).ok());
            let up_since = track.ready_since.get(&pod.run).copied().or(found_running).unwrap_or(now);
            ready_since.insert(pod.run.clone(), up_since);
            if pod.unproven_since.is_none() || since(Some(up_since), now) >= self.policy.settle {
                settled.push(&pod.name);
            }
        }
        track.ready_since = ready_since;
        object.diagnoses.retain(|found| found.pods.is_empty() || !found.pods.iter().all(|pod| settled.contains(&pod)));
        if object.stage == Stage::Done && settled.len() < object.ready.len() {
            (object.stage, object.health, track.waited_to_settle) = (Stage::Underway, Health::Progressing, true);
            object.message += &format!("; must stay up for {}", text::duration(self.policy.settle));
        } else if object.stage == Stage::Done && object.health.is_bad() && object.diagnoses.is_empty() {
            (object.health, object.reason) = (Health::Healthy, None);
        }
        let risen = settled.len() > track.most_settled;
        track.most_settled = track.most_settled.max(settled.len());
        risen
    }

    /// The findings of one object. Those that end the deploy now are errors.
    fn findings(
        &mut self,
        target: &Target,
        object: &Assessment,
        moment: &Moment,
        unready: &HashSet<&ObjectKey>,
    ) -> Vec<Finding> {
        if object.stage == Stage::Done {
            let track = self.tracks.entry(target.key.clone()).or_default();
            (track.clocks, track.last_done) = (HashMap::new(), Some(moment.now));
            track.is_proven |= object.health != Health::Unknown;
            let unknown = (object.health == Health::Unknown).then(|| unknown(target, object));
            let advice = object.diagnoses.iter().map(|found| found.finding.clone().with_severity(Severity::Warning));
            return advice.chain(unknown).collect();
        }
        let (overdue, limit) = (self.is_overdue(target, moment.now), self.timeout(target));
        let policy = &self.policy;
        let clocks = &mut self.tracks.entry(target.key.clone()).or_default().clocks;
        let mut ticked = Vec::new();
        let mut findings = Vec::new();
        for diagnosis in &object.diagnoses {
            let Finding { code, .. } = diagnosis.finding;
            // What a controller said before this run may have been cured since.
            let is_old = diagnosis.reported.is_some_and(|at| since(Some(at), self.started) > EARLIER_RUN);
            let ends = policy.ends(&diagnosis.finding).max(if is_old { Ends::AfterGrace } else { Ends::AtOnce });
            let awaited = diagnosis.producers.iter().any(|key| *key != target.key && unready.contains(key));
            let fatal = match ends {
                Ends::AtOnce => true,
                _ if awaited => false,
                Ends::AfterGrace => {
                    let owed = diagnosis.starts.filter(|_| target.has_new_config);
                    let clock = clocks.entry(code).or_insert_with(|| Clock::new(moment.now, owed));
                    if !ticked.contains(&code) {
                        clock.advance(diagnosis, moment, policy.grace);
                        ticked.push(code);
                    }
                    // An older pod may only be waiting out its back-off, though its image has been pushed since.
                    let is_permanent =
                        diagnosis.permanent_since.is_some_and(|at| since(Some(at), self.started) <= THIS_RUN);
                    let grace = if is_permanent { policy.short_grace } else { policy.grace };
                    overdue || clock.has_run_out(diagnosis, grace)
                }
                Ends::AtTimeout => overdue,
                Ends::Never => false,
            };
            let severity = if fatal { Severity::Error } else { Severity::Warning };
            findings.push(diagnosis.finding.clone().ending(ends).with_severity(severity));
        }
        clocks.retain(|_, clock| since(Some(clock.last_seen), moment.now) <= policy.settle);
        if overdue && findings.iter().all(|finding| finding.ends == Ends::Never) {
            let cause = format!("{} is not ready after {}: {}", target.key, text::duration(limit), object.message);
            findings.push(Finding::new(Code::Timeout, cause, "if it is only slow, raise --timeout").on(&target.key));
        }
        findings
    }
}

/// One finding for one cause. A cause that ends the deploy on one object is an error on every object.
fn conclude(mut findings: Vec<Finding>) -> Vec<Finding> {
    let fatal: HashSet<_> =
        findings.iter().filter(|found| found.is_error()).map(|found| (found.code, found.cause.clone())).collect();
    for finding in findings.iter_mut().filter(|found| fatal.contains(&(found.code, found.cause.clone()))) {
        finding.severity = Severity::Error;
    }
    let is_claim = |finding: &Finding| finding.object.as_ref().is_some_and(|key| key.is("", "PersistentVolumeClaim"));
    let on_claims: Vec<_> = findings.iter().filter(|found| is_claim(found)).map(|found| found.cause.clone()).collect();
    findings.retain(|finding| is_claim(finding) || !on_claims.contains(&finding.cause));
    // An object that is only waiting for one that failed has no cause of its own.
    if findings.iter().any(|finding| finding.is_error() && finding.code != Code::Timeout) {
        for found in findings.iter_mut().filter(|found| found.code == Code::Timeout) {
            found.severity = Severity::Warning;
        }
    }
    findings
}

fn unknown(target: &Target, object: &Assessment) -> Finding {
    let cause = format!("the health of {} is not known: {}", target.key, object.message);
    let fix =
        "check that its controller runs; give it a rule (ashore.dev/ready), or exempt it (ashore.dev/wait: \"false\")";
    Finding::new(Code::HealthUnknown, cause, fix).on(&target.key)
}

#[cfg(test)]
mod tests;
