//! A value that fits the schema and not the server's own type. The server says what is wrong with it, and not where it is.

use ashore_health::model::Quantity;
use ashore_report::{Code, FieldPath, Finding, ObjectKey, decode_secret_data};
use serde_json::Value;

/// The keys whose value is a quantity, or a map of them.
const QUANTITIES: [&str; 18] = [
    "requests",
    "limits",
    "hard",
    "capacity",
    "sizeLimit",
    "overhead",
    "podFixed",
    "divisor",
    "max",
    "min",
    "default",
    "defaultRequest",
    "maxLimitRequestRatio",
    "averageValue",
    "targetValue",
    "targetAverageValue",
    "target",
    "tolerance",
];
const BYTES: [&str; 3] = ["binaryData", "caBundle", "request"];
const PORTS_AND_SHARES: [&str; 5] = ["port", "targetPort", "maxSurge", "maxUnavailable", "minAvailable"];

type IsCulprit = fn(keys: [&str; 2], value: &Value, said: &str) -> bool;

/// The server's words, how to know the value by its own key and its parent's, and what it should have been.
const FAULTS: [(&str, IsCulprit, &str); 5] = [
    ("quantit", is_bad_quantity, "a quantity"),
    (
        "base64",
        |keys, value, _| {
            keys.iter().any(|key| BYTES.contains(key))
                && value.as_str().is_some_and(|text| decode_secret_data(text).is_none())
        },
        "base64",
    ),
    (
        "parsing time",
        |_, value, said| value.is_string() && said.contains(&format!("parsing time {value}")),
        "a time such as 2026-01-31T12:00:00.000000Z",
    ),
    (
        "cannot convert float64",
        |keys, value, _| value.is_f64() && !keys.iter().any(|key| QUANTITIES.contains(key)),
        "a whole number",
    ),
    (
        "cannot unmarshal",
        |[key, _], value, _| {
            PORTS_AND_SHARES.contains(&key) && !(value.is_i64() || value.is_string() || value.is_null())
        },
        "a whole number or a name",
    ),
];

fn is_bad_quantity(keys: [&str; 2], value: &Value, _: &str) -> bool {
    let is_quantity =
        QUANTITIES.contains(&keys[0]) || (QUANTITIES.contains(&keys[1]) && (keys[1] != "target" || keys[0] == "value"));
    is_quantity && !value.is_object() && !value.is_array() && !value.is_null() && !Quantity::from(value).is_valid()
}

/// A finding for each value that the server's complaint fits. It stops at the first, and the rest would be next.
pub fn explain(key: &ObjectKey, body: &Value, said: &str) -> Vec<Finding> {
    let Some((_, is_culprit, expected)) = FAULTS.iter().find(|(words, ..)| said.contains(words)) else {
        return Vec::new();
    };
    let complaint = said
        .rsplit_once(", Kind=")
        .and_then(|(_, rest)| rest.split_once(": "))
        .map_or(said, |(_, complaint)| complaint);
    let mut findings = Vec::new();
    visit(FieldPath::default(), ["", ""], body, &mut |field, keys, value| {
        if is_culprit(keys, value, said) {
            let fix = if *expected == "a quantity" {
                quantity_fix(&Quantity::from(value).0)
            } else {
                format!("write {expected}")
            };
            let cause = format!("{field} of {key} is not {expected}");
            findings.push(Finding::new(Code::InvalidManifest, cause, fix).at(field.clone()).quoting([complaint]));
        }
    });
    findings
}

fn visit<'a>(
    path: FieldPath,
    keys: [&'a str; 2],
    value: &'a Value,
    look: &mut impl FnMut(&FieldPath, [&str; 2], &Value),
) {
    look(&path, keys, value);
    match value {
        Value::Object(map) => {
            map.iter().for_each(|(key, field)| visit(path.clone().key(key), [key, keys[0]], field, look))
        }
        Value::Array(items) => {
            items.iter().zip(0..).for_each(|(item, index)| visit(path.clone().index(index), ["", ""], item, look))
        }
        _ => {}
    }
}

fn quantity_fix(written: &str) -> String {
    let (number, unit) =
        written.split_at(written.find(|letter: char| !letter.is_ascii_digit() && letter != '.').unwrap_or(0));
    let unit = unit.trim().to_uppercase();
    match unit.trim_end_matches('B').trim_end_matches('I') {
        prefix @ ("K" | "M" | "G" | "T" | "P") if !number.is_empty() => {
            format!("write {number}{prefix}i: a unit has no B and no space, and its case counts")
        }
        _ => "write a number with a unit such as Mi or Gi, or for a processor, one such as 2 or 500m".into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn finds_the_value_that_the_server_means() {
        let body = json!({
            "limits": {"cpu": 0.5, "memory": "64MB", "a": "1e3", "b": "1Gi"}, "sizeLimit": "1 gb", "target": {"type": "Value", "value": "x"},
            "replicas": 1.5, "probe": {"port": [1]}, "binaryData": {"good": "YQ==", "bad": "!"}, "renewTime": "now",
        });
        let found = |said| explain(&ashore_report::GroupKind::new("", "A").named("", "a"), &body, said);
        for (said, fields) in [
            ("quantities must match", &["limits.memory", "sizeLimit", "target.value"][..]),
            ("cannot convert float64 to int32", &["replicas"]),
            ("json: cannot unmarshal array into Go value of type int32", &["probe.port"]),
            ("illegal base64 data at input byte 0", &["binaryData.bad"]),
            ("parsing time \"now\" as", &["renewTime"]),
        ] {
            assert_eq!(found(said).iter().map(|finding| finding.field.to_string()).collect::<Vec<_>>(), fields);
        }
        assert!(
            found("quantities")[0].fix.starts_with("write 64Mi") && found("quantities")[1].fix.starts_with("write 1Gi")
        );
    }
}
