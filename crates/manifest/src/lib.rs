//! Sources to objects that remember the file and line of each field.
//!
//! Internal to Ashore.

mod bundle;
mod chart;
pub mod controller;
mod decrypted_tree;
mod download;
pub mod fence;
mod file;
mod folder;
mod generated;
mod images;
mod kind;
mod kustomize;
mod loader;
mod manifest;
mod origin;
mod provenance;
mod sops;
mod source;
mod template;
mod variables;
mod yaml;

pub use bundle::Bundle;
pub use file::{ChartSources, ObjectPlace, Provenance, SourceFile};
pub use folder::Depth;
pub use images::{ImageChoice, container_images, images_in, pin_images, set_images, try_images};
pub use kind::SourceKind;
pub use kustomize::kustomization_in;
pub use loader::Loader;
pub use manifest::{Manifest, Manifests, duplicates};
pub use origin::Origin;
pub use sops::{read_piped_settings, read_settings};
pub use source::Source;
pub use template::Template;
pub use variables::{VariableFlags, Variables, merge};
pub use yaml::{Document, glance_at, read_as_written, read_documents, to_yaml};
