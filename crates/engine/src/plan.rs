//! What a unit would do, as data. It has no removals: the engine works those out for the whole app.

use std::{collections::HashSet, fmt};

use ashore_report::{Finding, ObjectKey};

use crate::{guard::DataLoss, record::Named};

#[derive(Default)]
pub struct Plan {
    /// One for each thing that the unit declares or runs, whether that changes or not.
    pub operations: Vec<Operation>,
    /// Present for a release or a project, which keeps the list of its own members.
    pub history: Option<MemberHistory>,
    /// Why it cannot be carried out. It can still be shown.
    pub refusals: Vec<Finding>,
    /// Whether it makes the place of the record and the lock.
    pub makes_home: bool,
}

pub struct Operation {
    pub key: ObjectKey,
    pub kind: OperationKind,
    /// The data that it would destroy.
    pub data_loss: Option<DataLoss>,
    /// What it needs to itself, and does not have yet.
    pub takes: Vec<Exclusive>,
    /// Why it is refused, unless something that is leaving gives up what it takes.
    pub blocked: Option<Finding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperationKind {
    /// It is as it should be.
    Leave,
    /// An object or a container is created, updated, replaced or restarted, or a release gets a revision.
    Write,
    /// A hook of a release, which runs and is no part of the app afterwards.
    RunOnce,
    /// Something is made that the unit needs and does not own, as a namespace is by `--create-namespace`.
    Prepare,
}

/// What only one workload or Service can have at a time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exclusive {
    Claim(ObjectKey),
    HostPort { protocol: String, port: u64 },
    NodePort(u64),
}

/// What a release or a project has had.
#[derive(Clone, Default)]
pub struct MemberHistory {
    /// The members that it no longer declares.
    pub former: Vec<Named>,
    /// All that it had when it was last healthy and pruned. It may be left empty if there is no former member.
    pub baseline: HashSet<ObjectKey>,
    /// A file of its source that has become empty, and so may not cost it a member.
    pub empty_file: Option<Finding>,
}

/// The engine's ruling on what is on its way out, as far as a unit must know it before it writes.
#[derive(Default)]
pub struct Leaving {
    /// What is to be pruned at the end of the run.
    pub going: Vec<ObjectKey>,
    pub displacements: Vec<Displacement>,
}

/// A `holder` that is leaving is stopped before the `taker` is written, and started again if the unit fails.
#[derive(Clone, Debug)]
pub struct Displacement {
    pub holder: ObjectKey,
    pub api_version: String,
    pub taker: ObjectKey,
    pub what: Exclusive,
}

impl Operation {
    pub fn new(key: ObjectKey, is_a_change: bool) -> Self {
        let kind = if is_a_change { OperationKind::Write } else { OperationKind::Leave };
        Self { key, kind, data_loss: None, takes: Vec::new(), blocked: None }
    }
}

impl Plan {
    /// A Job or a hook.
    pub(crate) fn runs_a_program(&self) -> bool {
        self.operations.iter().any(|operation| match operation.kind {
            OperationKind::RunOnce => true,
            OperationKind::Write => operation.key.is("batch", "Job"),
            _ => false,
        })
    }

    pub fn has_changes(&self) -> bool {
        self.operations.iter().any(|operation| operation.kind != OperationKind::Leave)
    }

    pub fn data_losses(&self) -> Vec<DataLoss> {
        self.operations.iter().filter_map(|operation| operation.data_loss.clone()).collect()
    }

    /// What there is once it has been carried out.
    pub(crate) fn declares(&self) -> impl Iterator<Item = &ObjectKey> {
        let is_owned = |operation: &&Operation| matches!(operation.kind, OperationKind::Leave | OperationKind::Write);
        self.operations.iter().filter(is_owned).map(|operation| &operation.key)
    }

    pub(crate) fn takes_something(&self) -> bool {
        self.operations.iter().any(|operation| !operation.takes.is_empty())
    }
}

impl fmt::Display for Exclusive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Claim(claim) => claim.fmt(f),
            Self::HostPort { port, .. } => write!(f, "host port {port}"),
            Self::NodePort(port) => write!(f, "node port {port}"),
        }
    }
}
