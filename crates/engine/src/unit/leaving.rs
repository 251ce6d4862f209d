//! What has to be known of the pruning before a unit writes: whether it may go on at all, and who must make way.

use ashore_report::{Code, Finding, ObjectKey, Severity};

use crate::{
    guard::{DataLoss, Refusal},
    plan::{Displacement, Leaving, MemberHistory, Plan},
    removal::{IfGuarded, Removal},
};

impl Leaving {
    pub(super) fn of(plan: &Plan, removals: &[Removal]) -> Self {
        let going = || removals.iter().filter(|removal| removal.goes());
        let mut displacements = Vec::new();
        for operation in plan.operations.iter().filter(|operation| !operation.takes.is_empty()) {
            for Removal { key, api_version, holds, .. } in going() {
                if let Some(what) = operation.takes.iter().find(|what| holds.contains(what)) {
                    let (holder, taker) = (key.clone(), operation.key.clone());
                    displacements.push(Displacement {
                        holder,
                        api_version: api_version.clone(),
                        taker,
                        what: what.clone(),
                    });
                }
            }
        }
        Self { going: going().map(|removal| removal.key.clone()).collect(), displacements }
    }

    /// The refusals of the operations for which nothing makes way.
    pub(super) fn still_blocked(&self, plan: &Plan) -> Vec<Finding> {
        let is_freed = |key: &ObjectKey| self.displacements.iter().any(|displacement| displacement.taker == *key);
        let blocked = plan.operations.iter().filter(|operation| !is_freed(&operation.key));
        blocked.filter_map(|operation| operation.blocked.clone()).collect()
    }

    pub(super) fn downtime(&self) -> impl Iterator<Item = Finding> {
        self.displacements.iter().map(|Displacement { holder, taker, what, .. }| {
            let cause =
                format!("{holder} must give up {what} before {taker} can start, so neither serves on it meanwhile");
            let fix = format!("deploy this when a gap does no harm; if the deploy fails, {holder} gets it back");
            Finding::new(Code::Downtime, cause, fix).on(taker)
        })
    }
}

/// The data that an edit of the unit's source would cost it. What an earlier run has kept already is no part of that.
pub(super) fn data_loss_of_members(
    unit: &ObjectKey,
    history: &MemberHistory,
    removals: &[Removal],
) -> Option<DataLoss> {
    let (mut losses, mut way_out) = (Vec::new(), None);
    for removal in removals.iter().filter(|own| own.is_kept_for_data && history.baseline.contains(&own.key)) {
        if let IfGuarded::Refuses(instead) = removal.if_guarded {
            losses.extend(removal.at_stake());
            way_out = Some(instead);
        }
    }
    let doing = format!("this revision of {unit}");
    way_out.map(|instead| DataLoss { doing, losses, instead, place: None, refusal: Refusal::Asks })
}

/// An empty file costs a unit no member. Where data is at stake the data guard decides, and this only says why.
pub(super) fn empty_file(history: &MemberHistory, removals: &[Removal]) -> Option<Finding> {
    let finding = history.empty_file.clone()?;
    let is_about_data = |own: &Removal| own.is_kept_for_data || (own.goes() && !own.at_stake().is_empty());
    if removals.iter().filter(|own| history.baseline.contains(&own.key)).any(is_about_data) {
        return Some(finding);
    }
    removals
        .iter()
        .any(|removal| removal.goes() && removal.unit.is_some())
        .then(|| finding.with_severity(Severity::Error))
}
