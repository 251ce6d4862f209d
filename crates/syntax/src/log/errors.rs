//! Every error of a log, with its trace, and in a form by which two of a kind are known.

use jiff::Timestamp;

use super::{Log, OUTRIGHT, PATTERNS, any, is_routine, rank, without_stamp};

const TRACE_LINES: usize = 4;
const SHAPE_WORDS: usize = 24;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoggedError {
    pub time: Option<Timestamp>,
    /// Without its time.
    pub line: String,
    /// Lower is weightier: an exception says more than the line that announces it.
    pub rank: usize,
    /// The frames nearest to the fault, those of the program itself if it has any.
    pub trace: Vec<String>,
}

impl LoggedError {
    /// The line with its numbers and identifiers taken out.
    pub fn shape(&self) -> String {
        shape(&self.line)
    }

    /// What to do about it, in a container of `image`.
    pub fn advice(&self, image: &str) -> String {
        let frames = [(usize::from(!is_pythons(&self.trace)), self.trace.clone())].into();
        let log = Log { lines: vec![self.line.clone()], times: vec![self.time], frames, ..Log::default() };
        super::advice(&log, Some(&self.line), image)
    }

    /// Whether it is an exception of the program's own making, and not a call that has failed.
    pub fn is_a_bug(&self) -> bool {
        let is_a_failed_call = PATTERNS.calls.iter().any(|(_, pattern)| pattern.0.is_match(&self.line));
        !self.trace.is_empty() && any(&PATTERNS.bugs, &self.line) && !is_a_failed_call
    }
}

impl Log {
    /// The lines that call themselves errors, oldest first.
    pub fn errors(&self) -> Vec<LoggedError> {
        let error = |(position, line): (usize, &String)| {
            let rank = rank(line).filter(|rank| *rank < OUTRIGHT && !is_routine(line))?;
            Some(LoggedError {
                time: self.times[position],
                line: without_stamp(line).into(),
                rank,
                trace: self.trace(position),
            })
        };
        self.lines.iter().enumerate().filter_map(error).collect()
    }

    /// The lines in which the program rejects a part of its own configuration, without their times.
    pub fn invalid_configuration(&self) -> Vec<&str> {
        let rejects = |line: &&String| any(&PATTERNS.invalid_configuration, line) && !is_routine(line);
        self.lines.iter().filter(rejects).map(|line| without_stamp(line)).collect()
    }

    /// Python prints its frames before the error, the innermost last. The others print them after it, the innermost first.
    fn trace(&self, position: usize) -> Vec<String> {
        let before = |position| self.frames.get(&position).map_or(&[][..], Vec::as_slice);
        let is_innermost_last = is_pythons(before(position));
        let frames = match before(position + 1) {
            _ if is_innermost_last => before(position),
            after if is_pythons(after) => &[],
            after => after,
        };
        let placed = || frames.iter().filter(|frame| frame.starts_with("File \"") || !is_innermost_last);
        let mut chosen: Vec<_> = placed().filter(|frame| !any(&PATTERNS.library_frames, frame)).cloned().collect();
        if chosen.is_empty() {
            chosen = placed().cloned().collect();
        }
        if is_innermost_last {
            chosen.drain(..chosen.len().saturating_sub(TRACE_LINES));
        }
        chosen.truncate(TRACE_LINES);
        chosen
    }
}

fn is_pythons(frames: &[String]) -> bool {
    frames.iter().any(|frame| frame.starts_with("File \""))
}

/// Whether a line says that the program goes on with something else in place of what failed.
pub fn names_a_fallback(line: &str) -> bool {
    any(&PATTERNS.tolerated, line) || crate::says(line, &["default"])
}

/// What is left of a line once all that varies from one time to the next is taken out.
pub fn shape(line: &str) -> String {
    let words = line.split(|letter: char| letter.is_whitespace() || "=,;:()[]{}\"'".contains(letter));
    let varies = |word: &str| word.contains(|letter: char| letter.is_ascii_digit() || "/@".contains(letter));
    words.filter(|word| !word.is_empty() && !varies(word)).take(SHAPE_WORDS).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pythons_error_gets_the_programs_own_frames_from_before_it() {
        let log = Log::read(
            "[2027-01-02 05:00:00,000] ERROR in app: Exception on /orders [GET]\nTraceback (most recent call last):\n  \
             File \"/usr/lib/python3/dist-packages/flask/app.py\", line 2525, in wsgi_app\n    response = self.run()\n  \
             File \"/app/shop.py\", line 21, in query\n    cursor.execute(sql)\n\
             psycopg2.errors.UndefinedTable: relation \"orders\" does not exist\n",
        );
        let [announcement, error] = log.errors().try_into().unwrap();
        assert_eq!(
            (announcement.line.as_str(), announcement.trace.len()),
            ("ERROR in app: Exception on /orders [GET]", 0)
        );
        assert!(error.rank < announcement.rank);
        assert_eq!(error.trace, ["File \"/app/shop.py\", line 21, in query"]);
    }

    #[test]
    fn nodes_error_gets_the_frames_after_it() {
        let log = Log::read(
            "TypeError: a is not a function\n    at price (/app/a.js:3:9)\n    at Server.emit (node:events:517:28)\n",
        );
        assert_eq!(log.errors()[0].trace, ["at price (/app/a.js:3:9)"]);
    }

    #[test]
    fn two_of_a_kind_have_one_shape() {
        assert_eq!(
            shape("order 17 of a@b.c failed at /x/9f: no stock"),
            shape("order 9 of d@e.f failed at /y: no stock")
        );
        assert_ne!(shape("KeyError: 'price'"), shape("KeyError: 'name'"));
    }
}
