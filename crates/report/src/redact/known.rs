//! The values to mask. How short one may be and still be masked depends on where it came from, and where it would be shown.

use std::{collections::BTreeSet, ops::Range};

use serde_json::Value;

use super::{
    MASK, forms, literals,
    needles::{Needles, masked, merged, stands_alone},
    objects::ObjectNames,
    secret,
    syntax::{self, Text},
};

/// Shorter values, such as `true` or `admin`, would mask ordinary words.
pub(super) const SHORTEST_ANYWHERE: usize = 8;
/// A confided value of this length is masked in any text where it is a word of its own.
const SHORTEST_WORD: usize = 6;
/// A shorter value, such as a count, would mask each field that happens to have the same.
const SHORTEST_FIELD: usize = 3;
/// The fields of an object into which a template or a chart puts settings.
const SETTING_FIELDS: [&str; 5] = ["annotations", "args", "command", "data", "value"];

#[derive(Clone, Default)]
pub(super) struct Known {
    /// Long enough to be masked wherever they turn up.
    long: Needles,
    /// What the user's sources mark as secret, of any length.
    pub marked_secrets: BTreeSet<String>,
    confided_forms: Needles,
    /// What a child program was handed, which is not to come back in its error.
    handed: Needles,
    pub objects: ObjectNames,
}

impl Known {
    pub fn learn(&mut self, value: &str) {
        if value.len() >= SHORTEST_ANYWHERE {
            let forms = forms::of(value);
            forms.iter().filter(|form| form.trim().len() >= SHORTEST_ANYWHERE).for_each(|form| self.long.add(form));
        }
    }

    pub fn learn_marked(&mut self, value: &str) {
        if !is_trivial(value) && value.len() >= SHORTEST_FIELD && self.marked_secrets.insert(value.into()) {
            self.learn(value);
            self.learn_argument(value);
            forms::of(value)
                .iter()
                .filter(|form| form.len() >= value.len())
                .for_each(|form| self.confided_forms.add(form));
        }
    }

    pub fn learn_argument(&mut self, value: &str) {
        if !is_trivial(value) {
            let is_telling = |form: &&String| form.len() >= value.trim().len().min(SHORTEST_ANYWHERE);
            forms::of(value).iter().filter(is_telling).for_each(|form| self.handed.add(form));
        }
    }

    /// For a log, an event or a message of Ashore's own.
    pub fn mask(&self, text: &str) -> String {
        masked(text, self.in_prose(text).chain(syntax::find(text, Text::Prose)))
    }

    /// For the value of a field, which is where a confided value is meant to go.
    pub fn mask_field(&self, value: &mut Value) {
        match value {
            Value::String(text) if self.is_confided(text) => *value = MASK.into(),
            Value::String(text) => *text = masked(text, self.in_field(text)),
            Value::Number(number) if self.marked_secrets.contains(&number.to_string()) => *value = MASK.into(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_field(item)),
            Value::Object(map) => map.values_mut().for_each(|field| self.mask_field(field)),
            _ => {}
        }
    }

    /// For an object that is not Ashore's to change, where a short value that equals a secret is chance, except in a setting.
    pub fn mask_strings(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = masked(text, self.in_prose(text)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_strings(item)),
            Value::Object(fields) => {
                for (key, field) in fields {
                    if SETTING_FIELDS.contains(&key.as_str()) {
                        self.mask_field(field)
                    } else {
                        self.mask_strings(field)
                    }
                }
            }
            _ => {}
        }
    }

    fn is_confided(&self, text: &str) -> bool {
        self.marked_secrets.contains(text) && !self.objects.contains(text)
    }

    fn in_prose<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        self.in_field(text).filter(|range| range.len() >= SHORTEST_WORD || text[range.end..].starts_with('…'))
    }

    fn in_field<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        // `postgres` may be a password, but not where it is a part of `postgresql`.
        let is_whole =
            |range: &Range<usize>| !literals::is_a_plain_word(&text[range.clone()]) || stands_alone(text, range);
        let found = self.long.find(text).chain(words_of(&self.confided_forms, text));
        found.filter(is_whole).filter(|range| !self.objects.contains(&text[range.clone()]))
    }

    pub fn is_empty(&self) -> bool {
        self.long.is_empty() && self.marked_secrets.is_empty()
    }

    /// Adds what [`Self::mask_field`] would mask in `value`, and the passwords of its Secrets, which a pod may
    /// still have after they have changed.
    pub fn gather(&self, value: &Value, found: &mut BTreeSet<String>) {
        match value {
            Value::String(text) if self.is_confided(text) => _ = found.insert(text.clone()),
            Value::String(text) => found.extend(merged(self.in_field(text)).into_iter().map(|part| text[part].into())),
            Value::Number(number) => found.extend(self.marked_secrets.get(&number.to_string()).cloned()),
            Value::Array(items) => items.iter().for_each(|item| self.gather(item, found)),
            Value::Object(_) if secret::is_secret(value) => {
                for held in secret::values(value) {
                    let is_a_password = |value: &&str| {
                        self.marked_secrets.contains(*value)
                            || (SHORTEST_ANYWHERE..=forms::LONGEST_PASSWORD).contains(&value.len())
                    };
                    let whole = Some(held.as_str()).filter(|whole| whole.len() <= forms::LONGEST_PASSWORD);
                    let passwords = whole.into_iter().chain(forms::passwords_in(&held)).filter(is_a_password);
                    let parts = words_of(&self.confided_forms, &held).map(|part| &held[part]);
                    found.extend(parts.filter(|part| part.len() < held.len()).chain(passwords).map(str::to_owned));
                }
            }
            Value::Object(fields) => fields.values().for_each(|field| self.gather(field, found)),
            Value::Bool(_) | Value::Null => {}
        }
    }

    /// For the error of a program that read the values. A parser quotes only the part of one that it stumbled on.
    pub fn mask_echo(&self, text: &str) -> String {
        masked(text, self.long.find(text).chain(words_of(&self.handed, text)).chain(self.quoted_parts(text)))
    }

    pub fn mask_quoted_parts(&self, text: &str) -> String {
        masked(text, self.quoted_parts(text))
    }

    fn quoted_parts<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        let parts = ['"', '\'', '`', '|'].into_iter().flat_map(move |quote| {
            let marks = move || text.match_indices(quote).map(|(position, _)| position);
            marks().zip(marks().skip(1)).map(|(open, close)| open + 1..close)
        });
        parts.filter(|range| self.handed.have_part(text[range.clone()].trim_end_matches(['.', '\\'])))
    }
}

fn is_trivial(value: &str) -> bool {
    matches!(value.trim(), "" | "true" | "false" | "null")
}

fn words_of<'a>(needles: &'a Needles, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    needles.find(text).filter(|range| range.len() >= SHORTEST_ANYWHERE || stands_alone(text, range))
}
