//! A project as a record or a saved plan keeps it, so that it needs its files no more.

use std::collections::{BTreeMap, BTreeSet};

use ashore_engine::{Context, Rotations};
use ashore_report::{Code, Failure, FieldChange, Finding, GroupKind, MASK, ObjectKey, SecretOrigin};
use ashore_syntax::Json;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    docker::client::Docker,
    files::GivenFile,
    project::{
        copies::{Copies, FileCopy},
        secrets::found_in,
        service::Service,
    },
};

/// By its path on this machine, a hash of each file or folder that a service mounts.
pub(crate) type Hashes = BTreeMap<String, String>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    pub name: String,
    /// What tells its Docker engine from any other.
    pub engine: String,
    /// As Compose has resolved it.
    pub config: Value,
    pub files: Vec<String>,
    /// Those of every profile.
    pub services: Vec<String>,
    /// The values in `config` that no file showed.
    pub private: Vec<String>,
    /// What each service ran. A saved plan has none, since it has yet to pull and build.
    pub images: BTreeMap<String, DeployedImage>,
    /// What each service's mounts held when it last started.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub mounted: BTreeMap<String, Hashes>,
    /// The copies on the engine of the files that each service had.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub copies: Copies,
    /// In a saved plan, the services of `--only`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub only: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct DeployedImage {
    pub reference: String,
    pub id: String,
    /// By which it can be pulled again.
    pub digest: Option<String>,
    /// If Ashore has built it, a hash of what from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
}

impl Snapshot {
    pub fn read(document: Option<Value>) -> Result<Self, Failure> {
        document.and_then(|document| serde_json::from_value(document).ok()).ok_or_else(|| {
            Failure::new(
                Code::RecordUnreadable,
                "a stored Compose project is not what Ashore writes",
                "deploy it from its files",
            )
        })
    }

    /// Empty if the record has none. Containers may still have its values, so those are masked from now on.
    pub async fn last_known(context: &Context<'_>, key: &ObjectKey) -> Self {
        let known = Self::read(context.last_known(key).await.unwrap_or_default().pop()).unwrap_or_default();
        for value in &known.private {
            context.reporter.register_secret(value, SecretOrigin::Found);
        }
        known
    }

    pub fn digest(&self) -> String {
        let ids: Vec<_> = self.images.values().map(|image| &image.id).collect();
        let sources: Vec<_> = self.images.values().filter_map(|image| image.source.as_ref()).collect();
        let beside = (!self.mounted.is_empty() || !sources.is_empty()).then(|| json!([self.mounted, sources]));
        let copies: Vec<_> = self.copies.values().flat_map(|own| own.values()).map(|copy| json!(copy.volume)).collect();
        ashore_engine::Hasher::of(&[self.config.clone(), json!(ids)].into_iter().chain(beside).chain(copies).collect())
    }

    pub fn copy_of(&self, service: &Service, file: &GivenFile) -> Option<&FileCopy> {
        self.copies.get(&service.name)?.get(&file.id())
    }

    /// False for a service of the file that `--only` has so far left out of every revision.
    pub fn has(&self, service: &str) -> bool {
        self.images.is_empty() || self.images.contains_key(service)
    }

    /// What `config` changes for `service`, down to each variable. Not what a plan shows otherwise.
    /// `private` are the values in `config` that no file showed.
    pub fn edits(&self, service: &str, config: &Value, private: &[String]) -> Vec<FieldChange> {
        let (then, now) = (&self.config["services"][service], &config["services"][service]);
        if then.is_null() {
            return Vec::new();
        }
        let differing = |then: &Value, now: &Value| {
            let keys = [then, now].into_iter().filter_map(Value::as_object).flat_map(|all| all.keys());
            keys.filter(|key| then[key] != now[key]).cloned().collect::<BTreeSet<_>>()
        };
        let shown = |value: &Value, private: &[String]| match value {
            Value::Null => None,
            _ if found_in(value, private).is_empty() => Some(value.clone()),
            _ => Some(MASK.into()),
        };
        let edit = |path: String, then: &Value, now: &Value| FieldChange {
            path,
            before: shown(then, &self.private),
            after: shown(now, private),
            drifted_by: None,
        };
        let keys = differing(then, now).into_iter().filter(|key| !["image", "scale", "environment"].contains(&&**key));
        let mut edits: Vec<_> = keys.map(|key| edit(key.clone(), &then[&key], &now[&key])).collect();
        for name in differing(&then["environment"], &now["environment"]) {
            edits.push(edit(format!("environment.{name}"), &then["environment"][&name], &now["environment"][&name]));
        }
        for name in now["volumes"].items().iter().filter_map(|mount| mount["source"].as_str()) {
            let (then, now) = (&self.config["volumes"][name]["name"], &config["volumes"][name]["name"]);
            if !then.is_null() && then != now {
                edits.push(edit(format!("name of volume {name}"), then, now));
            }
        }
        edits
    }

    /// For a run that leaves `service` as `earlier` had it.
    pub fn carry_over(&mut self, service: &str, earlier: &Self) {
        if let Some(own) = self.config["services"].get_mut(service)
            && let Some(then) = earlier.config["services"].get(service)
        {
            own.clone_from(then);
        }
        fn carry<T: Clone>(service: &str, from: &BTreeMap<String, T>, to: &mut BTreeMap<String, T>) {
            to.extend(from.get_key_value(service).map(|(name, value)| (name.clone(), value.clone())));
        }
        carry(service, &earlier.images, &mut self.images);
        carry(service, &earlier.mounted, &mut self.mounted);
        carry(service, &earlier.copies, &mut self.copies);
        self.private.extend(found_in(&earlier.config["services"][service], &earlier.private));
    }

    /// Names each image by its ID or its digest where its tag has moved since.
    pub async fn pin(mut self, docker: &Docker) -> Result<Self, Failure> {
        for (service, DeployedImage { reference, id, digest, .. }) in &self.images {
            if docker.image(reference).await?.is_some_and(|image| image["Id"].text() == id) {
                continue;
            }
            let pinned = docker.image(id).await?.map(|_| id).or(digest.as_ref()).ok_or_else(|| {
                let cause = format!("the engine no longer has the image that {service} ran as {reference}");
                Failure::new(Code::ImageNotFound, cause, "name another revision, or deploy the source of that time")
            })?;
            if let Some(config) =
                self.config.pointer_mut(&format!("/services/{service}")).and_then(Value::as_object_mut)
            {
                config.insert("image".into(), pinned.as_str().into());
                config.remove("pull_policy");
            }
        }
        Ok(self)
    }

    /// Gives its services the credentials that have been rotated since, and warns of each.
    pub fn keep_rotated(&mut self, rotations: &Rotations) -> Vec<Finding> {
        let mut warnings = Vec::new();
        for (name, config) in self.config["services"].as_object_mut().into_iter().flatten() {
            let Some(variables) = config.get_mut("environment") else { continue };
            let (before, key) =
                (variables.clone(), GroupKind::from_api_version("compose", "ComposeService").named(&self.name, name));
            warnings.extend(rotations.keep(&key, "environment", variables, str::to_owned));
            let kept = variables.as_object().into_iter().flatten().filter(|(name, value)| before[name] != **value);
            self.private.extend(kept.map(|(_, value)| value.text().to_owned()));
        }
        warnings
    }

    /// Each service as an object that can be compared.
    pub fn objects(&self) -> Vec<Value> {
        let object = |(name, config): (&String, &Value)| {
            let mut fields = config.as_object().cloned().unwrap_or_default();
            if let Some(image) = self.images.get(name) {
                fields.insert("image ID".into(), image.id.as_str().into());
            }
            let copies = self.copies.get(name).into_iter().flatten();
            fields.extend(
                copies.filter_map(|(path, copy)| Some((format!("content of {path}"), copy.text.clone()?.into()))),
            );
            let head = json!({"apiVersion": "compose", "kind": "ComposeService", "metadata": {"name": name, "namespace": self.name}});
            fields.extend(head.as_object().cloned().unwrap_or_default());
            fields.into()
        };
        self.config["services"]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| self.has(name))
            .map(object)
            .collect()
    }
}
