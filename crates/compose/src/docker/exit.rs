//! How a container last stopped.

use std::collections::HashMap;

use ashore_syntax::Json;
use bollard::models::{EventActor, EventMessage};

use crate::docker::container::Container;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct ContainerExit {
    /// The engine may have forgotten it.
    pub code: Option<i64>,
    pub out_of_memory: bool,
}

/// What the engine's events have told, by the container's whole id.
#[derive(Default)]
pub(crate) struct ContainerExits(HashMap<String, ContainerExit>);

impl ContainerExits {
    pub fn note(&mut self, event: EventMessage) {
        let EventActor { id, attributes } = event.actor.unwrap_or_default();
        let id = id.unwrap_or_default();
        match event.action.as_deref().unwrap_or_default() {
            "die" => self.0.entry(id).or_default().code = attributes.and_then(|all| all.get("exitCode")?.parse().ok()),
            "oom" => self.0.entry(id).or_default().out_of_memory = true,
            _ => {}
        }
    }

    pub fn of(&self, container: &Container) -> Option<ContainerExit> {
        self.0.get(container.0["Id"].text()).copied().filter(|exit| exit.code.is_some())
    }
}
