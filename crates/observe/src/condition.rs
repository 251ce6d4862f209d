//! What `--for` can ask of an object.

use std::{fmt, str::FromStr};

use ashore_health::model::Json;
use jsonpath_rust::JsonPath;
use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    Created,
    Deleted,
    Has {
        kind: String,
        status: String,
    },
    /// With no value, any will do.
    Path {
        path: String,
        value: Option<String>,
    },
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('=').unwrap_or((text, "")) {
            ("create", "") => Ok(Self::Created),
            ("delete", "") => Ok(Self::Deleted),
            ("condition", rest) if !rest.is_empty() => {
                let (kind, status) = rest.split_once('=').unwrap_or((rest, "True"));
                Ok(Self::Has { kind: kind.into(), status: status.into() })
            }
            ("jsonpath", rest) if !rest.is_empty() => {
                let braced = rest.trim_start_matches('\'').strip_prefix('{').and_then(|rest| rest.split_once('}'));
                let (path, value) = braced.or_else(|| rest.rsplit_once('=')).unwrap_or((rest, ""));
                let value = value.trim_start_matches('\'').trim_start_matches('=').trim_matches(['\'', '"']);
                let path = standard_path(path);
                Value::Null.query(&path).map_err(|_| "it is not a JSONPath such as {.status.phase}=Running")?;
                Ok(Self::Path { path, value: Some(value.into()).filter(|value: &String| !value.is_empty()) })
            }
            _ => Err("write condition=Ready, jsonpath={.status.phase}=Running, create or delete".into()),
        }
    }
}

/// kubectl lets a key hold `-`, `/` and `\.`; the standard wants such a key in brackets.
fn standard_path(path: &str) -> String {
    let (mut standard, mut key, mut depth) = (String::from("$"), String::new(), 0);
    let mut characters = path.trim_start_matches('$').chars().chain(['.']);
    while let Some(character) = characters.next() {
        match character {
            '\\' if depth == 0 => key.extend(characters.next()),
            '.' | '[' if depth == 0 && key == "*" => standard += &format!("[{}]", std::mem::take(&mut key)),
            '.' | '[' if depth == 0 && !key.is_empty() => {
                standard += &format!("[{}]", Value::from(std::mem::take(&mut key)))
            }
            '.' | '[' => {}
            _ if depth == 0 => key.push(character),
            _ => {}
        }
        depth += i32::from(character == '[');
        if depth > 0 {
            standard.push(character);
        }
        depth -= i32::from(character == ']');
    }
    standard
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Created => f.write_str("exist"),
            Self::Deleted => f.write_str("be deleted"),
            Self::Has { kind, status } => write!(f, "have condition {kind}={status}"),
            Self::Path { path, value } => write!(f, "have {} at {path}", value.as_deref().unwrap_or("a value")),
        }
    }
}

impl Condition {
    pub(crate) fn holds(&self, object: &Value) -> bool {
        match self {
            Self::Created => true,
            Self::Deleted => false,
            Self::Has { kind, status } => object["status"]["conditions"].items().iter().any(|found| {
                let seen = found["observedGeneration"].as_u64().or(object["status"]["observedGeneration"].as_u64());
                let current = seen.is_none_or(|seen| seen >= object["metadata"]["generation"].count());
                current
                    && found["type"].text().eq_ignore_ascii_case(kind)
                    && found["status"].text().eq_ignore_ascii_case(status)
            }),
            Self::Path { path, value } => {
                let found = object.query(path).unwrap_or_default();
                let equal = |found: &&Value| {
                    value.as_ref().is_none_or(|value| found.as_str().map_or(found.to_string(), str::to_owned) == *value)
                };
                !found.is_empty() && found.iter().all(equal)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn conditions_read_as_in_kubectl() {
        let object = json!({
            "metadata": {"generation": 2, "labels": {"a.io/b-c": "x"}},
            "status": {"replicas": 3, "conditions": [
                {"type": "Ready", "status": "True"}, {"type": "Old", "status": "True", "observedGeneration": 1},
            ]},
        });
        let holds = |text: &str| text.parse::<Condition>().unwrap().holds(&object);
        for text in [
            "condition=ready",
            "jsonpath={.status.replicas}=3",
            "jsonpath=.status.replicas=3",
            "jsonpath={.status.replicas}",
            r"jsonpath={.metadata.labels.a\.io/b-c}=x",
            r#"jsonpath={.status.conditions[?(@.type=="Ready")].status}=True"#,
        ] {
            assert!(holds(text), "{text}");
        }
        assert!(
            !["condition=Ready=False", "condition=Old", "jsonpath={.status.absent}", "delete"].into_iter().any(holds)
        );
        assert!(["ready", "condition=", "jsonpath={.a[}=1"].iter().all(|text| text.parse::<Condition>().is_err()));
    }
}
