//! The releases and projects that a stack file names. A record from before it held them does not know of them.

use ashore_engine::Named;
use ashore_report::{Failure, FieldPath};

use crate::{
    Stack,
    drivers::Drivers,
    file::State,
    known::{ExpandError, Known},
    stack::{Entry, typed},
    step_action::StepAction,
};

impl Stack {
    /// With `is_lenient`, a step that cannot be read is left to the record.
    pub(crate) async fn releases_and_projects(
        &self,
        drivers: &Drivers,
        is_lenient: bool,
    ) -> Result<Vec<Named>, Failure> {
        let saved: Vec<_> = self.entries.iter().filter_map(|entry| entry.step.save.clone()).collect();
        let known = Known { variables: &self.variables, unknown: &saved };
        let deploys = |entry: &&Entry| {
            entry.step.state == State::Present
                && ["helm", "helmfile", "compose"].iter().any(|key| entry.raw.get(key).is_some())
        };
        let mut all = Vec::new();
        for entry in self.entries.iter().filter(deploys) {
            let leave = |why: String| {
                self.reporter.note(format!(
                    "step {} is left alone, except for what the app's record lists for it: {why}",
                    entry.name
                ))
            };
            if let Err(ExpandError::Needs(name)) = self.evaluate(entry, "when", known) {
                // Its condition may well be that someone else has installed the same thing.
                if !is_lenient {
                    leave(format!("whether it ran depends on {name}"));
                }
                continue;
            }
            match self.named_by(entry, drivers, known).await {
                Ok(named) => all.extend(named),
                Err(ExpandError::Needs(name)) => leave(format!("what it made depends on {name}")),
                Err(ExpandError::Fault(failure)) if is_lenient => {
                    failure.findings.into_iter().for_each(|finding| leave(finding.cause))
                }
                Err(ExpandError::Fault(failure)) => return Err(failure),
            }
        }
        Ok(all)
    }

    /// Reads no more of the step than names what it made, so that a value which needs a result is no obstacle.
    async fn named_by(&self, entry: &Entry, drivers: &Drivers, known: Known<'_>) -> Result<Vec<Named>, ExpandError> {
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
        let mut named = Vec::new();
        for action in self.expand(&bare, known).await?.into_iter().filter_map(|task| task.action) {
            action.check_context(drivers)?;
            if let StepAction::Source(source) = action {
                named.extend(source.without_unwanted().named(drivers, None).await?);
            }
        }
        Ok(named)
    }
}
