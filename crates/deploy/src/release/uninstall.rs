//! Removing a release.

use ashore_cluster::Resource;
use ashore_engine::{Fate, IfGuarded, Kind, Manner, Removal};
use ashore_helm::{Event, Status};
use ashore_report::{Failure, Finding};

use super::{
    hooks::Hooks,
    leftovers::{self, KEEP_IT, Leftovers},
    pending::Hold,
    site::{API_VERSION, Site},
    store::Recent,
};
use crate::context::Context;

/// An installed release, and its objects, each with its fate.
pub(super) struct Installed {
    recent: Recent,
    objects: Vec<Removal>,
}

impl Site {
    /// One that only the record names is left to its environment, if that is another. One that a source names is refused.
    pub async fn survey(
        &self,
        context: &Context<'_>,
        is_by_record: bool,
    ) -> Result<(Removal, Option<Installed>), Failure> {
        let removal = Removal::new(Kind::Release, &self.release.key(), API_VERSION, Fate::Absent);
        let mut recent = context.session.stop.or(self.store()?.recent()).await?;
        // Ashore keeps an uninstalled revision only until its last hooks have run.
        if let Some(last) =
            recent.revisions.last_mut().filter(|last| last.marks.is_some() && !last.status().is_installed())
        {
            last.revision.info.status = Status::Uninstalling;
        }
        let Some(last) = recent.in_effect().last() else { return Ok((removal, None)) };
        if let Some(other) = self.other_environment(context, &recent).filter(|_| is_by_record) {
            return Ok((Removal { fate: Fate::Disown(format!("it is that of {other}")), ..removal }, None));
        }
        self.check_environment(context, &recent)?;
        let objects = Leftovers::find(self, &recent, "", &[]).await?.survey(self, context, None).await?;
        let going = objects.iter().filter(|found| found.goes()).map(|found| found.key.to_string());
        let removal = Removal {
            fate: Fate::Delete,
            basis: last.number().to_string(),
            contents: removal.contents.iter().cloned().chain(going).collect(),
            losses: leftovers::losses(&objects),
            if_guarded: IfGuarded::Refuses(KEEP_IT),
            within: vec![Resource::namespaces().key("", &self.release.namespace)],
            ..removal
        };
        Ok((removal, Some(Installed { recent, objects })))
    }

    /// Uninstalls, or in a preview reports what would go. Returns what lingers.
    pub async fn remove(&self, context: &Context<'_>, mut installed: Installed) -> Result<Vec<Finding>, Failure> {
        let reporter = &context.session.reporter;
        let result = if context.engine.is_preview {
            Ok(context.show_removals(&installed.objects.iter().collect::<Vec<_>>()).await)
        } else {
            let mut hold = Hold::NotYet;
            hold.take(self, context).await?;
            let result = self.uninstall_within_a_helmfile(context, &mut installed).await;
            hold.free(context).await;
            result
        };
        reporter.set_changed(true);
        self.report(reporter, installed.recent.last());
        result
    }

    async fn uninstall_within_a_helmfile(
        &self,
        context: &Context<'_>,
        installed: &mut Installed,
    ) -> Result<Vec<Finding>, Failure> {
        let (release, session) = (&self.release, &context.session);
        let helmfile = match release.entry() {
            Some(entry) => {
                session
                    .stop
                    .or(entry.begin("destroy", &release.name, &release.namespace, session.cluster.connection()))
                    .await?
            }
            None => None,
        };
        let result = self.uninstall(context, installed).await;
        let Some(helmfile) = helmfile else { return result };
        let resumed = session.stop.or(helmfile.resume(result.is_ok())).await;
        result.and_then(|lingering| resumed.map(|()| lingering))
    }

    /// The revisions go last, so that a run which is cut off leaves all that the next one needs.
    async fn uninstall(
        &self,
        context: &Context<'_>,
        Installed { recent, objects }: &mut Installed,
    ) -> Result<Vec<Finding>, Failure> {
        let store = self.store()?;
        if store.has_moved(recent).await? {
            return Err(store.overtaken(store.numbers().await?.pop().unwrap_or_default()));
        }
        let Some(last) = recent.revisions.last_mut() else { return Ok(Vec::new()) };
        context.session.reporter.stage(format!("uninstalling {}", self.release));
        let [mut before, mut after] = [Event::PreDelete, Event::PostDelete].map(|event| {
            let mut revision = last.revision.clone();
            revision.hooks.iter_mut().for_each(|hook| hook.last_run = Default::default());
            Hooks::of(self, &revision, event, &Default::default())
        });
        // These may need objects that an earlier try has deleted. Ashore stores this status after them, and Helm before.
        if last.status() != Status::Uninstalling || last.marks.is_none() {
            before.run_and_tidy(self, context).await?;
        }
        context.engine.may_write()?;
        (last.revision.info.status, last.revision.info.description) =
            (Status::Uninstalling, "Deletion in progress".into());
        store.save(last).await?;
        // The release lives in its namespace, so that goes after it.
        let home = Resource::namespaces().key("", &self.release.namespace);
        let (home, rest): (Vec<_>, Vec<_>) = objects.iter().partition(|removal| removal.key == home);
        let lingering = context.remove(&rest, Manner::Deleting, &|_| {}).await?;
        if !lingering.is_empty() {
            return Ok(lingering);
        }
        let info = &mut last.revision.info;
        (info.status, info.description) = (Status::Uninstalled, "Uninstallation complete".into());
        // Whatever becomes of the hooks, the next deploy is an install.
        if !after.is_empty() {
            store.save(last).await?;
        }
        after.run_and_tidy(self, context).await?;
        let (latest, earlier) = recent.numbers.split_last().unwrap_or((&0, &[]));
        store.delete(earlier).await?;
        store.delete(&[*latest]).await?;
        context.remove(&home, Manner::Last, &|_| {}).await
    }
}
