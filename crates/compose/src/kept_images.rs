//! Keeps the images that no registry has, for as long as a revision may need them.
//!
//! containerd's image store drops an image once a build takes its last tag, even while a container runs it.
//! So each gets a second tag.

use ashore_syntax::Json;
use serde_json::Value;

use crate::{Run, snapshot::Snapshot};

const REPOSITORY: &str = "ashore-kept";
/// A tag has up to 128 characters.
const LONGEST_NAME: usize = 100;

/// The digests by which a registry may know `image`.
pub(crate) fn digests(image: &Value) -> impl Iterator<Item = &str> {
    let all = image["RepoDigests"].items().iter().map(Value::text);
    all.filter(|digest| digest.split_once('@').is_some_and(|(repository, _)| repository != REPOSITORY))
}

impl Run<'_> {
    fn kept_prefix(&self) -> String {
        format!("{REPOSITORY}:{}.", self.project.name.chars().take(LONGEST_NAME).collect::<String>())
    }

    fn kept_tag(&self, id: &str) -> String {
        self.kept_prefix() + id.trim_start_matches("sha256:").get(..12).unwrap_or_default()
    }

    /// `image` is as `docker image inspect` gives it.
    pub(crate) async fn keep_image(&self, image: &Value) {
        let Some(id) = image["Id"].as_str() else { return };
        let tag = self.kept_tag(id);
        if image["RepoTags"].items().iter().any(|own| *own == tag) {
            return;
        }
        if let Err(error) = self.execute(&self.docker.command(["tag", "--", id, &tag])).await {
            self.reporter.note(format!("image {id} could not be kept for a rollback: {}", error.reason()));
        }
    }

    pub(crate) async fn kept_tags(&self) -> Vec<String> {
        let list = self.docker.command(["image", "ls", "--format={{.Repository}}:{{.Tag}}", REPOSITORY]);
        let listed = list.text().await.unwrap_or_default();
        listed.lines().filter(|tag| tag.starts_with(&self.kept_prefix())).map(str::to_owned).collect()
    }

    /// Removes those of `tags` that none of `revisions` ran. The engine refuses to take the last tag of an image in use.
    pub(crate) async fn release_images(&self, mut tags: Vec<String>, revisions: &[Snapshot]) {
        let needed = revisions.iter().flat_map(|revision| revision.images.values());
        let needed: Vec<_> = needed.map(|image| self.kept_tag(&image.id)).collect();
        tags.retain(|tag| !needed.contains(tag));
        if !tags.is_empty() {
            drop(self.execute(&self.docker.command(["image", "rm", "--"]).args(tags)).await);
        }
    }
}
