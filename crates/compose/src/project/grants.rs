//! The configs and secrets that a service is given.

use std::io::Read;

use ashore_report::{Code, Failure, Finding, SecretOrigin};
use ashore_syntax::Json;
use serde_json::Value;

use crate::{
    client::ProjectClient,
    docker::{cli::Docker, container::Container},
    project::{Project, encrypted::ENCRYPTED_FILE, env_file::lookup, secrets::MOST_READ, service::Service},
};

/// A config or a secret, as one service has it.
pub(crate) struct Grant<'a> {
    pub title: String,
    pub is_secret: bool,
    pub target: String,
    pub definition: &'a Value,
}

pub(crate) fn of_service<'a>(project: &'a Project, service: &'a Service) -> impl Iterator<Item = Grant<'a>> {
    [("secret", "secrets", "/run/secrets"), ("config", "configs", "")].into_iter().flat_map(
        move |(noun, list, folder)| {
            service.config[list].items().iter().map(move |entry| {
                let source = entry["source"].text();
                let definition = &project.config[list][source];
                let path = entry["target"].as_str().unwrap_or(source);
                let target = if path.starts_with('/') { path.into() } else { format!("{folder}/{path}") };
                let is_secret = noun == "secret" || definition[ENCRYPTED_FILE].is_string();
                Grant { title: format!("{noun} {source}"), is_secret, target, definition }
            })
        },
    )
}

/// A secret may have changed since the containers got it, or be out of this machine's reach, and they may log it.
pub(crate) async fn register_container_secrets(client: ProjectClient<'_>) -> Result<(), Failure> {
    for container in client.containers(None).await? {
        let service = client.project.services.iter().find(|own| own.name == container.label("service"));
        for grant in service.into_iter().flat_map(|service| of_service(client.project, service)) {
            if !grant.is_secret || is_as_on_this_machine(&grant, &container) {
                continue;
            }
            let copied = CopiedFile::read(client.docker, &container, &grant.target).await;
            if let Some(file) = copied.filter(|file| file.bytes.len() as u64 <= MOST_READ) {
                client.reporter.register_secret(String::from_utf8_lossy(&file.bytes).trim(), SecretOrigin::Marked);
            }
        }
    }
    Ok(())
}

pub(crate) fn variable(project: &Project, name: &str) -> Option<String> {
    project.decrypted_grants.get(name).cloned().or_else(|| lookup(name, &project.env_files))
}

/// Compose would find that out only once it had stopped the old containers. A revision holds no such value.
pub(crate) fn unset_finding(project: &Project, service: &Service) -> Option<Finding> {
    let is_unset =
        |grant: &Grant| grant.definition["environment"].as_str().is_some_and(|name| variable(project, name).is_none());
    let Grant { title, definition, .. } =
        of_service(project, service).find(is_unset).filter(|_| project.snapshot.is_some())?;
    let (source, fix) = match definition[ENCRYPTED_FILE].as_str() {
        Some(path) => (format!("{path}, which cannot be decrypted"), "run it where that file and its key are"),
        None => (
            format!("the variable {}, which is not set", definition["environment"].text()),
            "set it for this run; a revision does not keep its value",
        ),
    };
    let finding = Finding::new(Code::MissingSecret, format!("{title} of {} comes from {source}", service.name), fix);
    Some(finding.on(&project.key(&service.name)))
}

/// Whether its file is here, and has not been edited since the container started.
fn is_as_on_this_machine(grant: &Grant, container: &Container) -> bool {
    let edited = std::fs::metadata(grant.definition["file"].text()).and_then(|file| file.modified());
    edited.is_ok_and(|edited| jiff::Timestamp::try_from(edited).ok() < container.started())
}

pub(crate) struct CopiedFile {
    header: tar::Header,
    pub bytes: Vec<u8>,
}

impl CopiedFile {
    /// One that Compose has copied into the container.
    pub async fn read(docker: &Docker, container: &Container, path: &str) -> Option<Self> {
        let archive = docker.command(["cp", &format!("{}:{path}", container.id()), "-"]).output().await.ok()?;
        let mut archive = tar::Archive::new(archive.as_slice());
        let mut entry = archive.entries().ok()?.next()?.ok()?;
        let mut bytes = Vec::new();
        entry.read_to_end(&mut bytes).ok()?;
        Some(Self { header: entry.header().clone(), bytes })
    }

    /// With its whole path, so that the engine makes the folders that the image lacks.
    pub fn archived_as(mut self, path: &str) -> Option<Vec<u8>> {
        let mut archive = tar::Builder::new(Vec::new());
        archive.append_data(&mut self.header, path.trim_start_matches('/'), self.bytes.as_slice()).ok()?;
        archive.into_inner().ok()
    }
}
