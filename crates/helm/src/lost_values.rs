//! Values of the last revision that a command line has left out.

use ashore_report::{Code, Finding, text};
use serde_json::{Map, Value};

/// The values that a revision was given, and the names of its values files.
pub(crate) struct GivenValues<'a> {
    pub values: &'a Map<String, Value>,
    pub files: &'a [String],
}

/// A value that has only been taken out of its file is not missed.
pub(crate) fn warning(revision: u64, last: &GivenValues, next: &GivenValues, defaults: &Value) -> Option<Finding> {
    let has_no_new_file = next.files.iter().all(|file| last.files.contains(file));
    let left_out: Vec<_> = last.files.iter().filter(|file| !next.files.contains(file)).collect();
    if !next.files.is_empty() && (!has_no_new_file || left_out.is_empty()) {
        return None;
    }
    let mut lost = Vec::new();
    add_lost("", last.values, &next.values.clone().into(), defaults, &mut lost);
    if lost.is_empty() {
        return None;
    }
    let from = if left_out.is_empty() { String::new() } else { format!(" It had {}.", text::list(left_out)) };
    let cause = format!("revision {revision} set {}, and nothing in this run does", text::list_at_most(6, lost));
    let fix = format!(
        "pass the same values again, or --reset-then-reuse-values; if the defaults are meant, --reset-values.{from}"
    );
    Some(Finding::new(Code::ValuesLost, cause, fix.trim_end_matches('.')))
}

fn add_lost(prefix: &str, last: &Map<String, Value>, next: &Value, defaults: &Value, lost: &mut Vec<String>) {
    for (key, value) in last {
        match value {
            Value::Object(inner) => add_lost(&format!("{prefix}{key}."), inner, &next[key], &defaults[key], lost),
            _ if next.get(key).is_none() && *value != defaults[key] => lost.push(format!("{prefix}{key}")),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_missed_only_where_a_file_or_a_flag_is_left_out() {
        let last = json!({"replicas": 3, "image": {"tag": "v1"}, "port": 80});
        let (only_the_tag, defaults) = (json!({"image": {"tag": "v2"}}), json!({"replicas": 1, "port": 80}));
        for (files_then, files_now, next, expected) in [
            ("prod.yaml", "", &only_the_tag, Some("revision 4 set replicas, and nothing in this run does")),
            ("", "", &only_the_tag, Some("revision 4 set replicas, and nothing in this run does")),
            (
                "base.yaml prod.yaml",
                "base.yaml",
                &only_the_tag,
                Some("revision 4 set replicas, and nothing in this run does"),
            ),
            ("prod.yaml", "prod.yaml", &only_the_tag, None),
            ("prod.yaml", "renamed.yaml", &only_the_tag, None),
            ("prod.yaml", "", &json!({"replicas": 2, "image": {"tag": "v2"}}), None),
        ] {
            let [then, now] =
                [files_then, files_now].map(|all| Vec::from_iter(all.split_whitespace().map(String::from)));
            let last = GivenValues { values: last.as_object().unwrap(), files: &then };
            let next = GivenValues { values: next.as_object().unwrap(), files: &now };
            let cause = warning(4, &last, &next, &defaults).map(|finding| finding.cause);
            assert_eq!(cause.as_deref(), expected, "{files_then} then {files_now}");
        }
    }
}
