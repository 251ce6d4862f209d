//! Making a network anew whose definition has changed.
//!
//! Any `up` has Compose make such a network anew. For one service alone, that stops the service and then fails on the
//! others that are still attached. So all of them are moved together, before any is rolled out.

use std::collections::BTreeSet;

use ashore_report::{Action, Code, Failure, FieldPath, Finding, text};
use ashore_syntax::Json;
use ashore_system::{Program, ProgramError};

use crate::{
    Run,
    container::{Container, ids},
    detached::network_without_alias,
    docker::{PATIENCE, explain},
    outdated::Outdated,
    plan::Step,
    service::Service,
    strategy::Strategy,
};

impl Run<'_> {
    /// By the names that they have on the engine.
    pub(crate) fn declared_networks(&self, service: &Service) -> impl Iterator<Item = &str> {
        let keys = service.config["networks"].as_object().into_iter().flat_map(|all| all.keys());
        keys.filter_map(|key| self.project.config["networks"][key]["name"].as_str())
    }

    /// One may have got another name, or a failed `up` may have cut the container off or taken its aliases.
    pub(crate) fn has_its_networks(&self, service: &Service, container: &Container) -> bool {
        let nameless = network_without_alias(service, container);
        self.declared_networks(service).all(|own| {
            let mut joined = container.0["NetworkSettings"]["Networks"].as_object().into_iter().flatten();
            joined.any(|(name, endpoint)| {
                (name == own || endpoint["NetworkID"].text().starts_with(own)) && nameless != Some(name)
            })
        })
    }

    pub(crate) async fn plan_reconnection(&self, outdated: &Outdated, steps: &mut [Step]) -> Result<(), Failure> {
        self.check_attached(outdated, steps).await?;
        let network = |step: &Step| step.containers().find_map(|container| outdated.network_of(container));
        let command = self.reconnect_command(&steps.iter().filter(|step| network(step).is_some()).collect::<Vec<_>>());
        let moved: Vec<_> =
            steps.iter().filter(|step| network(step).is_some()).map(|step| step.service.clone()).collect();
        for step in steps {
            let joined = moved.iter().find(|other| step.service.shares_the_network_of(other));
            if let Some(joined) =
                joined.filter(|_| step.strategy == Strategy::Unchanged && step.service.one_shot.is_none())
            {
                (step.strategy, step.action) = (Strategy::Restart, Action::Updated);
                step.reason = format!("it uses the network of {}, which is restarted", joined.name);
            }
            let Some(network) = network(step) else { continue };
            step.reconnection = Some(command.clone());
            if step.strategy != Strategy::Unchanged {
                step.reason += &format!("; before that it is restarted, as network {network} has changed");
            } else if step.service.one_shot.is_none() {
                (step.strategy, step.action) = (Strategy::Reconnect, Action::Updated);
                step.reason = format!("network {network} has changed");
            }
        }
        Ok(())
    }

    /// Fails if a network that the rollout would make anew has a container that is not the rollout's to stop.
    async fn check_attached(&self, outdated: &Outdated, steps: &[Step]) -> Result<(), Failure> {
        let own: Vec<_> = steps.iter().flat_map(Step::containers).collect();
        let is_used = |name: &&String| own.iter().any(|container| container.networks().any(|own| own == *name));
        for network in outdated.networks.iter().filter(is_used) {
            let list =
                self.docker.command(["ps", "--format={{.Names}}"]).each("--filter", [format!("network={network}")]);
            let attached = list.text().await.map_err(|error| explain(&error, "list the containers of a network"))?;
            let others: Vec<_> = attached.lines().filter(|name| !own.iter().any(|own| own.name() == *name)).collect();
            if !others.is_empty() {
                let cause = format!(
                    "network {network} has changed, and cannot be made anew while it has {}",
                    text::list_at_most(3, others)
                );
                let fix =
                    "deploy all of its services in one run, and disconnect any other container; or undo the change";
                let source = self.project.place(&FieldPath::parse("networks"), true);
                return Err(Finding { source, ..Finding::new(Code::ImmutableField, cause, fix) }.into());
            }
        }
        Ok(())
    }

    /// It stops the containers, makes the networks anew, and attaches the same containers to those.
    fn reconnect_command(&self, moved: &[&Step]) -> Program {
        let up = self.compose().args(["up", "--no-start", "--no-deps", "--no-recreate", "--no-build", "--pull=never"]);
        up.each("--scale", moved.iter().map(|step| format!("{}={}", step.service.name, step.containers().count())))
            .args(moved.iter().map(|step| &step.service.name))
            .within(moved.iter().map(|step| step.service.grace()).chain([PATIENCE]).sum())
    }

    /// Compose leaves a container of a network that it has made anew with no aliases there, or not on it at all.
    async fn reattach(&self, service: &Service, container: &Container, network: &str) -> Result<(), ProgramError> {
        let key =
            self.project.config["networks"].as_object().into_iter().flatten().find(|(_, own)| own["name"] == network);
        let settings = &service.config["networks"][key.map_or("", |(key, _)| key)];
        let aliases: BTreeSet<_> = container.aliases(network).chain([service.name.as_str()]).collect();
        let disconnect = self.docker.command(["network", "disconnect", "--force", "--", network, container.id()]);
        drop(self.execute(&disconnect).await);
        let connect = self.docker.command(["network", "connect"]).each("--alias", aliases);
        let connect =
            connect.each("--ip", settings["ipv4_address"].as_str()).each("--ip6", settings["ipv6_address"].as_str());
        self.execute(&connect.args(["--", network, container.id()])).await
    }

    async fn reattach_all(&self, steps: &[Step], outdated: &Outdated) -> Result<(), ProgramError> {
        let mut result = Ok(());
        for step in steps {
            for container in step.containers() {
                for network in container.networks().filter(|name| outdated.networks.contains(name)) {
                    result = result.and(self.reattach(&step.service, container, network).await);
                }
            }
        }
        result
    }

    /// Leaves the old versions running as before, and `steps` with their containers as they then are.
    pub(crate) async fn reconnect(&self, steps: &mut [Step], outdated: &Outdated) -> Result<(), Failure> {
        let Some(command) = steps.iter().find_map(|step| step.reconnection.as_ref()) else { return Ok(()) };
        let moved = steps.iter().filter(|step| step.reconnection.is_some());
        let running: Vec<_> = moved.clone().flat_map(Step::containers).filter(|own| !own.is_stopped()).collect();
        self.stop.check()?;
        let _tidying = self.stop.cleaning_up("starting the containers of a network again");
        self.reporter
            .stage(format!("making the networks of {} anew", text::list(moved.map(|step| &step.service.name))));
        let remade = self.execute(command).await;
        let remade = remade.and(self.reattach_all(steps, outdated).await);
        let start = self.docker.command(["start"]).args(ids(running.iter().copied()));
        let started = if running.is_empty() { Ok(()) } else { self.execute(&start).await };
        remade.map_err(|error| {
            let fix = "correct the network and deploy again, or roll back; until then its services are cut off from it";
            Finding { fix: fix.into(), ..explain(&error, "make a network anew") }
        })?;
        started.map_err(|error| explain(&error, "start the containers of a network again"))?;
        let now = self.containers(None).await?;
        for known in steps.iter_mut().flat_map(|step| step.current.iter_mut().chain(&mut step.old)) {
            if let Some(later) = now.iter().find(|own| own.id() == known.id()) {
                known.reattach_as(later);
            }
        }
        Ok(())
    }
}
