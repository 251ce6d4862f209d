//! Something that may have to go. A driver gives the facts, and the engine decides.

use ashore_report::{Action, Failure, Finding, Health, ObjectKey, ObjectReport, text};

use crate::{
    guard::{DataGuard, DataLoss, Loss, Refusal},
    plan::Exclusive,
    record::Kind,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Fate {
    Delete,
    Absent,
    /// It stays, and stays in the record, so that a later run can delete it.
    Keep(String),
    /// It stays, and is the app's no longer.
    Disown(String),
}

/// What becomes of something whose data may not go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfGuarded {
    Stays,
    /// It goes, and its data stays.
    LeavesItsData,
    /// It stays, and a run that was told to delete it fails, with this as the way out.
    Refuses(&'static str),
}

/// Something that may have to go.
#[derive(Clone, Debug)]
pub struct Removal {
    pub key: ObjectKey,
    pub kind: Kind,
    /// The release or the project that stays, and whose member it was.
    pub unit: Option<ObjectKey>,
    pub api_version: String,
    /// That of the live one.
    pub uid: String,
    /// Tells a saved plan whether it is as it was.
    pub basis: String,
    pub fate: Fate,
    /// What the user is told will go.
    pub contents: Vec<String>,
    /// Those of a release that goes whole.
    pub members: Vec<Removal>,
    /// Whether a controller must see it off.
    pub has_finalizers: bool,
    /// Whether it may itself hold data.
    pub holds_data: bool,
    /// The data that would go with it.
    pub losses: Vec<Loss>,
    pub if_guarded: IfGuarded,
    /// The engine's ruling: whether the data goes.
    pub takes_data: bool,
    /// What must stay if it does, because that holds it.
    pub within: Vec<ObjectKey>,
    /// What must stay if it is kept, because it runs on that.
    pub needs: Vec<ObjectKey>,
    /// What refers to it, and would break without it.
    pub used_by: Vec<ObjectKey>,
    /// The claims that it leaves with no workload.
    pub abandons: Vec<ObjectKey>,
    pub may_hold_a_password: bool,
    /// The abandoned claims to whose data it may hold the password.
    pub unlocks: Vec<ObjectKey>,
    /// What it has to itself, and can give up before it goes.
    pub holds: Vec<Exclusive>,
    /// What stays when it goes and is in no record, as a StatefulSet's claims. Each has its apiVersion.
    pub leaves: Vec<(ObjectKey, String)>,
    /// Whether something new takes its place, as when a generated object has a new hash in its name.
    pub has_successor: bool,
    /// Whether the user has agreed that this one may go with its data.
    pub is_allowed: bool,
    /// What the user should know of the fate that it has.
    pub warning: Option<Finding>,
    /// Whether only the data guard keeps it.
    pub is_kept_for_data: bool,
}

impl Removal {
    pub fn new(kind: Kind, key: &ObjectKey, api_version: &str, fate: Fate) -> Self {
        Self {
            key: key.clone(),
            kind,
            api_version: api_version.into(),
            uid: String::new(),
            basis: String::new(),
            fate,
            contents: vec![key.to_string()],
            has_finalizers: false,
            holds_data: false,
            losses: Vec::new(),
            if_guarded: IfGuarded::Stays,
            takes_data: false,
            within: Vec::new(),
            needs: Vec::new(),
            has_successor: false,
            is_allowed: false,
            warning: None,
            is_kept_for_data: false,
            unit: None,
            members: Vec::new(),
            used_by: Vec::new(),
            abandons: Vec::new(),
            may_hold_a_password: false,
            unlocks: Vec::new(),
            holds: Vec::new(),
            leaves: Vec::new(),
        }
    }

    pub fn goes(&self) -> bool {
        self.fate == Fate::Delete
    }

    pub(crate) fn is_a_whole_unit(&self) -> bool {
        self.kind != Kind::Objects && self.unit.is_none()
    }

    /// All that the user is told will go.
    pub(crate) fn names(&self) -> Vec<String> {
        let members = self.members.iter().filter(|member| member.goes()).flat_map(Self::names);
        self.contents.iter().cloned().chain(members).collect()
    }

    /// One for each thing that it leaves behind.
    pub fn reports_of_what_it_leaves(&self) -> impl Iterator<Item = ObjectReport> {
        self.leaves.iter().map(|(key, api_version)| ObjectReport {
            action: Some(Action::Kept),
            message: Some(format!(
                "{} leaves it behind; to delete it: kubectl delete {}",
                self.key,
                key.as_arguments()
            )),
            ..ObjectReport::new(key, api_version)
        })
    }

    pub fn report(&self) -> ObjectReport {
        let (action, why) = match &self.fate {
            Fate::Delete => (Action::Deleted, None),
            Fate::Absent => (Action::Absent, None),
            Fate::Keep(why) | Fate::Disown(why) => (Action::Kept, Some(why.clone())),
        };
        let health = if why.is_some() { Health::Unknown } else { Health::Neutral };
        let data = if matches!(self.fate, Fate::Disown(_)) { Vec::new() } else { Loss::names(&self.losses) };
        ObjectReport {
            action: Some(action),
            message: why,
            health,
            data,
            ..ObjectReport::new(&self.key, &self.api_version)
        }
    }

    /// Projects go first. Objects go while the operator that a release brought can still finalize them,
    /// and what holds data after the releases that use it.
    pub(crate) fn phase(&self) -> (bool, u8) {
        let rank = match self.kind {
            Kind::Project => 0,
            Kind::Objects => 1,
            Kind::Release => 2,
        };
        (self.holds_data, rank)
    }

    /// Deleting a holder is an order to delete what is in it, whoever has marked that.
    pub fn at_stake(&self) -> Vec<Loss> {
        let mut losses = if self.holds_data { vec![Loss::of(&self.key)] } else { self.losses.clone() };
        losses.retain(|loss| !self.is_allowed || loss.kept_by.is_some());
        losses
    }
}

/// Fails where something that the user has asked to delete cannot go without its data.
pub(crate) fn insist(removals: &[Removal], guard: DataGuard) -> Result<(), Failure> {
    let data_loss = |removal: &Removal| match removal.if_guarded {
        IfGuarded::Refuses(instead) if removal.goes() => Some(DataLoss {
            doing: format!("removing {}", removal.key),
            losses: removal.at_stake(),
            instead,
            place: None,
            refusal: Refusal::Asks,
        }),
        _ => None,
    };
    guard.admit(&removals.iter().filter_map(data_loss).collect::<Vec<_>>())
}

/// It would otherwise be reported as kept.
pub(crate) fn forget_what_goes_with_its_namespace(removals: &mut [Removal]) {
    let all = removals.iter().flat_map(|removal| removal.members.iter().filter(|_| removal.goes()).chain([removal]));
    let going: Vec<_> =
        all.filter(|own| own.goes() && own.key.is("", "Namespace")).map(|own| own.key.name.clone()).collect();
    let forget = |removal: &mut Removal| removal.leaves.retain(|(key, _)| !going.contains(&key.namespace));
    for removal in removals {
        removal.members.iter_mut().for_each(forget);
        forget(removal);
    }
}

/// What to ask about: `3 objects (…), with the data of …`.
pub(crate) fn describe<'a>(removals: impl IntoIterator<Item = &'a Removal>) -> Option<String> {
    let going: Vec<_> = removals.into_iter().filter(|removal| removal.goes()).collect();
    let names: Vec<_> = going.iter().flat_map(|removal| removal.names()).collect();
    let data: Vec<_> =
        going.iter().filter(|removal| removal.takes_data).flat_map(|removal| Loss::names(&removal.losses)).collect();
    let with = if data.is_empty() { String::new() } else { format!(", with the data of {}", text::list(&data)) };
    (!names.is_empty() || !data.is_empty())
        .then(|| format!("{} ({}){with}", text::count(names.len(), "object"), text::list(&names)))
}

#[cfg(test)]
mod tests {
    use ashore_report::GroupKind;

    use super::*;

    #[test]
    fn a_claim_is_left_behind_only_in_a_namespace_that_stays() {
        let removal = |kind: &str, name: &str, fate| {
            Removal::new(Kind::Objects, &GroupKind::new("", kind).named("", name), "v1", fate)
        };
        let claim = |namespace| (GroupKind::new("", "PersistentVolumeClaim").named(namespace, "data"), "v1".to_owned());
        let set = Removal { leaves: vec![claim("goes"), claim("stays")], ..removal("StatefulSet", "db", Fate::Delete) };
        let mut removals = [
            Removal { members: vec![set], ..removal("HelmRelease", "db", Fate::Delete) },
            removal("Namespace", "goes", Fate::Delete),
            removal("Namespace", "stays", Fate::Keep(String::new())),
        ];
        forget_what_goes_with_its_namespace(&mut removals);
        assert_eq!(removals[0].members[0].leaves, [claim("stays")]);
    }
}
