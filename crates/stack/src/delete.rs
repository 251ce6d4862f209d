//! Removes what a stack has deployed.

use ashore_deploy::Options;
use ashore_observe::Session;
use ashore_report::{Failure, FieldPath, text};

use crate::{
    Setting, Stack,
    cluster::check_context,
    expand::{Known, Obstacle},
    file::State,
    stack::{Entry, typed},
    work::Work,
};

impl Stack {
    /// The app's objects go first, since an operator that a release brought may have to finalize them.
    pub async fn delete(
        &self,
        connect: impl Future<Output = Result<Session, Failure>>,
        setting: &Setting<'_>,
    ) -> Result<(), Failure> {
        let (options, stop) = (setting.cluster, setting.stop);
        let session = if self.needs_a_cluster() { Some(connect.await?) } else { None };
        let (mut releases, mut projects) = (Vec::new(), Vec::new());
        for work in stop.or(self.deployed_beside_the_app()).await? {
            session.iter().try_for_each(|session| check_context(&work, session))?;
            match work {
                Work::Releases(own, _) => releases.extend(own),
                Work::Compose(project) => projects.push(project),
                _ => {}
            }
        }
        if let Some(session) = &session {
            for release in &releases {
                release.on(session, &self.options(options)).check_delete().await?;
            }
        }
        if !options.yes {
            let app = session.iter().map(|_| format!("app {}", self.name));
            let all = app
                .chain(releases.iter().map(ToString::to_string))
                .chain(projects.iter().map(|project| format!("project {}", project.name)));
            options.confirm(stop, format!("delete {}", text::list(all)), "--yes").await?;
        }
        for project in projects.iter().rev() {
            let run = ashore_compose::Run { project, options: setting.compose, reporter: &self.reporter, stop };
            run.connect(session.is_none()).await?;
            run.delete(false, async |_| Ok(())).await?;
        }
        let Some(session) = &session else { return Ok(()) };
        let options = Options { yes: true, ..self.options(options) };
        // The Namespace must outlive the releases in it.
        let first = Options { delete_data: options.delete_data && releases.is_empty(), ..options.clone() };
        ashore_deploy::delete(session, &first, None).await?;
        for release in releases.iter().rev() {
            release.on(session, &options).delete(false).await?;
        }
        if first.delete_data == options.delete_data {
            Ok(())
        } else {
            ashore_deploy::delete(session, &options, None).await
        }
    }

    /// Reads no more of each step than names what it made, so that a step which needs a result is no obstacle.
    async fn deployed_beside_the_app(&self) -> Result<Vec<Work>, Failure> {
        let saved: Vec<_> = self.entries.iter().filter_map(|entry| entry.step.save.clone()).collect();
        let known = Known { variables: &self.variables, unknown: &saved };
        let deploys = |entry: &&Entry| {
            entry.step.state == State::Present
                && ["helm", "helmfile", "compose"].iter().any(|key| entry.raw.get(key).is_some())
        };
        let mut all = Vec::new();
        for entry in self.entries.iter().filter(deploys) {
            if let Err(Obstacle::Needs(name)) = self.evaluate(entry, "when", known) {
                // Its condition may well be that someone else has installed the same thing.
                self.reporter.note(format!("step {} is left alone: whether it ran depends on {name}", entry.name));
                continue;
            }
            let mut raw = entry.raw.clone();
            for path in ["helm.set", "helm.values", "helm.image", "wait_for"] {
                FieldPath::parse(path).remove(&mut raw);
            }
            raw["state"] = "absent".into();
            let bare = Entry {
                name: entry.name.clone(),
                place: entry.place.clone(),
                step: typed(&raw, &self.origin, &entry.place)?,
                raw,
            };
            let tasks = self.expand(&bare, known).await.map_err(|obstacle| match obstacle {
                Obstacle::Fault(failure) => failure,
                Obstacle::Needs(name) => self
                    .fault(
                        &entry.place,
                        format!("what step {} made depends on {name}", entry.name),
                        "delete that by itself, and take the step out",
                    )
                    .into(),
            })?;
            all.extend(tasks.into_iter().filter_map(|task| task.work));
        }
        Ok(all)
    }
}
