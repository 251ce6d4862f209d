//! Secrets that are known by the field that they stand in.

use std::borrow::Cow;

use serde_json::Value;

use super::{
    MASK,
    names::{is_secret_name, is_secret_setting, may_name_an_object, name_within},
    needles::masked,
    objects::ObjectNames,
    syntax::{self, Text},
};
use crate::{FieldPath, Segment};

/// The name that the value at `path` goes by: `password` for `data.password` and for `env[name=password].value`.
pub(super) fn name_at(path: &FieldPath) -> Cow<'_, str> {
    let mut name = Cow::from("");
    for (index, segment) in path.0.iter().enumerate() {
        match (segment, path.0[..index].last()) {
            (Segment::Key(key), Some(Segment::Match(fields))) if key == "value" => {
                name = fields.first().map_or("", |(_, name)| name).into();
            }
            (Segment::Key(key), Some(Segment::Key(_))) if key == "value" => {}
            (Segment::Key(key), _) => name = name_within(&name, key),
            _ => {}
        }
    }
    name
}

/// Calls `visit` for each string and number within `value`, with the name that it goes by.
pub(crate) fn each_setting(name: &str, value: &mut Value, visit: &mut impl FnMut(&str, &mut Value)) {
    match value {
        Value::String(_) | Value::Number(_) => visit(name, value),
        Value::Array(items) => {
            let mut flag = String::new();
            for item in items {
                let is_a_flag = |word: &&str| word.starts_with('-') && !word.contains(['=', ' ']);
                let next_flag = item.as_str().filter(is_a_flag).unwrap_or_default().to_owned();
                let is_its_value = is_secret_name(&flag) && !next_flag.starts_with("--");
                each_setting(if is_its_value { &flag } else { name }, item, visit);
                flag = next_flag;
            }
        }
        Value::Object(fields) => {
            let own_name = fields.get("name").and_then(Value::as_str).unwrap_or(name).to_owned();
            for (key, field) in fields {
                let name = if key == "value" { own_name.as_str().into() } else { name_within(name, key) };
                each_setting(&name, field, visit);
            }
        }
        Value::Bool(_) | Value::Null => {}
    }
}

/// Masks each such secret within `value`, which goes by `name`.
pub(super) fn mask(name: &str, value: &mut Value, objects: &ObjectNames) {
    each_setting(name, value, &mut |name, value| match value {
        Value::String(text) if objects.contains(text) && may_name_an_object(name) => {}
        Value::String(text) if is_secret_setting(name, text) => *value = MASK.into(),
        Value::Number(number) if is_secret_setting(name, &number.to_string()) => *value = MASK.into(),
        Value::String(text) => mask_within(text, objects),
        _ => {}
    });
}

/// JSON in a string, such as kubectl's copy of the last manifest, is read as JSON, since its names and values lie apart.
fn mask_within(text: &mut String, objects: &ObjectNames) {
    let found = syntax::find(text, Text::Field);
    let mut shown = if found.is_empty() { None } else { Some(masked(text, found)) };
    if text.starts_with(['{', '['])
        && let Ok(plain) = text.parse::<Value>()
    {
        let mut hidden = plain.clone();
        mask("", &mut hidden, objects);
        // The layout is kept where that hides the same.
        let is_the_same = shown.as_ref().and_then(|shown| shown.parse::<Value>().ok()).is_some_and(|own| own == hidden);
        if !is_the_same {
            shown = (hidden != plain).then(|| hidden.to_string());
        }
    }
    if let Some(shown) = shown {
        *text = shown;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_in_an_object_is_masked_and_names_are_kept() {
        let container = |secret: &str| {
            json!({
                "args": ["--password", secret, "--token-file", "token", "--api-key", "--port", "80", "-token", secret],
                "env": [
                    {"name": "DB_PASSWORD", "value": secret},
                    {"name": "DB_SECRET", "value": "shop"},
                    {"name": "VERSION", "value": "1.2"},
                    {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "shop", "key": "Token2"}}},
                ],
                "auth": {"username": "app", "password": {"value": secret}, "existingSecret": "login"},
                "passwords": {"admin": secret},
                "tolerations": [{"key": "CriticalAddonsOnly"}],
            })
        };
        let object = |secret: &str| json!({"container": container(secret), "copy": container(secret).to_string()});
        let mut objects = ObjectNames::default();
        objects.learn(&json!({"kind": "Secret", "metadata": {"name": "shop"}}));
        let mut masked = object("Zq7x");
        mask("", &mut masked, &objects);
        assert_eq!(masked, object(MASK));
    }

    #[test]
    fn a_changed_field_goes_by_the_same_name_as_in_its_object() {
        for (path, is_secret) in [
            ("spec.containers[name=web].env[name=DB_PASSWORD].value", true),
            ("spec.containers[name=web].env[name=DB_PASSWORD].valueFrom.secretKeyRef.key", false),
            ("spec.password.value", true),
            ("spec.values.secrets.stripe", true),
            ("spec.apiKeys[1]", true),
            ("spec.tolerations[0].key", false),
        ] {
            assert_eq!(is_secret_setting(&name_at(&FieldPath::parse(path)), "Zq7x"), is_secret, "{path}");
        }
    }
}
