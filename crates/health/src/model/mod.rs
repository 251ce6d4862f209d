//! The few fields of pods and events that the rules read. Other objects stay JSON.

mod event;
mod label_index;
mod meta;
mod pod;
mod quantity;
mod selector;
mod spec;

pub use ashore_syntax::{Json, read, since};
pub use event::Event;
pub use label_index::LabelIndex;
pub use meta::{Condition, Conditions, Meta, Owner};
pub use pod::{ContainerStatus, Exit, Phase, Pod, Running, Waiting};
pub use quantity::{Amounts, Quantity};
pub use selector::{Labels, parse_selector, selects};
pub use spec::{Container, KeyRef, Mount, PodSpec, Probe, Projection, Role, Variable, Volume};

/// The kinds that the rules look up.
pub mod kind {
    use ashore_report::GroupKind;

    pub fn core(kind: &str) -> GroupKind {
        GroupKind::new("", kind)
    }

    pub fn apps(kind: &str) -> GroupKind {
        GroupKind::new("apps", kind)
    }

    pub fn batch(kind: &str) -> GroupKind {
        GroupKind::new("batch", kind)
    }

    pub fn networking(kind: &str) -> GroupKind {
        GroupKind::new("networking.k8s.io", kind)
    }

    pub fn gateway(kind: &str) -> GroupKind {
        GroupKind::new("gateway.networking.k8s.io", kind)
    }

    pub fn storage_class() -> GroupKind {
        GroupKind::new("storage.k8s.io", "StorageClass")
    }
}
