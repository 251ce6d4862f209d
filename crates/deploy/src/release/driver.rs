use std::{cell::RefCell, collections::HashMap, rc::Rc};

use ashore_engine::{Context, Driver, Entry, Fate, Kind, Manner, Named, Part, Removal, Survey, Unit};
use ashore_helm::{Release, Status};
use ashore_report::{Code, Event, Failure, Finding, Health, ObjectKey, ObjectReport, Severity};
use async_trait::async_trait;
use serde_json::Value;

use super::{
    hooks::Hooks,
    pending::Hold,
    site::{API_VERSION, Site},
    store::{Recent, Stored},
    uninstall::Installed,
    unit::{Frozen, ReleaseUnit, Source},
};
use crate::{Destination, diff, gitops::write_policy::WritePolicy, plan::Earlier};

pub struct Releases {
    destination: Rc<Destination>,
    earlier: Earlier,
    /// Whether the run is about one release and nothing else.
    is_lone: bool,
    /// Those that a source has named, since a helmfile has hooks of its own.
    named: RefCell<HashMap<ObjectKey, Release>>,
    surveyed: RefCell<HashMap<ObjectKey, Installed>>,
}

impl Releases {
    pub(crate) fn new(destination: Rc<Destination>, earlier: Earlier, is_lone: bool) -> Self {
        Self { destination, earlier, is_lone, named: RefCell::default(), surveyed: RefCell::default() }
    }

    pub fn unit(&self, release: Release) -> Box<dyn Unit> {
        self.unit_of(Site::new(&self.destination, release, self.is_lone), Source::Recipe)
    }

    /// The same release, for a delete or a look.
    pub fn named(&self, release: Release) -> Named {
        let release = release.placed(&self.destination.home);
        let (key, entry) =
            (release.key(), Entry { kind: Kind::Release, api_version: API_VERSION.into(), ..Entry::default() });
        self.named.borrow_mut().insert(key.clone(), release);
        Named { key, entry }
    }

    fn unit_of(&self, site: Site, source: Source) -> Box<dyn Unit> {
        Box::new(ReleaseUnit::new(site, self.earlier.clone(), source))
    }

    fn site(&self, key: &ObjectKey) -> Site {
        let release = self.named.borrow().get(key).cloned().unwrap_or_else(|| Release::stored(key));
        Site::new(&self.destination, release, self.is_lone)
    }

    /// The revision that has this content: the very one if it is still kept, or else one like it.
    async fn revision(&self, part: &Part) -> Result<(Site, Stored), Failure> {
        let damaged =
            || Failure::new(Code::RecordUnreadable, "a revision has a release with no name", "name another revision");
        let (key, content) = part.key.as_ref().zip(part.content.as_ref()).ok_or_else(damaged)?;
        let site = Site::new(&self.destination, Release::stored(key), self.is_lone);
        let mut alike = site.store()?.all().await?;
        alike.retain(|kept| content.digest.starts_with(&kept.digest()));
        alike.sort_by_key(|kept| (Some(kept.number()) == content.revision, kept.status().is_good()));
        let stored = alike.pop().ok_or_else(|| {
            let cause =
                format!("{} no longer keeps its revision {}", site.release, content.revision.unwrap_or_default());
            Failure::new(Code::NotFound, cause, "name another revision, or deploy the source of that time")
        })?;
        Ok((site, stored))
    }
}

impl Site {
    fn absence(&self) -> String {
        format!("there is no {} in namespace {}", self.release, self.release.namespace)
    }

    fn failure(&self, recent: &Recent, last: &Stored) -> Finding {
        let way_back = recent.last_good().map(|_| format!(", or run: {}", self.hint("rollback", "rollback", None)));
        let cause = format!("revision {} of {} has failed", last.number(), self.release);
        let fix = format!("correct it and deploy again{}", way_back.unwrap_or_default());
        Finding::new(Code::ReleaseFailed, cause, fix).quoting([&last.revision.info.description])
    }

    /// How many test hooks have passed. How each went is stored, as `helm status` shows it.
    async fn test(&self, context: &Context<'_>, names: &[String], hold: &mut Hold) -> Result<usize, Failure> {
        let own = self.context(context);
        let mut recent = context.stop.or(self.recent_at_rest(&own, hold)).await?;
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
        hold.take(self, &own).await?;
        let result = tests.run_and_tidy(self, &own).await;
        tests.note_in(&mut last.revision);
        result.and(context.stop.or(self.store()?.save(last)).await).map(|()| count)
    }
}

#[async_trait(?Send)]
impl Driver for Releases {
    fn kind(&self) -> Kind {
        Kind::Release
    }

    async fn revive(&self, _: &Context<'_>, part: &Part, _: Vec<Value>) -> Result<Box<dyn Unit>, Failure> {
        let (site, stored) = self.revision(part).await?;
        Ok(self.unit_of(site, Source::Revision(stored.into())))
    }

    async fn thaw(&self, _: &Context<'_>, frozen: Value) -> Result<Box<dyn Unit>, Failure> {
        let damaged =
            |_| Failure::new(Code::UnreadableSource, "the plan is damaged", "make it again with ashore plan --out");
        let Frozen { release, rendered } = serde_json::from_str(&frozen.to_string()).map_err(damaged)?;
        Ok(self.unit_of(
            Site::new(&self.destination, release, self.is_lone),
            rendered.map_or(Source::Recipe, Source::Rendered),
        ))
    }

    async fn objects(&self, _: &Context<'_>, part: &Part, _: Vec<Value>) -> Result<Vec<Value>, Failure> {
        let (site, stored) = self.revision(part).await?;
        let resolved = site.resolve(site.read(stored.revision.manifest, &Default::default())).await?;
        let manifests = resolved.objects.iter().map(|object| &object.manifest).chain(&resolved.unknown);
        Ok(manifests.map(|manifest| diff::visible(&manifest.body)).collect())
    }

    async fn survey(&self, context: &Context<'_>, survey: Survey<'_>) -> Result<Vec<Removal>, Failure> {
        let mut removals = Vec::new();
        for Named { key, .. } in survey.items {
            let site = self.site(&key);
            let (removal, installed) = site.survey(&site.context(context), survey.is_by_record).await?;
            self.surveyed.borrow_mut().extend(installed.map(|installed| (key, installed)));
            removals.push(removal);
        }
        Ok(removals)
    }

    async fn remove(
        &self,
        context: &Context<'_>,
        removals: &[&Removal],
        _: Manner,
        gone: &dyn for<'k> Fn(&'k ObjectKey),
    ) -> Result<Vec<Finding>, Failure> {
        for removal in removals.iter().rev() {
            let (site, installed) = (self.site(&removal.key), self.surveyed.borrow_mut().remove(&removal.key));
            match (&removal.fate, installed) {
                (Fate::Delete, Some(installed)) => {
                    let lingering = site.remove(&site.context(context), installed).await?;
                    if !lingering.is_empty() {
                        return Ok(lingering);
                    }
                    (!context.is_preview).then(|| gone(&removal.key));
                }
                (Fate::Keep(_) | Fate::Disown(_), _) => context.reporter.emit(Event::Acted(removal.report())),
                _ => {
                    context.reporter.note(site.absence());
                    site.report(&context.reporter, None);
                }
            }
        }
        Ok(Vec::new())
    }

    /// The objects of the last revision, and the hooks that it failed by. Its Jobs may rightly be gone.
    async fn members(&self, context: &Context<'_>, items: &[Named]) -> Result<Vec<(ObjectKey, String)>, Failure> {
        let mut members = Vec::new();
        for site in items.iter().map(|item| self.site(&item.key)) {
            let recent = context.stop.or(site.store()?.recent()).await?;
            let manifest = recent.in_effect().last().map(|last| last.revision.manifest.clone()).unwrap_or_default();
            let objects = site.resolve(site.read(manifest, &Default::default())).await?.objects;
            let lasting = objects.iter().filter(|object| object.body()["spec"]["ttlSecondsAfterFinished"].is_null());
            let lasting = lasting.filter(|object| !WritePolicy::in_release(object.key(), object.body()).is_never());
            members.extend(lasting.map(|object| (object.key().clone(), object.resource.api_version.clone())));
            if let Some(last) = recent.in_effect().last().filter(|last| !last.status().is_good()) {
                members.extend(context.stop.or(Hooks::wreckage(&site, &last.revision)).await?);
            }
        }
        Ok(members)
    }

    async fn inspect(&self, context: &Context<'_>, items: &[Named], explain: bool) -> Result<bool, Failure> {
        let (reporter, mut is_well) = (&context.reporter, true);
        for site in items.iter().map(|item| self.site(&item.key)) {
            let (recent, key) = (context.stop.or(site.store()?.recent()).await?, site.release.key());
            site.report(reporter, recent.last());
            reporter.found(site.pending(&recent).map(|found| found.with_severity(Severity::Warning)));
            let (reason, finding) = match recent.in_effect().last() {
                None => ("NotFound", Finding::new(Code::NotFound, site.absence(), "deploy it again")),
                Some(last) if last.status() == Status::Failed => ("Failed", site.failure(&recent, last)),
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
        for site in items.iter().map(|item| self.site(&item.key)) {
            let mut hold = Hold::NotYet;
            let passed = site.test(context, names, &mut hold).await;
            hold.free(&site.context(context)).await;
            count += passed?;
        }
        Ok(count)
    }
}
