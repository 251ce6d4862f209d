//! Masks secret values and escapes control characters, in everything that leaves a run.
//!
//! A value is masked if the run has been told that it is secret (`known`), or by where it stands: in a field
//! (`settings`), or in text (`syntax`).

mod earlier;
mod forms;
mod known;
mod literals;
mod names;
mod needles;
mod objects;
mod secret;
mod settings;
mod syntax;
mod values;

use std::collections::BTreeSet;

pub(crate) use forms::passwords_in;
use known::Known;
pub use literals::changes_a_password;
pub use names::{is_secret_name, is_secret_setting};
pub use needles::MASK;
pub(crate) use secret::entries as entries_of_secret;
pub use secret::{LAST_APPLIED, decode_secret_data, mask_secret};
use serde_json::Value;
pub(crate) use settings::each_setting;

use crate::{Effect, Event, FieldChange, FieldPath, Finding, ObjectReport, Segment, text};

/// Whether fields may hold secrets of a revision that does not list them, as those of the first releases do not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unknown {
    #[default]
    Nowhere,
    /// In those that the run removes: the value may have left the encrypted file with its field.
    InRemovals,
    /// In any that it changes, as when it restores a revision with no source at hand.
    InChanges,
}

#[derive(Clone, Default)]
pub struct Redactor {
    known: Known,
    pub(crate) unknown: Unknown,
    pub(crate) has_decrypted: bool,
    /// Whether it has been told which values were secret in the last revision.
    pub(crate) knows_last_revision: bool,
    /// Whether one of several releases has a last revision that does not tell.
    pub(crate) has_unlisted_revision: bool,
    pub(crate) show_secrets: bool,
}

impl Redactor {
    pub fn new(show_secrets: bool) -> Self {
        Self { show_secrets, ..Self::default() }
    }

    /// Masks the values of `secret` in `message` however short they are, for an answer about that very Secret.
    pub fn scrub(secret: &Value, message: &str) -> String {
        let mut known = Known::default();
        secret::values(secret).iter().for_each(|value| known.learn_argument(value));
        known.mask_echo(message)
    }

    pub fn learn_secret(&mut self, object: &Value) {
        self.known.objects.learn(object);
        for (key, value) in secret::entries(object) {
            self.learn(&value);
            if value.len() < known::SHORTEST_ANYWHERE {
                self.learn_literal(&key, &value);
            }
        }
        for (name, value) in literals::settings_of(object) {
            self.learn_literal(name, &value);
        }
    }

    pub(crate) fn learn_literal(&mut self, name: &str, value: &str) {
        literals::passwords(name, value).for_each(|password| self.learn_marked(password));
    }

    /// A value that may or may not be a password, unless it is too plain to be masked wherever it turns up.
    pub(crate) fn learn_if_distinctive(&mut self, value: &str) {
        if literals::is_distinctive(value) {
            self.learn_marked(value);
        }
    }

    pub(crate) fn knows_secrets(&self) -> bool {
        !self.known.is_empty()
    }

    pub(crate) fn secrets_in(&self, documents: &[Value]) -> Vec<String> {
        let mut found = BTreeSet::new();
        documents.iter().for_each(|document| self.known.gather(document, &mut found));
        found.into_iter().collect()
    }

    pub fn learn(&mut self, value: &str) {
        self.known.learn(value);
    }

    pub(crate) fn learn_marked(&mut self, value: &str) {
        self.known.learn_marked(value);
    }

    pub(crate) fn marked_secrets(&self) -> Vec<String> {
        self.known.marked_secrets.iter().cloned().collect()
    }

    pub(crate) fn learn_argument(&mut self, value: &str) {
        self.known.learn_argument(value);
        forms::passwords_in(value).for_each(|password| self.known.learn_marked(password));
    }

    pub(crate) fn echo(&self, text: &str) -> String {
        if self.show_secrets { text.into() } else { self.known.mask_echo(text) }
    }

    pub(crate) fn mask(&self, text: &str) -> String {
        if self.show_secrets { text.into() } else { self.known.mask(text) }
    }

    fn clean<'a>(&self, texts: impl IntoIterator<Item = &'a mut String>) {
        for text in texts {
            *text = text::escape_controls(&self.mask(text));
        }
    }

    /// Masks every Secret in `document`, every known value, and every setting with a secret's name.
    pub fn document(&self, document: &mut Value) {
        if !self.show_secrets {
            mask_secrets(document);
            self.known.mask_strings(document);
            settings::mask("", document, &self.known.objects);
        }
    }

    pub(crate) fn event(&self, event: &mut Event) {
        match event {
            Event::Target { context, namespace, app } => escape([context].into_iter().chain(namespace).chain(app)),
            Event::Heading(text)
            | Event::Stage(crate::Stage::Notable(text))
            | Event::Note(text)
            | Event::Trace(text) => self.clean([text]),
            Event::Revision(_) | Event::Progress { .. } | Event::Stage(_) => {}
            Event::Acted(object) | Event::Observed(object) | Event::Proved(object) => self.object(object),
            Event::Found(finding) | Event::Suspected(finding) | Event::Cleared(finding) => self.finding(finding),
            Event::Output { origin, line } => self.clean([origin, line]),
            Event::Turn { target, .. } | Event::OfTarget { target, .. } => escape([target]),
        }
    }

    pub(crate) fn details(&self, details: &mut crate::details::Details) {
        for text in details.texts() {
            *text = self.mask(text);
        }
        details.fetched.iter_mut().flat_map(|fetched| &mut fetched.items).for_each(|item| self.document(item));
    }

    fn object(&self, object: &mut ObjectReport) {
        escape([&mut object.kind, &mut object.namespace, &mut object.name].into_iter().chain(&mut object.data));
        self.clean(object.reason.iter_mut().chain(&mut object.message).chain(&mut object.unchecked));
        self.clean(
            object
                .rollout
                .iter_mut()
                .flat_map(|rollout| rollout.commands.iter_mut().chain([&mut rollout.strategy_reason])),
        );
        let is_secret = (object.api_version.as_str(), object.kind.as_str()) == ("v1", "Secret");
        for change in &mut object.changes {
            if !self.show_secrets {
                self.change(change, is_secret);
            }
            escape([&mut change.path].into_iter().chain(&mut change.drifted_by));
        }
    }

    fn change(&self, FieldChange { path, before, after, .. }: &mut FieldChange, of_a_secret: bool) {
        let holds_values = of_a_secret && ["data", "stringData"].iter().any(|field| path.starts_with(field));
        let is_before_secret = before.as_ref().is_some_and(|before| self.may_have_been_secret(before, after.as_ref()));
        let path = FieldPath::parse(path);
        for value in before.iter_mut().chain(after.iter_mut()) {
            if holds_values {
                secret::mask_leaves(value);
            }
            mask_secrets(value);
            self.known.mask_field(value);
            settings::mask(&settings::name_at(&path), value, &self.known.objects);
        }
        if let Some(after) = after.as_mut().filter(|_| self.unknown == Unknown::InChanges) {
            earlier::withhold(after, before.as_ref());
        }
        if let Some(before) = before.as_mut().filter(|_| is_before_secret) {
            earlier::withhold(before, after.as_ref());
        }
    }

    /// Whether the old value of a field may be a secret that this run does not know.
    fn may_have_been_secret(&self, before: &Value, after: Option<&Value>) -> bool {
        let knows_last_revision = self.knows_last_revision && !self.has_unlisted_revision;
        let Some(after) = after else {
            return self.unknown > Unknown::Nowhere || (self.has_decrypted && !knows_last_revision);
        };
        if self.unknown == Unknown::InChanges {
            return true;
        }
        let added = earlier::added(before, after);
        let mut masked = added.clone();
        self.known.mask_field(&mut masked);
        // Someone may have set the live value by hand, so a field that is wholly secret hides its old value in any case.
        let is_past_known = knows_last_revision && self.unknown == Unknown::Nowhere;
        if is_past_known { masked == Value::from([MASK]) } else { masked != added }
    }

    fn finding(&self, finding: &mut Finding) {
        let root = finding.caused_by.iter_mut().flat_map(|root| &mut root.object);
        finding.object.iter_mut().chain(root).for_each(escape_key);
        finding.effects.iter_mut().for_each(|effect| self.effect(effect));
        escape(&mut finding.container);
        if finding.quotes_a_program {
            finding.evidence.iter_mut().for_each(|line| *line = self.echo(line));
        }
        if !self.show_secrets {
            withhold_source_line(finding);
        }
        self.clean([&mut finding.cause, &mut finding.fix]);
        self.clean(finding.evidence.iter_mut().chain(&mut finding.changed));
        if let Some(source) = &mut finding.source {
            escape([&mut source.file]);
            self.clean(&mut source.text);
        }
    }

    fn effect(&self, effect: &mut Effect) {
        escape_key(&mut effect.object);
        self.clean([&mut effect.how].into_iter().chain(&mut effect.symptom));
        effect.effects.iter_mut().for_each(|effect| self.effect(effect));
    }
}

/// A finding quotes a line of its file, and a parser's message quotes a part of that line.
fn withhold_source_line(finding: &mut Finding) {
    let Some(source) = &mut finding.source else { return };
    let Some(line) = &source.text else { return };
    let mut in_line = Known::default();
    forms::passwords_in(line).for_each(|password| in_line.learn_argument(password));
    // Such a line has the value, and not the name that would give it away. A file that does not parse has no field.
    let is_a_value = matches!(finding.field.0.last(), Some(Segment::Key(key)) if key == "value");
    let unparsed_value = line.trim_start().strip_prefix("value:").filter(|_| finding.field.0.is_empty());
    unparsed_value.iter().for_each(|value| in_line.learn_argument(value.trim()));
    if unparsed_value.is_some() || (is_a_value && is_secret_name(&settings::name_at(&finding.field))) {
        source.text = None;
    }
    finding.cause = in_line.mask_quoted_parts(&finding.cause);
}

/// Masks the values of each Secret in `document`.
fn mask_secrets(document: &mut Value) {
    mask_secret(document);
    match document {
        Value::Array(items) => items.iter_mut().for_each(mask_secrets),
        Value::Object(map) => map.values_mut().for_each(mask_secrets),
        _ => {}
    }
}

fn escape_key(key: &mut crate::ObjectKey) {
    escape([&mut key.kind.kind, &mut key.namespace, &mut key.name]);
}

/// Names identify things to scripts, so they are never masked.
fn escape<'a>(names: impl IntoIterator<Item = &'a mut String>) {
    for name in names {
        *name = text::escape_controls(name);
    }
}

#[cfg(test)]
mod tests;
