//! What there is to say of one target of a fleet, beside its own report.

use std::fmt;

use serde::Serialize;

use crate::{Exit, Finding, Health, details::Outcome};

/// Where a target stands in a run. Those from `Done` on are how it can end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum TargetState {
    Checking,
    Deploying,
    Baking,
    RollingBack,
    Deleting,
    Done,
    Failed,
    Unreachable,
    /// It has the change, and was not seen through its deploy or its bake.
    Unproven,
    /// It was sound, and went back since another was not.
    RolledBack,
    Skipped,
    #[default]
    Unreached,
}

impl TargetState {
    pub fn is_busy(self) -> bool {
        matches!(self, Self::Checking | Self::Deploying | Self::Baking | Self::RollingBack | Self::Deleting)
    }

    /// For a run that has ended so.
    pub fn after(exit: Exit) -> Self {
        match exit {
            Exit::Done | Exit::Changes => Self::Done,
            Exit::Unreachable => Self::Unreachable,
            _ => Self::Failed,
        }
    }

    /// For its mark.
    pub fn health(self) -> Health {
        match self {
            Self::Done => Health::Healthy,
            Self::Failed | Self::Unreachable => Health::Unhealthy,
            Self::Unproven | Self::RolledBack => Health::Degraded,
            Self::Skipped | Self::Unreached => Health::Unknown,
            _ => Health::Progressing,
        }
    }
}

impl fmt::Display for TargetState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::RollingBack => f.write_str("rolling back"),
            Self::RolledBack => f.write_str("rolled back"),
            Self::Unreached => f.write_str("not started"),
            _ => self.serialize(f),
        }
    }
}

/// A target's row in `status`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct TargetStatus {
    /// That of its worst object.
    pub health: Health,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    pub images: Vec<String>,
    /// The objects that differ from its revision. Absent where that could not be told.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drift: Option<Vec<String>>,
    /// Whether other targets have a change that it lacks.
    pub behind: bool,
    /// Whether its revision still owes a bake.
    pub unbaked: bool,
    /// How its revision came out, unless that was healthy.
    #[serde(rename = "lastRun", skip_serializing_if = "Option::is_none")]
    pub last_run: Option<Outcome>,
}

/// A finding as it would read on any target, so that one cause is known again on the next.
pub(crate) fn likeness(finding: &Finding, namespace: Option<&str>) -> String {
    let is_a_name = |letter: char| letter.is_alphanumeric() || letter == '-';
    let words = finding.cause.split(|letter| !is_a_name(letter)).filter(|word| Some(*word) != namespace);
    let object = finding.object.as_ref().map(ToString::to_string);
    let (code, severity, container) = (finding.code, finding.severity, &finding.container);
    format!("{code} {severity:?} {object:?} {container:?} {}", words.collect::<Vec<_>>().join(" "))
}
