//! What the logs of a container that is up and Ready show to be wrong with it. Kubernetes and Compose ask alike.

use std::{cmp::Reverse, collections::HashMap, time::Duration};

use ashore_report::{Code, Finding, Severity, text};
use jiff::{SignedDuration, Timestamp};

use super::{
    CallFailure, LAST_WORDS, Log, OUTRIGHT, PATTERNS, Request, ServerError, Topic, advice, failed_call,
    failure_rate::{Outage, Timed},
    gist, is_routine, is_tolerated,
    patterns::WorkerLoss,
    quote, rejects_configuration, remark, shape, without_stamp,
};
use crate::since;

/// What happened longer ago than this is not about now.
const RECENT: SignedDuration = SignedDuration::from_mins(5);
/// The same for an error that is only noted.
const NOTED: SignedDuration = SignedDuration::from_mins(10);
/// An error is logged before its request is, by as long as the request takes.
const BEFORE_ITS_REQUEST: SignedDuration = SignedDuration::from_secs(2);
/// An error that has not come for this long, nor for several of its usual intervals, has stopped.
const SILENCE: Duration = Duration::from_secs(60);
const REPEATED: usize = 3;
const LATEST_REQUESTS: usize = 20;
const MOST_ROUTES: usize = 3;

/// The logs of some replicas of one container, at one time.
pub struct Observation<'a> {
    pub logs: Vec<&'a Log>,
    /// The paths that its probes or its healthcheck ask for.
    pub probed: Vec<&'a str>,
    /// Whether it is a database or a broker, whose log has the errors that it sends.
    pub is_a_store: bool,
    pub now: Timestamp,
}

#[derive(Clone, Debug)]
pub struct Symptom<'a> {
    pub code: Code,
    pub severity: Severity,
    /// What follows the container's name in a cause. It quotes nothing, and so holds no secret.
    pub summary: String,
    /// The position of the log that shows it best.
    pub replica: usize,
    /// The line of that log which says the most about it.
    pub error: Option<&'a str>,
    log: &'a Log,
    evidence: Vec<String>,
}

/// An error that a log has several times.
struct Repeated<'a> {
    /// The latest.
    line: &'a str,
    time: Option<Timestamp>,
    first: Option<Timestamp>,
    count: usize,
}

impl Symptom<'_> {
    /// `subject` is what to call the container.
    pub fn finding(&self, subject: &str, image: &str) -> Finding {
        let said = self.error.map(|line| format!(": {}", gist(line))).unwrap_or_default();
        let fix = match self.code {
            Code::OutOfMemory => "raise its memory limit, run fewer workers, or make them use less".into(),
            Code::CrashLoop => format!("look for a native library that does not suit image {image}"),
            _ if self.error.is_some_and(|line| worker_loss(line) == Some(WorkerLoss::TimedOut)) => {
                "find what its requests wait for, or raise the workers' timeout".into()
            }
            _ => advice(self.log, self.error, image),
        };
        let is_the_error = |error: &super::LoggedError| self.error.is_some_and(|line| line.ends_with(&error.line));
        let trace = self.log.errors().into_iter().rfind(is_the_error).map(|error| error.trace).unwrap_or_default();
        let finding = Finding::new(self.code, format!("{subject} {}{said}", self.summary), fix)
            .with_severity(self.severity)
            .quoting(&self.evidence)
            .quoting(self.error.map(quote))
            .quoting(trace.iter().map(|frame| quote(&format!("  {frame}"))));
        // The kernel is not the only one that can send SIGKILL, and one that fails in silence may only pass errors on.
        if self.code == Code::OutOfMemory || self.error.is_none() { finding.likely() } else { finding }
    }

    /// The word for a finding with this code in the row of a workload whose pods are Ready.
    pub fn reason(code: Code) -> Option<&'static str> {
        match code {
            Code::OutOfMemory | Code::CrashLoop => Some("WorkersDie"),
            Code::InvalidConfiguration => Some("InvalidConfiguration"),
            Code::RequestsFail => Some("RequestsFail"),
            _ => None,
        }
    }
}

impl<'a> Observation<'a> {
    /// The deepest first. `is_in_its_settings` says whether a line speaks of the configuration that it was given.
    pub fn symptoms(&self, is_in_its_settings: impl Fn(&str) -> bool) -> Vec<Symptom<'a>> {
        let replicas = || 0..self.logs.len();
        let lost = replicas().find_map(|replica| self.lost_workers(replica));
        let rejected = replicas().find_map(|replica| self.rejected_configuration(replica, &is_in_its_settings));
        let failing = self.outage().or_else(|| replicas().find_map(|replica| self.stuck(replica)));
        let failing = failing.filter(|_| lost.as_ref().is_none_or(|lost| lost.code != Code::RequestsFail));
        [lost, rejected, failing].into_iter().flatten().collect()
    }

    /// The replica that has failed the most requests lately.
    pub fn worst_replica(&self) -> usize {
        let failures = |replica: &usize| self.requests(*replica).iter().filter(|(_, own)| own.has_failed()).count();
        (0..self.logs.len()).rev().max_by_key(failures).unwrap_or_default()
    }

    /// What to note of a container that has no symptom, and an error in its log all the same. `subject` is what to call it.
    pub fn note(&self, subject: &str) -> Option<String> {
        let lost = || {
            let (_, line) = (0..self.logs.len()).find_map(|replica| self.losses(replica).pop())?;
            Some(("has lost a worker lately".into(), line))
        };
        let (what, line) = self.repeated_error().or_else(lost)?;
        Some(format!("{subject} {what}. It logged: {}", gist(line)))
    }

    fn repeated_error(&self) -> Option<(String, &'a str)> {
        let since_then = self.now.saturating_sub(NOTED).ok()?;
        let (replica, error) = self.logs.iter().enumerate().find_map(|(replica, log)| {
            let error = commonest_error(log, Some(since_then), |_| true)?;
            (error.count >= REPEATED && log.still_says(error.line, since_then)).then_some((replica, error))
        })?;
        let requests = self.requests(replica);
        let failed = requests.iter().filter(|(_, request)| request.has_failed()).count();
        let served = match requests.len() {
            _ if !self.logs[replica].has_an_access_log() => {
                "it has no access log, so its successes could not be counted".into()
            }
            0 => "it has had no requests lately, so whether it serves was not seen".into(),
            total => format!("{failed} of its last {} failed", text::count(total, "request")),
        };
        let latest = error.time.map(|time| format!(", last {} ago", text::duration(since(Some(time), self.now))));
        Some((format!("has logged an error {} times{}; {served}", error.count, latest.unwrap_or_default()), error.line))
    }

    fn is_recent(&self, time: Option<Timestamp>) -> bool {
        time.is_none_or(|time| self.now.duration_since(time) <= RECENT)
    }

    /// Its users' recent requests. A probe is known by its user agent, or where the log has none, by its path.
    fn requests(&self, replica: usize) -> Vec<Timed> {
        let mut all = self.logs[replica].requests();
        let names_monitors = all.iter().any(|(_, request)| request.is_from_a_monitor);
        all.retain(|(time, request)| {
            let is_probed = self.probed.iter().any(|path| path.split('?').next() == Some(request.path_without_query()));
            self.is_recent(*time) && !request.is_from_a_monitor && (names_monitors || !is_probed)
        });
        all
    }

    fn symptom(&self, code: Code, summary: String, replica: usize, error: Option<&'a str>) -> Symptom<'a> {
        Symptom {
            code,
            severity: Severity::Error,
            summary,
            replica,
            error,
            log: self.logs[replica],
            evidence: Vec::new(),
        }
    }

    /// Among all replicas, which gives the rate that users see, or else in one.
    fn outage(&self) -> Option<Symptom<'a>> {
        let counted = (0..self.logs.len()).filter(|replica| self.logs[*replica].has_an_access_log());
        let each: Vec<_> = counted.map(|replica| (replica, self.requests(replica))).collect();
        let mut all: Vec<_> = each.iter().flat_map(|(_, requests)| requests.clone()).collect();
        all.sort_by_key(|(time, _)| *time);
        let (replica, outage) = match Outage::among(&all) {
            Some(outage) => (self.worst_replica(), outage),
            None => each.iter().find_map(|(replica, requests)| Some((*replica, Outage::among(requests)?)))?,
        };
        let began = outage.began().and_then(|time| time.saturating_sub(BEFORE_ITS_REQUEST).ok());
        let (failed, total) = (outage.failures().count(), outage.total());
        // An error that is far rarer than the failures is not what they are about.
        let is_as_common = |error: &Repeated| error.count * 3 * self.logs.len() >= failed;
        let log = self.logs[replica];
        // The error of a 404 is followed by its own request too.
        let precedes_a_failure = |position: usize| {
            log.answered()[position..]
                .iter()
                .flatten()
                .find(|next| !next.is_from_a_monitor)
                .is_none_or(Request::has_failed)
        };
        let error = commonest_error(log, began, precedes_a_failure).filter(is_as_common).map(|error| error.line);
        let summary = format!("failed {failed} of its last {total} requests");
        let evidence = vec![format!("failed: {}", text::list_at_most(MOST_ROUTES, outage.routes()))];
        Some(Symptom { evidence, ..self.symptom(Code::RequestsFail, summary, replica, error) })
    }

    /// With no requests to count, only an error that cannot be a matter of one odd input shows that it is stuck.
    fn stuck(&self, replica: usize) -> Option<Symptom<'a>> {
        let (log, since_then) = (self.logs[replica], self.now.saturating_sub(RECENT).ok()?);
        let requests = self.requests(replica);
        let error = commonest_error(log, Some(since_then), |_| true).filter(|error| error.count >= REPEATED)?;
        let interval = since(error.first, error.time.unwrap_or_default()).div_f64(error.count as f64);
        let lately = log.last(LAST_WORDS).into_iter().filter(|line| shape(line) == shape(error.line)).count();
        let is_due = since(error.time, self.now) <= SILENCE.max(interval * 4);
        let goes_on = lately > 1 && is_due && log.still_says(error.line, since_then);
        if !goes_on || requests.iter().any(|(_, request)| !request.has_failed()) {
            return None;
        }
        let is_shut_out = failed_call(error.line).is_some_and(|call| {
            matches!(call.failure, CallFailure::Resolver | CallFailure::Lookup | CallFailure::Refused)
        });
        let lacks_something = remark(error.line)
            .is_some_and(|remark| matches!(remark.topic, Topic::Variable | Topic::ReadOnly | Topic::DiskFull));
        // A program may refuse its own users in a database's words, but does not name one then.
        let names_a_server = |error: ServerError| error.address.is_some() || error.usual_port.is_some();
        let is_from_a_server = !self.is_a_store && ServerError::in_clients_line(error.line).is_some_and(names_a_server);
        let summary = if requests.len() >= REPEATED && (is_shut_out || lacks_something || is_from_a_server) {
            format!("ended {} requests in an exception", requests.len())
        } else if is_from_a_server {
            format!("got the same error from a server {} times", error.count)
        } else {
            return None;
        };
        Some(self.symptom(Code::RequestsFail, summary, replica, Some(error.line)))
    }

    fn losses(&self, replica: usize) -> Vec<(WorkerLoss, &'a str)> {
        let log = self.logs[replica];
        let recent = (0..log.lines.len()).filter(|at| self.is_recent(log.times[*at]) && log.answered()[*at].is_none());
        recent.filter_map(|at| Some((worker_loss(&log.lines[at])?, &*log.lines[at]))).collect()
    }

    /// A manager replaces a worker that dies, so the container neither restarts nor turns unready.
    fn lost_workers(&self, replica: usize) -> Option<Symptom<'a>> {
        let losses = self.losses(replica);
        let of = |kind| losses.iter().filter(move |(own, _)| *own == kind).map(|(_, line)| *line);
        let timeouts = of(WorkerLoss::TimedOut).count();
        let served = self.requests(replica).iter().filter(|(_, request)| !request.has_failed()).count();
        // A manager itself kills a worker that has timed out.
        let (kind, code, summary) = match (of(WorkerLoss::Killed).count(), of(WorkerLoss::Crashed).count()) {
            (killed, _) if killed >= timeouts + 2 => (
                WorkerLoss::Killed,
                Code::OutOfMemory,
                format!("lost {killed} workers to SIGKILL, which the kernel sends when memory runs out"),
            ),
            (_, crashed @ 2..) => {
                (WorkerLoss::Crashed, Code::CrashLoop, format!("runs, but {crashed} of its workers crashed"))
            }
            _ if timeouts >= 2 && timeouts * 5 > served => (
                WorkerLoss::TimedOut,
                Code::RequestsFail,
                format!("ended {timeouts} workers whose requests took too long"),
            ),
            _ => return None,
        };
        Some(self.symptom(code, summary, replica, of(kind).next_back()))
    }

    /// A proxy also rejects what others give it, so its requests or its own settings have to bear the line out.
    fn rejected_configuration(&self, replica: usize, is_in_its_settings: impl Fn(&str) -> bool) -> Option<Symptom<'a>> {
        let log = self.logs[replica];
        let mut errors = log.lines.iter().zip(log.ranks()).filter(|(_, rank)| rank.is_some_and(|rank| rank < OUTRIGHT));
        let (line, _) = errors.rfind(|(line, _)| rejects_configuration(line))?;
        if !log.still_says(line, Timestamp::MIN) {
            return None;
        }
        let requests = self.requests(replica);
        let requests = &requests[requests.len().saturating_sub(LATEST_REQUESTS)..];
        let unserved = requests.iter().filter(|(_, request)| request.has_failed() || request.status == 404).count();
        let fails = unserved >= REPEATED && unserved * 2 >= requests.len();
        if !fails && !is_in_its_settings(line) {
            return None;
        }
        let symptom = self.symptom(
            Code::InvalidConfiguration,
            "runs, but rejects a part of its configuration".into(),
            replica,
            Some(line),
        );
        let answers =
            format!("it answered {unserved} of its last {} requests with 404 or a server error", requests.len());
        Some(Symptom {
            severity: if fails || unserved == requests.len() { Severity::Error } else { Severity::Warning },
            evidence: Vec::from_iter(fails.then_some(answers)),
            ..symptom
        })
    }
}

pub(super) fn worker_loss(line: &str) -> Option<WorkerLoss> {
    PATTERNS.workers.iter().find(|(_, pattern)| pattern.0.is_match(line)).map(|(loss, _)| *loss)
}

/// One failure often logs several errors, so of those that are common it takes a server's own words, the weightiest, the last.
fn commonest_error(log: &Log, since_then: Option<Timestamp>, counts: impl Fn(usize) -> bool) -> Option<Repeated<'_>> {
    let mut shapes = HashMap::<String, (usize, Vec<usize>)>::new();
    for (position, line) in log.lines.iter().enumerate() {
        let is_in_time = log.times[position].is_none_or(|time| Some(time) >= since_then);
        let Some(rank) = log.ranks()[position].filter(|_| is_in_time && counts(position)) else { continue };
        if log.access_record(position).is_none() && !is_routine(line) && !is_tolerated(line) {
            shapes.entry(shape(without_stamp(line))).or_insert((rank, Vec::new())).1.push(position);
        }
    }
    let most = shapes.values().map(|(_, positions)| positions.len()).max()?;
    let common = shapes.into_values().filter(|(_, positions)| positions.len() * 2 >= most);
    let (_, positions) = common.max_by_key(|(rank, positions)| {
        let last = positions.last().copied().unwrap_or_default();
        (ServerError::in_line(&log.lines[last]).is_some(), Reverse(*rank), last)
    })?;
    let (first, last) = (*positions.first()?, *positions.last()?);
    Some(Repeated { line: &log.lines[last], time: log.times[last], first: log.times[first], count: positions.len() })
}
