//! `apply` and `delete`.

use std::collections::BTreeSet;

use ashore_report::{Action, Event, Failure, GroupKind, Health, ObjectReport};

use crate::{
    Run,
    container::{Container, ids},
    engine::{PATIENCE, docker, explain},
    strategy::Strategy,
};

impl Run<'_> {
    /// Rolls the services out one by one, and stops at the first that fails.
    pub async fn apply(&self) -> Result<(), Failure> {
        let _lock = self.stop.or(self.lock()).await?;
        let steps = self.stop.or(async { self.plan(self.fetch_images().await?).await }).await?;
        for (step, done) in steps.iter().zip(1..) {
            if let Err(failure) = self.roll(step).await {
                for left in &steps[done..] {
                    let action = if left.strategy == Strategy::Unchanged { Action::Unchanged } else { Action::Skipped };
                    self.reporter.emit(Event::Acted(ObjectReport {
                        action: Some(action),
                        ..self.project.report(&left.service.name)
                    }));
                }
                return Err(failure);
            }
        }
        if self.options.prune {
            let orphans = self.orphans().await?;
            self.remove_orphans(&orphans).await?;
            self.report_deleted(&orphans);
        }
        Ok(())
    }

    async fn remove_orphans(&self, orphans: &[Container]) -> Result<(), Failure> {
        if !orphans.is_empty() {
            let stop = docker(["stop"]).args(ids(orphans)).within(self.options.timeout + PATIENCE);
            self.execute(&stop).await.map_err(|error| explain(&error, "stop the services that have left the file"))?;
        }
        self.discard(orphans).await
    }

    /// Removes the project's containers and networks, if `confirm` agrees to what it is told. With `preview` it only reports.
    pub async fn delete(
        &self,
        preview: bool,
        confirm: impl AsyncFn(String) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let _lock = if preview { None } else { Some(self.stop.or(self.lock()).await?) };
        let list = docker(["volume", "ls", "--quiet"])
            .each("--filter", [format!("label=com.docker.compose.project={}", self.project.name)]);
        let (containers, declared, volumes) =
            tokio::join!(self.containers(None), self.project.all_services(), list.text());
        let (containers, declared) = (containers?, declared?);
        let is_declared = |container: &Container| declared.iter().any(|name| name == container.label("service"));
        let (containers, others): (Vec<_>, Vec<_>) =
            containers.into_iter().partition(|container| is_declared(container) || self.is_of_these_files(container));
        let orphans: Vec<_> = containers.iter().filter(|container| !is_declared(container)).cloned().collect();
        for other in others {
            self.reporter.note(format!("{} stays: it was started from other files", other.name()));
        }
        let volumes = volumes.map_err(|error| explain(&error, "list the project's volumes"))?;
        let volumes: BTreeSet<_> = volumes.lines().collect();
        let going = containers
            .iter()
            .map(|container| container.name())
            .chain(volumes.iter().copied().filter(|_| self.options.delete_data));
        let going: Vec<_> = going.collect();
        if !preview {
            if !going.is_empty() {
                confirm(format!("delete {}", ashore_report::text::list(going))).await?;
            }
            let down =
                self.project.compose().args(["--profile=*", "down"]).flag_if(self.options.delete_data, "--volumes");
            self.reporter.stage("deleting");
            self.remove_orphans(&orphans).await?;
            self.execute(&down.within(self.options.timeout + PATIENCE))
                .await
                .map_err(|error| explain(&error, "delete the project"))?;
        }
        self.report_deleted(&containers);
        // Compose removes only the volumes that the file still names.
        let left = if preview { String::new() } else { list.text().await.unwrap_or_default() };
        for volume in volumes {
            let report =
                ObjectReport::new(&GroupKind::new("", "ComposeVolume").named(&self.project.name, volume), "compose");
            let (action, why) = match (self.options.delete_data, left.lines().any(|name| name == volume)) {
                (false, _) => (Action::Kept, Some("it may hold data; pass --delete-data to delete it".into())),
                (true, true) => (Action::Kept, Some("the file no longer names it, or a container uses it".into())),
                (true, false) => (Action::Deleted, None),
            };
            self.reporter.emit(Event::Acted(ObjectReport {
                action: Some(action),
                message: why,
                health: Health::Neutral,
                ..report
            }));
        }
        Ok(())
    }
}
