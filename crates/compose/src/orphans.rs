//! The services that have left a project's files, from the project's plan until the engine has them pruned.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
    rc::Rc,
    time::Duration,
};

use ashore_engine::{Entry, Fate, Kind, MemberHistory, Named, Removal};
use ashore_report::{Event, Failure, ObjectKey};

use crate::{
    client::ProjectClient,
    docker::container::{Container, ids},
    networks::{outdated::Renamed, renamed},
    plan::step::Step,
    project::{API_VERSION, Project},
    teardown,
};

/// By the key of their project.
pub(crate) type AllOrphans = Rc<RefCell<HashMap<ObjectKey, Rc<Orphans>>>>;

pub(crate) struct Orphans {
    by_service: BTreeMap<ObjectKey, Vec<Container>>,
    /// The IDs of those whose port, name or volume another service takes over.
    displaced: Vec<String>,
    /// They can go only once no orphan is on them.
    replaced_networks: Vec<Renamed>,
}

impl Orphans {
    pub fn new(project: &Project, containers: &[Container], steps: &[Step], replaced_networks: &[Renamed]) -> Self {
        let mut by_service = BTreeMap::<_, Vec<_>>::new();
        for container in containers {
            by_service.entry(project.key(container.label("service"))).or_default().push(container.clone());
        }
        let displaced = steps.iter().flat_map(|step| &step.displaced).map(|own| own.id().to_owned()).collect();
        Self { by_service, displaced, replaced_networks: replaced_networks.to_vec() }
    }

    /// `staying` are the services that have containers already.
    pub fn history(&self, staying: impl Iterator<Item = ObjectKey>) -> MemberHistory {
        let entry = Entry { kind: Kind::Project, api_version: API_VERSION.into(), ..Entry::default() };
        let former = self.by_service.keys().map(|key| Named { key: key.clone(), entry: entry.clone() }).collect();
        MemberHistory { former, baseline: self.by_service.keys().cloned().chain(staying).collect(), empty_file: None }
    }

    fn is_displaced(&self, container: &Container) -> bool {
        self.displaced.iter().any(|id| id == container.id())
    }

    pub fn removal(&self, service: &ObjectKey) -> Removal {
        let containers = self.by_service.get(service).map_or(&[][..], Vec::as_slice);
        Removal {
            basis: ids(containers).join(" "),
            has_successor: containers.iter().any(|container| self.is_displaced(container)),
            ..Removal::new(Kind::Project, service, API_VERSION, Fate::Delete)
        }
    }

    /// With `is_preview` it only reports.
    pub async fn remove(
        &self,
        client: ProjectClient<'_>,
        removals: &[&Removal],
        is_preview: bool,
        timeout: Duration,
    ) -> Result<(), Failure> {
        let (going, kept): (Vec<&Removal>, Vec<_>) = removals.iter().partition(|removal| removal.goes());
        for removal in kept {
            client.reporter.emit(Event::Acted(removal.report()));
        }
        let going: Vec<_> = going.iter().filter_map(|own| self.by_service.get(&own.key)).flatten().cloned().collect();
        if !is_preview {
            let left: Vec<_> = going.iter().filter(|container| !self.is_displaced(container)).cloned().collect();
            teardown::stop_and_remove(client, &left, timeout).await?;
            renamed::remove_old(client.docker, &self.replaced_networks).await;
        }
        teardown::report_deleted(client, &going);
        Ok(())
    }
}
