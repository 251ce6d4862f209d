//! What a chart's templates could learn of the cluster and of the release's history. In doubt, they could.

use std::{collections::HashSet, sync::LazyLock};

use ashore_syntax::pattern;
use regex::Regex;

use crate::contents::Contents;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| pattern(r#"[$\w.]+"#));
static KIND: LazyLock<Regex> = LazyLock::new(|| pattern(r#"kind"?\s*:\s*["']?(\w+)"#));

#[derive(Debug, Default, PartialEq)]
pub(crate) struct TemplateUsage {
    /// Anything but the release's name and namespace, and the values.
    pub needs_cluster: bool,
    pub served_kinds: bool,
    /// Those that its files spell out.
    pub kinds: HashSet<String>,
}

impl TemplateUsage {
    pub fn of(contents: &Contents) -> Self {
        let (mut usage, mut charts) = (Self::default(), vec![contents]);
        while let Some(chart) = charts.pop() {
            charts.extend(&chart.subcharts);
            usage.needs_cluster |= !chart.metadata["kubeVersion"].is_null();
            chart
                .files
                .iter()
                .filter(|(path, _)| path.starts_with("templates/"))
                .for_each(|(_, file)| usage.add(&file.text));
        }
        usage
    }

    fn add(&mut self, template: &str) {
        self.kinds.extend(KIND.captures_iter(template).map(|found| found[1].to_owned()));
        // For each open block, whether it gives `.` a meaning of its own.
        let mut blocks = Vec::new();
        for action in template.split("{{").skip(1) {
            // A quoted `}}` does not end it.
            let ends = action.match_indices("}}").map(|(end, _)| end);
            let end = ends
                .into_iter()
                .find(|end| ['"', '`'].iter().all(|quote| action[..*end].matches(*quote).count() % 2 == 0));
            let tokens: Vec<_> =
                TOKEN.find_iter(&action[..end.unwrap_or(action.len())]).map(|token| token.as_str()).collect();
            let is_a_comment = action.trim_start_matches(['-', ' ']).starts_with("/*");
            let Some(first) = tokens.first().copied().filter(|_| !is_a_comment) else { continue };
            if first == "else"
                && let Some(rebinds) = blocks.last_mut()
            {
                *rebinds = false;
            }
            let is_at_the_root = !blocks.contains(&true);
            for token in &tokens {
                let is_everything =
                    (*token == "$" || (*token == "." && is_at_the_root)) && !matches!(first, "include" | "template");
                // `tpl` runs text that may come from anywhere.
                let is_unbounded = is_everything || *token == "tpl";
                let after =
                    |name: &'static str| token.split('.').skip_while(move |part| *part != name).collect::<Vec<_>>();
                self.served_kinds |=
                    is_unbounded || !matches!(after("Capabilities")[..], [] | [_, "KubeVersion" | "HelmVersion", ..]);
                self.needs_cluster |= is_unbounded
                    || *token == "lookup"
                    || !after("Capabilities").is_empty()
                    || !matches!(after("Release")[..], [] | [_, "Name" | "Namespace" | "Service"]);
            }
            match first {
                "with" | "range" | "if" | "define" | "block" => blocks.push(matches!(first, "with" | "range")),
                "end" => _ = blocks.pop(),
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_template_that_cannot_tell_is_rendered_without_the_cluster() {
        for (template, needs_cluster, served_kinds) in [
            ("lookup: {{ .Release.Name }} {{ $.Values.a | quote }} {{/* lookup */}}", false, false),
            (r#"{{ range .Values.a }}{{ if . }}{{ toYaml . }}{{ end }}{{ end }}{{ include "a" . }}"#, false, false),
            (r#"{{ (lookup "v1" "Secret" "a" "b").data }}"#, true, false),
            (r#"{{ print "}}" (lookup "v1" "Secret" "a" "b") }}"#, true, false),
            ("{{ $.Release.Revision }}", true, false),
            ("{{ .root.Release.IsUpgrade }}", true, false),
            ("{{ with .Release }}{{ .Revision }}{{ end }}", true, false),
            ("{{ .Capabilities.KubeVersion.Minor }}", true, false),
            (r#"{{ .Capabilities.APIVersions.Has "a" }}"#, true, true),
            ("{{ range .Values.a }}{{ tpl . dict }}{{ end }}", true, true),
            ("{{ toYaml . | sha256sum }}", true, true),
            ("{{ with .Values.a }}{{ else }}{{ toJson . }}{{ end }}", true, true),
            ("{{ range .Values.a }}{{ toJson $ }}{{ end }}", true, true),
        ] {
            let mut usage = TemplateUsage::default();
            usage.add(template);
            assert_eq!((usage.needs_cluster, usage.served_kinds), (needs_cluster, served_kinds), "{template}");
        }
    }
}
