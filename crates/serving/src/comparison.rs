//! One container of a workload, before and since the deploy.
//!
//! It takes two tests to fail a deploy. The first raises a suspicion. The second counts only the requests that come some
//! seconds later, so that a warm-up or a blip is over by then, and chance would have to strike twice.

use std::collections::{HashMap, HashSet};

use ashore_report::Tally;
use jiff::{SignedDuration, Timestamp};

use crate::{
    activity::{Activity, Class, Outcome},
    routes::Routes,
    statistics::{STRONG, WEAK, evidence, is_back_to_normal},
};

/// What a pod answers this soon after its first request does not confirm a suspicion.
const WARM_UP: SignedDuration = SignedDuration::from_secs(6);
/// Between the two tests, where new pods have failed from their start or beside old ones that do not.
const SHORT_PAUSE: SignedDuration = SignedDuration::from_secs(3);
/// The same where something that they call may be restarting.
const LONG_PAUSE: SignedDuration = SignedDuration::from_secs(12);
const WINDOW: SignedDuration = SignedDuration::from_secs(30);
const BASELINE: SignedDuration = SignedDuration::from_secs(60);
const END_OF_BASELINE: SignedDuration = SignedDuration::from_secs(5);
/// A baseline reaches further back until it has this many requests.
const BASELINE_REQUESTS: usize = 100;
const FEWEST_REQUESTS: u64 = 5;
/// With no baseline, only most requests failing is an error.
const ASSUMED: Tally = Tally { failed: 5, total: 20 };

/// The activities of the containers of one name.
pub(crate) struct Sides<'a> {
    pub old: Vec<&'a Activity>,
    pub new: Vec<&'a Activity>,
    pub began: Timestamp,
    /// That of an earlier run, whose old pods are gone.
    pub recorded: Option<Tally>,
    /// The routes that any workload beside it answered well.
    pub elsewhere: &'a HashSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Blame {
    /// The new pods fail, and the old ones did not.
    NewPods,
    /// Pods that ran before the deploy have begun to fail during it.
    OldPodsToo,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Regression {
    pub blame: Blame,
    pub now: Tally,
    /// `None` if no request was seen before.
    pub before: Option<Tally>,
    pub since: Timestamp,
    /// The routes that fail, the most often first, each with its commonest status.
    pub routes: Vec<(String, Tally, u16)>,
    /// Whether the tallies count stretches of time with an exception, for want of an access log.
    pub counts_exceptions: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Verdict {
    Calm,
    /// More requests would tell.
    Doubtful,
    /// The second test is still to come. With what is known so far.
    Suspected(Regression),
    Confirmed(Regression),
}

#[derive(Default)]
pub(crate) struct Comparison {
    /// What came before this has been found to be over.
    calm_since: Option<Timestamp>,
    suspicion: Option<(Timestamp, Tally)>,
    /// The failures that were suspected, and then ended.
    pub passing_failures: u64,
}

#[derive(Clone)]
struct Sample {
    outcome: Outcome,
    has_failed: bool,
    is_warm: bool,
}

fn tally<'a>(samples: impl IntoIterator<Item = &'a Sample>) -> Tally {
    samples.into_iter().fold(Tally::default(), |sum, sample| sum + Tally::one(sample.has_failed))
}

fn later(time: Timestamp, by: SignedDuration) -> Timestamp {
    time.saturating_add(by).unwrap_or(time)
}

/// The requests of both sides that can be compared, oldest first.
struct Samples {
    before: Option<Tally>,
    /// Of the new pods, or where there are none, of the old ones since the deploy began.
    judged: Vec<Sample>,
    /// Of the old pods since the deploy began, where there are new ones.
    control: Vec<Sample>,
    counts_exceptions: bool,
}

impl Sides<'_> {
    pub fn judged(&self) -> &[&Activity] {
        if self.new.is_empty() { &self.old } else { &self.new }
    }

    /// The old pods' last requests before the deploy, oldest first.
    pub fn baseline(&self) -> Vec<Outcome> {
        let mut all: Vec<_> = self.old.iter().flat_map(|activity| &activity.before).cloned().collect();
        all.sort_by_key(|outcome| outcome.time);
        let too_old = all.partition_point(|outcome| outcome.time < later(self.began, -BASELINE));
        all.split_off(too_old.min(all.len().saturating_sub(BASELINE_REQUESTS)))
    }

    pub fn good_routes(&self) -> HashSet<String> {
        Routes::of(&self.baseline(), self.elsewhere).good
    }

    /// The routes that were served and now are refused, each with its status, however few the requests to them.
    pub fn refused_routes(&self) -> Vec<(String, u16)> {
        let since: Vec<_> = self.judged().iter().flat_map(|activity| &activity.since).collect();
        let refused = Routes::of(&self.baseline(), self.elsewhere).refused(&since);
        refused.into_iter().map(|(route, status)| (route.into(), status)).collect()
    }

    fn samples(&self) -> Samples {
        let counts_exceptions = !self.judged().iter().any(|activity| activity.logs_requests());
        let baseline = match counts_exceptions {
            true => self.old.iter().flat_map(|own| own.slots(later(self.began, -BASELINE), self.began)).collect(),
            false => self.baseline(),
        };
        let routes = Routes::of(&baseline, self.elsewhere);
        let since = |activity: &Activity| match counts_exceptions {
            true => activity
                .slots(self.began.max(later(activity.read_until.unwrap_or(self.began), -BASELINE)), Timestamp::MAX),
            false => activity.since.iter().cloned().collect(),
        };
        let of = |activities: &[&Activity], warms_up: bool| {
            let mut samples = Vec::new();
            for activity in activities {
                let outcomes = since(activity);
                let first = activity.first_request.or(outcomes.first().map(|first| first.time));
                for outcome in outcomes.into_iter().filter(|own| !routes.broken.contains(&own.route)) {
                    let is_warm = !warms_up || first.is_some_and(|first| outcome.time >= later(first, WARM_UP));
                    samples.push(Sample { has_failed: outcome.class == Class::Failed, is_warm, outcome });
                }
            }
            samples.sort_by_key(|sample| sample.outcome.time);
            let outcomes: Vec<_> = samples.iter().map(|sample| &sample.outcome).collect();
            let lost = routes.lost(&outcomes);
            for sample in &mut samples {
                sample.has_failed |= lost.covers(&sample.outcome);
            }
            samples
        };
        let has_new = !self.new.is_empty();
        Samples {
            before: self.expected(&baseline, &routes),
            judged: of(self.judged(), has_new),
            control: if has_new { of(&self.old, false) } else { Vec::new() },
            counts_exceptions,
        }
    }

    /// An outage that began just before the deploy is the baseline, so that its hotfix is not held to the calm before it.
    fn expected(&self, baseline: &[Outcome], routes: &Routes) -> Option<Tally> {
        let since = |time| {
            let counted = baseline.iter().filter(|own| own.time >= time && !routes.broken.contains(&own.route));
            counted.fold(Tally::default(), |sum, own| sum + Tally::one(own.class == Class::Failed))
        };
        let (whole, end) = (since(Timestamp::MIN), since(later(self.began, -END_OF_BASELINE)));
        match whole.total {
            _ if evidence(end, whole - end) >= STRONG => Some(end),
            FEWEST_REQUESTS.. => Some(whole),
            _ => self.recorded,
        }
    }
}

impl Samples {
    fn evidence(&self, now: Tally) -> f64 {
        match self.before {
            Some(before) => evidence(now, before),
            None if now.share() > 0.5 => evidence(now, ASSUMED),
            None => 0.0,
        }
    }

    /// When the requests after `start` first became clearly worse, and their tally from the first failure to then.
    fn first_alarm(&self, start: Option<Timestamp>) -> Option<(Timestamp, Tally)> {
        let oldest = later(self.judged.last()?.outcome.time, -WINDOW).max(start.unwrap_or(Timestamp::MIN));
        // Starting afresh whenever they look normal keeps a long calm from hiding the outage after it.
        let mut run = Tally::default();
        for sample in self.judged.iter().filter(|sample| sample.outcome.time > oldest) {
            run = run + Tally::one(sample.has_failed);
            if run.share() <= self.before.unwrap_or(ASSUMED).share() {
                run = Tally::default();
            } else if sample.has_failed && self.evidence(run) >= STRONG {
                return Some((sample.outcome.time, run));
            }
        }
        None
    }

    fn blame(&self, has_new: bool, since: Timestamp) -> Blame {
        let last_beside = self.control.last().map(|last| last.outcome.time);
        let onset = self.control.iter().position(|sample| sample.has_failed).unwrap_or_default();
        let old = tally(&self.control[onset..]);
        let is_worse_still = || {
            let beside =
                self.judged.iter().filter(|own| own.outcome.time >= since || Some(own.outcome.time) <= last_beside);
            evidence(tally(beside), old) >= STRONG
        };
        if !has_new || (self.evidence(old) >= STRONG && !is_worse_still()) { Blame::OldPodsToo } else { Blame::NewPods }
    }

    fn regression(&self, blame: Blame, since: Timestamp, counted: &[&Sample]) -> Regression {
        let mut routes = HashMap::<&str, (Tally, HashMap<u16, u64>)>::new();
        for sample in counted.iter().filter(|sample| !sample.outcome.route.is_empty()) {
            let (sum, statuses) = routes.entry(&sample.outcome.route).or_default();
            *sum = *sum + Tally::one(sample.has_failed);
            *statuses.entry(sample.outcome.status).or_default() += u64::from(sample.has_failed);
        }
        let failing =
            routes.into_iter().filter(|(_, (sum, _))| sum.failed > 0).filter_map(|(route, (sum, statuses))| {
                Some((route.to_owned(), sum, statuses.into_iter().max_by_key(|(status, count)| (*count, *status))?.0))
            });
        let mut routes: Vec<_> = failing.collect();
        routes.sort_by(|one, other| (other.1.failed, &one.0).cmp(&(one.1.failed, &other.0)));
        let (now, before) = (tally(counted.iter().copied()), self.before);
        Regression { blame, now, before, since, routes, counts_exceptions: self.counts_exceptions }
    }
}

impl Comparison {
    /// `others_settled` is when the last of the workloads that it may call had rolled out.
    pub fn judge(&mut self, sides: &Sides, others_settled: Option<Timestamp>) -> Verdict {
        let samples = sides.samples();
        loop {
            self.suspicion = self.suspicion.or_else(|| samples.first_alarm(self.calm_since));
            let Some((since, suspected)) = self.suspicion else {
                let recent = samples.judged.iter().filter(|own| Some(own.outcome.time) > self.calm_since);
                return if samples.evidence(tally(recent)) >= WEAK { Verdict::Doubtful } else { Verdict::Calm };
            };
            let blame = samples.blame(!sides.new.is_empty(), since);
            let start = later(since.max(others_settled.unwrap_or(since)), pause(&samples, blame, since, suspected));
            let second: Vec<_> = samples.judged.iter().filter(|own| own.is_warm && own.outcome.time > start).collect();
            let counted = tally(second.iter().copied());
            let calm_tail = second.iter().rev().take_while(|sample| !sample.has_failed).count() as u64;
            let (normal, tail) = (samples.before.unwrap_or(ASSUMED), Tally { failed: 0, total: calm_tail });
            let has_ended = counted.failed > 0 && calm_tail as f64 * (counted - tail).share() >= STRONG;
            let last = second.last().map(|last| last.outcome.time);
            if last.is_some() && (has_ended || is_back_to_normal(counted, normal, suspected)) {
                let passed = samples.judged.iter().filter(|own| Some(own.outcome.time) > self.calm_since);
                self.passing_failures += tally(passed).failed;
                (self.calm_since, self.suspicion) = (last, None);
                continue;
            }
            let first = samples.judged.partition_point(|own| own.outcome.time <= since);
            let whole: Vec<_> = samples.judged[first.saturating_sub(suspected.total as usize)..].iter().collect();
            let regression = samples.regression(blame, since, &whole);
            return match samples.evidence(counted) {
                STRONG.. => Verdict::Confirmed(regression),
                _ => Verdict::Suspected(regression),
            };
        }
    }
}

fn pause(samples: &Samples, blame: Blame, since: Timestamp, suspected: Tally) -> SignedDuration {
    let until_then = samples.judged.iter().filter(|own| own.outcome.time <= since).count() as u64;
    let had_served_well = (until_then.saturating_sub(suspected.total)) as f64 * suspected.share() >= STRONG;
    let beside = tally(samples.control.iter().filter(|own| own.outcome.time >= since));
    let old_ones_serve = beside.total >= FEWEST_REQUESTS && evidence(suspected, beside) >= WEAK;
    if blame == Blame::NewPods && (old_ones_serve || !had_served_well) { SHORT_PAUSE } else { LONG_PAUSE }
}
