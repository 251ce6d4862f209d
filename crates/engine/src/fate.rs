//! Whether something may go. A driver gives the facts, and this decides.

use std::collections::HashMap;

use ashore_report::{Action, Failure, Finding, Health, ObjectKey, ObjectReport, text};

use crate::{
    guard::{DataGuard, Hazard, Loss, Objection, Refusal},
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
    pub api_version: String,
    /// That of the live one.
    pub uid: String,
    /// Tells a saved plan whether it is as it was.
    pub basis: String,
    pub fate: Fate,
    /// What the user is told will go.
    pub contents: Vec<String>,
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
    /// Whether it is a generated object that only has a new hash in its name.
    pub has_successor: bool,
    /// Whether the user has agreed that this one may go with its data.
    pub is_allowed: bool,
    /// What the user should know of the fate that it has.
    pub warning: Option<Finding>,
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
            holds_data: false,
            losses: Vec::new(),
            if_guarded: IfGuarded::Stays,
            takes_data: false,
            within: Vec::new(),
            needs: Vec::new(),
            has_successor: false,
            is_allowed: false,
            warning: None,
        }
    }

    pub fn goes(&self) -> bool {
        self.fate == Fate::Delete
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
    let hazard = |removal: &Removal| match removal.if_guarded {
        IfGuarded::Refuses(instead) if removal.goes() => Some(Hazard {
            doing: format!("removing {}", removal.key),
            losses: removal.at_stake(),
            instead,
            place: None,
            refusal: Refusal::Asks,
        }),
        _ => None,
    };
    guard.admit(&removals.iter().filter_map(hazard).collect::<Vec<_>>())
}

impl Removal {
    /// Keeps what would take data with it, and then whatever the kept ones rest on.
    pub fn decide(removals: &mut [Self], guard: DataGuard) {
        let were_going: Vec<_> = removals.iter().map(Removal::goes).collect();
        for removal in removals.iter_mut().filter(|removal| removal.goes()) {
            let at_stake = removal.at_stake();
            let why = guard.objection(&at_stake).map(|objection| match objection {
                Objection::Marked { what, annotation } => {
                    format!("{what} would go with it, and is marked {annotation}")
                }
                Objection::Unasked if removal.holds_data => "it may hold data; pass --delete-data to delete it".into(),
                Objection::Unasked => "data would go with it; pass --delete-data to delete it".into(),
            });
            removal.takes_data = why.is_none() && (guard == DataGuard::Open || removal.is_allowed);
            if let Some(why) = why.filter(|_| removal.if_guarded != IfGuarded::LeavesItsData) {
                removal.fate = Fate::Keep(why);
            }
        }
        let mut positions = HashMap::<_, Vec<_>>::new();
        (0..removals.len())
            .filter(|index| were_going[*index])
            .for_each(|index| positions.entry(removals[index].key.clone()).or_default().push(index));
        let stays = |removal: &Removal| matches!(removal.fate, Fate::Keep(_) | Fate::Disown(_));
        let mut staying: Vec<usize> = (0..removals.len()).rev().filter(|index| stays(&removals[*index])).collect();
        while let Some(index) = staying.pop() {
            let Removal { key, within, needs, fate, .. } = removals[index].clone();
            let holders = within.iter().map(|holder| (holder, format!("it holds {key}")));
            let needed = needs.iter().filter(|_| matches!(fate, Fate::Keep(_)));
            let bonds = holders.chain(needed.map(|other| (other, format!("{key} stays, and needs it"))));
            for (other, why) in bonds.flat_map(|(other, why)| {
                positions.get(other).into_iter().flatten().map(move |other| (*other, why.clone()))
            }) {
                if removals[other].goes() {
                    removals[other].fate = Fate::Keep(why);
                    staying.push(other);
                }
            }
        }
    }
}

/// What to ask about: `3 objects (…), with the data of …`.
pub(crate) fn describe<'a>(removals: impl IntoIterator<Item = &'a Removal>) -> Option<String> {
    let going: Vec<_> = removals.into_iter().filter(|removal| removal.goes()).collect();
    let names: Vec<_> = going.iter().flat_map(|removal| &removal.contents).collect();
    let data: Vec<_> =
        going.iter().filter(|removal| removal.takes_data).flat_map(|removal| Loss::names(&removal.losses)).collect();
    let with = if data.is_empty() { String::new() } else { format!(", with the data of {}", text::list(&data)) };
    (!names.is_empty() || !data.is_empty())
        .then(|| format!("{} ({}){with}", text::count(names.len(), "object"), text::list(&names)))
}
