//! Getting the images before anything is touched.

pub(crate) mod build_context;
pub(crate) mod fetch;
pub(crate) mod kept;
pub(crate) mod preview;
pub(crate) mod pull;
pub(crate) mod send;
pub(crate) mod tags;

use ashore_report::{Code, Failure, Finding};
use ashore_syntax::{Image, Json};
use serde_json::Value;

use crate::project::{Project, service::Service};

/// A service's image, as far as it is known.
#[derive(Default)]
pub(crate) struct ResolvedImage {
    /// As `docker image inspect` gives it. Null if it has yet to be pulled or built.
    pub local: Value,
    /// Why a plan cannot tell whether it has changed.
    pub unchecked_reason: Option<String>,
    pub is_built: bool,
    /// This run has pulled or built it.
    pub is_fetched: bool,
    /// No registry is known to have it, so it has a second tag.
    pub is_kept: bool,
    /// If it is built, a hash of what from.
    pub source: Option<String>,
}

pub(crate) fn validate(project: &Project) -> Result<(), Failure> {
    let invalid = |service: &Service| {
        if !service.config["provider"].is_null() {
            let cause = format!("{} is made by a provider, which Ashore does not run", service.name);
            let finding = Finding::new(Code::InvalidManifest, cause, "deploy this project with docker compose up");
            return Some(project.locate(finding, &service.name, &["provider"]));
        }
        let problem = Image::parse(&service.image).err()?;
        let finding = Finding::new(
            Code::ImageNameInvalid,
            format!("\"{}\" is not a valid image name", service.image),
            format!("correct the name: {problem}"),
        );
        Some(project.locate(finding, &service.name, &["image"]))
    };
    Failure::unless_empty(project.services.iter().filter_map(invalid).collect())
}

/// With containerd's store each build gets a new ID, since its attestation says when it was made.
/// Engines of different versions describe the same settings with more or fewer empty fields.
fn has_the_same_content(one: &Value, other: &Value) -> bool {
    let settings = |image: &Value| {
        let mut settings = image["Config"].as_object().cloned().unwrap_or_default();
        settings.retain(|_, value| !value.is_null() && *value != "" && *value != false);
        settings
    };
    settings(one) == settings(other)
        && ["RootFS", "Os", "Architecture", "Variant"].iter().all(|key| one[key] == other[key])
}

/// Such as `linux/amd64`.
pub(crate) fn platform_of(image: &Value) -> String {
    format!("{}/{}", image["Os"].text(), image["Architecture"].text())
}
