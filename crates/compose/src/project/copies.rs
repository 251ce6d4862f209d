//! What a revision says of the copies of its files on the engine.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// By the service, and then by where the file comes from.
pub(crate) type Copies = BTreeMap<String, BTreeMap<String, FileCopy>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct FileCopy {
    pub volume: String,
    /// Otherwise it is only kept, and the service has the file itself.
    pub is_mounted: bool,
    /// That of a small config, for a diff.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// Present where `volume` is what the service started with, and the file has been edited under it since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edited: Option<EditedCopy>,
}

/// A program may read a file again by itself, and has then served this.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct EditedCopy {
    pub volume: String,
    /// When the container started that ran through the edit.
    pub container_started: Timestamp,
}
