use ashore_observe::Session;

use ashore_report::{Finding, ObjectKey};
use serde_json::Value;

use crate::{AppId, Options, desired::Desired, images::ran::SeenDigests, owner::release_of};

/// The destination as one step of the run sees it, with that step's reporter and timeout.
pub struct Context<'a> {
    pub session: Session,
    pub options: Options,
    pub home: String,
    pub app: Option<AppId>,
    pub digests: SeenDigests,
    pub engine: &'a ashore_engine::Context<'a>,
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
