//! Every source as a graph of units, and the stack file, which joins several.
//!
//! Internal to Ashore. `source.rs` is where the kinds of source are told apart.

mod checks;
mod deployment;
mod drift;
mod drivers;
mod environment;
mod expand;
mod expired;
mod file;
mod fleet;
mod fleet_stacks;
mod gitops;
mod helm_target;
mod init;
mod known;
mod layout;
mod metric;
mod namespace;
mod needs;
mod opening;
mod paths;
mod pinned;
mod plan_file;
mod preview_deletion;
mod promoted;
mod promotion;
mod record_place;
mod records;
mod releases_and_projects;
mod results;
mod saved;
mod source;
mod stack;
mod step_action;
mod steps;
mod unused_variables;
mod validate;

pub use deployment::{Deployment, EnvironmentAccess, Setting, Subject, examine, judge_last_deploy};
pub use drift::{report_drift, report_drift_of_all};
pub use expired::ExpiredPreview;
pub use fleet::Fleet;
pub use fleet_stacks::FleetStacks;
pub use helm_target::HelmTarget;
pub use init::{Choice, GeneratedStack, InitRequest, Proposal};
pub use plan_file::PlanFile;
pub use promotion::{DeployedEnvironment, Exception, Promotion};
pub use records::{apps, recorded_images, register_stored_secrets};
pub use source::Source;
pub use stack::{Choices, Stack};
