//! The values that reach a project's containers from outside its files, and that their logs may repeat.

use std::{collections::BTreeSet, fs::File, io::Read, path::Path, sync::Arc};

use ashore_manifest::SourceFile;
use ashore_report::{Reporter, SecretOrigin, is_secret_setting};
use ashore_syntax::Json;
use serde_json::Value;

use crate::project::{
    env_file::{EnvFile, lookup},
    service::unescaped,
};

/// A secret may be any file, such as a whole database.
pub(crate) const MOST_READ: u64 = 1 << 20;
/// A shorter number is a count or a switch.
const SHORTEST_PIN: usize = 4;
/// The last words of such variables as `APP_VERSION`, `GIT_SHA` and `LOG_LEVEL`.
const NAMES_OF_WHAT_IS_DEPLOYED: [&str; 12] = [
    "branch",
    "build",
    "commit",
    "env",
    "environment",
    "image",
    "level",
    "release",
    "revision",
    "sha",
    "tag",
    "version",
];

/// The values in `config` that no Compose file shows, and so came from an env file or from the environment.
/// Those that are known to be secrets are masked even if short. `env_files` are the project's own.
pub(crate) fn private_values(
    config: &Value,
    files: &[Arc<SourceFile>],
    env_files: &[EnvFile],
    service_env_files: &[EnvFile],
    reporter: &Reporter,
) -> Vec<String> {
    let is_written = |text: &str| files.iter().any(|file| file.text.contains(text));
    let was_encrypted = |name: &str| {
        let mut variables = env_files.iter().chain(service_env_files).flat_map(|file| &file.variables);
        variables.any(|own| own.name == name && own.was_encrypted)
    };
    let mut settings = Vec::new();
    for service in entries(&config["services"]) {
        let variables = service["environment"].as_object().into_iter().flatten();
        let from_outside = variables.filter(|(_, value)| !is_written(value.text()));
        settings.extend(from_outside.map(|(name, value)| (name.clone(), unescaped(value.text()))));
    }
    settings.extend(env_files.iter().flat_map(|file| &file.variables).map(|own| (own.name.clone(), own.value.clone())));
    // The shell's variables also go into commands, labels and healthchecks.
    for (name, value) in std::env::vars_os() {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        if is_secret_setting(&name, &value) && (is_written(&format!("${name}")) || is_written(&format!("${{{name}"))) {
            settings.push((name.into(), value.into()));
        }
    }
    let mut private = Vec::new();
    for (name, value) in settings {
        if is_secret_setting(&name, &value) || was_encrypted(&name) {
            register_secret(&value, reporter);
        } else if says_what_is_deployed(&name, &value, config) {
            continue;
        }
        reporter.register_secret(&value, SecretOrigin::Found);
        private.push(value);
    }
    found_in(config, &private)
}

/// A version, an environment or a part of an image's name is what one reads a plan or a diff for.
fn says_what_is_deployed(name: &str, value: &str, config: &Value) -> bool {
    let last_word = name.rsplit('_').next().unwrap_or(name);
    let release = value.trim_start_matches('v').split(['-', '+']).next().unwrap_or(value);
    let numbers: Vec<_> = release.split('.').collect();
    let is_a_version = matches!(numbers.len(), 2 | 3) && numbers.iter().all(|number| number.parse::<u16>().is_ok());
    is_a_version
        || matches!(value, "true" | "false")
        || config["name"] == value
        || (value.len() < SHORTEST_PIN && value.parse::<u16>().is_ok())
        || NAMES_OF_WHAT_IS_DEPLOYED.iter().any(|word| last_word.eq_ignore_ascii_case(word))
        || entries(&config["services"]).any(|service| service["image"].text().contains(value))
}

/// Those of `values` that are somewhere in a resolved project, or in a part of one.
pub(crate) fn found_in(config: &Value, values: &[String]) -> Vec<String> {
    let texts: Vec<_> = texts_in(config).iter().map(|text| unescaped(text)).collect();
    let found = values.iter().filter(|value| !value.is_empty() && texts.iter().any(|text| text.contains(*value)));
    found.cloned().collect::<BTreeSet<_>>().into_iter().collect()
}

/// A resolved project has each `$` doubled, and a container has not.
pub(crate) fn register_secret(value: &str, reporter: &Reporter) {
    reporter.register_secret(value, SecretOrigin::Marked);
    reporter.register_secret(&value.replace('$', "$$"), SecretOrigin::Marked);
}

/// The passwords that are written out in the services' variables and commands.
pub(crate) fn register_literals(config: &Value, reporter: &Reporter) {
    for service in entries(&config["services"]) {
        for (name, value) in service["environment"].as_object().into_iter().flatten() {
            reporter.register_variable(name, &unescaped(value.text()));
        }
        for word in service["entrypoint"].items().iter().chain(service["command"].items()) {
            reporter.register_variable("", &unescaped(word.text()));
        }
    }
}

/// Each of the project's `secrets`. One that cannot be read here is Compose's to complain of.
pub(crate) fn register_declared(config: &Value, env_files: &[EnvFile], reporter: &Reporter) {
    for secret in entries(&config["secrets"]) {
        let in_file = secret["file"].as_str().and_then(|path| read_start(path.as_ref()));
        if let Some(value) = in_file.or_else(|| lookup(secret["environment"].as_str()?, env_files)) {
            reporter.register_secret(value.trim(), SecretOrigin::Marked);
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
