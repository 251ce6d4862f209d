//! The driver of plain objects: those of files, templates and kustomizations.

mod planning;
mod unit;

use std::{cell::RefCell, collections::HashSet, rc::Rc};

use ashore_engine::{
    Candidates, Context, DeleteReason, Driver, Effect, Kind, Named, Part, PendingRestart, Removal, Rotations, Unit,
};
use ashore_manifest::{Bundle, Manifest};
use ashore_report::{Code, Failure, Finding, ObjectKey, decode_secret_data};
use async_trait::async_trait;
use serde_json::Value;
pub use unit::{Input, ObjectsUnit};

use crate::{
    Destination, Resolved, diff,
    earlier::Earlier,
    gitops::preview::Synced,
    plan::Plan,
    prune::{self, Declared},
};

pub struct Objects {
    pub destination: Rc<Destination>,
    pub earlier: Earlier,
    pub declared: Rc<RefCell<Declared>>,
}

impl Objects {
    pub fn new(destination: Destination) -> Self {
        Self { destination: destination.into(), earlier: Earlier::default(), declared: Rc::default() }
    }

    pub fn resolved(&self, resolved: Resolved) -> Box<dyn Unit> {
        self.with(Input::Resolved(resolved))
    }

    /// For a plan alone.
    pub fn synced(&self, synced: Synced) -> Box<dyn Unit> {
        self.with(Input::Synced(synced))
    }

    /// The objects that name no namespace go into `namespace`, or else the app's.
    pub fn unit(&self, manifests: Vec<Manifest>, namespace: Option<&str>) -> Box<dyn Unit> {
        manifests.iter().for_each(|manifest| self.destination.session.reporter.register_secrets_of(&manifest.body));
        self.with(Input::Manifests(manifests, namespace.unwrap_or(&self.destination.home).into()))
    }

    /// The same objects, for a delete.
    pub async fn named(&self, manifests: Vec<Manifest>, namespace: Option<&str>) -> Result<Vec<Named>, Failure> {
        let Destination { session, home, .. } = &*self.destination;
        Ok(Resolved::new(&session.cluster, namespace.unwrap_or(home), manifests).await?.named())
    }

    fn with(&self, input: Input) -> Box<dyn Unit> {
        Box::new(ObjectsUnit::new(self.destination.clone(), self.earlier.clone(), self.declared.clone(), input))
    }
}

/// Gives a Secret of an earlier revision the credentials that have been rotated since, and warns of that.
pub fn keep_rotated(rotations: &Rotations, object: &mut Value) -> Option<Finding> {
    let key = ObjectKey::of(object).filter(|key| key.is("", "Secret"))?;
    let decode = |text: &str| String::from_utf8_lossy(&decode_secret_data(text).unwrap_or_default()).into_owned();
    rotations.keep(&key, "data", object.get_mut("data")?, decode)
}

#[async_trait(?Send)]
impl Driver for Objects {
    fn kind(&self) -> Kind {
        Kind::Objects
    }

    async fn unit_of_revision(
        &self,
        context: &Context<'_>,
        _: &Part,
        mut documents: Vec<Value>,
        rotations: &Rotations,
        _: &HashSet<ObjectKey>,
    ) -> Result<Box<dyn Unit>, Failure> {
        context.reporter.found(documents.iter_mut().filter_map(|document| keep_rotated(rotations, document)));
        Ok(self.unit(documents.into_iter().filter_map(Manifest::from_value).collect(), None))
    }

    async fn unit_of_saved_plan(&self, _: &Context<'_>, saved: Value) -> Result<Box<dyn Unit>, Failure> {
        let manifests = serde_json::from_value(saved).ok().and_then(Bundle::unpack);
        let damaged =
            || Failure::new(Code::UnreadableSource, "the plan is damaged", "make it again with ashore plan --out");
        Ok(self.unit(manifests.ok_or_else(damaged)?, None))
    }

    async fn objects(&self, _: &Context<'_>, _: &Part, documents: Vec<Value>) -> Result<Vec<Value>, Failure> {
        Ok(documents.iter().map(diff::visible).collect())
    }

    async fn removals(&self, context: &Context<'_>, candidates: Candidates<'_>) -> Result<Vec<Removal>, Failure> {
        let declared = self.declared.borrow().clone();
        prune::removals(&self.destination.context(context), &self.destination.app.clone().into(), candidates, &declared)
            .await
    }

    async fn remove(
        &self,
        context: &Context<'_>,
        removals: &[&Removal],
        reason: DeleteReason,
        gone: &dyn for<'k> Fn(&'k ObjectKey),
    ) -> Result<Vec<Finding>, Failure> {
        self.destination.context(context).remove(removals, reason, gone).await
    }

    async fn restart(&self, context: &Context<'_>, pending: &[PendingRestart]) -> Result<Effect, Failure> {
        let (own, plan) = (self.destination.context(context), &mut Plan::default());
        let restarted = own.restart_stale(pending, plan).await?;
        let effect = Effect { changed: !restarted.is_empty(), ..Effect::default() };
        if context.wait && !context.is_preview {
            own.verify(plan, &[], restarted).await?;
        }
        Ok(effect)
    }

    /// Those of releases too.
    async fn prove(&self, context: &Context<'_>) -> Result<(), Failure> {
        self.destination.proofs.prove(&self.destination.context(context)).await
    }

    /// A completed Job may rightly be gone, so it is left out.
    async fn members(&self, _: &Context<'_>, items: &[Named]) -> Result<Vec<(ObjectKey, String)>, Failure> {
        let expected = items.iter().filter(|Named { entry, .. }| !entry.complete && entry.uid.is_some());
        Ok(expected.map(|Named { key, entry }| (key.clone(), entry.api_version.clone())).collect())
    }
}
