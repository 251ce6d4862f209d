//! Field paths as people write them, with `*` for every key or item.

use ashore_report::{FieldPath, Segment};
use serde_json::Value;

const EVERY: &str = "*";

#[derive(Clone, Debug, PartialEq)]
pub struct Pattern(FieldPath);

impl Pattern {
    pub fn new(text: &str) -> Self {
        Self(FieldPath::parse(text))
    }

    /// Paths with commas or line breaks between them, or a JSON list. Each is as a plan prints it, or a JSON pointer.
    pub fn list(text: &str) -> Result<Vec<Self>, String> {
        let mut depth = 0;
        let is_separator = |character| {
            depth += i32::from(character == '[') - i32::from(character == ']');
            character == '\n' || (character == ',' && depth == 0)
        };
        let entries = serde_json::from_str(text)
            .unwrap_or_else(|_| text.split(is_separator).map(str::to_owned).collect::<Vec<_>>());
        let entries =
            entries.iter().map(|entry| entry.trim().trim_start_matches("- ")).filter(|entry| !entry.is_empty());
        entries.map(Self::checked).collect()
    }

    fn checked(text: &str) -> Result<Self, String> {
        let step = |step: &str| {
            step.parse().map_or_else(|_| Segment::Key(step.replace("~1", "/").replace("~0", "~")), Segment::Index)
        };
        let mut path = match text.strip_prefix('/') {
            Some(pointer) => FieldPath(pointer.split('/').map(step).collect()),
            None => FieldPath::parse(text.trim_start_matches('$')),
        };
        // A Secret's stringData is sent as data.
        path.0
            .first_mut()
            .filter(|first| **first == Segment::Key("stringData".into()))
            .into_iter()
            .for_each(|first| *first = Segment::Key("data".into()));
        let is_odd = |step: &Segment| matches!(step, Segment::Key(key) if key.is_empty() || key.contains([' ', ']', '"', '?', '|']));
        let is_identity =
            ["", "*", "apiVersion", "kind", "metadata", "metadata.name", "metadata.namespace", "metadata.labels"];
        match () {
            () if path.0.iter().any(is_odd)
                || text.matches('[').count() != text.matches(']').count()
                || text.contains("[?") =>
            {
                Err(format!(
                    "\"{text}\" is not a field path; write one such as spec.template.spec.containers[name=web].image"
                ))
            }
            () if is_identity.contains(&path.to_string().as_str()) => {
                Err(format!("name a field within the object, and not \"{text}\""))
            }
            () => Ok(Self(path)),
        }
    }

    /// The fields that it stands for in `body`. The last step of each may be one that only `live` has.
    pub fn fields(&self, body: &Value, live: &Value) -> Vec<FieldPath> {
        let mut found = Vec::new();
        expand(FieldPath::default(), &self.0.0, [body, live], &mut found);
        found
    }
}

fn expand(path: FieldPath, rest: &[Segment], sides: [&Value; 2], found: &mut Vec<FieldPath>) {
    let Some((step, rest)) = rest.split_first() else { return found.push(path) };
    let mut descend = |step: Segment, rest: &[Segment]| {
        let [body, live] = sides.map(|side| FieldPath(vec![step.clone()]).get(side));
        // An item that is new to the object is created with all its fields.
        let is_new_item = sides[0].is_array() && live.is_none();
        if (body.is_some() && !is_new_item) || (rest.is_empty() && body.or(live).is_some()) {
            expand(path.clone().with(step), rest, [body, live].map(|side| side.unwrap_or(&Value::Null)), found);
        }
    };
    match (step, sides[0]) {
        (Segment::Key(key), Value::Array(items)) if key == EVERY => {
            let by_name = |item: &Value| Some(Segment::Match(vec![("name".into(), item["name"].as_str()?.into())]));
            items
                .iter()
                .enumerate()
                .for_each(|(index, item)| descend(by_name(item).unwrap_or(Segment::Index(index)), rest));
        }
        (Segment::Key(key), Value::Object(map)) if key == EVERY => {
            map.keys().for_each(|key| descend(Segment::Key(key.clone()), rest))
        }
        (Segment::Key(first), Value::Object(_)) => {
            // A key with dots in it has been read as several steps.
            let mut key = first.clone();
            descend(step.clone(), rest);
            for (taken, next) in rest.iter().enumerate() {
                let Segment::Key(next) = next else { break };
                key = format!("{key}.{next}");
                descend(Segment::Key(key.clone()), &rest[taken + 1..]);
            }
        }
        (Segment::Index(_) | Segment::Match(_), Value::Array(_)) => descend(step.clone(), rest),
        _ => {}
    }
}
