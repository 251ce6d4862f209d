//! The volumes that hold the copies.
//!
//! A volume is filled through a container that never starts. While that container is there, the volume is not whole.

use std::collections::BTreeSet;

use ashore_report::Failure;
use serde_json::json;

use super::archive::Archive;
use crate::{client::ProjectClient, docker::error::EngineError, project::snapshot::Snapshot};

const COPY_OF: &str = "ashore.dev/copy-of";
const FOLDER: &str = "/ashore-copy";

fn prefix(project: &str) -> String {
    format!("ashore.compose-{project}.copy-")
}

pub(super) fn volume_of(project: &str, archive: &Archive) -> String {
    prefix(project) + &archive.hash
}

pub(crate) fn is_a_copy(project: &str, volume: &str) -> bool {
    volume.starts_with(&prefix(project))
}

fn label(client: ProjectClient<'_>) -> String {
    format!("{COPY_OF}={}", client.project.name)
}

/// Those that are whole. With `cleans_up`, what a killed run has left half done is removed.
pub(super) async fn list(client: ProjectClient<'_>, cleans_up: bool) -> Result<BTreeSet<String>, Failure> {
    let label = label(client);
    let (volumes, fillers) =
        tokio::join!(client.docker.volume_names(&label), client.docker.containers_where([("label", label.clone())]));
    let failure = |error: EngineError| error.failure("look for the copies of the project's files");
    let mut volumes = BTreeSet::from_iter(volumes.map_err(failure)?);
    for filler in fillers? {
        let Some(volume) = filler.volume_at(FOLDER) else { continue };
        volumes.remove(volume);
        if cleans_up {
            client.docker.remove_inert_container(filler.id()).await.map_err(failure)?;
            client.docker.remove_volumes(&[volume.into()]).await.map_err(failure)?;
        }
    }
    Ok(volumes)
}

/// `image` is any that the engine has.
pub(super) async fn put(client: ProjectClient<'_>, image: &str, archive: &Archive) -> Result<(), EngineError> {
    let labels = json!({COPY_OF: client.project.name});
    let (volume, options) = (volume_of(&client.project.name, archive), json!({"NoCopy": true, "Labels": labels}));
    let mounts = json!([{"Type": "volume", "Source": volume, "Target": FOLDER, "VolumeOptions": options}]);
    let filler = client.docker.create_inert_container(image, labels, mounts).await?;
    client.docker.upload(&filler, FOLDER, &archive.bytes).await?;
    client.docker.remove_inert_container(&filler).await
}

/// Removes those that none of `revisions` has. The engine keeps one that a container still mounts.
pub(crate) async fn release(client: ProjectClient<'_>, revisions: &[Snapshot]) {
    let mut volumes = list(client, true).await.unwrap_or_default();
    for copy in revisions.iter().flat_map(|revision| revision.copies.values()).flat_map(|own| own.values()) {
        volumes.remove(&copy.volume);
        if let Some(edited) = &copy.edited {
            volumes.remove(&edited.volume);
        }
    }
    drop(client.docker.remove_volumes(&Vec::from_iter(volumes)).await);
}
