//! Watches some workloads from before a deploy's first write until there is a verdict.

mod reading;
mod sending;

use std::time::Duration;

use ashore_report::{Code, Event, Failure, Finding, Health, ObjectKey, ObjectReport, Reporter, Severity, Stage, text};
use jiff::Timestamp;
use tokio::time::{Instant, sleep};

use crate::{
    Change, Options, PRE_STOP_ADVICE, Platform, Subject,
    comparison::{Blame, Regression, Verdict},
    findings,
    workload::{Seen, Workload},
};

const POLL: Duration = Duration::from_millis(500);
/// A long bake or rollout needs no more.
const SLOW_POLL: Duration = Duration::from_secs(2);
/// Under traffic, a watch ends after this many requests, within these two times.
const ENOUGH: usize = 200;
const SHORTEST: Duration = Duration::from_secs(3);
const LONGEST: Duration = Duration::from_secs(8);
/// How long a new pod with no known traffic is given to show a first request, or to reject its configuration.
const LINGER: Duration = Duration::from_millis(750);
/// How long failures that are not yet clear prolong it, and how long a first request is waited for if one is required.
const IN_DOUBT: Duration = Duration::from_secs(20);
const UNDER_SUSPICION: Duration = Duration::from_secs(45);

/// What all the watches of one run may take while nothing fails.
const ALLOWANCE: Duration = Duration::from_secs(9);

/// The times that bound one watch.
#[derive(Clone, Copy)]
pub struct Timing {
    /// Since when the workloads have been Ready.
    pub settled: Timestamp,
    /// From now, whatever is seen.
    pub at_least: Duration,
    /// What the run's earlier gates have taken.
    pub spent: Duration,
}

impl Timing {
    pub fn new(settled: Timestamp, at_least: Duration) -> Self {
        Self { settled, at_least, spent: Duration::ZERO }
    }

    /// Each gate gets half of what is left, less what is kept for the last watch, which sees every workload again.
    fn allowance(&self, turn: Turn) -> Duration {
        let left = ALLOWANCE.saturating_sub(self.spent).max(SHORTEST);
        match turn {
            Turn::Gate => (left - SHORTEST) / 2,
            Turn::Last => left,
        }
    }
}

/// The verdict on one container of a workload.
struct Judged {
    /// Its position among the watch's.
    workload: usize,
    container: String,
    verdict: Verdict,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Turn {
    /// More of the run is to come.
    Gate,
    Last,
}

pub struct Watch {
    workloads: Vec<Workload>,
    options: Options,
    /// When the deploy began, by the platform's clock.
    began: Option<Timestamp>,
    /// Whether the run has run no Job, hook or command.
    may_be_undone: bool,
    /// Whether any workload of the app gets new pods.
    has_changed_workloads: bool,
}

impl Watch {
    pub fn new(mut subjects: Vec<Subject>, options: &Options) -> Self {
        subjects.sort_by_key(|subject| subject.change == Change::None);
        let workloads: Vec<_> = subjects.into_iter().map(Workload::new).collect();
        let has_changed_workloads = workloads.iter().any(Workload::is_changed);
        Self { workloads, options: options.clone(), began: None, may_be_undone: false, has_changed_workloads }
    }

    /// For workloads that have had their new pods, which are compared with themselves before `since`.
    pub fn baking(workloads: impl Iterator<Item = (ObjectKey, String)>, tolerate: &[Code], since: Timestamp) -> Self {
        let subjects = workloads.map(|(key, api_version)| Subject::new(key, api_version, Change::Baking));
        let options = Options { tolerate: tolerate.to_vec(), ..Options::default() };
        Self { began: Some(since), ..Self::new(subjects.collect(), &options) }
    }

    pub fn keys(&self) -> Vec<ObjectKey> {
        self.workloads.iter().map(|workload| workload.key().clone()).collect()
    }

    /// For a watch that starts after the deploy did. What the logs have from before `time` is its baseline.
    pub fn begin_at(&mut self, time: Timestamp) {
        self.began.get_or_insert(time);
    }

    /// Says whether a rollback may cure old pods that begin to fail.
    pub fn set_may_be_undone(&mut self, may_be_undone: bool) {
        self.may_be_undone = may_be_undone;
    }

    /// Another unit of the app gets new pods, so a proof is not required of the workloads here that keep theirs.
    pub fn others_are_changed(&mut self) {
        self.has_changed_workloads = true;
    }

    /// For a workload that turns out to be restarted.
    pub fn expect_new_pods(&mut self, key: &ObjectKey) {
        for workload in self.workloads.iter_mut().filter(|workload| workload.key() == key) {
            workload.subject.change = Change::NewPods;
            self.has_changed_workloads = true;
        }
    }

    /// Whether the old pods of `key` had steady traffic, of which the new ones have had none.
    pub fn has_lost_its_traffic(&self, key: &ObjectKey) -> bool {
        let has_lost_it = |workload: &&Workload| {
            workload.served().total == 0 && self.began.is_some_and(|began| workload.had_traffic(began))
        };
        self.workloads.iter().filter(has_lost_it).any(|workload| workload.key() == key)
    }

    /// Goes on reading while a rollout is under way. It returns only with a failure: if it `may_stop` the rollout, as
    /// soon as new pods are sure to be worse.
    pub async fn follow(&mut self, platform: &mut impl Platform, reporter: &Reporter, may_stop: bool) -> Failure {
        let start = Instant::now();
        loop {
            sleep(poll_interval(start)).await;
            if let Err(failure) = self.read(platform, reporter, |workload, began| workload.had_traffic(began)).await {
                return failure;
            }
            // A suspicion must be raised in time, even where nothing may be stopped for it yet.
            let mut verdicts = self.judge(None);
            let rolling = self.workloads.iter().filter(|workload| !workload.is_rolled_out).count();
            verdicts.retain(|Judged { workload, verdict, .. }| {
                let is_alone = rolling <= usize::from(!self.workloads[*workload].is_rolled_out);
                may_stop && is_alone && matches!(verdict, Verdict::Confirmed(Regression { blame: Blame::NewPods, .. }))
            });
            let errors = self.errors(&verdicts, platform.noun());
            if !errors.is_empty() {
                return self.fail(platform, reporter, errors).await;
            }
        }
    }

    /// For workloads that are Ready: watches until it can tell.
    pub async fn prove(
        &mut self,
        platform: &mut impl Platform,
        reporter: &Reporter,
        timing: Timing,
    ) -> Result<(), Failure> {
        let verdicts = self.watch(platform, reporter, timing, Turn::Last).await?;
        self.warn(platform, reporter, &verdicts).await
    }

    /// The same before a run goes on to its next step. It waits only if there is traffic, and leaves warnings to [`Self::prove`].
    pub async fn gate(
        &mut self,
        platform: &mut impl Platform,
        reporter: &Reporter,
        timing: Timing,
    ) -> Result<(), Failure> {
        self.watch(platform, reporter, timing, Turn::Gate).await?;
        self.report(reporter, platform.noun(), &[]);
        Ok(())
    }

    /// A gate for new instances that are removed if they fail. A later run then has nothing to hold the old ones to.
    pub async fn trial(
        &mut self,
        platform: &mut impl Platform,
        reporter: &Reporter,
        timing: Timing,
    ) -> Result<(), Failure> {
        self.gate(platform, reporter, timing).await.map_err(|mut failure| {
            for fault in failure.findings.iter_mut().filter_map(|finding| finding.serving.as_mut()) {
                fault.baseline = None;
            }
            failure
        })
    }

    /// What `key` has been seen to do, in a few words.
    pub fn summary(&self, platform: &impl Platform, key: &ObjectKey) -> String {
        let own = self.workloads.iter().find(|workload| workload.key() == key).zip(self.began);
        own.map(|(workload, began)| findings::serving(workload, began, platform.noun()).summary).unwrap_or_default()
    }

    async fn watch(
        &mut self,
        platform: &mut impl Platform,
        reporter: &Reporter,
        timing: Timing,
        turn: Turn,
    ) -> Result<Vec<Judged>, Failure> {
        let Timing { settled, at_least, .. } = timing;
        let (start, noun) = (Instant::now(), platform.noun());
        let waited_before = Duration::try_from(platform.now().duration_since(settled)).unwrap_or_default();
        self.read(platform, reporter, |_, _| true).await?;
        self.run_checks(platform, reporter).await?;
        loop {
            let verdicts = self.judge(Some(settled));
            let mut errors = self.errors(&verdicts, noun);
            let rejected = self.workloads.iter().filter_map(|own| findings::invalid_configuration(own, noun));
            errors.extend(rejected.filter(|finding| self.fails(finding)));
            if !errors.is_empty() {
                return Err(self.fail(platform, reporter, errors).await);
            }
            let for_traffic = self.time_for_traffic(settled, turn).saturating_sub(waited_before);
            let for_doubts = self.time_for_doubts(&verdicts, turn).saturating_sub(waited_before);
            let wanted = for_traffic.min(timing.allowance(turn)).max(for_doubts).max(at_least);
            let Some(left) = wanted.checked_sub(start.elapsed()).filter(|left| !left.is_zero()) else {
                let unproven = self.workloads.iter().filter(|own| self.lacks_required_proof(own, turn));
                let errors: Vec<_> = unproven.map(findings::not_proven).filter(|own| self.fails(own)).collect();
                return if errors.is_empty() { Ok(verdicts) } else { Err(self.fail(platform, reporter, errors).await) };
            };
            if wanted > LINGER && at_least.is_zero() {
                reporter.stage(Stage::Watching);
            }
            sleep(poll_interval(start).min(left)).await;
            self.read(platform, reporter, |_, _| true).await?;
        }
    }

    fn judge(&mut self, settled: Option<Timestamp>) -> Vec<Judged> {
        let Some(began) = self.began else { return Vec::new() };
        let mut unsettled: Vec<_> = self.workloads.iter().map(|workload| workload.last_unsettled).zip(0..).collect();
        unsettled.sort_unstable();
        let mut verdicts = Vec::new();
        for (workload, index) in self.workloads.iter_mut().zip(0_usize..) {
            let others_settled = unsettled.iter().rfind(|(_, other)| *other != index).and_then(|(time, _)| *time);
            let own = workload.judge(began, others_settled.max(settled));
            verdicts.extend(own.into_iter().map(|(container, verdict)| Judged { workload: index, container, verdict }));
        }
        verdicts
    }

    fn fails(&self, finding: &Finding) -> bool {
        finding.is_error() && !self.options.tolerate.contains(&finding.code)
    }

    /// One for each workload: that of the container whose log explains it, where a proxy beside it fails too.
    fn errors(&self, verdicts: &[Judged], noun: &str) -> Vec<Finding> {
        let mut errors = Vec::<Finding>::new();
        for Judged { workload, container, verdict } in verdicts {
            let Verdict::Confirmed(regression) = verdict else { continue };
            let finding =
                findings::regression(&self.workloads[*workload], container, regression, noun, self.may_be_undone);
            match errors.iter_mut().find(|known| known.object == finding.object) {
                Some(known) if known.evidence.len() < finding.evidence.len() => *known = finding,
                Some(_) => {}
                None => errors.push(finding),
            }
        }
        errors.retain(|finding| self.fails(finding));
        errors
    }

    /// How long to watch workloads of which nothing is feared, from when everything was Ready.
    fn time_for_traffic(&self, settled: Timestamp, turn: Turn) -> Duration {
        let began = self.began.unwrap_or(settled);
        let for_traffic = |workload: &Workload| {
            let requests = workload.requests_since(settled);
            let has_ports = workload.judged().any(|seen| !seen.instance.ports.is_empty());
            if !workload.can_be_watched() {
                Duration::ZERO
            } else if requests >= ENOUGH
                || (requests == 0 && turn == Turn::Gate && workload.old_pods_take_the_traffic(began))
            {
                SHORTEST
            } else if requests > 0
                || workload.had_traffic(began)
                || (workload.is_changed() && workload.was_busy(began))
                || workload.has_exceptions_since(settled)
            {
                LONGEST
            } else if turn == Turn::Last && workload.is_changed() && has_ports && !workload.was_known_to_be_idle(began)
            {
                LINGER
            } else {
                Duration::ZERO
            }
        };
        self.workloads.iter().map(for_traffic).max().unwrap_or_default()
    }

    /// The same for failures that are not yet clear, and for a proof that is still to come.
    fn time_for_doubts(&self, verdicts: &[Judged], turn: Turn) -> Duration {
        let for_failures = |judged: &Judged| match judged.verdict {
            _ if self.options.tolerate.contains(&Code::RequestsFail) => Duration::ZERO,
            Verdict::Calm | Verdict::Confirmed(_) => Duration::ZERO,
            Verdict::Doubtful => IN_DOUBT,
            Verdict::Suspected(_) => UNDER_SUSPICION,
        };
        let awaited = self.workloads.iter().filter(|own| own.can_be_watched() && self.lacks_required_proof(own, turn));
        awaited.map(|_| IN_DOUBT).chain(verdicts.iter().map(for_failures)).max().unwrap_or_default()
    }

    /// It is asked of the workloads that get new pods, or if none does, of all.
    fn lacks_required_proof(&self, workload: &Workload, turn: Turn) -> bool {
        let is_asked = workload.is_changed() || (self.options.requires_serving && !self.has_changed_workloads);
        let served = workload.served();
        let has_served = served.total > served.failed || workload.passed_checks + workload.replayed > 0;
        match workload.obstacle {
            _ if !is_asked || has_served || !workload.can_show_requests() => false,
            Some(_) => self.options.insists(),
            // The way to it may be a later step's to make.
            None => {
                turn == Turn::Last
                    && (self.options.requires_serving || workload.has_the_pods_that_failed())
                    && workload.judged().any(|seen| seen.is_serving())
            }
        }
    }

    async fn warn(
        &mut self,
        platform: &mut impl Platform,
        reporter: &Reporter,
        verdicts: &[Judged],
    ) -> Result<(), Failure> {
        let (noun, now) = (platform.noun(), platform.now());
        let mut warnings = Vec::new();
        for (workload, index) in self.workloads.iter().zip(0..) {
            let open = verdicts.iter().find_map(|Judged { workload: own, container, verdict }| match verdict {
                Verdict::Suspected(regression) | Verdict::Confirmed(regression) if *own == index => {
                    Some(findings::regression(workload, container, regression, noun, self.may_be_undone))
                }
                _ => None,
            });
            let rejected = findings::invalid_configuration(workload, noun);
            warnings.extend(open.or(rejected).or_else(|| findings::warning(workload, self.began?, now, noun)));
        }
        warnings.extend(self.dropped_requests(reporter));
        let fatal = warnings.iter().filter(|warning| self.options.fail_on.contains(&warning.code));
        let errors: Vec<_> = fatal.map(|warning| warning.clone().with_severity(Severity::Error)).collect();
        if !errors.is_empty() {
            return Err(self.fail(platform, reporter, errors).await);
        }
        for key in warnings.iter().filter_map(|warning| warning.object.as_ref()) {
            platform.register_secrets(key).await;
        }
        reporter.found(warnings.into_iter().map(|warning| platform.locate(warning.with_severity(Severity::Warning))));
        self.report(reporter, noun, &[]);
        Ok(())
    }

    /// A warning if a proxy of the app has seen it happen. Where the proxy is elsewhere, a note.
    fn dropped_requests(&self, reporter: &Reporter) -> Option<Finding> {
        let began = self.began?;
        let busy = || self.workloads.iter().filter(|workload| workload.had_traffic(began));
        for leaver in busy() {
            // The kubelet may not have reported their end yet, so the proxy's word is enough.
            let Some(since) = leaver.stopped_without_pre_stop().map(Seen::last_serving).min() else { continue };
            let mut others = self.workloads.iter().filter(|own| own.key() != leaver.key());
            if let Some(caller) = others.find(|own| own.gateway_failures(since) > 0) {
                return Some(findings::dropped_requests(leaver.key(), caller, since));
            }
        }
        let leaver = busy().find(|own| own.stopped_without_pre_stop().any(Seen::has_stopped_at_once))?.key();
        reporter.note(format!(
            "the old pods of {leaver} stopped at once under traffic, which drops requests; {PRE_STOP_ADVICE}"
        ));
        None
    }

    async fn fail(&self, platform: &mut impl Platform, reporter: &Reporter, errors: Vec<Finding>) -> Failure {
        let failed: Vec<_> = errors.iter().filter_map(|error| error.object.clone()).collect();
        for key in &failed {
            platform.register_secrets(key).await;
        }
        self.report(reporter, platform.noun(), &failed);
        errors.into_iter().map(|error| platform.locate(error)).collect::<Vec<_>>().into()
    }

    fn report(&self, reporter: &Reporter, noun: &str, failed: &[ObjectKey]) {
        let Some(began) = self.began else { return };
        let has_pods =
            |workload: &&Workload| workload.obstacle.is_some() || workload.judged().any(|seen| seen.is_serving());
        for workload in self.workloads.iter().filter(has_pods) {
            let report = ObjectReport::new(workload.key(), &workload.subject.api_version);
            let health = if failed.contains(workload.key()) { Health::Unhealthy } else { Health::Unknown };
            reporter.emit(Event::Proved(ObjectReport {
                health,
                serving: Some(findings::serving(workload, began, noun)),
                ..report
            }));
        }
        let unread = self.workloads.len().saturating_sub(reading::MOST_WORKLOADS);
        if self.workloads.iter().skip(reading::MOST_WORKLOADS).any(|own| own.judged().next().is_some()) {
            reporter.note(format!(
                "the logs of {} were not read, so only their readiness is proved",
                text::count(unread, "workload")
            ));
        }
    }
}

fn poll_interval(start: Instant) -> Duration {
    if start.elapsed() < IN_DOUBT { POLL } else { SLOW_POLL }
}
