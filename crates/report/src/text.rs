//! The small pieces of English that messages share.

use std::{fmt::Display, time::Duration};

const LONGEST_LIST: usize = 12;
/// GitHub Actions, Azure Pipelines and TeamCity obey these anywhere in a line.
const CI_COMMANDS: [&str; 3] = ["##[", "##vso[", "##teamcity["];

/// `a`, `a and b`, `a, b and c`. A long list is cut and the rest counted.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    list_at_most(LONGEST_LIST, items)
}

pub fn list_at_most(most: usize, items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let mut shown: Vec<String> = items.by_ref().take(most).map(|item| item.to_string()).collect();
    match items.count() {
        0 => {}
        more => shown.push(format!("{more} more")),
    }
    match shown.split_last() {
        None => "none".into(),
        Some((only, [])) => only.clone(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
    }
}

/// `1 pod`, `2 pods`.
pub fn count(number: impl Display, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// The candidate that `name` is most likely a slip for.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let likeness = |other: &str| strsim::normalized_damerau_levenshtein(&name.to_lowercase(), &other.to_lowercase());
    let others = candidates.into_iter().filter(|candidate| *candidate != name);
    let scored = others.map(|candidate| (likeness(candidate), candidate)).filter(|(score, _)| *score >= 0.6);
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, candidate)| candidate)
}

/// Whether `name` is `other` with one letter added, dropped, changed or swapped, or in another letter case.
pub fn is_a_typo_of(name: &str, other: &str) -> bool {
    name != other && strsim::damerau_levenshtein(&name.to_lowercase(), &other.to_lowercase()) <= 1
}

/// `; did you mean "password"?`, or nothing.
pub fn did_you_mean<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(name, candidates).map(|nearest| format!("; did you mean \"{nearest}\"?")).unwrap_or_default()
}

/// `45s`, `5m`, `2m30s`, `3h`, `12d`.
pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        0 if !duration.is_zero() => format!("{}ms", duration.as_millis()),
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..600 if seconds % 60 != 0 => format!("{}m{}s", seconds / 60, seconds % 60),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86400),
    }
}

/// Reads `90s`, `5m` or `1h30m`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    const YEAR: Duration = Duration::from_secs(365 * 86400);
    let span = if text == "0" { Ok(jiff::Span::new()) } else { text.parse() };
    let parsed = span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
    let duration = parsed.ok().and_then(|signed| Duration::try_from(signed).ok()).filter(|duration| *duration <= YEAR);
    duration.ok_or_else(|| "write a duration of up to a year with its unit, such as 90s or 5m".into())
}

/// Cuts `text` to at most `most` characters, and marks the cut. The redactor knows a secret by its beginning there.
pub fn shorten(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((cut, _)) => format!("{}…", &text[..cut]),
        None => text.into(),
    }
}

/// Makes text inert on a terminal: no escape sequences, line breaks or reordering marks.
pub fn escape_controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\t' => escaped.push_str("    "),
            _ if character.is_control() || is_hidden(character) => escaped.extend(character.escape_default()),
            _ => escaped.push(character),
        }
    }
    escaped
}

/// Those that reorder text, or carry text that nobody sees. The joiners stay, since emoji and some scripts need them.
fn is_hidden(character: char) -> bool {
    matches!(
        character,
        '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}'
    )
}

/// The same to a JSON reader, with nothing left in it for a terminal or a CI runner to obey.
pub fn escape_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        if matches!(character, '\u{7f}'..='\u{9f}') || is_hidden(character) {
            escaped.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            escaped.push(character);
        }
    }
    CI_COMMANDS.iter().fold(escaped, |text, command| text.replace(command, &command.replace("##", r"#\u0023")))
}

/// One argument, as it would be typed into a POSIX shell.
pub fn shell_word(word: &str) -> String {
    let plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:=,@+%".contains(c));
    if plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_read_as_english() {
        assert_eq!(list(["a"]), "a");
        assert_eq!(list(["a", "b", "c"]), "a, b and c");
        assert_eq!(list_at_most(2, ["a", "b", "c", "d"]), "a, b and 2 more");
    }

    #[test]
    fn only_a_near_name_is_suggested() {
        assert_eq!(nearest("pasword", ["user", "password"]), Some("password"));
        assert_eq!(nearest("token", ["user", "password"]), None);
    }

    #[test]
    fn escaped_json_reads_the_same_and_holds_no_command() {
        let plain = serde_json::json!("##[error] ##teamcity[a] ##vso[b] \u{9b}\u{200b}\u{e0041}");
        let escaped = escape_json(&plain.to_string());
        assert!(escaped.is_ascii() && !escaped.contains("##"), "{escaped}");
        assert_eq!(escaped.parse::<serde_json::Value>().unwrap(), plain);
    }

    #[test]
    fn terminal_controls_become_text() {
        assert_eq!(escape_controls("a\x1b[2J\r\n\u{202e}é"), r"a\u{1b}[2J\r\n\u{202e}é");
    }
}
