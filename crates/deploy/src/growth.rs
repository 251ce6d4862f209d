//! Larger claims for a StatefulSet, whose templates cannot change.
//!
//! The claims are grown one by one, and the StatefulSet is made again around its running pods.

use std::time::Duration;

use ashore_cluster::{Cluster, Patch, Request, Resource, Selection};
use ashore_health::model::{Json, Quantity};
use ashore_observe::{Session, wait_until_gone};
use ashore_report::{Action, Code, Event, Failure, FieldChange, FieldPath, Finding, Health, ObjectKey, ObjectReport};
use ashore_system::Stop;
use futures::future::try_join_all;
use serde_json::{Value, json};

use crate::{
    desired::{Desired, SERVER_METADATA},
    ignored_fields::Pattern,
    ownership::GROWER,
    prune::{Propagation, cascade::claim_of, delete_if_same},
};

const SIZE: &str = "spec.resources.requests.storage";
/// For the garbage collector to let go of the pods.
const ORPHANING: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct Growth {
    /// Each size in the StatefulSet that grows, as it is and as it is to be.
    templates: Vec<(FieldPath, Value, Value)>,
    claims: Vec<(ObjectKey, Value, Value)>,
}

pub(crate) fn sizes() -> Pattern {
    Pattern::new(&format!("spec.volumeClaimTemplates[*].{SIZE}"))
}

fn is_larger(one: &Value, other: &Value) -> bool {
    Quantity::exceeds(Quantity::from(one).amount(), Quantity::from(other).amount())
}

/// The sizes that `body` raises, provided that it lowers none.
pub(crate) fn raised(body: &Value, live: &Value) -> Vec<(FieldPath, Value, Value)> {
    let pair = |field: FieldPath| Some((field.clone(), field.get(live)?.clone(), field.get(body)?.clone()));
    let pairs: Vec<_> = sizes().fields(body, live).into_iter().filter_map(pair).collect();
    let may_grow = body["kind"] == "StatefulSet" && !pairs.iter().any(|(_, old, new)| is_larger(old, new));
    pairs.into_iter().filter(|(_, old, new)| may_grow && is_larger(new, old)).collect()
}

/// The field of a claim's size, if `live` has grown beyond what `body` asks for.
pub(crate) fn size_of_a_grown_claim(body: &Value, live: &Value) -> Option<Pattern> {
    let size = FieldPath::parse(SIZE);
    (body["kind"] == "PersistentVolumeClaim" && is_larger(size.get(live)?, size.get(body)?)).then(|| Pattern::new(SIZE))
}

/// Adds the way forward to the refusal of a larger size.
pub(crate) fn offer(body: &Value, live: &Value, refusal: &mut Finding) {
    if refusal.code == Code::ImmutableField && !raised(body, live).is_empty() {
        refusal.fix = format!("pass --grow-claims to grow its claims and leave its pods running; or {}", refusal.fix);
    }
}

impl Growth {
    /// `None` if no size grows. It fails unless the server would let every claim grow.
    pub async fn plan(cluster: &Cluster, object: &Desired, live: &Value) -> Result<Option<Self>, Failure> {
        let (key, templates) = (object.key(), raised(object.body(), live));
        let Some((field, ..)) = templates.first().cloned() else { return Ok(None) };
        let all = cluster.list(&Resource::claims(), &Selection::namespace(&key.namespace)).await;
        let growing = |claim: &Value| {
            let (claim_key, size) = (ObjectKey::of(claim)?, FieldPath::parse(SIZE));
            let (old, new) = (size.get(claim)?, size.get(claim_of(object.body(), &claim_key)?.0)?);
            is_larger(new, old).then(|| (claim_key, old.clone(), new.clone()))
        };
        let claims = all
            .map_err(|error| error.failure(&format!("list the claims of {key}")))?
            .iter()
            .filter_map(growing)
            .collect();
        let growth = Self { templates, claims };
        let located = |finding: Finding| object.manifest.locate(finding.at(field.clone()));
        growth.resize(cluster, true).await.map_err(|finding| located(*finding))?;
        Ok(Some(growth))
    }

    pub fn changes(&self) -> impl Iterator<Item = FieldChange> {
        self.templates.iter().map(|(field, old, new)| change(field.to_string(), old, new))
    }

    pub fn claim_reports(&self) -> impl Iterator<Item = ObjectReport> {
        self.claims.iter().map(|(key, old, new)| ObjectReport {
            action: Some(Action::Updated),
            health: Health::Neutral,
            changes: vec![change(SIZE.into(), old, new)],
            ..ObjectReport::new(key, "v1")
        })
    }

    async fn resize(&self, cluster: &Cluster, dry: bool) -> Result<(), Box<Finding>> {
        let resize = async |(key, _, size): &(ObjectKey, Value, Value)| {
            let patch = json!({"spec": {"resources": {"requests": {"storage": size}}}});
            let request =
                Request::patch(Resource::claims().path(key), Patch::Merge, &patch).query("fieldManager", GROWER);
            cluster.send(&if dry { request.dry_run() } else { request }).await.map_err(|error| {
                let finding = error.finding(&format!("grow {key}"));
                let fix = "a claim grows only once it is bound, and if its StorageClass has allowVolumeExpansion: true"
                    .into();
                let is_fixed = error.status().is_some_and(|status| {
                    matches!(status.code, 403 | 422) && !status.is_permission() && !status.is_over_quota()
                });
                Box::new(if is_fixed { Finding { code: Code::ImmutableField, fix, ..finding } } else { finding })
            })
        };
        try_join_all(self.claims.iter().map(resize)).await.map(drop)
    }

    /// The copy is of the live object, so that what others have set stays and no pod is rolled.
    /// After a kill at any point, the next run finds either the old StatefulSet or none, and carries on.
    pub async fn carry_out(&self, session: &Session, object: &Desired) -> Result<(), Failure> {
        let (cluster, key, resource) = (&session.cluster, object.key(), &object.resource);
        let cannot = |error: ashore_cluster::Error| {
            Failure::from(object.manifest.locate(error.finding(&format!("make {key} again with larger claims"))))
        };
        self.resize(cluster, false).await.map_err(|finding| object.manifest.locate(*finding))?;
        self.claim_reports().for_each(|report| session.reporter.emit(Event::Acted(report)));
        let Some(live) = cluster.get::<Value>(resource, key).await.map_err(cannot)? else { return Ok(()) };
        let create =
            Request::post(resource.collection_path(&key.namespace), &self.copy_of(&live)).query("fieldManager", GROWER);
        match cluster.send(&create.clone().dry_run()).await {
            Err(error) if !error.has_code(409) && !error.status().is_some_and(|status| status.is_over_quota()) => {
                return Err(cannot(error));
            }
            _ => session.stop.check()?,
        }

        let _unbroken = session.stop.cleaning_up(format!("making {key} again"));
        // Its controller must not mark the claims as its own while the garbage collector is letting go of them.
        let retain = json!({"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain"}}});
        cluster
            .send(&Request::patch(object.path(), Patch::Merge, &retain).query("fieldManager", GROWER))
            .await
            .map_err(cannot)?;
        delete_if_same(cluster, resource, key, live.uid(), Propagation::Orphan).await.map_err(cannot)?;
        let unstoppable = Session { stop: Stop::default(), ..session.clone() };
        Failure::unless_empty(wait_until_gone(&unstoppable, &[(resource, key, live.uid())], ORPHANING).await?)?;
        match cluster.send(&create).await {
            Err(error) if !error.has_code(409) => return Err(cannot(error)),
            _ => {}
        }
        let owners =
            json!([{"op": "replace", "path": "/metadata/managedFields", "value": live["metadata"]["managedFields"]}]);
        cluster
            .send(&Request::patch(object.path(), Patch::Json, &owners).query("fieldManager", GROWER))
            .await
            .map(drop)
            .map_err(cannot)
    }

    fn copy_of(&self, live: &Value) -> Value {
        let mut copy = live.clone();
        SERVER_METADATA.iter().for_each(|field| _ = FieldPath::default().keys(&["metadata", field]).remove(&mut copy));
        for (field, _, size) in &self.templates {
            if let Some(old) = field.get_mut(&mut copy) {
                *old = size.clone();
            }
        }
        copy
    }
}

fn change(path: String, old: &Value, new: &Value) -> FieldChange {
    FieldChange { path, before: Some(old.clone()), after: Some(new.clone()), drifted_by: None }
}
