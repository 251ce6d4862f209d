use ashore_deploy::{Options, Preflight, Pruning, SavedPlan};
use ashore_manifest::Manifests;
use ashore_report::{Exit, Failure};

use super::{Done, Invocation, load};
use crate::{
    args::{AppName, Apply, Changes, Delete, Deleting, Review, Rollback, Sources, Waiting},
    output::Shown,
};

impl Invocation<'_> {
    pub async fn apply(&self, arguments: &Apply) -> Result<Done, Failure> {
        let Apply { sources, changes, waiting, logs, rollback_on_failure, .. } = arguments;
        if arguments.dry_run {
            return self.plan(sources, changes, waiting, &Review::default()).await;
        }
        let mut options = Options {
            logs: *logs,
            rollback_on_failure: *rollback_on_failure,
            ..self.change_options(sources, changes, waiting)
        };
        if let Some(path) = &arguments.plan {
            let saved = SavedPlan::read(path)?;
            ashore_deploy::apply_saved(&self.connect().await?, &options, saved).await?;
            return Ok(Shown::Report.into());
        }
        if *rollback_on_failure && options.app.is_none() {
            return Err(Failure::usage(
                "--rollback-on-failure needs an app, whose record holds the revision to go back to",
                "pass --app",
            ));
        }
        if arguments.no_preflight {
            options.preflight = Preflight::Skip;
        }
        let Manifests { objects, warnings } = load(sources)?;
        let result = ashore_deploy::apply(&self.connect().await?, &options, objects).await;
        self.reporter.found(warnings);
        result.map(|()| Shown::Report.into())
    }

    pub async fn plan(
        &self,
        sources: &Sources,
        changes: &Changes,
        waiting: &Waiting,
        review: &Review,
    ) -> Result<Done, Failure> {
        let Manifests { objects, warnings } = load(sources)?;
        self.reporter.found(warnings);
        let options = self.change_options(sources, changes, waiting);
        let saved = ashore_deploy::preview(&self.connect().await?, &options, objects, review.out.is_some()).await?;
        let report = self.reporter.report(true);
        if review.strict && !report.findings.is_empty() {
            return Ok(Done { exit: Exit::Failed, shown: Shown::Report });
        }
        if let Some((saved, path)) = saved.zip(review.out.as_ref()) {
            saved.write(path)?;
            self.reporter.note(format!(
                "to carry it out: ashore apply --plan {}",
                ashore_report::text::shell_word(&path.to_string_lossy())
            ));
        }
        Ok(Done {
            exit: if review.exit_code && report.changed { Exit::Changes } else { Exit::Done },
            shown: Shown::Report,
        })
    }

    pub async fn delete(&self, Delete { sources, app, deleting, waiting }: &Delete) -> Result<Done, Failure> {
        let objects = match (sources.list().is_empty(), &app.app) {
            (true, Some(_)) => None,
            (true, None) => return Err(Failure::usage("nothing is named to delete", "give a source, or --app")),
            (false, _) => Some(load(sources)?.objects),
        };
        ashore_deploy::delete(&self.connect().await?, &self.options(app, deleting, waiting), objects).await?;
        Ok(Shown::Report.into())
    }

    pub async fn rollback(&self, arguments: &Rollback) -> Result<Done, Failure> {
        let Rollback { revision, app, force_conflicts, replace, deleting, waiting } = arguments;
        let options = Options {
            force_conflicts: *force_conflicts,
            replace: replace.clone(),
            ..self.options(app, deleting, waiting)
        };
        ashore_deploy::rollback(&self.connect().await?, &options, *revision).await?;
        Ok(Shown::Report.into())
    }

    fn options(&self, app: &AppName, deleting: &Deleting, waiting: &Waiting) -> Options {
        Options {
            app: app.app.clone(),
            namespace: self.global.namespace.clone(),
            create_namespace: false,
            policy: waiting.policy(),
            wait: !waiting.no_wait,
            preflight: Preflight::Changed,
            pruning: Pruning::Guarded,
            delete_data: deleting.delete_data,
            adopt: false,
            force_conflicts: false,
            replace: Vec::new(),
            restart: false,
            logs: false,
            rollback_on_failure: false,
            yes: deleting.yes,
            folder: ".".into(),
            prompt: self.output.prompt(),
        }
    }

    fn change_options(&self, sources: &Sources, changes: &Changes, waiting: &Waiting) -> Options {
        let Changes { create_namespace, adopt, force_conflicts, restart, .. } = *changes;
        let pruning = match changes {
            Changes { no_prune: true, .. } => Pruning::Off,
            Changes { prune_all: true, .. } => Pruning::All,
            _ => Pruning::Guarded,
        };
        Options {
            create_namespace,
            adopt,
            force_conflicts,
            restart,
            pruning,
            preflight: if changes.full { Preflight::Full } else { Preflight::Changed },
            replace: changes.replace.clone(),
            folder: sources.folder(),
            ..self.options(&changes.app, &changes.deleting, waiting)
        }
    }
}
