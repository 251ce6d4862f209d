//! Fields that are set when an object is created, and are then left to others.

mod builtin;
mod pattern;

use ashore_health::model::Json;
use ashore_report::{FieldPath, Segment};
use builtin::{CUSTOMS, Sign};
pub use pattern::Pattern;
use serde_json::Value;

use crate::{fields, ownership::is_a_person};

/// Each such field of one object, with the value that it is to have. `None` is its absence.
#[derive(Debug, Default)]
pub struct IgnoredFields(Vec<(FieldPath, Option<Value>)>);

impl IgnoredFields {
    pub fn of(body: &Value, live: &Value, declared: &[Pattern]) -> Self {
        let as_it_is = |field: FieldPath| (field.clone(), field.get(live).cloned());
        let mut ignored_fields: Vec<_> =
            declared.iter().flat_map(|pattern| pattern.fields(body, live)).map(as_it_is).collect();
        let is_a_controllers =
            |entry: &&Value| !is_a_person(entry["manager"].text()) && entry["subresource"] != "status";
        let controllers: Vec<_> = fields::entries(live)
            .iter()
            .filter(is_a_controllers)
            .map(|entry| (entry["manager"].text(), fields::leaves(&entry["fieldsV1"])))
            .collect();
        let is_set_by = |field: &FieldPath, is_meant: &dyn Fn(&str) -> bool| {
            controllers
                .iter()
                .any(|(manager, leaves)| is_meant(manager) && leaves.iter().any(|leaf| fields::owns(live, leaf, field)))
        };
        for (_, path, sign) in CUSTOMS.iter().filter(|(kinds, ..)| kinds.contains(&body["kind"].text())) {
            if controllers.is_empty() && !matches!(sign, Sign::Named | Sign::Extended(..)) {
                continue;
            }
            for field in Pattern::new(path).fields(body, live) {
                let is_theirs = match *sign {
                    Sign::Named => field.get(live).is_some(),
                    Sign::Invited(invites) => invites(body) && is_set_by(&field, &|_| true),
                    Sign::Placeholder => fields::is_placeholder(&field, body) && is_set_by(&field, &|_| true),
                    Sign::SetBy(words) => {
                        is_set_by(&field, &|manager| words.iter().any(|word| manager.to_lowercase().contains(word)))
                    }
                    Sign::Extended(list, is_added) => {
                        let both = field.get(body).zip(field.get(live));
                        ignored_fields.extend(
                            both.and_then(|(own, live)| extended(own, live, list, is_added))
                                .map(|value| (field.clone(), Some(value))),
                        );
                        false
                    }
                };
                ignored_fields.extend(is_theirs.then(|| as_it_is(field)));
            }
        }
        Self(ignored_fields)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether one of them is only a part of `field`. The server gives some lists and maps one owner as a whole.
    pub fn lies_within(&self, live: &Value, field: &FieldPath) -> bool {
        let is_part = |(ignored_fields, value): &&(FieldPath, Option<Value>)| {
            ignored_fields.0.len() > field.0.len() || value.as_ref() != ignored_fields.get(live)
        };
        self.0.iter().filter(is_part).any(|(ignored_fields, _)| fields::overlap(live, ignored_fields, field))
    }

    /// Whether `manager` has a say in one of them, and so may own the fields around it without having edited those.
    pub fn is_shared_with(&self, live: &Value, manager: &str) -> bool {
        let entries = fields::entries(live).iter().filter(|entry| entry["manager"] == manager);
        let mut leaves = entries.flat_map(|entry| fields::leaves(&entry["fieldsV1"]));
        !is_a_person(manager) && leaves.any(|leaf| self.0.iter().any(|(field, _)| fields::owns(live, &leaf, field)))
    }

    /// Gives each field of `body` the value that it is to keep.
    pub fn carry_over(&self, body: &mut Value) {
        for (field, value) in &self.0 {
            match value {
                Some(value) => set(body, field, value.clone()),
                None => _ = field.remove(body),
            }
        }
    }

    /// Leaves out of `body` what others own by `managed`, since even sending the same value would claim a share in it.
    pub fn leave_out(&self, body: &mut Value, live: &Value, managed: &[Value], manager: fields::Manager) {
        let (own, others): (Vec<_>, Vec<_>) = managed.iter().partition(|entry| manager.has_applied(entry));
        let leaves = |entries: Vec<&Value>| {
            entries.into_iter().flat_map(|entry| fields::leaves(&entry["fieldsV1"])).collect::<Vec<_>>()
        };
        let (own, others) = (leaves(own), leaves(others));
        for (field, _) in &self.0 {
            for theirs in others.iter().filter(|leaf| fields::owns(live, leaf, field)) {
                let mut units = (field.0.len().min(theirs.0.len())..=theirs.0.len())
                    .map(|length| FieldPath(theirs.0[..length].to_vec()));
                let unit = units.find(|unit| !own.iter().any(|leaf| fields::owns(live, leaf, unit)));
                unit.filter(|unit| unit.get(body) == unit.get(live)).map(|unit| unit.remove(body));
            }
        }
    }
}

/// `own` with the items that a controller has added to `live`, if it has added any.
fn extended(own: &Value, live: &Value, list: &str, is_added: fn(&Value, &[Value]) -> bool) -> Option<Value> {
    let list = FieldPath::parse(list);
    let [declared, present] = [own, live].map(|holder| list.get(holder).map_or(&[][..], Json::items));
    let added: Vec<_> = present.iter().filter(|item| !declared.contains(item) && is_added(item, present)).collect();
    let mut items: Vec<_> = declared.iter().chain(added.first().map(|_| added.iter().copied())?).cloned().collect();
    if items.len() == present.len() && items.iter().all(|item| present.contains(item)) {
        items = present.to_vec();
    }
    let mut whole = own.clone();
    set(&mut whole, &list, items.into());
    Some(whole)
}

fn set(root: &mut Value, field: &FieldPath, value: Value) {
    let Some((last, parents)) = field.0.split_last() else { return *root = value };
    match (FieldPath(parents.to_vec()).get_mut(root), last) {
        (Some(Value::Object(map)), Segment::Key(key)) => _ = map.insert(key.clone(), value),
        (Some(Value::Array(items)), _) => match last.position(items) {
            Some(position) => items[position] = value,
            None => items.push(value),
        },
        _ => {}
    }
}

#[cfg(test)]
mod tests;
