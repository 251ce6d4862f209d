//! Removing the containers of a version that has failed.

use ashore_report::{Code, Failure, Finding, text};

use crate::{client::ProjectClient, docker::container::Container, project::service::Service};

/// Removes the service's containers, but for `kept`. False, with a second finding, if some are left.
pub(crate) async fn remove_new_containers(
    client: ProjectClient<'_>,
    service: &Service,
    kept: &[Container],
    failure: &mut Failure,
) -> bool {
    let Ok(mut new) = client.containers(Some(&service.name)).await else {
        client
            .reporter
            .note(format!("the new containers of {} could not be looked for; the next run removes them", service.name));
        return false;
    };
    new.retain(|container| !container.is_among(kept));
    let Err(Failure { findings, .. }) = client.remove(&new).await else { return true };
    let cause = format!(
        "the new containers of {} could not be removed, and may still be running: {}",
        service.name,
        text::list(new.iter().map(Container::name))
    );
    let finding = Finding::new(Code::CleanUpFailed, cause, format!("remove them: {}", client.remove_command(&new)));
    failure.findings.push(
        finding.on(&client.project.key(&service.name)).quoting(findings.iter().flat_map(|found| &found.evidence)),
    );
    false
}
