//! What was reviewed in a plan, so that exactly that can be carried out later.

use ashore_report::{Action, Code, Failure, Finding, ObjectKey};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    record::{Entry, Kind},
    removal::Removal,
    schedule::Order,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Review {
    pub tasks: Vec<ReviewedTask>,
    /// The steps that the plan could not tell of. They are planned when their turn comes.
    pub deferred: Vec<String>,
    /// What pruning would delete.
    pub deletes: Vec<Reviewed>,
    #[serde(default, rename = "emptyFiles", skip_serializing_if = "Vec::is_empty")]
    pub empty_files: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReviewedTask {
    pub id: String,
    pub works: Vec<ReviewedWork>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ReviewedWork {
    Deploy {
        kind: Kind,
        unit: Value,
        changes: Vec<Reviewed>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        order: Option<Order>,
    },
    Remove {
        items: Vec<(ObjectKey, Entry)>,
        changes: Vec<Reviewed>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reviewed {
    #[serde(flatten)]
    pub key: ObjectKey,
    pub action: Option<Action>,
    /// Tells whether the live one is as it was. Absent if there was none.
    pub basis: Option<String>,
}

impl Review {
    /// For a plan that has been begun. Its own writes have moved what it touches, so it is held only to its content.
    pub fn resumed(mut self) -> Self {
        self.deferred.extend(self.tasks.iter().map(|task| task.id.clone()));
        self
    }
}

impl ReviewedWork {
    pub(crate) fn deployed(&self) -> &[Reviewed] {
        if let Self::Deploy { changes, .. } = self { changes } else { &[] }
    }
}

impl Reviewed {
    pub(crate) fn of_going<'a>(removals: impl IntoIterator<Item = &'a Removal>) -> Vec<Self> {
        let deleted = |Removal { key, basis, .. }: &Removal| Self {
            key: key.clone(),
            action: Some(Action::Deleted),
            basis: Some(basis.clone()),
        };
        removals.into_iter().filter(|removal| removal.goes()).map(deleted).collect()
    }

    /// Fails unless `now` is what was reviewed. Something that was to be deleted may have gone by itself.
    pub(crate) fn check(then: &[Self], now: &[Self], how: &str) -> Result<(), Failure> {
        let by_key = |all: &'_ [Self]| {
            all.iter().map(|one| (one.key.clone(), one.clone())).collect::<std::collections::HashMap<_, _>>()
        };
        let (earlier, later) = (by_key(then), by_key(now));
        let changed = now.iter().filter(|now| earlier.get(&now.key) != Some(now));
        let missing = then.iter().filter(|then| then.action != Some(Action::Deleted) && !later.contains_key(&then.key));
        Failure::unless_empty(changed.chain(missing).map(|one| stale(&one.key, how).on(&one.key)).collect())
    }
}

pub(crate) fn stale(what: impl std::fmt::Display, how: &str) -> Finding {
    Finding::new(
        Code::PlanStale,
        format!("{what} {how} since the plan was made"),
        "plan again, and review the new plan",
    )
}
