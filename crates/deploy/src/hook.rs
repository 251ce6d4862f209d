//! What the hooks of Helm and of Argo CD have in common. Each tool has its own rules for when one runs and when it goes.

use std::time::Duration;

use ashore_report::{Action, Failure};

use crate::{
    context::Context,
    plan::{Live, State, Step},
    prune::{Propagation, delete_if_same},
};

/// Tidying has a deadline of its own, since the cluster may be out of reach by then.
pub(crate) const TIDYING: Duration = Duration::from_secs(10);

impl Step {
    /// A hook is written whatever is there already.
    pub fn call_as_a_hook(&mut self, replaces: bool) {
        self.state = State::Due(match self.live {
            Live::Absent | Live::Unreadable(_) => Action::Created,
            Live::Present(_) if replaces => Action::Replaced,
            Live::Present(_) => Action::Updated,
        });
    }
}

impl Context<'_> {
    pub async fn delete_hook(&self, step: &Step, uid: &str) -> Result<(), Failure> {
        let (resource, key) = (&step.object.resource, step.key());
        let deleted = delete_if_same(&self.session.cluster, resource, key, uid, Propagation::Background).await;
        deleted.map(drop).map_err(|error| error.failure(&format!("delete the hook {key}")))
    }
}
