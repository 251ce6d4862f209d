//! Keeps the images that no registry has, for as long as a revision may need them.
//!
//! containerd's image store drops an image once a build takes its last tag, even while a container runs it.
//! So each gets a second tag.

use ashore_syntax::Json;
use bollard::query_parameters::ListImagesOptions;
use serde_json::Value;

use crate::{
    client::ProjectClient,
    docker::objects::filters,
    project::{Project, snapshot::Snapshot},
};

const REPOSITORY: &str = "ashore-kept";
/// A tag has up to 128 characters.
const LONGEST_NAME: usize = 100;

/// The digests by which a registry may know `image`.
pub(crate) fn digests(image: &Value) -> impl Iterator<Item = &str> {
    let all = image["RepoDigests"].items().iter().map(Value::text);
    all.filter(|digest| digest.split_once('@').is_some_and(|(repository, _)| repository != REPOSITORY))
}

fn prefix(project: &Project) -> String {
    format!("{REPOSITORY}:{}.", project.name.chars().take(LONGEST_NAME).collect::<String>())
}

fn tag_for(project: &Project, id: &str) -> String {
    prefix(project) + id.trim_start_matches("sha256:").get(..12).unwrap_or_default()
}

/// `image` is as `docker image inspect` gives it.
pub(crate) async fn keep(client: ProjectClient<'_>, image: &Value) {
    let Some(id) = image["Id"].as_str() else { return };
    let tag = tag_for(client.project, id);
    if image["RepoTags"].items().iter().any(|own| *own == tag) {
        return;
    }
    if let Err(error) = client.execute(&client.docker.command(["tag", "--", id, &tag])).await {
        client.reporter.note(format!("image {id} could not be kept for a rollback: {}", error.reason()));
    }
}

pub(crate) async fn tags(client: ProjectClient<'_>) -> Vec<String> {
    let options = ListImagesOptions { filters: filters([("reference", REPOSITORY.into())]), ..Default::default() };
    let images = client.docker.ask(|api| api.list_images(Some(options))).await.unwrap_or_default();
    images
        .into_iter()
        .flat_map(|image| image.repo_tags)
        .filter(|tag| tag.starts_with(&prefix(client.project)))
        .collect()
}

/// Removes those of `tags` that none of `revisions` ran. The engine refuses to take the last tag of an image in use.
pub(crate) async fn release(client: ProjectClient<'_>, mut tags: Vec<String>, revisions: &[Snapshot]) {
    let needed = revisions.iter().flat_map(|revision| revision.images.values());
    let needed: Vec<_> = needed.map(|image| tag_for(client.project, &image.id)).collect();
    tags.retain(|tag| !needed.contains(tag));
    if !tags.is_empty() {
        drop(client.execute(&client.docker.command(["image", "rm", "--"]).args(tags)).await);
    }
}
