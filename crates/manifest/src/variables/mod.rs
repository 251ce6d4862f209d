mod flags;
mod reads;

use std::{path::Path, sync::Arc};

use ashore_report::{Failure, Finding, Reporter, text};
pub use flags::VariableFlags;
use reads::Reads;
use serde_json::{Map, Value};

/// What templates and expressions can name.
#[derive(Clone, Default)]
pub struct Variables {
    /// The user's own. Each is known by its name, and as `vars.NAME`.
    own: Arc<Map<String, Value>>,
    /// What a stack adds, such as `item` and saved results.
    pub provided: Map<String, Value>,
    /// It is told of the secrets among them, and of those that a template takes from elsewhere.
    pub reporter: Option<Reporter>,
    reads: Reads,
}

impl Variables {
    pub fn new(reporter: &Reporter) -> Self {
        Self { reporter: Some(reporter.clone()), ..Self::default() }
    }

    pub fn add(&mut self, more: Map<String, Value>) {
        if let Some(reporter) = &self.reporter {
            more.iter().for_each(|(name, value)| reporter.register_settings(name, value));
        }
        merge(Arc::make_mut(&mut self.own), more);
    }

    pub fn own(&self) -> &Map<String, Value> {
        &self.own
    }

    /// Adds a file of variables, which may be encrypted.
    pub async fn add_file(&mut self, path: &Path, reporter: &Reporter) -> Result<(), Failure> {
        self.add(flags::read_file(path, reporter).await?);
        Ok(())
    }

    /// Adds each `--var-file`, and then each `--var`.
    pub fn add_flags(&mut self, flags: &VariableFlags) {
        for (_, variables) in &flags.files {
            self.add(variables.clone());
        }
        for (name, text) in &flags.pairs {
            self.set(name, text);
        }
    }

    /// Notes what CEL, or the insides of a template's expressions, can read.
    pub fn note_reads(&self, source: &str) {
        self.reads.add(source);
    }

    /// Warnings of the variables that nothing has been noted to read. A file is often shared between sources,
    /// so one of a file counts only if it is a typo of a name that is read.
    pub fn unread(&self, flags: &VariableFlags) -> Vec<Finding> {
        let warning = |name: &String| match flags.names().any(|given| given == name) {
            true => self.reads.warning(name, "--var", |_| true),
            false => self.reads.warning(name, "the variable", |read| read.len() > 2 && text::is_a_typo_of(name, read)),
        };
        flags::dotted_names(&self.own).iter().filter_map(warning).collect()
    }

    /// The value is text, unless it is `true` or `false`, or it replaces a value of another type.
    pub fn set(&mut self, name: &str, text: &str) {
        let before = self.context().pointer(&format!("/vars/{}", name.replace('.', "/"))).cloned();
        let value = match (before, text.parse::<Value>()) {
            (Some(Value::String(_)), _) => text.into(),
            (_, Ok(flag @ Value::Bool(_))) => flag,
            (Some(Value::Number(_)), Ok(Value::Number(number))) if number.to_string() == text => number.into(),
            (Some(Value::Array(_) | Value::Object(_)), Ok(value @ (Value::Array(_) | Value::Object(_)))) => value,
            _ => text.into(),
        };
        if let Value::Object(map) = name.rsplit('.').fold(value, |inner, key| [(key, inner)].into_iter().collect()) {
            self.add(map);
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.own.contains_key(name)
    }

    pub fn context(&self) -> Value {
        self.context_for(None)
    }

    /// With `source`, it leaves out the variables that this template or expression cannot reach, since a step's
    /// list of items would else be copied for each of them.
    pub fn context_for(&self, source: Option<&str>) -> Value {
        let reaches_all =
            |word: &str| ["this", "@root", "vars"].contains(&word) || word.ends_with(".vars") || word.ends_with('.');
        let words = |source: &str| source.split(|c: char| !(c.is_alphanumeric() || "_.@".contains(c))).any(reaches_all);
        // A quoted `}}` hides the rest of its expression from whoever gathered them.
        let source = source
            .filter(|source| !words(source) && ['"', '\''].iter().all(|quote| source.matches(*quote).count() % 2 == 0));
        let is_named = |(name, _): &(&String, &Value)| source.is_none_or(|source| source.contains(name.as_str()));
        let own: Map<_, _> =
            self.own.iter().filter(is_named).map(|(name, value)| (name.clone(), value.clone())).collect();
        let provided = self.provided.iter().filter(is_named).map(|(name, value)| (name.clone(), value.clone()));
        own.clone().into_iter().chain([("vars".into(), own.into())]).chain(provided).collect()
    }
}

/// Maps are merged; anything else is replaced.
pub fn merge(base: &mut Map<String, Value>, over: Map<String, Value>) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Value::Object(inner)), Value::Object(value)) => merge(inner, value),
            (_, value) => _ = base.insert(key, value),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_flag_keeps_its_text_or_takes_the_type_of_what_it_replaces() {
        let mut variables = Variables::default();
        variables.add(
            json!({"replicas": 2, "version": 1.5, "word": "a", "db": {"size": 1, "name": "x"}})
                .as_object()
                .unwrap()
                .clone(),
        );
        for pair in ["replicas=6", "version=1.10", "word=true", "debug=false", "tag=1234567", "db.size=3", "url=a=b"] {
            let (name, text) = pair.split_once('=').unwrap();
            variables.set(name, text);
        }
        let expected = json!({
            "replicas": 6, "version": "1.10", "word": "true", "debug": false, "tag": "1234567",
            "db": {"size": 3, "name": "x"}, "url": "a=b",
        });
        assert_eq!(variables.context()["vars"], expected);
    }
}
