//! A secret that follows its name on one line: `NAME=VALUE`, `name: value` or `--name value`.

use std::ops::Range;

use super::{Text, ends_a_word};
use crate::redact::names::{is_only_for_a_secret, is_secret_name, is_secret_setting};

const QUOTES: [&str; 5] = ["\"\"\"", "'''", "\\\"", "\"", "'"];
/// What a message says of a password, after a colon.
#[rustfmt::skip]
const VERDICTS: [&str; 16] = [
    "changed", "denied", "empty", "eof", "expired", "failed", "forbidden", "incorrect", "invalid", "mismatch", "missing",
    "none", "required", "timeout", "unauthorized", "unset",
];

struct Assignment<'a> {
    /// What comes before the name.
    lead: &'a str,
    name: &'a str,
    is_name_quoted: bool,
    sign: u8,
    is_spaced_before: bool,
    is_spaced_after: bool,
    /// The value, and whatever follows it.
    rest: &'a str,
    kind: Text,
}

pub(super) fn find(line: &str, kind: Text) -> impl Iterator<Item = Range<usize>> {
    line.match_indices(['=', ':', ' ']).filter_map(move |(at, _)| {
        let assignment = Assignment::at(line, at, kind)?;
        let (start, value) = (line.len() - assignment.rest.len(), assignment.value()?);
        is_secret_setting(assignment.name, &assignment.rest[value.clone()])
            .then(|| start + value.start..start + value.end)
    })
}

impl<'a> Assignment<'a> {
    /// The one whose `=`, `:` or space is at `separator`, if it has a secret's name.
    fn at(line: &'a str, separator: usize, kind: Text) -> Option<Self> {
        let (before, sign, after) = (&line[..separator], line.as_bytes()[separator], &line[separator + 1..]);
        let quoted_head = if sign == b' ' { before } else { before.trim_end() };
        let head = quoted_head.trim_end_matches(['"', '\'', '\\']);
        let lead =
            head.trim_end_matches(|character: char| character.is_ascii_alphanumeric() || "_.-".contains(character));
        let (name, rest) = (&head[lead.len()..], after.trim_start());
        if name.is_empty() || (sign == b' ' && kind == Text::Prose && !name.starts_with('-')) || !is_secret_name(name) {
            return None;
        }
        let assignment = Self {
            lead,
            name,
            is_name_quoted: head.len() < quoted_head.len(),
            sign,
            is_spaced_before: quoted_head.len() < before.len(),
            is_spaced_after: rest.len() < after.len(),
            rest,
            kind,
        };
        (!assignment.is_a_mention()).then_some(assignment)
    }

    fn is_a_flag(&self) -> bool {
        self.name.starts_with('-') && (self.lead.is_empty() || self.lead.ends_with(ends_a_word))
    }

    fn starts_the_line(&self) -> bool {
        matches!(self.lead.trim(), "" | "-" | "export")
    }

    /// The name is there as a word of a sentence.
    fn is_a_mention(&self) -> bool {
        let is_a_directive = self.starts_the_line() && self.rest.split_whitespace().count() == 1;
        // Logs speak of the keys of maps and queues, and parsers of tokens.
        let is_another_key = self.kind == Text::Prose && self.name == "key" && !self.lead.ends_with(['?', '&']);
        let is_another_token = self.name == "token" && self.lead.ends_with("nexpected ");
        (self.sign == b' ' && !self.is_a_flag() && !is_a_directive) || is_another_key || is_another_token
    }

    /// Where the value is in `rest`.
    fn value(&self) -> Option<Range<usize>> {
        let rest = self.rest;
        if let Some(range) = quoted(rest) {
            return Some(range);
        }
        if let Some(items) = rest.strip_prefix("[\"").or(rest.strip_prefix("['")) {
            let items = items.split(']').next()?.trim_end_matches(['"', '\'']);
            return Some(2..2 + items.len());
        }
        let first_word = rest.split_whitespace().next()?;
        let has_no_value = match self.sign {
            // A port or a tag.
            b':' if !self.is_spaced_after && !self.is_name_quoted => {
                let is_a_part = self.lead.ends_with(['/', ':', '@']) || rest.starts_with(['/', ':', '[']);
                is_a_part || first_word.parse::<u16>().is_ok() || !is_only_for_a_secret(self.name)
            }
            b':' => rest.starts_with(['|', '>', '{', '[']),
            b' ' => rest.starts_with(['-', ':', '=', '{']),
            // A comparison, an arrow, or an empty value before the next setting.
            _ if self.is_spaced_before => rest.starts_with(['=', '>', '{', '[']),
            _ => {
                rest.starts_with(['=', '>']) || (self.is_spaced_after && first_word.trim_end_matches('=').contains('='))
            }
        };
        if has_no_value { None } else { self.unquoted() }
    }

    fn unquoted(&self) -> Option<Range<usize>> {
        let whole = self.rest.trim_end();
        let is_a_scheme = |word: &&str| ["bearer", "basic", "token"].iter().any(|own| word.eq_ignore_ascii_case(own));
        let scheme = whole.split_once(' ').map(|(word, _)| word).filter(is_a_scheme).map_or(0, |word| word.len() + 1);
        let has_more_settings = self.sign == b'=' && whole.trim_end_matches('=').contains('=');
        if self.starts_the_line() && self.kind == Text::Field && !has_more_settings && !self.is_a_flag() {
            return Some(scheme..whole.len());
        }
        let word = whole[scheme..].split(ends_a_word).next()?;
        let value = self.without_what_follows(word);
        let is_last = scheme + value.len() == whole.len() || value.len() < word.len();
        let is_a_sentence = match self.sign {
            b':' => scheme == 0 && self.is_a_verdict(value, is_last),
            b' ' => self.kind == Text::Prose && is_a_plain_word(value),
            _ => false,
        };
        (!is_a_sentence).then(|| scheme..scheme + value.len())
    }

    /// A password may have any sign in it, so one ends it only before a further setting, or as a closing bracket.
    fn without_what_follows<'w>(&self, word: &'w str) -> &'w str {
        let next_setting = word.match_indices(['&', ';', ',']).find(|(at, _)| {
            let following = &word[at + 1..];
            following.is_empty() || following.trim_end_matches('=').contains('=')
        });
        let mut value = &word[..next_setting.map_or(word.len(), |(at, _)| at)];
        for (open, close) in [('(', ')'), ('{', '}')] {
            if self.lead.contains(open) && !value.contains(open) {
                value = value.trim_end_matches(close);
            }
        }
        value
    }

    /// `token: has expired`, `token: 401 Unauthorized` and `token: x509: …` go on with a message, and not with a value.
    fn is_a_verdict(&self, value: &str, is_last: bool) -> bool {
        if !is_last {
            return is_a_plain_word(value)
                || value.ends_with(':')
                || (value.len() == 3 && value.parse::<u16>().is_ok());
        }
        let is_in_a_map = self.lead.trim_end().ends_with(['{', ',']);
        let is_in_a_sentence =
            self.name.chars().skip(1).all(char::is_lowercase) && !self.starts_the_line() && !is_in_a_map;
        let could_be_a_password = self.name.eq_ignore_ascii_case("password")
            && !VERDICTS.contains(&value.trim_end_matches('.').to_lowercase().as_str());
        is_a_plain_word(value) && is_in_a_sentence && !could_be_a_password
    }
}

fn is_a_plain_word(value: &str) -> bool {
    value.trim_end_matches(['.', ':']).chars().all(char::is_alphabetic)
}

/// What is between the quotes that `text` begins with. They are escaped where JSON lies within JSON.
fn quoted(text: &str) -> Option<Range<usize>> {
    let quote = QUOTES.into_iter().find(|quote| text.starts_with(quote))?;
    let inner = &text[quote.len()..];
    let close = inner.match_indices(quote).find(|(at, _)| !inner[..*at].ends_with('\\'));
    Some(quote.len()..quote.len() + close.map_or(inner.len(), |(at, _)| at))
}
