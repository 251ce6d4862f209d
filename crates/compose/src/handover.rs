//! A host port, a `container_name` or a writable volume that passes from one service to another, as after a rename.

use ashore_report::{Code, Failure, Finding, text};
use ashore_syntax::Json;

use crate::{
    Run,
    container::{Container, ids},
    docker::explain,
    plan::Step,
    service::Service,
    strategy::{self, Strategy},
    writers::Writers,
};

fn has_its_name(container: &Container, service: &Service) -> bool {
    service.config["container_name"] == container.name()
}

fn has_its_port(container: &Container, service: &Service) -> bool {
    let bindings = container.0["HostConfig"]["PortBindings"].as_object().into_iter().flatten();
    let mut held = bindings.flat_map(|(inner, outer)| outer.items().iter().map(move |outer| (inner, outer)));
    let overlap =
        |one: &str, other: &str| one == other || [one, other].iter().any(|own| matches!(*own, "" | "0.0.0.0"));
    !container.is_stopped()
        && held.any(|(inner, outer)| {
            service.config["ports"].items().iter().any(|port| {
                !matches!(port["published"].text(), "" | "0")
                    && port["published"] == outer["HostPort"]
                    && inner.ends_with(port["protocol"].text())
                    && overlap(port["host_ip"].text(), outer["HostIp"].text())
            })
        })
}

/// Gives each step the containers that are in its way, and that a later step or the pruning would remove anyway.
pub(crate) fn plan(steps: &mut [Step], orphans: &[Container], services: &[Service], writers: &Writers) {
    let mut volume_takers = Vec::new();
    let mut rest = &mut *steps;
    while let [step, later @ ..] = rest {
        let mut taken = Vec::new();
        let leaving = later.iter().flat_map(|other| other.old.iter().chain(&other.leftovers)).chain(orphans);
        let starts_containers = step.missing() > 0;
        for own in leaving.filter(|_| starts_containers) {
            let has_its_address = has_its_name(own, &step.service) || has_its_port(own, &step.service);
            if let Some(shared) = writers.conflict(&step.service, own) {
                volume_takers.push((step.service.name.clone(), own.id().to_owned()));
                taken.push(format!("{}, which is stopped first as it writes to {shared}", own.name()));
            } else if step.strategy == Strategy::StopFirst && has_its_address {
                taken.push(own.name().into());
            } else {
                continue;
            }
            step.displaced.push(own.clone());
        }
        let displaced = ids(&step.displaced);
        for other in later.iter_mut().filter(|other| other.containers().any(|own| displaced.contains(&own.id()))) {
            if other.strategy != Strategy::OneShot {
                (other.strategy, other.is_rehearsed, other.makes_way) = (Strategy::StopFirst, false, true);
                other.reason = format!("it makes way for {}", step.service.name);
            }
        }
        if !taken.is_empty() {
            let before = [step.old.as_slice(), &step.displaced].concat();
            step.is_rehearsed = step.strategy == Strategy::StopFirst
                && strategy::why_not_rehearse(&step.service, services, &before, &step.image.local).is_none();
            step.reason += &format!("; it takes over from {}", text::list(taken));
        }
        rest = later;
    }
    for step in steps {
        step.volume_takers.clone_from(&volume_takers);
    }
}

/// It may have been renamed to make way, or made anew under its name.
fn is_the_same(now: &Container, before: &Container) -> bool {
    now.id() == before.id() || (now.name() == before.name() && now.image_id() == before.image_id())
}

impl Step {
    /// The service that now runs on the volume that `container` had to give up, if one does.
    fn successor_of(&self, container: &Container, now: &[Container]) -> Option<&String> {
        let runs = |service: &str| now.iter().any(|own| own.label("service") == service && !own.is_stopped());
        let taker = self.volume_takers.iter().find(|(service, from)| from == container.id() && runs(service));
        taker.map(|(service, _)| service)
    }
}

impl Run<'_> {
    pub(crate) async fn make_way(&self, Step { service, displaced, .. }: &Step) -> Result<(), Failure> {
        let stop = (!displaced.is_empty()).then(|| self.stop_command(displaced, service));
        let named = displaced.iter().filter(|own| has_its_name(own, service));
        let rename =
            named.map(|own| self.docker.command(["rename", own.id(), &format!("{}_{}", own.id(), own.name())]));
        for command in stop.into_iter().chain(rename) {
            self.execute(&command).await.map_err(|error| explain(&error, &format!("make way for {}", service.name)))?;
        }
        Ok(())
    }

    /// For a run that ends after the first `done` steps. A service that has made way must not stay down for that.
    pub(crate) async fn undo_handovers(&self, steps: &[Step], done: usize, failure: &mut Failure) {
        let (through, left) = steps.split_at(done);
        let is_left = |own: &Container| left.iter().any(|step| step.service.name == own.label("service"));
        // A one-shot has ended, and has no more use for what it took over.
        let gives_back = |step: &&Step| step.displaced.iter().any(is_left) || step.strategy == Strategy::OneShot;
        for step in through.iter().rev().filter(gives_back) {
            let (name, _tidying) = (&step.service.name, self.stop.cleaning_up("giving a port or a volume back"));
            if step.strategy == Strategy::OneShot {
                self.give_back(step, failure).await;
            } else if !step.old.is_empty() {
                let down = text::list(step.displaced.iter().map(Container::name));
                let cause = format!("{down} made way for {name}, and is down until the deploy is through");
                failure.findings.push(Finding::new(Code::CleanUpFailed, cause, "deploy again, or roll back"));
            } else if self.clean_up(&step.service, &[], failure).await {
                self.reporter.note(format!("{name} has been removed again, to give back what it took over"));
                self.give_back(step, failure).await;
            }
        }
    }

    /// For a run that ends before its pruning. With `restart: always`, the engine's next start would have an orphan
    /// write to its volume again, beside the service that has taken that over.
    pub(crate) async fn remove_superseded(&self, through: &[Step], orphans: &[Container]) {
        let Some(step) = through.iter().find(|step| !step.displaced.is_empty()) else { return };
        let now = self.containers(None).await.unwrap_or_default();
        let superseded: Vec<_> = orphans.iter().filter(|own| step.successor_of(own, &now).is_some()).cloned().collect();
        if self.discard(&superseded).await.is_ok() {
            self.report_deleted(&superseded);
        }
    }

    /// For when the service that was to take over has failed, and its containers are gone.
    pub(crate) async fn give_back(&self, step: &Step, failure: &mut Failure) {
        if step.displaced.is_empty() {
            return;
        }
        let now = match self.containers(None).await {
            Ok(now) => now,
            Err(second) => return failure.findings.extend(second.findings),
        };
        for own in &step.displaced {
            if has_its_name(own, &step.service) {
                drop(self.execute(&self.docker.command(["rename", own.id(), own.name()])).await);
            }
            if let Some(successor) = step.successor_of(own, &now) {
                self.reporter.note(format!("{} stays stopped, since {successor} now writes to its volume", own.name()));
            } else if !own.is_stopped() && now.iter().any(|other| other.is_stopped() && is_the_same(other, own)) {
                match self.execute(&self.docker.command(["start", own.name()])).await {
                    Ok(()) => self.reporter.note(format!("{} has been started again", own.name())),
                    Err(error) => failure.findings.push(explain(&error, &format!("start {} again", own.name()))),
                }
            }
        }
    }
}
