//! What the rollout does with each service. `plan` shows it, and `apply` carries it out.

use std::collections::BTreeSet;

use ashore_report::{Action, Code, Event, Failure, Finding, Health, ObjectReport, text};
use ashore_syntax::Json;
use ashore_system::Program;

use crate::{
    Run,
    container::{Container, State},
    images::Known,
    inputs::Inputs,
    outdated::Outdated,
    service::Service,
    snapshot::Snapshot,
    strategy::{self, Strategy},
};

pub(crate) struct Step {
    pub service: Service,
    pub strategy: Strategy,
    pub reason: String,
    pub action: Action,
    /// Of the wanted configuration and image. They stay.
    pub current: Vec<Container>,
    /// They serve until the new ones do.
    pub old: Vec<Container>,
    /// They serve nobody, and go first: the stopped ones, and what a killed run left half started.
    pub leftovers: Vec<Container>,
    pub image: Known,
    pub inputs: Inputs,
    /// Whether its new version is run beside the old one before that is stopped.
    pub is_rehearsed: bool,
    /// If it is on a network that has changed, the one command that moves all such services.
    pub reconnection: Option<Program>,
    /// The containers of other services that have its host port, its name or its volume, and are on their way out.
    pub displaced: Vec<Container>,
    /// The services of the run that take over a volume, each with the ID of the container that it is taken from.
    pub volume_takers: Vec<(String, String)>,
    /// An earlier step displaces its own old containers.
    pub makes_way: bool,
    /// How it differs from the record.
    pub edits: Vec<ashore_report::FieldChange>,
}

impl Step {
    /// Whether it makes containers in the place of others, or of none. One that only scales does not.
    pub fn replaces(&self) -> bool {
        self.current.is_empty() && self.missing() > 0
    }

    pub fn containers(&self) -> impl Iterator<Item = &Container> {
        self.current.iter().chain(&self.old).chain(&self.leftovers)
    }

    pub fn missing(&self) -> usize {
        self.service.replicas().saturating_sub(self.current.len())
    }
}

impl Run<'_> {
    /// `earlier` is the project as the record last had it.
    pub(crate) async fn plan(
        &self,
        images: Vec<Known>,
        containers: &[Container],
        earlier: &Snapshot,
        outdated: &Outdated,
    ) -> Result<Vec<Step>, Failure> {
        let mut steps = Vec::<Step>::new();
        for (service, image) in self.project.services.iter().zip(images) {
            let own: Vec<_> =
                containers.iter().filter(|container| container.label("service") == service.name).cloned().collect();
            let inputs = self.inputs(service, &own, earlier.mounted.get(&service.name)).await;
            let step = self.step(service, own, image, inputs, outdated, &steps).await;
            let unset = self.unset_grant(service).filter(|_| step.missing() > 0);
            Failure::unless_empty(unset.into_iter().collect())?;
            let is_edited = step.current.is_empty() && !step.old.is_empty();
            let (config, private) = (&self.project.config, &self.project.private);
            let edits = if is_edited { earlier.edits(&service.name, config, private) } else { Vec::new() };
            steps.push(Step { edits, ..step });
        }
        self.plan_reconnection(outdated, &mut steps).await?;
        Ok(steps)
    }

    async fn step(
        &self,
        service: &Service,
        own: Vec<Container>,
        image: Known,
        inputs: Inputs,
        outdated: &Outdated,
        earlier: &[Step],
    ) -> Step {
        let joined_is_replaced =
            earlier.iter().any(|step| step.replaces() && service.joins().contains(&step.service.name.as_str()));
        let by_compose = match service.is_hashed_only_by_up() {
            true => Some(!joined_is_replaced && !self.would_recreate(service).await),
            false => None,
        };
        let is_current = |container: &Container| {
            image.local["Id"] == container.image_id()
                && !inputs.outdates(container)
                && self.has_its_volumes(service, container)
                && (self.has_its_networks(service, container) || outdated.network_of(container).is_some())
                && by_compose.unwrap_or(container.label("config-hash") == service.hash)
        };
        let (mut strategy, mut reason) = strategy::choose(service, &self.project.services, &own, &image.local);
        let is_only_stopped = own.len() == service.replicas()
            && own.iter().any(Container::is_stopped)
            && own.iter().all(|container| container.has_run() && is_current(container));
        if strategy == Strategy::StartFirst && is_only_stopped {
            (strategy, reason) = (Strategy::Start, "it is as the file has it, but stopped".into());
        }
        let action = if own.is_empty() { Action::Created } else { Action::Updated };
        let (current, old, leftovers) = sort(service, strategy, own, is_current);
        let would_stop = strategy == Strategy::StopFirst && current.is_empty() && old.iter().any(Container::is_serving);
        let obstacle = strategy::why_not_rehearse(service, &self.project.services, &old, &image.local);
        let is_rehearsed = would_stop && obstacle.is_none() && service.replicas() > 0;
        match obstacle.filter(|obstacle| *obstacle != reason) {
            _ if is_rehearsed => reason += "; the new version is rehearsed first",
            Some(obstacle) if would_stop => reason += &format!("; it is not rehearsed, as {obstacle}"),
            None if would_stop => reason += ", so it is not rehearsed",
            _ => {}
        }
        let (service, (reconnection, displaced, makes_way, edits)) = (service.clone(), Default::default());
        let mut step = Step {
            service,
            strategy,
            reason,
            action,
            current,
            old,
            leftovers,
            image,
            inputs,
            is_rehearsed,
            reconnection,
            displaced,
            volume_takers: Vec::new(),
            makes_way,
            edits,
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
        let mut names = volumes.filter_map(|own| self.project.config["volumes"][own["source"].text()]["name"].as_str());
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
        let stale =
            step.inputs.stale.first().filter(|_| self.options.restart).map(|path| format!("{path} has changed"));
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

    /// For the mounts that have changed, and are not acted on.
    pub(crate) fn stale(&self, steps: &[Step]) -> Vec<Finding> {
        let stay = steps.iter().filter(|step| step.strategy == Strategy::Unchanged && step.service.one_shot.is_none());
        let warning = |Step { service, inputs, .. }: &Step| {
            let cause = format!("{} has changed since {} started", text::list(&inputs.stale), service.name);
            let fix = "pass --restart, unless the program reads it again by itself";
            self.project.locate(Finding::new(Code::StaleConfig, cause, fix), &service.name, &["volumes"])
        };
        stay.filter(|step| !step.inputs.stale.is_empty()).map(warning).collect()
    }

    async fn would_recreate(&self, service: &Service) -> bool {
        let dry_run = self.up(service, None).args(["--dry-run"]).all_text().await;
        dry_run.map_or(true, |said| said.contains("Recreat"))
    }

    /// Other files may share the project's name. What was started from a snapshot has no files, only their folder.
    pub(crate) fn is_of_these_files(&self, container: &Container) -> bool {
        let own: Vec<_> = container.label("project.config_files").split(',').filter(|file| *file != "-").collect();
        let files = self.project.absolute_files();
        if own.is_empty() { container.label("project.working_dir") == self.project.directory() } else { own == files }
    }

    /// The containers of services that have left these same files.
    pub(crate) async fn orphans(&self) -> Result<Vec<Container>, Failure> {
        let mut containers = self.containers(None).await?;
        containers.retain(|container| {
            self.is_of_these_files(container)
                && !self.project.services.iter().any(|service| service.name == container.label("service"))
        });
        let declared = if containers.is_empty() { Vec::new() } else { self.project.all_services().await? };
        containers.retain(|container| !declared.iter().any(|name| name == container.label("service")));
        Ok(containers)
    }

    pub(crate) fn report_deleted(&self, containers: &[Container]) {
        for service in containers.iter().map(|container| container.label("service")).collect::<BTreeSet<_>>() {
            self.reporter.emit(Event::Acted(ObjectReport {
                action: Some(Action::Deleted),
                health: Health::Neutral,
                ..self.project.report(service)
            }));
        }
    }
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
    let (mut current, mut old, mut leftovers) = (Vec::new(), Vec::new(), Vec::new());
    for container in containers {
        let is_wanted = is_current(&container) && current.len() < service.replicas();
        let list = match (strategy, container.state()) {
            (Strategy::OneShot, State::Exited(0)) if is_wanted => &mut current,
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
