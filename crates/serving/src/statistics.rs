//! When a share of failed requests is clearly higher than another.

use ashore_report::Tally;

/// The logarithm of a likelihood ratio. By chance alone, one look reaches this about once in 10,000 times.
pub(crate) const STRONG: f64 = 7.0;
/// Enough to go on watching.
pub(crate) const WEAK: f64 = 3.5;
const FEWEST_FAILURES: u64 = 3;
/// A smaller rise is not worth failing a deploy for, however sure it is.
const LEAST_RISE: f64 = 0.03;

/// How strongly the counts speak for `now` failing more often than `before`. Zero if the difference is too small to matter.
pub(crate) fn evidence(now: Tally, before: Tally) -> f64 {
    let (share, earlier) = (now.share(), before.share());
    // Twice as many fail, or where many did before, half as many succeed.
    let matters = share >= earlier + LEAST_RISE && (share >= 2.0 * earlier || 1.0 - share <= (1.0 - earlier) / 2.0);
    if !matters || now.failed < FEWEST_FAILURES {
        return 0.0;
    }
    let pooled = (now + before).share();
    likelihood(now, share) + likelihood(before, earlier) - likelihood(now + before, pooled)
}

/// Whether `now` fits the share of `before` far better than half of the rise that was `suspected`.
pub(crate) fn is_back_to_normal(now: Tally, before: Tally, suspected: Tally) -> bool {
    let normal = (before.failed as f64 + 0.5) / (before.total as f64 + 1.0);
    let raised = normal.midpoint(suspected.share());
    raised <= normal || likelihood(now, normal) - likelihood(now, raised) >= WEAK
}

fn likelihood(tally: Tally, share: f64) -> f64 {
    let term = |count: u64, share: f64| if count == 0 { 0.0 } else { count as f64 * share.ln() };
    term(tally.failed, share) + term(tally.total - tally.failed, 1.0 - share)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_needs_a_handful_of_requests_and_a_small_rise_needs_many() {
        for (now, before, is_strong) in [
            ((3, 3), (0, 200), true),
            ((2, 2), (0, 200), false),
            ((3, 60), (0, 200), false),
            ((15, 300), (0, 200), true),
            ((200, 10_000), (0, 10_000), false),
            ((1500, 10_000), (1000, 10_000), false),
            ((100, 100), (60, 100), true),
            ((0, 100), (100, 100), false),
        ] {
            let tally = |(failed, total)| Tally { failed, total };
            assert_eq!(evidence(tally(now), tally(before)) >= STRONG, is_strong, "{now:?} after {before:?}");
        }
    }
}
