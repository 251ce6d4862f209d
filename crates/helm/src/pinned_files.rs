//! Values files as they were when a fleet first read them. They stay in memory, since they may be decrypted.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use ashore_manifest::{SourceFile, read_settings};
use ashore_report::{Failure, Reporter};
use parking_lot::Mutex;

type ByPath<T> = Arc<Mutex<HashMap<PathBuf, Arc<T>>>>;

#[derive(Clone, Default)]
pub(crate) struct PinnedFiles {
    plain: ByPath<SourceFile>,
    /// Each target decrypts for itself, since that is how its reporter learns what to mask.
    decrypted: ByPath<SourceFile>,
    /// Those of `--set-file`.
    raw: ByPath<[u8]>,
}

impl PinnedFiles {
    pub fn for_another_target(&self) -> Self {
        Self { decrypted: ByPath::default(), ..self.clone() }
    }

    pub async fn values(&self, path: &Path, reporter: &Reporter) -> Result<Arc<SourceFile>, Failure> {
        if let Some(known) = [&self.plain, &self.decrypted].iter().find_map(|all| all.lock().get(path).cloned()) {
            return Ok(known);
        }
        let file = read_settings(path, reporter).await?;
        let all = if file.provenance.is_none() { &self.plain } else { &self.decrypted };
        Ok(all.lock().entry(path.into()).or_insert(file).clone())
    }

    /// `None` if it cannot be read, which Helm then reports.
    pub fn bytes(&self, path: &Path) -> Option<Arc<[u8]>> {
        let mut all = self.raw.lock();
        if !all.contains_key(path) {
            all.insert(path.into(), std::fs::read(path).ok()?.into());
        }
        all.get(path).cloned()
    }
}
