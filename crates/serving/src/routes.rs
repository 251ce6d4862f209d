//! How each route did before the deploy, which tells a release that turns its users away from a caller's mistake.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::activity::{Class, Outcome};

/// A route is turned away once this share of its requests is, and this many.
const MOSTLY: f64 = 0.8;
const SEVERAL: usize = 3;
/// Routes with less of the traffic may have been retired on purpose.
const MUCH_OF_THE_TRAFFIC: f64 = 0.25;
/// By this a program says that it has.
const GONE: u16 = 410;

pub(crate) struct Routes<'a> {
    /// These are left out on both sides, so that more calls to them are not taken for more failures.
    pub broken: HashSet<String>,
    pub good: HashSet<String>,
    seen: HashSet<String>,
    /// Those that other workloads answered well.
    elsewhere: &'a HashSet<String>,
    served_pages: bool,
}

/// The answers that are no 5xx, and are failures all the same.
#[derive(Default)]
pub(crate) struct Lost {
    refused: HashSet<String>,
    is_all_redirected: bool,
}

impl Lost {
    pub fn covers(&self, outcome: &Outcome) -> bool {
        (outcome.class == Class::Refused && self.refused.contains(&outcome.route))
            || (self.is_all_redirected && is_a_redirect(outcome))
    }
}

fn is_a_redirect(outcome: &Outcome) -> bool {
    matches!(outcome.status, 301..=303 | 307 | 308)
}

fn is_most(part: usize, whole: usize) -> bool {
    part >= SEVERAL && part as f64 >= MOSTLY * whole as f64
}

impl<'a> Routes<'a> {
    pub fn of(baseline: &[Outcome], elsewhere: &'a HashSet<String>) -> Self {
        let mut counts = HashMap::<_, [usize; 3]>::new();
        for outcome in baseline.iter().filter(|outcome| !outcome.route.is_empty()) {
            counts.entry(&outcome.route).or_default()[outcome.class as usize] += 1;
        }
        let those = |holds: fn([usize; 3]) -> bool| {
            counts.iter().filter(|(_, counts)| holds(**counts)).map(|(route, _)| (*route).clone()).collect()
        };
        let pages = baseline.iter().filter(|outcome| (200..300).contains(&outcome.status)).count();
        Self {
            broken: those(|[good, refused, failed]| failed >= SEVERAL && failed > good + refused),
            good: those(|[good, refused, failed]| good >= SEVERAL && good >= 9 * (refused + failed)),
            seen: those(|_| true),
            elsewhere,
            served_pages: pages >= SEVERAL && pages * 2 > baseline.len(),
        }
    }

    fn was_served(&self, route: &str) -> bool {
        self.good.contains(route) || (!self.seen.contains(route) && self.elsewhere.contains(route))
    }

    /// Those that were served, and of which most requests in `since` are refused. Each with the status that it gets.
    pub fn refused<'o>(&self, since: &[&'o Outcome]) -> BTreeMap<&'o str, u16> {
        let mut by_route = BTreeMap::<&str, Vec<&Outcome>>::new();
        for outcome in since.iter().filter(|outcome| self.was_served(&outcome.route)) {
            by_route.entry(&outcome.route).or_default().push(outcome);
        }
        let mut routes = BTreeMap::new();
        for (route, outcomes) in by_route {
            // What it served before the change took effect says nothing about now.
            let later = outcomes.iter().skip_while(|outcome| outcome.class != Class::Refused);
            let refusals: Vec<_> =
                later.clone().filter(|own| own.class == Class::Refused && own.status != GONE).collect();
            if let Some(last) = refusals.last().filter(|_| is_most(refusals.len(), later.count())) {
                routes.insert(route, last.status);
            }
        }
        routes
    }

    pub fn lost(&self, since: &[&Outcome]) -> Lost {
        let known: Vec<_> = since.iter().filter(|outcome| self.was_served(&outcome.route)).collect();
        let refusals = || known.iter().filter(|outcome| outcome.class == Class::Refused);
        let routes = self.refused(since);
        let on_those = refusals().filter(|outcome| routes.contains_key(outcome.route.as_str())).count();
        let later = known
            .iter()
            .skip_while(|outcome| !routes.contains_key(outcome.route.as_str()) || outcome.class != Class::Refused);
        let refused = if is_most(refusals().count(), known.len()) {
            refusals().map(|outcome| outcome.route.clone()).collect()
        } else if on_those as f64 >= MUCH_OF_THE_TRAFFIC * later.count() as f64 {
            routes.into_keys().map(str::to_owned).collect()
        } else {
            HashSet::new()
        };
        // A caller who follows a redirect to a page that works brings as many successes as redirects.
        let redirects = since.iter().filter(|outcome| is_a_redirect(outcome)).count();
        Lost { refused, is_all_redirected: self.served_pages && is_most(redirects, since.len()) }
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    /// Ten rounds of one request to each route.
    fn rounds(answers: &[(&str, u16)]) -> Vec<Outcome> {
        let outcome = |(route, status): &(&str, u16)| {
            let class = match status {
                500.. => Class::Failed,
                400.. => Class::Refused,
                _ => Class::Good,
            };
            Outcome { time: Timestamp::UNIX_EPOCH, route: (*route).into(), status: *status, class }
        };
        answers.iter().cycle().take(answers.len() * 10).map(outcome).collect()
    }

    #[test]
    fn a_route_is_broken_only_once_it_has_failed_several_times() {
        let mut baseline = rounds(&[("/legacy", 500)]);
        baseline.extend(rounds(&[("/red-shoes", 500)]).pop());
        assert_eq!(Vec::from_iter(Routes::of(&baseline, &HashSet::new()).broken), ["/legacy"]);
    }

    #[test]
    fn refusals_and_redirects_are_failures_only_where_much_that_was_served_gets_them() {
        let before = rounds(&[("/", 200), ("/a", 200), ("/b", 200), ("/wp-login", 404)]);
        let elsewhere = HashSet::from(["/api".to_owned(), "/wp-login".to_owned()]);
        let (page, refused) = (("/", 200), ("/a", 401));
        for (name, answers, failures) in [
            ("a third of the traffic", &[page, refused, ("/b", 200)][..], 10),
            ("a sixth", &[page, page, page, page, page, refused], 0),
            ("retired", &[page, ("/a", 410)], 0),
            ("some callers' mistakes", &[page, refused, ("/a", 200)], 0),
            ("a scanner", &[page, ("/wp-login", 404), ("/.env", 404), ("/.git", 404)], 0),
            ("sent to the wrong workload", &[page, ("/api", 404)], 10),
            ("a redirect loop", &[("/", 301), ("/a", 301)], 20),
            ("moved", &[("/", 301), ("/home", 200)], 0),
        ] {
            let since = rounds(answers);
            let lost = Routes::of(&before, &elsewhere).lost(&Vec::from_iter(&since));
            assert_eq!(since.iter().filter(|outcome| lost.covers(outcome)).count(), failures, "{name}");
        }
    }
}
