//! How far back a PromQL query looks.

use std::{sync::LazyLock, time::Duration};

use ashore_syntax::pattern;
use regex::{Captures, Regex};

/// A string is matched too, so that what looks like a range within one is passed over.
static RANGE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`|\[ *(?<length>(?:[0-9]+(?:ms|[smhdwy]))+) *(?<step>:[^\]]*)?\]"#,
    )
});
static PART: LazyLock<Regex> = LazyLock::new(|| pattern("([0-9]+)(ms|[smhdwy])"));

fn length(range: &Captures) -> Option<Duration> {
    let seconds = |part: Captures| {
        let unit = [("s", 1), ("m", 60), ("h", 3600), ("d", 86_400), ("w", 604_800), ("y", 31_536_000)];
        let (_, unit) = unit.into_iter().find(|(name, _)| *name == &part[2])?;
        Some(part[1].parse::<u64>().ok()?.saturating_mul(unit))
    };
    let parts = PART.captures_iter(range.name("length")?.as_str());
    Some(Duration::from_secs(parts.filter_map(seconds).fold(0, u64::saturating_add)))
}

pub(crate) fn longest(query: &str) -> Option<Duration> {
    RANGE.captures_iter(query).filter_map(|range| length(&range)).max()
}

/// The same query, with no range longer than `most`.
pub(crate) fn at_most(query: &str, most: Duration) -> String {
    let shortened = |range: &Captures| match length(range) {
        Some(own) if own > most => {
            format!("[{}s{}]", most.as_secs().max(1), range.name("step").map_or("", |step| step.as_str()))
        }
        _ => range[0].to_owned(),
    };
    RANGE.replace_all(query, shortened).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_ranges_that_are_too_long_are_shortened() {
        let query = r#"rate(a{b=~"[5m]"}[1h30m]) / rate(c[30s]) + max_over_time(d[5m:10s])"#;
        assert_eq!(longest(query), Some(Duration::from_secs(5400)));
        let shortened = r#"rate(a{b=~"[5m]"}[70s]) / rate(c[30s]) + max_over_time(d[70s:10s])"#;
        assert_eq!(at_most(query, Duration::from_secs(70)), shortened);
        assert_eq!(longest(r#"up{code=~"5[0-9]+"}"#), None);
    }
}
