//! The driver of Helm releases. Helm renders a revision, its objects are written like any others, and it is stored
//! where and as Helm would.

mod change;
mod driver;
mod environment;
mod history;
mod hooks;
mod leftovers;
mod pending;
mod render;
mod site;
mod soundness;
mod store;
mod turn;
mod uninstall;
mod unit;
mod waiting;

pub use driver::Releases;
pub use history::HelmHistory;
pub(crate) use history::{images, summaries};
