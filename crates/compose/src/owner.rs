//! Which app a project is a step of. The app that it has left must not take it down.

use ashore_report::Failure;

use crate::docker::client::Docker;

const LABEL: &str = "ashore.dev/project-of";

/// An empty volume holds the mark, since a label on a container would change its configuration.
fn volume(project: &str) -> String {
    format!("ashore.compose-{project}.app")
}

pub(crate) async fn of(docker: &Docker, project: &str) -> Option<String> {
    docker.volume(&volume(project)).await.ok()??.labels.remove(LABEL)
}

pub(crate) async fn set(docker: &Docker, project: &str, app: &str) -> Result<(), Failure> {
    let label = async || {
        let made = docker.create_volume(&volume(project), &[(LABEL, app)]).await;
        made.map_err(|error| error.failure(&format!("mark project {project} as that of {app}")))
    };
    // The labels of a volume cannot change.
    if label().await?.get(LABEL).is_none_or(|own| own != app) {
        clear(docker, project).await;
        label().await?;
    }
    Ok(())
}

/// There may be none.
pub(crate) async fn clear(docker: &Docker, project: &str) {
    drop(docker.remove_volumes(&[volume(project)]).await);
}
