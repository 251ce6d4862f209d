//! The values to mask. How short one may be and still be masked depends on where it came from, and where it would be shown.

use std::{collections::BTreeSet, ops::Range};

use serde_json::Value;

use super::{
    MASK, forms,
    needles::{Needles, masked, merged, stands_alone},
    secret,
    settings::{self, Text},
};

/// Shorter values, such as `true` or `admin`, would mask ordinary words.
pub(super) const SHORTEST_ANYWHERE: usize = 8;
/// A confided value of this length is masked in any text where it is a word of its own.
const SHORTEST_WORD: usize = 6;

#[derive(Clone, Default)]
pub(super) struct Known {
    /// Long enough to be masked wherever they turn up.
    long: Needles,
    /// What the user's sources mark as secret, of any length.
    pub confided: BTreeSet<String>,
    confided_forms: Needles,
    /// What a child program was handed, which is not to come back in its error.
    handed: Needles,
}

impl Known {
    pub fn learn(&mut self, value: &str) {
        if value.len() >= SHORTEST_ANYWHERE {
            let forms = forms::of(value);
            forms.iter().filter(|form| form.trim().len() >= SHORTEST_ANYWHERE).for_each(|form| self.long.add(form));
        }
    }

    pub fn confide(&mut self, value: &str) {
        if !is_trivial(value) && self.confided.insert(value.into()) {
            self.learn(value);
            self.hand(value);
            forms::of(value)
                .iter()
                .filter(|form| form.len() >= value.len())
                .for_each(|form| self.confided_forms.add(form));
        }
    }

    pub fn hand(&mut self, value: &str) {
        if !is_trivial(value) {
            let is_telling = |form: &&String| form.len() >= value.trim().len().min(SHORTEST_ANYWHERE);
            forms::of(value).iter().filter(is_telling).for_each(|form| self.handed.add(form));
        }
    }

    /// For a log, an event or a message of Ashore's own.
    pub fn mask(&self, text: &str) -> String {
        masked(text, self.in_prose(text).chain(settings::find(text, Text::Prose)))
    }

    /// For the value of a field, which is where a confided value is meant to go.
    pub fn mask_field(&self, value: &mut Value) {
        match value {
            Value::String(text) if self.confided.contains(text) => *value = MASK.into(),
            Value::String(text) => *text = masked(text, self.in_field(text)),
            Value::Number(number) if self.confided.contains(&number.to_string()) => *value = MASK.into(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_field(item)),
            Value::Object(map) => map.values_mut().for_each(|field| self.mask_field(field)),
            _ => {}
        }
    }

    /// For an object that is not Ashore's to change, where a short value that equals a secret is most likely chance.
    pub fn mask_strings(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = masked(text, self.in_prose(text)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_strings(item)),
            Value::Object(map) => map.values_mut().for_each(|field| self.mask_strings(field)),
            _ => {}
        }
    }

    fn in_prose<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        self.long.find(text).chain(words_of(&self.confided_forms, text).filter(|range| range.len() >= SHORTEST_WORD))
    }

    fn in_field<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        self.long.find(text).chain(words_of(&self.confided_forms, text))
    }

    pub fn is_empty(&self) -> bool {
        self.long.is_empty() && self.confided.is_empty()
    }

    /// Adds what [`Self::mask_field`] would mask in `value`, but for what a Secret gives away to whoever reads it.
    pub fn gather(&self, value: &Value, found: &mut BTreeSet<String>) {
        match value {
            Value::String(text) if self.confided.contains(text) => _ = found.insert(text.clone()),
            Value::String(text) => found.extend(merged(self.in_field(text)).into_iter().map(|part| text[part].into())),
            Value::Number(number) => found.extend(self.confided.get(&number.to_string()).cloned()),
            Value::Array(items) => items.iter().for_each(|item| self.gather(item, found)),
            Value::Object(_) if secret::is_secret(value) => {
                for held in secret::values(value) {
                    let whole = self.confided.get(&held).filter(|whole| whole.len() < SHORTEST_ANYWHERE);
                    let parts = words_of(&self.confided_forms, &held).map(|part| &held[part]);
                    found.extend(parts.filter(|part| part.len() < held.len()).map(str::to_owned).chain(whole.cloned()));
                }
            }
            Value::Object(fields) => fields.values().for_each(|field| self.gather(field, found)),
            Value::Bool(_) | Value::Null => {}
        }
    }

    /// For the error of a program that read the values. A parser quotes only the part of one that it stumbled on.
    pub fn mask_echo(&self, text: &str) -> String {
        let parts = ['"', '\'', '`', '|'].into_iter().flat_map(|quote| {
            let marks = || text.match_indices(quote).map(|(position, _)| position);
            marks().zip(marks().skip(1)).map(|(open, close)| open + 1..close)
        });
        let is_part = |range: &Range<usize>| self.handed.have_part(text[range.clone()].trim_end_matches(['.', '\\']));
        masked(text, self.long.find(text).chain(words_of(&self.handed, text)).chain(parts.filter(is_part)))
    }
}

fn is_trivial(value: &str) -> bool {
    matches!(value.trim(), "" | "true" | "false" | "null")
}

fn words_of<'a>(needles: &'a Needles, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    needles.find(text).filter(|range| range.len() >= SHORTEST_ANYWHERE || stands_alone(text, range))
}
