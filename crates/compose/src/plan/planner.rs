//! Comparing each service with its containers, to choose its step.

use std::collections::BTreeSet;

use ashore_engine::Hasher;
use ashore_report::{Action, Failure, text};
use ashore_syntax::Json;

use serde_json::{Value, json};

use crate::{
    client::ProjectClient,
    docker::container::{Container, ContainerState},
    files::{GivenFile, Kind},
    images::ResolvedImage,
    networks::{attachment, outdated::Outdated, recreate},
    plan::{
        empty_volumes,
        inheritance::Inheritance,
        inputs::{InputComparer, Inputs},
        step::Step,
        strategy::{self, Strategy},
    },
    project::{grants, service::Service, snapshot::Snapshot},
};

pub(crate) struct Planner<'a> {
    pub client: ProjectClient<'a>,
    /// The project as the record last had it.
    pub earlier: &'a Snapshot,
    pub outdated: &'a Outdated,
    pub inputs: InputComparer<'a>,
    pub inheritance: Inheritance<'a>,
    pub is_rollback: bool,
    /// Whether a service is restarted when a file that it mounts has changed.
    pub restarts_stale: bool,
}

impl Planner<'_> {
    pub async fn plan(&self, images: Vec<ResolvedImage>) -> Result<Vec<Step>, Failure> {
        let mut steps = Vec::<Step>::new();
        for (service, image) in self.client.project.services.iter().zip(images) {
            let own: Vec<_> = self.inheritance.containers_of(&service.name).cloned().collect();
            let inputs = self.inputs.compare(service, &own).await;
            let basis = self.basis(service, &image).await?;
            let mut step = self.step(service, own, image, inputs, basis, &steps);
            self.pass_over_if_done(&mut step);
            self.carry_data_over(&mut step).await?;
            if step.missing() > 0 {
                Failure::unless_empty(grants::unset_finding(self.client.project, service).into_iter().collect())?;
            }
            if step.current.is_empty() && !step.old.is_empty() {
                step.edits =
                    self.earlier.edits(&service.name, &self.client.project.config, &self.client.project.private);
            }
            steps.push(step);
        }
        recreate::plan(self.client, self.outdated, &mut steps).await?;
        Ok(steps)
    }

    async fn basis(&self, service: &Service, image: &ResolvedImage) -> Result<String, Failure> {
        let mut parts = vec![service.config.clone(), image.local["Id"].clone()];
        for reference in service.mounted_images() {
            parts.push(self.client.docker.image(reference).await?.unwrap_or_default()["Id"].clone());
        }
        if service.one_shot.is_some() {
            parts.push(self.contents_of_files(service));
        }
        // A rollback names an image by its ID.
        for key in ["image", "pull_policy"] {
            parts[0].as_object_mut().map(|config| config.remove(key));
        }
        Ok(Hasher::of(&parts.into()))
    }

    /// What tells one version of its configs and read-only mounts from another, as a migration's scripts may be there.
    fn contents_of_files(&self, service: &Service) -> Value {
        let project = self.client.project;
        let files = GivenFile::all_of(project, service).into_iter().filter(|file| file.kind != Kind::Secret);
        let copies = files.filter_map(|file| Some(json!(project.copies.get(&service.name)?.get(&file.id())?.volume)));
        let configs = grants::of_service(project, service).filter(|grant| !grant.is_secret);
        copies.chain(configs.map(|grant| grant.definition["content"].clone())).collect()
    }

    /// Whether a rollback finds the mount at `path` as its revision had it, so that a restart undoes an edit.
    fn is_as_the_revision_had_it(&self, step: &Step, path: &String) -> bool {
        let revision = self.client.project.snapshot.as_ref().filter(|_| self.is_rollback);
        let then = revision.and_then(|revision| revision.mounted.get(&step.service.name)?.get(path));
        then.is_some() && then == step.inputs.hashes.get(path)
    }

    /// An old migration may do harm to a newer schema. Where what it worked on has gone too, it has to run.
    fn pass_over_if_done(&self, step: &mut Step) {
        let service = &step.service;
        let is_done = self.is_rollback || self.inheritance.state.passed_over.get(&service.name) == Some(&step.basis);
        let has_containers = |server: &Service| {
            self.inheritance
                .containers_of(self.inheritance.former_name(server).unwrap_or(&server.name))
                .next()
                .is_some()
        };
        let is_needed = |own: &&Service| own.one_shot.is_none() && service.depends_on().any(|name| *name == own.name);
        let has_its_data = !self.inheritance.containers.is_empty()
            && self.client.project.services.iter().filter(is_needed).all(has_containers);
        if step.strategy == Strategy::OneShot
            && is_done
            && has_its_data
            && !(self.is_rollback && service.runs_in_a_rollback)
        {
            step.is_passed_over = true;
            step.current.append(&mut step.old);
            step.inputs.changed.clear();
            (step.strategy, step.action) = (Strategy::Unchanged, Action::Unchanged);
            step.reason = "it has run before, and a rollback does not run it again".into();
        }
    }

    async fn carry_data_over(&self, step: &mut Step) -> Result<(), Failure> {
        let service = &step.service;
        if !step.replaces() {
            return Ok(());
        }
        step.inherited = self.inheritance.volumes_for(service, &step.image.local).await?;
        let former_name = self.inheritance.former_name(service);
        if let Some(volumes) = step.inherited.first() {
            let whose = former_name.map_or("it".into(), str::to_owned);
            step.strategy = Strategy::StopFirst;
            step.reason = format!("it gets the anonymous volume that {whose} had at {}", text::list(volumes.keys()));
        }
        if let Some(before) =
            self.inheritance.containers_of(former_name.unwrap_or(&service.name)).find(|own| own.has_run())
        {
            step.warnings = empty_volumes::warnings(self.client, service, before, self.inputs.is_local).await;
        }
        Ok(())
    }

    fn step(
        &self,
        service: &Service,
        own: Vec<Container>,
        image: ResolvedImage,
        inputs: Inputs,
        basis: String,
        earlier: &[Step],
    ) -> Step {
        let joined_is_replaced =
            earlier.iter().any(|step| step.replaces() && service.joins().contains(&step.service.name.as_str()));
        let has_its_settings = |container: &Container| match service.is_hashed_only_by_up() {
            true => self.inheritance.state.labelled.get(&service.name) == Some(&label_of(&basis, container)),
            false => container.label("config-hash") == service.hash,
        };
        let is_current = |container: &Container| {
            image.local["Id"] == container.image_id()
                && !inputs.outdates(container)
                && self.has_its_volumes(service, container)
                && (attachment::has_its_networks(self.client.project, service, container)
                    || self.outdated.network_of(container).is_some())
                && !joined_is_replaced
                && has_its_settings(container)
        };
        let (mut strategy, mut reason) = strategy::choose(service, &self.client.project.services, &own, &image.local);
        let is_only_stopped = own.len() == service.replicas()
            && own.iter().any(Container::is_stopped)
            && own.iter().all(|container| container.has_run() && is_current(container));
        if strategy != Strategy::OneShot && is_only_stopped {
            reason = "it is as the file has it, but stopped".into();
            if strategy == Strategy::StartFirst {
                strategy = Strategy::Start;
            }
        }
        let action = if own.is_empty() { Action::Created } else { Action::Updated };
        let is_unseen_by_compose = own.iter().any(|container| {
            let looks_current = service.is_hashed_only_by_up() || container.label("config-hash") == service.hash;
            looks_current && image.local["Id"] == container.image_id() && !is_current(container)
        });
        let (current, old, leftovers) = sort(service, strategy, own, is_current);
        let would_stop = strategy == Strategy::StopFirst && current.is_empty() && old.iter().any(Container::is_serving);
        let obstacle = strategy::why_not_rehearse(service, &self.client.project.services, &old, &image.local);
        let is_rehearsed = would_stop && obstacle.is_none() && service.replicas() > 0;
        match obstacle.filter(|obstacle| *obstacle != reason) {
            _ if is_rehearsed => reason += "; the new version is rehearsed first",
            Some(obstacle) if would_stop => reason += &format!("; it is not rehearsed, as {obstacle}"),
            None if would_stop => reason += ", so it is not rehearsed",
            _ => {}
        }
        let mut step = Step {
            service: service.clone(),
            strategy,
            reason,
            action,
            current,
            old,
            leftovers,
            image,
            inputs,
            is_rehearsed,
            reconnection: None,
            displaced: Vec::new(),
            volume_takers: Vec::new(),
            is_displaced: false,
            is_unseen_by_compose,
            inherited: Vec::new(),
            is_passed_over: false,
            basis,
            warnings: Vec::new(),
            edits: Vec::new(),
        };
        if strategy != Strategy::Start && step.missing() == 0 && step.old.is_empty() && step.leftovers.is_empty() {
            (step.strategy, step.action, step.reason) = match self.why_restart(&step, earlier) {
                Some(reason) => (Strategy::Restart, Action::Updated, reason),
                None => (Strategy::Unchanged, Action::Unchanged, "the same configuration and the same image".into()),
            };
        }
        step
    }

    /// A volume may have got another name, which is no part of the service's hash.
    fn has_its_volumes(&self, service: &Service, Container(container): &Container) -> bool {
        let volumes = service.config["volumes"].items().iter().filter(|volume| volume["type"] == "volume");
        let mut names =
            volumes.filter_map(|own| self.client.project.config["volumes"][own["source"].text()]["name"].as_str());
        names.all(|name| container["Mounts"].items().iter().any(|mount| mount["Name"] == name))
    }

    /// It goes by the containers' own times, so a restart that a killed run owed is not forgotten.
    fn why_restart(&self, step: &Step, earlier: &[Step]) -> Option<String> {
        let running = step.current.iter().filter(|container| !container.is_stopped());
        let started = running.filter_map(Container::started).min().filter(|_| step.service.one_shot.is_none())?;
        let is_newer = |other: &&Step| {
            let made = other.current.iter().filter_map(Container::created).min();
            step.service.follows().any(|name| *name == other.service.name) && (other.replaces() || made > Some(started))
        };
        let stale = step
            .inputs
            .stale
            .iter()
            .find(|path| self.restarts_stale || self.is_as_the_revision_had_it(step, path))
            .filter(|_| !step.service.is_exempt_from_restarts)
            .map(|path| format!("{path} has changed"));
        let has_cut_it_off = |other: &&Step| {
            let has_started_since = other.current.iter().any(|container| container.started() > Some(started));
            step.service.shares_the_network_of(&other.service)
                && (other.strategy == Strategy::Restart || has_started_since)
        };
        let new =
            earlier.iter().find(is_newer).map(|other| format!("it depends on {}, which is new", other.service.name));
        let restarted = earlier.iter().find(has_cut_it_off).map(|other| &other.service.name);
        new.or(restarted.map(|name| format!("it uses the network of {name}, which is restarted"))).or(stale)
    }
}

/// What the record keeps of a container that was made from settings with this `basis`.
pub(crate) fn label_of(basis: &str, container: &Container) -> String {
    format!("{basis} {}", container.label("config-hash"))
}

/// Current, old and leftover.
fn sort(
    service: &Service,
    strategy: Strategy,
    containers: Vec<Container>,
    is_current: impl Fn(&Container) -> bool,
) -> (Vec<Container>, Vec<Container>, Vec<Container>) {
    let generations: BTreeSet<_> =
        containers.iter().map(|found| (found.label("config-hash").to_owned(), found.image_id().to_owned())).collect();
    let was_interrupted = generations.len() > 1 && containers.iter().any(Container::is_serving);
    let mut current = Vec::new();
    let mut old = Vec::new();
    let mut leftovers = Vec::new();
    for container in containers {
        let is_wanted = is_current(&container) && current.len() < service.replicas();
        let list = match (strategy, container.state()) {
            (Strategy::OneShot, ContainerState::Exited(0)) if is_wanted => &mut current,
            (Strategy::OneShot, _) => &mut old,
            (Strategy::StopFirst, _) if container.is_stopped() => &mut old,
            (Strategy::StartFirst, _) if container.is_stopped() || (was_interrupted && !container.is_serving()) => {
                &mut leftovers
            }
            _ if is_wanted => &mut current,
            _ => &mut old,
        };
        list.push(container);
    }
    (current, old, leftovers)
}
