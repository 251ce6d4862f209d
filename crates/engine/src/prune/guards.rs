//! The reasons for which the engine keeps something that could go. Each is one small function, for every kind of unit.

use std::collections::{HashMap, HashSet};

use ashore_report::{Code, Finding, ObjectKey, text};

use crate::{
    guard::{DataGuard, Objection},
    removal::{Fate, IfGuarded, Removal},
};

/// What the other removals have come to so far.
struct Surroundings {
    guard: DataGuard,
    going: HashSet<ObjectKey>,
    /// Each holder, with something in it that stays.
    holding: HashMap<ObjectKey, ObjectKey>,
    /// What something that is kept runs on, with that.
    needed: HashMap<ObjectKey, ObjectKey>,
}

#[derive(Default)]
struct Kept {
    why: String,
    warning: Option<Finding>,
    is_for_data: bool,
}

type Guard = fn(&Removal, &Surroundings) -> Option<Kept>;

const GUARDS: [Guard; 5] =
    [is_needed_by_what_is_kept, is_in_use, would_lose_data, is_the_password_of_data, holds_what_stays];

impl From<String> for Kept {
    fn from(why: String) -> Self {
        Self { why, ..Self::default() }
    }
}

fn is_needed_by_what_is_kept(removal: &Removal, around: &Surroundings) -> Option<Kept> {
    around.needed.get(&removal.key).map(|kept| format!("{kept} stays, and needs it").into())
}

fn is_in_use(Removal { key, used_by, .. }: &Removal, around: &Surroundings) -> Option<Kept> {
    let users: Vec<_> = used_by.iter().filter(|user| !around.going.contains(user)).collect();
    if users.is_empty() {
        return None;
    }
    let users = text::list_at_most(3, users);
    let cause = format!("{key} is no longer in the source, but is kept since it is used by {users}");
    let fix = "put it back, or take out what refers to it; it is pruned once nothing does";
    let warning = Some(Finding::new(Code::StillInUse, cause, fix).on(key));
    Some(Kept { why: format!("it is used by {users}"), warning, is_for_data: false })
}

fn would_lose_data(removal: &Removal, around: &Surroundings) -> Option<Kept> {
    let at_stake = removal.at_stake();
    let why = match around.guard.objection(&at_stake).filter(|_| removal.if_guarded != IfGuarded::LeavesItsData)? {
        Objection::Marked { what, annotation } => format!("{what} would go with it, and is marked {annotation}"),
        Objection::Unasked if removal.holds_data => "it may hold data; pass --delete-data to delete it".into(),
        Objection::Unasked => "data would go with it; pass --delete-data to delete it".into(),
    };
    Some(Kept { why, warning: None, is_for_data: true })
}

fn is_the_password_of_data(removal: &Removal, around: &Surroundings) -> Option<Kept> {
    let claim = removal.unlocks.iter().find(|claim| !around.going.contains(claim))?;
    let is_agreed = around.guard == DataGuard::Open || removal.is_allowed;
    (!is_agreed).then(|| format!("it may hold the password of the data in {claim}, which stays").into())
}

fn holds_what_stays(removal: &Removal, around: &Surroundings) -> Option<Kept> {
    around.holding.get(&removal.key).map(|staying| format!("it holds {staying}").into())
}

impl Surroundings {
    fn of(removals: &[Removal], guard: DataGuard, going_elsewhere: &HashSet<ObjectKey>) -> Self {
        let mut around =
            Self { guard, going: going_elsewhere.clone(), holding: HashMap::new(), needed: HashMap::new() };
        for Removal { key, fate, within, needs, .. } in removals.iter().rev() {
            if matches!(fate, Fate::Keep(_) | Fate::Disown(_)) {
                around.going.remove(key);
                around.holding.extend(within.iter().map(|holder| (holder.clone(), key.clone())));
            }
            if matches!(fate, Fate::Keep(_)) {
                around.needed.extend(needs.iter().map(|needed| (needed.clone(), key.clone())));
            }
        }
        around.going.extend(going_keys(removals));
        around
    }
}

fn going_keys(removals: &[Removal]) -> HashSet<ObjectKey> {
    let going = removals.iter().filter(|removal| removal.goes());
    going.flat_map(|removal| going_keys(&removal.members).into_iter().chain([removal.key.clone()])).collect()
}

/// Keeps whatever a guard objects to. What is kept may keep more, so it goes on until nothing changes.
fn keep_until_settled(removals: &mut [Removal], guard: DataGuard, elsewhere: &HashSet<ObjectKey>, guards: &[Guard]) {
    loop {
        let around = Surroundings::of(removals, guard, elsewhere);
        let mut has_kept_one = false;
        for removal in removals.iter_mut().filter(|removal| removal.goes()) {
            if let Some(Kept { why, warning, is_for_data }) = guards.iter().find_map(|guard| guard(removal, &around)) {
                (removal.fate, removal.warning, removal.is_kept_for_data) = (Fate::Keep(why), warning, is_for_data);
                has_kept_one = true;
            }
        }
        if !has_kept_one {
            return;
        }
    }
}

/// A Secret that a workload reads may be the only way into the data that the workload leaves behind.
fn link_passwords_to_data(removals: &mut [Removal]) {
    let mut claims = HashMap::<_, Vec<_>>::new();
    for workload in removals.iter().flat_map(|own| own.members.iter().chain([own])).filter(|own| own.goes()) {
        for needed in workload.needs.iter().filter(|_| !workload.abandons.is_empty()) {
            claims.entry(needed.clone()).or_default().extend(workload.abandons.iter().cloned());
        }
    }
    let link = |secret: &mut Removal| {
        secret
            .unlocks
            .extend(claims.get(&secret.key).filter(|_| secret.may_hold_a_password).into_iter().flatten().cloned());
        secret.unlocks.sort();
        secret.unlocks.dedup();
    };
    for removal in removals {
        removal.members.iter_mut().for_each(link);
        link(removal);
    }
}

/// It comes before [`decide`], and rules on the members of each release that goes whole. Their data counts as the release's.
pub(crate) fn decide_members(removals: &mut [Removal], guard: DataGuard) {
    link_passwords_to_data(removals);
    let going = going_keys(removals);
    let guards = [is_needed_by_what_is_kept, is_in_use, is_the_password_of_data, holds_what_stays];
    for removal in removals.iter_mut().filter(|removal| removal.goes() && !removal.members.is_empty()) {
        keep_until_settled(&mut removal.members, guard, &going, &guards);
        removal.losses.extend(removal.members.iter().filter(|member| member.goes()).flat_map(Removal::at_stake));
    }
}

pub(crate) fn decide(removals: &mut [Removal], guard: DataGuard) {
    keep_until_settled(removals, guard, &HashSet::new(), &GUARDS);
    for removal in removals.iter_mut().filter(|removal| removal.goes()) {
        removal.takes_data = guard.allows(&removal.at_stake()) && (guard == DataGuard::Open || removal.is_allowed);
    }
}

#[cfg(test)]
mod tests {
    use ashore_report::GroupKind;

    use super::*;
    use crate::record::Kind;

    fn key(name: &str) -> ObjectKey {
        GroupKind::new("", "Thing").named("", name)
    }

    /// `secret:used-by=web claim:data`
    fn kept(description: &str, guard: DataGuard) -> String {
        let removal = |text: &str| {
            let mut words = text.split(':');
            let mut removal = Removal::new(Kind::Objects, &key(words.next().unwrap()), "v1", Fate::Delete);
            for word in words {
                match word.split_once('=') {
                    Some(("used-by", other)) => removal.used_by.push(key(other)),
                    Some(("unlocks", other)) => removal.unlocks.push(key(other)),
                    Some(("within", other)) => removal.within.push(key(other)),
                    Some((_, other)) => removal.needs.push(key(other)),
                    None => removal.holds_data = true,
                }
            }
            removal
        };
        let mut removals: Vec<_> = description.split(' ').map(removal).collect();
        decide(&mut removals, guard);
        let kept: Vec<_> = removals.iter().filter(|removal| !removal.goes()).map(|own| own.key.name.as_str()).collect();
        kept.join(" ")
    }

    #[test]
    fn what_is_kept_keeps_what_it_rests_on() {
        use DataGuard::*;
        for (description, guard, expected) in [
            ("secret:used-by=web", Closed, "secret"),
            ("secret:used-by=web", Open, "secret"),
            ("secret:used-by=web web", Closed, ""),
            ("secret:used-by=db db:data", Closed, "secret db"),
            ("claim:data:used-by=web", Open, "claim"),
            ("secret:unlocks=claim", Closed, "secret"),
            ("secret:unlocks=claim", Open, ""),
            ("secret:unlocks=claim claim:data db", Closed, "secret claim"),
            ("home:data secret:used-by=web:within=home", Open, "home secret"),
            ("db:data:needs=config config other", Closed, "db config"),
        ] {
            assert_eq!(kept(description, guard), expected, "{description} with {guard:?}");
        }
    }
}
