//! Runs a graph of units. It is the one owner of order, lock, deadline, signals, data guard, pruning, record and rollback.
//!
//! Internal to Ashore. It does no I/O of its own: [`Unit`]s and [`Driver`]s reach the world, and a [`Store`] keeps the record.

mod apply;
mod context;
mod delete;
mod driver;
mod earlier_steps;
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
mod proof;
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
mod step;
mod store;
mod target_revision;
mod task;
mod unit;
mod variables;

pub use apply::PlanOutcome;
pub use context::{Context, Purpose};
pub use delete::Deletion;
pub use driver::{Candidates, Check, DeleteReason, Driver, Effect, Unit};
pub use earlier_steps::EarlierSteps;
pub use engine::Engine;
pub use fleet::{
    Fleet,
    member::{Member, TargetPlan, Wave},
    newest_change::NewestChange,
    waves::WaveRun,
};
pub use graph::{Expansion, Graph, Node, Shape, Steps, Task, TaskId, TaskResult, Work};
pub use guard::{DataGuard, DataLoss, Loss, Refusal};
pub use hash::Hasher;
pub use history::{Inventory, RecordedEnvironment};
pub use options::{Options, PreviewScope, Prompt, Pruning, WaveDeploy};
pub use plan::{Displacement, Exclusive, Leaving, MemberHistory, Operation, OperationKind, Plan};
pub use proof::Unproven;
pub use record::{
    Amendment, Content, Entry, Kind, Named, Part, PendingRestart, Record, Revision, Rollout,
    environment::{Environment, ExpectedEnvironment},
    rollout::TargetRevision,
};
pub use removal::{Fate, IfGuarded, Removal};
pub use review::{Review, Reviewed, ReviewedTask, ReviewedWork};
pub use rollback::RollbackRequest;
pub use rotation::Rotations;
pub use schedule::{Needs, Order, side_by_side};
pub use store::{Lock, Store};
pub use variables::{GivenVariables, VariableFile};
