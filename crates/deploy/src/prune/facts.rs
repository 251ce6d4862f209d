//! Whether an object is still the app's to delete. Each reason to leave it alone is one small filter.

use std::collections::{BTreeSet, HashSet};

use ashore_cluster::{CONCURRENCY, Error, Resource};
use ashore_engine::{Candidates, DataGuard, DeleteReason, Entry, Fate, Kind, Loss, Named, PreviewScope, Removal};
use ashore_health::model::{Json, Meta};
use ashore_observe::Session;
use ashore_report::{Code, Failure, Finding, GroupKind, ObjectKey};
use futures::{StreamExt, stream};
use serde_json::Value;

use super::{
    addresses,
    cascade::{self, may_hold_data},
    claims::Claims,
    declared::Declared,
    finalizers,
    needs::needs,
    users,
};
use crate::{
    ObjectName,
    context::Context,
    desired::defined_by,
    diff,
    directives::keep_annotation,
    exclusive, fields,
    gitops::marks,
    owner::{self, Owner},
};

/// An object that may have to go.
struct Candidate {
    key: ObjectKey,
    entry: Entry,
    /// It and its resource, if it exists.
    live: Option<(Resource, Value)>,
    /// The data that would go with it.
    losses: Vec<Loss>,
    /// What else its controller may delete.
    unseen: Option<String>,
}

/// What the filters judge by.
struct Surroundings<'a> {
    owner: &'a Owner,
    /// Whether the objects must carry the app's labels. Objects named by a source need not.
    must_be_labelled: bool,
    is_rollback: bool,
    reason: DeleteReason,
    guard: DataGuard,
    /// By `--allow-delete`.
    allowed: &'a [ObjectName],
    preview: Option<&'a PreviewScope>,
    staying: Vec<&'a ObjectKey>,
    staying_uids: HashSet<&'a str>,
}

type Filter = fn(&Candidate, &Value, &Surroundings) -> Option<Fate>;

const FILTERS: [Filter; 8] = [
    is_another_object,
    is_declared_elsewhere,
    is_anothers,
    is_controlled,
    is_marked_keep,
    is_guarded_for_another_tool,
    holds_what_stays,
    is_rotated_secret,
];

fn is_another_object(candidate: &Candidate, live: &Value, _: &Surroundings) -> Option<Fate> {
    candidate
        .entry
        .uid
        .as_ref()
        .is_some_and(|uid| uid != live.uid())
        .then(|| Fate::Disown("someone else has recreated it".into()))
}

/// Some objects are served by two groups.
fn is_declared_elsewhere(_: &Candidate, live: &Value, around: &Surroundings) -> Option<Fate> {
    around.staying_uids.contains(live.uid()).then(|| Fate::Disown("it is declared under another apiVersion".into()))
}

fn is_anothers(candidate: &Candidate, live: &Value, around: &Surroundings) -> Option<Fate> {
    let claim = around.owner.is_anothers(&candidate.key, live).map(|claim| claim.cause);
    let why = match around.owner {
        Owner::App(_) if around.owner.has_marked(live) => {
            owner::taken_by_helm(live).map(|release| format!("it belongs to the Helm release {release}"))
        }
        Owner::App(_) if around.must_be_labelled && crate::AppId::of(live).is_none() => {
            Some("it no longer carries the app's labels".into())
        }
        Owner::Release(_) if !around.owner.has_marked(live) => {
            claim.or(Some("it no longer carries the release's annotations".into()))
        }
        _ => claim,
    };
    why.map(Fate::Disown)
}

/// As when an ExternalSecret has taken over the Secret that it replaces in the source.
fn is_controlled(_: &Candidate, live: &Value, around: &Surroundings) -> Option<Fate> {
    let metadata: Meta = live["metadata"].typed();
    let owner = metadata.controller().filter(|_| around.must_be_labelled)?;
    Some(Fate::Disown(format!("{}/{} owns it", owner.kind, owner.name)))
}

fn is_marked_keep(candidate: &Candidate, live: &Value, _: &Surroundings) -> Option<Fate> {
    keep_annotation(live)
        .or(candidate.entry.kept_by.as_deref())
        .map(|annotation| Fate::Disown(format!("it is marked {annotation}")))
}

/// One that is only not to be pruned stays in the record, and so still goes with the app.
fn is_guarded_for_another_tool(_: &Candidate, live: &Value, around: &Surroundings) -> Option<Fate> {
    let marked = |reason| marks::guard(live, reason).map(|mark| format!("it is marked {mark}"));
    match marked(DeleteReason::Deleting) {
        for_good if around.reason != DeleteReason::Pruning => for_good.map(Fate::Disown),
        Some(_) => marked(DeleteReason::Pruning).map(Fate::Disown),
        None => marked(DeleteReason::Pruning).map(Fate::Keep),
    }
}

fn holds_what_stays(candidate: &Candidate, live: &Value, around: &Surroundings) -> Option<Fate> {
    let defined = defined_by(live);
    let is_inside = |key: &&&ObjectKey| {
        (candidate.key.is("", "Namespace") && key.namespace == candidate.key.name)
            || defined.iter().any(|resource| resource.kind == key.kind)
    };
    around.staying.iter().find(is_inside).map(|key| Fate::Keep(format!("it holds {key}")))
}

/// A rollback must not take away a credential that someone else has since replaced.
fn is_rotated_secret(candidate: &Candidate, live: &Value, around: &Surroundings) -> Option<Fate> {
    let answered =
        candidate.entry.answered.as_ref().filter(|_| around.is_rollback && candidate.key.is("", "Secret"))?;
    (*answered != fields::fingerprint(live, around.owner.manager()))
        .then(|| Fate::Keep("someone else has rotated it since".into()))
}

impl Candidate {
    fn removal(&self, fate: Fate) -> Removal {
        let Self { key, entry, live, losses, .. } = self;
        let removal = Removal::new(Kind::Objects, key, &entry.api_version, fate);
        let Some((resource, live)) = live else { return removal };
        let definition = GroupKind::new("apiextensions.k8s.io", "CustomResourceDefinition")
            .named("", &format!("{}.{}", resource.plural, key.kind.group));
        Removal {
            uid: live.uid().into(),
            basis: diff::basis(live, true),
            has_finalizers: !live["metadata"]["finalizers"].items().is_empty(),
            holds_data: may_hold_data(key),
            losses: losses.clone(),
            within: vec![Resource::namespaces().key("", &key.namespace), definition],
            needs: needs(key, live),
            may_hold_a_password: key.is("", "Secret")
                && matches!(live["type"].text(), "Opaque" | "kubernetes.io/basic-auth"),
            ..removal
        }
    }

    fn judge(&self, around: &Surroundings) -> Removal {
        let Self { key, live: Some((_, live)), .. } = self else { return self.removal(Fate::Absent) };
        if let Some(PreviewScope { namespace, spares_shared }) = around.preview {
            let is_a_namespace = key.is("", "Namespace");
            // It goes with its namespace, whatever is done here.
            if namespace.as_ref() == Some(if is_a_namespace { &key.name } else { &key.namespace }) {
                return self.removal(Fate::Delete);
            } else if *spares_shared && (is_a_namespace || !defined_by(live).is_empty()) {
                return self
                    .removal(Fate::Disown("others may have data in it; pass --delete-data to delete it".into()));
            }
        }
        if let Some(fate) = FILTERS.iter().find_map(|filter| filter(self, live, around)) {
            return self.removal(fate);
        }
        let is_allowed = finalizers::is_allowed(live) || around.allowed.iter().any(|name| name.names(key));
        match &self.unseen {
            Some(what) if !is_allowed && around.guard == DataGuard::Closed && !may_hold_data(key) => {
                let cause = format!("{key} is kept, since deleting it may delete {what}");
                let fix = format!(
                    "if that is meant, pass --allow-delete {key} once, or run: kubectl annotate {} {}=true",
                    key.as_arguments(),
                    finalizers::ALLOW_DELETE
                );
                let fate = Fate::Keep(format!("deleting it may delete {what}"));
                Removal { warning: Some(Finding::new(Code::KeptResource, cause, fix).on(key)), ..self.removal(fate) }
            }
            _ => Removal { is_allowed, warning: addresses::lost(key, live, "deleting"), ..self.removal(Fate::Delete) },
        }
    }
}

pub async fn removals(
    context: &Context<'_>,
    owner: &Owner,
    candidates: Candidates<'_>,
    declared: &Declared,
) -> Result<Vec<Removal>, Failure> {
    let around = Surroundings {
        owner,
        must_be_labelled: candidates.is_by_record,
        is_rollback: context.engine.is_rollback(),
        reason: candidates.reason,
        guard: context.engine.guard,
        allowed: &context.options.allow_delete,
        preview: context.engine.preview_scope(),
        staying: candidates.staying.iter().map(|(key, _)| key).collect(),
        staying_uids: candidates.staying.iter().filter_map(|(_, uid)| uid.as_deref()).collect(),
    };
    let judge = |candidate: &Candidate| Removal {
        has_successor: candidate.live.as_ref().is_some_and(|(_, live)| declared.succeeds(&candidate.key, live)),
        ..candidate.judge(&around)
    };
    let found = look_up_all(&context.session, candidates.items).await?;
    let mut removals: Vec<_> = found.iter().map(judge).collect();
    if candidates.is_by_record {
        declared.keep_what_old_pods_read(&context.session.cluster, &mut removals).await;
    }
    add_relations(
        &context.session,
        &found,
        &mut removals,
        (candidates.reason == DeleteReason::Pruning).then_some(declared),
    )
    .await?;
    Ok(removals)
}

/// Each item as if it were deleted, with no filter, and its live object.
pub(crate) async fn look_up(session: &Session, items: Vec<Named>) -> Result<Vec<(Removal, Option<Value>)>, Failure> {
    let found = look_up_all(session, items).await?;
    Ok(found.into_iter().map(|own| (own.removal(Fate::Delete), own.live.map(|(_, live)| live))).collect())
}

/// What each has to do with other objects. Users count only in pruning, where the run has `declared` some of them.
async fn add_relations(
    session: &Session,
    found: &[Candidate],
    removals: &mut [Removal],
    declared: Option<&Declared>,
) -> Result<(), Failure> {
    let going = found.iter().zip(removals).filter(|(_, removal)| removal.goes());
    let mut going: Vec<_> =
        going.filter_map(|(own, removal)| Some((&own.live.as_ref()?.1, &own.entry, removal))).collect();
    let (mut namespaces, mut mounted) = (BTreeSet::new(), Vec::new());
    for (live, entry, Removal { key, .. }) in &going {
        let own: Vec<_> = exclusive::claims(key, live).into_iter().chain(entry.unlocks.iter().cloned()).collect();
        if !own.is_empty() || !live["spec"]["volumeClaimTemplates"].items().is_empty() {
            namespaces.insert(key.namespace.as_str());
        }
        mounted.extend(own);
    }
    let keys = going.iter().map(|(_, _, removal)| &removal.key).chain(&mounted);
    let uses = async {
        match declared {
            Some(declared) => users::find(&session.cluster, keys, &declared.uses).await,
            None => Ok(Default::default()),
        }
    };
    let (claims, uses) = tokio::try_join!(Claims::read(&session.cluster, namespaces), uses)?;
    let (users, leaving): (_, HashSet<_>) =
        (users::by_object(&uses), going.iter().map(|(_, _, own)| own.key.clone()).collect());
    let is_abandoned = |claim: &ObjectKey| {
        claims.exists(claim) && users.get(claim).is_none_or(|users| users.iter().all(|user| leaving.contains(*user)))
    };
    for (live, entry, removal) in &mut going {
        let key = &removal.key;
        removal.used_by = users.get(key).into_iter().flatten().map(|user| (*user).clone()).collect();
        removal.holds = claims.held_by(key, live);
        removal.abandons = claims.of(key, live).into_iter().filter(is_abandoned).collect();
        removal.unlocks = entry.unlocks.iter().filter(|claim| is_abandoned(claim)).cloned().collect();
        let left = claims.left_by(key, live).into_iter().filter(is_abandoned);
        removal.leaves = left.map(|claim| (claim, "v1".into())).collect();
    }
    Ok(())
}

/// Reads each item, and what would go with it. A failed look-up fails them all, since what stays decides what may go.
async fn look_up_all(session: &Session, items: Vec<Named>) -> Result<Vec<Candidate>, Failure> {
    // Absence takes the server's word: that the object is not there, or that its whole kind is not.
    let read = async |key: &ObjectKey, api_version: &str| {
        let Some(resource) = session.cluster.find_served(&key.kind, api_version).await? else { return Ok(None) };
        Ok::<_, Error>(session.cluster.get(&resource, key).await?.map(|live| (resource, live)))
    };
    let look_up = async |Named { key, entry }| match read(&key, &entry.api_version).await {
        Ok(live) => Ok(Candidate { key, entry, live, losses: Vec::new(), unseen: None }),
        Err(error) => Err(error.finding(&format!("look up {key}")).on(&key)),
    };
    let found: Vec<_> = stream::iter(items.into_iter().map(look_up)).buffered(CONCURRENCY).collect().await;
    Failure::unless_empty(found.iter().filter_map(|found| found.as_ref().err()).cloned().collect())?;
    let mut candidates: Vec<_> = found.into_iter().flatten().collect();
    let present: Vec<_> = candidates.iter().filter_map(|found| Some((&found.key, &found.live.as_ref()?.1))).collect();
    let cascades = cascade::cascades(session, &present).await?;
    for (found, cascade) in candidates.iter_mut().filter(|found| found.live.is_some()).zip(cascades) {
        (found.losses, found.unseen) = (cascade.losses, cascade.unseen);
    }
    Ok(candidates)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;
    use crate::app::{NAME_LABEL, NAMESPACE_LABEL};

    const KINDS: [&str; 4] = ["ConfigMap", "Namespace", "PersistentVolumeClaim", "Service"];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn only_what_is_surely_the_apps_is_deleted(
            objects in prop::collection::vec((0..4usize, 0..2u8, [prop::bool::weighted(0.8); 4]), 1..8),
        ) {
            let app = Owner::App(crate::AppId { name: "shop".into(), namespace: "home".into() });
            let candidate = |&(kind, place, [same_uid, same_app, unmarked, owns_no_data]): &(usize, u8, [bool; 4])| {
                let resource = Resource::new("v1", KINDS[kind], "", KINDS[kind] != "Namespace");
                let live = json!({"metadata": {
                    "uid": if same_uid { "1" } else { "2" },
                    "labels": {NAME_LABEL: if same_app { "shop" } else { "other" }, NAMESPACE_LABEL: "home"},
                    "annotations": {"ashore.dev/keep": (!unmarked).to_string()},
                }});
                let key = resource.key(&place.to_string(), &place.to_string());
                let losses = (!owns_no_data).then(|| Loss { what: "a claim".into(), kept_by: None }).into_iter().collect();
                Candidate { key, entry: Entry { uid: Some("1".into()), ..Entry::default() }, live: Some((resource, live)), losses, unseen: None }
            };
            let around = Surroundings { preview: None, owner: &app, must_be_labelled: true, is_rollback: false, reason: DeleteReason::Pruning, guard: DataGuard::Closed, allowed: &[], staying: Vec::new(), staying_uids: HashSet::new() };
            for (object, (_, _, traits)) in objects.iter().map(|object| (candidate(object).judge(&around), object)) {
                prop_assert_eq!(object.goes(), traits[..3] == [true; 3], "{} {:?}", &object.key, &object.fate);
                prop_assert_eq!(object.at_stake().is_empty(), traits[3] && !may_hold_data(&object.key));
            }
        }
    }
}
