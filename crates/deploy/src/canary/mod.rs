//! Tries one pod of a Deployment's new template before the Deployment is written.

mod job;

use std::time::Duration;

use ashore_cluster::Resource;
use ashore_health::{Target, pods_wanted};
use ashore_observe::{Bake, Pods, Session, with_root_causes};
use ashore_report::{Action, Code, Exit, Failure, FieldPath, Finding, ObjectKey, text};
use ashore_serving::{Change, Platform, Timing, Watch};
use futures::future::join_all;
use job::{CanaryJob, Traffic};
use serde_json::Value;

use crate::{
    context::Context,
    exclusive,
    order::{self, Tier},
    plan::{Checker, Plan, Step, StepState},
    proof,
};

/// Whether it is due to get new pods in the place of some that run.
pub(crate) fn is_rolled(step: &Step) -> bool {
    let is_due =
        matches!(step.state, StepState::Due(Action::Updated)) && step.rolls && ashore_observe::serves(step.key());
    is_due
        && !step.object.directives.exempt_from_waiting
        && step.live().is_some_and(|live| pods_wanted(step.key(), &live) > 0)
}

impl Context<'_> {
    /// Why a pod of the new template cannot run beside the old ones, if it cannot.
    pub(crate) async fn why_no_canary(&self, step: &Step) -> Option<String> {
        let (key, body) = (step.key(), step.object.body());
        if !key.is("apps", "Deployment") {
            return Some(format!("a {} cannot have an extra pod", key.kind.kind));
        }
        let strategy = &body["spec"]["strategy"];
        if strategy["type"] == "Recreate" {
            return Some("its strategy is Recreate".into());
        }
        if strategy["rollingUpdate"]["maxSurge"] == 0 || strategy["rollingUpdate"]["maxSurge"] == "0%" {
            return Some("its maxSurge is 0".into());
        }
        let apart = &body["spec"]["template"]["spec"]["affinity"]["podAntiAffinity"];
        if apart["requiredDuringSchedulingIgnoredDuringExecution"].as_array().is_some_and(|terms| !terms.is_empty()) {
            return Some("its anti-affinity may leave no node for one more pod".into());
        }
        for taken in exclusive::of(key, body) {
            let ashore_engine::Exclusive::Claim(claim) = &taken else { return Some(format!("its pods take {taken}")) };
            let resource = Resource::built_in(&claim.kind)?;
            let live = self.session.cluster.get::<Value>(&resource, claim).await.ok().flatten();
            if !live.as_ref().is_some_and(exclusive::can_be_shared) {
                return Some(format!("{claim} cannot be shared"));
            }
        }
        None
    }

    /// In a plan, what `--canary` will do.
    pub(crate) async fn describe_canaries(&self, plan: &Plan) {
        let Some(length) = self.engine.serving.canary.map(text::duration) else { return };
        for step in plan.steps.iter().filter(|step| is_rolled(step)) {
            self.session.reporter.note(match self.why_no_canary(step).await {
                Some(why) => without_a_canary(step.key(), &why),
                None => format!(
                    "one more pod of {} runs for {length} before it is written; autoscalers count that pod, and from its \
                     start it takes work from queues and from Services that publish unready addresses",
                    step.key()
                ),
            });
        }
    }

    /// Before the workloads of `wave` are written: tries a canary of each that can have one, side by side.
    pub(crate) async fn try_canaries(&self, plan: &mut Plan, wave: usize) -> Result<(), Failure> {
        let of_the_wave = |step: &Step| step.place.wave == wave && order::tier(&step.object) == Tier::Workloads;
        let positions = |plan: &Plan, is_wanted: &dyn Fn(&Step) -> bool| -> Vec<_> {
            (0..plan.steps.len())
                .filter(|index| of_the_wave(&plan.steps[*index]) && is_wanted(&plan.steps[*index]))
                .collect()
        };
        let Some(length) = self.engine.serving.canary else { return Ok(()) };
        let chosen = positions(plan, &is_rolled);
        if chosen.is_empty() {
            return Ok(());
        }
        // The new version may need a Job to have run, or a workload that is new with it.
        let is_needed =
            |step: &Step| matches!(step.state, StepState::Due(Action::Created)) || step.key().is("batch", "Job");
        let needed = positions(plan, &is_needed);
        self.write_all(plan, |step| of_the_wave(step) && is_needed(step)).await?;
        self.verify(plan, &needed, Vec::new()).await?;
        let mut templates = Vec::new();
        for index in &chosen {
            let step = &mut plan.steps[*index];
            if let Some(why) = self.why_no_canary(step).await {
                self.session.reporter.note(without_a_canary(step.key(), &why));
                plan.has_gone_without_a_canary = true;
                continue;
            }
            // The server's answer also has what others have set in the template.
            let (live, mut checker) = (step.live(), Checker { context: self, step });
            let answer = match checker.send(live.as_ref(), true).await.and_then(|reply| reply.json::<Value>()) {
                Ok(answer) => answer,
                Err(error) => return Err(checker.refused(&error).await.into()),
            };
            templates.push((*index, answer["spec"]["template"].clone()));
        }
        // The first that fails ends the others, which must still be removed.
        let session = Session { stop: self.session.stop.of_a_part(), ..self.session.clone() };
        let each = templates.iter().map(async |(index, template)| {
            let canary = Canary { context: self, session: &session, step: &plan.steps[*index], template };
            if let Err(failure) = canary.run(length).await {
                session.stop.request(failure);
            }
        });
        join_all(each).await;
        session.stop.check()
    }
}

fn without_a_canary(key: &ObjectKey, why: &str) -> String {
    format!("{key} gets no canary, since {why}; its first new pods are watched instead")
}

struct Canary<'a> {
    context: &'a Context<'a>,
    session: &'a Session,
    step: &'a Step,
    template: &'a Value,
}

impl Canary<'_> {
    async fn run(&self, length: Duration) -> Result<(), Failure> {
        let (key, reporter, options) = (self.step.key(), &self.session.reporter, &self.context.engine.serving);
        let mut pods = Pods::new(self.session);
        pods.add(self.step.target(None), &self.step.object.resource);
        pods.add_manifest(key, &self.step.object.manifest);
        let mut watch = Watch::new(vec![proof::subject(self.step, Change::NewPods)], options);
        self.session.stop.or(watch.read_baseline(&mut pods, reporter)).await?;
        self.session.stop.or(job::remove_leftovers(self.session, key)).await?;
        let has_requests = options.replay || !self.step.object.directives.checks.all.is_empty();
        // Opening a readiness gate needs a permission that the built-in roles lack, so each phase has a pod of its own.
        let closed = has_requests.then_some(Traffic::HeldBack);
        let open = (!has_requests || !length.is_zero()).then_some(Traffic::Taken);
        for traffic in closed.into_iter().chain(open) {
            self.context.engine.may_write()?;
            let job = CanaryJob::new(self.session, key, self.template, traffic);
            let _removing = self.session.stop.cleaning_up(format!("removing the canary of {key}"));
            let tried =
                job.while_it_runs(self.session.stop.or(self.try_pod(&job, &mut pods, &mut watch, length))).await;
            let tried = match tried {
                Err(failure) if failure.exit == Exit::Failed => Err(self.explained(failure, &job, &pods).await),
                other => other,
            };
            job.remove(tried.is_err()).await;
            tried?;
        }
        reporter.note(format!("the canary of {key}: {}", watch.summary(&pods, key)));
        Ok(())
    }

    async fn try_pod(
        &self,
        job: &CanaryJob<'_>,
        pods: &mut Pods,
        watch: &mut Watch,
        length: Duration,
    ) -> Result<(), Failure> {
        let (key, reporter, policy) = (self.step.key(), &self.session.reporter, &self.context.options.policy);
        reporter.stage(format!("starting a canary of {key}"));
        let pod = job.await_pod(policy).await?;
        pods.set_canary(key, pod.clone());
        pods.catch_up().await?;
        let (now, quiet) = (pods.now(), Session { reporter: reporter.muted(), ..self.session.clone() });
        if job.traffic == Traffic::HeldBack {
            reporter.stage(format!("sending requests to the canary of {key}, which gets none from users"));
            return watch.rehearse(pods, reporter).await;
        }
        reporter.stage(format!("watching the canary of {key} for {}", text::duration(length)));
        let mut bake = Bake::new(&quiet, policy, now, &[(Target::new(pod, "v1"), Resource::pods())]);
        bake.during(watch.trial(pods, reporter, Timing::new(now, length))).await
    }

    /// Makes what is about the canary's pod or its Job be about the workload.
    async fn explained(&self, failure: Failure, job: &CanaryJob<'_>, pods: &Pods) -> Failure {
        let key = self.step.key();
        let mut findings = failure.findings;
        if findings.iter().any(|finding| finding.serving.is_some_and(|fault| fault.outlasts_a_rollback)) {
            findings = with_root_causes(self.session, findings).await;
        }
        let of_the_workload = |mut finding: Finding| {
            if let Some(own) = finding.object.take_if(|own| own.name.starts_with(&job.key.name)) {
                if own.is("", "Pod") {
                    finding.field = FieldPath::parse("spec.template").join(&finding.field);
                }
                finding.cause = finding.cause.replace(&own.to_string(), &format!("the canary of {key}"));
                finding.object = Some(key.clone());
            }
            if finding.object.as_ref() == Some(key) && finding.code != Code::Forbidden {
                finding.changed = proof::changes_of(self.step, self.template);
            }
            pods.locate(finding)
        };
        self.session.reporter.note(format!("its canary has failed, so {key} was not written"));
        findings.into_iter().map(of_the_workload).collect::<Vec<_>>().into()
    }
}
