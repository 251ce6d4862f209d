//! `--image`.

use std::{collections::BTreeSet, str::FromStr};

use ashore_report::{Code, Finding, provenance::Artifacts, text};
use ashore_syntax::{Image, Json};
use serde_json::Value;

use crate::Manifest;

const CONTAINER_LISTS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];

/// `NAME=REF`, or a bare `REF`.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct ImageChoice {
    pub name: Option<String>,
    pub reference: String,
}

impl FromStr for ImageChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, reference) = text.split_once('=').map_or((None, text), |(name, reference)| (Some(name), reference));
        if name.is_some_and(|name| Image::parse(&name.to_lowercase()).is_err()) {
            return Err("write REF or NAME=REF, where NAME is a container, an image or a Compose service".into());
        }
        Image::parse(reference).map_err(|problem| format!("it is not an image reference: {problem}"))?;
        Ok(Self { name: name.map(str::to_owned), reference: reference.into() })
    }
}

impl std::fmt::Display for ImageChoice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.name {
            Some(name) => write!(f, "{name}={}", self.reference),
            None => f.write_str(&self.reference),
        }
    }
}

impl ImageChoice {
    /// A NAME is a container's or a repository's. A bare REF stands for the images of its own repository.
    fn matches(&self, container: &Value) -> bool {
        let own = repository(container["image"].text());
        match &self.name {
            Some(name) => container["name"] == *name || own == name,
            None => own == repository(&self.reference),
        }
    }
}

/// Lenient, since the image that is replaced may be a placeholder.
fn repository(reference: &str) -> &str {
    ashore_syntax::Image::split(reference).repository
}

/// Visits the containers of any kind, so that custom resources with a pod template are covered.
fn each_container(value: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| each_container(item, visit)),
        Value::Object(fields) => {
            for (key, field) in fields {
                match field.as_array_mut().filter(|_| CONTAINER_LISTS.contains(&key.as_str())) {
                    Some(list) => list.iter_mut().filter(|item| item.is_object()).for_each(&mut *visit),
                    None => each_container(field, visit),
                }
            }
        }
        _ => {}
    }
}

/// The images that `value` names, however deep, by the field names that Kubernetes and operators use.
pub fn images_in(value: &Value) -> Vec<String> {
    let in_field = |(key, field): (&String, &Value)| match field {
        _ if !(key.to_lowercase().ends_with("image") || key == "imageName") => images_in(field),
        Value::String(image) => vec![image.clone()],
        _ => {
            let part =
                |name: &str, around: [&str; 2]| field[name].as_str().map(|part| around.join(part)).unwrap_or_default();
            let parts = field["repository"]
                .as_str()
                .map(|path| format!("{}{path}{}", part("registry", ["", "/"]), part("tag", [":", ""])));
            field["reference"].as_str().map(str::to_owned).or(parts).into_iter().collect()
        }
    };
    match value {
        Value::Array(items) => items.iter().flat_map(images_in).collect(),
        Value::Object(fields) if !matches!(value["kind"].text(), "Secret" | "ConfigMap") => {
            fields.iter().flat_map(in_field).collect()
        }
        _ => Vec::new(),
    }
}

/// Those of the containers in `value`, which [`pin_images`] would pin.
pub fn container_images(value: &Value) -> Vec<&str> {
    fn in_field<'a>((key, field): (&String, &'a Value)) -> Vec<&'a str> {
        match field.as_array().filter(|_| CONTAINER_LISTS.contains(&key.as_str())) {
            Some(list) => list.iter().filter_map(|container| container["image"].as_str()).collect(),
            None => container_images(field),
        }
    }
    match value {
        Value::Array(items) => items.iter().flat_map(container_images).collect(),
        Value::Object(fields) => fields.iter().flat_map(in_field).collect(),
        _ => Vec::new(),
    }
}

/// Gives each container the digest that `ran` under its tag, and returns a warning for each that gets none.
pub fn pin_images(object: &mut Value, ran: &Artifacts) -> Vec<Finding> {
    let mut warnings = Vec::new();
    each_container(object, &mut |container| match container["image"].as_str().map(|image| ran.pin(image)) {
        Some(Ok(pinned)) => container["image"] = pinned.into(),
        Some(Err(warning)) => warnings.push(*warning),
        None => {}
    });
    warnings
}

/// Sets each image, and returns a finding for each choice that matches nothing.
pub fn set_images(manifests: &mut [Manifest], choices: &[ImageChoice]) -> Vec<Finding> {
    try_images(manifests, choices).into_iter().flatten().collect()
}

/// The same, with one answer for each choice.
pub fn try_images(manifests: &mut [Manifest], choices: &[ImageChoice]) -> Vec<Option<Finding>> {
    let (mut used, mut known) = (vec![false; choices.len()], BTreeSet::new());
    for manifest in manifests.iter_mut().filter(|_| !choices.is_empty()) {
        each_container(&mut manifest.body, &mut |container| {
            known.extend([container["name"].text(), repository(container["image"].text())].map(str::to_owned));
            let matching: Vec<_> =
                choices.iter().zip(&mut used).filter(|(choice, _)| choice.matches(container)).collect();
            for (choice, is_used) in matching {
                (container["image"], *is_used) = (choice.reference.as_str().into(), true);
                manifest.chosen_images.push(choice.reference.clone());
            }
        });
    }
    known.remove("");
    let unmatched = |choice: &ImageChoice| {
        let name = choice.name.as_deref().unwrap_or(repository(&choice.reference));
        let guess = text::did_you_mean(name, known.iter().map(String::as_str));
        let fix = format!("write NAME=REF with one of {}{guess}", text::list(&known));
        Finding::new(Code::Usage, format!("--image: no container or image is called {name}"), fix)
    };
    choices.iter().zip(used).map(|(choice, is_used)| (!is_used).then(|| unmatched(choice))).collect()
}
