//! YAML and JSON, read as kubectl reads them: YAML 1.1 scalars, merge keys, and the last duplicate key wins.

mod joined;
mod lines;
mod node;
mod parse;
mod scalar;
mod split;
mod write;

use std::sync::Arc;

use ashore_report::{Code, FieldPath, Finding, Location, Severity};
pub(crate) use lines::Lines;
use scalar::Scalars;
use serde_json::Value;
pub use write::to_yaml;

use crate::{Origin, SourceFile};
use joined::Joined;
use parse::Parsed;
use split::Piece;

/// One document of a file.
#[derive(Debug)]
pub struct Document {
    pub value: Value,
    pub origin: Origin,
}

impl Document {
    /// The document itself, or its items if it is a `List` or a `*List`.
    pub fn into_objects(mut self) -> Vec<Self> {
        let item_kind = self.value["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).map(str::to_owned);
        let (Some(item_kind), Some(items)) = (item_kind, self.value.get_mut("items")) else {
            return vec![self];
        };
        let items = match items {
            Value::Array(items) => std::mem::take(items),
            Value::Null => Vec::new(),
            _ => return vec![self],
        };
        let origin = self.origin.remembering();
        let item = |(index, mut value): (usize, Value)| {
            // The API leaves the kind off the items of a typed list.
            if let Value::Object(fields) = &mut value
                && !item_kind.is_empty()
            {
                fields.entry("kind").or_insert_with(|| item_kind.clone().into());
                fields.entry("apiVersion").or_insert_with(|| self.value["apiVersion"].clone());
            }
            Self { value, origin: origin.item(index) }.into_objects()
        };
        items.into_iter().enumerate().flat_map(item).collect()
    }
}

/// The documents of `file` that are not empty, each read or refused.
///
/// `repeated` gets a warning for each duplicate key, or an error where such keys make one object replace another.
pub fn read_documents(file: &Arc<SourceFile>, repeated: &mut Vec<Finding>) -> Vec<Result<Document, Box<Finding>>> {
    read(file, Scalars::AsKubectl, repeated)
}

/// The one document of a file, for a guess or a suggestion. Null if it cannot be read.
pub fn glance_at(path: &std::path::Path) -> Value {
    let only = SourceFile::open(path).ok().and_then(|file| read_as_written(&file).ok()?);
    only.map(|document| document.value).unwrap_or_default()
}

/// The one document of a file of Ashore's own, in which `no`, `1.10` and `0644` stay as they are written.
pub fn read_as_written(file: &Arc<SourceFile>) -> Result<Option<Document>, Box<Finding>> {
    let mut repeated = Vec::new();
    let mut documents = read(file, Scalars::AsWritten, &mut repeated).into_iter();
    match (documents.next().transpose()?, documents.next().transpose()?, repeated.pop()) {
        (_, Some(second), _) => {
            let finding = Finding::new(
                Code::InvalidManifest,
                format!("{} holds more than one document", file.name),
                "remove the --- line",
            );
            Err(finding.located(second.origin.at_line(1)).into())
        }
        (.., Some(repeated)) => Err(repeated.with_severity(Severity::Error).into()),
        (only, ..) => Ok(only),
    }
}

fn read(file: &Arc<SourceFile>, scalars: Scalars, repeated: &mut Vec<Finding>) -> Vec<Result<Document, Box<Finding>>> {
    let mut budget = parse::AliasBudget::default();
    let mut documents = Vec::new();
    for piece in split::split(&file.text) {
        let origin = Origin::new(file, piece.range.clone(), piece.first_line);
        let parsed = match piece {
            Piece { json: Some(value), .. } => {
                // Only the YAML reader says which key, and where.
                if split::repeats_a_key(origin.text(), &value)
                    && let Ok(parsed) = parse::parse(origin.text(), scalars, &mut budget)
                {
                    repeated.extend(repeated_keys(&parsed, &origin));
                }
                Ok(value)
            }
            _ => parse::parse(origin.text(), scalars, &mut budget).map(|parsed| {
                repeated.extend(repeated_keys(&parsed, &origin));
                parsed.root.into_value()
            }),
        };
        match parsed {
            Ok(Value::Null) => {}
            Ok(value) => documents.push(Ok(Document { value, origin })),
            Err(error) => {
                let location = origin.at_line(error.line);
                let cause = format!("{} is not valid YAML: {}", location.file, error.problem);
                documents.push(Err(Box::new(Finding::new(Code::InvalidManifest, cause, error.fix).located(location))));
                if budget.is_spent() {
                    break;
                }
            }
        }
    }
    documents
}

fn repeated_keys(parsed: &Parsed, origin: &Origin) -> Vec<Finding> {
    let quote = !parsed.repeated.is_empty() && origin.is_safe_to_quote();
    let place = |line| origin.place(&FieldPath::default(), line, quote);
    if parsed.joined.is_empty() {
        return parsed.repeated.iter().map(|(key, line)| repeated_key(key, place(*line))).collect();
    }
    let is_json = origin.text().trim_start().starts_with('{');
    parsed.joined.iter().map(|joined| joined_objects(joined, is_json, place(joined.line))).collect()
}

fn joined_objects(joined: &Joined, is_json: bool, place: Location) -> Finding {
    let cause = format!("a second object starts inside {}, and would take its place", joined.lost);
    let fix = if is_json {
        "give each object its own { and }"
    } else if joined.is_list_item {
        "start the second item with a dash"
    } else {
        "put a line with only --- between the two objects"
    };
    Finding::new(Code::DuplicateKey, cause, fix).with_severity(Severity::Error).located(place)
}

fn repeated_key(key: &str, place: Location) -> Finding {
    let cause = format!("the key \"{key}\" is written twice, and only the last one counts");
    Finding::new(Code::DuplicateKey, cause, "remove one, or merge the two").located(place)
}
