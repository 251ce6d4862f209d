//! Removes what a stack has deployed.

use ashore_deploy::{Options, Release};
use ashore_observe::Session;
use ashore_report::{Failure, FieldPath, text};

use crate::{
    Stack,
    expand::{Known, Obstacle},
    file::State,
    run::check_context,
    stack::{Entry, typed},
    work::Work,
};

impl Stack {
    /// The app's objects go first, since an operator that a release brought may have to finalize them.
    pub async fn delete(&self, session: &Session, options: &Options) -> Result<(), Failure> {
        let releases = self.releases(session).await?;
        if !options.yes {
            let what =
                text::list([format!("app {}", self.name)].into_iter().chain(releases.iter().map(ToString::to_string)));
            options.confirm(&session.stop, format!("delete {what}"), "--yes").await?;
        }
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

    /// Reads no more of each step than names its releases, so that a step which needs a result is no obstacle.
    async fn releases(&self, session: &Session) -> Result<Vec<Release>, Failure> {
        let saved: Vec<_> = self.entries.iter().filter_map(|entry| entry.step.save.clone()).collect();
        let known = Known { variables: &self.variables, unknown: &saved };
        let deploys = |entry: &&Entry| {
            entry.step.state == State::Present && (entry.step.helm.is_some() || entry.step.helmfile.is_some())
        };
        let mut releases = Vec::new();
        for entry in self.entries.iter().filter(deploys) {
            let mut raw = entry.raw.clone();
            let is_undecided = matches!(self.evaluate(entry, "when", known), Err(Obstacle::Needs(_)));
            for path in
                ["helm.set", "helm.values", "helm.image", "wait_for"].into_iter().chain(is_undecided.then_some("when"))
            {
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
                        format!("the releases of step {} depend on {name}", entry.name),
                        "delete each with --app",
                    )
                    .into(),
            })?;
            for work in tasks.into_iter().filter_map(|task| task.work) {
                check_context(&work, session)?;
                if let Work::Releases(own, _) = work {
                    releases.extend(own);
                }
            }
        }
        Ok(releases)
    }
}
