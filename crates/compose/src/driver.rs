use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    rc::Rc,
    time::Duration,
};

use ashore_engine::{
    Candidates, Context, DeleteReason, Driver, Entry, Fate, Kind, Lock, Named, Part, Removal, Rotations, Unit,
};
use ashore_report::{Code, Event, Failure, Finding, ObjectKey, ObjectReport, Reporter};
use async_trait::async_trait;
use futures::future::{LocalBoxFuture, Shared, try_join_all};
use jiff::Timestamp;
use serde_json::Value;

use crate::{
    client::ProjectClient,
    docker::{host::Host, lock::LockTarget, volume_store::HostLock},
    health::{inspect::Inspector, state::Standard},
    options::Options,
    orphans::AllOrphans,
    owner,
    project::{
        API_VERSION, Project, grants, local_input::LocalInput, project_key, secrets, snapshot::Snapshot,
        state::ProjectState,
    },
    serving::{self, Proofs},
    teardown,
    unit::ProjectUnit,
};

const ELSEWHERE: &str = "it is on another Docker engine";

pub struct Projects {
    host: Rc<Host>,
    options: Options,
    /// Those that a source has named, or that a removal has been planned for.
    known: RefCell<HashMap<ObjectKey, Rc<Project>>>,
    orphans: AllOrphans,
    proofs: Proofs,
}

impl Projects {
    pub fn new(host: Rc<Host>, options: Options) -> Self {
        Self { host, options, known: RefCell::default(), orphans: AllOrphans::default(), proofs: Proofs::default() }
    }

    pub fn unit(&self, project: Project) -> Box<dyn Unit> {
        LocalInput::named_by(&project.config).iter().for_each(LocalInput::note_as_a_source);
        Box::new(ProjectUnit::new(
            self.host.clone(),
            self.options,
            project,
            None,
            self.orphans.clone(),
            self.proofs.clone(),
        ))
    }

    /// The same project, for a delete or a look.
    pub fn named(&self, project: Project) -> Named {
        let key = project_key(&project.name);
        let services = project.services.iter().map(|service| service.name.clone()).collect();
        self.known.borrow_mut().insert(key.clone(), project.into());
        Named {
            key,
            entry: Entry { kind: Kind::Project, api_version: API_VERSION.into(), services, ..Entry::default() },
        }
    }

    fn client<'a>(&'a self, project: &'a Project, context: &'a Context<'_>) -> ProjectClient<'a> {
        ProjectClient::new(project, &self.host.docker, &context.reporter)
    }

    /// Fails if it is of another Docker engine.
    async fn read_snapshot(&self, context: &Context<'_>, document: Option<Value>) -> Result<Snapshot, Failure> {
        let snapshot = Snapshot::read(document)?;
        if self.host.is_other_than(Some(&snapshot.engine), context.stop).await? {
            let cause = format!(
                "project {} is on another Docker engine than that of context {}",
                snapshot.name,
                self.host.context().await
            );
            return Err(Failure::usage(cause, "point DOCKER_HOST or the docker context at its engine"));
        }
        Ok(snapshot)
    }

    /// From its files if they were given, and else as it was last deployed. `None` if it cannot be seen from here.
    async fn to_inspect(
        &self,
        context: &Context<'_>,
        Named { key, entry }: &Named,
    ) -> Result<Option<Rc<Project>>, Failure> {
        let known = self.known.borrow().get(key).cloned();
        let with_state = |project: Rc<Project>| {
            project.passed_over.replace(ProjectState::recorded(context, key).passed_over.into_keys().collect());
            project
        };
        let why = match self.host.is_other_than(entry.uid.as_deref(), context.stop).await {
            // Whoever asks about an app on a cluster may have no Docker at all.
            Err(failure) if known.is_none() && failure.findings.iter().all(Finding::is_about_the_connection) => {
                "its Docker engine cannot be reached"
            }
            Err(failure) => return Err(failure),
            Ok(true) => ELSEWHERE,
            Ok(false) if known.is_some() => {
                Snapshot::last_known(context, key).await;
                return Ok(known.map(with_state));
            }
            Ok(false) => match context.last_known(key).await?.pop() {
                Some(document) => {
                    let project = Project::from_snapshot(Snapshot::read(Some(document))?, &context.reporter).await?;
                    return Ok(Some(with_state(project.into())));
                }
                None => "the record does not know its services",
            },
        };
        context
            .reporter
            .emit(Event::Observed(ObjectReport { message: Some(why.into()), ..ObjectReport::new(key, API_VERSION) }));
        Ok(None)
    }
}

#[async_trait(?Send)]
impl Driver for Projects {
    fn kind(&self) -> Kind {
        Kind::Project
    }

    async fn lock(
        &self,
        project: &ObjectKey,
        patience: Duration,
        reporter: &Reporter,
    ) -> Result<Option<Box<dyn Lock>>, Failure> {
        let guard = self.host.lock(&LockTarget::Project(project.name.clone()), patience, reporter).await?;
        Ok(Some(Box::new(HostLock(guard))))
    }

    async fn unit_of_revision(
        &self,
        context: &Context<'_>,
        part: &Part,
        mut documents: Vec<Value>,
        rotations: &Rotations,
        _: &HashSet<ObjectKey>,
    ) -> Result<Box<dyn Unit>, Failure> {
        let mut snapshot = self.read_snapshot(context, documents.pop()).await?.pin(&self.host.docker).await?;
        let warnings = snapshot.keep_rotated(rotations);
        let digest = part.content.as_ref().filter(|_| warnings.is_empty()).map(|content| content.digest.clone());
        let project = Project::from_snapshot(snapshot, &context.reporter).await?;
        context.reporter.found(warnings);
        Ok(Box::new(ProjectUnit::new(
            self.host.clone(),
            self.options,
            project,
            digest,
            self.orphans.clone(),
            self.proofs.clone(),
        )))
    }

    async fn unit_of_saved_plan(&self, context: &Context<'_>, saved: Value) -> Result<Box<dyn Unit>, Failure> {
        Ok(self.unit(Project::from_snapshot(self.read_snapshot(context, Some(saved)).await?, &context.reporter).await?))
    }

    async fn objects(&self, context: &Context<'_>, _: &Part, mut documents: Vec<Value>) -> Result<Vec<Value>, Failure> {
        let snapshot = Snapshot::read(documents.pop())?;
        // A diff shows each variable, so short values are masked too.
        for value in &snapshot.private {
            secrets::register_secret(value, &context.reporter);
        }
        Ok(snapshot.objects())
    }

    async fn removals(&self, context: &Context<'_>, candidates: Candidates<'_>) -> Result<Vec<Removal>, Failure> {
        if let Some(project) = candidates.unit {
            let orphans = self.orphans.borrow().get(project).cloned();
            return Ok(orphans
                .iter()
                .flat_map(|own| candidates.items.iter().map(|item| own.removal(&item.key)))
                .collect());
        }
        let mut removals = Vec::new();
        for Named { key, entry } in candidates.items {
            let is_named = self.known.borrow().contains_key(&key);
            let why = match self.host.is_other_than(entry.uid.as_deref(), context.stop).await {
                // A deploy that has no Compose step any more must not need Docker.
                Err(failure)
                    if candidates.is_by_record
                        && !is_named
                        && failure.findings.iter().all(|found| found.code == Code::Unreachable) =>
                {
                    Some("its Docker engine cannot be reached")
                }
                is_other => is_other?.then_some(ELSEWHERE),
            };
            if let Some(why) = why {
                removals.push(Removal::new(Kind::Project, &key, API_VERSION, Fate::Keep(why.into())));
                continue;
            }
            if let Some(own) = context.stack().filter(|_| candidates.is_by_record)
                && let Some(other) = owner::of(&self.host.docker, &key.name).await.filter(|app| *app != own)
            {
                removals.push(Removal::new(
                    Kind::Project,
                    &key,
                    API_VERSION,
                    Fate::Disown(format!("it belongs to {other}")),
                ));
                continue;
            }
            let by_name = || Project::by_name(&key.name, entry.services).into();
            let project = self.known.borrow_mut().entry(key.clone()).or_insert_with(by_name).clone();
            removals.push(teardown::plan_removal(self.client(&project, context)).await?);
        }
        Ok(removals)
    }

    async fn remove(
        &self,
        context: &Context<'_>,
        removals: &[&Removal],
        _: DeleteReason,
        gone: &dyn for<'k> Fn(&'k ObjectKey),
    ) -> Result<Vec<Finding>, Failure> {
        if let Some(key) = removals.first().and_then(|service| service.unit.as_ref()) {
            let (project, orphans) = (Project::by_name(&key.name, Vec::new()), self.orphans.borrow().get(key).cloned());
            if let Some(orphans) = orphans {
                orphans.remove(self.client(&project, context), removals, context.is_preview, context.timeout).await?;
            }
            return Ok(Vec::new());
        }
        for removal in removals.iter().rev() {
            let Some(project) = self.known.borrow().get(&removal.key).filter(|_| removal.goes()).cloned() else {
                context.reporter.emit(Event::Acted(removal.report()));
                continue;
            };
            teardown::take_down(
                self.client(&project, context),
                removal.takes_data,
                context.is_preview,
                context.timeout,
            )
            .await?;
            if !context.is_preview {
                gone(&removal.key);
            }
        }
        Ok(Vec::new())
    }

    async fn prove(&self, context: &Context<'_>) -> Result<(), Failure> {
        self.proofs.prove(context, &self.host, self.options.settle).await
    }

    async fn bake(
        &self,
        context: &Context<'_>,
        items: &[Named],
        since_and_length: (Timestamp, Duration),
        meanwhile: Shared<LocalBoxFuture<'_, ()>>,
    ) -> Result<(), Failure> {
        let bake = async |item| {
            let Some(project) = self.to_inspect(context, item).await? else { return Ok(()) };
            let client = self.client(&project, context);
            serving::bake(client, &context.serving, self.options.settle, since_and_length, meanwhile.clone()).await
        };
        try_join_all(items.iter().map(bake)).await.map(drop)
    }

    /// The services. Their secrets are masked from now on.
    async fn members(&self, context: &Context<'_>, items: &[Named]) -> Result<Vec<(ObjectKey, String)>, Failure> {
        let mut members = Vec::new();
        for item in items {
            if let Some(project) = self.to_inspect(context, item).await? {
                grants::register_container_secrets(self.client(&project, context)).await?;
                members.extend(project.services.iter().map(|service| (project.key(&service.name), API_VERSION.into())));
            }
        }
        Ok(members)
    }

    async fn images(&self, context: &Context<'_>, items: &[Named]) -> Result<Vec<String>, Failure> {
        let mut images = Vec::new();
        for Named { key, entry } in items {
            if !self.host.is_other_than(entry.uid.as_deref(), context.stop).await? {
                let project = Project::by_name(&key.name, Vec::new());
                let containers = self.client(&project, context).containers(None).await?;
                images.extend(containers.iter().filter(|own| !own.is_stopped()).map(|own| own.image().to_owned()));
            }
        }
        Ok(images)
    }

    async fn inspect(&self, context: &Context<'_>, items: &[Named], explain: bool) -> Result<bool, Failure> {
        let mut is_well = true;
        for item in items {
            if let Some(project) = self.to_inspect(context, item).await? {
                let was_killed = context.is_unaccounted_for(&item.key)
                    && !self.host.is_locked(&LockTarget::Project(project.name.clone())).await;
                let standard = Standard { settle: self.options.settle, watched_since: None };
                let inspector = Inspector { client: self.client(&project, context), standard };
                is_well &= inspector.inspect(explain, was_killed).await?;
            }
        }
        Ok(is_well)
    }
}
