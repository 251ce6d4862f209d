//! Health rules for custom resources, as data in CEL.

use std::sync::{Arc, LazyLock, OnceLock};

use ashore_report::GroupKind;
use cel::{Context, Env, Program};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::model::Json;

pub const READY_ANNOTATION: &str = "ashore.dev/ready";
const FAILED_ANNOTATION: &str = "ashore.dev/failed";
const LONGEST_EXPRESSION: usize = 2000;

/// Groups under `k8s.io` that are not built in.
const ADD_ON_GROUPS: [&str; 4] =
    ["gateway.networking.k8s.io", "snapshot.storage.k8s.io", "autoscaling.k8s.io", "apiregistration.k8s.io"];

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(Env::stdlib()));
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

#[derive(Debug, Deserialize)]
#[serde(from = "String")]
struct Expression {
    source: String,
    program: OnceLock<Result<Program, String>>,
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
        self.failed.iter().chain([&self.ready]).try_for_each(|expression| expression.program().map(drop))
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

impl From<String> for Expression {
    fn from(source: String) -> Self {
        Self { source: source.trim().into(), program: OnceLock::new() }
    }
}

impl Expression {
    fn program(&self) -> Result<&Program, String> {
        let compile = || {
            if self.source.len() > LONGEST_EXPRESSION {
                return Err(format!("a CEL expression is longer than the limit of {LONGEST_EXPRESSION} characters"));
            }
            ENVIRONMENT.compile(&self.source).map_err(|errors| {
                let first = errors.errors.first().map_or("", |error| &error.msg);
                format!("`{}` is not valid CEL: {first}", self.source)
            })
        };
        self.program.get_or_init(compile).as_ref().map_err(String::clone)
    }

    fn holds(&self, variables: &Value) -> Result<bool, String> {
        let mut context = Context::with_env(ENVIRONMENT.clone());
        for (name, value) in variables.as_object().into_iter().flatten() {
            context.add_variable_from_value(name, to_cel(value));
        }
        match self.program()?.execute(&context).map_err(|error| error.to_string())? {
            cel::Value::Bool(holds) => Ok(holds),
            _ => Err("its value is not true or false".into()),
        }
    }
}

/// Whole numbers become `int`, as in Kubernetes' own CEL; through serde they would be `uint`, and `x - 1` an error.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Into::into),
        Value::String(text) => text.clone().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(map) => {
            map.iter().map(|(k, v)| (k.clone(), to_cel(v))).collect::<std::collections::HashMap<_, _>>().into()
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
