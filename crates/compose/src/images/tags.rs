//! Putting a tag back after a rollout has failed.

use crate::{client::ProjectClient, docker::container::Container, project::service::Service};

/// A tag that stays on an image that has not been proven would have the next `docker compose up` deploy that.
pub(crate) async fn restore_tag(client: ProjectClient<'_>, service: &Service) {
    let containers = client.containers(Some(&service.name)).await.unwrap_or_default();
    if let Some(running) = containers.iter().find(|container| !container.is_stopped()) {
        retag(client, running).await;
    }
}

/// Puts the tag that a container was made from back on its image.
pub(crate) async fn retag(client: ProjectClient<'_>, container: &Container) {
    drop(client.execute(&client.docker.command(["tag", "--", container.image_id(), container.image()])).await);
}
