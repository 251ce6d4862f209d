//! Mounting a copy in the place of its file.

use ashore_syntax::Json;
use serde_json::{Value, json};

use super::{GivenFile, archive::ROOT};
use crate::project::{Project, grants, service::Service};

impl Project {
    /// The volume that `service` mounts in the place of `file`.
    pub(crate) fn mounted_copy(&self, service: &Service, file: &GivenFile) -> Option<&str> {
        self.copies.get(&service.name)?.get(&file.id()).filter(|copy| copy.is_mounted).map(|copy| copy.volume.as_str())
    }

    /// The project as Compose is to deploy it.
    pub(crate) fn config_with_copies(&self) -> Value {
        let mut config = self.config.clone();
        for service in &self.services {
            for file in GivenFile::all_of(self, service) {
                let Some(volume) = self.mounted_copy(service, &file) else { continue };
                let own = &mut config["services"][&service.name];
                for list in ["configs", "secrets", "volumes"] {
                    if let Some(Value::Array(entries)) = own.get_mut(list) {
                        entries.retain(|entry| grants::target_of(list, entry) != file.target);
                    }
                }
                let part = json!({"nocopy": true, "subpath": ROOT});
                let mount = json!({"type": "volume", "source": volume, "target": file.target, "read_only": true, "volume": part});
                own["volumes"] = own["volumes"].items().iter().cloned().chain([mount]).collect();
                config["volumes"][volume] = json!({"name": volume, "external": true});
            }
        }
        config
    }
}

/// The same mount, as the engine's API takes it.
pub(crate) fn for_the_api(volume: &str, target: &str) -> Value {
    let part = json!({"NoCopy": true, "Subpath": ROOT});
    json!({"Type": "volume", "Source": volume, "Target": target, "ReadOnly": true, "VolumeOptions": part})
}
