//! The files behind bind mounts that a service does not have as the run means it to.

use ashore_report::{Code, Finding, text};

use crate::{
    files::{GivenFile, Kind},
    plan::{step::Step, strategy::Strategy},
    project::Project,
};

/// For those that have changed, and are not acted on.
pub(crate) fn stale(project: &Project, steps: &[Step]) -> Vec<Finding> {
    let stay = steps.iter().filter(|step| step.strategy == Strategy::Unchanged && step.service.one_shot.is_none());
    let warning = |Step { service, inputs, .. }: &Step| {
        let cause = format!("{} has changed since {} started", text::list(&inputs.stale), service.name);
        let fix = "pass --restart, unless the program reads it again by itself";
        project.locate(Finding::new(Code::StaleConfig, cause, fix), &service.name, &["volumes"])
    };
    stay.filter(|step| !step.inputs.stale.is_empty() && !step.service.is_exempt_from_restarts).map(warning).collect()
}

/// For those that have changed since the revision that a rollback goes to, and of which it has no copy.
pub(crate) fn not_rolled_back(project: &Project, steps: &[Step]) -> Vec<Finding> {
    let Some(revision) = project.snapshot.as_ref().filter(|_| project.is_pinned()) else { return Vec::new() };
    let warning = |Step { service, inputs, .. }: &Step| {
        let (then, files) = (revision.mounted.get(&service.name)?, GivenFile::all_of(project, service));
        let is_seen_to = |path: &String| {
            files.iter().any(|file| {
                file.id() == *path && (file.kind == Kind::Secret || revision.copy_of(service, file).is_some())
            })
        };
        let edited = inputs
            .hashes
            .iter()
            .filter(|(path, hash)| then.get(*path).is_some_and(|own| own != *hash) && !is_seen_to(path));
        let paths = Some(Vec::from_iter(edited.map(|(path, _)| path))).filter(|paths| !paths.is_empty())?;
        let cause = format!(
            "{} has changed since that revision, and {} keeps it as it is now",
            text::list(paths),
            service.name
        );
        let fix = "undo that edit yourself; a rollback restores only configs, and what is mounted :ro from the project's folder";
        Some(project.locate(Finding::new(Code::StaleConfig, cause, fix), &service.name, &["volumes"]))
    };
    steps.iter().filter(|step| !step.is_passed_over).filter_map(warning).collect()
}
