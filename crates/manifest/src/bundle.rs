use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Manifest, Origin, SourceFile};

/// Manifests in a form that can be stored, with each of their files once.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Bundle {
    files: Vec<Arc<SourceFile>>,
    objects: Vec<Packed>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Packed {
    body: Value,
    /// Its file is a position in `files`.
    origin: Option<Origin<usize>>,
}

impl Bundle {
    pub fn pack<'a>(manifests: impl IntoIterator<Item = &'a Manifest>) -> Self {
        let mut bundle = Self::default();
        for manifest in manifests {
            let origin = manifest.origin.as_ref().map(|origin| origin.in_file(bundle.position(&origin.file)));
            bundle.objects.push(Packed { body: manifest.body.clone(), origin });
        }
        bundle
    }

    fn position(&mut self, file: &Arc<SourceFile>) -> usize {
        self.files.iter().rposition(|known| Arc::ptr_eq(known, file)).unwrap_or_else(|| {
            self.files.push(file.clone());
            self.files.len() - 1
        })
    }

    /// The manifests, or `None` if one is damaged.
    pub fn unpack(self) -> Option<Vec<Manifest>> {
        let unpack = |packed: Packed| {
            let origin = packed.origin.and_then(|origin| Some(origin.in_file(self.files.get(origin.file)?.clone())));
            Some(Manifest { origin, ..Manifest::from_value(packed.body)? })
        };
        self.objects.into_iter().map(unpack).collect()
    }
}
