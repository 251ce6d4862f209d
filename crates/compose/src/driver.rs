use std::{cell::RefCell, collections::HashMap, rc::Rc};

use ashore_engine::{Context, Driver, Entry, Fate, Kind, Manner, Named, Part, Removal, Survey, Unit};
use ashore_report::{Code, Event, Failure, Finding, ObjectKey, ObjectReport};
use async_trait::async_trait;
use serde_json::Value;

use crate::{
    client::ProjectClient,
    docker::{host::Host, lock::LockTarget},
    health::inspect::Inspector,
    options::Options,
    project::{API_VERSION, Project, grants, project_key, secrets, snapshot::Snapshot},
    teardown,
    unit::ProjectUnit,
};

const ELSEWHERE: &str = "it is on another Docker engine";

pub struct Projects {
    host: Rc<Host>,
    options: Options,
    /// Those that a source has named, or that a removal has been planned for.
    known: RefCell<HashMap<ObjectKey, Rc<Project>>>,
}

impl Projects {
    pub fn new(host: Rc<Host>, options: Options) -> Self {
        Self { host, options, known: RefCell::default() }
    }

    pub fn unit(&self, project: Project) -> Box<dyn Unit> {
        Box::new(ProjectUnit::new(self.host.clone(), self.options, project, None))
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
        let why = match self.host.is_other_than(entry.uid.as_deref(), context.stop).await {
            // Whoever asks about an app on a cluster may have no Docker at all.
            Err(failure) if known.is_none() && failure.findings.iter().all(Finding::is_about_the_connection) => {
                "its Docker engine cannot be reached"
            }
            Err(failure) => return Err(failure),
            Ok(true) => ELSEWHERE,
            Ok(false) if known.is_some() => {
                Snapshot::last_known(context, key).await;
                return Ok(known);
            }
            Ok(false) => match context.last_known(key).await?.pop() {
                Some(document) => {
                    return Ok(Some(
                        Project::from_snapshot(Snapshot::read(Some(document))?, &context.reporter).await?.into(),
                    ));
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

    async fn revive(
        &self,
        context: &Context<'_>,
        part: &Part,
        mut documents: Vec<Value>,
    ) -> Result<Box<dyn Unit>, Failure> {
        let project = Project::from_snapshot(
            self.read_snapshot(context, documents.pop()).await?.pin(&self.host.docker).await?,
            &context.reporter,
        )
        .await?;
        let digest = part.content.as_ref().map(|content| content.digest.clone());
        Ok(Box::new(ProjectUnit::new(self.host.clone(), self.options, project, digest)))
    }

    async fn thaw(&self, context: &Context<'_>, frozen: Value) -> Result<Box<dyn Unit>, Failure> {
        Ok(self
            .unit(Project::from_snapshot(self.read_snapshot(context, Some(frozen)).await?, &context.reporter).await?))
    }

    async fn objects(&self, context: &Context<'_>, _: &Part, mut documents: Vec<Value>) -> Result<Vec<Value>, Failure> {
        let snapshot = Snapshot::read(documents.pop())?;
        // A diff shows each variable, so short values are masked too.
        for value in &snapshot.private {
            secrets::register_secret(value, &context.reporter);
        }
        Ok(snapshot.objects())
    }

    async fn survey(&self, context: &Context<'_>, survey: Survey<'_>) -> Result<Vec<Removal>, Failure> {
        let mut removals = Vec::new();
        for Named { key, entry } in survey.items {
            let is_named = self.known.borrow().contains_key(&key);
            let why = match self.host.is_other_than(entry.uid.as_deref(), context.stop).await {
                // A deploy that has no Compose step any more must not need Docker.
                Err(failure)
                    if survey.is_by_record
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
        _: Manner,
        gone: &dyn for<'k> Fn(&'k ObjectKey),
    ) -> Result<Vec<Finding>, Failure> {
        for removal in removals.iter().rev() {
            let Some(project) = self.known.borrow().get(&removal.key).filter(|_| removal.goes()).cloned() else {
                context.reporter.emit(Event::Acted(removal.report()));
                continue;
            };
            let client = self.client(&project, context);
            if context.is_preview {
                teardown::take_down(client, removal.takes_data, true, context.timeout).await?;
                continue;
            }
            let lock_target = LockTarget::Project(project.name.clone());
            let lock = context.stop.or(self.host.lock(&lock_target, context.timeout, &context.reporter)).await?;
            let taken_down = teardown::take_down(client, removal.takes_data, false, context.timeout).await;
            lock.release().await;
            taken_down?;
            gone(&removal.key);
        }
        Ok(Vec::new())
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
                let inspector = Inspector {
                    client: self.client(&project, context),
                    settle: self.options.settle,
                    watched_since: self.options.watched_since,
                };
                is_well &= inspector.inspect(explain, was_killed).await?;
            }
        }
        Ok(is_well)
    }
}
