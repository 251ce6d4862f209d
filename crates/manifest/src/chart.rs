//! From a field that Helm has rendered back to the value that gave it, or else to its template.
//!
//! Helm keeps no lines. A value is taken for the cause only if it is in the field, and the template names it.

use std::sync::Arc;

use ashore_report::{FieldPath, Location, Segment};
use serde_json::Value;

use crate::{ChartSources, Document, SourceFile, read_documents};

/// `source` is the path of the template that gave `built`.
pub(crate) fn locate(
    sources: &ChartSources,
    source: Option<&str>,
    built: &Value,
    field: &FieldPath,
    quote: bool,
) -> Option<Location> {
    let template = source.and_then(|source| sources.templates.get(source));
    let key = keys(field).last().unwrap_or_default();
    let has_key = |line: &str| line.split([' ', '{', ',', '"']).any(|word| word.strip_suffix(':') == Some(key));
    let rendered = field.get(built).filter(|_| !key.is_empty());
    let is_spelt_out = |line: &str| {
        has_key(line)
            && !line.contains("{{")
            && rendered.and_then(scalar).is_some_and(|text| find_word(line, &text).is_some())
    };
    let Some(template) = template else { return Some(SourceFile::new(source?, "").place()) };
    if let Some(line) = template.only_line(is_spelt_out) {
        return Some(template.location(line, quote));
    }
    let helpers = sources.templates.iter().filter(|(path, _)| path.contains("/_")).map(|(_, file)| &*file.text);
    let suspect = rendered.map(|rendered| Suspect {
        field,
        rendered,
        template: &template.text,
        lines: template.text.lines().filter(|line| has_key(line)).collect(),
        helpers: helpers.collect(),
    });
    let given = suspect.and_then(|suspect| suspect.given_by(&sources.values));
    // A line in flow style has other values too.
    let given = given.map(|place| Location { text: place.text.filter(|line| quote && !line.contains('{')), ..place });
    given.or_else(|| {
        Some(template.only_line(has_key).map_or_else(|| template.place(), |line| template.location(line, quote)))
    })
}

struct Suspect<'a> {
    field: &'a FieldPath,
    rendered: &'a Value,
    template: &'a str,
    /// Those of the template that have the field's key.
    lines: Vec<&'a str>,
    helpers: Vec<&'a str>,
}

/// The greatest is the likeliest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Likelihood {
    is_tied_to_the_field: bool,
    is_named_whole: bool,
    is_all_of_it: bool,
    layer: usize,
    /// Of an image's repository and tag, the tag is the likelier.
    position: usize,
}

impl Suspect<'_> {
    fn given_by(&self, layers: &[Arc<SourceFile>]) -> Option<Location> {
        let documents: Vec<Document> =
            layers.iter().flat_map(|layer| read_documents(layer, &mut Vec::new())).flatten().collect();
        let mut best = None;
        for (layer, document) in documents.iter().enumerate() {
            let mut waiting = vec![(FieldPath::default(), &document.value)];
            while let Some((path, value)) = waiting.pop() {
                waiting
                    .extend(value.as_object().into_iter().flatten().map(|(key, inner)| (path.clone().key(key), inner)));
                waiting.extend(
                    value
                        .as_array()
                        .into_iter()
                        .flatten()
                        .zip(0..)
                        .map(|(item, index)| (path.clone().index(index), item)),
                );
                let is_overridden = || documents[layer + 1..].iter().any(|later| path.get(&later.value).is_some());
                if let Some(likelihood) = self.weigh(&path, value, layer).filter(|_| !is_overridden())
                    && best.as_ref().is_none_or(|(known, _, _)| likelihood > *known)
                {
                    best = Some((likelihood, path, document));
                }
            }
        }
        best.map(|(_, path, document)| document.origin.quote(&path))
    }

    fn weigh(&self, path: &FieldPath, value: &Value, layer: usize) -> Option<Likelihood> {
        let (own, rendered) = (scalar(value), scalar(self.rendered));
        let is_all_of_it = if own.is_some() { own == rendered } else { value == self.rendered };
        let position = if is_all_of_it { 0 } else { find_word(rendered.as_deref()?, own.as_deref()?)? };
        let names =
            |text: &str, key: &str| find_word(text, &format!(".{key}")).or(text.find(&format!("\"{key}\""))).is_some();
        let is_named = |key: &str| names(self.template, key) || self.helpers.iter().any(|helper| names(helper, key));
        let last = keys(path).last()?;
        let is_on_its_line = self.lines.iter().any(|line| names(line, last));
        // As when a whole map is copied in.
        let has_its_name = is_all_of_it && keys(self.field).last() == Some(last) && keys(path).any(is_named);
        let is_telling =
            value.as_str().is_some_and(|text| text.len() > 1 && text.parse::<u16>().is_err()) && is_named(last);
        let dotted = keys(path).map(|key| format!(".{key}")).collect::<String>();
        (is_on_its_line || has_its_name || is_telling).then(|| Likelihood {
            is_tied_to_the_field: is_on_its_line || has_its_name,
            is_named_whole: self.template.contains(&dotted)
                || dotted
                    .match_indices('.')
                    .skip(1)
                    .any(|(end, _)| find_word(self.template, &format!("Values{} ", &dotted[..end])).is_some()),
            is_all_of_it,
            layer,
            position,
        })
    }
}

fn keys(path: &FieldPath) -> impl Iterator<Item = &str> {
    path.0.iter().filter_map(|segment| if let Segment::Key(key) = segment { Some(key.as_str()) } else { None })
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// Where `word` is in `text`, other than as a part of a longer word.
fn find_word(text: &str, word: &str) -> Option<usize> {
    let joins = |one: Option<char>, other: Option<char>| {
        [one, other].iter().all(|letter| letter.is_some_and(char::is_alphanumeric))
    };
    text.match_indices(word).map(|(start, _)| start).find(|start| {
        !joins(text[..*start].chars().next_back(), word.chars().next())
            && !joins(word.chars().next_back(), text[start + word.len()..].chars().next())
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_is_traced_to_what_gave_it() {
        let image = "image: {{ .Values.image.repository }}:{{ .Values.image.tag }}";
        for (template, built, field, given, expected) in [
            (image, json!({"image": "app:v9"}), "image", "image:\n  tag: v9", "given:2"),
            (image, json!({"image": "app:v1"}), "image", "other: v1", "defaults:3"),
            (image, json!({"image": "typo:v1"}), "image", "image:\n  repository: typo", "given:2"),
            ("a: b\nimage: app:v9", json!({"image": "app:v9"}), "image", "image: {tag: v9}", "template:2"),
            (
                "port: {{ .Values.web.port }}",
                json!({"port": 0}),
                "port",
                "api: {port: 0}\nweb: {port: 0}\ndb: {port: 0}",
                "given:2",
            ),
            ("port: {{ add 1 .Values.port }}", json!({"port": 2}), "port", "port: 1\nreplicas: 2", "template:1"),
            (
                "{{ toYaml .Values.web.limits }}",
                json!({"cpu": "9x"}),
                "cpu",
                "db: {limits: {cpu: 9x}}\nweb:\n  limits:\n    cpu: 9x",
                "given:4",
            ),
            ("name: {{ .Values.secret }}-tls", json!({"name": "shop-tls"}), "name", "\nsecret: shop", "given:2"),
            ("probe:\n  a: b", json!({}), "probe", "probe: x", "template:1"),
        ] {
            let values = [("defaults", "image:\n  repository: app\n  tag: v1"), ("given", given)];
            let sources = ChartSources {
                asked_for_by: None,
                templates: [("c/t".into(), SourceFile::new("template", template))].into(),
                values: values.map(|(name, text)| SourceFile::new(name, text)).into(),
            };
            let place = locate(&sources, Some("c/t"), &built, &FieldPath::parse(field), true);
            assert_eq!(place.unwrap().to_string(), expected, "{template}");
        }
    }
}
