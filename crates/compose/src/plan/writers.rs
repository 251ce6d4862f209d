//! The old containers that still write to what a service is about to write to, as after a rename.

use std::path::Path;

use ashore_report::{Code, Failure, Finding, Severity};
use ashore_syntax::{Image, Json};
use serde_json::Value;

use crate::{
    client::ProjectClient,
    docker::container::{Container, SERVICE_LABEL, ids},
    plan::{step::Step, storage::Storage},
    project::{
        service::{Service, word},
        state::AnonymousVolumes,
    },
};

/// A project as it is to be, beside the containers that it has now.
pub(crate) struct Writers<'a> {
    pub config: &'a Value,
    /// As the record last had it.
    pub earlier_config: &'a Value,
    pub containers: &'a [Container],
}

impl Writers<'_> {
    fn declared_for(&self, service: &str) -> Storage {
        Storage::of_service(service, self.config, self.containers)
    }

    fn mounted_in(&self, container: &Container) -> Storage {
        Storage::of_container(container, &[self.config, self.earlier_config])
    }

    /// What a new container of `service` would write to beside `other`, although nobody has asked for that.
    /// The user has asked for it by `start-first`, by declaring both on it, or by running both on it already.
    pub fn conflict(&self, service: &Service, inherited: &[AnonymousVolumes], other: &Container) -> Option<Storage> {
        if other.is_stopped() {
            return None;
        }
        let declared =
            if service.asks_to_start_first() { Storage::default() } else { self.declared_for(&service.name) };
        let mut shared = declared.with_inherited(inherited).shared_with(&self.mounted_in(other));
        if self.config["name"] == other.label("project") && self.config["services"][other.label("service")].is_object()
        {
            shared = shared.without(&self.declared_for(other.label("service")));
        }
        let is_at_work = |own: &&Container| !own.is_stopped() || (service.one_shot.is_some() && own.has_run());
        for own in self.containers.iter().filter(|own| own.label("service") == service.name).filter(is_at_work) {
            shared = shared.without(&self.mounted_in(own));
        }
        Some(shared).filter(|shared| !shared.is_empty())
    }

    /// Where `service` mounts what none of its running containers writes to yet.
    fn new_mount_points(&self, service: &Service) -> Vec<String> {
        let mut storage = self.declared_for(&service.name);
        for own in self.containers.iter().filter(|own| own.label("service") == service.name && !own.is_stopped()) {
            storage = storage.without(&self.mounted_in(own));
        }
        storage.mount_points().map(str::to_owned).collect()
    }
}

/// Whether `container` is a copy of the same program, in whatever version.
fn runs_the_same_program(service: &Service, container: &Container) -> bool {
    let repository = |image| Image::parse(image).ok().map(|image| image.repository);
    let is_built_here = service.config["image"].is_null() && container.label("service") == service.name;
    let command: Vec<_> = service.config["command"].items().iter().map(word).collect();
    (is_built_here || repository(&service.image) == repository(container.image()))
        && (command.is_empty() || container.0["Config"]["Cmd"] == Value::from(command))
}

/// Two projects from one file often share a folder of settings or of code, mounted without `:ro`. That is no data.
fn keeps_data_at(container: &Container, mount_points: &[String]) -> bool {
    let volumes_of_the_image = || container.0["Config"]["Volumes"].as_object().into_iter().flat_map(|all| all.keys());
    container.writable_mounts().any(|mount| {
        let target = mount["Destination"].text();
        let is_data = mount["Type"] == "volume" || volumes_of_the_image().any(|own| Path::new(target).starts_with(own));
        is_data && mount_points.iter().any(|own| own == target)
    })
}

/// Fails if a step would start a container beside an old writer that this run is not to stop.
/// `declared` are the services of every profile, and `orphans` the containers that the run removes.
pub(crate) async fn check(
    client: ProjectClient<'_>,
    writers: &Writers<'_>,
    steps: &[Step],
    orphans: &[Container],
    declared: &[String],
) -> Result<(), Failure> {
    let in_the_run = ids(steps.iter().flat_map(Step::containers).chain(orphans));
    let mut findings = Vec::new();
    for Step { service, inherited, .. } in steps.iter().filter(|step| step.missing() > 0) {
        let copies = copies_elsewhere(client, writers, service).await?;
        for other in writers.containers.iter().chain(&copies).filter(|other| !in_the_run.contains(&other.id())) {
            let Some(shared) = writers.conflict(service, inherited, other) else { continue };
            let name = other.label("service");
            let stop_it = format!("remove it first: docker stop {0} && docker rm {0}", other.name());
            let fix = if ids(&copies).contains(&other.id()) {
                stop_it
            } else if client.project.config["services"][name].is_object() {
                format!("deploy {name} in the same run, since the file takes that away from it")
            } else if client.project.is_origin_of(other) && !declared.iter().any(|own| own == name) {
                format!("deploy without --only and --no-prune, so that it is stopped in time; or {stop_it}")
            } else {
                // It is a service of another profile, or of another file.
                continue;
            };
            let cause = format!("{} would write to {shared} while {} still does", service.name, other.name());
            let fix = format!("{fix}; if the two may share it, set deploy.update_config.order: start-first");
            let finding = Finding::new(Code::VolumeShared, cause, fix).with_severity(Severity::Error);
            findings.push(client.project.locate(finding, &service.name, &["volumes", "volumes_from"]));
            break;
        }
    }
    Failure::unless_empty(findings)
}

/// The containers that `service` had before its file was moved or its project renamed, which no run would prune.
async fn copies_elsewhere(
    client: ProjectClient<'_>,
    writers: &Writers<'_>,
    service: &Service,
) -> Result<Vec<Container>, Failure> {
    let mount_points = writers.new_mount_points(service);
    if mount_points.is_empty() || service.one_shot.is_some() {
        return Ok(Vec::new());
    }
    let filters = mount_points.iter().map(|target| ("volume", target.clone()));
    let mut copies = client.docker.containers_where(filters.chain([("label", SERVICE_LABEL.into())])).await?;
    copies.retain(|other| {
        let has_moved = if other.label("project") == client.project.name {
            !client.project.is_origin_of(other) && client.project.config["services"][other.label("service")].is_null()
        } else {
            (client.project.is_origin_of(other) || other.label("service") == service.name)
                && keeps_data_at(other, &mount_points)
        };
        has_moved && runs_the_same_program(service, other)
    });
    Ok(copies)
}
