//! Secrets in the syntax of one language or one program.

use std::{ops::Range, sync::OnceLock};

use regex::bytes::{Regex, RegexBuilder};

use crate::redact::{names::is_secret_setting, values::is_a_reference};

/// The group `value` is the secret. Where there is a group `name`, it has to be a secret's name.
struct Pattern {
    /// It is compiled and tried only for a text that has one of these.
    hints: &'static [&'static str],
    source: &'static str,
    compiled: OnceLock<Option<Regex>>,
}

const fn pattern(hints: &'static [&'static str], source: &'static str) -> Pattern {
    Pattern { hints, source, compiled: OnceLock::new() }
}

static PATTERNS: [Pattern; 13] = [
    // XML: an element, two attributes, two elements.
    pattern(&["</"], r"<(?<name>[\w.:-]+)(?:\s[^<>]*)?>\s*(?<value>[^<>]*[^<>\s])\s*</"),
    pattern(&["value="], r#"(?:name|key)=["'](?<name>[^"']+)["']\s+value=["'](?<value>[^"']+)"#),
    pattern(&["<value>"], r"<name>(?<name>[^<]+)</name>\s*<value>(?<value>[^<]+)"),
    // A container's variable, in YAML, in JSON, or as Go prints it.
    pattern(
        &["value:", "value\"", "value\\\"", "Value:"],
        r#"(?i)name\\?"?: ?\\?["']?(?<name>[\w.-]+)\\?["']?[,\s]\s*\\?"?value\\?"?: ?\\?["']?(?<value>[^\n"'\\,}]+)"#,
    ),
    // PHP and Ruby.
    pattern(&["=>"], r#"(?<name>[\w.-]+)["']?\s*=>\s*["'](?<value>[^"'\n]+)"#),
    pattern(&["define("], r#"define\(\s*["'](?<name>\w+)["']\s*,\s*["'](?<value>[^'\n]+?)["']\s*\)"#),
    // SQL.
    pattern(
        &["PASSWORD '", "password '", "IDENTIFIED ", "identified "],
        r"(?i)(?:\b(?:user|role)\s[^\n;]*\spassword|identified(?: with \w+)? by)\s+'(?<value>[^']+)'",
    ),
    // Programs that take a password after a flag of one letter.
    pattern(&["curl "], r#"curl\s(?:[^\n|;]*?\s)?(?:-u|--user)[ =]?["']?[^\s:]+:(?<value>[^\s"']+)"#),
    pattern(&["mysql", "mariadb"], r#"\b(?:mysql|mariadb)[a-z-]*\s(?:[^\n|;&]*?\s)?-p["']?(?<value>[^\s"']+)"#),
    pattern(&["redis-cli ", "sshpass "], r#"(?:redis-cli\s(?:[^\n|;&]*?\s)?-a|sshpass -p)\s+["']?(?<value>[^\s"']+)"#),
    // A header, as nginx sets it or Go prints it.
    pattern(&["Authorization"], r#"Authorization(?: "|:\[)(?:Bearer|Basic|[Tt]oken) (?<value>[^\s"\]$]+)"#),
    pattern(&["PRIVATE KEY"], r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----\s*(?<value>\S.*?)\s*(?:-----END|\z)"),
    // Whoever has the path of such a URL can post to the channel.
    pattern(
        &["hooks.slack.com", "/api/webhooks/", "webhook.office.com"],
        r"(?:hooks\.slack\.com/\w+|discord(?:app)?\.com/api/webhooks|webhook\.office\.com/\w+)/(?<value>[\w/@-]+)",
    ),
];

impl Pattern {
    /// Without Unicode's tables it compiles many times faster.
    fn regex(&self) -> Option<&Regex> {
        self.compiled.get_or_init(|| RegexBuilder::new(self.source).unicode(false).build().ok()).as_ref()
    }
}

pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    let likely = PATTERNS.iter().filter(|pattern| pattern.hints.iter().any(|hint| text.contains(hint)));
    let matches = likely.filter_map(Pattern::regex).flat_map(|regex| regex.captures_iter(text.as_bytes()));
    let secret = |found: regex::bytes::Captures| {
        let range = found.name("value")?.range();
        let value = text.get(range.clone())?;
        let is_secret = match found.name("name") {
            Some(name) => is_secret_setting(text.get(name.range())?, value),
            None => !is_a_reference(value),
        };
        is_secret.then_some(range)
    };
    matches.filter_map(secret).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_pattern_compiles() {
        for pattern in &super::PATTERNS {
            assert!(pattern.regex().is_some(), "{}", pattern.source);
        }
    }
}
