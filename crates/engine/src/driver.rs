//! What the engine asks of each kind of unit. A driver knows its own kind, and nothing of the others.

use std::{collections::HashSet, time::Duration};

use ashore_report::{Failure, Finding, ObjectKey, Reporter, provenance::Artifacts};
use async_trait::async_trait;
use futures::future::{LocalBoxFuture, Shared};
use jiff::Timestamp;
use serde_json::{Value, value::RawValue};

use crate::{
    context::Context,
    plan::{Leaving, Plan},
    record::{Content, Entry, Kind, Named, Part, PendingRestart},
    removal::Removal,
    review::Reviewed,
    rotation::Rotations,
    schedule::Order,
    store::Lock,
};

/// What a piece of work has done, or in a preview would do.
#[derive(Clone, Debug, Default)]
pub struct Effect {
    pub changed: bool,
    /// The objects that it is about.
    pub objects: Vec<ObjectKey>,
    /// Those of them, and of others, that it changes.
    pub written: Vec<ObjectKey>,
    /// A preview cannot tell, because it needs something that an earlier step makes.
    pub is_deferred: bool,
    /// It was waiting for the steps before it when one failed.
    pub is_unreached: bool,
}

impl Effect {
    pub(crate) fn add(&mut self, other: Self) {
        self.changed |= other.changed;
        self.is_deferred |= other.is_deferred;
        self.is_unreached |= other.is_unreached;
        self.objects.extend(other.objects);
        self.written.extend(other.written);
    }
}

/// Something to deploy. The engine calls `plan`; then `show`, or `apply`; then `restart`; then, but for a preview, `verify`.
#[async_trait(?Send)]
pub trait Unit {
    fn kind(&self) -> Kind;

    /// The release or the project that it is. Objects have none.
    fn key(&self) -> Option<ObjectKey>;

    /// What it is known to declare before it is planned.
    fn announces(&self) -> Vec<ObjectKey> {
        self.key().into_iter().collect()
    }

    /// Present if it may run beside others of its source.
    fn order(&self) -> Option<Order> {
        None
    }

    /// In a preview: does now, beside other units and unseen, what `plan` would do in its turn.
    /// `plan` must still give what it would have given without this.
    async fn plan_ahead(&mut self, _context: &Context<'_>) {}

    /// Reads the world and decides what to do. It writes nothing, and may be called again. `None` defers a preview.
    async fn plan(&mut self, context: &Context<'_>) -> Result<Option<Plan>, Failure>;

    /// Its entries in the record as things stand. One that is about to be written forgets what a kill would make untrue.
    fn entries(&self) -> Vec<(ObjectKey, Entry)>;

    /// Points a finding at its line.
    fn locate(&self, finding: Finding) -> Finding {
        finding
    }

    /// Reports the plan, and returns what would probably go wrong.
    async fn show(&self, context: &Context<'_>, leaving: &Leaving) -> Result<Vec<Finding>, Failure>;

    /// Makes the place of the record and the lock, where that is part of the plan.
    async fn make_home(&mut self, _context: &Context<'_>) -> Result<(), Failure> {
        Ok(())
    }

    async fn apply(&mut self, context: &Context<'_>, leaving: &Leaving) -> Result<(), Failure>;

    /// The workloads that its changes leave with old configuration.
    async fn pending_restarts(&self, _context: &Context<'_>) -> Vec<PendingRestart> {
        Vec::new()
    }

    /// Restarts these workloads, or warns of them. A preview says which. Only a unit on a cluster is asked to.
    async fn restart(&mut self, _context: &Context<'_>, _pending: &[PendingRestart]) -> Result<(), Failure> {
        Ok(())
    }

    /// Waits until it is healthy, or fails with the findings that say why it is not.
    async fn verify(&mut self, context: &Context<'_>) -> Result<(), Failure>;

    /// Once it is Ready, and before a later step begins: fails if its new pods do not serve.
    async fn gate(&mut self, _context: &Context<'_>) -> Result<(), Failure> {
        Ok(())
    }

    /// Hands its workloads to its driver, for [`Driver::prove`].
    fn submit_for_proof(&mut self, _context: &Context<'_>) {}

    /// It is called last, however the rest went, to account for what was and was not done.
    async fn finish(&mut self, context: &Context<'_>, result: &mut Result<(), Failure>) -> Effect;

    /// What it is made from, as far as that is known yet.
    fn content(&self) -> Option<Content>;

    /// Its chart and its images, with the digests that were seen to run.
    fn artifacts(&self) -> Artifacts {
        Artifacts::default()
    }

    /// What the record must keep for [`Driver::unit_of_revision`].
    fn documents(&self) -> Vec<Box<RawValue>> {
        Vec::new()
    }

    /// What must still be so for a saved plan to be carried out.
    fn preconditions(&self) -> Vec<Reviewed>;

    /// What a saved plan must keep for [`Driver::unit_of_saved_plan`].
    fn to_saved_plan(&self) -> Value;
}

/// Work that leaves nothing in the record: a fetch, a wait, a probe, a command.
#[async_trait(?Send)]
pub trait Check {
    async fn run(&self, context: &Context<'_>) -> Result<Effect, Failure>;
}

/// What may have to go.
pub struct Candidates<'a> {
    pub items: Vec<Named>,
    /// The release or the project that stays, and whose members they were.
    pub unit: Option<&'a ObjectKey>,
    /// Whether only a record says so. They must then still bear its marks.
    pub is_by_record: bool,
    pub reason: DeleteReason,
    /// What stays, with its UID where the run has seen it.
    pub staying: &'a [(ObjectKey, Option<String>)],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeleteReason {
    /// After a healthy deploy, which a slow removal does not hold up.
    Pruning,
    Deleting,
    /// The app's home, once the record has gone.
    Last,
}

#[async_trait(?Send)]
pub trait Driver {
    fn kind(&self) -> Kind;

    /// Waits for the lock of a release or a project. `None` where there is none to be had.
    async fn lock(
        &self,
        _unit: &ObjectKey,
        _patience: Duration,
        _reporter: &Reporter,
    ) -> Result<Option<Box<dyn Lock>>, Failure> {
        Ok(None)
    }

    /// The unit that an earlier revision had, with the credentials that have been rotated since, and without the
    /// objects that had `moved` to another unit by then. `documents` lacks those already.
    async fn unit_of_revision(
        &self,
        context: &Context<'_>,
        part: &Part,
        documents: Vec<Value>,
        rotations: &Rotations,
        moved: &HashSet<ObjectKey>,
    ) -> Result<Box<dyn Unit>, Failure>;

    async fn unit_of_saved_plan(&self, context: &Context<'_>, saved: Value) -> Result<Box<dyn Unit>, Failure>;

    /// What an earlier revision had, as objects that can be compared.
    async fn objects(&self, context: &Context<'_>, part: &Part, documents: Vec<Value>) -> Result<Vec<Value>, Failure>;

    /// The facts about each item, in their order. The engine decides.
    async fn removals(&self, context: &Context<'_>, candidates: Candidates<'_>) -> Result<Vec<Removal>, Failure>;

    /// Reports each fate, and but for a preview carries it out, telling of each that is `gone`. All are members of one
    /// unit, or of none. Returns what lingers, or in a preview what would stand in the way.
    async fn remove(
        &self,
        context: &Context<'_>,
        removals: &[&Removal],
        reason: DeleteReason,
        gone: &dyn for<'k> Fn(&'k ObjectKey),
    ) -> Result<Vec<Finding>, Failure>;

    /// Notes in the unit's own history that only these former members are left.
    async fn store_former_members(
        &self,
        _context: &Context<'_>,
        _unit: &ObjectKey,
        _left: Vec<Named>,
    ) -> Result<(), Failure> {
        Ok(())
    }

    /// As [`Unit::restart`], for the workloads that no unit has seen to. It also waits for what it restarts.
    async fn restart(&self, _context: &Context<'_>, _pending: &[PendingRestart]) -> Result<Effect, Failure> {
        Ok(Effect::default())
    }

    /// After the last unit: fails if a workload of the app does not serve, whether the run has changed it or not.
    async fn prove(&self, _context: &Context<'_>) -> Result<(), Failure> {
        Ok(())
    }

    /// Watches what `items` have off the cluster, from `since`, for `length` from now and until `meanwhile` is over.
    async fn bake(
        &self,
        _context: &Context<'_>,
        _items: &[Named],
        _since_and_length: (Timestamp, Duration),
        _meanwhile: Shared<LocalBoxFuture<'_, ()>>,
    ) -> Result<(), Failure> {
        Ok(())
    }

    /// The objects on the cluster, or the Compose services, by which `items` are judged, each with its apiVersion.
    async fn members(&self, _context: &Context<'_>, _items: &[Named]) -> Result<Vec<(ObjectKey, String)>, Failure> {
        Ok(Vec::new())
    }

    /// The images that `items` run, where that is not on a cluster.
    async fn images(&self, _context: &Context<'_>, _items: &[Named]) -> Result<Vec<String>, Failure> {
        Ok(Vec::new())
    }

    /// Reports how the rest of `items` is, and with `explain`, why. True if it is well.
    async fn inspect(&self, _context: &Context<'_>, _items: &[Named], _explain: bool) -> Result<bool, Failure> {
        Ok(true)
    }

    /// Runs the tests that `items` bring, or those with these names. Returns how many have passed.
    async fn test(&self, _context: &Context<'_>, _items: &[Named], _names: &[String]) -> Result<usize, Failure> {
        Ok(0)
    }
}
