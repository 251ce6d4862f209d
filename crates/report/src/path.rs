use std::fmt;

use serde_json::Value;

/// One step into an object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Segment {
    Key(String),
    Index(usize),
    /// The list item whose fields have these values. Unlike an index, it survives an injected sidecar.
    Match(Vec<(String, String)>),
}

impl Segment {
    /// Which of `items` this step selects. A field that an item leaves out, such as a port's protocol, is a default.
    pub fn position(&self, items: &[Value]) -> Option<usize> {
        match self {
            Self::Key(_) => None,
            Self::Index(index) => (*index < items.len()).then_some(*index),
            Self::Match(fields) => items.iter().rposition(|item| {
                let mut present = fields.iter().filter_map(|(key, wanted)| Some((item.get(key)?, wanted))).peekable();
                present.peek().is_some() && present.all(|(value, wanted)| scalar_text(value) == *wanted)
            }),
        }
    }

    /// The step that selects the item with these key fields.
    pub fn matching(fields: &serde_json::Map<String, Value>) -> Self {
        Self::Match(fields.iter().map(|(key, value)| (key.clone(), scalar_text(value))).collect())
    }
}

fn scalar_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Where a field is in an object: `spec.containers[name=web].image`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FieldPath(pub Vec<Segment>);

impl FieldPath {
    /// Reads a path in either of the API server's notations. A key with dots in it comes out as several keys.
    pub fn parse(text: &str) -> Self {
        let mut path = Self::default();
        let mut rest = text;
        while !rest.is_empty() {
            let (keys, after) = rest.split_once('[').unwrap_or((rest, ""));
            path.0.extend(keys.split('.').filter(|key| !key.is_empty()).map(|key| Segment::Key(key.into())));
            let (inside, after) = after.split_once(']').unwrap_or((after, ""));
            if !inside.is_empty() {
                path.0.push(bracketed(inside));
            }
            rest = after;
        }
        path
    }

    pub fn with(mut self, segment: Segment) -> Self {
        self.0.push(segment);
        self
    }

    pub fn key(self, key: &str) -> Self {
        self.with(Segment::Key(key.into()))
    }

    pub fn keys(self, keys: &[&str]) -> Self {
        keys.iter().fold(self, |path, key| path.key(key))
    }

    pub fn index(self, index: usize) -> Self {
        self.with(Segment::Index(index))
    }

    pub fn named(self, name: &str) -> Self {
        self.with(Segment::Match(vec![("name".into(), name.into())]))
    }

    pub fn join(mut self, tail: &Self) -> Self {
        self.0.extend_from_slice(&tail.0);
        self
    }

    pub fn get<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(root, |value, segment| match (segment, value) {
            (Segment::Key(key), _) => value.get(key),
            (_, Value::Array(items)) => items.get(segment.position(items)?),
            _ => None,
        })
    }

    pub fn get_mut<'a>(&self, root: &'a mut Value) -> Option<&'a mut Value> {
        self.0.iter().try_fold(root, |value, segment| match (segment, value) {
            (Segment::Key(key), value) => value.get_mut(key),
            (_, Value::Array(items)) => segment.position(items).and_then(|position| items.get_mut(position)),
            _ => None,
        })
    }

    pub fn remove(&self, root: &mut Value) -> Option<Value> {
        let (last, parents) = self.0.split_last()?;
        match (last, Self(parents.to_vec()).get_mut(root)?) {
            (Segment::Key(key), Value::Object(map)) => map.remove(key),
            (_, Value::Array(items)) => Some(items.remove(last.position(items)?)),
            _ => None,
        }
    }
}

fn bracketed(inside: &str) -> Segment {
    if let Ok(index) = inside.parse() {
        return Segment::Index(index);
    }
    let pair = |pair: &str| pair.split_once('=').map(|(key, value)| (key.into(), value.trim_matches('"').into()));
    inside.split(',').map(pair).collect::<Option<_>>().map_or_else(|| Segment::Key(inside.into()), Segment::Match)
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, segment) in self.0.iter().enumerate() {
            match segment {
                Segment::Key(key) if key.contains('.') => write!(f, "[{key}]")?,
                Segment::Key(key) if position == 0 => f.write_str(key)?,
                Segment::Key(key) => write!(f, ".{key}")?,
                Segment::Index(index) => write!(f, "[{index}]")?,
                Segment::Match(fields) => {
                    let fields: Vec<_> = fields.iter().map(|(key, value)| format!("{key}={value}")).collect();
                    write!(f, "[{}]", fields.join(","))?;
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn reads_both_of_the_servers_notations() {
        let pod = json!({"spec": {"containers": [{"name": "a"}, {"name": "b", "ports": [{"containerPort": 80}]}]}});
        let by_key = FieldPath::parse(r#".spec.containers[name="b"].ports[containerPort=80,protocol="TCP"]"#);
        let by_index = FieldPath::parse("spec.containers[1].ports[0]");
        assert_eq!(by_key.get(&pod), Some(&json!({"containerPort": 80})));
        assert_eq!(by_key.get(&pod), by_index.get(&pod));
    }

    #[test]
    fn a_key_with_dots_survives_printing() {
        let path = FieldPath::default().keys(&["data", "app.conf"]);
        assert_eq!(path.to_string(), "data[app.conf]");
        assert_eq!(FieldPath::parse(&path.to_string()), path);
    }
}
