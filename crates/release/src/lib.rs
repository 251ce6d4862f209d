//! The driver of Helm releases. Helm renders a revision, its objects are written like any others, and it is stored
//! where and as Helm would.
//!
//! Internal to Ashore.

mod change;
mod deployed;
mod driver;
mod environment;
mod history;
mod hooks;
mod last_good;
mod leftovers;
mod pending;
mod render;
mod store;
mod target;
mod uninstall;
mod uninstall_order;
mod unit;
mod waiting;
mod write;

pub use deployed::DeployedRelease;
pub use driver::Releases;
pub use history::{HelmHistory, images, summaries};
