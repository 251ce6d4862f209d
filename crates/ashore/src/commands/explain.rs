//! The entries of `docs/findings.md`, which is built into the program.

use std::sync::LazyLock;

use ashore_report::{Code, Failure, details::Explanation, manual_page, text};
use ashore_syntax::pattern;
use regex::{Captures, Regex};

use super::{Done, Invocation};
use crate::output::Shown;

const PAGE: &str = include_str!("../../../../docs/findings.md");

impl Invocation<'_> {
    pub fn explain(&self, written: Option<&str>) -> Result<Done, Failure> {
        let wanted = written.map(code).transpose()?;
        let entries = entries().filter(|entry| wanted.is_none_or(|code| code == entry.code));
        self.reporter.detail(|details| details.explanations = Some(entries.collect()));
        Ok(Shown::Report.into())
    }
}

/// It may be pasted from a headline, as `error[crash-loop]:`, or from a report's `docs`.
fn code(written: &str) -> Result<Code, Failure> {
    let name = written.rsplit(['[', '#']).next().unwrap_or(written).trim_end_matches([']', ':']);
    let name = name.to_lowercase().replace('_', "-");
    name.parse().map_err(|_| {
        let names = || Code::ALL.iter().map(|code| code.name());
        // `CrashLoopBackOff` holds a code, and `probe` is in several.
        let bare = if name.starts_with("oom") { "outofmemory".into() } else { name.replace('-', "") };
        let is_related = |code: &&str| code.contains(&name) || bare.contains(&code.replace('-', ""));
        let related: Vec<_> = names().filter(|_| bare.len() > 2).filter(is_related).collect();
        let guess = match text::did_you_mean(&name, names()) {
            none if none.is_empty() && !related.is_empty() => format!("; the nearest: {}", text::list(related)),
            guess => guess,
        };
        Failure::usage(format!("no finding has the code {written}"), format!("`ashore explain` lists them{guess}"))
    })
}

fn entries() -> impl Iterator<Item = Explanation> {
    PAGE.split("\n## ").skip(1).flat_map(|section| {
        let timing = section.lines().next().unwrap_or_default();
        section.split("\n### ").skip(1).filter_map(move |entry| {
            let (code, body) = entry.split_once('\n')?;
            let (meaning, fix) = body.split_once("\nFix: ")?;
            let code: Code = code.trim().parse().ok()?;
            Some(Explanation {
                code,
                ends: code.ends(),
                timing: timing.into(),
                meaning: plain(meaning),
                fix: plain(fix),
            })
        })
    })
}

/// A link becomes its words, and the page that it leads to.
fn plain(markdown: &str) -> String {
    static LINK: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[([^\[\]]+)\]\(([^()#\s]*)[^()\s]*\)"));
    let spelt_out = |link: &Captures| match link.extract().1 {
        [words, ""] => words.into(),
        [words, page] if page.contains("://") => format!("{words} ({page})"),
        [words, page] if page == words => manual_page(page),
        [words, page] => format!("{words} ({})", manual_page(page)),
    };
    LINK.replace_all(markdown.trim(), spelt_out).into()
}
