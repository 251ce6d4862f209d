//! Passwords that are written out in a workload or a ConfigMap. A program may print one with no name beside it.

use std::borrow::Cow;

use serde_json::Value;

use super::{
    forms::passwords_in,
    names::{is_secret_setting, names_a_password},
};

const POD_SPECS: [&str; 3] = ["/spec", "/spec/template/spec", "/spec/jobTemplate/spec/template/spec"];
/// Shorter ones would mask ports and versions.
const SHORTEST: usize = 6;
/// A word such as `postgres` is also a host, an image and a user, which a diagnosis must be able to name.
const LONGEST_PLAIN_WORD: usize = 10;
/// A larger value is a dashboard or a script.
const LARGEST_FILE: usize = 64 << 10;

pub(super) fn pod_specs(object: &Value) -> impl Iterator<Item = &Value> {
    POD_SPECS.iter().filter_map(|pointer| object.pointer(pointer)).filter(|spec| spec["containers"].is_array())
}

/// The data of a ConfigMap, or the variables and arguments of a workload's containers, each with its name.
pub(super) fn settings_of(object: &Value) -> Vec<(&str, Cow<'_, str>)> {
    fn items(list: &Value) -> &[Value] {
        list.as_array().map_or(&[], Vec::as_slice)
    }
    // The server refuses a number there, and quotes it.
    fn text(value: &Value) -> Option<Cow<'_, str>> {
        value.as_str().map(Cow::from).or_else(|| value.as_number().map(|number| number.to_string().into()))
    }
    if object["kind"] == "ConfigMap" {
        let data = object["data"].as_object().into_iter().flatten();
        return data.filter_map(|(name, value)| Some((name.as_str(), text(value)?))).collect();
    }
    let mut settings = Vec::new();
    for spec in pod_specs(object) {
        for container in items(&spec["containers"]).iter().chain(items(&spec["initContainers"])) {
            let variables = items(&container["env"]).iter();
            settings.extend(variables.filter_map(|variable| variable["name"].as_str().zip(text(&variable["value"]))));
            let words = items(&container["command"]).iter().chain(items(&container["args"]));
            settings.extend(words.filter_map(text).map(|word| ("", word)));
        }
    }
    settings
}

/// Those of one setting that can be masked wherever they turn up. The others are masked only under their names.
pub(super) fn passwords<'a>(name: &str, value: &'a str) -> impl Iterator<Item = &'a str> {
    let whole = is_secret_setting(name, value).then_some(value);
    let within = passwords_in(if value.len() <= LARGEST_FILE { value } else { "" });
    whole.into_iter().chain(within).filter(|password| is_distinctive(password))
}

/// Whether a setting gets another password by going from `old` to `new`: as its whole value, or within a URL or a file.
pub fn changes_a_password(name: &str, old: &str, new: &str) -> bool {
    let (before, after): (Vec<_>, Vec<_>) = (passwords_in(old).collect(), passwords_in(new).collect());
    (names_a_password(name) && is_secret_setting(name, new) && old != new)
        || (!before.is_empty() && !after.is_empty() && before != after)
}

pub(super) fn is_distinctive(password: &str) -> bool {
    password.len() >= SHORTEST && !is_a_plain_word(password)
}

pub(super) fn is_a_plain_word(text: &str) -> bool {
    text.len() <= LONGEST_PLAIN_WORD && text.chars().all(char::is_alphabetic)
}
