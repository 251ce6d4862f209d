//! From a step as it is written to the tasks that it stands for: one for each item, with its templates filled in.

use ashore_health::Expression;
use ashore_manifest::{Template, Variables};
use ashore_report::{Failure, FieldPath, Finding};
use serde_json::Value;

use crate::{
    Stack,
    file::{EXPRESSIONS, Step},
    stack::{Entry, typed},
    work::Work,
};

pub(crate) struct Task {
    /// The step's name, with the item in brackets.
    pub name: String,
    pub step: Step,
    /// Absent where `when` does not hold.
    pub work: Option<Work>,
    pub variables: Variables,
}

/// Why a step has no tasks.
pub(crate) enum Obstacle {
    /// It reads this saved result, which is not known yet.
    Needs(String),
    Fault(Failure),
}

impl<T: Into<Failure>> From<T> for Obstacle {
    fn from(failure: T) -> Self {
        Self::Fault(failure.into())
    }
}

/// The variables so far, and the saved results that are not known.
#[derive(Clone, Copy)]
pub(crate) struct Known<'a> {
    pub variables: &'a Variables,
    pub unknown: &'a [String],
}

impl Known<'_> {
    pub fn suffices_for(&self, template: &Template) -> Result<(), Obstacle> {
        self.unknown
            .iter()
            .find(|name| template.mentions(name))
            .map_or(Ok(()), |name| Err(Obstacle::Needs(name.clone())))
    }
}

impl Entry {
    pub fn expression(&self, key: &str) -> Option<Expression> {
        match &self.raw[key] {
            Value::String(source) => Some(source.clone().into()),
            Value::Bool(flag) => Some(flag.to_string().into()),
            _ => None,
        }
    }

    /// Each string that is a template, and where it is.
    pub fn templates(&self) -> Vec<(FieldPath, &str)> {
        fn strings<'a>(value: &'a Value, path: FieldPath, found: &mut Vec<(FieldPath, &'a str)>) {
            match value {
                Value::String(text) if text.contains("{{") => found.push((path, text)),
                Value::Array(items) => {
                    items.iter().zip(0..).for_each(|(item, index)| strings(item, path.clone().index(index), found))
                }
                Value::Object(fields) => {
                    fields.iter().for_each(|(key, field)| strings(field, path.clone().key(key), found))
                }
                _ => {}
            }
        }
        let is_plain = |key: &str| ["name", "save"].contains(&key) || EXPRESSIONS.contains(&key);
        let mut found = Vec::new();
        for (key, value) in self.raw.as_object().into_iter().flatten().filter(|(key, _)| !is_plain(key)) {
            strings(value, FieldPath::default().key(key), &mut found);
        }
        found
    }
}

/// A one-line value is a path, unless it is a whole object in braces.
pub(crate) fn is_inline(manifest: &str) -> bool {
    manifest.trim().contains('\n') || (manifest.starts_with('{') && !manifest.starts_with("{{"))
}

impl Stack {
    /// The template `text` of the field at `path` in `entry`.
    pub(crate) fn template<'a>(&'a self, entry: &Entry, path: &FieldPath, text: &'a str) -> Template<'a> {
        let key_line = self.origin.quote(&entry.place.clone().join(path));
        let is_block = key_line.text.is_some_and(|line| line.contains(": |") || line.contains(": >"));
        Template::within(&self.file, text, key_line.line.unwrap_or(1) + usize::from(is_block))
    }

    pub(crate) fn evaluate(&self, entry: &Entry, key: &str, known: Known) -> Result<Option<Value>, Obstacle> {
        let Some(expression) = entry.expression(key) else { return Ok(entry.raw.get(key).cloned()) };
        if let Some(name) = expression.variables().into_iter().find(|name| known.unknown.contains(name)) {
            return Err(Obstacle::Needs(name));
        }
        let cannot = |problem| {
            let fix = "correct the expression; has(a.b) tests for a field that may be missing";
            self.fault(
                &entry.place.clone().key(key),
                format!("{key} of step {} cannot be evaluated: {problem}", entry.name),
                fix,
            )
        };
        match expression.value(&known.variables.context()).map_err(cannot)? {
            list @ Value::Array(_) if key == "items" => Ok(Some(list)),
            flag @ Value::Bool(_) if key != "items" => Ok(Some(flag)),
            _ => {
                Err(cannot(format!("its value is not {}", if key == "items" { "a list" } else { "true or false" }))
                    .into())
            }
        }
    }

    pub(crate) async fn expand(&self, entry: &Entry, known: Known<'_>) -> Result<Vec<Task>, Obstacle> {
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
        let mut tasks = Vec::new();
        for item in items {
            let label = item
                .as_ref()
                .map(|item| item.as_str().or(item["name"].as_str()).map_or_else(|| item.to_string(), str::to_owned));
            let name = label.map_or_else(|| entry.name.clone(), |label| format!("{}[{label}]", entry.name));
            let mut variables = known.variables.clone();
            variables.provided.extend(item.map(|item| ("item".into(), item)));
            let known = Known { variables: &variables, ..known };
            let (step, work) = if is_skipped || self.evaluate(entry, "when", known)? == Some(false.into()) {
                (entry.step.clone(), None)
            } else {
                let step = self.fill(entry, known)?;
                let work = self.work(entry, &step, known).await?;
                (step, Some(work))
            };
            tasks.push(Task { name, step, work, variables });
        }
        Ok(tasks)
    }

    fn fill(&self, entry: &Entry, known: Known) -> Result<Step, Obstacle> {
        let mut raw = entry.raw.clone();
        for (path, text) in entry.templates() {
            let template = self.template(entry, &path, text);
            known.suffices_for(&template)?;
            // Inline text is rendered with its lines, later.
            if path.to_string() != "manifest" || !is_inline(text) {
                let keeps_type = ["helm.set", "manifest."].iter().any(|within| path.to_string().starts_with(within));
                let value = rendered(&template, text, keeps_type, known.variables)?;
                path.get_mut(&mut raw).into_iter().for_each(|field| *field = value.clone());
            }
        }
        Ok(typed(&raw, &self.origin, &entry.place)?)
    }
}

/// With `keeps_type`, a string that is only `{{name}}` becomes that variable, be it a number or a list.
fn rendered(template: &Template, text: &str, keeps_type: bool, variables: &Variables) -> Result<Value, Box<Finding>> {
    let name = text.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}")).filter(|_| keeps_type);
    let variable = name.and_then(|name| FieldPath::parse(name.trim()).get(&variables.context()).cloned());
    variable.map_or_else(|| template.render(variables).map(Value::from), Ok)
}
