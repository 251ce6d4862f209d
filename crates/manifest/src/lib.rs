//! Sources to objects that remember the file and line of each field.
//!
//! Internal to Ashore.

mod bundle;
mod file;
mod folder;
mod manifest;
mod origin;
mod source;
mod yaml;

pub use bundle::Bundle;
pub use file::SourceFile;
pub use manifest::{Manifest, Manifests, duplicates};
pub use origin::Origin;
pub use source::{Depth, Source};
pub use yaml::{Document, read_documents, to_yaml};
