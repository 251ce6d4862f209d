//! The anonymous volumes that a service with no container takes over: those of a service that it replaces, or its own from before.

use std::collections::{BTreeMap, BTreeSet};

use ashore_report::{Code, Failure, Finding, Severity, text};
use ashore_syntax::{Image, Json};
use serde_json::Value;

use crate::{
    client::ProjectClient,
    docker::container::Container,
    project::{
        service::Service,
        snapshot::Snapshot,
        state::{AnonymousVolumes, ProjectState},
    },
};

/// For each of a service's containers, in the order of their numbers. Empty if they have none.
pub(crate) fn anonymous_volumes<'a>(containers: impl IntoIterator<Item = &'a Container>) -> Vec<AnonymousVolumes> {
    let mut containers = Vec::from_iter(containers);
    containers.sort_by_key(|container| container.label("container-number").parse::<u64>().ok());
    let of_one = |container: &Container| {
        container.anonymous_volumes().map(|own| (own["Destination"].text().into(), own["Name"].text().into())).collect()
    };
    containers.into_iter().map(of_one).filter(|own: &AnonymousVolumes| !own.is_empty()).collect()
}

pub(crate) struct Inheritance<'a> {
    pub client: ProjectClient<'a>,
    /// The project as the record last had it.
    pub earlier: &'a Snapshot,
    pub state: &'a ProjectState,
    pub containers: &'a [Container],
    /// The services of every profile.
    pub declared: &'a [String],
}

impl<'a> Inheritance<'a> {
    pub fn containers_of(&self, service: &str) -> impl Iterator<Item = &'a Container> {
        self.containers.iter().filter(move |container| container.label("service") == service)
    }

    /// The services that have left the files and ran the same program as `service`, which is new. One with the very same settings is the only one.
    fn candidates(&self, service: &Service) -> BTreeSet<&'a str> {
        if service.one_shot.is_some() || self.containers_of(&service.name).next().is_some() {
            return BTreeSet::new();
        }
        let then = |name: &str| &self.earlier.config["services"][name];
        let repository = |image: &str| Image::parse(image).ok().map(|image| image.repository.to_owned());
        let is_replaced = |other: &&Container| {
            let (name, build) = (other.label("service"), &service.config["build"]);
            let is_the_same = repository(&service.image) == repository(other.image())
                || (build.is_object() && *build == then(name)["build"]);
            is_the_same && self.client.project.is_origin_of(other) && !self.declared.iter().any(|own| own == name)
        };
        let all: BTreeSet<_> = self.containers.iter().filter(is_replaced).map(|other| other.label("service")).collect();
        let identical: BTreeSet<_> = all.iter().copied().filter(|name| *then(name) == service.config).collect();
        if identical.is_empty() { all } else { identical }
    }

    /// The service that `service` is a new name for, where that is beyond doubt.
    pub fn former_name(&self, service: &Service) -> Option<&'a str> {
        let [name] = Vec::from_iter(self.candidates(service))[..] else { return None };
        let is_identical = |service: &Service| self.earlier.config["services"][name] == service.config;
        let mut rivals = self.client.project.services.iter().filter(|other| other.name != service.name);
        let has_a_rival = rivals
            .any(|other| self.candidates(other).contains(name) && (is_identical(other) || !is_identical(service)));
        (!has_a_rival).then_some(name)
    }

    /// `image` is null where it is not known yet.
    pub async fn volumes_for(&self, service: &Service, image: &Value) -> Result<Vec<AnonymousVolumes>, Failure> {
        if service.one_shot.is_some() || self.containers_of(&service.name).next().is_some() {
            return Ok(Vec::new());
        }
        let usable = |mut all: Vec<AnonymousVolumes>| {
            for own in &mut all {
                own.retain(|target, _| {
                    service.anonymous_targets(image).any(|own| own == target)
                        || (image.is_null() && !service.mounts_something_at(target))
                });
            }
            all.into_iter().filter(|own| !own.is_empty()).take(service.replicas()).collect::<Vec<_>>()
        };
        let of = |name| usable(anonymous_volumes(self.containers_of(name)));
        if let Some(name) = self.former_name(service) {
            return Ok(of(name));
        }
        let is_anothers =
            |name: &&str| self.client.project.services.iter().any(|other| self.former_name(other) == Some(name));
        let in_doubt: Vec<_> =
            self.candidates(service).into_iter().filter(|name| !is_anothers(name) && !of(name).is_empty()).collect();
        if !in_doubt.is_empty() {
            let cause = format!(
                "{} may be a new name for {}, whose data is in an anonymous volume",
                service.name,
                text::list(in_doubt)
            );
            let fix = "rename one service in each deploy; or to start empty, remove the old container first";
            let finding = Finding::new(Code::StartsEmpty, cause, fix).with_severity(Severity::Error);
            return Err(self.client.project.locate(finding, &service.name, &[]).into());
        }
        let recorded = self.state.anonymous_volumes.get(&service.name);
        left_behind(self.client, usable(recorded.cloned().unwrap_or_default())).await
    }
}

/// Those of `recorded` that the engine still has, and that no container does.
pub(crate) async fn left_behind(
    client: ProjectClient<'_>,
    recorded: Vec<AnonymousVolumes>,
) -> Result<Vec<AnonymousVolumes>, Failure> {
    let mut all = Vec::new();
    for volumes in recorded {
        let mut free = BTreeMap::new();
        for (target, name) in volumes {
            let found = client.docker.volume(&name).await.map_err(|error| error.failure("look for a volume"))?;
            if found.is_some() && client.docker.containers_where([("volume", name.clone())]).await?.is_empty() {
                free.insert(target, name);
            }
        }
        all.extend(Some(free).filter(|free| !free.is_empty()));
    }
    Ok(all)
}
