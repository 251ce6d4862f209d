//! The configs and secrets that a service is given.

use std::io::Read;

use ashore_report::{Code, Failure, Finding};
use ashore_syntax::Json;
use serde_json::Value;

use crate::{Run, container::Container, service::Service};

/// A config or a secret, as one service has it.
pub(crate) struct Grant<'a> {
    pub title: String,
    pub is_secret: bool,
    pub target: String,
    pub definition: &'a Value,
}

impl Run<'_> {
    pub(crate) fn grants<'a>(&'a self, service: &'a Service) -> impl Iterator<Item = Grant<'a>> {
        [("secret", "secrets", "/run/secrets"), ("config", "configs", "")].into_iter().flat_map(
            move |(noun, list, folder)| {
                service.config[list].items().iter().map(move |entry| {
                    let (source, definition) =
                        (entry["source"].text(), &self.project.config[list][entry["source"].text()]);
                    let path = entry["target"].as_str().unwrap_or(source);
                    let target = if path.starts_with('/') { path.into() } else { format!("{folder}/{path}") };
                    Grant { title: format!("{noun} {source}"), is_secret: noun == "secret", target, definition }
                })
            },
        )
    }

    /// One that Compose has copied into the container.
    pub(crate) async fn copied_file(&self, container: &Container, path: &str) -> Option<CopiedFile> {
        let archive = self.docker.command(["cp", &format!("{}:{path}", container.id()), "-"]).output().await.ok()?;
        let (mut archive, mut bytes) = (tar::Archive::new(archive.as_slice()), Vec::new());
        let mut entry = archive.entries().ok()?.next()?.ok()?;
        entry.read_to_end(&mut bytes).ok()?;
        Some(CopiedFile { header: entry.header().clone(), bytes })
    }

    /// The value of a secret's variable may have changed since the containers got it, and they may log the old one.
    pub(crate) async fn hide_copied_secrets(&self) -> Result<(), Failure> {
        for container in self.containers(None).await? {
            let service = self.project.services.iter().find(|own| own.name == container.label("service"));
            let grants = service.into_iter().flat_map(|service| self.grants(service));
            for grant in grants.filter(|grant| grant.is_secret && grant.definition["environment"].is_string()) {
                let held = self.copied_file(&container, &grant.target).await;
                held.iter().for_each(|file| self.reporter.confide(String::from_utf8_lossy(&file.bytes).trim()));
            }
        }
        Ok(())
    }

    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        crate::secrets::variable(name, &self.project.variables)
    }

    /// Compose would find that out only once it had stopped the old containers. A revision holds no such value.
    pub(crate) fn unset_grant(&self, service: &Service) -> Option<Finding> {
        let (title, name) = self.grants(service).find_map(|grant| {
            let name = grant.definition["environment"].as_str()?;
            (self.project.is_pinned() && self.variable(name).is_none()).then_some((grant.title, name))
        })?;
        let cause = format!("{title} of {} comes from the variable {name}, which is not set", service.name);
        let finding =
            Finding::new(Code::MissingSecret, cause, "set it for this run; a revision does not keep its value");
        Some(finding.on(&self.project.key(&service.name)))
    }
}

pub(crate) struct CopiedFile {
    header: tar::Header,
    pub bytes: Vec<u8>,
}

impl CopiedFile {
    /// With its whole path, so that the engine makes the folders that the image lacks.
    pub fn archived_as(mut self, path: &str) -> Option<Vec<u8>> {
        let mut archive = tar::Builder::new(Vec::new());
        archive.append_data(&mut self.header, path.trim_start_matches('/'), self.bytes.as_slice()).ok()?;
        archive.into_inner().ok()
    }
}
