//! Handing anonymous volumes to a service that has no container.
//!
//! Compose passes them on only from a container that it replaces. So one is made for it to replace, which never starts.

use ashore_report::Failure;
use serde_json::json;

use crate::{
    client::ProjectClient,
    project::{service::Service, state::AnonymousVolumes},
};

pub(crate) async fn create(
    client: ProjectClient<'_>,
    service: &Service,
    volumes: &[AnonymousVolumes],
) -> Result<(), Failure> {
    for (own, number) in volumes.iter().zip(1..) {
        let labels = json!({
            "com.docker.compose.project": client.project.name,
            "com.docker.compose.project.working_dir": client.project.directory(),
            "com.docker.compose.service": service.name,
            "com.docker.compose.container-number": format!("{number}"),
            "com.docker.compose.oneoff": "False",
            "com.docker.compose.config-hash": "placeholder",
        });
        let mounts = own.iter().map(|(target, name)| json!({"Type": "volume", "Source": name, "Target": target}));
        let made = client.docker.create_inert_container(&service.image, labels, mounts.collect()).await;
        made.map_err(|error| error.failure(&format!("hand its volumes on to {}", service.name)))?;
    }
    Ok(())
}
