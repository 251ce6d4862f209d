//! Tells whether something that could not be copied is still as it was.

use ring::digest::{SHA256, digest};

/// The SHA-256 of each part, in order.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Fingerprint(Vec<u8>);

impl Fingerprint {
    pub fn of(part: impl AsRef<[u8]>) -> Self {
        let mut fingerprint = Self::default();
        fingerprint.add(part);
        fingerprint
    }

    pub fn add(&mut self, part: impl AsRef<[u8]>) {
        self.0.extend_from_slice(digest(&SHA256, part.as_ref()).as_ref());
    }
}

impl AsRef<[u8]> for Fingerprint {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
