//! Two objects with no `---` between them. YAML reads them as one map, in which the second replaces the first.

use std::collections::BTreeMap;

use super::node::Node;

/// The keys that say which object a map is, or which objects a List has.
const IDENTITY: [&str; 4] = ["apiVersion", "kind", "metadata", "items"];

/// An object that starts inside the map of another.
pub(super) struct Joined {
    pub line: usize,
    /// The object that it replaces, as `Kind/name`.
    pub lost: String,
    pub is_list_item: bool,
}

/// The first value of each key of identity that one map has more than once.
#[derive(Default)]
pub(super) struct Replaced {
    values: BTreeMap<String, Node>,
    first_line: Option<usize>,
}

impl Replaced {
    /// `key` is written again at `line`.
    pub fn add(&mut self, key: &str, line: usize, earlier: Node) {
        if IDENTITY.contains(&key) {
            self.first_line.get_or_insert(line);
            self.values.entry(key.into()).or_insert(earlier);
        }
    }

    /// `None` where the map, which ended up as `fields`, is one object with an ordinary duplicate key.
    pub fn joined(&self, fields: &BTreeMap<String, Node>, is_list_item: bool) -> Option<Joined> {
        let line = self.first_line?;
        let first = |key: &str| self.values.get(key).or(fields.get(key));
        let is_repeated = |key: &str| self.values.contains_key(key);
        let (kind, name) = (first("kind").and_then(Node::text), first("metadata").and_then(name_in));

        let has_two_heads = is_repeated("kind") && (is_repeated("metadata") || is_repeated("items"));
        let changes_kind = kind.is_some() && kind != fields.get("kind").and_then(Node::text);
        let last_name = fields.get("metadata").and_then(name_in);
        let changes_name = name.is_some() && last_name.is_some() && name != last_name;
        if !has_two_heads && !changes_kind && !changes_name {
            return None;
        }
        let kind = kind.unwrap_or("object");
        let lost = name.map_or_else(|| format!("the {kind}"), |name| format!("{kind}/{name}"));
        Some(Joined { line, lost, is_list_item })
    }
}

fn name_in(metadata: &Node) -> Option<&str> {
    metadata.field("name")?.text()
}
