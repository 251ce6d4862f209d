//! From what a command is about to an engine with its drivers and its store.

use std::rc::Rc;

use ashore_compose::{Host, VolumeStore};
use ashore_deploy::{AppId, Destination, PreviewApp, Resolved, SecretStore};
use ashore_engine::{Deletion, Engine, Graph, Inventory, Kind, Named, Shape, Store, Work};
use ashore_observe::{Inspection, Session, Subjects};
use ashore_release::HelmHistory;
use ashore_report::{Event, Failure, Reporter};
use ashore_system::Stop;

use crate::{
    FleetStacks, HelmTarget, Source, Stack, drivers::Drivers, preview_deletion::PreviewDeletion, steps,
    validate::Prepared,
};

/// What a command is about.
pub enum Subject {
    Source(Source),
    Stack(Rc<Stack>),
    /// A stack whose environment has targets. Each is a deployment of its own.
    Fleet(Box<FleetStacks>),
    /// What `--app` names: an app, or else a Helm release.
    App,
    /// The Compose project that `--app` names, as its record has it.
    Project,
}

/// What a command may do with the record of a stack's environment.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum EnvironmentAccess {
    #[default]
    Read,
    Write,
    /// By `--claim-env`: this is the environment's place, whatever the record or the stack file suggests.
    Claim,
}

/// What the command line says, beside the subject.
#[derive(Clone)]
pub struct Setting {
    pub reporter: Reporter,
    pub stop: Stop,
    pub engine: ashore_engine::Options,
    pub cluster: ashore_deploy::Options,
    pub compose: ashore_compose::Options,
    pub host: Rc<Host>,
    pub app: Option<String>,
    pub namespace: Option<String>,
    pub context: Option<String>,
    pub has_a_kubeconfig: bool,
    pub access: EnvironmentAccess,
}

impl Setting {
    /// An engine that can read the record of the app, and run nothing.
    pub fn record_reader(&self, session: &Session) -> Engine {
        let store = Place::on_cluster(session.clone(), self.namespace.as_deref()).with_record(self).store;
        Engine::new(&self.reporter, &self.stop, self.engine.clone(), Vec::new(), store)
    }
}

/// A subject, and all that it takes to run it.
pub struct Deployment {
    pub engine: Engine,
    pub(crate) drivers: Drivers,
    pub(crate) setting: Setting,
    pub(crate) subject: Subject,
    pub(crate) prepared: Option<Prepared>,
    /// Those of a source of manifests.
    pub(crate) empty_files: Vec<String>,
}

/// Where a run is pointed, and what keeps its record.
pub(crate) struct Place {
    /// And the default namespace. Absent for a run on Docker alone.
    pub cluster: Option<(Session, String)>,
    pub store: Option<Box<dyn Store>>,
    /// Whether the record's Secrets are its store, so that its objects bear the app's labels.
    pub is_an_app: bool,
    pub is_one_release: bool,
}

impl Place {
    pub fn on_cluster(session: Session, namespace: Option<&str>) -> Self {
        let home = namespace.unwrap_or(session.cluster.default_namespace()).to_owned();
        Self { cluster: Some((session, home)), ..Self::on_docker() }
    }

    pub fn on_docker() -> Self {
        Self { cluster: None, store: None, is_an_app: false, is_one_release: false }
    }

    /// With the record of the app, if the setting names one.
    pub fn with_record(self, setting: &Setting) -> Self {
        let store = self.cluster.as_ref().zip(setting.app.clone()).map(|((session, home), name)| {
            let app = AppId { name, namespace: home.clone() };
            Box::new(SecretStore::new(session, app, &setting.cluster)) as _
        });
        Self { is_an_app: store.is_some(), store, ..self }
    }

    /// With the record of the project that the setting names.
    pub fn of_a_project(setting: &Setting) -> Self {
        Self { store: Some(Box::new(project_store(setting))), ..Self::on_docker() }
    }

    pub fn with_release(self) -> Self {
        Self { is_one_release: true, ..self }
    }
}

fn project_store(Setting { app, host, cluster, reporter, .. }: &Setting) -> VolumeStore {
    VolumeStore::of_project(app.as_deref().unwrap_or_default(), host.clone(), cluster.folder.clone(), reporter)
}

impl Deployment {
    /// For `plan` and `apply`. A stack is validated whole, and only then is anything reached.
    pub async fn to_deploy(
        subject: Subject,
        setting: Setting,
        connect: impl AsyncFn(Option<String>) -> Result<Session, Failure>,
    ) -> Result<Self, Failure> {
        let prepared =
            if let Subject::Stack(stack) = &subject { Some(setting.stop.or(stack.prepare()).await?) } else { None };
        Ok(Self { prepared, ..Self::open(subject, setting, connect).await? })
    }

    pub async fn open(
        mut subject: Subject,
        mut setting: Setting,
        connect: impl AsyncFn(Option<String>) -> Result<Session, Failure>,
    ) -> Result<Self, Failure> {
        let (context, namespace) = (setting.context.clone(), setting.namespace.clone());
        let on_cluster = async |HelmTarget { context, namespace }| {
            connect(context).await.map(|session| Place::on_cluster(session, namespace.as_deref()))
        };
        let of_helm = || HelmTarget::with_flags(&context, &namespace);
        let mut empty_files = Vec::new();
        let place = match &mut subject {
            Subject::Source(source @ (Source::Manifests(_) | Source::Resolved(_))) => {
                let session = connect(context.clone()).await?;
                if let Source::Manifests(manifests) = source {
                    let objects = std::mem::take(&mut manifests.objects);
                    empty_files.extend(manifests.empty_file_names());
                    *source = Source::Resolved(
                        Resolved::whole(&session, namespace.as_deref(), setting.app.is_some(), objects).await?,
                    );
                }
                let home =
                    if let Source::Resolved(resolved) = source { Some(resolved.namespace.as_str()) } else { None };
                Place::on_cluster(session, home).with_record(&setting)
            }
            Subject::Source(Source::Chart(_)) => on_cluster(of_helm()?).await?.with_release(),
            Subject::Source(source @ Source::Helmfile(..)) => {
                source.check_has_one_context()?;
                let pinned = if let Source::Helmfile(_, pinned) = source { pinned.clone() } else { None };
                let target = HelmTarget::with_flags(&pinned.or(context.clone()), &namespace)?;
                let place = on_cluster(target.clone()).await?;
                if let (Some((session, _)), None) = (&place.cluster, target.context) {
                    source.check_current_context(session.cluster.context())?;
                }
                place
            }
            Subject::Source(Source::Compose(project)) => {
                (setting.app, setting.cluster.folder) = (Some(project.name.clone()), project.directory().into());
                Place::of_a_project(&setting)
            }
            Subject::Stack(stack) => {
                (setting.app, setting.cluster.folder) = (Some(stack.name.clone()), stack.folder.join("."));
                setting.cluster.argocd |= stack.argocd;
                for (name, value) in stack.promoted_variables() {
                    setting.engine.inputs.vars.entry(name.clone()).or_insert_with(|| Some(value.clone()));
                }
                setting.host = stack.host.clone().unwrap_or(setting.host);
                if stack.is_on_a_cluster(&setting, &connect).await? {
                    let session = connect(stack.context.clone()).await?;
                    stack.check_helm_target(&session)?;
                    if let Some(lifetime) = stack.lifetime {
                        let namespace =
                            stack.namespace.as_deref().unwrap_or(session.cluster.default_namespace()).into();
                        setting.cluster.preview = Some(PreviewApp { name: stack.name.clone(), namespace, lifetime });
                        setting.cluster.create_namespace = true;
                    }
                    Place::on_cluster(session, stack.namespace.as_deref()).with_record(&setting)
                } else {
                    let store = stack.volume_store(stack.own_environment().as_ref(), &setting);
                    Place { store: stack.has_compose().then(|| Box::new(store) as _), ..Place::on_docker() }
                }
            }
            Subject::Fleet(stacks) => return Err(stacks.needs_a_target("this command")),
            Subject::Project => Place::of_a_project(&setting),
            Subject::App => {
                let (own, of_helm) =
                    (HelmTarget { context: context.clone(), namespace: namespace.clone() }, of_helm()?);
                // A release is looked for where Helm would look, and an app where kubectl would.
                let is_one_place = own == of_helm;
                match on_cluster(of_helm).await {
                    Err(_) if Self::is_a_project_meant(&setting).await => Place::of_a_project(&setting),
                    Err(failure) => return Err(failure),
                    Ok(place) => match Self::release_meant(&place, &setting).await {
                        Some(history) => {
                            subject = Subject::Source(Source::Chart(history.release().clone()));
                            Place { store: Some(Box::new(history)), ..place.with_release() }
                        }
                        None if is_one_place => place.with_record(&setting),
                        None => on_cluster(own).await?.with_record(&setting),
                    },
                }
            }
        };
        let needs_docker =
            place.cluster.is_none() && !matches!(&subject, Subject::Stack(stack) if !stack.has_compose());
        let deployment = Self { empty_files, ..Self::at(place, subject, setting, needs_docker).await? };
        deployment.check_environment().await?;
        Ok(deployment)
    }

    /// Only where no cluster is named, or could be: one that is down must not turn a command on a namesake in Docker.
    async fn is_a_project_meant(setting: &Setting) -> bool {
        let has_a_cluster = setting.context.is_some() || setting.namespace.is_some() || setting.has_a_kubeconfig;
        !has_a_cluster && setting.host.reach(&setting.stop).await.is_ok() && project_store(setting).exists().await
    }

    async fn release_meant(place: &Place, setting: &Setting) -> Option<HelmHistory> {
        let (session, home) = place.cluster.as_ref()?;
        HelmHistory::instead_of(session, &AppId { name: setting.app.clone()?, namespace: home.clone() }).await
    }

    /// It says where the run is pointed.
    pub(crate) async fn at(
        place: Place,
        subject: Subject,
        setting: Setting,
        needs_docker: bool,
    ) -> Result<Self, Failure> {
        let destination = place.cluster.map(|(session, home)| {
            let app =
                setting.app.clone().filter(|_| place.is_an_app).map(|name| AppId { name, namespace: home.clone() });
            Destination::new(session, setting.cluster.clone(), home, app)
        });
        let drivers = Drivers::new(destination, place.is_one_release, setting.host.clone(), setting.compose);
        let announce = |context: &str, namespace: &str| {
            setting.reporter.emit(Event::Target {
                context: context.into(),
                namespace: Some(namespace.into()),
                app: setting.app.clone(),
            });
        };
        if let Some(Destination { session, home, .. }) = drivers.destination() {
            announce(session.cluster.context(), home);
        } else if needs_docker {
            announce(drivers.host.context().await, "");
            drivers.host.reach(&setting.stop).await?;
        }
        let engine = Engine::new(&setting.reporter, &setting.stop, setting.engine.clone(), drivers.all(), place.store);
        Ok(Self { engine, drivers, setting, subject, prepared: None, empty_files: Vec::new() })
    }

    pub fn session(&self) -> Option<&Session> {
        self.drivers.destination().map(|destination| &destination.session)
    }

    pub fn host(&self) -> Rc<Host> {
        self.setting.host.clone()
    }

    /// Takes the subject's source, which can be run once.
    fn take_source(&mut self) -> Option<Source> {
        match std::mem::replace(&mut self.subject, Subject::App) {
            Subject::Source(source) => Some(source),
            other => {
                self.subject = other;
                None
            }
        }
    }

    /// The engine, and the graph to give it.
    pub fn graph(&mut self) -> Result<(&Engine, Graph<'_>), Failure> {
        let graph = match (self.take_source(), &self.subject, self.prepared.take()) {
            (Some(Source::Helmfile(releases, _)), ..) => self.drivers.graph_of_helmfile(releases)?,
            (Some(source), ..) => {
                Graph::in_order(Shape::Lone, vec![(String::new(), source.works(&self.drivers, None)?)])
            }
            (None, Subject::Stack(stack), Some(prepared)) => steps::graph(stack, &self.drivers, prepared)?,
            _ => Graph::lone(Work::Reviewed),
        };
        graph.empty_files.borrow_mut().extend(self.empty_files.iter().cloned());
        Ok((&self.engine, graph))
    }

    /// Deletes what a source names, or a whole app.
    pub async fn delete(&mut self, deletion: Deletion) -> Result<(), Failure> {
        match (self.take_source(), &self.subject) {
            (Some(source), _) => self.engine.delete_named(source.named(&self.drivers, None).await?, deletion).await,
            (None, Subject::Stack(stack)) => {
                let beside = self.setting.stop.or(stack.releases_and_projects(&self.drivers, false)).await?;
                self.delete_app(beside, deletion).await
            }
            (None, _) => self.delete_app(Vec::new(), deletion).await,
        }
    }

    /// `beside` is what the stack says that the app has, whether the record agrees or not.
    async fn delete_app(&mut self, mut beside: Vec<Named>, deletion: Deletion) -> Result<(), Failure> {
        let preview = self.setting.stop.or(PreviewDeletion::of(&self.engine, self.drivers.destination())).await?;
        if let Some(preview) = preview {
            // What the preview never got as far as deploying may be anyone's.
            beside.retain(|item| self.engine.has_recorded(&item.key) || preview.namespace_holds(item));
            self.engine.allow_deleting_preview(preview.namespace.as_ref().map(|named| named.key.name.clone()));
            beside.extend(preview.namespace);
        }
        self.engine.delete_app(beside, deletion).await
    }

    /// From now on it is the app as its record has it, whatever its sources say.
    pub(crate) fn by_record_alone(self) -> Self {
        Self { subject: Subject::App, ..self }
    }

    /// All that the subject has now, and the objects on the cluster among that.
    pub async fn inventory(&mut self) -> Result<(Inventory<'_>, Option<(&Session, Subjects)>), Failure> {
        let named: Vec<Named> = match (self.take_source(), &self.subject) {
            (Some(source), _) => source.without_unwanted().named(&self.drivers, None).await?,
            (None, Subject::Stack(stack)) => stack.releases_and_projects(&self.drivers, true).await?,
            (None, _) => Vec::new(),
        };
        let inventory = self.engine.inventory(named).await?;
        let Some(Destination { session, app, .. }) = self.drivers.destination() else { return Ok((inventory, None)) };
        let own = app.as_ref().map(AppId::selector).unwrap_or_default();
        let mut members = Vec::new();
        for (kind, labels) in [(Kind::Objects, own.as_str()), (Kind::Release, "app.kubernetes.io/managed-by=Helm")] {
            members.extend(
                inventory
                    .members(kind)
                    .await?
                    .into_iter()
                    .map(|(key, api_version)| (key, api_version, labels.to_owned())),
            );
        }
        Ok((inventory, Some((session, Subjects::of_members(session, members).await?))))
    }
}

/// Reports how an app is: its objects on a cluster, and the rest of it. True if all is well.
pub async fn examine(
    objects: Option<&mut Inspection>,
    rest: Option<&Inventory<'_>>,
    explain: bool,
) -> Result<bool, Failure> {
    let of_objects = async { if let Some(inspection) = objects { inspection.report().await } else { Ok(true) } };
    let of_the_rest = async { if let Some(inventory) = rest { inventory.inspect(explain).await } else { Ok(true) } };
    let is_well = tokio::try_join!(of_objects, of_the_rest)? == (true, true);
    match rest {
        Some(inventory) => judge_last_deploy(inventory.engine(), is_well).await,
        None => Ok(is_well),
    }
}

/// An app is not well while its last deploy is unfinished. Where something else is wrong, that is the better answer.
pub async fn judge_last_deploy(engine: &Engine, is_well: bool) -> Result<bool, Failure> {
    match engine.incomplete_deploy().await? {
        Some(finding) if is_well => engine.reporter.found([finding]),
        Some(finding) => engine.reporter.note(finding.cause),
        None => return Ok(is_well),
    }
    Ok(false)
}
