//! Ranges of versions as Helm, Flux and Argo CD write them.

use semver::{Version, VersionReq};

/// The highest of `names` that is a version within `range`.
pub(super) fn highest<'a>(names: impl IntoIterator<Item = &'a str>, range: &str) -> Option<&'a str> {
    let alternatives: Vec<_> = range.split("||").filter_map(Range::parse).collect();
    let versions =
        names.into_iter().filter_map(|name| Some((Version::parse(name.trim_start_matches('v')).ok()?, name)));
    versions.filter(|(version, _)| alternatives.iter().any(|own| own.contains(version))).max().map(|(_, name)| name)
}

struct Range {
    wanted: VersionReq,
    /// By `!=`, which Cargo's dialect lacks.
    excluded: Vec<VersionReq>,
}

impl Range {
    fn parse(text: &str) -> Option<Self> {
        let text = match text.split_once(" - ") {
            Some((lowest, highest)) => format!(">={lowest} <={highest}"),
            None => text.to_owned(),
        };
        let (mut wanted, mut excluded, mut operator) = (Vec::new(), Vec::new(), String::new());
        for word in text.split([' ', ',']) {
            let version = word.trim_start_matches(['<', '>', '=', '!', '~', '^']);
            operator += &word[..word.len() - version.len()];
            let version = version.trim_start_matches('v');
            if version.is_empty() {
                continue;
            }
            match std::mem::take(&mut operator).as_str() {
                _ if matches!(version, "*" | "x" | "X") => {}
                "!=" => excluded.push(VersionReq::parse(&format!("={version}")).ok()?),
                "~>" => wanted.push(format!("~{version}")),
                // Cargo would read a bare `1.2` as `^1.2`.
                "" => wanted.push(format!("={version}")),
                operator => wanted.push(format!("{operator}{version}")),
            }
        }
        let wanted = if wanted.is_empty() { VersionReq::STAR } else { VersionReq::parse(&wanted.join(",")).ok()? };
        Some(Self { wanted, excluded })
    }

    fn contains(&self, version: &Version) -> bool {
        self.wanted.matches(version) && !self.excluded.iter().any(|own| own.matches(version))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_chooses_what_helm_would() {
        let names = ["1.0.0-dev", "1.2.0", "v1.2.7", "1.3.0", "1.4.2", "1.9.0", "2.0.0", "2.1.0-rc.1"];
        for (range, expected) in [
            ("1.2", Some("v1.2.7")),
            ("1.2.x", Some("v1.2.7")),
            ("1.x.x", Some("1.9.0")),
            ("v1.2.0", Some("1.2.0")),
            ("1.2 - 1.4", Some("1.4.2")),
            ("~>1.2", Some("v1.2.7")),
            (">= 1.2.0, < 1.4.0, != 1.3.0", Some("v1.2.7")),
            ("1.0.0-dev", Some("1.0.0-dev")),
            ("*", Some("2.0.0")),
            ("^3 || ~1.3", Some("1.3.0")),
            ("latest", None),
        ] {
            assert_eq!(highest(names, range), expected, "{range}");
        }
    }
}
