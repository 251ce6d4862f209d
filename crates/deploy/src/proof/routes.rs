//! Checks that the Services and Ingresses which a run has touched lead to pods that listen.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    time::Duration,
};

use ashore_diagnosis::{Deployed, Dialled, unreachable};
use ashore_health::{Scope, Want};
use ashore_observe::{Mode, Observer, Session, dial};
use ashore_report::{Failure, Finding, ObjectKey, ServingFault, Severity};
use futures::future::join_all;

use crate::context::Context;

const PATIENCE: Duration = Duration::from_secs(6);
const MOST_DIALLED: usize = 50;

/// The Services and Ingresses of a whole app.
pub(super) struct Routes {
    pub keys: Vec<ObjectKey>,
    pub changed: HashSet<ObjectKey>,
    pub had_endpoints: HashSet<ObjectKey>,
}

impl Routes {
    /// The errors. `idle` are the workloads that have lost their traffic.
    pub async fn check(&self, context: &Context<'_>, idle: &[&ObjectKey]) -> Result<Vec<Finding>, Failure> {
        if self.keys.is_empty() || self.changed.is_empty() {
            return Ok(Vec::new());
        }
        let dialled = RefCell::new(HashMap::new());
        let deployed = Deployed {
            routes: &self.keys,
            is_changed: &|key| self.changed.contains(key),
            had_endpoints: &|key| self.had_endpoints.contains(key),
            has_lost_its_traffic: &|key| idle.contains(&key),
            dial: &|pod, port| *dialled.borrow_mut().entry((pod, port)).or_insert(Dialled::Unknown),
        };
        // An account that may not list every kind of workload is not told so on each deploy.
        let session = Session { reporter: context.session.reporter.muted(), ..context.session.clone() };
        let mut observer = Observer::new(&session, Mode::Once);
        for key in &self.keys {
            observer.ask(Want::Objects(Scope::all(key.kind.clone(), &key.namespace)));
        }
        let mut findings = observer.evaluate(PATIENCE, |view| unreachable(view, &deployed)).await?;
        let wanted: Vec<_> = dialled.take().into_keys().take(MOST_DIALLED).collect();
        if !wanted.is_empty() {
            let answers = join_all(wanted.iter().map(|(pod, port)| dial(&session, pod, *port))).await;
            dialled.replace(wanted.into_iter().zip(answers).collect());
            findings = observer.evaluate(PATIENCE, |view| unreachable(view, &deployed)).await?;
        }
        let (tolerated, errors): (Vec<_>, Vec<_>) =
            findings.into_iter().partition(|finding| context.options.policy.tolerate.contains(&finding.code));
        let is_told =
            |finding: &Finding| context.session.reporter.findings().iter().any(|known| known.is_same_as(finding));
        let news: Vec<_> = tolerated.into_iter().filter(|finding| !is_told(finding)).collect();
        context.session.reporter.found(news.into_iter().map(|finding| finding.with_severity(Severity::Warning)));
        Ok(errors.into_iter().map(|error| Finding { serving: Some(ServingFault::default()), ..error }).collect())
    }
}
