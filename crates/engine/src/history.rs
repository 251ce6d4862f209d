//! The commands that only read a record: `history`, `diff`, and what `status`, `why` and `test` look at.

use std::collections::{BTreeMap, BTreeSet};

use ashore_report::{
    Action, Code, Event, Failure, FieldChange, Health, ObjectKey, ObjectReport,
    details::{Compared, RevisionReport},
    differences,
    provenance::Inputs,
    text,
};
use futures::future::{LocalBoxFuture, Shared};
use serde_json::Value;

use crate::{
    context::Purpose,
    engine::Engine,
    record::{Kind, Named, Part, Revision, environment::ExpectedEnvironment},
};

/// All that an app has now.
pub struct Inventory<'a> {
    engine: &'a Engine,
    items: BTreeMap<Kind, Vec<Named>>,
}

/// What a record says of its environment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordedEnvironment {
    /// There is none, or none that this account may read.
    NoRecord,
    Unnamed,
    Named,
}

impl Engine {
    /// From now on a record of another environment is refused, and the next write marks it as this one's.
    pub fn expect_environment(&self, expected: ExpectedEnvironment) -> Result<(), Failure> {
        self.ledger.expect_environment(expected)
    }

    pub async fn recorded_environment(&self) -> Result<RecordedEnvironment, Failure> {
        match self.stop.or(self.ledger.read()).await {
            Err(failure) if failure.findings.iter().any(|found| found.code != Code::Forbidden) => Err(failure),
            _ if !self.ledger.exists() => Ok(RecordedEnvironment::NoRecord),
            _ if self.ledger.record().environment.is_some() => Ok(RecordedEnvironment::Named),
            _ => Ok(RecordedEnvironment::Unnamed),
        }
    }

    /// Those of the last revision, as far as they can still be read.
    pub async fn last_objects(&self) -> Result<Vec<Value>, Failure> {
        let parts = self.ledger.record().revisions.last().map(|last| last.units.clone()).unwrap_or_default();
        let (context, mut objects) = (self.context(Purpose::Deploy, true), Vec::new());
        for (part, documents) in self.stop.or(self.documents(&parts)).await? {
            objects.extend(self.driver(part.kind)?.objects(&context, part, documents).await.unwrap_or_default());
        }
        Ok(objects)
    }

    /// Reports every revision, or the one with this `number`.
    pub async fn history(&self, number: Option<u64>) -> Result<(), Failure> {
        let revisions = match number {
            Some(_) => vec![self.revision(number).await?],
            None => self.revisions().await?,
        };
        self.announce_revision();
        self.reporter
            .detail(|details| (details.revisions, details.is_one_revision) = (Some(revisions), number.is_some()));
        Ok(())
    }

    async fn revisions(&self) -> Result<Vec<RevisionReport>, Failure> {
        let store = self.stop.or(self.ledger.read_existing()).await?;
        let is_running = self.stop.or(async { Ok(store.is_locked().await) }).await?;
        Ok(self.ledger.record().describe(is_running))
    }

    /// The one with this `number`, or the current one.
    pub async fn revision(&self, number: Option<u64>) -> Result<RevisionReport, Failure> {
        let mut all = self.revisions().await?.into_iter();
        all.rfind(|own| number.is_none_or(|number| own.revision == number)).ok_or_else(|| match number {
            Some(number) => self.ledger.record().lacks(format!("there is no revision {number}")),
            None => Failure::new(Code::NotFound, "the app has been deleted, and has no revision", "deploy it first"),
        })
    }

    /// The newest commit and inputs that are known to give the revision with this `number`.
    pub fn source_of(&self, number: u64) -> (Option<String>, Option<Inputs>) {
        let record = self.ledger.record();
        let (commit, inputs) = record.revision(number).map(Revision::latest_source).unwrap_or_default();
        (commit.cloned(), inputs.cloned())
    }

    pub(crate) fn announce_revision(&self) {
        if let Some(last) = self.ledger.record().revisions.last() {
            self.reporter.emit(Event::Revision(last.revision));
        }
    }

    /// Reports what differs between two revisions. `to` is the current one, and `from` the one before it, unless given.
    pub async fn diff(&self, from: Option<u64>, to: Option<u64>) -> Result<(), Failure> {
        self.stop.or(self.ledger.read_existing()).await?;
        let (before, after) = self.pair(from, to)?;
        self.reporter.detail(|details| details.compared = Some(Compared { from: before.revision, to: after.revision }));
        self.mask_unknown_since(before.revision.min(after.revision));
        let (old, new) = self
            .stop
            .or(async { Ok((self.objects(&before, &after.units).await?, self.objects(&after, &before.units).await?)) })
            .await?;
        self.report_differences(&old, &new);
        Ok(())
    }

    /// Reports how the current revision differs from that of `other`, which is the same app in another place.
    pub async fn diff_from(&self, other: &Self) -> Result<(), Failure> {
        let current = async |engine: &Self| {
            let number = engine.revision(None).await?.revision;
            engine.mask_unknown_since(number);
            let revision = engine.ledger.record().restorable(number)?.clone();
            let mut objects = engine.objects(&revision, &[]).await?;
            objects.values_mut().for_each(drop_digests);
            Ok::<_, Failure>((number, objects))
        };
        let ((from, old), (to, new)) = self.stop.or(async { tokio::try_join!(current(other), current(self)) }).await?;
        self.reporter.detail(|details| details.compared = Some(Compared { from, to }));
        self.report_differences(&in_namespaces_of(old, &new), &new);
        Ok(())
    }

    fn report_differences(&self, old: &BTreeMap<ObjectKey, Value>, new: &BTreeMap<ObjectKey, Value>) {
        old.values().chain(new.values()).for_each(|object| self.reporter.register_secrets_of(object));
        for (key, object) in new.iter().chain(old.iter().filter(|(key, _)| !new.contains_key(key))) {
            let change = |path: String, before: Option<&Value>, after: Option<&Value>| FieldChange {
                path,
                before: before.cloned(),
                after: after.cloned(),
                drifted_by: None,
            };
            let (action, changes) = match (old.get(key), new.get(key)) {
                (Some(old), Some(new)) if old == new => (Action::Unchanged, Vec::new()),
                (Some(old), Some(new)) => {
                    let found = differences(old, new).into_iter();
                    (
                        Action::Updated,
                        found.map(|found| change(found.path.to_string(), found.before, found.after)).collect(),
                    )
                }
                (None, new) => (Action::Created, vec![change(String::new(), None, new)]),
                (_, None) => (Action::Deleted, Vec::new()),
            };
            let report = ObjectReport::new(key, object["apiVersion"].as_str().unwrap_or_default());
            self.reporter.emit(Event::Acted(ObjectReport {
                action: Some(action),
                changes,
                health: Health::Unknown,
                ..report
            }));
        }
    }

    fn pair(&self, from: Option<u64>, to: Option<u64>) -> Result<(Revision, Revision), Failure> {
        let record = self.ledger.record();
        let after = record.restorable(to.unwrap_or(record.next_number() - 1))?;
        let previous = record.revisions.iter().map(|kept| kept.revision).rfind(|kept| *kept < after.revision);
        let from = from.or(previous).ok_or_else(|| {
            Failure::new(
                Code::NotFound,
                format!("there is no revision before {}", after.revision),
                "deploy a change first",
            )
        })?;
        Ok((record.restorable(from)?.clone(), after.clone()))
    }

    /// The objects of `revision`, but for those of a release or a project that is the same among `others`.
    pub(crate) async fn objects(
        &self,
        revision: &Revision,
        others: &[Part],
    ) -> Result<BTreeMap<ObjectKey, Value>, Failure> {
        let context = self.context(Purpose::Deploy, true);
        let others: BTreeMap<_, _> = others.iter().map(|part| (part.id(), part.digest())).collect();
        let differs = |part: &&Part| part.kind == Kind::Objects || others.get(&part.id()) != Some(&part.digest());
        let parts: Vec<_> = revision.units.iter().filter(differs).cloned().collect();
        let mut objects = Vec::new();
        for (part, documents) in self.documents(&parts).await? {
            objects.extend(self.driver(part.kind)?.objects(&context, part, documents).await?);
        }
        Ok(objects.into_iter().filter_map(|object| Some((ObjectKey::of(&object)?, object))).collect())
    }

    /// What the record has, and `beside` it, what a source says that the app has too.
    pub async fn inventory(&self, beside: Vec<Named>) -> Result<Inventory<'_>, Failure> {
        let read = async {
            if beside.is_empty() { self.ledger.read_existing().await.map(drop) } else { self.ledger.read().await }
        };
        self.stop.or(read).await?;
        self.announce_revision();
        let (mut all, mut items) = (self.recorded_items(), BTreeMap::<_, Vec<_>>::new());
        all.extend(beside.into_iter().filter(|item| !self.ledger.record().objects.contains_key(&item.key)));
        for item in all {
            items.entry(item.entry.kind).or_default().push(item);
        }
        Ok(Inventory { engine: self, items })
    }
}

/// A promotion adds a digest to each tag, which is no difference. The digests that ran are compared apart.
fn drop_digests(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_digests),
        Value::Object(fields) => {
            if let Some(Value::String(image)) = fields.get_mut("image") {
                image.truncate(image.find("@sha256:").unwrap_or(image.len()));
            }
            fields.values_mut().for_each(drop_digests);
        }
        _ => {}
    }
}

/// Moves each object to the namespace of its namesake among `others`, where each side has only one of that name.
fn in_namespaces_of(
    objects: BTreeMap<ObjectKey, Value>,
    others: &BTreeMap<ObjectKey, Value>,
) -> BTreeMap<ObjectKey, Value> {
    let namespaces = |all: &BTreeMap<ObjectKey, Value>| {
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for key in all.keys() {
            by_name.entry(key.kind.named("", &key.name)).or_default().push(key.namespace.clone());
        }
        by_name
    };
    let (own, theirs) = (namespaces(&objects), namespaces(others));
    let moved = |(mut key, mut object): (ObjectKey, Value)| {
        let name = key.kind.named("", &key.name);
        if let (Some([_]), Some([namespace])) =
            (own.get(&name).map(Vec::as_slice), theirs.get(&name).map(Vec::as_slice))
            && *namespace != key.namespace
        {
            (object["metadata"]["namespace"], key.namespace) = (namespace.as_str().into(), namespace.clone());
        }
        (key, object)
    };
    objects.into_iter().map(moved).collect()
}

impl Inventory<'_> {
    /// The objects on the cluster, or the Compose services, that stand for it, each with its apiVersion.
    pub async fn members(&self, kind: Kind) -> Result<Vec<(ObjectKey, String)>, Failure> {
        let Some(items) = self.items.get(&kind) else { return Ok(Vec::new()) };
        self.engine.driver(kind)?.members(&self.engine.context(Purpose::Deploy, true), items).await
    }

    /// Those that it runs elsewhere than on a cluster.
    pub async fn images(&self) -> Result<BTreeSet<String>, Failure> {
        let (context, mut images) = (self.engine.context(Purpose::Deploy, true), BTreeSet::new());
        for (kind, items) in &self.items {
            images.extend(self.engine.driver(*kind)?.images(&context, items).await?);
        }
        Ok(images)
    }

    /// Runs its tests, or those with these names, up to the first that fails.
    pub async fn test(&self, names: &[String]) -> Result<(), Failure> {
        let (context, mut count) = (self.engine.context(Purpose::Deploy, false), 0);
        for (kind, items) in &self.items {
            let passed = self.engine.driver(*kind)?.test(&context, items, names).await;
            self.engine.unlock().await;
            count += passed?;
        }
        if count == 0 && !names.is_empty() {
            let cause = format!("there is no test {}", text::list(names));
            return Err(Failure::new(Code::NotFound, cause, "`helm get hooks` lists a release's tests"));
        }
        context.reporter.note(if count == 0 {
            "there is no test to run".into()
        } else {
            format!("{} passed", text::count(count, "test"))
        });
        Ok(())
    }

    pub fn engine(&self) -> &Engine {
        self.engine
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.items.contains_key(&kind)
    }

    /// As [`crate::Driver::bake`].
    pub async fn bake(
        &self,
        since: jiff::Timestamp,
        length: std::time::Duration,
        meanwhile: Shared<LocalBoxFuture<'_, ()>>,
    ) -> Result<(), Failure> {
        let context = self.engine.context(Purpose::Deploy, true);
        for (kind, items) in &self.items {
            self.engine.driver(*kind)?.bake(&context, items, (since, length), meanwhile.clone()).await?;
        }
        Ok(())
    }

    /// Reports how the rest is, and with `explain`, why. True if it is well.
    pub async fn inspect(&self, explain: bool) -> Result<bool, Failure> {
        let (context, mut is_well) = (self.engine.context(Purpose::Deploy, true), true);
        for (kind, items) in &self.items {
            is_well &= self.engine.driver(*kind)?.inspect(&context, items, explain).await?;
        }
        Ok(is_well)
    }
}
