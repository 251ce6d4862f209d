use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use ashore_cluster::Resource;
use ashore_health::{
    DeployJudge, Judge, Policy, Stage, Target, Verdict, View,
    model::{Phase, Pod},
    timeline,
};
use ashore_report::{Code, Event, Failure, Finding, Health, ObjectKey, text};
use tokio::time::{Instant, sleep_until};

use crate::{Mode, Observer, Query, Session, causes::with_root_causes, job_logs::JobLogs, recording::Recorder};

/// Changes that come in a burst are judged together.
const LEAST_BETWEEN_VERDICTS: Duration = Duration::from_millis(20);
const EVIDENCE_PATIENCE: Duration = Duration::from_secs(6);

/// Watches some objects until they are healthy, or until waiting cannot help.
pub struct Wait<A = DeployJudge> {
    session: Session,
    observer: Observer,
    pub(crate) judge: A,
    targets: Vec<Target>,
    /// The findings that have been shown and not withdrawn.
    shown: Vec<Finding>,
    /// The health of each target that is done.
    done: HashMap<ObjectKey, Health>,
    job_logs: Option<JobLogs>,
    /// Whether the last verdict was final but for being checked against a fresh read.
    confirming: bool,
    last_verdict: Instant,
    recorder: Option<Recorder>,
    is_held: Box<dyn Fn() -> bool + Send + Sync>,
}

impl Wait {
    pub fn new(session: &Session, policy: &Policy) -> Self {
        let now = session.cluster.now();
        let mut wait = Self::under(session, DeployJudge::new(policy.clone(), now), Mode::Follow);
        wait.recorder = Recorder::if_asked(&mut wait.observer, policy, now);
        wait
    }
}

impl<A: Judge> Wait<A> {
    pub(crate) fn under(session: &Session, judge: A, mode: Mode) -> Self {
        Self {
            session: session.clone(),
            observer: Observer::new(session, mode),
            judge,
            targets: Vec::new(),
            shown: Vec::new(),
            done: HashMap::new(),
            job_logs: None,
            confirming: false,
            last_verdict: Instant::now(),
            recorder: None,
            is_held: Box::new(|| false),
        }
    }

    pub fn add(&mut self, target: Target, resource: &Resource) {
        self.observer.expect(&target.key, resource);
        self.targets.push(target);
    }

    /// Holds the grace clocks for as long as something else that the targets may need is on its way.
    pub fn hold_while(&mut self, is_held: impl Fn() -> bool + Send + Sync + 'static) {
        self.is_held = Box::new(is_held);
    }

    /// What it watches, for a caller that has questions of its own.
    pub fn observer(&mut self) -> &mut Observer {
        &mut self.observer
    }

    /// Prints what the pods of these Jobs print.
    pub fn stream_logs_of(&mut self, jobs: Vec<Target>) {
        self.job_logs = Some(JobLogs::new(&self.session, jobs));
    }

    /// What is wrong so far, and has not ended the wait yet.
    pub fn suspicions(&self) -> &[Finding] {
        &self.shown
    }

    pub fn is_healthy(&self, key: &ObjectKey) -> bool {
        self.done.get(key) == Some(&Health::Healthy)
    }

    /// Each image in the pods of `workload`, with the digest that it runs as. It reads nothing more than the wait has.
    pub fn image_digests(&self, workload: &ObjectKey) -> Vec<(&str, &str)> {
        let view = View::new(&self.observer.snapshot, &self.session.rules, self.session.cluster.now());
        let mut found = Vec::new();
        for Pod { metadata, spec, status } in view.pods_of_workload(workload).unwrap_or_default() {
            if metadata.deletion_timestamp.is_some() || status.phase == Phase::Failed {
                continue;
            }
            for own in status.init_container_statuses.iter().chain(&status.container_statuses) {
                let container = spec.init_containers.iter().chain(&spec.containers).find(|it| it.name == own.name);
                found.extend(container.zip(own.image_id.split_once('@')).map(|(it, (_, digest))| (&*it.image, digest)));
            }
        }
        found
    }

    /// Reports where the time went for the pods that were made at `since` or later. It reads their events.
    pub async fn tell_timelines(&mut self, since: jiff::Timestamp) {
        let Self { observer, targets, session, .. } = self;
        let all =
            |view: &View| targets.iter().filter_map(|target| timeline(view, &target.key, since)).collect::<Vec<_>>();
        let all = session.stop.or(observer.evaluate(EVIDENCE_PATIENCE, all)).await.unwrap_or_default();
        session.reporter.detail(|details| {
            details
                .timeline
                .retain(|known| !all.iter().any(|own| (&own.namespace, &own.pod) == (&known.namespace, &known.pod)));
            details.timeline.extend(all);
        });
    }

    /// Waits for a verdict. `locate` gives each finding its place in the user's files.
    pub async fn run(&mut self, locate: &dyn Fn(Finding) -> Finding) -> Result<(), Failure> {
        let stop = self.session.stop.clone();
        let mut result = stop
            .or(async {
                while !self.step(locate).await? {}
                Ok(())
            })
            .await;
        if let Some(logs) = &mut self.job_logs {
            logs.finish().await;
        }
        if let Err(failure) = &mut result {
            failure.findings.append(&mut self.shown);
        }
        result
    }

    /// Judges once, and then waits for something to change. True when everything has passed.
    pub async fn step(&mut self, locate: &dyn Fn(Finding) -> Finding) -> Result<bool, Failure> {
        let verdict = self.verdict().await?;
        let confirmed = std::mem::take(&mut self.confirming);
        match verdict {
            Some(Verdict::Failed(_) | Verdict::Passed { by_silence: true, .. }) if !confirmed => {
                self.observer.refresh();
                self.confirming = true;
                return Ok(false);
            }
            Some(Verdict::Failed(findings)) => {
                let findings = with_root_causes(&self.session, findings).await;
                self.shown.clear();
                return Err(findings.into_iter().map(locate).collect::<Vec<_>>().into());
            }
            Some(Verdict::Passed { warnings, .. }) => {
                self.show(Vec::new(), locate);
                self.session.reporter.found(warnings.into_iter().map(locate));
                return Ok(true);
            }
            Some(Verdict::Waiting(findings)) => self.show(findings, locate),
            None => self.confirming = confirmed,
        }
        self.observer.next_update(Instant::now() + A::TICK).await?;
        sleep_until(self.last_verdict + LEAST_BETWEEN_VERDICTS).await;
        Ok(false)
    }

    /// None while the cluster has not answered what it was asked.
    pub(crate) async fn verdict(&mut self) -> Result<Option<Verdict>, Failure> {
        let Self { observer, judge, targets, job_logs, session, .. } = self;
        let assessed = observer.evaluate(EVIDENCE_PATIENCE, |view| {
            if let Some(logs) = job_logs {
                logs.follow_new(view);
            }
            (view.now, targets.iter().map(|target| (target, judge.assess(view, target))).collect::<Vec<_>>())
        });
        let (now, mut assessed) = assessed.await?;
        self.last_verdict = Instant::now();
        if !observer.is_current() {
            if targets.iter().all(|target| judge.is_overdue(target, now)) {
                return Err(session.cluster.silent(EVIDENCE_PATIENCE).failure(""));
            }
            return Ok(None);
        }
        // `unknown` passes a deploy, which an object that the server failed to show must not.
        let mut unknown = assessed.iter().filter(|(_, assessment)| assessment.health == Health::Unknown);
        if let Some((key, error)) =
            unknown.find_map(|(target, _)| Some((&target.key, observer.faults.get(&target.key.kind)?)))
        {
            return Err(error.failure(&format!("read {key}")));
        }
        if let Some(recorder) = &mut self.recorder {
            recorder.record(observer, targets, now, &session.reporter);
        }
        judge.set_held((self.is_held)());
        let verdict = judge.judge(&mut assessed, now);
        self.done.clear();
        for (target, assessment) in &assessed {
            session.reporter.emit(Event::Observed(assessment.report(target)));
            if assessment.stage == Stage::Done {
                self.done.insert(target.key.clone(), assessment.health);
                if let Some(note) = &assessment.note {
                    session.reporter.note(note);
                }
            }
        }
        session.reporter.emit(Event::Progress { done: self.done.len(), total: assessed.len() });
        Ok(Some(verdict))
    }

    fn show(&mut self, findings: Vec<Finding>, locate: &dyn Fn(Finding) -> Finding) {
        let reporter = &self.session.reporter;
        // A finding that has only turned into another about the same object has not cleared.
        let troubled: HashSet<_> = findings.iter().map(|finding| &finding.object).collect();
        for gone in self.shown.extract_if(.., |shown| !troubled.contains(&shown.object)) {
            reporter.emit(Event::Cleared(gone));
        }
        let (mut current, mut by_object) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for shown in &self.shown {
            by_object.entry(shown.object.clone()).or_default().push(shown);
        }
        for finding in findings {
            match by_object.get(&finding.object).into_iter().flatten().find(|shown| shown.is_same_as(&finding)) {
                Some(shown) => current.push(Finding { source: shown.source.clone(), ..finding }),
                None => {
                    let finding = locate(finding);
                    reporter.emit(Event::Suspected(finding.clone()));
                    current.push(finding);
                }
            }
        }
        self.shown = current;
    }
}

/// Waits as a deploy does for whatever `query` selects. A selector that matches nothing yet is waited for.
pub async fn wait_until_healthy(session: &Session, query: &Query, policy: &Policy) -> Result<(), Failure> {
    let deadline = Instant::now() + policy.timeout;
    let selected = query.resolve(&session.cluster).await?;
    let selector = query.selector()?;
    let mut wait = Wait::new(session, policy);
    for selected in &selected {
        wait.observer.know(&selected.resource);
    }
    session.reporter.stage(ashore_report::Stage::Waiting);
    loop {
        let found = wait.observer.evaluate(EVIDENCE_PATIENCE, |view| {
            selected.iter().flat_map(|selected| selected.targets(view, &selector)).collect()
        });
        wait.targets = found.await?;
        if let Some(unread) = selected.iter().find(|selected| selected.is_unreadable(&wait.observer.snapshot)) {
            return Err(unread.explain_unreadable(&session.cluster).await);
        }
        if !wait.targets.is_empty() {
            if wait.step(&|finding| finding).await? {
                return Ok(());
            }
        } else if !wait.observer.next_update(deadline).await? {
            let cause = format!("nothing matched {query} in {}", text::duration(policy.timeout));
            return Err(Failure::new(Code::Timeout, cause, "check the selector and the namespace"));
        }
    }
}
