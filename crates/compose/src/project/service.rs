use std::{path::Path, time::Duration};

use ashore_report::text;
use ashore_syntax::Json;
use serde::Deserialize;
use serde_json::Value;

use crate::docker::container::Container;

/// When a service that runs to completion does so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum When {
    Before,
    After,
}

#[derive(Clone, Default)]
pub(crate) struct Service {
    pub name: String,
    pub config: Value,
    /// What Compose labels a container of this configuration with.
    pub hash: String,
    /// Why it runs to completion, if it does.
    pub one_shot: Option<(When, String)>,
    /// For a Compose that has no `pre_stop` of its own.
    pub own_pre_stop: Option<Vec<String>>,
    pub image: String,
    pub is_built: bool,
    /// It runs the image that an earlier revision had, which is neither pulled nor built again.
    pub is_pinned: bool,
    pub may_rehearse: bool,
    /// For a one-shot that a rollback is to run again.
    pub runs_in_a_rollback: bool,
    /// Whether `--restart` is to pass over it.
    pub is_exempt_from_restarts: bool,
    pub checks: ashore_serving::Checks,
}

/// The sources of the bind mounts that are not read-only.
pub(crate) fn written_paths(config: &Value) -> impl Iterator<Item = std::path::PathBuf> {
    let services = config["services"].as_object().into_iter().flat_map(|all| all.values());
    let mounts = services.flat_map(|service| service["volumes"].items());
    let writable = mounts.filter(|mount| mount["type"] == "bind" && mount["read_only"] != true);
    writable.map(|mount| unescaped(mount["source"].text()).into())
}

impl Service {
    #[cfg(test)]
    pub fn of(name: &str, config: Value) -> Self {
        Self { name: name.into(), config, may_rehearse: true, ..Self::default() }
    }

    pub fn replicas(&self) -> usize {
        self.config["scale"].as_u64().or(self.config["deploy"]["replicas"].as_u64()).unwrap_or(1) as usize
    }

    /// Whether the user has said that an old and a new container may share its volumes.
    pub fn asks_to_start_first(&self) -> bool {
        self.config["deploy"]["update_config"]["order"] == "start-first"
    }

    pub fn depends_on(&self) -> impl Iterator<Item = &String> {
        self.config["depends_on"].as_object().into_iter().flat_map(|all| all.keys())
    }

    /// The services after whose replacement it is restarted.
    pub fn follows(&self) -> impl Iterator<Item = &String> {
        self.depends_on().filter(|name| self.config["depends_on"][name]["restart"] == true)
    }

    /// The services whose network, processes or volumes its containers join.
    pub fn joins(&self) -> Vec<&str> {
        let namespaces = ["network_mode", "ipc", "pid"]
            .into_iter()
            .filter_map(|key| self.config[key].text().strip_prefix("service:"));
        let volumes = self.config["volumes_from"].items().iter().filter_map(|from| from.text().split(':').next());
        namespaces.chain(volumes.filter(|from| *from != "container")).collect()
    }

    /// Whether it is in the network namespace of `other`, which is a new one each time that starts.
    pub fn shares_the_network_of(&self, other: &Self) -> bool {
        self.network_peer() == Some(&other.name)
    }

    /// The service whose network it shares.
    pub fn network_peer(&self) -> Option<&str> {
        self.config["network_mode"].text().strip_prefix("service:")
    }

    /// `up` adds to such a service before it hashes it: an image's ID, a mount or variables.
    pub fn is_hashed_only_by_up(&self) -> bool {
        self.mounted_images().next().is_some()
            || self.config["use_api_socket"] == true
            || !self.config["models"].is_null()
    }

    pub fn mounted_images(&self) -> impl Iterator<Item = &str> {
        self.config["volumes"]
            .items()
            .iter()
            .filter(|mount| mount["type"] == "image")
            .map(|mount| mount["source"].text())
    }

    /// Where its containers get a volume with no name: by its file, or by `image` as the engine describes that.
    pub fn anonymous_targets<'a>(&'a self, image: &'a Value) -> impl Iterator<Item = &'a str> {
        let declared =
            self.config["volumes"].items().iter().filter(|own| own["type"] == "volume" && own["source"].is_null());
        let of_the_image = image["Config"]["Volumes"].as_object().into_iter().flat_map(|all| all.keys());
        let of_the_image = of_the_image.map(String::as_str).filter(|target| !self.mounts_something_at(target));
        declared.map(|own| own["target"].text()).chain(of_the_image)
    }

    pub fn mounts_something_at(&self, target: &str) -> bool {
        let in_memory = self.config["tmpfs"].items().iter().filter_map(|mount| mount.text().split(':').next());
        let mut all = self.config["volumes"].items().iter().map(|volume| volume["target"].text()).chain(in_memory);
        all.any(|own| Path::new(own) == Path::new(target))
    }

    /// Whether it should be serving, and none of `containers` runs it.
    pub fn is_down(&self, containers: &[Container]) -> bool {
        let mut own = containers.iter().filter(|container| container.label("service") == self.name);
        self.one_shot.is_none() && self.replicas() > 0 && own.all(Container::is_stopped)
    }

    /// Whether its `container_name` is taken by `container`.
    pub fn has_the_name_of(&self, container: &Container) -> bool {
        self.config["container_name"] == container.name()
    }

    pub fn grace(&self) -> Duration {
        text::parse_duration(self.config["stop_grace_period"].text()).unwrap_or(Duration::from_secs(10))
    }

    /// The arguments of `docker exec` around the container, for each command to run before a stop.
    pub fn pre_stop(&self) -> Vec<(Vec<String>, Vec<String>)> {
        let of_compose = self.config["pre_stop"].items().iter().map(|hook| {
            let flags = [("--user", "user"), ("--workdir", "working_dir")]
                .into_iter()
                .filter_map(|(flag, key)| Some(format!("{flag}={}", hook[key].as_str()?)));
            let variables = hook["environment"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, value)| format!("--env={name}={}", word(value)));
            let privileged = (hook["privileged"] == true).then(|| "--privileged".into());
            (flags.chain(variables).chain(privileged).collect(), hook["command"].items().iter().map(word).collect())
        });
        self.own_pre_stop.iter().map(|command| (Vec::new(), command.clone())).chain(of_compose).collect()
    }
}

pub(crate) fn word(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), unescaped)
}

/// Compose prints a `$` as `$$`, so that its output can be read again.
pub(crate) fn unescaped(text: &str) -> String {
    text.replace("$$", "$")
}
