//! Reads a log as an engineer would: past the stack traces, to the line that states the error.

mod access;
mod errors;
mod patterns;
mod structured;

use std::{collections::BTreeMap, sync::OnceLock};

pub use access::Request;
pub use errors::{LoggedError, names_a_fallback, shape};
use jiff::Timestamp;
pub use patterns::{CallFailure, Topic};
use patterns::{PATTERNS, any};

use crate::Address;

/// How far back the last words of a program reach, and how far a plain error is looked for beyond them.
const LAST_WORDS: usize = 12;
const LOOK_BACK: usize = 60;
/// Of the ranks of errors, those that say outright that they are one.
const OUTRIGHT: usize = 3;

/// The lines of a log that say something, oldest first.
#[derive(Clone, Debug, Default)]
pub struct Log {
    lines: Vec<String>,
    /// When each was written, where the kubelet has said so.
    times: Vec<Option<Timestamp>>,
    /// The lines of stack traces, by the position of the line that follows them.
    frames: BTreeMap<usize, Vec<String>>,
    /// Many rules ask for these two, and the patterns are slow to run.
    error: OnceLock<Option<String>>,
    remarked: OnceLock<Vec<String>>,
}

/// A line about a call that failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FailedCall<'a> {
    pub line: &'a str,
    pub failure: CallFailure,
    pub addresses: Vec<Address>,
}

/// A line on a known topic, and the parts that its pattern names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark<'a> {
    pub line: &'a str,
    pub topic: Topic,
    parts: BTreeMap<&'static str, &'a str>,
}

impl<'a> Remark<'a> {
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

/// Whether a line, taken alone, calls itself an error.
pub fn states_an_error(line: &str) -> bool {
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
        let all = |read: fn(&str) -> Option<Request>| {
            self.lines.iter().zip(&self.times).filter_map(|(line, time)| Some((*time, read(line)?))).collect::<Vec<_>>()
        };
        let logged = all(Request::logged);
        if logged.is_empty() { all(Request::unhandled) } else { logged }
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
        let mut errors = self.last(LAST_WORDS).iter().rev().filter(|line| is_outright(line));
        errors.next().filter(|_| errors.next().is_some()).map(String::as_str)
    }

    /// Whether its last words come back to `topic`.
    pub fn dwells_on(&self, topic: Topic) -> bool {
        self.last(LAST_WORDS).iter().filter_map(|line| remark(line)).filter(|found| found.topic == topic).count() > 1
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    fn last(&self, count: usize) -> &[String] {
        &self.lines[self.lines.len().saturating_sub(count)..]
    }

    /// The line that best states what went wrong: the weightiest of the last words, and of those the latest.
    pub fn error(&self) -> Option<&str> {
        let best = |count, ranks| {
            let ranked = self.last(count).iter().rev().filter_map(|line| Some((rank(line)?, line.as_str())));
            ranked.filter(|(rank, _)| *rank < ranks).min_by_key(|(rank, _)| *rank).map(|(_, line)| line)
        };
        let find = || {
            best(LAST_WORDS, OUTRIGHT).or_else(|| best(LAST_WORDS, usize::MAX)).or_else(|| best(LOOK_BACK, OUTRIGHT))
        };
        self.error.get_or_init(|| find().map(str::to_owned)).as_deref()
    }

    /// Whether the error is one that nothing outside its pod accounts for.
    pub fn blames_itself(&self) -> bool {
        self.error().is_some_and(|line| any(&PATTERNS.bugs, line) || remark(line).is_some())
    }

    /// The error without its time, which is the same in every pod that has it.
    pub fn headline(&self) -> Option<&str> {
        self.error().map(without_stamp)
    }

    /// The last words, with the error among them, and a line that is repeated only once.
    pub fn excerpt(&self) -> Vec<&str> {
        let last = self.last(LAST_WORDS).iter().map(String::as_str);
        let earlier = self.error().filter(|error| !last.clone().any(|line| line == *error));
        let mut lines = Vec::new();
        for line in earlier.into_iter().chain(last) {
            lines.retain(|known| *known != line);
            lines.push(line);
        }
        lines
    }

    /// The same, but only the error where a long shutdown has followed it.
    pub fn up_to_the_error(&self) -> Vec<&str> {
        let is_buried = |error: &&str| !self.last(LAST_WORDS).iter().any(|line| line == error);
        self.error().filter(is_buried).map_or_else(|| self.excerpt(), |error| vec![error])
    }

    /// The lines of [`Self::excerpt`] that tell of a failed call, newest first.
    pub fn failed_calls(&self) -> Vec<FailedCall<'_>> {
        let failed = |line| {
            let addresses = addresses_in(line);
            let known =
                PATTERNS.calls.iter().find(|(_, pattern)| pattern.0.is_match(line)).map(|(failure, _)| *failure);
            let is_named = || {
                rank(line).is_some() && !addresses.is_empty() && remark(line).is_none() && !any(&PATTERNS.bugs, line)
            };
            let failure = known.or_else(|| is_named().then_some(CallFailure::Named))?;
            Some(FailedCall { line, failure, addresses })
        };
        self.excerpt().into_iter().rev().filter_map(failed).collect()
    }

    /// What the lines of [`Self::excerpt`] tell, newest first.
    pub fn remarks(&self) -> Vec<Remark<'_>> {
        let find = || self.excerpt().into_iter().rev().filter_map(remark).map(|found| found.line.to_owned()).collect();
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
