//! The names of the objects that a run has met. They are shown anyway, so masking a value that equals one hides nothing.

use std::collections::HashSet;

use serde_json::Value;

use super::literals::pod_specs;

#[derive(Clone, Default)]
pub(super) struct ObjectNames(HashSet<String>);

impl ObjectNames {
    /// Its own name, and those of the Secrets that it needs, which may not exist.
    pub fn learn(&mut self, object: &Value) {
        self.add(&object["metadata"]["name"]);
        pod_specs(object).chain(object.pointer("/spec/tls")).for_each(|part| self.learn_references(part));
    }

    pub fn contains(&self, text: &str) -> bool {
        self.0.contains(text)
    }

    fn add(&mut self, name: &Value) {
        self.0.extend(name.as_str().map(str::to_owned));
    }

    fn learn_references(&mut self, value: &Value) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.learn_references(item)),
            Value::Object(fields) => {
                for (key, field) in fields {
                    match key.as_str() {
                        "secretName" => self.add(field),
                        "secretRef" | "secretKeyRef" | "secret" if field["name"].is_string() => {
                            self.add(&field["name"])
                        }
                        _ => self.learn_references(field),
                    }
                }
            }
            _ => {}
        }
    }
}
