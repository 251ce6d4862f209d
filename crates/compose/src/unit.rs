//! One project, as the engine runs it.

use std::{collections::BTreeSet, rc::Rc};

use ashore_engine::{Content, Context, Effect, Entry, Kind, Leaving, Operation, Plan, Reviewed, Unit};
use ashore_report::provenance::Artifacts;
use ashore_report::{Event, Exit, Failure, FieldPath, Finding, ObjectKey};
use async_trait::async_trait;
use serde_json::{Value, json, value::RawValue};

use crate::{
    client::ProjectClient,
    docker::{
        container::{Container, ContainerState, ids},
        events::Events,
        host::Host,
    },
    files::{
        choose::{Chosen, CopyChooser},
        store,
    },
    images::{
        self, ResolvedImage,
        fetch::{FetchedImages, ImageFetcher},
        kept,
        preview::ImagePreview,
        send::LocalEngine,
        tags,
    },
    networks::{outdated::Outdated, recreate, renamed},
    options::Options,
    orphans::{AllOrphans, Orphans},
    owner,
    plan::{
        commands::Commands,
        handover,
        inheritance::Inheritance,
        inputs::InputComparer,
        mount_warnings,
        planner::Planner,
        progress::Progress,
        step::Step,
        writers::{self, Writers},
    },
    project::EveryProfile,
    project::{
        API_VERSION, Project, project_key,
        snapshot::{DeployedImage, Snapshot},
        state::ProjectState,
    },
    rollout::{Rollout, RolloutProgress, recover},
    serving::Proofs,
    teardown,
};

pub(crate) struct ProjectUnit {
    host: Rc<Host>,
    options: Options,
    /// Shared only once it has been deployed, with the proof of the whole app.
    project: Rc<Project>,
    proofs: Proofs,
    /// For a rollback, that of the revision, however its images have had to be named.
    digest: Option<String>,
    /// Whether it has been planned for a deploy, and so may have pulled and built.
    has_begun: bool,
    all_orphans: AllOrphans,
    /// As the record last had it.
    earlier: Snapshot,
    state: ProjectState,
    outdated: Outdated,
    file_warnings: Vec<Finding>,
    has_stored_copies: bool,
    /// For a preview, which must not take older data with it.
    has_found_volumes: bool,
    fetched: FetchedImages,
    steps: Vec<Step>,
    orphans: Vec<Container>,
    snapshot: Snapshot,
    progress: RolloutProgress,
}

impl ProjectUnit {
    pub fn new(
        host: Rc<Host>,
        options: Options,
        project: Project,
        digest: Option<String>,
        all_orphans: AllOrphans,
        proofs: Proofs,
    ) -> Self {
        Self {
            host,
            options,
            project: project.into(),
            proofs,
            digest,
            has_begun: false,
            all_orphans,
            earlier: Snapshot::default(),
            state: ProjectState::default(),
            outdated: Outdated::default(),
            file_warnings: Vec::new(),
            has_stored_copies: false,
            has_found_volumes: false,
            fetched: FetchedImages::default(),
            steps: Vec::new(),
            orphans: Vec::new(),
            snapshot: Snapshot::default(),
            progress: RolloutProgress::default(),
        }
    }

    fn client<'a>(&'a self, context: &'a Context<'_>) -> ProjectClient<'a> {
        ProjectClient::new(&self.project, &self.host.docker, &context.reporter)
    }

    /// Leaves the project with the services of `--only`, those that join their containers, and those that they need and lack.
    async fn select_services(&mut self, context: &Context<'_>) -> Result<(), Failure> {
        let mut chosen: BTreeSet<_> = self.project.settings.only.iter().cloned().collect();
        if chosen.is_empty() {
            return Ok(());
        }
        let containers = self.client(context).containers(None).await?;
        let is_there = |name: &String| {
            let mut own = containers.iter().filter(|container| container.label("service") == name);
            own.any(|container| !container.is_stopped() || container.state() == ContainerState::Exited(0))
        };
        for service in self.project.services.iter().rev() {
            let needs = service.depends_on().filter(|name| chosen.contains(&service.name) && !is_there(name));
            chosen.extend(needs.cloned().collect::<Vec<_>>());
        }
        for service in &self.project.services {
            if service.joins().iter().any(|name| chosen.contains(*name)) {
                chosen.insert(service.name.clone());
            }
        }
        if let Some(project) = Rc::get_mut(&mut self.project) {
            project.services.retain(|service| chosen.contains(&service.name));
        }
        Ok(())
    }

    async fn recover(&self, context: &Context<'_>) -> Result<(), Failure> {
        let healthy =
            context.last_healthy(Kind::Project).await?.into_iter().filter_map(|own| Snapshot::read(Some(own)).ok());
        let Some(snapshot) = healthy.into_iter().find(|snapshot| snapshot.name == self.project.name) else {
            return recover::start_stopped_services(self.client(context), &self.state, context.timeout).await;
        };
        // Its images or its files may be gone, and the deploy must then go on without it.
        let of_the_revision = async {
            let mut project = Project::from_snapshot(snapshot.pin(&self.host.docker).await?, &context.reporter).await?;
            project.copies = self.choose_copies(context, &project, &[], None).await?.copies;
            Ok::<_, Failure>(project)
        };
        let project = of_the_revision.await.ok();
        let client =
            ProjectClient::new(project.as_ref().unwrap_or(&self.project), &self.host.docker, &context.reporter);
        recover::start_stopped_services(client, &self.state, context.timeout).await
    }

    /// With no `image`, none is made.
    async fn choose_copies(
        &self,
        context: &Context<'_>,
        project: &Project,
        containers: &[Container],
        image: Option<&str>,
    ) -> Result<Chosen, Failure> {
        let client = ProjectClient::new(project, &self.host.docker, &context.reporter);
        CopyChooser { client, earlier: &self.earlier, containers, image, is_local: self.host.is_local().await }
            .choose()
            .await
    }

    /// A preview only asks about them, and a deploy pulls and builds them.
    async fn resolve_images(&self, context: &Context<'_>) -> Result<Vec<ResolvedImage>, Failure> {
        let client = self.client(context);
        let (earlier, local_engine) = (&self.earlier, &LocalEngine::for_engine(self.host.is_local().await));
        if context.is_preview {
            let skips_registry_check = self.options.skips_registry_check;
            return ImagePreview { client, earlier, local_engine, skips_registry_check }.resolve_all().await;
        }
        let is_over_ssh = self.host.is_over_ssh().await;
        ImageFetcher {
            client,
            earlier,
            fetched: &self.fetched,
            sent: Default::default(),
            local_engine,
            is_over_ssh,
            timeout: context.timeout,
        }
        .fetch_all()
        .await
    }

    /// Chooses the steps. Returns the containers that they were planned against, and the services of every profile.
    async fn plan_steps(&mut self, context: &Context<'_>) -> Result<(Vec<Container>, Vec<String>), Failure> {
        let client = self.client(context);
        let outdated = async { Ok(Outdated::find(client).await) };
        let (images, outdated, EveryProfile { services: declared, written_paths, .. }) =
            tokio::try_join!(self.resolve_images(context), outdated, self.project.every_profile())?;
        let containers = client.containers(None).await?;
        if let Some(project) = Rc::get_mut(&mut self.project) {
            project.written_paths = written_paths;
        }
        let image = images.iter().find_map(|image| image.local["Id"].as_str()).filter(|_| !context.is_preview);
        let chosen = self.choose_copies(context, &self.project, &containers, image).await?;
        self.outdated = outdated;
        self.has_stored_copies |= chosen.has_stored;
        if let Some(project) = Rc::get_mut(&mut self.project) {
            project.copies = chosen.copies;
            project.rehash(&containers).await?;
        }
        let (client, earlier) = (self.client(context), &self.earlier);
        let planner = Planner {
            client,
            earlier,
            outdated: &self.outdated,
            inputs: InputComparer { client, earlier, stored: &chosen.stored, is_local: self.host.is_local().await },
            inheritance: Inheritance {
                client,
                earlier,
                state: &self.state,
                containers: &containers,
                declared: &declared,
            },
            is_rollback: context.is_rollback(),
            restarts_stale: context.restart && !context.is_rollback(),
        };
        self.steps = planner.plan(images).await?;
        self.file_warnings = chosen.warnings;
        let passed_over = self.steps.iter().filter(|step| step.is_passed_over).map(|step| step.service.name.clone());
        self.project.passed_over.replace(passed_over.collect());
        Ok((containers, declared))
    }

    fn warnings(&self) -> Vec<Finding> {
        let mut warnings = mount_warnings::stale(&self.project, &self.steps);
        warnings.extend(mount_warnings::not_rolled_back(&self.project, &self.steps));
        warnings.extend(self.steps.iter().flat_map(|step| &step.warnings).chain(&self.file_warnings).cloned());
        warnings.extend(self.outdated.warnings());
        warnings
    }

    /// Brings the snapshot and the state in line with how far the rollout has got, and with the project's `containers` by then.
    fn note_progress(&mut self, containers: &[Container]) {
        if containers.is_empty() {
            self.state.passed_over.clear();
        }
        for step in &self.steps {
            let is_deployed = self.progress.done.contains(&step.service.name) || !step.action.is_change();
            let copies = self.project.copies.get(&step.service.name);
            let progress = Progress { step, is_deployed, copies, containers };
            progress.record_files(&self.earlier, &mut self.snapshot);
            progress.record_state(&mut self.state);
        }
    }

    /// Where the record cannot be read, all of them stay.
    async fn release_what_no_revision_has(&self, context: &Context<'_>) {
        let client = self.client(context);
        let key = self.project.id();
        let (tags, documents) = tokio::join!(kept::tags(client), context.all_known(&key));
        let read = |documents: Vec<Value>| documents.into_iter().map(|own| Snapshot::read(Some(own))).collect();
        if let Ok(mut revisions) = documents.and_then::<Vec<_>, _>(read) {
            revisions.push(self.snapshot.clone());
            tokio::join!(kept::release(client, tags, &revisions), store::release(client, &revisions));
        }
    }

    fn has_changes(&self) -> bool {
        !self.orphans.is_empty() || self.steps.iter().any(|step| step.action.is_change())
    }

    fn deployed_image(step: &Step) -> Option<(String, DeployedImage)> {
        let reference = step.service.image.clone();
        let image = &step.image.local;
        // containerd's image store gives a build a digest too, which no registry knows.
        let digest = kept::digests(image).next().filter(|_| step.image.source.is_none()).map(str::to_owned);
        Some((
            step.service.name.clone(),
            DeployedImage { reference, id: image["Id"].as_str()?.into(), digest, source: step.image.source.clone() },
        ))
    }
}

#[async_trait(?Send)]
impl Unit for ProjectUnit {
    fn kind(&self) -> Kind {
        Kind::Project
    }

    fn key(&self) -> Option<ObjectKey> {
        Some(project_key(&self.project.name))
    }

    async fn plan(&mut self, context: &Context<'_>) -> Result<Option<Plan>, Failure> {
        let engine = self.host.reach(context.stop).await?.to_owned();
        // Before any dry run, in which Compose would run a provider.
        images::validate(&self.project)?;
        let key = self.project.id();
        let is_first = !context.is_preview && !self.has_begun;
        // Its plan already pulls and builds.
        if is_first {
            context.lock_unit(Kind::Project, &key).await?;
            self.has_begun = true;
        }
        context.read_record().await?;
        self.earlier = Snapshot::last_known(context, &key).await;
        self.state = ProjectState::recorded(context, &key);
        if is_first && context.is_unaccounted_for(&key) {
            self.recover(context).await?;
        }
        if context.environment().is_some_and(|own| own.lifetime.is_some()) && context.recorded(&key).is_none() {
            self.has_found_volumes = !teardown::list_volumes(self.client(context)).await?.is_empty();
        }
        self.select_services(context).await?;
        let (containers, services) = self.plan_steps(context).await?;
        let (project, earlier) = (&self.project, &self.earlier);
        let client = ProjectClient::new(project, &self.host.docker, &context.reporter);
        let is_an_orphan =
            |own: &&Container| project.is_origin_of(own) && !services.iter().any(|name| name == own.label("service"));
        let prunes = context.prunes && project.settings.only.is_empty();
        self.orphans = containers.iter().filter(|own| prunes && is_an_orphan(own)).cloned().collect();
        let writers = Writers { config: &project.config, earlier_config: &earlier.config, containers: &containers };
        writers::check(client, &writers, &self.steps, &self.orphans, &services).await?;
        handover::plan(&mut self.steps, &self.orphans, &project.services, &writers);
        self.snapshot = Snapshot {
            name: project.name.clone(),
            engine,
            config: project.config.clone(),
            files: project.absolute_files(),
            services,
            private: project.private.clone(),
            images: self.steps.iter().filter_map(Self::deployed_image).collect(),
            ..Snapshot::default()
        };
        let declared = project.config["services"].as_object().into_iter().flat_map(|all| all.keys());
        for name in declared.filter(|name| !project.services.iter().any(|service| service.name == **name)) {
            self.snapshot.carry_over(name, earlier);
        }
        self.note_progress(&containers);
        let orphans = Orphans::new(&self.project, &self.orphans, &self.steps, &self.outdated.renamed_networks);
        let running = self.steps.iter().filter(|step| step.containers().next().is_some());
        let history = Some(orphans.history(running.map(|step| self.project.key(&step.service.name))));
        self.all_orphans.borrow_mut().insert(key, orphans.into());
        let operation = |step: &Step| Operation::new(self.project.key(&step.service.name), step.action.is_change());
        Ok(Some(Plan { operations: self.steps.iter().map(operation).collect(), history, ..Plan::default() }))
    }

    fn entries(&self) -> Vec<(ObjectKey, Entry)> {
        let entry = Entry {
            api_version: API_VERSION.into(),
            uid: Some(self.snapshot.engine.clone()),
            adopted: self.has_found_volumes || self.steps.iter().flat_map(Step::containers).next().is_some(),
            services: self.snapshot.services.clone(),
            state: self.state.to_record(),
            ..Entry::default()
        };
        vec![(project_key(&self.project.name), entry)]
    }

    async fn show(&self, context: &Context<'_>, _: &Leaving) -> Result<Vec<Finding>, Failure> {
        let client = self.client(context);
        let commands = Commands { client, timeout: context.timeout };
        for step in &self.steps {
            context.reporter.emit(Event::Acted(commands.describe(step)));
        }
        Ok(self.warnings())
    }

    async fn apply(&mut self, context: &Context<'_>, _: &Leaving) -> Result<(), Failure> {
        let client = ProjectClient::new(&self.project, &self.host.docker, &context.reporter);
        // One stream serves the whole rollout, and opens when it is first needed.
        let events = Events::of(client.docker, &self.project.name);
        context.reporter.found(self.warnings());
        self.progress.has_changed = self.steps.iter().any(|step| step.reconnection.is_some());
        context.check_locks()?;
        if let Some(app) = context.stack() {
            owner::set(client.docker, &self.project.name, &app).await?;
        }
        renamed::create(client, &self.outdated.renamed_networks).await?;
        recreate::reconnect(client, &mut self.steps, &self.outdated, context.stop).await?;
        let rollout = Rollout::new(client, &events, self.options, context);
        rollout.run(&self.steps, &self.orphans, &self.host, &mut self.progress).await?;
        // They have been replaced, and must not start again beside their successors if a later step fails.
        let is_displaced = |own: &&Container| self.steps.iter().any(|step| ids(&step.displaced).contains(&own.id()));
        let displaced: Vec<_> = self.orphans.iter().filter(is_displaced).cloned().collect();
        client.remove(&displaced).await?;
        teardown::report_deleted(client, &displaced);
        renamed::remove_old(client.docker, &self.outdated.renamed_networks).await;
        Ok(())
    }

    /// Each service was proven as it was rolled out.
    async fn verify(&mut self, _: &Context<'_>) -> Result<(), Failure> {
        Ok(())
    }

    fn submit_for_proof(&mut self, context: &Context<'_>) {
        self.proofs.add(context, self.project.clone(), &self.steps, std::mem::take(&mut self.progress.proofs));
    }

    async fn finish(&mut self, context: &Context<'_>, result: &mut Result<(), Failure>) -> Effect {
        if !self.has_begun {
            return Effect { changed: context.is_preview && self.has_changes(), ..Effect::default() };
        }
        let _cleanup = context.stop.cleaning_up(format!("putting the images of {} in order", self.project.name));
        if result.as_ref().is_err_and(|failure| failure.exit != Exit::Unreachable) {
            let moved = self.fetched.take();
            let unproven = self.project.services.iter().filter(|service| !self.progress.done.contains(&service.name));
            for service in unproven.filter(|service| moved.contains(&service.image)) {
                tags::restore_tag(self.client(context), service).await;
            }
        }
        if self.has_changes() {
            self.note_progress(&self.client(context).containers(None).await.unwrap_or_default());
        }
        let keeps_any = !self.project.copies.is_empty()
            || !self.earlier.copies.is_empty()
            || self.steps.iter().any(|step| step.image.is_kept);
        if keeps_any && (self.has_changes() || self.has_stored_copies) {
            self.release_what_no_revision_has(context).await;
        }
        Effect {
            changed: self.progress.has_changed || (result.is_ok() && !self.orphans.is_empty()),
            ..Effect::default()
        }
    }

    fn content(&self) -> Option<Content> {
        Some(Content { digest: self.digest.clone().unwrap_or_else(|| self.snapshot.digest()), ..Content::default() })
    }

    fn artifacts(&self) -> Artifacts {
        let mut artifacts = Artifacts::default();
        for DeployedImage { reference, digest, .. } in self.snapshot.images.values() {
            artifacts.add_image(reference, digest.iter().filter_map(|whole| Some(whole.split_once('@')?.1.to_owned())));
        }
        artifacts
    }

    fn documents(&self) -> Vec<Box<RawValue>> {
        serde_json::value::to_raw_value(&self.snapshot).into_iter().collect()
    }

    /// What becomes of a service is known only once its image is there, so its containers stand for it.
    fn preconditions(&self) -> Vec<Reviewed> {
        let reviewed = |service: &str, mut ids: Vec<&str>| {
            ids.sort_unstable();
            Reviewed { key: self.project.key(service), action: None, basis: Some(ids.join(" ")) }
        };
        let orphans = self.orphans.iter().map(|orphan| reviewed(orphan.name(), vec![orphan.id()]));
        self.steps.iter().map(|step| reviewed(&step.service.name, ids(step.containers()))).chain(orphans).collect()
    }

    fn to_saved_plan(&self) -> Value {
        let config = self.project.config.clone();
        let only = self.project.settings.only.clone();
        let mut snapshot =
            Snapshot { images: Default::default(), copies: Default::default(), config, only, ..self.snapshot.clone() };
        // What --image has chosen is run as it is, and not built.
        for service in self.project.services.iter().filter(|service| !service.is_built) {
            FieldPath::default().keys(&["services", &service.name, "build"]).remove(&mut snapshot.config);
        }
        json!(snapshot)
    }
}
