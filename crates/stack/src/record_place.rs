//! Finds the record of a stack that has lost its last step on a cluster, so that what it left there is not forgotten.

use std::time::Duration;

use ashore_deploy::{AppId, SecretStore};
use ashore_engine::{ExpectedEnvironment, Record, Store};
use ashore_observe::Session;
use ashore_report::Failure;
use tokio::time::timeout;

use crate::{EnvironmentAccess, Setting, Stack};

/// The stack most likely never was on the cluster, so one that is down must not hold it up for long.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);

impl Stack {
    /// Whether it has a step on a cluster, or its record. Only a signal makes this fail.
    pub(crate) async fn is_on_a_cluster(
        &self,
        setting: &Setting,
        connect: impl AsyncFn(Option<String>) -> Result<Session, Failure>,
    ) -> Result<bool, Failure> {
        if self.needs_a_cluster() {
            return Ok(true);
        } else if let Some(known) = self.has_cluster_record.get() {
            return Ok(known);
        }
        let look =
            async { Ok(!self.stays_on_docker(setting).await && self.is_recorded_on_cluster(setting, connect).await) };
        let is_found = setting.stop.or(look).await?;
        self.has_cluster_record.set(Some(is_found));
        Ok(is_found)
    }

    /// An engine that cannot be reached may have the record too, and the run is about to fail on it.
    async fn stays_on_docker(&self, setting: &Setting) -> bool {
        if !self.has_compose() {
            return false;
        }
        let setting = Setting { host: self.host.clone().unwrap_or(setting.host.clone()), ..setting.clone() };
        setting.host.reach(&setting.stop).await.is_err()
            || self.volume_store(self.own_environment().as_ref(), &setting).exists().await
    }

    async fn is_recorded_on_cluster(
        &self,
        setting: &Setting,
        connect: impl AsyncFn(Option<String>) -> Result<Session, Failure>,
    ) -> bool {
        let give_up = |why: &str| {
            setting.reporter.note(format!(
                "no step needs a cluster, and none was searched for what app {} may have left there: {why}",
                self.name
            ));
            false
        };
        let cause = |failure: Failure| failure.findings.into_iter().next().map(|first| first.cause).unwrap_or_default();
        let session = match connect(self.context.clone()).await {
            Ok(session) => session,
            Err(_) if !setting.has_a_kubeconfig => return false,
            Err(failure) => return give_up(&cause(failure)),
        };
        let (context, namespace) =
            (session.cluster.context(), self.namespace.as_deref().unwrap_or(session.cluster.default_namespace()));
        let app = AppId { name: self.name.clone(), namespace: namespace.into() };
        match timeout(LOOKUP_TIMEOUT, SecretStore::new(&session, app, &setting.cluster).load()).await {
            Ok(Ok(Some(record))) if self.owns(&record, setting) => {
                setting.reporter.note(format!("no step needs a cluster any more, but the record of app {} is in namespace {namespace} of context {context}, and is used", self.name));
                true
            }
            Ok(Ok(_)) => false,
            Ok(Err(failure)) => give_up(&cause(failure)),
            Err(_) => give_up(&format!("context {context} did not answer")),
        }
    }

    /// A stack for local work may well have the name of an app on the current cluster, which it must not prune.
    fn owns(&self, record: &Record, setting: &Setting) -> bool {
        let is_a_stacks = record.objects.is_empty() || record.objects.values().any(|entry| entry.step.is_some());
        let is_this_environments = match (&record.environment, self.own_environment()) {
            (Some(recorded), Some(own)) => !self.expected_environment(own, setting).refuses(recorded),
            (Some(_), None) => false,
            (None, _) => true,
        };
        is_a_stacks && is_this_environments
    }

    pub(crate) fn expected_environment(
        &self,
        own: ashore_engine::Environment,
        setting: &Setting,
    ) -> ExpectedEnvironment {
        let siblings = self.placements.iter().filter(|placement| placement.environment.name == own.name);
        let targets = siblings.filter_map(|placement| placement.environment.target.clone()).collect();
        let overrules_record = setting.access == EnvironmentAccess::Claim;
        ExpectedEnvironment { own, targets, overrules_record, lifetime: self.lifetime }
    }
}
