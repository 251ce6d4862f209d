//! The digests that the pods of a run were seen to have, which a promotion goes by.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap},
    rc::Rc,
};

use ashore_manifest::container_images;
use ashore_report::provenance::Artifacts;
use serde_json::Value;

/// By each image as its manifest names it. Clones share them.
#[derive(Clone, Default)]
pub struct SeenDigests(Rc<RefCell<HashMap<String, BTreeSet<String>>>>);

impl SeenDigests {
    /// `in_pods` are the images of the workload's pods, each with its digest.
    pub(crate) fn add(&self, workload: &Value, in_pods: Vec<(&str, &str)>) {
        if in_pods.is_empty() {
            return;
        }
        let mut all = self.0.borrow_mut();
        for image in container_images(workload) {
            let own = in_pods.iter().filter(|(in_pod, _)| name_and_tag(in_pod) == name_and_tag(image));
            all.entry(image.into()).or_default().extend(own.map(|(_, digest)| (*digest).to_owned()));
        }
    }

    pub(crate) fn of<'a>(&self, objects: impl Iterator<Item = &'a Value>) -> Artifacts {
        let (all, mut artifacts) = (self.0.borrow(), Artifacts::default());
        for image in objects.flat_map(container_images) {
            artifacts.add_image(image, all.get(image).into_iter().flatten().cloned());
        }
        artifacts
    }
}

/// A webhook may have pointed the pod at a mirror, or have added a digest.
fn name_and_tag(image: &str) -> Option<&str> {
    image.split('@').next()?.rsplit('/').next()
}
