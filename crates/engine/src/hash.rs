use ring::digest::{Context, SHA256};
use serde_json::Value;

/// The hash of the record and of saved plans: 128 bits of SHA-256, in hex.
pub struct Hasher(Context);

impl Default for Hasher {
    fn default() -> Self {
        Self(Context::new(&SHA256))
    }
}

impl Hasher {
    pub fn of(value: &Value) -> String {
        let mut hasher = Self::default();
        hasher.add(value);
        hasher.finish()
    }

    /// Maps are sorted, so equal values have equal text.
    pub fn add(&mut self, value: &Value) {
        // A value's keys are strings, so this cannot fail.
        self.0.update(&serde_json::to_vec(value).unwrap_or_default());
        self.0.update(b"\n");
    }

    pub fn add_bytes(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub fn finish(self) -> String {
        hex::encode(&self.0.finish().as_ref()[..16])
    }
}
