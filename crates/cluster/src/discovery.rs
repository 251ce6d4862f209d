use std::{sync::Arc, time::Duration};

use ashore_report::GroupKind;
use futures::future::join_all;
use serde::Deserialize;

use crate::{
    Cluster, Error, Request, Resource,
    resource::version_path,
    served::{Entry, Served},
};

/// A search through every group does not wait long for one whose backend is down.
const SEARCH_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
struct ResourceList {
    resources: Vec<Listed>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Listed {
    name: String,
    kind: String,
    namespaced: bool,
    short_names: Vec<String>,
}

#[derive(Deserialize)]
struct GroupList {
    groups: Vec<Group>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Group {
    name: String,
    versions: Vec<GroupVersion>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GroupVersion {
    group_version: String,
}

impl Cluster {
    /// The kinds served at `api_version`: none if the server does not know it.
    pub async fn resources(&self, api_version: &str) -> Result<Vec<Resource>, Error> {
        let served = self.served(api_version, Request::get(version_path(api_version))).await?;
        Ok(served.iter().map(|entry| entry.resource.clone()).collect())
    }

    /// The same, for a search through every group.
    pub async fn resources_if_prompt(&self, api_version: &str) -> Result<Vec<Resource>, Error> {
        let served = self.served(api_version, Request::get(version_path(api_version)).within(SEARCH_PATIENCE)).await?;
        Ok(served.iter().map(|entry| entry.resource.clone()).collect())
    }

    /// Where `kind` is served now, at whichever version the server prefers.
    pub async fn find_kind(&self, kind: &GroupKind) -> Result<Option<Resource>, Error> {
        if let Some(resource) = Resource::built_in(kind) {
            return Ok(Some(resource));
        }
        for version in self.versions(|group| group == kind.group).await? {
            if let Some(resource) = self.resources(&version).await?.into_iter().find(|found| found.kind == *kind) {
                return Ok(Some(resource));
            }
        }
        Ok(None)
    }

    /// Where `kind` is served: at `api_version` if it still is, else at any other.
    pub async fn find_served(&self, kind: &GroupKind, api_version: &str) -> Result<Option<Resource>, Error> {
        match self.resources(api_version).await?.into_iter().find(|resource| resource.kind == *kind) {
            None => self.find_kind(kind).await,
            found => Ok(found),
        }
    }

    /// What a name such as `deploy`, `Pod` or `certificates.cert-manager.io` stands for.
    pub async fn find_named(&self, name: &str) -> Result<Option<Resource>, Error> {
        let name = name.to_lowercase();
        let (name, qualifier) = name.split_once('.').unwrap_or((&name, ""));
        let common = ["v1", "apps/v1", "batch/v1"].map(String::from);
        if qualifier.is_empty()
            && let Some(resource) = self.search(&common, name).await?
        {
            return Ok(Some(resource));
        }
        let in_group = |group: &str| {
            qualifier.is_empty() || group.starts_with(qualifier) || qualifier.ends_with(&format!(".{group}"))
        };
        self.search(&self.versions(in_group).await?, name).await
    }

    /// The first of `versions` that serves `name`. If none does, one that could not be read is an error.
    async fn search(&self, versions: &[String], name: &str) -> Result<Option<Resource>, Error> {
        let look = async |version: &String| {
            let request = Request::get(version_path(version));
            self.served(version, if version.contains('.') { request.within(SEARCH_PATIENCE) } else { request }).await
        };
        let answers = join_all(versions.iter().map(look)).await;
        let mut entries = answers.iter().flatten().flat_map(|served| served.iter());
        match entries.find(|entry| entry.names.iter().any(|known| known == name)) {
            Some(entry) => Ok(Some(entry.resource.clone())),
            None => answers.into_iter().find_map(Result::err).map_or(Ok(None), Err),
        }
    }

    /// The versions of the chosen groups, each group's preferred one first.
    pub async fn versions(&self, chosen: impl Fn(&str) -> bool) -> Result<Vec<String>, Error> {
        let list: GroupList = self.send(&Request::get("/apis")).await?.json()?;
        let named = list.groups.into_iter().filter(|group| chosen(&group.name)).flat_map(|group| group.versions);
        let core = chosen("").then(|| "v1".to_owned());
        Ok(core.into_iter().chain(named.map(|version| version.group_version)).collect())
    }

    async fn served(&self, api_version: &str, request: Request) -> Result<Served, Error> {
        let cell = {
            let mut cells = self.0.discovered.0.lock();
            cells.entry(api_version.into()).or_default().clone()
        };
        let fetch = async || match self.send(&request).await {
            Ok(reply) => Ok(Arc::new(entries(api_version, &reply.json::<ResourceList>()?.resources))),
            // The server answers for a group it does not know with a bare 404, but every cluster has the core group.
            Err(error) if error.has_code(404) && api_version != "v1" => Ok(Served::default()),
            Err(error) => Err(error),
        };
        cell.get_or_try_init(fetch).await.cloned()
    }

    /// Forgets what was discovered, after a CRD has been written.
    pub fn rediscover(&self) {
        self.0.discovered.0.lock().clear();
    }
}

fn entries(api_version: &str, listed: &[Listed]) -> Vec<Entry> {
    let entry = |item: &Listed| {
        let has_status = listed.iter().any(|other| other.name.strip_suffix("/status") == Some(&item.name));
        let resource = Resource { has_status, ..Resource::new(api_version, &item.kind, &item.name, item.namespaced) };
        Entry {
            resource,
            names: [vec![item.name.clone(), item.kind.to_lowercase()], item.short_names.clone()].concat(),
        }
    };
    listed.iter().filter(|item| !item.name.contains('/')).map(entry).collect()
}
