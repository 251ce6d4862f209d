//! Which containers of a service are well, at one look.

use std::{borrow::Cow, collections::BTreeSet, time::Duration};

use ashore_syntax::since;
use jiff::Timestamp;

use crate::{
    docker::container::{Container, ContainerState},
    networks::attachment,
    project::{Project, service::Service},
};

pub(crate) struct ServiceState<'a> {
    pub service: Cow<'a, Service>,
    pub containers: Vec<Container>,
    pub ready: usize,
    pub failed: Vec<Container>,
    /// Otherwise it is only there to be called: another profile's, or one that `--only` leaves out.
    pub is_judged: bool,
}

impl ServiceState<'_> {
    pub fn is_short(&self) -> bool {
        self.is_judged && self.containers.len() < self.service.replicas()
    }

    pub fn is_well(&self) -> bool {
        self.failed.is_empty() && !self.is_short()
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Standard {
    /// How long a container that has restarted must stay up.
    pub settle: Duration,
    /// In a bake: a container that has restarted after this is not well, however it is now.
    pub watched_since: Option<Timestamp>,
}

impl Standard {
    /// The project's services in their order, and then every other that its files or the engine know.
    pub fn judge<'a>(&self, project: &'a Project, all: &[Container]) -> Vec<ServiceState<'a>> {
        let of =
            |name: &str| all.iter().filter(|container| container.label("service") == name).cloned().collect::<Vec<_>>();
        let mut states = Vec::new();
        for service in &project.services {
            let (containers, is_judged) = (of(&service.name), !project.passed_over.borrow().contains(&service.name));
            let verdict = |container: &&Container| self.verdict(project, service, container, all);
            let ready = containers.iter().filter(|own| verdict(own) == Some(true)).count();
            // A stopped container beside enough that serve is only a leftover.
            let has_failed = |own: &&Container| is_judged && ready < service.replicas() && verdict(own) == Some(false);
            let failed = containers.iter().filter(has_failed).cloned().collect();
            states.push(ServiceState { service: Cow::Borrowed(service), containers, ready, failed, is_judged });
        }
        let declared =
            project.config["services"].as_object().into_iter().flat_map(|all| all.keys().map(String::as_str));
        let known: BTreeSet<_> = declared.chain(all.iter().map(|container| container.label("service"))).collect();
        for name in known.into_iter().filter(|name| project.services.iter().all(|own| own.name != *name)) {
            let service =
                Service { name: name.into(), config: project.config["services"][name].clone(), ..Service::default() };
            states.push(ServiceState {
                service: Cow::Owned(service),
                containers: of(name),
                ready: 0,
                failed: Vec::new(),
                is_judged: false,
            });
        }
        states
    }

    /// `None` while it may still go either way.
    fn verdict(&self, project: &Project, service: &Service, container: &Container, all: &[Container]) -> Option<bool> {
        let has_restarted = container.restarts() > 0;
        match (container.state(), service.one_shot.is_some()) {
            (ContainerState::Exited(code), true) => Some(code == 0),
            (ContainerState::Created | ContainerState::Restarting | ContainerState::Exited(_), _)
            | (ContainerState::Unhealthy, false) => Some(false),
            (_, true) => None,
            _ if attachment::detached_finding(project, service, container, all).is_some() => Some(false),
            _ if has_restarted && self.watched_since.is_some_and(|since| container.started() > Some(since)) => {
                Some(false)
            }
            (ContainerState::Starting | ContainerState::Running, _)
                if has_restarted && since(container.started(), Timestamp::now()) < self.settle =>
            {
                Some(false)
            }
            _ => container.is_serving().then_some(true),
        }
    }
}
