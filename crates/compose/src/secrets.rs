//! The values that reach a project's containers from outside its files, and that their logs may repeat.

use std::{fs::File, io::Read, path::Path, sync::Arc};

use ashore_manifest::SourceFile;
use ashore_report::{Reporter, is_secret_name};
use ashore_syntax::Json;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    env_file::{EnvFile, lookup},
    service::unescaped,
};

/// A secret may be any file, such as a whole database.
pub(crate) const MOST_READ: u64 = 1 << 20;

/// What is masked of a project. A revision keeps it, so that later commands mask the same without the files.
/// It holds only values that the resolved project or a container has anyway.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Masked {
    /// The values that no Compose file shows. They came from an env file or from the environment.
    pub private: Vec<String>,
    /// Those that are known to be secrets, and so are masked however short they are.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secret: Vec<String>,
}

impl Masked {
    /// `env_files` are the project's own, and `service_env_files` those of its services.
    pub fn of(
        config: &Value,
        files: &[Arc<SourceFile>],
        env_files: &[EnvFile],
        service_env_files: &[EnvFile],
        reporter: &Reporter,
    ) -> Self {
        let is_written = |text: &str| files.iter().any(|file| file.text.contains(text));
        let variables = || env_files.iter().chain(service_env_files).flat_map(|file| &file.variables);
        let mut all = Self { private: Vec::new(), secret: reporter.confided() };
        for service in entries(&config["services"]) {
            for (name, value) in service["environment"].as_object().into_iter().flatten() {
                if is_written(value.text()) {
                    continue;
                }
                all.private.push(unescaped(value.text()));
                if is_secret_name(name) || variables().any(|own| own.name == *name && own.was_encrypted) {
                    all.secret.push(unescaped(value.text()));
                }
            }
        }
        all.private.extend(env_files.iter().flat_map(|file| &file.variables).map(|own| own.value.clone()));
        // The shell's variables also go into commands, labels and healthchecks.
        for (name, value) in std::env::vars_os() {
            let name = name.to_string_lossy();
            let is_read = || is_written(&format!("${name}")) || is_written(&format!("${{{name}"));
            if is_secret_name(&name) && name != "PWD" && is_read() {
                all.secret.push(value.to_string_lossy().into());
            }
        }
        let mut masked = Self::default();
        masked.take_from(&all, config);
        masked
    }

    /// Adds those values of `other` that are somewhere in `holder`.
    pub fn take_from(&mut self, other: &Self, holder: &Value) {
        let texts = texts_in(holder);
        let plain: Vec<_> = texts.iter().map(|text| unescaped(text)).collect();
        let is_held =
            |value: &&String| !value.is_empty() && texts.iter().chain(&plain).any(|text| text.contains(*value));
        for (own, others) in [(&mut self.private, &other.private), (&mut self.secret, &other.secret)] {
            own.extend(others.iter().filter(is_held).cloned());
            own.sort();
            own.dedup();
        }
    }

    /// The resolved project has each `$` doubled, and a container has not.
    pub fn hide(&self, reporter: &Reporter) {
        for value in &self.private {
            reporter.hide(value);
            reporter.hide(&value.replace('$', "$$"));
        }
        for value in &self.secret {
            reporter.confide(value);
            reporter.confide(&value.replace('$', "$$"));
        }
    }
}

/// Each of the project's `secrets`. One that cannot be read here is Compose's to complain of.
pub(crate) fn hide_declared(config: &Value, env_files: &[EnvFile], reporter: &Reporter) {
    for secret in entries(&config["secrets"]) {
        let in_file = secret["file"].as_str().and_then(|path| read_start(path.as_ref()));
        if let Some(value) = in_file.or_else(|| lookup(secret["environment"].as_str()?, env_files)) {
            reporter.confide(value.trim());
        }
    }
}

pub(crate) fn read_start(path: &Path) -> Option<String> {
    if !path.is_file() {
        return None;
    }
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(MOST_READ).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Every string in `value`, at any depth.
pub(crate) fn texts_in(value: &Value) -> Vec<String> {
    match value {
        Value::Object(fields) => fields.values().flat_map(texts_in).collect(),
        Value::Array(items) => items.iter().flat_map(texts_in).collect(),
        Value::String(text) => vec![text.clone()],
        _ => Vec::new(),
    }
}

fn entries(map: &Value) -> impl Iterator<Item = &Value> {
    map.as_object().into_iter().flat_map(|entries| entries.values())
}
