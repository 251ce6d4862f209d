//! A line of JSON, as a line that a person would write.

use serde_json::{Map, Value};

const LEVELS: [&str; 6] = ["level", "severity", "levelname", "lvl", "log.level", "@l"];
const MESSAGES: [&str; 5] = ["msg", "message", "event", "@m", "@mt"];
const NOISE: [&str; 13] = [
    "time",
    "ts",
    "timestamp",
    "@timestamp",
    "@t",
    "caller",
    "pid",
    "hostname",
    "stack",
    "stacktrace",
    "stack_trace",
    "trace",
    "errorVerbose",
];

/// `ERROR cannot start error=dial tcp: …`, or nothing if the line is not such a record.
pub(super) fn flatten(line: &str) -> Option<String> {
    let mut record: Map<String, Value> = line.starts_with('{').then(|| serde_json::from_str(line).ok())??;
    let mut take = |names: &[&str]| names.iter().find_map(|name| record.remove(*name));
    let (level, message) = (take(&LEVELS), take(&MESSAGES));
    if level.is_none() && message.is_none() {
        return None;
    }
    let level = level.map(|level| match (level.as_u64(), level.as_str()) {
        // Pino and Bunyan number their levels.
        (Some(60..), _) => "FATAL".into(),
        (Some(50..), _) => "ERROR".into(),
        (Some(40..), _) => "WARN".into(),
        (_, name) => name.unwrap_or("info").to_uppercase(),
    });
    let mut words: Vec<_> = level.into_iter().chain(message.as_ref().map(plain)).collect();
    add_fields(&record, &mut words);
    Some(words.join(" "))
}

fn add_fields(record: &Map<String, Value>, words: &mut Vec<String>) {
    for (name, value) in record.iter().filter(|(name, _)| !NOISE.contains(&name.as_str())) {
        match value {
            Value::Object(inner) => add_fields(inner, words),
            Value::Array(_) | Value::Null => {}
            value => words.push(format!("{name}={}", plain(value))),
        }
    }
}

/// A text of several lines is a stack trace: Python states its error last, and the others first.
fn plain(value: &Value) -> String {
    let Some(text) = value.as_str() else { return value.to_string() };
    let line = if text.starts_with("Traceback") { text.lines().last() } else { text.lines().next() };
    line.unwrap_or_default().into()
}

/// `Cannot start: bad key`, from `level=error msg="Cannot start" err="bad key"`. Nothing unless the line has both.
pub(super) fn logfmt_message(line: &str) -> Option<String> {
    let quoted = |name: &str| {
        let start = line.find(&format!(" {name}=\""))? + name.len() + 2;
        let text = serde_json::Deserializer::from_str(&line[start..]).into_iter::<String>().next()?.ok()?;
        Some(text.lines().map(str::trim).collect::<Vec<_>>().join(" "))
    };
    Some(format!("{}: {}", quoted("msg")?, quoted("err").or_else(|| quoted("error"))?))
}
