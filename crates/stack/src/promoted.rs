//! What the stack of the second environment makes of a promotion.

use std::path::Path;

use ashore_compose::{LocalInput, Project};
use ashore_report::{Code, Failure, FieldPath, provenance::Artifacts};

use crate::{Stack, stack::Promoted};

impl Stack {
    pub(crate) fn promoted_artifacts(&self) -> Option<&Artifacts> {
        self.promoted.as_ref().map(|promoted| &promoted.artifacts)
    }

    /// Those that have travelled here, and that the environment has not replaced with its own. They may travel on.
    pub(crate) fn promoted_variables(&self) -> impl Iterator<Item = (&String, &String)> {
        let all = self.promoted.as_ref().map(|_| self.variables.context()).unwrap_or_default();
        let is_in_effect = move |(name, text): &(&String, &String)| {
            let own = FieldPath::default().keys(&name.split('.').collect::<Vec<_>>()).get(&all["vars"]);
            own.is_some_and(|own| own == *text || text.parse().is_ok_and(|typed: serde_json::Value| typed == *own))
        };
        self.promoted.iter().flat_map(|promoted| &promoted.vars).filter(is_in_effect)
    }
}

impl Promoted {
    /// A container would go on reading, or writing its data to, a folder that is about to be deleted.
    pub(crate) fn check_mounts_last(&self, project: &Project) -> Result<(), Failure> {
        let Some(root) = &self.temporary_root else { return Ok(()) };
        let mounted =
            LocalInput::named_by(&project.config).into_iter().filter(|own| !matches!(own, LocalInput::Build(_)));
        let mut within = mounted.filter_map(|own| own.path().strip_prefix(root).ok().map(Path::to_owned));
        let Some(path) = within.next() else { return Ok(()) };
        let cause = format!(
            "project {} mounts {} from the checkout, which is not at the promoted commit",
            project.name,
            Path::new(".").join(path).display()
        );
        let fix = "check that commit out, so that git status shows nothing, and promote again";
        Err(Failure::new(Code::NotPromotable, cause, fix).into_bad_input())
    }
}
