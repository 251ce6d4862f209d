//! Reading a bounded part of the logs.

use std::rc::Rc;

use ashore_report::{Failure, Reporter};
use ashore_syntax::log::{self, Log};
use futures::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};

use super::Watch;
use crate::{
    Change, LogPart, Platform,
    activity::{FIRST_LINES, Reading},
    workload::Workload,
};

pub(super) const MOST_WORKLOADS: usize = 100;
/// Of each workload this many old and new pods are read, and fewer where there are many workloads.
const MOST_SAMPLED: usize = 5;
const MOST_CONTAINERS: usize = 4;
const READS_AT_ONCE: usize = 32;
/// The lines of one read. A faster log is sampled.
const LINES: usize = 1000;
/// How far the first read of an old pod reaches back, and that of a pod which an earlier run has started.
const HISTORY: SignedDuration = SignedDuration::from_secs(600);
const UNPROVEN_HISTORY: SignedDuration = SignedDuration::from_secs(30);
const NEAR_THE_START: SignedDuration = SignedDuration::from_secs(60);

/// One log to read.
struct Read {
    workload: usize,
    instance: usize,
    container: usize,
    part: LogPart,
}

impl Watch {
    /// Before a write, since the old pods' logs go with them.
    pub async fn read_baseline(&mut self, platform: &mut impl Platform, reporter: &Reporter) -> Result<(), Failure> {
        self.read(platform, reporter, |workload, began| workload.had_traffic(began)).await
    }

    /// Reads what is new in the logs of the workloads that are `wanted`, and each old pod's at least once.
    pub(super) async fn read(
        &mut self,
        platform: &mut impl Platform,
        reporter: &Reporter,
        wanted: impl Fn(&Workload, Timestamp) -> bool,
    ) -> Result<(), Failure> {
        let states = platform.look(&self.keys()).await?;
        let now = platform.now();
        let began = *self.began.get_or_insert(now);
        let sample = (MOST_WORKLOADS / self.workloads.len().max(1)).clamp(1, MOST_SAMPLED);
        let mut reads = Vec::new();
        let is_the_baseline = self.workloads.iter().any(|workload| !workload.has_been_looked_at);
        for ((workload, state), index) in self.workloads.iter_mut().zip(states).zip(0..) {
            let Some(state) = state else {
                workload.obstacle = Some(format!("its {}s cannot be listed", platform.noun()));
                continue;
            };
            let is_first = !workload.has_been_looked_at;
            workload.update(state, if index < MOST_WORKLOADS { sample } else { 0 }, now);
            if is_first || wanted(workload, began) {
                reads.extend(reads_of(workload, index, began, is_first));
            }
        }
        let (workloads, platform) = (&self.workloads, &*platform);
        let read = async |read: &Read| {
            let workload = &workloads[read.workload];
            let instance = &workload.instances[read.instance].instance;
            platform.read_log(workload.key(), instance, &instance.containers[read.container].name, read.part).await
        };
        let logs: Vec<_> = stream::iter(reads.iter().map(read)).buffered(READS_AT_ONCE).collect().await;
        let mut logs: Vec<_> = reads.iter().zip(logs).collect();
        logs.sort_by_key(|(_, log)| log.is_err());
        for (read, log) in logs {
            let workload = &mut self.workloads[read.workload];
            match log {
                Ok(lines) => {
                    workload.obstacle = None;
                    take(workload, read, &lines, began, now);
                }
                // One read that fails does not end a watch that has worked.
                Err(why) if workload.instances.iter().any(|seen| !seen.activities.is_empty()) => {
                    reporter.note(format!("{why}, so some requests may not have been counted"));
                }
                Err(why) => {
                    reporter.note(format!("{why}, so only readiness is proved"));
                    workload.obstacle = Some(why);
                }
            }
        }
        if is_the_baseline {
            let routes = Rc::new(self.workloads.iter().flat_map(|workload| workload.good_routes(began)).collect());
            for workload in &mut self.workloads {
                workload.routes_of_others = Rc::clone(&routes);
            }
        }
        Ok(())
    }
}

/// When what a pod logs begins to be judged. A pod that an earlier run left unproven is judged by its last moments too.
fn judged_from(workload: &Workload, is_new: bool, began: Timestamp) -> Timestamp {
    match workload.subject.change {
        Change::Unproven(_) if is_new => began.saturating_sub(UNPROVEN_HISTORY).unwrap_or(began),
        _ if is_new => Timestamp::MIN,
        _ => began,
    }
}

fn reads_of(workload: &Workload, index: usize, began: Timestamp, is_first: bool) -> Vec<Read> {
    let mut reads = Vec::new();
    let mut wants_an_old_start = is_first && workload.is_changed();
    for (seen, instance) in workload.instances.iter().zip(0..).filter(|(seen, _)| seen.is_sampled && seen.is_serving())
    {
        let earliest = began.saturating_sub(HISTORY).unwrap_or(began).max(match seen.is_new {
            true => judged_from(workload, true, began),
            false => Timestamp::MIN,
        });
        let reads_its_start = match seen.is_new {
            true => is_first && workload.subject.has_failed,
            false => std::mem::take(&mut wants_an_old_start),
        };
        for (own, container) in seen.instance.containers.iter().zip(0..).take(MOST_CONTAINERS) {
            let time = seen.activities.get(&own.name).and_then(|activity| activity.next_read()).unwrap_or(earliest);
            reads.push(Read { workload: index, instance, container, part: LogPart::Since { time, lines: LINES } });
            if reads_its_start {
                reads.push(Read { workload: index, instance, container, part: LogPart::Start { lines: FIRST_LINES } });
            }
        }
    }
    reads
}

fn take(workload: &mut Workload, read: &Read, lines: &[(Timestamp, String)], began: Timestamp, now: Timestamp) {
    let began = judged_from(workload, workload.instances[read.instance].is_new, began);
    let seen = &mut workload.instances[read.instance];
    let container = &seen.instance.containers[read.container];
    match read.part {
        LogPart::Since { time, lines: most } => {
            let (started, probe_paths) = (container.started, &container.probe_paths);
            let is_cut = lines.len() >= most;
            let reading = Reading { lines, from: time, until: now, is_cut, started, probe_paths, began };
            seen.activities.entry(container.name.clone()).or_default().take(&reading);
        }
        LogPart::Start { .. } if seen.is_new => {
            seen.activities.entry(container.name.clone()).or_default().take_start(lines.iter())
        }
        LogPart::Start { .. } => {
            // A log that has been rotated begins later.
            let first = lines.first().map(|(time, _)| *time).zip(container.started);
            if first.is_none_or(|(first, started)| first.duration_since(started) < NEAR_THE_START) {
                let start = Log::of_lines(lines.iter().map(|(time, line)| (Some(*time), line.as_str())));
                let shapes = start.invalid_configuration().into_iter().map(log::shape);
                workload.old_invalid_configuration.get_or_insert_default().extend(shapes);
            }
        }
    }
}
