//! Decides one step, by the record where it can and by a dry run where it cannot.

use std::{borrow::Cow, time::Duration};

use ashore_cluster::{Error, Patch, Reply, Request};
use ashore_health::{JobOutcome, job_outcome, model::Json, pods_wanted, template_path};
use ashore_report::{Action, Code, Event, FieldPath, Finding, Severity, differences};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{Context, Live, Need, Purpose, State, Step};
use crate::{
    Preflight, diff,
    fields::{self, MANAGER},
    ownership::{self, Conflict},
    refusal, schema,
};

/// How long a new CRD or a new namespace's default account may take to be known everywhere in the API server.
const PROPAGATION: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(250);
const MUTABLE_IN_A_STATEFULSET: [&str; 7] = [
    "replicas",
    "ordinals",
    "template",
    "updateStrategy",
    "revisionHistoryLimit",
    "persistentVolumeClaimRetentionPolicy",
    "minReadySeconds",
];

pub(crate) struct Checker<'a> {
    pub context: Context<'a>,
    pub step: &'a mut Step,
}

impl Checker<'_> {
    /// Sets the step's state, and returns its errors.
    pub async fn decide(mut self, unmet: Option<Need>) -> Vec<Finding> {
        let live = self.step.live();
        live.iter().for_each(|live| self.context.session.reporter.hide_secret(live));
        if let Some(errors) = self.decide_without_asking(live.as_ref(), unmet.as_ref()) {
            return self.fail(errors);
        }
        match (self.dry_run(live.as_ref()).await, unmet) {
            (Ok(()), _) => Vec::new(),
            (Err(error), _)
                if self.context.purpose == Purpose::Preview
                    && error.status().is_some_and(|status| status.is_permission()) =>
            {
                self.estimate(live.as_ref(), &error);
                Vec::new()
            }
            (Err(error), Some(Need::Absent(need) | Need::MayChange(need))) if !error.is_connection() => {
                self.step.state = State::Deferred(need);
                Vec::new()
            }
            (Err(error), _) => self.refused(&error).await,
        }
    }

    /// `None` if the server has to be asked.
    fn decide_without_asking(&mut self, live: Option<&Value>, unmet: Option<&Need>) -> Option<Vec<Finding>> {
        let Context { session, options, app, record, purpose } = self.context;
        let step = &mut *self.step;
        let is_job = step.key().is("batch", "Job");
        let entry = record.objects.get(step.key());
        let is_as_sent = entry.is_some_and(|entry| entry.sent == Some(step.hash()));
        let claim =
            live.filter(|_| !options.adopt).and_then(|live| ownership::claimed_by_another(step.key(), live, app));
        step.state = match (&step.live, live, unmet) {
            _ if claim.is_some() => return Some(claim.into_iter().collect()),
            _ if is_job && purpose == Purpose::Rollback => {
                State::Passed(Action::Skipped, "a rollback runs no Jobs".into())
            }
            (Live::Unreadable(_), ..) if purpose == Purpose::Preview => {
                step.unchecked = Some("this account may not read it".into());
                State::Passed(Action::Skipped, "it cannot be compared".into())
            }
            (Live::Unreadable(error), ..) => return Some(refusal::explain(&step.object, error)),
            (Live::Absent, ..) if is_job && is_as_sent && entry.is_some_and(|entry| entry.complete) => {
                State::Passed(Action::Unchanged, "complete, and since removed".into())
            }
            (_, _, Some(Need::Absent(need))) => State::Deferred(need.clone()),
            (_, Some(live), _) if is_as_sent && options.preflight != Preflight::Full && !is_failed_job(live) => {
                let entry = entry?;
                if entry.uid.as_deref() != Some(live.uid()) {
                    return None;
                }
                step.land(Action::Unchanged, live, &session.rules);
                let is_as_answered = matches!(&step.state, State::Landed(_, landed) if entry.answered.as_ref() == Some(&landed.fingerprint));
                if !is_as_answered {
                    step.state = State::Open;
                }
                return is_as_answered.then(Vec::new);
            }
            (_, None, _) if options.preflight == Preflight::Skip => State::Due(Action::Created),
            (_, Some(_), _) if options.preflight == Preflight::Skip && !is_job => State::Due(Action::Updated),
            _ => return None,
        };
        Some(Vec::new())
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
            self.step.state = answer.map(|_| State::Due(Action::Created))?;
            return Ok(());
        };
        let answer = answer.and_then(|reply| reply.json::<Value>());
        let answer = match ownership::handover(live, self.step.object.body()) {
            Some(managed) if answer.as_ref().err().is_none_or(|error| error.has_code(422)) => {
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
            Some(status) if refusal::is_only_immutable(status) && self.may_replace() => {
                self.plan_replacement(live).await
            }
            Some(status) if self.is_rotated_secret(live, status) => {
                self.step.state = State::Passed(Action::Skipped, "someone else has rotated it since".into());
                Ok(())
            }
            _ => Err(error),
        }
    }

    /// Reads the object again and decides anew, after it turned out not to be as it was read.
    pub async fn decide_again(&mut self) -> Result<(), Error> {
        let Context { session, options, app, .. } = self.context;
        self.step.live = Live::read(&session.cluster, &self.step.object.resource, self.step.key()).await?;
        let live = self.step.live();
        live.iter().for_each(|live| session.reporter.hide_secret(live));
        if let Some(claim) = live
            .as_ref()
            .filter(|_| !options.adopt)
            .and_then(|live| ownership::claimed_by_another(self.step.key(), live, app))
        {
            return Err(Error::Refused(Box::new(ashore_cluster::Status {
                code: 409,
                message: claim.cause,
                ..Default::default()
            })));
        }
        let answer = self.send(live.as_ref(), true).await;
        self.judge_answer(live.as_ref(), answer).await
    }

    /// Applies the object, taking the fields that it may take, and trying again while a fault may pass.
    pub async fn send(&mut self, live: Option<&Value>, dry: bool) -> Result<Reply, Error> {
        let Context { session, options, .. } = self.context;
        let started = Instant::now();
        let mut warning = None;
        let result = loop {
            let request = Request::patch(self.step.object.path(), Patch::Apply, &self.body(live))
                .query("fieldManager", MANAGER)
                .query("fieldValidation", "Strict")
                .query("force", if self.step.force { "true" } else { "" });
            let error = match session.cluster.send(&if dry { request.dry_run() } else { request }).await {
                Ok(reply) => break Ok(reply),
                Err(error) => error,
            };
            let Some(status) = error.status() else { break Err(error) };
            let conflicts = Conflict::all_in(status);
            let may_take =
                options.force_conflicts || conflicts.iter().all(|conflict| conflict.may_be_taken(self.step.autoscaled));
            if !conflicts.is_empty()
                && may_take
                && !self.step.force
                && !live.is_some_and(|live| self.is_rotated_secret(live, status))
            {
                self.step.force = true;
                continue;
            }
            if started.elapsed() >= self.patience_for(status) {
                break Err(error);
            }
            if status.is_webhook_failure() && warning.is_none() {
                warning = refusal::explain(&self.step.object, &error)
                    .pop()
                    .map(|found| self.step.object.manifest.locate(found));
                warning.iter().for_each(|found| {
                    session.reporter.emit(Event::Suspected(found.clone().with_severity(Severity::Warning)))
                });
            }
            sleep(RETRY.max(started.elapsed() / 8)).await;
        };
        if let Ok(reply) = &result {
            warning.into_iter().for_each(|found| session.reporter.emit(Event::Cleared(found)));
            self.step.warnings.extend(reply.warnings.iter().cloned());
        }
        result
    }

    fn patience_for(&self, status: &ashore_cluster::Status) -> Duration {
        let Context { options, purpose, .. } = self.context;
        let is_new_kind = !self.step.object.is_served && status.code == 404 && status.details.kind != "namespaces";
        // A quota that has just been written admits nothing until its use has been counted.
        let is_catching_up = status.message.contains("serviceaccount \"default\" not found")
            || status.message.contains("status unknown for quota");
        match () {
            () if purpose == Purpose::Preview => Duration::ZERO,
            () if status.is_webhook_failure() && options.policy.tolerate.contains(&Code::WebhookUnavailable) => {
                options.policy.timeout
            }
            () if status.is_webhook_failure() => options.policy.grace.min(options.policy.timeout),
            () if is_new_kind || is_catching_up => PROPAGATION,
            () => Duration::ZERO,
        }
    }

    /// What is sent. Under an autoscaler `replicas` is left out, unless that would reset it because Ashore still owns it.
    fn body(&self, live: Option<&Value>) -> Cow<'_, Value> {
        let body = self.step.object.body();
        let Some(live) = live.filter(|_| self.step.autoscaled && body["spec"].is_object()) else {
            return Cow::Borrowed(body);
        };
        let mut body = body.clone();
        let managed = ownership::handover(live, &body).unwrap_or_else(|| fields::entries(live).to_vec());
        if managed.iter().any(|entry| fields::is_ours(entry) && entry["fieldsV1"]["f:spec"]["f:replicas"].is_object()) {
            body["spec"]["replicas"] = live["spec"]["replicas"].clone();
        } else {
            FieldPath::parse("spec.replicas").remove(&mut body);
        }
        Cow::Owned(body)
    }

    /// A dry run cannot change managed fields first, so the result is worked out here and the server checks and defaults that.
    async fn dry_run_handover(
        &mut self,
        live: &Value,
        applied: Option<Value>,
        managed: &[Value],
    ) -> Result<Value, Error> {
        let body = self.body(Some(live));
        let mut next = applied.clone().unwrap_or_else(|| {
            let mut merged = live.clone();
            diff::overlay(&mut merged, &body);
            merged
        });
        ownership::remove_dropped(&mut next, &body, managed);
        FieldPath::parse("metadata.resourceVersion").remove(&mut next);
        let names = live.as_object().into_iter().chain(next.as_object()).flat_map(|fields| fields.keys());
        let operations =
            names.collect::<std::collections::BTreeSet<_>>().into_iter().filter(|name| *name != "status").map(|name| {
                match next.get(name) {
                    Some(value) => json!({"op": "add", "path": format!("/{name}"), "value": value}),
                    None => json!({"op": "remove", "path": format!("/{name}")}),
                }
            });
        let request = Request::patch(self.step.object.path(), Patch::Json, &operations.collect())
            .query("fieldManager", MANAGER)
            .dry_run();
        let mut answer: Value = self.context.session.cluster.send(&request).await?.json()?;
        if let (Some(metadata), Some(applied)) = (answer.get_mut("metadata").and_then(Value::as_object_mut), applied) {
            metadata.insert("managedFields".into(), applied["metadata"]["managedFields"].clone());
        }
        Ok(answer)
    }

    /// Compares the server's answer with the live object, ownership included.
    fn conclude(&mut self, live: &Value, answer: &Value) {
        self.describe(live, answer);
        if self.step.changes.is_empty() && fields::fingerprint(live) == fields::fingerprint(answer) {
            self.step.land(Action::Unchanged, live, &self.context.session.rules);
        } else {
            self.step.state = State::Due(Action::Updated);
        }
    }

    pub fn describe(&mut self, live: &Value, next: &Value) {
        let key = self.step.key();
        let is_as_sent = self.context.record.objects.get(key).is_some_and(|entry| entry.sent == Some(self.step.hash()));
        let is_rolled = matches!(key.kind.parts(), ("apps", "Deployment" | "StatefulSet" | "DaemonSet"))
            && pods_wanted(key, next) > 0;
        let template =
            template_path(&key.kind).filter(|_| is_rolled && next["spec"]["updateStrategy"]["type"] != "OnDelete");
        self.step.rolls = template.is_some_and(|path| path.get(live) != path.get(next));
        self.step.changes = diff::changes(live, next, is_as_sent);
    }

    /// What the object would become, without the server's help.
    fn merged(&self, live: &Value) -> Value {
        let body = self.body(Some(live));
        let mut next = live.clone();
        diff::overlay(&mut next, &body);
        ownership::remove_dropped(&mut next, &body, fields::entries(live));
        next
    }

    fn estimate(&mut self, live: Option<&Value>, refused: &Error) {
        self.step.unchecked = Some("this account may not write it".into());
        self.step.state = State::Due(Action::Created);
        if let Some(live) = live {
            self.describe(live, &self.merged(live));
            let is_labelled = crate::AppId::of(live).as_ref() == self.context.app;
            self.step.state = State::Due(Action::Updated);
            if self.step.changes.is_empty() && is_labelled {
                return self.step.land(Action::Unchanged, live, &self.context.session.rules);
            }
        }
        let lacking = refusal::explain(&self.step.object, refused)
            .into_iter()
            .map(|found| Finding { evidence: Vec::new(), ..found });
        self.context.session.reporter.found(lacking.map(|found| found.with_severity(Severity::Warning)));
    }

    /// A Job that has finished runs again if it failed or has changed.
    fn is_rerun(&self, live: &Value, answer: &Value) -> bool {
        self.step.key().is("batch", "Job")
            && match job_outcome(live) {
                JobOutcome::Failed(_) => true,
                JobOutcome::Complete => !diff::changes(live, answer, false).is_empty(),
                JobOutcome::Unfinished => false,
            }
    }

    fn may_replace(&self) -> bool {
        let key = self.step.key();
        key.is("batch", "Job")
            || self.step.object.directives.replace
            || self.context.options.replace.iter().any(|name| name.names(key))
    }

    /// A rollback must not bring back a credential that someone else has since replaced.
    fn is_rotated_secret(&self, live: &Value, status: &ashore_cluster::Status) -> bool {
        self.context.purpose == Purpose::Rollback && live["kind"] == "Secret" && !Conflict::all_in(status).is_empty()
    }

    /// Nothing is deleted before its replacement has passed validation, which the server does before it sees that the name is taken.
    async fn plan_replacement(&mut self, live: &Value) -> Result<(), Error> {
        let object = &self.step.object;
        let create = Request::post(object.resource.collection_path(&object.key().namespace), object.body())
            .query("fieldValidation", "Strict");
        match self.context.session.cluster.send(&create.dry_run()).await {
            // The old object gives back its share of the quota, and its ports, when it goes.
            Err(error)
                if !error.has_code(409)
                    && !["exceeded quota", "already allocated"]
                        .iter()
                        .any(|words| error.to_string().contains(words)) =>
            {
                return Err(error);
            }
            _ => {}
        }
        self.describe(live, &self.merged(live));
        self.step.rolls = template_path(&self.step.key().kind).is_some();
        self.step.state = State::Due(Action::Replaced);
        Ok(())
    }

    /// Marks the step as failed, and explains why at the line of the manifest.
    pub async fn refused(&mut self, error: &Error) -> Vec<Finding> {
        let object = &self.step.object;
        let mut findings = refusal::explain(object, error);
        for finding in &mut findings {
            if finding.fix == refusal::UNKNOWN_FIELD_FIX {
                finding.fix += &schema::nearest_field(&self.context.session.cluster, &object.resource, &finding.field)
                    .await
                    .unwrap_or_default();
            }
            if let Some(field) = self
                .step
                .live()
                .filter(|_| finding.code == Code::ImmutableField)
                .and_then(|live| self.changed_within(&live, &finding.field))
            {
                finding.cause = format!("{field} of {} cannot change", object.key());
                finding.field = field;
            }
        }
        self.fail(findings)
    }

    /// The server blames all of `spec` for a StatefulSet, a claim or a pod.
    fn changed_within(&self, live: &Value, blamed: &FieldPath) -> Option<FieldPath> {
        let next = self.merged(live);
        let is_fixed = |path: &FieldPath| {
            !MUTABLE_IN_A_STATEFULSET.iter().any(|name| path.0.starts_with(&blamed.clone().key(name).0))
        };
        let mut changed = differences(live, &next).into_iter().map(|difference| difference.path);
        changed.find(|path| blamed.to_string() == "spec" && path.0.starts_with(&blamed.0) && is_fixed(path))
    }

    fn fail(&mut self, errors: Vec<Finding>) -> Vec<Finding> {
        if !errors.is_empty() {
            self.step.state = State::Failed;
        }
        errors.into_iter().map(|finding| self.step.object.manifest.locate(finding)).collect()
    }
}

fn is_failed_job(live: &Value) -> bool {
    live["kind"] == "Job" && matches!(job_outcome(live), JobOutcome::Failed(_))
}
