//! Making a network anew whose definition has changed.
//!
//! Any `up` has Compose make such a network anew. For one service alone, that stops the service and then fails on the
//! others that are still attached. So all of them are moved together, before any is rolled out.

use std::collections::BTreeSet;

use ashore_report::{Action, Code, Failure, FieldPath, Finding, text};
use ashore_system::{Program, ProgramError, Stop};

use crate::{
    client::ProjectClient,
    docker::{
        client::COMMAND_TIMEOUT,
        container::{Container, ids},
        error::explain,
    },
    networks::outdated::Outdated,
    plan::{step::Step, strategy::Strategy},
    project::service::Service,
};

pub(crate) async fn plan(client: ProjectClient<'_>, outdated: &Outdated, steps: &mut [Step]) -> Result<(), Failure> {
    check_attached(client, outdated, steps).await?;
    let network = |step: &Step| step.containers().find_map(|container| outdated.network_of(container));
    let command = reconnect_command(client, &steps.iter().filter(|step| network(step).is_some()).collect::<Vec<_>>());
    let moved: Vec<_> = steps.iter().filter(|step| network(step).is_some()).map(|step| step.service.clone()).collect();
    for step in steps {
        let joined = moved.iter().find(|other| step.service.shares_the_network_of(other));
        if let Some(joined) = joined.filter(|_| step.strategy == Strategy::Unchanged && step.service.one_shot.is_none())
        {
            step.strategy = Strategy::Restart;
            step.action = Action::Updated;
            step.reason = format!("it uses the network of {}, which is restarted", joined.name);
        }
        let Some(network) = network(step) else { continue };
        step.reconnection = Some(command.clone());
        if step.strategy != Strategy::Unchanged {
            step.reason += &format!("; before that it is restarted, as network {network} has changed");
        } else if step.service.one_shot.is_none() {
            step.strategy = Strategy::Reconnect;
            step.action = Action::Updated;
            step.reason = format!("network {network} has changed");
        }
    }
    Ok(())
}

/// Fails if a network that the rollout would make anew has a container that is not the rollout's to stop.
async fn check_attached(client: ProjectClient<'_>, outdated: &Outdated, steps: &[Step]) -> Result<(), Failure> {
    let own: Vec<_> = steps.iter().flat_map(Step::containers).collect();
    let is_used = |name: &&String| own.iter().any(|container| container.networks().any(|own| own == *name));
    for network in outdated.networks.iter().filter(is_used) {
        let attached = client.docker.containers_where([("network", network.clone())]).await?;
        let is_another = |other: &&Container| !other.is_stopped() && own.iter().all(|own| own.id() != other.id());
        let others: Vec<_> = attached.iter().filter(is_another).map(Container::name).collect();
        if !others.is_empty() {
            let cause = format!(
                "network {network} has changed, and cannot be recreated while it has {}",
                text::list_at_most(3, others)
            );
            let fix = "deploy all of its services in one run, and disconnect any other container; or undo the change";
            let source = client.project.place(&FieldPath::parse("networks"), true);
            return Err(Finding { source, ..Finding::new(Code::ImmutableField, cause, fix) }.into());
        }
    }
    Ok(())
}

/// It stops the containers, makes the networks anew, and attaches the same containers to those.
fn reconnect_command(client: ProjectClient<'_>, moved: &[&Step]) -> Program {
    let up = client.compose().args(["up", "--no-start", "--no-deps", "--no-recreate", "--no-build", "--pull=never"]);
    up.each("--scale", moved.iter().map(|step| format!("{}={}", step.service.name, step.containers().count())))
        .args(moved.iter().map(|step| &step.service.name))
        .within(moved.iter().map(|step| step.service.grace()).chain([COMMAND_TIMEOUT]).sum())
}

/// Compose leaves a container of a network that it has made anew with no aliases there, or not on it at all.
async fn reattach(
    client: ProjectClient<'_>,
    service: &Service,
    container: &Container,
    network: &str,
) -> Result<(), ProgramError> {
    let key =
        client.project.config["networks"].as_object().into_iter().flatten().find(|(_, own)| own["name"] == network);
    let settings = &service.config["networks"][key.map_or("", |(key, _)| key)];
    let aliases: BTreeSet<_> = container.aliases(network).chain([service.name.as_str()]).collect();
    let disconnect = client.docker.command(["network", "disconnect", "--force", "--", network, container.id()]);
    drop(client.execute(&disconnect).await);
    let connect = client.docker.command(["network", "connect"]).each("--alias", aliases);
    let connect =
        connect.each("--ip", settings["ipv4_address"].as_str()).each("--ip6", settings["ipv6_address"].as_str());
    client.execute(&connect.args(["--", network, container.id()])).await
}

async fn reattach_all(client: ProjectClient<'_>, steps: &[Step], outdated: &Outdated) -> Result<(), ProgramError> {
    let mut result = Ok(());
    for step in steps {
        for container in step.containers() {
            for network in container.networks().filter(|name| outdated.networks.contains(name)) {
                result = result.and(reattach(client, &step.service, container, network).await);
            }
        }
    }
    result
}

/// Leaves the old versions running as before, and `steps` with their containers as they then are.
pub(crate) async fn reconnect(
    client: ProjectClient<'_>,
    steps: &mut [Step],
    outdated: &Outdated,
    stop: &Stop,
) -> Result<(), Failure> {
    let Some(command) = steps.iter().find_map(|step| step.reconnection.as_ref()) else { return Ok(()) };
    let moved = steps.iter().filter(|step| step.reconnection.is_some());
    let running: Vec<_> = moved.clone().flat_map(Step::containers).filter(|own| !own.is_stopped()).collect();
    stop.check()?;
    let _cleanup = stop.cleaning_up("starting the containers of a network again");
    client.reporter.stage(format!("recreating the networks of {}", text::list(moved.map(|step| &step.service.name))));
    let remade = client.execute(command).await;
    let remade = remade.and(reattach_all(client, steps, outdated).await);
    let start = client.docker.command(["start"]).args(ids(running.iter().copied()));
    let started = if running.is_empty() { Ok(()) } else { client.execute(&start).await };
    remade.map_err(|error| {
        let fix = "correct the network and deploy again, or roll back; until then its services are cut off from it";
        Finding { fix: fix.into(), ..explain(&error, "recreate a network") }
    })?;
    started.map_err(|error| explain(&error, "start the containers of a network again"))?;
    let now = client.containers(None).await?;
    for known in steps.iter_mut().flat_map(|step| step.current.iter_mut().chain(&mut step.old)) {
        if let Some(later) = now.iter().find(|own| own.id() == known.id()) {
            known.reattach_as(later);
        }
    }
    Ok(())
}
