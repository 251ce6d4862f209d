//! What a run has to say: events, findings, the report, and the redaction that all of them pass.
//!
//! Internal to Ashore. It does no I/O.

mod chain;
mod change;
mod code;
pub mod details;
mod event;
mod failure;
mod finding;
mod finding_index;
mod manual;
mod object;
mod path;
pub mod provenance;
mod redact;
mod report;
mod reporter;
mod serving;
mod target;
pub mod text;

pub use chain::{Certainty, Effect, Root};
pub use change::{Difference, FieldChange, differences};
pub use code::{Code, Ends};
pub use event::{Event, Stage};
pub use failure::{Exit, Failure, Signal};
pub use finding::{Finding, Location, Place, Severity};
pub use manual::manual_page;
pub use object::{Action, GroupKind, Health, ObjectKey, ObjectReport, PodCounts, Rollout};
pub use path::{FieldPath, Segment};
pub use redact::{
    LAST_APPLIED, MASK, Redactor, Unknown, changes_a_password, decode_secret_data, is_secret_name, is_secret_setting,
    mask_secret,
};
pub use report::{Report, TargetReport};
pub use reporter::{Printer, Reporter, SecretOrigin};
pub use serving::{Serving, ServingEvidence, ServingFault, Tally, outlasts_a_rollback};
pub use target::{TargetState, TargetStatus};
