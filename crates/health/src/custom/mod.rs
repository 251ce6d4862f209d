//! Which rule judges a custom resource: its own, the user's, a shipped one, or none but convention.

pub(crate) mod conditions;
pub(crate) mod contradiction;
mod convention;
pub(crate) mod parts;
mod reading;
mod rule;
pub(crate) mod words;

use std::sync::LazyLock;

use ashore_report::GroupKind;
use serde::Deserialize;
use serde_json::Value;

pub(crate) use self::reading::{Reading, Ruling, Trust};
use self::rule::Rule;

pub const READY_ANNOTATION: &str = "ashore.dev/ready";
const FAILED_ANNOTATION: &str = "ashore.dev/failed";

/// Groups under `k8s.io` that are not built in.
const ADD_ON_GROUPS: [&str; 5] = [
    "sparkoperator.k8s.io",
    "gateway.networking.k8s.io",
    "snapshot.storage.k8s.io",
    "autoscaling.k8s.io",
    "apiregistration.k8s.io",
];

/// The first rule that matches is used, so all the rules of a group stay in one file.
const SHIPPED_FILES: [&str; 8] = [
    include_str!("rules/cloud.yaml"),
    include_str!("rules/compute.yaml"),
    include_str!("rules/databases.yaml"),
    include_str!("rules/delivery.yaml"),
    include_str!("rules/network.yaml"),
    include_str!("rules/observability.yaml"),
    include_str!("rules/security.yaml"),
    include_str!("rules/storage.yaml"),
];

static SHIPPED: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    SHIPPED_FILES.iter().flat_map(|file| serde_saphyr::from_str::<Vec<Rule>>(file).unwrap_or_default()).collect()
});

/// Whether a kind comes from an extension, and so reports its health by conditions.
pub fn is_custom(kind: &GroupKind) -> bool {
    let group = kind.group.as_str();
    ADD_ON_GROUPS.contains(&group) || (group.contains('.') && !group.ends_with(".k8s.io"))
}

/// The user's rules, which come before the shipped ones.
#[derive(Debug, Default)]
pub struct HealthRules(Vec<Rule>);

impl HealthRules {
    /// Adds the rules of one file.
    pub fn add(&mut self, list: &Value) -> Result<(), String> {
        let rules = Vec::<Rule>::deserialize(list).map_err(|error| error.to_string())?;
        rules.iter().try_for_each(Rule::check)?;
        self.0.extend(rules.into_iter().map(Rule::written_by_the_user));
        Ok(())
    }

    /// Whether the rule in an object's annotations, if it has one, compiles.
    pub fn check_annotations(object: &Value) -> Result<(), String> {
        match annotated_rule(object) {
            Some(rule) => rule.check(),
            None if object["metadata"]["annotations"][FAILED_ANNOTATION].is_string() => {
                Err(format!("{FAILED_ANNOTATION} needs {READY_ANNOTATION}"))
            }
            None => Ok(()),
        }
    }

    pub(crate) fn for_kind(&self, kind: &GroupKind) -> Option<&Rule> {
        let shipped = std::iter::once(kind).filter(|kind| is_custom(kind)).flat_map(|_| SHIPPED.iter());
        self.0.iter().chain(shipped).find(|rule| rule.covers(kind))
    }

    pub(crate) fn ruling(&self, kind: &GroupKind, object: &Value) -> Option<Reading> {
        Some(annotated_rule(object).as_ref().or_else(|| self.for_kind(kind))?.read(object))
    }
}

fn annotated_rule(object: &Value) -> Option<Rule> {
    let annotation = |name| object["metadata"]["annotations"][name].as_str().map(|source| source.to_owned().into());
    Some(Rule::for_one_object(annotation(READY_ANNOTATION)?, annotation(FAILED_ANNOTATION)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_shipped_rule_compiles() {
        for file in SHIPPED_FILES {
            let rules: Vec<Rule> = serde_saphyr::from_str(file).unwrap();
            assert_eq!(rules.iter().try_for_each(Rule::check), Ok(()));
        }
    }

    #[test]
    fn a_bad_rule_is_refused_when_it_is_read() {
        let add = |rule| HealthRules::default().add(&json!([rule])).unwrap_err();
        assert!(add(json!({"group": "a.io", "ready": "object.status =="})).contains("not valid CEL"));
        assert!(add(json!({"group": "a.io", "ready": "true", "message": "status."})).contains("not valid CEL"));
        assert!(add(json!({"group": "a.io", "ready": "1 ==\u{a0}1"})).contains("no-break space"));
        assert!(add(json!({"group": "a.io", "redy": "true"})).contains("redy"));
        assert!(add(json!({"group": "a.io"})).contains("says nothing"));
        assert!(add(json!({"group": "a.io", "ready": "(".repeat(1500)})).contains("not valid CEL"));
    }
}
