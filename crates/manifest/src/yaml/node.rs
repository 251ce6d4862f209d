use std::collections::BTreeMap;

use ashore_report::Segment;
use serde_json::Value;

/// A value and its line. A map's value has the line of its key.
#[derive(Clone, Debug)]
pub(super) struct Node {
    pub line: usize,
    /// For a map's value, how many keys are written before its own.
    pub rank: usize,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub(super) enum Content {
    Scalar(Value),
    List(Vec<Node>),
    Map(BTreeMap<String, Node>),
}

impl Node {
    pub fn into_value(self) -> Value {
        match self.content {
            Content::Scalar(value) => value,
            Content::List(items) => items.into_iter().map(Self::into_value).collect(),
            Content::Map(fields) => fields.into_iter().map(|(key, node)| (key, node.into_value())).collect(),
        }
    }

    pub fn text(&self) -> Option<&str> {
        if let Content::Scalar(value) = &self.content { value.as_str() } else { None }
    }

    pub fn field(&self, key: &str) -> Option<&Self> {
        if let Content::Map(fields) = &self.content { fields.get(key) } else { None }
    }

    /// Roughly the memory that a copy takes, and how deep it goes.
    pub fn bytes_and_depth(&self) -> (usize, usize) {
        let add = |(bytes, depth): (usize, usize), (key, node): (usize, &Self)| {
            let (more, below) = node.bytes_and_depth();
            (bytes + key + more, depth.max(below + 1))
        };
        match &self.content {
            Content::Scalar(value) => (size_of::<Self>() + value.as_str().map_or(0, str::len), 0),
            Content::List(items) => items.iter().map(|item| (0, item)).fold((size_of::<Self>(), 1), add),
            // A map's smallest allocation has room for eleven entries.
            Content::Map(fields) => {
                fields.iter().map(|(key, node)| (key.len(), node)).fold((11 * size_of::<(String, Self)>(), 1), add)
            }
        }
    }

    pub fn line_of(&self, path: &[Segment]) -> usize {
        self.step(path).map_or(self.line, |(child, rest)| child.line_of(rest))
    }

    /// The keys of the map at `path`, as they are written.
    pub fn keys_of(&self, path: &[Segment]) -> Vec<String> {
        match (&self.content, self.step(path)) {
            (_, Some((child, rest))) => child.keys_of(rest),
            (Content::Map(fields), None) if path.is_empty() => {
                let mut keys: Vec<_> = fields.iter().collect();
                keys.sort_by_key(|(_, node)| (node.line, node.rank));
                keys.into_iter().map(|(key, _)| key.clone()).collect()
            }
            _ => Vec::new(),
        }
    }

    fn step<'a>(&self, path: &'a [Segment]) -> Option<(&Self, &'a [Segment])> {
        let (first, rest) = path.split_first()?;
        match &self.content {
            Content::Scalar(_) => None,
            Content::List(items) => {
                let index = match first {
                    Segment::Index(index) => *index,
                    _ => first.position(&items.iter().cloned().map(Self::into_value).collect::<Vec<_>>())?,
                };
                Some((items.get(index)?, rest))
            }
            // The server writes the key `app.conf` as two steps, so try longer and longer runs of them.
            Content::Map(fields) => {
                let mut parts = Vec::new();
                for (taken, segment) in path.iter().enumerate() {
                    parts.push(match segment {
                        Segment::Key(key) => key.clone(),
                        Segment::Index(number) => number.to_string(),
                        Segment::Match(_) => break,
                    });
                    if let Some(child) = fields.get(&parts.join(".")) {
                        return Some((child, &path[taken + 1..]));
                    }
                }
                // A Secret's stringData is sent as data.
                fields.get("stringData").filter(|_| *first == Segment::Key("data".into())).map(|child| (child, rest))
            }
        }
    }
}
