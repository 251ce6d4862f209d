//! The two dialects of an ApplicationSet's templates. Helm evaluates the one that is Go's.

use std::{collections::BTreeMap, sync::LazyLock};

use ashore_manifest::{SourceFile, read_documents};
use ashore_report::{Code, Failure, FieldPath, Finding};
use ashore_syntax::{Json, pattern};
use ashore_system::{Program, private_folder, write_within};
use regex::{Captures, Regex};
use serde_json::{Map, Value, json};

use crate::app::not_expanded;

/// What a generator gives for one Application. In the plain dialect each is a text, and its name may have dots.
pub(super) type Parameters = Map<String, Value>;

static ACTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)\{\{(.*?)\}\}"));
static NORMALIZE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(^|[\s(|])normalize\b"));

/// What Go prints for a key that is not there.
const NO_VALUE: &str = "<no value>";

/// Argo CD's `normalize`, which Helm lacks, and the loop over all parameters.
const CHART: &str = r#"{{ define "normalize" }}{{ regexReplaceAll "[^-a-z0-9.]" (lower .) "-" | trunc 253 | trimAll "-." }}{{ end }}
{{- $all := list }}
{{- range $parameters := .Values.all }}
  {{- $own := list }}
  {{- range $index := until (int $.Values.count) }}{{ $own = append $own (include (print "text" $index) $parameters) }}{{ end }}
  {{- $all = append $all $own }}
{{- end }}
all: {{ toJson $all }}
"#;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    Plain,
    Go { refuses_missing_keys: bool },
}

impl Dialect {
    pub fn of(spec: &Value) -> Self {
        let refuses_missing_keys = spec["goTemplateOptions"].items().contains(&"missingkey=error".into());
        if spec["goTemplate"] == true { Self::Go { refuses_missing_keys } } else { Self::Plain }
    }

    /// Nested fields as parameters.
    pub fn parameters(self, fields: &Value) -> Parameters {
        let mut parameters = Parameters::new();
        match self {
            Self::Go { .. } => parameters.clone_from(fields.as_object().unwrap_or(&Map::new())),
            Self::Plain => flatten("", fields, &mut parameters),
        }
        parameters
    }

    /// `template` with each of its texts and keys filled in, once for each of `all`.
    pub async fn render(self, template: &Value, all: &[Parameters]) -> Result<Vec<Value>, Failure> {
        let mut texts = BTreeMap::new();
        map_texts(template, &mut |text| {
            let position = texts.len();
            if text.contains("{{") {
                texts.entry(text.to_owned()).or_insert(position);
            }
            String::new()
        });
        let Self::Go { refuses_missing_keys } = self else {
            return Ok(all
                .iter()
                .map(|parameters| map_texts(template, &mut |text| fill_in(text, parameters)))
                .collect());
        };
        if texts.is_empty() || all.is_empty() {
            return Ok(vec![template.clone(); all.len()]);
        }
        let results = evaluate(&texts, all).await?;
        let lacks_a_key = |(_, position): &(&String, &usize)| {
            results.items().iter().any(|own| own[**position].text().contains(NO_VALUE))
        };
        if let Some((text, _)) = texts.iter().find(lacks_a_key).filter(|_| refuses_missing_keys) {
            let action = ashore_report::text::shorten(text.trim(), 80);
            let finding = Finding::new(
                Code::InvalidManifest,
                format!("{action} reads a parameter that a generator does not give"),
                "correct its name, or give it in each element",
            );
            return Err(finding.at(FieldPath::parse("spec.template")).into());
        }
        let filled = |own: &Value| {
            map_texts(template, &mut |text| texts.get(text).map_or(text, |position| own[position].text()).into())
        };
        Ok(results.items().iter().map(filled).collect())
    }
}

pub(super) fn flatten(prefix: &str, value: &Value, into: &mut Parameters) {
    let below =
        |name: &dyn std::fmt::Display| if prefix.is_empty() { name.to_string() } else { format!("{prefix}.{name}") };
    match value {
        Value::Object(fields) => fields.iter().for_each(|(name, inner)| flatten(&below(name), inner, into)),
        Value::Array(items) => items.iter().zip(0..).for_each(|(inner, index)| flatten(&below(&index), inner, into)),
        Value::String(_) => _ = into.insert(prefix.into(), value.clone()),
        _ => _ = into.insert(prefix.into(), value.to_string().into()),
    }
}

fn map_texts(value: &Value, change: &mut dyn FnMut(&str) -> String) -> Value {
    match value {
        Value::String(text) => change(text).into(),
        Value::Array(items) => items.iter().map(|item| map_texts(item, change)).collect(),
        Value::Object(fields) => fields.iter().map(|(key, inner)| (change(key), map_texts(inner, change))).collect(),
        _ => value.clone(),
    }
}

/// A name that is no parameter stays as it is written.
fn fill_in(text: &str, parameters: &Parameters) -> String {
    ACTION
        .replace_all(text, |found: &Captures| {
            parameters.get(found[1].trim()).and_then(Value::as_str).unwrap_or(&found[0]).to_owned()
        })
        .into_owned()
}

/// For each of `all`, the result of each of `texts`, by its position.
async fn evaluate(texts: &BTreeMap<String, usize>, all: &[Parameters]) -> Result<Value, Failure> {
    let define = |(text, position): (&String, &usize)| {
        let text = ACTION.replace_all(text, |found: &Captures| {
            format!("{{{{{}}}}}", NORMALIZE.replace_all(&found[1], r#"${1}include "normalize""#))
        });
        format!("{{{{ define \"text{position}\" }}}}{text}{{{{ end }}}}\n")
    };
    let chart = private_folder()?;
    for (path, text) in [
        ("Chart.yaml", "{apiVersion: v2, name: applicationset, version: 1.0.0}".into()),
        ("values.yaml", json!({"all": all, "count": texts.len()}).to_string()),
        ("templates/_template.tpl", texts.iter().map(define).collect()),
        ("templates/all.yaml", CHART.into()),
    ] {
        write_within(chart.path(), path, text.as_bytes())?;
    }
    let printed = Program::new("helm").args(["template", "applicationset"]).args([chart.path()]).text().await.map_err(
        |error| {
            let finding = error.finding("evaluate its template").at(FieldPath::parse("spec.template"));
            match finding.code {
                Code::MissingProgram => finding,
                _ if error.said().contains("function \"slugify\"") => not_expanded(
                    "its template calls slugify, which only Argo CD has",
                    "use normalize and trunc",
                    "spec.template",
                ),
                _ => Finding { fix: "correct the template".into(), ..finding },
            }
        },
    )?;
    let document = read_documents(&SourceFile::new("", printed), &mut Vec::new()).pop().transpose()?;
    Ok(document.map(|mut own| own.value["all"].take()).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_plain_dialect_has_flat_names_and_leaves_what_it_does_not_know() {
        let parameters = Dialect::Plain.parameters(&json!({"cluster": {"name": "eu", "zones": ["a"], "size": 3}}));
        assert_eq!(
            fill_in("{{ cluster.name }}-{{cluster.zones.0}}-{{cluster.size}}-{{other}}", &parameters),
            "eu-a-3-{{other}}"
        );
    }
}
