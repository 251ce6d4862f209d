//! Values that a chart never reads. Whatever a template might reach counts as read.

use std::{
    collections::{BTreeSet, HashSet},
    sync::{Arc, LazyLock},
};

use ashore_manifest::{SourceFile, read_documents};
use ashore_report::{Code, FieldPath, Finding, Location, text};
use ashore_syntax::{Json, pattern};
use regex::Regex;
use serde_json::Value;

use crate::contents::Contents;

/// `.Values.a.b`, `(.Values.a).b`, and the `"c"` of `index .Values.a "c"`.
static USE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(index\s+)?[$\w.]*[."]Values\b"?((?:\)*\.\w+)*)((?:\s+"[^"]*")*)"#));
static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\w-]+"));
static CONDITION: LazyLock<Regex> = LazyLock::new(|| pattern(r"^-?\s*(?:else\s+)?if\s"));
static DUMP: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(?:to\w*(?:Yaml|Json|Toml)|mustTo\w+|range)\b"));

type Path = Vec<String>;

/// What one chart does with its values.
#[derive(Default)]
struct Reads {
    defaults: Value,
    named: BTreeSet<Path>,
    /// Those that are handed on with all that is below them.
    whole: HashSet<Path>,
    /// If all the values are handed to a helper, the words that any helper has.
    words: Option<HashSet<String>>,
    /// Whether it uses `.Subcharts`, so that any `.Values` of its templates may be a subchart's.
    looks_below: bool,
}

impl Reads {
    /// Values may be templates too, and a subchart's helpers run with the values of whoever includes them.
    fn of(contents: &Contents, layers: &[Arc<SourceFile>]) -> Self {
        let mut reads = Self { defaults: contents.defaults(), ..Self::default() };
        let mut texts: Vec<_> =
            contents.files.iter().filter(|(path, _)| !path.ends_with(".md")).map(|(_, file)| &*file.text).collect();
        let mut below: Vec<_> = contents.subcharts.iter().collect();
        while let Some(subchart) = below.pop() {
            texts.extend(subchart.files.iter().filter(|(path, _)| path.contains("/_")).map(|(_, file)| &*file.text));
            below.extend(&subchart.subcharts);
        }
        let mut is_handed_on = false;
        let all = texts.iter().copied().chain(layers.iter().map(|layer| &*layer.text));
        for action in all.flat_map(|text| text.split("{{").skip(1)).map(|rest| rest.split("}}").next().unwrap_or(rest))
        {
            reads.looks_below |= action.contains("Subcharts");
            for found in USE.captures_iter(action) {
                let indices = found[3].split('"').skip(1).step_by(2).filter(|_| found.get(1).is_some());
                let path: Path = found[2]
                    .split([')', '.'])
                    .filter(|key| !key.is_empty())
                    .chain(indices)
                    .map(str::to_owned)
                    .collect();
                let only_tests_it = CONDITION.is_match(action) && !action.contains(['"', '$']);
                if path.is_empty() && !DUMP.is_match(action) {
                    is_handed_on = true;
                } else if !only_tests_it {
                    reads.whole.insert(path.clone());
                }
                reads.named.insert(path);
            }
        }
        let conditions = contents.metadata["dependencies"]
            .items()
            .iter()
            .flat_map(|declared| declared["condition"].text().split(','));
        reads.named.extend(conditions.map(|condition| condition.trim().split('.').map(str::to_owned).collect()));
        reads.words = is_handed_on
            .then(|| texts.iter().flat_map(|text| WORD.find_iter(text)).map(|word| word.as_str().into()).collect());
        reads
    }

    fn reads_all_of(&self, path: &[String]) -> bool {
        (0..=path.len()).any(|length| self.whole.contains(&path[..length]))
    }

    /// The keys below `path` that it declares or names.
    fn keys(&self, path: &[String]) -> impl Iterator<Item = &str> {
        let declared = path.iter().fold(&self.defaults, |value, key| &value[key]).as_object().into_iter().flatten();
        let named = self.named.iter().filter_map(move |named| named.strip_prefix(path)?.first());
        declared.map(|(key, _)| key).chain(named).map(String::as_str)
    }
}

/// A chart or a subchart, whose values start so many keys down.
type Scope<'a> = (&'a Contents, &'a Reads, usize);

/// One for each key of `layers` that nothing reads, with the nearest that something does.
pub(crate) fn warnings(contents: &Contents, layers: &[Arc<SourceFile>]) -> Vec<Finding> {
    if layers.is_empty() {
        return Vec::new();
    }
    let (reads, mut findings) = (Reads::of(contents, layers), Vec::new());
    for document in layers.iter().flat_map(|layer| read_documents(layer, &mut Vec::new())).flatten() {
        let mut unread = Vec::new();
        find(&document.value, &mut Path::new(), &[(contents, &reads, 0)], layers, &mut unread);
        for (path, guess) in unread {
            let field = path.iter().fold(FieldPath::default(), |field, key| field.key(key));
            let place = document.origin.quote(&field);
            // A key that only holds a YAML anchor is read by the file itself.
            if !place.text.as_ref().is_some_and(|line| line.contains(": &")) && !path[0].starts_with("x-") {
                let fix = guess.map_or("remove it, or correct its name or its indentation".into(), |near| {
                    format!("did you mean \"{near}\"?")
                });
                let finding = Finding::new(Code::UnusedValue, format!("the chart never reads the value {field}"), fix);
                findings.push(finding.located(Location { text: None, ..place }));
            }
        }
    }
    findings
}

fn find(
    given: &Value,
    path: &mut Path,
    scopes: &[Scope],
    layers: &[Arc<SourceFile>],
    unread: &mut Vec<(Path, Option<String>)>,
) {
    let Some(&(chart, _, start)) = scopes.last() else { return };
    if scopes.iter().any(|(_, reads, start)| reads.reads_all_of(&path[*start..])) {
        return;
    }
    let parent = path.clone();
    let mut known: Vec<_> = scopes.iter().flat_map(|(_, reads, start)| reads.keys(&parent[*start..])).collect();
    let is_at_the_top = parent.len() == start;
    // A map that is declared and never looked into has no names to go by.
    if known.is_empty() && !is_at_the_top {
        return;
    }
    let subcharts = if is_at_the_top { chart.named_subcharts() } else { Vec::new() };
    known.extend(subcharts.iter().map(|(name, _)| name));
    let words: Vec<_> = scopes.iter().filter_map(|(_, reads, _)| reads.words.as_ref()).collect();
    for (key, value) in given.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        path.push(key.clone());
        let near = text::nearest(key, known.iter().copied()).map(str::to_owned);
        match subcharts.iter().find(|(name, _)| name == key) {
            _ if is_at_the_top && ["global", "tags"].contains(&key.as_str()) => {}
            Some((_, subchart)) => {
                let reads = Reads::of(subchart, layers);
                let above = scopes.iter().filter(|(_, reads, _)| reads.looks_below).map(|(_, reads, _)| *reads);
                let within: Vec<_> = above.chain([&reads]).map(|reads| (*subchart, reads, path.len())).collect();
                find(value, path, &[scopes, &within].concat(), layers, unread);
            }
            None if known.contains(&key.as_str()) => find(value, path, scopes, layers, unread),
            // A helper may reach any key, so only a likely slip is worth a word.
            None if !words.is_empty() && (near.is_none() || words.iter().any(|words| words.contains(key))) => {}
            None => unread.push((path.clone(), near)),
        }
        path.pop();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn chart(name: &str, template: &str, defaults: &str) -> Contents {
        let files = [("templates/a.yaml", template), ("values.yaml", defaults)]
            .map(|(path, text)| (path.into(), SourceFile::new(path, text)));
        Contents { metadata: json!({"name": name}), files: files.into(), ..Contents::default() }
    }

    fn unread(contents: &Contents, given: &str) -> String {
        let said = warnings(contents, &[SourceFile::new("given", given)]).into_iter().map(|found| {
            format!("{}>{}", found.cause.rsplit(' ').next().unwrap(), found.fix.split('"').nth(1).unwrap_or_default())
        });
        said.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn only_what_no_template_can_reach_is_named() {
        for (template, defaults, given, expected) in [
            ("{{ .Values.word }}", "word: a", "wrod: b", "wrod>word"),
            ("{{ .Values.word }}", "", "{word: a, nothing: b, gone: null}", "nothing>"),
            ("{{ $.Values.image.tag }}", "", "image: {tga: a}", "image.tga>tag"),
            ("{{ (.Values.image).tag }}", "", "{image: {tag: a}, tag: b}", "tag>"),
            ("{{ if .Values.a }}{{ .Values.a.size }}{{ end }}", "", "a: {sizes: 1}", "a.sizes>size"),
            ("{{ if hasKey .Values.a \"b\" }}{{ .Values.a.c }}{{ end }}", "", "a: {b: 1}", ""),
            ("{{ toYaml .Values.labels }}", "labels: {team: a}", "labels: {teams: b}", ""),
            ("{{ with .Values.a }}{{ .b }}{{ end }}", "", "a: {b: 1}", ""),
            ("{{ index .Values \"my-key\" \"b\" }}", "", "my-key: {b: 1, far: 2}", "my-key.far>"),
            ("{{ toYaml .Values }}", "word: a", "wrod: b", ""),
            ("{{ $v := .Values }}{{ $v.words }}", "word: a", "{words: a, other: b, wrod: c}", "wrod>word"),
            ("{{ tpl .Values.a . }}", "", "{a: '{{ .Values.b }}', b: 1}", ""),
            ("", "declared: {}", "{declared: {a: 1}, global: {b: 1}, tags: {c: true}}", ""),
            ("{{ .Values.a }}", "", "base: &base 1\na: *base", ""),
        ] {
            assert_eq!(unread(&chart("c", template, defaults), given), expected, "{template}");
        }
    }

    #[test]
    fn a_subchart_reads_its_own_under_each_of_its_names() {
        let mut parent = chart("shop", "{{ .Values.cache.host }}", "");
        parent.metadata["dependencies"] = json!([{"name": "db", "alias": "cache", "condition": "cache.enabled"}]);
        parent.subcharts.push(chart("db", "{{ .Values.size }}", ""));
        assert_eq!(unread(&parent, "cache: {size: 1, host: a, enabled: true, global: {a: 1}}"), "");
        assert_eq!(unread(&parent, "{cache: {szie: 1}, cahce: {}}"), "cache.szie>size cahce>cache");
    }

    #[test]
    fn a_parent_may_read_a_subcharts_values() {
        for template in [
            "{{ .Subcharts.db.Values.extra }}",
            "{{ (index .Subcharts \"db\").Values.extra }}",
            "{{ with .Subcharts.db }}{{ .Values.extra }}{{ end }}",
        ] {
            let mut parent = chart("shop", template, "");
            parent.subcharts.push(chart("db", "{{ .Values.size }}", ""));
            assert_eq!(unread(&parent, "db: {extra: 1, szie: 2}"), "db.szie>size", "{template}");
        }
    }
}
