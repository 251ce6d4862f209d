//! What containers write to, so that two of them are not let loose on the same data unawares.

use std::path::{Path, PathBuf};

use ashore_syntax::Json;
use serde_json::Value;

use crate::{
    docker::container::Container,
    project::{service::unescaped, state::AnonymousVolumes},
};

/// Many services mount these without `:ro`, and none keeps its data there.
const SYSTEM_PATHS: [&str; 4] = ["/proc", "/sys", "/etc/localtime", "/etc/timezone"];

#[derive(Clone, Debug, PartialEq)]
enum Place {
    /// By its name on the engine.
    Volume(String),
    Path(PathBuf),
    /// All that a container outside the project has mounted, by `volumes_from`.
    OfContainer(String),
}

impl Place {
    fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Path(one), Self::Path(other)) => one.starts_with(other) || other.starts_with(one),
            _ => self == other,
        }
    }
}

/// The volumes and the host's paths that a service or a container may write to, each with where it is mounted.
#[derive(Clone, Debug, Default)]
pub(crate) struct Storage(Vec<(Place, String)>);

impl Storage {
    /// As `config` declares it. Its `containers` have the anonymous volumes, which are handed on to new ones.
    pub fn of_service(name: &str, config: &Value, containers: &[Container]) -> Self {
        let mut storage = Self::default();
        let mut services = vec![name];
        let mut next = 0;
        while let Some(&name) = services.get(next) {
            next += 1;
            let service = &config["services"][name];
            for mount in service["volumes"].items().iter().filter(|mount| mount["read_only"] != true) {
                let (source, target) = (mount["source"].text(), mount["target"].text());
                match (mount["type"].text(), config["volumes"][source]["name"].as_str()) {
                    ("volume", Some(volume)) => storage.add_volume(volume, target, &[config]),
                    ("bind", _) => storage.add_path(&unescaped(source), target),
                    _ => {}
                }
            }
            let own = containers.iter().filter(|container| container.label("service") == name);
            for mount in own.flat_map(Container::anonymous_volumes) {
                storage.add_volume(mount["Name"].text(), mount["Destination"].text(), &[]);
            }
            for source in volume_sources(&service["volumes_from"]) {
                match source.strip_prefix("container:") {
                    Some(container) => storage.0.push((Place::OfContainer(container.into()), String::new())),
                    None if services.contains(&source) => {}
                    None => services.push(source),
                }
            }
        }
        storage
    }

    pub fn with_inherited(mut self, inherited: &[AnonymousVolumes]) -> Self {
        for (target, name) in inherited.iter().flatten() {
            self.add_volume(name, target, &[]);
        }
        self
    }

    /// `configs` are the projects that may say what is behind its volumes.
    pub fn of_container(container: &Container, configs: &[&Value]) -> Self {
        let mut storage = Self::default();
        for mount in container.writable_mounts() {
            let target = mount["Destination"].text();
            if mount["Type"] == "volume" {
                storage.add_volume(mount["Name"].text(), target, configs);
            } else {
                // Docker Desktop shows the host's paths below this one.
                storage.add_path(mount["Source"].text().trim_start_matches("/host_mnt"), target);
            }
        }
        for source in volume_sources(&container.0["HostConfig"]["VolumesFrom"]) {
            storage.0.push((Place::OfContainer(source.into()), String::new()));
        }
        storage
    }

    /// Two volumes of different names may be backed by one folder or one export.
    fn add_volume(&mut self, name: &str, target: &str, configs: &[&Value]) {
        self.0.push((Place::Volume(name.into()), target.into()));
        let definitions = configs.iter().filter_map(|config| config["volumes"].as_object()).flatten();
        for (_, definition) in definitions.filter(|(_, definition)| definition["name"] == name) {
            let device = definition["driver_opts"]["device"].text();
            if device.contains('/') {
                self.add_path(device, target);
            }
        }
    }

    fn add_path(&mut self, path: &str, target: &str) {
        let path = Path::new(path);
        let is_a_socket = path.extension().is_some_and(|extension| extension == "sock");
        if !is_a_socket && path.parent().is_some() && !SYSTEM_PATHS.iter().any(|own| path.starts_with(own)) {
            // Each release's folder may have a link to the same data.
            self.0.push((Place::Path(path.canonicalize().unwrap_or_else(|_| path.into())), target.into()));
        }
    }

    /// The part of it that `other` writes to as well.
    pub fn shared_with(&self, other: &Self) -> Self {
        Self(self.0.iter().filter(|(place, _)| other.covers(place)).cloned().collect())
    }

    /// The part of it that `other` does not write to.
    pub fn without(&self, other: &Self) -> Self {
        Self(self.0.iter().filter(|(place, _)| !other.covers(place)).cloned().collect())
    }

    fn covers(&self, place: &Place) -> bool {
        self.0.iter().any(|(own, _)| own.overlaps(place))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn mount_points(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(_, target)| target.as_str()).filter(|target| !target.is_empty())
    }
}

/// Names the first of its places.
impl std::fmt::Display for Storage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.0.first() {
            Some((Place::Volume(name), _)) => write!(f, "volume {name}"),
            Some((Place::Path(path), _)) => write!(f, "{}", path.display()),
            Some((Place::OfContainer(name), _)) => write!(f, "the volumes of {name}"),
            None => f.write_str("nothing"),
        }
    }
}

/// The entries of `volumes_from` that may be written to, without their mode.
fn volume_sources(volumes_from: &Value) -> impl Iterator<Item = &str> {
    let writable = volumes_from.items().iter().map(Json::text).filter(|from| !from.ends_with(":ro"));
    writable.map(|from| from.trim_end_matches(":rw"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_service_shares_what_it_and_a_container_may_both_write_to() {
        let volume = |name: &str| json!({"Type": "volume", "Name": name, "RW": true, "Destination": "/old"});
        let bind = |path: &str| json!({"Type": "bind", "Source": path, "RW": true, "Destination": "/old"});
        let mounts = |kind: &str, source: &str| json!({"volumes": [{"type": kind, "source": source, "target": "/d"}]});
        let read_only = json!({"volumes": [{"type": "volume", "source": "data", "target": "/d", "read_only": true}]});
        for (service, mount, is_shared) in [
            (mounts("volume", "data"), volume("shop_data"), true),
            (mounts("volume", "data"), volume("other_data"), false),
            (mounts("volume", "data"), json!({"Type": "volume", "Name": "shop_data", "RW": false}), false),
            (read_only, volume("shop_data"), false),
            (mounts("volume", "outside"), volume("legacy"), true),
            (mounts("volume", "backed"), bind("/absent/db"), true),
            (mounts("bind", "/absent/db"), volume("shop_backed"), true),
            (mounts("bind", "/absent/db"), bind("/absent/db"), true),
            (mounts("bind", "/absent/db"), bind("/absent/db/18"), true),
            (mounts("bind", "/absent/db/18"), bind("/host_mnt/absent/db"), true),
            (mounts("bind", "/absent/db"), bind("/absent/db2"), false),
            (mounts("bind", "/absent/proxy.sock"), bind("/absent/proxy.sock"), false),
            (mounts("bind", "/etc/localtime"), bind("/etc/localtime"), false),
            (json!({"volumes_from": ["holder"]}), volume("shop_data"), true),
            (json!({"volumes_from": ["holder:ro"]}), volume("shop_data"), false),
            (json!({"volumes_from": ["new"]}), volume("shop_data"), false),
            (json!({"volumes_from": ["container:store:rw"]}), volume("any"), true),
        ] {
            let config = json!({
                "services": {"new": service, "holder": mounts("volume", "data")},
                "volumes": {
                    "data": {"name": "shop_data"},
                    "outside": {"name": "legacy", "external": true},
                    "backed": {"name": "shop_backed", "driver_opts": {"o": "bind", "device": "/absent/db"}},
                },
            });
            let old = Container(json!({"Mounts": [mount], "HostConfig": {"VolumesFrom": ["store"]}}));
            let shared = Storage::of_service("new", &config, &[]).shared_with(&Storage::of_container(&old, &[&config]));
            assert_eq!(!shared.is_empty(), is_shared, "{service} and {mount}");
        }
    }
}
