//! Runs a graph of units. It is the one owner of order, lock, deadline, signals, data guard, pruning, record and rollback.
//!
//! Internal to Ashore. It does no I/O of its own: [`Unit`]s and [`Driver`]s reach the world, and a [`Store`] keeps the record.

mod apply;
mod context;
mod delete;
mod driver;
mod engine;
mod fleet;
mod graph;
mod guard;
mod hash;
mod history;
mod incomplete;
mod ledger;
mod locks;
mod mode;
mod options;
mod plan;
mod progress;
mod prune;
mod record;
mod recorder;
mod removal;
mod remove;
mod restarts;
mod review;
mod rollback;
mod rotation;
mod run;
mod schedule;
mod standing;
mod step;
mod store;
mod unit;
mod variables;

pub use apply::Prospect;
pub use context::{Context, Purpose};
pub use delete::Deletion;
pub use driver::{Candidates, Check, Driver, Effect, Manner, Unit};
pub use engine::Engine;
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
pub use plan::{Displacement, Exclusive, Leaving, MemberHistory, Operation, OperationKind, Plan};
pub use record::{
    Amendment, Content, Debt, Entry, Kind, Named, Part, Record, Revision, Rollout,
    environment::{Environment, ExpectedEnvironment},
    rollout::Standing,
};
pub use removal::{Fate, IfGuarded, Removal};
pub use review::{Review, Reviewed, ReviewedTask, ReviewedWork};
pub use rollback::RollbackRequest;
pub use rotation::Rotations;
pub use store::{Lock, Stamp, Store};
pub use variables::{GivenVariables, VariableFile};
