//! What is known when a step is read, and what keeps one from being read.

use ashore_health::Expression;
use ashore_manifest::{Template, Variables};
use ashore_report::{Failure, FieldPath};
use serde_json::Value;

use crate::{Stack, file::EXPRESSIONS, stack::Entry};

/// Why a step has no tasks.
pub(crate) enum ExpandError {
    /// It reads this saved result, which is not known yet.
    Needs(String),
    Fault(Failure),
}

impl<T: Into<Failure>> From<T> for ExpandError {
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
    pub fn suffices_for(&self, template: &Template) -> Result<(), ExpandError> {
        self.unknown
            .iter()
            .find(|name| template.mentions(name))
            .map_or(Ok(()), |name| Err(ExpandError::Needs(name.clone())))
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
        let is_plain = |key: &str| ["name", "save", "needs", "timeout"].contains(&key) || EXPRESSIONS.contains(&key);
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

    pub(crate) fn evaluate(&self, entry: &Entry, key: &str, known: Known) -> Result<Option<Value>, ExpandError> {
        let Some(expression) = entry.expression(key) else { return Ok(entry.raw.get(key).cloned()) };
        if let Some(name) = expression.variables().into_iter().find(|name| known.unknown.contains(name)) {
            return Err(ExpandError::Needs(name));
        }
        let cannot = |problem| {
            let fix = "correct the expression; has(a.b) tests for a field that may be missing";
            self.fault(
                &entry.place.clone().key(key),
                format!("{key} of step {} cannot be evaluated: {problem}", entry.name),
                fix,
            )
        };
        match expression.value(&known.variables.context_for(Some(&expression.source))).map_err(cannot)? {
            list @ Value::Array(_) if key == "items" => Ok(Some(list)),
            flag @ Value::Bool(_) if key != "items" => Ok(Some(flag)),
            _ => {
                Err(cannot(format!("its value is not {}", if key == "items" { "a list" } else { "true or false" }))
                    .into())
            }
        }
    }
}
