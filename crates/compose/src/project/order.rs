//! The order of a rollout.

use ashore_report::{Code, Failure, Finding};

use crate::project::{
    Project,
    service::{Service, When},
};

/// The one-shots that come before, with only what they depend on; then the servers; then the one-shots that come after.
pub(crate) fn arrange(project: &Project, mut waiting: Vec<Service>) -> Result<Vec<Service>, Failure> {
    let when = |service: &Service| service.one_shot.as_ref().map(|(when, _)| *when);
    for service in waiting.iter().filter(|service| when(service) != Some(When::After)) {
        if let Some(late) = waiting
            .iter()
            .find(|other| when(other) == Some(When::After) && service.depends_on().any(|name| *name == other.name))
        {
            let cause = format!("{} depends on {}, which runs after the servers", service.name, late.name);
            let finding =
                Finding::new(Code::InvalidManifest, cause, "remove the dependency, or let it run before them");
            return Err(Failure::bad_input(vec![project.locate(finding, &service.name, &["depends_on"])]));
        }
    }
    waiting.sort_by_key(|service| {
        [Some(When::Before), None, Some(When::After)].iter().position(|own| *own == when(service))
    });
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        take(0, &mut waiting, &mut ordered);
    }
    Ok(ordered)
}

fn take(position: usize, waiting: &mut Vec<Service>, ordered: &mut Vec<Service>) {
    let service = waiting.remove(position);
    while let Some(needed) = waiting.iter().position(|other| service.depends_on().any(|name| *name == other.name)) {
        take(needed, waiting, ordered);
    }
    ordered.push(service);
}
