//! Deleting what an app no longer declares. Each reason to leave an object alone is one small filter.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use ashore_cluster::{CONCURRENCY, Cluster, Error, Request, Resource};
use ashore_health::model::{Json, Meta};
use ashore_observe::wait_until_gone;
use ashore_report::{Action, Event, Failure, Finding, Health, ObjectKey, ObjectReport, Severity, text};
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use crate::{
    AppId, Pruning,
    desired::defined_by,
    directives::keep_annotation,
    order, ownership,
    plan::{Plan, State},
    record::Entry,
    run::Run,
};

/// How long a delete may take before what holds it is named.
const PROMPT_DELETE: Duration = Duration::from_secs(4);

/// An object that may have to go.
pub(crate) struct Candidate {
    pub key: ObjectKey,
    pub api_version: String,
    /// The UID that it must have, where one is known.
    pub uid: Option<String>,
    /// It and its resource, if it exists.
    pub live: Option<(Resource, Value)>,
    pub fate: Fate,
    /// Whether it is generated configuration that only has a new hash in its name.
    pub has_successor: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fate {
    Delete,
    Absent,
    /// It stays, and stays in the record, so that a later run can delete it.
    Keep(String),
    /// It stays, and is the app's no longer.
    Release(String),
}

/// What the filters judge by.
pub(crate) struct Surroundings<'a> {
    pub app: Option<&'a AppId>,
    pub delete_data: bool,
    /// Whether the objects must carry the app's labels. Objects named by a source need not.
    pub must_be_labelled: bool,
    /// The objects that stay, and their UIDs.
    pub staying: Vec<&'a ObjectKey>,
    pub staying_uids: HashSet<&'a str>,
}

type Filter = fn(&Candidate, &Value, &Surroundings) -> Option<Fate>;

const FILTERS: [Filter; 7] = [
    is_another_object,
    is_declared_elsewhere,
    is_anothers,
    is_controlled,
    is_marked_keep,
    holds_what_stays,
    holds_data,
];

fn is_another_object(candidate: &Candidate, live: &Value, _: &Surroundings) -> Option<Fate> {
    candidate
        .uid
        .as_ref()
        .is_some_and(|uid| uid != live.uid())
        .then(|| Fate::Release("someone else has made it anew".into()))
}

/// Some objects are served by two groups.
fn is_declared_elsewhere(_: &Candidate, live: &Value, around: &Surroundings) -> Option<Fate> {
    around.staying_uids.contains(live.uid()).then(|| Fate::Release("it is declared under another apiVersion".into()))
}

fn is_anothers(candidate: &Candidate, live: &Value, around: &Surroundings) -> Option<Fate> {
    let why = match AppId::of(live) {
        owner if owner.is_some() && owner.as_ref() == around.app => {
            ownership::taken_by_helm(live).map(|release| format!("it belongs to the Helm release {release}"))
        }
        None if around.must_be_labelled => Some("it no longer carries the app's labels".into()),
        _ => ownership::claimed_by_another(&candidate.key, live, around.app).map(|claim| claim.cause),
    };
    why.map(Fate::Release)
}

/// As when an ExternalSecret has taken over the Secret that it replaces in the source.
fn is_controlled(_: &Candidate, live: &Value, around: &Surroundings) -> Option<Fate> {
    let metadata: Meta = live["metadata"].typed();
    let owner = metadata.controller().filter(|_| around.must_be_labelled)?;
    Some(Fate::Release(format!("{}/{} owns it", owner.kind, owner.name)))
}

fn is_marked_keep(_: &Candidate, live: &Value, _: &Surroundings) -> Option<Fate> {
    keep_annotation(live).map(|annotation| Fate::Release(format!("it is marked {annotation}")))
}

fn holds_what_stays(candidate: &Candidate, live: &Value, around: &Surroundings) -> Option<Fate> {
    let defined = defined_by(live);
    let is_inside = |key: &&&ObjectKey| {
        (candidate.key.is("", "Namespace") && key.namespace == candidate.key.name)
            || defined.iter().any(|resource| resource.kind == key.kind)
    };
    around.staying.iter().find(is_inside).map(|key| Fate::Keep(format!("it holds {key}")))
}

fn holds_data(candidate: &Candidate, _: &Value, around: &Surroundings) -> Option<Fate> {
    (!around.delete_data && may_hold_data(&candidate.key))
        .then(|| Fate::Keep("it may hold data; pass --delete-data to delete it".into()))
}

pub(crate) fn may_hold_data(key: &ObjectKey) -> bool {
    let kinds = [
        ("", "Namespace"),
        ("", "PersistentVolumeClaim"),
        ("", "PersistentVolume"),
        ("apiextensions.k8s.io", "CustomResourceDefinition"),
    ];
    kinds.contains(&key.kind.parts())
}

impl Candidate {
    pub fn new(key: &ObjectKey, api_version: &str, uid: Option<String>) -> Self {
        Self {
            key: key.clone(),
            api_version: api_version.into(),
            uid,
            live: None,
            fate: Fate::Absent,
            has_successor: false,
        }
    }

    pub fn report(&self) -> ObjectReport {
        let (action, why) = match &self.fate {
            Fate::Delete => (Action::Deleted, None),
            Fate::Absent => (Action::Absent, None),
            Fate::Keep(why) | Fate::Release(why) => (Action::Kept, Some(why.clone())),
        };
        let health = if why.is_some() { Health::Unknown } else { Health::Neutral };
        ObjectReport { action: Some(action), message: why, health, ..ObjectReport::new(&self.key, &self.api_version) }
    }

    /// Absence takes the server's word: that the object is not there, or that its whole kind is not.
    async fn look_up(&mut self, cluster: &Cluster) -> Result<(), Error> {
        let Some(resource) = cluster.find_served(&self.key.kind, &self.api_version).await? else { return Ok(()) };
        self.live = cluster.get(&resource, &self.key).await?.map(|live| (resource, live));
        Ok(())
    }
}

/// Reads each candidate and settles its fate. A failed look-up fails them all, since what stays decides what may go.
pub(crate) async fn judge(
    cluster: &Cluster,
    candidates: &mut [Candidate],
    around: Surroundings<'_>,
) -> Result<(), Failure> {
    look_up_all(cluster, candidates).await?;
    decide(candidates, around);
    Ok(())
}

pub(crate) async fn look_up_all(cluster: &Cluster, candidates: &mut [Candidate]) -> Result<(), Failure> {
    let look_up = async |candidate: &mut Candidate| {
        candidate
            .look_up(cluster)
            .await
            .err()
            .map(|error| error.finding(&format!("look up {}", candidate.key)).on(&candidate.key))
    };
    let errors: Vec<_> = stream::iter(candidates.iter_mut().map(look_up)).buffer_unordered(CONCURRENCY).collect().await;
    Failure::unless_empty(errors.into_iter().flatten().collect())
}

fn decide(candidates: &mut [Candidate], around: Surroundings) {
    let fate = |candidate: &Candidate, around: &Surroundings| match &candidate.live {
        Some((_, live)) => FILTERS.iter().find_map(|filter| filter(candidate, live, around)).unwrap_or(Fate::Delete),
        None => Fate::Absent,
    };
    // A second look keeps the Namespace and the CRD of whatever the first one kept.
    let kept =
        candidates.iter().filter(|candidate| matches!(fate(candidate, &around), Fate::Keep(_) | Fate::Release(_)));
    let kept: Vec<_> = kept.map(|candidate| candidate.key.clone()).collect();
    let around = Surroundings { staying: around.staying.into_iter().chain(&kept).collect(), ..around };
    candidates.iter_mut().for_each(|candidate| candidate.fate = fate(candidate, &around));
}

/// `settings-5g4k7mc8tb` without the hash that kustomize gave it.
fn generated_stem(key: &ObjectKey) -> Option<ObjectKey> {
    let (stem, _) = key.name.rsplit_once('-').filter(|(_, hash)| hash.len() == 10)?;
    matches!(key.kind.parts(), ("", "ConfigMap" | "Secret")).then(|| key.kind.named(&key.namespace, stem))
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Propagation {
    Background,
    /// The object stays until what it owns is gone.
    Foreground,
}

pub(crate) fn delete_request(
    resource: &Resource,
    key: &ObjectKey,
    uid: &str,
    propagation: Propagation,
    dry: bool,
) -> Request {
    let dry_run: &[&str] = if dry { &["All"] } else { &[] };
    let options =
        json!({"preconditions": {"uid": uid}, "propagationPolicy": format!("{propagation:?}"), "dryRun": dry_run});
    Request::delete(resource.path(key), &options)
}

/// Deletes the object with this UID. True if it lingers; false if it is gone, or another object has its name.
pub(crate) async fn delete_if_same(
    cluster: &Cluster,
    resource: &Resource,
    key: &ObjectKey,
    uid: &str,
    propagation: Propagation,
) -> Result<bool, Error> {
    match cluster.send(&delete_request(resource, key, uid, propagation, false)).await {
        Ok(reply) => Ok(reply.json::<Value>()?["metadata"]["deletionTimestamp"].is_string()),
        Err(error) if error.is_not_found() || (error.has_code(409) && error.to_string().contains("UID")) => Ok(false),
        Err(error) => Err(error),
    }
}

impl Run<'_> {
    pub fn will_prune(&self) -> bool {
        self.ledger.is_some() && self.options.wait && self.options.pruning != Pruning::Off
    }

    /// What the record has and `plans` do not, each with its fate.
    pub async fn leftovers<'p>(&self, plans: impl Iterator<Item = &'p Plan>) -> Result<Vec<Candidate>, Failure> {
        let steps: Vec<_> = plans.flat_map(|plan| &plan.steps).collect();
        let declared: HashSet<_> = steps.iter().map(|step| step.key()).chain(&self.spared).collect();
        // A rollback removes what came after its revision, and never what was there before the app took it.
        let may_go = |entry: &Entry| self.restoring.is_none_or(|revision| entry.since > revision && !entry.adopted);
        let left = self.record().objects.iter().filter(|(key, entry)| !declared.contains(key) && may_go(entry));
        let mut candidates: Vec<_> =
            left.map(|(key, entry)| Candidate::new(key, &entry.api_version, entry.uid.clone())).collect();
        let record = self.app().map(|app| Resource::secrets().key(&app.namespace, &app.object_name()));
        let uids = steps.iter().filter_map(|step| {
            if let State::Landed(_, landed) = &step.state { Some(landed.written.uid.as_str()) } else { None }
        });
        let staying = steps.iter().map(|step| step.key()).chain(&self.spared).chain(&record).collect();
        let around = Surroundings {
            app: self.app(),
            delete_data: self.options.delete_data,
            must_be_labelled: true,
            staying,
            staying_uids: uids.collect(),
        };
        judge(&self.session.cluster, &mut candidates, around).await?;
        let stems: HashSet<_> = declared.iter().filter_map(|key| generated_stem(key)).collect();
        for candidate in &mut candidates {
            candidate.has_successor = generated_stem(&candidate.key).is_some_and(|stem| stems.contains(&stem));
        }
        Ok(candidates)
    }

    /// What to ask about, if pruning `candidates` would delete more than half of the app.
    pub fn is_too_much(&self, candidates: &[Candidate]) -> Option<String> {
        let going: Vec<_> = candidates
            .iter()
            .filter(|candidate| candidate.fate == Fate::Delete && !candidate.has_successor)
            .map(|candidate| &candidate.key)
            .collect();
        let known = self.ledger.as_ref().map_or(0, |ledger| ledger.store.stored.objects.len());
        let is_guarded = self.options.pruning == Pruning::Guarded && self.restoring.is_none();
        (is_guarded && going.len() * 2 > known)
            .then(|| format!("delete {} of the app's {known} objects ({})", going.len(), text::list_at_most(6, &going)))
    }

    /// Asks before the first write, so that a wrong folder changes nothing.
    pub async fn confirm_pruning(&mut self, plan: Option<&Plan>) -> Result<(), Failure> {
        if self.will_prune() && !self.prune_is_confirmed {
            let candidates = self.session.stop.or(self.leftovers(self.plans.iter().chain(plan))).await?;
            if let Some(what) = self.is_too_much(&candidates) {
                self.options.confirm(&self.session.stop, what, "--prune-all").await?;
            }
            self.prune_is_confirmed = true;
        }
        Ok(())
    }

    /// Carries out each fate in reverse order, and brings the record into line. Returns what is still there after `patience`.
    pub async fn remove(
        &mut self,
        candidates: &[Candidate],
        propagation: Propagation,
        patience: Duration,
    ) -> Result<Vec<Finding>, Failure> {
        let mut ranks = BTreeMap::<_, Vec<_>>::new();
        for candidate in candidates {
            match (&candidate.fate, &candidate.live) {
                (Fate::Delete, Some((resource, live))) => {
                    ranks.entry(order::removal_rank(&candidate.key.kind)).or_default().push((
                        candidate,
                        resource,
                        live.uid(),
                    ));
                }
                _ => self.settle(candidate),
            }
        }
        let deadline = tokio::time::Instant::now() + patience;
        for rank in ranks.into_values() {
            let delete = async |&(candidate, resource, uid): &(&Candidate, &Resource, &str)| {
                self.may_write()?;
                let propagation = if ashore_health::template_path(&candidate.key.kind).is_some() {
                    propagation
                } else {
                    Propagation::Background
                };
                let deleted = delete_if_same(&self.session.cluster, resource, &candidate.key, uid, propagation).await;
                deleted.map_err(|error| {
                    Failure::from(error.finding(&format!("delete {}", candidate.key)).on(&candidate.key))
                })
            };
            let answers: Vec<_> = stream::iter(rank.iter().map(delete)).buffered(CONCURRENCY).collect().await;
            let (mut lingering, mut errors) = (Vec::new(), Vec::new());
            for ((candidate, resource, uid), answer) in rank.into_iter().zip(answers) {
                match answer {
                    Ok(true) => lingering.push((candidate, (resource, &candidate.key, uid))),
                    Ok(false) => self.settle(candidate),
                    Err(failure) => errors.extend(failure.findings),
                }
            }
            lingering.iter().for_each(|(candidate, _)| self.session.reporter.emit(Event::Acted(candidate.report())));
            self.may_write()?;
            Failure::unless_empty(errors)?;
            let awaited: Vec<_> = lingering.iter().filter(|_| self.options.wait).map(|(_, object)| *object).collect();
            let stuck = self.await_removal(&awaited, deadline).await?;
            let gone = lingering
                .iter()
                .filter(|(candidate, _)| !stuck.iter().any(|finding| finding.object.as_ref() == Some(&candidate.key)));
            gone.for_each(|(candidate, _)| self.settle(candidate));
            // What comes later may be what its finalizer needs.
            if !stuck.is_empty() {
                return Ok(stuck);
            }
        }
        Ok(Vec::new())
    }

    async fn await_removal(
        &self,
        objects: &[(&Resource, &ObjectKey, &str)],
        deadline: tokio::time::Instant,
    ) -> Result<Vec<Finding>, Failure> {
        let left = || deadline.saturating_duration_since(tokio::time::Instant::now());
        let slow = wait_until_gone(self.session, objects, PROMPT_DELETE.min(left())).await?;
        if slow.is_empty() || left().is_zero() {
            return Ok(slow);
        }
        let is_held = |finding: &&Finding| finding.cause.contains("finalizer");
        slow.iter().filter(is_held).for_each(|finding| {
            self.session.reporter.emit(Event::Suspected(finding.clone().with_severity(Severity::Warning)))
        });
        wait_until_gone(self.session, objects, left()).await
    }

    fn settle(&mut self, candidate: &Candidate) {
        self.session.reporter.emit(Event::Acted(candidate.report()));
        if let Some(ledger) = self.ledger.as_mut().filter(|_| !matches!(candidate.fate, Fate::Keep(_))) {
            ledger.record.objects.remove(&candidate.key);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::app::{NAME_LABEL, NAMESPACE_LABEL};

    const KINDS: [&str; 4] = ["ConfigMap", "Namespace", "PersistentVolumeClaim", "Service"];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn only_what_is_surely_the_apps_is_deleted(
            objects in prop::collection::vec((0..4usize, 0..2u8, [prop::bool::weighted(0.8); 3]), 1..8),
            delete_data: bool,
        ) {
            let app = AppId { name: "shop".into(), namespace: "home".into() };
            let candidate = |&(kind, place, [same_uid, same_app, unmarked]): &(usize, u8, [bool; 3])| {
                let resource = Resource::new("v1", KINDS[kind], "", KINDS[kind] != "Namespace");
                let live = json!({"metadata": {
                    "uid": if same_uid { "1" } else { "2" },
                    "labels": {NAME_LABEL: if same_app { "shop" } else { "other" }, NAMESPACE_LABEL: "home"},
                    "annotations": {"ashore.dev/keep": (!unmarked).to_string()},
                }});
                let key = resource.key(&place.to_string(), &place.to_string());
                Candidate { live: Some((resource, live)), ..Candidate::new(&key, "v1", Some("1".into())) }
            };
            let mut candidates: Vec<_> = objects.iter().map(candidate).collect();
            decide(&mut candidates, Surroundings { app: Some(&app), delete_data, must_be_labelled: true, staying: Vec::new(), staying_uids: HashSet::new() });
            for (candidate, (kind, _, traits)) in candidates.iter().zip(&objects) {
                let shelters = KINDS[*kind] == "Namespace" && candidates.iter().any(|other| other.key.namespace == candidate.key.name && other.fate != Fate::Delete);
                let may_go = *traits == [true; 3] && (delete_data || matches!(KINDS[*kind], "ConfigMap" | "Service")) && !shelters;
                prop_assert_eq!(candidate.fate == Fate::Delete, may_go, "{} {:?}", &candidate.key, &candidate.fate);
            }
        }
    }
}
