//! Objects that a mark keeps a deploy from writing.

use ashore_report::{Action, Code, FieldPath, Finding};
use serde_json::Value;

use super::{Checker, StepState};
use crate::{
    diff,
    fields::Manager,
    gitops::{marks, write_policy::WritePolicy},
};

impl Checker<'_> {
    /// True if the step is now decided, and will not be written.
    pub(super) fn leave_alone(&mut self, live: Option<&Value>) -> bool {
        let (object, manager) = (&self.step.object, self.step.object.manager());
        let mark = match (&object.directives.write, live) {
            (WritePolicy::Never(mark), _) => mark.clone(),
            // The app has created it, so its health is part of the verdict.
            (WritePolicy::IfAbsent(_), Some(live))
                if object.owner.has_marked(live) && !manager.fields(live).is_null() =>
            {
                self.step.is_left_alone = true;
                self.step.land(Action::Unchanged, live, &self.context.session.rules);
                return true;
            }
            (WritePolicy::IfAbsent(mark), Some(_)) => mark.clone(),
            (WritePolicy::Always, Some(live)) if matches!(manager, Manager::Ashore | Manager::KustomizeController) => {
                let Some(mark) = marks::suspension(live) else { return false };
                self.warn_of_suspension(live, &mark);
                mark
            }
            _ => return false,
        };
        self.step.state = StepState::Passed(Action::Skipped, format!("it is marked {mark}"));
        self.step.is_left_alone = true;
        true
    }

    /// Nothing in the source says that its change is held back.
    fn warn_of_suspension(&mut self, live: &Value, mark: &str) {
        let mut next = live.clone();
        diff::overlay(&mut next, &self.body(Some(live)));
        if diff::changes(live, &next, Manager::Ashore, false).is_empty() {
            return;
        }
        let cause =
            format!("{} differs from its manifest and is not written, since it is marked {mark}", self.step.key());
        let finding = Finding::new(Code::GitOpsConflict, cause, "to deploy it, remove that mark from the live object");
        self.step.object.warn_once(finding.at(FieldPath::parse("metadata.name")));
    }
}
