//! What a fleet asks of each target.

use ashore_report::{Code, Failure, Reporter};
use ashore_system::Stop;
use async_trait::async_trait;
use jiff::Timestamp;

use crate::{apply::PlanOutcome, delete::Deletion, options::WaveDeploy, record::rollout::TargetRevision};

#[derive(Clone, Debug)]
pub struct Wave {
    /// Its own, or else its number.
    pub name: String,
    pub parallel: usize,
    /// Whether it has a bake or a gate.
    pub bakes: bool,
    pub confirm: bool,
}

/// What planning a target came to.
#[derive(Clone, Debug)]
pub struct TargetPlan {
    /// Absent while nothing is deployed.
    pub standing: Option<TargetRevision>,
    pub outcome_of_plan: PlanOutcome,
    /// Whether it has been seen that a deploy would do nothing at all, and find it healthy.
    pub is_at_rest: bool,
    /// By the target's own clock.
    pub now: Timestamp,
}

#[async_trait(?Send)]
pub trait Member {
    fn name(&self) -> &str;

    /// The position of its wave.
    fn wave(&self) -> usize;

    /// That of its own report.
    fn reporter(&self) -> &Reporter;

    /// Plans the deploy, and fails where that would be refused. It writes nothing.
    async fn check(&self) -> Result<TargetPlan, Failure>;

    /// Returns how it has left the target, however it went.
    async fn deploy(&self, wave_deploy: WaveDeploy) -> (Option<TargetRevision>, Result<(), Failure>);

    /// Watches it and runs the gate, until the bake is over or `stop` says so.
    /// It fails too if `revision` is replaced meanwhile.
    async fn bake(&self, revision: Option<u64>, stop: &Stop) -> Result<(), Failure>;

    /// Fails if it has come to harm `since` it passed its bake.
    async fn look_again(&self, since: Timestamp) -> Result<(), Failure>;

    /// As [`crate::Engine::end_bake`].
    async fn end_bake(&self, revision: u64, error: Option<Code>) -> Result<(), Failure>;

    async fn standing(&self) -> Result<Option<TargetRevision>, Failure>;

    /// As [`crate::Engine::undo`].
    async fn undo(&self, change: Timestamp, is_preview: bool) -> Result<Option<u64>, Failure>;

    /// As [`crate::Engine::would_delete`].
    async fn would_delete(&self, deletion: Deletion) -> Result<Option<String>, Failure>;

    /// It does not ask.
    async fn delete(&self, deletion: Deletion) -> Result<(), Failure>;
}
