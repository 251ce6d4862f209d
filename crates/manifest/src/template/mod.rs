//! Handlebars, strict and without HTML escaping.

mod compile;
mod helpers;
mod limit;
mod lines;

use std::{path::Path, sync::Arc};

use ashore_report::{Code, Finding, text};
use handlebars::{Handlebars, RenderError, RenderErrorReason};
use serde_json::Value;

use crate::{Provenance, SourceFile, Variables};

const DEEPEST: usize = 50;
const NAME: &str = "template";

/// A template, and where it is written.
pub struct Template<'a> {
    text: &'a str,
    file: &'a Arc<SourceFile>,
    first_line: usize,
}

impl<'a> Template<'a> {
    pub fn of_file(file: &'a Arc<SourceFile>) -> Self {
        Self::within(file, &file.text, 1)
    }

    /// `text`, which starts at `first_line` of `file`.
    pub fn within(file: &'a Arc<SourceFile>, text: &'a str, first_line: usize) -> Self {
        Self { text, file, first_line }
    }

    pub fn check(&self) -> Result<(), Box<Finding>> {
        self.compile().map(drop)
    }

    /// Whether it may read the variable `name`.
    pub fn mentions(&self, name: &str) -> bool {
        let words = self
            .expressions()
            .flat_map(|expression| expression.split(|c: char| c.is_whitespace() || "()=~{#^".contains(c)));
        let mut paths =
            words.map(|word| word.trim_start_matches("@root.").trim_start_matches("../").trim_start_matches("this."));
        paths.any(|path| path.split(['.', '/']).next() == Some(name))
    }

    /// Tells `variables` which of them it can read. Rendering does that too.
    pub fn note_reads(&self, variables: &Variables) {
        variables.note_reads(&self.expressions().collect::<Vec<_>>().join(" "));
    }

    fn expressions(&self) -> impl Iterator<Item = &'a str> {
        self.text.split("{{").skip(1).map(|rest| rest.split("}}").next().unwrap_or_default())
    }

    pub fn render(&self, variables: &Variables) -> Result<String, Box<Finding>> {
        self.fill(self.compile()?, variables)
    }

    /// The rendered text, as a file whose findings point at the template.
    pub fn render_file(&self, variables: &Variables) -> Result<Arc<SourceFile>, Box<Finding>> {
        let template = self.compile()?;
        let marked = self.fill(lines::mark(template.clone(), self.text), variables)?;
        let lines = lines::read(&marked).into_iter().map(|line| line + self.first_line - 1).collect();
        let provenance = Provenance::Template { file: self.file.clone(), lines };
        Ok(SourceFile::generated(&self.file.name, self.fill(template, variables)?, provenance))
    }

    fn compile(&self) -> Result<handlebars::Template, Box<Finding>> {
        // Handlebars recurses with no limit of its own, so a partial that includes itself would end the process.
        let mut open = 0_usize;
        for expression in self.expressions().map(|expression| expression.trim_start_matches(['~', ' '])) {
            open = (open + usize::from(expression.starts_with('#'))).saturating_sub(expression.starts_with('/').into());
            if open + expression.matches('(').count() > DEEPEST {
                return Err(self.fault(1, format!("it nests deeper than the limit of {DEEPEST} levels"), "flatten it"));
            }
            if expression.trim_start_matches('#').starts_with(['>', '*']) {
                return Err(self.fault(1, "partials are not supported".into(), "use {{file \"NAME\"}} or {{#each}}"));
            }
        }
        compile::compile(self.text).map_err(|(line, problem)| {
            self.fault(line, problem, r"close every {{ and every block; write \{{ for a {{ that is only text")
        })
    }

    fn fill(&self, mut template: handlebars::Template, variables: &Variables) -> Result<String, Box<Finding>> {
        let mut registry = Handlebars::new();
        registry.set_strict_mode(true);
        registry.register_escape_fn(handlebars::no_escape);
        let folder = Path::new(&self.file.name).parent().unwrap_or(Path::new(""));
        helpers::register(&mut registry, folder, variables.reporter.as_ref());
        self.note_reads(variables);
        limit::count_turns(&mut template, &mut registry);
        registry.register_template(NAME, template);
        let mut text = limit::BoundedText::default();
        let rendered = registry.render_to_write(
            NAME,
            &variables.context_for(Some(&self.expressions().collect::<Vec<_>>().join(" "))),
            &mut text,
        );
        rendered.map_err(|error| self.explain(&error, &variables.context()))?;
        Ok(String::from_utf8_lossy(&text.0).into_owned())
    }

    fn explain(&self, error: &RenderError, context: &Value) -> Box<Finding> {
        let (problem, fix) = match error.reason() {
            RenderErrorReason::MissingVariable(Some(name)) => {
                let (parent, last) = name.rsplit_once('.').unwrap_or(("", name));
                let siblings = parent.split('.').filter(|key| !key.is_empty()).fold(context, |value, key| &value[key]);
                let known = siblings.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
                // The slip may be in the template or in the variable, so neither name is offered as the right one.
                let fix = match text::nearest(last, known) {
                    Some(near) => {
                        format!("\"{near}\" has one: correct whichever name is mistyped, or pass it with --var")
                    }
                    None => "pass it with --var, or give it a default".into(),
                };
                (format!("{name} has no value"), fix)
            }
            RenderErrorReason::HelperNotFound(name) => {
                (format!("there is no helper {name}"), format!("the helpers are {}", text::list(helpers::names())))
            }
            RenderErrorReason::Other(problem) => (problem.clone(), "correct the expression on this line".into()),
            RenderErrorReason::IOError(_) => (limit::too_large(), "split it into several files".into()),
            other => (other.to_string(), "correct the expression on this line".into()),
        };
        self.fault(error.line_no.unwrap_or(1), problem, &fix)
    }

    fn fault(&self, line: usize, problem: String, fix: &str) -> Box<Finding> {
        let location =
            self.file.location(self.first_line + line.saturating_sub(1), !crate::origin::names_a_secret(self.text));
        Box::new(
            Finding::new(Code::InvalidManifest, format!("{} cannot be rendered: {problem}", self.file.name), fix)
                .located(location),
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn render(text: &str) -> Result<Arc<SourceFile>, Box<Finding>> {
        let mut variables = Variables::default();
        let given = json!({"tag": "a<b", "env": "prod", "list": [1, 2], "map": {"a": "no", "b": 2}, "off": false});
        variables.add(given.as_object().unwrap().clone());
        Template::of_file(&SourceFile::new("t.yaml.hb", text)).render_file(&variables)
    }

    #[test]
    fn each_helper_gives_its_value() {
        for (template, expected) in [
            ("{{tag}} {{vars.tag}} {{env}}", "a<b a<b prod"),
            ("{{default none 3}} {{default off 3}} {{default tag 3}}", "3 false a<b"),
            ("{{quote map.b}} {{json list}}", "\"2\" [1,2]"),
            ("{{indent 2 (yaml map)}}", "  a: \"no\"\n  b: 2"),
            ("{{base64 env}} {{base64decode \"cHJvZA==\"}}", "cHJvZA== prod"),
            ("{{sha256 \"abc\"}}", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"),
            ("{{env \"CARGO_PKG_NAME\"}} {{env \"ASHORE_UNSET\" \"x\"}}", "ashore-manifest x"),
            ("{{file \"Cargo.toml\"}}", include_str!("../../Cargo.toml")),
            (r"\{{ .Labels }}", "{{ .Labels }}"),
        ] {
            assert_eq!(render(template).unwrap().text, expected);
        }
    }

    #[test]
    fn a_slip_is_an_error_at_its_line() {
        for (template, said) in [
            ("{{tga}}", "tga has no value"),
            ("{{quote tagg}}", "\"tag\" has one"),
            ("{{map.c}}", "map.c has no value"),
            ("{{#each lsit}}{{/each}}", "lsit has no value"),
            ("{{qoute tag}}", "no helper qoute"),
            ("{{indent tag}}", "WIDTH TEXT"),
            ("{{env \"ASHORE_UNSET\"}}", "has no ASHORE_UNSET"),
            ("{{file \"none\"}}", "none does not exist"),
            ("{{#if off}}", "cannot be rendered"),
        ] {
            let fault = render(&format!("a: 1\nb: {template}")).unwrap_err();
            assert!(format!("{}; {}", fault.cause, fault.fix).contains(said), "{fault:?}");
            assert_eq!(fault.source.unwrap().line, Some(2), "{template}");
        }
        assert!(render(&"{{#if tag}}".repeat(9999)).unwrap_err().cause.contains("limit"));
        assert!(render("{{#*inline \"a\"}}{{> a}}{{/inline}}{{> a}}").unwrap_err().cause.contains("partials"));
    }

    #[test]
    fn work_past_the_limit_is_refused() {
        let loops = "{{#each @root.list}}".repeat(40) + &"{{/each}}".repeat(40);
        assert!(render(&loops).unwrap_err().cause.contains("limit of 500000 turns"));
        let doubling = format!("{{{{json {}tag{}}}}}", "(json ".repeat(45), ")".repeat(45));
        assert!(render(&doubling).unwrap_err().cause.contains("limit of 16 MiB"));
    }

    #[test]
    fn each_rendered_line_knows_its_line_in_the_template() {
        let template = "é: {{tag}}\n{{#each list}}\n  - {{this}}\n{{/each}}\n{{#if off}}\nx\n{{else}}\ny\n{{/if}}\n{{yaml map}}\n  {{tag}}\nend";
        for text in [template.to_owned(), template.replace('\n', "\r\n")] {
            let Some(Provenance::Template { lines, .. }) = &render(&text).unwrap().provenance else { panic!() };
            assert_eq!(*lines, [1, 3, 3, 8, 10, 10, 11, 12]);
        }
    }
}
