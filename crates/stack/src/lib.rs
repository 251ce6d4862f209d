//! Every source as a graph of units, and the stack file, which joins several.
//!
//! Internal to Ashore. `source.rs` is where the kinds of source are told apart.

mod beside;
mod checks;
mod deployment;
mod draft;
mod drivers;
mod environment;
mod expand;
mod file;
mod fleet;
mod helm_target;
mod known;
mod layout;
mod matter;
mod metric;
mod needs;
mod opening;
mod paths;
mod plan_file;
mod results;
mod roster;
mod saved;
mod source;
mod stack;
mod steps;
mod survey;
mod unread;
mod validate;

pub use deployment::{Deployment, EnvironmentAccess, Setting, Subject, examine, judge_last_deploy};
pub use draft::Draft;
pub use fleet::Fleet;
pub use helm_target::HelmTarget;
pub use plan_file::PlanFile;
pub use roster::Roster;
pub use source::Source;
pub use stack::{Choices, Stack};
