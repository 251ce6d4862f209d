//! Format 1, in which a revision is one list of the objects that its run sent.
//!
//! It is read into today's form, whose contents point into the same chunks. So the next write of the head is the
//! whole migration, and happens entirely or not at all.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    ops::Range,
};

use ashore_engine::{Content, Kind, Part};
use ashore_report::{Code, Failure, ObjectKey};
use serde::Deserialize;
use serde_json::Value;

use crate::fields;

#[derive(Deserialize)]
pub(super) struct Record {
    revisions: Vec<Revision>,

    objects: Vec<Keyed>,
}

#[derive(Deserialize)]
struct Keyed {
    #[serde(flatten)]
    key: ObjectKey,
    #[serde(flatten)]
    entry: ashore_engine::Entry,
}

#[derive(Deserialize)]
struct Revision {
    content: Option<List>,
    #[serde(flatten)]
    rest: ashore_engine::Revision,
}

#[derive(Deserialize)]
struct List {
    digest: String,
    count: usize,
    chunks: Vec<String>,
}

impl From<Record> for ashore_engine::Record {
    fn from(Record { revisions, objects }: Record) -> Self {
        let revision = |Revision { content, rest }| {
            let is_empty = content.as_ref().is_some_and(|list: &List| list.count == 0);
            let content = content.map(|List { digest, count, chunks }| Content {
                digest,
                chunks,
                spans: Vec::from([0..count; 1]),
                revision: None,
            });
            let (outcome, revision) = (rest.outcome, rest.revision);
            let part = Part {
                step: String::new(),
                kind: Kind::Objects,
                key: None,
                outcome,
                revision,
                content,
                secrets: Vec::new(),
                order: None,
                artifacts: Default::default(),
            };
            ashore_engine::Revision { units: (!is_empty).then_some(part).into_iter().collect(), ..rest }
        };
        let objects = objects.into_iter().map(|Keyed { key, entry }| (key, entry)).collect();
        Self { revisions: revisions.into_iter().map(revision).collect(), objects, ..Self::default() }
    }
}

/// Gives each revision of a stack one unit for each step, and carries over the steps that its run left out.
pub(super) async fn split_into_steps(
    record: &mut ashore_engine::Record,
    read: impl AsyncFn(&[String]) -> Result<Vec<Value>, Failure>,
) -> Result<(), Failure> {
    let entries = &record.objects;
    let steps: HashSet<_> = entries.values().filter_map(|entry| entry.step.as_deref()).collect();
    let mut earlier = Vec::<Part>::new();
    for revision in record.revisions.iter_mut().filter(|_| !steps.is_empty()) {
        let mut parts = match revision.units.first() {
            None => Vec::new(),
            // Any step may have been under way when the run was killed.
            Some(whole @ Part { content: None, .. }) => {
                let mut steps: Vec<_> =
                    steps.iter().map(|step| Part { step: (*step).into(), ..whole.clone() }).collect();
                steps.sort_by_key(|part| (earlier.iter().position(|known| known.step == part.step), part.step.clone()));
                steps
            }
            Some(whole @ Part { content: Some(content), .. }) => match read(&content.chunks).await {
                Ok(objects) => split(whole, content, &objects, entries),
                // A lost chunk costs its own revision, and no other.
                Err(failure) if failure.findings.iter().all(|found| found.code == Code::RecordUnreadable) => continue,
                Err(failure) => return Err(failure),
            },
        };
        let mut position = 0;
        for part in earlier.iter().filter(|part| steps.contains(part.step.as_str())) {
            let own = parts.iter().position(|own| own.step == part.step);
            if own.is_none() {
                parts.insert(position, part.clone());
            }
            position = position.max(own.unwrap_or(position)) + usize::from(own.is_none_or(|own| own >= position));
        }
        revision.units.clone_from(&parts);
        earlier = parts;
    }
    Ok(())
}

/// The objects that have been pruned since have no step on record, and make one unit with no name.
fn split(
    whole: &Part,
    content: &Content,
    objects: &[Value],
    entries: &BTreeMap<ObjectKey, ashore_engine::Entry>,
) -> Vec<Part> {
    let keys: Vec<_> = objects.iter().map(ObjectKey::of).collect();
    let entry = |key: &Option<ObjectKey>| entries.get(key.as_ref()?);
    let mut order = Vec::new();
    let mut by_step = HashMap::<&str, (Vec<Range<usize>>, BTreeMap<_, _>)>::new();
    for (position, (object, key)) in objects.iter().zip(&keys).enumerate() {
        let step = entry(key).and_then(|entry| entry.step.as_deref()).unwrap_or_default();
        let (spans, hashes) = by_step.entry(step).or_insert_with(|| {
            order.push(step);
            Default::default()
        });
        match spans.last_mut().filter(|last| last.end == position) {
            Some(last) => last.end += 1,
            None => spans.push(position..position + 1),
        }
        let scaled = Some(fields::sent(object, true))
            .filter(|scaled| entry(key).is_some_and(|entry| entry.sent.as_ref() == Some(scaled)));
        hashes.extend(key.as_ref().map(|key| (key, scaled.unwrap_or_else(|| fields::sent(object, false)))));
    }
    let part = |step: &str| {
        let (spans, hashes) = by_step.remove(step)?;
        let content = Content { digest: fields::digest(hashes), spans, ..content.clone() };
        Some(Part { step: step.into(), content: Some(content), ..whole.clone() })
    };
    order.into_iter().filter_map(part).collect()
}
