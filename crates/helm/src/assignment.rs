//! What a `--set` flag assigns. Helm's own reading decides the render; this one only masks and locates.

use ashore_report::{FieldPath, Segment};
use serde_json::{Map, Value};

use crate::{Assignment, SetFlag};

impl Assignment {
    /// Each name with its value. That of `--set-file` is its path.
    pub(crate) fn pairs(&self) -> Vec<(String, Value)> {
        let as_text = |(name, value): (String, String)| (name, Value::from(value));
        match self.flag {
            SetFlag::Json => json_pairs(&self.text),
            SetFlag::Literal => {
                let (name, value) = self.text.split_once('=').unwrap_or(("", &self.text));
                vec![(name.into(), value.into())]
            }
            SetFlag::Typed | SetFlag::Text | SetFlag::File => pairs_in(&self.text).into_iter().map(as_text).collect(),
        }
    }
}

/// As Helm reads `a=1,b=x\,y,c={2,3}`. What has no name belongs to the name before it, by a list or by a slip.
fn pairs_in(argument: &str) -> Vec<(String, String)> {
    const ESCAPED_COMMA: &str = "\0";
    let (argument, mut name) = (argument.replace(r"\,", ESCAPED_COMMA), String::new());
    let pair = |part: &str| {
        let named = part
            .split_once('=')
            .filter(|(name, _)| name.chars().all(|c| c.is_alphanumeric() || r#"._-/[]\""#.contains(c)));
        if let Some((own, _)) = named {
            name = own.into();
        }
        let value = named.map_or(part, |(_, value)| value).trim_matches(['{', '}']);
        (
            name.clone(),
            value
                .replace(ESCAPED_COMMA, ",")
                .replace(r"\\", ESCAPED_COMMA)
                .replace('\\', "")
                .replace(ESCAPED_COMMA, r"\"),
        )
    };
    argument.split(',').map(pair).collect()
}

/// `a=[1],b={"c":2}`, or one object. What cannot be read is a value with no name.
fn json_pairs(mut text: &str) -> Vec<(String, Value)> {
    if let Ok(whole) = serde_json::from_str::<Map<_, _>>(text) {
        return whole.into_iter().collect();
    }
    let mut pairs = Vec::new();
    while let Some((name, rest)) = text.split_once('=') {
        let mut values = serde_json::Deserializer::from_str(rest).into_iter();
        let Some(Ok(value)) = values.next() else { return [pairs, vec![(name.into(), rest.into())]].concat() };
        pairs.push((name.into(), value));
        text = rest.get(values.byte_offset()..).unwrap_or_default().trim_start_matches([',', ' ']);
    }
    pairs.extend((!text.is_empty()).then(|| (String::new(), text.into())));
    pairs
}

/// The name of a value, such as `a.b[0].c\.d`.
pub fn value_path(name: &str) -> Vec<Segment> {
    const ESCAPED_DOT: &str = "\0";
    let unescaped = |segment| match segment {
        Segment::Key(key) => Segment::Key(key.replace(ESCAPED_DOT, ".")),
        other => other,
    };
    FieldPath::parse(&name.replace(r"\.", ESCAPED_DOT)).0.into_iter().map(unescaped).collect()
}

/// A name and a value, as the values that they stand for. Every item of a list counts as its first.
pub(crate) fn nested(name: &str, value: Value) -> Value {
    value_path(name).into_iter().rev().fold(value, |inner, segment| match segment {
        Segment::Key(key) => Map::from_iter([(key, inner)]).into(),
        _ => vec![inner].into(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_flag_is_read_in_its_own_way() {
        for (flag, text, expected) in [
            (SetFlag::Typed, r"a.b=1,c\.d=x\,y", json!([{"a": {"b": "1"}}, {"c.d": "x,y"}])),
            (SetFlag::Typed, "a[2].b=x", json!([{"a": [{"b": "x"}]}])),
            (SetFlag::Literal, "a=x,b=y", json!([{"a": "x,b=y"}])),
            (
                SetFlag::Json,
                r#"a=[1,2],b={"c":"d=e"},n=3,m=4"#,
                json!([{"a": [1, 2]}, {"b": {"c": "d=e"}}, {"n": 3}, {"m": 4}]),
            ),
            (SetFlag::Json, r#"{"a": 1}"#, json!([{"a": 1}])),
            (SetFlag::Json, "a={broken", json!([{"a": "{broken"}])),
        ] {
            let read: Value = flag.with(text).pairs().into_iter().map(|(name, value)| nested(&name, value)).collect();
            assert_eq!(read, expected, "{text}");
        }
    }
}
