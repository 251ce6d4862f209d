//! Decides one step, by the record where it can and by a dry run where it cannot.

use ashore_cluster::{Error, Reply};
use ashore_health::{JobOutcome, WorkloadKind, job_outcome, model::Json, pods_wanted, template_path};
use ashore_report::{Action, Code, Failure, FieldPath, Finding, Severity};
use serde_json::Value;

use super::{Live, Need, Step, StepState};
use crate::{
    Preflight,
    context::Context,
    diff,
    fields::{self, Manager},
    gitops::{managers, marks, substitution},
    growth::Growth,
    hooks::model::is_failed_hook,
    ownership::{self, Conflict},
    refusal, schema, stopping,
};

pub struct Checker<'a> {
    pub context: &'a Context<'a>,
    pub step: &'a mut Step,
}

impl Checker<'_> {
    /// Sets the step's state, and returns its errors.
    pub async fn decide(mut self, unmet: Option<Need>) -> Vec<Finding> {
        let live = self.step.live();
        if self.leave_alone(live.as_ref()) {
            return Vec::new();
        }
        if self.step.object.awaits_kind {
            self.step.state = StepState::Due(if live.is_some() { Action::Updated } else { Action::Created });
            self.step.unchecked = Some("the cluster does not serve its kind yet".into());
            return Vec::new();
        }
        if let Some(errors) = self.decide_crd(live.as_ref()).await {
            return self.fail(errors);
        }
        let decided = async {
            self.plan_growth(live.as_ref()).await?;
            Failure::unless_empty(self.decide_action(live.as_ref(), unmet).await)?;
            self.find_losses(live.as_ref()).await
        };
        let errors = decided.await.err().map(|failure| failure.findings).unwrap_or_default();
        self.step.is_stopped = live.as_ref().is_some_and(stopping::is_stopped);
        if !errors.is_empty() {
            self.step.state = StepState::Failed;
        } else if self.step.is_stopped
            && matches!(self.step.state, StepState::Landed(..) | StepState::Due(Action::Updated))
        {
            self.step.state = StepState::Due(Action::Updated);
            self.step.changes.iter_mut().for_each(|change| change.drifted_by = None);
        }
        errors
    }

    /// Checks all of a Service but its node ports, which one that is leaving may give up.
    async fn check_without_node_ports(&mut self, live: Option<&Value>, refusal: &Error) -> Vec<Finding> {
        let whole = self.step.object.body().clone();
        for port in self.step.object.manifest.body["spec"]["ports"].as_array_mut().into_iter().flatten() {
            FieldPath::parse("nodePort").remove(port);
        }
        let checked = self.dry_run(live).await;
        self.step.object.manifest.body = whole;
        if let Err(error) = checked {
            return self.refused(&error).await;
        }
        if let Some(live) = live.filter(|_| self.step.action() != Some(Action::Replaced)) {
            self.describe(live, &self.merged(live));
            self.step.state = StepState::Due(Action::Updated);
        }
        let object = &self.step.object;
        self.step.blocked = refusal::explain(object, refusal).into_iter().map(|own| object.manifest.locate(own)).next();
        Vec::new()
    }

    async fn plan_growth(&mut self, live: Option<&Value>) -> Result<(), Failure> {
        self.step.growth = match live.filter(|_| self.context.options.grow_claims) {
            Some(live) => Growth::plan(&self.context.session.cluster, &self.step.object, live).await?,
            None => None,
        };
        Ok(())
    }

    async fn decide_action(&mut self, live: Option<&Value>, unmet: Option<Need>) -> Vec<Finding> {
        if let Some(errors) = self.decide_without_asking(live, unmet.as_ref()) {
            return self.fail(errors);
        }
        // What it needs may be a CRD that brings a field.
        let is_lenient = self.step.object.is_lenient;
        self.step.object.is_lenient &= unmet.is_none();
        let checked = self.dry_run(live).await;
        self.step.object.is_lenient = is_lenient;
        match (checked, unmet) {
            (Ok(()), _) => Vec::new(),
            (Err(error), _)
                if self.context.engine.is_preview && error.status().is_some_and(|status| status.is_permission()) =>
            {
                self.estimate(live, &error);
                Vec::new()
            }
            (Err(error), Some(Need::Absent(need) | Need::MayChange(need))) if !error.is_connection() => {
                self.step.state = StepState::Deferred(need);
                Vec::new()
            }
            (Err(error), _) if is_about_a_taken_node_port(&error) => self.check_without_node_ports(live, &error).await,
            (Err(error), _) => self.refused(&error).await,
        }
    }

    /// `None` if the server has to be asked.
    fn decide_without_asking(&mut self, live: Option<&Value>, unmet: Option<&Need>) -> Option<Vec<Finding>> {
        let Context { session, options, .. } = self.context;
        // The fingerprint does not cover what shares a list or a map with the fields of others.
        let is_all_ours = live.is_none_or(|live| self.ignored_fields(live).is_empty());
        let unsubstituted = live.and_then(|live| self.unsubstituted(live));
        let step = &mut *self.step;
        let runs_once = step.key().is("batch", "Job") || step.object.directives.is_stamped;
        let recorded = step.recorded.clone();
        let entry = recorded.as_ref();
        let is_as_sent = entry.is_some_and(|entry| entry.sent == Some(step.hash()));
        let claim = live.and_then(|live| self.context.ownership_conflict(&step.object, live));
        step.state = match (&step.live, live, unmet) {
            // Helm leaves any that exists, and charts rely on that to share one.
            _ if step.object.owner.is_a_chart()
                && let Some(claim) = &claim =>
            {
                StepState::Passed(Action::Skipped, claim.cause.clone())
            }
            _ if claim.is_some() => return Some(claim.into_iter().collect()),
            _ if runs_once && self.context.engine.is_rollback() => {
                let what = if step.key().is("batch", "Job") { "Jobs" } else { "hooks" };
                StepState::Passed(Action::Skipped, format!("a rollback runs no {what}"))
            }
            _ if unsubstituted.is_some() => return Some(unsubstituted.into_iter().collect()),
            (Live::Unreadable(_), ..) if self.context.engine.is_preview => {
                step.unchecked = Some("this account may not read it".into());
                StepState::Passed(Action::Skipped, "it cannot be compared".into())
            }
            (Live::Unreadable(error), ..) => return Some(refusal::explain(&step.object, error)),
            (Live::Absent, ..) if runs_once && is_as_sent && entry.is_some_and(|entry| entry.complete) => {
                StepState::Passed(Action::Unchanged, "complete, and since removed".into())
            }
            (_, _, Some(Need::Absent(need))) => StepState::Deferred(need.clone()),
            (_, Some(live), _)
                if is_as_sent && is_all_ours && options.preflight != Preflight::Full && !is_failed_job(live) =>
            {
                let entry = entry?;
                if entry.uid.as_deref() != Some(live.uid()) {
                    return None;
                }
                step.land(Action::Unchanged, live, &session.rules);
                let is_as_answered = matches!(&step.state, StepState::Landed(_, landed) if entry.answered.as_ref() == Some(&landed.fingerprint));
                if !is_as_answered {
                    step.state = StepState::Open;
                }
                return is_as_answered.then(Vec::new);
            }
            (_, None, _) if options.preflight == Preflight::Skip => StepState::Due(Action::Created),
            (_, Some(_), _) if options.preflight == Preflight::Skip && !runs_once => StepState::Due(Action::Updated),
            _ => return None,
        };
        Some(Vec::new())
    }

    fn unsubstituted(&self, live: &Value) -> Option<Finding> {
        let object = &self.step.object;
        if object.manager() != Manager::Ashore || !marks::is_substituted_by_flux(object.body(), live) {
            return None;
        }
        substitution::unsubstituted(object.key(), &self.body(Some(live)), live)
    }

    async fn dry_run(&mut self, live: Option<&Value>) -> Result<(), Error> {
        match self.send(live, true).await {
            // It has appeared since the cluster was read, and may well be someone else's.
            Ok(reply) if live.is_none() && !reply.created => self.decide_again().await,
            answer => self.judge_answer(live, answer).await,
        }
    }

    async fn judge_answer(&mut self, live: Option<&Value>, answer: Result<Reply, Error>) -> Result<(), Error> {
        let Some(live) = live else {
            self.step.state = answer.map(|_| StepState::Due(Action::Created))?;
            return Ok(());
        };
        let answer = answer.and_then(|reply| reply.json::<Value>());
        self.step.moves_version = answer.as_ref().is_err_and(|error| self.has_outdated_version(Some(live), error));
        let answer = match self.step.handover(live) {
            Some(managed)
                if self.step.moves_version || answer.as_ref().err().is_none_or(|error| error.has_code(422)) =>
            {
                self.dry_run_handover(live, answer.ok(), &managed).await
            }
            _ => answer,
        };
        let error = match answer {
            Ok(answer) if self.is_rerun(live, &answer) => return self.plan_replacement(live).await,
            Ok(answer) => {
                self.conclude(live, &answer);
                return Ok(());
            }
            Err(error) => error,
        };
        match error.status() {
            Some(status) if refusal::is_only_immutable(status) && self.may_replace(live) => {
                self.plan_replacement(live).await
            }
            Some(status) if self.is_rotated_secret(live, status) => {
                self.step.state = StepState::Passed(Action::Skipped, "someone else has rotated it since".into());
                Ok(())
            }
            _ => Err(error),
        }
    }

    /// Reads the object again and decides anew, after it turned out not to be as it was read.
    pub async fn decide_again(&mut self) -> Result<(), Error> {
        let session = &self.context.session;
        self.step.live = Live::read(&session.cluster, &self.step.object.resource, self.step.key()).await?;
        let live = self.step.live();
        if let Some(live) = &live {
            session.reporter.register_secrets_of(live);
        }
        if self.leave_alone(live.as_ref()) {
            return Ok(());
        }
        if let Some(claim) = live.as_ref().and_then(|live| self.context.ownership_conflict(&self.step.object, live)) {
            return Err(Error::Refused(Box::new(ashore_cluster::Status {
                code: 409,
                message: claim.cause,
                ..Default::default()
            })));
        }
        let answer = self.send(live.as_ref(), true).await;
        self.judge_answer(live.as_ref(), answer).await
    }

    /// Compares the server's answer with the live object, ownership included.
    fn conclude(&mut self, live: &Value, answer: &Value) {
        self.describe(live, answer);
        if self.changes_nothing(live, answer) {
            self.step.land(Action::Unchanged, live, &self.context.session.rules);
        } else {
            self.step.state = StepState::Due(Action::Updated);
        }
    }

    /// After [`Self::describe`]. Where fields are left to others, a different share in them is no change.
    /// Nor is it in a release, whose fields each Helm owns in its own way.
    pub fn changes_nothing(&self, live: &Value, answer: &Value) -> bool {
        let (owner, manager) = (&self.step.object.owner, self.step.object.manager());
        let is_settled = || !manager.fields(live).is_null() && owner.has_marked(live);
        if manager.is_a_controller() {
            return self.step.changes.is_empty();
        }
        if self.step.moves_version {
            // The answer is to a patch, and so says nothing of ownership.
            return self.step.changes.is_empty() && is_settled();
        }
        self.step.changes.is_empty()
            && ((manager == Manager::Helm && owner.has_marked(live))
                || fields::fingerprint(live, manager) == fields::fingerprint(answer, manager)
                || (!self.ignored_fields(live).is_empty() && is_settled()))
    }

    pub fn describe(&mut self, live: &Value, next: &Value) {
        let key = self.step.key();
        // With no answer on record, a run was killed while it wrote, and a difference may well be its doing.
        let entry = self.step.recorded.as_ref().filter(|entry| entry.answered.is_some());
        let is_as_sent = entry.is_some_and(|entry| entry.sent == Some(self.step.hash()));
        let is_rolled =
            WorkloadKind::of(&key.kind).is_some_and(|workload| workload.rolls_pods) && pods_wanted(key, next) > 0;
        let template =
            template_path(&key.kind).filter(|_| is_rolled && next["spec"]["updateStrategy"]["type"] != "OnDelete");
        self.step.rolls = template.is_some_and(|path| path.get(live) != path.get(next));
        let (ignored_fields, mut changes) =
            (self.ignored_fields(live), diff::changes(live, next, self.step.object.manager(), is_as_sent));
        if self.step.object.manager().is_a_controller() {
            changes = diff::changes(live, &managers::with_tracking_of(live, next), self.step.object.manager(), false);
        }
        for change in &mut changes {
            change.drifted_by.take_if(|manager| ignored_fields.is_shared_with(live, manager));
        }
        self.step.changes = changes.into_iter().chain(self.step.growth.iter().flat_map(Growth::changes)).collect();
    }

    /// What the object would become, without the server's help.
    pub(super) fn merged(&self, live: &Value) -> Value {
        let body = self.body(Some(live));
        let mut next = live.clone();
        diff::overlay(&mut next, &body);
        ownership::remove_dropped(&mut next, &body, fields::entries(live), self.step.object.manager());
        next
    }

    fn estimate(&mut self, live: Option<&Value>, refused: &Error) {
        self.step.unchecked = Some("this account may not write it".into());
        self.step.state = StepState::Due(Action::Created);
        if let Some(live) = live {
            self.describe(live, &self.merged(live));
            let is_labelled = self.step.object.owner.has_marked(live);
            self.step.state = StepState::Due(Action::Updated);
            if self.step.changes.is_empty() && is_labelled {
                return self.step.land(Action::Unchanged, live, &self.context.session.rules);
            }
        }
        let lacking = refusal::explain(&self.step.object, refused)
            .into_iter()
            .map(|found| Finding { evidence: Vec::new(), ..found });
        self.context.session.reporter.found(lacking.map(|found| found.with_severity(Severity::Warning)));
    }

    /// A rollback must not bring back a credential that someone else has since replaced.
    pub(super) fn is_rotated_secret(&self, live: &Value, status: &ashore_cluster::Status) -> bool {
        let is_by_another = |conflict: &Conflict| conflict.manager != self.step.object.manager().name();
        self.context.engine.is_rollback()
            && !self.context.options.finds_drift
            && live["kind"] == "Secret"
            && Conflict::all_in(status).iter().any(is_by_another)
    }

    /// Marks the step as failed, and explains why at the line of the manifest.
    pub async fn refused(&mut self, error: &Error) -> Vec<Finding> {
        let object = &self.step.object;
        let mut findings = refusal::explain(object, error);
        let unknown = refusal::unknown_fields(error);
        for finding in &mut findings {
            if unknown.contains(&finding.field) {
                finding.fix += &schema::nearest_field(&self.context.session.cluster, &object.resource, &finding.field)
                    .await
                    .unwrap_or_default();
            }
            if let Some(live) = self.step.live().filter(|_| finding.code == Code::ImmutableField) {
                self.explain_immutable(&live, finding);
            }
        }
        self.fail(findings)
    }

    fn fail(&mut self, errors: Vec<Finding>) -> Vec<Finding> {
        if !errors.is_empty() {
            self.step.state = StepState::Failed;
        }
        errors.into_iter().map(|finding| self.step.object.manifest.locate(finding)).collect()
    }
}

fn is_about_a_taken_node_port(error: &Error) -> bool {
    let causes = error.status().into_iter().flat_map(|status| &status.details.causes);
    causes.into_iter().any(|cause| cause.field.ends_with(".nodePort") && cause.message.contains("already allocated"))
}

fn is_failed_job(live: &Value) -> bool {
    (live["kind"] == "Job" && matches!(job_outcome(live), JobOutcome::Failed(_))) || is_failed_hook(live)
}
