//! A set of texts to find in other text.
//!
//! An automaton would take over a hundred times the size of the values, and be built again after each new one.

use std::{
    collections::{BTreeSet, HashSet},
    ops::{Bound, Range},
};

pub const MASK: &str = "***";

/// A longer text is kept in pieces, which bounds each comparison and finds a part of it too.
const PIECE: usize = 256;
const SHORTEST: usize = 3;

#[derive(Clone, Default)]
pub(super) struct Needles {
    pieces: BTreeSet<Box<[u8]>>,
    /// How each piece begins, which rules out most places at once.
    starts: HashSet<[u8; SHORTEST]>,
}

impl Needles {
    pub fn add(&mut self, text: &str) {
        let bytes = text.as_bytes();
        let last = &bytes[bytes.len().saturating_sub(PIECE)..];
        for piece in bytes.chunks_exact(PIECE).chain([last]) {
            if let Some(start) = piece.first_chunk() {
                self.starts.insert(*start);
                self.pieces.insert(piece.into());
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    /// Where they are in `text`, in order. Where `text` has been shortened, the beginning of one counts too.
    pub fn find<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        let (bytes, cut) = (text.as_bytes(), text.strip_suffix('…').map(str::len));
        let searched = if self.pieces.is_empty() { 0 } else { bytes.len() };
        (0..searched).filter_map(move |start| {
            let rest = &bytes[start..];
            rest.first_chunk().filter(|first| self.starts.contains(*first))?;
            let cut_short = cut.filter(|cut| start + SHORTEST <= *cut && self.one_begins_with(&bytes[start..*cut]));
            let end = cut_short.or_else(|| Some(start + self.longest_at(rest)?))?;
            Some(text.floor_char_boundary(start)..text.ceil_char_boundary(end))
        })
    }

    /// Whether `part` lies within one of them.
    pub fn have_part(&self, part: &str) -> bool {
        let part = part.as_bytes();
        part.len() >= SHORTEST && self.pieces.iter().any(|piece| piece.windows(part.len()).any(|found| found == part))
    }

    fn one_begins_with(&self, start: &[u8]) -> bool {
        let mut after = self.pieces.range::<[u8], _>((Bound::Included(start), Bound::Unbounded));
        after.next().is_some_and(|piece| piece.starts_with(start))
    }

    /// A piece that begins `text` sorts before it, and begins every piece that sorts between the two.
    fn longest_at(&self, mut text: &[u8]) -> Option<usize> {
        loop {
            let before = self.pieces.range::<[u8], _>((Bound::Unbounded, Bound::Included(text))).next_back()?;
            if text.starts_with(before) {
                return Some(before.len());
            }
            text = &text[..before.iter().zip(text).take_while(|(one, other)| one == other).count()];
        }
    }
}

/// Ranges that touch or overlap become one, so that masking one value never leaves the tail of another.
pub(super) fn merged(ranges: impl IntoIterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    let mut ranges: Vec<_> = ranges.into_iter().collect();
    ranges.sort_by_key(|range| range.start);
    let mut merged = Vec::<Range<usize>>::new();
    for range in ranges {
        match merged.last_mut() {
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => merged.push(range),
        }
    }
    merged
}

pub(super) fn masked(text: &str, ranges: impl IntoIterator<Item = Range<usize>>) -> String {
    let (mut masked, mut end) = (String::new(), 0);
    for range in merged(ranges) {
        masked.extend([text.get(end..range.start).unwrap_or_default(), MASK]);
        end = range.end;
    }
    masked + text.get(end..).unwrap_or_default()
}

/// Whether `range` is not just a part of a longer word, name or path.
pub(super) fn stands_alone(text: &str, range: &Range<usize>) -> bool {
    fn goes_on(mut beside: impl Iterator<Item = char>) -> bool {
        beside.find(|character| !"-_.".contains(*character)).is_some_and(char::is_alphanumeric)
    }
    !goes_on(text[..range.start].chars().rev().take(2)) && !goes_on(text[range.end..].chars().take(2))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn it_finds_what_a_plain_search_finds(values in prop::collection::vec("[abé]{3,6}", 0..8), text in "[abé]{0,30}") {
            let mut needles = Needles::default();
            values.iter().for_each(|value| needles.add(value));
            let longest = |start: usize| values.iter().filter(|value| text[start..].starts_with(*value)).map(String::len).max();
            let expected = text.char_indices().filter_map(|(start, _)| Some(start..start + longest(start)?));
            prop_assert_eq!(needles.find(&text).collect::<Vec<_>>(), expected.collect::<Vec<_>>());
        }

        #[test]
        fn a_long_value_is_one_mask_even_where_it_is_cut(value in "[a-zé]{200,900}", kept in 3..900_usize) {
            let mut needles = Needles::default();
            needles.add(&value);
            let whole = format!("<{value}>");
            prop_assert_eq!(masked(&whole, needles.find(&whole)), "<***>");
            let cut = crate::text::shorten(&format!("<{value}"), kept + 1);
            let left = masked(&cut, needles.find(&cut));
            prop_assert!(left.starts_with("<***") && left.trim_end_matches('…').len() < 4 + SHORTEST, "{left}");
        }
    }
}
