//! From a step as it is written to the tasks that it stands for: one for each item, with its templates filled in.

use ashore_health::Expression;
use ashore_manifest::{Template, Variables};
use ashore_report::{FieldPath, Finding};
use serde_json::Value;

use crate::{
    Stack,
    file::Step,
    known::{ExpandError, Known, is_inline},
    stack::{Entry, typed},
    step_action::StepAction,
};

pub(crate) struct Task {
    /// The step's name, with the item in brackets.
    pub name: String,
    pub step: Step,
    /// Absent where `when` does not hold.
    pub action: Option<StepAction>,
    pub variables: Variables,
}

impl Stack {
    pub(crate) async fn expand(&self, entry: &Entry, known: Known<'_>) -> Result<Vec<Task>, ExpandError> {
        // A condition that is not about the item also guards the list.
        let is_per_item = entry
            .step
            .when
            .as_ref()
            .is_some_and(|when| Expression::from(when.to_string()).variables().iter().any(|name| name == "item"));
        let is_skipped = !is_per_item && self.evaluate(entry, "when", known)? == Some(false.into());
        let items = match if is_skipped { None } else { self.evaluate(entry, "items", known)? } {
            Some(Value::Array(items)) => items.into_iter().map(Some).collect(),
            _ => vec![None],
        };
        // The list would else be copied for each of its items.
        let mut raw = entry.raw.clone();
        FieldPath::parse("items").remove(&mut raw);
        let entry = &Entry {
            name: entry.name.clone(),
            place: entry.place.clone(),
            raw,
            step: Step { items: None, ..entry.step.clone() },
        };
        let mut tasks = Vec::new();
        for item in items {
            let label = item
                .as_ref()
                .map(|item| item.as_str().or(item["name"].as_str()).map_or_else(|| item.to_string(), str::to_owned));
            let name = label.map_or_else(|| entry.name.clone(), |label| format!("{}[{label}]", entry.name));
            let mut variables = known.variables.clone();
            variables.provided.extend(item.map(|item| ("item".into(), item)));
            let known = Known { variables: &variables, ..known };
            let (step, action) = if is_skipped || self.evaluate(entry, "when", known)? == Some(false.into()) {
                (entry.step.clone(), None)
            } else {
                let step = self.fill(entry, known)?;
                let action = self.action(entry, &step, known).await?;
                (step, Some(action))
            };
            tasks.push(Task { name, step, action, variables });
        }
        Ok(tasks)
    }

    fn fill(&self, entry: &Entry, known: Known) -> Result<Step, ExpandError> {
        let mut raw = entry.raw.clone();
        for (path, text) in entry.templates() {
            let template = self.template(entry, &path, text);
            known.suffices_for(&template)?;
            // Inline text is rendered with its lines, later.
            if path.to_string() != "manifest" || !is_inline(text) {
                let keeps_type =
                    ["helm.set", "helm.values", "manifest."].iter().any(|within| path.to_string().starts_with(within));
                let value = rendered(&template, text, keeps_type, known.variables)?;
                if let Some(field) = path.get_mut(&mut raw) {
                    *field = value;
                }
            }
        }
        Ok(typed(&raw, &self.origin, &entry.place)?)
    }
}

/// With `keeps_type`, a string that is only `{{name}}` becomes that variable, be it a number or a list.
fn rendered(template: &Template, text: &str, keeps_type: bool, variables: &Variables) -> Result<Value, Box<Finding>> {
    let name = text.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}")).filter(|_| keeps_type);
    let variable = name.and_then(|name| FieldPath::parse(name.trim()).get(&variables.context_for(Some(text))).cloned());
    variable.map_or_else(|| template.render(variables).map(Value::from), Ok)
}
