//! The networks and volumes whose definitions have changed since they were made.
//!
//! Compose labels each with a hash of its definition as JSON, and goes by that alone. So the same hash is made here.

use std::collections::BTreeMap;

use ashore_report::{Code, Finding};
use ring::digest::{SHA256, digest};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{
    client::ProjectClient,
    docker::{client::COMMAND_TIMEOUT, container::Container, objects::Labels},
    project::service::unescaped,
};

pub(crate) const HASH_LABEL: &str = "com.docker.compose.config-hash";
pub(crate) const NETWORK_LABEL: &str = "com.docker.compose.network";
pub(crate) const PROJECT_LABEL: &str = "com.docker.compose.project";

/// By the names that they have on the engine.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Outdated {
    pub networks: Vec<String>,
    pub volumes: Vec<String>,
    pub renamed_networks: Vec<Renamed>,
}

/// A network that the engine has under another name only.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Renamed {
    pub key: String,
    pub old_name: String,
    pub definition: Value,
    pub hash: String,
}

/// A network or a volume on the engine.
struct Listed {
    name: String,
    labels: Labels,
}

/// As `docker compose config` prints them, since the hash depends on the order of the keys.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Definitions {
    name: String,
    networks: BTreeMap<String, Box<RawValue>>,
    volumes: BTreeMap<String, Box<RawValue>>,
}

impl Outdated {
    /// Where one of these commands fails, so will the `up` that follows, which then says why.
    pub async fn find(client: ProjectClient<'_>) -> Self {
        let networks = async {
            let all = client.docker.ask(|api| api.list_networks(None)).await.unwrap_or_default().into_iter();
            all.map(|own| Listed { name: own.name.unwrap_or_default(), labels: own.labels.unwrap_or_default() })
                .collect()
        };
        let volumes = async {
            let all = client.docker.volumes(HASH_LABEL).await.unwrap_or_default().into_iter();
            all.map(|own| Listed { name: own.name, labels: own.labels }).collect()
        };
        let config = client.compose().args(["config", "--format=json"]).within(COMMAND_TIMEOUT);
        let (config, networks, volumes) = tokio::join!(config.text(), networks, volumes);
        Self::among(&config.unwrap_or_default(), networks, volumes)
    }

    fn among(config: &str, networks: Vec<Listed>, volumes: Vec<Listed>) -> Self {
        let definitions: Definitions = serde_json::from_str(config).unwrap_or_default();
        let declared = definitions.networks.iter();
        let renamed_networks = declared.filter_map(|(key, own)| renamed(&definitions.name, key, own, &networks));
        Self {
            networks: definitions.networks.values().filter_map(|own| name_if_outdated(own, &networks, None)).collect(),
            volumes: definitions
                .volumes
                .values()
                .filter_map(|own| name_if_outdated(own, &volumes, Some("local")))
                .collect(),
            renamed_networks: renamed_networks.collect(),
        }
    }

    pub fn network_of(&self, container: &Container) -> Option<&String> {
        self.networks.iter().find(|name| container.networks().any(|own| own == *name))
    }

    pub fn warnings(&self) -> impl Iterator<Item = Finding> {
        self.volumes.iter().map(|name| {
            let cause =
                format!("the settings of volume {name} have changed, and Docker cannot change an existing volume");
            let fix = "give the volume a new name; or, if you can do without its data, stop its services and remove it";
            Finding::new(Code::StaleConfig, cause, fix)
        })
    }
}

impl Listed {
    fn label(&self, name: &str) -> &str {
        self.labels.get(name).map_or("", String::as_str)
    }
}

/// `None` for one that is external.
fn own_fields(definition: &RawValue) -> Option<Value> {
    unescaped(definition.get()).parse().ok().filter(|fields: &Value| fields["external"] != true)
}

fn hash_of(definition: &RawValue, fields: &Value, default_driver: Option<&str>) -> String {
    let mut compact: String = definition.get().lines().map(|line| line.trim().replacen("\": ", "\":", 1)).collect();
    if let Some(driver) = default_driver.filter(|_| fields["driver"].is_null()) {
        let start = format!("{{\"name\":{}", fields["name"]);
        compact = compact.replacen(&start, &format!("{start},\"driver\":\"{driver}\""), 1);
    }
    hex::encode(digest(&SHA256, unescaped(&compact).as_bytes()))
}

fn name_if_outdated(definition: &RawValue, listed: &[Listed], default_driver: Option<&str>) -> Option<String> {
    let fields = own_fields(definition)?;
    let live = listed.iter().find(|live| fields["name"] == live.name && !live.label(HASH_LABEL).is_empty())?;
    (hash_of(definition, &fields, default_driver) != live.label(HASH_LABEL)).then(|| live.name.clone())
}

fn renamed(project: &str, key: &str, definition: &RawValue, listed: &[Listed]) -> Option<Renamed> {
    let fields = own_fields(definition).filter(|fields| listed.iter().all(|live| fields["name"] != live.name))?;
    let old = listed.iter().find(|live| (live.label(PROJECT_LABEL), live.label(NETWORK_LABEL)) == (project, key))?;
    let hash = hash_of(definition, &fields, None);
    Some(Renamed { key: key.into(), old_name: old.name.clone(), definition: fields, hash })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each line has a name, a hash, a project and a key.
    fn on_the_engine(lines: &str) -> Vec<Listed> {
        let read = |line: &str| {
            let mut words = line.split(' ').map(str::to_owned);
            let name = words.next().unwrap();
            Listed {
                name,
                labels: [HASH_LABEL, PROJECT_LABEL, NETWORK_LABEL].map(String::from).into_iter().zip(words).collect(),
            }
        };
        lines.lines().map(read).collect()
    }

    #[test]
    fn what_has_another_hash_is_outdated_and_not_what_is_new_or_external() {
        let config = r#"{"networks": {
            "same": {
              "name": "a_same",
              "ipam": {},
              "labels": {
                "price": "$$5: a"
              }
            },
            "changed": {"name": "a_changed"}, "new": {"name": "a_new"}, "theirs": {"name": "b", "external": true}},
          "volumes": {"same": {
              "name": "a_same"
            }, "changed": {"name": "a_changed"}}}"#;
        let listed =
            |same: &str| format!("a_same {}\na_changed 00\nb 00", hex::encode(digest(&SHA256, same.as_bytes())));
        let networks = listed(r#"{"name":"a_same","ipam":{},"labels":{"price":"$5: a"}}"#);
        let outdated = Outdated::among(
            config,
            on_the_engine(&networks),
            on_the_engine(&listed(r#"{"name":"a_same","driver":"local"}"#)),
        );
        let changed = vec!["a_changed".to_owned()];
        assert_eq!(outdated, Outdated { networks: changed.clone(), volumes: changed, renamed_networks: Vec::new() });
    }

    #[test]
    fn a_network_is_renamed_while_the_project_has_it_under_the_old_name_only() {
        let config = r#"{"name": "a", "networks": {"back": {"name": "new"}}}"#;
        for (listed, count) in [("old 00 a back", 1), ("old 00 b back", 0), ("old 00 a back\nnew   ", 0), ("", 0)] {
            assert_eq!(
                Outdated::among(config, on_the_engine(listed), Vec::new()).renamed_networks.len(),
                count,
                "{listed}"
            );
        }
    }
}
