//! The deletes themselves.

use std::{collections::BTreeMap, time::Duration};

use ashore_cluster::{CONCURRENCY, Cluster, Error, Request, Resource};
use ashore_engine::{DeleteReason, Removal};
use ashore_observe::{Lingering, lingering, wait_until_gone};
use ashore_report::{Code, Event, Failure, Finding, ObjectKey, Severity};
use futures::{StreamExt, future::try_join_all, stream};
use serde_json::{Value, json};

use crate::{context::Context, order, refusal};

/// How long a delete may take before what holds it is named.
const PROMPT_DELETE: Duration = Duration::from_secs(4);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Propagation {
    Background,
    /// The object stays until what it owns is gone.
    Foreground,
    /// What it owns stays.
    Orphan,
}

fn delete_request(resource: &Resource, key: &ObjectKey, uid: &str, propagation: Propagation, dry: bool) -> Request {
    let dry_run: &[&str] = if dry { &["All"] } else { &[] };
    let options =
        json!({"preconditions": {"uid": uid}, "propagationPolicy": format!("{propagation:?}"), "dryRun": dry_run});
    Request::delete(resource.path(key), &options)
}

/// Deletes the object with this UID. True if it lingers; false if it is gone, or another object has its name.
pub(crate) async fn delete_if_same(
    cluster: &Cluster,
    resource: &Resource,
    key: &ObjectKey,
    uid: &str,
    propagation: Propagation,
) -> Result<bool, Error> {
    match cluster.send(&delete_request(resource, key, uid, propagation, false)).await {
        Ok(reply) => Ok(reply.json::<Value>()?["metadata"]["deletionTimestamp"].is_string()),
        Err(error) if error.is_not_found() || (error.has_code(409) && error.to_string().contains("UID")) => Ok(false),
        Err(error) => Err(error),
    }
}

impl Context<'_> {
    /// Each that goes with its resource, which has been looked up before.
    pub async fn going<'r>(&self, removals: &[&'r Removal]) -> Result<Vec<(&'r Removal, Resource)>, Failure> {
        let find = async |removal: &&'r Removal| {
            let found = self.session.cluster.find_served(&removal.key.kind, &removal.api_version).await;
            found
                .map(|found| Some((*removal, found?)))
                .map_err(|error| error.failure(&format!("look up {}", removal.key)))
        };
        Ok(try_join_all(removals.iter().filter(|removal| removal.goes()).map(find))
            .await?
            .into_iter()
            .flatten()
            .collect())
    }

    fn report_removal(&self, removal: &Removal) {
        let left = removal.reports_of_what_it_leaves().filter(|_| removal.goes());
        for report in [removal.report()].into_iter().chain(left) {
            self.session.reporter.emit(Event::Acted(report));
        }
    }

    /// Reports each fate, and returns the warnings about them, such as why a delete would be refused.
    pub async fn show_removals(&self, removals: &[&Removal]) -> Vec<Finding> {
        for removal in removals {
            self.report_removal(removal);
        }
        let going = self.going(removals).await.unwrap_or_default();
        let going = going.into_iter().map(|(removal, resource)| (resource, &removal.key, removal.uid.clone()));
        // One that was to go may have been kept since, by what holds or needs it.
        let is_due = |removal: &Removal, warning: &Finding| removal.goes() || warning.code != Code::AddressLost;
        let warnings = removals.iter().filter_map(|removal| removal.warning.clone().filter(|own| is_due(removal, own)));
        warnings.chain(self.try_deletes(going.collect()).await).collect()
    }

    pub async fn try_deletes(&self, objects: Vec<(Resource, &ObjectKey, String)>) -> Vec<Finding> {
        let checks = objects.iter().map(async |(resource, key, uid)| {
            let request = delete_request(resource, key, uid, Propagation::Background, true);
            let error = self.session.cluster.send(&request).await.err().filter(|error| !error.is_not_found())?;
            Some(error.finding(&format!("delete {}", resource.plural)).on(key).with_severity(Severity::Warning))
        });
        let mut findings: Vec<_> =
            stream::iter(checks).buffered(CONCURRENCY).collect::<Vec<_>>().await.into_iter().flatten().collect();
        refusal::collapse(&mut findings);
        findings
    }

    /// Carries out each fate, in the reverse of a deploy's order. Returns what is still there when patience runs out.
    /// A preview only shows them.
    pub async fn remove(
        &self,
        removals: &[&Removal],
        reason: DeleteReason,
        gone: &dyn Fn(&ObjectKey),
    ) -> Result<Vec<Finding>, Failure> {
        if self.engine.is_preview {
            return Ok(self.show_removals(removals).await);
        }
        let (reporter, policy) = (&self.session.reporter, &self.options.policy);
        for removal in removals.iter().filter(|removal| !removal.goes()) {
            self.report_removal(removal);
            reporter.found(removal.warning.clone().filter(|warning| warning.code != Code::AddressLost));
        }
        let mut ranks = BTreeMap::<_, Vec<_>>::new();
        for going in self.going(removals).await? {
            ranks.entry(order::removal_rank(&going.0.key.kind)).or_default().push(going);
        }
        let deadline =
            tokio::time::Instant::now() + if reason == DeleteReason::Pruning { policy.grace } else { policy.timeout };
        for rank in ranks.into_values() {
            let delete = async |(Removal { key, uid, .. }, resource): &(&Removal, Resource)| {
                self.engine.may_write()?;
                let has_pods = ashore_health::template_path(&key.kind).is_some();
                let propagation = if has_pods && reason == DeleteReason::Deleting {
                    Propagation::Foreground
                } else {
                    Propagation::Background
                };
                let deleted = delete_if_same(&self.session.cluster, resource, key, uid, propagation).await;
                deleted.map_err(|error| Failure::from(error.finding(&format!("delete {key}")).on(key)))
            };
            let answers: Vec<_> = stream::iter(rank.iter().map(delete)).buffered(CONCURRENCY).collect().await;
            let (mut lingering, mut errors) = (Vec::new(), Vec::new());
            for ((removal, resource), answer) in rank.iter().zip(answers) {
                if answer.is_ok() {
                    self.report_removal(removal);
                }
                match answer {
                    Ok(true) => lingering.push((resource, &removal.key, removal.uid.as_str())),
                    Ok(false) => gone(&removal.key),
                    Err(failure) => errors.extend(failure.findings),
                }
            }
            self.engine.may_write()?;
            Failure::unless_empty(errors)?;
            let stuck = if self.engine.wait { self.await_removal(&lingering, deadline).await? } else { Vec::new() };
            let is_stuck = |key: &ObjectKey| stuck.iter().any(|finding| finding.object.as_ref() == Some(key));
            lingering.iter().filter(|(_, key, _)| !is_stuck(key)).for_each(|(_, key, _)| gone(key));
            // What comes later may be what its finalizer needs.
            if !stuck.is_empty() {
                return Ok(stuck);
            }
        }
        let autoscalers =
            removals.iter().filter(|found| found.goes() && found.key.is("autoscaling", "HorizontalPodAutoscaler"));
        for Removal { key, .. } in autoscalers.filter(|_| reason == DeleteReason::Pruning) {
            reporter.note(format!("the replica count that {key} set stays until the next apply"));
        }
        Ok(Vec::new())
    }

    async fn await_removal(
        &self,
        objects: &[(&Resource, &ObjectKey, &str)],
        deadline: tokio::time::Instant,
    ) -> Result<Vec<Finding>, Failure> {
        let left = || deadline.saturating_duration_since(tokio::time::Instant::now());
        let slow = lingering(&self.session, objects, PROMPT_DELETE.min(left())).await?;
        if slow.is_empty() || left().is_zero() {
            return Ok(slow.into_iter().map(|slow| slow.finding).collect());
        }
        for Lingering { finding, .. } in slow.into_iter().filter(|slow| slow.is_held) {
            self.session.reporter.emit(Event::Suspected(finding.with_severity(Severity::Warning)));
        }
        wait_until_gone(&self.session, objects, left()).await
    }
}
