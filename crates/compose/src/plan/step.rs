//! What the rollout does with each service. `plan` shows it, and `apply` carries it out.

use ashore_report::{Action, Finding};
use ashore_system::Program;

use crate::{
    docker::container::Container,
    images::ResolvedImage,
    plan::{inputs::Inputs, strategy::Strategy},
    project::{service::Service, state::AnonymousVolumes},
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
    pub image: ResolvedImage,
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
    pub is_displaced: bool,
    /// A container is out of date in a way that Compose would not notice.
    pub is_unseen_by_compose: bool,
    /// The anonymous volumes that its first containers take over.
    pub inherited: Vec<AnonymousVolumes>,
    /// A one-shot that has done its work before a rollback, and is not run again.
    pub is_passed_over: bool,
    /// A hash of its settings and of the images that it runs and mounts.
    pub basis: String,
    pub warnings: Vec<Finding>,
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
        if self.is_passed_over { 0 } else { self.service.replicas().saturating_sub(self.current.len()) }
    }

    /// The service that now runs on the volume that `container` had to give up, if one does.
    pub fn successor_of(&self, container: &Container, now: &[Container]) -> Option<&String> {
        let runs = |service: &str| now.iter().any(|own| own.label("service") == service && !own.is_stopped());
        let taker = self.volume_takers.iter().find(|(service, from)| from == container.id() && runs(service));
        taker.map(|(service, _)| service)
    }
}
