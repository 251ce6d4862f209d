//! What a watch knows of one workload.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    rc::Rc,
};

use ashore_report::{ObjectKey, Tally};
use ashore_syntax::is_a_stores_port;
use jiff::{SignedDuration, Timestamp};

use crate::{
    Checks, Instance, WorkloadState,
    activity::{Activity, ErrorGroup, Outcome},
    comparison::{Comparison, Sides, Verdict},
};

/// A workload that had this many requests in the time before the deploy is waited for until it has some again.
const TRAFFIC: (usize, SignedDuration) = (5, SignedDuration::from_secs(15));

/// A kubelet takes a second or two to report a pod that has stopped on its signal.
const AT_ONCE: SignedDuration = SignedDuration::from_secs(3);

/// A workload to watch.
#[derive(Clone, Debug)]
pub struct Subject {
    pub key: ObjectKey,
    pub api_version: String,
    pub change: Change,
    pub checks: Checks,
    /// The last run found it Ready and not serving.
    pub has_failed: bool,
}

impl Subject {
    pub fn new(key: ObjectKey, api_version: String, change: Change) -> Self {
        Self { key, api_version, change, checks: Checks::default(), has_failed: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// It keeps its pods.
    None,
    /// It has had its new pods, which are compared with themselves before the bake.
    Baking,
    /// This run gives it new pods.
    NewPods,
    /// An earlier run may have given it new pods, and did not prove them. With the baseline that it found them to miss.
    Unproven(Option<Tally>),
}

#[derive(Default)]
pub(crate) struct Seen {
    pub instance: Instance,
    pub is_new: bool,
    /// When it was last seen to serve, and when it was first seen to have gone.
    last_serving: Timestamp,
    gone: Option<Timestamp>,
    /// Whether its logs are among those that are read.
    pub is_sampled: bool,
    /// By container.
    pub activities: BTreeMap<String, Activity>,
    pub has_passed_its_checks: bool,
}

impl Seen {
    pub fn is_serving(&self) -> bool {
        self.gone.is_none() && !self.instance.is_leaving
    }

    pub fn last_serving(&self) -> Timestamp {
        self.last_serving
    }

    pub fn has_stopped_at_once(&self) -> bool {
        self.gone.is_some_and(|gone| gone.duration_since(self.last_serving) < AT_ONCE)
    }
}

pub(crate) struct Workload {
    pub subject: Subject,
    /// Empty until the first look.
    pub instances: Vec<Seen>,
    pub has_been_looked_at: bool,
    /// The last time at which it was seen with its rollout under way.
    pub last_unsettled: Option<Timestamp>,
    pub is_rolled_out: bool,
    comparisons: BTreeMap<String, Comparison>,
    /// The shapes of what an old pod said against its configuration. `None` if its start is no longer in its log.
    pub old_invalid_configuration: Option<BTreeSet<String>>,
    /// Why it could not be looked at.
    pub obstacle: Option<String>,
    /// What any workload of the watch answered well before, which a changed route may now send here.
    pub routes_of_others: Rc<HashSet<String>>,
    pub passed_checks: u64,
    pub replayed: u64,
}

impl Workload {
    pub fn new(subject: Subject) -> Self {
        Self {
            subject,
            instances: Vec::new(),
            has_been_looked_at: false,
            last_unsettled: None,
            is_rolled_out: true,
            comparisons: BTreeMap::new(),
            old_invalid_configuration: None,
            obstacle: None,
            routes_of_others: Rc::default(),
            passed_checks: 0,
            replayed: 0,
        }
    }

    pub fn key(&self) -> &ObjectKey {
        &self.subject.key
    }

    /// Whether it has the very pods that the last run saw fail their requests.
    pub fn has_the_pods_that_failed(&self) -> bool {
        self.subject.has_failed && self.recorded_baseline().is_some()
    }

    pub fn recorded_baseline(&self) -> Option<Tally> {
        if let Change::Unproven(recorded) = self.subject.change { recorded } else { None }
    }

    pub fn can_be_watched(&self) -> bool {
        self.obstacle.is_none() && self.judged().any(Seen::is_serving)
    }

    pub fn is_changed(&self) -> bool {
        !matches!(self.subject.change, Change::None | Change::Baking)
    }

    /// What is there at the first look is old, and what becomes Ready afterwards is new. `sample` of each are read.
    pub fn update(&mut self, state: WorkloadState, sample: usize, now: Timestamp) {
        let is_first = !std::mem::replace(&mut self.has_been_looked_at, true);
        self.is_rolled_out = state.is_rolled_out;
        if !state.is_rolled_out {
            self.last_unsettled = Some(now);
        }
        let mut present: BTreeMap<_, _> = state.instances.into_iter().map(|own| (own.id.clone(), own)).collect();
        for seen in &mut self.instances {
            match present.remove(&seen.instance.id) {
                Some(instance) => seen.instance = instance,
                None => seen.gone = seen.gone.or(Some(now)),
            }
            if seen.is_serving() {
                seen.last_serving = now;
            }
        }
        // A pod that an earlier write has made may only be starting.
        let is_old = |own: &Instance| is_first && (own.is_ready || !matches!(self.subject.change, Change::Unproven(_)));
        for instance in present.into_values().filter(|own| !own.is_leaving && (own.is_current || is_old(own))) {
            let is_new = match self.subject.change {
                Change::None | Change::Baking => false,
                Change::NewPods => !is_first,
                Change::Unproven(_) => instance.is_current,
            };
            self.instances.push(Seen { instance, is_new, last_serving: now, ..Seen::default() });
        }
        for is_new in [false, true] {
            let side = self.instances.iter_mut().filter(|seen| seen.is_new == is_new && seen.is_serving());
            let (read, unread): (Vec<_>, Vec<_>) = side.partition(|seen| seen.is_sampled);
            let running = unread.into_iter().filter(|seen| !seen.instance.containers.is_empty());
            for seen in running.take(sample.saturating_sub(read.len())) {
                seen.is_sampled = true;
            }
        }
    }

    pub fn side(&self, is_new: bool) -> impl Iterator<Item = &Seen> {
        self.instances.iter().filter(move |seen| seen.is_new == is_new)
    }

    /// The new instances, or where it keeps its pods, the old.
    pub fn judged(&self) -> impl Iterator<Item = &Seen> {
        self.side(self.side(true).next().is_some())
    }

    pub fn container_names(&self) -> BTreeSet<String> {
        self.judged().flat_map(|seen| seen.activities.keys()).cloned().collect()
    }

    /// A container that has been renamed is compared with the only one that there was.
    pub fn sides(&self, container: &str, began: Timestamp) -> Sides<'_> {
        let old = self.side(false).filter_map(|seen| match seen.activities.len() {
            1 if self.judged().all(|own| own.activities.len() <= 1) => seen.activities.values().next(),
            _ => seen.activities.get(container),
        });
        let recorded = self.recorded_baseline();
        let new = self.side(true).filter_map(|seen| seen.activities.get(container));
        Sides { old: old.collect(), new: new.collect(), began, recorded, elsewhere: &self.routes_of_others }
    }

    /// For each container, by its name.
    pub fn judge(&mut self, began: Timestamp, others_settled: Option<Timestamp>) -> Vec<(String, Verdict)> {
        // Old pods that fail on their way out are replaced by the rollout, and are no verdict on it.
        if self.subject.change == Change::NewPods && self.side(true).next().is_none() && !self.is_rolled_out {
            return Vec::new();
        }
        let mut comparisons = std::mem::take(&mut self.comparisons);
        let judge = |name: String| {
            let verdict = comparisons.entry(name.clone()).or_default().judge(&self.sides(&name, began), others_settled);
            (name, verdict)
        };
        let verdicts = self.container_names().into_iter().map(judge).collect();
        self.comparisons = comparisons;
        verdicts
    }

    /// The failures of a burst that is over.
    pub fn passing_failures(&self) -> u64 {
        self.comparisons.values().map(|comparison| comparison.passing_failures).max().unwrap_or_default()
    }

    /// Its old instances that have been told to stop, and have no preStop to keep them serving meanwhile.
    pub fn stopped_without_pre_stop(&self) -> impl Iterator<Item = &Seen> {
        self.side(false).filter(|seen| !seen.is_serving() && !seen.instance.has_pre_stop)
    }

    /// The requests that it has answered as a proxy does whose upstream is gone, if it did not before the deploy.
    pub fn gateway_failures(&self, since: Timestamp) -> usize {
        let is_one = |outcome: &&Outcome| matches!(outcome.status, 502 | 504);
        let activities = || self.instances.iter().flat_map(|seen| seen.activities.values());
        if activities().flat_map(|activity| &activity.before).any(|outcome| is_one(&outcome)) {
            return 0;
        }
        activities().flat_map(|activity| &activity.since).filter(is_one).filter(|outcome| outcome.time >= since).count()
    }

    /// Those of the container that has had the most, since a proxy beside it logs the same requests again.
    pub fn served(&self) -> Tally {
        let of = |name: String| {
            let activities = self.judged().filter_map(|seen| seen.activities.get(&name));
            activities.fold(Tally::default(), |sum, activity| sum + activity.served)
        };
        self.container_names().into_iter().map(of).max_by_key(|sum| (sum.total, sum.failed)).unwrap_or_default()
    }

    pub fn requests_since(&self, time: Timestamp) -> usize {
        let activities = self.judged().flat_map(|seen| seen.activities.values());
        activities.flat_map(|activity| &activity.since).filter(|outcome| outcome.time >= time).count()
    }

    fn activities(&self, is_new: bool) -> impl Iterator<Item = &Activity> {
        self.side(is_new).flat_map(|seen| seen.activities.values())
    }

    /// Whether its old pods had a steady flow of requests just before the deploy, or during it.
    pub fn had_traffic(&self, began: Timestamp) -> bool {
        let (fewest, within) = TRAFFIC;
        let outcomes = self.activities(false).flat_map(|activity| activity.before.iter().chain(&activity.since));
        outcomes.filter(|outcome| began.duration_since(outcome.time) <= within).count() >= fewest
    }

    /// The same for old pods that log no requests, and log much else.
    pub fn was_busy(&self, began: Timestamp) -> bool {
        self.activities(false).any(|activity| activity.was_busy(began))
    }

    /// The routes that its old pods answered well before the deploy.
    pub fn good_routes(&self, began: Timestamp) -> HashSet<String> {
        let (old, elsewhere) = (self.activities(false).collect(), &self.routes_of_others);
        Sides { old, new: Vec::new(), began, recorded: None, elsewhere }.good_routes()
    }

    /// Whether old pods that had traffic are still there, to which a proxy may send all of it.
    pub fn old_pods_take_the_traffic(&self, began: Timestamp) -> bool {
        self.had_traffic(began) && self.side(false).any(Seen::is_serving)
    }

    /// Whether its old pods would have logged a request, had there been one.
    pub fn was_known_to_be_idle(&self, began: Timestamp) -> bool {
        self.activities(false).any(|activity| activity.has_an_access_log) && !self.had_traffic(began)
    }

    pub fn has_exceptions_since(&self, time: Timestamp) -> bool {
        let mut activities = self.judged().flat_map(|seen| seen.activities.values());
        activities.any(|activity| !activity.logs_requests() && activity.has_exceptions_since(time))
    }

    /// Whether a run can ask it to prove that it serves. A database logs no requests.
    pub fn can_show_requests(&self) -> bool {
        let is_a_store = |seen: &Seen| seen.instance.ports.first().is_some_and(|port| is_a_stores_port((*port).into()));
        !self.subject.checks.is_exempt && !self.instances.iter().any(is_a_store)
    }

    /// The errors of the judged side since the deploy began, merged by shape. Those that are new come first, and of
    /// those the weightiest and the commonest. Each is given with whether it is new.
    pub fn errors(&self, container: Option<&str>) -> Vec<(ErrorGroup, bool)> {
        let has_new = self.side(true).next().is_some();
        let is_known = |shape: &String| {
            let mut groups = self.activities(false).filter_map(|activity| activity.errors.get(shape));
            groups.any(|group| group.before > 0 || (has_new && !group.since.is_empty()))
        };
        let mut merged = BTreeMap::<&String, ErrorGroup>::new();
        let activities = self.judged().flat_map(|seen| &seen.activities);
        for (_, activity) in activities.filter(|(name, _)| container.is_none_or(|wanted| wanted == *name)) {
            for (shape, group) in activity.errors.iter().filter(|(_, group)| !group.since.is_empty()) {
                merged.entry(shape).and_modify(|sum| sum.since.extend(&group.since)).or_insert_with(|| group.clone());
            }
        }
        let most = merged.values().map(|group| group.since.len()).max().unwrap_or_default();
        let mut errors: Vec<_> = merged.into_iter().map(|(shape, group)| (group, !is_known(shape))).collect();
        errors.sort_by_key(|(group, is_new)| {
            let is_rare = group.since.len() * 4 < most;
            // Of the exceptions of one chain, which come equally often, the longest names the most.
            let is_commonest = group.since.len() * 5 >= most * 4;
            let weight = (group.example.rank, !is_commonest, std::cmp::Reverse(group.example.line.len()));
            (is_rare && !is_new, !is_new, is_rare, weight)
        });
        errors
    }
}
