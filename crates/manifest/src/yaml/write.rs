use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::{DoubleQuoted, SerializerOptions};

use super::scalar;

/// One YAML document that kubectl reads back as `value`.
pub fn to_yaml(value: &Value) -> String {
    let mut options = SerializerOptions::default();
    // Long lines stay whole, so that grep and diff see them as written.
    options.folded_wrap_chars = usize::MAX;
    // JSON is YAML too.
    serde_saphyr::to_string_with_options(&Safe(value), options).unwrap_or_else(|_| format!("{value:#}\n"))
}

/// Quotes the strings that YAML 1.1 would read as something else.
struct Safe<'a>(&'a Value);

struct SafeText<'a>(&'a str);

impl Serialize for Safe<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text) => SafeText(text).serialize(serializer),
            Value::Array(items) => serializer.collect_seq(items.iter().map(Safe)),
            Value::Object(fields) => {
                serializer.collect_map(fields.iter().map(|(key, value)| (SafeText(key), Safe(value))))
            }
            other => other.serialize(serializer),
        }
    }
}

impl Serialize for SafeText<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if scalar::plain(self.0).is_ok_and(|value| value.is_string()) {
            serializer.serialize_str(self.0)
        } else {
            DoubleQuoted(self.0).serialize(serializer)
        }
    }
}
