//! Why Helm failed, from its own words.

use std::sync::LazyLock;

use ashore_manifest::{ChartSources, read_documents};
use ashore_report::{Code, Failure, Finding, GroupKind, Location, ObjectKey};
use ashore_system::ProgramError;
use regex::Regex;

static TEMPLATE: LazyLock<Regex> =
    LazyLock::new(|| ashore_syntax::pattern(r"([\w.-]+/(?:charts|templates)/[^\s:()\x22]+)(?::(\d+))?"));

static UNMAPPED: LazyLock<Regex> = LazyLock::new(|| {
    ashore_syntax::pattern(
        r#"(?:name: "([^"]*)" namespace: "([^"]*)" from "[^"]*": )?no matches for kind "([^"]+)" in version "(?:([^"/]+)/)?"#,
    )
});

pub(crate) const UNKNOWN_KIND: &str = "no matches for kind";

/// A phrase of Helm's, its code, and the fix.
const KNOWN: [(&str, Code, &str); 4] = [
    (
        "invalid ownership metadata",
        Code::OwnedElsewhere,
        "rename the object, or pass --adopt to take it (Helm 3.17 or later)",
    ),
    (UNKNOWN_KIND, Code::UnknownKind, "install its CRD first, or correct its apiVersion"),
    ("is forbidden: User", Code::Forbidden, "ask for the permission named above"),
    ("missing in charts/ directory", Code::ProgramFailed, "pass --dependency-update"),
];

/// The first object whose kind the cluster does not have.
fn unmapped_object(said: &str) -> Option<ObjectKey> {
    let found = UNMAPPED.captures(said)?;
    let [name, namespace, kind, group] = [1, 2, 3, 4].map(|index| found.get(index).map_or("", |part| part.as_str()));
    Some(GroupKind::new(group, kind).named(namespace, name))
}

pub(crate) fn explain(error: &ProgramError, release: &impl std::fmt::Display, sources: &ChartSources) -> Failure {
    let mut finding =
        Finding { source: template_named(error.said(), sources), ..error.finding(&format!("render {release}")) };
    if let Some((_, code, fix)) = KNOWN.iter().find(|(phrase, ..)| error.said().contains(phrase)) {
        (finding.code, finding.fix) = (*code, (*fix).into());
    }
    finding.object = unmapped_object(error.said()).or(finding.object);
    // Helm's parser counts lines otherwise, and has no advice.
    let named = sources.values.iter().filter(|file| error.said().contains(&format!("failed to parse {}", file.name)));
    if let Some(fault) = named.flat_map(|file| read_documents(file, &mut Vec::new())).find_map(Result::err) {
        (finding.source, finding.fix) = (fault.source.map(|place| Location { text: None, ..place }), fault.fix);
    }
    if finding.code == Code::ProgramFailed { Failure::from(finding).into_bad_input() } else { finding.into() }
}

fn template_named(said: &str, sources: &ChartSources) -> Option<Location> {
    let named = TEMPLATE.captures(said)?;
    let file = sources.templates.get(&named[1])?;
    let line = named.get(2).and_then(|line| line.as_str().parse().ok());
    Some(line.map_or_else(|| file.place(), |line| file.location(line, !file.text.contains("Secret"))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_object_of_an_unknown_kind_is_named() {
        let said =
            r#"not found for name: "a" namespace: "shop" from "": no matches for kind "Site" in version "a.io/v1""#;
        assert_eq!(unmapped_object(said), Some(GroupKind::new("a.io", "Site").named("shop", "a")));
        assert_eq!(unmapped_object("template: no such function"), None);
    }
}
