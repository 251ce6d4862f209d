//! Runs a graph of units. It is the one owner of order, lock, deadline, signals, data guard, pruning, record and rollback.
//!
//! Internal to Ashore. It does no I/O of its own: [`Unit`]s and [`Driver`]s reach the world, and a [`Store`] keeps the record.

mod apply;
mod context;
mod delete;
mod deploy;
mod driver;
mod ending;
mod engine;
mod fate;
mod fleet;
mod graph;
mod guard;
mod hash;
mod history;
mod incomplete;
mod ledger;
mod options;
mod progress;
mod prune;
mod record;
mod remove;
mod review;
mod reviewing;
mod rollback;
mod run;
mod schedule;
mod standing;
mod step;
mod store;
mod variables;

pub use apply::Prospect;
pub use context::{Context, Purpose};
pub use driver::{Check, Driver, Effect, Manner, Named, Plan, Survey, Unit};
pub use engine::Engine;
pub use fate::{Fate, IfGuarded, Removal};
pub use fleet::{
    Fleet,
    census::Newest,
    member::{Member, Outlook, Wave},
    waves::Course,
};
pub use graph::{Expansion, Graph, Node, Shape, Steps, Task, TaskId, TaskResult, Work};
pub use guard::{DataGuard, Hazard, Loss, Refusal};
pub use hash::Hasher;
pub use history::{Inventory, RecordedEnvironment};
pub use options::{Options, Prompt, Pruning, Trial};
pub use record::{
    Amendment, Content, Debt, Entry, Kind, Part, Record, Revision, Rollout,
    environment::{Environment, ExpectedEnvironment},
    rollout::Standing,
};
pub use review::{Review, Reviewed, ReviewedTask, ReviewedWork};
pub use store::{Lock, Stamp, Store};
pub use variables::{GivenVariables, VariableFile};
