//! An engine's containers, images and volumes.

use std::collections::HashMap;

use ashore_report::Failure;
use ashore_syntax::Json;
use bollard::{
    models::{Volume, VolumeCreateRequest},
    query_parameters::{ListContainersOptions, ListVolumesOptions, RemoveContainerOptions, RemoveVolumeOptions},
};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use crate::docker::{
    client::Docker,
    container::Container,
    error::{EngineError, if_found},
};

/// Over SSH, each takes one of a few sessions.
pub(crate) const REQUESTS_AT_ONCE: usize = 4;

pub(crate) type Labels = HashMap<String, String>;

/// As the API takes those of `--filter`.
pub(crate) fn filters<'a>(all: impl IntoIterator<Item = (&'a str, String)>) -> Option<HashMap<String, Vec<String>>> {
    let mut filters = HashMap::<_, Vec<_>>::new();
    for (key, value) in all {
        filters.entry(key.into()).or_default().push(value);
    }
    Some(filters)
}

impl Docker {
    pub async fn image(&self, reference: &str) -> Result<Option<Value>, Failure> {
        let found = if_found(self.get(&format!("/images/{reference}/json")).await);
        found.map_err(|error| error.failure(&format!("look at image {reference}")))
    }

    /// Those of a project, or of one of its services, that have `label`. Running or not, oldest first.
    pub async fn containers(
        &self,
        project: &str,
        label: &str,
        service: Option<&str>,
    ) -> Result<Vec<Container>, Failure> {
        let own = [("project", project)].into_iter().chain(service.map(|name| ("service", name)));
        let labels = own.map(|(key, value)| format!("com.docker.compose.{key}={value}")).chain([label.into()]);
        self.containers_where(labels.map(|own| ("label", own))).await
    }

    /// The same for any filters of `docker ps`.
    pub async fn containers_where(
        &self,
        all: impl IntoIterator<Item = (&str, String)>,
    ) -> Result<Vec<Container>, Failure> {
        let options = ListContainersOptions { all: true, filters: filters(all), ..Default::default() };
        let look = async {
            let ids = self.ask(|api| api.list_containers(Some(options))).await?.into_iter().filter_map(|own| own.id);
            // Someone may remove one between the list and the look at it.
            let inspect = async |id| if_found(self.get(&format!("/containers/{id}/json")).await);
            stream::iter(ids).map(inspect).buffered(REQUESTS_AT_ONCE).try_collect::<Vec<_>>().await
        };
        let found = look.await.map_err(|error| error.failure("list the project's containers"))?;
        let mut containers: Vec<_> = found.into_iter().flatten().map(Container).collect();
        containers.sort_by_key(Container::created);
        Ok(containers)
    }

    /// Makes one that is never started, through which the engine shows an image's files or a mount. Returns its ID.
    pub async fn create_inert_container(
        &self,
        image: &str,
        labels: Value,
        mounts: Value,
    ) -> Result<String, EngineError> {
        let host = json!({"Mounts": mounts, "NetworkMode": "none"});
        let body = json!({"Image": image, "Entrypoint": ["none"], "Labels": labels, "HostConfig": host});
        Ok(self.post("/containers/create", &body).await?["Id"].text().into())
    }

    /// With the anonymous volumes that were made for it.
    pub async fn remove_inert_container(&self, id: &str) -> Result<(), EngineError> {
        let options = RemoveContainerOptions { v: true, force: true, ..Default::default() };
        if_found(self.ask(|api| api.remove_container(id, Some(options))).await).map(drop)
    }

    /// Such as `linux/amd64`.
    pub async fn platform(&self) -> Result<String, EngineError> {
        let version = self.ask(|api| api.version()).await?;
        Ok(format!("{}/{}", version.os.unwrap_or_default(), version.arch.unwrap_or_default()))
    }

    pub async fn volume(&self, name: &str) -> Result<Option<Volume>, EngineError> {
        let mut named = self.volumes_where(("name", name.into())).await?.into_iter();
        Ok(named.find(|volume| volume.name == name))
    }

    pub async fn volumes(&self, label: &str) -> Result<Vec<Volume>, EngineError> {
        self.volumes_where(("label", label.into())).await
    }

    pub async fn volume_names(&self, label: &str) -> Result<Vec<String>, EngineError> {
        Ok(self.volumes(label).await?.into_iter().map(|volume| volume.name).collect())
    }

    async fn volumes_where(&self, filter: (&str, String)) -> Result<Vec<Volume>, EngineError> {
        let options = ListVolumesOptions { filters: filters([filter]) };
        Ok(self.ask(|api| api.list_volumes(Some(options))).await?.volumes.unwrap_or_default())
    }

    /// Makes an empty volume, and returns the labels that it has. Those are another's if the name was taken.
    pub async fn create_volume(&self, name: &str, labels: &[(&str, &str)]) -> Result<Labels, EngineError> {
        let labels = labels.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect();
        let request = VolumeCreateRequest { name: Some(name.into()), labels: Some(labels), ..Default::default() };
        Ok(self.ask(|api| api.create_volume(request)).await?.labels)
    }

    /// It tries them all. The engine refuses to remove one that a container has.
    pub async fn remove_volumes(&self, names: &[String]) -> Result<(), EngineError> {
        let mut result = Ok(());
        for name in names {
            let removed = self.ask(|api| api.remove_volume(name, Some(RemoveVolumeOptions { force: true }))).await;
            result = result.and(if_found(removed).map(drop));
        }
        result
    }
}
