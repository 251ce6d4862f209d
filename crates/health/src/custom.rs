//! Health rules for custom resources, as data in CEL.

use std::sync::LazyLock;

use ashore_report::GroupKind;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{Expression, model::Json};

pub const READY_ANNOTATION: &str = "ashore.dev/ready";
const FAILED_ANNOTATION: &str = "ashore.dev/failed";

/// Groups under `k8s.io` that are not built in.
const ADD_ON_GROUPS: [&str; 4] =
    ["gateway.networking.k8s.io", "snapshot.storage.k8s.io", "autoscaling.k8s.io", "apiregistration.k8s.io"];

static SHIPPED: LazyLock<Vec<Rule>> =
    LazyLock::new(|| serde_saphyr::from_str(include_str!("custom-rules.yaml")).unwrap_or_default());

/// Whether a kind comes from an extension, and so reports its health by conditions.
pub fn is_custom(kind: &GroupKind) -> bool {
    let group = kind.group.as_str();
    ADD_ON_GROUPS.contains(&group) || (group.contains('.') && !group.ends_with(".k8s.io"))
}

/// The user's rules, which come before the shipped ones.
#[derive(Debug, Default)]
pub struct HealthRules(Vec<Rule>);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rule {
    /// `*.example.com` stands for every group under it.
    group: String,
    /// None stands for every kind in the group.
    #[serde(default)]
    kinds: Vec<String>,
    ready: Expression,
    failed: Option<Expression>,
}

/// What a rule makes of an object.
#[derive(Debug, PartialEq)]
pub(crate) enum Ruling {
    Ready,
    Failed(String),
    /// The expression that does not hold, and its error if it had one.
    NotReady(String),
}

impl HealthRules {
    /// Adds the rules of one file.
    pub fn add(&mut self, list: &Value) -> Result<(), String> {
        let rules = Vec::<Rule>::deserialize(list).map_err(|error| error.to_string())?;
        rules.iter().try_for_each(Rule::check)?;
        self.0.extend(rules);
        Ok(())
    }

    /// Whether the rule in an object's annotations, if it has one, compiles.
    pub fn check_annotations(object: &Value) -> Result<(), String> {
        let annotations = &object["metadata"]["annotations"];
        match Rule::annotated(object) {
            Some(rule) => rule.check(),
            None if annotations[FAILED_ANNOTATION].is_string() => {
                Err(format!("{FAILED_ANNOTATION} needs {READY_ANNOTATION}"))
            }
            None => Ok(()),
        }
    }

    pub(crate) fn for_kind(&self, kind: &GroupKind) -> Option<&Rule> {
        let shipped = is_custom(kind).then(|| SHIPPED.iter()).into_iter().flatten();
        self.0.iter().chain(shipped).find(|rule| {
            let in_group =
                rule.group.strip_prefix('*').map_or(rule.group == kind.group, |end| kind.group.ends_with(end));
            in_group && (rule.kinds.is_empty() || rule.kinds.contains(&kind.kind))
        })
    }

    pub(crate) fn ruling(&self, kind: &GroupKind, object: &Value) -> Option<Ruling> {
        Some(Rule::annotated(object).as_ref().or(self.for_kind(kind))?.apply(object))
    }
}

impl Rule {
    fn annotated(object: &Value) -> Option<Self> {
        let annotation = |name| object["metadata"]["annotations"][name].as_str().map(|source| source.to_owned().into());
        Some(Self {
            group: String::new(),
            kinds: Vec::new(),
            ready: annotation(READY_ANNOTATION)?,
            failed: annotation(FAILED_ANNOTATION),
        })
    }

    fn check(&self) -> Result<(), String> {
        self.failed.iter().chain([&self.ready]).try_for_each(Expression::check)
    }

    fn apply(&self, object: &Value) -> Ruling {
        let conditions = object["status"]["conditions"].items().iter();
        let by_type: Map<_, _> =
            conditions.map(|condition| (condition["type"].text().into(), condition.clone())).collect();
        let with_status = |status| {
            by_type.iter().filter(|(_, found)| found["status"] == status).map(|(kind, _)| kind).collect::<Vec<_>>()
        };
        let variables = json!({"object": object, "conditions": by_type, "holds": with_status("True"), "fails": with_status("False")});
        if let Some(failed) = self.failed.as_ref().filter(|failed| failed.holds(&variables) == Ok(true)) {
            return Ruling::Failed(format!("the rule for failure holds: {}", failed.source));
        }
        match self.ready.holds(&variables) {
            Ok(true) => Ruling::Ready,
            Ok(false) => Ruling::NotReady(format!("the rule does not hold: {}", self.ready.source)),
            Err(error) => Ruling::NotReady(format!("the rule does not hold: {} ({error})", self.ready.source)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shipped_rule_compiles() {
        let rules: Vec<Rule> = serde_saphyr::from_str(include_str!("custom-rules.yaml")).unwrap();
        assert_eq!(rules.iter().try_for_each(Rule::check), Ok(()));
    }

    #[test]
    fn a_bad_rule_is_refused_when_it_is_read() {
        let add = |rule| HealthRules::default().add(&json!([rule])).unwrap_err();
        assert!(add(json!({"group": "a.io", "ready": "object.status =="})).contains("not valid CEL"));
        assert!(add(json!({"group": "a.io", "redy": "true"})).contains("redy"));
        assert!(add(json!({"group": "a.io", "ready": "(".repeat(1500)})).contains("not valid CEL"));
    }
}
