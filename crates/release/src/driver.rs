use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    rc::Rc,
    time::Duration,
};

use ashore_engine::{
    Candidates, Context, DeleteReason, Driver, Entry, Fate, IfGuarded, Kind, Named, Order, Part, Removal, Rotations,
    Unit, side_by_side,
};
use ashore_helm::{Hook, Release, Status};
use ashore_observe::Session;
use ashore_report::{Code, Event, Failure, Finding, Health, ObjectKey, ObjectReport, Reporter, Severity};
use ashore_system::actor;
use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use crate::{
    hooks::Hooks,
    leftovers::KEEP_IT,
    store::{Recent, Stored},
    target::{API_VERSION, ReleaseTarget},
    uninstall_order::{self, Uninstall},
    unit::{ReleaseUnit, SavedRelease, Shared, Source},
};
use ashore_deploy::{
    Destination, Objects, diff,
    gitops::write_policy::WritePolicy,
    lock::{Lock, Locked},
    objects::keep_rotated,
    prune,
};

pub struct Releases {
    destination: Rc<Destination>,
    shared: Shared,
    /// Whether the run is about one release and nothing else.
    is_lone: bool,
    /// Those that a source has named, since a helmfile has hooks of its own.
    named: RefCell<HashMap<ObjectKey, Release>>,
    /// The history of each that may be uninstalled, as it was when its fate was decided.
    histories: RefCell<HashMap<ObjectKey, Recent>>,
}

impl Releases {
    /// It shares a run with the driver of `objects`, whose plans its own take into account.
    pub fn new(objects: &Objects, is_lone: bool) -> Self {
        let Objects { destination, earlier, declared } = objects;
        let shared = Shared { earlier: earlier.clone(), declared: declared.clone(), deployed: Rc::default() };
        Self {
            destination: destination.clone(),
            shared,
            is_lone,
            named: RefCell::default(),
            histories: RefCell::default(),
        }
    }

    pub fn unit(&self, release: Release) -> Box<dyn Unit> {
        self.unit_of(ReleaseTarget::new(&self.destination, release, self.is_lone), Source::Recipe)
    }

    /// The same release, for a delete or a look.
    pub fn named(&self, release: Release) -> Named {
        let release = release.placed(&self.destination.home);
        let (key, entry) =
            (release.key(), Entry { kind: Kind::Release, api_version: API_VERSION.into(), ..Entry::default() });
        self.named.borrow_mut().insert(key.clone(), release);
        Named { key, entry }
    }

    /// For one that a deploy removes, in its turn among the units.
    pub fn unwanted(&self, release: Release) -> Named {
        let named = self.named(release);
        self.target(&named.key).take_place_in_report();
        named
    }

    fn unit_of(&self, target: ReleaseTarget, source: Source) -> Box<dyn Unit> {
        let order = target.order();
        self.unit_in_order(target, source, order)
    }

    fn unit_in_order(&self, target: ReleaseTarget, source: Source, order: Option<Order>) -> Box<dyn Unit> {
        target.take_place_in_report();
        Box::new(ReleaseUnit::new(target, self.shared.clone(), source, order))
    }

    fn target(&self, key: &ObjectKey) -> ReleaseTarget {
        let release = self.named.borrow().get(key).cloned().unwrap_or_else(|| Release::stored(key));
        ReleaseTarget::new(&self.destination, release, self.is_lone)
    }

    /// The revision that has this content: the very one if it is still kept, or else one like it.
    async fn revision(&self, part: &Part) -> Result<(ReleaseTarget, Stored), Failure> {
        let damaged =
            || Failure::new(Code::RecordUnreadable, "a revision has a release with no name", "name another revision");
        let (key, content) = part.key.as_ref().zip(part.content.as_ref()).ok_or_else(damaged)?;
        let target = ReleaseTarget::new(&self.destination, Release::stored(key), self.is_lone);
        let mut alike = target.store()?.all().await?;
        alike.retain(|kept| kept.has_digest(&content.digest));
        alike.sort_by_key(|kept| (Some(kept.number()) == content.revision, kept.status().is_good()));
        let stored = alike.pop().ok_or_else(|| {
            let cause =
                format!("{} no longer keeps its revision {}", target.release, content.revision.unwrap_or_default());
            Finding::new(Code::NotFound, cause, "name another revision, or deploy the source of that time").on(key)
        })?;
        Ok((target, stored))
    }
}

impl ReleaseTarget {
    fn failure(&self, recent: &Recent, last: &Stored) -> Finding {
        let way_back = recent.last_good().map(|_| format!(", or run: {}", self.hint("rollback", "rollback", None)));
        let cause = format!("revision {} of {} has failed", last.number(), self.release);
        let fix = format!("correct it and deploy again{}", way_back.unwrap_or_default());
        let causes = last.marks.iter().flat_map(|marks| &marks.findings).map(|finding| &finding.cause);
        Finding::new(Code::ReleaseFailed, cause, fix).quoting([&last.revision.info.description]).quoting(causes)
    }

    /// How many test hooks have passed. How each went is stored, as `helm status` shows it.
    async fn test(&self, context: &Context<'_>, names: &[String]) -> Result<usize, Failure> {
        let own = self.context(context);
        let mut recent = context.stop.or(self.recent_at_rest(&own)).await?;
        let last = recent.revisions.last_mut().filter(|last| last.status().is_installed());
        let last = last.ok_or_else(|| Failure::new(Code::NotFound, self.absence(), "deploy it first"))?;
        self.report(&context.reporter, Some(last));
        let mut fresh = last.revision.clone();
        fresh.hooks.iter_mut().for_each(|hook| hook.last_run = Default::default());
        let mut tests = Hooks::of(self, &fresh, ashore_helm::Event::Test, &Default::default());
        let is_a_test = |kind: &str| matches!(kind, "Pod" | "Job");
        tests.retain(|hook| names.is_empty() || names.contains(&hook.name) || !is_a_test(&hook.kind));
        let count = tests.iter().filter(|hook| is_a_test(&hook.kind)).count();
        if count == 0 {
            return Ok(0);
        }
        self.lock(&own).await?;
        let result = tests.run_and_clean_up(self, &own).await;
        tests.note_in(&mut last.revision);
        result.and(context.stop.or(self.store()?.save(last)).await).map(|()| count)
    }
}

#[async_trait(?Send)]
impl Driver for Releases {
    fn kind(&self) -> Kind {
        Kind::Release
    }

    async fn lock(
        &self,
        release: &ObjectKey,
        patience: Duration,
        reporter: &Reporter,
    ) -> Result<Option<Box<dyn ashore_engine::Lock>>, Failure> {
        let session = Session { reporter: reporter.clone(), ..self.destination.session.clone() };
        let lock =
            Lock::acquire(&session, &Locked::release(&Release::stored(release)), &actor::who(), patience).await?;
        Ok(lock.map(|lock| Box::new(lock) as _))
    }

    async fn unit_of_revision(
        &self,
        context: &Context<'_>,
        part: &Part,
        _: Vec<Value>,
        rotations: &Rotations,
        moved: &HashSet<ObjectKey>,
    ) -> Result<Box<dyn Unit>, Failure> {
        let (target, mut stored) = self.revision(part).await?;
        let mut documents: Vec<_> = stored.revision.manifest.split("\n---\n").map(str::to_owned).collect();
        let may_change =
            |document: &str| document.contains("Secret") || moved.iter().any(|key| document.contains(&key.name));
        for document in documents.iter_mut().filter(|document| may_change(document)) {
            let mut objects = target.resolve(target.read(document.clone(), &Default::default())).await?.objects;
            let [object] = objects.as_mut_slice() else { continue };
            if moved.contains(object.key()) {
                document.clear();
            } else if let Some(warning) = keep_rotated(rotations, &mut object.manifest.body) {
                *document = format!("# With its rotated values\n{}", object.body());
                context.reporter.found([warning]);
            }
        }
        stored.revision.manifest = documents.join("\n---\n");
        Ok(self.unit_in_order(target, Source::Revision(stored.into()), part.order.clone()))
    }

    async fn unit_of_saved_plan(&self, _: &Context<'_>, saved: Value) -> Result<Box<dyn Unit>, Failure> {
        let damaged =
            |_| Failure::new(Code::UnreadableSource, "the plan is damaged", "make it again with ashore plan --out");
        let SavedRelease { release, rendered } = serde_json::from_str(&saved.to_string()).map_err(damaged)?;
        Ok(self.unit_of(
            ReleaseTarget::new(&self.destination, release, self.is_lone),
            rendered.map_or(Source::Recipe, Source::Rendered),
        ))
    }

    async fn objects(&self, _: &Context<'_>, part: &Part, _: Vec<Value>) -> Result<Vec<Value>, Failure> {
        let (target, stored) = self.revision(part).await?;
        // A test's name may be random.
        let hooks = stored.revision.hooks.iter().filter(|hook| hook.events != [ashore_helm::Event::Test]);
        let text = hooks.map(Hook::document).chain(["\n---\n".into(), stored.revision.manifest.clone()]).collect();
        let resolved = target.resolve(target.read(text, &Default::default())).await?;
        let manifests = resolved.objects.iter().map(|object| &object.manifest).chain(&resolved.unknown);
        Ok(manifests.map(|manifest| diff::visible(&manifest.body)).collect())
    }

    async fn removals(&self, context: &Context<'_>, candidates: Candidates<'_>) -> Result<Vec<Removal>, Failure> {
        let declared = self.shared.declared.borrow().clone();
        if let Some(target) = candidates.unit.map(|release| self.target(release)) {
            let mut members = prune::removals(&target.context(context), &target.owner(), candidates, &declared).await?;
            for member in members.iter_mut().filter(|member| member.goes()) {
                member.if_guarded = IfGuarded::Refuses(KEEP_IT);
                if member.key.is("apiextensions.k8s.io", "CustomResourceDefinition") {
                    member.fate = Fate::Disown("a CRD is never pruned from a release".into());
                }
            }
            return Ok(members);
        }
        let removal = async |Named { key, .. }: &Named| {
            let target = self.target(key);
            let (removal, recent) = target.removal(&target.context(context), &candidates, &declared).await?;
            self.histories.borrow_mut().insert(key.clone(), recent);
            Ok(removal)
        };
        stream::iter(&candidates.items).map(removal).buffered(context.units_at_once()).try_collect().await
    }

    async fn remove(
        &self,
        context: &Context<'_>,
        removals: &[&Removal],
        reason: DeleteReason,
        gone: &dyn for<'k> Fn(&'k ObjectKey),
    ) -> Result<Vec<Finding>, Failure> {
        if let Some(release) = removals.first().and_then(|member| member.unit.as_ref()) {
            let (target, deployed) = (self.target(release), self.shared.deployed.borrow().get(release).copied());
            if let Some(number) =
                deployed.filter(|_| !context.is_preview && removals.iter().any(|member| member.goes()))
            {
                target.store()?.check_is_last(number).await?;
            }
            return target.context(context).remove(removals, reason, gone).await;
        }
        let due = removals.iter().rev().map(|removal| Uninstall {
            target: self.target(&removal.key),
            removal,
            recent: self.histories.borrow_mut().remove(&removal.key),
        });
        for group in uninstall_order::groups(due.collect(), context.is_preview) {
            let lingering = RefCell::new(Vec::new());
            group.iter().for_each(|own| own.target.take_place_in_report());
            let remove = async |own: &Uninstall| {
                let found = own.carry_out(context, gone).await?;
                lingering.borrow_mut().extend(found);
                Ok(())
            };
            side_by_side(&group, context.units_at_once(), remove).await?;
            if !lingering.borrow().is_empty() {
                return Ok(lingering.take());
            }
        }
        Ok(Vec::new())
    }

    async fn store_former_members(
        &self,
        context: &Context<'_>,
        release: &ObjectKey,
        left: Vec<Named>,
    ) -> Result<(), Failure> {
        let (target, deployed) = (self.target(release), self.shared.deployed.borrow().get(release).copied());
        let mut recent = target.store()?.recent().await?;
        let Some(last) = recent.revisions.last_mut().filter(|last| Some(last.number()) == deployed) else {
            return Ok(());
        };
        if last.unpruned.is_empty() && last.marks.as_ref().map_or(&[][..], |marks| &marks.kept) == left {
            return Ok(());
        }
        target.lock(&target.context(context)).await?;
        last.unpruned.clear();
        last.marks_mut().kept = left;
        target.store()?.save(last).await
    }

    /// The objects of the last revision, and the hooks that it failed by. Its Jobs may rightly be gone.
    async fn members(&self, context: &Context<'_>, items: &[Named]) -> Result<Vec<(ObjectKey, String)>, Failure> {
        let members_of = async |item: &Named| {
            let (target, mut members) = (self.target(&item.key), Vec::new());
            let recent = context.stop.or(target.store()?.recent()).await?;
            let manifest = recent.in_effect().last().map(|last| last.revision.manifest.clone()).unwrap_or_default();
            let objects = target.resolve(target.read(manifest, &Default::default())).await?.objects;
            let lasting = objects.iter().filter(|object| object.body()["spec"]["ttlSecondsAfterFinished"].is_null());
            let lasting = lasting.filter(|object| !WritePolicy::in_release(object.key(), object.body()).is_never());
            members.extend(lasting.map(|object| (object.key().clone(), object.resource.api_version.clone())));
            if let Some(last) = recent.in_effect().last().filter(|last| !last.status().is_good()) {
                members.extend(context.stop.or(Hooks::failed_objects(&target, &last.revision)).await?);
            }
            Ok(members)
        };
        stream::iter(items).map(members_of).buffered(context.units_at_once()).try_concat().await
    }

    async fn inspect(&self, context: &Context<'_>, items: &[Named], explain: bool) -> Result<bool, Failure> {
        let (reporter, mut is_well) = (&context.reporter, true);
        let read = async |item: &Named| {
            let target = self.target(&item.key);
            context.stop.or(target.store()?.recent()).await.map(|recent| (target, recent))
        };
        let mut histories = stream::iter(items).map(read).buffered(context.units_at_once());
        while let Some((target, recent)) = histories.try_next().await? {
            let key = target.release.key();
            target.report(reporter, recent.last());
            reporter.found(target.pending(&recent).map(|found| found.with_severity(Severity::Warning)));
            let (reason, finding) = match recent.in_effect().last() {
                None => ("NotFound", Finding::new(Code::NotFound, target.absence(), "deploy it again")),
                Some(last) if last.status() == Status::Failed => ("Failed", target.failure(&recent, last)),
                Some(_) => continue,
            };
            let report = ObjectReport::new(&key, API_VERSION);
            reporter.emit(Event::Observed(ObjectReport {
                health: Health::Unhealthy,
                reason: Some(reason.into()),
                ..report
            }));
            reporter.found(explain.then(|| finding.on(&key)));
            is_well = false;
        }
        Ok(is_well)
    }

    async fn test(&self, context: &Context<'_>, items: &[Named], names: &[String]) -> Result<usize, Failure> {
        let mut count = 0;
        for target in items.iter().map(|item| self.target(&item.key)) {
            count += target.test(context, names).await?;
        }
        Ok(count)
    }
}
