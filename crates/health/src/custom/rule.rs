//! One health rule, as data in CEL.

use ashore_report::GroupKind;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Reading, Ruling, Trust, conditions, convention, parts};
use crate::{Expression, model::Json};

/// docs/health.md describes the fields.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rule {
    /// `*.example.com` stands for every group under it.
    group: String,
    /// None stands for every kind in the group.
    #[serde(default)]
    kinds: Vec<String>,
    #[serde(default)]
    configuration: bool,
    suspended: Option<Expression>,
    observed: Option<Expression>,
    failed: Option<Expression>,
    degraded: Option<Expression>,
    resting: Option<Expression>,
    progressing: Option<Expression>,
    ready: Option<Expression>,
    message: Option<Expression>,
    note: Option<String>,
    #[serde(default)]
    stale: Vec<String>,
    #[serde(skip)]
    is_the_users: bool,
}

impl Rule {
    pub(super) fn for_one_object(ready: Expression, failed: Option<Expression>) -> Self {
        Self { ready: Some(ready), failed, ..Self::default() }.written_by_the_user()
    }

    pub(super) fn written_by_the_user(self) -> Self {
        Self { is_the_users: true, ..self }
    }

    pub(super) fn covers(&self, kind: &GroupKind) -> bool {
        let in_group = self.group.strip_prefix('*').map_or(self.group == kind.group, |end| kind.group.ends_with(end));
        in_group && (self.kinds.is_empty() || self.kinds.contains(&kind.kind))
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let Self { suspended, observed, failed, degraded, resting, progressing, ready, message, .. } = self;
        let expressions = [suspended, observed, failed, degraded, resting, progressing, ready, message];
        if !self.configuration && expressions.iter().all(|expression| expression.is_none()) {
            return Err(format!("the rule for {} says nothing: give it `ready`", self.group));
        }
        expressions.into_iter().flatten().try_for_each(Expression::check)
    }

    pub(super) fn read(&self, object: &Value) -> Reading {
        let variables = variables(object);
        let (ruling, grounds) = self.decide(object, &variables);
        let message = self.message.as_ref().filter(|_| ruling != Ruling::Ready);
        let message = message.and_then(|message| as_text(&message.value(&variables).ok()?));
        let trust = match self {
            Self { configuration: true, .. } => Trust::StatusOptional,
            Self { is_the_users: true, ready: Some(_), .. } => Trust::AsWritten,
            _ => Trust::IfRecent,
        };
        Reading { ruling, trust, grounds, message, stale: self.stale.clone() }
    }

    fn decide(&self, object: &Value, variables: &Value) -> (Ruling, Option<String>) {
        let holds = |expression: &Expression| expression.holds(variables) == Ok(true);
        let note = |usual: &str| self.note.as_deref().unwrap_or(usual).to_owned();
        if self.suspended.as_ref().is_some_and(holds) {
            return (Ruling::Suspended(note("suspended")), None);
        }
        if let Some(observed) = self.observed.as_ref().filter(|observed| !holds(observed)) {
            return (Ruling::Unobserved, Some(format!("the rule does not hold: {}", observed.source)));
        }
        if let Some(failed) = self.failed.as_ref().filter(|failed| holds(failed)) {
            return (Ruling::Failed, Some(format!("the health rule's `failed` expression is true: {}", failed.source)));
        }
        if let Some(degraded) = self.degraded.as_ref().filter(|degraded| holds(degraded)) {
            return (
                Ruling::Degraded,
                Some(format!("the health rule's `degraded` expression is true: {}", degraded.source)),
            );
        }
        if self.resting.as_ref().is_some_and(holds) {
            return (Ruling::Resting(note("paused")), None);
        }
        if self.progressing.as_ref().is_some_and(holds) {
            return (Ruling::Progressing, None);
        }
        let Some(ready) = &self.ready else { return (convention::ruling(object), None) };
        match ready.holds(variables) {
            Ok(true) => (Ruling::Ready, None),
            Ok(false) => (Ruling::NotReady, Some(format!("the rule does not hold: {}", ready.source))),
            Err(error) => (Ruling::NotReady, Some(format!("the rule does not hold: {} ({error})", ready.source))),
        }
    }
}

fn variables(object: &Value) -> Value {
    let or_empty = |field: &str| Some(object[field].clone()).filter(Value::is_object).unwrap_or_else(|| json!({}));
    let parts = parts::of(object).iter().map(|part| condition_variables(&part.conditions)).collect();
    let mut variables = condition_variables(&conditions::latest(&object["status"]));
    variables["object"] = object.clone();
    variables["spec"] = or_empty("spec");
    variables["status"] = or_empty("status");
    variables["parts"] = parts;
    variables
}

fn condition_variables(listed: &[&Value]) -> Value {
    let by_type: Map<_, _> = listed.iter().map(|found| (found["type"].text().into(), (*found).clone())).collect();
    let with = |truth| -> Vec<_> {
        by_type.iter().filter(|(_, found)| conditions::truth(found) == Some(truth)).map(|(kind, _)| kind).collect()
    };
    json!({"conditions": by_type, "holds": with(true), "fails": with(false)})
}

/// A text, or the distinct texts of a list.
fn as_text(value: &Value) -> Option<String> {
    let mut texts: Vec<_> = value.items().iter().chain([value]).map(|text| text.text().trim()).collect();
    texts.retain(|text| !text.is_empty());
    texts.dedup();
    (!texts.is_empty()).then(|| texts.join("; "))
}
