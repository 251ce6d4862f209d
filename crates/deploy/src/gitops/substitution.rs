//! Flux's `${variables}`. It fills them in after the build, so its repository does not hold the values that are live.

use std::sync::LazyLock;

use ashore_health::model::Json;
use ashore_report::{Code, FieldPath, Finding, ObjectKey, Severity, decode_secret_data};
use regex::Regex;
use serde_json::Value;

use super::marks;

/// With a second `$` it is escaped, and Flux takes only that `$` off.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| ashore_syntax::pattern(r"\$?\$\{[A-Za-z_][^{}\n]*\}"));

/// A text of the manifest that has a variable, and the live value in its place.
struct Template {
    field: FieldPath,
    text: String,
    live: String,
}

/// An error if writing `body` would put a variable in the place of the value that Flux gave it.
pub(crate) fn unsubstituted(key: &ObjectKey, body: &Value, live: &Value) -> Option<Finding> {
    if !marks::is_substituted_by_flux(body, live) {
        return None;
    }
    let mut templates = Vec::new();
    collect(FieldPath::default(), body, live, &mut templates, key.is("", "Secret"));
    // Flux replaces every variable or none, so one that is live as written shows that they are a program's own.
    if templates.iter().any(Template::is_live_as_written) {
        return None;
    }
    let (template, variable) = templates.iter().find_map(|template| Some((template, template.overwrite()?)))?;
    let variable = if key.is("", "Secret") { "a variable" } else { variable };
    let cause = format!("{} of {key} has {variable}, which would overwrite what Flux substituted", template.field);
    let fix = format!(
        "fill the variables in first, as with flux envsubst; if the text is meant as it is, annotate the object with {}: disabled",
        marks::FLUX_SUBSTITUTE
    );
    Some(Finding::new(Code::UnsetVariable, cause, fix).at(template.field.clone()).with_severity(Severity::Error))
}

fn collect(field: FieldPath, body: &Value, live: &Value, found: &mut Vec<Template>, is_a_secret: bool) {
    match body {
        _ if live.is_null() => {}
        Value::Object(fields) => {
            for (name, value) in fields {
                collect(field.clone().key(name), value, &live[name], found, is_a_secret);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                let counterpart = match item["name"].as_str().filter(|name| !VARIABLE.is_match(name)) {
                    Some(name) => live.items().iter().find(|own| own["name"] == name),
                    None => live.get(index),
                };
                collect(field.clone().index(index), item, counterpart.unwrap_or(&Value::Null), found, is_a_secret);
            }
        }
        Value::String(text) => {
            let is_encoded = is_a_secret && field.0.starts_with(&FieldPath::parse("data").0);
            let plain = |text: &str| match decode_secret_data(text) {
                Some(bytes) if is_encoded => String::from_utf8_lossy(&bytes).into_owned(),
                _ => text.to_owned(),
            };
            let text = plain(text);
            if VARIABLE.is_match(&text) {
                found.push(Template { field, text, live: live.as_str().map_or_else(|| live.to_string(), plain) });
            }
        }
        _ => {}
    }
}

fn variables(text: &str) -> impl Iterator<Item = &str> {
    VARIABLE.find_iter(text).map(|found| found.as_str())
}

impl Template {
    fn is_live_as_written(&self) -> bool {
        let is_also_escaped = |variable: &str| self.text.contains(&format!("${variable}"));
        variables(&self.text).any(|own| !is_also_escaped(own) && variables(&self.live).any(|live| live == own))
    }

    /// In a file or a script, a variable on a new line overwrites nothing.
    fn overwrite(&self) -> Option<&str> {
        let is_one_line = self.text.trim().lines().count() == 1 && self.live.trim().lines().count() <= 1;
        let replaced: Vec<_> = self.live.lines().filter(|live| !self.text.lines().any(|own| own == *live)).collect();
        let replaces_a_line = |line: &str| {
            let start = line.trim_start().split([' ', '=', ':', '$']).next().unwrap_or_default();
            replaced.iter().any(|live| live.trim_start().starts_with(start))
        };
        self.text.lines().filter(|line| is_one_line || replaces_a_line(line)).find_map(|line| variables(line).next())
    }
}

#[cfg(test)]
mod tests {
    use ashore_report::GroupKind;
    use serde_json::json;

    use super::*;

    fn kept_by_flux(data: &str) -> Value {
        json!({"metadata": {"labels": {"kustomize.toolkit.fluxcd.io/name": "apps"}}, "data": {"a": data}})
    }

    #[test]
    fn a_variable_is_refused_only_where_it_replaces_what_flux_made_of_it() {
        let key = GroupKind::new("", "ConfigMap").named("a", "a");
        for (text, live, is_refused) in [
            ("shop.${domain}", "shop.example.com", true),
            ("store.${domain:=dev}", "shop.example.com", true),
            ("${empty}", "", true),
            ("a: 1\nhost: new.${domain}\n", "a: 1\nhost: old.example.com\n", true),
            ("set -e\necho $${HOME}\n", "set -e\necho ${HOME}\n", true),
            ("echo $${x}\ncurl ${x}\n", "echo ${x}\ncurl example.com\n", true),
            ("echo $${HOME}", "echo $${HOME}", false),
            ("echo ${HOME}\nls ${PWD}\n", "echo ${HOME}\nls\n", false),
            ("set -e\ncd ${HOME}\nls\n", "set -e\nls\n", false),
            ("echo $HOME $(date) ${1}", "echo", false),
        ] {
            let found = unsubstituted(&key, &json!({"data": {"a": text}}), &kept_by_flux(live));
            assert_eq!(found.is_some(), is_refused, "{text:?} over {live:?}");
        }
    }

    #[test]
    fn only_an_object_that_flux_substitutes_is_guarded_and_a_secret_is_not_quoted() {
        let key = GroupKind::new("", "Secret").named("a", "a");
        let (mut body, live) = (json!({"data": {"a": "JHt0b2tl\nbn0="}}), kept_by_flux("cmVhbA=="));
        assert!(unsubstituted(&key, &body, &live).is_some_and(|found| !found.cause.contains("token")));
        assert!(unsubstituted(&key, &body, &json!({"data": live["data"]})).is_none());
        body["metadata"]["labels"][marks::FLUX_SUBSTITUTE] = "disabled".into();
        assert!(unsubstituted(&key, &body, &live).is_none());
    }
}
