//! Sending an image from the engine of this machine to a remote one, where no registry has it.

use std::time::Duration;

use ashore_report::{Code, Failure, Finding, text};
use ashore_syntax::Json;
use bollard::query_parameters::{ExportImageOptions, ImportImageOptions};
use futures::TryStreamExt;
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::{
    client::ProjectClient,
    docker::{
        client::{Docker, Socket},
        error::EngineError,
        host::Names,
    },
    images::{has_the_same_content, kept::digests, platform_of},
    project::service::Service,
};

/// The engine of this machine, as a source of images. It is looked for when it is first needed.
pub(crate) struct LocalEngine(Option<OnceCell<Option<Docker>>>);

impl LocalEngine {
    /// There is nothing to send to an engine that `is_local`.
    pub fn for_engine(is_local: bool) -> Self {
        Self((!is_local).then(OnceCell::new))
    }

    /// That of the docker context, or where that is remote itself, the default one.
    async fn docker(&self) -> Option<&Docker> {
        let find = async || {
            let is_here =
                |names: &Names| ["unix://", "npipe://"].iter().any(|scheme| names.endpoint.starts_with(scheme));
            let names = match Names::of_context(None).await.filter(is_here) {
                None => Names::of_context(Some("default")).await.filter(is_here)?,
                Some(current) => current,
            };
            let docker = Docker::at(&names.endpoint);
            if let Some(path) = names.endpoint.strip_prefix("unix://") {
                docker.connect_through(Socket::Own(path.into()));
            }
            Some(docker)
        };
        self.0.as_ref()?.get_or_init(find).await.as_ref()
    }

    /// Its image of `service`, if the remote engine has none, or one that was built earlier. `there` is that one.
    pub async fn newer_image(&self, service: &Service, there: Option<&Value>) -> Option<Value> {
        let here = self.docker().await?.image(&service.image).await.ok()??;
        let is_newer =
            |there: &Value| !has_the_same_content(there, &here) && there["Created"].time() <= here["Created"].time();
        // One digest may stand for an image of each platform.
        let is_the_same = |there: &Value| digests(there).any(|own| digests(&here).any(|other| own == other));
        there.is_none_or(|there| is_newer(there) && !is_the_same(there)).then_some(here)
    }

    pub async fn send(
        &self,
        client: ProjectClient<'_>,
        service: &Service,
        image: &Value,
        timeout: Duration,
    ) -> Result<(), Failure> {
        let failure = |error: EngineError| error.failure(&format!("send image {} to the host", service.image));
        let (own, wanted) = (platform_of(image), client.docker.platform().await.map_err(failure)?);
        if own != wanted && service.config["platform"].is_null() {
            let cause = format!("image {} on this machine is built for {own}, and the host is {wanted}", service.image);
            let finding = Finding::new(Code::WrongPlatform, cause, format!("rebuild it with --platform {wanted}"));
            return Err(client.project.locate(finding, &service.name, &["image"]).into());
        }
        let Some(local) = self.docker().await else { return Ok(()) };
        client.reporter.stage(format!("sending {} from this machine", service.image));
        let archive = local.api().await.map_err(failure)?.export_image(&service.image, None::<ExportImageOptions>);
        let options = ImportImageOptions { quiet: true, ..Default::default() };
        let load = client.docker.api().await.map_err(failure)?.import_image_stream(options, archive, None);
        let Ok(loaded) = tokio::time::timeout(timeout, load.try_collect::<Vec<_>>()).await else {
            let cause = format!("image {} did not reach the host in {}", service.image, text::duration(timeout));
            return Err(Failure::new(Code::Timeout, cause, "raise --timeout, or push it to a registry"));
        };
        loaded.map_err(|error| failure(error.into()))?;
        client.reporter.note(format!(
            "image {} was sent from this machine, since no registry gives it to the host",
            service.image
        ));
        Ok(())
    }
}
