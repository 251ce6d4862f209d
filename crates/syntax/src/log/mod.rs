//! Reads a log as an engineer would: past the stack traces, to the line that states the error.

mod access;
mod advice;
mod errors;
mod failure_rate;
mod patterns;
mod server_error;
mod structured;
mod symptom;

use std::{collections::BTreeMap, sync::OnceLock};

pub use access::{AccessLog, Request};
pub use advice::{advice, names_missing_code};
use ashore_report::text;
pub use errors::{LoggedError, names_a_fallback, shape};
use jiff::Timestamp;
pub use patterns::{CallFailure, Topic};
use patterns::{PATTERNS, any};
pub use server_error::ServerError;
pub use symptom::{Observation, Symptom};

use crate::Address;

/// How far back the last words of a program reach, and how far a plain error is looked for beyond them.
const LAST_WORDS: usize = 12;
const LOOK_BACK: usize = 60;
/// Of the ranks of errors, those that say outright that they are one.
const OUTRIGHT: usize = 3;
/// What a program said before it served this many requests is no longer among its last words.
const SERVED_SINCE: usize = 40;
/// Errors state their key fact last, so only one that is mostly data is cut.
const LONGEST_CAUSE: usize = 800;
const LONGEST_EVIDENCE: usize = 400;

/// The lines of a log that say something, oldest first.
#[derive(Clone, Debug, Default)]
pub struct Log {
    lines: Vec<String>,
    /// When each was written, where the kubelet has said so.
    times: Vec<Option<Timestamp>>,
    /// The lines of stack traces, by the position of the line that follows them.
    frames: BTreeMap<usize, Vec<String>>,
    /// Many rules ask for these, and the patterns are slow to run.
    answered: OnceLock<Vec<Option<Request>>>,
    ranks: OnceLock<Vec<Option<usize>>>,
    error: OnceLock<Option<String>>,
    remarked: OnceLock<Vec<String>>,
}

/// A line about a call that failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FailedCall<'a> {
    pub line: &'a str,
    pub failure: CallFailure,
    pub addresses: Vec<Address>,
    /// A proxy's access log names the upstream, but also the referrer.
    pub is_in_access_log: bool,
}

/// A line on a known topic, and the parts that its pattern names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark<'a> {
    pub line: &'a str,
    pub topic: Topic,
    parts: BTreeMap<&'static str, &'a str>,
}

impl<'a> Remark<'a> {
    pub fn of(line: &'a str) -> Option<Self> {
        remark(line)
    }

    pub fn part(&self, name: &str) -> &'a str {
        self.parts.get(name).copied().unwrap_or_default()
    }

    pub fn port(&self) -> Option<u16> {
        self.part("port").parse().ok()
    }

    /// The first absolute path in the line.
    pub fn path(&self) -> Option<&'a str> {
        let mut words = self.line.split(|letter: char| letter.is_whitespace() || "'\"`(),=".contains(letter));
        let is_path = |word: &&str| word.starts_with('/') && word.len() > 1 && !word.contains(":in");
        words.find(is_path).map(|path| path.trim_end_matches([':', '.', ';']))
    }
}

/// How many lines of a log are read, and how many where stack traces have used those up.
pub const TAIL: usize = 400;
pub const LONG_TAIL: usize = 2000;

/// Whether a tail, with the times of its lines, is full and has too little but traces to count requests in.
pub fn needs_a_longer_tail(text: &str) -> bool {
    let unindented = text.lines().filter(|line| !unstamped(line).1.starts_with([' ', '\t'])).count();
    text.lines().count() >= TAIL && unindented < TAIL / 10
}

/// A line of a log, as evidence.
pub fn quote(line: &str) -> String {
    format!("log: {}", text::shorten(line, LONGEST_EVIDENCE))
}

/// A line of a log, as a part of a cause: without its time, and for logfmt, only its message and its error.
pub fn gist(line: &str) -> String {
    let line = without_stamp(line);
    let said = structured::logfmt_message(line).unwrap_or_else(|| line.into());
    text::shorten(&said, LONGEST_CAUSE)
}

/// Whether a line, taken alone, calls itself an error.
pub fn states_an_error(line: &str) -> bool {
    // Python quotes a line of code under each frame, such as `lambda error: close(error)`.
    let indented = line.strip_prefix("    ").filter(|rest| rest.starts_with(char::is_lowercase));
    if indented.is_some_and(|rest| !rest.starts_with("error")) && rank(line) == Some(OUTRIGHT - 1) {
        return false;
    }
    let flat = structured::flatten(line);
    !flat.as_deref().is_some_and(is_routine) && is_outright(flat.as_deref().unwrap_or(line))
}

fn is_routine(line: &str) -> bool {
    ["INFO ", "DEBUG ", "TRACE "].iter().any(|level| line.starts_with(level))
}

fn without_stamp(line: &str) -> &str {
    let line = line.trim_start();
    let stamp = PATTERNS.stamp.as_ref().and_then(|stamp| stamp.0.find(line));
    &line[stamp.map_or(0, |stamp| stamp.end())..]
}

/// Whether a line says that the program can do without what failed.
pub fn is_tolerated(line: &str) -> bool {
    any(&PATTERNS.tolerated, line) && !is_outright(line)
}

pub fn rejects_configuration(line: &str) -> bool {
    any(&PATTERNS.invalid_configuration, line) && !is_routine(line)
}

/// Whether a line tells of what a line break in a token or an address leads to.
pub fn suggests_padding(line: &str) -> bool {
    any(&PATTERNS.padding, line) && rank(line).is_some()
}

/// Lower is weightier.
fn rank(line: &str) -> Option<usize> {
    PATTERNS.errors.iter().position(|patterns| any(patterns, line))
}

fn is_outright(line: &str) -> bool {
    rank(line).is_some_and(|rank| rank < OUTRIGHT)
}

impl Log {
    /// A line may start with the time at which the kubelet took it.
    pub fn read(text: &str) -> Self {
        Self::of_lines(text.lines().map(unstamped))
    }

    pub fn of_lines<'a>(printed: impl Iterator<Item = (Option<Timestamp>, &'a str)>) -> Self {
        let (mut lines, mut times) = (Vec::<String>::new(), Vec::new());
        let mut frames = BTreeMap::<_, Vec<_>>::new();
        let (mut in_trace, mut is_continued) = (false, false);
        for (time, line) in printed.filter(|(_, line)| !line.is_empty()) {
            let line = &*access::without_colours(line);
            let is_indented = line.starts_with([' ', '\t']);
            let is_inner_error = || PATTERNS.errors.first().is_some_and(|causes| any(causes, line));
            in_trace = !is_continued && (any(&PATTERNS.frames, line) || (in_trace && is_indented && !is_inner_error()));
            let next = lines.len();
            match lines.last_mut() {
                Some(last) if is_continued => *last = format!("{last} {}", line.trim_start()),
                _ if in_trace => frames.entry(next).or_default().push(line.trim().to_owned()),
                _ => lines.push(structured::flatten(line).unwrap_or_else(|| line.into())),
            }
            times.resize(lines.len(), time);
            is_continued = any(&PATTERNS.continued, line);
        }
        Self { lines, times, frames, ..Self::default() }
    }

    /// The requests that it says it has answered, oldest first. With no access log, those that ended in an exception.
    pub fn requests(&self) -> Vec<(Option<Timestamp>, Request)> {
        let logged =
            self.answered().iter().zip(&self.times).filter_map(|(request, time)| Some((*time, request.clone()?)));
        if self.has_an_access_log() {
            return logged.collect();
        }
        self.lines.iter().zip(&self.times).filter_map(|(line, time)| Some((*time, Request::unhandled(line)?))).collect()
    }

    pub fn has_an_access_log(&self) -> bool {
        self.answered().iter().any(Option::is_some)
    }

    /// For each line, the request that it records.
    fn answered(&self) -> &[Option<Request>] {
        let mut access_log = AccessLog::default();
        self.answered.get_or_init(|| self.lines.iter().map(|line| access_log.read(line)).collect())
    }

    fn ranks(&self) -> &[Option<usize>] {
        self.ranks.get_or_init(|| self.lines.iter().map(|line| rank(line)).collect())
    }

    /// The request of a line that records one, and states no error besides.
    fn access_record(&self, position: usize) -> Option<&Request> {
        self.answered()[position].as_ref().filter(|_| self.ranks()[position].is_none_or(|rank| rank >= OUTRIGHT))
    }

    /// Whether what `line` complains of still holds: it was last said at `since` or later, and no success has followed.
    pub fn still_says(&self, line: &str, since: Timestamp) -> bool {
        let Some(position) = self.lines.iter().rposition(|known| known == line) else { return false };
        let is_a_recovery = |later: &String| {
            any(&PATTERNS.recoveries, later) && !PATTERNS.calls.iter().any(|(_, failure)| failure.0.is_match(later))
        };
        self.times[position].is_none_or(|time| time >= since) && !self.lines[position + 1..].iter().any(is_a_recovery)
    }

    /// Its latest error, if it ran without any until `time`, and its last words have several.
    pub fn errs_since(&self, time: Timestamp) -> Option<&str> {
        let began = self.times[self.lines.iter().position(|line| is_outright(line))?]?;
        // A full tail that begins after `time` says nothing of what came before.
        let reaches_back = self.lines.len() < LOOK_BACK || self.times.first()?.is_some_and(|first| first < time);
        self.keeps_erring().filter(|_| began >= time && reaches_back)
    }

    /// Its latest error, if its last words have several.
    pub fn keeps_erring(&self) -> Option<&str> {
        let mut errors = self.last(LAST_WORDS).into_iter().rev().filter(|line| is_outright(line));
        errors.next().filter(|_| errors.next().is_some())
    }

    /// Whether its last words come back to `topic`.
    pub fn dwells_on(&self, topic: Topic) -> bool {
        self.last(LAST_WORDS).into_iter().filter_map(remark).filter(|found| found.topic == topic).count() > 1
    }

    pub fn began(&self) -> Option<Timestamp> {
        *self.times.first()?
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// Its last lines but for those of the access log, with which probes alone would soon push out any error.
    fn last(&self, count: usize) -> Vec<&str> {
        let (mut lines, mut served) = (Vec::new(), 0);
        for (position, line) in self.lines.iter().enumerate().rev() {
            match self.access_record(position) {
                Some(request) => served += usize::from(!request.has_failed() && !request.is_from_a_monitor),
                None => lines.push(line.as_str()),
            }
            if lines.len() == count || served == SERVED_SINCE {
                break;
            }
        }
        lines.reverse();
        lines
    }

    fn tail(&self) -> &[String] {
        &self.lines[self.lines.len().saturating_sub(LAST_WORDS)..]
    }

    /// The line that best states what went wrong: the weightiest of the last words, and of those the latest.
    pub fn error(&self) -> Option<&str> {
        let best = |count, ranks| {
            let telling = self.last(count).into_iter().rev().filter(|line| !any(&PATTERNS.closing, line));
            let ranked = telling.filter_map(|line| Some((rank(line)?, line)));
            ranked.filter(|(rank, _)| *rank < ranks).min_by_key(|(rank, _)| *rank).map(|(_, line)| line)
        };
        let find = || {
            best(LAST_WORDS, OUTRIGHT).or_else(|| best(LAST_WORDS, usize::MAX)).or_else(|| best(LOOK_BACK, OUTRIGHT))
        };
        self.error.get_or_init(|| find().map(str::to_owned)).as_deref()
    }

    /// The error, or where no line reads like one, the last that it said.
    pub fn last_words(&self) -> Option<&str> {
        self.error().or_else(|| self.last(LAST_WORDS).into_iter().rfind(|line| !any(&PATTERNS.closing, line)))
    }

    /// What follows "exited with code 1" in a cause.
    pub fn exit_reason(&self) -> Option<String> {
        let Some(error) = self.error() else {
            return Some(format!(", after it logged: {}", gist(self.last_words()?)));
        };
        let position = self.lines.iter().rposition(|line| line == error)?;
        let detail = self.lines.get(position + 1).filter(|_| error.ends_with(':'));
        Some(format!(": {}{}", gist(error), detail.map(|line| format!(" {}", gist(line))).unwrap_or_default()))
    }

    /// Whether the error is one that nothing outside its pod accounts for.
    pub fn blames_itself(&self) -> bool {
        self.error().is_some_and(|line| any(&PATTERNS.bugs, line) || remark(line).is_some())
            || self.last_words().and_then(remark).is_some_and(|remark| remark.topic == Topic::Variable)
    }

    /// The error without its time, which is the same in every pod that has it.
    pub fn headline(&self) -> Option<&str> {
        self.error().map(without_stamp)
    }

    /// The end of the log, with the error, and a line that is repeated only once.
    pub fn excerpt(&self) -> Vec<&str> {
        self.with_the_error(self.tail().iter().map(String::as_str).collect())
    }

    fn with_the_error<'a>(&'a self, last: Vec<&'a str>) -> Vec<&'a str> {
        let earlier = self.error().filter(|error| !last.contains(error));
        let mut lines = Vec::new();
        for line in earlier.into_iter().chain(last) {
            lines.retain(|known| *known != line);
            lines.push(line);
        }
        lines
    }

    /// The same, but only the error where a long shutdown has followed it.
    pub fn up_to_the_error(&self) -> Vec<&str> {
        let is_buried = |error: &&str| !self.tail().iter().any(|line| line == error);
        self.error().filter(is_buried).map_or_else(|| self.excerpt(), |error| vec![error])
    }

    /// Those of its last words that tell of a failed call, newest first, and then what a proxy's access log tells.
    pub fn failed_calls(&self) -> Vec<FailedCall<'_>> {
        let said = self.with_the_error(self.last(LAST_WORDS)).into_iter().rev().filter_map(failed_call);
        let recent = (0..self.lines.len()).rev().take(SERVED_SINCE);
        let passed_on = recent.filter_map(|position| {
            let failure = match self.access_record(position).filter(|request| request.has_failed())?.status {
                502 => CallFailure::Other,
                504 => CallFailure::Timeout,
                _ => CallFailure::Answer,
            };
            let line = &self.lines[position];
            Some(FailedCall { line, failure, addresses: addresses_in(line), is_in_access_log: true })
        });
        said.chain(passed_on.filter(|call| !call.addresses.is_empty()).take(LAST_WORDS)).collect()
    }

    /// What its last words tell, newest first.
    pub fn remarks(&self) -> Vec<Remark<'_>> {
        let find = || {
            let lines = self.with_the_error(self.last(LAST_WORDS)).into_iter().rev();
            lines.filter(|line| remark(line).is_some()).map(str::to_owned).collect()
        };
        self.remarked.get_or_init(find).iter().filter_map(|line| remark(line)).collect()
    }

    /// Where the program said that it listens, however long ago.
    pub fn listeners(&self) -> Vec<Remark<'_>> {
        self.lines.iter().filter_map(|line| remark(line)).filter(|found| found.topic == Topic::Listening).collect()
    }
}

fn unstamped(line: &str) -> (Option<Timestamp>, &str) {
    let stamped = line.split_once(' ').and_then(|(time, rest)| Some((time.parse().ok()?, rest)));
    stamped.map_or((None, line.trim_end()), |(time, rest)| (Some(time), rest.trim_end()))
}

fn failed_call(line: &str) -> Option<FailedCall<'_>> {
    let addresses = addresses_in(line);
    let known = PATTERNS.calls.iter().find(|(_, pattern)| pattern.0.is_match(line)).map(|(failure, _)| *failure);
    let is_named =
        || rank(line).is_some() && !addresses.is_empty() && remark(line).is_none() && !any(&PATTERNS.bugs, line);
    let failure = known.or_else(|| is_named().then_some(CallFailure::Named))?;
    Some(FailedCall { line, failure, addresses, is_in_access_log: false })
}

fn remark(line: &str) -> Option<Remark<'_>> {
    let (topic, pattern) = PATTERNS.remarks.iter().find(|(_, pattern)| pattern.0.is_match(line))?;
    let found = pattern.0.captures(line)?;
    let parts = pattern.0.capture_names().flatten().filter_map(|name| Some((name, found.name(name)?.as_str())));
    Some(Remark { line, topic: *topic, parts: parts.collect() })
}

fn addresses_in(line: &str) -> Vec<Address> {
    let by_phrase = PATTERNS.hosts.iter().filter_map(|pattern| {
        let found = pattern.0.captures(line)?;
        Some(Address::new(found.name("host")?.as_str(), found.name("port").and_then(|port| port.as_str().parse().ok())))
    });
    // Port 53 is the name server that was asked.
    let mut all: Vec<_> = Address::all_in(line).into_iter().chain(by_phrase).filter(|at| at.port != Some(53)).collect();
    all.sort_by_key(|address| address.port.is_none());
    let mut hosts = std::collections::HashSet::new();
    all.retain(|address| hosts.insert(address.host.clone()));
    all
}

#[cfg(test)]
mod tests;
