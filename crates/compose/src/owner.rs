//! Which app a project is a step of. The app that it has left must not take it down.

use ashore_report::{Code, Failure, Finding};
use ashore_syntax::Json;
use serde_json::json;

use crate::docker::cli::Docker;

const LABEL: &str = "ashore.dev/project-of";

fn path(project: &str) -> String {
    format!("/volumes/{}", volume(project))
}

/// An empty volume holds the mark, since a label on a container would change its configuration.
fn volume(project: &str) -> String {
    format!("ashore.compose-{project}.app")
}

pub(crate) async fn of(docker: &Docker, project: &str) -> Option<String> {
    let volume = docker.request("GET", &path(project), "").await.ok()?;
    volume["Labels"][LABEL].as_str().map(str::to_owned)
}

pub(crate) async fn set(docker: &Docker, project: &str, app: &str) -> Result<(), Failure> {
    let label = async || {
        docker.create_volume(&volume(project), &json!({LABEL: app})).await.map_err(|said| {
            let cause = format!("project {project} could not be marked as that of {app}");
            Finding::new(Code::ProgramFailed, cause, "check that you may make volumes").quoting([said])
        })
    };
    // The labels of a volume cannot change.
    if label().await?[LABEL].text() != app {
        clear(docker, project).await;
        label().await?;
    }
    Ok(())
}

/// There may be none.
pub(crate) async fn clear(docker: &Docker, project: &str) {
    drop(docker.request("DELETE", &path(project), "").await);
}
