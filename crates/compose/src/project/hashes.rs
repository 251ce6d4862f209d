//! The hash of its configuration that Compose labels a container with, and by which it tells one that is out of date.

use std::collections::BTreeMap;

use ashore_report::Failure;
use ashore_syntax::Json;
use serde_json::{Value, json};

use crate::{
    docker::container::Container,
    project::{Project, config_command},
};

const NAMESPACES: [&str; 3] = ["network_mode", "ipc", "pid"];

impl Project {
    /// By service. Given the files themselves, Compose would hash the services without the content of their env files.
    pub(crate) async fn hashes_of(&self, config: &Value) -> Result<BTreeMap<String, String>, Failure> {
        let hash = config_command(self.compose_with_variables().args(["-f", "-", "--profile=*"])).args(["--hash=*"]);
        let hashes = hash.input(config.to_string().into()).text().await;
        let hashes = hashes.map_err(|error| error.failure("hash the services").into_bad_input())?;
        Ok(hashes
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(name, hash)| (name.into(), hash.into()))
            .collect())
    }

    /// Gives each service the hash that `up` would: with the copies that it mounts, and the IDs of the containers that it joins.
    pub(crate) async fn rehash(&mut self, containers: &[Container]) -> Result<(), Failure> {
        if !self.mounts_copies() && self.services.iter().all(|service| service.joins().is_empty()) {
            return Ok(());
        }
        let mut config = self.config_with_copies();
        for service in &self.services {
            resolve_joins(&mut config, &service.name, containers);
        }
        let mut hashes = self.hashes_of(&config).await?;
        for service in &mut self.services {
            service.hash = hashes.remove(&service.name).unwrap_or_default();
        }
        Ok(())
    }
}

fn resolve_joins(config: &mut Value, service: &str, containers: &[Container]) {
    let first_of = |name: &str| {
        let own = containers.iter().filter(|container| container.label("service") == name);
        own.min_by_key(|container| container.name()).map(|container| container.0["Id"].text())
    };
    let own = config["services"][service].clone();
    for key in NAMESPACES {
        if let Some(id) = own[key].text().strip_prefix("service:").and_then(first_of) {
            config["services"][service][key] = format!("container:{id}").into();
        }
    }
    for (source, index) in own["volumes_from"].items().iter().zip(0..) {
        let resolved = match source.text().split(':').collect::<Vec<_>>()[..] {
            ["container", name, ..] => Some(name),
            [name, ..] => first_of(name),
            [] => None,
        };
        if let Some(resolved) = resolved {
            config["services"][service]["volumes_from"][index] = resolved.into();
            // A file may name only a service there.
            if config["services"][resolved].is_null() {
                config["services"][resolved] = json!({"image": "none"});
            }
        }
    }
}
