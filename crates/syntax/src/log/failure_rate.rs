//! Whether a program's requests fail now, as against a few that always do, or a burst that is over.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;

use super::Request;

/// A healthy program may fail this share of its requests.
const BACKGROUND: f64 = 0.05;
/// The log of the likelihood ratio against that background. Three failures of three reach it, and two do not.
const SIGNIFICANT: f64 = 7.0;
/// However sure it is, a smaller share is no outage.
const LEAST_SHARE: f64 = 0.2;
/// Where earlier requests went well, fewer failures are a blip.
const LEAST_AFTER_SUCCESS: usize = 5;
/// Failures are over once the successes since would be this unlikely otherwise.
const UNLIKELY: f64 = 0.01;
/// Successes on other routes say little, so it takes this many.
const LEAST_ON_OTHER_ROUTES: usize = 10;

pub(super) type Timed = (Option<Timestamp>, Request);

/// The latest requests, of which too many have failed.
pub(super) struct Outage<'a>(&'a [Timed]);

impl<'a> Outage<'a> {
    /// `requests` are oldest first. Of all the times at which the trouble may have begun, it takes the likeliest.
    pub fn among(requests: &'a [Timed]) -> Option<Self> {
        let (mut failed, mut best) = (0, None);
        for (start, (_, request)) in requests.iter().enumerate().rev() {
            failed += usize::from(request.has_failed());
            let score = surprise(failed, requests.len() - start);
            if score >= best.map_or(SIGNIFICANT, |(_, best)| best) && (failed >= LEAST_AFTER_SUCCESS || start == 0) {
                best = Some((start, score));
            }
        }
        Some(Self(&requests[best?.0..])).filter(|outage| !outage.is_over())
    }

    pub fn total(&self) -> usize {
        self.0.len()
    }

    pub fn began(&self) -> Option<Timestamp> {
        self.0.first()?.0
    }

    pub fn failures(&self) -> impl Iterator<Item = &'a Request> {
        self.0.iter().map(|(_, request)| request).filter(|request| request.has_failed())
    }

    /// `GET /orders with 500 (14)`, the commonest first.
    pub fn routes(&self) -> Vec<String> {
        let mut counts = BTreeMap::<_, usize>::new();
        for request in self.failures() {
            *counts.entry((request.route(), request.status)).or_default() += 1;
        }
        let mut counts = Vec::from_iter(counts);
        counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        counts.into_iter().map(|((route, status), count)| format!("{route} with {status} ({count})")).collect()
    }

    fn is_over(&self) -> bool {
        let routes: HashSet<_> = self.failures().map(Request::route).collect();
        let all = || self.0.iter().map(|(_, request)| request);
        has_recovered(all().filter(|request| routes.contains(&request.route())).collect(), 2)
            || has_recovered(all().collect(), LEAST_ON_OTHER_ROUTES)
    }
}

fn surprise(failed: usize, total: usize) -> f64 {
    let share = failed as f64 / total as f64;
    if share < LEAST_SHARE {
        return 0.0;
    }
    let term = |seen: f64, expected: f64| if seen > 0.0 { seen * (seen / expected).ln() } else { 0.0 };
    total as f64 * (term(share, BACKGROUND) + term(1.0 - share, 1.0 - BACKGROUND))
}

fn has_recovered(requests: Vec<&Request>, least: usize) -> bool {
    let since = requests.iter().rev().take_while(|request| !request.has_failed()).count();
    let failed = requests.iter().filter(|request| request.has_failed()).count();
    let chance_of_success = 1.0 - failed as f64 / (requests.len() - since + 1) as f64;
    since >= least && chance_of_success.powf(since as f64) < UNLIKELY
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_is_many_failures_that_go_on() {
        // `x` fails and `.` succeeds on one route, and `o` succeeds on another.
        let cases: [(String, _); _] = [
            ("xxx".into(), Some((3, 3))),
            ("xx".into(), None),
            (".".repeat(200) + "xxx", None),
            (".".repeat(200) + "xxxxxx", Some((6, 6))),
            ("xoo".repeat(10), Some((10, 30))),
            ("x.".repeat(10), Some((10, 20))),
            (("x".to_owned() + &".".repeat(19)).repeat(20) + "x", None),
            (("x".to_owned() + &".".repeat(9)).repeat(40), None),
            ("x".repeat(30) + "...", None),
            ("x".repeat(30) + "ooo", Some((30, 33))),
            ("x".repeat(30) + &"o".repeat(12), None),
        ];
        for (outcomes, expected) in cases {
            assert_eq!(judge(&outcomes), expected, "{outcomes}");
        }
    }

    #[test]
    fn a_few_percent_at_random_is_seldom_an_outage_and_a_third_nearly_always() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut alarms = |percent| {
            let mut outcomes =
                || (0..200).map(|_| if random.u8(..100) < percent { 'x' } else { '.' }).collect::<String>();
            (0..2000).filter(|_| judge(&outcomes()).is_some()).count()
        };
        let counts = [3, 5, 33].map(&mut alarms);
        assert!(counts[0] <= 2 && counts[1] <= 10 && counts[2] >= 1960, "{counts:?}");
    }

    fn judge(outcomes: &str) -> Option<(usize, usize)> {
        let request = |mark| Request {
            method: "GET".into(),
            path: if mark == 'o' { "/b" } else { "/a" }.into(),
            status: if mark == 'x' { 500 } else { 200 },
            is_from_a_monitor: false,
        };
        let requests: Vec<_> = outcomes.chars().map(|mark| (None, request(mark))).collect();
        Outage::among(&requests).map(|outage| (outage.failures().count(), outage.total()))
    }
}
