//! Taking a project down, and removing orphans: the containers of services that have left its files.

use std::{collections::BTreeSet, time::Duration};

use ashore_engine::{Fate, IfGuarded, Kind, Loss, Removal};
use ashore_report::{Action, Event, Failure, GroupKind, Health, ObjectReport, Stage};
use ashore_syntax::Json;

use crate::{
    client::ProjectClient,
    docker::{
        client::COMMAND_TIMEOUT,
        container::{Container, ids},
        error::explain,
    },
    files::store,
    images::kept,
    owner,
    project::{API_VERSION, EveryProfile, project_key},
};

/// What there is of a project.
struct ProjectResources {
    containers: Vec<Container>,
    /// Those of them whose services have left the files.
    orphans: Vec<Container>,
    /// Started from other files, under the same name.
    others: Vec<Container>,
    /// Those with the project's label.
    volumes: BTreeSet<String>,
    /// Those of them that its files still name, and its containers' anonymous ones. A file may also name another project's.
    deletable_volumes: Vec<String>,
}

impl ProjectResources {
    async fn list(client: ProjectClient<'_>) -> Result<Self, Failure> {
        let (containers, declared, volumes) =
            tokio::join!(client.containers(None), client.project.every_profile(), list_volumes(client));
        let containers = containers?;
        let EveryProfile { services: declared, volumes: named, .. } = declared?;
        let is_declared = |container: &Container| declared.iter().any(|name| name == container.label("service"));
        let (containers, others): (Vec<_>, Vec<_>) = containers
            .into_iter()
            .partition(|container| is_declared(container) || client.project.is_origin_of(container));
        let orphans = containers.iter().filter(|container| !is_declared(container)).cloned().collect();
        let volumes: BTreeSet<_> = volumes?.into_iter().collect();
        let is_named = |name: &&String| client.project.config.is_null() || named.contains(name);
        let of_services = containers.iter().filter(|container| is_declared(container));
        let anonymous = of_services.flat_map(Container::anonymous_volumes).map(|mount| mount["Name"].text().to_owned());
        let deletable_volumes = volumes.iter().filter(is_named).cloned().chain(anonymous).collect();
        Ok(Self { containers, orphans, others, volumes, deletable_volumes })
    }
}

pub(crate) fn report_deleted(client: ProjectClient<'_>, containers: &[Container]) {
    for service in containers.iter().map(|container| container.label("service")).collect::<BTreeSet<_>>() {
        client.reporter.emit(Event::Acted(ObjectReport {
            action: Some(Action::Deleted),
            health: Health::Neutral,
            ..client.project.report(service)
        }));
    }
}

/// Its networks may be there with no container, so it is never known to be absent.
pub(crate) async fn plan_removal(client: ProjectClient<'_>) -> Result<Removal, Failure> {
    let ProjectResources { containers, volumes, .. } = ProjectResources::list(client).await?;
    Ok(Removal {
        basis: ids(&containers).join(" "),
        contents: containers.iter().map(|container| container.name().to_owned()).collect(),
        losses: volumes.iter().map(Loss::of).collect(),
        if_guarded: IfGuarded::LeavesItsData,
        ..Removal::new(Kind::Project, &project_key(&client.project.name), API_VERSION, Fate::Delete)
    })
}

/// Removes the project's containers and networks, and `with_data`, its volumes. With `preview` it only reports.
pub(crate) async fn take_down(
    client: ProjectClient<'_>,
    with_data: bool,
    preview: bool,
    timeout: Duration,
) -> Result<(), Failure> {
    let ProjectResources { containers, orphans, others, volumes, deletable_volumes } =
        ProjectResources::list(client).await?;
    for other in &others {
        client.reporter.note(format!("{} stays: it was started from other files", other.name()));
    }
    // By its name alone, Compose would take down the others too.
    let is_shared = client.project.config.is_null() && !others.is_empty();
    if !preview {
        client.reporter.stage(Stage::Deleting);
        client.remove_rehearsals().await?;
        stop_and_remove(client, if is_shared { &containers } else { &orphans }, timeout).await?;
        if !is_shared {
            let down = client.compose().args(["--profile=*", "down"]);
            client
                .execute(&down.within(timeout + COMMAND_TIMEOUT))
                .await
                .map_err(|error| explain(&error, "delete the project"))?;
            if with_data {
                // One that is in use stays, and is reported below.
                drop(client.docker.remove_volumes(&deletable_volumes).await);
            }
        }
        let images = async { kept::release(client, kept::tags(client).await, &[]).await };
        tokio::join!(images, store::release(client, &[]), owner::clear(client.docker, &client.project.name));
    }
    report_deleted(client, &containers);
    let left = if preview { Vec::new() } else { list_volumes(client).await.unwrap_or_default() };
    for volume in volumes {
        let report =
            ObjectReport::new(&GroupKind::new("", "ComposeVolume").named(&client.project.name, &volume), API_VERSION);
        let (action, why) = match (with_data, left.contains(&volume)) {
            (false, _) => (Action::Kept, Some("it may hold data; pass --delete-data to delete it".into())),
            (true, true) => (Action::Kept, Some("the file no longer names it, or a container uses it".into())),
            (true, false) => (Action::Deleted, None),
        };
        client.reporter.emit(Event::Acted(ObjectReport {
            action: Some(action),
            message: why,
            health: Health::Neutral,
            ..report
        }));
    }
    Ok(())
}

pub(crate) async fn stop_and_remove(
    client: ProjectClient<'_>,
    containers: &[Container],
    timeout: Duration,
) -> Result<(), Failure> {
    if !containers.is_empty() {
        let stop = client.docker.command(["stop"]).args(ids(containers)).within(timeout + COMMAND_TIMEOUT);
        client.execute(&stop).await.map_err(|error| explain(&error, "stop the services that have left the file"))?;
    }
    client.remove(containers).await
}

pub(crate) async fn list_volumes(client: ProjectClient<'_>) -> Result<Vec<String>, Failure> {
    let names = client.docker.volume_names(&format!("com.docker.compose.project={}", client.project.name)).await;
    names.map_err(|error| error.failure("list the project's volumes"))
}
