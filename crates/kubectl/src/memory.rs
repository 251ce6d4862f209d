//! The versions of servers and of programs on the PATH, remembered briefly. Losing them costs only time.

use std::{collections::BTreeMap, path::PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Cache, version::Version};

const KEPT: SignedDuration = SignedDuration::from_mins(5);
/// A server that did not answer is soon asked again.
const KEPT_UNKNOWN: SignedDuration = SignedDuration::from_secs(10);

#[derive(Serialize, Deserialize)]
struct Entry {
    version: Option<Version>,
    until: Timestamp,
}

pub(crate) struct Memory {
    path: Option<PathBuf>,
    entries: BTreeMap<String, Entry>,
    has_learnt: bool,
}

impl Memory {
    pub fn read(cache: Option<&Cache>) -> Self {
        let path = cache.map(Cache::versions_file);
        let stored = path.as_ref().and_then(|path| serde_json::from_slice(&std::fs::read(path).ok()?).ok());
        let mut entries: BTreeMap<_, Entry> = stored.unwrap_or_default();
        entries
            .retain(|_, entry| (SignedDuration::ZERO..=KEPT).contains(&entry.until.duration_since(Timestamp::now())));
        Self { path, entries, has_learnt: false }
    }

    /// The inner `None` is a version that could not be found out.
    pub fn recall(&self, name: &str) -> Option<Option<Version>> {
        self.entries.get(name).map(|entry| entry.version)
    }

    pub fn learn(&mut self, name: String, version: Option<Version>) {
        let until =
            Timestamp::now().checked_add(if version.is_some() { KEPT } else { KEPT_UNKNOWN }).unwrap_or_default();
        self.entries.insert(name, Entry { version, until });
        self.has_learnt = true;
    }

    pub fn save(&self) {
        if let Some(path) = self.path.as_ref().filter(|_| self.has_learnt) {
            let _ = path.parent().map(std::fs::create_dir_all);
            let _ = ashore_system::write_private(path, &serde_json::to_vec(&self.entries).unwrap_or_default());
        }
    }
}
