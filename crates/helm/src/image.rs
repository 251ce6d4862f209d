//! `--image` for a chart.

use ashore_manifest::{ImageChoice, Manifest, images_in};
use ashore_report::Failure;
use ashore_syntax::Image;
use serde_json::{Map, Value};

use crate::{Chart, Reuse};

impl Chart {
    fn image(&self) -> Result<Option<Image<'_>>, Failure> {
        match self.images.as_slice() {
            [] => Ok(None),
            [ImageChoice { name: None, reference }] => Ok(Image::parse(reference).ok()),
            _ => Err(Failure::usage(
                "a chart takes one --image REF, with no NAME",
                "set other images with --set-string, by the chart's own values",
            )),
        }
    }

    /// `--image` by itself says to change the image, and to keep the release's other values.
    pub(crate) fn sets_only_the_image(&self) -> bool {
        !self.images.is_empty() && self.values.is_empty() && self.set.is_empty() && self.reuse == Reuse::IfNoneAreGiven
    }

    pub(crate) fn image_values(&self, defaults: &Value) -> Result<Vec<String>, Failure> {
        let Some(image) = self.image()? else { return Ok(Vec::new()) };
        if image.digest.is_some() && defaults["image"].get("digest").is_none() {
            let fix = "give a tag, or set the digest with --set-string by the value that this chart has for it";
            return Err(Failure::usage("--image has a digest, and the chart has no value image.digest", fix));
        }
        let parts = [("repository", Some(image.repository)), ("tag", image.tag), ("digest", image.digest)];
        Ok(parts.into_iter().filter_map(|(key, value)| Some(format!("image.{key}={}", value?))).collect())
    }

    /// Helm accepts any value, so a chart with other names for these would silently keep its old image.
    pub(crate) fn check_image_is_used<'a>(&self, objects: impl Iterator<Item = &'a Manifest>) -> Result<(), Failure> {
        let Some(wanted) = self.image()? else { return Ok(()) };
        let registry_and_path = |image: &Image| Image { tag: None, digest: None, ..*image }.resolved();
        let is_wanted = |image: Image| {
            registry_and_path(&image) == registry_and_path(&wanted)
                && if wanted.digest.is_some() {
                    image.digest == wanted.digest
                } else {
                    // A digest that the chart adds would overrule the tag.
                    wanted.tag.is_none_or(|tag| image.tag == Some(tag) && image.digest.is_none())
                }
        };
        let used: Vec<_> = objects.flat_map(|object| images_in(&object.body)).collect();
        if used.iter().filter_map(|image| Image::parse(image).ok()).any(is_wanted) {
            return Ok(());
        }
        let cause = format!(
            "--image set image.repository and image.tag, and the chart renders {}",
            ashore_report::text::list(used)
        );
        Err(Failure::usage(cause, "use --set-string with the values that this chart has for its image"))
    }
}

/// Takes out what an earlier `--image` has set, since its digest would overrule a new tag.
pub(crate) fn remove_from(values: &mut Map<String, Value>) {
    if let Some(Value::Object(image)) = values.get_mut("image") {
        image.retain(|key, _| !["repository", "tag", "digest"].contains(&key.as_str()));
    }
}
