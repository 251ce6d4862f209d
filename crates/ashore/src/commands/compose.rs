use ashore_compose::{Options, Project, Run, Settings};
use ashore_manifest::{ImageChoice, SourceKind};
use ashore_report::Failure;

use super::Invocation;
use crate::args::{AppName, ComposeFlags, Targets, Waiting};

impl Invocation<'_> {
    pub async fn project(
        &self,
        list: Vec<SourceKind>,
        app: &AppName,
        flags: &ComposeFlags,
        images: &[ImageChoice],
    ) -> Result<Project, Failure> {
        let settings = Settings {
            sources: list
                .into_iter()
                .filter_map(|source| if let SourceKind::Compose(path) = source { Some(path) } else { None })
                .collect(),
            name: app.app.clone(),
            env_files: flags.env_file.clone(),
            profiles: flags.profile.clone(),
            images: images.to_vec(),
        };
        Project::load(settings, self.reporter).await
    }

    /// The project that the targets of `status` or `why` name, if they are Compose files.
    pub async fn project_in(
        &self,
        targets: &Targets,
        app: &AppName,
        flags: &ComposeFlags,
    ) -> Result<Option<Project>, Failure> {
        let list: Vec<_> = targets.words.iter().map(|word| SourceKind::of(word.as_ref())).collect();
        if list.iter().any(|source| matches!(source, SourceKind::Compose(_))) {
            self.check_kinds(&list)?;
            return self.project(list, app, flags, &[]).await.map(Some);
        }
        if flags.env_file.is_empty() && flags.profile.is_empty() {
            return Ok(None);
        }
        Err(Failure::usage("--env-file and --profile are for a Compose file", "name one, or leave them out"))
    }

    pub fn compose_options(&self, waiting: &Waiting, cluster: &ashore_deploy::Options) -> Options {
        let prune = cluster.pruning != ashore_deploy::Pruning::Off;
        Options {
            timeout: cluster.policy.timeout,
            settle: cluster.policy.settle,
            drain: waiting.drain,
            prune,
            delete_data: cluster.delete_data,
        }
    }

    /// A run on an engine that has answered.
    pub async fn on_engine<'a>(&'a self, project: &'a Project, options: &'a Options) -> Result<Run<'a>, Failure> {
        let run = Run { project, options, reporter: self.reporter, stop: self.stop() };
        run.connect(true).await.map(|()| run)
    }
}
