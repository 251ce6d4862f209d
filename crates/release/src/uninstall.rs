//! Removing a release.

use ashore_cluster::Resource;
use ashore_engine::{Candidates, DeleteReason, Fate, IfGuarded, Kind, Named, PreviewScope, Removal};
use ashore_helm::{Event, Hook, Status};
use ashore_report::{Failure, Finding, ObjectKey};

use crate::{
    hooks::Hooks,
    leftovers::{KEEP_IT, Leftovers},
    store::{Recent, Stored},
    target::{API_VERSION, ReleaseTarget},
};
use ashore_deploy::{
    context::Context,
    plan::{Step, read_live},
    prune::{self, Declared},
};

pub(crate) fn is_a_delete_hook(hook: &Hook) -> bool {
    hook.events.iter().any(|own| matches!(own, Event::PreDelete | Event::PostDelete))
}

impl ReleaseTarget {
    /// The release with its objects. One that only the record names is left to its environment or its app, if that is
    /// another. One that a source names is refused.
    pub async fn removal(
        &self,
        context: &Context<'_>,
        candidates: &Candidates<'_>,
        declared: &Declared,
    ) -> Result<(Removal, Recent), Failure> {
        let removal = Removal::new(Kind::Release, &self.release.key(), API_VERSION, Fate::Absent);
        let mut recent = context.session.stop.or(self.store()?.recent()).await?;
        // Ashore keeps an uninstalled revision only until its last hooks have run.
        if let Some(last) =
            recent.revisions.last_mut().filter(|last| last.marks.is_some() && !last.status().is_installed())
        {
            last.revision.info.status = Status::Uninstalling;
        }
        let Some(last) = recent.in_effect().last() else { return Ok((removal, recent)) };
        let other_app = last.app().filter(|app| context.options.stack.as_ref().is_some_and(|own| own != app));
        let other =
            self.other_environment(context, &recent).map(ToString::to_string).or(other_app.map(|app| app.to_string()));
        if let Some(other) = other.filter(|_| candidates.is_by_record) {
            return Ok((Removal { fate: Fate::Disown(format!("it belongs to {other}")), ..removal }, recent));
        }
        let is_adopted = candidates.items.iter().any(|item| item.key == removal.key && item.entry.adopted);
        let is_outside = |preview: &PreviewScope| preview.namespace.as_ref() != Some(&self.release.namespace);
        if is_adopted && context.engine.preview_scope().is_some_and(is_outside) {
            return Ok((Removal { fate: Fate::Disown("it was there before the preview".into()), ..removal }, recent));
        }
        self.check_environment(context, &recent)?;
        // Another unit of the run may have taken over some of its objects.
        let staying: Vec<_> =
            candidates.staying.iter().filter(|_| candidates.reason == DeleteReason::Pruning).cloned().collect();
        let keys: Vec<_> = staying.iter().map(|(key, _)| key.clone()).collect();
        let items = Leftovers::find(self, &recent, "", &keys).await?.named();
        let objects =
            Candidates { items, unit: None, is_by_record: false, reason: candidates.reason, staying: &staying };
        let (owner, left) = (self.owner(), self.left_behind(last));
        let (members, leaves) = tokio::try_join!(prune::removals(context, &owner, objects, declared), left)?;
        let removal = Removal {
            fate: Fate::Delete,
            basis: last.number().to_string(),
            members,
            leaves,
            if_guarded: IfGuarded::Refuses(KEEP_IT),
            within: vec![Resource::namespaces().key("", &self.release.namespace)],
            ..removal
        };
        Ok((removal, recent))
    }

    /// What an uninstall never deletes, as with Helm: the files of `crds/`, and the hooks that are still there.
    async fn left_behind(&self, last: &Stored) -> Result<Vec<(ObjectKey, String)>, Failure> {
        let text = last.revision.hooks.iter().filter(|hook| !is_a_delete_hook(hook)).map(Hook::document).collect();
        let objects = self.resolve(self.read(text, &Default::default())).await?.objects;
        let mut hooks: Vec<_> = objects.into_iter().map(|object| Step::new(object, Default::default())).collect();
        read_live(&self.destination.session.cluster, &mut hooks).await?;
        let hooks = hooks.iter().filter(|step| step.live().is_some());
        let is_of_crds = |own: &&Named| {
            own.key.kind.kind == "CustomResourceDefinition" && !last.revision.manifest.contains(&own.key.name)
        };
        let definitions = last.marks.iter().flat_map(|marks| &marks.objects).filter(is_of_crds);
        Ok(hooks
            .map(|step| (step.key().clone(), step.object.resource.api_version.clone()))
            .chain(definitions.map(|own| (own.key.clone(), own.entry.api_version.clone())))
            .collect())
    }

    /// Uninstalls, or in a preview reports what would go. Returns what lingers.
    pub async fn remove(
        &self,
        context: &Context<'_>,
        removal: &Removal,
        mut recent: Recent,
    ) -> Result<Vec<Finding>, Failure> {
        let reporter = &context.session.reporter;
        let result = if context.engine.is_preview {
            Ok(context.show_removals(&removal.members.iter().collect::<Vec<_>>()).await)
        } else {
            self.uninstall_within_a_helmfile(context, &mut recent, &removal.members).await
        };
        for report in removal.reports_of_what_it_leaves().filter(|_| result.is_ok()) {
            reporter.emit(ashore_report::Event::Acted(report));
        }
        reporter.set_changed(true);
        self.report(reporter, recent.last());
        result
    }

    async fn uninstall_within_a_helmfile(
        &self,
        context: &Context<'_>,
        recent: &mut Recent,
        objects: &[Removal],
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
        let result = self.uninstall(context, recent, objects).await;
        let Some(helmfile) = helmfile else { return result };
        let resumed = session.stop.or(helmfile.resume(result.is_ok())).await;
        result.and_then(|lingering| resumed.map(|()| lingering))
    }

    /// The revisions go last, so that a run which is cut off leaves all that the next one needs.
    async fn uninstall(
        &self,
        context: &Context<'_>,
        recent: &mut Recent,
        objects: &[Removal],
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
            before.run_and_clean_up(self, context).await?;
        }
        context.engine.may_write()?;
        (last.revision.info.status, last.revision.info.description) =
            (Status::Uninstalling, "Deletion in progress".into());
        store.save(last).await?;
        // The release lives in its namespace, so that goes after it.
        let home = Resource::namespaces().key("", &self.release.namespace);
        let (home, rest): (Vec<_>, Vec<_>) = objects.iter().partition(|removal| removal.key == home);
        let lingering = context.remove(&rest, DeleteReason::Deleting, &|_| {}).await?;
        if !lingering.is_empty() {
            return Ok(lingering);
        }
        let info = &mut last.revision.info;
        (info.status, info.description) = (Status::Uninstalled, "Uninstallation complete".into());
        // Whatever becomes of the hooks, the next deploy is an install.
        if !after.is_empty() {
            store.save(last).await?;
        }
        after.run_and_clean_up(self, context).await?;
        let (latest, earlier) = recent.numbers.split_last().unwrap_or((&0, &[]));
        store.delete(earlier).await?;
        store.delete(&[*latest]).await?;
        context.remove(&home, DeleteReason::Last, &|_| {}).await
    }
}
