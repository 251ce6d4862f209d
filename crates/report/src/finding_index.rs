//! Finds the findings that one may repeat without a look at them all, which would be quadratic.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use crate::Finding;

/// For a list that only grows. Whoever removes from the list starts a new index.
#[derive(Clone, Debug, Default)]
pub(crate) struct FindingIndex {
    positions: HashMap<u64, Vec<usize>>,
    indexed: usize,
}

impl FindingIndex {
    /// The positions in `all` of those that may equal `finding`, or share its cause.
    pub fn alike(&mut self, all: &[Finding], finding: &Finding) -> &[usize] {
        for (position, known) in all.iter().enumerate().skip(self.indexed) {
            self.positions.entry(hash(known)).or_default().push(position);
        }
        self.indexed = all.len();
        self.positions.get(&hash(finding)).map_or(&[], Vec::as_slice)
    }
}

fn hash(finding: &Finding) -> u64 {
    let mut hasher = DefaultHasher::new();
    (finding.code, &finding.cause).hash(&mut hasher);
    if !finding.code.names_its_culprit() {
        (&finding.object, finding.source.as_ref().map(|source| (&source.file, source.line))).hash(&mut hasher);
    }
    hasher.finish()
}
