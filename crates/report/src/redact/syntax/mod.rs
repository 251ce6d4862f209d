//! Finds secrets in text by how they are written: after a secret's name, or as the password of a login.

mod assignments;
mod blocks;
mod logins;
mod patterns;

use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Text {
    /// The value of a field, which may be a whole file of settings.
    Field,
    /// A log or a message, where `token: has expired` is a sentence.
    Prose,
}

/// Where such secrets are in `text`. The ranges may overlap.
pub(super) fn find(text: &str, kind: Text) -> Vec<Range<usize>> {
    let mut found = patterns::find(text);
    found.extend(blocks::find(text));
    for (offset, line) in lines(text) {
        let in_line = logins::find(line).chain(assignments::find(line, kind));
        found.extend(in_line.map(|range| offset + range.start..offset + range.end));
    }
    found
}

/// Each line, with where it starts.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> + Clone {
    text.split('\n').scan(0, |next, line| Some((std::mem::replace(next, *next + line.len() + 1), line)))
}

fn ends_a_word(character: char) -> bool {
    character.is_whitespace() || "\"'`".contains(character)
}

#[cfg(test)]
mod tests;
