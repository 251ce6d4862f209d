//! How a container last stopped.

use std::{collections::HashMap, fmt};

use ashore_syntax::Json;
use serde_json::Value;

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
    pub fn note(&mut self, event: &str) {
        let event: Value = event.parse().unwrap_or_default();
        let id = event["Actor"]["ID"].text().to_owned();
        let code = event["Actor"]["Attributes"]["exitCode"].text();
        match event["Action"].text() {
            "die" => self.0.entry(id).or_default().code = code.parse().ok(),
            "oom" => self.0.entry(id).or_default().out_of_memory = true,
            _ => {}
        }
    }

    pub fn of(&self, container: &Container) -> Option<ContainerExit> {
        self.0.get(container.0["Id"].text()).copied().filter(|exit| exit.code.is_some())
    }
}

impl fmt::Display for ContainerExit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.code {
            Some(code) => write!(f, "code {code}"),
            None => f.write_str("the engine no longer has its code"),
        }
    }
}
