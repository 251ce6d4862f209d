//! Which of two copies of a CRD is the newer. A CRD has no field that says so.

use std::{cmp::Ordering, collections::BTreeSet};

use ashore_health::model::Json;
use serde_json::Value;

/// That of the live CRD, beside the chart's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Age {
    Older,
    Same,
    Newer,
    /// Each has something that the other lacks.
    Diverged,
}

/// By the version that their makers have marked them with, then by their API versions, and then by their fields.
pub(super) fn of(live: &Value, chart: &Value) -> Age {
    let by_api_version = || highest_api_version(live).cmp(&highest_api_version(chart));
    match by_version_mark(live, chart).then_with(by_api_version) {
        Ordering::Greater => return Age::Newer,
        Ordering::Less => return Age::Older,
        Ordering::Equal => {}
    }
    // A CRD that has dropped an old API version is no older for that.
    let has_version =
        |crd: &Value, name: &Value| crd["spec"]["versions"].items().iter().any(|own| own["name"] == *name);
    let [of_live, of_chart] = [(live, chart), (chart, live)].map(|(crd, other)| {
        let mut found = BTreeSet::new();
        for version in crd["spec"]["versions"].items().iter().filter(|own| has_version(other, &own["name"])) {
            let name = version["name"].text();
            let subresources = version["subresources"].as_object().into_iter().flat_map(|all| all.keys());
            found.extend(subresources.map(|subresource| format!("{name}/{subresource}")));
            add_fields(name, &version["schema"]["openAPIV3Schema"], &mut found);
        }
        found
    });
    let retired = |crd: &Value, other: &Value| {
        other["spec"]["versions"].items().iter().any(|version| !has_version(crd, &version["name"]))
    };
    match (of_live.is_subset(&of_chart), of_chart.is_subset(&of_live)) {
        (true, true) if retired(live, chart) => Age::Newer,
        (true, true) => Age::Same,
        (true, false) => Age::Older,
        (false, true) => Age::Newer,
        (false, false) => Age::Diverged,
    }
}

/// Such as `operator.prometheus.io/version` or `gateway.networking.k8s.io/bundle-version`.
fn by_version_mark(live: &Value, chart: &Value) -> Ordering {
    for map in ["annotations", "labels"] {
        for (name, value) in live["metadata"][map].as_object().into_iter().flatten() {
            // That of controller-gen is the generator's, and projects do go back to an older one.
            let is_a_version =
                (name.ends_with("/version") || name.ends_with("-version")) && !name.starts_with("controller-gen");
            let both = numbers(value).zip(numbers(&chart["metadata"][map][name]));
            if let Some((own, other)) = both.filter(|(own, other)| is_a_version && own != other) {
                return own.cmp(&other);
            }
        }
    }
    Ordering::Equal
}

fn numbers(version: &Value) -> Option<Vec<u64>> {
    let release = version.as_str()?.trim_start_matches('v').split(['-', '+']).next()?;
    release.split('.').map(|number| number.parse().ok()).collect()
}

/// In the order in which a project goes through them: v1alpha1, v1beta1, v1, v2alpha1.
fn highest_api_version(crd: &Value) -> Option<(u64, u8, u64)> {
    let rank = |version: &Value| {
        let name = version["name"].as_str()?.strip_prefix('v')?;
        for (stage, word) in [(0, "alpha"), (1, "beta")] {
            if let Some((major, minor)) = name.split_once(word) {
                return Some((major.parse().ok()?, stage, minor.parse().ok()?));
            }
        }
        Some((name.parse().ok()?, 2, 0))
    };
    crd["spec"]["versions"].items().iter().filter_map(rank).max()
}

/// The path of each field, and each value of an enum.
fn add_fields(path: &str, schema: &Value, found: &mut BTreeSet<String>) {
    found.extend(schema["enum"].items().iter().map(|value| format!("{path}={value}")));
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}.{name}");
        add_fields(&path, field, found);
        found.insert(path);
    }
    for inner in [&schema["items"], &schema["additionalProperties"]].into_iter().filter(|inner| inner.is_object()) {
        add_fields(path, inner, found);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn crd(mark: &str, versions: &[&str], fields: &[&str]) -> Value {
        let properties: Value = fields.iter().map(|name| (name.to_owned(), json!({}))).collect();
        let version = |name| json!({"name": name, "schema": {"openAPIV3Schema": {"properties": properties}}});
        let versions: Value = versions.iter().map(version).collect();
        json!({"metadata": {"annotations": {"example.com/version": mark}}, "spec": {"versions": versions}})
    }

    #[test]
    fn a_mark_counts_before_an_api_version_and_that_before_the_fields() {
        for (live, chart, age) in [
            (crd("v0.10.0", &["v1"], &["a"]), crd("v0.9.1", &["v1", "v2"], &["a", "b"]), Age::Newer),
            (crd("1.2.0", &["v1"], &["a", "b"]), crd("1.3.0-rc.1", &["v1"], &["a"]), Age::Older),
            (crd("", &["v1beta1", "v1"], &["a"]), crd("", &["v1beta1"], &["a", "b"]), Age::Newer),
            (crd("", &["v1"], &["a", "b"]), crd("", &["v1", "v2alpha1"], &["a"]), Age::Older),
            (crd("", &["v1"], &["a"]), crd("", &["v1beta1", "v1"], &["a"]), Age::Newer),
            (crd("", &["v1"], &["a", "b"]), crd("", &["v1"], &["a"]), Age::Newer),
            (crd("", &["v1"], &["a"]), crd("", &["v1"], &["a", "b"]), Age::Older),
            (crd("1", &["v1"], &["a"]), crd("1", &["v1"], &["a"]), Age::Same),
            (crd("", &["v1"], &["a"]), crd("", &["v1"], &["b"]), Age::Diverged),
        ] {
            assert_eq!(of(&live, &chart), age, "{live} beside {chart}");
        }
    }
}
