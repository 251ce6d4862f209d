//! Which releases may be uninstalled side by side.
//!
//! A helmfile may rely on its order without saying so: a custom resource must go while its operator is still there.
//! So only releases that neither need a controller nor may be one go together.

use ashore_engine::{Context, Fate, Removal};
use ashore_health::is_custom;
use ashore_report::{Event, Failure, Finding, ObjectKey};

use crate::{store::Recent, target::ReleaseTarget, uninstall::is_a_delete_hook};

/// A release whose fate has been decided.
pub(crate) struct Uninstall<'a> {
    pub target: ReleaseTarget,
    pub removal: &'a Removal,
    /// Its history, as it was then.
    pub recent: Option<Recent>,
}

impl Uninstall<'_> {
    /// Returns what lingers.
    pub async fn carry_out(&self, context: &Context<'_>, gone: &dyn Fn(&ObjectKey)) -> Result<Vec<Finding>, Failure> {
        let Self { target, removal, recent } = self;
        match (&removal.fate, recent) {
            (Fate::Delete, Some(recent)) => {
                let lingering = target.remove(&target.context(context), removal, recent.clone()).await?;
                if lingering.is_empty() && !context.is_preview {
                    gone(&removal.key);
                }
                return Ok(lingering);
            }
            (Fate::Keep(_) | Fate::Disown(_), _) => context.reporter.emit(Event::Acted(removal.report())),
            _ => {
                context.reporter.note(target.absence());
                target.report(&context.reporter, None);
            }
        }
        Ok(Vec::new())
    }

    fn is_self_contained(&self) -> bool {
        let last = self.recent.as_ref().and_then(Recent::last);
        let has_hooks = last.is_some_and(|last| last.revision.hooks.iter().any(is_a_delete_hook));
        !has_hooks && self.removal.members.iter().all(needs_no_controller)
    }

    fn may_go_beside(&self, other: &Self) -> bool {
        let (own, theirs) = (&self.target, &other.target);
        let entries = own.release.entry().zip(theirs.release.entry());
        let orders = own.order().zip(theirs.order());
        entries.is_some_and(|(own, theirs)| own.has_the_helmfile_of(theirs))
            && orders.is_some_and(|(own, theirs)| own.may_run_beside(&theirs) && theirs.may_run_beside(&own))
    }
}

/// A controller's own release has objects outside of any namespace.
fn needs_no_controller(member: &Removal) -> bool {
    !member.key.namespace.is_empty() && !is_custom(&member.key.kind) && !member.has_finalizers && !member.holds_data
}

/// Keeps their order. A preview has one in each group, so that it always reads the same.
pub(crate) fn groups(all: Vec<Uninstall<'_>>, is_preview: bool) -> Vec<Vec<Uninstall<'_>>> {
    let (mut groups, mut is_last_open) = (Vec::<Vec<_>>::new(), false);
    for own in all {
        let may_share = !is_preview && own.is_self_contained();
        let last = groups.last_mut().filter(|_| is_last_open && may_share);
        match last.filter(|last| last.iter().all(|other| own.may_go_beside(other))) {
            Some(last) => last.push(own),
            None => groups.push(vec![own]),
        }
        is_last_open = may_share;
    }
    groups
}
