//! What the log of one container has shown so far.

use std::collections::{BTreeMap, HashSet, VecDeque};

use ashore_report::Tally;
use ashore_syntax::log::{self, AccessLog, Log, LoggedError, Request};
use jiff::{SignedDuration, Timestamp};

/// Of what came after the deploy began, only this much is kept, however long the watch.
const KEPT: SignedDuration = SignedDuration::from_secs(60);
const MOST_KEPT: usize = 20_000;
const MOST_SHAPES: usize = 200;
const MOST_REPLAYABLE: usize = 500;
/// Probes come at most once a second each, and there are three kinds. More than that in this time are users.
const PROBE_SPACING: SignedDuration = SignedDuration::from_millis(800);
/// With no access log, each stretch of this length stands for one request, which fails if an exception falls in it.
const SLOT: SignedDuration = SignedDuration::from_millis(250);
/// The start of a log, of which an old and a new pod must give equally much.
pub(crate) const FIRST_LINES: usize = 200;
/// A log with this many lines in this time is that of a program at work. Probes and heartbeats give fewer.
const BUSY: (usize, SignedDuration) = (20, SignedDuration::from_secs(5));
const FIRST_BURST: SignedDuration = SignedDuration::from_secs(5);
const STARTUP: SignedDuration = SignedDuration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Good,
    /// A 4xx that the same request would get again.
    Refused,
    Failed,
}

#[derive(Clone, Debug)]
pub(crate) struct Outcome {
    pub time: Timestamp,
    pub route: String,
    pub status: u16,
    pub class: Class,
}

/// The errors of one shape.
#[derive(Clone, Debug)]
pub(crate) struct ErrorGroup {
    pub example: LoggedError,
    pub before: u64,
    /// When each came after the deploy began, the last few.
    pub since: VecDeque<Timestamp>,
}

#[derive(Default)]
pub(crate) struct Activity {
    /// The time of the last line that has been taken in, and the time up to which the log has been asked for.
    last_line: Option<Timestamp>,
    pub read_until: Option<Timestamp>,
    read_from: Option<Timestamp>,
    /// Users' requests, oldest first.
    pub before: Vec<Outcome>,
    pub since: VecDeque<Outcome>,
    /// Of all that have come since the deploy began.
    pub served: Tally,
    pub first_request: Option<Timestamp>,
    access_log: AccessLog,
    pub has_an_access_log: bool,
    /// When the last few lines before the deploy came that tell of no request.
    lines_before: VecDeque<Timestamp>,
    /// When a request or a job ended in an exception.
    exceptions: VecDeque<Timestamp>,
    /// The last line about a worker that has died.
    pub last_loss: Option<String>,
    pub errors: BTreeMap<String, ErrorGroup>,
    /// What it has said against its configuration as it started, by shape.
    pub invalid_configuration: BTreeMap<String, String>,
    start_lines_left: usize,
    /// The GET and HEAD requests that it has answered with success, oldest first.
    pub replayable: VecDeque<Request>,
    /// The paths on which its log has told a probe by its user agent. The other requests there are users'.
    named_on: HashSet<String>,
    on_probe_paths: VecDeque<Timestamp>,
    /// The paths of Ashore's own requests that its log has yet to show.
    own_requests: Vec<String>,
}

/// One read of a log.
pub(crate) struct Reading<'a> {
    pub lines: &'a [(Timestamp, String)],
    /// What was asked for.
    pub from: Timestamp,
    pub until: Timestamp,
    /// Whether there were more lines than were read.
    pub is_cut: bool,
    pub started: Option<Timestamp>,
    pub probe_paths: &'a [String],
    /// Lines before this are the baseline.
    pub began: Timestamp,
}

impl Activity {
    /// Where the next read has to start.
    pub fn next_read(&self) -> Option<Timestamp> {
        self.last_line.or(self.read_from)
    }

    pub fn expect_own_request(&mut self, path: &str) {
        self.own_requests.push(path.into());
    }

    pub fn take(&mut self, reading: &Reading) {
        let first_line = reading.lines.first().map(|(time, _)| *time).filter(|_| reading.is_cut);
        self.read_from = self.read_from.or(first_line.max(reading.started).max(Some(reading.from)));
        self.read_until = Some(reading.until);
        let (last_line, mut others) = (self.last_line, Vec::new());
        if last_line.is_none() && !reading.is_cut && reading.started.is_some_and(|started| started >= reading.from) {
            self.start_lines_left = FIRST_LINES;
        }
        let start: Vec<_> =
            reading.lines.iter().filter(|(time, _)| Some(*time) > last_line).take(self.start_lines_left).collect();
        self.start_lines_left -= start.len();
        let is_early = |time: &Timestamp| reading.started.is_some_and(|started| time.duration_since(started) < STARTUP);
        self.take_start(start.into_iter().filter(|(time, _)| is_early(time)));
        for (time, line) in reading.lines.iter().filter(|(time, _)| Some(*time) > last_line) {
            self.last_line = self.last_line.max(Some(*time));
            let request = self.access_log.read(line);
            let is_early = reading.started.is_some_and(|started| time.duration_since(started) < FIRST_BURST);
            if request.is_none() && *time < reading.began && !is_early && !line.starts_with([' ', '\t']) {
                self.lines_before.push_back(*time);
                self.lines_before.drain(..self.lines_before.len().saturating_sub(BUSY.0));
            }
            // A record of a failed request may have its error too.
            if request.as_ref().is_none_or(Request::has_failed) {
                others.push((Some(*time), line.as_str()));
            }
            match request {
                Some(request) => self.take_request(*time, request, reading),
                None if Request::unhandled(line).is_some() => self.exceptions.push_back(*time),
                None => {
                    if let Some(lost) = Request::lost(line) {
                        self.exceptions.push_back(*time);
                        self.last_loss = Some(line.clone());
                        self.take_request(*time, lost, reading);
                    }
                }
            }
        }
        if !others.is_empty() {
            self.take_errors(&Log::of_lines(others.into_iter()), reading);
        }
        let oldest = self.since.back().and_then(|last| last.time.checked_sub(KEPT).ok());
        while self.since.len() > MOST_KEPT || self.since.front().is_some_and(|first| Some(first.time) < oldest) {
            self.since.pop_front();
        }
        self.exceptions.drain(..self.exceptions.len().saturating_sub(MOST_KEPT));
        self.replayable.drain(..self.replayable.len().saturating_sub(MOST_REPLAYABLE));
    }

    fn take_request(&mut self, time: Timestamp, request: Request, reading: &Reading) {
        self.has_an_access_log |= !request.path.is_empty();
        if !self.is_a_users(time, &request, reading.probe_paths) {
            return;
        }
        let class = match request.status {
            _ if request.has_failed() => Class::Failed,
            400 | 401 | 403..=406 | 410 | 411 | 413..=415 | 422 | 431 => Class::Refused,
            _ => Class::Good,
        };
        let outcome = Outcome { time, route: request.route(), status: request.status, class };
        self.first_request.get_or_insert(time);
        if time < reading.began {
            self.before.push(outcome);
        } else {
            self.served = self.served + Tally::one(class == Class::Failed);
            self.since.push_back(outcome);
        }
        if matches!(request.method.as_str(), "GET" | "HEAD") && (200..300).contains(&request.status) {
            self.replayable.push_back(request);
        }
    }

    fn is_a_users(&mut self, time: Timestamp, request: &Request, probe_paths: &[String]) -> bool {
        if request.is_from_a_monitor {
            if self.named_on.len() < MOST_SHAPES {
                self.named_on.insert(request.path_without_query().into());
            }
            return false;
        }
        if self.named_on.contains(request.path_without_query()) {
            return true;
        }
        if let Some(own) = self.own_requests.iter().position(|path| *path == request.path) {
            self.own_requests.swap_remove(own);
            return false;
        }
        if !probe_paths.iter().any(|path| path.split('?').next() == Some(request.path_without_query())) {
            return true;
        }
        self.on_probe_paths.push_back(time);
        let fourth_last = if self.on_probe_paths.len() > 3 { self.on_probe_paths.pop_front() } else { None };
        fourth_last.is_some_and(|earlier| time.duration_since(earlier) < PROBE_SPACING)
    }

    fn take_errors(&mut self, log: &Log, reading: &Reading) {
        for error in log.errors() {
            let Some(time) = error.time else { continue };
            if error.is_a_bug() {
                self.exceptions.push_back(time);
            }
            let shape = error.shape();
            if self.errors.len() >= MOST_SHAPES && !self.errors.contains_key(&shape) {
                continue;
            }
            let fresh = || ErrorGroup { example: error.clone(), before: 0, since: VecDeque::new() };
            let group = self.errors.entry(shape).or_insert_with(fresh);
            if time < reading.began {
                group.before += 1;
            } else {
                group.since.push_back(time);
                group.since.drain(..group.since.len().saturating_sub(MOST_KEPT));
            }
            if group.example.trace.is_empty() {
                group.example = error;
            }
        }
    }

    pub fn take_start<'a>(&mut self, lines: impl Iterator<Item = &'a (Timestamp, String)>) {
        let log = Log::of_lines(lines.map(|(time, line)| (Some(*time), line.as_str())));
        for line in log.invalid_configuration().into_iter().take(MOST_SHAPES) {
            self.invalid_configuration.entry(log::shape(line)).or_insert_with(|| line.into());
        }
    }

    /// A worker's log may have only those of its probes.
    pub fn logs_requests(&self) -> bool {
        self.has_an_access_log && self.first_request.is_some()
    }

    /// Whether it was at work just before the deploy, by a log that tells of no requests.
    pub fn was_busy(&self, began: Timestamp) -> bool {
        let (lines, within) = BUSY;
        let seconds: HashSet<_> = self.lines_before.iter().map(|time| time.as_second()).collect();
        let is_recent = self.lines_before.front().is_some_and(|first| began.duration_since(*first) <= within);
        let is_steady =
            seconds.len() > 1 || self.lines_before.back().is_some_and(|last| began.duration_since(*last).as_secs() < 1);
        !self.logs_requests() && self.lines_before.len() == lines && is_recent && is_steady
    }

    pub fn has_exceptions_since(&self, time: Timestamp) -> bool {
        self.exceptions.iter().any(|exception| *exception >= time)
    }

    /// What stands for the requests of a program that logs none, between two times.
    pub fn slots(&self, from: Timestamp, until: Timestamp) -> Vec<Outcome> {
        let Some((read_from, read_until)) = self.read_from.zip(self.read_until) else { return Vec::new() };
        let number = |time: Timestamp| time.as_millisecond().div_euclid(SLOT.as_millis() as i64);
        let failed: HashSet<_> = self.exceptions.iter().map(|time| number(*time)).collect();
        let slot = |number: i64| {
            let class = if failed.contains(&number) { Class::Failed } else { Class::Good };
            let time = Timestamp::from_millisecond(number * SLOT.as_millis() as i64).ok()?;
            Some(Outcome { time, route: String::new(), status: 500, class })
        };
        (number(from.max(read_from))..number(until.min(read_until))).filter_map(slot).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of `lines`, which come `millis` apart, count as users' requests to a server whose probe asks for `/`.
    fn counted(lines: &[&str], millis: i64, own: &[&str]) -> u64 {
        let time = |number: i64| Timestamp::from_millisecond(number * millis).unwrap();
        let lines: Vec<_> = lines.iter().zip(1..).map(|(line, number)| (time(number), (*line).to_owned())).collect();
        let (mut activity, probe_paths, from) = (Activity::default(), ["/".to_owned()], time(0));
        own.iter().for_each(|path| activity.expect_own_request(path));
        let reading = Reading {
            lines: &lines,
            from,
            until: time(99),
            is_cut: false,
            started: None,
            probe_paths: &probe_paths,
            began: from,
        };
        activity.take(&reading);
        activity.take(&reading);
        activity.served.total
    }

    #[test]
    fn probes_and_own_requests_are_told_from_users_and_no_line_counts_twice() {
        let (probe, user) =
            (r#""GET / HTTP/1.1" 200 1 "-" "kube-probe/1.34""#, r#""GET / HTTP/1.1" 200 1 "-" "curl/8""#);
        assert_eq!(counted(&[probe, user, probe, user], 1000, &[]), 2);
        assert_eq!(counted(&["GET / 200"; 10], 1000, &[]), 0);
        assert_eq!(counted(&["GET / 200"; 10], 50, &[]), 7);
        assert_eq!(counted(&["GET /a 200"; 3], 1000, &["/a"]), 2);
    }
}
