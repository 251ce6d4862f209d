//! One server-side apply, dry or real.

use std::{borrow::Cow, time::Duration};

use ashore_cluster::{Error, Patch, Reply, Request};
use ashore_report::{Code, Event, Finding, Severity};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{Checker, StepState};
use crate::{
    context::Context,
    fields, growth,
    hooks::ttl,
    ignored_fields::IgnoredFields,
    ownership::{self, Conflict},
    refusal,
};

/// How long a new CRD or a new namespace's default account may take to be known everywhere in the API server.
const PROPAGATION: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(250);

impl Checker<'_> {
    /// Applies the object, taking the fields that it may take, and trying again while a fault may pass.
    pub async fn send(&mut self, live: Option<&Value>, dry: bool) -> Result<Reply, Error> {
        let Context { session, options, .. } = self.context;
        let started = Instant::now();
        let mut warning = None;
        let result = loop {
            let mut body = self.body(live);
            if self.step.has_long_ttl && !dry {
                ttl::extend(body.to_mut());
            }
            let request = Request::patch(self.step.object.path(), Patch::Apply, &body)
                .query("fieldManager", self.step.object.manager().name())
                .query("fieldValidation", "Strict")
                .query("force", if self.step.force { "true" } else { "" });
            let error = match session.cluster.send(&if dry { request.dry_run() } else { request }).await {
                Ok(reply) => break Ok(reply),
                Err(error) => error,
            };
            let Some(status) = error.status() else { break Err(error) };
            if self.has_outdated_version(live, &error) {
                break Err(error);
            }
            let conflicts = Conflict::all_in(status);
            // What the others have set is sent back with the rest of the list or map that it is in.
            let keeps_theirs = |conflict: &Conflict| {
                live.is_some_and(|live| self.ignored_fields(live).lies_within(live, &conflict.field))
            };
            let is_succeeded = |conflict: &Conflict| {
                let object = &self.step.object;
                live.is_some_and(|live| conflict.is_with_a_predecessor(live, object.body(), object.manager()))
            };
            let may_take = options.force_conflicts
                || conflicts.iter().all(|conflict| {
                    conflict.may_be_taken(self.step.autoscaled) || keeps_theirs(conflict) || is_succeeded(conflict)
                });
            if !conflicts.is_empty()
                && may_take
                && !self.step.force
                && !live.is_some_and(|live| self.is_rotated_secret(live, status))
            {
                self.step.force = true;
                continue;
            }
            let is_new_field =
                matches!(self.step.state, StepState::Deferred(_)) && !refusal::unknown_fields(&error).is_empty();
            // A schema that has just been written takes a moment too.
            if started.elapsed()
                >= if is_new_field && !self.context.engine.is_preview { PROPAGATION } else { self.patience_for(status) }
            {
                if self.drop_unknown_fields(&error) {
                    continue;
                }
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
            if let Some(found) = warning {
                session.reporter.emit(Event::Cleared(found));
            }
            self.step.warnings.extend(reply.warnings.iter().cloned());
        }
        result
    }

    pub fn has_outdated_version(&self, live: Option<&Value>, error: &Error) -> bool {
        let both = live.zip(error.status());
        both.is_some_and(|(live, status)| ownership::has_outdated_version(status, live, self.step.object.body()))
    }

    /// True if there were any that may be dropped.
    pub fn drop_unknown_fields(&mut self, error: &Error) -> bool {
        let (object, mut has_dropped) = (&mut self.step.object, false);
        for field in refusal::unknown_fields(error).into_iter().filter(|_| object.is_lenient) {
            if field.remove(&mut object.manifest.body).is_some() {
                let cause = format!("{} has no field {field}, so that is left out", object.key());
                object.warnings.push(
                    Finding::new(Code::ServerWarning, cause, "correct its spelling or its indentation").at(field),
                );
                has_dropped = true;
            }
        }
        has_dropped
    }

    fn patience_for(&self, status: &ashore_cluster::Status) -> Duration {
        let options = &self.context.options;
        let is_new_kind = !self.step.object.is_served && status.code == 404 && status.details.kind != "namespaces";
        // A quota that has just been written admits nothing until its use has been counted.
        let is_catching_up = status.message.contains("serviceaccount \"default\" not found")
            || status.message.contains("status unknown for quota");
        // A limit that has just been raised is enforced as it was for a moment longer.
        let meets_an_old_limit = matches!(self.step.state, StepState::Deferred(_))
            && ["exceeded quota", "usage per"].iter().any(|words| status.message.contains(words));
        match () {
            () if self.context.engine.is_preview => Duration::ZERO,
            () if status.is_webhook_failure() && options.policy.tolerate.contains(&Code::WebhookUnavailable) => {
                options.policy.timeout
            }
            () if status.is_webhook_failure() => options.policy.grace.min(options.policy.timeout),
            () if is_new_kind || is_catching_up || meets_an_old_limit => PROPAGATION,
            () => Duration::ZERO,
        }
    }

    /// A rollback cannot shrink a claim, and one that is yet to grow must be checked at its old size.
    pub fn ignored_fields(&self, live: &Value) -> IgnoredFields {
        let (body, is_rollback) = (self.step.object.body(), self.context.engine.is_rollback());
        let mut declared = self.step.object.directives.ignored.clone();
        if self.step.growth.is_some() || (is_rollback && !growth::raised(live, body).is_empty()) {
            declared.push(growth::sizes());
        }
        declared.extend(growth::size_of_a_grown_claim(body, live).filter(|_| is_rollback));
        IgnoredFields::of(self.step.object.body(), live, &declared)
    }

    /// What is sent. A field that is left to others is left out, unless that would reset it because Ashore still owns it.
    pub(super) fn body(&self, live: Option<&Value>) -> Cow<'_, Value> {
        let body = self.step.object.body();
        let (ignored_fields, is_scaled) = (
            live.map(|live| self.ignored_fields(live)).unwrap_or_default(),
            self.step.autoscaled && body["spec"].is_object(),
        );
        let Some(live) = live.filter(|_| is_scaled || !ignored_fields.is_empty()) else { return Cow::Borrowed(body) };
        let mut body = body.clone();
        let manager = self.step.object.manager();
        let managed = self.step.handover(live).unwrap_or_else(|| fields::entries(live).to_vec());
        ignored_fields.carry_over(&mut body);
        ignored_fields.leave_out(&mut body, live, &managed, manager);
        let owns_replicas =
            |entry: &Value| manager.has_applied(entry) && entry["fieldsV1"]["f:spec"]["f:replicas"].is_object();
        match body.get_mut("spec").and_then(Value::as_object_mut).filter(|_| is_scaled) {
            Some(spec) if managed.iter().any(owns_replicas) => {
                _ = spec.insert("replicas".into(), live["spec"]["replicas"].clone())
            }
            Some(spec) => _ = spec.remove("replicas"),
            None => {}
        }
        Cow::Owned(body)
    }
}
