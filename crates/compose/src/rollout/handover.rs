//! Stopping the containers whose port, name or volume a service takes over, and starting them again if it fails.

use ashore_report::{Code, Failure, Finding, text};
use ashore_system::Stop;

use crate::{
    client::ProjectClient,
    docker::{container::Container, error::explain},
    plan::{step::Step, strategy::Strategy},
    rollout::clean_up,
    teardown,
};

pub(crate) async fn stop_displaced(
    client: ProjectClient<'_>,
    Step { service, displaced, .. }: &Step,
) -> Result<(), Failure> {
    if displaced.is_empty() {
        return Ok(());
    }
    let stop = client.stop_command(displaced, service);
    let named = displaced.iter().filter(|own| service.has_the_name_of(own));
    let rename = named.map(|own| client.docker.command(["rename", own.id(), &format!("{}_{}", own.id(), own.name())]));
    for command in std::iter::once(stop).chain(rename) {
        client.execute(&command).await.map_err(|error| explain(&error, &format!("make way for {}", service.name)))?;
    }
    Ok(())
}

/// For a run that ends after the first `done` steps. A service that has made way must not stay down for that.
pub(crate) async fn undo(client: ProjectClient<'_>, stop: &Stop, steps: &[Step], done: usize, failure: &mut Failure) {
    let (through, left) = steps.split_at(done);
    let is_left = |own: &Container| left.iter().any(|step| step.service.name == own.label("service"));
    // A one-shot has ended, and has no more use for what it took over.
    let gives_back = |step: &&Step| step.displaced.iter().any(is_left) || step.strategy == Strategy::OneShot;
    for step in through.iter().rev().filter(gives_back) {
        let name = &step.service.name;
        let _cleanup = stop.cleaning_up("giving a port or a volume back");
        if step.strategy == Strategy::OneShot {
            restart_displaced(client, step, failure).await;
        } else if !step.old.is_empty() {
            let down = text::list(step.displaced.iter().map(Container::name));
            let cause = format!("{down} made way for {name}, and is down until a deploy succeeds");
            failure.findings.push(Finding::new(Code::CleanUpFailed, cause, "deploy again, or roll back"));
        } else if clean_up::remove_new_containers(client, &step.service, &[], failure).await {
            client.reporter.note(format!("{name} has been removed again, to give back what it took over"));
            restart_displaced(client, step, failure).await;
        }
    }
}

/// For a run that ends before its pruning. With `restart: always`, the engine's next start would have an orphan
/// write to its volume again, beside the service that has taken that over.
pub(crate) async fn remove_superseded(client: ProjectClient<'_>, through: &[Step], orphans: &[Container]) {
    let Some(step) = through.iter().find(|step| !step.displaced.is_empty()) else { return };
    let now = client.containers(None).await.unwrap_or_default();
    let superseded: Vec<_> = orphans.iter().filter(|own| step.successor_of(own, &now).is_some()).cloned().collect();
    if client.remove(&superseded).await.is_ok() {
        teardown::report_deleted(client, &superseded);
    }
}

/// For when the service that was to take over has failed, and its containers are gone.
pub(crate) async fn restart_displaced(client: ProjectClient<'_>, step: &Step, failure: &mut Failure) {
    if step.displaced.is_empty() {
        return;
    }
    let now = match client.containers(None).await {
        Ok(now) => now,
        Err(second) => {
            failure.findings.extend(second.findings);
            return;
        }
    };
    for own in &step.displaced {
        if step.service.has_the_name_of(own) {
            drop(client.execute(&client.docker.command(["rename", own.id(), own.name()])).await);
        }
        if let Some(successor) = step.successor_of(own, &now) {
            client.reporter.note(format!("{} stays stopped, since {successor} now writes to its volume", own.name()));
        } else if !own.is_stopped() && now.iter().any(|other| other.is_stopped() && is_the_same(other, own)) {
            match client.execute(&client.docker.command(["start", own.name()])).await {
                Ok(()) => client.reporter.note(format!("{} has been started again", own.name())),
                Err(error) => failure.findings.push(explain(&error, &format!("start {} again", own.name()))),
            }
        }
    }
}

/// It may have been renamed to make way, or made anew under its name.
fn is_the_same(now: &Container, before: &Container) -> bool {
    now.id() == before.id() || (now.name() == before.name() && now.image_id() == before.image_id())
}
