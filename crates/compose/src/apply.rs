//! Rolling a project out, and taking it down.

use std::collections::BTreeSet;

use ashore_engine::{Fate, IfGuarded, Kind, Loss, Removal};
use ashore_report::{Action, Event, Failure, GroupKind, Health, ObjectReport, Stage};

use crate::{
    Run,
    container::{Container, ids},
    docker::{PATIENCE, explain},
    lock::Held,
    plan::Step,
    project::{API_VERSION, project_key},
    strategy::Strategy,
};

#[derive(Default)]
pub(crate) struct SoFar {
    /// How many steps are through.
    pub done: usize,
    pub has_changed: bool,
}

/// What there is of a project.
struct Remains {
    containers: Vec<Container>,
    /// Those of them whose services have left the files.
    orphans: Vec<Container>,
    /// Started from other files, under the same name.
    others: Vec<Container>,
    volumes: BTreeSet<String>,
}

impl Run<'_> {
    /// Rolls the services out one by one, and stops at the first that fails.
    pub async fn apply(
        &self,
        steps: &[Step],
        orphans: &[Container],
        lock: &Held,
        so_far: &mut SoFar,
    ) -> Result<(), Failure> {
        for (step, done) in steps.iter().zip(1..) {
            if let Err(mut failure) = async { lock.check().and(Ok(self))?.roll(step).await }.await {
                for left in &steps[done..] {
                    let action = if left.strategy == Strategy::Unchanged { Action::Unchanged } else { Action::Skipped };
                    self.reporter.emit(Event::Acted(ObjectReport {
                        action: Some(action),
                        ..self.project.report(&left.service.name)
                    }));
                }
                if lock.check().is_ok() {
                    self.undo_handovers(steps, so_far.done, &mut failure).await;
                    self.remove_superseded(&steps[..so_far.done], orphans).await;
                }
                return Err(failure);
            }
            *so_far = SoFar { done, has_changed: so_far.has_changed || step.action.is_change() };
        }
        self.remove_orphans(orphans).await?;
        self.report_deleted(orphans);
        so_far.has_changed |= !orphans.is_empty();
        Ok(())
    }

    async fn remove_orphans(&self, orphans: &[Container]) -> Result<(), Failure> {
        if !orphans.is_empty() {
            let stop = self.docker.command(["stop"]).args(ids(orphans)).within(self.timeout + PATIENCE);
            self.execute(&stop).await.map_err(|error| explain(&error, "stop the services that have left the file"))?;
        }
        self.discard(orphans).await
    }

    async fn volumes(&self) -> Result<Vec<String>, Failure> {
        let names = self.docker.volumes(&format!("com.docker.compose.project={}", self.project.name)).await;
        names.map_err(|error| explain(&error, "list the project's volumes").into())
    }

    async fn remains(&self) -> Result<Remains, Failure> {
        let (containers, declared, volumes) =
            tokio::join!(self.containers(None), self.project.all_services(), self.volumes());
        let (containers, declared) = (containers?, declared?);
        let is_declared = |container: &Container| declared.iter().any(|name| name == container.label("service"));
        let (containers, others): (Vec<_>, Vec<_>) =
            containers.into_iter().partition(|container| is_declared(container) || self.is_of_these_files(container));
        let orphans = containers.iter().filter(|container| !is_declared(container)).cloned().collect();
        Ok(Remains { containers, orphans, others, volumes: volumes?.into_iter().collect() })
    }

    /// Its networks may be there with no container, so it is never known to be absent.
    pub async fn survey(&self) -> Result<Removal, Failure> {
        let Remains { containers, volumes, .. } = self.remains().await?;
        Ok(Removal {
            basis: ids(&containers).join(" "),
            contents: containers.iter().map(|container| container.name().to_owned()).collect(),
            losses: volumes.iter().map(Loss::of).collect(),
            if_guarded: IfGuarded::LeavesItsData,
            ..Removal::new(Kind::Project, &project_key(&self.project.name), API_VERSION, Fate::Delete)
        })
    }

    /// Removes the project's containers and networks, and `with_data`, its volumes. With `preview` it only reports.
    pub async fn take_down(&self, with_data: bool, preview: bool) -> Result<(), Failure> {
        let Remains { containers, orphans, others, volumes } = self.remains().await?;
        for other in &others {
            self.reporter.note(format!("{} stays: it was started from other files", other.name()));
        }
        // By its name alone, Compose would take down the others too.
        let is_shared = self.project.config.is_null() && !others.is_empty();
        if !preview {
            self.reporter.stage(Stage::Deleting);
            self.end_rehearsals().await?;
            self.remove_orphans(if is_shared { &containers } else { &orphans }).await?;
        }
        if !preview && !is_shared {
            let down = self.compose().args(["--profile=*", "down"]).flag_if(with_data, "--volumes");
            self.execute(&down.within(self.timeout + PATIENCE))
                .await
                .map_err(|error| explain(&error, "delete the project"))?;
        }
        if !preview {
            self.release_images(self.kept_tags().await, &[]).await;
        }
        self.report_deleted(&containers);
        // Compose removes only the volumes that the file still names.
        let left = if preview { Vec::new() } else { self.volumes().await.unwrap_or_default() };
        for volume in volumes {
            let report =
                ObjectReport::new(&GroupKind::new("", "ComposeVolume").named(&self.project.name, &volume), API_VERSION);
            let (action, why) = match (with_data, left.contains(&volume)) {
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
