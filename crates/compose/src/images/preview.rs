//! The images as a plan sees them: it asks the registry, and pulls and builds nothing.

use ashore_report::{Code, Failure, Finding};
use ashore_syntax::Json;
use futures::future::join_all;
use serde_json::Value;

use crate::{
    client::ProjectClient,
    images::{ResolvedImage, build_context, pull, send::LocalEngine},
    project::{
        service::Service,
        snapshot::{DeployedImage, Snapshot},
    },
};

pub(crate) struct ImagePreview<'a> {
    pub client: ProjectClient<'a>,
    /// The project as the record last had it.
    pub earlier: &'a Snapshot,
    pub local_engine: &'a LocalEngine,
    pub skips_registry_check: bool,
}

impl ImagePreview<'_> {
    /// One for each service, in their order.
    pub async fn resolve_all(&self) -> Result<Vec<ResolvedImage>, Failure> {
        let look = async |service: &Service| {
            let services = &self.client.project.services;
            let builder =
                services.iter().find(|other| other.is_built && other.image == service.image).unwrap_or(service);
            let local = self.client.docker.image(&service.image).await?;
            let ran = self.earlier.images.get(&builder.name);
            let is_built_at_once = match builder.is_built_at_once(local.as_ref(), ran) {
                Some(is_built) => is_built,
                None if self.skips_registry_check => true,
                None => self.ask_registry(&service.by_digest(local.as_ref())).await.is_err(),
            };
            if is_built_at_once {
                let known = preview_build(builder, local.unwrap_or_default(), ran);
                return Ok(ResolvedImage { is_built: service.is_built, ..known });
            }
            if !service.is_pulled(local.as_ref()) {
                if let Some(sent) = self.preview_sending(service, local.as_ref(), None).await {
                    return Ok(sent);
                }
                return Ok(ResolvedImage { local: local.unwrap_or_default(), ..ResolvedImage::default() });
            }
            let local = local.unwrap_or_default();
            if self.skips_registry_check {
                let unchecked_reason = Some("its registry was not asked what the tag is now".into());
                return Ok(ResolvedImage { local, unchecked_reason, ..ResolvedImage::default() });
            }
            Ok(match self.ask_registry(&service.image).await {
                Ok(remote) => {
                    let is_same = |digest: &Value| {
                        digest.text().ends_with(&format!("@{}", remote["Descriptor"]["digest"].text()))
                    };
                    ResolvedImage {
                        local: if local["RepoDigests"].items().iter().any(is_same) { local } else { Value::Null },
                        ..ResolvedImage::default()
                    }
                }
                Err(_) if builder.is_built => {
                    ResolvedImage { is_built: service.is_built, ..preview_build(builder, local, ran) }
                }
                Err(said) => {
                    let finding = pull::failure_finding(self.client.project, service, &said)
                        .quoting([&said])
                        .with_severity(ashore_report::Severity::Warning);
                    let there = Some(&local).filter(|local| !local.is_null());
                    if let Some(sent) = self.preview_sending(service, there, Some(&finding)).await {
                        return Ok(sent);
                    }
                    // The engine is asked with no login, so a refusal says nothing.
                    self.client.reporter.found((finding.code == Code::ImageNotFound).then_some(finding));
                    ResolvedImage {
                        local,
                        unchecked_reason: Some("its registry does not say what the tag is now".into()),
                        ..ResolvedImage::default()
                    }
                }
            })
        };
        let services = &self.client.project.services;
        let mut images = join_all(services.iter().map(look)).await.into_iter().collect::<Result<Vec<_>, Failure>>()?;
        mark_dependent_builds(services, &mut images);
        Ok(images)
    }

    async fn preview_sending(
        &self,
        service: &Service,
        there: Option<&Value>,
        failed: Option<&Finding>,
    ) -> Option<ResolvedImage> {
        if !service.may_be_sent(failed) {
            return None;
        }
        self.local_engine.newer_image(service, there).await?;
        Some(ResolvedImage {
            unchecked_reason: Some("its image is sent from this machine".into()),
            ..ResolvedImage::default()
        })
    }

    async fn ask_registry(&self, image: &str) -> Result<Value, String> {
        self.client.docker.get(&format!("/distribution/{image}/json")).await.map_err(|error| error.to_string())
    }
}

/// An image may begin from that of a service which it depends on, and so change though its own source has not.
fn mark_dependent_builds(services: &[Service], images: &mut [ResolvedImage]) {
    // Each round reaches one dependency further.
    for _ in services {
        let rebuilt: Vec<_> = services
            .iter()
            .zip(images.iter())
            .filter(|(_, image)| image.is_built && image.unchecked_reason.is_some())
            .map(|(service, _)| &service.name)
            .collect();
        for (service, image) in services.iter().zip(images.iter_mut()) {
            if image.is_built
                && image.unchecked_reason.is_none()
                && let Some(base) = service.depends_on().find(|name| rebuilt.contains(name))
            {
                image.unchecked_reason = Some(format!("its image may be based on that of {base}, which is rebuilt"));
            }
        }
    }
}

/// A plan builds nothing, so it goes by whether the source is that from which the image was built.
fn preview_build(service: &Service, local: Value, ran: Option<&DeployedImage>) -> ResolvedImage {
    let then =
        ran.filter(|ran| local["Id"] == ran.id).and_then(|ran| ran.source.as_ref()).filter(|then| !then.is_empty());
    let source = build_context::hash(&service.config["build"]);
    let unchecked_reason = match then.zip(source.as_ref()) {
        _ if local.is_null() => "its image is built by the deploy",
        Some((then, now)) if then == now => {
            return ResolvedImage { local, is_built: true, source, ..ResolvedImage::default() };
        }
        Some(_) => "its source has changed, and its image is built by the deploy",
        None => "its image is built by the deploy, and may come out unchanged",
    };
    ResolvedImage {
        unchecked_reason: Some(unchecked_reason.into()),
        is_built: true,
        source,
        ..ResolvedImage::default()
    }
}
