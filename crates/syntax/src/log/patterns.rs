use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Deserializer, de::Error};

use crate::address::HOST;

/// A test checks that the file is read.
pub(super) static PATTERNS: LazyLock<Patterns> =
    LazyLock::new(|| serde_saphyr::from_str(include_str!("patterns.yaml")).unwrap_or_default());

#[derive(Default, Deserialize)]
pub(super) struct Patterns {
    pub frames: Vec<Pattern>,
    pub library_frames: Vec<Pattern>,
    pub invalid_configuration: Vec<Pattern>,
    pub errors: Vec<Vec<Pattern>>,
    pub closing: Vec<Pattern>,
    pub continued: Vec<Pattern>,
    pub stamp: Option<Pattern>,
    pub calls: Vec<(CallFailure, Pattern)>,
    pub tolerated: Vec<Pattern>,
    pub bugs: Vec<Pattern>,
    pub missing_code: Vec<Pattern>,
    pub workers: Vec<(WorkerLoss, Pattern)>,
    pub servers: Vec<(u16, Pattern)>,
    pub servers_own: Vec<Pattern>,
    pub padding: Vec<Pattern>,
    pub recoveries: Vec<Pattern>,
    pub hosts: Vec<Pattern>,
    pub remarks: Vec<(Topic, Pattern)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CallFailure {
    /// The name server did not answer.
    Resolver,
    /// It answered that there is no such name.
    Lookup,
    Refused,
    Timeout,
    /// The other end answered with an error of its own.
    Answer,
    /// It was spoken to in TLS, and answered in the clear.
    Plaintext,
    /// It was spoken to in the clear, and takes only TLS.
    TlsOnly,
    Other,
    /// An error of any kind that names an address.
    Named,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Topic {
    /// The API server refused a request.
    Denied,
    /// The token of the ServiceAccount is not mounted.
    NoToken,
    Login,
    /// A certificate was not accepted, by either end.
    Certificate,
    /// A write went to a server that only takes reads.
    Replica,
    /// Another process holds its files.
    Locked,
    PortTaken,
    ReadOnly,
    DiskFull,
    NoConnections,
    /// A server is at its own limit of memory, and refuses writes.
    NoMemory,
    /// A server refuses writes that it could not save.
    NotSaving,
    /// A server has no such database or user.
    NoDatabase,
    /// A server's user lacks a privilege.
    NoGrant,
    /// A server takes no connections from the client's address.
    NotAdmitted,
    Permission,
    NoFile,
    Variable,
    /// The runtime ran out of its own memory, within the container's limit.
    Heap,
    /// The database lacks a table or a column.
    Schema,
    Listening,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum WorkerLoss {
    /// Its manager ended it, since a request took too long.
    TimedOut,
    /// By SIGKILL.
    Killed,
    Crashed,
}

pub(super) struct Pattern(pub Regex);

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Unicode's classes make a pattern many times slower to compile, and no phrase here needs them.
        let source = String::deserialize(deserializer)?.replace("{host}", HOST);
        let source = source.replace(r"\b", r"(?-u:\b)").replace(r"\w", "[[:word:]]").replace(r"\d", "[0-9]");
        Regex::new(&source).map(Self).map_err(D::Error::custom)
    }
}

pub(super) fn any(patterns: &[Pattern], line: &str) -> bool {
    patterns.iter().any(|pattern| pattern.0.is_match(line))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_is_read() {
        let patterns: Patterns = serde_saphyr::from_str(include_str!("patterns.yaml")).unwrap();
        assert!(patterns.stamp.is_some());
    }
}
