use std::collections::BTreeSet;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

use crate::{Event, Finding, ObjectReport, text};

pub const MASK: &str = "***";

/// Shorter values, such as `true` or `admin`, would mask ordinary words.
const SHORTEST_MASKED: usize = 8;
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Masks secret values and escapes control characters.
#[derive(Default)]
pub struct Redactor {
    values: BTreeSet<String>,
    /// Built when first needed after `values` changed.
    matcher: Option<AhoCorasick>,
    show_secrets: bool,
}

impl Redactor {
    pub fn new(show_secrets: bool) -> Self {
        Self { show_secrets, ..Self::default() }
    }

    /// Masks the values of `secret` in `message` however short they are, for an answer about that very Secret.
    pub fn scrub(secret: &Value, message: &str) -> String {
        let mut redactor = Self::default();
        for value in secret_values(secret) {
            redactor.learn_from(&value, 3);
        }
        redactor.mask(message)
    }

    pub fn learn_secret(&mut self, object: &Value) {
        for value in secret_values(object) {
            self.learn(&value);
        }
    }

    pub fn learn(&mut self, value: &str) {
        self.learn_from(value.as_bytes(), SHORTEST_MASKED);
    }

    fn learn_from(&mut self, value: impl AsRef<[u8]>, shortest: usize) {
        let value = value.as_ref();
        if self.show_secrets || value.len() < shortest {
            return;
        }
        let plain = String::from_utf8_lossy(value);
        // Logs and diffs break a value into lines, and API errors quote it with escapes.
        let lines = plain.lines().map(str::trim).filter(|line| line.len() >= shortest);
        let quoted = |line: &str| Value::from(line).to_string().trim_matches('"').to_owned();
        let encoded = STANDARD.encode(value);
        let unpadded = encoded.trim_end_matches('=').to_owned();
        let forms = lines.flat_map(|line| [line.to_owned(), quoted(line)]).chain([encoded, unpadded]);
        let known = self.values.len();
        self.values.extend(forms.chain([plain.to_string()]).filter(|form| !form.trim().is_empty()));
        if self.values.len() != known {
            self.matcher = None;
        }
    }

    fn mask(&mut self, text: &str) -> String {
        if self.matcher.is_none() && !self.values.is_empty() {
            self.matcher =
                AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(&self.values).ok();
        }
        let Some(matcher) = &self.matcher else {
            return if self.values.is_empty() { text.into() } else { MASK.into() };
        };
        // Overlapping matches are merged, so that masking one value never leaves the tail of another.
        let mut ranges: Vec<_> = matcher.find_overlapping_iter(text).map(|found| found.range()).collect();
        ranges.sort_by_key(|range| range.start);
        let (mut masked, mut end) = (String::new(), 0);
        for range in ranges {
            if range.start >= end {
                masked.extend([text.get(end..range.start).unwrap_or_default(), MASK]);
            }
            end = end.max(range.end);
        }
        masked + text.get(end..).unwrap_or_default()
    }

    fn clean<'a>(&mut self, texts: impl IntoIterator<Item = &'a mut String>) {
        for text in texts {
            *text = text::escape_controls(&self.mask(text));
        }
    }

    /// Masks every Secret in `document`, and every known value in its strings.
    pub fn document(&mut self, document: &mut Value) {
        if !self.show_secrets {
            mask_secret(document);
        }
        match document {
            Value::String(text) => *text = self.mask(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.document(item)),
            Value::Object(map) => map.values_mut().for_each(|value| self.document(value)),
            _ => {}
        }
    }

    pub(crate) fn event(&mut self, event: &mut Event) {
        match event {
            Event::Target { context, namespace, app } => escape([context].into_iter().chain(namespace).chain(app)),
            Event::Revision(_) | Event::Progress { .. } => {}
            Event::Heading(text) | Event::Stage(text) | Event::Note(text) | Event::Trace(text) => self.clean([text]),
            Event::Acted(object) | Event::Observed(object) => self.object(object),
            Event::Found(finding) | Event::Suspected(finding) | Event::Cleared(finding) => self.finding(finding),
            Event::Output { origin, line } => self.clean([origin, line]),
        }
    }

    fn object(&mut self, object: &mut ObjectReport) {
        escape([&mut object.kind, &mut object.namespace, &mut object.name]);
        self.clean(object.reason.iter_mut().chain(&mut object.message).chain(&mut object.unchecked));
        self.clean(
            object
                .rollout
                .iter_mut()
                .flat_map(|rollout| rollout.commands.iter_mut().chain([&mut rollout.strategy_reason])),
        );
        let secret = (object.api_version.as_str(), object.kind.as_str()) == ("v1", "Secret") && !self.show_secrets;
        for change in &mut object.changes {
            let holds_values = secret && ["data", "stringData"].iter().any(|field| change.path.starts_with(field));
            escape([&mut change.path].into_iter().chain(&mut change.drifted_by));
            for value in change.before.iter_mut().chain(&mut change.after) {
                if holds_values {
                    mask_leaves(value);
                }
                self.document(value);
            }
        }
    }

    fn finding(&mut self, finding: &mut Finding) {
        escape(finding.object.iter_mut().flat_map(|key| [&mut key.kind.kind, &mut key.namespace, &mut key.name]));
        escape(&mut finding.container);
        self.clean([&mut finding.cause, &mut finding.fix]);
        self.clean(finding.evidence.iter_mut().chain(&mut finding.changed));
        if let Some(source) = &mut finding.source {
            escape([&mut source.file]);
            self.clean(&mut source.text);
        }
    }
}

/// Names identify things to scripts, so they are never masked.
fn escape<'a>(names: impl IntoIterator<Item = &'a mut String>) {
    names.into_iter().for_each(|name| *name = text::escape_controls(name));
}

fn is_secret(object: &Value) -> bool {
    object["kind"] == "Secret" && object["apiVersion"] == "v1"
}

/// Replaces the values of `object`, if it is a Secret, and keeps its keys.
pub fn mask_secret(object: &mut Value) {
    if !is_secret(object) {
        return;
    }
    let last_applied = format!("/metadata/annotations/{}", LAST_APPLIED.replace('/', "~1"));
    for field in ["/data", "/stringData", &last_applied] {
        object.pointer_mut(field).map(mask_leaves);
    }
}

fn mask_leaves(value: &mut Value) {
    match value {
        Value::Object(map) => map.values_mut().for_each(mask_leaves),
        _ => *value = MASK.into(),
    }
}

fn secret_values(object: &Value) -> Vec<String> {
    if !is_secret(object) {
        return Vec::new();
    }
    let strings = |field: &str| object[field].as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str());
    let mut values: Vec<String> = strings("stringData").map(str::to_owned).collect();
    for encoded in strings("data") {
        // What is not base64 was meant as plain text; what is not text can only leak as base64.
        let decoded =
            STANDARD.decode(encoded.replace(['\r', '\n'], "")).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        values.push(decoded.unwrap_or_else(|| encoded.to_owned()));
    }
    if let Some(Ok(earlier)) = object["metadata"]["annotations"][LAST_APPLIED].as_str().map(serde_json::from_str) {
        values.extend(secret_values(&earlier));
    }
    values
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    fn secret(value: &str) -> Value {
        json!({"apiVersion": "v1", "kind": "Secret", "data": {"key": STANDARD.encode(value)}})
    }

    fn masked(values: &[&str], text: &str) -> String {
        let mut redactor = Redactor::default();
        values.iter().for_each(|value| redactor.learn_secret(&secret(value)));
        redactor.mask(text)
    }

    #[test]
    fn short_values_are_left_in_free_text_but_not_in_an_answer_about_their_secret() {
        assert_eq!(masked(&["admin"], "admin logged in"), "admin logged in");
        assert_eq!(Redactor::scrub(&secret("admin"), "bad value admin"), "bad value ***");
    }

    #[test]
    fn overlapping_values_leave_nothing() {
        assert_eq!(masked(&["aaaa-bbbb", "bbbb-cccc"], "<aaaa-bbbb-cccc>"), "<***>");
    }

    #[test]
    fn each_line_of_a_value_is_masked() {
        assert_eq!(masked(&["first line\nsecond line\n"], "read second line"), "read ***");
    }

    #[test]
    fn the_last_applied_annotation_is_masked_and_learnt() {
        let mut live = secret("the new value");
        live["metadata"] = json!({"annotations": {LAST_APPLIED: secret("the old value").to_string()}});
        let mut redactor = Redactor::default();
        redactor.learn_secret(&live);
        redactor.document(&mut live);
        assert_eq!(live["metadata"]["annotations"][LAST_APPLIED], MASK);
        assert_eq!(live["data"], json!({"key": MASK}));
        assert_eq!(redactor.mask("was the old value"), "was ***");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_form_of_a_value_survives(value in "[a-z][^*\n\r]{6,40}[a-z]", before in ".{0,20}", after in ".{0,20}") {
            for form in [value.clone(), STANDARD.encode(&value), json!(value).to_string().trim_matches('"').to_owned()] {
                let text = masked(&[&value], &format!("{before}{form}{after}"));
                prop_assert!(!text.contains(&form), "{text}");
            }
        }
    }

    #[test]
    fn base64_in_wrapped_lines_is_decoded_as_the_server_does() {
        let mut redactor = Redactor::default();
        redactor
            .learn_secret(&json!({"apiVersion": "v1", "kind": "Secret", "data": {"key": "Y29ycmVj\ndC1ob3JzZQ==\n"}}));
        assert!(!redactor.mask("it is correct-horse").contains("correct-horse"));
    }
}
