//! What an app has deployed. `docs/formats.md` describes the format.

pub(crate) mod choice;
mod describe;
pub(crate) mod environment;
pub(crate) mod rollout;

use std::{collections::BTreeMap, ops::Range};

use ashore_report::{
    ObjectKey,
    details::{Bake, HelmRevision, Outcome},
    provenance::{Artifacts, Inputs, RecordedFinding, Stamp},
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::environment::Environment;
use crate::{schedule::Order, variables::VariableFile};

const REVISIONS_KEPT: usize = 10;

/// The kinds of unit. Each has one driver.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Objects,
    Release,
    Project,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// Oldest first.
    pub revisions: Vec<Revision>,
    /// Every object, release and project that the app may have.
    #[serde(with = "as_list")]
    pub objects: BTreeMap<ObjectKey, Entry>,
    /// The revision that an unfinished rollback aims at.
    #[serde(default, rename = "aim", skip_serializing_if = "Option::is_none")]
    pub rollback_target: Option<u64>,
    #[serde(default, rename = "owed", skip_serializing_if = "Vec::is_empty")]
    pub pending_restarts: Vec<PendingRestart>,
    /// Absent where the app has no environments, or an earlier release wrote the record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub environment: Option<Environment>,
    /// Present for a preview, which may be deleted with its data. From this time on, that needs no name.
    #[serde(default, rename = "previewExpires", skip_serializing_if = "Option::is_none")]
    pub preview_expires: Option<Timestamp>,
    /// The files of its source that are known to be empty on purpose.
    #[serde(default, rename = "emptyFiles", skip_serializing_if = "Vec::is_empty")]
    pub empty_files: Vec<String>,
    /// Where the last run failed. One that failed in a check, with nothing written before it, has no revision to say so.
    #[serde(default, rename = "failedStep", skip_serializing_if = "Option::is_none")]
    pub failed_step: Option<FailedStep>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedStep {
    pub name: String,
    /// The code of its error.
    pub error: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    pub revision: u64,
    /// That of the run. A unit that the run left out has its own.
    pub outcome: Outcome,
    pub time: Option<Timestamp>,
    pub by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// Absent where an earlier release made it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inputs: Option<Inputs>,
    /// The last run that found it in place and healthy, from another commit or with other inputs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confirmed: Option<Stamp>,
    /// The errors that ended it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<RecordedFinding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollback_to: Option<u64>,
    /// It restarted the workloads whose configuration it changed, and so does a rollback of it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub restarts: bool,
    /// The code of the error that ended it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What was seen, if it was Ready and did not serve.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub serving: Option<ashore_report::ServingEvidence>,
    /// Its objects may hold secrets that its units do not list, since an earlier release deployed them.
    #[serde(default, rename = "decrypted", skip_serializing_if = "std::ops::Not::not")]
    pub has_unlisted_secrets: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub var_files: Vec<VariableFile>,
    /// The variables that `--var` gave.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub var_names: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<Rollout>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bake: Option<Bake>,
    /// When its bake passed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baked_at: Option<Timestamp>,
    /// The code with which a bake of it last failed, which a later pass does not erase.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bake_error: Option<String>,
    /// The whole app, in an order in which it can be deployed.
    #[serde(default)]
    pub units: Vec<Part>,
    /// Present where the record is a release's own history.
    #[serde(skip)]
    pub helm: Option<HelmRevision>,
}

/// One change on its way across a fleet. Each revision that it makes bears this, in whichever run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rollout {
    /// When its first run began. It is known by this.
    pub began: Timestamp,
    /// When the run that made the revision was planned. A saved plan knows its own work by this.
    pub planned: Timestamp,
    /// How many targets it is to change.
    pub targets: usize,
    /// How many more were left out, and so may lack it.
    #[serde(default)]
    pub skipped: usize,
}

/// One unit, as a revision has it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    /// The step that deployed it, with its item. Empty for a source with no steps.
    pub step: String,
    pub kind: Kind,
    /// The release or the project. Objects are known by their step alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<ObjectKey>,
    pub outcome: Outcome,
    /// The revision that last ran it. Where two units have one object, it is the later one's.
    pub revision: u64,
    /// Absent where a run was killed before it could say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<Content>,
    /// The values in its objects that were secret when it was deployed, and so are for every later command.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<String>,
    /// Its place among the units of its step, so that a rollback can run them side by side too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order: Option<Order>,
    #[serde(flatten)]
    pub artifacts: Artifacts,
}

/// What a unit was made from, and where that is kept.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Content {
    /// The same for the same content.
    pub digest: String,
    /// The store's names for the pieces of a list of documents.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub chunks: Vec<String>,
    /// The positions in that list that are this unit's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub spans: Vec<Range<usize>>,
    /// Its number in a history of its own, such as Helm's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Entry {
    #[serde(rename = "driver", skip_serializing_if = "Kind::is_objects")]
    pub kind: Kind,
    pub api_version: String,
    /// Absent from just before the object is created until its answer has been recorded. For a project, its engine's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// A hash of what was last sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sent: Option<String>,
    /// The fingerprint of what the server answered. Absent while a write is under way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answered: Option<String>,
    /// The revision that brought it into the app.
    pub since: u64,
    /// It was there before that.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub adopted: bool,
    /// It is a Job that was seen to complete.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub complete: bool,
    /// The step of a stack that declares it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
    /// Its removal has been agreed to, and may have begun.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub leaving: bool,
    /// The mark in its source that forbids deleting it, where that mark is not written to the live object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept_by: Option<String>,
    /// The services of a project, since other files may share its name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub services: Vec<String>,
    /// What a project's driver knows of its containers, and is no part of any revision.
    #[serde(skip_serializing_if = "serde_json::Value::is_null")]
    pub state: serde_json::Value,
    /// For a release that the app has adopted, its last good revision from before that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Content>,
    /// For a Secret that is kept, the claims to whose data it may hold the password.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unlocks: Vec<ObjectKey>,
}

/// Something that a source or a history names, with as much of an entry as that can give.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Named {
    pub key: ObjectKey,
    pub entry: Entry,
}

/// A workload whose pods are older than configuration that they read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PendingRestart {
    pub workload: ObjectKey,
    /// The release that deploys it, if one does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<ObjectKey>,
    pub changed: Vec<ObjectKey>,
    /// All the configuration that it reads, since a later step may change more.
    pub reads: Vec<ObjectKey>,
    /// A hash of its pod template. With another, it has rolled and needs no restart.
    pub template: String,
    /// Whether a restart was asked for. Otherwise there is only a warning.
    pub restart: bool,
}

/// What a run adds to its revision before a write, so that it need not store the whole record again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Amendment {
    #[serde(with = "as_list")]
    pub objects: BTreeMap<ObjectKey, Entry>,
    pub units: Vec<Part>,
    #[serde(rename = "owed")]
    pub pending_restarts: Vec<PendingRestart>,
}

impl Kind {
    fn is_objects(&self) -> bool {
        *self == Self::Objects
    }

    /// Whether its unit has Kubernetes objects, which may move to any other such unit.
    pub(crate) fn is_on_a_cluster(self) -> bool {
        self != Self::Project
    }
}

impl Content {
    pub fn count(&self) -> usize {
        self.spans.iter().map(|span| span.len()).sum()
    }
}

impl Part {
    /// The same for one unit in any revision.
    pub(crate) fn id(&self) -> (Option<&ObjectKey>, &str) {
        (self.key.as_ref(), if self.key.is_some() { "" } else { &self.step })
    }

    pub(crate) fn digest(&self) -> Option<&str> {
        self.content.as_ref().map(|content| content.digest.as_str())
    }

    pub(crate) fn is_good(&self) -> bool {
        matches!(self.outcome, Outcome::Healthy | Outcome::Unverified) && self.content.is_some()
    }
}

impl Revision {
    fn is_good(&self) -> bool {
        matches!(self.outcome, Outcome::Healthy | Outcome::Unverified)
    }

    fn is_a_finished_rollback(&self) -> bool {
        self.rollback_to.is_some() && self.is_good()
    }

    /// The newest commit and inputs that are known to give it.
    pub(crate) fn latest_source(&self) -> (Option<&String>, Option<&Inputs>) {
        match &self.confirmed {
            Some(Stamp { commit, inputs, .. }) => (commit.as_ref(), Some(inputs)),
            None => (self.commit.as_ref(), self.inputs.as_ref()),
        }
    }

    pub(crate) fn digests(&self) -> BTreeMap<(Option<&ObjectKey>, &str), Option<&str>> {
        self.units.iter().map(|part| (part.id(), part.digest())).collect()
    }
}

impl Record {
    pub(crate) fn next_number(&self) -> u64 {
        self.revisions.last().map_or(1, |last| last.revision.saturating_add(1))
    }

    pub(crate) fn revision(&self, number: u64) -> Option<&Revision> {
        self.revisions.iter().find(|revision| revision.revision == number)
    }

    pub fn contents(&self) -> impl Iterator<Item = &Content> {
        self.revisions.iter().flat_map(|revision| &revision.units).filter_map(|part| part.content.as_ref())
    }

    pub fn secrets(&self) -> impl Iterator<Item = &String> {
        self.revisions.iter().flat_map(|revision| &revision.units).flat_map(|part| &part.secrets)
    }

    /// The lock is held, so whoever left something pending is gone.
    pub(crate) fn close_pending(&mut self) {
        for Revision { outcome, units, .. } in &mut self.revisions {
            let outcomes = units.iter_mut().map(|part| &mut part.outcome).chain([outcome]);
            outcomes.filter(|own| **own == Outcome::Pending).for_each(|own| *own = Outcome::Interrupted);
        }
    }

    /// Forgets the oldest revisions beyond those that are kept, but never one that a rollback would need.
    pub(crate) fn trim(&mut self) {
        let needed = [self.last_healthy(), self.last_sound(|_| true)].map(|kept| kept.map(|kept| kept.revision));
        let (rollback_target, oldest) =
            (self.rollback_target, self.revisions.iter().rev().nth(REVISIONS_KEPT - 1).map_or(0, |kept| kept.revision));
        self.revisions.retain(|&Revision { revision, .. }| {
            revision >= oldest || needed.contains(&Some(revision)) || rollback_target == Some(revision)
        });
    }

    pub fn amend(&mut self, Amendment { objects, units, pending_restarts }: Amendment) {
        self.objects.extend(objects);
        for restart in pending_restarts {
            self.add_pending_restart(restart);
        }
        let Some(last) = self.revisions.last_mut() else { return };
        for part in units {
            match last.units.iter_mut().find(|known| known.id() == part.id()) {
                Some(known) => *known = part,
                None => last.units.push(part),
            }
        }
    }

    /// One workload has one restart pending, however much has changed.
    pub(crate) fn add_pending_restart(&mut self, mut restart: PendingRestart) {
        let earlier = self.pending_restarts.extract_if(.., |earlier| earlier.workload == restart.workload);
        for earlier in earlier.filter(|earlier| earlier.template == restart.template) {
            restart.restart |= earlier.restart;
            restart.changed.extend(earlier.changed);
        }
        restart.changed.sort();
        restart.changed.dedup();
        self.pending_restarts.push(restart);
    }
}

/// JSON keys are strings, so the map is stored as a list of entries that hold their own keys.
mod as_list {
    use serde::{Deserializer, Serializer};

    use super::*;

    #[derive(Serialize, Deserialize)]
    struct Keyed<K, E> {
        #[serde(flatten)]
        key: K,
        #[serde(flatten)]
        entry: E,
    }

    pub fn serialize<S: Serializer>(objects: &BTreeMap<ObjectKey, Entry>, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(objects.iter().map(|(key, entry)| Keyed { key, entry }))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<ObjectKey, Entry>, D::Error> {
        let list = Vec::<Keyed<ObjectKey, Entry>>::deserialize(deserializer)?;
        Ok(list.into_iter().map(|keyed| (keyed.key, keyed.entry)).collect())
    }
}
