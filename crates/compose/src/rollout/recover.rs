//! After a run that was killed between stopping a service and starting its new version.

use std::time::Duration;

use ashore_report::Failure;
use serde_json::Value;

use crate::{
    client::ProjectClient,
    docker::container::Container,
    networks::outdated::Outdated,
    plan::{commands::Commands, inheritance, writers::Writers},
    project::state::ProjectState,
    rollout::placeholder,
};

/// Starts what is down as this project has it, before any pull or build can hold that up.
/// It is the project of the last healthy revision, or where there is none, that of the files.
pub(crate) async fn start_stopped_services(
    client: ProjectClient<'_>,
    state: &ProjectState,
    timeout: Duration,
) -> Result<(), Failure> {
    client.remove_rehearsals().await?;
    let (containers, outdated) = tokio::join!(client.containers(None), Outdated::find(client));
    let containers = containers?;
    // An `up` would take back a network that the killed run had made anew, from under the other services.
    let may_make_anew = client.project.is_pinned() && outdated.networks.is_empty();
    let writers = Writers { config: &client.project.config, earlier_config: &Value::Null, containers: &containers };
    for service in client.project.services.iter().filter(|service| service.is_down(&containers)) {
        let recorded = state.anonymous_volumes.get(&service.name).cloned().unwrap_or_default();
        // The killed run may have got as far as starting its successor.
        if containers.iter().any(|other| writers.conflict(service, &recorded, other).is_some()) {
            continue;
        }
        let own = containers.iter().filter(|container| container.label("service") == service.name);
        let ran: Vec<_> = own.clone().filter(|container| container.has_run()).map(Container::id).collect();
        let start = match (ran.is_empty(), may_make_anew) {
            (false, false) => client.docker.command(["start"]).args(ran),
            (_, true) => Commands { client, timeout }.up(service, None),
            (true, false) => continue,
        };
        if own.count() == 0 {
            placeholder::create(client, service, &inheritance::left_behind(client, recorded).await?).await?;
        }
        client.reporter.stage(format!("{}: bringing back what a killed run had stopped", service.name));
        match client.execute(&start).await {
            Ok(()) => client
                .reporter
                .note(format!("{} was down since a run was killed, and was brought back first", service.name)),
            // The deploy that follows may well cure it.
            Err(error) => {
                client.reporter.note(format!("{} could not be brought back: {}", service.name, error.reason()))
            }
        }
    }
    Ok(())
}
