use ashore_health::Policy;
use ashore_observe::Session;

use ashore_report::{Finding, ObjectKey};
use serde_json::Value;

use crate::{AppId, Options, desired::Desired, images::ran::SeenDigests, owner::release_of, proof::Proofs};

/// Where a run deploys to.
#[derive(Clone)]
pub struct Destination {
    pub session: Session,
    pub options: Options,
    /// The app's namespace, or where there is no app, the default one.
    pub home: String,
    pub app: Option<AppId>,
    pub proofs: Proofs,
    pub digests: SeenDigests,
}

/// The destination as one step of the run sees it, with that step's reporter and timeout.
pub struct Context<'a> {
    pub session: Session,
    pub options: Options,
    pub home: String,
    pub app: Option<AppId>,
    pub digests: SeenDigests,
    pub engine: &'a ashore_engine::Context<'a>,
}

impl Destination {
    pub fn new(session: Session, options: Options, home: String, app: Option<AppId>) -> Self {
        Self { session, options, home, app, proofs: Proofs::default(), digests: SeenDigests::default() }
    }

    pub fn context<'a>(&self, engine: &'a ashore_engine::Context<'a>) -> Context<'a> {
        let Self { session, options, home, app, digests, .. } = self.clone();
        let options = Options { policy: Policy { timeout: engine.timeout, ..options.policy }, ..options };
        Context {
            session: Session { reporter: engine.reporter.clone(), ..session },
            options,
            home,
            app,
            digests,
            engine,
        }
    }
}

impl Context<'_> {
    /// Whether `live` may pass to this unit, since it only moves within the app.
    pub fn is_moving(&self, key: &ObjectKey, live: &Value) -> bool {
        match AppId::of(live) {
            Some(app) => Some(app) == self.options.stack && self.engine.is_moving(key, None),
            None => release_of(live).is_some_and(|release| self.engine.is_moving(key, Some(&release))),
        }
    }

    /// A finding if `live` belongs to another app or release, and may not be taken.
    pub fn ownership_conflict(&self, object: &Desired, live: &Value) -> Option<Finding> {
        let conflict = object.owner.is_anothers(object.key(), live)?;
        (!self.options.adopt && !self.is_moving(object.key(), live)).then_some(conflict)
    }
}
