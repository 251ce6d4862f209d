//! The commands that carry a step out, which `plan` shows as one could type them.

use std::time::Duration;

use ashore_report::{Action, FieldChange, MASK, ObjectReport, Rollout};
use ashore_syntax::Json;
use ashore_system::Program;

use crate::{
    client::ProjectClient,
    docker::{client::COMMAND_TIMEOUT, container::ContainerState},
    images::pull,
    plan::{step::Step, strategy::Strategy},
    project::service::Service,
};

#[derive(Clone, Copy)]
pub(crate) struct Commands<'a> {
    pub client: ProjectClient<'a>,
    /// For each service.
    pub timeout: Duration,
}

impl Commands<'_> {
    /// With a count, it adds containers beside those that exist. With none, Compose replaces them.
    pub fn up(&self, service: &Service, count: Option<usize>) -> Program {
        let up = self
            .bare_up()
            .flag_if(count.is_some(), "--no-recreate")
            .each("--scale", count.map(|count| format!("{}={count}", service.name)));
        up.args([&service.name]).within(self.timeout + service.grace() + COMMAND_TIMEOUT)
    }

    /// One command for the new containers of several steps, each of which only adds some.
    pub fn start_all(&self, steps: &[&Step]) -> Program {
        let scale = |step: &&Step| format!("{}={}", step.service.name, step.containers().count() + step.missing());
        let up = self.bare_up().args(["--no-recreate"]).each("--scale", steps.iter().map(scale));
        up.args(steps.iter().map(|step| &step.service.name)).within(self.timeout + COMMAND_TIMEOUT)
    }

    fn bare_up(&self) -> Program {
        self.client.compose().args(["up", "--detach", "--no-deps", "--no-build", "--pull=never"])
    }

    /// The command that starts the step's new containers.
    pub fn start_command(&self, step: &Step) -> Option<Program> {
        match step.strategy {
            Strategy::StartFirst if step.missing() > 0 => {
                Some(self.up(&step.service, Some(step.current.len() + step.old.len() + step.missing())))
            }
            Strategy::Start | Strategy::OneShot | Strategy::StopFirst => {
                Some(self.up(&step.service, None).flag_if(step.is_unseen_by_compose, "--force-recreate"))
            }
            Strategy::Restart => {
                let restart = self.client.compose().args(["restart", "--no-deps", &step.service.name]);
                Some(restart.within(self.timeout + step.service.grace() + COMMAND_TIMEOUT))
            }
            Strategy::StartFirst | Strategy::Reconnect | Strategy::Unchanged => None,
        }
    }

    fn commands(&self, step: &Step) -> Vec<Program> {
        let Step { service, old, leftovers, .. } = step;
        let is_pulled =
            step.image.local.is_null() && step.image.source.is_none() && service.config["pull_policy"] != "never";
        let mut commands = Vec::new();
        if is_pulled || step.image.is_built {
            commands.push(pull::fetch_command(self.client, service, step.image.is_built, self.timeout));
        }
        commands.extend(step.reconnection.clone());
        if !leftovers.is_empty() {
            commands.push(self.client.remove_command(leftovers));
        }
        if step.strategy == Strategy::StopFirst {
            commands.extend(self.pre_stop_commands(step));
        }
        if !step.displaced.is_empty() {
            commands.push(self.client.stop_command(&step.displaced, service));
        }
        commands.extend(self.start_command(step));
        if step.strategy == Strategy::StartFirst && !old.is_empty() {
            commands.extend(self.pre_stop_commands(step));
            commands.push(self.client.stop_command(old, service));
            commands.push(self.client.remove_command(old));
        }
        commands
    }

    pub fn describe(&self, step: &Step) -> ObjectReport {
        let commands = self.commands(step).iter().map(ToString::to_string).collect();
        let change = |path: &str, before: serde_json::Value, after: serde_json::Value| {
            (before != after).then(|| FieldChange {
                path: path.into(),
                before: Some(before),
                after: Some(after),
                drifted_by: None,
            })
        };
        let short = |id: &str| id.trim_start_matches("sha256:").get(..12).unwrap_or("a newer one").into();
        let image = step.old.first().and_then(|old| {
            change("image", old.image().into(), step.service.image.as_str().into())
                .or_else(|| change("image ID", short(old.image_id()), short(step.image.local["Id"].text())))
        });
        let inputs = step.inputs.changed.iter().map(|input| {
            let (before, after) = input.texts.clone().unwrap_or((MASK.into(), MASK.into()));
            FieldChange {
                path: input.title.clone(),
                before: Some(before.into()),
                after: Some(after.into()),
                drifted_by: None,
            }
        });
        let count = (step.current.len() + step.old.len()).into();
        let replicas = change("replicas", count, step.service.replicas().into())
            .filter(|_| step.action == Action::Updated && step.service.one_shot.is_none());
        ObjectReport {
            action: Some(step.action),
            changes: image.into_iter().chain(replicas).chain(step.edits.clone()).chain(inputs).collect(),
            unchecked: step.image.unchecked_reason.clone(),
            rollout: Some(Rollout {
                strategy: step.strategy.name(),
                strategy_reason: step.reason.clone(),
                rehearsed: step.is_rehearsed,
                commands,
            }),
            ..self.client.project.report(&step.service.name)
        }
    }

    /// In a stop-first, Compose runs its own `pre_stop`.
    pub fn pre_stop_commands(&self, step: &Step) -> Vec<Program> {
        let mut hooks = if step.is_displaced { Vec::new() } else { step.service.pre_stop() };
        if step.strategy == Strategy::StopFirst {
            hooks.truncate(step.service.own_pre_stop.iter().count());
        }
        let running = step
            .old
            .iter()
            .filter(|container| !container.is_stopped() && container.state() != ContainerState::Restarting);
        running
            .flat_map(|container| {
                hooks.iter().map(|(flags, command)| {
                    self.client.docker.command(["exec"]).args(flags).args([container.id()]).args(command)
                })
            })
            .collect()
    }
}
