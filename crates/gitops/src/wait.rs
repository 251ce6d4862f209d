//! `wait --revision`: until a controller has made a commit live, and that serves.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
    time::Duration,
};

use ashore_health::{
    Policy, Target,
    gitops::{AppKind, Commits, other_cluster, revert_advice},
};
use ashore_observe::{Query, Selected, Session, Subjects, Wait};
use ashore_report::{Code, Ends, Event, Failure, Finding, Health, ObjectKey, ObjectReport, Severity, text};
use ashore_system::git::is_a_commit;
use tokio::time::Instant;

use crate::{
    sources::checkout::Checkout,
    sync_state::{SyncJudge, SyncState},
};

const PATIENCE: Duration = Duration::from_secs(6);
const TICK: Duration = Duration::from_secs(1);

struct CommitWait<'a> {
    session: &'a Session,
    policy: &'a Policy,
    key: ObjectKey,
    commit: String,
    checkout: Checkout,
    /// Whether each commit that has come up is the wanted one, or after it.
    counts: HashMap<String, bool>,
    wait: Wait,
    workloads: Vec<Target>,
    /// When each fault was first seen, by its cause.
    faults: HashMap<String, Instant>,
}

pub async fn wait_for_commit(session: &Session, query: &Query, revision: &str, policy: &Policy) -> Result<(), Failure> {
    let selected = query.resolve(&session.cluster).await?;
    let named = |own: &Selected| Some(own.resource.key(&own.scope.namespace, own.scope.name.as_ref()?));
    let is_synced = |key: &ObjectKey| AppKind::of(key).is_some_and(|kind| kind != AppKind::ApplicationSet);
    let (Some(key), [Selected { resource, .. }]) =
        (selected.first().and_then(named).filter(is_synced), selected.as_slice())
    else {
        let cause = "--revision is for one Application, Kustomization or HelmRelease";
        return Err(Failure::usage(cause, "write, for example: wait application/shop --revision HEAD"));
    };
    let checkout = Checkout::around(Path::new(".")).await;
    let commit = if is_a_commit(revision) { Some(revision.to_lowercase()) } else { checkout.resolve(revision).await };
    let commit = commit.ok_or_else(|| {
        Failure::usage(
            format!("{revision} is not a commit"),
            "give at least 7 digits of a commit hash; in a checkout of the repository, a branch, a tag or HEAD also works",
        )
    })?;
    let mut wait = Wait::new(session, policy);
    wait.observer().know(resource);
    let (counts, workloads, faults) = Default::default();
    let mut waiting = CommitWait { session, policy, key, commit, checkout, counts, wait, workloads, faults };
    if let Err(failure) = waiting.run().await {
        return Err(waiting.with_advice(failure).await);
    }
    let message = Some(format!("commit {:.7} is live", waiting.commit));
    let report = ObjectReport::new(&waiting.key, &resource.api_version);
    session.reporter.emit(Event::Observed(ObjectReport { health: Health::Healthy, message, ..report }));
    Ok(())
}

impl CommitWait<'_> {
    async fn run(&mut self) -> Result<(), Failure> {
        let (began, deadline) = (self.session.cluster.now(), Instant::now() + self.policy.timeout);
        let (mut told, mut applied_at) = (None, None);
        loop {
            let state = self.look(began).await?;
            if state.is_applied {
                applied_at.get_or_insert(self.session.cluster.now());
            }
            self.watch(&state.workloads).await?;
            let are_healthy = self.workloads.is_empty() || self.wait.step(&|finding| finding).await?;
            self.judge_faults(&state.faults, are_healthy)?;
            if state.awaited.is_none() && are_healthy {
                return self.prove(applied_at.unwrap_or(began)).await;
            }
            if let Some(awaited) = state.awaited.filter(|_| are_healthy) {
                if Instant::now() >= deadline {
                    let cause = format!(
                        "commit {:.7} was not live in {}: {awaited}",
                        self.commit,
                        text::duration(self.policy.timeout)
                    );
                    let fix =
                        "check that it is pushed to the branch that is synced, and the namespace; or raise --timeout";
                    return Err([state.faults, vec![Finding::new(Code::Timeout, cause, fix).on(&self.key)]]
                        .concat()
                        .into());
                }
                if told.replace(awaited.clone()).as_ref() != Some(&awaited) {
                    self.session.reporter.stage(awaited);
                }
                self.wait.observer().next_update(deadline.min(Instant::now() + TICK)).await?;
            }
        }
    }

    /// It judges again whenever git has had to be asked about a commit.
    async fn look(&mut self, began: jiff::Timestamp) -> Result<SyncState, Failure> {
        loop {
            let Self { wait, key, counts, .. } = self;
            let counts = |commit: &str| counts.get(commit) == Some(&true);
            let judge = |view: &ashore_health::View| {
                SyncJudge { view, counts: &counts, began, state: SyncState::default() }.judge(key)
            };
            let state = wait.observer().evaluate(PATIENCE, judge).await?;
            let new: Vec<_> =
                state.commits.iter().filter(|commit| !self.counts.contains_key(*commit)).cloned().collect();
            if new.is_empty() {
                return Ok(state);
            }
            for commit in new {
                let counts = self.is_at_or_after(&commit).await?;
                self.counts.insert(commit, counts);
            }
        }
    }

    async fn is_at_or_after(&mut self, commit: &str) -> Result<bool, Failure> {
        if commit.starts_with(&self.commit) {
            return Ok(true);
        }
        let Self { wait, key, commit: wanted, .. } = self;
        let is_in_the_history = |view: &ashore_health::View| {
            let history = view.object(key).found().map(|app| Commits::of(app).history).unwrap_or_default();
            history.iter().skip_while(|own| **own != commit).any(|own| own.starts_with(wanted.as_str()))
        };
        if let Some(is_after) = self.checkout.is_at_or_after(commit, wanted).await {
            return Ok(is_after);
        }
        let is_after = wait.observer().evaluate(PATIENCE, is_in_the_history).await?;
        if !is_after {
            self.session.reporter.note(format!("git cannot tell here whether {commit:.7} comes after {wanted:.7}, so it does not count; a checkout with its history can"));
        }
        Ok(is_after)
    }

    async fn watch(&mut self, workloads: &[Target]) -> Result<(), Failure> {
        let mut known: HashSet<_> = self.workloads.iter().map(|target| target.key.clone()).collect();
        for target in workloads.iter().filter(|target| known.insert(target.key.clone())) {
            let found = self.session.cluster.find_served(&target.key.kind, &target.api_version).await;
            if let Some(resource) =
                found.map_err(|error| error.failure(&format!("find out where {} is served", target.key)))?
            {
                self.wait.add(target.clone(), &resource);
                self.workloads.push(target.clone());
            }
        }
        Ok(())
    }

    /// The controller's word comes second where a workload is unwell, whose own finding says more.
    fn judge_faults(&mut self, faults: &[Finding], are_healthy: bool) -> Result<(), Failure> {
        self.faults.retain(|cause, _| faults.iter().any(|fault| fault.cause == *cause));
        let mut ending = Vec::new();
        for fault in faults {
            if !self.faults.contains_key(&fault.cause)
                && (fault.ends != Ends::AtOnce || self.policy.tolerate.contains(&fault.code))
            {
                self.session.reporter.emit(Event::Suspected(fault.clone().with_severity(Severity::Warning)));
            }
            let age = self.faults.entry(fault.cause.clone()).or_insert_with(Instant::now).elapsed();
            let grace = if are_healthy { self.policy.grace } else { self.policy.grace + PATIENCE };
            if (fault.ends == Ends::AtOnce || age >= grace) && !self.policy.tolerate.contains(&fault.code) {
                ending.push(fault.clone());
            }
        }
        if ending.is_empty() {
            return Ok(());
        }
        let of_workloads = self.wait.suspicions().iter().map(|finding| finding.clone().with_severity(Severity::Error));
        let severity = if self.wait.suspicions().is_empty() { Severity::Error } else { Severity::Warning };
        Err(of_workloads
            .chain(ending.into_iter().map(|fault| fault.with_severity(severity)))
            .collect::<Vec<_>>()
            .into())
    }

    async fn prove(&mut self, since: jiff::Timestamp) -> Result<(), Failure> {
        let Self { wait, key, session, .. } = self;
        let elsewhere =
            wait.observer().evaluate(PATIENCE, |view| view.object(key).found().and_then(other_cluster)).await?;
        if let Some(cluster) = elsewhere {
            session.reporter.note(format!(
                "its workloads are in cluster {cluster}, so only Argo CD's or Flux's word on their health counts"
            ));
            let query = Query {
                words: vec![format!("{}.{}/{}", key.kind.kind, key.kind.group, key.name)],
                labels: String::new(),
                namespace: key.namespace.clone(),
            };
            return ashore_observe::wait_until_healthy(session, &query, self.policy).await;
        }
        let lasting = self.workloads.iter().filter(|target| ashore_observe::serves(&target.key));
        let members: Vec<_> =
            lasting.map(|target| (target.key.clone(), target.api_version.clone(), String::new())).collect();
        if members.is_empty() {
            return Ok(());
        }
        Subjects::of_members(session, members)
            .await?
            .bake(session, self.policy, since, self.policy.settle, async {})
            .await
    }

    async fn with_advice(&mut self, mut failure: Failure) -> Failure {
        let Self { wait, key, .. } = self;
        let advice = wait.observer().evaluate(PATIENCE, |view| revert_advice(view, key)).await.ok().flatten();
        let is_of_the_commit =
            |finding: &&mut Finding| finding.is_error() && !matches!(finding.code, Code::Timeout | Code::SyncStopped);
        if let Some((first, advice)) = failure.findings.iter_mut().find(is_of_the_commit).zip(advice)
            && !first.evidence.contains(&advice)
        {
            first.evidence.push(advice);
        }
        failure
    }
}
