//! A wait as a series of states, so that the tests can judge a deploy again with no cluster.
//!
//! Only a debug build records one. The format is no part of Ashore's interface.

use std::{
    collections::{BTreeSet, HashMap},
    fs::File,
    io::Write,
    path::Path,
    time::Duration,
};

use ashore_health::{Access, DeployJudge, HealthRules, Judge, Policy, Scope, Target, Verdict, View, model::Amounts};
use ashore_report::{Code, Failure, ObjectKey, ObjectReport, Reporter};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Dump, Observer, dump};

/// The folder that gets a file for each wait.
const FOLDER_VARIABLE: &str = "ASHORE_TEST_RECORDING";

/// One line of a recording.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Entry {
    Began(Timestamp, Policy),
    Targets(Vec<Target>),
    /// The objects that have changed, and the evidence if that has, as the items of a dump.
    Written(Vec<Value>),
    Removed(Vec<ObjectKey>),
    Unreadable(Vec<Scope>),
    NodeUsage(Option<HashMap<String, Amounts>>),
    Judged(Timestamp),
}

pub(crate) struct Recorder {
    file: File,
    began: Timestamp,
    present: BTreeSet<ObjectKey>,
    /// The entries that are written only when they change.
    last: HashMap<&'static str, Value>,
}

impl Recorder {
    pub fn if_asked(observer: &mut Observer, policy: &Policy, began: Timestamp) -> Option<Self> {
        let folder = std::env::var_os(FOLDER_VARIABLE).filter(|_| cfg!(debug_assertions))?;
        let file = File::create(Path::new(&folder).join(began.as_nanosecond().to_string())).ok()?;
        let mut recorder = Self { file, began, present: BTreeSet::new(), last: HashMap::new() };
        observer.kept = Some(Default::default());
        recorder.write(&Entry::Began(began, policy.clone()));
        Some(recorder)
    }

    /// What a verdict at `now` goes by.
    pub fn record(&mut self, observer: &mut Observer, targets: &[Target], now: Timestamp, reporter: &Reporter) {
        self.write_if_new("targets", Entry::Targets(targets.to_vec()));
        let mut list = dump::document(observer, self.began);
        observer.kept = Some(Default::default());
        reporter.redact(&mut list);
        let mut items = list["items"].as_array().cloned().unwrap_or_default();
        let evidence = items.pop();
        self.present.extend(items.iter().filter_map(ObjectKey::of).filter(|key| key.kind.kind != "Event"));
        if !items.is_empty() {
            self.write(&Entry::Written(items));
        }
        let snapshot = &observer.snapshot;
        let removed: Vec<_> =
            self.present.extract_if(.., |key| snapshot.keys(&Scope::one(key)).next().is_none()).collect();
        if !removed.is_empty() {
            self.write(&Entry::Removed(removed));
        }
        self.write_if_new("evidence", Entry::Written(evidence.into_iter().collect()));
        let unreadable = snapshot.access.iter().filter(|(_, access)| **access == Access::Failed);
        self.write_if_new("unreadable", Entry::Unreadable(unreadable.map(|(scope, _)| scope.clone()).collect()));
        self.write_if_new("node usage", Entry::NodeUsage(snapshot.node_usage.clone()));
        self.write(&Entry::Judged(now));
    }

    fn write_if_new(&mut self, subject: &'static str, entry: Entry) {
        if self.last.insert(subject, json!(entry)) != Some(json!(entry)) {
            self.write(&entry);
        }
    }

    /// A recording that is cut short fails its replay.
    fn write(&mut self, entry: &Entry) {
        let _ = self.file.write_all(format!("{}\n", json!(entry)).as_bytes());
    }
}

/// The recorded waits of one deploy, judged again.
pub struct Replay {
    /// Each change in what is said of an object, with the time since the first wait began.
    pub progress: Vec<(Duration, ObjectReport)>,
    pub verdict: Verdict,
    pub took: Duration,
}

struct Replayer {
    first_began: Timestamp,
    now: Timestamp,
    judge: DeployJudge,
    targets: Vec<Target>,
    dump: Dump,
    replay: Replay,
}

impl Replay {
    pub fn of(recording: &str, reporter: &Reporter) -> Result<Self, Failure> {
        let damaged = |problem: &str| Failure::new(Code::UnreadableSource, problem, "record it again");
        let entries = recording.lines().map(serde_json::from_str).collect::<Result<Vec<Entry>, _>>();
        let entries = entries.map_err(|error| damaged(&error.to_string()))?;
        let Some(Entry::Began(began, policy)) = entries.first() else { return Err(damaged("it has no beginning")) };
        let (mut replayer, rules) = (Replayer::new(*began, policy), HealthRules::default());
        for entry in entries.into_iter().skip(1) {
            replayer.take(entry, &rules, reporter)?;
        }
        replayer.finish_wait(&rules);
        Ok(replayer.replay)
    }
}

impl Replayer {
    fn new(began: Timestamp, policy: &Policy) -> Self {
        let replay = Replay { progress: Vec::new(), verdict: Verdict::Waiting(Vec::new()), took: Duration::ZERO };
        let judge = DeployJudge::new(policy.clone(), began);
        Self { first_began: began, now: began, judge, targets: Vec::new(), dump: Dump::default(), replay }
    }

    fn take(&mut self, entry: Entry, rules: &HealthRules, reporter: &Reporter) -> Result<(), Failure> {
        match entry {
            Entry::Began(began, policy) => {
                self.finish_wait(rules);
                (self.judge, self.dump, self.targets) = (DeployJudge::new(policy, began), Dump::default(), Vec::new());
            }
            Entry::Targets(targets) => {
                // A wait goes on with further objects once the first ones have passed.
                if matches!(self.replay.verdict, Verdict::Passed { .. }) {
                    self.replay.verdict = Verdict::Waiting(Vec::new());
                }
                self.targets = targets;
            }
            Entry::Written(items) => self.dump.add_items(items, reporter)?,
            Entry::Removed(keys) => {
                for key in keys {
                    self.dump.snapshot.remove(&key);
                }
            }
            Entry::Unreadable(scopes) => {
                self.dump.snapshot.access.extend(scopes.into_iter().map(|scope| (scope, Access::Failed)));
            }
            Entry::NodeUsage(usage) => self.dump.snapshot.node_usage = usage,
            Entry::Judged(now) => self.judge_at(now, rules),
        }
        Ok(())
    }

    /// A judge that has become more patient since the recording sees the last state for longer.
    fn finish_wait(&mut self, rules: &HealthRules) {
        while matches!(self.replay.verdict, Verdict::Waiting(_)) && !self.targets.is_empty() {
            self.judge_at(self.now + Duration::from_secs(1), rules);
        }
    }

    fn judge_at(&mut self, now: Timestamp, rules: &HealthRules) {
        let Self { judge, targets, dump, replay, .. } = self;
        self.now = now;
        if !matches!(replay.verdict, Verdict::Waiting(_)) {
            return;
        }
        let view = View::new(&dump.snapshot, rules, now);
        let mut assessed: Vec<_> = targets.iter().map(|target| (target, judge.assess(&view, target))).collect();
        replay.verdict = judge.judge(&mut assessed, now);
        replay.took = now.duration_since(self.first_began).unsigned_abs();
        for report in assessed.iter().map(|(target, assessment)| assessment.report(target)) {
            let mut earlier = replay.progress.iter().map(|(_, known)| known);
            let last = earlier.rfind(|known| (&known.kind, &known.name) == (&report.kind, &report.name));
            if last.is_none_or(|last| (last.health, &last.message) != (report.health, &report.message)) {
                replay.progress.push((replay.took, report));
            }
        }
    }
}
